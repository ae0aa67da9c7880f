//! Reads the working tree as the tree that `git add --all` would produce, without writing anything.
//!
//! A directory that matches the index reuses the tree object cached in the index, so it is not listed again. No
//! filter driver is run: a file that differs from the index only by CRLF, or that matches its LFS pointer, counts as
//! unchanged.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gix::ObjectId;
use gix::bstr::{BStr, ByteSlice};
use gix::index::entry::{Flags, Mode};
use gix::index::extension::Tree as CachedTree;
use gix::worktree::stack::state::ignore::Source;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::store::{MAX_OBJECT_BYTES, ObjectStore, Pool};
use super::tree::{WorktreeOverlay, read_blob_content};
use super::{Entry, Error, Kind, Repository, Tree, lfs};
use crate::util::locks::lock;

/// Larger untracked files are usually data that no test references, so they are read only on demand.
const MAX_HASHED_UNTRACKED_BYTES: u64 = 1 << 20;

type IndexEntry = gix::index::Entry;

pub(super) fn scan_worktree(store: &Arc<ObjectStore>) -> Result<Tree, Error> {
    let (root, index, ignore_rules) = store.with_repository(|git| {
        let root = git.workdir().ok_or(Error::BareRepository)?.to_owned();
        let empty = gix::index::State::new(git.object_hash());
        let rules = git.excludes(&empty, None, Source::WorktreeThenIdMappingIfNotSkipped);
        let rules = rules.map_err(Error::wrap_git_error("the ignore rules"))?.detach();
        let path = git.index_path();
        if !path.exists() {
            return Ok((root, empty, rules));
        }
        // Like git, skip the checksum.
        let index = gix::index::File::at(path, git.object_hash(), true, Default::default());
        Ok((root, index.map_err(Error::wrap_git_error("the git index"))?.into(), rules))
    })?;
    let scanner = WorktreeScanner {
        store,
        root,
        index: &index,
        ignore_rules,
        ignore_stacks: Pool::new(),
        overlay: Mutex::default(),
    };
    let root = scanner.scan_directory(b"", index.entries(), index.tree())?;
    let root = root.map_or_else(|| ObjectId::empty_tree(index.object_hash()), |root| root.id);
    Ok(Tree::new(store.clone(), root, Some(std::mem::take(&mut lock(&scanner.overlay)))))
}

struct WorktreeScanner<'a> {
    store: &'a ObjectStore,
    root: PathBuf,
    index: &'a gix::index::State,
    ignore_rules: gix::worktree::Stack,
    ignore_stacks: Pool<gix::worktree::Stack>,
    overlay: Mutex<WorktreeOverlay>,
}

/// The kind and object ID of a scanned directory entry.
struct ScannedEntry {
    kind: Kind,
    id: ObjectId,
    matches_index: bool,
}

/// The index entries under one name in a directory.
struct IndexChild<'a> {
    name: &'a [u8],
    is_directory: bool,
    entries: &'a [IndexEntry],
}

impl<'a> WorktreeScanner<'a> {
    /// Scans the directory at `prefix`, which is empty or ends in a slash. Returns `None` if it contains no file.
    fn scan_directory(
        &self,
        prefix: &[u8],
        tracked: &'a [IndexEntry],
        cached: Option<&CachedTree>,
    ) -> Result<Option<ScannedEntry>, Error> {
        let mut on_disk = match self.read_directory(prefix) {
            // Like git, skip an untracked directory that the user may not read.
            Err(error) if tracked.is_empty() && !prefix.is_empty() && is_permission_denied(&error) => return Ok(None),
            other => other?,
        };
        let is_other_repository = on_disk.remove(&b".git"[..]).is_some() && !prefix.is_empty() && tracked.is_empty();
        if is_other_repository {
            return Ok(None);
        }

        let mut scanned = Vec::new();
        let mut subdirectories = Vec::new();
        let mut untracked = Vec::new();
        for child in self.group_index_entries(prefix, tracked) {
            let disk_entry = on_disk.remove(child.name);
            let is_directory_on_disk = disk_entry.as_ref().is_some_and(is_directory_entry);
            let first = &child.entries[0];
            let outside_sparse_checkout = disk_entry.is_none() && first.flags.contains(Flags::SKIP_WORKTREE);
            let is_sparse_directory =
                first.mode.is_sparse() && first.path(self.index).len() == prefix.len() + child.name.len() + 1;
            if !child.is_directory && first.mode.is_submodule() {
                scanned.push((child.name, Some(scan_submodule(disk_entry.as_ref(), first))));
            } else if is_sparse_directory || !child.is_directory && outside_sparse_checkout {
                scanned.push((child.name, Some(convert_index_entry(first))));
            } else if child.is_directory && (is_directory_on_disk || disk_entry.is_none()) {
                subdirectories.push((child.name, child.entries));
            } else if let Some(disk_entry) =
                disk_entry.as_ref().filter(|_| !child.is_directory && !is_directory_on_disk)
            {
                scanned.push((child.name, self.scan_file(disk_entry, Some(first))?));
            } else {
                scanned.push((child.name, None));
                untracked.extend(disk_entry.map(|disk_entry| (child.name.to_vec(), disk_entry)));
            }
        }
        untracked.extend(on_disk);
        for (name, disk_entry) in &untracked {
            if self.is_ignored(&[prefix, name].concat(), is_directory_entry(disk_entry))? {
                continue;
            } else if is_directory_entry(disk_entry) {
                subdirectories.push((name, &[]));
            } else if let Some(file) = self.scan_file(disk_entry, None)? {
                scanned.push((name, Some(file)));
            }
        }

        let subdirectories = subdirectories.into_par_iter().map(|(name, entries)| {
            let cached = cached.and_then(|parent| find_cached_child(parent, name)).filter(|_| !entries.is_empty());
            let directory = self.scan_directory(&[prefix, name, b"/"].concat(), entries, cached)?;
            Ok((directory.is_some() || !entries.is_empty()).then_some((name, directory)))
        });
        scanned.extend(subdirectories.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten());
        self.build_directory(prefix, scanned, cached)
    }

    /// Returns the `cached` tree if every entry matches the index, or else adds a new listing to the overlay. An entry
    /// of `scanned` is `None` if it is tracked but missing on disk.
    fn build_directory(
        &self,
        prefix: &[u8],
        scanned: Vec<(&[u8], Option<ScannedEntry>)>,
        cached: Option<&CachedTree>,
    ) -> Result<Option<ScannedEntry>, Error> {
        let matches_index =
            scanned.iter().all(|(_, scanned)| scanned.as_ref().is_some_and(|scanned| scanned.matches_index));
        if let Some(cached) = cached.filter(|cached| matches_index && cached.num_entries.is_some()) {
            return Ok(Some(ScannedEntry { kind: Kind::Directory, id: cached.id, matches_index }));
        }
        let entry = |(name, scanned): (&[u8], Option<ScannedEntry>)| {
            scanned.map(|it| Entry::new(BStr::new(name), it.kind, it.id))
        };
        let mut entries: Vec<_> = scanned.into_iter().filter_map(entry).collect();
        if entries.is_empty() {
            return Ok(None);
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let id = self.create_synthetic_id(prefix)?;
        lock(&self.overlay).directories.insert(id, entries.into());
        Ok(Some(ScannedEntry { kind: Kind::Directory, id, matches_index: false }))
    }

    fn scan_file(&self, disk_entry: &DirEntry, tracked: Option<&IndexEntry>) -> Result<Option<ScannedEntry>, Error> {
        let metadata = match disk_entry.metadata() {
            Ok(metadata) if metadata.is_file() || metadata.is_symlink() => metadata,
            Err(error) if tracked.is_none() && error.kind() == ErrorKind::PermissionDenied => return Ok(None),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::wrap_io_error(disk_entry.path())(error));
            }
            _ => return Ok(None),
        };
        if let Some(tracked) = tracked.filter(|tracked| self.has_unchanged_stat(tracked, &metadata)) {
            return Ok(Some(convert_index_entry(tracked)));
        }
        let path = disk_entry.path();
        let limit = if tracked.is_some() { MAX_OBJECT_BYTES } else { MAX_HASHED_UNTRACKED_BYTES };
        let bytes = match (metadata.len() <= limit).then(|| read_blob_content(&path, &metadata)).transpose() {
            // The error is reported if the gate needs this file.
            Err(error) if tracked.is_none() && is_permission_denied(&error) => None,
            other => other?,
        };
        let id = if let Some(bytes) = bytes {
            let id = self.hash_object(gix::objs::Kind::Blob, &bytes)?;
            if let Some(tracked) = tracked.filter(|tracked| metadata.is_symlink() == (tracked.mode == Mode::SYMLINK))
                && (tracked.id == id
                    || tracked.id == self.hash_object(gix::objs::Kind::Blob, &bytes.replace("\r\n", "\n"))?)
            {
                return Ok(Some(convert_index_entry(tracked)));
            }
            id
        } else {
            self.create_synthetic_id(path.as_os_str().as_bytes())?
        };
        if let Some(tracked) = tracked.filter(|_| metadata.is_file())
            && self.store.find_object_size(tracked.id).is_some_and(|size| size < lfs::MAX_POINTER_BYTES)
            && lfs::is_pointer_to_file(&self.store.read_object(tracked.id, "an LFS pointer")?, &path, metadata.len())?
        {
            return Ok(Some(convert_index_entry(tracked)));
        }
        lock(&self.overlay).files.insert(id, path);
        let kind = match metadata.mode() & 0o100 {
            _ if metadata.is_symlink() => Kind::Symlink,
            0 => Kind::File,
            _ => Kind::Executable,
        };
        Ok(Some(ScannedEntry { kind, id, matches_index: false }))
    }

    /// Applies git's stat check: the timestamps, size and inode match `tracked`, and the file is older than the
    /// index.
    fn has_unchanged_stat(&self, tracked: &IndexEntry, metadata: &Metadata) -> bool {
        let (stat, index_timestamp) = (&tracked.stat, self.index.timestamp());
        // The index keeps only the low 32 bits of each.
        let on_disk =
            [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.len() as i64, metadata.ino() as i64];
        on_disk.map(|value| value as u32) == [stat.mtime.secs, stat.mtime.nsecs, stat.ctime.secs, stat.size, stat.ino]
            && (metadata.mtime(), metadata.mtime_nsec())
                < (index_timestamp.unix_seconds(), index_timestamp.nanoseconds().into())
            && (stat.size != 0 || tracked.id.is_empty_blob())
            && tracked.stage_raw() == 0
    }

    /// Groups the index entries under `prefix` by their next path component.
    fn group_index_entries(&self, prefix: &[u8], mut rest: &'a [IndexEntry]) -> impl Iterator<Item = IndexChild<'a>> {
        std::iter::from_fn(move || {
            let path: &'a [u8] = rest.first()?.path(self.index);
            let tail = path.get(prefix.len()..)?;
            let slash = tail.find_byte(b'/');
            let count = match slash {
                Some(slash) => {
                    rest.partition_point(|it| it.path(self.index).starts_with(&path[..=prefix.len() + slash]))
                }
                None => rest.iter().take_while(|stage| stage.path(self.index) == path).count(),
            };
            let entries = rest.split_off(..count.max(1))?;
            Some(IndexChild { name: &tail[..slash.unwrap_or(tail.len())], is_directory: slash.is_some(), entries })
        })
    }

    fn read_directory(&self, prefix: &[u8]) -> Result<FxHashMap<Vec<u8>, DirEntry>, Error> {
        let path = self.root.join(OsStr::from_bytes(prefix));
        let key_by_name = |entry: std::io::Result<DirEntry>| entry.map(|entry| (entry.file_name().into_vec(), entry));
        match fs::read_dir(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(FxHashMap::default()),
            entries => {
                entries.and_then(|entries| entries.map(key_by_name).collect()).map_err(Error::wrap_io_error(path))
            }
        }
    }

    fn is_ignored(&self, path: &[u8], is_directory: bool) -> Result<bool, Error> {
        let (path, mode) = (Path::new(OsStr::from_bytes(path)), if is_directory { Mode::DIR } else { Mode::FILE });
        let is_excluded_by = |stack: &mut gix::worktree::Stack| {
            Ok(stack.at_path(path, Some(mode), &gix::objs::find::Never)?.is_excluded())
        };
        self.ignore_stacks.with_item(|| self.ignore_rules.clone(), is_excluded_by).map_err(Error::wrap_io_error(path))
    }

    /// Returns an ID for the unhashed content at `path`. It cannot collide with the ID of a stored tree or blob.
    fn create_synthetic_id(&self, path: &[u8]) -> Result<ObjectId, Error> {
        self.hash_object(gix::objs::Kind::Tag, path)
    }

    fn hash_object(&self, kind: gix::objs::Kind, bytes: &[u8]) -> Result<ObjectId, Error> {
        gix::objs::compute_hash(self.index.object_hash(), kind, bytes)
            .map_err(Error::wrap_git_error("the working tree"))
    }
}

fn convert_index_entry(tracked: &IndexEntry) -> ScannedEntry {
    let kind = tracked.mode.to_tree_entry_mode().map_or(Kind::File, |mode| mode.kind().into());
    ScannedEntry { kind, id: tracked.id, matches_index: true }
}

/// Returns the commit that is checked out in a submodule, or the one in the index if it is not initialized.
fn scan_submodule(disk_entry: Option<&DirEntry>, tracked: &IndexEntry) -> ScannedEntry {
    let head = disk_entry.and_then(|it| Repository::open_submodule(&it.path())?.resolve_revision("HEAD").ok());
    let id = head.unwrap_or(tracked.id);
    ScannedEntry { kind: Kind::Submodule, id, matches_index: id == tracked.id }
}

fn is_permission_denied(error: &Error) -> bool {
    matches!(error, Error::Read { source, .. } if source.kind() == ErrorKind::PermissionDenied)
}

fn is_directory_entry(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn find_cached_child<'a>(parent: &'a CachedTree, name: &[u8]) -> Option<&'a CachedTree> {
    parent.children.binary_search_by(|child| child.name.as_slice().cmp(name)).ok().map(|index| &parent.children[index])
}
