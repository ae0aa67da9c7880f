use crate::*;

fn commit_waiver(repo: &Repo, date: &str, arguments: &str) {
    repo.run_specgate(&format!("waive {arguments} --today {date}")).assert_success();
    repo.commit_on_date(date, "Waive");
}

#[test]
fn open_waivers_are_sorted_by_days_left() {
    let repo = create_billing_repo();
    assert_eq!(repo.run_with_fixed_date("waivers").assert_success(), "0 open waivers.\n");
    commit_waiver(&repo, TODAY, "billing/4.2 --reason Late");
    commit_waiver(&repo, "2026-09-01", "billing/5.1 --reason Overdue");
    commit_waiver(&repo, TODAY, "billing/5.1 --reason Soon --days 1");
    commit_waiver(&repo, TODAY, "billing/5.1 --reason Done --settled Refactor");
    let open = &repo.run_with_fixed_date("waivers --format json").parse_json()["open"];
    assert_eq!(format_rows(open, &["/fields/reason", "/days_left"]), ["Overdue -9", "Soon 1", "Late 30"]);
    assert_contains(
        &repo.run_with_fixed_date("waivers").assert_success(),
        &["expired 9 days ago", "1 day left", "3 open waivers."],
    );
}

#[test]
fn history_reports_renewals_and_resolutions() {
    let repo = create_billing_repo();
    commit_waiver(&repo, "2026-08-10", "billing/4.2 --reason Ancient --settled Refactor");
    commit_waiver(&repo, "2026-08-20", "billing/4.2 --reason Weeks --agent-run cleanup");
    commit_waiver(&repo, "2026-09-05", "billing/4.2 --reason Weeks --days 40");
    commit_waiver(&repo, "2026-09-06", "billing/5.1 --reason Bug --agent-run cleanup");
    commit_waiver(&repo, "2026-09-07", "billing/5.1 --settled Reverted");
    repo.replace_text(SPEC_PATH, "billing/4.2", "billing/4.3");
    repo.commit_on_date("2026-09-08", "Renumber");
    repo.write_file(SPEC_PATH, SPEC.replace("4.2", "4.3").replace("days", "weeks"));
    repo.commit_on_date("2026-09-09", "Catch up");
    commit_waiver(&repo, "2026-09-10", "billing/5.1 --reason Lost");
    repo.run_git(&["restore", "--source=HEAD~", SPEC_PATH]);
    repo.commit_on_date("2026-09-11", "Drop");
    repo.run_with_fixed_date("waive billing/4.3 --reason Draft").assert_success();

    let report = repo.run_with_fixed_date("waivers --since 2026-09-01 --format json").parse_json();
    let columns = ["/fields/reason", "/added", "/renewals", "/ending", "/ended"];
    assert_eq!(format_rows(&report["open"], &columns), ["Draft 2026-10-10 0"]);
    assert_eq!(
        format_rows(&report["ended"], &columns),
        [
            "Bug 2026-09-06 0 settled 2026-09-07",
            "Weeks 1 spec-updated 2026-09-09",
            "Lost 2026-09-10 0 dropped 2026-09-11"
        ]
    );
    assert_eq!(format_rows(&report["counts"]["agent_run"], &["/waivers", "/value"]), ["2", "2 cleanup"]);
    assert_contains(
        &repo.run_with_fixed_date("waivers --since 2026-09-01").assert_success(),
        &["1 renewal", "4  @acme/billing", "3 ended since"],
    );
}
