//! Classifies calls whose result is discarded or only printed.

use rustc_hash::FxHashSet;

use super::{CollectionMethod, Frame, Interpreter, ScopeKind, Value, lookup_by_name};
use crate::syntax::Operator;
use crate::trace::CallEffects;
use crate::trace::term::{Term, TermKind};
use crate::trace::{EventKind, Intrinsic};

const SEARCHED_BYTES_PER_FUEL: usize = 1024;

impl Interpreter<'_> {
    /// Handles a `value` that a statement discards: a call that produced it after `start_time` was made for its side
    /// effect.
    pub fn discard_result(&mut self, value: &Value, start_time: u32) {
        if let Some((_, call_time)) =
            self.recorder.unconsumed_generator.filter(|(items, _)| value.as_object() == Some(*items))
        {
            // The body of a generator that is never consumed does not run.
            self.take_events(call_time);
            self.recorder.assertions.retain(|assertion| assertion.time <= call_time);
        }
        if std::mem::take(&mut self.recorder.has_unawaited_promise) {
            // The test does not wait for the calls that a discarded promise awaits internally.
            let statement_events =
                self.recorder.events.iter_mut().rev().take_while(|event| event.term.time > start_time);
            statement_events.for_each(|event| event.is_awaited = false);
        }
        let Some(term) = value.as_term() else {
            let is_unescaped = value.as_object().is_some_and(|id| self.heap.get_slot(id).escaped_term.is_none());
            let items = self.get_known_items(value).filter(|_| is_unescaped).unwrap_or_default();
            return items
                .iter()
                .filter(|it| it.as_term().is_some())
                .for_each(|item| self.discard_result(item, start_time));
        };
        self.discard_term(term, start_time, &mut FxHashSet::default());
    }

    /// `visited` has the addresses of the conditional terms that were already discarded, because arms share subterms.
    fn discard_term(&mut self, term: &Term, start_time: u32, visited: &mut FxHashSet<usize>) {
        if let Some([_, arms @ ..]) = term
            .match_operator(Intrinsic::Conditional)
            .or(term.match_operator(Operator::And))
            .or(term.match_operator(Operator::Or))
        {
            if visited.insert(term.address()) {
                arms.iter().for_each(|arm| self.discard_term(arm, start_time, visited));
                self.add_short_circuit_guards(term);
            }
        } else if term.contains_objects
            && matches!(term.as_operator(), Some(Operator::Remainder | Operator::ShiftRight | Operator::ShiftLeft))
        {
            // Some libraries overload these operators with side effects.
            self.record_event(term.clone(), EventKind::DiscardedCall);
        } else if let is_assertion = self.is_library_assertion(term)
            && let Some(event) =
                self.find_event_mut(term).filter(|it| it.kind == EventKind::Call && it.term.time > start_time)
        {
            match is_assertion {
                true => self.record_assertion(
                    &Term::new_op(Intrinsic::AssertionCall, vec![term.clone()], term.range.clone()),
                    &term.range,
                ),
                false => event.kind = EventKind::DiscardedCall,
            }
        }
    }

    /// Returns `true` if `term` is a call that may act on production code, as opposed to building or fetching a value.
    fn may_have_effect(&self, term: &Term) -> bool {
        !term.has_effect(CallEffects::CONSTRUCTS | CallEffects::RETURNS_NEW_OBJECT | CallEffects::VALIDATES)
            && term.has_identity
            && (term.get_callee().is_some_and(|callee| callee.contains_objects) || self.is_project_call(term))
    }

    /// Handles `value`, which is assigned to a variable that is never read: its call or class definition was made for
    /// its side effect.
    pub(super) fn discard_unread_result(&mut self, value: &Value) {
        match value {
            Value::Object(id) => self.record_unused_class(*id),
            Value::Term(term) if self.may_have_effect(term) => {
                if let Some(event) = self.find_event_mut(term).filter(|event| event.kind == EventKind::Call) {
                    event.kind = EventKind::DiscardedCall;
                }
            }
            _ => {}
        }
    }

    /// Returns `true` if `name` is a module variable that its module never reads and `value` is a call that may have an
    /// effect. Other modules are not searched, so `name` must start with `_` or be defined in a test file.
    pub(super) fn is_unread_global(&mut self, name: &str, value: &Value, frame: &Frame) -> bool {
        let path = &frame.source.path;
        matches!(self.heap.get_scope_kind(frame.scope), Some(ScopeKind::Module { .. }))
            && value.as_term().is_some_and(|term| self.may_have_effect(term))
            && (name.starts_with('_') || self.project.languages.has_test_file_name(path))
            && {
                self.consume_fuel(frame.source.text.len() / SEARCHED_BYTES_PER_FUEL);
                self.project.load_module(path).is_some_and(|module| !module.is_name_reused(name))
            }
    }

    /// Adds the left operand of a short-circuit `statement` to the guards of its call: `a && f()` is `if (a) f()`.
    fn add_short_circuit_guards(&mut self, statement: &Term) {
        let (path_condition, call) =
            match (statement.match_operator(Operator::And), statement.match_operator(Operator::Or)) {
                (Some([test, call]), _) => (test.clone(), call),
                (_, Some([test, call])) => (test.negate(), call),
                _ => return,
            };
        if let Some(event) = self.find_event_mut(call).filter(|event| event.kind == EventKind::DiscardedCall) {
            let is_new = |guard: &Term| event.guards.iter().all(|it| it.hash != guard.hash);
            event.guards = event
                .guards
                .iter()
                .cloned()
                .chain(path_condition.split_conjuncts().into_iter().filter(is_new))
                .collect();
        }
    }

    /// Removes the calls recorded after `start_time`, whose results are only printed, except those that change a
    /// setting or may mutate an object: a method call that has arguments, mutates a collection or has the effect
    /// `CallEffects::MUTATES`, or a call of a project function whose first two arguments are an object and a positional
    /// value other than a record.
    pub(super) fn retain_mutating_calls(&mut self, start_time: u32) {
        let may_mutate = |call: &Term| match &call.args[..] {
            [method, _, ..] if method.contains_objects => true,
            [method] => {
                let model =
                    method.get_last_segment().and_then(|it| lookup_by_name(self.semantics.collection_methods, it));
                let mutates_collection =
                    matches!(model, Some(CollectionMethod::Pop | CollectionMethod::UnmodeledMutation));
                method.contains_objects && (mutates_collection || call.has_effect(CallEffects::MUTATES))
            }
            [_, object, second_argument, ..] => {
                self.is_project_call(call)
                    && object.has_identity
                    && !matches!(second_argument.kind, TermKind::Keyword(_) | TermKind::Record)
            }
            _ => false,
        };
        let start_index = self.recorder.events.partition_point(|event| event.term.time <= start_time);
        let mut events = self.recorder.events[start_index..].to_vec();
        for event in events.iter_mut().filter(|event| event.kind == EventKind::Call) {
            if event.term.has_effect(CallEffects::CONFIGURES | CallEffects::TOGGLES)
                && self.is_project_call(&event.term)
            {
                event.kind = EventKind::DiscardedCall;
            }
        }
        events.retain(|event| event.kind != EventKind::Call || may_mutate(&event.term));
        self.recorder.events.splice(start_index.., events);
    }
}
