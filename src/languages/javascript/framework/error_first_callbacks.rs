//! Models `call(.., (error, result) => { ..; done() })` as an awaited call followed by the callback's body.

use super::kinds::DialectOperation;
use crate::interpreter::{Args, Closure, Interpreter, Value};
use crate::syntax::{ExprKind, Operator};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{Intrinsic, NameSet};

/// Functions that may invoke their callback at any time, or more than once.
static LISTENER_METHODS: NameSet =
    NameSet::new("on* use then catch set* add* subscribe* watch* listen* map flatMap filter findIndex reduce sort");

/// Returns `true` if `callback` has one or two parameters, and the first is named like an error.
fn is_error_first_callback(callback: &Closure) -> bool {
    let ([first_param] | [first_param, _]) = &callback.function.params[..] else { return false };
    let ExprKind::Name(name) = &first_param.target.kind else { return false };
    ["", "e", "er", "err", "error"].contains(&name.trim_start_matches('_'))
}

/// Evaluates a call to `name` if the last of `args` is an error-first callback. `invoke` performs the call itself.
pub fn eval_call(
    interpreter: &mut Interpreter,
    name: &str,
    args: &Args,
    range: &SourceRange,
    invoke: impl FnOnce(&mut Interpreter, Args) -> Value,
) -> Option<Value> {
    let callback = args.positional.last()?;
    let callback_range = callback
        .as_function()
        .filter(|it| !LISTENER_METHODS.contains(name) && is_error_first_callback(it))?
        .get_range();
    let mut call_args = args.clone();
    *call_args.positional.last_mut()? = Term::new_op(Intrinsic::CompletionCallback, Vec::new(), callback_range).into();
    let result = invoke(interpreter, call_args);
    let result = interpreter.await_value(result);
    let error = Term::new_op(DialectOperation::CallbackError, vec![interpreter.reify_value(&result)], range.clone());
    let start_index = interpreter.get_assertion_count();
    interpreter.call_value(callback, Args::from_positional([error.into(), result.clone()]), range);
    // Statements that follow the call run before the callback does.
    if !range.is_at_block_end() {
        interpreter.defer_assertions(start_index);
    }
    Some(result)
}

/// Rewrites an `assertion` that the callback received no error as the claim that the call does not throw.
pub fn normalize_condition(assertion: &Term) -> Option<Term> {
    let [error, rest @ ..] = [Operator::Not, Operator::CoercingEqual, Operator::Equal]
        .into_iter()
        .find_map(|op| assertion.match_operator(op))?
    else {
        return None;
    };
    let [call] = error.match_operator(DialectOperation::CallbackError).filter(|_| rest.iter().all(Term::is_nullish))?
    else {
        return None;
    };
    Some(Term::new_op(Intrinsic::DoesNotThrow, vec![call.clone()], assertion.range.clone()))
}
