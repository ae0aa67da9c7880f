//! Fetches the commits and objects that a shallow or partial CI checkout lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use miette::Diagnostic;

use super::subprocess::{self, FETCH_ARGUMENTS};

/// The number of commits to add to a shallow history on each attempt.
const DEEPEN_STEPS: [u32; 5] = [16, 128, 1024, 8192, 1_000_000];

/// Reads the token from the environment, so that it is never on a command line or on disk.
const CREDENTIAL_HELPER: &str = r#"!f() { echo username=x-access-token; echo "password=$SPECGATE_TOKEN"; }; f"#;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("there is no git checkout here")]
    #[diagnostic(help(
        "run actions/checkout first, with git 2.18 or later installed, and point `working-directory` at its `path`"
    ))]
    NoCheckout(#[source] Box<dyn std::error::Error + Send + Sync>),

    #[error("`{0}` is not a commit of the checkout or of its remote")]
    #[diagnostic(help("set the input `base` to a branch, a tag or a full commit ID"))]
    UnknownRevision(String),

    #[error("{base} and {head} have no common ancestor")]
    #[diagnostic(help("set the input `base` to a commit that head descends from"))]
    NoMergeBase { base: String, head: String },

    #[error(transparent)]
    #[diagnostic(help("the job needs the permission `contents: read`, or an input `token` that has it"))]
    Git(#[from] super::Error),
}

/// Fetches from `origin` into the repository that contains the current directory.
pub struct Fetcher {
    /// The server URL and a token. Git sends the token only to that server, and only when it requests
    /// authentication.
    credentials: Option<(String, String)>,
}

impl Fetcher {
    pub fn open(credentials: Option<(String, String)>) -> Result<Self, Error> {
        let fetcher = Self { credentials };
        fetcher.run_git(&["rev-parse", "--git-dir"]).map_err(|cause| Error::NoCheckout(Box::new(cause)))?;
        Ok(fetcher)
    }

    /// Resolves `revision` to a commit ID, fetching the commit if the checkout lacks it.
    pub fn resolve_commit(&self, revision: &str) -> Result<String, Error> {
        let (name, ancestry_suffix) = revision.split_at(revision.find(['~', '^']).unwrap_or(revision.len()));
        let tip = match self.find_local_commit(name) {
            Some(tip) => tip,
            None => self.fetch_commit(name)?,
        };
        self.deepen_until(&[&tip], || Ok(self.find_local_commit(&format!("{tip}{ancestry_suffix}"))))?
            .ok_or_else(|| Error::UnknownRevision(revision.to_owned()))
    }

    /// Fetches, in one request, those revisions that are IDs of commits that the checkout lacks.
    pub fn fetch_missing_commits(&self, revisions: &[&str]) -> Result<(), Error> {
        let is_missing = |id: &&str| is_commit_id(id) && self.find_local_commit(id).is_none();
        let missing: Vec<_> = revisions.iter().copied().filter(is_missing).collect();
        if missing.is_empty() {
            return Ok(());
        }
        // A depth would make a full clone shallow.
        let depth: &[&str] = if self.read_shallow_commits()?.is_empty() { &[] } else { &["--depth=1"] };
        self.run_fetch(depth, &missing)
    }

    /// Returns the parent IDs recorded in `commit`, whether or not the checkout contains them.
    pub fn read_parents(&self, commit: &str) -> Result<Vec<String>, Error> {
        let object = self.run_git(&["cat-file", "commit", commit])?;
        let header = object.lines().take_while(|line| !line.is_empty());
        Ok(header.filter_map(|line| line.strip_prefix("parent ")).map(String::from).collect())
    }

    /// Fetches the history from `base` and `head` to their merge base.
    pub fn fetch_merge_base(&self, base: &str, head: &str) -> Result<(), Error> {
        if base == head || self.read_parents(head)?.iter().any(|parent| parent == base) {
            return Ok(());
        }
        let find_complete_history = || {
            let Ok(merge_base) = self.run_git(&["merge-base", base, head]) else { return Ok(None) };
            // A shallow boundary between the tips and this merge base could hide a more recent merge base.
            let unmerged_commits = self.run_git(&["rev-list", base, head, "--not", &merge_base, "--"])?;
            let shallow_boundary = self.read_shallow_commits()?;
            Ok(unmerged_commits.lines().all(|commit| !shallow_boundary.contains(commit)).then_some(()))
        };
        self.deepen_until(&[base, head], find_complete_history)?
            .ok_or_else(|| Error::NoMergeBase { base: base.to_owned(), head: head.to_owned() })
    }

    /// Fetches the trees and blobs of the compared commits that a partial clone omitted.
    pub fn fetch_missing_objects(&self, base: &str, head: &str, tip: &str) -> Result<(), Error> {
        if self.run_git(&["config", "remote.origin.promisor"]).is_err() {
            return Ok(());
        }
        let merge_base = self.run_git(&["merge-base", base, head]).unwrap_or_else(|_| base.to_owned());
        // The blobs of a missing tree are discovered only in the second iteration.
        for _ in 0..2 {
            let list = ["rev-list", "--objects", "--quiet", "--no-walk", "--missing=print"];
            let missing = self.run_git(&[&list[..], &[base, head, tip, &merge_base, "--"]].concat())?.replace('?', "");
            if missing.is_empty() {
                break;
            }
            subprocess::fetch_objects(self.create_git_command(), "origin", &missing)?;
        }
        Ok(())
    }

    /// Fetches both commits of each checked-out submodule that differs between `base` and `head`.
    pub fn fetch_submodule_commits(&self, base: &str, head: &str) -> Result<(), Error> {
        let root = self.run_git(&["rev-parse", "--show-toplevel"])?;
        if !Path::new(&root).join(".gitmodules").exists() {
            return Ok(());
        }
        let merge_base = self.run_git(&["merge-base", base, head]).unwrap_or_else(|_| base.to_owned());
        let changes = self.run_git(&["diff-tree", "-r", "-z", &merge_base, head])?;
        let fields: Vec<_> = changes.split('\0').collect();
        for [header, path] in fields.as_chunks().0 {
            let directory = format!("{root}/{path}");
            let [":160000", "160000", old, new, _] = header.split(' ').collect::<Vec<_>>()[..] else { continue };
            let is_missing = |id: &&str| self.run_git(&["-C", &directory, "cat-file", "-e", id]).is_err();
            for id in [old, new].into_iter().filter(|_| Path::new(&directory).join(".git").exists()).filter(is_missing)
            {
                // The check fails later if a test needs a commit that cannot be fetched.
                let _ = self.run_git(&[&["-C", &directory], &FETCH_ARGUMENTS[..], &["--", "origin", id]].concat());
            }
        }
        Ok(())
    }

    /// Resolves `revision` without fetching. `--missing` prevents a partial clone from lazily fetching the commit
    /// and all its history.
    fn find_local_commit(&self, revision: &str) -> Option<String> {
        let output =
            self.run_git(&["rev-list", "--no-walk", "--missing=allow-any", "--end-of-options", revision, "--"]);
        output.ok().filter(|commit| is_commit_id(commit) && !revision.contains(".."))
    }

    fn fetch_commit(&self, name: &str) -> Result<String, Error> {
        let id = if is_commit_id(name) { name.to_owned() } else { self.resolve_remote_ref(name)? };
        self.fetch_missing_commits(&[&id])?;
        self.find_local_commit(&id).ok_or_else(|| Error::UnknownRevision(name.to_owned()))
    }

    fn resolve_remote_ref(&self, name: &str) -> Result<String, Error> {
        let branch = format!("refs/heads/{}", name.strip_prefix("origin/").unwrap_or(name));
        let candidates = [name, &branch, &format!("refs/tags/{name}")];
        let refs = self.run_git(&[&["ls-remote", "--", "origin"], &candidates[..]].concat())?;
        let find_id = |ref_name: &&str| refs.lines().find_map(|line| line.strip_suffix(ref_name)?.strip_suffix('\t'));
        candidates.iter().find_map(find_id).map(String::from).ok_or_else(|| Error::UnknownRevision(name.to_owned()))
    }

    /// Deepens the shallow history of `tips` until `probe` returns a value or the history is complete.
    fn deepen_until<T>(&self, tips: &[&str], probe: impl Fn() -> Result<Option<T>, Error>) -> Result<Option<T>, Error> {
        for commit_count in DEEPEN_STEPS {
            match probe()? {
                None if !self.read_shallow_commits()?.is_empty() => {
                    self.run_fetch(&[&format!("--deepen={commit_count}")], tips)?;
                }
                outcome => return Ok(outcome),
            }
        }
        probe()
    }

    /// Returns the IDs of the commits at the shallow boundary, whose parents were not fetched.
    fn read_shallow_commits(&self) -> Result<HashSet<String>, Error> {
        let file = PathBuf::from(self.run_git(&["rev-parse", "--git-path", "shallow"])?);
        let list = if file.exists() { std::fs::read_to_string(&file) } else { Ok(String::new()) };
        let list = list.map_err(super::Error::wrap_io_error(file))?;
        Ok(list.lines().map(String::from).collect())
    }

    fn run_fetch(&self, options: &[&str], ids: &[&str]) -> Result<(), Error> {
        self.run_git(&[&FETCH_ARGUMENTS, options, &["--", "origin"], ids].concat()).map(drop)
    }

    fn run_git(&self, args: &[&str]) -> Result<String, Error> {
        Ok(subprocess::run_command(self.create_git_command().args(args), args[0])?)
    }

    fn create_git_command(&self) -> Command {
        let mut git = Command::new("git");
        // In a container job another user owns the checkout, and the checkout step's `safe.directory` does not
        // persist.
        git.args(["-c", "safe.directory=*"]);
        if let Some((server, token)) = &self.credentials {
            // The empty value drops other helpers, which would store the token.
            for helper in ["", CREDENTIAL_HELPER] {
                git.arg("-c").arg(format!("credential.{server}.helper={helper}"));
            }
            git.env("SPECGATE_TOKEN", token);
        }
        git
    }
}

fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
