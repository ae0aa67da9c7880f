//! Models the command lines and the configuration files of `cargo test` and nextest.

use regex_lite::escape;

use super::crates::manifest::{CargoTarget, MANIFEST_NAME, Package, read_package, resolve_features};
use crate::project::files::{ConfigValue, FileCache};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::command::CommandLine;
use crate::project::runner_config::filter::FilterKind;
use crate::project::runner_config::options::{OptionTable, UnmodelledOption};
use crate::project::runner_config::pattern::{Patterns, path_prefix_to_regex, resolve_config_path};
use crate::project::test_commands::{CommandSupport, TestCommand, TestRunner};
use crate::util::paths::{get_file_name, get_parent, iter_ancestors, join_child};

pub const CONFIG_FILES: [&str; 2] = [".cargo/config.toml", ".config/nextest.toml"];

const CARGO_KEYS: OptionTable = OptionTable {
    harmless: "net* http* registry* registries* source* term* install* doc* cargo-new* cache* resolver* profile* alias* \
        future-incompat-report* build.jobs build.incremental build.target-dir build.build-dir build.rustdocflags \
        env.RUST_BACKTRACE env.RUST_LOG env.RUST_TEST_THREADS",
    modelled: "",
    outcome: "env.*",
};

pub static COMMAND_SUPPORT: CommandSupport = CommandSupport {
    runners: &[TestRunner {
        name: "cargo",
        programs: &[
            "cargo llvm-cov nextest",
            "cargo * nextest run",
            "cargo nextest run",
            "cargo test",
            "cargo t",
            "cargo * test",
            "cargo llvm-cov",
            "cargo tarpaulin",
            "cross test",
        ],
        flags: OptionTable {
            harmless: "-v --verbose -q --quiet --color= --message-format= -j= --jobs= --build-jobs= --locked --frozen \
                --offline --timings --target-dir= --no-fail-fast --fail-fast --max-fail= --future-incompat-report \
                --nocapture --show-output --test-threads= --format= --report-time --shuffle --logfile= \
                --include-ignored --retries= --status-level= --final-status-level= --failure-output= \
                --success-output= --hide-progress-bar --no-tests= --lcov --codecov --cobertura --html --json --branch \
                --output-path= --output-dir= --out= --no-report --summary-only --fail-under*= --ignore-filename-regex= \
                --timeout= --check --test-runner= --unreferenced=",
            modelled: "-p= --package= --workspace --all --exclude= --manifest-path= --lib --bins --bin= --tests --test= \
                --examples --example= --benches --bench= --all-targets --doc --no-run --list --ignored --skip= --exact \
                -F= --features= --all-features --no-default-features",
            outcome: "--accept --accept-unseen --force-pass --force-update-snapshots",
        },
        argument_variables: &[],
        accepts_file: |_, _, path| path.ends_with(".rs"),
        configure: configure_command,
    }],
    ..CommandSupport::NONE
};

/// Returns the marker of a test that is compiled only with `feature`.
pub fn create_feature_marker(feature: &str) -> String {
    format!("feature_{}", feature.replace('-', "_"))
}

/// Returns the options in the configuration files of `directory` whose effect on a test is not known.
pub fn list_unmodelled_options(files: &FileCache, directory: &str) -> Vec<UnmodelledOption> {
    if !files.is_file(&join_child(directory, MANIFEST_NAME)) && !files.is_directory(&join_child(directory, ".cargo")) {
        return Vec::new();
    }
    let [cargo, nextest] = CONFIG_FILES.map(|name| files.load_config(&join_child(directory, name)));
    let mut options =
        cargo.map(|config| CARGO_KEYS.list_unmodelled_keys(files, directory, &config)).unwrap_or_default();
    // Of nextest's settings, only filters and scripts affect which tests run and how.
    let profiles = nextest.iter().filter_map(|config| config.get("profile")).flat_map(ConfigValue::as_entries);
    for (name, profile) in profiles {
        let tables = profile.get("overrides").map(ConfigValue::as_items).unwrap_or_default().iter().chain([profile]);
        let settings =
            tables.flat_map(ConfigValue::as_entries).filter(|(key, _)| key == "default-filter" || key == "scripts");
        options.extend(
            settings.map(|(key, value)| UnmodelledOption::new(value, format!("profile.{name}.{key}: {value}"))),
        );
    }
    let manifest = files.load_config(&join_child(directory, MANIFEST_NAME));
    let profiles = ["dev", "test"].into_iter().filter_map(|name| manifest.as_ref()?.get("profile")?.get(name));
    let checks = profiles
        .flat_map(ConfigValue::as_entries)
        .filter(|(key, value)| (key == "debug-assertions" || key == "overflow-checks") && !value.is_enabled());
    options
        .extend(checks.map(|(key, value)| UnmodelledOption::new(value, format!("{key}: {value}")).altering_outcome()));
    options
}

/// Returns one configuration for each package that `command` tests.
fn configure_command(
    files: &FileCache,
    TestCommand { directory, command_line, .. }: &TestCommand,
) -> Vec<RunnerConfig> {
    let has_flag = |aliases| !command_line.get_flag_values(aliases).is_empty();
    let is_named = |aliases, package: &Package| {
        let patterns = command_line
            .get_flag_values(aliases)
            .into_iter()
            .filter_map(|it| globset::Glob::new(it.as_str()?.split('@').next()?).ok());
        patterns.into_iter().any(|glob| glob.compile_matcher().is_match(&package.name))
    };
    let manifest_path = command_line
        .get_last_flag_value(&["--manifest-path"])
        .map(|it| resolve_config_path(directory, &it.to_string()));
    let mut roots = iter_ancestors(manifest_path.as_deref().map_or(directory, get_parent));
    let Some(start) = roots.find(|it| files.is_file(&join_child(it, MANIFEST_NAME))) else { return Vec::new() };
    let get_table = |directory, key| files.load_config(&join_child(directory, MANIFEST_NAME))?.get(key).cloned();
    let root = iter_ancestors(start).find(|it| get_table(it, "workspace").is_some()).unwrap_or(start);
    let has_default_members = get_table(start, "package").is_none()
        || get_table(start, "workspace").is_some_and(|it| it.get("default-members").is_some());
    let is_selected = |package: &Package| match has_flag(&["--workspace", "--all"]) {
        true => !is_named(&["--exclude"], package),
        false if has_flag(&["-p", "--package"]) => is_named(&["-p", "--package"], package),
        false => has_default_members || package.directory == start,
    };
    let manifests = files.find_files(root, &|path| get_file_name(path) == MANIFEST_NAME);
    let packages = manifests.iter().map(|path| read_package(files, get_parent(path))).filter(is_selected);
    packages.map(|package| configure_package(files, &package, command_line)).collect()
}

fn configure_package(files: &FileCache, package: &Package, command_line: &CommandLine) -> RunnerConfig {
    let mut config = RunnerConfig::default();
    let target_flags = [
        "--lib",
        "--bins",
        "--bin",
        "--tests",
        "--test",
        "--examples",
        "--example",
        "--benches",
        "--bench",
        "--all-targets",
        "--doc",
    ];
    let target_flag = command_line.get_last_flag_value(&target_flags);
    let is_selected = |target: &&CargoTarget| {
        let (flag, plural) = (
            format!("--{}", target.kind),
            format!("--{}{}", target.kind, if target.kind == "bench" { "es" } else { "s" }),
        );
        let is_tested_by_default = matches!(target.kind, "lib" | "bin" | "test")
            && (target_flag.is_none() || command_line.get_last_flag_value(&["--tests"]).is_some());
        let is_named = command_line
            .get_flag_values(&[&flag])
            .iter()
            .any(|it| it.as_str().is_none_or(|name| name == target.name || name.contains('*')));
        is_tested_by_default || is_named || command_line.get_last_flag_value(&[&plural, "--all-targets"]).is_some()
    };
    // A crate root in a shared directory, such as `tests/a.rs`, may declare modules in any of its subdirectories.
    let to_pattern = |target: &CargoTarget| match get_file_name(&target.path) {
        "lib.rs" | "main.rs" => path_prefix_to_regex(get_parent(&target.path)),
        _ => format!("^/{}$|^/{}[^/]+/", escape(&target.path), escape(&join_child(get_parent(&target.path), ""))),
    };
    let patterns = package.targets.iter().filter(is_selected).map(to_pattern).chain(["^$".to_owned()]);
    config.add_include_rule(Patterns::new(patterns), target_flag);
    if let Some(flag) = command_line.get_last_flag_value(&["--no-run", "--list", "--ignored"]) {
        config.add_exclude_rule(Patterns::new([""]), flag);
    }
    let (prefix, suffix) =
        if command_line.get_last_flag_value(&["--exact"]).is_some() { ("", r"($|\[)") } else { (".*", "") };
    for (names, is_inclusive) in
        [(command_line.paths.iter().collect(), true), (command_line.get_flag_values(&["--skip"]), false)]
    {
        let patterns =
            Patterns::new(names.iter().map(|name| format!(r"\.rs::{prefix}{}{suffix}", escape(&name.to_string()))));
        if let Some(first) = names.first() {
            config.add_filter(FilterKind::NodeIds { patterns, is_inclusive }, first);
        }
    }
    let manifest = files.load_config(&join_child(&package.directory, MANIFEST_NAME));
    if let Some(features) = manifest
        .as_ref()
        .and_then(|it| it.get("features"))
        .filter(|_| command_line.get_last_flag_value(&["--all-features"]).is_none())
    {
        let lists = command_line.get_flag_values(&["-F", "--features"]).into_iter().filter_map(ConfigValue::as_str);
        let requested = lists.flat_map(|list| list.split([',', ' '])).filter_map(|name| name.rsplit('/').next());
        let origin = command_line.get_last_flag_value(&["--no-default-features"]);
        let enabled =
            resolve_features(Some(features), requested.chain(origin.is_none().then_some("default")).collect());
        let disabled: Vec<_> = features
            .as_entries()
            .iter()
            .filter(|(name, _)| !enabled.contains(name))
            .map(|(name, _)| create_feature_marker(name))
            .collect();
        if !disabled.is_empty() {
            config.add_filter(
                FilterKind::from_marker_expression(&format!("not ({})", disabled.join(" or "))),
                origin.unwrap_or(features),
            );
        }
    }
    config
}
