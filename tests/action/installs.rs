//! Tests that each installation method produces a binary that runs without the source tree.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::hub::FakeGitHub;
use crate::scripts::Project;
use crate::support::{assert_contains, create_command, run_command};
use crate::tools::{ROOT, get_release_binary, run_git};

fn assert_binary_detects_violation(binary: &Path) {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    for format in ["text", "agent", "markdown", "sarif", "json"] {
        let arguments = ["check", "--base=main", "--head=change", "--format", format];
        assert_contains(
            &run_command(create_command(binary, &github.origin.resolve_path("")).args(arguments), b"")
                .assert_exit_code(1),
            &["18.33"],
        );
    }
}

/// Creates a cargo command that reuses the tests' compiled dependencies and does not overwrite the binary under test.
fn create_cargo_command(directory: &Path, arguments: &str) -> Command {
    let target_temp_directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut cargo = create_command(env!("CARGO"), directory);
    cargo.args(arguments.split(' ')).args(["--locked", "--target-dir", "built"]);
    cargo.env("CARGO_BUILD_BUILD_DIR", target_temp_directory.parent().unwrap());
    cargo
}

#[test]
#[ignore = "is about the static build"]
fn from_the_release_archive() {
    let project = Project::from_binary(&get_release_binary());
    let (outcome, binary) =
        project.run_installer("v1", "Linux", if cfg!(target_arch = "aarch64") { "ARM64" } else { "X64" });
    outcome.assert_success();
    assert_binary_detects_violation(&binary.unwrap());
}

#[test]
#[ignore = "builds the crate again"]
fn from_cargo_package() {
    let directory = tempfile::tempdir().unwrap();
    let (name, manifest) = (concat!("specgate-", env!("CARGO_PKG_VERSION")), format!("{ROOT}/Cargo.toml"));
    run_command(
        create_cargo_command(directory.path(), "package --no-verify --allow-dirty")
            .args(["--manifest-path", &manifest]),
        b"",
    )
    .assert_success();
    run_command(create_command("tar", directory.path()).arg("-xmzf").arg(format!("built/package/{name}.crate")), b"")
        .assert_success();
    let source = directory.path().join(name);
    run_command(create_cargo_command(directory.path(), "install --debug --root .").arg("--path").arg(&source), b"")
        .assert_success();
    fs::remove_dir_all(source).unwrap();
    assert_binary_detects_violation(&directory.path().join("bin/specgate"));
}

#[test]
#[ignore = "builds the crate again"]
fn from_cargo_install_git() {
    let directory = tempfile::tempdir().unwrap();
    // Create a new repository, because cargo cannot fetch from a shallow checkout.
    run_git(directory.path(), "init source");
    let source = directory.path().join("source");
    run_command(create_command("git", &source).args(["--work-tree", ROOT, "add", "."]), b"").assert_success();
    run_git(&source, "commit --message Source");
    let url = format!("file://{}", source.display());
    run_command(create_cargo_command(directory.path(), "install --debug --root . specgate").args(["--git", &url]), b"")
        .assert_success();
    assert_binary_detects_violation(&directory.path().join("bin/specgate"));
}
