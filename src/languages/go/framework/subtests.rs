//! Records the subtests and the tagged table rows of a test while it runs, and then splits its trace among them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::conditions::normalize_negation;
use super::deferred_calls::DeferredCall;
use crate::interpreter::Interpreter;
use crate::syntax::Operator;
use crate::trace::tag_scan::find_row_comment_tags;
use crate::trace::term::{SourceRange, Term};
use crate::trace::{Assertion, Event, EventKind, Guards, SkipReason, Tag, Trace, UnaccountedCause, UnaccountedValue};

/// The top-level test, a subtest, or an iteration of a loop over a tagged row.
pub struct Subtest {
    pub parent: Option<usize>,
    /// `None` for an iteration.
    pub title: Option<Term>,
    pub range: SourceRange,
    /// The tags of its row.
    pub tags: Vec<Tag>,
    /// If it is a method of a testify suite: the range of the suite's type.
    pub suite_range: Option<SourceRange>,
    /// The code that started it. Subtests with one origin are rows of a table, which do not depend on each other.
    origin: SourceRange,
    start_time: u32,
    end_time: u32,
    /// The number of guards that were active when it started.
    guard_count: usize,
    cleanups: Vec<DeferredCall>,
    /// The time, the conditions and the range of each skip.
    skips: Vec<(u32, Vec<Term>, SourceRange)>,
}

#[derive(Default)]
pub struct SubtestTree {
    /// In the order in which they started.
    pub subtests: Vec<Subtest>,
    active_indexes: Vec<usize>,
    /// The tags that cover the whole test.
    pub test_tags: Vec<Tag>,
    /// The times of the patches that end with their subtest.
    pub scoped_patches: FxHashSet<u32>,
}

fn is_same_range(a: &SourceRange, b: &SourceRange) -> bool {
    a.contains(b) && b.contains(a)
}

/// Removes each guard that an earlier assertion implies, such as `ok` after `if !ok { t.Error(); return }`.
fn remove_asserted_guards(trace: &mut Trace) {
    let get_key = |term: &Term| {
        let term = normalize_negation(term).unwrap_or_else(|| term.clone());
        (term.hash, term.identity_hash)
    };
    let mut asserted = FxHashMap::<_, (u32, Guards)>::default();
    let remove = |guards: &mut Guards, time: u32, asserted: &FxHashMap<_, (u32, Guards)>| {
        let is_implied = |(assertion_time, conditions): &(u32, Guards)| {
            *assertion_time < time && conditions.iter().all(|it| guards.iter().any(|guard| guard.hash == it.hash))
        };
        *guards =
            guards.iter().filter(|guard| !asserted.get(&get_key(guard)).is_some_and(is_implied)).cloned().collect();
    };
    for assertion in &mut trace.assertions {
        remove(&mut assertion.guards, assertion.time, &asserted);
        asserted.entry(get_key(&assertion.term)).or_insert((assertion.time, assertion.guards.clone()));
    }
    trace
        .events
        .iter_mut()
        .filter(|event| !event.guards.is_empty())
        .for_each(|event| remove(&mut event.guards, event.term.time, &asserted));
}

impl SubtestTree {
    fn start_node(
        &mut self,
        interpreter: &mut Interpreter,
        title: Option<Term>,
        tags: Vec<Tag>,
        range: &SourceRange,
    ) -> usize {
        let parent = self.active_indexes.last().copied();
        let (start_time, guard_count) = if parent.is_some() {
            (interpreter.advance_clock(), interpreter.get_active_guards().len())
        } else {
            (0, 0)
        };
        let (cleanups, skips, suite_range) = Default::default();
        self.active_indexes.push(self.subtests.len());
        let (range, origin) = (range.clone(), range.clone());
        self.subtests.push(Subtest {
            parent,
            title,
            range,
            tags,
            suite_range,
            origin,
            start_time,
            end_time: u32::MAX,
            guard_count,
            cleanups,
            skips,
        });
        self.subtests.len() - 1
    }

    pub fn start_subtest(&mut self, interpreter: &mut Interpreter, title: Term, range: &SourceRange) -> usize {
        self.start_node(interpreter, Some(title), Vec::new(), range)
    }

    /// Ends the subtest at `index`, and the iterations that are still active in it.
    pub fn finish_subtest(&mut self, interpreter: &mut Interpreter, index: usize) {
        while let Some(active) = self.active_indexes.pop_if(|active| *active >= index) {
            self.subtests[active].end_time = interpreter.advance_clock();
        }
    }

    /// Ends the previous iteration of the loop at `loop_range`, and starts one if the row at `row_range` has a tag.
    pub fn start_iteration(
        &mut self,
        interpreter: &mut Interpreter,
        row_range: Option<SourceRange>,
        loop_range: &SourceRange,
    ) {
        let iterations =
            self.active_indexes.iter().copied().rev().take_while(|index| self.subtests[*index].title.is_none());
        if let Some(previous) =
            iterations.filter(|index| is_same_range(&self.subtests[*index].range, loop_range)).last()
        {
            self.finish_subtest(interpreter, previous);
        }
        let mut tags = row_range.map(|row| find_row_comment_tags(interpreter.project, &row)).unwrap_or_default();
        let is_same_tag =
            |a: &Tag, b: &Tag| a.range.as_ref().zip(b.range.as_ref()).is_some_and(|(a, b)| is_same_range(a, b));
        tags.retain(|tag| !self.test_tags.iter().any(|it| is_same_tag(it, tag)));
        if !tags.is_empty() && !self.active_indexes.is_empty() {
            self.start_node(interpreter, None, tags, loop_range);
        }
    }

    fn get_running_subtest(&mut self) -> Option<&mut Subtest> {
        let index = self.active_indexes.iter().copied().rfind(|index| self.subtests[*index].title.is_some())?;
        self.subtests.get_mut(index)
    }

    pub fn mark_suite_method(&mut self, suite_range: &SourceRange, origin: &SourceRange) {
        if let Some(subtest) = self.get_running_subtest() {
            (subtest.suite_range, subtest.origin) = (Some(suite_range.clone()), origin.clone());
        }
    }

    pub fn add_cleanup(&mut self, cleanup: DeferredCall) {
        self.get_running_subtest()
            .into_iter()
            .zip([cleanup])
            .for_each(|(subtest, cleanup)| subtest.cleanups.push(cleanup));
    }

    pub fn take_cleanups(&mut self, index: usize) -> Vec<DeferredCall> {
        std::mem::take(&mut self.subtests[index].cleanups)
    }

    /// Skips the rest of the running subtest, under the guards that were added since it started.
    pub fn skip_subtest(&mut self, interpreter: &mut Interpreter, range: &SourceRange) {
        if let Some(subtest) = self.get_running_subtest() {
            let conditions = interpreter.get_active_guards().iter().skip(subtest.guard_count).cloned().collect();
            subtest.skips.push((interpreter.advance_clock(), conditions, range.clone()));
        }
    }

    /// Iterates over `index` and the indexes of the subtests that contain that one, innermost first.
    pub fn iter_ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |index| self.subtests[*index].parent)
    }

    /// Iterates over the indexes of the subtests that were active at `time`, innermost first.
    fn iter_active(&self, time: u32) -> impl Iterator<Item = usize> {
        let last_started = self.subtests.partition_point(|it| it.start_time <= time).saturating_sub(1);
        self.iter_ancestors(last_started).filter(move |index| time < self.subtests[*index].end_time)
    }

    /// Returns `true` if `event`, which occurred in `subtest`, may affect the code after it.
    fn outlives_subtest(&self, event: &Event, subtest: &Subtest) -> bool {
        match event.kind {
            EventKind::Patch => !self.scoped_patches.contains(&event.term.time),
            EventKind::Write | EventKind::DiscardedCall => {
                event.term.contains_term(|it| it.has_identity && it.time < subtest.start_time)
            }
            EventKind::Call | EventKind::Release => false,
        }
    }

    /// Returns the trace and the skip reason of each subtest.
    pub fn split_trace(&self, mut trace: Trace) -> Vec<(Trace, Option<SkipReason>)> {
        remove_asserted_guards(&mut trace);
        let (mut assertions, mut events) =
            (vec![Vec::<Assertion>::new(); self.subtests.len()], vec![Vec::new(); self.subtests.len()]);
        let mut lasting_events = Vec::new();
        for assertion in trace.assertions {
            assertions[self.iter_active(assertion.time).next().unwrap_or(0)].push(assertion);
        }
        for event in &trace.events {
            let owner =
                self.iter_active(event.term.time).find(|index| self.subtests[*index].title.is_some()).unwrap_or(0);
            events[owner].push(event);
            lasting_events
                .extend((owner > 0 && self.outlives_subtest(event, &self.subtests[owner])).then_some((owner, event)));
        }
        let split = |(index, mut assertions): (usize, Vec<Assertion>)| {
            let ancestors: Vec<_> = self.iter_ancestors(index).collect();
            let has_common_origin = |other: usize| {
                ancestors
                    .iter()
                    .any(|it| *it > 0 && is_same_range(&self.subtests[*it].origin, &self.subtests[other].origin))
            };
            let is_visible = |owner: usize| {
                !ancestors.contains(&owner)
                    && !self.iter_ancestors(owner).any(|it| !ancestors.contains(&it) && has_common_origin(it))
            };
            let is_before_end = |event: &&Event| event.term.time < self.subtests[index].end_time;
            let inherited = lasting_events
                .iter()
                .take_while(|(_, event)| is_before_end(event))
                .filter(|(owner, _)| is_visible(*owner));
            let own = ancestors.iter().flat_map(|it| events[*it].iter().copied().take_while(is_before_end));
            let mut events: Vec<Event> = own.chain(inherited.map(|(_, event)| *event)).cloned().collect();
            events.sort_by_key(|event| event.term.time);
            let mut skip_reason = None;
            for (time, conditions, range) in ancestors
                .iter()
                .flat_map(|it| &self.subtests[*it].skips)
                .filter(|it| it.0 < self.subtests[index].end_time)
            {
                let conjoin = |a, b| Term::new_op(Operator::And, vec![a, b], range.clone());
                let Some(condition) = conditions.iter().cloned().reduce(conjoin) else {
                    assertions.retain(|assertion| assertion.time < *time);
                    events.retain(|event| event.term.time < *time);
                    skip_reason = Some(SkipReason::new(range.clone()));
                    continue;
                };
                for guard in condition.negate().split_conjuncts() {
                    assertions.iter_mut().filter(|it| it.time > *time).for_each(|it| it.add_guard(&guard));
                    events.iter_mut().filter(|it| it.term.time > *time).for_each(|it| it.add_guard(&guard));
                }
            }
            let is_in_scope = |value: &&UnaccountedValue| {
                value.cause != UnaccountedCause::StaticType
                    || self.iter_active(value.term.time).next().is_none_or(|owner| ancestors.contains(&owner))
            };
            let unaccounted_values = trace.unaccounted_values.iter().filter(is_in_scope).cloned().collect();
            let skip_reason = skip_reason.filter(|_| assertions.is_empty());
            (Trace { events, assertions, unaccounted_values, ..trace }, skip_reason)
        };
        assertions.into_iter().enumerate().map(split).collect()
    }
}
