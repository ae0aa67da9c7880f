//! Decides whether two revisions can share installed dependencies.

use std::path::{Path, PathBuf};

use super::toolchain::Toolchain;
use super::workspace::is_source_file;
use crate::git::Diff;

/// Returns `true` if both revisions can use one installation. Any file other than plain source code may affect it.
pub fn can_share_installation(toolchains: &[&dyn Toolchain], diff: &Diff) -> bool {
    let is_manifest = |path: &str| toolchains.iter().any(|toolchain| toolchain.find_manifest_parser(path).is_some());
    diff.paths.iter().all(|it| is_source_file(&it.path) && !is_manifest(&it.path) && !it.path.ends_with(".sh"))
}

/// Returns `true` if `created_paths` are all installed dependencies, so `prepare` built nothing from the revision.
pub fn are_only_dependencies(toolchains: &[&dyn Toolchain], created_paths: &[PathBuf]) -> bool {
    !created_paths.is_empty() && created_paths.iter().all(|path| is_dependency_directory(toolchains, path))
}

/// Returns `true` if `path` is a directory of installed dependencies or a cache.
pub fn is_dependency_directory(toolchains: &[&dyn Toolchain], path: &Path) -> bool {
    toolchains.iter().any(|toolchain| toolchain.is_dependency_directory(path)) || path.join("CACHEDIR.TAG").exists()
}
