//! Reads syrupy's snapshots: `.ambr` files, and directories with one file per snapshot.

use super::Python;
use crate::project::Frontend;
use crate::project::snapshots::{
    EntryContent, SnapshotAssertion, SnapshotEntry, SnapshotFormat, SnapshotKey, SnapshotOwner, TestNaming,
};
use crate::util::paths::{get_file_name, get_parent, join_child};

pub struct Syrupy;

impl SnapshotFormat for Syrupy {
    fn get_test_naming(&self) -> TestNaming {
        TestNaming::Function
    }

    fn get_suffix(&self) -> &'static str {
        ".ambr"
    }

    fn is_keyed_file(&self, path: &str) -> bool {
        // A directory named after a test module has single-file snapshots.
        let is_in_entry_directory = || {
            get_file_name(get_parent(get_parent(path))) == "__snapshots__"
                && Python.has_test_file_name(&format!("{}.py", get_file_name(get_parent(path))))
        };
        path.ends_with(".ambr") && !is_in_entry_directory()
    }

    fn infer_test_path(&self, path: &str) -> Option<String> {
        let (directory, name) = path.rsplit_once("__snapshots__/")?;
        let module = name.split_once('/').map(|(subdirectory, _)| subdirectory).or(name.strip_suffix(".ambr"))?;
        Some(format!("{directory}{module}.py"))
    }

    fn get_keyed_path(&self, test_path: &str) -> String {
        get_snapshot_stem(test_path) + ".ambr"
    }

    fn parse_entries(&self, text: &str) -> (Vec<SnapshotEntry>, String) {
        (parse_amber_snapshots(text), String::new())
    }

    fn decode_entry(&self, source_text: &str) -> String {
        let lines: Vec<_> = source_text.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
        lines.join("\n").trim_end_matches('\n').to_owned()
    }

    fn get_entry_directory(&self, test_path: &str) -> Option<String> {
        Some(get_snapshot_stem(test_path))
    }

    fn parse_entry_file_name(&self, relative_path: &str) -> Option<SnapshotKey> {
        Some(parse_key(relative_path.rsplit_once('.')?.0))
    }

    fn compute_keys(&self, owners: &[SnapshotOwner]) -> Vec<Vec<SnapshotKey>> {
        owners.iter().map(compute_syrupy_keys).collect()
    }
}

/// Returns `a/__snapshots__/test_b` for `a/test_b.py`.
fn get_snapshot_stem(test_path: &str) -> String {
    let name = get_file_name(test_path);
    join_child(get_parent(test_path), &format!("__snapshots__/{}", name.strip_suffix(".py").unwrap_or(name)))
}

/// Parses `key` into a test name and a 1-based counter: `test_a` is the first snapshot, and `test_a.1` the second.
fn parse_key(key: &str) -> SnapshotKey {
    let name_and_index = key.rsplit_once('.').and_then(|(name, index)| Some((name, index.parse::<u32>().ok()?)));
    let (name, index) = name_and_index.unwrap_or((key, 0));
    (name.to_owned(), index as usize + 1)
}

fn parse_amber_snapshots(text: &str) -> Vec<SnapshotEntry> {
    let (mut entries, mut current_entry, mut offset) = (Vec::new(), None::<(&str, usize)>, 0);
    for line in text.split_inclusive('\n').chain(["# ---"]) {
        let name = line.strip_prefix("# name:");
        if (name.is_some() || line.starts_with("# ---"))
            && let Some((key, start)) = current_entry.take()
        {
            let (name, counter) = parse_key(key);
            entries.push(SnapshotEntry { name, counter, content: EntryContent::Range(start..offset) });
        }
        offset += line.len();
        current_entry = name.map(|key| (key.trim(), offset)).or(current_entry);
    }
    entries
}

fn compute_syrupy_keys(owner: &SnapshotOwner) -> Vec<(String, usize)> {
    let name = owner.titles.join(".")
        + &owner.parameter_id.as_ref().map(|row| format!("[{}]", escape_parameter_id(row))).unwrap_or_default();
    let mut counter = 0;
    let compute_key = |it: &SnapshotAssertion| {
        counter += usize::from(!it.is_inline);
        it.hint.as_ref().map_or((name.clone(), counter), |hint| (format!("{name}[{hint}]"), 1))
    };
    owner.assertions.iter().map(compute_key).collect()
}

/// Escapes the parameter `id` to printable ASCII, as pytest does.
fn escape_parameter_id(id: &str) -> String {
    let escape_character = |it: char| match u32::from(it) {
        _ if "\\\t\n\r".contains(it) => it.escape_default().to_string(),
        0x20..0x7F => it.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    id.chars().map(escape_character).collect()
}
