//! Test results and the regression run in the Action.

use crate::hub::{Event, FakeGitHub};
use crate::support::assert_contains;

const TEST: &str = "import assert from 'node:assert/strict';\nimport { test } from 'node:test';\n\
    import { fee } from '../fee.mjs';\ntest('[spec:billing/4.2] has no fee', () => assert.equal(fee(), 0));\n";

/// Creates a pull request that breaks a tagged test, edits the test side and commits a report without results.
/// Head's production code starts with `prelude`.
pub fn create_regression(prelude: &str) -> FakeGitHub {
    let github = FakeGitHub::new();
    github.append_text("specgate.kdl", "\nregression\n").run_git(&format!("rm {}", crate::hub::TEST_PATH));
    github.write_file("fee.mjs", "export const fee = () => 0;\n").write_file("tests/fee.test.mjs", TEST).commit_all();
    github.write_file("fee.mjs", &format!("{prelude}\nexport const fee = () => 150;\n"));
    github.write_file("tests/notes.txt", "An edit.\n").write_file("results.xml", "<testsuites/>").commit_pull_request();
    github
}

#[test]
fn the_runner_message_stays_text() {
    let github = create_regression("throw new Error('\\n::warning::injected <img src=x>');");
    let result = github.run_action(&[("test_results", "\nresults.xml\n*.xml\n")]);
    result.assert_exit_and_log(1, "violation regression billing/4.2");
    result.assert_exit_and_log(1, "violation not-run billing/4.2");
    assert!(result.parse_workflow_commands().iter().all(|command| command.starts_with("::error ")));
    assert!(!result.summary.contains("<img"), "{}", result.summary);
}

#[test]
fn pull_request_target_starts_no_regression_run() {
    let outside = tempfile::tempdir().unwrap();
    let marker = outside.path().join("has-run");
    let github = create_regression(&format!("import fs from 'node:fs';\nfs.writeFileSync({marker:?}, '');"));
    let event =
        Event { payload: github.create_pull_request_event().payload, ..github.create_event("pull_request_target") };
    github.start_job(event, "--depth=1").run_action(&[]).log.assert_exit_code(0);
    assert!(!marker.exists());

    assert_contains(&github.run_action(&[]).summary, &["Regression run: 0 of base's 1 tagged test passed"]);
    assert!(marker.exists());
}
