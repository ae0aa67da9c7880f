//! The errors of the subcommands.

use miette::Diagnostic;

use crate::spec::WaiverError;
use crate::{git, policy};

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("no clause has the ID {id:?}{}", nearest.as_ref().map(|id| format!("; did you mean {id:?}?")).unwrap_or_default())]
    #[diagnostic(help("`specgate coverage` lists the clauses"))]
    UnknownClause { id: String, nearest: Option<String> },

    #[error("{0:?} has no open waiver to settle")]
    #[diagnostic(help("to add one that is already settled, also pass `--reason`"))]
    NoOpenWaiver(String),

    #[error("`--settled` is {0:?}, which is a placeholder and settles nothing")]
    #[diagnostic(help("say why the clause already holds, or omit `--settled` to keep the waiver open"))]
    Placeholder(String),

    #[error("the waiver at {path}:{line} also lists {other:?}, which would be settled too")]
    #[diagnostic(help("pass every clause of that waiver, or split the block into two waivers"))]
    PartlySettled { path: String, line: u32, other: String },

    #[error("CODEOWNERS names no owner for {0:?}")]
    #[diagnostic(help("pass `--owner` with the user or team that will end the waiver"))]
    NoOwner(String),

    #[error("no branch is checked out, so the waiver has nothing to name as its `pr`")]
    #[diagnostic(help("pass the pull request's number with `--pr`"))]
    NoBranch,

    #[error("the waiver would be invalid: {}", crate::util::text::escape_control_characters(&.0.to_string()))]
    #[diagnostic(help("`--days` sets the expiry, and `--agent-run` and `--field KEY=VALUE` set other fields"))]
    InvalidWaiver(WaiverError),

    #[error("the waiver cannot be written at {path}:{line} without changing the surrounding clauses")]
    #[diagnostic(help("look for an unclosed code block or comment there, or edit the waiver manually"))]
    Unwritable { path: String, line: usize },

    #[error("{0} is encoded as UTF-16, which specgate reads but does not write")]
    #[diagnostic(help("convert it to UTF-8"))]
    Utf16(String),

    #[error("the section on specgate in {0} is missing one of its two marker comments")]
    #[diagnostic(help("delete the rest of the section, and run the command again"))]
    MissingSectionMarker(String),

    #[error("the policy has no area {0:?} that comes from another repository")]
    #[diagnostic(help("add `area {0:?} {{ from \"owner/repository\"; spec \"path/to/copy.md\"; }}` to specgate.kdl"))]
    AreaNotVendored(String),

    #[error("the last commit of that checkout has no clause of its own in the area {0:?}")]
    #[diagnostic(help("pass the path of a checkout of {1}, in which the specs and the policy are committed"))]
    AreaNotInUpstream(String, String),

    #[error("{0} contains text that `specgate sync` did not write")]
    #[diagnostic(help("move or delete the file, or name another as the area's `spec`"))]
    UnmanagedFile(String),

    #[error("{0} contains a waiver or an example, which a sync would erase")]
    #[diagnostic(help("move it to {1}"))]
    BlockInVendoredSpec(String, String),

    #[error("{0} is not an existing Markdown file")]
    #[diagnostic(help("pass the path of a spec, relative to the current directory"))]
    NotMarkdown(String),

    #[error("{path} has no heading {heading:?}")]
    #[diagnostic(help("pass a heading's section number or its full title"))]
    UnknownHeading { path: String, heading: String },

    #[error("the configuration does not list {path} as a spec of the area {area:?}")]
    #[diagnostic(help("add the path to that area in specgate.kdl or specs/index.json, or pass another `--area`"))]
    UnlistedSpec { path: String, area: String },

    #[error("{0} is a copy of clauses that {1} owns")]
    #[diagnostic(help("mark the spec in that repository, then run `specgate sync`"))]
    VendoredSpec(String, String),

    #[error("cannot edit {path}: {reason}")]
    #[diagnostic(help("correct the file, and run the command again"))]
    InvalidSettings { path: String, reason: String },

    #[error("no test matches {0:?}")]
    #[diagnostic(help("pass a path, a full name, or PATH::NAME; `*` is a wildcard, as in '*refund*'"))]
    NoMatchingTest(String),

    #[error("a comment cannot tag only the selected tests, because of {name:?} in {path}; no file was changed")]
    #[diagnostic(help(
        "tests that are inherited, generated in a loop or written on one line share a tag: select them all, \
         or add the tag manually"
    ))]
    UntaggableTest { path: String, name: String },

    #[error(transparent)]
    #[diagnostic(transparent)]
    Repo(#[from] git::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Policy(#[from] policy::Error),
}
