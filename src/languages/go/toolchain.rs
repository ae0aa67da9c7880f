//! Runs `go test -json` for the regression run, and recognizes the packages in its results.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde::Deserialize;

use super::Go;
use super::packages::{SourceFile, TEST_SUFFIX, find_module_directory};
use crate::execution::test_driver::{TestDriver, TestResult, TestRun, TestStatus, TestTarget};
use crate::execution::toolchain::Toolchain;
use crate::project::Project;
use crate::util::paths::{get_file_name, get_parent};

impl Toolchain for Go {
    fn is_lockfile(&self, path: &str) -> bool {
        ["go.mod", "go.sum"].contains(&get_file_name(path))
    }

    fn list_test_drivers(&self) -> &'static [&'static dyn TestDriver] {
        &[&GoTest]
    }

    fn detect_test_target(&self, project: &Project, path: &str) -> Option<TestTarget> {
        let directory =
            find_module_directory(project, get_parent(path)).filter(|_| path.ends_with(TEST_SUFFIX))?.to_owned();
        let file = SourceFile::load_cached(project, path)?;
        let tags = file.constraint.as_ref().and_then(|it| it.find_required_tags()).unwrap_or_default();
        // The tags become part of a shell command.
        let tags: Vec<_> =
            tags.into_iter().filter(|tag| tag.chars().all(|it| it.is_alphanumeric() || "_.".contains(it))).collect();
        let command_line =
            if tags.is_empty() { "go test".to_owned() } else { format!("go test -tags {}", tags.join(",")) };
        Some(TestTarget { driver: &GoTest, directory, command_line })
    }

    fn is_result_scope(&self, project: &Project, path: &str, class_name: &str) -> bool {
        project.resolve_import(path, class_name).is_some_and(|directory| directory == get_parent(path))
    }
}

struct GoTest;

/// A line of `go test -json`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct TestEvent {
    action: String,
    package: String,
    import_path: String,
    test: String,
    output: String,
}

/// A panic is printed for the top-level test, and ends the process. Copies it to the subtest that panicked, and adds a
/// result to each of `files` in that package for the tests that did not start.
fn explain_panics(results: &mut Vec<TestResult>, files: &[String]) {
    let panics: Vec<_> = results.iter().filter(|result| result.status == TestStatus::Errored).cloned().collect();
    for TestResult { class_name: package, name, message, .. } in panics {
        let summary = message.lines().find(|line| line.starts_with("panic: ")).unwrap_or(&message);
        let has_panicked = |result: &&mut TestResult| {
            let is_subtest = result.name.starts_with(&format!("{name}/")) && result.message.is_empty();
            result.class_name == package && result.status.is_failure() && (is_subtest || result.name == name)
        };
        for result in results.iter_mut().filter(has_panicked) {
            (result.status, result.message) = (TestStatus::Errored, summary.to_owned());
        }
        results.extend(files.iter().filter(|path| package.ends_with(get_parent(path))).map(|path| TestResult {
            file: Some(path.clone()),
            status: TestStatus::Skipped,
            message: format!("{name} ended the test process: {summary}"),
            ..TestResult::default()
        }));
    }
}

impl TestDriver for GoTest {
    fn get_name(&self) -> &'static str {
        "go test"
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        command_words.windows(2).any(|words| get_file_name(&words[0]) == "go" && words[1] == "test")
    }

    /// Runs whole packages, because a test file cannot be built alone.
    fn configure_command(&self, command: &mut Command, run: &TestRun) {
        let packages: BTreeSet<_> = run.files.iter().map(|path| format!("./{}", get_parent(path))).collect();
        command.args(["-json", "-count=1", "-vet=off"]).args(packages);
    }

    fn read_results(&self, run: &TestRun, stdout: &[u8]) -> Vec<TestResult> {
        let (mut results, mut outputs) = (Vec::new(), BTreeMap::<_, String>::new());
        for event in
            stdout.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<TestEvent>(line).ok())
        {
            let output = outputs.entry((event.package.clone(), event.import_path, event.test.clone())).or_default();
            let status = match event.action.as_str() {
                "output" | "build-output"
                    if !["===", "---", "# "].iter().any(|it| event.output.trim_start().starts_with(it)) =>
                {
                    output.push_str(event.output.trim_start());
                    continue;
                }
                "build-fail" => {
                    // The compiler names the files that it rejects, and the rest of their packages fails with them.
                    let mentions_package = |path: &&String| {
                        output.lines().any(|line| {
                            line.split_once(".go:")
                                .is_some_and(|(file, _)| get_parent(file.trim_start_matches("./")) == get_parent(path))
                        })
                    };
                    let create_result = |path: &String| TestResult {
                        file: Some(path.clone()),
                        status: TestStatus::LoadFailed,
                        message: output.clone(),
                        ..TestResult::default()
                    };
                    results.extend(run.files.iter().filter(mentions_package).map(create_result));
                    continue;
                }
                _ if event.test.is_empty() => continue,
                "pass" => TestStatus::Passed,
                "skip" => TestStatus::Skipped,
                "fail" if output.contains("panic: ") => TestStatus::Errored,
                "fail" => TestStatus::AssertionFailed,
                _ => continue,
            };
            let message = std::mem::take(output).trim_end().to_owned();
            results.push(TestResult {
                class_name: event.package,
                name: event.test,
                status,
                message,
                ..TestResult::default()
            });
        }
        explain_panics(&mut results, run.files);
        results
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        let find_word_after = |prefix| message.split_once(prefix)?.1.split_whitespace().next();
        let name = ["undefined: ", "has no field or method ", "unknown field "].into_iter().find_map(find_word_after);
        name.and_then(|name| name.trim_end_matches([')', ',']).rsplit('.').next())
            .or_else(|| find_word_after("provides package ")?.trim_end_matches([';', ':']).rsplit('/').next())
    }
}
