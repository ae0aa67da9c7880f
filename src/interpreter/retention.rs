//! Decides whether the model of a library call retained an argument, by searching what the model produced.

use std::collections::VecDeque;

use super::{Interpreter, Object, Value};
use crate::trace::term::Term;

/// The number of values and terms searched for one argument. An argument that is not found counts as dropped.
const MAX_SEARCHED_VALUES: usize = 2000;
/// A longer collection is a table that a model iterates over, and always counts as retained.
const MAX_ARGUMENT_LENGTH: usize = 32;

/// The interpreter's counters before a model runs. Later events, assertions, guards and objects are the model's output.
#[derive(Clone, Copy)]
pub(super) struct OutputStart {
    time: u32,
    test_guard_count: usize,
    slot_count: usize,
}

/// Returns `true` if `term` is `argument`, or a copy of it with another range, which shares its operands.
fn is_same_node(term: &Term, argument: &Term) -> bool {
    let get_operand_address = |term: &Term| term.args.first().map(Term::address);
    term.address() == argument.address()
        || get_operand_address(argument).is_some_and(|address| get_operand_address(term) == Some(address))
}

fn push_object_values<'a>(object: &'a Object, values: &mut VecDeque<&'a Value>, terms: &mut VecDeque<&'a Term>) {
    match object {
        Object::List(_, items) => values.extend(items.iter().rev().take(MAX_SEARCHED_VALUES)),
        Object::Record(entries) => {
            for (key, value) in entries.values().rev().take(MAX_SEARCHED_VALUES) {
                terms.push_back(key);
                values.push_back(value);
            }
        }
        Object::Scope(scope) => values.extend(scope.bindings.values().rev().take(MAX_SEARCHED_VALUES)),
        Object::Symbolic(term) => terms.push_back(term),
    }
}

impl Interpreter<'_> {
    pub(super) fn get_output_start(&self) -> OutputStart {
        OutputStart {
            time: self.get_timestamp(),
            test_guard_count: self.recorder.test_guards.len(),
            slot_count: self.heap.get_slot_count(),
        }
    }

    /// Returns `true` if `argument` is part of `result`, of one of the objects among `operands`, or of an event,
    /// assertion, guard or object that was created after `start`.
    pub(super) fn is_retained<'v>(
        &'v self,
        argument: &Value,
        result: &'v Value,
        operands: impl Iterator<Item = &'v Value>,
        start: OutputStart,
    ) -> bool {
        let is_argument = |value: &Value| match (value, argument) {
            (Value::Term(term), Value::Term(argument)) => is_same_node(term, argument),
            _ => value.is_identical(argument),
        };
        if is_argument(result) || matches!(result, Value::Framework(it) if it.args.positional.iter().any(is_argument)) {
            return true;
        }
        if let Some(id) = argument.as_object() {
            let is_table = match self.heap.get(id) {
                Object::List(_, items) => items.len() > MAX_ARGUMENT_LENGTH,
                Object::Record(entries) => entries.len() > MAX_ARGUMENT_LENGTH,
                _ => false,
            };
            if is_table || self.heap.get_slot(id).escaped_term.is_some() {
                return true;
            }
        }
        let recorder = &self.recorder;
        let events = &recorder.events[recorder.events.partition_point(|it| it.term.time <= start.time)..];
        let assertions = &recorder.assertions[recorder.assertions.partition_point(|it| it.time <= start.time)..];
        let new_terms = (events.iter().map(|it| &it.term).chain(assertions.iter().map(|it| &it.term)))
            .chain(recorder.test_guards.iter().skip(start.test_guard_count));
        let (mut values, mut terms) =
            (VecDeque::from([result]), VecDeque::from_iter(new_terms.take(MAX_SEARCHED_VALUES)));
        let mut objects = (operands.chain([result]).filter_map(Value::as_object).map(|id| self.heap.get(id)))
            .chain(self.heap.iter_objects_from(start.slot_count));
        for _ in 0..MAX_SEARCHED_VALUES {
            if let Some(value) = values.pop_front() {
                match value {
                    _ if is_argument(value) => return true,
                    Value::Term(term) => terms.push_back(term),
                    Value::Framework(it) => values.extend(it.args.iter_values()),
                    Value::Function(closure) => values.extend(closure.this.iter().chain(&closure.decorators)),
                    _ => {}
                }
            } else if let Some(object) = objects.next() {
                push_object_values(object, &mut values, &mut terms);
            } else {
                break;
            }
        }
        let Some(argument) = argument.as_term() else { return false };
        for _ in 0..MAX_SEARCHED_VALUES {
            let Some(term) = terms.pop_front() else { break };
            if is_same_node(term, argument) {
                return true;
            }
            terms.extend(term.args.iter().chain(&term.provenance).take(MAX_ARGUMENT_LENGTH));
        }
        false
    }
}
