//! Tests which commits are compared for each event type.

use serde_json::json;

use crate::hub::{Event, FakeGitHub, PR_NUMBER, PRODUCTION_PATH, SPEC_PATH, TEST_PATH};
use crate::support::assert_contains;

#[test]
fn a_pull_request_is_compared_with_the_first_parent_of_its_merge() {
    let github = FakeGitHub::new();
    github.write_file("notes.txt", "Harmless.\n").commit_pull_request();
    let base_commit = github.apply_violating_change().commit_all();
    let run = github.run_action(&[]);
    run.log.assert_exit_code(0);
    assert_eq!(run.outputs["base"], base_commit);
}

#[test]
fn the_pull_request_is_checked_regardless_of_the_checkout() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    for branch in ["main", "change"] {
        let mut job = github.start_job(
            Event { sha: github.run_git(&format!("rev-parse {branch}")), ..github.create_event("push") },
            "--depth=1",
        );
        job.event = github.create_pull_request_event();
        job.run_action(&[]).log.assert_exit_code(1);
    }
}

#[test]
fn a_waiver_applies_to_its_pull_request_and_its_merge_queue_entry() {
    let github = FakeGitHub::new();
    let base = github.add_waiver(20).commit_all();
    github.apply_violating_change().commit_pull_request();
    github.run_action(&[]).log.assert_exit_code(0);

    // A squash queue's commit has one parent.
    let head = github.run_git("rev-parse change");
    for (number, code) in [(PR_NUMBER, 0), (7, 1)] {
        let branch = format!("refs/heads/gh-readonly-queue/release/pr-9/pr-{number}-{base}");
        let payload = json!({ "merge_group": { "base_sha": base, "head_sha": head, "head_ref": branch } });
        github
            .start_job(Event { name: "merge_group", sha: head.clone(), payload }, "--depth=1")
            .run_action(&[])
            .log
            .assert_exit_code(code);
    }
}

#[test]
fn events_without_a_change_check_the_waivers() {
    let github = FakeGitHub::new();
    let names = ["push", "schedule", "workflow_dispatch"];
    github.apply_violating_change().commit_all();
    for name in names {
        github.start_job(github.create_event(name), "--depth=1").run_action(&[]).log.assert_exit_code(0);
    }
    github.add_waiver(-1).commit_all();
    for name in names {
        assert_contains(
            &github.start_job(github.create_event(name), "--depth=1").run_action(&[]).read_output_file("report"),
            &["waiver-expired"],
        );
    }
}

#[test]
fn the_input_base_may_be_a_branch_a_tag_a_commit_or_an_ancestor() {
    let github = FakeGitHub::new();
    github.run_git("branch stable");
    github.run_git("tag --annotate --message Tag v2");
    let before = github.run_git("rev-parse main");
    github.apply_violating_change().commit_all();
    github.commit_all();
    let run = |base: &str| github.start_job(github.create_event("push"), "--depth=1").run_action(&[("base", base)]);
    for base in ["stable", "origin/stable", "v2", &before, "HEAD~2"] {
        run(base).log.assert_exit_code(1);
    }
    run(&"0".repeat(40)).log.assert_exit_code(0);
    for base in ["stabel", "--all", "HEAD~99"] {
        run(base).assert_exit_and_log(2, "is not a commit");
    }
}

#[test]
fn an_event_that_names_no_change_never_passes() {
    let github = FakeGitHub::new();
    let job = github.start_job(github.create_event("issue_comment"), "--depth=1");
    job.run_action(&[]).assert_exit_and_log(2, "cannot tell which change");
    job.run_action(&[("base", "main")]).assert_exit_and_log(2, "cannot tell which change");
}

/// Converts `event` to a `pull_request_target` event, which runs on the default branch.
fn to_pull_request_target(github: &FakeGitHub, event: Event) -> Event {
    Event { payload: event.payload, ..github.create_event("pull_request_target") }
}

#[test]
fn pull_request_target_checks_the_pull_request_with_a_stale_or_missing_merge_ref() {
    let github = FakeGitHub::new();
    github.write_file("notes.txt", "Harmless.\n").commit_pull_request();
    github.create_pull_request_event();
    let stale = github.run_git(&format!("rev-parse refs/pull/{PR_NUMBER}/merge"));
    github.run_git("checkout change");
    github.replace_text(TEST_PATH, "20.00", "18.33").commit_all();
    github.run_git("checkout main");
    github.commit_all();

    let merge = format!("refs/pull/{PR_NUMBER}/merge");
    for update in [format!("{merge} {merge}"), format!("{merge} {stale}"), format!("-d {merge}")] {
        let event = to_pull_request_target(&github, github.create_pull_request_event());
        github.run_git(&format!("update-ref {update}"));
        let job = github.start_job(event, "--depth=1");
        job.run_action(&[]).log.assert_exit_code(1);
        assert_eq!(job.run_git("rev-parse HEAD"), github.run_git("rev-parse main"));
        assert_eq!(job.run_git("status --short"), "");
    }
}

#[test]
fn pull_request_target_runs_none_of_the_code() {
    let github = FakeGitHub::new();
    github
        .append_text(SPEC_PATH, "\n~~~spec-example\ncall: billing.refunds.partial_refund\nargs: [\"30.00\", 10]\n~~~\n")
        .commit_all();
    let outside = tempfile::tempdir().unwrap();
    let trace = outside.path().join("ran");
    github.append_text(PRODUCTION_PATH, &format!("open({trace:?}, 'w').close()\n")).commit_pull_request();

    let run = github
        .start_job(to_pull_request_target(&github, github.create_pull_request_event()), "--depth=1")
        .run_action(&[("examples", "true")]);
    run.log.assert_exit_code(0);
    assert_contains(&run.summary, &["examples were not run"]);
    github.run_action(&[("examples", "false")]).log.assert_exit_code(0);
    assert!(!trace.exists());

    github.run_action(&[]).log.assert_exit_code(0);
    assert!(trace.exists());
}
