//! Snapshots of the reports for `examples/refund` and for each kind of edit.
//! `INSTA_UPDATE=always cargo test --test reports` rewrites them.

mod support;

use std::path::Path;

use support::{Repo, TODAY, read_files_recursively};

fn render_refund_report(format: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/refund");
    let base = read_files_recursively(&root.join("base"));
    let head = base.clone().into_iter().chain(read_files_recursively(&root.join("change"))).collect();
    let arguments = format!("check --base main --head change --mode block --today {TODAY} --format {format}");
    Repo::with_change(&base, &head).run_specgate(&arguments).assert_exit_code(1)
}

#[test]
fn text_report() {
    insta::assert_snapshot!(render_refund_report("text"));
}

#[test]
fn markdown_report() {
    insta::assert_snapshot!(render_refund_report("markdown"));
}

/// Returns the changes in the `format` report for `files`. Each is a path, and lines prefixed with a space, `-` or `+`.
fn render_changes(format: &str, files: &[(&str, &str)]) -> String {
    let common = read_files_recursively(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/common"));
    let [base, head] = ['+', '-'].map(|other_prefix| {
        let read_side = |diff: &str| {
            let lines = diff.lines().skip(1).filter(|line| !line.starts_with(other_prefix));
            String::from_iter(lines.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"])).into_bytes()
        };
        common.clone().into_iter().chain(files.iter().map(|(path, diff)| (path.to_string(), read_side(diff)))).collect()
    });
    let report = Repo::with_change(&base, &head)
        .run_specgate(&format!("check --base main --head change --format {format}"))
        .assert_exit_code(1);
    let clause_heading = if format == "text" { "\n  The clause says" } else { "\n<b>" };
    report.split(clause_heading).next().unwrap_or_default().to_owned()
}

#[test]
fn each_edited_line_of_a_rewritten_test_is_shown_once() {
    let diff = r#"
 from billing import notify, read_invoice

 # spec:billing/4.2
 def test_notice():
     sent = notify("monthly")
-    assert len(sent) == 1
-    assert sent[0]["body"] == ""
-    assert sent[0]["is_urgent"] is True
+    assert sent == []

 # spec:billing/4.2
 def test_invoice():
-    text = read_invoice(7)
+    text, size = read_invoice(7)
     assert "Refund" in text

 # spec:billing/4.2
 def test_total():
     invoice = read_invoice(8)
     assert invoice.total == 30
-    assert invoice.tax == 5

-# spec:billing/4.2
-def test_missing_invoice():
-    invoice = read_invoice(0)
-    assert invoice.is_missing
-    assert invoice.lines == []
"#;
    insta::assert_snapshot!(render_changes("text", &[("tests/test_billing.py", diff)]));
    insta::assert_snapshot!("markdown_sections", render_changes("markdown", &[("tests/test_billing.py", diff)]));
}

#[test]
fn a_removed_row_is_not_paired_with_a_remaining_one() {
    let diff = r#"
 import pytest
 from billing import refund

 @pytest.mark.spec("billing/4.2")
 @pytest.mark.parametrize("days, amount", [
     (10, 20),
-    (29, 1),
     (30, 0),
 ])
 def test_refund(days, amount):
     assert refund(days) == amount
"#;
    insta::assert_snapshot!(render_changes("text", &[("tests/test_billing.py", diff)]));
}

#[test]
fn an_edited_data_file_is_shown_with_the_line_that_reads_it() {
    let data = "\n-30\n+33\n";
    let tests = r#"
 from pathlib import Path
 from billing import Plan, refund

 # spec:billing/4.2
 class TestRefunds:
     def setup_method(self):
         self.plan = Plan.parse(Path("tests/price.txt").read_text())

     def test_refund(self):
         assert refund(self.plan, 10) == 20
"#;
    let report = render_changes("text", &[("tests/price.txt", data), ("tests/test_billing.py", tests)]);
    support::assert_contains(&report, &["it is used here (tests/test_billing.py):", "self.plan = Plan.parse("]);
}

#[test]
fn an_edit_outside_the_tests_is_shown_with_an_affected_assertion() {
    let production = r#"
 PLANS = [
     "monthly",
+    "weekly",
 ]
"#;
    let fixtures = r#"
 import pytest
 from billing import Plan

 @pytest.fixture
 def plan():
-    return Plan(price=30)
+    return Plan(price=33)
"#;
    let tests = r#"
 from billing import list_plans, refund
 from plans import PLANS

 # spec:billing/4.2
 def test_plans():
     assert list_plans() == PLANS

 # spec:billing/4.2
 def test_refund(plan):
     assert refund(plan, 10) == 20

 # spec:billing/4.2
 def test_last_day(plan):
     assert refund(plan, 30) == 0
"#;
    let files = [("plans.py", production), ("tests/conftest.py", fixtures), ("tests/test_billing.py", tests)];
    insta::assert_snapshot!(render_changes("text", &files));
}

#[test]
fn a_repeated_edit_is_shown_once_and_an_effect_is_described() {
    let diff = r#"
 import { expect, test } from "vitest";
 import { cancel, refund } from "../src/billing";

 test("monthly [spec:billing/4.2]", () => {
   const result = refund("monthly");
-  expect(result.status).toBe("paid");
+  expect(result.status).toBe("pending");
 });

 test("yearly [spec:billing/4.2]", () => {
   const result = refund("yearly");
-  expect(result.status).toBe("paid");
+  expect(result.status).toBe("pending");
 });

 test("cancels once [spec:billing/4.2]", async () => {
-  await expect(cancel(1)).rejects.toThrow("cancelled");
+  expect(cancel(1)).rejects.toThrow("cancelled");
 });
"#;
    insta::assert_snapshot!(render_changes("text", &[("tests/billing.test.ts", diff)]));
}

#[test]
fn markup_in_a_listed_line_stays_text() {
    let diff = r#"
 from billing import render

 # spec:billing/4.2
 def test_receipt():
     assert render().total == 1
-    assert "</pre><img src=x> ##[error]" in render().text
"#;
    let files = [("tests/test_billing.py", diff)];
    support::assert_contains(&render_changes("markdown", &files), &["&lt;/pre&gt;&lt;img src=x&gt; ##&#91;error"]);
    support::assert_contains(&render_changes("text", &files), &[r"</pre><img src=x> ##\[error]"]);
}

#[test]
fn a_skip_and_the_values_of_swapped_constants_are_shown() {
    let diff = r#"
 import pytest
 from billing import refund

 FULL = 20
 PARTIAL = 18

 # spec:billing/4.2
 def test_refund():
-    assert refund(1) == FULL
+    assert refund(1) == PARTIAL

 @pytest.mark.spec("billing/4.2")
+@pytest.mark.skip(reason="flaky")
 def test_last_day():
     assert refund(30) == 0
"#;
    insta::assert_snapshot!(render_changes("text", &[("tests/test_billing.py", diff)]));
}

#[test]
fn a_renamed_test_is_paired_by_its_title_among_similar_tests() {
    let diff = r#"
 from billing import refund

 # spec:billing/4.2
-def test_expired_plan():
+def test_trial():
+    result = refund("trial")
+    assert result.amount == 0
+    assert result.is_final
+
+# spec:billing/4.2
+def test_expired_plan_after_a_year():
-    result = refund("expired", days=30)
+    result = refund("expired", days=365)
     assert result.amount == 0
     assert result.is_final
"#;
    let report = render_changes("text", &[("tests/test_billing.py", diff)]);
    support::assert_contains(&report, &["+ def test_expired_plan_after_a_year():", "days=365"]);
    assert!(!report.contains("trial"), "{report}");
}
