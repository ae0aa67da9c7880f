//! Models the chains of AssertJ and Truth.

use super::checks::create_check;
use super::exceptions::{assert_does_not_throw, assert_throws, create_raises_term, run_code, run_throwing_code};
use super::{FrameworkKind, MethodCall, create_reference, library, record_framework_effect};
use crate::interpreter::{Args, FrameworkValue, Interpreter, Reification, Value};
use crate::syntax::{Name, Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{GuardKind, Intrinsic, NameSet};

static DESCRIPTION_METHODS: NameSet = NameSet::new("as describedAs withFailMessage overridingErrorMessage");
/// The checks after which a chain continues on the same subject. Any other method may change the subject or the
/// comparison.
static CHECK_NAMES: NameSet = NameSet::new(
    "is* has* contains* does* starts* ends* matches satisfies* all* any* none* withMessage* withCause* withNoCause",
);
/// The library methods that assert when they are called on a symbolic object.
static ASSERTING_METHODS: NameSet = NameSet::new("assert* andExpect* expect* statusCode verify* should* untilAsserted");
/// The methods that change how their chain compares.
static CONFIGURING_METHODS: NameSet = NameSet::new("using* with* ignoring*");
/// The label of an `assertThatThrownBy` chain until it checks the exception. `isInstanceOf` then replaces `Throwable`.
const THROWN_LABEL: &str = "thrown";
/// The label of a chain that Truth starts, in which `containsExactly` ignores the order.
pub const TRUTH: &str = "Truth";

/// Creates a chain on `actual`. `library` is the class that starts it.
pub fn create_subject(library: &str, actual: Value, range: &SourceRange) -> Value {
    Value::new_framework_value(FrameworkKind::Subject, library, Args::from_positional([actual]), range)
}

/// Creates a collector whose assertions are suppressed until its `assertAll` is called.
pub fn create_soft_assertions(interpreter: &mut Interpreter, range: &SourceRange) -> Value {
    let guard = Term::new_op(
        GuardKind::ExceptionSuppressed,
        vec![Term::new_int(interpreter.advance_clock().into(), range.clone())],
        range.clone(),
    );
    let guard_count = Value::from_int(interpreter.get_active_guards().len(), range);
    Value::new_framework_value(
        FrameworkKind::SoftAssertions,
        "",
        Args::from_positional([guard.into(), guard_count]),
        range,
    )
}

/// Evaluates the method `name` of the class `library` if it starts a chain.
pub fn start_chain(
    interpreter: &mut Interpreter,
    (library, name): (&str, &str),
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let expect_class =
        |class| Value::new_framework_value(FrameworkKind::ExpectedException, "", Args::from_positional([class]), range);
    Some(match (name, &args.positional[..]) {
        ("assertThat" | "assertThatCode" | "assertThatObject" | "assertThatList", [actual]) => {
            create_subject(library, actual.clone(), range)
        }
        ("assertThatThrownBy", [code, ..]) => create_thrown_subject(interpreter, code, range),
        ("assertThatExceptionOfType", [class]) => expect_class(class.clone()),
        (_, []) => expect_class(create_reference(
            name.strip_prefix("assertThat").filter(|it| it.ends_with("Exception"))?,
            range,
        )),
        _ => return None,
    })
}

fn create_thrown_subject(interpreter: &mut Interpreter, code: &Value, range: &SourceRange) -> Value {
    let call = run_throwing_code(interpreter, code, range);
    interpreter.record_assertion(
        &create_raises_term(call.clone(), Term::new_reference("Throwable", range.clone()), range),
        range,
    );
    let error = Term::new_op(Intrinsic::ThrownError, vec![call], range.clone());
    Value::new_framework_value(FrameworkKind::Subject, THROWN_LABEL, Args::from_positional([error.into()]), range)
}

/// Evaluates the method `name` of a framework value.
pub fn call_method(
    interpreter: &mut Interpreter,
    receiver: &Value,
    name: &Name,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let Value::Framework(chain) = receiver else { return None };
    let kind = chain.kind.downcast()?;
    if !matches!(kind, FrameworkKind::Subject | FrameworkKind::ExpectedException | FrameworkKind::SoftAssertions) {
        return None;
    }
    if DESCRIPTION_METHODS.contains(name) {
        // The clone retains the arguments, which only describe a failure.
        let mut described = (**chain).clone();
        described.args.named.extend(args.positional.iter().map(|it| (Name::new_static("<description>"), it.clone())));
        return Some(described.into());
    }
    let assertion_count = interpreter.get_assertion_count();
    let result = match (kind, name.as_str(), &chain.args.positional[..], &args.positional[..]) {
        (FrameworkKind::Subject, ..) => continue_chain(interpreter, chain, name, args, range)?,
        (FrameworkKind::ExpectedException, "isThrownBy", [class], [code])
            if class.as_qualified_name().is_some_and(|it| it == "NoException") =>
        {
            assert_does_not_throw(interpreter, code, range)
        }
        (FrameworkKind::ExpectedException, "isThrownBy", [class], [code]) => {
            create_subject("", assert_throws(interpreter, class, code, range).into(), range)
        }
        (FrameworkKind::SoftAssertions, "assertAll", state, []) => {
            if let [Value::Term(guard), guard_count] = state
                && guard_count.as_int() == Some(interpreter.get_active_guards().len() as i128)
            {
                interpreter.remove_guard(0, guard);
            }
            return Some(interpreter.create_null(range));
        }
        (FrameworkKind::SoftAssertions, "that", _, [actual]) => create_subject(TRUTH, actual.clone(), range),
        (FrameworkKind::SoftAssertions, "then", _, [actual]) => create_subject("", actual.clone(), range),
        (FrameworkKind::SoftAssertions, ..) => start_chain(interpreter, ("", name), args, range)?,
        _ => return None,
    };
    let guard = if kind == FrameworkKind::SoftAssertions {
        chain.args.get_positional(0)
    } else {
        chain.args.get_named("<guard>")
    };
    let (Some(Value::Term(guard)), Value::Framework(next)) = (guard, &result) else { return Some(result) };
    interpreter.guard_assertions(assertion_count, guard);
    let mut next = (**next).clone();
    next.args.named.push((Name::new_static("<guard>"), guard.clone().into()));
    Some(next.into())
}

/// Records the check `name` of `chain`, and returns the chain that follows it.
fn continue_chain(
    interpreter: &mut Interpreter,
    chain: &FrameworkValue,
    name: &Name,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let (actual, library) = (chain.args.get_positional(0)?, if chain.has_segment(TRUTH) { TRUTH } else { "" });
    let continue_with = |subject: Value| Some(create_subject(library, subject, range));
    let call_actual = |interpreter: &mut Interpreter, name: &str, args: &[Value]| {
        let args = Args::from_positional(args.to_vec());
        library::call_method(interpreter, actual, &MethodCall { name: &name.into(), args, callee_range: range, range })
    };
    let check = |interpreter: &mut Interpreter, name: &str, values: &[&Value]| {
        let operands = Vec::from_iter(values.iter().map(|it| interpreter.reify_value(it)));
        interpreter.record_assertion(&create_check(name, operands, range), range);
    };
    if chain.has_segment(THROWN_LABEL) && matches!(name.as_str(), "isInstanceOf" | "isExactlyInstanceOf") {
        interpreter.pop_assertion_if(Intrinsic::Raises);
    }
    // In Truth's `isWithin(0.1).of(2.0)`, `of` needs the previous operand, which the chain stores after the subject.
    let store_operand = |operand: &Value| {
        let state = Args::from_positional([actual.clone(), operand.clone()]);
        Some(Value::new_framework_value(FrameworkKind::Subject, library, state, range))
    };
    let is_symbolic = actual.as_term().is_some();
    match (name.as_str(), &args.positional[..], chain.args.get_positional(1)) {
        ("doesNotThrowAnyException", [], _) if actual.as_function().is_some() => {
            return continue_with(assert_does_not_throw(interpreter, actual, range));
        }
        _ if actual.as_function().is_some() => {
            let thrown = create_thrown_subject(interpreter, actual, range);
            return call_method(interpreter, &thrown, name, args, range);
        }
        ("hasMessageThat" | "message", [], _) => return continue_with(call_actual(interpreter, "getMessage", &[])),
        ("hasCauseThat" | "cause" | "getCause", [], _) => {
            return continue_with(call_actual(interpreter, "getCause", &[]));
        }
        ("first", [], _) | ("element", [_], _) | ("singleElement", [], _) if is_symbolic => {
            if name == "singleElement" {
                check(interpreter, "hasSize", &[actual, &Value::from_int(1, range)]);
            }
            let index = args.get_positional(0).cloned().unwrap_or_else(|| Value::from_int(0, range));
            return continue_with(call_actual(interpreter, "get", &[index]));
        }
        ("get", [], _) if is_symbolic => {
            check(interpreter, "isPresent", &[actual]);
            return continue_with(call_actual(interpreter, "get", &[]));
        }
        ("size", [], _) => return continue_with(call_actual(interpreter, "size", &[])),
        ("returns", [expected, getter @ Value::Function(_)], _) => {
            let value = interpreter.call_value(getter, Args::from_positional([actual.clone()]), range);
            check(interpreter, "isEqualTo", &[&value, expected]);
        }
        ("extracting", [function @ Value::Function(_)], _) if is_symbolic => {
            return continue_with(interpreter.call_value(function, Args::from_positional([actual.clone()]), range));
        }
        ("satisfies", consumers, _) if consumers.iter().all(|it| it.as_function().is_some()) => {
            for consumer in consumers {
                run_code(interpreter, consumer, Args::from_positional([actual.clone()]), range);
            }
        }
        ("allSatisfy", [Value::Function(action)], _) if action.function.params.len() == 1 => {
            call_actual(interpreter, "forEach", &args.positional);
        }
        ("isExactlyInstanceOf", [class], _) => {
            check(interpreter, "isInstanceOf", &[actual, class]);
            check(interpreter, name, &[actual, class]);
        }
        ("hasValue", [expected], _) if is_symbolic => {
            check(interpreter, "isPresent", &[actual]);
            let value = call_actual(interpreter, "get", &[]);
            check(interpreter, "isEqualTo", &[&value, expected]);
        }
        ("containsEntry", [key, expected], _) => {
            if expected.is_nullish() {
                check(interpreter, "containsKey", &[actual, key]);
            }
            let value = call_actual(interpreter, "get", std::slice::from_ref(key));
            check(interpreter, "isEqualTo", &[&value, expected]);
        }
        ("isWithin", [tolerance], None) => return store_operand(tolerance),
        ("of", [expected], Some(tolerance)) => check(interpreter, "isWithin", &[actual, expected, tolerance]),
        ("containsExactly", items, _) if library == TRUTH => {
            let expected = interpreter.create_list(SequenceKind::List, items.to_vec(), range);
            check(interpreter, "containsExactlyInAnyOrderElementsOf", &[actual, &expected]);
            return store_operand(&expected);
        }
        ("containsExactlyElementsIn", [expected], _) => {
            check(interpreter, "containsExactlyInAnyOrderElementsOf", &[actual, expected]);
            return store_operand(expected);
        }
        ("inOrder", [], Some(expected)) => {
            interpreter.pop_assertion_if(Operator::SameItems);
            check(interpreter, "isEqualTo", &[actual, expected]);
        }
        _ => {
            let subject = interpreter.reify_value(actual);
            let operands = [vec![subject], interpreter.reify_arguments(args, Reification::ReadOnly)].concat();
            let condition = create_check(name, operands, range);
            interpreter.record_assertion(&condition, range);
            let is_statement = range.source.text.get(range.end as usize..)?.trim_start().starts_with(';');
            if is_statement && CONFIGURING_METHODS.contains(name) && !CHECK_NAMES.contains(name) {
                // A variable may still hold the chain, which this call mutates.
                record_framework_effect(interpreter, condition.clone(), range);
            }
            let needs_completion = name.ends_with("That") || name.ends_with("Within") || name.contains("AtLeast");
            if !CHECK_NAMES.contains(name) || (needs_completion && name != "isAtLeast") {
                return continue_with(condition.into());
            }
        }
    }
    continue_with(actual.clone())
}

/// Evaluates a method of the symbolic object `receiver` if it belongs to a library and its name implies a check.
pub fn call_symbolic_method(interpreter: &mut Interpreter, receiver: &Term, call: &MethodCall) -> Option<Value> {
    let MethodCall { name, args, callee_range, range } = call;
    let root = receiver.get_root();
    let is_library_object =
        receiver.as_qualified_name().is_none() && root.as_qualified_name().is_none_or(|it| it.split_module().is_none());
    if !ASSERTING_METHODS.contains(name) || !is_library_object {
        return None;
    }
    if let Some(chain) = start_chain(interpreter, ("", name), args, range) {
        return Some(chain);
    }
    let callee = Term::new(TermKind::Member((*name).clone()), vec![receiver.clone()], (*callee_range).clone());
    let result = interpreter.call_external(&callee.into(), args, range);
    let term = interpreter.reify_value(&result);
    interpreter.record_assertion(&Term::new_op(Intrinsic::AssertionCall, vec![term], (*range).clone()), range);
    let is_verification = matches!(name.as_str(), "verify" | "should");
    Some(if is_verification {
        Value::new_framework_value(FrameworkKind::Verification, "", Args::from_positional([result]), range)
    } else {
        result
    })
}
