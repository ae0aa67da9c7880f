//! Evaluates the constructs that lowering converts to calls.

use super::conditions::{create_boolean, test_equality, to_condition};
use super::indexing::eval_index;
use super::static_types::{list_type_parts, record_integer_type};
use super::structs::{create_type, match_type};
use super::{GoDialect, GoValue, create_operation, create_tuple, decoding, generics, is_nil, pointers};
use crate::interpreter::{Args, Interpreter, Object, Reification, Value};
use crate::languages::go::syntax::builtins::Builtin;
use crate::syntax::{Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, GuardKind, Intrinsic};

/// A longer range over an integer is evaluated once, with a symbolic index.
const MAX_UNROLLED_COUNT: i128 = 128;
const MAX_CONDITIONAL_DEPTH: usize = 8;

/// If the only argument holds the results of a call, as in `f(g())`, replaces it with those results.
pub fn spread_results(interpreter: &mut Interpreter, args: &Args) -> Args {
    match &args.positional[..] {
        [Value::Object(id)] if let Object::List(SequenceKind::Tuple, results) = interpreter.heap.get(*id) => {
            Args::from_positional(results.clone())
        }
        _ => args.clone(),
    }
}

/// Returns the result at `index` of `results`, in each branch that produced them.
fn get_result(
    interpreter: &mut Interpreter,
    results: &Value,
    index: usize,
    depth: usize,
    range: &SourceRange,
) -> Value {
    match results.as_term().map(|term| (&term.kind, &term.args[..])) {
        Some((TermKind::List(SequenceKind::Tuple), items)) if index < items.len() => items[index].clone().into(),
        Some((TermKind::Intrinsic(Intrinsic::Conditional), [condition, then, otherwise]))
            if depth < MAX_CONDITIONAL_DEPTH =>
        {
            let [then, otherwise] =
                [then, otherwise].map(|arm| get_result(interpreter, &arm.clone().into(), index, depth + 1, range));
            interpreter.merge_values(condition, then, otherwise)
        }
        // The first result is the call itself, so `a := f()` and `a, err := f()` give `a` the same term.
        Some((TermKind::Call, _)) if index == 0 => results.clone(),
        _ => interpreter.get_item(results, &Value::from_int(index, range), range),
    }
}

/// Returns the key and the value of each iteration of `range collection`, if they are known.
fn list_entries(interpreter: &mut Interpreter, collection: &Value, range: &SourceRange) -> Option<Vec<[Value; 2]>> {
    let create_index = |index| Value::from_int(index, range);
    if let Some(count) = collection.as_int().filter(|count| (0..=MAX_UNROLLED_COUNT).contains(count)) {
        return Some((0..count as usize).map(|index| [create_index(index), create_index(index)]).collect());
    }
    if let Some(entries) = interpreter.get_known_entries(collection) {
        return Some(entries.into_iter().map(|(key, value)| [key.into(), value]).collect());
    }
    let items = if is_nil(collection) {
        Vec::new()
    } else {
        collection.as_object().and_then(|_| interpreter.get_known_items(collection))?
    };
    Some(items.into_iter().enumerate().map(|(index, item)| [create_index(index), item]).collect())
}

impl GoDialect {
    pub(super) fn eval_builtin(
        &self,
        interpreter: &mut Interpreter,
        builtin: Builtin,
        args: &Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let null = interpreter.create_null(range);
        Some(match (builtin, &args.positional[..]) {
            (
                Builtin::ListType
                | Builtin::MapType
                | Builtin::PointerType
                | Builtin::ReferenceType
                | Builtin::TypeArguments,
                _,
            ) => create_type(builtin, args, range),
            (Builtin::KeyedLiteral | Builtin::PositionalLiteral, [elided, ..]) if elided.is_undefined() => {
                create_type(builtin, args, range)
            }
            (Builtin::KeyedLiteral | Builtin::PositionalLiteral, [literal_type, elements @ ..]) => {
                self.eval_composite_literal(interpreter, builtin, literal_type, elements, range)
            }
            (Builtin::Zero, [value_type]) => {
                let zero = self.create_zero_value(interpreter, value_type, 0, range);
                match zero.as_term() {
                    Some(term) if term.has_identity => self.types.assign_literal_type(&zero, value_type, range),
                    _ => self.types.assign_type(&zero, list_type_parts(value_type)),
                }
            }
            (Builtin::Detach, [value @ Value::Term(term)]) if self.types.is_struct_value(interpreter, value) => {
                let copy = Term::new_op(Intrinsic::ShallowCopy, vec![term.clone()], range.clone());
                let copy = copy.with_identity(interpreter.advance_clock());
                self.types.copy_type(interpreter, value, copy.into())
            }
            (Builtin::Detach, [value]) => value.clone(),
            (Builtin::DefineType, _) => Value::new_framework_value(GoValue::NamedType, "", args.clone(), range),
            (Builtin::Pointer, [value]) => self.types.add_pointer(interpreter, value),
            (Builtin::Typed, [value, declared_type]) => {
                record_integer_type(interpreter, value, declared_type, range);
                // A variable of an interface type holds the type of its value, which only a constant lacks.
                let is_interface = declared_type.as_qualified_name().is_some_and(|name| name == "any");
                let is_constant = value.as_term().is_some_and(|term| term.as_literal().is_some());
                match (is_constant && !is_interface)
                    || matches!(match_type(declared_type), Some((Builtin::TypeArguments, _)))
                {
                    true => self.types.assign_type(value, list_type_parts(declared_type)),
                    false => value.clone(),
                }
            }
            (Builtin::Copy, [value]) => self.copy_struct(interpreter, value, 0),
            (Builtin::Address, [value, declared_type @ ..]) => {
                let pointer = self.take_address(interpreter, value, declared_type.first(), range);
                self.types.copy_type(interpreter, value, pointer)
            }
            (Builtin::FieldAddress, [object, name]) => {
                self.take_field_address(interpreter, object, name.as_string()?, range)
            }
            (Builtin::Reassign, [old_value, new_value]) => {
                pointers::reassign_variable(interpreter, old_value, new_value, range)
            }
            (Builtin::Instantiate, [callee, types @ ..]) => {
                generics::instantiate_function(interpreter, callee, types, range)
            }
            (Builtin::Decode, operands) => {
                decoding::decode_variable(self, interpreter, operands.try_into().ok()?, range)
            }
            // `(*T)(value)` is parsed as a call of a dereference.
            (Builtin::Dereference, [Value::Object(class)]) if interpreter.heap.get_class(*class).is_some() => {
                create_type(Builtin::PointerType, args, range)
            }
            (Builtin::Dereference, [pointer]) => self.types.remove_pointer(interpreter, pointer),
            (Builtin::Store, [pointer, value]) => {
                pointers::store_value(interpreter, pointer, value, range);
                null
            }
            (Builtin::AssignGlobal, [name, value]) => {
                let target = self.names.resolve_in_file(interpreter.project, &range.source.path, name.as_string()?);
                self.write_target(interpreter, &target, value, range);
                null
            }
            (Builtin::Condition, [value]) => {
                let term = interpreter.reify_value(value);
                to_condition(interpreter, term).into()
            }
            (Builtin::Equal, [left, right]) => test_equality(interpreter, left, right, range).into(),
            // An integer literal may have a floating-point type, so only an exact quotient is known.
            (Builtin::Divide, [Value::Term(left), Value::Term(right)])
                if left.as_int().zip(right.as_int()).is_some_and(|(a, b)| a.checked_rem(b) != Some(0)) =>
            {
                Term::new_op(Operator::Divide, vec![left.clone(), right.clone()], range.clone()).into()
            }
            (Builtin::Divide, operands) => interpreter.apply_operator(Operator::Divide, operands, range),
            (Builtin::Index, [collection, key]) => eval_index(interpreter, collection, key, range),
            (Builtin::Lookup, [map, key]) => {
                let (value, map) = (eval_index(interpreter, map, key, range), interpreter.get_current_contents(map));
                let operands = vec![interpreter.reify_value(key), interpreter.reify_value(&map)];
                let is_present = Term::new_op(Operator::In, operands, range.clone());
                create_tuple(interpreter, vec![value, is_present.into()], range)
            }
            (Builtin::TypeAssertion, [Value::Term(_), _]) => {
                create_operation("type assertion", interpreter.reify_arguments(args, Reification::ReadOnly), range)
                    .into()
            }
            (Builtin::TypeAssertion, [value, _]) => value.clone(),
            (Builtin::Unpack, [results, count]) => {
                let is_tuple = |id| matches!(interpreter.heap.get(id), Object::List(SequenceKind::Tuple, _));
                let items = match results {
                    Value::Object(id) if is_tuple(*id) => return Some(results.clone()),
                    Value::Term(term) if term.kind.get_spelling() == Some("type assertion") => {
                        vec![
                            results.clone(),
                            Term::new_op(Operator::InstanceOf, term.args.clone(), range.clone()).into(),
                        ]
                    }
                    Value::Term(_) => (0..count.as_int()? as usize)
                        .map(|index| get_result(interpreter, results, index, 0, range))
                        .collect(),
                    // A type assertion on a value of test code.
                    _ => vec![
                        results.clone(),
                        create_operation("has type", vec![create_boolean(true, range)], range).into(),
                    ],
                };
                create_tuple(interpreter, items, range)
            }
            (Builtin::Range, [collection]) => {
                // A string yields code points, and its bytes do not.
                if collection.as_string().is_some_and(|text| !text.is_ascii()) {
                    self.types.record_operand(interpreter, 0, collection, Some("string"));
                }
                let collection = interpreter.get_current_contents(collection);
                let Some(entries) = list_entries(interpreter, &collection, range) else {
                    // A range over the length of a collection has the indexes of a range over the collection.
                    let collection = interpreter.reify_value(&collection);
                    let collection = collection.match_call("len").and_then(<[Term]>::first).unwrap_or(&collection);
                    let parts = vec![Term::new_reference("range", range.clone()), collection.clone()];
                    return Some(
                        Term::new(TermKind::Call, parts, range.clone())
                            .with_effects(CallEffects::YIELDS_INDEXED_ITEMS)
                            .into(),
                    );
                };
                let entries = entries.into_iter().map(|entry| create_tuple(interpreter, entry.into(), range)).collect();
                interpreter.create_list(SequenceKind::List, entries, range)
            }
            (Builtin::Iteration, entry) => {
                let row = entry.first().and_then(|entry| interpreter.get_known_items(entry)?.pop());
                let row_range = row.map(|row| interpreter.get_value_range(&row));
                self.state.borrow_mut().subtests.start_iteration(interpreter, row_range, range);
                null
            }
            (Builtin::Go, [function, ..]) => {
                let guard = Term::new_op(GuardKind::Unawaited, Vec::new(), range.clone());
                interpreter.run_with_guard(&guard, |it| it.call_value(function, args.clone().without_first(1), range))
            }
            (Builtin::Defer, [function, ..]) => {
                self.defer_call(interpreter, function, args.clone().without_first(1), range);
                null
            }
            (Builtin::RunDeferring, [body]) => self.run_deferring(interpreter, body, range),
            (Builtin::Output, [Value::Term(text), keyword]) => {
                self.state.borrow_mut().output = Some((text.clone(), keyword.as_string()?.clone(), Vec::new()));
                null
            }
            (Builtin::Embed, [patterns]) => super::data_files::embed_files(interpreter, patterns.as_string()?, range),
            _ => return None,
        })
    }
}
