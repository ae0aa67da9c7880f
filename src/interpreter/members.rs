//! Reads and writes members and items.

use super::semantics::{CollectionMembers, ModuleExports, NegativeIndexing};
use super::symbolic_iteration::match_loop_item;
use super::{Args, Closure, CoreKind, HeapId, Interpreter, Object, Reification, ScopeKind, Semantics, Value};
use crate::syntax::{Literal, Name, Operator};
use crate::trace::NameSet;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{EventKind, Intrinsic};

/// The attributes of a function that do not affect what it does.
static DESCRIPTIVE_ATTRIBUTES: NameSet = NameSet::new(
    "__name__ __qualname__ __module__ __doc__ __annotations__ __signature__ __wrapped__ __tracebackhide__ displayName",
);
/// The number of most recently assigned mocks that a member read searches.
const MAX_MOCK_SEARCH_DEPTH: usize = 50;
/// The maximum length of a string that is indexed concretely. A character of a longer string stays symbolic.
const MAX_INDEXED_STRING_BYTES: usize = 256;
/// The number of trailing entries of a record that a read searches for a symbolic spread.
const MAX_SPREAD_SEARCH_DEPTH: usize = 64;

/// Converts `index`, which counts from the end if negative, to an index below `length`. `None` if out of bounds.
pub(super) fn normalize_index(index: i128, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i128 } else { index }).ok().filter(|index| *index < length)
}

fn create_attributes_key(function: &Closure) -> Name {
    smol_str::format_smolstr!("_ {:x}", function.get_address())
}

impl Interpreter<'_> {
    /// Evaluates `object.name`. Returns a symbolic term if the member cannot be resolved statically.
    pub fn get_member(&mut self, object: &Value, name: &Name, range: &SourceRange) -> Value {
        if self.check_stack_limit() {
            return self.create_null(range);
        }
        let dialect = self.dialect.clone();
        let resolved = match object {
            Value::Object(id) => {
                self.get_object_member(*id, name, range).inspect(|it| self.track_callback_read(*id, name, it))
            }
            Value::Framework(framework_value) => {
                match (framework_value.kind.downcast(), &framework_value.args.positional[..]) {
                    (Some(CoreKind::Conditional), [condition, a, b]) => Some(self.eval_conditional(
                        condition,
                        |it| it.get_member(a, name, range),
                        |it| it.get_member(b, name, range),
                    )),
                    (Some(CoreKind::Super), [Value::Object(owner), this]) => {
                        Some(self.get_super_member(*owner, this, name, range))
                    }
                    _ => None,
                }
            }
            Value::Function(closure) if name == "__name__" || name == "name" => {
                Some(Value::from_string(closure.function.name.clone().unwrap_or_default(), range))
            }
            Value::Function(closure) => {
                self.get_function_attributes(closure).and_then(|it| self.get_record_entry(it.as_object()?, name))
            }
            _ => None,
        };
        if let Some(value) = resolved.or_else(|| dialect.resolve_member(self, object, name, range)) {
            return value;
        }
        let object = self.reify_value(object);
        match object.as_qualified_name() {
            Some(owner) => Term::new_reference(owner.join_member(name), range.clone()).into(),
            None => {
                let member = Term::new(TermKind::Member(name.clone()), vec![object], range.clone());
                let is_match =
                    |it: &Term| it.hash == member.hash && it.args[0].identity_hash == member.args[0].identity_hash;
                match self.recorder.mocks.iter().rev().take(MAX_MOCK_SEARCH_DEPTH).find(|(target, _)| is_match(target))
                {
                    Some((_, mock)) => mock.clone().into(),
                    None => self.timestamp_read(member),
                }
            }
        }
    }

    /// Timestamps the member read `term` if it refers to objects, because a later event may mutate them.
    fn timestamp_read(&self, term: Term) -> Value {
        if term.contains_objects { term.with_timestamp(self.get_timestamp()) } else { term }.into()
    }

    fn get_object_member(&mut self, id: HeapId, name: &Name, range: &SourceRange) -> Option<Value> {
        self.accounting.record_reference(name);
        let has_escaped = self.heap.get_slot(id).escaped_term.is_some();
        let Semantics { module_exports, collection_members, length_members, .. } = *self.semantics;
        match self.heap.get(id) {
            Object::Scope(scope) => match &scope.kind {
                ScopeKind::Module { exports, .. } if module_exports == ModuleExports::Explicit => {
                    exports.get(name).map(|it| self.resolve_live_binding(it).clone())
                }
                ScopeKind::Lazy(_) => scope.bindings.get(name).cloned().or_else(|| self.resolve_declaration(id, name)),
                ScopeKind::Module { .. } => scope.bindings.get(name).cloned(),
                ScopeKind::Instance { is_test: false, .. } if has_escaped => self
                    .get_declared_member(id, name, range)
                    .filter(|it| it.as_function().is_some() || it.as_term().is_some_and(|it| it.has_identity)),
                _ => self.get_declared_member(id, name, range),
            },
            Object::Record(entries) if collection_members == CollectionMembers::Entries => {
                let is_complete = !has_escaped && entries.values().all(|(key, _)| key.as_string().is_some());
                match self.get_record_entry(id, name) {
                    Some(getter) if getter.as_function().is_some_and(|it| it.has_decorator("property")) => {
                        Some(self.call_with_this(&getter, Value::Object(id), Args::default(), range))
                    }
                    Some(entry) if !is_complete => {
                        Some(self.resolve_stored_item(id, &Term::new_string(name.clone(), range.clone()), entry, range))
                    }
                    entry => entry.or_else(|| is_complete.then(|| self.create_null(range))),
                }
            }
            Object::List(..) if length_members.contains(&name.as_str()) => {
                self.get_known_length(&Value::Object(id), range)
            }
            Object::Record(_) | Object::List(..) if collection_members == CollectionMembers::Methods => {
                Some(Value::new_framework_value(
                    CoreKind::BoundMethod,
                    name,
                    Args::from_positional([Value::Object(id)]),
                    range,
                ))
            }
            _ => None,
        }
    }

    fn get_super_member(&mut self, owner: HeapId, this: &Value, name: &Name, range: &SourceRange) -> Value {
        let class = match this.as_object().map(|id| (id, self.heap.get_scope_kind(id))) {
            Some((_, Some(ScopeKind::Instance { class, .. }))) => *class,
            Some((id, Some(ScopeKind::Class(_)))) => id,
            _ => owner,
        };
        let remaining_classes: Vec<_> =
            self.linearize_class(class).into_iter().skip_while(|it| *it != owner).skip(1).collect();

        let is_no_op = self.semantics.empty_base_methods.contains(name)
            || self.heap.get_class(class).is_some_and(|it| it.external_bases.is_empty());
        self.resolve_class_member(&remaining_classes, this, name, range).unwrap_or_else(|| match is_no_op {
            true => Value::from_native(|interpreter, _, range| interpreter.create_null(range)),
            false => Term::new_reference(format!("self.{name}"), range.clone()).into(),
        })
    }

    pub fn get_record_entry(&self, id: HeapId, name: &str) -> Option<Value> {
        let Object::Record(entries) = self.heap.get(id) else { return None };
        entries.get(&TermKind::Literal(Literal::String(name.into())).compute_hash()).map(|(_, value)| value.clone())
    }

    /// Evaluates `object[key]`. Returns a symbolic term if the item cannot be resolved statically.
    pub fn get_item(&mut self, object: &Value, key: &Value, range: &SourceRange) -> Value {
        if let Some(name) = key.as_string().filter(|_| self.semantics.collection_members == CollectionMembers::Entries)
        {
            return self.get_member(object, name, range);
        }
        let key = self.reify_value(key);
        if let Some(found) = self.get_known_item(object, &key, range) {
            object.as_object().zip(key.as_string()).inspect(|(id, name)| self.track_callback_read(*id, name, &found));
            return found;
        }
        let object = self.reify_value(object);
        match match_loop_item(&object, &key) {
            Some(item) => item.into(),
            None => self.timestamp_read(Term::new_op(Intrinsic::Index, vec![object, key], range.clone())),
        }
    }

    /// Evaluates an `Index` expression. Unlike in `get_item`, the language decides what a negative `key` means.
    pub(super) fn eval_index(&mut self, object: &Value, key: &Value, range: &SourceRange) -> Value {
        if self.semantics.negative_indexing == NegativeIndexing::OutOfBounds
            && key.as_int().is_some_and(i128::is_negative)
            && !object.as_object().is_some_and(|id| matches!(self.heap.get(id), Object::Record(_)))
        {
            let operands = vec![self.reify_value(object), self.reify_value(key)];
            return self.timestamp_read(Term::new_op(Intrinsic::Index, operands, range.clone()));
        }
        self.get_item(object, key, range)
    }

    pub(super) fn get_known_item(&mut self, object: &Value, key: &Term, range: &SourceRange) -> Option<Value> {
        if let Some(bounds) = key.match_operator(Operator::Slice) {
            return self.slice_list(object, &bounds.iter().cloned().map(Value::Term).collect::<Vec<_>>(), range);
        }
        if let Some(string) =
            object.as_string().filter(|string| string.len() <= MAX_INDEXED_STRING_BYTES && string.is_ascii())
        {
            let index = normalize_index(key.as_int()?, string.len())?;
            return Some(
                Term::new_string(&string[index..=index], range.clone())
                    .with_provenance(vec![self.reify_value(object)])
                    .into(),
            );
        }
        let id = object.as_object()?;
        let item = match self.heap.get(id) {
            Object::Record(entries) => entries.get(&key.hash).map(|(_, value)| value.clone()),
            Object::List(_, items) => {
                let index = normalize_index(key.as_int()?, items.len())?;

                let traversed_items = if key.as_int()? < 0 { &items[index..] } else { &items[..=index] };
                let item = (!traversed_items.iter().any(Value::is_spread)).then(|| items[index].clone());
                self.consume_fuel(traversed_items.len() / 256);
                item
            }
            _ => None,
        };
        Some(self.resolve_stored_item(id, key, item?, range))
    }

    /// Returns the result of reading `item`, which collection `id` stores at `key`. A later symbolic spread may
    /// override it, and production code may have replaced it if `id` has escaped.
    fn resolve_stored_item(&mut self, id: HeapId, key: &Term, item: Value, range: &SourceRange) -> Value {
        let Some(term) = item.as_term().filter(|it| !it.has_identity).cloned() else { return item };
        if let Object::Record(entries) = self.heap.get(id) {
            let later_entries = entries.values().rev().take_while(|(other_key, _)| other_key.hash != key.hash);
            let spreads = later_entries.take(MAX_SPREAD_SEARCH_DEPTH).filter(|it| it.0.is_op(Intrinsic::SpreadKeys));
            let spreads = Vec::from_iter(spreads.filter_map(|(_, value)| value.as_term().cloned()));
            if !spreads.is_empty() {
                let operands = [vec![key.clone(), term], spreads].concat();
                return Term::new_op(Operator::Custom("overridable".into()), operands, range.clone()).into();
            }
        }
        let is_tracked = !term.contains_objects && self.recorder.callback_depth == 0;
        let Some(owner) = self.heap.get_slot(id).escaped_term.clone().filter(|_| is_tracked) else { return item };
        let read = match key.as_string().filter(|_| self.semantics.collection_members == CollectionMembers::Entries) {
            Some(name) => Term::new(TermKind::Member(name.clone()), vec![owner], range.clone()),
            None => Term::new_op(Intrinsic::Index, vec![owner, key.clone()], range.clone()),
        };
        // `with_range` copies the node, so that the address of `copy` identifies this read.
        let (copy, read) = (term.clone().with_range(term.range.clone()), read.with_timestamp(self.get_timestamp()));
        self.recorder.escaped_reads.insert(copy.address(), (copy.clone(), read));
        copy.into()
    }

    /// Replaces each constant in `condition` that was read from an escaped collection with the symbolic read.
    /// Descends through at most `max_depth` operators.
    pub(super) fn restore_escaped_reads(&self, condition: &Term, max_depth: usize) -> Term {
        match self.recorder.escaped_reads.get(&condition.address()) {
            Some((_, read)) => read.clone(),
            None if max_depth > 0 && condition.as_operator().is_some() && !self.recorder.escaped_reads.is_empty() => {
                let operands = condition.args.iter().map(|it| self.restore_escaped_reads(it, max_depth - 1));
                Term::new(condition.kind.clone(), operands.collect(), condition.range.clone())
            }
            None => condition.clone(),
        }
    }

    pub fn set_member(&mut self, object: &Value, name: &Name, value: Value, range: &SourceRange) {
        if self.dialect.clone().intercept_assignment(self, object, name, &value, range) {
            return;
        }
        if let Some(setter) = object.as_object().and_then(|id| self.find_property_setter(id, name, range)) {
            return drop(self.call_with_this(&setter, object.clone(), Args::from_positional([value]), range));
        }
        match object.as_object().map(|id| (id, self.heap.get(id))) {
            Some((_, Object::Record(_))) => {
                return self.set_item(object, &Value::from_string(name.clone(), range), value, range);
            }
            Some((id, Object::Scope(scope))) => {
                let is_instance = matches!(scope.kind, ScopeKind::Instance { .. });
                if is_instance {
                    self.call_member_setter(id, name, &value, range);
                }
                self.record_captured_variable_write(id, name, &value, || range.extend_to_line_end());
                self.heap.set_binding(id, name.clone(), value.clone());
                if !is_instance || self.heap.get_slot(id).escaped_term.is_none() {
                    return self.invalidate_cached_term(id);
                }
            }
            // The assignment, as in `items.length = 0`, is a write of the list, although its effect has no model.
            Some((id, Object::List(..))) if self.is_setup && self.get_guard_depth() == 0 => _ = self.heap.get_mut(id),
            _ if let Some(function) = object.as_function() => {
                return self.set_function_attribute(function, name, value, range);
            }
            _ => {}
        }
        let object = Value::Term(self.reify_value(object));
        let object_timestamp = object.as_term().map(|it| it.time);
        self.recorder
            .mocks
            .retain(|(it, _)| it.get_last_segment() != Some(name) || Some(it.args[0].time) != object_timestamp);
        let target = self.get_member(&object, name, range);
        self.record_external_write(&target, &value, range);
        let is_mock =
            |it: &&Term| it.get_callee().is_some_and(|callee| self.semantics.mock_factories.matches_term(callee));
        let member = target.as_term().filter(|it| matches!(it.kind, TermKind::Member(_)));
        self.recorder.mocks.extend(member.cloned().zip(value.as_term().filter(is_mock).cloned()));
    }

    /// Returns the setter of the property `name` of the record or instance `id`. Lowering names it `set name`.
    fn find_property_setter(&mut self, id: HeapId, name: &str, range: &SourceRange) -> Option<Value> {
        let setter_name = smol_str::format_smolstr!("set {name}");
        let setter =
            self.get_record_entry(id, &setter_name).or_else(|| self.get_declared_member(id, &setter_name, range));
        setter.filter(|it| it.as_function().is_some())
    }

    /// Calls the member setter of `instance`, unless it is already running. A class in test code may forward
    /// assignments, as a settings wrapper does.
    fn call_member_setter(&mut self, instance: HeapId, name: &Name, value: &Value, range: &SourceRange) {
        let Some(setter_name) = self.semantics.special_methods.member_setter else { return };
        let is_not_running = |setter: &Value| {
            setter
                .as_function()
                .is_some_and(|it| self.call_stack.iter().all(|(address, _)| *address != it.get_address()))
        };
        let class = match self.heap.get_scope_kind(instance) {
            Some(ScopeKind::Instance { class, .. }) => self.find_defining_class(*class, setter_name),
            _ => None,
        };
        if class.and_then(|class| self.heap.get_binding(class, setter_name)).is_some_and(is_not_running) {
            let args = Args::from_positional([Value::from_string(name.clone(), range), value.clone()]);
            self.call_method(&Value::Object(instance), &setter_name.into(), args, range, range);
        }
    }

    /// Returns the record of attributes assigned to `function`. It is stored in the function's defining scope, under
    /// a key that is not a valid identifier.
    pub(super) fn get_function_attributes(&self, function: &Closure) -> Option<Value> {
        self.heap.get_binding(function.frame.scope, &create_attributes_key(function)).cloned()
    }

    fn set_function_attribute(&mut self, function: &Closure, name: &Name, value: Value, range: &SourceRange) {
        if DESCRIPTIVE_ATTRIBUTES.contains(name) {
            return;
        }
        // The runtime or the runner may read an attribute such as `__test__` without a reference in test code.
        if name.starts_with("__") {
            return self.record_uninterpreted_argument("attribute", name, &value);
        }
        let attributes =
            self.get_function_attributes(function).unwrap_or_else(|| self.create_record(Vec::new(), range));
        self.heap.set_binding(function.frame.scope, create_attributes_key(function), attributes.clone());
        self.set_item(&attributes, &Value::from_string(name.clone(), range), value, range);
    }

    /// Clears the cached term of heap object `id`. The term of a class is cached and is stale after a mutation.
    fn invalidate_cached_term(&mut self, id: HeapId) {
        if self.heap.get_slot(id).escaped_term.is_some() {
            self.heap.get_slot_mut(id).escaped_term = None;
        }
    }

    pub fn set_item(&mut self, object: &Value, key: &Value, value: Value, range: &SourceRange) {
        let key = self.reify_value(key);
        let Some(id) = object.as_object().filter(|id| self.heap.get_scope(*id).is_none()) else {
            if let Some(name) =
                key.as_string().filter(|_| self.semantics.collection_members == CollectionMembers::Entries)
            {
                return self.set_member(object, name, value, range);
            }
            let target = self.get_item(object, &key.into(), range);
            return self.record_external_write(&target, &value, range);
        };
        key.as_string()
            .inspect(|name| self.record_captured_variable_write(id, name, &value, || range.extend_to_line_end()));
        self.record_collection_mutation(id, Intrinsic::ItemAssignment, &[key.clone().into(), value.clone()], range);
        let counts_from_end = self.semantics.negative_indexing == NegativeIndexing::FromEnd;
        match self.heap.get_mut(id) {
            Object::Record(entries) => drop(entries.insert(key.hash, (key, value))),
            Object::List(_, items) => match key
                .as_int()
                .filter(|index| *index >= 0 || counts_from_end)
                .and_then(|index| normalize_index(index, items.len()))
            {
                Some(index) => items[index] = value,
                None => self.make_symbolic(id, Intrinsic::ItemAssignment, &[key.into(), value], range),
            },
            _ => self.make_symbolic(id, Intrinsic::ItemAssignment, &[key.into(), value], range),
        }
    }

    pub fn delete_item(&mut self, object: &Value, key: &Value, range: &SourceRange) {
        let Some(id) = object.as_object().filter(|id| self.heap.get_scope(*id).is_none()) else {
            let object = Value::Term(self.reify_value(object));
            let target = self.get_item(&object, key, range);
            return self.record_external_write(&target, &Value::from_literal(Literal::Undefined, range), range);
        };
        self.record_collection_mutation(id, Operator::Delete, std::slice::from_ref(key), range);
        let term = self.reify_value(key);
        let is_removed = match self.heap.get_mut(id) {
            Object::Record(entries) => entries.shift_remove(&term.hash).is_some(),
            // Depending on the language, deleting an item of a list shifts the later items or leaves a hole.
            _ => false,
        };
        if !is_removed {
            self.make_symbolic(id, Operator::Delete, std::slice::from_ref(key), range);
        }
    }

    /// Records an assignment of `value` to a `target` outside the interpreter's heap: a write event if `target`
    /// refers to an object, and otherwise a patch.
    fn record_external_write(&mut self, target: &Value, value: &Value, range: &SourceRange) {
        let (target, value) = (self.reify_value(target), self.escape_value(value));
        let range = range.extend_to_line_end();
        // A computed key, as in `os.environ[get_name()]`, does not make its owner an object.
        let mut owner = &target;
        while !owner.has_identity
            && (owner.is_op(Intrinsic::Index) || matches!(owner.kind, TermKind::Member(_)))
            && let Some(inner) = owner.args.first()
        {
            owner = inner;
        }
        if owner.contains_objects {
            self.record_event(Term::new_op(Intrinsic::Assignment, vec![target, value], range), EventKind::Write);
        } else {
            self.record_patch(target, vec![value], &range);
        }
    }

    /// Records the mutation `op` of collection `id` as a write event, if `id` has escaped to production code.
    pub(super) fn record_collection_mutation(
        &mut self,
        id: HeapId,
        op: impl Into<TermKind>,
        operands: &[Value],
        range: &SourceRange,
    ) {
        if let Some(escaped_term) =
            self.heap.get_slot(id).escaped_term.clone().filter(|_| self.recorder.callback_depth == 0)
        {
            let parts = std::iter::once(escaped_term).chain(operands.iter().map(|it| self.escape_value(it))).collect();
            self.record_event(Term::new_op(op, parts, range.clone()), EventKind::Write);
        }
    }

    /// Replaces heap object `id` with the symbolic term `op(previous_contents, operands...)`.
    pub(super) fn make_symbolic(
        &mut self,
        id: HeapId,
        op: impl Into<TermKind>,
        operands: &[Value],
        range: &SourceRange,
    ) {
        let previous_contents = self.heap.get_slot(id).object.clone();
        let previous_contents = self.reify_contents(&previous_contents, range, Reification::ReadOnly);
        let parts = std::iter::once(previous_contents).chain(operands.iter().map(|it| self.reify_value(it))).collect();
        *self.heap.get_mut(id) = Object::Symbolic(Term::new_op(op, parts, range.clone()));
    }
}
