//! How a language's test frameworks store snapshots.

use super::{SnapshotEntry, SnapshotOwner};
use crate::project::Frontends;

/// What identifies a test in snapshot keys and in the names of golden files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestNaming {
    /// The name of its function. The golden files of `test_a.ext` may be in a directory `test_a`.
    Function,
    /// Its free-text title. The golden files of `a.test.ext` may be in a directory `a.test.ext-snapshots`.
    Title,
}

/// The name and the 1-based counter of a snapshot entry.
pub type SnapshotKey = (String, usize);

pub trait SnapshotFormat: Sync {
    fn get_test_naming(&self) -> TestNaming;

    /// Returns the suffix, including the dot, of the format's files.
    fn get_suffix(&self) -> &'static str;

    /// Returns `true` if `path` has keyed entries, each of which belongs to one test.
    fn is_keyed_file(&self, path: &str) -> bool;

    /// Returns the path of the test file that would own the snapshot at `path` in the default layout.
    fn infer_test_path(&self, path: &str) -> Option<String>;

    /// Returns the default path of the keyed file of `test_path`.
    fn get_keyed_path(&self, test_path: &str) -> String;

    /// Returns the entries in the keyed file `text`, and any other content that affects all of them.
    fn parse_entries(&self, text: &str) -> (Vec<SnapshotEntry>, String);

    /// Returns the value that `source_text`, an entry of a keyed file, stores.
    fn decode_entry(&self, source_text: &str) -> String;

    /// Returns the directory in which the tests of `test_path` store one entry per file.
    fn get_entry_directory(&self, _test_path: &str) -> Option<String> {
        None
    }

    /// Returns the key of the file at `relative_path` in the entry directory.
    fn parse_entry_file_name(&self, _relative_path: &str) -> Option<SnapshotKey> {
        None
    }

    /// Returns the key of each assertion of each of `owners`.
    fn compute_keys(&self, owners: &[SnapshotOwner]) -> Vec<Vec<SnapshotKey>>;
}

impl Frontends {
    pub fn iter_snapshot_formats(&self) -> impl Iterator<Item = &'static dyn SnapshotFormat> {
        self.iter().filter_map(|language| language.get_snapshot_format())
    }

    /// Returns the source files that would own the snapshot at `path` in the default layouts.
    pub fn infer_test_paths(&self, path: &str) -> impl Iterator<Item = String> {
        let paths = self.iter_snapshot_formats().filter_map(move |format| format.infer_test_path(path));
        paths.filter(|path| self.is_source_file(path))
    }
}
