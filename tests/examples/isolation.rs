//! Tests the isolation of examples: environment variables, network access, file writes and child processes.

use std::io::{ErrorKind, Read};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use crate::support::{self, Repo};
use crate::{NODE_EXAMPLE, PYTHON_EXAMPLE, assert_example_broken, assert_output_changed, create_project};

#[test]
fn tokens_are_not_passed_to_examples_or_prepare() {
    let repo = create_project(
        "prepare-env \"REGISTRY_LOGIN\"\nrun {\nprepare \"env > seen.txt\"\n}",
        &[PYTHON_EXAMPLE, NODE_EXAMPLE, "run: [env]", "run: [cat, seen.txt]"],
        &[
            ("refunds.py", "import os\ndef refund(days): return os.environ\n"),
            ("refunds.mjs", "export const refund = () => ({ ...process.env });\n"),
        ],
    );
    let mut command = repo.create_specgate_command();
    command.envs([("GITHUB_TOKEN", "hidden"), ("GITHUB_ENV", "hidden"), ("ANY_NAME", "hidden")]);
    command.envs([("PIP_INDEX_URL", "https://user:hidden@registry.example"), ("REGISTRY_LOGIN", "granted")]);
    let output = support::run_command(command.args(["examples", "--format", "json"]), b"").assert_success();
    assert!(!output.contains("hidden"), "{output}");
    assert_eq!((output.matches("PYTHONHASHSEED").count(), output.matches("granted").count()), (4, 1), "{output}");
}

#[test]
fn a_change_cannot_grant_itself_access_to_a_secret() {
    let repo = create_project("", &["run: [sh, built.sh]"], &[]);
    let settings = "examples {\nprepare-env \"SECRET\"\nrun {\nprepare \"test -z $SECRET && touch built.sh\"\n}";
    repo.replace_text("specgate.kdl", "examples {", settings);
    support::run_command(repo.create_specgate_command().env("SECRET", "hidden").args(["check", "--base", "main"]), b"")
        .assert_success();
}

#[test]
fn network_access_fails_an_example_that_catches_the_error() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let python = format!(
        "import http.client\ndef refund(days):\n    try: http.client.HTTPConnection('{address}').connect()\n    finally: return 1\n"
    );
    let node = format!("export const refund = () => fetch('http://{address}').then(() => 1, () => 1);\n");
    for (example, file) in [(PYTHON_EXAMPLE, ("refunds.py", &*python)), (NODE_EXAMPLE, ("refunds.mjs", &*node))] {
        let run = create_project("", &[example], &[file]).run_specgate("check --base main");
        assert_example_broken(run, &format!("tried to use the network ({address})"));
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn the_checkout_is_not_modified() {
    let python = "import os\ndef refund(days):\n    open('new.txt', 'w')\n    os.remove('billing.md')\n    return 1\n";
    let repo =
        create_project("python {\nprepare \"touch prepared.txt\"\n}", &[PYTHON_EXAMPLE], &[("refunds.py", python)]);
    repo.replace_text("refunds.py", "return 1", "return 2");
    let before = support::read_files_recursively(&repo.resolve_path(""));
    assert_output_changed(&repo, "1 -> 2");
    assert_eq!(support::read_files_recursively(&repo.resolve_path("")), before);
}

/// Creates an example that never returns. Its child process stays connected to the returned listener until it exits.
fn create_hanging_example(timeout: u32) -> (Repo, UnixListener, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("socket");
    let child =
        format!("import socket, time\ns = socket.socket(socket.AF_UNIX)\ns.connect({path:?})\ntime.sleep(300)\n");
    let parent = "import subprocess, sys\ndef refund(days): subprocess.run([sys.executable, 'child.py'])\n";
    let repo = create_project(
        &format!("timeout {timeout}"),
        &[PYTHON_EXAMPLE],
        &[("refunds.py", parent), ("child.py", &child)],
    );
    (repo, UnixListener::bind(path).unwrap(), directory)
}

#[track_caller]
fn assert_disconnects(mut child: std::os::unix::net::UnixStream) {
    child.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    assert_eq!(child.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_timeout_kills_the_child_processes_of_an_example() {
    let (repo, listener, _directory) = create_hanging_example(5);
    assert_example_broken(repo.run_specgate("check --base main"), "exceeded its timeout of 5 s");
    listener.set_nonblocking(true).unwrap();
    assert_disconnects(listener.accept().unwrap().0);
}

#[test]
fn sigint_kills_the_examples_and_removes_the_workspaces() {
    let (repo, listener, _directory) = create_hanging_example(200);
    let temp_directory = tempfile::tempdir().unwrap();
    let mut specgate =
        repo.create_specgate_command().env("TMPDIR", temp_directory.path()).arg("examples").spawn().unwrap();
    let (child, _) = listener.accept().unwrap();
    assert_eq!(temp_directory.path().read_dir().unwrap().count(), 1);

    crate::run_shell(&repo, &format!("kill -INT {}", specgate.id()));
    assert_eq!(specgate.wait().unwrap().signal(), Some(2));
    assert_eq!(temp_directory.path().read_dir().unwrap().count(), 0);
    assert_disconnects(child);
}

#[test]
fn no_process_of_an_example_outlives_sigkill() {
    let (repo, listener, _directory) = create_hanging_example(200);
    let temp_directory = tempfile::tempdir().unwrap();
    let mut specgate =
        repo.create_specgate_command().env("TMPDIR", temp_directory.path()).arg("examples").spawn().unwrap();
    let (child, _) = listener.accept().unwrap();
    specgate.kill().unwrap();
    specgate.wait().unwrap();
    assert_disconnects(child);
}
