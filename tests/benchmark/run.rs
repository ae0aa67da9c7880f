//! Benchmarks each command against git on generated repositories, at two sizes that differ by a factor of ten.
//!
//! `cargo bench` runs all workloads, and `cargo bench -- hook` those whose name contains `hook`.
//! Set `SPECGATE` to the path of another binary to benchmark it.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, and stops at any error")]

mod languages;
mod regression;
#[path = "../support/mod.rs"]
mod support;
mod workloads;

use std::process::{Command, Stdio};
use std::time::Instant;

use support::Repo;
use workloads::{Commits, WORKLOADS, Workload};

const RUN_COUNT: usize = 7;

fn main() {
    let filter = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    println!("| Workload | Size | Time | Against | Its time | Ratio | Growth from a tenth the size |");
    println!("|---|--:|--:|---|--:|--:|--:|");
    for workload in WORKLOADS.iter().filter(|workload| workload.name.contains(&filter)) {
        let [(small, _), (specgate, git)] =
            [workload.size / 10, workload.size].map(|size| measure_workload(workload, size));
        let Workload { name, size, git_command: reference, .. } = workload;
        let (ratio, growth) = (specgate / git, specgate / small);
        println!("| {name} | {size} | {specgate:.0} ms | `git {reference}` | {git:.0} ms | {ratio:.1} | {growth:.1} |");
    }
    if regression::NAME.contains(&filter) {
        println!("{}", regression::measure_regression_run());
    }
}

/// Returns the median times of specgate and git in milliseconds, from interleaved runs.
fn measure_workload(workload: &Workload, size: usize) -> (f64, f64) {
    let repo = create_repository(&(workload.commits)(size));
    if let Some((path, old, new)) = workload.edit {
        repo.run_git(&["reset", "--quiet", "--hard"]);
        // Git rereads files whose modification time equals the index's, which is not typical of a real checkout.
        std::thread::sleep(std::time::Duration::from_secs(2));
        repo.run_git(&["update-index", "--really-refresh", "--force-write-index"]);
        repo.replace_text(path, old, new);
    }
    let (mut specgate, mut git) = (repo.create_command(&get_binary()), repo.create_command("git"));
    specgate.args(workload.command.split(' '));
    git.args(workload.git_command.split(' '));
    let outcome = support::run_command(&mut specgate, b"{}");
    let output = outcome.stdout + &outcome.stderr;
    assert!(
        output.contains(workload.expected_output),
        "{} should say {}, and said:\n{output}",
        workload.name,
        workload.expected_output
    );
    let (specgate, git): (Vec<_>, Vec<_>) =
        (0..RUN_COUNT).map(|_| (measure_milliseconds(&mut specgate), measure_milliseconds(&mut git))).unzip();
    (compute_median(specgate), compute_median(git))
}

/// Creates a packed repository with one commit for each list of changes in `commits`.
fn create_repository(commits: &Commits) -> Repo {
    let mut stream = String::new();
    for changes in commits {
        stream += "commit refs/heads/main\ncommitter example <example@example.com> 1790000000 +0000\ndata 6\nChange\n";
        for (path, text) in changes {
            stream += &match text {
                Some(text) => format!("M 644 inline {path}\ndata {}\n{text}\n", text.len()),
                None => format!("D {path}\n"),
            };
        }
    }
    let repo = Repo::new();
    support::run_command(repo.create_command("git").args(["fast-import", "--quiet"]), stream.as_bytes())
        .assert_success();
    repo.run_git(&["repack", "-adfq"]);
    repo
}

fn get_binary() -> String {
    std::env::var("SPECGATE").unwrap_or_else(|_| env!("CARGO_BIN_EXE_specgate").into())
}

fn measure_milliseconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    start.elapsed().as_secs_f64() * 1000.0
}

fn compute_median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
