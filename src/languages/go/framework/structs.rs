//! Evaluates composite literals, zero values, value copies and embedded fields.

use std::sync::Arc;

use super::{GoDialect, GoValue, create_nil, create_operation};
use crate::interpreter::{Args, CoreKind, HeapId, Interpreter, Object, Reification, ScopeKind, Value};
use crate::languages::go::packages::SourceFile;
use crate::languages::go::syntax::builtins::{Builtin, EMBEDDED_ATTRIBUTE, INTEGER_TYPES, KEY_KIND, is_basic_type};
use crate::languages::go::syntax::outline::DeclarationKind;
use crate::syntax::{Expr, ExprKind, Literal, Name, SequenceKind, Stmt, StmtKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, EventKind, Intrinsic};

/// The maximum depth of structs that contain each other by value.
const MAX_STRUCT_DEPTH: usize = 8;

/// Returns the builtin that created the type literal or the untyped composite literal `value`, and its arguments.
pub fn match_type(value: &Value) -> Option<(Builtin, &[Value])> {
    let literal = value.as_framework_value(GoValue::Type)?;
    Some((literal.get_last_segment().parse().ok()?, &literal.args.positional))
}

pub fn create_type(builtin: Builtin, args: &Args, range: &SourceRange) -> Value {
    Value::new_framework_value(GoValue::Type, builtin.into(), args.clone(), range)
}

pub fn get_struct_class(interpreter: &Interpreter, value: &Value) -> Option<HeapId> {
    if let ScopeKind::Instance { class, .. } = interpreter.heap.get_scope_kind(value.as_object()?)? {
        Some(*class)
    } else {
        None
    }
}

/// Returns the arguments of the attribute `name` of the struct type `class`.
pub fn find_attribute(interpreter: &Interpreter, class: HeapId, name: &str) -> Option<Vec<Value>> {
    let class = interpreter.heap.get_class(class)?;
    let mut attributes = class.decorators.iter().filter_map(|it| it.as_framework_value(CoreKind::Attribute));
    attributes.find(|it| it.has_segment(name)).map(|it| it.args.positional.clone())
}

fn list_embedded_fields(interpreter: &Interpreter, value: &Value) -> Option<Vec<Value>> {
    find_attribute(interpreter, get_struct_class(interpreter, value)?, EMBEDDED_ATTRIBUTE)?
        .iter()
        .map(|name| interpreter.heap.get_binding(value.as_object()?, name.as_string()?).cloned())
        .collect()
}

/// Returns `value` and the fields that it embeds, transitively, shallowest first.
pub fn flatten_embedded_fields(interpreter: &Interpreter, value: &Value) -> Vec<Value> {
    let (mut fields, mut index) = (vec![value.clone()], 0);
    while let Some(field) = fields.get(index).filter(|_| index < MAX_STRUCT_DEPTH * MAX_STRUCT_DEPTH) {
        fields.extend(list_embedded_fields(interpreter, field).unwrap_or_default());
        index += 1;
    }
    fields
}

/// Returns the embedded field of the struct `object` that supplies its member `name`.
pub fn find_promoting_field(interpreter: &Interpreter, object: &Value, name: &str) -> Option<Value> {
    let declares_member = |value: &Value| {
        let scopes = [value.as_object(), get_struct_class(interpreter, value)];
        scopes.into_iter().flatten().any(|scope| interpreter.heap.get_binding(scope, name).is_some())
    };
    get_struct_class(interpreter, object).filter(|_| !declares_member(object))?;
    let fields = flatten_embedded_fields(interpreter, object);
    let is_external = |field: &&Value| field.as_object().is_none() && !super::is_nil(field);
    fields.iter().find(|field| declares_member(field)).or_else(|| fields.iter().find(is_external)).cloned()
}

/// Returns the identifier that `key` is written as, and its value if it is also a local variable.
fn match_identifier_key(interpreter: &Interpreter, key: &Value) -> Option<(Name, Option<Value>)> {
    let (identifier, local) = match key.as_object().map(|id| interpreter.heap.get(id)) {
        Some(Object::List(SequenceKind::Tuple, parts)) => (parts.first()?, parts.get(1)),
        _ => (key, None),
    };
    if let Literal::Other(KEY_KIND, name) = identifier.as_term()?.as_literal()? {
        Some((name.clone(), local.cloned()))
    } else {
        None
    }
}

/// Returns the file that declares the production symbol `reference`, and the index of the declaration.
pub fn find_production_declaration(interpreter: &Interpreter, reference: &Value) -> Option<(Arc<SourceFile>, usize)> {
    let (path, name) = reference.as_qualified_name()?.split_module()?;
    let file = SourceFile::load_cached(interpreter.project, path)?;
    file.find_declaration(name).map(|index| (file, index))
}

/// Returns `true` if the production or library type `literal_type`, whose literal has `keys`, is a struct.
fn is_external_struct(interpreter: &Interpreter, literal_type: &Value, keys: &[(Name, Value)]) -> bool {
    match find_production_declaration(interpreter, literal_type) {
        Some((file, index)) => file.declarations[index].kind == DeclarationKind::Struct,
        None => keys.iter().all(|(name, _)| name.starts_with(char::is_uppercase)),
    }
}

/// Returns the name of each field of the production struct `literal_type`, and whether its type is a predeclared
/// number, string or boolean type.
fn list_production_fields(interpreter: &Interpreter, literal_type: &Value) -> Option<Vec<(Name, bool)>> {
    let (file, index) = find_production_declaration(interpreter, literal_type)?;
    let declaration = &file.declarations[index];
    let statements = file.module.lower_chunk(&file.module.chunks()[declaration.chunk_index]);
    let (_, value) = statements.iter().filter_map(match_definition).find(|(name, _)| **name == declaration.name)?;
    let ExprKind::Class(class) = &value.kind else { return None };
    let is_basic = |field_type: &Expr| matches!(&field_type.kind, ExprKind::Name(name) if is_basic_type(name));
    Some(class.body.iter().filter_map(match_definition).map(|(name, it)| (name.clone(), is_basic(it))).collect())
}

fn match_definition(statement: &Stmt) -> Option<(&Name, &Expr)> {
    let StmtKind::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. }) = &statement.kind else {
        return None;
    };
    if let ExprKind::Name(name) = &target.kind { Some((name, value)) } else { None }
}

/// Returns `true` if `term` is a literal of a production or library type.
pub fn is_struct_literal(term: &Term) -> bool {
    term.has_effect(CallEffects::CONSTRUCTS) && !term.args[0].has_effect(CallEffects::IS_CAPITALIZED_FUNCTION)
}

fn is_zero_literal(value: &Value) -> bool {
    match value.as_term().and_then(Term::as_literal) {
        Some(Literal::String(text)) => text.is_empty(),
        literal => matches!(literal, Some(Literal::Int(0) | Literal::Bool(false) | Literal::Float(0.0))),
    }
}

/// Names the `fields` of a literal of the external struct `literal_type`, and removes those that have their zero value.
fn normalize_fields(interpreter: &Interpreter, literal_type: &Value, mut fields: Args) -> Args {
    let needs_declaration = !fields.positional.is_empty() || fields.named.iter().any(|(_, it)| is_zero_literal(it));
    let declared =
        needs_declaration.then(|| list_production_fields(interpreter, literal_type)).flatten().unwrap_or_default();
    if declared.len() == fields.positional.len() {
        fields.named.extend(declared.iter().map(|(name, _)| name.clone()).zip(fields.positional.drain(..)));
    }
    // A zero in a field of an interface type differs from `nil`.
    let is_basic = |name: &Name| declared.iter().any(|(field, is_basic)| field == name && *is_basic);
    fields.named.retain(|(name, value)| !super::is_nil(value) && !(is_zero_literal(value) && is_basic(name)));
    fields
}

/// Builds a value of the production or library type `literal_type`.
fn construct_external(
    interpreter: &mut Interpreter,
    literal_type: &Value,
    fields: &Args,
    range: &SourceRange,
) -> Value {
    let constructor = interpreter.reify_value(literal_type);
    let call = [vec![constructor], interpreter.reify_arguments(fields, Reification::Escaping)].concat();
    let call = Term::new(TermKind::Call, call, range.clone()).with_effects(CallEffects::CONSTRUCTS);
    interpreter.record_event(call, EventKind::Call).into()
}

impl GoDialect {
    pub(super) fn create_zero_value(
        &self,
        interpreter: &mut Interpreter,
        value_type: &Value,
        depth: usize,
        range: &SourceRange,
    ) -> Value {
        if let Some(class) =
            value_type.as_object().filter(|_| depth < MAX_STRUCT_DEPTH && !interpreter.is_fuel_exhausted())
        {
            return self.construct_struct(interpreter, class, Args::default(), depth, range);
        }
        if let Some(named_type) = value_type.as_framework_value(GoValue::NamedType) {
            return self.create_zero_value(interpreter, &named_type.args.positional[0], depth, range);
        }
        let literal = match value_type.as_qualified_name().map(|name| name.as_str()) {
            _ if super::is_nil(value_type)
                || match_type(value_type).is_some_and(|it| !matches!(it, (Builtin::ListType, [_, _]))) =>
            {
                return create_nil(range);
            }
            Some("error" | "any") => return create_nil(range),
            Some(name) if name.ends_with("testify/suite#Suite") => {
                return Value::new_framework_value(GoValue::Suite, "", Args::default(), range);
            }
            Some(name) if INTEGER_TYPES.contains(name) || name == "time#Duration" => Literal::Int(0),
            Some("float32" | "float64") => Literal::Float(0.0),
            Some("string") => Literal::String(Name::default()),
            Some("bool") => Literal::Bool(false),
            Some(_) if is_external_struct(interpreter, value_type, &[]) => {
                return construct_external(interpreter, value_type, &Args::default(), range);
            }
            _ => {
                let zero = create_operation("zero", vec![interpreter.reify_value(value_type)], range);
                return zero.with_identity(interpreter.advance_clock()).into();
            }
        };
        Value::from_literal(literal, range)
    }

    /// Builds a struct of test code. The fields that `args` omits get their zero values.
    pub(super) fn construct_struct(
        &self,
        interpreter: &mut Interpreter,
        class: HeapId,
        mut args: Args,
        depth: usize,
        range: &SourceRange,
    ) -> Value {
        let fields =
            interpreter.heap.list_bindings(class).into_iter().filter(|(_, value)| value.as_function().is_none());
        for (index, (name, field_type)) in fields.enumerate() {
            interpreter.consume_fuel(1);
            if args.get(index, &name).is_none() {
                args.named.push((name, self.create_zero_value(interpreter, &field_type, depth + 1, range)));
            }
        }
        interpreter.construct_struct(&Value::Object(class), args, range)
    }

    /// Gives `element` the type `element_type` if it is a composite literal without one.
    fn apply_type(&self, interpreter: &mut Interpreter, element: &Value, element_type: &Value) -> Value {
        let Some((builtin @ (Builtin::KeyedLiteral | Builtin::PositionalLiteral), [_, elements @ ..])) =
            match_type(element)
        else {
            return element.clone();
        };
        let range = interpreter.get_value_range(element);
        match match_type(element_type) {
            Some((Builtin::PointerType, [pointee_type])) => {
                let pointee = self.eval_composite_literal(interpreter, builtin, pointee_type, elements, &range);
                self.state.borrow_mut().pointees.extend(pointee.as_object());
                self.types.add_pointer(interpreter, &pointee)
            }
            _ => self.eval_composite_literal(interpreter, builtin, element_type, elements, &range),
        }
    }

    pub(super) fn eval_composite_literal(
        &self,
        interpreter: &mut Interpreter,
        builtin: Builtin,
        literal_type: &Value,
        elements: &[Value],
        range: &SourceRange,
    ) -> Value {
        let literal = self.construct_composite_value(interpreter, builtin, literal_type, elements, range);
        self.types.assign_literal_type(&literal, literal_type, range)
    }

    fn construct_composite_value(
        &self,
        interpreter: &mut Interpreter,
        builtin: Builtin,
        literal_type: &Value,
        elements: &[Value],
        range: &SourceRange,
    ) -> Value {
        let (type_kind, type_args) = match_type(literal_type).unzip();
        let unknown_type = Value::from(Term::new_reference("element", range.clone()));
        let [element_type, key_type] =
            [0, 1].map(|index| type_args.and_then(|args| args.get(index)).unwrap_or(&unknown_type));
        let class = literal_type.as_object();
        let args = if builtin == Builtin::PositionalLiteral {
            let mut items: Vec<_> =
                elements.iter().map(|element| self.apply_type(interpreter, element, element_type)).collect();
            match type_kind {
                Some(Builtin::ListType) => {
                    // The items that the literal of an array omits have their zero value.
                    if let Some([_, length]) =
                        type_args.filter(|it| it.get(1).is_some_and(|it| it.as_int() != Some(items.len() as i128)))
                    {
                        let operands = vec![interpreter.reify_value(length)];
                        let padding = create_operation("zero values", operands, range);
                        items.push(Term::new_op(Intrinsic::Spread, vec![padding], range.clone()).into());
                    }
                    return interpreter.create_list(SequenceKind::List, items, range);
                }
                Some(Builtin::MapType) => return interpreter.create_record(Vec::new(), range),
                _ if items.is_empty() => return self.create_zero_value(interpreter, literal_type, 0, range),
                _ => Args::from_positional(items),
            }
        } else {
            let pairs = elements.as_chunks::<2>().0;
            let fields: Option<Vec<_>> = pairs
                .iter()
                .map(|[key, value]| Some((match_identifier_key(interpreter, key)?.0, value.clone())))
                .collect();
            match fields.filter(|it| {
                class.is_some() || (type_kind.is_none() && is_external_struct(interpreter, literal_type, it))
            }) {
                Some(named) => Args { positional: Vec::new(), named },
                None => {
                    let to_entry = |[key, value]: &[Value; 2]| {
                        let key = match match_identifier_key(interpreter, key) {
                            Some((_, Some(local))) => local,
                            Some((name, None)) => {
                                let range = interpreter.get_value_range(key);
                                crate::interpreter::Dialect::resolve_global(self, interpreter, &name, &range)
                            }
                            None => self.apply_type(interpreter, key, key_type),
                        };
                        (interpreter.reify_value(&key), self.apply_type(interpreter, value, element_type))
                    };
                    let entries = pairs.iter().map(to_entry).collect();
                    let record = interpreter.create_record(entries, range);
                    if type_kind.is_some() {
                        return record;
                    }
                    Args::from_positional([record])
                }
            }
        };
        match class {
            Some(class) => self.construct_struct(interpreter, class, args, 0, range),
            None => {
                let fields = normalize_fields(interpreter, literal_type, args);
                construct_external(interpreter, literal_type, &fields, range)
            }
        }
    }

    /// Copies `value` and the structs in its fields if it is a struct of test code that no pointer refers to.
    pub(super) fn copy_struct(&self, interpreter: &mut Interpreter, value: &Value, depth: usize) -> Value {
        let is_copied = |id: &HeapId| {
            interpreter.heap.get_slot(*id).escaped_term.is_none() && !self.state.borrow().pointees.contains(id)
        };
        let is_struct = get_struct_class(interpreter, value).is_some()
            && depth < MAX_STRUCT_DEPTH
            && !interpreter.is_fuel_exhausted();
        let Some(id) = value.as_object().filter(|id| is_struct && is_copied(id)) else { return value.clone() };
        let (object, range) = (interpreter.heap.get(id).clone(), interpreter.get_value_range(value));
        let copy = interpreter.heap.allocate(object, range);
        for (name, field) in interpreter.heap.list_bindings(id) {
            interpreter.consume_fuel(1);
            let field = self.copy_struct(interpreter, &field, depth + 1);
            interpreter.heap.set_binding(copy, name, field);
        }
        Value::Object(copy)
    }
}
