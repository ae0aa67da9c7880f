//! Evaluates the operations that lowering emits as calls.

use super::iteration::{MAX_UNROLLED_LENGTH, eval_loop_items};
use super::library::read_file;
use super::{RustDialect, create_operation, results, snapshots};
use crate::interpreter::{Args, Interpreter, Reification, Value, create_condition};
use crate::languages::rust::lowering::annotations::create_type_part;
use crate::languages::rust::lowering::builtins::Builtin;
use crate::syntax::{Literal, Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{EventKind, Intrinsic};
use crate::util::paths::get_parent;

/// Returns the term of a `builtin` that has no other meaning than its operands.
fn create_builtin_term(interpreter: &mut Interpreter, builtin: Builtin, args: &Args, range: &SourceRange) -> Term {
    create_operation(builtin.into(), interpreter.reify_arguments(args, Reification::ReadOnly), range)
}

impl RustDialect {
    pub(super) fn eval_builtin(
        &self,
        interpreter: &mut Interpreter,
        builtin: Builtin,
        args: &Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let value = match (builtin, &args.positional[..]) {
            (Builtin::Equal, [left, right]) => results::test_equality(interpreter, left, right, range).into(),
            (Builtin::Succeeds, [value]) => results::test_success(interpreter, value, range).into(),
            (Builtin::Payload, [value]) => results::get_payload(interpreter, value, range),
            (Builtin::ErrorPayload, [value]) => results::get_error_payload(interpreter, value, range),
            (Builtin::HasVariant, [value, variant]) => test_variant(interpreter, value, variant, range),
            (Builtin::Timestamp, []) => Value::from_int(interpreter.get_timestamp() as usize, range),
            (Builtin::Fallible, [start, result]) => {
                self.create_fallible(interpreter, u32::try_from(start.as_int()?).ok()?, result, range)
            }
            (Builtin::Discard, [value]) => {
                match value.as_term() {
                    // The engine assumes that some calls, such as a method of a string, have no effect.
                    Some(call) if call.kind == TermKind::Call && !call.has_identity && range.contains(&call.range) => {
                        interpreter.record_event(call.clone(), EventKind::DiscardedCall);
                    }
                    Some(term) => self.record_unwrapped_step(interpreter, term),
                    None => {}
                }
                value.clone()
            }
            // The value may be an RAII guard, such as a lock, so it matters when it is dropped.
            (Builtin::Ignore, [value, is_retained]) => {
                if let Some(call) = value.as_term().filter(|it| it.contains_objects) {
                    interpreter.record_implicit_value(&format!("{:x}", call.hash), is_retained);
                }
                value.clone()
            }
            (Builtin::Borrow, [Value::Object(_) | Value::Function(_)]) => args.positional[0].clone(),
            (Builtin::Borrow, [value]) => match interpreter.reify_value(value) {
                term if term.contains_objects && value.as_term().is_some() => value.clone(),
                term => create_operation("variable", vec![term.clone()], &term.range)
                    .with_identity(interpreter.advance_clock())
                    .into(),
            },
            (Builtin::Detach, [Value::Term(term)]) if term.contains_objects => {
                Term::new_op(Intrinsic::ShallowCopy, vec![term.clone()], range.clone())
                    .with_identity(interpreter.advance_clock())
                    .into()
            }
            (Builtin::Detach, [value]) => value.clone(),
            (Builtin::Typed, [value, names @ ..]) => {
                let parts = Vec::from_iter(names.iter().filter_map(Value::as_string).map(|it| create_type_part(it)));
                let hash = interpreter.reify_detached(value).hash;
                interpreter.record_static_type(hash, &parts, range);
                value.clone()
            }
            (Builtin::Index, [collection, key]) => {
                let collection = interpreter.get_current_contents(collection);
                interpreter.get_item(&collection, key, range)
            }
            (Builtin::Repeat, [item, count])
                if let Some(count) =
                    count.as_int().and_then(|it| usize::try_from(it).ok()).filter(|it| *it <= MAX_UNROLLED_LENGTH) =>
            {
                let items = (0..count).map(|_| interpreter.copy_value(item)).collect();
                interpreter.create_list(SequenceKind::List, items, range)
            }
            (Builtin::Iterate, [iterable]) => eval_loop_items(interpreter, iterable),
            (Builtin::Dispatch, [candidates, method, ..]) => {
                self.dispatch_call(interpreter, candidates, method, args.clone().without_first(2), range)?
            }
            (Builtin::IncludeFile, [path])
                if let Some(content) = read_file(interpreter, get_parent(&range.source.path), path) =>
            {
                content
            }
            (Builtin::Tokens, _) => {
                create_operation(builtin.into(), interpreter.reify_arguments(args, Reification::Escaping), range).into()
            }
            (Builtin::Unparsed, [tokens]) => {
                let tokens = interpreter.reify_value(tokens);
                let term =
                    interpreter.record_event(create_operation(builtin.into(), vec![tokens], range), EventKind::Patch);
                interpreter.record_assertion(
                    &Term::new_op(Intrinsic::AssertionCall, vec![term.clone()], range.clone()),
                    range,
                );
                term.into()
            }
            (Builtin::Assert, [call]) => {
                let term = interpreter.reify_value(call);
                interpreter.record_assertion(&Term::new_op(Intrinsic::AssertionCall, vec![term], range.clone()), range);
                call.clone()
            }
            _ if self.run_statement(interpreter, builtin, args, range).is_some() => interpreter.create_null(range),
            _ => create_builtin_term(interpreter, builtin, args, range).into(),
        };
        Some(value)
    }

    /// Evaluates a `builtin` that has no result. Returns `None` for any other.
    fn run_statement(
        &self,
        interpreter: &mut Interpreter,
        builtin: Builtin,
        args: &Args,
        range: &SourceRange,
    ) -> Option<()> {
        match (builtin, &args.positional[..]) {
            (Builtin::Require, [condition]) => results::require_condition(interpreter, condition, range),
            (Builtin::Iteration, item) => self.record_iteration(interpreter, item.first(), range),
            (Builtin::Snapshot, [name, inline, subject @ ..]) => {
                snapshots::record_assertion(interpreter, name, inline, subject, range)
            }
            // A library such as quickcheck builds the argument with the trait methods of its type.
            (Builtin::ParameterType, [argument, parameter_type]) => {
                if argument.as_term().is_some_and(|it| it.is_op(Intrinsic::Parameter)) {
                    let operands = vec![interpreter.reify_value(parameter_type)];
                    interpreter
                        .record_event(create_operation(builtin.into(), operands, range), EventKind::DiscardedCall);
                }
            }
            (Builtin::Store, _) => {
                let operands = interpreter.reify_arguments(args, Reification::Escaping);
                interpreter.record_event(
                    Term::new_op(Intrinsic::Assignment, operands, range.clone()),
                    EventKind::DiscardedCall,
                );
            }
            (Builtin::Patch, [tokens]) => {
                let tokens = interpreter.reify_value(tokens);
                interpreter.record_patch(tokens, Vec::new(), range);
            }
            _ => return None,
        }
        Some(())
    }
}

/// Returns the condition that `value` has the variant or the struct type that a pattern names.
fn test_variant(interpreter: &mut Interpreter, value: &Value, variant: &Value, range: &SourceRange) -> Value {
    if variant.as_object().is_some() {
        return Value::from_literal(Literal::Bool(true), range);
    }
    let (value, variant) = (interpreter.reify_value(value), interpreter.reify_value(variant));
    let constructor = value.get_callee().unwrap_or(&value);
    let comparison = create_condition(Operator::Equal, vec![constructor.clone(), variant.clone()], range);
    match interpreter.eval_truthiness(&comparison.into()) {
        Ok(is_same) if constructor.as_qualified_name().is_some() => Value::from_literal(Literal::Bool(is_same), range),
        _ => create_operation(Builtin::HasVariant.into(), vec![value, variant], range).into(),
    }
}
