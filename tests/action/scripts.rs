//! Tests a copy of the release scripts and the Action's installer against a loopback server.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{CommandOutput, create_command, run_command};
use crate::tools::{ROOT, read_step_outputs, run_git, start_http_server, write_executable, write_file};

const TARGETS: [&str; 4] =
    ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl", "x86_64-apple-darwin", "aarch64-apple-darwin"];

/// A fake `gh` that copies the assets to the server's directory, and records which tags were already pushed.
const FAKE_GH_SCRIPT: &str = r#"#!/bin/sh
mkdir -p "../releases/$3"
git ls-remote --tags origin >../tags-when-published
for argument; do [ ! -f "$argument" ] || cp "$argument" "../releases/$3"; done
"#;

/// A minimal crate with the real release scripts, a remote and a releases directory.
pub struct Project {
    directory: TempDir,
}

impl Project {
    /// Creates a project in which each target's binary is a script that prints the target triple.
    fn new() -> Self {
        let project = Self { directory: TempDir::new().unwrap() };
        let source = project.resolve_path("source");
        for script in ["common.sh", "install.sh", "package.sh", "pre-commit.sh", "publish.sh"] {
            let text = fs::read_to_string(Path::new(ROOT).join("scripts").join(script)).unwrap();
            write_executable(&source.join("scripts").join(script), &text);
        }
        let package = "name = \"specgate\"\nversion = \"1.2.3\"\n";
        write_file(&source.join("Cargo.toml"), &format!("[package]\n{package}edition = \"2024\"\n"));
        write_file(&source.join("Cargo.lock"), &format!("version = 4\n\n[[package]]\n{package}"));
        write_file(&source.join("src/main.rs"), "fn main() { println!(\"built from source\"); }\n");
        write_file(&source.join("templates/report.txt"), "");
        write_executable(&project.resolve_path("bin/gh"), FAKE_GH_SCRIPT);
        run_git(project.directory.path(), "init --bare --initial-branch=main remote");
        for step in [
            "init --initial-branch=main",
            "add .",
            "commit -m Start",
            "remote add origin ../remote",
            "push origin main",
        ] {
            run_git(&source, step);
        }
        for target in TARGETS {
            write_executable(&project.resolve_path(target), &format!("#!/bin/sh\necho {target}\n"));
            project.package_binary(target, &project.resolve_path(target));
        }
        project
    }

    /// Creates a project, publishes `binary` for the host architecture, and checks out that release.
    pub fn from_binary(binary: &Path) -> Self {
        let project = Self::new();
        project.package_binary(&format!("{}-unknown-linux-musl", std::env::consts::ARCH), binary);
        project.publish_release().assert_exit_code(0);
        project.check_out("v1");
        project
    }

    fn check_out(&self, revision: &str) {
        run_git(&self.resolve_path("source"), "fetch --tags --force");
        run_git(&self.resolve_path("source"), &format!("checkout {revision}"));
    }

    fn package_binary(&self, target: &str, binary: &Path) {
        run_command(self.create_script_command("package.sh").arg(target).arg("../dist").arg(binary), b"")
            .assert_exit_code(0);
    }

    fn publish_release(&self) -> CommandOutput {
        run_command(self.create_script_command("publish.sh").arg("../dist"), b"")
    }

    /// Runs the installer of `revision`. Returns its output and the installed binary's path, if any.
    pub fn run_installer(&self, revision: &str, os: &str, architecture: &str) -> (CommandOutput, Option<PathBuf>) {
        self.check_out(revision);
        let mut installer = self.create_download_command("install.sh");
        installer.arg("installed").envs([("RUNNER_OS", os), ("RUNNER_ARCH", architecture)]);
        (run_command(&mut installer, b""), Some(self.resolve_path("installed/specgate")).filter(|it| it.exists()))
    }

    /// Creates a command for the script `name` that downloads from a loopback server and builds offline.
    fn create_download_command(&self, name: &str) -> Command {
        let mut script = self.create_script_command(name);
        script.env("SPECGATE_RELEASES", serve_assets(self.resolve_path("releases"))).env("no_proxy", "127.0.0.1");
        script.env("CARGO_TARGET_DIR", self.resolve_path("target")).env("CARGO_NET_OFFLINE", "true");
        script.env_remove("RUNNER_OS").env_remove("RUNNER_ARCH");
        script
    }

    fn create_script_command(&self, name: &str) -> Command {
        let mut script = create_command("bash", self.directory.path());
        script.arg(self.resolve_path("source/scripts").join(name));
        script.env("PATH", format!("{}:{}", self.resolve_path("bin").display(), std::env::var("PATH").unwrap()));
        script
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn create_released() -> Self {
        let project = Self::new();
        project.publish_release().assert_exit_code(0);
        project
    }

    /// Installs `revision`, runs the binary and returns its stdout.
    fn install_and_run(&self, revision: &str, os: &str, architecture: &str) -> String {
        let (outcome, binary) = self.run_installer(revision, os, architecture);
        outcome.assert_exit_code(0);
        run_command(&mut Command::new(binary.unwrap()), b"").stdout.trim().to_owned()
    }
}

/// Serves the assets in `directory` behind one redirect, as GitHub does. Returns the server's URL.
fn serve_assets(directory: PathBuf) -> String {
    start_http_server(move |request| {
        let path = request[0].split(' ').nth(1).unwrap();
        match path.strip_prefix("/assets/").map(|asset| fs::read(directory.join(asset))) {
            None => (format!("302 Found\r\nLocation: /assets{path}"), Vec::new()),
            Some(Ok(body)) => ("200 OK".to_owned(), body),
            Some(Err(_)) => ("404 Not Found".to_owned(), Vec::new()),
        }
    })
}

#[test]
fn each_runner_gets_its_own_archive() {
    let project = Project::create_released();
    let runners = [("Linux", "X64"), ("Linux", "ARM64"), ("macOS", "X64"), ("macOS", "ARM64")];
    assert_eq!(runners.map(|(os, architecture)| project.install_and_run("v1", os, architecture)), TARGETS);
}

#[test]
fn an_archive_with_a_wrong_checksum_is_rejected() {
    let project = Project::create_released();
    let archive = |target| project.resolve_path(&format!("releases/v1.2.3/specgate-{target}.tar.gz"));
    let good = fs::read(archive(TARGETS[0])).unwrap();
    for bad in [&good[..good.len() / 2], &[], &fs::read(archive(TARGETS[1])).unwrap()] {
        fs::write(archive(TARGETS[0]), bad).unwrap();
        let (outcome, binary) = project.run_installer("v1", "Linux", "X64");
        outcome.assert_error("Refusing specgate-x86_64-unknown-linux-musl.tar.gz");
        assert_eq!(binary, None);
    }
}

#[test]
fn a_missing_archive_is_built_from_source() {
    let project = Project::create_released();
    fs::remove_dir_all(project.resolve_path("releases")).unwrap();
    assert_eq!(project.install_and_run("v1", "Linux", "X64"), "built from source");
}

#[test]
fn a_branch_is_built_from_source_though_its_version_was_released() {
    assert_eq!(Project::create_released().install_and_run("origin/main", "Linux", "X64"), "built from source");
}

#[test]
fn an_unsupported_runner_is_reported() {
    Project::new().run_installer("main", "Windows", "X64").0.assert_error("does not run on Windows X64");
}

#[test]
fn the_major_tag_moves_after_the_release_is_published() {
    let project = Project::new();
    run_git(&project.resolve_path("remote"), "tag v1 main");
    let commit = |name: &str| run_git(&project.resolve_path("remote"), &format!("rev-parse {name}"));
    project.publish_release().assert_exit_code(0);

    let earlier = fs::read_to_string(project.resolve_path("tags-when-published")).unwrap();
    assert_eq!(earlier, format!("{}\trefs/tags/v1\n{}\trefs/tags/v1.2.3\n", commit("v1^"), commit("v1.2.3")));
    assert_eq!(commit("v1"), commit("v1.2.3"));
    assert_eq!(commit("v1"), commit("main^"));
    assert_eq!(run_git(&project.resolve_path("source"), "status --short --branch"), "## main");
}

#[test]
fn a_failed_upload_does_not_move_the_major_tag() {
    let project = Project::new();
    write_executable(&project.resolve_path("bin/gh"), "#!/bin/sh\nexit 1\n");
    project.publish_release().assert_error("git push origin :refs/tags/v1.2.3");
    assert_eq!(run_git(&project.resolve_path("remote"), "tag"), "v1.2.3");
}

#[test]
fn a_version_is_released_once() {
    Project::create_released().publish_release().assert_error("v1.2.3 is already tagged");
}

#[test]
fn nothing_is_tagged_while_an_archive_is_missing() {
    let project = Project::new();
    fs::remove_file(project.resolve_path("dist/specgate-aarch64-apple-darwin.tar.gz")).unwrap();
    project.publish_release().assert_error("specgate-aarch64-apple-darwin.tar.gz is missing");
    assert_eq!(run_git(&project.resolve_path("remote"), "tag"), "");
}

#[test]
fn the_default_branch_reaches_the_release_tag_and_has_no_checksums() {
    let project = Project::create_released();
    let remote = project.resolve_path("remote");
    // This is how `pre-commit autoupdate` selects a revision.
    assert_eq!(run_git(&remote, "describe main --tags --abbrev=0 --match=*.*"), "v1.2.3");
    assert_eq!(run_git(&remote, "diff v1.2.3^ main"), "");
}

#[test]
fn a_protected_default_branch_gets_a_release_branch_to_merge() {
    let project = Project::new();
    write_executable(&project.resolve_path("remote/hooks/update"), "#!/bin/sh\n[ \"$1\" != refs/heads/main ]\n");
    project.publish_release().assert_error("Merge release/v1.2.3 into main");
    assert_eq!(run_git(&project.resolve_path("remote"), "diff v1 release/v1.2.3^"), "");
}

#[test]
fn the_pre_commit_hook_downloads_the_host_binary_once() {
    let project = Project::create_released();
    project.check_out("v1");
    for _ in 0..2 {
        let stdout = run_command(&mut project.create_download_command("pre-commit.sh"), b"").assert_success();
        assert!(stdout.starts_with(std::env::consts::ARCH), "{stdout}");
        let _ = fs::remove_dir_all(project.resolve_path("releases"));
    }
}

#[test]
fn the_action_gets_a_cache_key_that_follows_the_source() {
    let project = Project::create_released();
    let get_cache_key = || {
        let output = project.resolve_path("output");
        write_file(&output, "");
        let mut installer = project.create_download_command("install.sh");
        run_command(installer.args(["--action", "installed"]).env("GITHUB_OUTPUT", &output), b"").assert_success();
        read_step_outputs(&output).remove("cache-key")
    };
    project.check_out("v1");
    assert_eq!(get_cache_key(), None);
    project.check_out("origin/main");
    let mut keys = vec![get_cache_key().unwrap(), get_cache_key().unwrap()];
    for path in ["src/main.rs", "templates/report.txt", "Cargo.lock"] {
        write_file(&project.resolve_path("source").join(path), "edited");
        keys.push(get_cache_key().unwrap());
    }
    keys.dedup();
    assert_eq!(keys.len(), 4);
}
