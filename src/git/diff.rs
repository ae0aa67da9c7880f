//! Lists the files that differ between two trees. Subtrees with equal IDs are not read.

use std::cmp::Ordering;
use std::sync::Arc;

use gix::ObjectId;

use super::{Entry, Error, Kind, Tree};

#[derive(Clone)]
pub struct Diff {
    pub base: Tree,
    pub head: Tree,
    /// Sorted by path. A moved file is one deletion and one addition. An updated submodule contributes its changed
    /// files, or its own path if the checkout lacks either commit.
    pub paths: Vec<ChangedPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedPath {
    pub path: String,
    /// The object ID on base, or `None` if the file is added. Likewise, `head` is `None` if it is deleted.
    pub base: Option<ObjectId>,
    pub head: Option<ObjectId>,
}

impl Diff {
    pub fn new(base: Tree, head: Tree) -> Result<Self, Error> {
        let (mut paths, mut unreadable_submodules) = (Vec::new(), Vec::new());
        let mut submodule_paths = Vec::new();
        let mut pending = vec![(String::new(), Some(base.get_root_entry()), Some(head.get_root_entry()))];
        while let Some((directory, old, new)) = pending.pop() {
            let (old, new) = (base.read_children(old.as_ref())?, head.read_children(new.as_ref())?);
            for (old, new) in pair_by_name(&old, &new).filter(|(old, new)| old != new) {
                let Some(path) = old.or(new).map(|entry| entry.join_to_directory(&directory)) else { continue };
                if old.into_iter().chain(new).any(|entry| entry.kind == Kind::Submodule) && old.is_some() {
                    submodule_paths.push(format!("{path}/"));
                    let enter = |entry: Option<&Entry>| match entry {
                        Some(it) if it.kind == Kind::Submodule => {
                            base.enter_submodule(it, &path).map(Some).ok_or(it.id)
                        }
                        other => Ok(other.cloned()),
                    };
                    match (enter(old), enter(new)) {
                        (Ok(old), Ok(new)) => pending.push((path.clone(), old, new)),
                        // A removed submodule has no checkout, so requiring its commit would block every removal.
                        (Err(_), Ok(root)) if new.is_none_or(|it| it.kind != Kind::Submodule) => {
                            pending.push((path.clone(), None, root));
                        }
                        (Ok(root), Err(_)) if old.is_some_and(|it| it.kind != Kind::Submodule) => {
                            pending.push((path.clone(), root, None));
                        }
                        (_, Err(id)) | (Err(id), _) => {
                            unreadable_submodules.push((path.clone(), id));
                            paths.push(ChangedPath { path, base: old.map(|it| it.id), head: new.map(|it| it.id) });
                            continue;
                        }
                    }
                } else if old.into_iter().chain(new).any(|entry| entry.kind == Kind::Directory) {
                    pending.push((path.clone(), old.cloned(), new.cloned()));
                }
                if get_content_key(old) != get_content_key(new) {
                    let id = |entry| get_content_key(entry).map(|(id, _)| id);
                    paths.push(ChangedPath { path, base: id(old), head: id(new) });
                }
            }
        }
        paths.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        // The objects of a submodule are not on the superproject's remote.
        let is_in_superproject =
            |it: &&ChangedPath| !submodule_paths.iter().any(|prefix| format!("{}/", it.path).starts_with(prefix));
        head.prefetch_blobs(paths.iter().filter(is_in_superproject).flat_map(|it| [it.base, it.head]).flatten());
        let unreadable_submodules = Arc::<[_]>::from(unreadable_submodules);
        let [base, head] = [base, head].map(|tree| tree.with_unreadable_submodules(unreadable_submodules.clone()));
        Ok(Self { base, head, paths })
    }

    pub fn get(&self, path: &str) -> Option<&ChangedPath> {
        self.paths.binary_search_by(|changed| changed.path.as_str().cmp(path)).ok().map(|index| &self.paths[index])
    }
}

/// Returns the blob ID of `entry` and whether it is a symlink. The executable bit is ignored.
fn get_content_key(entry: Option<&Entry>) -> Option<(ObjectId, bool)> {
    entry.filter(|entry| entry.kind.is_blob()).map(|entry| (entry.id, entry.kind == Kind::Symlink))
}

fn pair_by_name<'a>(
    old: &'a [Entry],
    new: &'a [Entry],
) -> impl Iterator<Item = (Option<&'a Entry>, Option<&'a Entry>)> {
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (Some(a), Some(b)) => a.name.cmp(&b.name),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        Some((old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())))
    })
}
