//! The only way to write a file of the working tree: lock, read, then replace atomically.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteVec;

use super::tree::escape_file_name;
use super::{Error, Repository};
use crate::util::locks::lock;
use crate::util::signals::SignalGuard;

/// A file whose content was read under the working tree's write lock.
pub struct LockedFile {
    path: String,
    absolute_path: PathBuf,
    content: Option<Vec<u8>>,
    is_outside_sparse_checkout: bool,
}

impl LockedFile {
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns the raw bytes, or `None` if the file does not exist. A [`super::Tree`] may have other line endings.
    pub fn content(&self) -> Option<&[u8]> {
        self.content.as_deref()
    }

    /// Replaces the content with `bytes`. Fails if a program that ignores the lock has changed the file.
    pub fn replace(self, bytes: &[u8]) -> Result<(), Error> {
        if self.is_outside_sparse_checkout {
            return Err(Error::OutsideSparseCheckout(self.path));
        }
        if read_if_exists(&self.absolute_path)? != self.content {
            return Err(Error::ConcurrentEdit(self.path));
        }
        write_atomically(&self.absolute_path, bytes).map_err(|source| Error::Write { path: self.path, source })
    }
}

impl Repository {
    /// Acquires the write lock and reads `path`, even if git ignores it or a sparse checkout omits it.
    ///
    /// One lock covers the working tree until this repository is dropped, so a caller may hold several files.
    pub fn lock_file(&self, path: &str) -> Result<LockedFile, Error> {
        self.acquire_write_lock()?;
        let absolute_path = self.resolve_worktree_path(path)?;
        let on_disk = read_if_exists(&absolute_path)?;
        let in_index = if on_disk.is_none() { self.scan_working_tree()?.read(path)? } else { None };
        Ok(LockedFile {
            path: path.to_owned(),
            absolute_path,
            is_outside_sparse_checkout: in_index.is_some(),
            content: on_disk.or(in_index),
        })
    }

    /// Locks the root directory rather than a file in `.git`, which an agent's sandbox may mount read-only.
    pub fn acquire_write_lock(&self) -> Result<(), Error> {
        let mut write_lock = lock(&self.write_lock);
        if write_lock.is_none() {
            let root = self.get_worktree_root()?;
            let directory = File::open(&root).and_then(|directory| directory.lock().map(|()| directory));
            *write_lock = Some(directory.map_err(|source| Error::Lock { path: root, source })?);
        }
        Ok(())
    }

    /// Converts `path` to an absolute path, resolving symlinks in its existing prefix and unescaping non-UTF-8
    /// names. Fails if the result is outside the working tree or inside `.git`.
    fn resolve_worktree_path(&self, path: &str) -> Result<PathBuf, Error> {
        let root = super::canonicalize_path(&self.get_worktree_root()?)?;
        let mut resolved = root.clone();
        for name in path.split('/') {
            let bytes = Vec::unescape_bytes(name);
            let is_escaped = escape_file_name(&bytes) == name && !resolved.join(name).exists();
            resolved.push(if is_escaped { OsStr::from_bytes(&bytes) } else { name.as_ref() });
            if resolved.is_symlink() {
                resolved = resolved.canonicalize().map_err(Error::wrap_io_error(path))?;
            }
        }
        let is_inside = |rest: &Path| rest.iter().all(|name| name != ".." && !name.eq_ignore_ascii_case(".git"));
        if resolved.strip_prefix(&root).is_ok_and(is_inside) {
            Ok(resolved)
        } else {
            Err(Error::OutsideWorktree(path.to_owned()))
        }
    }
}

fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(Error::wrap_io_error(path)),
    }
}

fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    let _signal_guard = SignalGuard::new()?;
    let mut temp_file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(directory)?;
    if let Ok(existing) = path.metadata() {
        temp_file.as_file().set_permissions(existing.permissions())?;
    }
    temp_file.as_file_mut().write_all(bytes)?;
    temp_file.as_file().sync_all()?;
    temp_file.persist(path)?;
    Ok(())
}
