use crate::*;

#[test]
fn unprotected_clauses_come_first_and_count_against_the_minimum() {
    let repo = create_billing_repo();
    let report = repo.run_specgate("coverage --format json").parse_json();
    let columns = ["/id", "/protected", "/claims", "/owners/0", "/tests/0/name"];
    assert_eq!(
        format_rows(&report["clauses"], &columns),
        ["billing/5.1 false 0 @acme/billing", "billing/4.2 true 1 @acme/billing test_refund"]
    );
    repo.run_specgate("coverage --min 50").assert_success();
    assert_contains(
        &repo.run_specgate("coverage --min 51").assert_exit_code(1),
        &["1 of 2 clauses protected (50%), below"],
    );
}

#[test]
fn an_example_or_a_consumer_protects_and_a_skipped_test_does_not() {
    let repo = create_billing_repo();
    repo.replace_text(TEST_PATH, "def test", "@pytest.mark.skip\ndef test");
    repo.write_file(SPEC_PATH, format!("{SPEC}\n~~~spec-example\ncall: billing.fee\n~~~\n"));
    repo.run_with_fixed_date("waive billing/4.2 --reason Weeks").assert_success();
    let clauses = || {
        let columns = ["/id", "/protected", "/examples", "/open_waivers", "/consumers/0"];
        format_rows(&repo.run_specgate("coverage --format json").parse_json()["clauses"], &columns)
    };
    assert_eq!(clauses(), ["billing/4.2 false 0 1", "billing/5.1 true 1 0"]);

    repo.write_file(
        "specgate.kdl",
        format!("{POLICY}consumer \"email\" {{ tests \"email\"; clauses \"billing/4.2\"; }}"),
    );
    repo.write_file("email/refund_test.go", "func TestRefund(t *testing.T) { if Refund() != 1 { t.Fail() } }\n");
    assert_eq!(clauses(), ["billing/4.2 true 0 1 email", "billing/5.1 true 1 0"]);
}

#[test]
fn it_warns_of_unknown_ids_and_of_files_without_an_owner() {
    let repo = create_billing_repo();
    repo.replace_text(TEST_PATH, "4.2", "4.9");
    repo.write_file(".github/workflows/gate.yml", "# uses: acme/specgate@v1\n");
    repo.write_file(".github/workflows/other.yml", "");
    let report = repo.run_specgate("coverage --format json").parse_json();
    assert_eq!(format_rows(&report["unknown"], &["/clause"]), ["billing/4.9"]);
    assert_eq!(format_rows(&report["unowned"], &[""]), [".github/workflows/gate.yml", "CODEOWNERS", "specgate.kdl"]);
    repo.write_file("CODEOWNERS", "* @acme/all\n");
    assert!(!repo.run_specgate("coverage").assert_success().contains("CODEOWNERS"));
}

#[test]
fn the_report_ends_with_the_most_useful_next_step() {
    let repo = create_billing_repo();
    let assert_next_step = |expected: &str| {
        let report = repo.run_specgate("coverage").assert_success();
        assert_contains(report.lines().last().unwrap(), &["Next:", expected]);
    };
    assert_next_step("tag the tests of billing/5.1");
    repo.write_file(TEST_PATH, TEST.replace("\"billing/4.2\"", "'billing/4.2', 'billing/5.2'"));
    assert_next_step("correct the tag at tests/test_refunds.py");
    repo.replace_text(TEST_PATH, "5.2", "5.1");
    assert_next_step("specgate init --owner");
    repo.write_file("CODEOWNERS", "* @acme/all\n");
    assert_next_step("--min 100");
    repo.write_file("specgate.kdl", format!("mode \"warn\"\n{POLICY}"));
    assert_next_step("mode \"block\"");
    repo.write_file(SPEC_PATH, "# Billing\n");
    assert_next_step("specgate mark");
}

#[test]
fn the_markdown_report_has_a_bar_for_each_area_and_escapes_titles() {
    let repo = create_billing_repo();
    repo.write_file(SPEC_PATH, format!("{SPEC}<!-- spec:access/1 -->\n## `<img src=x>`\nText.\n"));
    let report = repo.run_specgate("coverage --format markdown").assert_success();
    assert_contains(
        &report,
        &[
            "## Spec coverage: 1 of 3 clauses protected (33%)\n\n| Area",
            "| <code>access</code> | ░░░░░░░░░░░░░░░░░░░░ 0% | 0 of 1 |\n",
            "| <code>billing</code> | ██████████░░░░░░░░░░ 50% | 1 of 2 |\n",
            "&lt;img",
            "`specgate tag CLAUSE TEST`",
        ],
    );
}

#[test]
fn blocks_that_are_compared_by_tokens_are_listed() {
    let repo = create_billing_repo();
    let spec =
        "# spec:billing/5.1\ndescribe 'fees' do\n  let(:fee) { 1 }\n  it('is flat') { expect(fee).to eq(1) }\nend\n";
    repo.write_file("spec/fees_spec.rb", spec);
    let report = repo.run_specgate("coverage --format json").parse_json();
    assert_eq!(
        format_rows(&report["clauses"], &["/id", "/claims", "/tests/0/name", "/tests/0/line"])[1],
        "billing/5.1 1 fees > is flat 4"
    );
}
