use crate::*;

const PYTHON_TESTS: &str = "import pytest
from billing import fee, refund


@pytest.mark.parametrize('used', [10, 20])
def test_refund(used):
    assert refund(30, used) == 30 - used


def test_refund_twice():
    assert refund(refund(30, 10), 10) == 10


class TestFees:
    def test_late(self):
        assert fee(1) == 5
";
const SCRIPT_TESTS: &str = "\u{FEFF}it('covers the unused days', () => {\r\n  expect(refund(30)).toBe(20);\r\n});\r
describe('fees', () => {\r\n\tit('adds five', () => {\r\n\t\texpect(fee(1)).toBe(5);\r\n\t});\r\n});\r\n";

fn create_untagged_repo() -> Repo {
    let repo = create_billing_repo();
    repo.write_file(TEST_PATH, PYTHON_TESTS);
    repo.write_file("tests/conftest.py", "def helper():\n    return 1\n");
    repo.write_file("web/refund.test.ts", SCRIPT_TESTS);
    repo.merge_into_main();
    repo
}

fn list_citing_tests(repo: &Repo) -> Vec<String> {
    let report = repo.run_specgate("coverage --format json").parse_json();
    let clause = report["clauses"].as_array().unwrap().iter().find(|it| it["id"] == "billing/4.2").unwrap();
    format_rows(&clause["tests"], &["/name"])
}

#[test]
fn tests_are_selected_by_path_name_or_pattern() {
    for (arguments, expected) in [
        ("tests", &["test_refund", "test_refund_twice", "TestFees::test_late"][..]),
        ("'web/*.ts'", &["covers the unused days", "fees > adds five"]),
        ("test_refund", &["test_refund"]),
        ("'test_refund*'", &["test_refund", "test_refund_twice"]),
        ("TestFees fees", &["TestFees::test_late", "fees > adds five"]),
        ("tests/test_refunds.py::TestFees::test_late", &["TestFees::test_late"]),
    ] {
        let repo = create_untagged_repo();
        repo.run_specgate(&format!("tag billing/4.2 {arguments}")).assert_success();
        assert_eq!(list_citing_tests(&repo), expected, "{arguments}");
        assert_eq!(repo.list_findings(), [""; 0]);
    }
}

#[test]
fn only_comment_lines_are_added_and_only_once() {
    let repo = create_untagged_repo();
    assert_contains(
        &repo.run_specgate("tag billing/4.2 web").assert_success(),
        &["Tagged 2 tests", "// spec:billing/4.2"],
    );
    let expected = SCRIPT_TESTS.replace("it('covers", "// spec:billing/4.2\r\nit('covers");
    let expected = expected.replace("\tit('adds", "\t// spec:billing/4.2\r\n\tit('adds");
    assert_eq!(repo.read_file("web/refund.test.ts"), expected);
    let report = repo.run_specgate("tag billing/4.2 web --format json").parse_json();
    assert_eq!(format_rows(&report["tests"], &["/tagged"]), ["false"; 2]);
    assert_eq!(repo.read_file("web/refund.test.ts"), expected);

    repo.run_specgate("tag billing/5.1 web").assert_success();
    assert_eq!(list_citing_tests(&repo).len(), 2);
}

#[test]
fn the_comment_goes_above_the_decorators() {
    let repo = create_untagged_repo();
    repo.run_specgate("tag billing/4.2 test_refund").assert_success();
    assert_eq!(repo.read_file(TEST_PATH), PYTHON_TESTS.replace("@pytest", "# spec:billing/4.2\n@pytest"));
}

#[test]
fn a_language_without_a_front_end_is_tagged_too() {
    let repo = create_billing_repo();
    let path = "spec/refund_spec.rb";
    repo.write_file(path, "describe Refund do\n  it 'is prorated' do\n    expect(refund(30)).to eq(20)\n  end\nend\n");
    repo.run_specgate("tag billing/5.1 spec").assert_success();
    assert_contains(&repo.read_file(path), &["  # spec:billing/5.1\n  it "]);
    repo.merge_into_main();
    repo.replace_text(path, "20", "14");
    assert_eq!(repo.list_findings(), ["violation co-edit billing/5.1"]);
}

#[test]
fn nothing_is_written_unless_exactly_the_selected_tests_can_be_tagged() {
    let repo = create_untagged_repo();
    repo.write_file(
        "web/loop.test.ts",
        "for (const n of [1, 2]) {\n  it(`row ${n}`, () => expect(f(n)).toBe(n));\n}\n",
    );
    repo.merge_into_main();
    repo.run_specgate("tag billing/4.2 tests 'unused days'").assert_error("no test matches \"unused days\"");
    repo.run_specgate("tag billing/4.3 tests").assert_error("did you mean");
    repo.run_specgate("tag billing/4.2 tests 'row 1'").assert_error("web/loop.test.ts");
    assert_eq!(repo.run_git(&["status", "--porcelain"]), "");
}

#[test]
fn init_mark_and_tag_are_enough_to_block_a_changed_refund() {
    let repo = Repo::new();
    repo.write_file(SPEC_PATH, "# Billing\n\n## 4.2 Refunds\nUnused days are refunded.\n");
    repo.write_file(TEST_PATH, PYTHON_TESTS);
    for command in ["init --mode block", "mark specs/billing.md", "tag billing/4.2 tests/test_refunds.py"] {
        repo.run_specgate(command).assert_success();
    }
    repo.commit_all("Adopt the gate");
    repo.replace_text(TEST_PATH, "== 10", "== 7");
    assert_eq!(repo.list_findings(), ["violation co-edit billing/4.2"]);
}
