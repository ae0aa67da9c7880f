//! The files of a revision, including those of its submodules at their pinned commits.

use crate::git::{Entry, Error, Tree};

pub struct RevisionFiles(Tree);

impl RevisionFiles {
    /// A submodule whose commit the checkout lacks stays empty, as it does in git.
    pub fn new(tree: &Tree) -> Self {
        Self(tree.clone().with_unreadable_submodules(Default::default()))
    }

    /// Lists `directory`, omitting names that git would refuse to check out.
    pub fn list_entries(&self, directory: &str) -> Result<Vec<Entry>, Error> {
        let is_safe =
            |it: &&Entry| !matches!(&*it.name.to_lowercase(), "" | "." | ".." | ".git") && !it.name.contains('/');
        Ok(self.0.list_directory(directory)?.iter().filter(is_safe).cloned().collect())
    }

    pub fn read_blob(&self, entry: &Entry, path: &str) -> Result<Vec<u8>, Error> {
        self.0.read_blob(entry, path)
    }
}
