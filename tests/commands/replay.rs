use crate::*;

const TAG: &str = "@pytest.mark.spec(\"billing/4.2\")\n";
const MARKER: &str = "<!-- spec:billing/4.2 -->\n";

/// Creates a history without tags, markers or a policy. Only the working tree has them.
fn create_history() -> Repo {
    let repo = Repo::new();
    repo.write_file(TEST_PATH, format!("{}\n\ndef test_other():\n    assert refund(1) == 1\n", TEST.replace(TAG, "")));
    repo.commit_on_date("2026-01-01", "Start");
    repo.replace_text(TEST_PATH, "== 20", "== 19");
    repo.commit_on_date("2026-01-02", "Change before any spec");
    repo.write_file(SPEC_PATH, SPEC.replace(MARKER, ""));
    repo.replace_text(TEST_PATH, "== 1\n", "== 2\n");
    repo.commit_on_date("2026-01-03", "Write the spec and edit another test");
    repo.replace_text(TEST_PATH, "== 19", "== 14");
    repo.replace_text(SPEC_PATH, "days", "weeks");
    repo.commit_on_date("2026-01-04", "Change the rule");

    repo.run_git(&["switch", "--quiet", "--create", "topic"]);
    for (old, new) in [("== 14", "== 13"), ("== 13", "== 12")] {
        repo.replace_text(TEST_PATH, old, new);
        repo.commit_on_date("2026-01-05", "Step");
    }
    repo.run_git(&["switch", "--quiet", "main"]);
    repo.run_git(&["merge", "--quiet", "--no-ff", "--no-commit", "topic"]);
    repo.commit_on_date("2026-01-06", "Merge");

    repo.write_file("specgate.kdl", format!("mode \"warn\"\n{POLICY}"));
    repo.replace_text(SPEC_PATH, "## 4.2", &format!("{MARKER}## 4.2"));
    repo.replace_text(TEST_PATH, "def test_refund", &format!("{TAG}def test_refund"));
    repo
}

fn run_replay(repo: &Repo, arguments: &str) -> Vec<String> {
    let report = repo.run_specgate(&format!("replay {arguments} --format json")).parse_json();
    format_rows(&report["commits"], &["/subject", "/findings/0/status", "/findings/0/changes/0/after", "/error"])
}

#[test]
fn current_tags_and_markers_apply_to_each_first_parent_commit() {
    let repo = create_history();
    let expected = [
        "Merge violation 12",
        "Change the rule spec-updated 14",
        "Write the spec and edit another test",
        "Change before any spec violation 19",
        "Start",
    ];
    assert_eq!(run_replay(&repo, ""), expected);
    assert_contains(&repo.run_specgate("replay").assert_success(), &["14 -> 12", "stopped 2 of 5 commits"]);

    repo.commit_all("Adopt");
    assert_eq!(run_replay(&repo, "HEAD~.."), ["Adopt"]);
    assert_eq!(run_replay(&repo, "HEAD~"), expected);
}

#[test]
fn a_range_a_date_or_a_shallow_clone_limits_the_history() {
    let repo = create_history();
    for (arguments, count) in [("HEAD~3..HEAD~1", 2), ("topic..main", 1), ("--since 2026-01-03", 3), ("HEAD..", 0)] {
        assert_eq!(run_replay(&repo, arguments).len(), count, "{arguments}");
    }
    repo.commit_all("Adopt");
    let clone = Repo::new();
    clone.run_git(&["pull", "--quiet", "--depth=2", &format!("file://{}", repo.resolve_path("").display()), "main"]);
    assert_contains(&clone.run_specgate("replay").assert_success(), &["of 1 commit ", "shallow"]);
}

#[test]
fn a_waiver_is_evaluated_with_the_date_and_pull_request_of_its_commit() {
    let repo = create_billing_repo();
    repo.run_specgate("waive billing/4.2 --reason Weeks --pr 7 --today 2026-08-02").assert_success();
    repo.commit_on_date("2026-08-02", "Waive");
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    repo.commit_on_date("2026-08-03", "Use weeks (#7)");
    assert_eq!(run_replay(&repo, "main.."), ["Use weeks (#7) waived 14", "Waive"]);
}

#[test]
fn a_moved_test_is_found_at_its_old_path_on_any_number_of_threads() {
    let repo = create_history();
    repo.run_git(&["mv", TEST_PATH, "tests/test_billing.py"]);
    let run_with_threads = |threads| {
        support::run_command(repo.create_specgate_command().arg("replay").env("RAYON_NUM_THREADS", threads), b"")
            .assert_success()
    };
    assert_contains(&run_with_threads("1"), &["stopped 2 of 5 commits"]);
    assert_eq!(run_with_threads("1"), run_with_threads("8"));
}

#[test]
fn current_comment_tags_apply_to_blocks_that_are_compared_by_tokens() {
    let (repo, path) = (Repo::new(), "spec/refunds_spec.rb");
    repo.write_file(SPEC_PATH, SPEC);
    repo.write_file(path, "it 'refunds' do\n  check(20)\nend\n");
    repo.commit_on_date("2026-01-01", "Start");
    repo.replace_text(path, "20", "19");
    repo.commit_on_date("2026-01-02", "Edit");
    repo.write_file("specgate.kdl", POLICY);
    repo.replace_text(path, "it 'refunds'", "# spec:billing/4.2\nit 'refunds'");
    assert_eq!(run_replay(&repo, ""), ["Edit violation check(19)", "Start"]);
}

#[test]
fn an_edit_that_reaches_several_clauses_is_shown_once() {
    let repo = create_billing_repo();
    let test = "# spec:billing/4.2, billing/5.1\ndef test_refund():\n    assert refund(30) == 20\n";
    repo.write_file(TEST_PATH, test);
    repo.commit_all("Cite two clauses");
    repo.write_file(TEST_PATH, test.replace("20", "19"));
    repo.commit_all("Edit");
    let report = repo.run_specgate("replay HEAD~..HEAD").assert_success();
    assert_eq!(report.matches("20 -> 19").count(), 1, "{report}");
    assert_contains(&report, &["affects billing/4.2, billing/5.1"]);
}
