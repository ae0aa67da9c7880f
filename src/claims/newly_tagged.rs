//! Finds the base versions of the tests that head tags with additional clauses.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::compare::{Comparator, index_tests};
use super::matching::{Claim, IndexedTest};
use crate::finding::Side;
use crate::trace::tag_scan::{find_comment_tags, find_row_comment_tags};
use crate::trace::{Tag, Test};

/// With more test names than this, a file is evaluated without first searching its text for each name.
const MAX_SEARCHED_NAMES: usize = 200;

impl Comparator<'_> {
    /// Returns the claims of the base versions of `tagged`, attributed to the newly cited clauses. A test that is
    /// tagged and edited in the same diff therefore counts as changed.
    pub(super) fn collect_newly_tagged_claims(&self, tagged: &[Arc<IndexedTest>], base_files: &[String]) -> Vec<Claim> {
        let mut by_name: FxHashMap<&str, Vec<&Test>> = FxHashMap::default();
        tagged.iter().for_each(|indexed_test| {
            by_name.entry(indexed_test.test.get_short_name()).or_default().push(&indexed_test.test)
        });
        let collect_file_claims = |path: &String| {
            let source = self.base.load_source(path).filter(|_| self.diff.get(path).is_some());
            let may_be_in_file = |name: &&str| {
                by_name.len() > MAX_SEARCHED_NAMES
                    || source.as_ref().is_some_and(|it| {
                        it.text.contains(name.split(['\'', '"', '`', '%']).next().unwrap_or(name).trim())
                    })
            };
            let names: BTreeSet<_> = by_name.keys().copied().filter(may_be_in_file).collect();
            if names.is_empty() || source.is_none() {
                return Vec::new();
            }
            let mut before = self.evaluate_tests(Side::Base, path, Some(&names));
            let after =
                if before.is_empty() { Vec::new() } else { self.evaluate_tests(Side::Head, path, Some(&names)) };
            let collect_names = |tests: &[Test]| tests.iter().map(|test| test.name.clone()).collect::<FxHashSet<_>>();
            let (base_names, head_names) = (collect_names(&before), collect_names(&after));
            let mut offsets_by_name: FxHashMap<String, BTreeSet<u32>> = FxHashMap::default();
            for test in &before {
                offsets_by_name.entry(test.name.clone()).or_default().insert(test.range.start);
            }
            let (base_rows, head_rows) = (RowIndex::new(&before), RowIndex::new(&after));
            let is_same_row = |old: &Test, new: &Test| {
                let is_edited_in_place = || {
                    !head_rows.contains_text(old)
                        && !base_rows.contains_text(new)
                        && base_rows.find_row_index(old) == head_rows.find_row_index(new)
                };
                get_row_text(old) == get_row_text(new) || is_edited_in_place()
            };
            before.retain_mut(|test| {
                let is_successor =
                    |new: &&&Test| match (new.range.source.path == *path, head_names.contains(&test.name)) {
                        (true, true) => new.name == test.name && offsets_by_name[&test.name].len() == 1,
                        (true, false) => !base_names.contains(&new.name),
                        (false, is_still_in_file) => {
                            let shares_clause =
                                || new.tags.iter().any(|tag| test.tags.iter().any(|old| old.clause == tag.clause));
                            !is_still_in_file && (test.tags.is_empty() || shares_clause()) && self.is_new_in_file(new)
                        }
                    };
                let successors = by_name.get(test.get_short_name()).into_iter().flatten().filter(is_successor);
                let added_tags = successors
                    .flat_map(|new| new.tags.iter().filter(|tag| !self.is_row_tag(new, tag) || is_same_row(test, new)))
                    .filter(|tag| test.tags.iter().all(|old| old.clause != tag.clause));
                test.tags = added_tags.map(|tag| Tag { range: None, ..tag.clone() }).collect();
                !test.tags.is_empty()
            });
            index_tests(before).iter().flat_map(Claim::list_from_test).collect()
        };
        if by_name.is_empty() { Vec::new() } else { base_files.par_iter().flat_map_iter(collect_file_claims).collect() }
    }

    /// Returns `true` if the base version of the file of `test` does not contain the short name of `test`.
    fn is_new_in_file(&self, test: &Test) -> bool {
        self.base.load_source(&test.range.source.path).is_none_or(|source| !source.text.contains(test.get_short_name()))
    }

    /// Returns `true` if `tag` is in or above the table row of the head test `test`, rather than on the whole test.
    fn is_row_tag(&self, test: &Test, tag: &Tag) -> bool {
        test.row_range.as_ref().zip(tag.range.as_ref()).is_some_and(|(row, tag_range)| {
            let contains_tag = |tags: Vec<Tag>| tags.iter().flat_map(|it| &it.range).any(|it| it.contains(tag_range));
            row.contains(tag_range)
                || (contains_tag(find_row_comment_tags(self.head, row))
                    && !contains_tag(find_comment_tags(self.head, row)))
        })
    }
}

/// The table rows of the tests of one file.
struct RowIndex {
    /// The test name and the result of `get_row_text` for each row.
    texts: FxHashSet<(String, String)>,
    /// The index of each row in its table, by the row's offset.
    indexes_by_offset: FxHashMap<u32, usize>,
}

impl RowIndex {
    fn new(tests: &[Test]) -> Self {
        let tables = tests.chunk_by(|a, b| a.name == b.name);
        let rows = tables.flat_map(|table| table.iter().filter_map(|test| test.row_range.as_ref()).enumerate());
        Self {
            texts: tests.iter().map(|test| (test.name.clone(), get_row_text(test).to_owned())).collect(),
            indexes_by_offset: rows.map(|(index, row)| (row.start, index)).collect(),
        }
    }

    fn contains_text(&self, test: &Test) -> bool {
        self.texts.contains(&(test.name.clone(), get_row_text(test).to_owned()))
    }

    fn find_row_index(&self, test: &Test) -> Option<usize> {
        self.indexes_by_offset.get(&test.row_range.as_ref()?.start).copied()
    }
}

/// Returns the ID of the table row of `test`, or else its source text.
fn get_row_text(test: &Test) -> &str {
    test.row_id.as_deref().or(test.row_range.as_ref().map(|row| row.text())).unwrap_or_default()
}
