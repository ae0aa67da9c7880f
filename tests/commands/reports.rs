//! Tests what every report of `check` must say.

use crate::*;

const FORMATS: [&str; 5] = ["text", "agent", "markdown", "sarif", "json"];

fn render_report(repo: &Repo, format: &str) -> String {
    repo.run_with_fixed_date(&format!("check --format {format}")).stdout.replace("&#8203;", "")
}

#[test]
fn a_pass_by_clause_edit_or_waiver_requests_the_owners_review_first() {
    let repo = create_billing_repo();
    repo.replace_text(TEST_PATH, "== 20", "== 15");
    repo.replace_text(SPEC_PATH, "5 more", "6 more");
    repo.run_with_fixed_date("waive billing/4.2 --reason Weeks").assert_success();
    let note = "The spec's owner, @acme/billing, has to review specs/billing.md";
    for format in FORMATS {
        let report = render_report(&repo, format);
        assert!(report.find(note).is_some_and(|offset| offset < 500), "{report}");
        assert_contains(&report, &["edits billing/5.1 and relies on a waiver of billing/4.2."]);
        assert!(!report.contains("no owner"), "{report}");
    }
}

#[test]
fn a_spec_without_a_code_owner_gets_a_warning() {
    let repo = create_billing_repo();
    repo.write_file("CODEOWNERS", "");
    repo.merge_into_main();
    repo.replace_text(SPEC_PATH, "Unused days", "Unused weeks");
    for format in FORMATS {
        assert_contains(&render_report(&repo, format), &["it has no owner in CODEOWNERS"]);
    }
    assert_contains(&render_report(&repo, "text"), &["| Unused [-days-] {+weeks+} are refunded.\n"]);
    assert_contains(&render_report(&repo, "markdown"), &["<del>days</del> <ins><b>weeks</b></ins>"]);
}

#[test]
fn an_edit_that_affects_several_clauses_is_shown_once() {
    let repo = create_billing_repo();
    repo.replace_text(TEST_PATH, "\"billing/4.2\"", "\"billing/4.2\", \"billing/5.1\"");
    repo.merge_into_main();
    repo.replace_text(TEST_PATH, "== 20", "== 123456789");
    for (format, expected_count) in [("text", 1), ("agent", 1), ("markdown", 1), ("json", 2)] {
        let report = render_report(&repo, format);
        let values = report.replace("== 123456789", "");
        assert_eq!(values.matches("123456789").count(), expected_count, "{report}");
        assert_contains(&report, &["A late invoice costs 5 more."]);
        assert_eq!(report.contains("affects billing/4.2, billing/5.1"), format != "json", "{report}");
    }
}

#[test]
fn long_values_are_shortened_around_their_difference() {
    let repo = create_billing_repo();
    let padding = "x".repeat(5000);
    repo.replace_text(TEST_PATH, "== 20", &format!("== \"{padding}before{padding}\""));
    repo.merge_into_main();
    repo.replace_text(TEST_PATH, "before", "after");
    for format in ["text", "agent", "markdown", "sarif"] {
        let report = render_report(&repo, format);
        assert_contains(&report, &["xbeforex", "xafterx"]);
        assert!(report.len() < 5000, "{report}");
    }
}

#[test]
fn every_report_names_both_commits_and_an_empty_change_is_not_called_passed() {
    let repo = create_billing_repo();
    let base = repo.run_git(&["rev-parse", "--short=7", "HEAD"]);
    for format in ["text", "agent", "markdown"] {
        let report = render_report(&repo, format).to_lowercase();
        assert!(report.contains("nothing to compare") && !report.contains("passed"), "{report}");
    }
    repo.write_file("README.md", "Billing\n");
    repo.commit_all("Document");
    let head = repo.run_git(&["rev-parse", "--short=7", "HEAD"]);
    for format in FORMATS {
        assert_contains(&render_report(&repo, &format!("{format} --head HEAD")), &[&base, &head]);
    }
}

#[test]
fn a_spec_saved_as_windows_1252_is_not_edited() {
    let repo = create_billing_repo();
    repo.replace_text(SPEC_PATH, "refunded.", "refunded by the café.");
    repo.merge_into_main();
    repo.write_file(SPEC_PATH, repo.read_file(SPEC_PATH).chars().map(|c| c as u8).collect::<Vec<_>>());
    repo.replace_text(TEST_PATH, "== 20", "== 15");
    assert_eq!(repo.list_findings(), ["violation co-edit billing/4.2"]);
}
