//! Checks that the matched steps of two assertions act on the same objects.
//!
//! Equal objects may be shared or constructed separately, as when a variable is extracted, unless their identity is
//! observable.

use rustc_hash::{FxHashMap, FxHashSet};

use super::differ::{Differ, MatchedTerms};
use super::operands::{find_target_object, to_statement_term};
use super::slice::{MatchedSteps, Slice};
use crate::finding::ChangeKind;
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::syntax::Operator;
use crate::trace::CallEffects;
use crate::trace::term::{Term, TermKind, is_symmetric};

/// If `assertion` compares two structurally equal operands, returns whether they are the same object.
fn compares_same_object(assertion: &Term) -> Option<bool> {
    let [a, b] = &assertion.args[..] else { return None };
    (a.contains_objects && a.hash == b.hash && is_symmetric(&assertion.kind))
        .then_some(a.identity_hash == b.identity_hash)
}

/// Returns `true` if the outcome of `head`, unlike that of `base`, does not depend on production code.
fn has_become_trivial(base: &Term, head: &Term) -> bool {
    // An identity comparison with an inline collection literal is always false.
    let count_collection_literals = |assertion: &Term| {
        let inner = assertion.match_operator(Operator::Not).map_or(assertion, |inner| &inner[0]);
        let operands = inner
            .match_operator(Operator::StrictEqual)
            .or(inner.match_operator(Operator::Identical))
            .unwrap_or_default();
        operands.iter().filter(|it| !it.has_identity && matches!(it.kind, TermKind::Record | TermKind::List(_))).count()
    };
    (compares_same_object(head) == Some(true) && compares_same_object(base) != Some(true))
        || (base.args.iter().any(|it| it.has_identity) && !head.contains_objects)
        || count_collection_literals(head) > count_collection_literals(base)
}

/// Returns the timestamps of the objects that an equal copy cannot replace: those that one of `steps` mutates,
/// new mocks, and collections that production code references.
fn collect_identity_sensitive_objects<'a>(slice: &'a Slice, steps: impl Iterator<Item = &'a Term>) -> FxHashSet<u32> {
    let lacks_distinguishing_content = |it: &&Term| {
        it.get_callee().is_none()
            || (it.literal_hash == 0 && it.find_child_objects().is_empty() && is_constructor_call(it))
    };
    let empty_objects = slice.assertion.term.find_child_objects().into_iter().filter(lacks_distinguishing_content);
    steps.filter_map(find_target_object).chain(empty_objects).map(|it| it.time).collect()
}

/// The objects that correspond between two claims.
struct MatchedObjects<'a> {
    base: &'a Slice<'a>,
    head: &'a Slice<'a>,
    pairs: Vec<&'a MatchedTerms>,
}

impl MatchedObjects<'_> {
    /// Returns `true` if both revisions create the same number, above one, of objects equal to those in `pair`, so no
    /// variable was extracted or inlined.
    fn has_same_duplicate_count(&self, pair: &MatchedTerms) -> bool {
        let count_duplicates =
            |slice: &Slice, object: &Term| slice.iter_matchable_events(|it| it.term.hash == object.hash).count();
        let base_count = count_duplicates(self.base, &pair.before);
        base_count > 1 && base_count == count_duplicates(self.head, &pair.after)
    }

    /// Returns `true` if one object whose identity is observable corresponds to two objects of the other revision.
    /// `orient_pair` returns the objects of a pair in that order.
    fn has_split_object(
        &self,
        identity_sensitive: &FxHashSet<u32>,
        orient_pair: fn(&MatchedTerms) -> [&Term; 2],
    ) -> bool {
        let mut counterparts = FxHashMap::default();
        self.pairs.iter().any(|pair| {
            let [own, other] = orient_pair(pair);
            *counterparts.entry(own.time).or_insert(other.time) != other.time
                && (identity_sensitive.contains(&own.time)
                    || own.has_effect(CallEffects::RETURNS_RANDOM_VALUE)
                    || self.has_same_duplicate_count(pair))
        })
    }

    /// Returns `true` if the results of equal calls were swapped. Such results differ by their call order.
    fn has_swapped_results(&self) -> bool {
        let mut first_by_hash: FxHashMap<u128, &MatchedTerms> = FxHashMap::default();
        self.pairs.iter().filter(|pair| !is_constructor_call(&pair.before)).any(|pair| {
            let other = first_by_hash.entry(pair.before.hash).or_insert(pair);
            pair.before.time != other.before.time
                && pair.before.time.cmp(&other.before.time) == other.after.time.cmp(&pair.after.time)
                && self.has_same_duplicate_count(pair)
        })
    }

    /// For an assertion that compares two equal calls, returns `true` if head compares other occurrences than base.
    fn compares_other_calls(&self) -> bool {
        let call = &self.base.assertion.term.args[0];
        let count = |slice: &Slice| slice.indexed_test.events().iter().filter(|it| it.term.hash == call.hash).count();
        let sum_ordinals = |slice: &Slice| {
            let count_earlier = |call: &Term| {
                slice.iter_matchable_events(|it| it.term.hash == call.hash && it.term.time < call.time).count()
            };
            slice.assertion.term.args.iter().filter(|it| it.has_identity).map(count_earlier).sum::<usize>()
        };
        !is_constructor_call(call)
            && count(self.base) == count(self.head)
            && sum_ordinals(self.base) != sum_ordinals(self.head)
    }
}

impl Differ<'_> {
    pub(super) fn compare_aliasing(&mut self, base: &Slice, head: &Slice, matched: &MatchedSteps) {
        let objects = MatchedObjects {
            base,
            head,
            pairs: self.matched_terms.iter().filter(|pair| pair.before.has_identity).collect(),
        };
        let has_aliasing_change = has_become_trivial(&base.assertion.term, &head.assertion.term)
            || objects.has_split_object(
                &collect_identity_sensitive_objects(base, matched.iter().map(|it| &it.0.term)),
                |it| [&it.before, &it.after],
            )
            || objects.has_split_object(
                &collect_identity_sensitive_objects(head, matched.iter().map(|it| &it.1.term)),
                |it| [&it.after, &it.before],
            )
            || match compares_same_object(&base.assertion.term) {
                Some(is_same_object) => !is_same_object && objects.compares_other_calls(),
                None => objects.has_swapped_results(),
            };
        if has_aliasing_change {
            self.record_difference(
                ChangeKind::Input,
                Some(&to_statement_term(base.assertion)),
                Some(&to_statement_term(head.assertion)),
            );
        }
    }
}
