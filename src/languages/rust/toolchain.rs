//! Runs `cargo test` for the regression run, and reads the output of the test harness.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use super::Rust;
use super::crates::manifest::{MANIFEST_NAME, find_package_directory, load_package};
use super::crates::{ModuleTree, Resolver, cfg};
use super::syntax::items::parse_items;
use super::syntax::snippet::Snippet;
use crate::execution::test_driver::{TestDriver, TestResult, TestRun, TestStatus, TestTarget, find_quoted_name};
use crate::execution::toolchain::{CommandScope, Toolchain, select_manifest_values};
use crate::project::Project;
use crate::util::paths::{get_file_name, join_child};

struct Cargo;

impl Toolchain for Rust {
    fn is_lockfile(&self, path: &str) -> bool {
        get_file_name(path) == "Cargo.lock"
    }

    fn find_manifest_parser(&self, path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
        (get_file_name(path) == MANIFEST_NAME).then_some(|text| {
            select_manifest_values(toml::from_str(text).ok(), &["/dependencies", "/workspace/dependencies"])
        })
    }

    /// Cargo decides by modification times whether to rebuild, so two copies that share a target directory can run
    /// each other's binaries.
    fn isolate_test_command(&self, command: &mut Command, scope: &CommandScope, _directory: &Path) {
        let directory = scope.workspace.root.join("target");
        command.env("CARGO_TARGET_DIR", &directory).env("CARGO_BUILD_BUILD_DIR", directory);
    }

    fn list_test_drivers(&self) -> &'static [&'static dyn TestDriver] {
        &[&Cargo]
    }

    /// Each target runs alone, because a compile error in one stops all others.
    fn detect_test_target(&self, project: &Project, path: &str) -> Option<TestTarget> {
        let module = Resolver { project, tree: &ModuleTree::default() }.locate_file(path)?;
        let (package, root) = (&module.package, module.iter_ancestors().last()?);
        let target = package.targets.iter().find(|target| target.path == root.source.path)?;
        let name = if target.kind == "lib" { Default::default() } else { shlex::try_quote(&target.name).ok()? };
        let command_line = format!("cargo test --{} {name}", target.kind).trim_end().to_owned();
        project.is_file(&join_child(&package.directory, MANIFEST_NAME)).then(|| TestTarget {
            driver: &Cargo,
            directory: package.directory.clone(),
            command_line,
        })
    }

    fn overlay_test_code(&self, path: &str, base_text: &str, head_text: &str) -> Option<String> {
        // Head's production code needs head's dependencies.
        if get_file_name(path) == MANIFEST_NAME {
            return Some(head_text.to_owned());
        }
        path.ends_with(".rs").then_some(())?;
        let [base_ranges, head_ranges] = [base_text, head_text].map(list_test_code_ranges);
        let mut base_items = base_ranges.into_iter().map(|range| &base_text[range]);
        let (mut merged, mut offset) = (String::new(), 0);
        for range in head_ranges {
            merged.extend([&head_text[offset..range.start], base_items.next().unwrap_or_default()]);
            offset = range.end;
        }
        merged.push_str(&head_text[offset..]);
        // A module that head deletes is not compiled.
        merged.extend(base_items.filter(|_| !head_text.is_empty()).flat_map(|item| ["\n", item, "\n"]));
        Some(merged)
    }

    /// nextest's class name is the package, followed by the target unless that is the library.
    fn is_result_scope(&self, project: &Project, path: &str, class_name: &str) -> bool {
        let package = load_package(project, find_package_directory(project, path));
        let (package_name, target_name) = class_name.split_once("::").unwrap_or((class_name, ""));
        let tree = ModuleTree::default();
        let root_name = || Some(Resolver { project, tree: &tree }.locate_file(path)?.list_names().first()?.clone());
        package_name == package.name
            && (target_name.is_empty()
                || root_name().is_some_and(|it| it == get_file_name(target_name).replace('-', "_")))
    }
}

/// Returns the byte ranges of the top-level items of `text` that are test code, with their attributes.
fn list_test_code_ranges(text: &str) -> Vec<Range<usize>> {
    let list = parse_items(&Snippet::from_file(text));
    let items = list.items.iter().filter(|item| cfg::is_test_only(&item.attributes));
    let ranges = items.filter_map(|item| {
        Some(item.attributes.first()?.code.get_span().start as usize..item.code.get_span().end as usize)
    });
    let mut ranges: Vec<_> = ranges.collect();
    ranges.dedup();
    ranges
}

impl TestDriver for Cargo {
    fn get_name(&self) -> &'static str {
        "cargo test"
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        let arguments = command_words.iter().skip_while(|word| get_file_name(word) != "cargo").skip(1);
        arguments.clone().find(|word| !word.starts_with('+')).is_some_and(|word| word == "test")
            && arguments.into_iter().all(|word| word != "--")
    }

    fn configure_command(&self, command: &mut Command, _run: &TestRun) {
        command
            .args(["--no-fail-fast", "--", "--color", "never"])
            .env("INSTA_UPDATE", "no")
            .env("INSTA_FORCE_PASS", "0");
        command.env("RUST_BACKTRACE", "0").env_remove("RUST_TEST_NOCAPTURE").env_remove("UPDATE_EXPECT");
    }

    fn read_results(&self, _run: &TestRun, stdout: &[u8]) -> Vec<TestResult> {
        parse_harness_output(&String::from_utf8_lossy(stdout))
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        let prefixes = [
            "unresolved import",
            "cannot find function",
            "cannot find value",
            "cannot find type",
            "no method named",
            "no field",
            "item named",
            "constant named",
        ];
        find_quoted_name(message, &prefixes)?.rsplit("::").next()
    }
}

fn parse_harness_output(output: &str) -> Vec<TestResult> {
    let parse_line = |line: &str| {
        let (name, outcome) = line.strip_prefix("test ")?.split_once(" ... ")?;
        let name = name.trim_end_matches(" - should panic");
        let section = (outcome == "FAILED").then(|| output.split_once(&format!("---- {name} stdout ----\n"))).flatten();
        let message = section
            .and_then(|(_, rest)| {
                rest.split("\n---- ").next()?.split("\nfailures:").next()?.split("note: run with").next()
            })
            .unwrap_or_default();
        let status = match outcome {
            "ok" => TestStatus::Passed,
            "FAILED" if message.contains("assertion") || message.contains("did not panic") => {
                TestStatus::AssertionFailed
            }
            "FAILED" => TestStatus::Errored,
            _ => TestStatus::Skipped,
        };
        // The line that announces a panic has a thread ID, which differs between runs.
        let message = message
            .rsplit_once("panicked at ")
            .and_then(|(_, rest)| rest.split_once('\n'))
            .map_or(message, |(_, rest)| rest);
        Some(TestResult { name: name.to_owned(), status, message: message.trim().to_owned(), ..TestResult::default() })
    };
    output.lines().filter_map(parse_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn harness_output_is_parsed() {
        let output = "running 3 tests\ntest a::passes - should panic ... ok\ntest fails ... FAILED\ntest slow ... ignored, too slow\n\n\
            failures:\n\n---- fails stdout ----\n\nthread 'fails' (7) panicked at src/lib.rs:3:5:\nassertion failed: false\n\n\nfailures:\n    fails\n";
        let results = parse_harness_output(output);
        assert_eq!(
            Vec::from_iter(results.iter().map(|it| (it.name.as_str(), it.status, it.message.as_str()))),
            [
                ("a::passes", TestStatus::Passed, ""),
                ("fails", TestStatus::AssertionFailed, "assertion failed: false"),
                ("slow", TestStatus::Skipped, "")
            ]
        );
    }

    #[test]
    fn overlay_joins_base_tests_to_head_production_code() {
        let [base, head] = [1, 2]
            .map(|value| format!("fn f() -> u8 {{ {value} }}\n#[cfg(test)]\nmod tests {{ const A: u8 = {value}; }}\n"));
        let merged = Rust.overlay_test_code("src/lib.rs", &base, &head);
        assert_eq!(merged.as_deref(), Some("fn f() -> u8 { 2 }\n#[cfg(test)]\nmod tests { const A: u8 = 1; }\n"));
    }
}
