//! Reads the targets of Nx projects, and the `nx` commands that run them.

use std::collections::{BTreeMap, BTreeSet};

use super::package_scripts::{create_task, find_workspace_packages, load_scripts, matches_filters};
use crate::project::files::{ConfigData, ConfigValue, FileCache};
use crate::project::runner_config::options::{UnmodelledOption, normalize_name};
use crate::project::test_commands::{ExpansionScope, Invocation, Task, TaskRunner, Variable, match_program};
use crate::trace::NameSet;
use crate::util::paths::{get_file_name, get_parent, iter_ancestors, join_child, join_normalized};

pub(super) const TASK_RUNNER: TaskRunner = TaskRunner {
    is_task_file: |path| [PROJECT_FILE, WORKSPACE_FILE].contains(&get_file_name(path)),
    list_tasks,
    resolve_invocation,
};

const PROJECT_FILE: &str = "project.json";
const WORKSPACE_FILE: &str = "nx.json";

/// Each executor of a test runner, without its scope, with the runner's command.
const EXECUTORS: [(&str, &str); 4] = [
    ("jest:jest", "jest"),
    ("vite:test", "vitest run"),
    ("vitest:test", "vitest run"),
    ("playwright:playwright", "playwright test"),
];

/// The prefixes of the configuration files from which Nx's plugins infer a `test` target, with its command.
const INFERRED_COMMANDS: [(&str, &str); 3] =
    [("jest.config.", "jest"), ("vitest.config.", "vitest run"), ("vite.config.", "vitest run")];

/// The normalized options that Nx or an executor does not forward, and that cannot deselect a test of a project.
static HARMLESS_OPTIONS: NameSet = NameSet::new(
    "all base head parallel maxparallel outputstyle verbose batch tui* nxbail nxignorecycles skipnxcache skipremotecache
     skipsync excludetaskdependencies nocloud agents noagents codecoverage reportsdirectory skipinstall color tty
     forwardallargs command commands cwd env script",
);

/// The options of a target by name. A later layer replaces the options of an earlier one.
type Options = BTreeMap<String, ConfigValue>;

fn find_workspace_root<'a>(files: &FileCache, directory: &'a str) -> &'a str {
    iter_ancestors(directory).find(|it| files.is_file(&join_child(it, WORKSPACE_FILE))).unwrap_or_default()
}

fn list_tasks(files: &FileCache, path: &str) -> Vec<Task> {
    let Some(project) = files.load_config(path).filter(|_| get_file_name(path) == PROJECT_FILE) else {
        return Vec::new();
    };
    let targets = project.get("targets").map(ConfigValue::as_entries).unwrap_or_default();
    let names = BTreeSet::from_iter(targets.iter().map(|(name, _)| name.as_str()).chain(["test"]));
    names.into_iter().filter_map(|name| create_target_task(files, get_parent(path), name, None, &[])).collect()
}

/// Creates the task for the target `name` of the project in `directory`, with the given named `configuration`.
fn create_target_task(
    files: &FileCache,
    directory: &str,
    name: &str,
    configuration: Option<&str>,
    arguments: &[String],
) -> Option<Task> {
    let root = find_workspace_root(files, directory);
    let [project, workspace] = [(directory, PROJECT_FILE), (root, WORKSPACE_FILE)]
        .map(|(directory, name)| files.load_config(&join_child(directory, name)));
    let target = project.as_ref().and_then(|it| it.get("targets")?.get(name));
    let defaults = workspace.as_ref().and_then(|it| {
        let defaults = it.get("targetDefaults")?;
        target.and_then(|it| defaults.get(it.get("executor")?.as_str()?)).or(defaults.get(name))
    });
    let get_property = |key: &str| target.and_then(|it| it.get(key)).or_else(|| defaults?.get(key));
    let configuration = configuration.or_else(|| get_property("defaultConfiguration")?.as_str());
    let layers = || defaults.into_iter().chain(target);
    let overrides = layers().filter_map(|it| it.get("configurations")?.get(configuration?));
    let options: Options = layers()
        .filter_map(|it| it.get("options"))
        .chain(overrides)
        .flat_map(ConfigValue::as_entries)
        .cloned()
        .collect();
    let expand = |value: &ConfigValue| {
        value.to_string().replace("{workspaceRoot}", ".").replace("{projectRoot}", strip_root(root, directory))
    };

    let executor = get_property("executor");
    let executor_name = executor.and_then(ConfigValue::as_str).map(get_file_name);
    let runner = EXECUTORS.iter().find(|(name, _)| Some(*name) == executor_name).map(|(_, command)| *command);
    let commands = get_property("command").or(options.get("command")).or(options.get("commands"));
    let script_name = options.get("script").and_then(ConfigValue::as_str).unwrap_or(name);
    let (commands, default_directory) = match (runner, commands) {
        (Some(command), _) => (vec![executor?.with_data(ConfigData::String(command.into()))], directory),
        (_, Some(commands)) => {
            (commands.as_items().iter().map(|it| it.get("command").unwrap_or(it).clone()).collect(), root)
        }
        _ if executor_name.is_some_and(|it| it != "nx:run-script") => return None,
        _ if let Some(task) = load_scripts(files, directory)
            .and_then(|it| create_task(files, script_name, directory, &it, arguments)) =>
        {
            return Some(task);
        }
        _ => (vec![infer_command(files, directory).filter(|_| name == "test")?], directory),
    };
    let directory =
        options.get("cwd").map_or(Some(default_directory.to_owned()), |it| join_normalized(root, &expand(it)))?;

    // The paths in options are relative to the workspace root.
    let resolve = |value: &ConfigValue| format!("/{}", join_normalized(root, &expand(value)).unwrap_or_default());
    let mut words = Vec::new();
    for (key, value) in options.iter().filter(|(key, _)| !HARMLESS_OPTIONS.contains(&normalize_name(key))) {
        words.extend(value.as_items().iter().filter_map(|item| match (key.as_str(), &item.data) {
            (_, ConfigData::Bool(is_enabled)) => is_enabled.then(|| format!("--{key}")),
            ("args", _) => Some(expand(item)),
            ("jestConfig" | "configFile" | "config", _) => Some(format!("--config={}", resolve(item))),
            ("testFile" | "testFiles", _) => Some(shlex::try_quote(&expand(item)).ok()?.into()),
            _ => Some(format!("--{key}={}", shlex::try_quote(&expand(item)).ok()?)),
        }));
    }
    let to_script =
        |it: &ConfigValue| it.with_data(ConfigData::String(format!("{} {} \"$@\"", expand(it), words.join(" "))));
    let variables = options.get("env").map(ConfigValue::as_entries).unwrap_or_default();
    Some(Task {
        arguments: arguments.to_vec(),
        variables: variables.iter().map(|(name, value)| Variable::new_exported(name, value)).collect(),
        ..Task::new(name, &directory, commands.iter().map(to_script).collect())
    })
}

fn strip_root<'a>(root: &str, directory: &'a str) -> &'a str {
    crate::util::paths::strip_directory_prefix(root, directory).filter(|it| !it.is_empty()).unwrap_or(".")
}

/// Returns the command of the `test` target that a plugin infers from a configuration file in `directory`.
fn infer_command(files: &FileCache, directory: &str) -> Option<ConfigValue> {
    INFERRED_COMMANDS.iter().find_map(|(prefix, command)| {
        let path =
            files.list_directory(directory).iter().find(|it| it.name.starts_with(prefix))?.join_to_directory(directory);
        Some(files.load_config(&path)?.with_data(ConfigData::String((*command).into())))
    })
}

/// The parsed arguments of `nx`.
#[derive(Default)]
struct Command {
    targets: Vec<String>,
    /// Patterns of projects. An excluded one starts with `!`.
    filters: Vec<String>,
    configuration: Option<String>,
    /// The flags that select projects by the files that they contain.
    selection_flags: Vec<String>,
    forwarded: Vec<String>,
}

/// Parses `nx run-many -t test`, `nx affected -t test`, `nx run app:test:ci` and `nx test app`.
fn parse_command(words: &[String]) -> Option<Command> {
    let (mut command, mut words) = (Command::default(), words.iter().peekable());
    let subcommand = words.next()?;
    let operand = words.next_if(|it| !it.starts_with('-'));
    match subcommand.as_str() {
        "run-many" | "affected" => {}
        "exec" => return None,
        "run" => {
            let mut parts = operand?.split(':').map(String::from);
            command.filters.extend(parts.next());
            command.targets.extend(parts.next());
            command.configuration = parts.next();
        }
        target => (command.targets, command.filters) = (vec![target.into()], Vec::from_iter(operand.cloned())),
    }
    while let Some(word) = words.next().filter(|it| *it != "--") {
        let (flag, value) = word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
        let operands = Vec::from_iter(std::iter::from_fn(|| words.next_if(|it| !it.starts_with('-'))));
        let values = value.into_iter().chain(operands.iter().map(|it| it.as_str())).flat_map(|it| it.split(','));
        let mut values = values.map(String::from);
        match normalize_name(flag).trim_start_matches('-') {
            "t" | "target" | "targets" => command.targets.extend(values),
            "p" | "project" | "projects" => command.filters.extend(values),
            "exclude" => command.filters.extend(values.map(|it| format!("!{it}"))),
            "c" | "configuration" => command.configuration = values.next(),
            "files" | "uncommitted" | "untracked" | "graph" => command.selection_flags.push(word.clone()),
            name if HARMLESS_OPTIONS.contains(name) => {}
            _ => command.forwarded.extend(std::iter::once(word).chain(operands.iter().copied()).cloned()),
        }
    }
    command.forwarded.extend(words.cloned());
    Some(command)
}

fn resolve_invocation(files: &FileCache, invocation: &Invocation) -> Option<Vec<Task>> {
    let command = parse_command(&match_program(&["nx"], &invocation.words)?)?;
    if invocation.reach == ExpansionScope::Directory {
        return Some(Vec::new());
    }
    let root = find_workspace_root(files, &invocation.directory);
    let projects = files.find_files(root, &|path| get_file_name(path) == PROJECT_FILE);
    let selected = projects.iter().filter(|path| matches_filters(files, root, path, &command.filters));
    let mut packages = find_workspace_packages(files, root, &command.filters);
    packages.retain(|it| !files.is_file(&join_child(it, PROJECT_FILE)));
    let mut tasks = Vec::new();
    for directory in selected.map(|path| get_parent(path)).chain(packages.iter().map(String::as_str)) {
        let configuration = command.configuration.as_deref();
        tasks.extend(
            command
                .targets
                .iter()
                .filter_map(|name| create_target_task(files, directory, name, configuration, &command.forwarded)),
        );
    }
    let conditions = command.selection_flags.iter().map(|it| UnmodelledOption::new(&invocation.origin, it.as_str()));
    tasks.iter_mut().for_each(|task| task.conditions.extend(conditions.clone()));
    Some(tasks)
}
