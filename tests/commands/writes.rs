//! Tests that no command overwrites content that it has not read.

use std::process::Stdio;

use crate::*;

#[test]
fn a_spec_outside_a_sparse_checkout_is_not_replaced() {
    for index_format in ["--no-sparse-index", "--sparse-index"] {
        let repo = create_billing_repo();
        repo.run_git(&["sparse-checkout", "set", index_format, "tests"]);
        repo.run_with_fixed_date("waive billing/4.2 --reason Weeks").assert_error("`git sparse-checkout add specs`");
        assert!(!repo.resolve_path(SPEC_PATH).exists());
        repo.run_git(&["sparse-checkout", "add", "specs"]);
        repo.run_with_fixed_date("waive billing/4.2 --reason Weeks").assert_success();
        assert_contains(&repo.read_file(SPEC_PATH), &["Unused days", "reason: Weeks"]);
    }
}

#[test]
fn init_keeps_a_workflow_outside_a_sparse_checkout() {
    let repo = create_billing_repo();
    repo.write_file(".github/workflows/specgate.yml", "name: Custom\n");
    repo.commit_all("Add the workflow");
    repo.run_git(&["sparse-checkout", "set", "tests"]);
    assert_contains(&repo.run_specgate("init").assert_success(), &["Kept .github/workflows/specgate.yml"]);
    assert!(!repo.resolve_path(".github").exists());
}

#[test]
fn concurrent_commands_keep_every_edit() {
    let repo = create_billing_repo();
    let spawn_waive = |index| {
        let mut command = repo.create_specgate_command();
        command.args(["waive", "billing/4.2", "--reason", &format!("Reason {index}")]);
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    for mut child in Vec::from_iter((0..8).map(spawn_waive)) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(repo.read_file(SPEC_PATH).matches("~~~spec-waiver").count(), 8);
}
