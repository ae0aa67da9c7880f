//! Tests of test results and the regression run that a scenario case cannot express.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod go;
mod isolation;
mod java;
mod runners;
#[path = "../support/mod.rs"]
mod support;

use support::Repo;

const CHECK: &str = "check --base main";
const NODE_SOURCE: &str = "export const refund = (price, days) => Math.round((price * (30 - days)) / 30);\n";
const NODE_TEST: &str = "
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { refund } from '../refunds.mjs';

test('[spec:billing/4.2] rounds half up', () => {
  assert.equal(refund(1000, 10), 667);
});
";

/// Creates a repository with `files`, one clause and `settings` in its `regression` node, committed on `main`.
fn create_project(settings: &str, files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new();
    let policy = format!("area \"billing\" {{\nspec \"billing.md\"\n}}\nregression {{\n{settings}\n}}\n");
    repo.write_file("specgate.kdl", policy);
    repo.write_file("billing.md", "<!-- spec:billing/4.2 -->\nRefunds are rounded half-up.\n");
    repo.write_file(".gitignore", ".venv\nnode_modules\n__pycache__\n*.egg-info\n*.xml\ntest-results\n.pytest_cache\n");
    files.iter().for_each(|(path, content)| repo.write_file(path, content));
    repo.commit_all("Start");
    repo
}

/// Creates a node:test project whose production code starts with `prelude`, and edits its code and its test side.
fn create_node_change(settings: &str, prelude: &str) -> Repo {
    let repo = create_project(settings, &[("refunds.mjs", NODE_SOURCE), ("test/refunds.test.mjs", NODE_TEST)]);
    repo.write_file("refunds.mjs", format!("{prelude}\n{NODE_SOURCE}"));
    repo.write_file("test/notes.txt", "An edit of the test side.\n");
    repo
}

fn run_shell(repo: &Repo, line: &str) {
    support::run_command(repo.create_command("sh").args(["-c", line]), b"").assert_success();
}

#[track_caller]
fn assert_contains(report: &str, expected: &str) {
    assert!(report.contains(expected), "no {expected:?} in:\n{report}");
}

#[test]
fn a_regression_quotes_the_runner() {
    let repo = create_node_change("", "");
    repo.replace_text("refunds.mjs", "Math.round", "Math.floor");
    let report = repo.run_specgate(CHECK).assert_exit_code(1);
    assert_contains(&report, "violation regression billing/4.2");
    assert_contains(&report, "Base's test `rounds half up` passes on base and fails on this change's code: `");
    assert_contains(&report, "666 !== 667");
    assert_contains(&report, "Regression run: 0 of base's 1 tagged test passed");
    for format in ["agent", "markdown", "sarif"] {
        assert_contains(&repo.run_specgate(&format!("{CHECK} --format {format}")).assert_exit_code(1), "666");
    }
}

#[test]
fn a_co_edit_finding_says_that_base_tests_pass() {
    let repo = create_node_change("", "");
    repo.replace_text("test/refunds.test.mjs", "assert.equal(refund(1000, 10), 667)", "assert.ok(refund(1000, 10))");
    assert_contains(&repo.run_specgate(CHECK).assert_exit_code(1), "Base's tests for this clause still pass");
}

#[test]
fn a_flaky_test_is_not_a_regression() {
    let directory = tempfile::tempdir().unwrap();
    let marker = directory.path().join("has-run");
    let prelude = format!(
        "import fs from 'node:fs';\nif (!fs.existsSync({marker:?})) {{ fs.writeFileSync({marker:?}, ''); Math.round = () => 0; }}"
    );
    let report = create_node_change("", &prelude).run_specgate(CHECK).assert_success();
    assert_contains(&report, "warning not-checked billing/4.2");
    assert_contains(&report, "flaky");
}

#[test]
fn coverage_shows_which_tests_passed() {
    let other_test = NODE_TEST.replace("rounds half up", "is never run");
    let files = [("refunds.mjs", NODE_SOURCE), ("test/a.test.mjs", NODE_TEST), ("test/b.test.mjs", &other_test)];
    let repo = create_project("", &files);
    run_shell(&repo, "node --test --test-reporter=junit test/a.test.mjs > results.xml");
    let report = repo.run_specgate("coverage --test-results *.xml").assert_success();
    assert_contains(&report, "rounds half up (passed)");
    assert_contains(&report, "is never run (no passing result)");
    assert!(!repo.run_specgate("coverage").assert_success().contains("passed"));
}

#[test]
fn a_malformed_report_is_located() {
    let repo = create_node_change("", "");
    for (xml, cause) in [
        ("<testsuites>\n<testsuite>\n</testsuites>".to_owned(), "results.xml:3 is not a valid JUnit XML report"),
        ("<testsuites><testsuite>".to_owned(), "ends inside an element"),
        (String::new(), "has no `testsuites`"),
        ("<testsuite>".repeat(100_000), "nested more than 64 deep"),
    ] {
        repo.write_file("results.xml", xml);
        repo.run_specgate("check --base main --test-results results.xml").assert_error(cause);
    }
}
