//! Finds golden files: whole-file snapshots named after a test or a clause.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{SnapshotBindings, SnapshotFormat, SnapshotOwner, StoredSnapshot, TestNaming, diff_snapshots};
use crate::finding::Change;
use crate::git::Diff;
use crate::project::Project;
use crate::util::paths::{get_file_name, get_parent, get_stem, join_child, join_normalized};
use crate::util::text::is_word_character;
use crate::util::text::slugify;

/// Non-numeric suffixes that tools append to a test's name.
const TOOL_SUFFIXES: &[&str] = &[
    "approved", "snap", "golden", "expected", "chromium", "firefox", "webkit", "chrome", "mobile", "safari", "linux",
    "darwin", "win32", "aria",
];

/// Adds to `bindings` each file that a `hint` names, and the `golden_paths` that are named after one of `owners`.
pub fn bind_golden_files(
    project: &Project,
    format: &dyn SnapshotFormat,
    test_path: &str,
    golden_paths: &[String],
    owners: &[SnapshotOwner],
    bindings: &mut [SnapshotBindings],
) {
    let (directory, is_named_by_function) = (get_parent(test_path), format.get_test_naming() == TestNaming::Function);
    let own_directory_name = if is_named_by_function {
        get_stem(test_path).to_owned()
    } else {
        format!("{}-snapshots", get_file_name(test_path))
    };
    let has_other_owner = |subdirectory: &str| {
        let owner_file = if is_named_by_function {
            format!("{subdirectory}.{}", test_path.rsplit('.').next().unwrap_or_default())
        } else {
            subdirectory.trim_end_matches("-snapshots").to_owned()
        };
        subdirectory != own_directory_name
            && project.languages.has_test_file_name(&owner_file)
            && project.is_file(&join_child(directory, &owner_file))
    };
    let entry_directory = format.get_entry_directory(test_path);
    let files = golden_paths.iter().filter(|path| !get_parent(path).split('/').any(has_other_owner));
    let files: Vec<_> = files
        .filter(|path| entry_directory.as_deref() != Some(get_parent(path)))
        .map(|path| {
            let name = path.split_once(&format!("{own_directory_name}/")).map_or(path.as_str(), |(_, rest)| rest);
            (
                path,
                if is_named_by_function {
                    name.to_owned()
                } else {
                    create_delimited_slug(get_file_name(path).rsplit_once('.').map_or(name, |it| it.0))
                },
            )
        })
        .collect();

    let suffix_index = TokenSuffixIndex::new(files.iter().map(|(_, name)| name.as_str()));

    let mut previous: Option<&SnapshotOwner> = None;
    for (owner, bindings) in owners.iter().zip(bindings) {
        for (assertion, stored) in
            owner.assertions.iter().zip(&mut bindings.by_assertion).filter(|(_, stored)| stored.is_none())
        {
            let path = assertion.hint.as_ref().and_then(|hint| join_normalized(directory, hint));
            *stored =
                path.filter(|path| project.is_file(path)).and_then(|path| StoredSnapshot::read_file(project, &path));
        }
        if files.is_empty() {
            continue;
        }
        let Some(own_title) = owner.titles.last() else { continue };
        let hints = owner.assertions.iter().filter_map(|assertion| assertion.hint.as_deref());
        let hints: Vec<_> =
            hints.map(|hint| create_delimited_slug(hint.rsplit_once('.').map_or(hint, |it| it.0))).collect();
        let titles = [create_delimited_slug(own_title), create_delimited_slug(&strip_tags(own_title))];
        let is_first_row = previous.replace(owner).is_none_or(|it| it.titles != owner.titles);
        let is_owned = |path: &str, name: &str| {
            if is_named_by_function {
                return matches_function_name(name, own_title, owner, is_first_row);
            }
            let is_in_own_directory = get_parent(path).ends_with(&own_directory_name);
            titles
                .iter()
                .chain(hints.iter().filter(|_| is_in_own_directory))
                .any(|title| matches_test_title(name, title, owner, test_path))
        };
        let prefixes = if is_named_by_function {
            vec![own_title.strip_prefix("test_").unwrap_or(own_title)]
        } else {
            titles.iter().chain(&hints).map(|title| &title[1..]).filter(|title| !title.is_empty()).collect()
        };
        let candidates: BTreeSet<_> =
            prefixes.into_iter().flat_map(|start| suffix_index.find_by_token_prefix(start)).collect();
        let owned = candidates.into_iter().map(|file_index| &files[file_index]).filter(|(path, name)| {
            is_owned(path, name) && !bindings.by_assertion.iter().flatten().any(|it| it.path == **path)
        });
        bindings
            .unassigned
            .extend(owned.filter_map(|(path, _)| StoredSnapshot::read_file(project, path)).collect::<Vec<_>>());
    }
}

/// The sorted suffixes of each name that start at a token boundary, each with the index of its name.
struct TokenSuffixIndex<'a>(Vec<(&'a str, usize)>);

impl<'a> TokenSuffixIndex<'a> {
    fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let mut suffixes = Vec::new();
        for (name_index, name) in names.enumerate() {
            let token_starts =
                name.match_indices(|c: char| !c.is_alphanumeric()).map(|(offset, separator)| offset + separator.len());
            suffixes.extend(token_starts.chain([0]).map(|start| (&name[start..], name_index)));
        }
        suffixes.sort_unstable();
        Self(suffixes)
    }

    /// Returns the indexes of the names that contain `text` at the start of a token.
    fn find_by_token_prefix(&self, text: &str) -> impl Iterator<Item = usize> {
        let suffixes = &self.0[self.0.partition_point(|(suffix, _)| *suffix < text)..];
        suffixes.iter().take_while(move |(suffix, _)| suffix.starts_with(text)).map(|&(_, name_index)| name_index)
    }
}

/// Returns `true` if `path` is named after the test `function`, as in `test_refund.snap`,
/// `TestPlans.test_refund.approved.txt`, `test_refund/receipt.txt` or `test_refund_30_.yml`. A file without a
/// parameter ID belongs only to the first row of a parametrized test.
fn matches_function_name(path: &str, function: &str, owner: &SnapshotOwner, is_first_row: bool) -> bool {
    let is_other_class =
        |token: &str| token.starts_with("Test") && owner.titles.len() > 1 && !owner.titles.iter().any(|it| it == token);
    let matches_full_name = path.match_indices(function).any(|(offset, _)| {
        let (before, after) = (&path[..offset], &path[offset + function.len()..]);
        let is_followed_by_row_id =
            |row: &String| after.starts_with(&format!("_{}_.", row.replace(|c| !is_word_character(c), "_")));
        let is_name_complete = is_first_row && (!after.starts_with(is_word_character) || after.starts_with("__"));
        (!before.ends_with(is_word_character) || before.ends_with("__"))
            && (is_name_complete || owner.parameter_id.as_ref().is_some_and(is_followed_by_row_id))
    });
    let matches_unprefixed_name = is_first_row && function.strip_prefix("test_") == Some(get_stem(path));
    (matches_full_name || matches_unprefixed_name) && !get_file_name(path).split('.').any(is_other_class)
}

/// Returns `true` if `name` is `title`, preceded only by tokens of the suite or file names, and followed only by
/// counters and `TOOL_SUFFIXES`.
fn matches_test_title(name: &str, title: &str, owner: &SnapshotOwner, test_path: &str) -> bool {
    let Some((before, after)) = name.split_once(title).filter(|_| title.len() > 1) else { return false };
    let context = create_delimited_slug(&format!("{} {}", get_file_name(test_path), owner.titles.join(" ")));
    let is_suffix = |token: &str| TOOL_SUFFIXES.contains(&token) || token.bytes().all(|byte| byte.is_ascii_digit());
    before.split('-').all(|token| context.split('-').any(|context_token| context_token == token))
        && after.split('-').all(is_suffix)
}

/// Returns the slug of `text` between two hyphens, so that a substring search matches only whole tokens.
fn create_delimited_slug(text: &str) -> String {
    format!("-{}-", slugify(text)).replace("--", "-")
}

/// Removes each `[spec:...]` from `title`. Unlike `strip_title_tags`, keeps the spaces around it.
fn strip_tags(title: &str) -> String {
    let mut segments = title.split("[spec:");
    segments.next().into_iter().chain(segments.map(|segment| segment.split_once(']').map_or("", |it| it.1))).collect()
}

/// Returns the changes to golden files whose path contains a clause ID. A file that only moved is unchanged.
pub fn diff_clause_golden_files(
    base: &Project,
    head: &Project,
    diff: &Diff,
    clauses: &BTreeSet<String>,
    renumbered: &BTreeMap<String, String>,
) -> Vec<(String, Change)> {
    let is_golden = |path: &str| {
        base.is_snapshot(path)
            && !base.languages.is_keyed_snapshot_file(path)
            && !base.languages.is_test_source_file(path)
    };
    let changed: Vec<_> = diff.paths.iter().filter(|changed| is_golden(&changed.path)).collect();
    if changed.is_empty() {
        return Vec::new();
    }
    let ids: FxHashMap<_, _> = clauses.iter().map(|id| (normalize_clause_id(id), id)).collect();
    // Head's changed golden files by base clause ID, each with `true` if its path is new.
    let mut head_snapshots: FxHashMap<&String, Vec<(bool, StoredSnapshot)>> = FxHashMap::default();
    for changed in &changed {
        for id in find_clause_ids(&changed.path, &ids) {
            let stored = StoredSnapshot::read_file(head, &changed.path).map(|stored| (changed.base.is_none(), stored));
            head_snapshots.entry(renumbered.get(id).unwrap_or(id)).or_default().extend(stored);
        }
    }
    let mut changes = Vec::new();
    for changed in &changed {
        for id in find_clause_ids(&changed.path, &ids) {
            let Some(before) = StoredSnapshot::read_file(base, &changed.path) else { continue };
            let candidates = head_snapshots.get(id).map(Vec::as_slice).unwrap_or_default();
            let at_same_path = candidates.iter().map(|(_, stored)| stored).find(|stored| stored.path == before.path);
            let iter_added_snapshots = || {
                candidates
                    .iter()
                    .filter(|(is_new, _)| *is_new || renumbered.values().any(|old| old == id))
                    .map(|it| &it.1)
            };
            let after =
                at_same_path.or_else(|| iter_added_snapshots().find(|stored| stored.digest == before.digest)).or_else(
                    || iter_added_snapshots().find(|stored| get_file_name(&stored.path) == get_file_name(&before.path)),
                );
            if after.is_none_or(|after| after.digest != before.digest) {
                changes.push((id.clone(), diff_snapshots(&before, after)));
            }
        }
    }
    changes
}

fn normalize_clause_id(text: &str) -> String {
    text.to_ascii_lowercase().replace(['-', '_'], "/")
}

/// Returns the `ids` that occur in `path` at token boundaries and are not part of a longer ID.
fn find_clause_ids<'a>(path: &str, ids: &FxHashMap<String, &'a String>) -> Vec<&'a String> {
    let path = normalize_clause_id(path);
    let iter_separators = || path.match_indices(|c: char| !c.is_alphanumeric());
    let continues_number =
        |end: usize| path[end..].strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let ends: Vec<_> =
        iter_separators().map(|(offset, _)| offset).chain([path.len()]).filter(|&end| !continues_number(end)).collect();
    let (mut found, mut previous_end) = (Vec::new(), 0);
    for start in std::iter::once(0).chain(iter_separators().map(|(offset, separator)| offset + separator.len())) {
        let longest = ends.iter().rev().find_map(|&end| Some((end, *ids.get(path.get(start..end)?)?)));
        if let Some((end, id)) = longest.filter(|_| start >= previous_end) {
            found.push(id);
            previous_end = end;
        }
    }
    found.dedup();
    found
}
