//! Lists, sets and records, and the collection methods that the languages share.

use rustc_hash::FxHashSet;

use super::semantics::CollectionMembers;
use super::{Args, ControlFlowExits, HeapId, Interpreter, IteratorState, Object, Reification, Value, lookup_by_name};
use crate::syntax::{Literal, Name, Operator, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollectionMethod {
    Append,
    Extend,
    /// Merges the entries of records or the items of sets.
    Update,
    Get,
    SetDefault,
    Pop,
    Keys,
    Values,
    Entries,
    Copy,
    Concat,
    Slice,
    Join,
    Clear,
    /// Mutates the collection in a way that is not modeled, which makes its contents symbolic.
    UnmodeledMutation,
}

fn create_spread_key(index: usize, range: &SourceRange) -> Term {
    Term::new_op(Intrinsic::SpreadKeys, vec![Term::new_int(index as i128, range.clone())], range.clone())
}

impl Interpreter<'_> {
    pub fn create_list(&mut self, sequence_kind: SequenceKind, items: Vec<Value>, range: &SourceRange) -> Value {
        Value::Object(self.heap.allocate(Object::List(sequence_kind, items), range.clone()))
    }

    pub fn create_record(&mut self, entries: Vec<(Term, Value)>, range: &SourceRange) -> Value {
        let entries = entries.into_iter().map(|(key, value)| (key.hash, (key, value))).collect();
        Value::Object(self.heap.allocate(Object::Record(entries), range.clone()))
    }

    /// Applies the language's rules for numeric keys to the `entries` of a record literal. With
    /// `CollectionMembers::Entries`, integer keys come first, in ascending order. Otherwise an entry whose boolean or
    /// float key may equal an integer key is recorded as uninterpreted.
    pub(super) fn normalize_numeric_keys(&mut self, entries: &mut [(Term, Value)]) {
        if self.semantics.collection_members == CollectionMembers::Entries {
            let get_index = |key: &Term| key.as_int().or_else(|| key.as_string()?.parse::<u32>().ok().map(i128::from));
            entries.sort_by_key(|(key, _)| get_index(key).filter(|index| *index >= 0).unwrap_or(i128::MAX));
        } else if entries.iter().any(|(key, _)| key.as_int().is_some()) {
            for (key, value) in
                entries.iter().filter(|it| matches!(it.0.as_literal(), Some(Literal::Bool(_) | Literal::Float(_))))
            {
                self.record_uninterpreted_argument("record", "key", &key.clone().into());
                self.record_uninterpreted_argument("record", "value", value);
            }
        }
    }

    /// Returns the keys and values of the record `value`, if all of them are known.
    pub fn get_known_entries(&mut self, value: &Value) -> Option<Vec<(Term, Value)>> {
        let id = value
            .as_object()
            .filter(|id| self.heap.get_slot(*id).escaped_term.is_none() || !self.is_empty_or_symbolic(*id))?;
        let Object::Record(entries) = self.heap.get(id) else { return None };
        let is_known = entries.values().all(|(key, _)| key.match_operator(Intrinsic::SpreadKeys).is_none());
        let entries: Vec<_> = entries.values().cloned().collect();
        self.consume_fuel(entries.len());
        is_known.then_some(entries)
    }

    /// Appends the entries of `value` to `entries`. A symbolic spread becomes one `**` entry whose key stores its
    /// index, which identifies the keys that it may override.
    pub fn spread_entries(&mut self, entries: &mut Vec<(Term, Value)>, value: &Value) {
        match value.as_object().map(|id| self.heap.get(id)) {
            Some(Object::Record(known_entries)) => {
                for (key, value) in known_entries.values() {
                    let is_spread = key.is_op(Intrinsic::SpreadKeys);
                    let key = if is_spread { create_spread_key(entries.len(), &key.range) } else { key.clone() };
                    entries.push((key, value.clone()));
                }
            }
            _ if value.as_term().is_some_and(|term| term.as_literal().is_some()) => {}
            _ => {
                let term = self.reify_value(value);
                let key = create_spread_key(entries.len(), &term.range);
                entries.push((key, term.into()));
            }
        }
    }

    /// Returns the length of the collection `value`, with `TableSize` as provenance, unless it escaped or is symbolic.
    pub fn get_known_length(&mut self, value: &Value, range: &SourceRange) -> Option<Value> {
        let id = value.as_object().filter(|id| self.heap.get_slot(*id).escaped_term.is_none())?;
        let length = if let Object::Record(_) = self.heap.get(id) {
            self.get_known_entries(value)?.len()
        } else {
            // Symbolic items of a set may be equal to each other.
            let is_set = matches!(self.heap.get(id), Object::List(SequenceKind::Set, _));
            let is_literal = |item: &Value| item.as_term().is_some_and(|it| it.as_literal().is_some());
            let items = self.get_known_items(value).filter(|items| !is_set || items.iter().all(is_literal))?;
            if is_set {
                items.iter().filter_map(Value::as_term).map(|it| it.hash).collect::<FxHashSet<_>>().len()
            } else {
                items.len()
            }
        };
        let size = Term::new_op(Intrinsic::TableSize, Vec::new(), range.clone());
        Some(Term::new_int(length as i128, range.clone()).with_provenance(vec![size]).into())
    }

    pub(super) fn is_mutable_collection(&self, value: &Value) -> bool {
        value
            .as_object()
            .is_some_and(|id| !matches!(self.heap.get(id), Object::Scope(_) | Object::List(SequenceKind::Tuple, _)))
    }

    pub fn append_item(&mut self, list: &Value, item: Value) {
        let Some(id) = list.as_object() else { return };
        let range = self.get_value_range(&item);
        self.record_collection_mutation(id, Intrinsic::Append, std::slice::from_ref(&item), &range);
        match self.heap.get_mut(id) {
            Object::List(_, items) => items.push(item),
            _ => self.make_symbolic(id, Intrinsic::Append, &[item], &range),
        }
    }

    pub fn append_item_if(&mut self, list: &Value, condition: &Value, item: Value) {
        match self.eval_truthiness(condition) {
            Ok(true) => self.append_item(list, item),
            Ok(false) => {}
            Err(condition) => {
                self.eval_branches(&condition, |interpreter| interpreter.append_item(list, item), |_| ()).0
            }
        }
    }

    /// Converts the list of pairs `value` into record entries.
    pub fn convert_pairs_to_entries(&mut self, value: &Value) -> Option<Vec<(Term, Value)>> {
        let mut entries = Vec::new();
        for pair in self.get_known_items(value)? {
            let [key, value] = <[Value; 2]>::try_from(self.get_known_items(&pair)?).ok()?;
            entries.push((self.reify_value(&key), value));
        }
        Some(entries)
    }

    pub fn shallow_copy(&mut self, value: &Value) -> Value {
        let Some(id) = value.as_object().filter(|_| self.is_mutable_collection(value)) else { return value.clone() };
        let slot = self.heap.get_slot(id).clone();
        match slot.escaped_term.filter(|_| self.is_empty_or_symbolic(id)) {
            Some(escaped_term) => Term::new_op(Intrinsic::ShallowCopy, vec![escaped_term], slot.range)
                .with_timestamp(self.get_timestamp())
                .into(),
            None => Value::Object(self.heap.allocate((*slot.object).clone(), slot.range)),
        }
    }

    /// Copies the mutable collection `value` recursively. Tuples and instances are shared. Callers pass 0 as `depth`.
    pub fn deep_copy(&mut self, value: &Value, depth: usize) -> Value {
        // A tuple is immutable, but its items may not be.
        let tuple = value.as_object().filter(|id| matches!(self.heap.get(*id), Object::List(SequenceKind::Tuple, _)));
        let copy = match tuple.map(|id| self.heap.get_slot(id).clone()) {
            Some(slot) => Value::Object(self.heap.allocate((*slot.object).clone(), slot.range)),
            None => self.shallow_copy(value),
        };
        let has_items = tuple.is_some() || self.is_mutable_collection(&copy);
        let Some(id) = copy.as_object().filter(|_| has_items && depth < 32 && !self.is_fuel_exhausted()) else {
            return copy;
        };
        let mut object = self.heap.get(id).clone();
        self.consume_fuel(8);
        match &mut object {
            Object::List(_, items) => items.iter_mut().for_each(|item| *item = self.deep_copy(item, depth + 1)),
            Object::Record(entries) => {
                entries.values_mut().for_each(|(_, item)| *item = self.deep_copy(item, depth + 1))
            }
            _ => {}
        }
        *self.heap.get_mut(id) = object;
        copy
    }

    /// Slices the list `value`. `bounds` holds the start, the end and the step.
    pub(super) fn slice_list(&mut self, value: &Value, bounds: &[Value], range: &SourceRange) -> Option<Value> {
        let Object::List(sequence_kind, _) = *self.heap.get(value.as_object()?) else { return None };
        let items = self.get_known_items(value).filter(|_| bounds.get(2).is_none_or(Value::is_nullish))?;
        let length = items.len() as i128;
        let resolve_bound = |index: usize, default| match bounds.get(index).filter(|it| !it.is_nullish()) {
            Some(bound) => bound.as_int().map(|it| if it < 0 { it + length } else { it }.clamp(0, length) as usize),
            None => Some(default),
        };
        let part = items.get(resolve_bound(0, 0)?..resolve_bound(1, items.len())?).unwrap_or_default();
        Some(self.create_list(sequence_kind, part.to_vec(), range))
    }

    pub(super) fn call_collection_method(
        &mut self,
        receiver: &Value,
        name: &Name,
        args: &Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let id = receiver.as_object()?;
        let method = lookup_by_name(self.semantics.collection_methods, name)?;
        self.apply_collection_method(method, receiver, args, range).or_else(|| {
            let is_mutation = matches!(
                method,
                CollectionMethod::UnmodeledMutation
                    | CollectionMethod::Pop
                    | CollectionMethod::SetDefault
                    | CollectionMethod::Extend
            );
            is_mutation.then(|| self.apply_unmodeled_mutation(id, name, args, range))
        })
    }

    fn apply_unmodeled_mutation(&mut self, id: HeapId, name: &str, args: &Args, range: &SourceRange) -> Value {
        let operands: Vec<_> = self.reify_arguments(args, Reification::ReadOnly).into_iter().map(Value::Term).collect();
        self.record_collection_mutation(id, TermKind::parse_operation(name), &operands, range);
        self.make_symbolic(id, TermKind::parse_operation(name), &operands, range);
        let mutated = self.heap.get_slot(id).object.clone();
        self.reify_contents(&mutated, range, Reification::ReadOnly).into()
    }

    /// Applies `method` to `receiver`. Returns `None` if the collection or an argument is not sufficiently concrete.
    pub fn apply_collection_method(
        &mut self,
        method: CollectionMethod,
        receiver: &Value,
        args: &Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let id = receiver.as_object()?;
        let is_record = matches!(self.heap.get(id), Object::Record(_));
        match method {
            CollectionMethod::Append => {
                args.positional.iter().for_each(|item| self.append_item(receiver, item.clone()));
                // Where members are entries, `add` returns its set, as in `new Set().add(1).add(2)`.
                if self.semantics.collection_members == CollectionMembers::Entries
                    && matches!(self.heap.get(id), Object::List(SequenceKind::Set, _))
                    && range.contains(&self.heap.get_slot(id).range)
                {
                    return Some(receiver.clone());
                }
            }
            CollectionMethod::Update if is_record => {
                let mut entries = Vec::new();
                args.positional.iter().for_each(|other| self.spread_entries(&mut entries, other));
                entries.extend(
                    args.named
                        .iter()
                        .map(|(name, value)| (Term::new_string(name.clone(), range.clone()), value.clone())),
                );
                for (mut key, value) in entries {
                    if key.is_op(Intrinsic::SpreadKeys)
                        && let Object::Record(known_entries) = self.heap.get(id)
                    {
                        let mut spread_keys = (known_entries.len()..).map(|index| create_spread_key(index, range));
                        key = spread_keys.find(|it| !known_entries.contains_key(&it.hash))?;
                    }
                    self.set_item(receiver, &key.into(), value, range);
                }
                return Some(receiver.clone());
            }
            CollectionMethod::Extend | CollectionMethod::Update => {
                self.iterate_items(args.get_positional(0)?, &mut |interpreter, item, _| {
                    interpreter.append_item(receiver, item);
                    ControlFlowExits::default()
                });
            }
            CollectionMethod::Pop if !is_record => {
                let (items, index) =
                    (self.get_known_items(receiver)?, args.get_positional(0).map_or(Some(-1), Value::as_int)?);
                let item_index = super::members::normalize_index(index, items.len())?;
                let key = Value::from(Term::new_int(index, range.clone()));
                self.record_collection_mutation(id, Operator::Delete, std::slice::from_ref(&key), range);
                match self.heap.get_mut(id) {
                    Object::List(SequenceKind::List, stored_items) => drop(stored_items.remove(item_index)),
                    _ => self.make_symbolic(id, Operator::Delete, &[key], range),
                }
                return Some(items[item_index].clone());
            }
            CollectionMethod::Get | CollectionMethod::SetDefault | CollectionMethod::Pop => {
                let key = self.reify_value(args.get_positional(0)?);
                if let Some(found) = self.get_known_item(receiver, &key, range) {
                    if method == CollectionMethod::Pop {
                        self.delete_item(receiver, &key.into(), range);
                    }
                    return Some(found);
                }
                // The entry `**` represents unknown keyword arguments.
                let is_literal = |key: &Term| key.as_literal().is_some() && key.as_string().is_none_or(|it| it != "**");
                self.get_known_entries(receiver)
                    .filter(|known_entries| is_literal(&key) && known_entries.iter().all(|(key, _)| is_literal(key)))?;
                let default = args.get_positional(1).cloned().unwrap_or_else(|| self.create_null(range));
                if method == CollectionMethod::SetDefault {
                    self.set_item(receiver, &key.into(), default.clone(), range);
                }
                return Some(default);
            }
            CollectionMethod::Keys | CollectionMethod::Values | CollectionMethod::Entries => {
                let view = self.create_collection_view(method, receiver, range)?;
                return Some(if is_record { view } else { self.convert_to_iterable(view, IteratorState::Unused) });
            }
            CollectionMethod::Copy => return Some(self.shallow_copy(receiver)),
            CollectionMethod::Concat => {
                let mut items = self.get_known_items(receiver)?;
                for other in &args.positional {
                    let is_single = other.as_term().is_some_and(|term| term.as_literal().is_some());
                    items.extend(if is_single { vec![other.clone()] } else { self.get_known_items(other)? });
                }
                return Some(self.create_list(SequenceKind::List, items, range));
            }
            CollectionMethod::Slice => return self.slice_list(receiver, &args.positional, range),
            CollectionMethod::Join => {
                let separator = args
                    .get_positional(0)
                    .cloned()
                    .unwrap_or_else(|| Value::from_literal(Literal::String(",".into()), range));
                return self.join_strings(receiver, &separator, range);
            }
            CollectionMethod::Clear => {
                self.record_collection_mutation(id, Intrinsic::Clear, &[], range);
                match self.heap.get_mut(id) {
                    Object::Record(entries) => entries.clear(),
                    Object::List(_, items) => items.clear(),
                    _ => self.make_symbolic(id, Intrinsic::Clear, &[], range),
                }
            }
            CollectionMethod::UnmodeledMutation => return None,
        }
        Some(self.create_null(range))
    }

    fn create_collection_view(
        &mut self,
        method: CollectionMethod,
        receiver: &Value,
        range: &SourceRange,
    ) -> Option<Value> {
        let to_indexed_entry = |(index, item)| (Term::new_int(index as i128, range.clone()), item);
        let entries = self.get_known_entries(receiver).or_else(|| {
            Some(self.get_known_items(receiver)?.into_iter().enumerate().map(to_indexed_entry).collect())
        })?;

        let items = entries.into_iter().map(|(key, value)| match method {
            CollectionMethod::Keys => key.into(),
            CollectionMethod::Values => value,
            _ => self.create_list(self.semantics.tuple_kind, vec![key.into(), value], range),
        });
        let items = items.collect();
        Some(self.create_list(SequenceKind::List, items, range))
    }
}
