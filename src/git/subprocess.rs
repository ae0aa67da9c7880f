//! Runs the git executable, for what gix cannot do: fetching, and reading a reftable.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use super::Error;

/// The `fetch` subcommand, with options that limit it to the requested objects.
pub(super) const FETCH_ARGUMENTS: [&str; 5] =
    ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"];

/// Runs `git` and returns its trimmed stdout. `subcommand` identifies it in error messages.
pub(super) fn run_command(git: &mut Command, subcommand: &str) -> Result<String, Error> {
    let output = git.env("GIT_TERMINAL_PROMPT", "0").output().map_err(Error::SpawnFailed)?;
    let decode = |bytes| String::from_utf8_lossy(bytes).trim_end().to_owned();
    if output.status.success() {
        Ok(decode(&output.stdout))
    } else {
        Err(Error::Subprocess { subcommand: subcommand.to_owned(), message: decode(&output.stderr) })
    }
}

/// Fetches the trees and blobs `ids`, one per line, from the promisor `remote` of a partial clone.
pub(super) fn fetch_objects(mut git: Command, remote: &str, ids: &str) -> Result<(), Error> {
    let write_list = || {
        let mut file = tempfile::tempfile()?;
        writeln!(file, "{ids}").and_then(|()| file.rewind()).map(|()| Stdio::from(file))
    };
    // Disable negotiation: the server omits the objects of commits that the client reports having.
    git.args(["-c", "fetch.negotiationAlgorithm=noop"]).args(FETCH_ARGUMENTS);
    git.args(["--filter=blob:none", "--no-write-fetch-head", "--stdin", "--", remote]);
    run_command(git.stdin(write_list().map_err(Error::SpawnFailed)?), "fetch").map(drop)
}
