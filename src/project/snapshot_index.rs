//! Indexes the snapshot files that a directory's tests may own, which excludes those stored with other tests.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Project;
use super::files::is_snapshot_directory;
use crate::util::paths::{get_file_name, get_parent, iter_ancestors, strip_directory_prefix};

#[derive(Default)]
pub struct SnapshotIndex {
    /// The paths of the files that each store one whole snapshot.
    pub golden_files: Vec<String>,
    /// The paths of the keyed snapshot files, by file name.
    pub keyed_files: FxHashMap<String, Vec<String>>,
}

impl SnapshotIndex {
    pub fn get_for_directory(project: &Project, directory: &str) -> Arc<Self> {
        project.snapshot_indexes.get_or_compute(directory, || Arc::new(Self::scan_directory(project, directory)))
    }

    fn scan_directory(project: &Project, directory: &str) -> Self {
        let has_tests = |subdirectory: &str| {
            project.list_directory(subdirectory).iter().any(|entry| project.languages.is_test_source_file(&entry.name))
        };
        let is_test_root =
            |subdirectory: &str| !subdirectory.split('/').any(is_snapshot_directory) && has_tests(subdirectory);
        // A directory with its own test files owns the snapshots under it, unless it contains `directory`.
        let is_outside_other_test_roots = |subdirectory| {
            !iter_ancestors(subdirectory)
                .take_while(|outer| strip_directory_prefix(outer, directory).is_none())
                .any(is_test_root)
        };
        let (mut snapshot_index, mut ownership_cache) = (Self::default(), FxHashMap::default());
        let candidates = project.find_candidate_snapshots(directory);
        // A custom snapshot resolver may store keyed files anywhere, but only the edited ones can affect the result.
        let edited = project.get_edited_keyed_snapshots().iter().filter(|path| project.is_file(path));
        for path in candidates.iter().flat_map(|files| files.iter()).chain(edited) {
            let is_candidate = *ownership_cache
                .entry(get_parent(path))
                .or_insert_with(|| is_outside_other_test_roots(get_parent(path)));
            if is_candidate && project.languages.is_keyed_snapshot_file(path) {
                snapshot_index.keyed_files.entry(get_file_name(path).to_owned()).or_default().push(path.clone());
            } else if is_candidate && !path.contains(".received.") && !project.languages.is_test_source_file(path) {
                snapshot_index.golden_files.push(path.clone());
            }
        }
        snapshot_index
    }
}
