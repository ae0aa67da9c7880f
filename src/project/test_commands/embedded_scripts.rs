//! Reads the shell scripts that are embedded in Jenkinsfiles and Dockerfiles.

use regex_lite::Regex;

use super::shell::ShellOptions;
use super::{Rank, Task, TaskRunner};
use crate::project::files::{FileCache, create_string_value};
use crate::project::runner_config::options::UnmodelledOption;
use crate::util::paths::{get_file_name, get_parent};
use crate::util::text::split_words;

pub(super) const JENKINS: TaskRunner = TaskRunner {
    is_task_file: |path| get_file_name(path) == "Jenkinsfile",
    list_tasks: |files, path| list_jenkins_steps(files, path).unwrap_or_default(),
    resolve_invocation: |_, _| None,
};
pub(super) const DOCKER: TaskRunner = TaskRunner {
    is_task_file: |path| get_file_name(path).split('.').any(|part| part == "Dockerfile"),
    list_tasks: |files, path| list_docker_instructions(files, path).unwrap_or_default(),
    resolve_invocation: |_, _| None,
};

/// Matches the start of a stage, or an `sh` step with its script in one of Groovy's four kinds of quotes.
const JENKINS_STEP: &str =
    r#"(?m)^\s*stage\b|^[^/\n]*?\bsh[ (][^'"\n]*(?:'''((?s).*?)'''|"""((?s).*?)"""|'(.*?)'|"(.*)").*"#;
/// The words with which a stage may skip a step or ignore its failure.
const JENKINS_CONDITIONS: [&str; 6] = ["when", "if", "try", "catchError", "warnError", "returnStatus"];
/// Matches an instruction that runs a command, with its continuation lines.
const DOCKER_INSTRUCTION: &str = r"(?m)^(?:RUN|CMD|ENTRYPOINT) +(?:--\S+ +)*((?:.*\\\r?\n)*.*)";

fn list_jenkins_steps(files: &FileCache, path: &str) -> Option<Vec<Task>> {
    let (source, mut tasks) = (files.load_source(path)?, Vec::new());
    let (mut scanned_end, mut stage_words) = (0, Vec::new());
    for captures in Regex::new(JENKINS_STEP).ok()?.captures_iter(&source.text) {
        let step_range = captures.get(0)?.range();
        let Some(script) = captures.iter().skip(1).flatten().next() else {
            (scanned_end, stage_words) = (step_range.end, Vec::new());
            continue;
        };
        let surrounding_code = [scanned_end..script.start(), script.end()..step_range.end].map(|it| &source.text[it]);
        for word in surrounding_code.into_iter().flat_map(split_words) {
            stage_words.extend((JENKINS_CONDITIONS.contains(&word) && !stage_words.contains(&word)).then_some(word));
        }
        scanned_end = step_range.end;
        let script = create_string_value(&source, script.range(), script.as_str());
        tasks.push(Task {
            rank: Rank::Ci,
            shell_options: ShellOptions { errexit: true, pipefail: false },
            conditions: stage_words.iter().map(|word| UnmodelledOption::new(&script, *word)).collect(),
            ..Task::new("pipeline", get_parent(path), vec![script])
        });
    }
    Some(tasks)
}

fn list_docker_instructions(files: &FileCache, path: &str) -> Option<Vec<Task>> {
    let (source, instruction) = (files.load_source(path)?, Regex::new(DOCKER_INSTRUCTION).ok()?);
    let create_task = |command: regex_lite::Match| {
        let words = serde_json::from_str::<Vec<String>>(command.as_str());
        let joined = words.ok().and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok());
        let script = create_string_value(&source, command.range(), joined.as_deref().unwrap_or(command.as_str()));
        Task::new("image", get_parent(path), vec![script])
    };
    Some(instruction.captures_iter(&source.text).filter_map(|it| it.get(1)).map(create_task).collect())
}
