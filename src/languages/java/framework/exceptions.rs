//! Runs the code that a test passes to an assertion, and records whether it must throw.

use crate::interpreter::{Args, Interpreter, Value};
use crate::syntax::Literal;
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

/// Runs `code`, which is expected to throw, and returns the call that throws.
pub fn run_throwing_code(interpreter: &mut Interpreter, code: &Value, range: &SourceRange) -> Term {
    let throwable = Term::new_reference("Throwable", range.clone());
    let (result, call) =
        interpreter.run_expecting_exception(Some(&throwable), range, |it| it.call_value(code, Args::default(), range));
    if call.is_nullish() { interpreter.reify_value(&result) } else { call }
}

/// Asserts that `code` throws an instance of `class`, and returns the exception.
pub fn assert_throws(interpreter: &mut Interpreter, class: &Value, code: &Value, range: &SourceRange) -> Term {
    let (class, call) = (interpreter.reify_value(class), run_throwing_code(interpreter, code, range));
    interpreter.record_assertion(&create_raises_term(call.clone(), class, range), range);
    Term::new_op(Intrinsic::ThrownError, vec![call], range.clone())
}

/// Runs `code` as a statement of the test.
pub fn run_code(interpreter: &mut Interpreter, code: &Value, args: Args, range: &SourceRange) -> Value {
    let start_time = interpreter.get_timestamp();
    let result = interpreter.call_value(code, args, range);
    interpreter.discard_result(&result, start_time);
    result
}

pub fn assert_does_not_throw(interpreter: &mut Interpreter, code: &Value, range: &SourceRange) -> Value {
    let (result, call) =
        interpreter.run_expecting_exception(None, range, |it| run_code(it, code, Args::default(), range));
    interpreter.record_assertion(&Term::new_op(Intrinsic::DoesNotThrow, vec![call], range.clone()), range);
    result
}

pub fn create_raises_term(call: Term, class: Term, range: &SourceRange) -> Term {
    let wildcard = Term::new_literal(Literal::Null, range.clone());
    Term::new_op(Intrinsic::Raises, vec![call, class, wildcard.clone(), wildcard], range.clone())
}
