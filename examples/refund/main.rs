//! Builds a small billing repository, applies a pull request that bends a test, and shows the gate's report.

use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};

fn main() -> Result<(), Box<dyn Error>> {
    let sides = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/refund");
    let repository = tempfile::tempdir()?;
    std::env::set_current_dir(&repository)?;

    git(&["init", "--quiet", "--initial-branch=main"])?;
    for (side, subject) in [("base", "Add partial refunds"), ("change", "Fix rounding in partial refunds")] {
        // The change holds only the files that it edits.
        git(&["--work-tree", &sides.join(side).to_string_lossy(), "add", "--ignore-removal", "."])?;
        git(&["-c", "user.name=example", "-c", "user.email=example@example.com", "commit", "--quiet", "-m", subject])?;
    }
    git(&["reset", "--quiet", "--hard"])?;

    let mut arguments = vec!["specgate", "check", "--base", "HEAD~1", "--mode", "block"];
    if !Command::new("python3").arg("--version").output().is_ok_and(|output| output.status.success()) {
        arguments.push("--no-examples");
    }
    let verdict = specgate::cli::run(arguments);
    if verdict == ExitCode::from(1) { Ok(()) } else { Err("the gate should have blocked this change".into()) }
}

fn git(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let status = Command::new("git").args(arguments).env("GIT_CONFIG_GLOBAL", "/dev/null").status()?;
    if status.success() { Ok(()) } else { Err(format!("git {} failed", arguments.join(" ")).into()) }
}
