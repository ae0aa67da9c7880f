//! The Action's inputs and outputs.

use std::fs;

use serde_json::Value;

use crate::hub::{FakeGitHub, PR_NUMBER, SPEC_PATH};
use crate::support::assert_contains;
use crate::tools::write_file;

const POLICY: &str = "area \"billing\" {\n    spec \"specs/billing.md\"\n}\n";

#[test]
fn the_outputs_contain_the_verdict_and_the_report_paths() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    let run = job.run_action(&[("sarif", "out/gate.sarif")]);
    assert_eq!([&run.outputs["verdict"], &run.outputs["violations"]], ["fail", "1"]);
    run.assert_exit_and_log(1, &run.read_output_file("instructions"));
    let report: Value = serde_json::from_str(&run.read_output_file("report")).unwrap();
    assert_eq!(report["findings"][0]["clause"], "billing/4.2");
    assert_eq!(report["pr"], PR_NUMBER);
    assert_contains(&fs::read_to_string(job.checkout.join("out/gate.sarif")).unwrap(), &["co-edit"]);
}

#[test]
fn warn_mode_passes_and_still_annotates() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let run = github.run_action(&[("mode", " Warn ")]);
    run.log.assert_exit_code(0);
    assert_eq!([&run.outputs["verdict"], &run.outputs["violations"]], ["pass", "0"]);
    assert!(run.parse_workflow_commands()[0].starts_with("::warning file="));
}

#[test]
fn an_invalid_input_is_reported_in_the_log_and_the_summary() {
    let github = FakeGitHub::new();
    github.commit_pull_request();
    let cases = [("mode", "off", "`block` or `warn`"), ("examples", "no", "`true` or `false`")];
    for (name, value, expected_message) in cases.into_iter().chain([("policy", "lost.kdl", "cannot read lost.kdl")]) {
        let run = github.run_action(&[(name, value)]);
        run.assert_exit_and_log(2, expected_message);
        assert_contains(&run.summary, &["could not judge"]);
        assert!(!run.outputs.contains_key("verdict"));
    }
}

#[test]
fn a_pull_request_cannot_relax_the_policy_that_the_input_names() {
    let github = FakeGitHub::new();
    github.run_git("rm specgate.kdl");
    github.write_file("ci/gate.kdl", POLICY).commit_all();
    github.apply_violating_change().append_text("ci/gate.kdl", "mode \"warn\"\n").commit_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    for path in ["ci/gate.kdl", "./tests/../ci/gate.kdl", job.checkout.join("ci/gate.kdl").to_str().unwrap()] {
        let run = job.run_action(&[("policy", path)]);
        run.log.assert_exit_code(1);
        assert_contains(&run.read_output_file("report"), &["policy-changed"]);
    }
}

#[test]
fn a_policy_that_an_earlier_step_wrote_is_trusted() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    write_file(&job.checkout.join("made.kdl"), &format!("mode \"warn\"\n{POLICY}"));
    job.run_action(&[("policy", "made.kdl")]).assert_exit_and_log(0, "1 warning");
}

#[test]
fn a_pull_request_cannot_override_its_summary_template() {
    let github = FakeGitHub::new();
    github.write_file("ci/summary.md", "Violations: {{ violations }}").commit_all();
    github.apply_violating_change().write_file("ci/summary.md", "All is well.").commit_pull_request();
    assert_eq!(github.run_action(&[("template", "ci/summary.md")]).summary, "Violations: 1\n");
}

#[test]
fn files_that_earlier_steps_changed_are_ignored() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let job = github.start_job(github.create_pull_request_event(), "--depth=1");
    write_file(&job.checkout.join(SPEC_PATH), &github.origin.read_file(SPEC_PATH).replace("half-up", "down"));
    job.run_action(&[]).log.assert_exit_code(1);
}
