//! Errors from the GitHub Action.

use std::path::PathBuf;

use miette::Diagnostic;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("the variable {0} is not set")]
    #[diagnostic(help("`specgate action` is run by the GitHub Action; anywhere else, run `specgate check`"))]
    NotInWorkflow(&'static str),

    #[error("the input `{name}` is `{value}`")]
    #[diagnostic(help("set it to {allowed}"))]
    Input { name: &'static str, value: String, allowed: &'static str },

    #[error("cannot read the event's payload at {path}")]
    Payload { path: PathBuf, source: std::io::Error },

    #[error("cannot tell which change the `{0}` event is about")]
    #[diagnostic(help(
        "run the Action on `pull_request`, or check the change out and set the input `base` to what it starts from"
    ))]
    UnknownChange(String),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Fetch(#[from] crate::git::FetchError),

    #[error("cannot write {path}")]
    Write { path: PathBuf, source: std::io::Error },
}
