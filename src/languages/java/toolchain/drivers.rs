//! Starts Maven and Gradle on test classes, and reads their results.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::INIT_SCRIPT;
use crate::execution::test_driver::{TestDriver, TestResult, TestRun, TestStatus, parse_result_lines};

use crate::util::paths::get_file_name;

const MAX_MESSAGE_LINES: usize = 3;

pub struct Maven;
pub struct Gradle;

/// Splits `path` into the directory of its module and its path from the name of its source set on.
pub fn split_module(path: &str) -> Option<(&str, &str)> {
    path.rsplit_once("/src/").or_else(|| Some(("", path.strip_prefix("src/")?)))
}

/// Returns the qualified name of the class in the file at `path`, with slashes for dots.
fn get_class_path(path: &str) -> &str {
    let in_source_set = split_module(path).and_then(|(_, rest)| rest.splitn(3, '/').nth(2));
    in_source_set.unwrap_or(get_file_name(path)).trim_end_matches(".java")
}

fn starts_program(command_words: &[String], program: &str) -> bool {
    command_words.iter().map(|it| get_file_name(it)).any(|it| it.strip_suffix('w').unwrap_or(it) == program)
}

/// Returns a failure for each file of `run` if the compiler's `output` has an error. A module is compiled as a whole.
fn list_compile_failures(run: &TestRun, output: &str) -> Vec<TestResult> {
    let is_error =
        |line: &&str| line.contains(".java:") && (line.starts_with("[ERROR] /") || line.contains(": error: "));
    let mut lines = output.lines().skip_while(|line| !is_error(line));
    let Some(first) = lines.next() else { return Vec::new() };
    let symbol = lines.take(MAX_MESSAGE_LINES).find(|it| it.contains("symbol:")).unwrap_or_default();
    let message = [first, symbol].map(|it| it.trim_start_matches("[ERROR]").trim()).join(" ");
    let create_failure = |path: &String| TestResult {
        file: Some(path.clone()),
        status: TestStatus::LoadFailed,
        message: Vec::from_iter(message.split_whitespace()).join(" "),
        ..TestResult::default()
    };
    run.files.iter().map(create_failure).collect()
}

/// Parses `symbol: method refund(int)` and `package a.b does not exist`.
fn find_missing_symbol(message: &str) -> Option<&str> {
    let symbol = message.split_once("symbol: ").and_then(|(_, rest)| rest.split([' ', '(']).nth(1));
    symbol.or_else(|| message.split_once(" does not exist")?.0.rsplit(' ').next())
}

impl TestDriver for Maven {
    fn get_name(&self) -> &'static str {
        "Maven"
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        starts_program(command_words, "mvn")
    }

    fn configure_command(&self, command: &mut Command, run: &TestRun) {
        // `prepare` may have run the tests.
        self.list_report_paths(run).iter().for_each(|it| drop(fs::remove_dir_all(it)));
        let classes = Vec::from_iter(run.files.iter().map(|path| format!("{0},{0}$*", get_class_path(path))));
        command.arg(format!("-Dtest={}", classes.join(","))).args([
            "--batch-mode",
            "--fail-at-end",
            "-Dstyle.color=never",
            "-DfailIfNoTests=false",
            "-Dsurefire.failIfNoSpecifiedTests=false",
            "-Dsurefire.skipAfterFailureCount=0",
            "-Dmaven.test.failure.ignore=true",
            "-Dmaven.build.cache.enabled=false",
        ]);
    }

    fn list_report_paths(&self, run: &TestRun) -> Vec<PathBuf> {
        let modules = BTreeSet::from_iter(run.files.iter().map(|path| split_module(path).unwrap_or_default().0));
        modules.iter().map(|it| run.directory.join(it).join("target/surefire-reports")).collect()
    }

    fn read_results(&self, run: &TestRun, stdout: &[u8]) -> Vec<TestResult> {
        list_compile_failures(run, &String::from_utf8_lossy(stdout))
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        find_missing_symbol(message)
    }
}

impl TestDriver for Gradle {
    fn get_name(&self) -> &'static str {
        "Gradle"
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        starts_program(command_words, "gradle")
    }

    /// An init script reports the results, because Gradle's XML has display names instead of method names.
    fn configure_command(&self, command: &mut Command, run: &TestRun) {
        let classes = Vec::from_iter(run.files.iter().map(|path| get_class_path(path).replace('/', ".")));
        command.args(["--no-daemon", "--continue", "--console=plain", "-Dorg.gradle.configuration-cache=false"]);
        command.arg("--init-script").arg(run.scope.temp_root.get_runner_path(INIT_SCRIPT));
        command.env("SPECGATE_REPORT", run.report_path).env("SPECGATE_CLASSES", classes.join(","));
    }

    fn read_results(&self, run: &TestRun, _stdout: &[u8]) -> Vec<TestResult> {
        let mut results = parse_result_lines(&fs::read(run.report_path).unwrap_or_default());
        let compiler_output = fs::read(run.report_path.with_added_extension("log")).unwrap_or_default();
        results.extend(list_compile_failures(run, &String::from_utf8_lossy(&compiler_output)));
        results
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        find_missing_symbol(message)
    }
}
