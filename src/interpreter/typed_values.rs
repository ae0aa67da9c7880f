//! Evaluates the struct literals, value copies and casts of statically typed languages.

use super::{Args, Interpreter, Object, ScopeKind, Value};
use crate::syntax::{CastType, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};

const MAX_COPY_DEPTH: usize = 32;

/// Inlines the `**` entry of `fields` if it is a literal of `struct_type`: `S { a, ..S { b } }` becomes `S { a, b }`.
fn inline_field_source(struct_type: &Value, mut fields: Args) -> Args {
    let is_literal = |term: &&Term| term.get_callee().zip(struct_type.as_term()).is_some_and(|(a, b)| a.hash == b.hash);
    let Some(source) = fields.get_named("**").and_then(Value::as_term).filter(is_literal).cloned() else {
        return fields;
    };
    fields.named.retain(|(name, _)| name != "**");
    for field in &source.args[1..] {
        match &field.kind {
            TermKind::Keyword(name) if fields.get_named(name).is_some() => {}
            TermKind::Keyword(name) => fields.named.push((name.clone(), field.args[0].clone().into())),
            _ => fields.positional.push(field.clone().into()),
        }
    }
    fields
}

impl Interpreter<'_> {
    /// Builds a value of `struct_type` from `fields`, in which the name `**` holds the source of the omitted fields.
    /// A type from outside test code is called with the fields as keyword arguments.
    pub fn construct_struct(&mut self, struct_type: &Value, fields: Args, range: &SourceRange) -> Value {
        let Some(class) = struct_type.as_object().filter(|id| self.heap.get_class(*id).is_some()) else {
            return self.call_external(struct_type, &inline_field_source(struct_type, fields), range);
        };
        let instance = self.allocate_instance(class, range);
        let declared = self.collect_members(class).into_iter().filter(|(_, value)| value.as_function().is_none());
        for (index, (name, default)) in declared.enumerate() {
            let value = match (fields.get(index, &name), fields.get_named("**")) {
                (Some(value), _) => value.clone(),
                (None, Some(source)) => self.get_member(source, &name, range),
                (None, None) => self.copy_value(&default),
            };
            self.heap.set_binding(instance, name, value);
        }
        for (name, value) in fields.named.into_iter().filter(|(name, _)| name != "**") {
            self.heap.set_binding(instance, name, value);
        }
        Value::Object(instance)
    }

    /// Copies the instance or collection `value`, with the instances and tuples in it. Other values are returned as
    /// they are, and so is an object that production code may have mutated.
    pub fn copy_value(&mut self, value: &Value) -> Value {
        self.copy_object(value, 0).unwrap_or_else(|| value.clone())
    }

    fn copy_object(&mut self, value: &Value, depth: usize) -> Option<Value> {
        let slot = self.heap.get_slot(value.as_object()?).clone();
        if slot.escaped_term.is_some() || depth == MAX_COPY_DEPTH || self.is_fuel_exhausted() {
            return None;
        }
        let mut object = (*slot.object).clone();
        let parts: Vec<_> = match &mut object {
            Object::Scope(scope) if matches!(scope.kind, ScopeKind::Instance { is_test: false, .. }) => {
                scope.bindings.values_mut().collect()
            }
            Object::List(kind, items) if depth == 0 || *kind == SequenceKind::Tuple => items.iter_mut().collect(),
            Object::Record(entries) if depth == 0 => entries.values_mut().map(|(_, value)| value).collect(),
            _ => return None,
        };
        self.consume_fuel(1 + parts.len());
        for part in parts {
            if let Some(copy) = self.copy_object(part, depth + 1) {
                *part = copy;
            }
        }
        Some(Value::Object(self.heap.allocate(object, slot.range)))
    }

    /// Returns the term of the collection `value` if production code may have mutated it, and otherwise `value`.
    pub fn get_current_contents(&self, value: &Value) -> Value {
        let escaped_term = value.as_object().and_then(|id| self.heap.get_slot(id).escaped_term.clone());
        escaped_term.map_or_else(|| value.clone(), Value::from)
    }

    /// Converts `value` to `target`. An integer constant that `target` represents exactly is unchanged.
    pub fn cast_value(&mut self, value: &Value, target: &CastType, range: &SourceRange) -> Value {
        if value.as_int().zip(target.integer_range.as_ref()).is_some_and(|(integer, bounds)| bounds.contains(&integer))
        {
            return value.clone();
        }
        let operands = vec![self.reify_value(value), Term::new_reference(target.name.clone(), range.clone())];
        Term::new_op(Intrinsic::Cast, operands, range.clone()).into()
    }
}
