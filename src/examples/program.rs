//! Runs a `run` example: any program, with JSON on its stdin.

use std::io::{Seek, Write};
use std::path::Path;

use chrono::SecondsFormat;

use super::example::Job;
use super::outcome::{Failure, Output, RunResult};
use super::revision_executor::RevisionExecutor;
use super::value::Value;
use super::{ExecutionError, PROGRAM_RUNTIME};
use crate::execution::process::{Process, ProcessError};
use crate::execution::workspace::{Workspace, is_source_file};

/// The shell's exit codes for a command that is not executable (126) or not found (127).
const EXEC_FAILURE_CODES: [i32; 2] = [126, 127];

pub fn run_job(executor: &RevisionExecutor, workspace: &Workspace, job: &Job) -> Result<RunResult, ExecutionError> {
    let mut stdin = tempfile::tempfile_in(executor.context.temp_root.path())?;
    writeln!(stdin, "{}", job.call.args.to_json().unwrap_or_default())?;
    stdin.rewind()?;
    let mut command = executor.create_workspace_command(&job.command, executor.get_runtime(PROGRAM_RUNTIME), workspace);
    command.stdin(stdin).env("TMPDIR", &workspace.home);
    command.env("SPECGATE_NOW", job.now.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    for runner in &executor.context.runners.example_runners {
        runner.configure_program(&mut command, executor, workspace);
    }

    let missing = find_missing_script(executor, workspace, job);
    let process_output = match (Process::run_to_completion(command, job.timeout), missing) {
        (Ok(process_output), _) if process_output.status.success() => process_output,
        (Err(ProcessError::Io(error)), _) => return Err(error.into()),
        (_, Some(script)) => {
            return Err(Failure::Missing(script.to_owned()).into());
        }
        (other, _) => other?,
    };
    let code = process_output
        .status
        .code()
        .ok_or_else(|| Failure::Crashed(workspace.mask_paths(&process_output.exit_summary)))?;
    if EXEC_FAILURE_CODES.contains(&code) {
        return Err(Failure::ImportFailed(workspace.mask_paths(&process_output.exit_summary)).into());
    }
    let stdout = match str::from_utf8(&process_output.stdout).map(|text| workspace.mask_paths(text)) {
        Ok(text) => Value::from_json(&text).unwrap_or(Value::String(text)),
        Err(_) => Value::Scalar(format!("b\"{}\"", process_output.stdout.escape_ascii())),
    };
    let loaded = job
        .list_targets()
        .into_iter()
        .filter(|argument| workspace.root.join(argument).is_file())
        .map(String::from)
        .collect();
    Ok(RunResult { loaded_files: loaded, ..Ok(Output::Exited { exit_code: code, stdout }).into() })
}

/// Returns a command argument that names a script or module missing from this revision. An interpreter's exit code
/// does not distinguish that case from other errors.
fn find_missing_script<'a>(executor: &RevisionExecutor, workspace: &Workspace, job: &'a Job) -> Option<&'a str> {
    let is_absent = |path: &str| !workspace.root.join(path).exists();
    let absent_changed_paths =
        || executor.context.changed_paths.iter().map(|changed| &changed.path).filter(|path| is_absent(path));
    let arguments = job.list_targets();
    arguments.iter().enumerate().find_map(|(index, &argument)| {
        let previous = index.checked_sub(1).map_or("", |index| arguments[index]);
        let runners = executor.context.runners.example_runners.iter();
        let files: Vec<_> = runners.flat_map(|runner| runner.list_program_files(previous, argument)).collect();
        let is_missing = if !files.is_empty() {
            absent_changed_paths().any(|path| files.iter().any(|file| Path::new(path).ends_with(file)))
        } else {
            let is_script = is_source_file(argument) && !argument.contains([' ', '=', ':', '@']);
            is_absent(argument)
                && (is_script || absent_changed_paths().any(|path| Path::new(path).starts_with(argument)))
        };
        is_missing.then_some(argument)
    })
}
