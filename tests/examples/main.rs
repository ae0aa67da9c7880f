//! Tests of spec examples that a scenario case cannot express: installed packages, listeners and signals.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod installed;
mod isolation;
mod libraries;
mod newest_python;
#[path = "../support/mod.rs"]
mod support;
mod syntax;

use support::{CommandOutput, Repo};

const PYTHON_EXAMPLE: &str = "call: refunds.refund\nargs: { days: 10 }";
const NODE_EXAMPLE: &str = "call: refunds.mjs#refund\nargs: { days: 10 }";

/// Creates a repository with `files` and one clause that has `examples`, committed on `main`.
fn create_project(settings: &str, examples: &[&str], files: &[(&str, &str)]) -> Repo {
    let repo = Repo::new();
    let blocks: String = examples.iter().map(|example| format!("~~~spec-example\n{example}\n~~~\n")).collect();
    repo.write_file(
        "specgate.kdl",
        format!("area \"billing\" {{\nspec \"billing.md\"\n}}\nexamples {{\n{settings}\n}}\n"),
    );
    repo.write_file("billing.md", format!("<!-- spec:billing/4.2 -->\nUnused days are refunded.\n\n{blocks}"));
    repo.write_file(".gitignore", ".venv\nnode_modules\n__pycache__\n*.egg-info\nbuild\n");
    files.iter().for_each(|(path, content)| repo.write_file(path, content));
    repo.commit_all("Start");
    repo
}

fn run_shell(repo: &Repo, line: &str) {
    support::run_command(repo.create_command("sh").args(["-c", line]), b"").assert_success();
}

/// Asserts that the only violation against `main` is a changed example output, reported as `difference`.
#[track_caller]
fn assert_output_changed(repo: &Repo, difference: &str) {
    let report = repo.run_specgate("check --base main").assert_exit_code(1);
    assert!(report.contains("violation behaviour billing/4.2") && report.contains(difference), "{report}");
    assert!(report.contains("Failed with 1 violation:") && !report.contains("Not checked"), "{report}");
}

#[track_caller]
fn assert_example_broken(run: CommandOutput, cause: &str) {
    let report = run.assert_exit_code(1);
    assert!(report.contains("violation example-broken billing/4.2") && report.contains(cause), "{report}");
}

const REFUND: &str =
    "from decimal import Decimal\n\ndef refund(days):\n    return {'amount': Decimal('20.00'), 'id': 7}\n";

#[test]
fn the_report_shows_the_inputs_and_the_field() {
    let repo = create_project("", &[PYTHON_EXAMPLE], &[("refunds.py", REFUND)]);
    repo.replace_text("refunds.py", "20.00", "18.33");
    assert_output_changed(
        &repo,
        "billing.md:4  refunds.refund(days: 10)\n    output: amount: Decimal(\"20.00\") -> Decimal(\"18.33\")",
    );
}

#[test]
fn skipped_examples_are_reported() {
    let repo = create_project("", &[PYTHON_EXAMPLE], &[("refunds.py", "import gone\n")]);
    repo.write_file("refunds.py", REFUND);
    for format in ["text", "markdown"] {
        let report = repo.run_specgate(&format!("check --base main --format {format}")).assert_success();
        assert!(report.contains("Not checked: ") && report.contains("No module named"), "{report}");
    }
    assert!(
        repo.run_specgate("check --base main --no-examples")
            .assert_success()
            .contains("Not checked: the specs' examples")
    );
}

#[test]
fn the_examples_command_prints_current_outputs() {
    let repo = create_project("", &[PYTHON_EXAMPLE], &[("refunds.py", REFUND)]);
    let expected = "billing/4.2  billing.md:4\n  refunds.refund(days: 10)\n  = map(\"amount\": Decimal(\"20.00\"))\n";
    assert_eq!(repo.run_specgate("examples billing/4.2").assert_success(), expected);
    repo.run_specgate("examples billing/4.3").assert_error("did you mean \"billing/4.2\"?");

    repo.replace_text("billing.md", "days: 10", "weeks: 1");
    let run = repo.run_specgate("examples --format json");
    assert!(
        run.parse_json()["examples"][0]["broken"].as_str().unwrap().contains("unexpected keyword argument 'weeks'")
    );
    run.assert_exit_code(1);
}

#[test]
fn added_and_removed_fields_are_described_in_words() {
    let repo = create_project("", &[PYTHON_EXAMPLE], &[("refunds.py", REFUND)]);
    repo.replace_text("refunds.py", "'amount'", "'total'");
    assert_output_changed(&repo, "amount: Decimal(\"20.00\") -> (field removed)");
    assert_output_changed(&repo, "total: (absent) -> (field added) Decimal(\"20.00\")");
}

#[test]
fn typescript_without_a_loader_suggests_the_install_command() {
    for (file, source) in [
        ("refunds.ts", "enum Fee { None }\nexport const refund = () => Fee.None;"),
        ("refunds.ts", "export { refund } from './fees';"),
        ("refunds.ts", "import { Fee, refund } from './fees/index.ts';\nexport { refund };"),
        ("refunds.ts", "export const refund = () => import('./fees/index');"),
        ("refunds.mjs", "export { refund } from './fees/index.js';"),
    ] {
        let fees = ("fees/index.ts", "export type Fee = number;\nexport const refund = (): Fee => 1;\n");
        let repo = create_project("", &[&format!("call: {file}#refund")], &[(file, source), fees]);
        assert_example_broken(repo.run_specgate("check --base main"), "npm install --save-dev tsx");
    }
}
