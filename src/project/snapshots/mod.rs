//! Finds the stored snapshots of a test, and the golden files that are named after a clause.

mod differences;
mod entries;
mod format;
mod golden_files;
mod keys;
mod titles;

use xxhash_rust::xxh3::xxh3_128;

pub use self::differences::diff_snapshots;
pub use self::entries::{EntryContent, SnapshotEntry};
pub use self::format::{SnapshotFormat, SnapshotKey, TestNaming};
pub use self::golden_files::diff_clause_golden_files;
use super::{Project, SnapshotIndex};
use crate::util::paths::get_parent;

/// An entry of a snapshot file, or a whole file.
#[derive(Clone, Debug)]
pub struct StoredSnapshot {
    pub path: String,
    /// The line number at which `text` starts.
    pub line: u32,
    /// None for a binary file.
    pub text: Option<String>,
    /// A hash of the content with line endings normalized.
    pub digest: u128,
}

/// One snapshot assertion.
#[derive(Clone, Debug, Default)]
pub struct SnapshotAssertion {
    /// The name that the assertion gives its snapshot, or the path of its file.
    pub hint: Option<String>,
    pub is_inline: bool,
}

/// A test that may own snapshots. A parametrized test has one owner per parameter set.
#[derive(Clone, Debug, Default)]
pub struct SnapshotOwner {
    /// The class or suite titles followed by the test's title, with parameter placeholders substituted.
    pub titles: Vec<String>,
    /// The titles before substitution; an unknown part is `%s`.
    pub title_templates: Vec<String>,
    /// The runner's ID for the parameter set, such as `30` in `test_refund[30]`.
    pub parameter_id: Option<String>,
    /// The snapshot assertions in execution order.
    pub assertions: Vec<SnapshotAssertion>,
}

#[derive(Debug, Default)]
pub struct SnapshotBindings {
    /// The snapshot for each of the owner's `assertions`.
    pub by_assertion: Vec<Option<StoredSnapshot>>,
    /// Snapshots that belong to the test but to none of its `assertions`.
    pub unassigned: Vec<StoredSnapshot>,
}

impl StoredSnapshot {
    pub fn read_file(project: &Project, path: &str) -> Option<Self> {
        let bytes = project.read_bytes(path)?;
        let is_binary = bytes.contains(&0) || std::str::from_utf8(&bytes).is_err();
        let text = (!is_binary).then(|| crate::util::text::decode(&bytes));
        let digest = match &text {
            Some(text) => xxh3_128(text.as_bytes()),
            None if bytes.contains(&0) => xxh3_128(&bytes),
            // Text in a non-UTF-8 encoding.
            None => xxh3_128(&gix::bstr::ByteSlice::replace(&bytes[..], "\r\n", "\n")),
        };
        Some(Self { path: path.to_owned(), line: 1, text, digest })
    }
}

/// Returns the stored snapshots for each of `owners`, the tagged tests of `test_path`.
pub fn bind_snapshots(project: &Project, test_path: &str, owners: &[SnapshotOwner]) -> Vec<SnapshotBindings> {
    let Some(format) = project.languages.find_by_path(test_path).and_then(|it| it.get_snapshot_format()) else {
        return Vec::new();
    };
    let snapshot_index = SnapshotIndex::get_for_directory(project, get_parent(test_path));
    let mut bindings =
        keys::bind_keyed_entries(&entries::load_entries(project, format, test_path, &snapshot_index), owners);
    golden_files::bind_golden_files(project, format, test_path, &snapshot_index.golden_files, owners, &mut bindings);
    bindings
}

#[cfg(test)]
pub mod tests;
