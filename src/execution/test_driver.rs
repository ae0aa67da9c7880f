//! The interface to one test runner: how to start it on given files, and how to read its results.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use super::toolchain::CommandScope;

pub trait TestDriver: Sync {
    /// Returns the runner's unique name, for messages.
    fn get_name(&self) -> &'static str;

    /// Returns `true` if the words of a suite's `command` start this runner.
    fn is_started_by(&self, command_words: &[String]) -> bool;

    /// Appends to `command` the arguments and variables that run the files of `run`, report each result, continue
    /// after a failure, bypass any result cache and keep snapshots from being rewritten.
    fn configure_command(&self, command: &mut Command, run: &TestRun);

    /// Returns the files and directories in which the runner writes JUnit XML, to add to [`Self::read_results`].
    fn list_report_paths(&self, _run: &TestRun) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns the results of the finished `run`. If it was killed, `stdout` is empty. A failure to load or compile
    /// needs no result: it is inferred from a failing exit status and a file without results.
    fn read_results(&self, run: &TestRun, _stdout: &[u8]) -> Vec<TestResult> {
        parse_result_lines(&fs::read(run.report_path).unwrap_or_default())
    }

    /// Returns the module or symbol that does not exist according to the `message` of a load or compile failure.
    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str>;

    /// Returns `true` if the spelling of the symbol `name` makes it private to its module or package.
    fn is_private_name(&self, _name: &str) -> bool {
        false
    }
}

/// How a test file is run. Files with equal targets run together.
#[derive(Clone)]
pub struct TestTarget {
    pub driver: &'static dyn TestDriver,
    /// The working directory, relative to the repository root.
    pub directory: String,
    /// The shell command that starts the runner, without test files.
    pub command_line: String,
}

/// One invocation of a test runner.
pub struct TestRun<'a> {
    pub scope: CommandScope<'a>,
    /// The absolute working directory.
    pub directory: &'a Path,
    /// The test files, relative to `directory`.
    pub files: &'a [String],
    /// An unused path outside the repository, for the runner's report.
    pub report_path: &'a Path,
}

/// The result of one test or table row. The default [`TestDriver::read_results`] reads one JSON object for each.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TestResult {
    /// The test file: an absolute path, or any suffix of its path in the repository.
    pub file: Option<String>,
    /// JUnit's `classname`.
    pub class_name: String,
    /// The names of the enclosing suites, outermost first.
    pub suites: Vec<String>,
    /// Empty if the result is the failure to load `file`.
    pub name: String,
    pub status: TestStatus,
    /// The runner's explanation of a failure or a skip.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestStatus {
    Passed,
    #[default]
    Skipped,
    AssertionFailed,
    /// Any other exception or panic, in the test or its set-up.
    Errored,
    TimedOut,
    /// The file cannot be imported or compiled.
    LoadFailed,
}

impl TestStatus {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }
}

/// Parses one [`TestResult`] from each line of `report`. A line is incomplete if the runner was killed.
pub fn parse_result_lines(report: &[u8]) -> Vec<TestResult> {
    report.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

/// Returns the quoted string that follows the first of `prefixes` that `message` contains.
pub fn find_quoted_name<'a>(message: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    prefixes.iter().find_map(|prefix| {
        let rest = message.split_once(prefix)?.1.trim_start().strip_prefix(['\'', '"', '`'])?;
        rest.split(['\'', '"', '`']).next()
    })
}
