//! Runs a policy's `prepare` command, which installs or builds in a workspace.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::Error;
use super::process::{Process, ProcessError};
use super::workspace::Workspace;

const PREPARE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

#[derive(Clone, Debug, thiserror::Error)]
#[error("the policy's `prepare` command `{command_line}` failed: {cause}")]
pub struct PrepareFailure {
    command_line: String,
    cause: String,
}

/// Runs `command_line` in the root of `workspace`. `create_command` turns the shell's arguments into a command with
/// an environment. The inner `Err` is a failure of `command_line`, and the outer one aborts the check.
pub fn run_prepare_command(
    command_line: &str,
    workspace: &Workspace,
    create_command: impl FnOnce(&[String]) -> Command,
) -> Result<Result<(), PrepareFailure>, Error> {
    let mut command = create_command(&["sh", "-c", &format!("exec >&2\n{command_line}")].map(String::from));
    command.current_dir(&workspace.root).stdin(Stdio::null());
    let cause = match Process::run_to_completion(command, PREPARE_TIMEOUT) {
        Ok(output) if output.status.success() => return Ok(Ok(())),
        Ok(output) => workspace.mask_paths(&output.exit_summary),
        Err(ProcessError::Io(error)) => return Err(error.into()),
        Err(error) => error.to_string(),
    };
    Ok(Err(PrepareFailure { command_line: command_line.to_owned(), cause }))
}
