//! Runs each command as a user would.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod base;
mod check;
mod coverage;
mod formats;
mod hook;
mod hook_install;
mod init;
mod inputs;
mod instructions;
mod mark;
mod replay;
mod reports;
mod repositories;
#[path = "../support/mod.rs"]
mod support;
mod sync;
mod tag;
mod waive;
mod waivers;
mod writes;

use serde_json::Value;
use support::{CommandOutput, Repo, TODAY, assert_contains};

const SPEC_PATH: &str = "specs/billing.md";
const POLICY: &str = "area \"billing\" {\n    spec \"specs/billing.md\"\n}\n";
const SPEC: &str = "# Billing

<!-- spec:billing/4.2 -->
## 4.2 Refunds
Unused days are refunded.

<!-- spec:billing/5.1 -->
## 5.1 Late fees
A late invoice costs 5 more.
";
const TEST_PATH: &str = "tests/test_refunds.py";
const TEST: &str = "import pytest
from billing import refund


@pytest.mark.spec(\"billing/4.2\")
def test_refund():
    assert refund(30, used=10) == 20
";

/// Creates a small project, committed on `main`, with the branch `change` checked out.
fn create_billing_repo() -> Repo {
    let repo = Repo::new();
    repo.write_file("specgate.kdl", POLICY);
    repo.write_file(SPEC_PATH, SPEC);
    repo.write_file(TEST_PATH, TEST);
    repo.write_file("CODEOWNERS", "/specs/ @acme/billing\n");
    repo.commit_on_date("2026-08-01", "Start");
    repo.run_git(&["switch", "--quiet", "--create", "change"]);
    repo
}

impl Repo {
    fn run_with_fixed_date(&self, arguments: &str) -> CommandOutput {
        self.run_specgate(&format!("{arguments} --today {TODAY}"))
    }

    /// Returns the working tree's findings, each formatted as its status, rule and clause.
    fn list_findings(&self) -> Vec<String> {
        format_rows(
            &self.run_with_fixed_date("check --format json").parse_json()["findings"],
            &["/status", "/rule", "/clause"],
        )
    }

    /// Commits the working tree, and fast-forwards `main` to that commit.
    fn merge_into_main(&self) {
        self.commit_all("Merge");
        self.run_git(&["branch", "--force", "main"]);
    }
}

/// Formats each item of `list` as its non-null values at the JSON `pointers`, separated by spaces.
fn format_rows(list: &Value, pointers: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let row = |item: &Value| {
        let values = pointers.iter().filter_map(|pointer| item.pointer(pointer).filter(|value| !value.is_null()));
        values.map(text).collect::<Vec<_>>().join(" ")
    };
    list.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn every_command_has_a_help_example_and_shell_completion() {
    let repo = Repo::new();
    let (help, script) =
        (repo.run_specgate("--help").assert_success(), repo.run_specgate("completions bash").assert_success());
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> =
        listed.filter_map(|line| line.split(' ').nth(2)).filter(|it| !matches!(*it, "" | "help")).collect();
    assert!(commands.contains(&"sync"), "{help}");
    for command in commands {
        assert_contains(
            &repo.run_specgate(&format!("{command} --help")).assert_success(),
            &["Example", &format!("specgate {command}")],
        );
        assert_contains(&script, &[&format!("specgate,{command})")]);
    }
}

#[test]
fn every_report_ends_with_a_newline() {
    let repo = create_billing_repo();
    let checks = ["check", "check --format agent", "check --format markdown", "check --format sarif"];
    let others =
        ["init", "coverage", "examples", "instructions", "replay", "waive billing/4.2 --reason Weeks", "waivers"];
    let as_json = others.map(|command| format!("{command} --format json"));
    for command in checks.into_iter().chain(others).chain(as_json.iter().map(String::as_str)) {
        assert!(repo.run_specgate(command).assert_success().ends_with('\n'), "{command}");
    }
}
