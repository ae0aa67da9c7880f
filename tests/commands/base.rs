//! Tests which commit a run without `--base` compares with.

use crate::*;

const VIOLATION: [&str; 1] = ["violation co-edit billing/4.2"];

/// Commits `policy` on `main` and a clause edit on `branch`, then changes a test on a branch that starts there.
fn create_feature_of(branch: &str, policy: &str) -> Repo {
    let repo = create_billing_repo();
    repo.write_file("specgate.kdl", policy);
    repo.merge_into_main();
    repo.run_git(&["switch", "--quiet", "--create", branch]);
    repo.replace_text(SPEC_PATH, "Unused days", "Unused weeks");
    repo.commit_all("Edit the clause");
    repo.run_git(&["switch", "--quiet", "--create", "feature"]);
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    repo.commit_all("Change the test");
    repo
}

#[test]
fn an_earlier_clause_edit_on_develop_does_not_excuse_a_feature_branch() {
    assert_eq!(create_feature_of("develop", POLICY).list_findings(), VIOLATION);
}

#[test]
fn a_hotfix_is_compared_with_the_default_branch() {
    let repo = create_billing_repo();
    repo.run_git(&["branch", "develop"]);
    repo.replace_text(SPEC_PATH, "Unused days", "Unused weeks");
    repo.merge_into_main();
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    assert_eq!(repo.list_findings(), VIOLATION);
}

#[test]
fn the_policy_selects_the_base_branch() {
    let repo = create_feature_of("staging", &format!("base \"staging\"\n{POLICY}"));
    assert_eq!(repo.list_findings(), VIOLATION);
    repo.run_specgate("check --base main").assert_success();
    repo.run_git(&["branch", "--delete", "staging"]);
    repo.run_specgate("check").assert_error("`staging` is not a commit");
}

#[test]
fn a_change_cannot_select_itself_as_the_base() {
    for name in ["change", "HEAD"] {
        let repo = create_billing_repo();
        repo.write_file("specgate.kdl", format!("base \"{name}\"\n{POLICY}"));
        repo.replace_text(TEST_PATH, "== 20", "== 14");
        repo.commit_all("Change the test");
        repo.run_specgate("check").assert_exit_code(1);
    }
}

#[test]
fn the_suggested_command_repairs_a_shallow_single_branch_clone() {
    for arguments in ["check", "check --base main", "check --base origin/main"] {
        let origin = create_billing_repo();
        origin.replace_text(TEST_PATH, "== 20", "== 14");
        origin.commit_all("Change the test");
        origin.run_git(&["switch", "--quiet", "main"]);
        let clone = origin.clone_with(&["--depth=1", "--branch=change"]);
        let stderr = clone.run_specgate(arguments).stderr;
        let message = stderr.split_whitespace().collect::<Vec<_>>().join(" ").replace("- ", "-");
        let advice = message.split('`').find(|part| part.starts_with("git remote")).unwrap();
        support::run_command(clone.create_command("sh").args(["-c", advice]), b"").assert_success();
        clone.run_specgate(arguments).assert_exit_code(1);
    }
}
