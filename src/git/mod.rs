//! Reads revisions, history, trees and the working tree in process, and runs git only for what gix cannot do.

mod diff;
mod error;
mod fetcher;
mod history;
mod lfs;
mod locked_file;
mod references;
mod store;
mod subprocess;
mod tree;
mod worktree;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
pub use gix::ObjectId;

pub use self::diff::{ChangedPath, Diff};
pub use self::error::Error;
pub use self::fetcher::{Error as FetchError, Fetcher};
pub use self::history::{History, HistoryBounds};
pub use self::locked_file::LockedFile;
pub use self::references::ReflogEntry;
use self::store::{MAX_OBJECT_BYTES, ObjectStore};
pub use self::tree::{Entry, Kind, Tree};

#[derive(Clone)]
pub struct Repository {
    store: Arc<ObjectStore>,
    uses_reftable: bool,
    write_lock: Arc<Mutex<Option<File>>>,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: ObjectId,
    /// The recorded parent IDs. A shallow clone may not contain these commits.
    pub parents: Vec<ObjectId>,
    pub time: DateTime<Utc>,
    pub subject: String,
    tree_id: ObjectId,
}

impl Repository {
    /// Opens the repository that contains `directory`, honouring the environment variables that git sets for hooks.
    pub fn discover(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory = canonicalize_path(directory.as_ref())?;
        let git = gix::ThreadSafeRepository::discover_with_environment_overrides_opts(
            &directory,
            Default::default(),
            configure_open_options,
        );
        git.map(Self::new).map_err(|source| Error::NotARepository { directory, source })
    }

    /// Opens the repository that contains `directory`, ignoring git's environment variables.
    pub fn discover_ignoring_env(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let directory = canonicalize_path(directory.as_ref())?;
        let git = gix::ThreadSafeRepository::discover_opts(&directory, Default::default(), configure_open_options);
        git.map(Self::new).map_err(|source| Error::NotARepository { directory, source })
    }

    fn new(git: gix::ThreadSafeRepository) -> Self {
        let store = Arc::new(ObjectStore::new(git));
        let reference_format = store.with_repository(|git| git.config_snapshot().string("extensions.refStorage"));
        Self { store, uses_reftable: reference_format.is_some_and(|it| it == "reftable"), write_lock: Arc::default() }
    }

    /// Opens the submodule that is checked out at `directory`, if there is one.
    fn open_submodule(directory: &Path) -> Option<Self> {
        directory.join(".git").exists().then(|| Self::discover_ignoring_env(directory).ok())?
    }

    /// Returns the git directory of this working tree, which a linked worktree does not share.
    pub fn get_git_directory(&self) -> PathBuf {
        self.store.with_repository(|git| git.git_dir().to_owned())
    }

    /// Returns `true` for a shallow clone. It only selects the advice in an error, so a failure counts as `false`.
    pub fn is_shallow(&self) -> bool {
        self.store.with_repository(|git| git.is_shallow().unwrap_or_default())
    }

    pub fn get_worktree_root(&self) -> Result<PathBuf, Error> {
        self.store.with_repository(|git| git.workdir().map(PathBuf::from)).ok_or(Error::BareRepository)
    }

    /// Returns the path of `file` relative to the repository root, or `None` if it is outside. `file` need not
    /// exist.
    pub fn to_relative_path(&self, file: &Path) -> Result<Option<String>, Error> {
        let (current_directory, root) =
            (canonicalize_path(Path::new("."))?, canonicalize_path(&self.get_worktree_root()?)?);
        let file = gix::path::normalize(current_directory.join(file).into(), &current_directory);
        Ok(file.and_then(|file| Some(file.strip_prefix(root).ok()?.to_str()?.to_owned())))
    }

    pub fn find_merge_base(&self, base: ObjectId, head: ObjectId) -> Result<ObjectId, Error> {
        // This shortcut is also required when a shallow clone has fetched the parent of `head` separately.
        if base == head || self.read_commit(head)?.parents.contains(&base) {
            return Ok(base);
        }
        self.store.with_repository(|git| {
            match git.merge_base(base, head).map_err(Error::wrap_git_error("the history"))? {
                Some(ancestor) => Ok(ancestor.detach()),
                None => Err(Error::NoMergeBase { base, head, is_shallow: self.is_shallow() }),
            }
        })
    }

    /// Returns `true` if the object database has `id`. An unreadable database is an error, not a missing object.
    fn contains(&self, id: ObjectId) -> Result<bool, Error> {
        self.store.with_repository(|git| git.has_object(id)).map_err(Error::wrap_git_error(format!("git object {id}")))
    }

    pub fn read_commit(&self, id: ObjectId) -> Result<Commit, Error> {
        let data = self.store.read_object(id, "a commit")?;
        let commit = gix::objs::CommitRef::from_bytes(&data, id.kind())
            .map_err(Error::wrap_git_error(format!("commit {id}")))?;
        let seconds = commit.time().map_or(0, |time| time.seconds);
        Ok(Commit {
            id,
            parents: commit.parents().collect(),
            time: DateTime::from_timestamp(seconds, 0).unwrap_or_default(),
            subject: commit.message_summary().to_string(),
            tree_id: commit.tree(),
        })
    }

    /// Returns the file tree of `commit`.
    pub fn read_tree(&self, commit: ObjectId) -> Result<Tree, Error> {
        Ok(Tree::new(self.store.clone(), self.read_commit(commit)?.tree_id, None))
    }

    /// Returns the file tree of the first parent of `commit`, or an empty tree if it is a root commit.
    pub fn read_parent_tree(&self, commit: &Commit) -> Result<Tree, Error> {
        match commit.parents.first() {
            Some(&parent) => self.read_tree(parent),
            None => Ok(Tree::new(self.store.clone(), ObjectId::empty_tree(commit.id.kind()), None)),
        }
    }

    /// Returns a tree of the staged, unstaged and untracked files on disk, excluding ignored files.
    pub fn scan_working_tree(&self) -> Result<Tree, Error> {
        worktree::scan_worktree(&self.store)
    }
}

fn canonicalize_path(directory: &Path) -> Result<PathBuf, Error> {
    directory.canonicalize().map_err(Error::wrap_io_error(directory))
}

/// Overrides the allocation limit, which gix lowers for a checkout that another user owns (as in a container), and
/// makes every missing object trigger a rescan, so that a pack that was just fetched is found.
fn configure_open_options(options: gix::open::Options, _: gix::sec::Trust) -> gix::open::Options {
    options.config_overrides([
        format!("gitoxide.objects.allocLimit={MAX_OBJECT_BYTES}"),
        "gitoxide.objects.refreshAfter=0".into(),
    ])
}
