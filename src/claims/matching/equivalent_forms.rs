//! Accepts two terms that the language's table lists as forms of the same computation.
//!
//! The forms are compared here and not normalized during evaluation, because types are unknown. Two rows then never
//! combine into a false equivalence, and a test that asserts both forms claims both.

use super::differ::{Differ, MatchedTerms};
use super::indexed_test::IndexedTest;
use crate::finding::ChangeKind;
use crate::trace::EventKind;
use crate::trace::equivalences::{Form, FormMatch};
use crate::trace::term::Term;

/// Returns `true` if a step of `test` runs between the call or read `term` and the next assertion.
fn precedes_step(test: &IndexedTest, term: &Term) -> bool {
    let (events, assertions) = (test.events(), test.assertions());
    let next_assertion = assertions.get(assertions.partition_point(|it| it.time <= term.time));
    let later = events[events.partition_point(|it| it.term.time <= term.time)..].iter();
    let mut between = later.take_while(|it| next_assertion.is_none_or(|next| it.term.time < next.time));
    term.args.iter().any(|it| it.contains_objects) && between.any(|it| it.kind != EventKind::Call)
}

impl Differ<'_> {
    /// Returns `true`, and records a refactoring, if `a` and `b` are different forms with equal variables.
    pub(super) fn compare_equivalent_forms(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        if a.hash == b.hash {
            return false;
        }
        let table = &self.head_test.get_library_names().equivalences;
        for row in table.iter_rows(a).chain(table.iter_rows(b)) {
            for old_form in row {
                let Some(old) = old_form.match_term(a) else { continue };
                for new_form in
                    row.iter().filter(|it| it.strictness >= old_form.strictness && !std::ptr::eq(*it, old_form))
                {
                    // The structural comparison covers two terms with the same wrapper.
                    let is_wrapped_twice = (old_form.is_variable() && new_form.match_term(a).is_some())
                        || (new_form.is_variable() && old_form.match_term(b).is_some());
                    let Some(new) = new_form.match_term(b).filter(|_| !is_wrapped_twice) else { continue };
                    // A stricter condition makes a weaker claim if it is negated, or if it is a guard.
                    let is_stricter = new_form.strictness > old_form.strictness;
                    let is_asserted = a.address() == self.base_assertion.term.address() && !old.is_negated;
                    if is_stricter && !is_asserted && !old_form.is_variable() && !new_form.is_variable() {
                        continue;
                    }
                    let start = self.create_checkpoint();
                    if self.compare_form_matches(&old, &new, kind) && !self.may_swap_methods(old_form, new_form, a) {
                        self.record_refactoring(Some(a), Some(b));
                        return true;
                    }
                    self.restore_checkpoint(start);
                }
            }
        }
        false
    }

    fn compare_form_matches(&mut self, old: &FormMatch, new: &FormMatch, kind: ChangeKind) -> bool {
        let has_same_timing = match (&old.last_timed_term, &new.last_timed_term) {
            (Some(before), Some(after)) => {
                self.matched_terms.push(MatchedTerms { before: before.clone(), after: after.clone() });
                true
            }
            (Some(term), None) => !precedes_step(self.base_test, term),
            (None, Some(term)) => !precedes_step(self.head_test, term),
            (None, None) => true,
        };
        let mut pairs = old.variables.iter().filter_map(|(name, before)| {
            new.variables.iter().find(|(other, _)| other == name).map(|(_, after)| (before, after))
        });
        has_same_timing
            && old.is_negated == new.is_negated
            && pairs.all(|(before, after)| {
                let compare =
                    |differ: &mut Self| before.iter().zip(after).for_each(|(a, b)| differ.compare_terms(a, b, kind));
                before.len() == after.len() && self.try_match(compare)
            })
    }

    /// Returns `true` if a type of production code has a method of each form, so that `term` may call another of its
    /// methods and not a library.
    fn may_swap_methods(&self, old: &Form, new: &Form, term: &Term) -> bool {
        let list_own_names = |(form, other): (&Form, &Form)| {
            Vec::from_iter(form.member_names.iter().filter(|it| !other.member_names.contains(it)).cloned())
        };
        let pairs = [(old, new), (new, old)].into_iter().filter(|(form, _)| !form.is_variable());
        let name_groups = Vec::from_iter(pairs.map(list_own_names));
        name_groups.iter().all(|names| !names.is_empty())
            && self.symbol_diff.has_type_with_methods(&term.range.source.path, &name_groups)
    }
}
