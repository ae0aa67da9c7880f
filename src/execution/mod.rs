//! Writes a revision to a temporary directory, installs its dependencies and runs processes in it. Examples and test
//! runs share this module. It provides repeatability and cleanup, not a sandbox.

pub mod dependencies;
pub mod environment;
pub mod prepare;
pub mod process;
mod revision_files;
pub mod runner;
pub mod temp_root;
pub mod test_driver;
pub mod toolchain;
pub mod workspace;

use std::io;

use miette::Diagnostic;

use crate::git;

/// Called with the number of completed runs and the number of runs planned so far.
pub type ProgressCallback = fn(usize, usize);

/// An error that aborts the check. A failure of the project's own code is a [`process::ProcessError`].
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Repo(#[from] git::Error),

    #[error("cannot run the project's code in a temporary directory")]
    #[diagnostic(help(
        "check that TMPDIR is writable and has free space, or pass `--no-examples` and `--no-regression`"
    ))]
    Io(#[from] io::Error),
}
