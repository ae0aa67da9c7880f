use crate::*;

const BLOCK: &str = "~~~spec-waiver\nclause: billing/4.2\nreason: Weeks\nowner: \"@acme/billing\"\npr: change\nexpires: 2026-11-09\n~~~\n";
const WAIVE: &str = "waive billing/4.2 --reason Weeks";

fn create_spec_with_block(block: &str) -> String {
    SPEC.replace("refunded.\n", &format!("refunded.\n\n{block}"))
}

#[test]
fn writes_a_valid_waiver_once_and_keeps_every_other_byte() {
    for encode in [|it: &str| it.into(), |it: &str| format!("\u{FEFF}{}", it.replace('\n', "\r\n"))] {
        let repo = create_billing_repo();
        repo.write_file(SPEC_PATH, encode(SPEC));
        assert_contains(
            &repo.run_with_fixed_date(WAIVE).assert_success(),
            &["Updated specs/billing.md", "| reason: Weeks"],
        );
        assert_contains(
            &repo.run_specgate(&format!("{WAIVE} --today 2026-10-12")).assert_success(),
            &["Kept", "For another change"],
        );
        assert_eq!(repo.read_file(SPEC_PATH), encode(&create_spec_with_block(BLOCK)));
        assert_eq!(repo.list_findings(), [""; 0]);
    }
}

#[test]
fn any_reason_round_trips() {
    let repo = create_billing_repo();
    let reasons = [
        "a: b # c",
        "null",
        "~~~\n<!-- spec:x/1 -->",
        "\"it's\"",
        "\u{1b}[2J\u{7f}\u{9b}",
        "4.10",
        "- [x",
        "返金\u{FEFF}",
    ];
    for reason in reasons {
        let arguments = ["waive", "billing/5.1", "--today", TODAY, &format!("--reason={reason}")];
        assert!(
            !support::run_command(repo.create_specgate_command().args(arguments), b"")
                .assert_success()
                .contains('\u{1b}')
        );
    }
    let open = &repo.run_with_fixed_date("waivers --format json").parse_json()["open"];
    assert_eq!(format_rows(open, &["/fields/reason"]), reasons.map(|reason| reason.replace('\n', " ")));
    assert_eq!(repo.list_findings(), [""; 0]);
}

#[test]
fn the_same_reason_amends_renews_and_settles_in_place() {
    let repo = create_billing_repo();
    let written = "> ```spec-waiver\n> Clause: billing/4.2 # why\n> pr:\n>   draft\n> reason: >\n>   Weeks\n> owner: me\n> expires: 2026-10-01\n> ```\n";
    repo.write_file(SPEC_PATH, create_spec_with_block(written));
    repo.run_with_fixed_date(&format!("{WAIVE} --pr '#7'")).assert_success();
    let renewed = written.replace("pr:\n>   draft", "pr: 7").replace("10-01", "11-09");
    assert_eq!(repo.read_file(SPEC_PATH), create_spec_with_block(&renewed));
    repo.merge_into_main();

    assert_contains(&repo.run_specgate("check --today 2026-11-10").assert_exit_code(1), &["waiver-expired"]);
    for _ in 0..2 {
        repo.run_specgate("waive billing/4.2 --settled Reverted --today 2026-11-10").assert_success();
        assert_eq!(
            repo.read_file(SPEC_PATH),
            create_spec_with_block(&renewed.replace("11-09\n", "11-09\n> settled: Reverted\n"))
        );
    }
    repo.run_specgate("check --today 2026-11-10").assert_success();
}

#[test]
fn an_invalid_waiver_is_rejected_and_nothing_is_written() {
    let repo = create_billing_repo();
    repo.run_with_fixed_date("waive biling/4.2 --reason Weeks").assert_error("did you mean \"billing/4.2\"");
    repo.run_with_fixed_date(&format!("{WAIVE} --days 46")).assert_error("the limit is 45");
    repo.run_with_fixed_date("waive billing/4.2 --reason ' '").assert_error("blank");
    repo.run_with_fixed_date("waive billing/4.2 --settled Reverted").assert_error("no open waiver");
    repo.write_file("specgate.kdl", format!("{POLICY}waivers {{ max-days 7; require \"ticket\"; }}\n"));
    repo.run_with_fixed_date(WAIVE).assert_error("no value for `ticket`");
    repo.run_git(&["switch", "--quiet", "--detach"]);
    repo.run_with_fixed_date(WAIVE).assert_error("--pr");
    repo.write_file("CODEOWNERS", "");
    repo.run_with_fixed_date(WAIVE).assert_error("--owner");
    assert_eq!(repo.read_file(SPEC_PATH), SPEC);

    let complete = "--reason Weeks --owner me --pr 7 --field ticket=T-1";
    assert_contains(
        &repo.run_with_fixed_date(&format!("waive billing/4.2 {complete}")).assert_success(),
        &["expires: 2026-10-17", "ticket: T-1"],
    );
    repo.write_file(SPEC_PATH, format!("{SPEC}~~~\nleft open\n"));
    repo.run_with_fixed_date(&format!("waive billing/5.1 {complete}")).assert_error("unclosed code block");
}

#[test]
fn a_partial_write_leaves_the_spec_unchanged() {
    let repo = create_billing_repo();
    repo.write_file(SPEC_PATH, format!("{SPEC}{}", "More words.\n".repeat(1000)));
    repo.commit_all("Grow");
    let script = format!("ulimit -f 1; exec \"$0\" {WAIVE}");
    support::run_command(repo.create_command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_specgate")]), b"")
        .assert_error("cannot write");
    assert_eq!(repo.run_git(&["status", "--porcelain"]), "");
}

#[test]
fn a_waiver_is_settled_after_its_clause_is_deleted_or_moved() {
    for other_spec in ["", "<!-- spec:billing/4.2 -->\nUnused days are refunded.\n"] {
        let repo = create_billing_repo();
        repo.replace_text("specgate.kdl", SPEC_PATH, "specs/*.md");
        repo.write_file(SPEC_PATH, BLOCK);
        repo.write_file("specs/more.md", other_spec);
        repo.write_file(TEST_PATH, "");
        repo.merge_into_main();
        assert_contains(
            &repo.run_specgate("check --today 2026-11-10").assert_exit_code(1),
            &["waiver-expired", "settled:"],
        );
        repo.run_specgate("waive billing/4.2 --settled Gone --today 2026-11-10").assert_success();
        assert_contains(&repo.run_specgate("check --today 2026-11-10").assert_success(), &["warning waiver-invalid"]);
    }
}

#[test]
fn a_waiver_with_invalid_yaml_gets_a_specific_hint() {
    for (old, new, hint) in [
        ("reason: ", "reason:\u{A0}", "U+00A0"),
        (": ", ":\u{3000}", "U+3000"),
        ("\"@acme/billing\"", "@acme/billing", "put quotes"),
        ("Weeks", "Why: 2\u{A0}weeks", "put quotes"),
        ("pr: change", "pr: 1\npr: 2", "given twice"),
    ] {
        let repo = create_billing_repo();
        repo.write_file(SPEC_PATH, create_spec_with_block(&BLOCK.replace(old, new)));
        let report = repo.run_with_fixed_date("check").assert_exit_code(1);
        assert_contains(&report, &[hint]);
        assert_eq!(report.contains("put quotes"), hint == "put quotes", "{report}");
    }
}

#[test]
fn all_writes_one_block_for_each_spec_file() {
    let repo = create_billing_repo();
    repo.replace_text("specgate.kdl", SPEC_PATH, "specs/*.md");
    repo.write_file(
        "specs/more.md",
        "| Rule |\n|-|\n| Taxes are kept. <!-- spec:billing/6.1 --> |\n| Fees are kept. |\n",
    );
    repo.replace_text(TEST_PATH, "\"billing/4.2\"", "\"billing/4.2\", \"billing/5.1\", \"billing/6.1\"");
    repo.merge_into_main();
    repo.replace_text(TEST_PATH, "== 20", "== 15");
    let report = repo.run_with_fixed_date("waive --all --reason Weeks --format json").parse_json();
    assert_eq!(format_rows(&report["files"], &["/path"]), [SPEC_PATH, "specs/more.md"]);
    let expected = create_spec_with_block(&BLOCK.replace(" billing/4.2", "\n  - billing/4.2\n  - billing/5.1"));
    assert_eq!(repo.read_file(SPEC_PATH), expected);
    assert_contains(&repo.read_file("specs/more.md"), &["| Fees are kept. |\n\n~~~spec-waiver"]);
    assert_eq!(repo.list_findings(), ["4.2", "5.1", "6.1"].map(|id| format!("waived co-edit billing/{id}")));
    assert_contains(&repo.run_with_fixed_date("waive --all --reason Weeks").assert_success(), &["nothing was written"]);

    repo.merge_into_main();
    repo.run_with_fixed_date("waive billing/4.2 --settled Reverted").assert_error("also lists \"billing/5.1\"");
    repo.run_with_fixed_date("waive billing/4.2 billing/5.1 --settled Reverted").assert_success();
    let open = &repo.run_with_fixed_date("waivers --format json").parse_json()["open"];
    assert_eq!(format_rows(open, &["/fields/clause"]), ["billing/6.1"]);
}

#[test]
fn settled_reports_a_changed_result_that_it_cannot_excuse() {
    let repo = create_billing_repo();
    repo.run_with_fixed_date(&format!("{WAIVE} --settled TBD")).assert_error("placeholder");
    repo.replace_text(TEST_PATH, "== 20", "== 15");
    let report = repo.run_with_fixed_date(&format!("{WAIVE} --settled Fine")).assert_exit_code(1);
    assert_contains(&report, &["does not excuse billing/4.2"]);
    assert_contains(&repo.run_with_fixed_date("check").assert_exit_code(1), &["Delete its `settled` line"]);
    repo.replace_text(SPEC_PATH, "settled: Fine\n", "");
    assert_eq!(repo.list_findings(), ["waived co-edit billing/4.2"]);
}
