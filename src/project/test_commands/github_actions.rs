//! Reads the steps of GitHub Actions workflows, including those of local composite actions and reusable workflows.

use super::github_expressions::{Context, Evaluator, MAX_TEXT_BYTES, split_conjuncts};
use super::shell::ShellOptions;
use super::{Rank, Task, TaskRunner, Trigger, Variable};
use crate::project::files::{ConfigData, ConfigValue, FileCache};
use crate::project::runner_config::command::is_dynamic;
use crate::project::runner_config::options::UnmodelledOption;
use crate::util::paths::{get_parent, join_child, join_normalized};

pub(super) const TASK_RUNNER: TaskRunner = TaskRunner {
    is_task_file: |path| get_parent(path) == ".github/workflows" && (path.ends_with(".yml") || path.ends_with(".yaml")),
    list_tasks,
    resolve_invocation: |_, _| None,
};

const MAX_DEPTH: usize = 4;
/// GitHub's own limit on the jobs of a matrix.
const MAX_COMBINATIONS: usize = 256;
const MAX_TASKS: usize = 20_000;
/// The inputs in which third-party actions take a command.
const COMMAND_INPUTS: [&str; 3] = ["run", "command", "cmd"];

/// The state that a workflow, job or step passes to its children.
#[derive(Clone, Default)]
struct Scope {
    task: Task,
    context: Context,
    /// The event that checks a pull request, or an empty string if the workflow has none.
    event_name: &'static str,
    depth: usize,
}

fn list_tasks(files: &FileCache, path: &str) -> Vec<Task> {
    let Some(workflow) = files.load_config(path) else { return Vec::new() };
    let mut scope = Scope::default();
    scope.task.rank = Rank::Ci;
    scope.task.shell_options.errexit = true;
    if let Some(events) = workflow.get("on") {
        (scope.event_name, scope.task.conditions) = parse_events(events);
        scope.task.trigger = match scope.event_name {
            "" => Trigger::Unknown,
            "pull_request" => Trigger::PullRequest,
            _ => Trigger::Push,
        };
    }
    let mut tasks = Vec::new();
    add_workflow_tasks(files, &workflow, scope, &mut tasks);
    tasks
}

/// Returns the name of the first of a workflow's `events` to check a pull request, and the conditions under which it may
/// skip one.
fn parse_events(events: &ConfigValue) -> (&'static str, Vec<UnmodelledOption>) {
    let has_event = |name| events.get(name).is_some() || events.iter_strings().any(|it| it == name);
    let Some(event) =
        ["pull_request", "merge_group", "push", "pull_request_target"].into_iter().find(|it| has_event(it))
    else {
        return ("", vec![UnmodelledOption::new(events, "no pull_request or push trigger")]);
    };
    // `pull_request_target` checks out the base branch by default, so it may not test head.
    let mut conditions = Vec::from_iter((event == "pull_request_target").then(|| UnmodelledOption::new(events, event)));
    for (key, filter) in events.get(event).map(ConfigValue::as_entries).unwrap_or_default() {
        let has_any = |names: &[&str]| filter.iter_strings().any(|it| names.contains(&it));
        let is_unrestricted = match key.as_str() {
            "types" => has_any(&["synchronize", "checks_requested"]),
            "branches" if event == "push" => has_any(&["*", "**"]),
            "branches" => has_any(&["*", "**", "main", "master", "develop", "dev", "trunk"]),
            "tags" | "tags-ignore" => events.get(event).is_some_and(|it| it.get("branches").is_some()),
            _ => false,
        };
        let is_documentation = |pattern: &&str| {
            [".md", ".mdx", ".rst"].iter().any(|it| pattern.ends_with(it))
                || ["docs/", "doc/", "LICENSE", "."].iter().any(|it| pattern.starts_with(it))
        };
        let create_condition = |text: String| UnmodelledOption::new(filter, format!("on.{event}.{key}: {text}"));
        if key.ends_with("-ignore") {
            conditions
                .extend(filter.iter_strings().filter(|it| !is_documentation(it)).map(|it| create_condition(it.into())));
        } else if !is_unrestricted {
            conditions.push(create_condition(String::new()).with_alternatives(filter.iter_strings()));
        }
    }
    (event, conditions)
}

fn add_workflow_tasks(files: &FileCache, workflow: &ConfigValue, mut scope: Scope, tasks: &mut Vec<Task>) {
    scope.add_input_defaults(workflow.get("on").and_then(|it| it.get("workflow_call")));
    scope.apply_settings(workflow);
    let Some(jobs) = workflow.get("jobs") else { return };
    for (name, job) in jobs.as_entries() {
        let combinations = expand_matrix(job.get("strategy").and_then(|it| it.get("matrix")));
        let (job_count, mut seen) = (combinations.len(), rustc_hash::FxHashSet::default());
        for combination in combinations {
            let mut scope = scope.clone();
            scope.task.name.push_str(name);
            scope.context.extend(combination.into_iter().map(|(key, value)| (format!("matrix.{key}"), value)));
            scope.context.insert("strategy.job-total".into(), job_count.to_string());
            // A job is skipped if one that it needs is, unless it has a condition of its own.
            let needed_jobs = job.get("needs").filter(|_| job.get("if").is_none());
            let needed_jobs = needed_jobs.into_iter().flat_map(ConfigValue::iter_strings).filter_map(|it| jobs.get(it));
            let mut job_tasks = Vec::new();
            if needed_jobs.into_iter().all(|needed| scope.apply_condition(needed)) {
                add_step_tasks(files, job, scope, &mut job_tasks);
            }
            // Most combinations differ only in the operating system or a version, so their tasks are deduplicated.
            let serialize_task = |task: &Task| {
                let scripts: Vec<_> = task.scripts.iter().map(ToString::to_string).collect();
                let values: Vec<_> = task.variables.iter().map(|it| &it.value).collect();
                format!("{:?}", (scripts, values, &task.directory, &task.conditions))
            };
            job_tasks.retain(|task| seen.insert(serialize_task(task)));
            tasks.extend(job_tasks.into_iter().take(MAX_TASKS.saturating_sub(tasks.len())));
        }
    }
}

/// Adds the tasks of `step`, which may also be a job or the `runs` of a composite action.
fn add_step_tasks(files: &FileCache, step: &ConfigValue, mut scope: Scope, tasks: &mut Vec<Task>) {
    if !scope.apply_condition(step) || tasks.len() >= MAX_TASKS {
        return;
    }
    scope.apply_settings(step);
    for child in step.get("steps").map(ConfigValue::as_items).unwrap_or_default() {
        add_step_tasks(files, child, scope.clone(), tasks);
        scope.apply_environment_file(child);
        scope.apply_checkout(child);
    }
    let inputs = step.get("with").map(ConfigValue::as_entries).unwrap_or_default();
    let local_path = step.get("uses").and_then(|it| join_normalized("", it.as_str()?.strip_prefix("./")?));
    let Some(path) = local_path else {
        let commands = inputs.iter().filter(|(name, _)| COMMAND_INPUTS.contains(&name.as_str())).map(|(_, it)| it);
        let scripts = step.get("run").into_iter().chain(commands);
        let scripts: Vec<_> =
            scripts.map(|it| it.with_data(ConfigData::String(scope.substitute_expressions(it)))).collect();
        return tasks.extend((!scripts.is_empty()).then(|| Task { scripts, ..scope.task }));
    };
    let candidates = [join_child(&path, "action.yml"), join_child(&path, "action.yaml"), path];
    let Some(callee) = candidates.iter().find_map(|it| files.load_config(it)).filter(|_| scope.depth < MAX_DEPTH)
    else {
        return;
    };
    let inputs =
        inputs.iter().map(|(name, value)| (format!("inputs.{name}"), scope.substitute_expressions(value))).collect();
    scope = Scope {
        context: inputs,
        depth: scope.depth + 1,
        task: Task { directory: String::new(), ..scope.task },
        ..scope
    };
    scope.add_input_defaults(Some(&callee));
    match callee.get("runs") {
        Some(runs) => add_step_tasks(files, runs, scope, tasks),
        None => add_workflow_tasks(files, &callee, scope, tasks),
    }
}

impl Scope {
    fn add_input_defaults(&mut self, owner: Option<&ConfigValue>) {
        for (name, input) in owner.and_then(|it| it.get("inputs")).map(ConfigValue::as_entries).unwrap_or_default() {
            let default = input.get("default").map(ToString::to_string).unwrap_or_default();
            self.context.entry(format!("inputs.{name}")).or_insert(default);
        }
    }

    /// Applies the `if` of `node`. Returns `false` if it is false for every event. A literal `false` is recorded as a
    /// condition of the task instead, so that a finding can name it.
    fn apply_condition(&mut self, node: &ConfigValue) -> bool {
        let Some(condition) = node.get("if") else { return true };
        let text = condition.to_string();
        for conjunct in split_conjuncts(text.trim().trim_start_matches("${{").trim_end_matches("}}")) {
            let conjunct = conjunct.split_whitespace().collect::<Vec<_>>().join(" ");
            let evaluate =
                |event_name| Evaluator { context: &self.context, event_name }.evaluate_expression(&conjunct).is_truthy;
            if conjunct != "false" && evaluate(None) == Some(false) {
                return false;
            }
            if evaluate(Some(self.event_name)) != Some(true) {
                self.task.conditions.push(UnmodelledOption::new(condition, format!("if: {conjunct}")));
            }
        }
        true
    }

    /// Replaces the known expressions in `value`.
    fn substitute_expressions(&self, value: &ConfigValue) -> String {
        let text = value.to_string();
        let evaluator = Evaluator { context: &self.context, event_name: Some(self.event_name) };
        let mut parts = text.split("${{");
        let mut result = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match part
                .split_once("}}")
                .and_then(|(expression, rest)| Some((evaluator.evaluate_expression(expression).text?, rest)))
            {
                Some((value, rest)) if result.len() < MAX_TEXT_BYTES => result.extend([&value, rest]),
                _ => result.extend(["${{", part]),
            }
        }
        result
    }

    fn apply_settings(&mut self, node: &ConfigValue) {
        let environments = node.get("container").into_iter().chain([node]).filter_map(|it| it.get("env"));
        for (name, definition) in environments.flat_map(ConfigValue::as_entries) {
            let value = self.substitute_expressions(definition);
            self.context.insert(format!("env.{name}"), value.clone());
            let is_secret =
                value.contains("${{") && ["secrets.", "github.", "runner."].iter().any(|it| value.contains(it));
            let definition = (!is_secret).then(|| definition.clone());
            self.task.variables.push(Variable { name: name.clone(), value, definition });
        }
        let run_settings = node.get("defaults").and_then(|it| it.get("run")).unwrap_or(node);
        if let Some(directory) = run_settings.get("working-directory").map(|it| self.substitute_expressions(it)) {
            let relative = directory.rsplit("}}").next().unwrap_or_default();
            self.task.directory = join_normalized("", relative).unwrap_or_default();
        }
        if let Some(shell) = run_settings.get("shell") {
            let words: Vec<_> = shell.to_string().split_whitespace().map(String::from).collect();
            self.task.shell_options = ShellOptions { errexit: words.len() == 1, pipefail: words != ["sh"] };
            self.task.shell_options.apply_set_arguments(&words);
        }
        let tolerates_failure = |it: &&ConfigValue| !matches!(self.substitute_expressions(it).as_str(), "" | "false");
        // An action that retries a command has an input with the same effect.
        let option = node.get("continue-on-error").or_else(|| node.get("with")?.get("continue_on_error"));
        if let Some(option) = option.filter(tolerates_failure) {
            self.task.conditions.push(UnmodelledOption::new(option, "continue-on-error").altering_outcome());
        }
    }

    /// Records the inputs with which `step` checks out something other than the whole pull request.
    fn apply_checkout(&mut self, step: &ConfigValue) {
        let is_checkout =
            step.get("uses").and_then(ConfigValue::as_str).is_some_and(|it| it.starts_with("actions/checkout@"));
        let Some(inputs) = step.get("with").filter(|it| is_checkout && it.get("path").is_none()) else { return };
        for (name, input) in inputs.as_entries() {
            let value = self.substitute_expressions(input);
            let is_other_revision = || !value.is_empty() && (!value.contains("${{") || value.contains("base"));
            self.task.conditions.extend(match name.as_str() {
                "ref" | "repository" if is_other_revision() => {
                    Some(UnmodelledOption::new(input, format!("{name}: {value}")).altering_outcome())
                }
                "sparse-checkout" => {
                    Some(UnmodelledOption::new(input, name).with_alternatives(value.split_whitespace()))
                }
                _ => None,
            });
        }
    }

    /// Defines the variables that `step` appends to `$GITHUB_ENV` with literal values.
    fn apply_environment_file(&mut self, step: &ConfigValue) {
        let Some(script) = step.get("run") else { return };
        for line in script.as_str().unwrap_or_default().lines().filter(|line| line.contains("GITHUB_ENV")) {
            let words = shlex::split(line.split(">>").next().unwrap_or_default()).unwrap_or_default();
            let assignment = words.get(1..).unwrap_or_default().join(" ");
            if let Some((name, value)) = assignment.split_once('=').filter(|_| !is_dynamic(&assignment)) {
                let value = script.narrow_to_text(name).with_data(ConfigData::String(value.to_owned()));
                self.task.variables.push(Variable::new_exported(name, &value));
            }
        }
    }
}

/// Returns the combinations of `matrix`. A matrix that is computed at run time has one, with the key `*`.
fn expand_matrix(matrix: Option<&ConfigValue>) -> Vec<Context> {
    let Some(matrix) = matrix else { return vec![Context::new()] };
    let flatten_entry = |key: &str, value: &ConfigValue| -> Context {
        let fields = value.as_entries().iter().map(|(field, it)| (format!("{key}.{field}"), it.to_string()));
        fields.chain([(key.to_owned(), value.to_string())]).collect()
    };
    let list_entries = |key| -> Vec<Context> {
        let items = matrix.get(key).map(ConfigValue::as_items).unwrap_or_default().iter();
        items.map(|it| it.as_entries().iter().flat_map(|(key, value)| flatten_entry(key, value)).collect()).collect()
    };
    if matrix.as_str().or_else(|| matrix.get("include")?.as_str()).is_some() {
        return vec![[("*".to_owned(), String::new())].into()];
    }
    let axes: Vec<_> = matrix.as_entries().iter().filter(|(key, _)| key != "include" && key != "exclude").collect();
    let mut combinations = if axes.is_empty() { Vec::new() } else { vec![Context::new()] };
    for (key, values) in &axes {
        let extend_combination = |base: &Context| {
            let items = values.as_items().iter().take(MAX_COMBINATIONS);
            items.map(|it| base.clone().into_iter().chain(flatten_entry(key, it)).collect()).collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extend_combination).take(MAX_COMBINATIONS).collect();
    }
    for excluded in list_entries("exclude") {
        combinations.retain(|it| excluded.iter().any(|(key, value)| it.get(key) != Some(value)));
    }
    let original_count = combinations.len();
    for included in list_entries("include").into_iter().take(MAX_COMBINATIONS) {
        let is_compatible = |it: &&mut Context| {
            axes.iter().all(|(key, _)| included.get(key).is_none_or(|value| it.get(key) == Some(value)))
        };
        let extended =
            combinations[..original_count].iter_mut().filter(is_compatible).map(|it| it.extend(included.clone()));
        if extended.count() == 0 {
            combinations.push(included);
        }
    }
    combinations
}
