//! Evaluates callbacks passed to production code, whose arguments and invocation times are unknown.

use rustc_hash::FxHashSet;

use super::semantics::{CallbackResults, CallbackSignatures};
use super::{Closure, HeapId, Interpreter, Reification, TEST_START_TIME, Value};
use crate::syntax::{Literal, Name, ParamKind};
use crate::trace::term::{SourceRange, Term};
use crate::trace::term_traversal::walk_objects;
use crate::trace::{Assertion, Event, EventKind, GuardKind, Intrinsic};

/// The maximum number of events whose hashes become part of the term of a callback that makes assertions.
const MAX_STEP_DIGESTS: usize = 32;

/// Removes from `events` the calls made after `start_time` that are subterms of `result` or of a later event.
fn remove_consumed_calls(mut events: Vec<Event>, result: &Term, start_time: u32) -> Vec<Event> {
    let mut referenced = FxHashSet::default();
    let mark_referenced = |term: &Term, referenced: &mut FxHashSet<u32>| {
        walk_objects([term], |object| object.time > start_time && referenced.insert(object.time), |_, _| {});
    };
    mark_referenced(result, &mut referenced);
    events.reverse();
    events.retain(|event| {
        let is_kept = event.kind != EventKind::Call || !referenced.contains(&event.term.time);
        event.guards.iter().chain([&event.term]).for_each(|term| mark_referenced(term, &mut referenced));
        is_kept
    });
    events.reverse();
    events
}

/// Returns a term for the parameter kinds of `closure` and whether it is async, which determine how it can be
/// called.
fn create_signature_term(closure: &Closure) -> Term {
    let kinds = closure.function.params.iter().skip(closure.this.is_some().into()).map(|param| match param.kind {
        ParamKind::Plain if param.default.is_some() => Intrinsic::OptionalParameter,
        ParamKind::Plain => Intrinsic::RequiredParameter,
        ParamKind::KeywordOnly => Intrinsic::KeywordParameter,
        ParamKind::Rest => Intrinsic::Rest,
        ParamKind::RestKeys => Intrinsic::RestKeywordsParameter,
    });
    let kinds = kinds.chain(closure.function.is_async.then_some(Intrinsic::AsyncModifier));
    Term::new_op(
        Intrinsic::Signature,
        kinds.map(|kind| Term::new_op(kind, Vec::new(), closure.get_range())).collect(),
        closure.get_range(),
    )
}

/// Returns `true` if `result` is `undefined` or the result of a logging or `done` call on every path.
fn is_void_result(result: &Term) -> bool {
    match result.match_operator(Intrinsic::Conditional) {
        Some([_, arms @ ..]) => arms.iter().all(is_void_result),
        _ => result.as_literal() == Some(&Literal::Undefined) || result.is_op(Intrinsic::LoggingResult),
    }
}

fn wrap_in_guards(term: Term, guards: &[Term]) -> Term {
    let guards =
        Vec::from_iter(guards.iter().filter(|it| it.match_operator(GuardKind::UnawaitedCallback).is_none()).cloned());
    let range = term.range.clone();
    if guards.is_empty() { term } else { Term::new_op(Intrinsic::GuardedStep, [vec![term], guards].concat(), range) }
}

impl Interpreter<'_> {
    /// Evaluates `closure` with `known_args` followed by symbolic arguments, and returns its `lambda` term. Its
    /// events become part of the term, unless it has assertions that depend on them.
    pub fn reify_callback(&mut self, closure: &Closure, known_args: Vec<Value>) -> Term {
        let (range, initial_join_count, assertion_count) =
            (closure.get_range(), self.divergent_join_count, self.recorder.assertions.len());
        let depth = Term::new_int(self.recorder.callback_depth.into(), range.clone());
        let invocation_guard =
            Term::new_op(GuardKind::CallbackInvoked, vec![depth], range.clone()).with_identity(self.advance_clock());
        let mut parts = self.invoke_callback(closure, &known_args, &invocation_guard);
        let is_stateful = self.divergent_join_count != initial_join_count;
        // A second call starts from symbolic state, which exposes what the first call constant-folded.
        if is_stateful && self.recorder.callback_depth <= 1 {
            let (start_time, first_run) = (self.get_timestamp(), assertion_count..self.recorder.assertions.len());
            let mut second_run = self.invoke_callback(closure, &known_args, &invocation_guard);
            self.remove_repeated_assertions(start_time, first_run);
            second_run.retain(|part| part.match_operator(Intrinsic::StepDigests).is_none());
            let first_parts = parts.iter().filter(|part| part.match_operator(Intrinsic::StepDigests).is_none());
            if !second_run.iter().map(|it| it.hash).eq(first_parts.map(|it| it.hash)) {
                parts.extend(second_run);
            }
        }
        // Production code can read defaults and decorators, whether or not the body does.
        let attached = closure.defaults.iter().flatten().chain(&closure.decorators).filter_map(Value::as_term);
        parts.extend(attached.filter(|it| it.has_identity && it.get_callee().is_some()).cloned());
        parts.extend(self.get_function_attributes(closure).map(|attributes| self.reify_value(&attributes)));
        if self.semantics.callback_signatures == CallbackSignatures::Compared {
            parts.push(create_signature_term(closure));
        }
        // Links a counter or a list that the callback mutates to the call that received the callback.
        parts.extend(is_stateful.then_some(invocation_guard));
        Term::new_op(Intrinsic::Lambda, parts, range)
    }

    /// Calls `closure` once under the guard `invocation_guard`. Returns the result term followed by the event terms.
    fn invoke_callback(&mut self, closure: &Closure, known_args: &[Value], invocation_guard: &Term) -> Vec<Term> {
        let (range, start_time, assertion_count) =
            (closure.get_range(), self.get_timestamp(), self.recorder.assertions.len());
        let mut args = self.create_symbolic_arguments(closure);
        args.positional.iter_mut().zip(known_args).for_each(|(arg, known_arg)| *arg = known_arg.clone());
        let (guard_count, completion_count) = (self.get_active_guards().len() + 1, self.recorder.completion_count);
        let object_count = self.heap.get_slot_count();
        let call = |interpreter: &mut Self| {
            let result = interpreter.call_closure(closure, args, &range);
            // Production code may retain a returned object that existed before the call.
            let is_retained = interpreter.is_escaping && result.as_object().is_some_and(|id| id.index() < object_count);
            if is_retained { interpreter.escape_value(&result) } else { interpreter.reify_value(&result) }
        };
        let result =
            self.run_in_callback(closure.get_address(), |it| it.eval_branches(invocation_guard, call, |_| ()).0);
        let is_void = result.is_op(Intrinsic::Conditional) && is_void_result(&result);
        let mut parts =
            vec![if is_void { Term::new_literal(self.semantics.null_literal.clone(), range.clone()) } else { result }];

        if self.recorder.completion_count == completion_count {
            let unawaited_guard = Term::new_op(GuardKind::UnawaitedCallback, Vec::new(), range.clone());
            self.guard_assertions(assertion_count, &unawaited_guard);
        }
        // While a file is loading, there is no test that could own these assertions.
        if start_time < TEST_START_TIME {
            for Assertion { term, guards, .. } in
                self.recorder.assertions.extract_if(.., |assertion| assertion.time > start_time)
            {
                parts.push(wrap_in_guards(term, guards.get(guard_count..).unwrap_or_default()));
            }
        }
        if self.recorder.assertions.len() == assertion_count {
            let steps = remove_consumed_calls(self.take_events(start_time), &parts[0], start_time);
            // Awaiting the last call is equivalent to returning it.
            let awaitable_count = steps.len().saturating_sub(parts[0].is_nullish().into());
            for (index, Event { mut term, guards, is_awaited, .. }) in steps.into_iter().enumerate() {
                if is_awaited && index < awaitable_count {
                    term = Term::new_op(Intrinsic::Await, vec![term.clone()], term.range.extend_over_prefix("await"));
                }
                parts.push(wrap_in_guards(term, guards.get(guard_count..).unwrap_or_default()));
            }
        } else {
            // These digests match the callback to a version of it that has no assertions.
            let events = &self.recorder.events;
            let steps = events[events.partition_point(|it| it.term.time <= start_time)..].iter().take(MAX_STEP_DIGESTS);
            let digests = steps.map(|it| Term::new_digest(it.term.hash, range.clone()));
            return vec![parts.remove(0), Term::new_op(Intrinsic::StepDigests, digests.collect(), range)];
        }
        // Returning the only call is equivalent to making it as a statement.
        if parts.len() == 2 && parts[0].is_nullish() && self.semantics.callback_results == CallbackResults::Incidental {
            parts.remove(0);
        }
        parts
    }

    /// For code that ran again after `start_time`, discards its events and the assertions that duplicate those at
    /// the indexes `first_run`.
    pub(super) fn remove_repeated_assertions(&mut self, start_time: u32, first_run: std::ops::Range<usize>) {
        self.take_events(start_time);
        let assertions = &mut self.recorder.assertions;
        let second_run = assertions.split_off(first_run.end.min(assertions.len()));
        let first_hashes: FxHashSet<_> =
            assertions.iter().skip(first_run.start).map(|assertion| assertion.term.hash).collect();
        assertions.extend(
            second_run.into_iter().filter(|assertion: &Assertion| !first_hashes.contains(&assertion.term.hash)),
        );
    }

    /// Returns the term of `closure`. `mode` specifies whether production code retains it.
    pub(super) fn reify_closure(&mut self, closure: &Closure, mode: Reification) -> Term {
        let was_escaping = std::mem::replace(&mut self.is_escaping, mode == Reification::Escaping);
        let term = self.reify_callback(closure, Vec::new());
        self.is_escaping = was_escaping;
        term
    }

    /// Records that an escaping callback reads the variable or member `name`, so production code may observe
    /// later writes to it.
    pub(super) fn track_callback_read(&mut self, owner_scope: HeapId, name: &Name, value: &Value) {
        if self.recorder.callback_depth > 0
            && self.is_escaping
            && value.as_term().is_some_and(|it| !it.contains_objects)
        {
            self.recorder
                .callback_reads
                .entry((owner_scope, name.clone()))
                .or_insert(self.recorder.current_callback.unwrap_or_default());
        }
    }

    /// Records a patch if another escaping callback reads `name`. Such a write, for example to the time of a custom
    /// fake clock, affects all subsequent code.
    pub(super) fn record_captured_variable_write(
        &mut self,
        owner_scope: HeapId,
        name: &Name,
        value: &Value,
        range: impl FnOnce() -> SourceRange,
    ) {
        let Some(value) = value.as_term().filter(|value| !value.contains_objects) else { return };
        let reader = self.recorder.callback_reads.get(&(owner_scope, name.clone()));
        if reader.is_some_and(|reader| self.recorder.current_callback != Some(*reader)) {
            self.record_event(
                Term::new_op(Intrinsic::CapturedVariableWrite, vec![value.clone()], range()),
                EventKind::Patch,
            );
        }
    }
}
