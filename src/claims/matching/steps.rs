//! Compares the steps that two assertions depend on, including their guards and order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ApiChange;
use super::differ::{Differ, MatchedTerms};
use super::routes::filter_reachable_steps;
use super::slice::{MatchedSteps, Slice, Step, StepRelevance, has_same_guards};
use crate::finding::ChangeKind::{self, Input};
use crate::finding::Side;
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::trace::term::{Term, TermKind, is_symmetric};
use crate::trace::{Assertion, CallEffects, Event, EventKind, GuardKind, Intrinsic};

/// The maximum number of candidates tried for a step that has no identical counterpart.
const MAX_MATCH_ATTEMPTS: usize = 40;

/// Returns the term kind and callee name of `event`, ignoring its arguments.
fn get_operation(event: &Event) -> (&TermKind, Option<&str>) {
    let term = event.term.match_operator(Intrinsic::ContextEntry).map_or(&event.term, |manager| &manager[0]);
    (&term.kind, term.args.first().and_then(Term::get_last_segment))
}

/// Returns the source text of `step` from the start of its line to its first argument or assigned value.
fn get_target_text(step: &Event) -> &str {
    let range = &step.term.range;
    let text =
        range.source.text.get(range.extend_to_line_start().start as usize..range.end as usize).unwrap_or_default();
    let end = match step.term.args.get(1).filter(|it| range.contains(&it.range) && it.range.start > range.start) {
        Some(value) => text.len().checked_sub((range.end - value.range.start) as usize),
        None => text.find(['(', '=']),
    };
    end.and_then(|end| text.get(..end)).unwrap_or(text).trim()
}

/// Returns `true` if `a` and `b` call the same function or write the same target. Mocks are structurally equal, so the
/// source text tells them apart.
fn has_same_target(a: &Event, b: &Event) -> bool {
    let targets = a.term.args.first().zip(b.term.args.first());
    get_operation(a) == get_operation(b)
        && targets.is_some_and(|(old, new)| {
            old.hash == new.hash && (!old.contains_objects || get_target_text(a) == get_target_text(b))
        })
}

/// Returns `true` if `event` sets a key to the literal that an earlier patch gave it, and only other keys of the same
/// mapping were set in between.
fn is_repeated_patch(slice: &Slice, event: &Event) -> bool {
    fn match_keyed_patch(event: &Event) -> Option<(&str, &str)> {
        let [target, value] = event.term.match_operator(Intrinsic::Patch)? else { return None };
        let (owner, key) = match target.match_operator(Intrinsic::Index) {
            Some([owner, key]) => (owner.as_qualified_name()?.as_str(), key.as_string()?.as_str()),
            _ => target.as_qualified_name()?.split_owner()?,
        };
        value.as_literal().map(|_| (owner, key))
    }
    let Some((owner, key)) = match_keyed_patch(event) else { return false };
    let (events, release_times) = (slice.indexed_test.events(), &slice.indexed_test.get_alias_graph().release_times);
    let preceding = events[..events.partition_point(|it| it.term.time < event.term.time)].iter().rev();
    let mut patches = preceding
        .take(MAX_MATCH_ATTEMPTS)
        .map_while(|it| Some((it, match_keyed_patch(it).filter(|it| it.0 == owner)?.1)));
    patches.find(|(_, other)| *other == key).is_some_and(|(previous, _)| {
        previous.term.hash == event.term.hash
            && has_same_guards(previous, event)
            && !release_times.contains_key(&previous.term.time)
    })
}

impl Differ<'_> {
    /// Pairs the steps of `base` and `head`: by hash, then by equivalence, then with any event of the other revision.
    /// Records the unpaired ones. If there is no difference, compares the order, awaits and aliasing of the pairs.
    pub(super) fn compare_steps(&mut self, base: &Slice, head: &Slice) {
        self.work_count += base.steps.len() + head.steps.len();
        let ([mut old, mut new], mut matched) = (filter_reachable_steps(base, head), MatchedSteps::new());
        let mock_configurations = self.match_mock_assignments(&mut old, &mut new);
        self.remove_inert_configurations(&mut old, &mut new, |step| &step.event.term);
        let mut head_events_by_hash: FxHashMap<u128, Vec<&Event>> = FxHashMap::default();
        new.iter().rev().for_each(|step| head_events_by_hash.entry(step.event.term.hash).or_default().push(step.event));
        let mut old_counts: FxHashMap<u128, usize> = FxHashMap::default();
        old.iter().for_each(|step| *old_counts.entry(step.event.term.hash).or_default() += 1);
        old.retain(|step| {
            let term = &step.event.term;
            let Some((others, count)) = head_events_by_hash.get_mut(&term.hash).zip(old_counts.get_mut(&term.hash))
            else {
                return true;
            };
            // If head has more such steps than base, the added ones are those with another source text.
            let surplus = others.len().saturating_sub(*count).min(MAX_MATCH_ATTEMPTS);
            let skipped_count =
                others.iter().rev().take(surplus + 1).position(|it| it.term.range.text() == term.range.text());
            others.truncate(others.len() - skipped_count.unwrap_or(0));
            *count -= 1;
            others.pop().map(|other| matched.push((step.event, other))).is_none()
        });
        let matched_times: FxHashSet<_> = matched.iter().map(|(_, after)| after.term.time).collect();
        new.retain(|step| !matched_times.contains(&step.event.term.time));
        matched.iter().for_each(|(a, b)| self.compare_terms(&a.term, &b.term, Input));

        old.retain(|step| {
            let match_index = new.iter().take(MAX_MATCH_ATTEMPTS).position(|other| {
                self.try_equality(|differ| differ.compare_terms(&step.event.term, &other.event.term, Input))
            });
            match_index.map(|index| matched.push((step.event, new.remove(index).event))).is_none()
        });
        // The other revision may have the same event without classifying it as a step.
        old.retain(|step| {
            self.find_matching_event(step, head, &matched, Side::Head)
                .map(|other| matched.push((step.event, other)))
                .is_none()
        });
        new.retain(|step| {
            self.find_matching_event(step, base, &matched, Side::Base)
                .map(|other| matched.push((other, step.event)))
                .is_none()
        });
        matched.extend(mock_configurations);
        self.match_mapping_patches(&mut old, &mut new, &mut matched);
        old.retain(|step| !is_repeated_patch(base, step.event));
        new.retain(|step| !is_repeated_patch(head, step.event));
        self.remove_inert_setup(Side::Base, base, &mut old);
        self.remove_inert_setup(Side::Head, head, &mut new);
        self.compare_unmatched_steps(old, &mut new);
        new.retain(|step| {
            step.relevance != StepRelevance::Addable && !self.callback_step_hashes.contains(&step.event.term.hash)
        });
        for step in new {
            let is_required =
                step.relevance == StepRelevance::Required || self.is_read_setting(Side::Head, &step.event.term);
            match !is_required && step.event.is_setup {
                true => self.record_refactoring(None, Some(&step.event.term)),
                false => self.record_difference(ChangeKind::Step, None, Some(&step.event.term)),
            }
        }
        matched.retain(|(a, b)| {
            has_same_guards(a, b)
                || !(self.is_inert_event(Side::Base, a, base) && self.is_inert_event(Side::Head, b, head))
        });
        matched.iter().for_each(|(a, b)| self.compare_step_guards(a, b, base, head));
        if self.differences.is_empty() {
            self.compare_triggering_calls(base, head);
            self.compare_awaits(base, head, &matched);
            self.compare_aliasing(base, head, &matched);
            self.compare_step_order(base, head, &matched);
            self.compare_assertion_order(base, head);
        }
    }

    /// Compares each of the steps `old` with the step of `new` that replaces it, which is removed from `new`.
    fn compare_unmatched_steps(&mut self, mut old: Vec<Step>, new: &mut Vec<Step>) {
        old.retain(|step| {
            let index = new.iter().take(MAX_MATCH_ATTEMPTS).position(|other| has_same_target(step.event, other.event));
            index.map(|index| self.compare_terms(&step.event.term, &new.remove(index).event.term, Input)).is_none()
        });
        for step in &old {
            let (term, is_similar) =
                (&step.event.term, |it: &Step| get_operation(it.event) == get_operation(step.event));
            let count_similar =
                |steps: &[Step]| steps.iter().take(MAX_MATCH_ATTEMPTS).filter(|it| is_similar(it)).count();
            let is_unambiguous = count_similar(&old) == count_similar(new);
            let Some(other) = new.iter().position(is_similar).map(|index| &new.remove(index).event.term) else {
                match step.relevance {
                    StepRelevance::Unrelated if !self.is_read_setting(Side::Base, term) => {
                        self.record_refactoring(Some(term), None)
                    }
                    _ => self.record_difference(ChangeKind::Step, Some(term), None),
                }
                continue;
            };
            if is_unambiguous || self.stops_at_first_difference {
                self.compare_terms(term, other, Input);
            } else if !self.try_match(|differ| differ.compare_terms(term, other, Input)) {
                self.record_difference(ChangeKind::Step, Some(term), None);
                self.record_difference(ChangeKind::Step, None, Some(other));
            }
        }
    }

    /// Records a difference if `base` asserts on a mock or captured output and `head` keeps none of the preceding
    /// calls. The slice misses such a call if another assertion reads it, because it is then not a step.
    fn compare_triggering_calls(&mut self, base: &Slice, head: &Slice) {
        let list_calls = |slice: &'_ Slice| {
            let spies =
                slice.assertion.term.find_child_objects().into_iter().filter(|it| it.get_mock_target().is_some());
            let start_time = spies.map(|spy| spy.time).min().unwrap_or(0);
            let is_trigger = |it: &&Event| {
                it.term.time > start_time
                    && matches!(it.kind, EventKind::Call | EventKind::DiscardedCall)
                    && !is_constructor_call(&it.term)
                    && !slice.asserted_objects.contains(&it.term.time)
            };
            Vec::from_iter(
                slice.indexed_test.events()[..slice.indexed_test.count_preceding_events(slice.assertion)]
                    .iter()
                    .rev()
                    .filter(is_trigger)
                    .take(MAX_MATCH_ATTEMPTS)
                    .cloned(),
            )
        };
        if !base.reads_recorded_calls() {
            return;
        }
        let (old, new) = (list_calls(base), list_calls(head));
        let is_kept = |a: &Event| {
            new.iter().any(|b| get_operation(a) == get_operation(b) || a.term.literal_hash == b.term.literal_hash)
        };
        let mut test_body_calls = old.iter().filter(|it| !it.is_setup).peekable();
        if let Some(last) = test_body_calls.peek().copied().filter(|_| !test_body_calls.any(is_kept)) {
            self.record_difference(ChangeKind::Step, Some(&last.term), None);
        }
    }

    /// Returns an event of `slice`, which belongs to `slice_side`, that is equivalent to `step` and not yet `matched`.
    fn find_matching_event<'a>(
        &mut self,
        step: &Step,
        slice: &Slice<'a>,
        matched: &MatchedSteps,
        slice_side: Side,
    ) -> Option<&'a Event> {
        if self.differences.len() > MAX_MATCH_ATTEMPTS || self.work_count > super::MAX_WORK {
            return None;
        }
        let matched_times: FxHashSet<_> =
            matched.iter().map(|(a, b)| if slice_side == Side::Base { a } else { b }.term.time).collect();
        let step_term = &step.event.term;
        let is_available = |event: &Event| {
            !matched_times.contains(&event.term.time)
                && (!slice.asserted_objects.contains(&event.term.time)
                    || matches!(step.relevance, StepRelevance::Unrelated | StepRelevance::Addable))
        };
        self.work_count += slice.indexed_test.count_preceding_events(slice.assertion) + matched.len();
        let mut others = slice
            .iter_matchable_events(|it| it.term.literal_hash == step_term.literal_hash && is_available(it))
            .take(MAX_MATCH_ATTEMPTS);
        others.find(|other| {
            self.try_equality(|differ| {
                if slice_side == Side::Base {
                    differ.compare_terms(&other.term, step_term, Input)
                } else {
                    differ.compare_terms(step_term, &other.term, Input)
                }
            })
        })
    }

    fn compare_step_guards(&mut self, a: &Event, b: &Event, base: &Slice, head: &Slice) {
        let list_own_guards = |event: &Event, slice: &Slice| -> Vec<Term> {
            let is_own = |guard: &&Term| slice.assertion.guards.iter().all(|it| it.hash != guard.hash);
            event.guards.iter().filter(is_own).cloned().collect()
        };
        if has_same_guards(a, b) {
            return;
        }
        let (mut old, new) = (list_own_guards(a, base), list_own_guards(b, head));
        // A step may move out of a block that expects an exception, and a step after the assertion may lose guards.
        let is_removable =
            |guard: &Term| guard.is_op(GuardKind::MayRaiseExpectedException) || a.term.time > base.assertion.time;
        old.retain(|guard| !is_removable(guard) || new.iter().any(|it| it.hash == guard.hash));
        if old.len() == new.len() {
            old.iter().zip(&new).for_each(|(old, new)| self.compare_terms(old, new, Input));
        } else {
            self.record_difference(ChangeKind::Step, old.last(), new.last());
        }
    }

    /// Records added and removed `await`s. An equality assertion against a concrete value fails on a promise, so
    /// removing an `await` can weaken only other assertions.
    fn compare_awaits(&mut self, base: &Slice, head: &Slice, matched: &MatchedSteps) {
        let may_be_pending =
            |it: &Term| it.has_identity && (!is_constructor_call(it) || it.has_effect(CallEffects::CONSTRUCTS_PROMISE));
        for MatchedTerms { before, after } in
            self.matched_terms.clone().iter().filter(|pair| may_be_pending(&pair.before))
        {
            let Some((a, b)) =
                base.indexed_test.find_event_at(before.time).zip(head.indexed_test.find_event_at(after.time))
            else {
                continue;
            };
            let is_relevant = || {
                !(fails_on_promise(base.assertion) || is_asserted_non_promise(head, after))
                    || matched.iter().any(|(step, _)| step.term.time == before.time)
            };
            if a.is_awaited && !b.is_awaited && is_relevant() {
                self.record_difference(ChangeKind::Step, Some(&include_await_keyword(before)), Some(after));
            } else if a.is_awaited != b.is_awaited {
                self.record_refactoring(Some(&include_await_keyword(before)), Some(&include_await_keyword(after)));
                self.record_api_change(ApiChange::AwaitChanged);
            }
        }
    }
}

/// Returns `true` if `assertion` is an equality that cannot hold if an operand is a pending promise.
fn fails_on_promise(assertion: &Assertion) -> bool {
    let may_match_promise = |it: &Term| it.is_nullish() || (it.kind == TermKind::Record && it.args.is_empty());
    is_symmetric(&assertion.term.kind) && !assertion.term.args.iter().any(may_match_promise)
}

/// Returns `true` if an unconditional assertion would fail if `result` were a promise.
fn is_asserted_non_promise(slice: &Slice, result: &Term) -> bool {
    let assertions = slice.indexed_test.assertions();
    let later = assertions[assertions.partition_point(|assertion| assertion.time < result.time)..]
        .iter()
        .take(MAX_MATCH_ATTEMPTS);
    let reads_result =
        |assertion: &Assertion| assertion.term.find_child_objects().iter().any(|it| it.time == result.time);
    later.filter(|assertion| assertion.guards.is_empty() && fails_on_promise(assertion)).any(reads_result)
}

fn include_await_keyword(call: &Term) -> Term {
    call.clone().with_range(call.range.extend_over_prefix("await"))
}
