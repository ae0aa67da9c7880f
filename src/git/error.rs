//! Errors from reading or writing a repository.

use std::path::PathBuf;

use gix::ObjectId;
use miette::Diagnostic;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("cannot open a git repository at {directory}")]
    #[diagnostic(help("run specgate inside a git checkout"))]
    NotARepository { directory: PathBuf, source: gix::Error },

    #[error("`{revision}` is not a commit of this repository")]
    #[diagnostic(help(
        "check the name, or fetch all branches with `{}`. If it should exist, run `git fsck` to check for corruption",
        format_fetch_command(*is_shallow)
    ))]
    UnknownRevision { revision: String, is_shallow: bool },

    #[error("cannot determine the default branch")]
    #[diagnostic(help(
        "pass `--base`, or set `base` in the policy. In a clone of one branch, run \
         `{} && git remote set-head origin --auto`",
        format_fetch_command(*is_shallow)
    ))]
    NoDefaultBranch { is_shallow: bool },

    #[error("{base} and {head} have no common ancestor in this {}", if *is_shallow { "shallow clone" } else { "repository" })]
    #[diagnostic(help(
        "fetch the history with `{}`, or pass `--base` an ancestor of head",
        format_fetch_command(*is_shallow)
    ))]
    NoMergeBase { base: ObjectId, head: ObjectId, is_shallow: bool },

    #[error("git object {id} ({description}) is missing")]
    #[diagnostic(help(
        "in a partial clone, run `git fetch --refetch --no-filter`; otherwise run `git fsck` to check for corruption"
    ))]
    MissingObject {
        id: ObjectId,
        description: String,
        #[source]
        fetch_error: Option<Box<dyn std::error::Error + Send + Sync>>,
    },

    #[error("git object {id} ({description}) does not match its hash")]
    #[diagnostic(help("the repository is corrupt; run `git fsck` to locate the corruption, or clone it again"))]
    CorruptObject { id: ObjectId, description: String },

    #[error("the change updates the submodule {path}, whose commit {id} is not in this checkout")]
    #[diagnostic(help(
        "run `git submodule update --init --recursive`, then `git fetch origin {id}` in the submodule; \
         in a workflow, give actions/checkout `submodules: recursive`"
    ))]
    MissingSubmoduleCommit { path: String, id: ObjectId },

    #[error("`git {subcommand}` failed: {message}")]
    Subprocess { subcommand: String, message: String },

    #[error("cannot run git")]
    #[diagnostic(help("install git, which specgate needs to fetch objects and to read a reftable"))]
    SpawnFailed(#[source] std::io::Error),

    #[error("{path} is larger than the limit of {mib} MiB for a file that specgate has to read")]
    #[diagnostic(help("split the file, or separate it from the specs and the tests that cite them"))]
    TooLarge { path: String, mib: u64 },

    #[error("cannot read {description}")]
    #[diagnostic(help("run `git fsck` to check the repository for corruption"))]
    Git { description: String, source: gix::Error },

    #[error("this repository has no working tree")]
    #[diagnostic(help("run specgate in a checkout, or specify a commit with `--head`"))]
    BareRepository,

    #[error("cannot read {path}")]
    Read { path: PathBuf, source: std::io::Error },

    #[error("cannot write {path}; the file is unchanged")]
    Write { path: String, source: std::io::Error },

    #[error("cannot lock the working tree at {path}")]
    Lock { path: PathBuf, source: std::io::Error },

    #[error("another program modified {0} after specgate read it; nothing was written to it")]
    #[diagnostic(help("run the command again"))]
    ConcurrentEdit(String),

    #[error("cannot edit {0}, which is outside the sparse checkout")]
    #[diagnostic(help(
        "run `git sparse-checkout add {}`, then run the command again",
        shlex::try_quote(Some(crate::util::paths::get_parent(_0)).filter(|it| !it.is_empty()).unwrap_or(_0)).unwrap_or_default()
    ))]
    OutsideSparseCheckout(String),

    #[error("{0:?} resolves to a path outside the working tree")]
    #[diagnostic(help("specgate edits only the repository's own files; replace the symlink, or specify another path"))]
    OutsideWorktree(String),
}

impl Error {
    pub(super) fn wrap_git_error(description: impl ToString) -> impl FnOnce(gix::Error) -> Self {
        move |source| Self::Git { description: description.to_string(), source }
    }

    pub(super) fn wrap_io_error(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Read { path: path.into(), source }
    }
}

/// Returns the shell command that fetches all branches with their history, even into a single-branch clone.
fn format_fetch_command(is_shallow: bool) -> String {
    let option = if is_shallow { " --unshallow" } else { "" };
    format!("git remote set-branches origin '*' && git fetch{option} origin")
}
