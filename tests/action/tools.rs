//! Helpers shared by the Action tests.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::{create_command, run_command};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const SPECGATE: &str = env!("CARGO_BIN_EXE_specgate");

/// Returns the static build that .ci/run sets in `RELEASE_BINARY`, or else the binary under test.
pub fn get_release_binary() -> PathBuf {
    std::env::var_os("RELEASE_BINARY").unwrap_or(SPECGATE.into()).into()
}

pub fn run_git(directory: &Path, arguments: &str) -> String {
    run_command(create_command("git", directory).args(arguments.split(' ')), b"").assert_success().trim().to_owned()
}

pub fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn write_executable(path: &Path, text: &str) {
    write_file(path, text);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Starts an HTTP server on loopback and returns its URL. `handler` maps the request's header lines to a status with
/// headers, and a body.
pub fn start_http_server(handler: impl Fn(&[String]) -> (String, Vec<u8>) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let (status, body) = handler(&lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>());
            write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

/// Parses a step's outputs from its `GITHUB_OUTPUT` file.
pub fn read_step_outputs(file: &Path) -> BTreeMap<String, String> {
    let pair = |line: &str| line.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).unwrap();
    fs::read_to_string(file).unwrap().lines().map(pair).collect()
}

#[track_caller]
pub fn assert_not_contains(text: &str, substring: &str) {
    assert!(!text.contains(substring), "{substring:?} in:\n{text}");
}
