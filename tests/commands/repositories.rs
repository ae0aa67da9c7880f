//! Tests reftables, partial clones, submodules, LFS and unreadable directories.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use crate::*;

const DATA_TEST: &str = "import json, pytest
from billing import refund

@pytest.mark.spec('billing/4.2')
def test_refund():
    assert refund(30) == json.load(open('tests/data/refund.json'))
";

impl Repo {
    /// Clones this repository through the `file` transport, with the `git clone` `options`.
    pub fn clone_with(&self, options: &[&str]) -> Self {
        self.run_git(&["config", "uploadpack.allowFilter", "true"]);
        let (clone, url) = (Self::new(), format!("file://{}", self.resolve_path("").display()));
        fs::remove_dir_all(clone.resolve_path(".git")).unwrap();
        clone.run_git(&[&["clone", "--quiet"], options, &[&url, "."]].concat());
        clone
    }
}

/// Creates a repository whose branch `change` has a violation, with `main` checked out.
fn create_origin() -> Repo {
    let origin = create_billing_repo();
    origin.replace_text(TEST_PATH, "== 20", "== 14");
    origin.commit_all("Change the test");
    origin.run_git(&["switch", "--quiet", "main"]);
    origin
}

#[test]
fn a_reftable_repository_is_checked() {
    let clone = create_origin().clone_with(&["--ref-format=reftable", "--branch=change"]);
    assert_eq!(clone.list_findings(), ["violation co-edit billing/4.2"]);
    clone.run_specgate("check --base HEAD~1 --head change").assert_exit_code(1);
    clone.run_specgate("check --base missing").assert_error("`missing` is not a commit");
    assert_contains(&clone.run_specgate("waive billing/4.2 --reason Weeks").assert_success(), &["pr: change"]);

    clone.run_git(&["switch", "--quiet", "--discard-changes", "main"]);
    clone.run_git(&["remote", "remove", "origin"]);
    clone.replace_text(TEST_PATH, "== 20", "== 15");
    clone.run_git(&["commit", "--quiet", "--all", "--message=Change the test"]);
    assert_contains(&clone.run_specgate("hook").assert_success(), &["20 -> 15"]);
}

#[test]
fn a_partial_clone_fetches_the_objects_that_it_needs() {
    let origin = create_origin();
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        assert_eq!(origin.clone_with(&[filter, "--branch=change"]).list_findings(), ["violation co-edit billing/4.2"]);
    }
    let clone = origin.clone_with(&["--filter=blob:none", "--branch=change"]);
    support::run_command(clone.create_specgate_command().arg("check").env("GIT_NO_LAZY_FETCH", "1"), b"")
        .assert_error("is missing");
    drop(origin);
    clone.run_specgate("check").assert_error("`git fetch` failed");
}

/// Creates a repository whose test reads its expected value from the submodule `tests/data`.
fn create_repo_with_submodule() -> Repo {
    let (repo, data) = (create_billing_repo(), Repo::new());
    data.write_file("refund.json", "20");
    data.commit_all("Add the data");
    let url = data.resolve_path("");
    repo.run_git(&["-c", "protocol.file.allow=always", "submodule", "add", url.to_str().unwrap(), "tests/data"]);
    repo.write_file(TEST_PATH, DATA_TEST);
    repo.merge_into_main();
    repo
}

fn commit_in_submodule(repo: &Repo, name: &str, content: &str) {
    repo.write_file(format!("tests/data/{name}"), content);
    repo.run_git(&["-C", "tests/data", "add", "--all"]);
    repo.run_git(&["-C", "tests/data", "commit", "--quiet", "--message=Update"]);
}

#[test]
fn an_updated_submodule_is_compared_by_its_files() {
    let repo = create_repo_with_submodule();
    commit_in_submodule(&repo, "README.md", "Expected values.\n");
    assert_eq!(repo.list_findings(), [""; 0]);
    commit_in_submodule(&repo, "refund.json", "14");
    assert_contains(&repo.run_specgate("check").assert_exit_code(1), &["tests/data/refund.json:1", "20 -> 14"]);
    repo.commit_all("Update the submodule");
    repo.run_specgate("check --head HEAD").assert_exit_code(1);
}

#[test]
fn an_updated_submodule_that_is_not_checked_out_is_an_error_only_if_a_test_reads_it() {
    let repo = create_repo_with_submodule();
    commit_in_submodule(&repo, "refund.json", "14");
    repo.commit_all("Update the submodule");
    repo.clone_with(&[]).run_specgate("check --base main").assert_error("submodule tests/data");

    let repo = create_billing_repo();
    repo.write_file(SPEC_PATH, format!("{SPEC}~~~spec-example\nrun: [echo, five]\n~~~\n"));
    repo.commit_all("Add an example");
    for digit in ["1", "2"] {
        repo.run_git(&["branch", "--force", "main"]);
        repo.run_git(&["update-index", "--add", "--cacheinfo", "160000", &digit.repeat(40), "vendor/library"]);
        repo.run_git(&["commit", "--quiet", "--message=Update the submodule"]);
    }
    assert_contains(&repo.run_specgate("check --head HEAD").assert_success(), &["1 changed file"]);
}

#[test]
fn a_file_that_matches_its_lfs_pointer_is_unchanged() {
    let (repo, path) = (create_billing_repo(), "tests/snapshots/billing-4.2.png");
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    repo.write_file(path, format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 3\n"));
    repo.merge_into_main();
    repo.write_file(path, "abc");
    assert_eq!(repo.list_findings(), [""; 0]);
    repo.write_file(path, "abd");
    assert_eq!(repo.list_findings(), ["violation co-edit billing/4.2"]);
}

#[test]
fn an_unreadable_untracked_directory_or_file_is_skipped() {
    let (repo, binary_directory) = (create_billing_repo(), tempfile::tempdir().unwrap());
    repo.write_file("database/data.bin", "");
    repo.write_file("secret.key", "key");
    repo.replace_text(TEST_PATH, "== 20", "== 14");
    let set_mode = |path: &std::path::Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    let mut command = repo.create_specgate_command();
    // Permissions do not apply to root, so run an accessible copy as `nobody`.
    if repo.resolve_path("").metadata().unwrap().uid() == 0 {
        let binary = binary_directory.path().join("specgate");
        support::run_command(repo.create_command("cp").arg(command.get_program()).arg(&binary), b"").assert_success();
        set_mode(binary_directory.path(), 0o755);
        set_mode(&repo.resolve_path(""), 0o755);
        command = repo.create_command(binary.to_str().unwrap());
        command.uid(65534).env("HOME", binary_directory.path()).env_remove("XDG_CONFIG_HOME");
    }
    set_mode(&repo.resolve_path("database"), 0o000);
    set_mode(&repo.resolve_path("secret.key"), 0o000);
    let output = support::run_command(command.arg("check"), b"");
    set_mode(&repo.resolve_path("database"), 0o755);
    assert_contains(&output.assert_exit_code(1), &["20 -> 14"]);
}
