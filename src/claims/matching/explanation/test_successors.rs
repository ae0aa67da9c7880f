//! Follows a base test to head by its name, or by its body if it was renamed.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::statement_pairs::StatementPairs;
use crate::claims::matching::indexed_test::IndexedTest;
use crate::claims::matching::{Claim, ClaimMatcher, MAX_CANDIDATES, MAX_SCANNED};
use crate::finding::LineSpan;
use crate::trace::term::SourceRange;
use crate::trace::{Assertion, Test};
use crate::util::text::{is_word_character, split_identifier};

/// The path of a test's file and its offset there, which all its rows share.
type TestLocation = (String, u32);

/// The lazily computed relations between base tests and head tests.
#[derive(Default)]
pub struct SuccessorCache<'a> {
    by_name: OnceCell<FxHashMap<&'a str, Vec<&'a IndexedTest>>>,
    /// One row of each head test, in source order.
    by_path: OnceCell<FxHashMap<&'a str, Vec<&'a Test>>>,
    /// The short name on head of each base test that was searched for by its body.
    new_names: RefCell<FxHashMap<TestLocation, Option<&'a str>>>,
    /// The lines of each test, by the address of its source and its offset there.
    pub(super) test_spans: RefCell<FxHashMap<(usize, u32), LineSpan>>,
    statement_pairs: RefCell<FxHashMap<[TestLocation; 2], Option<StatementPairs>>>,
}

fn get_location(test: &Test) -> TestLocation {
    (test.range.source.path.clone(), test.range.start)
}

pub fn get_row_text(indexed_test: &IndexedTest) -> Option<&str> {
    indexed_test.test.row_range.as_ref().map(SourceRange::text)
}

/// Returns the lines of `test` that contain a word, except for its header.
fn collect_body_lines(test: &Test) -> FxHashSet<&str> {
    let lines = test.range.text().lines().skip(1).take(MAX_SCANNED).map(str::trim);
    lines.filter(|line| line.contains(is_word_character)).collect()
}

/// Returns the percentage of the words of the short name of `old` that the short name of `new` has.
fn compute_title_similarity(old: &Test, new: &Test) -> usize {
    let [old_words, new_words] = [old, new].map(|it| split_identifier(it.get_short_name()));
    100 * old_words.iter().filter(|word| new_words.contains(word)).count() / old_words.len().max(1)
}

/// Returns `true` if the file of `old` contains the title of `new`, and not merely as a prefix of a longer title.
fn has_title_on_base(old: &Test, new: &Test) -> bool {
    let (text, title) = (&old.range.source.text, new.title_templates.last().map_or("", String::as_str));
    text.match_indices(title).any(|(offset, _)| text[offset + title.len()..].starts_with(['(', '"', '\'', '`', '<']))
}

impl<'a> ClaimMatcher<'a> {
    /// Returns the head tests that succeed `claim`'s test: those with its short name, or else its renamed form. Only
    /// the best-ranked ones are returned: the same full name is preferred, then the same file, then the same row.
    pub fn find_tests_by_name(&self, claim: &Claim) -> Vec<&'a IndexedTest> {
        let by_name = self.successors.by_name.get_or_init(|| {
            let mut by_name: FxHashMap<_, Vec<&IndexedTest>> = FxHashMap::default();
            self.head_tests.iter().for_each(|it| by_name.entry(it.test.get_short_name()).or_default().push(it));
            by_name
        });
        let test = &claim.indexed_test.test;
        let all = by_name.get(test.get_short_name()).or_else(|| by_name.get(self.find_new_name(test)?));
        let all = all.map_or(&[][..], |it| &it[..it.len().min(MAX_SCANNED)]);
        let row_text = get_row_text(&claim.indexed_test);
        let compute_rank = |other: &IndexedTest| {
            (
                other.identity_hashes[1] != claim.indexed_test.identity_hashes[1],
                !Arc::ptr_eq(&other.test.range.source, &test.range.source)
                    && other.test.range.source.path != test.range.source.path,
                get_row_text(other) != row_text,
                other.identity_hashes[2] != claim.indexed_test.identity_hashes[2],
            )
        };
        let ranked = Vec::from_iter(all.iter().map(|other| (compute_rank(other), *other)));
        let best = ranked.iter().map(|(rank, _)| *rank).min();
        ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, other)| other).collect()
    }

    /// Returns the short name of the added test near `test` that retains most of its lines and title, and at least a third
    /// of the lines.
    fn find_new_name(&self, test: &Test) -> Option<&'a str> {
        let by_path = self.successors.by_path.get_or_init(|| {
            let mut by_path: FxHashMap<_, Vec<&Test>> = FxHashMap::default();
            let tests = self.head_tests.iter().map(|it| &it.test);
            tests.for_each(|it| by_path.entry(it.range.source.path.as_str()).or_default().push(it));
            for tests in by_path.values_mut() {
                tests.sort_by_key(|it| it.range.start);
                tests.dedup_by_key(|it| it.range.start);
            }
            by_path
        });
        let tests = by_path.get(test.range.source.path.as_str())?;
        *self.successors.new_names.borrow_mut().entry(get_location(test)).or_insert_with(|| {
            let nearest_index = tests.partition_point(|it| it.range.start < test.range.start);
            let nearest = tests[nearest_index.saturating_sub(MAX_CANDIDATES)..].iter().take(2 * MAX_CANDIDATES);
            let lines = collect_body_lines(test);
            let counts = nearest.map(|it| (collect_body_lines(it).intersection(&lines).count(), *it));
            let mut similar = Vec::from_iter(counts.filter(|(count, _)| *count > 0 && 3 * count >= lines.len()));
            similar.sort_by_cached_key(|(count, it)| {
                let score = 100 * count / lines.len() + compute_title_similarity(test, it);
                (std::cmp::Reverse(score), it.range.start.abs_diff(test.range.start))
            });
            similar.into_iter().find(|(_, it)| !has_title_on_base(test, it)).map(|(_, it)| it.get_short_name())
        })
    }

    /// Returns `true` unless the assertions `old` and `new` are statements of the two `tests` that do not correspond.
    pub(super) fn may_be_edited_statement(&self, tests: [&IndexedTest; 2], old: &Assertion, new: &Assertion) -> bool {
        let [base, head] = tests;
        if old.range.text() == new.range.text() || !base.test.range.contains(&old.range) {
            return true;
        }
        // A helper's assertion replaces a statement only if the base test did not already run it.
        if !head.test.range.contains(&new.range) {
            return base.assertions().iter().take(MAX_SCANNED).all(|it| it.range.text() != new.range.text());
        }
        let mut cache = self.successors.statement_pairs.borrow_mut();
        let pairs = cache.entry(tests.map(|it| get_location(&it.test))).or_insert_with(|| {
            self.work_count.set(self.work_count.get() + base.assertions().len() + head.assertions().len());
            StatementPairs::from_tests(base, head)
        });
        pairs.as_ref().is_none_or(|pairs| pairs.contains(old, new))
    }
}
