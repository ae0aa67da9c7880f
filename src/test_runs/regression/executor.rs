//! Runs test files in the workspace of one tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::super::report_files::read_report;
use super::plan::Batch;
use crate::execution::process::{Process, ProcessError};
use crate::execution::temp_root::TempRoot;
use crate::execution::test_driver::{TestResult, TestRun, TestStatus};
use crate::execution::toolchain::{CommandScope, Installation, Toolchain};
use crate::execution::workspace::Workspace;
use crate::execution::{Error, environment, prepare};
use crate::policy::{FILES_PLACEHOLDER, REPORT_PLACEHOLDER};
use crate::util::paths::strip_directory_prefix;

pub struct TestExecutor<'a> {
    temp_root: &'a TempRoot,
    toolchains: &'a [&'static dyn Toolchain],
    timeout: Duration,
    workspace: Workspace,
    installation: Installation,
    /// The error message of each `prepare` command that failed.
    prepare_failures: BTreeMap<&'a str, String>,
    /// Whether a run may have modified `workspace`.
    is_used: bool,
}

/// The results of one process.
#[derive(Default)]
pub struct RunOutput {
    pub results: Vec<TestResult>,
    /// The failure of the process, which applies to each file that has no result. Its status is `LoadFailed` for any
    /// nonzero exit code, `TimedOut` for a timeout, and otherwise `Skipped`.
    pub failure: Option<TestResult>,
}

impl<'a> TestExecutor<'a> {
    /// Runs the `prepare` commands of `batches` in `workspace`, and links the packages that it lacks from `checkout`.
    pub fn new(
        temp_root: &'a TempRoot,
        toolchains: &'a [&'static dyn Toolchain],
        timeout: Duration,
        mut workspace: Workspace,
        checkout: Installation,
        batches: &[Batch<'a>],
    ) -> Result<Self, Error> {
        let commands = std::collections::BTreeSet::from_iter(batches.iter().filter_map(|batch| batch.prepare));
        let installation = Installation { prepared_root: commands.first().map(|_| workspace.root.clone()), ..checkout };
        let mut prepare_failures = BTreeMap::new();
        for command_line in commands {
            let create_command = |arguments: &[String]| {
                let mut command = environment::create_job_command(arguments, &[]);
                command.env("PWD", &workspace.root);
                command
            };
            if let Err(failure) = prepare::run_prepare_command(command_line, &workspace, create_command)? {
                prepare_failures.insert(command_line, failure.to_string());
            }
        }
        installation.link_dependencies(toolchains, &mut workspace)?;
        workspace.save_baseline(toolchains)?;
        Ok(Self { temp_root, toolchains, timeout, workspace, installation, prepare_failures, is_used: false })
    }

    /// Runs the whole test `files` with the command of `batch`.
    pub fn run_files(&mut self, batch: &Batch, files: &[&str]) -> Result<RunOutput, Error> {
        let create_failure = |status, message| Some(TestResult { status, message, ..TestResult::default() });
        if let Some(message) = batch.prepare.and_then(|command_line| self.prepare_failures.get(command_line)) {
            return Ok(RunOutput {
                results: Vec::new(),
                failure: create_failure(TestStatus::Skipped, message.clone()),
            });
        }
        if std::mem::replace(&mut self.is_used, true) {
            self.workspace.restore()?;
        }
        let to_relative = |file: &&str| match strip_directory_prefix(&batch.directory, file) {
            Some(relative) => relative.to_owned(),
            None => "../".repeat(batch.directory.split('/').count()) + file,
        };
        let directory = self.workspace.root.join(&batch.directory).components().collect::<std::path::PathBuf>();
        let run = TestRun {
            scope: CommandScope {
                workspace: &self.workspace,
                installation: &self.installation,
                temp_root: self.temp_root,
            },
            directory: &directory,
            files: &Vec::from_iter(files.iter().map(to_relative)),
            report_path: &self.temp_root.allocate_path(),
        };
        let (stdout, mut failure) = match Process::run_to_completion(self.create_command(batch, &run), self.timeout) {
            Ok(output) if output.status.success() => (output.stdout, None),
            Ok(output) => {
                let message = find_error_line(&output.exit_summary, &output.stdout);
                (output.stdout, create_failure(TestStatus::LoadFailed, message))
            }
            Err(ProcessError::Io(error)) => return Err(error.into()),
            Err(error @ ProcessError::Timeout(_)) => {
                (Vec::new(), create_failure(TestStatus::TimedOut, error.to_string()))
            }
            Err(error) => (Vec::new(), create_failure(TestStatus::Skipped, error.to_string())),
        };
        let mut results = match batch.driver {
            Some(driver) => {
                let reported = driver.list_report_paths(&run).into_iter().flat_map(|path| read_junit_results(&path));
                reported.chain(driver.read_results(&run, &stdout)).collect()
            }
            None => read_junit_results(run.report_path),
        };
        let root = format!("{}/", self.workspace.root.display());
        for result in results.iter_mut().chain(&mut failure) {
            result.message = self.workspace.mask_paths(&result.message.replace(&root, ""));
            if batch.driver.is_some() && result.class_name.is_empty() {
                result.class_name = result.suites.join(" ");
            }
        }
        Ok(RunOutput { results, failure })
    }

    fn create_command(&self, batch: &Batch, run: &TestRun) -> Command {
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let script = match batch.driver {
            Some(_) => format!("{} \"$@\"", batch.command_line.trim_end()),
            None => batch
                .command_line
                .replace(REPORT_PLACEHOLDER, &quote(&run.report_path.to_string_lossy()))
                .replace(FILES_PLACEHOLDER, "\"$@\""),
        };
        let bin_directories = self.installation.list_bin_directories(self.toolchains, &self.workspace);
        let mut command =
            environment::create_job_command(&["sh", "-c", &script, "sh"].map(String::from), &bin_directories);
        command.current_dir(run.directory).env("PWD", run.directory).stdin(Stdio::null());
        for toolchain in self.toolchains {
            toolchain.isolate_test_command(&mut command, &run.scope, run.directory);
        }
        match batch.driver {
            Some(driver) => driver.configure_command(&mut command, run),
            // A file name must not be read as an option.
            None => drop(
                command
                    .args(run.files.iter().map(|it| if it.starts_with('-') { format!("./{it}") } else { it.clone() })),
            ),
        }
        command
    }
}

/// Reads the report at `path`, or each report in the directory `path`. A missing or malformed one has no results.
fn read_junit_results(path: &Path) -> Vec<TestResult> {
    let mut paths: Vec<_> = match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    paths.sort();
    paths.iter().flat_map(|path| read_report(path).unwrap_or_default()).collect()
}

/// Returns the last line of a failed process's output that names an error, or else its `exit_summary`.
fn find_error_line(exit_summary: &str, stdout: &[u8]) -> String {
    let stdout = String::from_utf8_lossy(stdout);
    let is_error = |line: &&str| ["Error: ", "Error [", "error: ", "Exception: "].iter().any(|it| line.contains(it));
    let line = exit_summary.lines().rfind(is_error).or_else(|| stdout.lines().rfind(is_error));
    line.map_or(exit_summary, |line| line.trim_start_matches("E ").trim()).to_owned()
}
