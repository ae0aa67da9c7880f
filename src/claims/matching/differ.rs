//! The state of a structural comparison of two claims, with checkpoints for backtracking.

use std::cell::RefCell;
use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ApiChange;
use super::indexed_test::IndexedTest;
use crate::finding::{ChangeKind, Side};
use crate::symbols::SymbolDiff;
use crate::syntax::Name;
use crate::trace::Assertion;
use crate::trace::term::Term;

/// The number of differences above which two terms are considered unrelated.
pub const MAX_DIFFERENCES: usize = 24;

#[derive(Clone)]
pub struct Difference {
    pub kind: ChangeKind,
    pub before: Option<Term>,
    pub after: Option<Term>,
}

/// The same object, or the same member read, on base and head.
#[derive(Clone)]
pub struct MatchedTerms {
    pub before: Term,
    pub after: Term,
}

type Mismatches = FxHashMap<(usize, usize), ([Term; 2], Vec<Difference>)>;

/// Compares a base claim with a head claim and accumulates their differences.
pub struct Differ<'a> {
    pub symbol_diff: &'a SymbolDiff<'a>,
    /// The base test and its assertion that is being searched for.
    pub base_test: &'a IndexedTest,
    pub base_assertion: &'a Assertion,
    /// The head test that contains the compared assertion.
    pub head_test: &'a IndexedTest,
    pub differences: Vec<Difference>,
    /// The differences that were accepted as refactorings. Their kind is `ChangeKind::Reshaped`.
    pub refactorings: Vec<Difference>,
    /// The API changes that explain differences. Each is proven independently, so `restore_checkpoint` keeps them.
    pub api_changes: RefCell<BTreeSet<ApiChange>>,
    pub matched_terms: Vec<MatchedTerms>,
    /// The number of terms visited, which counts against the work budget.
    pub work_count: usize,
    /// Whether the comparison is an equality test rather than a full diff.
    pub stops_at_first_difference: bool,
    /// The `(old, new)` field names of the fakes compared so far.
    pub renamed_fields: IndexSet<(Name, Name), FxBuildHasher>,
    /// The hashes of head steps that are part of a callback's term on base.
    pub callback_step_hashes: IndexSet<u128, FxBuildHasher>,
    /// `true` while comparing the arguments of a call whose strings name fields, such as `values_list("price")`.
    pub strings_are_field_names: bool,
    /// The differences of each pair that was expensive to compare, by address. Backtracking keeps them, because terms
    /// that share subterms would otherwise take exponential time.
    pub expensive_mismatches: Mismatches,
    /// The same for `try_equality` in a full diff. These lists end at the first difference.
    equality_mismatches: Mismatches,
    /// The compared pairs by address. Holding the terms keeps the address of a temporary one from being reused.
    visited: IndexMap<(usize, usize), [Term; 2], FxBuildHasher>,
}

/// The lengths of `differences`, `refactorings`, `matched_terms`, `visited`, `renamed_fields` and
/// `callback_step_hashes`.
#[derive(Clone, Copy, Default)]
pub struct Checkpoint([usize; 6]);

impl<'a> Differ<'a> {
    pub fn new(
        symbol_diff: &'a SymbolDiff<'a>,
        base_test: &'a IndexedTest,
        base_assertion: &'a Assertion,
        head_test: &'a IndexedTest,
    ) -> Self {
        Self {
            symbol_diff,
            base_test,
            base_assertion,
            head_test,
            differences: Vec::new(),
            refactorings: Vec::new(),
            api_changes: RefCell::default(),
            matched_terms: Vec::new(),
            work_count: 0,
            stops_at_first_difference: false,
            renamed_fields: IndexSet::default(),
            callback_step_hashes: IndexSet::default(),
            strings_are_field_names: false,
            expensive_mismatches: FxHashMap::default(),
            equality_mismatches: FxHashMap::default(),
            visited: IndexMap::default(),
        }
    }

    pub fn get_test(&self, side: Side) -> &'a IndexedTest {
        if side == Side::Base { self.base_test } else { self.head_test }
    }

    pub fn create_checkpoint(&self) -> Checkpoint {
        Checkpoint([
            self.differences.len(),
            self.refactorings.len(),
            self.matched_terms.len(),
            self.visited.len(),
            self.renamed_fields.len(),
            self.callback_step_hashes.len(),
        ])
    }

    pub fn restore_checkpoint(&mut self, Checkpoint(lengths): Checkpoint) {
        let [differences, refactorings, matched_terms, visited, renamed_fields, callback_step_hashes] = lengths;
        self.differences.truncate(differences);
        self.refactorings.truncate(refactorings);
        self.matched_terms.truncate(matched_terms);
        self.visited.truncate(visited);
        self.renamed_fields.truncate(renamed_fields);
        self.callback_step_hashes.truncate(callback_step_hashes);
    }

    /// Returns the weighted count of the differences recorded after `since`. A compound term has weight 3, a leaf 1.
    pub fn compute_distance(&self, since: Checkpoint) -> usize {
        let get_weight = |term: &Option<Term>| term.as_ref().map_or(1, |it| if it.args.is_empty() { 1 } else { 3 });
        self.differences[since.0[0]..].iter().map(|it| get_weight(&it.before) + get_weight(&it.after)).sum()
    }

    /// Runs `compare` and returns `true` if it found no difference. Otherwise rolls back what it recorded.
    pub fn try_match(&mut self, compare: impl FnOnce(&mut Self)) -> bool {
        let start = self.create_checkpoint();
        compare(self);
        let is_same = self.differences.len() == start.0[0];
        if !is_same {
            self.restore_checkpoint(start);
        }
        is_same
    }

    /// Like `try_match`, but `compare` stops at its first difference even in a full diff.
    pub fn try_equality(&mut self, compare: impl FnOnce(&mut Self)) -> bool {
        if self.stops_at_first_difference {
            return self.try_match(compare);
        }
        let differences = std::mem::take(&mut self.differences);
        std::mem::swap(&mut self.expensive_mismatches, &mut self.equality_mismatches);
        self.stops_at_first_difference = true;
        let is_equal = self.try_match(compare);
        std::mem::swap(&mut self.expensive_mismatches, &mut self.equality_mismatches);
        (self.differences, self.stops_at_first_difference) = (differences, false);
        is_equal
    }

    /// Keeps the result of whichever of `first` and `second` has the smaller distance.
    pub fn keep_closest_match(&mut self, first: impl FnOnce(&mut Self), second: impl FnOnce(&mut Self)) {
        let start = self.create_checkpoint();
        first(self);
        let distance = self.compute_distance(start);
        if distance == 0 {
            return;
        }
        if self.stops_at_first_difference {
            self.restore_checkpoint(start);
            return second(self);
        }
        let differences = self.differences.split_off(start.0[0]);
        let refactorings = self.refactorings.split_off(start.0[1]);
        let matched_terms = self.matched_terms.split_off(start.0[2]);
        let visited = self.visited.split_off(start.0[3]);
        let renamed_fields = self.renamed_fields.split_off(start.0[4]);
        let callback_step_hashes = self.callback_step_hashes.split_off(start.0[5]);
        second(self);
        if self.compute_distance(start) >= distance {
            self.restore_checkpoint(start);
            self.differences.extend(differences);
            self.matched_terms.extend(matched_terms);
            self.refactorings.extend(refactorings);
            self.visited.extend(visited);
            self.renamed_fields.extend(renamed_fields);
            self.callback_step_hashes.extend(callback_step_hashes);
        }
    }

    pub fn record_difference(&mut self, kind: ChangeKind, before: Option<&Term>, after: Option<&Term>) {
        self.differences.push(Difference { kind, before: before.cloned(), after: after.cloned() });
    }

    pub fn record_refactoring(&mut self, before: Option<&Term>, after: Option<&Term>) {
        self.refactorings.push(Difference {
            kind: ChangeKind::Reshaped,
            before: before.cloned(),
            after: after.cloned(),
        });
    }

    /// Marks the pair of `a` and `b` as visited. Returns `false` if it was already visited.
    pub fn mark_visited(&mut self, a: &Term, b: &Term) -> bool {
        self.visited.insert((a.address(), b.address()), [a.clone(), b.clone()]).is_none()
    }
}
