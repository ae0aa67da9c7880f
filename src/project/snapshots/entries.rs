//! Reads the keyed entries of the snapshot file of a test file.

use std::ops::Range;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::{SnapshotFormat, SnapshotIndex, StoredSnapshot};
use crate::project::Project;
use crate::syntax::Source;
use crate::util::paths::{get_file_name, get_parent, strip_directory_prefix};

pub struct SnapshotEntry {
    /// The snapshot key without its `counter` suffix.
    pub name: String,
    /// The 1-based ordinal among the entries with this `name`.
    pub counter: usize,
    pub content: EntryContent,
}

pub enum EntryContent {
    /// A byte range of the keyed snapshot file.
    Range(Range<usize>),
    /// The path of a file that stores only this entry.
    File(String),
}

/// The snapshot entries of one test file.
pub struct SnapshotEntries<'a> {
    project: &'a Project,
    pub format: &'static dyn SnapshotFormat,
    source: Option<Arc<Source>>,
    pub list: Vec<SnapshotEntry>,
    /// The snapshot file's code outside its entries. The runner executes it, so it is treated as part of every entry.
    code: String,
}

pub fn load_entries<'a>(
    project: &'a Project,
    format: &'static dyn SnapshotFormat,
    test_path: &str,
    snapshot_index: &SnapshotIndex,
) -> SnapshotEntries<'a> {
    let (directory, default_path) = (get_parent(test_path), format.get_keyed_path(test_path));
    let name = get_file_name(&default_path).to_owned();
    let default_path = Some(default_path).filter(|path| project.is_file(path));
    // A snapshot resolver or `--snapshot-dirname` may store the file at a path other than `default_path`.
    let path = default_path.or_else(|| {
        let has_other_owner = |path: &str| {
            project
                .languages
                .infer_test_paths(path)
                .any(|owner| project.is_file(&owner) || project.edited_paths.binary_search(&owner).is_ok())
        };
        let count_common_components = |path: &str| {
            get_parent(path).split('/').filter(|part| directory.split('/').any(|component| component == *part)).count()
        };
        let same_name_files = snapshot_index.keyed_files.get(&name)?.iter();
        same_name_files.filter(|path| !has_other_owner(path)).max_by_key(|path| count_common_components(path)).cloned()
    });
    let source = path.and_then(|path| project.load_source(&path));
    let text = source.as_ref().map_or("", |source| &source.text);
    let (mut list, code) = format.parse_entries(text);
    if let Some(entry_directory) = format.get_entry_directory(test_path) {
        list.extend(snapshot_index.golden_files.iter().filter_map(|path| {
            let (name, counter) = format.parse_entry_file_name(strip_directory_prefix(&entry_directory, path)?)?;
            Some(SnapshotEntry { name, counter, content: EntryContent::File(path.clone()) })
        }));
    }
    SnapshotEntries { project, format, source, list, code }
}

impl SnapshotEntries<'_> {
    pub fn read_snapshot(&self, entry: &SnapshotEntry) -> Option<StoredSnapshot> {
        let (source, range) = match &entry.content {
            EntryContent::File(path) => return StoredSnapshot::read_file(self.project, path),
            EntryContent::Range(range) => (self.source.as_ref()?, range),
        };
        let text = self.format.decode_entry(&source.text[range.clone()]) + &self.code;
        let digest = xxh3_128(text.as_bytes());
        Some(StoredSnapshot {
            path: source.path.clone(),
            line: source.get_line_number(range.start),
            text: Some(text),
            digest,
        })
    }
}
