//! What a language supplies so that its code can run in a workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Error;
use super::temp_root::{EmbeddedFiles, TempRoot};
use super::test_driver::{TestDriver, TestTarget};
use super::workspace::Workspace;
use crate::git::{Diff, Tree};
use crate::project::Project;

pub type Toolchains = Vec<&'static dyn Toolchain>;

/// The copies of the project whose installed packages a workspace may use.
#[derive(Clone, Default)]
pub struct Installation {
    /// The root of a workspace in which `prepare` ran. It takes precedence over `checkout`.
    pub prepared_root: Option<PathBuf>,
    /// The root of the user's working tree.
    pub checkout: Option<PathBuf>,
}

/// A language's package manager and test runners. A method with a default covers a feature that a language may lack.
pub trait Toolchain: Sync {
    /// Returns `true` if the file at `path` pins the versions of dependencies.
    fn is_lockfile(&self, path: &str) -> bool;

    /// Returns the function that lists the runtime dependencies in the text of a manifest, if `path` is one.
    fn find_manifest_parser(&self, _path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
        None
    }

    /// Returns the shell command with which a CI job installs the dependencies of a directory that has `file_names`.
    fn find_install_command(&self, _file_names: &[&str]) -> Option<String> {
        None
    }

    /// Returns `true` if `prepare` creates the directory `path` only for installed packages or their metadata.
    fn is_dependency_directory(&self, _path: &Path) -> bool {
        false
    }

    /// Returns the directories of installed executables, which are prepended to PATH.
    fn list_bin_directories(&self, _workspace: &Workspace, _installation: &Installation) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Makes the packages installed under `dependency_root` available in `workspace`. A package of the project itself
    /// must resolve to the copy in `workspace`.
    fn link_dependencies(&self, _workspace: &mut Workspace, _dependency_root: &Path) -> Result<(), Error> {
        Ok(())
    }

    /// Returns the scripts that its drivers and its example runner need on disk.
    fn get_embedded_files(&self) -> EmbeddedFiles {
        &[]
    }

    /// Sets the variables that keep any test command in `workspace` from using the code or the build cache of
    /// another copy of the project. `directory` is the command's working directory.
    fn isolate_test_command(&self, _command: &mut Command, _scope: &CommandScope, _directory: &Path) {}

    fn list_test_drivers(&self) -> &'static [&'static dyn TestDriver];

    /// Returns how the test file at `path` is run without configuration, or `None` if its runner has no driver.
    fn detect_test_target(&self, project: &Project, path: &str) -> Option<TestTarget>;

    /// Returns `head_text` with its test code or runner configuration replaced by that of `base_text`, if the file at
    /// `path` mixes those with production code or a manifest. A text is empty if its revision lacks the file.
    fn overlay_test_code(&self, _path: &str, _base_text: &str, _head_text: &str) -> Option<String> {
        None
    }

    /// Returns the display name that a report may use for the test `name` in `path`. It may contain placeholders.
    fn find_display_name(&self, _project: &Project, _path: &str, _name: &str) -> Option<String> {
        None
    }

    /// Returns `true` if JUnit reports use `class_name` for the tests in `path`, although it is neither that path nor
    /// its dotted form. An example is the import path of a package.
    fn is_result_scope(&self, _project: &Project, _path: &str, _class_name: &str) -> bool {
        false
    }
}

/// The directories that a command uses.
#[derive(Clone, Copy)]
pub struct CommandScope<'a> {
    pub workspace: &'a Workspace,
    pub installation: &'a Installation,
    pub temp_root: &'a TempRoot,
}

impl Installation {
    /// Returns the installation in the working tree of the repository of `tree`.
    pub fn from_checkout(tree: &Tree) -> Self {
        Self { prepared_root: None, checkout: tree.get_worktree_root().and_then(|root| root.canonicalize().ok()) }
    }

    pub fn link_dependencies(&self, toolchains: &[&dyn Toolchain], workspace: &mut Workspace) -> Result<(), Error> {
        for toolchain in toolchains {
            self.iter_roots().try_for_each(|root| toolchain.link_dependencies(workspace, root))?;
        }
        Ok(())
    }

    pub fn list_bin_directories(&self, toolchains: &[&dyn Toolchain], workspace: &Workspace) -> Vec<PathBuf> {
        toolchains.iter().flat_map(|toolchain| toolchain.list_bin_directories(workspace, self)).collect()
    }

    pub fn iter_roots(&self) -> impl Iterator<Item = &Path> {
        self.prepared_root.iter().chain(&self.checkout).map(PathBuf::as_path)
    }
}

/// Returns `true` if the change to `path` edits the dependencies of `toolchain`, in a lockfile or in a manifest.
pub fn has_dependency_change(toolchain: &dyn Toolchain, diff: &Diff, path: &str) -> Result<bool, Error> {
    let Some(parse_manifest) = toolchain.find_manifest_parser(path) else { return Ok(toolchain.is_lockfile(path)) };
    let [base, head] = [&diff.base, &diff.head].map(|tree| tree.read_text(path));
    Ok(parse_manifest(&base?.unwrap_or_default()) != parse_manifest(&head?.unwrap_or_default()))
}

/// Returns each member of the arrays and objects at the JSON `pointers` of `manifest`.
pub fn select_manifest_values(manifest: Option<serde_json::Value>, pointers: &[&str]) -> BTreeSet<String> {
    let format_members = |value: &serde_json::Value| -> Vec<_> {
        let items = value.as_array().into_iter().flatten().map(|item| item.to_string());
        items.chain(value.as_object().into_iter().flatten().map(|(key, value)| format!("{key}={value}"))).collect()
    };
    pointers.iter().filter_map(|pointer| manifest.as_ref()?.pointer(pointer)).flat_map(format_members).collect()
}
