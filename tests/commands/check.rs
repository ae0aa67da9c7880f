//! Tests how `check` selects the change and reads its options. The rules are tested in `tests/cases`.

use crate::*;

const DUPLICATE: &str = "<!-- spec:billing/4.2 -->\nAgain.\n";

fn create_repo_with_spec_glob() -> Repo {
    let repo = create_billing_repo();
    repo.replace_text("specgate.kdl", SPEC_PATH, "specs/*.md");
    repo.write_file(".gitignore", "draft.md\n");
    repo.merge_into_main();
    repo
}

#[test]
fn the_working_tree_counts_untracked_staged_and_unstaged_files_but_not_ignored_ones() {
    let repo = create_repo_with_spec_glob();
    repo.write_file("specs/draft.md", DUPLICATE);
    repo.run_specgate("check").assert_success();
    repo.write_file("specs/more.md", DUPLICATE);
    repo.run_specgate("check").assert_exit_code(1);
    repo.run_git(&["add", "--all"]);
    repo.run_specgate("check").assert_exit_code(1);
    repo.run_specgate("check --head HEAD").assert_success();
    repo.write_file("specs/more.md", "");
    repo.run_specgate("check").assert_success();
}

#[test]
fn it_runs_from_a_subdirectory_of_a_linked_worktree_without_git() {
    let (repo, other) = (create_repo_with_spec_glob(), tempfile::tempdir().unwrap());
    repo.run_git(&["worktree", "add", "--quiet", "--detach", other.path().to_str().unwrap()]);
    std::fs::write(other.path().join("specs/more.md"), DUPLICATE).unwrap();
    let mut command = repo.create_specgate_command();
    command.arg("check").current_dir(other.path().join("tests")).env("PATH", "");
    assert_contains(&support::run_command(&mut command, b"").assert_exit_code(1), &["specs/more.md:1"]);
}

#[test]
fn the_comparison_starts_at_the_merge_base() {
    let repo = create_repo_with_spec_glob();
    repo.run_git(&["switch", "--quiet", "main"]);
    repo.run_with_fixed_date("waive billing/4.2 --reason Later").assert_success();
    repo.commit_all("Waive");
    repo.run_git(&["switch", "--quiet", "change"]);
    assert_eq!(repo.list_findings(), [""; 0]);
}

#[test]
fn mode_precedence_is_flag_then_environment_then_policy() {
    let repo = create_repo_with_spec_glob();
    repo.write_file("specs/more.md", DUPLICATE);
    let run = |mode, flags: &[&str]| {
        support::run_command(repo.create_specgate_command().env("SPEC_GATE_MODE", mode).arg("check").args(flags), b"")
    };
    run("warn", &[]).assert_success();
    run("warn", &["--mode", "block"]).assert_exit_code(1);
    run("", &[]).assert_exit_code(1);
    run("lax", &[]).assert_error("SPEC_GATE_MODE");
}

#[test]
fn color_is_disabled_outside_terminals_unless_forced() {
    let repo = create_billing_repo();
    let is_coloured = |variables: &[&str]| {
        let mut command = repo.create_specgate_command();
        command.arg("check").env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1")));
        support::run_command(&mut command, b"").assert_success().contains('\u{1b}')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

#[test]
fn the_policy_changed_notice_names_the_effective_policy() {
    for (on_base, expected_revision) in
        [(Some("area \"old\" { spec \"a.md\"; }"), "base's"), (Some("area {"), "head's"), (None, "head's")]
    {
        let repo = create_billing_repo();
        repo.run_git(&["rm", "--quiet", "specgate.kdl"]);
        on_base.inspect(|text| repo.write_file("specgate.kdl", text));
        repo.merge_into_main();
        repo.write_file("specgate.kdl", POLICY);
        for format in ["text", "markdown"] {
            let report = repo.run_with_fixed_date(&format!("check --format {format}")).assert_success();
            assert_contains(&report, &[&format!("{expected_revision} rules judged")]);
            assert_eq!(report.matches("rules judged").count(), 1, "{report}");
        }
    }
}

#[test]
fn the_report_is_the_same_on_any_number_of_threads() {
    let repo = create_repo_with_spec_glob();
    let write = |expected: &str| {
        for n in 0..40 {
            repo.write_file(format!("specs/{n}.md"), format!("<!-- spec:billing/{} -->\nRule {n}.\n", n % 30));
            let test = TEST.replace("4.2", &(n % 7).to_string()).replace("== 20", &format!("== LIMIT + {n}{expected}"));
            repo.write_file(format!("tests/{}/test_{n}.py", n % 5), format!("from tests.values import LIMIT\n{test}"));
            let script = format!("it('[spec:billing/{n}] a', () => {{ expect(f({n})).toBe(1{expected}); }});\n");
            repo.write_file(format!("web/{n}.test.ts"), script);
        }
        repo.write_file("tests/values.py", format!("LIMIT = 1{expected}\n"));
    };
    write("");
    repo.merge_into_main();
    write("1");
    for format in ["text", "agent", "markdown", "sarif", "json"] {
        let run_with_threads = |threads| {
            let mut command = repo.create_specgate_command();
            command.args(["check", "--today", TODAY, "--format", format]).env("RAYON_NUM_THREADS", threads);
            support::run_command(&mut command, b"").assert_exit_code(1)
        };
        assert_eq!(run_with_threads("1"), run_with_threads("8"));
    }
}
