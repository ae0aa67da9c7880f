//! Models `Option` and `Result`, so that `unwrap`, `?`, `is_ok`, patterns and comparisons make the same claims.

use strum::{EnumString, IntoStaticStr};

use super::{RustDialect, create_operation, match_operation};
use crate::interpreter::{Args, Interpreter, Value, ValueKind, create_condition};
use crate::syntax::{Literal, Operator};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{CallEffects, EventKind, GuardKind, Intrinsic, NameSet, Trace};

const SUCCEEDS: &str = "succeeds";
const PAYLOAD_SUCCEEDS: &str = "payload succeeds";
const PAYLOAD: &str = "unwrap";
const ERROR_PAYLOAD: &str = "unwrap_err";
/// `result.err()`, which succeeds if `result` fails.
const ERR_CALL: &str = "err";
/// The named argument of a `Wrapper::Fallible` that holds its end timestamp. Terms omit it.
const END_KEY: &str = "<end>";

/// Calls whose failure says nothing about production code.
static INFRASTRUCTURE_CALLS: NameSet = NameSet::new("std#fs.* std#env.* tokio#fs.* tokio#runtime.* tempfile#* .lock");

/// Each variant holds one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum Wrapper {
    Some,
    Ok,
    Err,
    /// The result of test code that uses `?`. The assertions of that code count only if the caller unwraps it.
    Fallible,
}

impl ValueKind for Wrapper {}

impl Wrapper {
    pub fn wrap(self, value: Value, range: &SourceRange) -> Value {
        Value::new_framework_value(self, "", Args::from_positional([value]), range)
    }
}

fn match_wrapper(value: &Value) -> Option<(Wrapper, Value)> {
    match value {
        Value::Framework(it) => Some((it.kind.downcast()?, it.args.get_positional(0)?.clone())),
        Value::Term(term) => {
            Some((term.kind.get_spelling()?.trim_end().parse().ok()?, term.args.first()?.clone().into()))
        }
        _ => None,
    }
}

fn is_none(value: &Value) -> bool {
    value.as_qualified_name().is_some_and(|name| name == "None")
}

/// Returns the condition that `value` is a `Some` or an `Ok`.
pub fn test_success(interpreter: &mut Interpreter, value: &Value, range: &SourceRange) -> Term {
    let create_constant = |is_true| Term::new_literal(Literal::Bool(is_true), range.clone());
    match match_wrapper(value) {
        Some((Wrapper::Some | Wrapper::Ok, _)) => return create_constant(true),
        Some((Wrapper::Err, _)) => return create_constant(false),
        _ if is_none(value) => return create_constant(false),
        _ => {}
    }
    let term = interpreter.reify_value(value);
    if let Some(result) = match_operation(&term, ERR_CALL) {
        return test_success(interpreter, &result.clone().into(), range).negate();
    }
    interpreter.consume_fuel(1);
    if let Some([condition, then, otherwise]) =
        term.match_operator(Intrinsic::Conditional).filter(|_| !interpreter.is_fuel_exhausted())
    {
        let [then, otherwise] = [then, otherwise].map(|arm| test_success(interpreter, &arm.clone().into(), range));
        let conjoin = |first: Term, second: &Term| match second.as_literal() {
            Some(Literal::Bool(true)) => first,
            _ => Term::new_op(Operator::And, vec![first, second.clone()], range.clone()),
        };
        match (then.as_literal(), otherwise.as_literal()) {
            (Some(first), Some(second)) if first == second => return then,
            (Some(Literal::Bool(false)), _) => return conjoin(condition.negate(), &otherwise),
            (_, Some(Literal::Bool(false))) => return conjoin(condition.clone(), &then),
            _ => {}
        }
    }
    // Without its own operation, `result.unwrap().is_none()` would be an equivalent form of `result.is_err()`.
    match match_operation(&term, PAYLOAD) {
        Some(result) => create_operation(PAYLOAD_SUCCEEDS, vec![result.clone()], range),
        None => create_operation(SUCCEEDS, vec![term], range),
    }
}

/// Returns what `value` holds if it is a `Some` or an `Ok`.
pub fn get_payload(interpreter: &mut Interpreter, value: &Value, range: &SourceRange) -> Value {
    match match_wrapper(value) {
        Some((Wrapper::Some | Wrapper::Ok, payload)) => payload,
        Some((Wrapper::Fallible, result)) => get_payload(interpreter, &result, range),
        _ => {
            let term = interpreter.reify_value(value);
            let (name, operand) =
                match_operation(&term, ERR_CALL).map_or((PAYLOAD, &term), |result| (ERROR_PAYLOAD, result));
            create_operation(name, vec![operand.clone()], range).into()
        }
    }
}

pub fn get_error_payload(interpreter: &mut Interpreter, value: &Value, range: &SourceRange) -> Value {
    match match_wrapper(value) {
        Some((Wrapper::Err, payload)) => payload,
        _ => create_operation(ERROR_PAYLOAD, vec![interpreter.reify_value(value)], range).into(),
    }
}

/// Evaluates `left == right`. A comparison with a known variant is a test of the variant and one of its payload.
pub fn test_equality(interpreter: &mut Interpreter, left: &Value, right: &Value, range: &SourceRange) -> Term {
    let get_variant = |value: &Value| match_wrapper(value).filter(|(wrapper, _)| *wrapper != Wrapper::Fallible);
    let is_known = |value: &Value| is_none(value) || get_variant(value).is_some();
    let (actual, expected) = match (get_variant(left), get_variant(right)) {
        (Some((first, left)), Some((second, right))) if first == second => {
            return test_equality(interpreter, &left, &right, range);
        }
        _ if is_known(left) == is_known(right) => {
            let operands = vec![interpreter.reify_value(left), interpreter.reify_value(right)];
            return match is_known(left) && is_none(left) != is_none(right) {
                true => Term::new_literal(Literal::Bool(false), range.clone()).with_provenance(operands),
                false => create_condition(Operator::Equal, operands, range),
            };
        }
        _ if is_known(left) => (right, left),
        _ => (left, right),
    };
    // A changed variant is reported where it is written.
    let variant_range = interpreter.get_value_range(expected);
    let succeeds = test_success(interpreter, actual, &variant_range);
    let (has_variant, actual, expected) = match get_variant(expected) {
        None => return succeeds.negate(),
        Some((Wrapper::Err, expected)) => (succeeds.negate(), get_error_payload(interpreter, actual, range), expected),
        Some((_, expected)) => (succeeds, get_payload(interpreter, actual, range), expected),
    };
    if expected.is_nullish() {
        return has_variant;
    }
    Term::new_op(Operator::And, vec![has_variant, test_equality(interpreter, &actual, &expected, range)], range.clone())
}

/// Asserts `condition`, unless it is constant and true, or the condition of an enclosing branch.
pub fn require_condition(interpreter: &mut Interpreter, condition: &Value, range: &SourceRange) {
    let guards = interpreter.get_active_guards();
    let is_guard = guards.iter().any(|guard| condition.is_identical(&guard.clone().into()));
    if !is_guard && !matches!(interpreter.eval_truthiness(condition), Ok(true)) {
        interpreter.assert_truthy(condition, range);
    }
}

impl RustDialect {
    /// Makes `call().unwrap();` a step if it may change state. Otherwise an asserted call is not a step.
    pub(super) fn record_unwrapped_step(&self, interpreter: &mut Interpreter, discarded: &Term) {
        let Some(call) = match_operation(discarded, PAYLOAD).filter(|call| call.has_identity) else { return };
        let effects = CallEffects::MUTATES | CallEffects::CONFIGURES | CallEffects::PERSISTS | CallEffects::PERFORMS_IO;
        if call.has_effect(effects) && !call.args[0].contains_objects {
            interpreter.record_event(discarded.clone(), EventKind::DiscardedCall);
        } else if !call.find_child_objects().is_empty() {
            self.checked_steps.borrow_mut().push(call.time);
        }
    }

    /// After the test: marks `checked_steps` as steps in `trace`, and suppresses the assertions of `ignored_results`.
    pub(super) fn finish_results(&self, trace: &mut Trace) {
        for time in self.checked_steps.take() {
            if let Ok(index) = trace.events.binary_search_by_key(&time, |event| event.term.time) {
                let event = &mut trace.events[index];
                (event.term, event.kind) =
                    (event.term.clone().with_effects(CallEffects::CHECKED_STEP), EventKind::DiscardedCall);
            }
        }
        for (start_time, end_time) in self.ignored_results.take() {
            let assertions = trace.assertions.iter_mut().filter(|it| it.time > start_time && it.time < end_time);
            assertions.for_each(|it| {
                it.add_guard(&Term::new_op(GuardKind::ExceptionSuppressed, Vec::new(), it.range.clone()))
            });
        }
    }

    /// Evaluates a method of `Option` or `Result`.
    pub(super) fn call_result_method(
        &self,
        interpreter: &mut Interpreter,
        name: &str,
        receiver: &Value,
        range: &SourceRange,
    ) -> Option<Value> {
        Some(match name {
            "unwrap" | "expect" => self.unwrap_value(interpreter, receiver, range),
            "unwrap_err" | "expect_err" => {
                let fails = test_success(interpreter, receiver, range).negate();
                require_condition(interpreter, &fails.into(), range);
                get_error_payload(interpreter, receiver, range)
            }
            "is_ok" | "is_some" => test_success(interpreter, receiver, range).into(),
            "is_err" | "is_none" => test_success(interpreter, receiver, range).negate().into(),
            "ok" => match match_wrapper(receiver) {
                Some((Wrapper::Ok, payload)) => Wrapper::Some.wrap(payload, range),
                Some((Wrapper::Err, _)) => Term::new_reference("None", range.clone()).into(),
                _ => receiver.clone(),
            },
            "err" => create_operation(ERR_CALL, vec![interpreter.reify_value(receiver)], range).into(),
            _ => return None,
        })
    }

    pub(super) fn unwrap_value(&self, interpreter: &mut Interpreter, value: &Value, range: &SourceRange) -> Value {
        if let Some(fallible) = value.as_framework_value(Wrapper::Fallible) {
            let end_time = fallible.args.get_named(END_KEY).and_then(Value::as_int);
            self.ignored_results.borrow_mut().retain(|(_, end)| Some(i128::from(*end)) != end_time);
            return self.unwrap_value(interpreter, &fallible.args.positional[0], range);
        }
        if value.as_term().and_then(Term::get_callee).is_some_and(|callee| INFRASTRUCTURE_CALLS.matches_term(callee)) {
            return value.clone();
        }
        let succeeds = test_success(interpreter, value, range);
        require_condition(interpreter, &succeeds.into(), range);
        get_payload(interpreter, value, range)
    }

    /// Wraps the `result` of a body that started at `start_time` and uses `?`.
    pub(super) fn create_fallible(
        &self,
        interpreter: &mut Interpreter,
        start_time: u32,
        result: &Value,
        range: &SourceRange,
    ) -> Value {
        let end_time = interpreter.advance_clock();
        self.ignored_results.borrow_mut().push((start_time, end_time));
        let args = Args {
            positional: vec![result.clone()],
            named: vec![(END_KEY.into(), Value::from_int(end_time as usize, range))],
        };
        Value::new_framework_value(Wrapper::Fallible, "", args, range)
    }
}
