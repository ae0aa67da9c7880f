//! Reads the scripts of YAML pipelines other than GitHub Actions, by the key names that these formats share.

use super::shell::ShellOptions;
use super::{Rank, Task, TaskRunner, Variable};
use crate::project::files::{ConfigData, ConfigValue, FileCache};
use crate::project::runner_config::options::UnmodelledOption;
use crate::util::paths::join_normalized;

pub(super) const TASK_RUNNER: TaskRunner = TaskRunner {
    is_task_file: |path| {
        path.rsplit_once('.').is_some_and(|(stem, it)| matches!(it, "yml" | "yaml") && FILE_STEMS.contains(&stem))
    },
    list_tasks: |files, path| {
        let mut tasks = Vec::new();
        let shell_options = ShellOptions { errexit: true, pipefail: true };
        add_file_tasks(files, path, &Task { rank: Rank::Ci, shell_options, ..Task::default() }, 0, &mut tasks);
        tasks
    },
    resolve_invocation: |_, _| None,
};

const FILE_STEMS: [&str; 10] = [
    ".gitlab-ci",
    ".circleci/config",
    ".buildkite/pipeline",
    ".travis",
    ".drone",
    ".woodpecker",
    ".cirrus",
    "appveyor",
    "azure-pipelines",
    "bitbucket-pipelines",
];
const SCRIPT_KEYS: [&str; 7] = ["before_script", "script", "test_script", "run", "command", "commands", "bash"];
const VARIABLE_KEYS: [&str; 3] = ["variables", "env", "environment"];
const DIRECTORY_KEYS: [&str; 2] = ["working_directory", "workingDirectory"];
const CONDITION_KEYS: [&str; 8] = ["rules", "only", "except", "when", "unless", "if", "condition", "skip"];
/// The keys that let a job fail without failing the pipeline.
const FAILURE_KEYS: [&str; 4] = ["allow_failure", "continueOnError", "soft_fail", "allow_failures"];
const MAX_DEPTH: usize = 3;

/// Appends to `tasks` the tasks of the pipeline at `path` and of its includes. Each inherits the settings of `outer`.
fn add_file_tasks(files: &FileCache, path: &str, outer: &Task, depth: usize, tasks: &mut Vec<Task>) {
    let Some(pipeline) = files.load_config(path).filter(|_| depth < MAX_DEPTH) else { return };
    for include in pipeline.get("include").map(ConfigValue::as_items).unwrap_or_default().iter().take(32) {
        if let Some(path) = include.get("local").unwrap_or(include).as_str().and_then(|it| join_normalized("", it)) {
            add_file_tasks(files, &path, outer, depth + 1, tasks);
        }
    }
    let mut outer = outer.clone();
    apply_settings(pipeline.get("workflow").unwrap_or(&pipeline), &mut outer);
    // A top-level key that starts with a dot is a template, which runs only where a job extends it.
    let jobs = pipeline.as_entries().iter().filter(|(name, _)| !name.starts_with('.'));
    let jobs = jobs.map(|(name, job)| (name.clone(), merge_templates(&pipeline, job, 0)));
    add_node_tasks(&pipeline.with_data(ConfigData::Table(jobs.collect())), outer, tasks);
}

/// Returns `job` with the keys of the jobs that it `extends`.
fn merge_templates(pipeline: &ConfigValue, job: &ConfigValue, depth: usize) -> ConfigValue {
    let Some(names) = job.get("extends").filter(|_| depth < MAX_DEPTH) else { return job.clone() };
    let templates = names.iter_strings().take(8).filter_map(|name| pipeline.get(name));
    let inherited = templates.flat_map(|it| merge_templates(pipeline, it, depth + 1).as_entries().to_vec());
    job.with_data(ConfigData::Table(inherited.chain(job.as_entries().iter().cloned()).collect()))
}

fn add_node_tasks(node: &ConfigValue, mut task: Task, tasks: &mut Vec<Task>) {
    if let ConfigData::List(items) = &node.data {
        return items.iter().for_each(|item| add_node_tasks(item, task.clone(), tasks));
    }
    apply_settings(node, &mut task);
    let scripts: Vec<_> = SCRIPT_KEYS.iter().filter_map(|key| node.get(key)).collect();
    let text = scripts.iter().flat_map(|it| it.iter_strings()).collect::<Vec<_>>().join("\n");
    if let Some(last) = scripts.last().filter(|_| !text.is_empty()) {
        tasks.push(Task { scripts: vec![last.with_data(ConfigData::String(text))], ..task.clone() });
    }
    for (key, child) in node.as_entries().iter().filter(|(_, child)| child.as_str().is_none()) {
        add_node_tasks(child, Task { name: format!("{}/{key}", task.name), ..task.clone() }, tasks);
    }
}

fn apply_settings(node: &ConfigValue, task: &mut Task) {
    let tables = node.as_entries().iter().filter(|(key, _)| VARIABLE_KEYS.contains(&key.as_str()));
    let variables = tables.flat_map(|(_, table)| table.as_entries());
    task.variables.extend(variables.map(|(name, value)| Variable::new_exported(name, value)));
    if let Some(directory) = DIRECTORY_KEYS.iter().find_map(|key| node.get(key)?.as_str()) {
        let is_relative = !directory.starts_with(['~', '/', '$']);
        task.directory = join_normalized("", directory).filter(|_| is_relative).unwrap_or_default();
    }
    for key in CONDITION_KEYS.iter().chain(&FAILURE_KEYS) {
        let Some(value) = node.get(key) else { continue };
        let (text, is_failure_key) = (value.to_string(), FAILURE_KEYS.contains(key));
        if !matches!(text.as_str(), "always" | "on_success") && !(is_failure_key && text == "false") {
            let condition = UnmodelledOption::new(value, format!("{key}: {text}"));
            task.conditions.push(if is_failure_key { condition.altering_outcome() } else { condition });
        }
    }
}
