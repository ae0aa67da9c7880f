//! Tests what a regression run inherits, and what it leaves behind.

use crate::support::{read_files_recursively, run_command};
use crate::{CHECK, assert_contains, create_node_change, create_project};

#[test]
fn tests_and_prepare_get_the_job_environment_without_its_credentials() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let path = log.path().display();
    let settings = format!("suite \"web\" {{\nprepare \"env >> {path}\"\ncommand \"env >> {path}; node --test\"\n}}");
    let repo = create_node_change(&settings, "");
    let mut specgate = repo.create_specgate_command();
    for name in ["GITHUB_TOKEN", "GITHUB_ENV", "GITHUB_OUTPUT", "ACTIONS_RUNTIME_TOKEN", "INPUT_TOKEN"] {
        specgate.env(name, "hidden-credential");
    }
    let report =
        run_command(specgate.env("DATABASE_URL", "inherited-value").args(CHECK.split(' ')), b"").assert_success();
    assert_contains(&report, "Regression run: 1 of base's 1 tagged test passed");
    let environments = std::fs::read_to_string(log.path()).unwrap();
    assert_eq!(
        [environments.matches("inherited-value").count(), environments.matches("hidden-credential").count()],
        [2, 0]
    );
}

#[test]
fn the_checkout_is_not_modified() {
    let repo = create_node_change("", "import fs from 'node:fs';\nfs.writeFileSync('billing.md', '');");
    repo.replace_text("refunds.mjs", "Math.round", "Math.floor");
    let files = read_files_recursively(&repo.resolve_path(""));
    repo.run_specgate(CHECK).assert_exit_code(1);
    assert_eq!(read_files_recursively(&repo.resolve_path("")), files);
}

#[test]
fn base_files_are_not_written_through_a_symlink_of_head() {
    let (repo, outside) = (create_node_change("", ""), tempfile::tempdir().unwrap());
    std::fs::remove_dir_all(repo.resolve_path("test")).unwrap();
    std::os::unix::fs::symlink(outside.path(), repo.resolve_path("test")).unwrap();
    assert_contains(&repo.run_specgate(CHECK).assert_exit_code(1), "1 of base's 1 tagged test passed");
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_run_that_exceeds_the_timeout_is_not_checked() {
    let report = create_node_change("timeout 1", "for (;;);").run_specgate(CHECK).assert_success();
    assert_contains(&report, "warning not-checked billing/4.2");
    assert_contains(&report, "exceeded its timeout of 1 s");
}

#[test]
fn a_workspace_link_resolves_to_each_tree() {
    let repo = create_project(
        "",
        &[
            ("package.json", r#"{ "private": true, "workspaces": ["packages/*"] }"#),
            ("packages/refunds/package.json", r#"{ "name": "refunds", "version": "1.0.0", "main": "index.mjs" }"#),
            ("packages/refunds/index.mjs", crate::NODE_SOURCE),
            ("test/refunds.test.mjs", &crate::NODE_TEST.replace("../refunds.mjs", "refunds")),
        ],
    );
    crate::run_shell(&repo, "mkdir node_modules && ln -s ../packages/refunds node_modules/refunds");
    repo.replace_text("packages/refunds/index.mjs", "Math.round", "Math.floor");
    repo.write_file("test/notes.txt", "An edit of the test side.\n");
    assert_contains(&repo.run_specgate(CHECK).assert_exit_code(1), "violation regression billing/4.2");
}
