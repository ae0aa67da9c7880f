//! The temporary directory that contains the workspaces. Termination signals are deferred until it is removed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use super::toolchain::Toolchain;
use crate::util::signals::SignalGuard;

/// Files that are embedded in the binary, each with its path in the temporary directory.
pub type EmbeddedFiles = &'static [(&'static str, &'static str)];

pub struct TempRoot {
    path: PathBuf,
    workspace_count: AtomicUsize,
    _signal_guard: SignalGuard,
}

impl TempRoot {
    /// Creates the directory, with the embedded files of `toolchains`.
    pub fn new(toolchains: &[&dyn Toolchain]) -> io::Result<Self> {
        let signal_guard = SignalGuard::new()?;
        let path = tempfile::Builder::new().prefix("specgate-").tempdir()?.keep().canonicalize()?;
        let temp_root = Self { path, workspace_count: AtomicUsize::new(0), _signal_guard: signal_guard };
        for (name, source) in toolchains.iter().flat_map(|toolchain| toolchain.get_embedded_files()) {
            let path = temp_root.get_runner_path(name);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, source)?;
        }
        Ok(temp_root)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the absolute path of the embedded file `name`.
    pub fn get_runner_path(&self, name: &str) -> PathBuf {
        self.path.join("runners").join(name)
    }

    /// Returns an unused path. All such paths have the same length, in case an output depends on it.
    pub fn allocate_path(&self) -> PathBuf {
        self.path.join(format!("{:04}", self.workspace_count.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Drop for TempRoot {
    fn drop(&mut self) {
        // `drop` cannot report an error.
        let _ = remove_recursively(&self.path);
    }
}

/// Removes the file, symlink or directory at `path`, even if it contains read-only directories.
pub fn remove_recursively(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| remove_recursively(&entry?.path()))?;
        fs::remove_dir(path)
    })
}
