//! Resolves revisions and reads references. gix cannot read a reftable, so git is run for such a repository.

use gix::ObjectId;

use super::{Error, Repository};

const REMOTE_HEAD: &str = "refs/remotes/origin/HEAD";

/// One update of HEAD.
pub struct ReflogEntry {
    pub id: ObjectId,
    pub unix_seconds: i64,
    pub message: String,
}

impl Repository {
    /// Resolves `revision` (a branch, tag, ID or expression such as `HEAD~2`) to a commit ID.
    pub fn resolve_revision(&self, revision: &str) -> Result<ObjectId, Error> {
        let id = if self.uses_reftable {
            let verify = |revision: &str| self.query_git(&["rev-parse", "--verify", "--end-of-options", revision]);
            // Two steps, because a suffix would become part of a `:/pattern` revision.
            let commit = verify(revision)?.map(|object| verify(&format!("{object}^{{commit}}"))).transpose()?;
            commit.flatten().and_then(|id| id.parse().ok())
        } else {
            self.store.with_repository(|git| {
                Some(git.rev_parse_single(revision).ok()?.object().ok()?.peel_to_commit().ok()?.id)
            })
        };
        id.ok_or_else(|| Error::UnknownRevision { revision: revision.to_owned(), is_shallow: self.is_shallow() })
    }

    /// Returns the name of the default branch, preferring the remote-tracking branch.
    pub fn find_default_branch(&self) -> Result<Option<String>, Error> {
        if let Some(remote_default) = self.read_symbolic_reference(REMOTE_HEAD)?
            && self.has_reference(&format!("refs/remotes/{remote_default}"))?
        {
            return Ok(Some(remote_default));
        }
        let configured = self.store.with_repository(|git| git.config_snapshot().string("init.defaultBranch"));
        let configured = configured.map(|name| name.to_string());
        self.find_branch(&Vec::from_iter(["main", "master"].into_iter().chain(configured.as_deref()).chain(["trunk"])))
    }

    /// Returns the first of `names` that is a branch of `origin` (as `origin/NAME`), or else the first that is a
    /// local branch, or else the first that is a remote-tracking branch such as `upstream/main`.
    pub fn find_branch(&self, names: &[&str]) -> Result<Option<String>, Error> {
        for (namespace, remote) in [("remotes", "origin/"), ("heads", ""), ("remotes", "")] {
            for name in names {
                if self.has_reference(&format!("refs/{namespace}/{remote}{name}"))? {
                    return Ok(Some(format!("{remote}{name}")));
                }
            }
        }
        Ok(None)
    }

    /// Returns the name of the current branch, or `None` if HEAD is detached.
    pub fn get_current_branch(&self) -> Option<String> {
        self.read_symbolic_reference("HEAD").ok()?
    }

    /// Returns up to `max_count` of the latest updates of HEAD, newest first. A missing reflog has no entries.
    pub fn read_head_reflog(&self, max_count: usize) -> Result<Vec<ReflogEntry>, Error> {
        if self.uses_reftable {
            let parse_line = |line: &str| {
                let (id, rest) = line.split_once(" HEAD@{")?;
                let (seconds, message) = rest.split_once("} ")?;
                Some(ReflogEntry { id: id.parse().ok()?, unix_seconds: seconds.parse().ok()?, message: message.into() })
            };
            let limit = format!("--max-count={max_count}");
            let log = self.query_git(&["log", "-g", "--date=unix", "--format=%H %gD %gs", &limit, "HEAD", "--"])?;
            return Ok(log.unwrap_or_default().lines().filter_map(parse_line).collect());
        }
        self.store.with_repository(|git| {
            let head = git.head().map_err(Error::wrap_git_error("HEAD"))?;
            let mut log = head.log_iter();
            let lines = log.rev().map_err(Error::wrap_io_error("the reflog of HEAD"))?.into_iter().flatten();
            let entries = lines.take(max_count).flatten().map(|line| ReflogEntry {
                id: line.new_oid,
                unix_seconds: line.signature.time.seconds,
                message: line.message.to_string(),
            });
            Ok(entries.collect())
        })
    }

    fn has_reference(&self, full_name: &str) -> Result<bool, Error> {
        if self.uses_reftable {
            return Ok(self.query_git(&["show-ref", "--verify", full_name])?.is_some());
        }
        Ok(self.store.with_repository(|git| git.find_reference(full_name).is_ok()))
    }

    /// Returns the short name of the reference that `full_name` points to.
    fn read_symbolic_reference(&self, full_name: &str) -> Result<Option<String>, Error> {
        let target = if self.uses_reftable {
            self.query_git(&["symbolic-ref", full_name])?
        } else {
            self.store.with_repository(|git| {
                Some(git.find_reference(full_name).ok()?.target().try_name()?.as_bstr().to_string())
            })
        };
        Ok(target.and_then(|target| target.splitn(3, '/').nth(2).map(String::from)))
    }

    /// Returns the stdout of git with `arguments`, or `None` if it exits with a non-zero status.
    fn query_git(&self, arguments: &[&str]) -> Result<Option<String>, Error> {
        match super::subprocess::run_command(self.store.create_git_command().args(arguments), arguments[0]) {
            Err(Error::Subprocess { .. }) => Ok(None),
            other => other.map(Some),
        }
    }
}
