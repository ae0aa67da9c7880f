use serde_json::json;

use crate::*;

/// Creates a repository with a violation that needs no test change: an expired waiver.
fn create_failing_repo() -> Repo {
    let repo = create_billing_repo();
    repo.run_specgate("waive billing/4.2 --reason Weeks --today 2020-01-01").assert_success();
    repo
}

fn run_hook(repo: &Repo, event: &Value) -> CommandOutput {
    support::run_command(repo.create_specgate_command().arg("hook"), event.to_string().as_bytes())
}

#[test]
fn a_clean_tree_lets_the_agent_stop() {
    assert_eq!(run_hook(&create_billing_repo(), &json!({ "stop_hook_active": false })).assert_success(), "");
}

#[test]
fn the_reply_uses_the_protocol_and_working_directory_of_each_agent() {
    let (repo, other_repo) = (create_failing_repo(), create_billing_repo());
    let directory = repo.resolve_path("tests");
    for (event, keys) in [
        (
            json!({ "hook_event_name": "Stop", "cwd": directory, "stop_hook_active": false }),
            &["decision", "reason"][..],
        ),
        (json!({ "sessionId": "s", "cwd": directory }), &["decision", "reason"]),
        (json!({ "workspace_roots": [directory], "status": "completed", "loop_count": 0 }), &["followup_message"]),
        (json!({ "cwd": directory, "workspace_roots": [directory], "turn_id": "t" }), &["decision", "reason"]),
    ] {
        let run = run_hook(&other_repo, &event);
        assert_eq!(run.parse_json().as_object().unwrap().keys().collect::<Vec<_>>(), keys);
        assert_contains(&run.assert_success(), &["waiver-expired billing/4.2"]);
    }
}

#[test]
fn an_agent_is_resumed_only_once() {
    let repo = create_failing_repo();
    for event in [
        json!({ "stop_hook_active": true }),
        json!({ "loop_count": 1 }),
        json!({ "status": "aborted" }),
        json!({ "executionNum": 1 }),
        json!({ "executionNum": 0, "terminationReason": "ERROR" }),
    ] {
        assert_eq!(run_hook(&repo, &event).assert_success(), "");
    }
}

#[test]
fn a_long_reply_is_truncated_to_the_agent_limit() {
    let repo = create_failing_repo();
    let spec = repo.read_file(SPEC_PATH).replace("Unused", &"Words. ".repeat(300));
    repo.write_file(SPEC_PATH, (0..40).map(|n| spec.replace("billing/", &format!("billing/{n}."))).collect::<String>());
    let length = run_hook(&repo, &json!({})).parse_json()["reason"].as_str().unwrap().chars().count();
    assert!((8000..10_000).contains(&length), "{length}");
}

#[test]
fn policy_errors_are_reported_to_the_agent_and_other_errors_to_the_user() {
    let repo = create_billing_repo();
    repo.write_file("specgate.kdl", "aera \"billing\"");
    assert_contains(&run_hook(&repo, &json!({})).assert_success(), &["\"block\"", "did you mean `area`"]);
    assert_eq!(repo.run_specgate("hook --base nowhere").assert_exit_code(1), "");
    assert_eq!(run_hook(&repo, &json!("text")).assert_exit_code(1), "");
}

#[test]
fn a_violation_blocks_the_agent_until_waived_and_no_example_runs() {
    let repo = create_billing_repo();
    repo.write_file(SPEC_PATH, format!("{SPEC}~~~spec-example\nrun: [no-such-program]\n~~~\n"));
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    assert_contains(
        &run_hook(&repo, &json!({})).assert_success(),
        &["20 -> 14", "Unused days are refunded.", "Fix the code"],
    );
    repo.run_specgate("waive billing/4.2 --reason Weeks").assert_success();
    assert_eq!(run_hook(&repo, &json!({})).assert_success(), "");
}

#[test]
fn antigravity_is_told_to_continue() {
    let repo = create_failing_repo();
    let event =
        json!({ "workspacePaths": [repo.resolve_path("")], "executionNum": 0, "terminationReason": "NO_TOOL_CALL" });
    assert_eq!(run_hook(&create_billing_repo(), &event).parse_json()["decision"], "continue");
}

#[test]
fn every_workspace_root_is_checked() {
    let (passing, failing, plain_directory) =
        (create_billing_repo(), create_failing_repo(), tempfile::tempdir().unwrap());
    let mut roots = vec![plain_directory.path().to_owned(), passing.resolve_path("")];
    assert_eq!(run_hook(&passing, &json!({ "workspace_roots": roots, "loop_count": 0 })).assert_success(), "");
    roots.push(failing.resolve_path("tests"));
    let reply = run_hook(&passing, &json!({ "workspace_roots": roots, "loop_count": 0 })).assert_success();
    assert_contains(&reply, &["followup_message", "In /", "waiver-expired"]);
}

#[test]
fn a_usage_error_does_not_resume_the_agent() {
    let repo = create_billing_repo();
    assert_eq!(repo.run_specgate("hook --mdoe block").assert_exit_code(1), "");
    repo.run_specgate("check --mdoe block").assert_error("--mdoe");
}

/// Commits the working tree at the current time.
fn commit_now(repo: &Repo) {
    repo.run_git(&["commit", "--quiet", "--all", "--allow-empty", "--message=Work"]);
}

#[test]
fn commits_on_the_base_branch_are_checked_until_they_pass() {
    let repo = create_billing_repo();
    repo.run_git(&["switch", "--quiet", "main"]);
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    commit_now(&repo);
    commit_now(&repo);
    for _ in 0..2 {
        assert_contains(&run_hook(&repo, &json!({})).assert_success(), &["20 -> 14"]);
    }
    repo.replace_text(SPEC_PATH, "Unused days", "Unused weeks");
    commit_now(&repo);
    assert_eq!(run_hook(&repo, &json!({})).assert_success(), "");

    // The clause edit of the previous turn does not excuse this one.
    repo.replace_text(TEST_PATH, "== 14", "== 7");
    commit_now(&repo);
    assert_contains(&run_hook(&repo, &json!({})).assert_success(), &["14 -> 7"]);
}

#[test]
fn pushed_commits_are_checked_and_pulled_commits_are_not() {
    let origin = create_billing_repo();
    let [agent, other] = [(); 2].map(|()| origin.clone_with(&["--branch=main", "--single-branch"]));
    agent.replace_text(TEST_PATH, "== 20", "== 14");
    commit_now(&agent);
    agent.run_git(&["push", "--quiet"]);
    other.run_git(&["pull", "--quiet"]);
    assert_contains(&run_hook(&agent, &json!({})).assert_success(), &["20 -> 14"]);
    assert_eq!(run_hook(&other, &json!({})).assert_success(), "");
}

#[test]
fn commits_from_before_the_session_are_not_checked() {
    let (repo, transcript) = (create_billing_repo(), tempfile::NamedTempFile::new().unwrap());
    repo.run_git(&["switch", "--quiet", "main"]);
    assert_eq!(run_hook(&repo, &json!({})).assert_success(), "");
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    repo.commit_on_date("2020-01-01", "Change the test");
    assert_contains(&run_hook(&repo, &json!({})).assert_success(), &["20 -> 14"]);
    assert_eq!(run_hook(&repo, &json!({ "transcript_path": transcript.path() })).assert_success(), "");
}

#[test]
fn examples_run_when_the_policy_enables_them() {
    let repo = create_billing_repo();
    repo.write_file("specgate.kdl", format!("{POLICY}hook {{ examples #true; }}\n"));
    repo.merge_into_main();
    repo.write_file(SPEC_PATH, format!("{SPEC}~~~spec-example\nrun: [no-such-program]\n~~~\n"));
    assert_contains(&run_hook(&repo, &json!({})).assert_success(), &["example-broken"]);
}
