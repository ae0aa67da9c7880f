//! Runs `go test`. These tests need `go` on the path, so they need `--ignored`. They download nothing.

use serde_json::Value;

use crate::support::{Repo, run_command};
use crate::{CHECK, assert_contains, create_project};

const SOURCE_PATH: &str = "shop/billing/refund.go";
const TEST_PATH: &str = "shop/billing/refund_test.go";
const SOURCE: &str = "package billing

func Refund(price, days int) int {
	return (price*(30-days) + 15) / 30
}
";
const TESTS: &str = r#"package billing

import "testing"

func TestUntagged(t *testing.T) { Refund(1000, 31) }

// spec:billing/4.2
func TestRounding(t *testing.T) {
	for name, row := range map[string][2]int{"first day": {0, 1000}, "tenth day": {10, 667}} {
		t.Run(name, func(t *testing.T) {
			if got := Refund(1000, row[0]); got != row[1] {
				t.Errorf("got %d", got)
			}
		})
	}
}

func TestEnd(t *testing.T) {
	t.Run("[spec:billing/4.2] is zero", func(t *testing.T) {
		if Refund(1000, 30) != 0 {
			t.Fail()
		}
	})
}
"#;

/// Creates a module below the root of the repository, and edits its test side.
fn create_change() -> Repo {
    let manifest = ("shop/go.mod", "module example.com/shop\n\ngo 1.26\n");
    let repo = create_project("", &[manifest, (SOURCE_PATH, SOURCE), (TEST_PATH, TESTS)]);
    repo.write_file("shop/billing/testdata/notes.txt", "An edit of the test side.\n");
    repo
}

fn run_check(repo: &Repo) -> Value {
    let mut command = repo.create_specgate_command();
    command.envs([("GOPROXY", "off"), ("GOTOOLCHAIN", "local"), ("GOFLAGS", "-mod=mod")]);
    run_command(command.args(CHECK.split(' ')).args(["--format", "json"]), b"").parse_json()
}

/// Asserts that the first finding of `report` has `rule` and `status`, and returns its changes as text.
#[track_caller]
fn assert_finding(report: &Value, rule: &str, status: &str) -> String {
    let finding = &report["findings"][0];
    assert_eq!([&finding["rule"], &finding["status"]], [rule, status], "{report:#}");
    finding["changes"].to_string()
}

#[test]
#[ignore = "needs the Go toolchain"]
fn a_refactoring_passes_and_a_changed_result_is_a_regression() {
    let repo = create_change();
    repo.replace_text(SOURCE_PATH, "price*(30-days)", "(30-days)*price");
    let report = run_check(&repo);
    assert_eq!(report["findings"].as_array().unwrap().len(), 0, "{report:#}");
    assert_eq!(report["checked"]["regression"]["passed"], 3, "{report:#}");

    repo.replace_text(SOURCE_PATH, " + 15", "");
    let report = run_check(&repo);
    assert_contains(&assert_finding(&report, "regression", "violation"), "got 666");
    assert_eq!(report["checked"]["regression"]["passed"], 2, "{report:#}");
}

#[test]
#[ignore = "needs the Go toolchain"]
fn a_build_failure_after_a_rename_is_a_notice() {
    let repo = create_change();
    [SOURCE_PATH, TEST_PATH].into_iter().for_each(|path| repo.replace_text(path, "Refund(", "Prorate("));
    assert_contains(&assert_finding(&run_check(&repo), "regression", "notice"), "undefined: Refund");
}

#[test]
#[ignore = "needs the Go toolchain"]
fn a_panic_is_a_regression_only_of_the_test_that_panics() {
    let repo = create_change();
    repo.replace_text(SOURCE_PATH, "\treturn", "\tif days == 31 {\n\t\tpanic(\"closed\")\n\t}\n\treturn");
    assert_contains(
        &assert_finding(&run_check(&repo), "not-checked", "warning"),
        "TestUntagged ended the test process",
    );

    repo.replace_text(SOURCE_PATH, "days == 31", "days == 30");
    assert_contains(&assert_finding(&run_check(&repo), "regression", "violation"), "panic: closed");
}
