//! Models the assertions of testify. A name may have the prefix `Not`, and the suffix `f` for a formatted message.

use super::conditions::{PASSED, create_boolean, negate_condition, test_equality, test_error_is};
use super::deferred_calls::{call_as_statement, create_panic_assertion};
use super::library::get_length;
use super::{call_external, create_logging_result, create_nil, create_operation};
use crate::interpreter::{
    Args, AssertionTable, DataFormat, Interpreter, LibraryCall, Reification, Value, create_condition, lookup_by_name,
};
use crate::syntax::Operator;
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

/// The assertions that apply an operator to their operands. Each operand occurs once in a template.
const TEMPLATES: AssertionTable = AssertionTable(&[
    ("EqualValues", "(loose $1 $0)"),
    ("InDelta", "(within $1 $0 $2)"),
    ("Contains", "(includes $0 $1)"),
    ("ElementsMatch", "(same-items $0 $1)"),
    ("Greater", "(> $0 $1)"),
    ("GreaterOrEqual", "(>= $0 $1)"),
    ("Less", "(< $0 $1)"),
    ("LessOrEqual", "(<= $0 $1)"),
    ("Positive", "(> $0 0)"),
    ("Negative", "(< $0 0)"),
    ("Zero", "(== $0 0)"),
]);

/// Returns the condition of an assertion. It gets the operands as arguments, without the test and the message.
type Handler = fn(&mut Interpreter, &LibraryCall) -> Term;

/// The other assertions, each with its number of operands. Further arguments are the failure message.
const HANDLERS: &[(&str, (usize, Handler))] = &[
    (
        "Equal Exactly",
        (2, |it, call| test_equality(it, &call.args.positional[1], &call.args.positional[0], call.range)),
    ),
    (
        "True False",
        (1, |it, call| {
            test_equality(
                it,
                &call.args.positional[0],
                &create_boolean(call.name == "True", call.range).into(),
                call.range,
            )
        }),
    ),
    ("Nil NoError", (1, test_nil)),
    ("Error", (1, |it, call| negate_condition(&test_nil(it, call)))),
    ("ErrorIs", (2, |it, call| test_error_is(it, &call.args.positional[0], &call.args.positional[1], call.range))),
    ("ErrorAs", (2, test_error_type)),
    ("EqualError ErrorContains", (2, test_error_message)),
    ("Len", (2, test_length)),
    ("Empty", (1, test_length)),
    ("Regexp", (2, test_pattern)),
    ("JSONEq", (2, |it, call| compare_documents(it, call, DataFormat::Json))),
    ("YAMLEq", (2, |it, call| compare_documents(it, call, DataFormat::Yaml))),
    ("Panics", (1, test_panic)),
    ("PanicsWithValue PanicsWithError", (2, test_panic)),
    (
        "NotPanics",
        (1, |interpreter, call| {
            let run =
                |it: &mut Interpreter| call_as_statement(it, &call.args.positional[0], Args::default(), call.range);
            let ((), last_call) = interpreter.run_expecting_exception(None, call.range, run);
            Term::new_op(Intrinsic::DoesNotThrow, vec![last_call], call.range.clone())
        }),
    ),
    // The other operands are a timeout and a polling interval.
    (
        "Eventually EventuallyWithT",
        (3, |it, call| create_operation(call.name, vec![it.reify_value(&call.args.positional[0])], call.range)),
    ),
    (
        "FileExists NoFileExists DirExists NoDirExists IsIncreasing IsDecreasing IsNonIncreasing IsNonDecreasing Condition",
        (1, keep_operands),
    ),
    ("Same Subset IsType IsNotType Implements EqualExportedValues", (2, keep_operands)),
    ("InEpsilon InEpsilonSlice InDeltaSlice InDeltaMapValues WithinDuration WithinRange Never", (3, keep_operands)),
];

/// Returns a condition that only an assertion with the same name and operands matches.
fn keep_operands(interpreter: &mut Interpreter, call: &LibraryCall) -> Term {
    create_operation(call.name, interpreter.reify_arguments(call.args, Reification::ReadOnly), call.range)
}

fn apply_template(interpreter: &mut Interpreter, call: &LibraryCall) -> Term {
    let operands = interpreter.reify_arguments(call.args, Reification::ReadOnly);
    let condition = TEMPLATES
        .find_template(call.name)
        .and_then(|it| AssertionTable::instantiate_template(it, &operands, call.range));
    condition.unwrap_or_else(|| create_operation(call.name, operands, call.range))
}

fn find_handler(name: &str) -> Option<(usize, Handler)> {
    lookup_by_name(HANDLERS, name)
        .or_else(|| Some((TEMPLATES.find_template(name)?.matches('$').count(), apply_template as Handler)))
}

fn test_nil(interpreter: &mut Interpreter, call: &LibraryCall) -> Term {
    test_equality(interpreter, &call.args.positional[0], &create_nil(call.range), call.range)
}

/// `ErrorAs` writes to its target, as `errors.As` does.
fn test_error_type(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Term {
    let result = call_external(interpreter, Term::new_reference("errors#As", range.clone()), args, range);
    test_equality(interpreter, &result, &create_boolean(true, range).into(), range)
}

fn test_error_message(interpreter: &mut Interpreter, call: &LibraryCall) -> Term {
    let (error, expected, range) = (&call.args.positional[0], &call.args.positional[1], call.range);
    let is_error = negate_condition(&test_nil(interpreter, call));
    let message = interpreter.call_method(error, &"Error".into(), Args::default(), range, range);
    let matches = match call.name {
        "EqualError" => test_equality(interpreter, &message, expected, range),
        _ => create_condition(
            Operator::Includes,
            vec![interpreter.reify_value(&message), interpreter.reify_value(expected)],
            range,
        ),
    };
    Term::new_op(Operator::And, vec![is_error, matches], range.clone())
}

fn test_length(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Term {
    let length = get_length(interpreter, &args.positional[0], range);
    test_equality(interpreter, &length, args.get_positional(1).unwrap_or(&Value::from_int(0, range)), range)
}

/// The assertion compiles a pattern that is a string.
fn test_pattern(interpreter: &mut Interpreter, call: &LibraryCall) -> Term {
    let [pattern, text] = [0, 1].map(|index| interpreter.reify_value(&call.args.positional[index]));
    let pattern = pattern.match_call("regexp#MustCompile").and_then(<[Term]>::first).unwrap_or(&pattern);
    create_condition(Operator::Matches, vec![text, pattern.clone()], call.range)
}

fn compare_documents(interpreter: &mut Interpreter, call: &LibraryCall, format: DataFormat) -> Term {
    let parse = |text: &Value| {
        let document = interpreter.parse_data(format, text, call.range);
        interpreter.reify_value(document.as_ref().unwrap_or(text))
    };
    create_condition(Operator::CoercingDeepEqual, call.args.positional.iter().map(parse).collect(), call.range)
}

fn test_panic(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Term {
    let (expected, body) = args.positional.split_at(args.positional.len() - 1);
    let (class, value) =
        (Term::new_reference("panic", range.clone()), expected.first().map(|it| interpreter.reify_value(it)));
    let ((), call) = interpreter
        .run_expecting_exception(Some(&class), range, |it| call_as_statement(it, &body[0], Args::default(), range));
    create_panic_assertion(call, value, range)
}

/// Records the assertion `name` with `args`, which do not include the test. Returns its condition.
pub fn eval_assertion(interpreter: &mut Interpreter, name: &str, args: &Args, range: &SourceRange) -> Value {
    let name = name.strip_suffix('f').unwrap_or(name);
    if matches!(name, "Fail" | "FailNow") {
        interpreter.record_failure(range);
        return create_logging_result(range);
    }
    let listed_name = name.strip_prefix("Not").filter(|_| find_handler(name).is_none()).unwrap_or(name);
    let Some((count, handler)) = find_handler(listed_name).filter(|(count, _)| *count <= args.positional.len()) else {
        let callee = Term::new_reference(format!("testify#{name}"), range.clone());
        return interpreter.record_assertion_call(callee, args, range).into();
    };
    let take_arguments = |count: usize| Args::from_positional(args.positional[..count].to_vec());
    for message_end in (count + 1..=args.positional.len()).rev() {
        interpreter.remove_message_calls("", &take_arguments(message_end));
    }
    let condition = handler(
        interpreter,
        &LibraryCall { callee: &create_nil(range), name: listed_name, args: &take_arguments(count), range },
    );
    let condition = if listed_name == name { condition } else { negate_condition(&condition) };
    // A nil check that is constant and true makes no claim, like the equivalent `if`.
    let is_constant_nil_check = matches!(listed_name, "Nil" | "NoError" | "Error")
        && interpreter.eval_truthiness(&condition.clone().into()).is_ok_and(|it| it);
    if !is_constant_nil_check {
        interpreter.record_assertion(&condition, range);
    }
    create_operation(PASSED, vec![condition], range).into()
}
