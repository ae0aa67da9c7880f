//! Finds the JavaScript runner configurations in a directory, and the projects that each declares.

mod aliases;
mod extensions;
mod file_patterns;
mod filters;
mod language_options;
mod options;
mod projects;
mod scripts;
mod settings;

use std::sync::Arc;

use strum::VariantArray;

pub use self::language_options::{JavaScriptOptions, RESTORE_OPTIONS, has_setup_file_name};
use super::option_tables::{NODE_WRAPPER_FLAGS, is_harmless_package};
use super::packages::TEST_PACKAGES;
use super::tool::Tool;
use crate::project::Project;
use crate::project::files::{ConfigValue, FileCache};
use crate::project::runner_config::command::CommandLine;
use crate::project::runner_config::pattern::Patterns;
use crate::project::runner_config::{ApplicableConfigs, RunnerConfig};
use crate::project::test_commands::{TestCommand, TestRunner};

/// Returns `true` if a file called `name` may configure a runner, or be imported by a file that does.
pub fn is_config_file(name: &str) -> bool {
    let prefixes = [
        "jest",
        "vite",
        "playwright",
        ".mocharc",
        ".babelrc",
        "tsconfig",
        "jsconfig",
        "pnpm-workspace",
        "bunfig.toml",
        "deno.json",
        "ava.config",
        "node.config.json",
    ];
    name == "package.json" || (prefixes.iter().any(|prefix| name.starts_with(prefix)) && !name.contains(".test."))
}

/// Returns the configurations for `directory`, innermost first. A local one replaces `inherited` ones of its runner.
pub fn load_applicable_configs(files: &FileCache, directory: &str, inherited: ApplicableConfigs) -> ApplicableConfigs {
    let local_configs = load_runner_configs(files, directory);
    if local_configs.is_empty() {
        return inherited;
    }
    let is_overridden =
        |outer: &RunnerConfig| local_configs.iter().any(|local| local.runner == outer.runner && local.is_configured);
    let visible: Vec<_> = inherited.iter().filter(|outer| !is_overridden(outer)).cloned().collect();
    local_configs.into_iter().map(Arc::new).chain(visible).collect()
}

/// Returns the one of `configs` for `test_path`. Prefers the runner that the file imports, then one that collects it.
pub fn select_config(files: &FileCache, configs: &[Arc<RunnerConfig>], test_path: &str) -> Arc<RunnerConfig> {
    let imported = files.load_source(test_path).and_then(|source| detect_imported_tool(&source.text));
    let is_candidate = |config: &&Arc<RunnerConfig>| match imported {
        Some(tool) => config.runner == tool.get_name(),
        // Playwright's default patterns match every other runner's files too.
        None if config.runner == Tool::Playwright.get_name() => {
            config.has_custom_file_patterns && config.find_omission(test_path).is_none()
        }
        None => config.runner != Tool::Node.get_name(),
    };
    let compute_rank = |config: &&Arc<RunnerConfig>| {
        let (is_omitted, is_excluded) =
            (config.find_omission(test_path).is_some(), config.find_exclusion(test_path).is_some());
        (is_omitted || is_excluded, is_omitted, config.filters.len())
    };
    let find_best = |is_configured| {
        configs.iter().filter(is_candidate).filter(|it| it.is_configured == is_configured).min_by_key(compute_rank)
    };
    find_best(true).or_else(|| find_best(false)).cloned().unwrap_or_else(|| Arc::new(create_default_config(imported)))
}

fn detect_imported_tool(text: &str) -> Option<Tool> {
    let is_imported = |package: &str| {
        memchr::memmem::find_iter(text.as_bytes(), package).any(|offset| {
            let before = text[..offset].strip_suffix(['"', '\'']).map(str::trim_end);
            text[offset + package.len()..].starts_with(['"', '\''])
                && before.is_some_and(|code| code.ends_with("from") || code.ends_with("require("))
        })
    };
    TEST_PACKAGES.iter().find_map(|package| package.runner.filter(|_| is_imported(package.name)))
}

fn create_default_config(tool: Option<Tool>) -> RunnerConfig {
    let tool = tool.unwrap_or_default();
    let mut runner_config = RunnerConfig { runner: tool.get_name(), ..RunnerConfig::default() };
    runner_config.add_include_rule(Patterns::new([file_patterns::get_default_file_pattern(tool)]), None);
    runner_config
}

/// Returns a configuration for each runner command and project that is configured in `directory`.
fn load_runner_configs(files: &FileCache, directory: &str) -> Vec<RunnerConfig> {
    if !files.list_directory(directory).iter().any(|entry| is_config_file(&entry.name)) {
        return Vec::new();
    }
    let (commands, mut runner_configs) = (scripts::find_test_commands(files, directory), Vec::new());
    for command in &commands {
        for mut config in
            projects::load_projects(files, directory, Tool::from_name(command.runner.name), &command.command_line)
        {
            command
                .variables
                .iter()
                .for_each(|(name, value)| config.set_environment_variable(files, name, &value.to_string(), value));
            config.is_configured |= !config.global_settings.is_empty();
            runner_configs.push(config);
        }
    }
    for &tool in Tool::VARIANTS.iter().filter(|tool| commands.iter().all(|it| it.runner.name != tool.get_name())) {
        // A Vite or Deno configuration without a `test` key does not imply that its runner is used.
        let is_for_tests = |config: ConfigValue| {
            config.get("test").is_some()
                || !["vite.config.", "deno.json"].iter().any(|it| config.source.path.contains(it))
        };
        if projects::load_default_config(files, directory, tool).is_some_and(is_for_tests) {
            runner_configs.extend(projects::load_projects(files, directory, tool, &CommandLine::default()));
        }
    }
    runner_configs
}

/// Returns a configuration for each project that `command` runs.
pub fn configure_command(files: &FileCache, command: &TestCommand) -> Vec<RunnerConfig> {
    let mut configs =
        projects::load_projects(files, &command.directory, Tool::from_name(command.runner.name), &command.command_line);
    if let Some((_, value)) = command.variables.iter().find(|(name, _)| name == "NODE_OPTIONS") {
        let words = shlex::split(&value.to_string()).unwrap_or_default();
        let mut options =
            NODE_WRAPPER_FLAGS.parse_arguments(files, &command.directory, &words, value).unmodelled_options;
        options.retain(|it| !it.setting.canonical_form.rsplit(' ').next().is_some_and(is_harmless_package));
        configs.iter_mut().for_each(|config| config.unmodelled_options.extend(options.iter().cloned()));
    }
    configs
}

/// Returns `true` if `path` is a JavaScript file that its imports or a configuration assign to `runner` or to none.
pub fn accepts_file(project: &Project, runner: &TestRunner, path: &str) -> bool {
    project
        .languages
        .find_by_path(path)
        .is_some_and(|it| it.get_name() == crate::syntax::Syntax::get_name(&super::JavaScript))
        && [runner.name, Tool::Other.get_name()].contains(&project.runner_configs.get_for_test(path).runner)
}

fn get_config_path(command: &CommandLine) -> Option<&str> {
    command.get_last_flag_value(&["--config", "-c", "--config-file", "--experimental-config-file"])?.as_str()
}
