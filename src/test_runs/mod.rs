//! Checks that observe real test runs: the results that a test job reported, and base's tests run on head's code.

mod block_titles;
mod junit;
pub mod regression;
mod report_files;
mod result_index;
mod results;
mod titles;

use std::io;
use std::path::PathBuf;

use miette::Diagnostic;

pub use self::report_files::read_reports;
pub use self::results::{MissingResult, ReportedResults, find_missing_results};
use crate::claims::CitingTest;
use crate::execution;
use crate::execution::test_driver::{TestResult, TestStatus};
use crate::finding::{Change, ChangeKind, Side};
use crate::git;
use crate::policy;

const MAX_MESSAGE_CHARACTERS: usize = 300;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("`--test-results {0}` matches no file")]
    #[diagnostic(help("run the tests first with a JUnit XML reporter; the pattern starts at the working directory"))]
    NoReport(String),

    #[error("`--test-results {pattern}` is not a valid glob")]
    InvalidGlob { pattern: String, source: globset::Error },

    #[error("cannot read the test results in {}", path.display())]
    UnreadableReport { path: PathBuf, source: io::Error },

    #[error("{}:{line} is not a valid JUnit XML report: {cause}", path.display())]
    #[diagnostic(help("check that the test job finished writing it, and that the pattern matches only JUnit reports"))]
    MalformedReport { path: PathBuf, line: u32, cause: String },

    #[error(transparent)]
    #[diagnostic(transparent)]
    Execution(#[from] execution::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Repo(#[from] git::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Policy(#[from] policy::Error),
}

/// Returns the change that reports `description` as the result of `test`, which is defined on `side`.
fn create_result_change(test: &CitingTest, side: Side, description: String) -> Change {
    Change {
        kind: ChangeKind::Result,
        path: test.path.clone(),
        line: test.line,
        side,
        before: None,
        after: Some(description),
        test: Some(test.name.clone()),
        tests: 1,
        source_line: None,
        context: Default::default(),
        consumer: test.consumer.clone(),
    }
}

/// Returns the runner's `message` on one line, without colors and stack frames, truncated for display.
fn summarize_message(message: &str) -> String {
    let message = anstream::adapter::strip_str(message).to_string();
    let lines = message.lines().map(str::trim).take_while(|line| !line.starts_with("at "));
    let summary = lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    match summary.char_indices().nth(MAX_MESSAGE_CHARACTERS) {
        Some((offset, _)) => format!("{}…", &summary[..offset]),
        None => summary,
    }
}

/// Describes `result`, or its absence, as in `failed: assert 666 == 667`.
fn describe_result(result: Option<&TestResult>) -> String {
    let Some(result) = result else { return "no result".into() };
    let status = match result.status {
        TestStatus::Passed => "passed",
        TestStatus::Skipped => "skipped",
        TestStatus::TimedOut => "timed out",
        TestStatus::LoadFailed => "failed to load",
        TestStatus::AssertionFailed | TestStatus::Errored => "failed",
    };
    match summarize_message(&result.message) {
        message if message.is_empty() => status.to_owned(),
        message => format!("{status}: {message}"),
    }
}
