//! The files of one revision on disk, restored after each example that modifies them.
//!
//! Source files are materialized lazily, one directory at a time. Other files are written up front, because native
//! code can open them without being traced.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::Error;
use super::dependencies::is_dependency_directory;
use super::revision_files::RevisionFiles;
use super::temp_root::remove_recursively;
use super::toolchain::Toolchain;
use crate::git::{self, Entry, Kind, Tree};
use crate::util::paths::{get_extension, get_file_name, get_parent};
use crate::util::signals::check_signals;

/// The extensions of source files, in any language that a `run` example may use.
const SOURCE_EXTENSIONS: &str = include_str!("source_extensions.txt");
/// The modification time of every written file, so that any later write is detected. Zip files cannot store a time
/// before 1980.
const FIXED_MTIME: Duration = Duration::from_secs(1_000_000_000);
/// The total size limit for backups of files that `prepare` created. Files beyond it are not restored.
const MAX_BACKUP_BYTES: u64 = 64 << 20;

/// A restorable copy of one revision in a temporary directory.
pub struct Workspace {
    files: RevisionFiles,
    /// Contains only `root` and `home`.
    parent_directory: PathBuf,
    pub root: PathBuf,
    /// The home and temporary directory of an example.
    pub home: PathBuf,
    /// The directories whose source files are not materialized yet.
    pending_directories: BTreeSet<String>,
    tracked: BTreeMap<PathBuf, TrackedEntry>,
    /// The path of every directory of the revision.
    directories: Vec<String>,
    pub has_submodules: bool,
}

/// The expected state of a path in the workspace.
enum TrackedEntry {
    Directory,
    Symlink(PathBuf),
    File(FileMetadata, Content),
    /// Neither scanned nor restored.
    Ignored,
}

enum Content {
    GitBlob(Entry, String),
    Backup(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileMetadata {
    len: u64,
    mode: u32,
    modified: SystemTime,
}

impl FileMetadata {
    fn from_metadata(metadata: &Metadata) -> io::Result<Self> {
        Ok(Self { len: metadata.len(), mode: metadata.mode(), modified: metadata.modified()? })
    }
}

impl Workspace {
    pub fn new(tree: &Tree, parent_directory: PathBuf) -> Result<Self, Error> {
        let (root, home) = (parent_directory.join("repo"), parent_directory.join("home"));
        let (pending_directories, tracked, directories, has_submodules) = Default::default();
        let mut workspace = Self {
            files: RevisionFiles::new(tree),
            parent_directory,
            root,
            home,
            pending_directories,
            tracked,
            directories,
            has_submodules,
        };
        fs::create_dir(&workspace.parent_directory)?;
        workspace.create_directory(&workspace.root.clone())?;
        workspace.create_directory(&workspace.home.clone())?;
        let mut pending = vec![String::new()];
        while let Some(directory) = pending.pop() {
            for entry in workspace.files.list_entries(&directory)?.iter().filter(|entry| !is_lazily_written(entry)) {
                match entry.kind {
                    Kind::Directory => pending.push(entry.join_to_directory(&directory)),
                    Kind::Submodule => {
                        workspace.has_submodules = true;
                        pending.push(entry.join_to_directory(&directory));
                    }
                    _ => {}
                }
                if entry.kind.is_blob() {
                    workspace.write_entry(&directory, entry)?;
                }
            }
            workspace.directories.push(directory.clone());
            workspace.pending_directories.insert(directory);
        }
        Ok(workspace)
    }

    /// Iterates over the directories of the revision that contain an entry called one of `names`.
    pub fn find_directories_containing(&self, names: &[&str]) -> impl Iterator<Item = &str> {
        self.directories.iter().map(String::as_str).filter(|directory| {
            self.files.list_entries(directory).is_ok_and(|entries| entries.iter().any(|it| names.contains(&&*it.name)))
        })
    }

    /// Materializes every ancestor directory of `path`, and `path` itself if it is a directory. Returns `false` if a
    /// component is a symlink, in which case `path` may be an alias of another file.
    pub fn materialize_path(&mut self, path: &str) -> Result<bool, Error> {
        for end in [0].into_iter().chain(path.match_indices('/').map(|(end, _)| end)).chain([path.len()]) {
            if matches!(self.tracked.get(&self.root.join(&path[..end])), Some(TrackedEntry::Symlink(_))) {
                return self.materialize_all().map(|()| false);
            }
            self.materialize_directory(&path[..end])?;
        }
        Ok(true)
    }

    pub fn materialize_all(&mut self) -> Result<(), Error> {
        while let Some(directory) = self.pending_directories.first().cloned() {
            self.materialize_directory(&directory)?;
        }
        Ok(())
    }

    fn materialize_directory(&mut self, directory: &str) -> Result<(), Error> {
        if self.pending_directories.remove(directory) {
            check_signals()?;
            for entry in &self.files.list_entries(directory)? {
                if !entry.kind.is_blob() {
                    self.create_directory(&self.root.join(entry.join_to_directory(directory)))?;
                } else if is_lazily_written(entry) {
                    self.write_entry(directory, entry)?;
                }
            }
        }
        Ok(())
    }

    fn write_entry(&mut self, directory: &str, entry: &Entry) -> Result<(), Error> {
        let path = self.root.join(entry.join_to_directory(directory));
        let bytes = match self.files.read_blob(entry, &entry.join_to_directory(directory)) {
            // Skip an oversized file: most examples do not need it, and one that does fails to open it.
            Err(git::Error::TooLarge { .. }) => return Ok(()),
            other => other?,
        };
        if entry.kind == Kind::Symlink {
            return self.create_symlink(path, OsStr::from_bytes(&bytes).into());
        }
        self.create_directory(&self.root.join(directory))?;
        let mode = get_mode(entry);
        let file_metadata = FileMetadata::from_metadata(
            &create_file(&path, &bytes, mode, SystemTime::UNIX_EPOCH + FIXED_MTIME)?.metadata()?,
        )?;
        self.tracked.insert(
            path,
            TrackedEntry::File(file_metadata, Content::GitBlob(entry.clone(), entry.join_to_directory(directory))),
        );
        Ok(())
    }

    /// Replaces the entry at `path` with that of `tree`, or with `text` if it is given. Removes it if there is neither.
    /// [`Self::save_baseline`] must follow.
    pub fn replace_file(&mut self, path: &str, tree: &Tree, text: Option<&str>) -> Result<(), Error> {
        let entries = RevisionFiles::new(tree).list_entries(get_parent(path))?;
        let entry = entries.iter().find(|entry| entry.name == get_file_name(path) && entry.kind.is_blob());
        let (target, is_removal) = (self.root.join(path), entry.is_none() && text.is_none());
        if path.split('/').any(|name| matches!(&*name.to_lowercase(), "" | "." | ".." | ".git")) {
            return Ok(());
        }
        // An ancestor may be a symlink in this revision, and no write may follow one.
        for ancestor in path.match_indices('/').map(|(end, _)| self.root.join(&path[..end])) {
            match ancestor.symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => continue,
                _ if is_removal => return Ok(()),
                Ok(_) => fs::remove_file(&ancestor)?,
                Err(_) => {}
            }
            fs::create_dir(ancestor)?;
        }
        if target.symlink_metadata().is_ok_and(|metadata| !(is_removal && metadata.is_dir())) {
            remove_recursively(&target)?;
        }
        let modified = SystemTime::now();
        match (text, entry) {
            (Some(text), _) => drop(create_file(&target, text.as_bytes(), 0o644, modified)?),
            (None, Some(entry)) if entry.kind == Kind::Symlink => {
                symlink(OsStr::from_bytes(&tree.read_blob(entry, path)?), target)?;
            }
            (None, Some(entry)) => {
                drop(create_file(&target, &tree.read_blob(entry, path)?, get_mode(entry), modified)?)
            }
            (None, None) => {}
        }
        Ok(())
    }

    pub fn create_symlink(&mut self, path: PathBuf, target: PathBuf) -> Result<(), Error> {
        self.create_directory(path.parent().unwrap_or(&path))?;
        symlink(&target, &path)?;
        self.tracked.insert(path, TrackedEntry::Symlink(target));
        Ok(())
    }

    /// Creates `path` and its ancestors. Fails if another entry has that name, so no write ever follows a symlink.
    fn create_directory(&mut self, path: &Path) -> io::Result<()> {
        if path != self.parent_directory && !matches!(self.tracked.get(path), Some(TrackedEntry::Directory)) {
            self.create_directory(path.parent().unwrap_or(path))?;
            fs::create_dir(path)?;
            self.tracked.insert(path.to_owned(), TrackedEntry::Directory);
        }
        Ok(())
    }

    /// Saves the current disk state as the baseline for `restore`. Returns the paths that were added or modified.
    pub fn save_baseline(&mut self, toolchains: &[&dyn Toolchain]) -> Result<Vec<PathBuf>, Error> {
        let (changed, missing) = self.scan_changes()?;
        self.tracked.retain(|path, _| !missing.contains(path));
        let (mut pending, mut remaining_bytes) = (changed.clone(), MAX_BACKUP_BYTES);
        while let Some(path) = pending.pop() {
            let metadata = path.symlink_metadata()?;
            let tracked = if metadata.is_symlink() {
                TrackedEntry::Symlink(fs::read_link(&path)?)
            } else if metadata.is_dir() && !is_dependency_directory(toolchains, &path) {
                pending.extend(fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
                TrackedEntry::Directory
            } else if metadata.is_file() && metadata.len() <= remaining_bytes {
                remaining_bytes -= metadata.len();
                TrackedEntry::File(FileMetadata::from_metadata(&metadata)?, Content::Backup(fs::read(&path)?))
            } else {
                TrackedEntry::Ignored
            };
            self.tracked.insert(path, tracked);
        }
        Ok(changed)
    }

    pub fn is_changed(&self) -> Result<bool, Error> {
        let (changed, missing) = self.scan_changes()?;
        Ok(!changed.is_empty() || !missing.is_empty())
    }

    pub fn restore(&self) -> Result<(), Error> {
        let (changed, missing) = self.scan_changes()?;
        changed.iter().try_for_each(|path| remove_recursively(path))?;
        for (path, tracked) in missing.iter().filter_map(|path| self.tracked.get_key_value(path)) {
            match tracked {
                TrackedEntry::Directory => fs::create_dir(path)?,
                TrackedEntry::Symlink(target) => symlink(target, path)?,
                TrackedEntry::File(file_metadata, Content::Backup(bytes)) => {
                    drop(create_file(path, bytes, file_metadata.mode, file_metadata.modified)?)
                }
                TrackedEntry::File(file_metadata, Content::GitBlob(entry, name)) => {
                    create_file(path, &self.files.read_blob(entry, name)?, file_metadata.mode, file_metadata.modified)?;
                }
                TrackedEntry::Ignored => {}
            }
        }
        Ok(())
    }

    /// Returns the unexpected paths on disk and the tracked paths that are missing. A modified file is in both.
    fn scan_changes(&self) -> io::Result<(Vec<PathBuf>, BTreeSet<PathBuf>)> {
        let mut missing: BTreeSet<_> = self.tracked.keys().cloned().collect();
        let (mut changed, mut pending) = (Vec::new(), vec![self.parent_directory.clone()]);
        while let Some(directory) = pending.pop() {
            for entry in fs::read_dir(directory)? {
                let (path, metadata) = match entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))) {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    other => other?,
                };
                match self.tracked.get(&path) {
                    Some(TrackedEntry::Directory) if metadata.is_dir() && metadata.mode() & 0o700 == 0o700 => {
                        pending.push(path.clone());
                    }
                    Some(TrackedEntry::Symlink(target))
                        if fs::read_link(&path).is_ok_and(|actual| actual == *target) => {}
                    Some(TrackedEntry::File(file_metadata, _))
                        if FileMetadata::from_metadata(&metadata)? == *file_metadata => {}
                    Some(TrackedEntry::Ignored) => {}
                    _ => {
                        changed.push(path);
                        continue;
                    }
                }
                missing.remove(&path);
            }
        }
        Ok((changed, missing))
    }

    /// Replaces this workspace's path in `text` with a placeholder, because the path differs between runs.
    pub fn mask_paths(&self, text: &str) -> String {
        text.replace(&*self.parent_directory.to_string_lossy(), "<side>")
    }
}

pub fn is_source_file(path: &str) -> bool {
    get_extension(path).is_some_and(|extension| SOURCE_EXTENSIONS.lines().any(|listed| listed == extension))
}

fn get_mode(entry: &Entry) -> u32 {
    if entry.kind == Kind::Executable { 0o755 } else { 0o644 }
}

fn is_lazily_written(entry: &Entry) -> bool {
    matches!(entry.kind, Kind::File | Kind::Executable) && is_source_file(&entry.name)
}

fn create_file(path: &Path, bytes: &[u8], mode: u32, modified: SystemTime) -> io::Result<File> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(bytes)?;
    file.set_modified(modified)?;
    Ok(file)
}
