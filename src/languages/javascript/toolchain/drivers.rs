//! Drives Vitest, Jest, Mocha and node:test.

use std::fs;
use std::process::Command;

use serde::Deserialize;

use crate::execution::test_driver::{self, TestDriver, TestResult, TestRun, TestStatus};
use crate::util::paths::{get_file_name, get_stem};

/// The text that precedes the quoted name in an error about a missing module or export.
const MISSING_NAME_PREFIXES: [&str; 5] = [
    "does not provide an export named",
    "Named export",
    "Cannot find module",
    "Cannot find package",
    "Failed to resolve import",
];

#[derive(PartialEq, Eq)]
pub enum Driver {
    Vitest,
    Jest,
    Mocha,
    NodeTest,
}

/// The JSON report of Jest, which Vitest also writes.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<FileReport>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileReport {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<TestReport>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestReport {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

impl Driver {
    pub fn get_command_line(&self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Mocha => "mocha",
            Self::NodeTest => "node --test",
        }
    }

    pub fn get_program(&self) -> &'static str {
        self.get_command_line().split(' ').next().unwrap_or_default()
    }

    /// Returns the index of the word that starts this runner.
    pub fn find_program(&self, words: &[String]) -> Option<usize> {
        words.iter().position(|word| match self {
            Self::NodeTest => matches!(get_file_name(word), "node" | "tsx") && words.iter().any(|it| it == "--test"),
            _ => get_file_name(word).trim_end_matches(".js").trim_end_matches(".mjs") == self.get_program(),
        })
    }
}

impl TestDriver for Driver {
    fn get_name(&self) -> &'static str {
        if *self == Self::NodeTest { "node:test" } else { self.get_program() }
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        self.find_program(command_words).is_some()
    }

    fn configure_command(&self, command: &mut Command, run: &TestRun) {
        let package_bins = run.directory.ancestors().take_while(|it| it.starts_with(&run.scope.workspace.root));
        let package_bins = package_bins.map(|directory| directory.join("node_modules/.bin"));
        crate::execution::environment::prepend_to_path(command, package_bins);
        let report_path = run.report_path.display();
        let get_reporter = |name: &str| run.scope.temp_root.get_runner_path(name).display().to_string();
        match self {
            Self::Vitest => {
                command.args(["--run", "--reporter=json", &format!("--outputFile={report_path}")]);
                command.args(["--update=none", "--bail=0", "--coverage.enabled=false"]).env("CI", "true")
            }
            Self::Jest => {
                command.args(["--ci", "--json", &format!("--outputFile={report_path}"), "--updateSnapshot=false"]);
                command.args(["--bail=0", "--coverage=false", "--watchman=false", "--runTestsByPath"])
            }
            Self::Mocha => {
                command.args(["--reporter", &get_reporter("node/mocha_reporter.cjs"), "--no-bail", "--exit"]);
                command.env("SPECGATE_MOCHA_REPORT", run.report_path)
            }
            Self::NodeTest => {
                command.arg(format!("--test-reporter={}", get_reporter("node/node_test_reporter.mjs")));
                // With this variable, Node assumes that it is a child of another run and starts no tests.
                command.arg(format!("--test-reporter-destination={report_path}")).env_remove("NODE_TEST_CONTEXT")
            }
        };
        command.args(run.files.iter().map(|file| format!("./{file}")));
    }

    fn read_results(&self, run: &TestRun, _: &[u8]) -> Vec<TestResult> {
        let report = fs::read(run.report_path).unwrap_or_default();
        if matches!(self, Self::Mocha | Self::NodeTest) {
            return test_driver::parse_result_lines(&report);
        }
        let report: JestReport = serde_json::from_slice(&report).unwrap_or_default();
        report.test_results.into_iter().flat_map(FileReport::into_results).collect()
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        test_driver::find_quoted_name(message, &MISSING_NAME_PREFIXES).map(get_stem)
    }
}

impl FileReport {
    fn into_results(self) -> Vec<TestResult> {
        let file = Some(self.name);
        if self.status == "failed" && self.assertion_results.is_empty() {
            let message = self.message.replace("● Test suite failed to run", "");
            return vec![TestResult { file, status: TestStatus::LoadFailed, message, ..TestResult::default() }];
        }
        let convert_test = |test: TestReport| {
            let message = test.failure_messages.into_iter().flatten().next().unwrap_or_default();
            let message = anstream::adapter::strip_str(&message).to_string();
            let status = match test.status.as_str() {
                "passed" => TestStatus::Passed,
                "failed" => classify_failure(&message),
                _ => TestStatus::Skipped,
            };
            let (suites, name) = (test.ancestor_titles, test.title);
            TestResult { file: file.clone(), suites, name, status, message, ..TestResult::default() }
        };
        self.assertion_results.into_iter().map(convert_test).collect()
    }
}

fn classify_failure(message: &str) -> TestStatus {
    let first_line = message.lines().next().unwrap_or_default();
    let contains_any = |texts: &[&str]| texts.iter().any(|text| first_line.contains(text));
    if contains_any(&["Exceeded timeout of", "Test timed out in", "Hook timed out in", "STACK_TRACE_ERROR"]) {
        TestStatus::TimedOut
    } else if contains_any(&["AssertionError", "expect(", "expect.", "assert.", "assert(", "Snapshot"]) {
        TestStatus::AssertionFailed
    } else {
        TestStatus::Errored
    }
}
