//! Benchmarks a regression run in which nothing fails against a plain run of the same files.

use crate::support::{Repo, run_command};
use crate::{RUN_COUNT, compute_median, get_binary, measure_milliseconds};

pub const NAME: &str = "`check --regression` (test files)";
const FILE_COUNT: usize = 20;
const TESTS_PER_FILE: usize = 10;

/// Returns the benchmark's row of the table.
pub fn measure_regression_run() -> String {
    let repo = Repo::new();
    repo.write_file("specgate.kdl", "area \"billing\" {\nspec \"billing.md\"\n}\nregression\n");
    repo.write_file("billing.md", "<!-- spec:billing/1 -->\nUnused days are refunded.\n");
    repo.write_file("refunds.mjs", "export const refund = (days) => 30 - days;\n");
    let imports = "import assert from 'node:assert/strict';\nimport { test } from 'node:test';\n\
        import { refund } from '../refunds.mjs';\n";
    let create_test =
        |days| format!("test('[spec:billing/1] day {days}', () => assert.equal(refund({days}), {}));\n", 30 - days);
    for index in 0..FILE_COUNT {
        let tests: String = (0..TESTS_PER_FILE).map(create_test).collect();
        repo.write_file(format!("test/part{index}.test.mjs"), format!("{imports}{tests}"));
    }
    repo.commit_all("Start");
    repo.replace_text("refunds.mjs", "30 - days", "-days + 30");
    repo.write_file("test/notes.txt", "An edit of the test side.\n");

    let (mut specgate, mut runner) = (repo.create_command(&get_binary()), repo.create_command("node"));
    let report = run_command(specgate.args(["check", "--base", "main"]), b"").assert_success();
    assert!(report.contains(&format!("Regression run: {} of", FILE_COUNT * TESTS_PER_FILE)), "{report}");
    runner.arg("--test");
    let (gated, plain): (Vec<_>, Vec<_>) =
        (0..RUN_COUNT).map(|_| (measure_milliseconds(&mut specgate), measure_milliseconds(&mut runner))).unzip();
    let (gated, plain) = (compute_median(gated), compute_median(plain));
    format!("| {NAME} | {FILE_COUNT} | {gated:.0} ms | `node --test` | {plain:.0} ms | {:.2} | |", gated / plain)
}
