//! Models the static methods of JUnit and Hamcrest, and those that start a fluent assertion.

use super::checks::{apply_matcher, count_operands, create_check};
use super::exceptions::{assert_does_not_throw, assert_throws, run_code, run_throwing_code};
use super::fluent_assertions::{create_soft_assertions, create_subject, start_chain};
use super::{FrameworkKind, create_operation, production};
use crate::interpreter::{Args, AssertionTable, Interpreter, Reification, Value, lookup_by_name};
use crate::syntax::{Literal, Operator};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{Intrinsic, NameSet, QualifiedName};

const JUNIT_ASSERTIONS: AssertionTable = AssertionTable(&[
    ("assertEquals assertArrayEquals assertIterableEquals", "(== $1 $0)"),
    ("assertNotEquals", "(not (== $1 $0))"),
    ("assertTrue", "$0"),
    ("assertFalse", "(not $0)"),
    ("assertNull", "(== $0 null)"),
    ("assertNotNull", "(not (== $0 null))"),
    ("assertSame", "(=== $1 $0)"),
    ("assertNotSame", "(not (=== $1 $0))"),
    ("assertInstanceOf", "(instanceof $1 $0)"),
]);

/// The classes whose `assertThat` is modelled.
static ASSERTION_CLASSES: NameSet = NameSet::new("Assertions Assert MatcherAssert Truth");

/// Static methods that a wildcard import may supply, each group with the class that declares it.
const LIBRARY_MEMBERS: &[(&str, &str)] = &[
    (
        "mock spy when verify times never atLeast atLeastOnce atMost only timeout inOrder reset lenient doReturn doThrow doAnswer doNothing mockStatic verifyNoInteractions verifyNoMoreInteractions any anyInt anyLong anyString anyBoolean anyList eq argThat given willReturn willThrow willAnswer willDoNothing clearInvocations anyObject anyListOf anyMap anyMapOf verifyZeroInteractions",
        "Mockito",
    ),
    ("assumeTrue assumeFalse assumingThat", "Assumptions"),
    ("arguments argumentSet", "Arguments"),
    ("dynamicTest", "DynamicTest"),
    ("within withinPercentage offset entry tuple catchThrowable catchException", "Assertions"),
];

/// Returns the class that declares the unqualified static method `name`, given the `wildcard_imports` of libraries.
pub fn guess_library<'a>(name: &str, wildcard_imports: &'a [QualifiedName]) -> Option<&'a str> {
    let find_import = |names: &[&str]| wildcard_imports.iter().map(|it| it.as_str()).find(|it| names.contains(it));
    if name.starts_with("assert") || name == "fail" {
        let fluent = find_import(&["Truth"]).filter(|_| name == "assertThat");
        // Another library's `Assert`, such as TestNG's, has its own order of arguments.
        let foreign = wildcard_imports.iter().map(|it| it.as_str()).find(|it| it.ends_with(".Assert"));
        return fluent.or(find_import(&["Assert"])).or(foreign).or(find_import(&["Assertions"])).or(Some("Assert"));
    }
    let known = lookup_by_name(LIBRARY_MEMBERS, name).filter(|_| !wildcard_imports.is_empty());
    let mut others = wildcard_imports
        .iter()
        .map(|it| it.as_str())
        .filter(|it| !["Assert", "Assertions", "MatcherAssert", "Mockito"].contains(it));
    known
        .or_else(|| find_import(&["BDDAssertions"]).or(find_import(&["Mockito"])).filter(|_| name.starts_with("then")))
        .or_else(|| others.next().filter(|_| others.next().is_none()))
        .or_else(|| find_import(&["Matchers"]))
        .or_else(|| find_import(&["Assertions"]).filter(|_| wildcard_imports.len() == 1 && !name.starts_with("get")))
}

/// Returns `true` if `value` may be a failure message: a string, a supplier, or the result of a formatting method.
pub fn is_message(value: &Value) -> bool {
    static FORMATTERS: NameSet = NameSet::new(".format .formatted .toString .getMessage .name .getName String.valueOf");
    value.as_function().is_some()
        || value.as_term().is_some_and(|it| {
            it.as_string().is_some()
                || it.is_op(Intrinsic::Concatenation)
                || FORMATTERS.matches_term(it.get_callee().unwrap_or(it))
        })
}

/// Evaluates a call of the library method `qualified_name` if it asserts or skips.
pub fn call_function(
    interpreter: &mut Interpreter,
    qualified_name: &QualifiedName,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    if matches!(qualified_name.as_str(), "SoftAssertions" | "BDDSoftAssertions") {
        return Some(create_soft_assertions(interpreter, range));
    }
    let (owner, name) = qualified_name.split_owner()?;
    if let ("BDDAssertions", Some(suffix)) = (owner, name.strip_prefix("then")) {
        return start_chain(interpreter, (owner, &format!("assertThat{suffix}")), args, range);
    }
    let mut args = args.clone();
    // JUnit 4 takes the message first.
    let operand_count = JUNIT_ASSERTIONS
        .find_template(name)
        .map_or(if name == "assumeTrue" || name == "assumeFalse" { 1 } else { 2 }, count_operands);
    let has_leading_message = match (owner, &args.positional[..]) {
        ("Assert" | "TestCase", [first, _, last]) if name.ends_with("Equals") => is_message(first) || is_message(last),
        ("Assert" | "Assume" | "TestCase", values) => values.len() > operand_count,
        (_, values) => name == "assertThat" && values.len() == 3,
    };
    if has_leading_message && (name.starts_with("assert") || name.starts_with("assume")) {
        args.positional.rotate_left(1);
    }
    match (owner, name, &args.positional[..]) {
        ("Assertions" | "Assert" | "TestCase", _, _) if let Some(template) = JUNIT_ASSERTIONS.find_template(name) => {
            return record_junit_assertion(interpreter, name, template, &args, range);
        }
        ("Assertions" | "Assert" | "TestCase", "fail", _) => interpreter.record_failure(range),
        ("Assertions" | "Assert", "assertThrows" | "assertThrowsExactly", [class, code, ..]) => {
            let error = assert_throws(interpreter, class, code, range);
            if name == "assertThrowsExactly" {
                let operands = vec![error.clone(), interpreter.reify_value(class)];
                interpreter.record_assertion(&create_check("isExactlyInstanceOf", operands, range), range);
            }
            return Some(error.into());
        }
        ("Assertions", "assertDoesNotThrow", [code, ..]) => {
            return Some(assert_does_not_throw(interpreter, code, range));
        }
        ("Assertions", "assertTimeout" | "assertTimeoutPreemptively", [_, code, ..]) => {
            return Some(run_code(interpreter, code, Args::default(), range));
        }
        ("Assertions", "assertAll", values) if let Some(executables) = list_executables(interpreter, values) => {
            executables.iter().for_each(|code| drop(run_code(interpreter, code, Args::default(), range)));
        }
        ("Assumptions" | "Assume", "assumeTrue" | "assumeFalse", [condition, ..]) => {
            let skip_condition = if name == "assumeTrue" {
                interpreter.apply_operator(Operator::Not, std::slice::from_ref(condition), range)
            } else {
                condition.clone()
            };
            interpreter.skip_test_if(&skip_condition, range);
        }
        ("Assumptions", "abort", _) => interpreter.skip_test(range),
        ("Assumptions", "assumingThat", [condition, code]) => {
            return Some(interpreter.eval_conditional(
                condition,
                |it| run_code(it, code, Args::default(), range),
                |it| it.create_null(range),
            ));
        }
        ("Assumptions" | "Assume" | "TruthJUnit", ..) => {
            let condition = create_operation(name, interpreter.reify_arguments(&args, Reification::ReadOnly), range);
            interpreter.add_test_guard(&condition);
            return Some(condition.into());
        }
        (_, "assertThat", [actual, matcher, ..]) if ASSERTION_CLASSES.contains(owner) => {
            let (actual, matcher) = (interpreter.reify_value(actual), interpreter.reify_value(matcher));
            interpreter.record_assertion(&apply_matcher(&actual, &matcher, range), range);
        }
        (_, "assertSoftly", [code]) => drop(run_code(
            interpreter,
            code,
            Args::from_positional([Value::new_framework_value(
                FrameworkKind::SoftAssertions,
                "",
                Args::default(),
                range,
            )]),
            range,
        )),
        (_, "assertWithMessage", _) => {
            return Some(Value::new_framework_value(FrameworkKind::SoftAssertions, "", Args::default(), range));
        }
        (_, "catchThrowable" | "catchException", [code]) => {
            return Some(
                Term::new_op(Intrinsic::ThrownError, vec![run_throwing_code(interpreter, code, range)], range.clone())
                    .into(),
            );
        }
        (_, "assertThat", [actual]) if !ASSERTION_CLASSES.contains(owner) => {
            // The checks of an unknown library may mean anything.
            let subject = create_operation(qualified_name, vec![interpreter.reify_value(actual)], range);
            return Some(create_subject(owner, subject.into(), range));
        }
        _ if let Some(chain) = start_chain(interpreter, (owner, name), &args, range) => return Some(chain),
        _ if name.starts_with("assert") || name.starts_with("verify") => {
            return Some(
                interpreter
                    .record_assertion_call(Term::new_reference(qualified_name.clone(), range.clone()), &args, range)
                    .into(),
            );
        }
        _ => return None,
    }
    Some(interpreter.create_null(range))
}

fn record_junit_assertion(
    interpreter: &mut Interpreter,
    name: &str,
    template: &str,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let is_text = |value: &Value| {
        is_message(value) || value.as_term().is_some_and(|it| production::returns_string(interpreter.project, it))
    };
    let template = match &args.positional[..] {
        [expected, actual, tolerance, ..]
            if name.ends_with("Equals") && ![expected, actual, tolerance].into_iter().any(is_text) =>
        {
            if name == "assertNotEquals" { "(not (within $1 $0 $2))" } else { "(within $1 $0 $2)" }
        }
        _ => template,
    };
    interpreter.remove_message_calls(template, args);
    let mut operands = Vec::new();
    for value in args.positional.iter().take(count_operands(template)) {
        let is_supplier = value.as_function().is_some() && matches!(name, "assertTrue" | "assertFalse");
        let value = if is_supplier { interpreter.call_value(value, Args::default(), range) } else { value.clone() };
        operands.push(interpreter.reify_value(&value));
    }
    let condition = AssertionTable::instantiate_template(template, &operands, range)?;
    // `assertTrue(true)` only marks a path as expected, such as a `catch` block.
    let is_placeholder = condition.as_literal() == Some(&Literal::Bool(true))
        && condition.provenance.is_empty()
        && range.contains(&condition.range);
    if !is_placeholder {
        interpreter.assert_truthy(&condition.into(), range);
    }
    Some(if name == "assertInstanceOf" { args.get_positional(1)?.clone() } else { interpreter.create_null(range) })
}

/// Returns the functions among `values`, the arguments of `assertAll`, or `None` if they are not all known.
fn list_executables(interpreter: &mut Interpreter, values: &[Value]) -> Option<Vec<Value>> {
    let has_heading = values.len() > 1 && values[0].as_term().is_some();
    let executables = match &values[has_heading.into()..] {
        [collection @ Value::Object(_)] => interpreter.get_known_items(collection)?,
        executables => executables.to_vec(),
    };
    executables.iter().all(|it| it.as_function().is_some()).then_some(executables)
}

/// Runs `code` under an `ExpectedException` rule. `expectations` alternates the rule's methods and their arguments.
pub fn apply_exception_rule(interpreter: &mut Interpreter, code: &Value, expectations: &[Value], range: &SourceRange) {
    let call = run_throwing_code(interpreter, code, range);
    let error = Value::from(Term::new_op(Intrinsic::ThrownError, vec![call], range.clone()));
    for [method, expected] in expectations.as_chunks().0 {
        let (method, expected) = (method.as_string().map_or("", |it| it), interpreter.reify_value(expected));
        let range = expected.range.clone();
        let (subject, check) = match method {
            "expectMessage" => (interpreter.get_member(&error, &"getMessage".into(), &range), "contains"),
            "expectCause" => (interpreter.get_member(&error, &"getCause".into(), &range), "satisfies"),
            _ => (error.clone(), "isInstanceOf"),
        };
        let subject = interpreter.reify_value(&subject);
        let condition = match expected.get_root().as_qualified_name().is_some_and(|it| it.is_within("Matchers")) {
            true => apply_matcher(&subject, &expected, &range),
            false => create_check(check, vec![subject, expected], &range),
        };
        interpreter.record_assertion(&condition, &range);
    }
}
