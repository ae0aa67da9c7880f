//! Models iterators, which are stored as lists but yield their items only once.

use super::heap::IteratorState;
use super::{HeapId, Interpreter, Value};
use crate::syntax::{Name, Operator};
use crate::trace::term::{SourceRange, Term};
use crate::util::text::split_words;

impl Interpreter<'_> {
    /// Returns the list `items` as an iterable of another type, in `state`.
    pub fn convert_to_iterable(&mut self, items: Value, state: IteratorState) -> Value {
        if let Some(id) = items.as_object() {
            self.heap.get_slot_mut(id).iterator_state = state;
        }
        items
    }

    /// Returns the list `items` as an iterator whose items were computed after `start_time`. Their assertions take
    /// effect only if it is consumed.
    pub fn convert_to_lazy_iterator(&mut self, items: Value, start_time: u32) -> Value {
        self.recorder.unconsumed_generator = items.as_object().map(|id| (id, start_time));
        if let Some(id) = items.as_object()
            && self.recorder.assertions.last().is_some_and(|assertion| assertion.time > start_time)
        {
            let end_time = self.advance_clock();
            self.recorder.lazy_iterators.push((id, (start_time, end_time)));
        }
        self.convert_to_iterable(items, IteratorState::Unused)
    }

    pub fn is_iterator(&self, value: &Value) -> bool {
        value.as_object().is_some_and(|id| self.heap.get_slot(id).iterator_state != IteratorState::NotIterator)
    }

    /// Records that `value` may be consumed only in part, so that the assertions of its items may not run.
    pub fn mark_partially_consumed(&mut self, value: &Value) {
        let iterators = self.recorder.lazy_iterators.extract_if(.., |(id, _)| value.as_object() == Some(*id));
        self.recorder.unawaited_ranges.extend(iterators.map(|(_, times)| times));
    }

    /// Returns `term`, which represents the object `id`. The term of an iterator equals that of a list, so it is marked.
    pub(super) fn mark_if_iterator(&mut self, id: HeapId, term: Term) -> Term {
        if self.is_iterator(&Value::Object(id)) { self.mark_erased_type("iterator", &term) } else { term }
    }

    /// Records that the items of `value` were read.
    pub(super) fn mark_iterator_used(&mut self, value: &Value) {
        if let Some(id) = value.as_object().filter(|id| self.heap.get_slot(*id).iterator_state == IteratorState::Unused)
        {
            self.heap.get_slot_mut(id).iterator_state = IteratorState::Used;
            self.recorder.lazy_iterators.retain(|(other, _)| *other != id);
        }
    }

    /// Records how often `name` occurs before `range`, if it is a module's variable whose `value` is an iterator.
    /// Another test that reads it leaves fewer items.
    pub(super) fn record_earlier_iterator_uses(&mut self, value: &Value, name: &Name, range: &SourceRange) {
        let is_unused = |id: &HeapId| self.heap.get_slot(*id).iterator_state == IteratorState::Unused;
        let Some(id) = value.as_object().filter(is_unused) else { return };
        let module = self.find_loaded_module(&range.source.path);
        if module.and_then(|module| self.heap.get_binding(module, name)?.as_object()) == Some(id) {
            let earlier_text = range.source.text.get(..range.start as usize).unwrap_or_default();
            let use_count = split_words(earlier_text).filter(|word| word == name).count();
            self.consume_fuel(earlier_text.len() / 256);
            self.record_implicit_value("earlier uses of an iterator", &Value::from_int(use_count, range));
        }
    }

    /// Returns `value`, which was read from a variable or a member. The remaining items of a used iterator are symbolic.
    pub(super) fn resolve_used_iterator(&mut self, value: Value) -> Value {
        if value.as_object().is_none_or(|id| self.heap.get_slot(id).iterator_state != IteratorState::Used) {
            return value;
        }
        let items = self.reify_value(&value);
        let range = items.range.clone();
        Term::new_op(Operator::Custom("remaining".into()), vec![items], range).into()
    }
}
