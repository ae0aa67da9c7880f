//! Checks that the matched steps of two assertions run in the same order.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::differ::{Differ, MatchedTerms};
use super::operands::{find_target_object, to_statement_term};
use super::slice::{MatchedSteps, Slice, StepRelevance};
use crate::finding::ChangeKind;
use crate::interpreter::TEST_START_TIME;
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::trace::term::{Term, is_symmetric};
use crate::trace::{CallEffects, Event, EventKind, Intrinsic};

fn changes_clock(step: &Term) -> bool {
    step.has_effect(CallEffects::CHANGES_CLOCK)
}

fn is_constructor_event(slice: &Slice, term: &Term) -> bool {
    slice
        .indexed_test
        .find_event_at(term.time)
        .is_some_and(|it| it.kind == EventKind::Call && is_constructor_call(term))
}

/// Returns the timestamp at which the patch or context `step` ended, or `None` if its effect persists.
fn get_release_time(slice: &Slice, step: &Event) -> Option<u32> {
    slice.indexed_test.get_alias_graph().release_times.get(&step.term.time).copied()
}

/// Returns `true` if `creation` creates a directory, and `write` writes a file or creates a directory through the same
/// module or root path. In either order, they succeed with the same result or one of them fails.
fn is_independent_directory_creation(creation: &Term, write: &Term) -> bool {
    let [a, b] = [creation, write].map(Term::get_root);
    let [module, other_module] = [a, b].map(|root| {
        let name = root.as_qualified_name()?;
        Some(name.split_module().or(name.split_owner())?.0)
    });
    creation.has_effect(CallEffects::CREATES_DIRECTORY)
        && write.has_effect(CallEffects::WRITES_FILE | CallEffects::PREPARES_FILE | CallEffects::CREATES_DIRECTORY)
        && (a.hash == b.hash || (module.is_some() && module == other_module))
}

/// Returns `true` if the relative order of `step` and the call or read `point` can affect the result. `is_global` means
/// that `step` may affect calls with which it shares no object, as a patch does.
fn is_order_dependent(
    slice: &Slice,
    step: &Event,
    is_global: bool,
    point: &Term,
    required_step_times: &FxHashSet<u32>,
) -> bool {
    if point.has_effect(CallEffects::BUILDS_PATH) {
        return false;
    }
    let (alias_graph, later) = (slice.indexed_test.get_alias_graph(), step.term.time.max(point.time));
    let is_same_group = |object: &Term| {
        alias_graph.find_group_at(object.time, later) == alias_graph.find_group_at(step.term.time, later)
    };
    let Some(other) = slice.indexed_test.find_event_at(point.time).filter(|_| point.has_identity) else {
        return point.find_outermost_objects().into_iter().any(is_same_group);
    };
    let has_same_target = || {
        let list_owner_times =
            |it: &Term| Vec::from_iter(it.args[0].find_outermost_objects().into_iter().map(|it| it.time));
        point.args[0].hash == step.term.args[0].hash && list_owner_times(point) == list_owner_times(&step.term)
    };
    match (step.kind, other.kind) {
        (EventKind::Patch, EventKind::Patch) => point.is_op(Intrinsic::Patch) && has_same_target(),
        (_, EventKind::Patch) | (EventKind::Patch, EventKind::Write) => false,
        (EventKind::Write, EventKind::Write) => has_same_target(),
        _ if is_independent_directory_creation(&step.term, point)
            || is_independent_directory_creation(point, &step.term) =>
        {
            false
        }
        _ if step.term.has_effect(CallEffects::WRITES_FILE)
            && point.has_effect(CallEffects::WRITES_FILE)
            && !point.args[0].contains_objects =>
        {
            has_same_target()
        }
        _ => {
            let is_relevant = required_step_times.contains(&point.time) || slice.asserted_objects.contains(&point.time);
            let is_temporary_path =
                || slice.indexed_test.get_library_names().temporary_directories.matches_term(point.get_root());
            is_same_group(point)
                || (is_global && is_relevant && !is_temporary_path() && !(other.is_setup && step.is_setup))
        }
    }
}

/// The calls and reads common to two claims, which are the reference points for a step's position.
struct Timeline<'a> {
    base: &'a Slice<'a>,
    head: &'a Slice<'a>,
    /// The matched calls and reads, sorted in base order.
    points: Vec<MatchedTerms>,
    /// Whether `points` have the same order on head.
    is_in_order: bool,
    /// The timestamps of the required steps on base and on head.
    required_step_times: [FxHashSet<u32>; 2],
}

impl<'a> Timeline<'a> {
    fn new(base: &'a Slice, head: &'a Slice, pairs: &[MatchedTerms], matched: &MatchedSteps) -> Self {
        let has_clock = matched.iter().any(|(step, _)| changes_clock(&step.term));
        let is_call = |term: &Term| {
            base.indexed_test.find_event_at(term.time).is_some() && (has_clock || !is_constructor_event(base, term))
        };
        let is_timed = |pair: &&MatchedTerms| {
            pair.before.time.min(pair.after.time) > TEST_START_TIME
                && (!pair.before.has_identity || is_call(&pair.before))
        };
        let sort_key = |term: &Term| (term.time, !term.has_identity);
        let mut points: Vec<_> = pairs.iter().filter(is_timed).cloned().collect();
        points.sort_by_key(|pair| (sort_key(&pair.before), pair.after.time));
        let is_in_order = points.is_sorted_by_key(|pair| sort_key(&pair.after));
        let required_step_times = [base, head].map(|slice| {
            slice
                .steps
                .iter()
                .filter(|it| it.relevance == StepRelevance::Required)
                .map(|it| it.event.term.time)
                .collect()
        });
        Self { base, head, points, is_in_order, required_step_times }
    }

    fn may_have_moved(&self, a: &Event, b: &Event) -> bool {
        let is_required =
            self.required_step_times[0].contains(&a.term.time) || self.required_step_times[1].contains(&b.term.time);
        is_required
            && (!self.is_in_order || get_release_time(self.base, a).or(get_release_time(self.head, b)).is_some())
    }

    /// Returns a point that the step (`a` on base, `b` on head) can affect, and whose order relative to that step or to
    /// the end of its context is not the same on both revisions.
    fn find_crossed_point(&self, a: &Event, b: &Event) -> Option<&MatchedTerms> {
        let Self { base, head, required_step_times: [old, new], .. } = self;
        let manager = a.term.match_operator(Intrinsic::ContextEntry).map(|it| &it[0]);
        let is_context = manager.is_some_and(|it| !base.indexed_test.get_alias_graph().asserted.contains(&it.time));
        let target_time = find_target_object(&a.term).map(|it| it.time);
        let is_global = a.kind == EventKind::Patch || is_context || target_time.is_none();
        let parts = LazyCell::new(|| a.term.find_child_objects());
        let managed = LazyCell::new(|| manager.map(Term::find_child_objects).unwrap_or_default());
        let is_part = |point: &Term| point.time == a.term.time || parts.iter().any(|it| it.time == point.time);
        let can_be_affected = |MatchedTerms { before, .. }: &&MatchedTerms| {
            !before.has_identity
                || (!is_part(before) && (changes_clock(&a.term) || !is_constructor_event(base, before)))
        };
        // An object created inside a context, such as a response, outlives it. The managed resource does not.
        let is_affected_by_release = |point: &Term| match point.has_identity {
            true => is_global || point.find_child_objects().iter().any(|it| Some(it.time) == target_time),
            false => point.find_child_objects().iter().any(|read| managed.iter().any(|it| it.time == read.time)),
        };
        let release_times = [get_release_time(base, a), get_release_time(head, b)].map(|it| it.unwrap_or(u32::MAX));
        let has_crossed = |MatchedTerms { before, after }: &&MatchedTerms| {
            let changes_containment = |[base_end, head_end]: [u32; 2]| {
                (a.term.time..base_end).contains(&before.time) != (b.term.time..head_end).contains(&after.time)
            };
            let (if_released, if_persistent) = (changes_containment(release_times), changes_containment([u32::MAX; 2]));
            // `is_affected_by_release` traverses the term, so it is called only if it determines the result.
            if if_released != if_persistent && is_affected_by_release(before) { if_released } else { if_persistent }
        };
        let is_relevant = |it: &&MatchedTerms| {
            is_order_dependent(base, a, is_global, &it.before, old)
                || is_order_dependent(head, b, false, &it.after, new)
        };
        self.points.iter().filter(has_crossed).filter(can_be_affected).find(is_relevant)
    }
}

impl Differ<'_> {
    fn record_reordering(&mut self, before: &Term, after: &Term, crossed_point: Option<&Term>) {
        let reordered = Term::new_op(Intrinsic::Reordered, Vec::from_iter(crossed_point.cloned()), after.range.clone());
        self.record_difference(ChangeKind::Step, Some(before), Some(&reordered));
    }

    /// Records a difference if a step in `matched` changed order relative to a call or read that it can affect.
    pub(super) fn compare_step_order(&mut self, base: &Slice, head: &Slice, matched: &MatchedSteps) {
        let timeline = Timeline::new(base, head, &self.matched_terms, matched);
        for (a, b) in matched.iter().filter(|(a, b)| timeline.may_have_moved(a, b)) {
            self.work_count += timeline.points.len();
            if let Some(point) = timeline.find_crossed_point(a, b) {
                return self.record_reordering(&a.term, &b.term, Some(&point.after));
            }
        }
    }

    /// Records a difference if assertions that expect different results of the same call changed order.
    pub(super) fn compare_assertion_order(&mut self, base: &Slice, head: &Slice) {
        let get_subject_hash = |term: &Term| {
            term.args
                .iter()
                .filter(|it| {
                    it.contains_objects && !it.find_outermost_objects().iter().all(|it| is_constructor_call(it))
                })
                .map(|it| it.hash)
                .next()
                .filter(|_| is_symmetric(&term.kind))
        };
        // A scoped patch determines the assertion's result regardless of the assertion's position.
        let is_patched = base
            .steps
            .iter()
            .any(|step| base.indexed_test.get_alias_graph().release_times.contains_key(&step.event.term.time));
        let Some(own_subject) = get_subject_hash(&base.assertion.term).filter(|_| !is_patched) else { return };
        let find_conflicting_assertions = |slice: &Slice, is_before: bool| -> FxHashSet<u128> {
            let index = slice.indexed_test.assertions().partition_point(|it| it.time < slice.assertion.time);
            let window = if is_before {
                &slice.indexed_test.assertions()[index.saturating_sub(100)..index]
            } else {
                &slice.indexed_test.assertions()[index..]
            };
            window
                .iter()
                .take(100)
                .filter(|it| {
                    it.term.hash != slice.assertion.term.hash && get_subject_hash(&it.term) == Some(own_subject)
                })
                .map(|it| it.term.hash)
                .collect()
        };
        let (base_earlier, base_later) =
            (find_conflicting_assertions(base, true), find_conflicting_assertions(base, false));
        if base_earlier.is_empty() {
            return;
        }
        let (head_earlier, head_later) =
            (find_conflicting_assertions(head, true), find_conflicting_assertions(head, false));
        if base_earlier
            .iter()
            .any(|it| head_later.contains(it) && !head_earlier.contains(it) && !base_later.contains(it))
        {
            self.record_reordering(&to_statement_term(base.assertion), &to_statement_term(head.assertion), None);
        }
    }
}
