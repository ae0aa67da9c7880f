//! Evaluates the tests of a file on base and on head, except for expensive ones whose references are the same on both.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_128;

use super::Languages;
use super::collect::collect_tests;
use crate::finding::Side;
use crate::interpreter::request::{BodyFilter, CollectionRequest};
use crate::interpreter::skipping::get_skipped_index;
use crate::trace::Test;
use crate::trace::term::combine_hashes;

pub struct FilePairEvaluator<'a> {
    pub languages: Languages,
    /// Returns the request for the file of a side, or `None` if that side has no file.
    pub create_request: &'a (dyn Fn(Side) -> Option<CollectionRequest<'a>> + Sync),
}

/// Whether a file's parametrized tests are evaluated once for each row, or once with a symbolic row.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Rows {
    #[default]
    Concrete,
    Symbolic,
}

/// Hashes all that was recorded for the skipped `test`: its digest, and the effects of module-level code and of hooks.
fn hash_skipped_test(test: &Test) -> u128 {
    let trace = &test.trace;
    let events = trace.events.iter().flat_map(|it| it.guards.iter().chain([&it.term]));
    let terms = events.chain(trace.assertions.iter().flat_map(|it| it.iter_terms()));
    let terms = terms.chain(trace.unaccounted_values.iter().map(|it| &it.term));
    let flags = trace.events.iter().map(|it| 2 * it.kind as u128 + u128::from(it.is_awaited));
    let labels = trace.unaccounted_values.iter().map(|it| it.label.as_str());
    let texts = labels.chain(test.tags.iter().map(|tag| tag.clause.as_str())).chain([test.name.as_str()]);
    (terms.map(|term| term.hash ^ u128::from(term.identity_hash)).chain(flags))
        .chain(texts.map(|text| xxh3_128(text.as_bytes())))
        .fold(0, combine_hashes)
}

/// Returns the index and the hash of each skipped test in `tests`.
fn list_skipped_tests(tests: &[Test]) -> Vec<(usize, u128)> {
    tests.iter().filter_map(|test| Some((get_skipped_index(test)?, hash_skipped_test(test)))).collect()
}

impl FilePairEvaluator<'_> {
    /// Returns the tests of base and of head. Each one that remains skipped has an equal one on the other side.
    pub fn evaluate_tests(&self, filter: BodyFilter) -> [Vec<Test>; 2] {
        let (mut tests, _) = self.evaluate_sides([Some(filter); 2]);
        let skipped = tests.each_ref().map(|tests| list_skipped_tests(tests));
        // A snapshot that no assertion reads is bound only in a pass that evaluates a snapshot assertion.
        let has_stored_snapshots = || tests.iter().flatten().any(|test| !test.stored_snapshots.is_empty());
        if skipped.iter().any(|it| !it.is_empty()) && has_stored_snapshots() {
            return self.evaluate_sides([Some(BodyFilter::All); 2]).0;
        }
        let edited_indexes = [0, 1].map(|side| {
            let other_hashes = FxHashSet::from_iter(skipped[1 - side].iter().map(|(_, hash)| hash));
            BTreeSet::from_iter(skipped[side].iter().filter(|it| !other_hashes.contains(&it.1)).map(|it| it.0))
        });
        if edited_indexes.iter().all(BTreeSet::is_empty) {
            return tests;
        }
        let filters = edited_indexes.each_ref().map(|it| (!it.is_empty()).then_some(BodyFilter::Only(it)));
        let (edited_tests, rows) = self.evaluate_sides(filters);
        if rows == Rows::Symbolic {
            return edited_tests;
        }
        for ((tests, edited_tests), indexes) in tests.iter_mut().zip(edited_tests).zip(&edited_indexes) {
            tests.retain(|test| get_skipped_index(test).is_none_or(|index| !indexes.contains(&index)));
            tests.extend(edited_tests.into_iter().filter(|test| get_skipped_index(test).is_none()));
            // A test without titles represents a helper.
            tests.sort_by_key(|test| (test.titles.is_empty(), test.range.start));
        }
        tests
    }

    /// Evaluates the head tests that `skipped_indexes` selects. They make the same claims on base.
    pub fn evaluate_skipped_tests(&self, skipped_indexes: &BTreeSet<usize>) -> Vec<Test> {
        let (mut tests, _) = self.evaluate_side(Side::Head, Some(BodyFilter::Only(skipped_indexes)), Rows::Concrete);
        tests.retain(|test| get_skipped_index(test).is_none());
        tests
    }

    /// Evaluates each side that has a filter. If one falls back to symbolic rows, which ignore filters, the other is
    /// evaluated with symbolic rows too.
    fn evaluate_sides(&self, [base_filter, head_filter]: [Option<BodyFilter>; 2]) -> ([Vec<Test>; 2], Rows) {
        let evaluate_symbolically = |side| self.evaluate_side(side, Some(BodyFilter::All), Rows::Symbolic).0;
        let ((before, base_rows), (after, head_rows)) = rayon::join(
            || self.evaluate_side(Side::Base, base_filter, Rows::Concrete),
            || self.evaluate_side(Side::Head, head_filter, Rows::Concrete),
        );
        match (base_rows, head_rows) {
            (Rows::Symbolic, Rows::Concrete) => ([before, evaluate_symbolically(Side::Head)], Rows::Symbolic),
            (Rows::Concrete, Rows::Symbolic) => ([evaluate_symbolically(Side::Base), after], Rows::Symbolic),
            (rows, _) => ([before, after], rows),
        }
    }

    fn evaluate_side(&self, side: Side, filter: Option<BodyFilter>, rows: Rows) -> (Vec<Test>, Rows) {
        let Some((request, body_filter)) = (self.create_request)(side).zip(filter) else { return Default::default() };
        let request = CollectionRequest { body_filter, uses_symbolic_rows: (rows == Rows::Symbolic).into(), ..request };
        let tests = collect_tests(self.languages, &request);
        (tests, if request.uses_symbolic_rows.get() { Rows::Symbolic } else { Rows::Concrete })
    }
}
