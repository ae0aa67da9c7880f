//! Evaluates `defer`, `panic` and `recover`.

use super::GoDialect;
use crate::interpreter::{Args, Interpreter, Value};
use crate::languages::go::syntax::builtins::NIL;
use crate::syntax::{Literal, Operator};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{EventKind, GuardKind, Guards, Intrinsic};

pub struct DeferredCall {
    function: Value,
    args: Args,
    /// The conditions under which the call was deferred.
    guards: Guards,
    range: SourceRange,
}

pub struct DeferringFrame {
    calls: Vec<DeferredCall>,
    /// The number of assertions that precede the function.
    assertion_count: usize,
    start_time: u32,
    /// Once the body has run: its last computed term, which is assumed to be the one that panics.
    last_term: Option<Term>,
}

impl DeferredCall {
    pub fn new(interpreter: &mut Interpreter, function: &Value, args: Args, range: &SourceRange) -> Self {
        Self { function: function.clone(), args, guards: interpreter.get_active_guards(), range: range.clone() }
    }
}

/// Makes `calls` in reverse order.
pub fn run_deferred_calls(interpreter: &mut Interpreter, calls: Vec<DeferredCall>) {
    for DeferredCall { function, args, guards, range } in calls.into_iter().rev() {
        let active_guards = interpreter.get_active_guards();
        let guards =
            guards.iter().filter(|guard| active_guards.iter().all(|it| it.hash != guard.hash)).cloned().collect();
        interpreter.run_with_guard(&Term::new_op(Operator::And, guards, range.clone()), |it| {
            call_as_statement(it, &function, args, &range)
        });
    }
}

pub fn call_as_statement(interpreter: &mut Interpreter, function: &Value, args: Args, range: &SourceRange) {
    let start_time = interpreter.get_timestamp();
    let result = interpreter.call_value(function, args, range);
    interpreter.discard_result(&result, start_time);
}

/// Evaluates `panic(value)`. It fails the test unless production code or a deferred call may recover.
pub fn eval_panic(interpreter: &mut Interpreter, value: &Value, range: &SourceRange) {
    if interpreter.get_active_guards().iter().any(|guard| guard.is_op(GuardKind::CallbackInvoked)) {
        let raise = Term::new_op(Intrinsic::Raise, vec![interpreter.reify_value(value)], range.clone());
        interpreter.record_event(raise, EventKind::DiscardedCall);
    } else {
        interpreter.record_failure(range);
    }
}

/// Returns the assertion that `call` panics, with `value` if that is given.
pub fn create_panic_assertion(call: Term, value: Option<Term>, range: &SourceRange) -> Term {
    let (class, absent) =
        (Term::new_reference("panic", range.clone()), Term::new_literal(Literal::Null, range.clone()));
    Term::new_op(Intrinsic::Raises, vec![call, class, value.unwrap_or(absent.clone()), absent], range.clone())
}

/// Returns the assertion of a panic if `condition` is `recover() != nil`.
pub fn normalize_panic_check(condition: &Term) -> Option<Term> {
    let operands = condition.match_operator(Operator::Not)?.first()?.match_operator(Operator::Equal)?;
    let call = operands.iter().find_map(|it| it.match_operator(Intrinsic::ThrownError))?.first()?;
    let is_nil_check = operands.iter().any(|it| it.as_literal() == Some(&NIL));
    is_nil_check.then(|| create_panic_assertion(call.clone(), None, &condition.range))
}

impl GoDialect {
    pub(super) fn defer_call(&self, interpreter: &mut Interpreter, function: &Value, args: Args, range: &SourceRange) {
        if let Some(frame) = self.state.borrow_mut().deferring_frames.last_mut() {
            frame.calls.push(DeferredCall::new(interpreter, function, args, range));
        }
    }

    pub(super) fn run_deferring(&self, interpreter: &mut Interpreter, body: &Value, range: &SourceRange) -> Value {
        let (assertion_count, start_time) = (interpreter.get_assertion_count(), interpreter.get_timestamp());
        let frame = DeferringFrame { calls: Vec::new(), assertion_count, start_time, last_term: None };
        self.state.borrow_mut().deferring_frames.push(frame);
        let (result, last_term) =
            interpreter.run_expecting_exception(None, range, |it| it.call_value(body, Args::default(), range));
        let calls = self.state.borrow_mut().deferring_frames.last_mut().map(|frame| {
            frame.last_term = Some(last_term);
            std::mem::take(&mut frame.calls)
        });
        run_deferred_calls(interpreter, calls.unwrap_or_default());
        self.state.borrow_mut().deferring_frames.pop();
        result
    }

    /// Evaluates `recover()`, after which a panic skips the assertions of the function without failing the test.
    pub(super) fn eval_recover(&self, interpreter: &mut Interpreter, range: &SourceRange) -> Option<Value> {
        let state = self.state.borrow();
        let (frame, last_term) =
            state.deferring_frames.iter().rev().find_map(|frame| Some((frame, frame.last_term.clone()?)))?;
        interpreter.record_catch_all_handler(frame.start_time, frame.assertion_count, range);
        Some(Term::new_op(Intrinsic::ThrownError, vec![last_term], range.clone()).into())
    }
}
