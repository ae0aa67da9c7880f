//! Reads the scripts of `package.json` and the tasks of `deno.json`, and the package manager commands that run them.

use globset::Glob;

use crate::project::files::{ConfigData, ConfigValue, FileCache};
use crate::project::runner_config::command::is_dynamic;
use crate::project::runner_config::options::{OptionTable, UnmodelledOption};
use crate::project::runner_config::pattern::{Patterns, glob_to_regex};
use crate::project::runner_config::settings::parse_dotenv;
use crate::project::test_commands::{ExpansionScope, Invocation, Task, TaskRunner, Variable, match_program};
use crate::util::paths::{get_file_name, get_parent, get_stem, iter_ancestors, join_child};

pub(super) const TASK_RUNNER: TaskRunner = TaskRunner {
    is_task_file: |path| get_file_name(path) == NPM_SETTINGS_FILE || is_manifest(path),
    list_tasks: |files, path| if is_manifest(path) { list_tasks(files, get_parent(path)) } else { Vec::new() },
    resolve_invocation,
};

/// Each manifest with the key of its scripts.
const MANIFESTS: [(&str, &str); 3] = [("package.json", "scripts"), ("deno.json", "tasks"), ("deno.jsonc", "tasks")];
const NPM_SETTINGS_FILE: &str = ".npmrc";
const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun", "node --run", "deno task", "vp run"];
/// Programs that run a script in every workspace package.
const WORKSPACE_RUNNERS: &[&str] = &["turbo", "lerna", "yarn workspaces foreach", "yarn workspaces"];
/// Programs that run several scripts of one package.
const SCRIPT_SEQUENCERS: &[&str] = &["run-s", "run-p", "npm-run-all", "concurrently"];
/// Create React App and its wrappers start Jest with a setup file that has a fixed name.
const REACT_SCRIPTS: &[&str] = &["react-scripts test", "craco test", "react-app-rewired test"];
const REACT_COMMAND: &str = "jest --setupFilesAfterEnv=src/setupTests -- \"$@\"";
/// The first two run a script, and the others a program.
const SUBCOMMANDS: [&str; 5] = ["run", "run-script", "exec", "dlx", "x"];
/// The scripts that run when a package's dependencies are installed.
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];
const DIRECTORY_FLAGS: &[&str] = &["--prefix", "-C", "--cwd", "--dir"];
const FILTER_FLAGS: &[&str] = &["--filter", "-F", "--workspace", "--scope", "--include", "--projects"];
const FLAGS: OptionTable = OptionTable {
    harmless: "--concurrency= --workspace-concurrency= --reporter= --loglevel= --log-order= --output-logs= \
        --cache-dir= --parallel=? --jobs= --package= -*",
    modelled: "--prefix= -C= --cwd= --dir= --filter= -F= --workspace= --scope= --include= --projects= --exclude= \
        --ignore= -r --recursive --workspaces -ws",
    outcome: "--dry-run --dry --no-bail --script-shell= --node-options= --version --help --usage",
};

fn is_manifest(path: &str) -> bool {
    MANIFESTS.iter().any(|(name, _)| *name == get_file_name(path))
}

pub fn list_tasks(files: &FileCache, directory: &str) -> Vec<Task> {
    let Some(scripts) = load_scripts(files, directory) else { return Vec::new() };
    scripts.as_entries().iter().filter_map(|(name, _)| create_task(files, name, directory, &scripts, &[])).collect()
}

pub(super) fn load_scripts(files: &FileCache, directory: &str) -> Option<ConfigValue> {
    MANIFESTS.iter().find_map(|(name, key)| files.load_config(&join_child(directory, name))?.get(key).cloned())
}

/// Creates the task for the entry `name` of `scripts`, preceded by its `pre` script.
pub(super) fn create_task(
    files: &FileCache,
    name: &str,
    directory: &str,
    scripts: &ConfigValue,
    arguments: &[String],
) -> Option<Task> {
    let script = scripts.get(name)?;
    let script = script.get("command").unwrap_or(script);
    let mut text = script.to_string();
    // npm exports each key of the manifest's `config` as a variable.
    let manifest = files.load_config(&script.source.path);
    for (key, value) in manifest.iter().filter_map(|it| it.get("config")).flat_map(ConfigValue::as_entries) {
        for reference in [format!("${{npm_package_config_{key}}}"), format!("$npm_package_config_{key}")] {
            text = text.replace(&reference, &value.to_string());
        }
    }
    let script = script.with_data(ConfigData::String(format!("{text} \"$@\"")));
    let scripts = scripts.get(&format!("pre{name}")).cloned().into_iter().chain([script]).collect();
    let mut task = Task { arguments: arguments.to_vec(), ..Task::new(name, directory, scripts) };
    let settings_paths = iter_ancestors(directory).map(|it| join_child(it, NPM_SETTINGS_FILE));
    for source in settings_paths.filter(|it| files.is_file(it)).filter_map(|it| files.load_source(&it)) {
        parse_dotenv(&source).iter().for_each(|(key, value)| apply_setting(&mut task, key, value));
    }
    Some(task)
}

/// Applies the package manager's setting `key` to `task`.
fn apply_setting(task: &mut Task, key: &str, value: &ConfigValue) {
    match key {
        "node-options" => task.variables.push(Variable::new_exported("NODE_OPTIONS", value)),
        "script-shell" if !get_stem(&value.to_string()).ends_with("sh") => {
            task.conditions.push(UnmodelledOption::new(value, format!("{key}={value}")));
        }
        _ => {}
    }
}

/// Returns the condition of a script sequencer whose exit code, under `arguments`, depends on only some of its commands.
fn find_success_condition(invocation: &Invocation, arguments: &[String]) -> Option<UnmodelledOption> {
    let is_concurrently = get_stem(&invocation.words[0]) == "concurrently";
    let flags = if is_concurrently { ["--success", "-s"] } else { ["--race", "-r"] };
    let mut words = arguments.iter().flat_map(|it| it.split('=')).skip_while(|it| !flags.contains(it));
    words.next()?;
    let value = words.next().filter(|_| is_concurrently).unwrap_or("first");
    (value != "all").then(|| UnmodelledOption::new(&invocation.origin, format!("--success {value}")).altering_outcome())
}

fn resolve_invocation(files: &FileCache, invocation: &Invocation) -> Option<Vec<Task>> {
    let find_package = || {
        iter_ancestors(&invocation.directory)
            .find(|it| load_scripts(files, it).is_some())
            .unwrap_or(&invocation.directory)
    };
    if let Some(arguments) = match_program(REACT_SCRIPTS, &invocation.words) {
        return Some(vec![Task { arguments, ..invocation.create_inline_task(REACT_COMMAND) }]);
    }
    if let Some(arguments) = match_program(SCRIPT_SEQUENCERS, &invocation.words) {
        let operands = arguments.iter().filter(|it| !it.starts_with('-'));
        let mut tasks =
            Vec::from_iter(operands.flat_map(|it| resolve_script_pattern(files, find_package(), it, invocation)));
        let condition = find_success_condition(invocation, &arguments);
        tasks.iter_mut().for_each(|task| task.conditions.extend(condition.clone()));
        return Some(tasks);
    }
    let workspace_arguments = match_program(WORKSPACE_RUNNERS, &invocation.words);
    let is_workspace_runner = workspace_arguments.is_some();
    let mut words = workspace_arguments.or_else(|| match_program(PACKAGE_MANAGERS, &invocation.words))?;
    let is_npm = get_stem(&invocation.words[0]) == "npm";
    let separator_index = words.iter().position(|it| it == "--").unwrap_or(words.len());
    for word in &mut words[..separator_index] {
        if (is_npm && word == "-w") || word == "workspace" {
            "--workspace".clone_into(word);
        }
    }
    // npm and the workspace runners read flags up to `--`. The others forward every word after the script's name.
    let (mut command, mut rest) = FLAGS.parse_leading_flags(files, &invocation.directory, &words, &invocation.origin);
    let is_install = match rest.first().map(String::as_str) {
        Some(subcommand) => matches!(subcommand, "install" | "i") || (is_npm && subcommand == "ci"),
        None => get_stem(&invocation.words[0]) == "yarn",
    };
    if is_install && !is_workspace_runner {
        // Installing a named package, or the dependencies of another directory, does not run this package's scripts.
        let is_excluding_flag =
            |flag: &str| flag == "--ignore-scripts" || flag == "--filter" || DIRECTORY_FLAGS.contains(&flag);
        let runs_scripts = rest.iter().skip(1).all(|it| it.starts_with('-'))
            && !words.iter().filter_map(|it| it.split('=').next()).any(is_excluding_flag);
        let mut tasks = list_tasks(files, &invocation.directory);
        tasks.retain(|task| runs_scripts && INSTALL_SCRIPTS.contains(&task.name.as_str()));
        return Some(tasks);
    }
    let is_exec = rest.first().is_some_and(|it| SUBCOMMANDS[2..].contains(&it.as_str()));
    if rest.first().is_some_and(|it| SUBCOMMANDS.contains(&it.as_str())) {
        let (flags, operands) = FLAGS.parse_leading_flags(files, &invocation.directory, &rest[1..], &invocation.origin);
        command.extend(flags);
        rest = operands;
    }
    let mut names = vec![rest.first()?.clone()];
    let mut arguments = rest.split_off(1);
    if (is_npm || is_workspace_runner) && !is_exec {
        let forwarded = arguments.split_off(arguments.iter().position(|it| it == "--").unwrap_or(arguments.len()));
        command.extend(FLAGS.parse_arguments(files, &invocation.directory, &arguments, &invocation.origin));
        let operands: Vec<_> = command.paths.iter().map(ToString::to_string).collect();
        arguments = if is_workspace_runner { forwarded } else { [operands.clone(), forwarded].concat() };
        names.extend(operands.into_iter().filter(|_| is_workspace_runner));
    }
    arguments.retain(|it| it != "--");

    let list_values = |flags| command.get_flag_values(flags).into_iter().map(ToString::to_string);
    let excluded = list_values(&["--exclude", "--ignore"]).map(|it| format!("!{it}"));
    let filters: Vec<_> = list_values(FILTER_FLAGS).chain(excluded).collect();
    let is_recursive =
        is_workspace_runner || command.get_last_flag_value(&["-r", "--recursive", "--workspaces", "-ws"]).is_some();
    let root = list_values(DIRECTORY_FLAGS)
        .next_back()
        .map_or_else(|| find_package().to_owned(), |it| invocation.resolve_path(&it));
    let directories = match invocation.reach {
        _ if !is_recursive && filters.is_empty() => vec![root],
        ExpansionScope::Repository => find_workspace_packages(files, &root, &filters),
        ExpansionScope::Directory => Vec::new(),
    };
    let mut tasks = Vec::new();
    for directory in directories {
        let scripts = load_scripts(files, &directory).filter(|_| !is_exec);
        for name in names.iter().map(|name| if name == "t" { "test" } else { name }) {
            if let Some(task) = scripts.as_ref().and_then(|it| create_task(files, name, &directory, it, &arguments)) {
                tasks.push(task);
            } else if is_exec || !(is_npm || is_workspace_runner) {
                let arguments = [&[name.to_owned()], &arguments[..]].concat();
                tasks.push(Task { directory: directory.clone(), arguments, ..invocation.create_inline_task("\"$@\"") });
            }
        }
    }
    // An environment variable replaces a key of `NPM_SETTINGS_FILE`.
    for (program, key) in ["npm", "pnpm"].into_iter().flat_map(|it| [(it, "script-shell"), (it, "node-options")]) {
        let name = format!("{program}_config_{}", key.replace('-', "_"));
        let variable = invocation.get_variable(&name).or_else(|| invocation.get_variable(&name.to_uppercase()));
        if let Some(value) = variable.and_then(|it| it.definition.as_ref()) {
            tasks.iter_mut().for_each(|task| apply_setting(task, key, value));
        }
    }
    tasks.iter_mut().for_each(|task| task.conditions.extend(command.unmodelled_options.iter().cloned()));
    Some(tasks)
}

/// Resolves an operand of a script sequencer: a glob of script names, or else a command.
fn resolve_script_pattern(files: &FileCache, directory: &str, operand: &str, invocation: &Invocation) -> Vec<Task> {
    let pattern = ["npm:", "pnpm:", "yarn:", "bun:"].iter().find_map(|it| operand.strip_prefix(it)).unwrap_or(operand);
    let mut tasks = list_tasks(files, directory);
    tasks.retain(|task| matches_glob(pattern, &task.name));
    if tasks.is_empty() { vec![invocation.create_inline_task(operand)] } else { tasks }
}

fn matches_glob(pattern: &str, text: &str) -> bool {
    pattern == text
        || (pattern.contains(['*', '{']) && Glob::new(pattern).is_ok_and(|it| it.compile_matcher().is_match(text)))
}

/// Returns the directories of the workspace members under `root` that `filters` select, by name or by path.
pub(super) fn find_workspace_packages(files: &FileCache, root: &str, filters: &[String]) -> Vec<String> {
    let load_list = |name: &str, key: &str| files.load_config(&join_child(root, name))?.get(key).cloned();
    let workspaces = load_list("pnpm-workspace.yaml", "packages").or_else(|| load_list("package.json", "workspaces"));
    let members = workspaces.map(|it| {
        let globs = it.get("packages").unwrap_or(&it).iter_strings();
        Patterns::new(globs.map(|glob| glob_to_regex(root, glob)))
    });
    let is_selected = |path: &String| {
        if members.as_ref().is_some_and(|it| it.unsupported.is_empty() && !it.matches(&format!("/{path}"))) {
            return false;
        }
        matches_filters(files, root, path, filters)
    };
    let manifests = files.find_files(root, &|path| get_file_name(path) == "package.json" && get_parent(path) != root);
    manifests.into_iter().filter(is_selected).map(|path| get_parent(&path).to_owned()).collect()
}

/// Returns `true` if `filters` select the project of the manifest at `path`, by its name or by its path below `root`.
pub(super) fn matches_filters(files: &FileCache, root: &str, path: &str, filters: &[String]) -> bool {
    let manifest = files.load_config(path);
    let name = manifest.as_ref().and_then(|it| it.get("name")?.as_str()).unwrap_or(get_file_name(get_parent(path)));
    let directory = crate::util::paths::strip_directory_prefix(root, get_parent(path)).unwrap_or_default();
    let tags = manifest.as_ref().and_then(|it| it.get("tags").or_else(|| it.get("nx")?.get("tags")));
    let matches = |filter: &str| {
        let pattern =
            filter.trim_start_matches("...").trim_end_matches("...").trim_start_matches("./").trim_end_matches('/');
        match pattern.strip_prefix("tag:") {
            Some(pattern) => tags.is_some_and(|it| it.iter_strings().any(|tag| matches_glob(pattern, tag))),
            None => [name, get_file_name(name), directory].iter().any(|text| matches_glob(pattern, text)),
        }
    };
    let (negated, positive): (Vec<_>, Vec<_>) = filters.iter().partition(|it| it.starts_with('!'));
    !negated.iter().any(|it| matches(&it[1..]))
        && (positive.is_empty() || positive.iter().any(|it| matches(it) || is_dynamic(it) || it.contains('[')))
}
