//! Tests that the Action fetches exactly the objects that the checkout lacks.

use std::fs;
use std::sync::mpsc;

use crate::hub::FakeGitHub;
use crate::job::Job;
use crate::tools::{assert_not_contains, start_http_server};

/// Creates the refund pull request, and then adds a commit to `main`.
fn create_refund_pull_request() -> FakeGitHub {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request().write_file("notes.txt", "Later.\n").commit_all();
    github
}

fn count_commits(job: &Job) -> usize {
    let objects = job.run_git("cat-file --batch-all-objects --batch-check=%(objecttype)");
    objects.lines().filter(|kind| *kind == "commit").count()
}

#[test]
fn a_checkout_of_depth_one_fetches_only_the_parents() {
    let github = create_refund_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    assert_eq!(count_commits(&job), 1);
    job.run_action(&[]).log.assert_exit_code(1);
    assert_eq!(count_commits(&job), 3);
}

#[test]
fn partial_clones_get_the_files_of_base() {
    let github = create_refund_pull_request();
    for options in ["--filter=blob:none", "--filter=blob:none --depth=1", "--filter=tree:0"] {
        let job = github.start_job(github.create_pull_request_event(), options);
        let shallow = job.run_git("rev-parse --is-shallow-repository");
        assert_eq!(job.run_git("config remote.origin.promisor"), "true");
        job.run_action(&[]).assert_exit_and_log(1, "20.00");
        assert_eq!(job.run_git("rev-parse --is-shallow-repository"), shallow);
    }
}

#[test]
fn files_outside_a_sparse_checkout_are_not_deleted_ones() {
    let github = FakeGitHub::new();
    github.move_package().commit_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--filter=blob:none --depth=1");
    job.run_git("sparse-checkout set payments");
    job.run_action(&[]).log.assert_exit_code(0);
}

#[test]
fn a_full_clone_stays_full_when_it_lacks_the_pull_request() {
    let github = create_refund_pull_request();
    let mut job = github.start_job(github.create_event("push"), "--no-tags");
    job.event = github.create_pull_request_event();
    job.run_action(&[]).log.assert_exit_code(1);
    assert_eq!(job.run_git("rev-parse --is-shallow-repository"), "false");
}

#[test]
fn a_complete_checkout_needs_no_remote() {
    let github = create_refund_pull_request();
    for options in ["--no-tags", "--depth=2"] {
        let job = github.start_job(github.create_pull_request_event(), options);
        job.run_git("remote remove origin");
        job.run_action(&[]).log.assert_exit_code(1);
    }
}

#[test]
fn a_distant_merge_base_is_fetched() {
    let github = FakeGitHub::new();
    github.write_file("notes.txt", "Harmless.\n").commit_pull_request().apply_violating_change();
    for _ in 0..20 {
        github.commit_all();
    }
    let mut event = github.create_event("workflow_dispatch");
    event.sha = github.run_git("rev-parse change");
    github.start_job(event, "--depth=1").run_action(&[("base", "main")]).log.assert_exit_code(0);
}

#[test]
fn a_base_that_cannot_be_fetched_is_an_error_in_warn_mode_too() {
    let github = create_refund_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    job.run_git("remote set-url origin ../nowhere");
    let run = job.run_action(&[("mode", "warn")]);
    run.assert_exit_and_log(2, "contents: read");
    assert!(run.parse_workflow_commands()[0].starts_with("::error "));
}

#[test]
fn a_download_without_git_is_named_as_the_cause() {
    let github = create_refund_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    fs::remove_dir_all(job.checkout.join(".git")).unwrap();
    job.run_action(&[]).assert_exit_and_log(2, "no git checkout");
}

#[test]
fn the_token_is_sent_only_to_the_workflow_server() {
    let github = create_refund_pull_request();
    let (sender, credentials) = mpsc::channel();
    let remote = start_http_server(move |request| {
        for value in request.iter().filter_map(|line| line.strip_prefix("Authorization: ")) {
            sender.send(value.to_owned()).unwrap();
        }
        ("401 Unauthorized\r\nWWW-Authenticate: Basic".to_owned(), Vec::new())
    });
    let mut job = github.start_job(github.create_pull_request_event(), "--depth=1");
    job.run_git(&format!("remote set-url origin {remote}/acme/shop"));
    job.run_action(&[("token", "dummy")]).log.assert_exit_code(2);
    assert_eq!(credentials.try_recv().ok(), None);

    job.server = remote;
    assert_not_contains(&job.run_action(&[("token", "dummy")]).log.assert_exit_code(2), "dummy");
    // `x-access-token:dummy`, in Base64.
    assert_eq!(credentials.try_recv().unwrap(), "Basic eC1hY2Nlc3MtdG9rZW46ZHVtbXk=");
}
