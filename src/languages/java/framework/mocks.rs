//! Models Mockito. Its plain, `do` and BDD styles give the same stubs and verifications.

use super::{FrameworkKind, MethodCall, create_operation, create_reference, library, record_framework_effect};
use crate::interpreter::{Args, FrameworkValue, Interpreter, Reification, Value, lookup_by_name};
use crate::syntax::{Name, SequenceKind};
use crate::trace::EventKind;
use crate::trace::term::{SourceRange, Term, TermKind};

/// The methods that add an answer to a stub, with the name that all styles share.
const ANSWERS: &[(&str, &str)] = &[
    ("thenReturn doReturn willReturn", "return"),
    ("thenThrow doThrow willThrow", "throw"),
    ("thenAnswer then doAnswer willAnswer will", "answer"),
    ("doNothing willDoNothing", "do nothing"),
    ("thenCallRealMethod doCallRealMethod willCallRealMethod", "call real method"),
];
/// The number of earlier verifications of an `InOrder` that a verification claims to follow.
const MAX_PREDECESSORS: usize = 16;
const ORDER_KEY: &str = "<order>";

fn create_value(kind: FrameworkKind, values: impl IntoIterator<Item = Value>, range: &SourceRange) -> Value {
    Value::new_framework_value(kind, "", Args::from_positional(values), range)
}

fn create_answer(interpreter: &mut Interpreter, name: &str, args: &Args, range: &SourceRange) -> Option<Term> {
    let name = lookup_by_name(ANSWERS, name)?;
    Some(create_operation(name, interpreter.reify_arguments(args, Reification::Escaping), range))
}

/// Evaluates a call of the static method `name` of `owner`, if that is a class of Mockito.
pub fn call_function(
    interpreter: &mut Interpreter,
    (owner, name): (&str, &str),
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let call_without_arguments = |interpreter: &mut Interpreter, name| {
        interpreter.call_external(&create_reference(name, range), &Args::default(), range)
    };
    Some(match (owner, name, &args.positional[..]) {
        ("ArgumentCaptor", "forClass" | "captor", _) => call_without_arguments(interpreter, "ArgumentCaptor.captor"),
        ("MockitoAnnotations", "openMocks" | "initMocks", _) => {
            // In a test's body, it replaces mocks that have been used.
            if !interpreter.is_setup {
                record_framework_effect(interpreter, create_operation(name, Vec::new(), range), range);
            }
            create_reference("Mockito.mocks", range)
        }
        ("Mockito", _, values) => match (name, values) {
            ("lenient", []) => create_reference(owner, range),
            ("eq", [value]) => value.clone(),
            ("times", [count]) if count.as_int() == Some(0) => call_without_arguments(interpreter, "Mockito.never"),
            ("atLeast", [count]) if count.as_int() == Some(1) => {
                call_without_arguments(interpreter, "Mockito.atLeastOnce")
            }
            ("when" | "given", [Value::Term(call)]) => start_stubbing(interpreter, call)?,
            ("verify", [_, ..]) => create_value(FrameworkKind::Verification, values.to_vec(), range),
            ("then", [mock]) => create_value(FrameworkKind::MockSubject, [mock.clone()], range),
            ("inOrder", _) => {
                let verified_calls = interpreter.create_list(SequenceKind::List, Vec::new(), range);
                create_value(FrameworkKind::InOrder, [&[verified_calls], values].concat(), range)
            }
            _ => create_value(FrameworkKind::Stubber, [create_answer(interpreter, name, args, range)?.into()], range),
        },
        _ => return None,
    })
}

/// Starts the stub `when(call)`, and removes the event of `call`. Returns `None` unless `call` is the latest method call.
fn start_stubbing(interpreter: &mut Interpreter, call: &Term) -> Option<Value> {
    let method = call.get_callee().unwrap_or(call);
    if !matches!(method.kind, TermKind::Member(_)) || (call.has_identity && call.time != interpreter.get_timestamp()) {
        return None;
    }
    if call.has_identity {
        interpreter.take_events(call.time - 1);
    }
    // The matchers form a call term, so that they are compared by the parameters that they are bound to.
    let matchers =
        Term::new(TermKind::Call, [std::slice::from_ref(method), &call.args[1..]].concat(), call.range.clone());
    Some(create_value(FrameworkKind::Stubbing, [method.clone().into(), matchers.into()], &call.range))
}

/// Records `answer` as a write to the method of `stubbing`, so that stubs of different methods commute.
fn add_answer(interpreter: &mut Interpreter, stubbing: &Value, answer: Term, range: &SourceRange) -> Option<Value> {
    let mut parts = stubbing.as_framework_value(FrameworkKind::Stubbing)?.args.positional.clone();
    parts.push(answer.into());
    let terms = parts.iter().filter_map(Value::as_term).cloned().collect();
    interpreter.record_event(create_operation("stub", terms, range), EventKind::Write);
    Some(create_value(FrameworkKind::Stubbing, parts, range))
}

/// Evaluates the method `name` of `receiver`, if that is a stubbing or a verification in progress.
pub fn call_method(
    interpreter: &mut Interpreter,
    receiver: &Value,
    name: &Name,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let Value::Framework(chain) = receiver else { return None };
    let (state, values) = (&chain.args.positional[..], &args.positional[..]);
    Some(match (chain.kind.downcast()?, name.as_str(), state) {
        (FrameworkKind::Stubbing, "getMock", [Value::Term(method), ..]) => method.args.first()?.clone().into(),
        // `thenReturn(a, b)` is `thenReturn(a).thenReturn(b)`.
        (FrameworkKind::Stubbing, "thenReturn" | "willReturn", _) if values.len() > 1 => {
            values.iter().try_fold(receiver.clone(), |stubbing, value| {
                call_method(interpreter, &stubbing, name, &Args::from_positional([value.clone()]), range)
            })?
        }
        (FrameworkKind::Stubbing, ..) => {
            let answer = create_answer(interpreter, name, args, range)?;
            add_answer(interpreter, receiver, answer, range)?
        }
        (FrameworkKind::Stubber, "when" | "given", _) if values.len() == 1 => {
            create_value(FrameworkKind::StubbedMock, [values, state].concat(), range)
        }
        (FrameworkKind::Stubber, ..) => {
            let answer = create_answer(interpreter, name, args, range)?.into();
            create_value(FrameworkKind::Stubber, [state, &[answer]].concat(), range)
        }
        (FrameworkKind::StubbedMock, _, [mock, answers @ ..]) => {
            let mock = interpreter.escape_value(mock).into();
            let call = MethodCall { name, args: args.clone(), callee_range: range, range };
            let result = library::call_method(interpreter, &mock, &call);
            let stubbing = start_stubbing(interpreter, result.as_term()?)?;
            let mut answers = answers.iter().filter_map(Value::as_term);
            answers.try_fold(stubbing, |stubbing, answer| add_answer(interpreter, &stubbing, answer.clone(), range))?
        }
        (FrameworkKind::MockSubject, "should", [mock]) => match values.split_first() {
            Some((order, modes)) if let Some(order) = order.as_framework_value(FrameworkKind::InOrder) => {
                create_ordered_verification(order, [std::slice::from_ref(mock), modes].concat(), range)
            }
            _ => create_value(FrameworkKind::Verification, [state, values].concat(), range),
        },
        (FrameworkKind::InOrder, "verify", _) => create_ordered_verification(chain, values.to_vec(), range),
        (FrameworkKind::MockSubject, _, mocks) | (FrameworkKind::InOrder, _, [_, mocks @ ..]) => {
            let callee =
                Term::new_reference(format!("Mockito.{}", name.replace("shouldHave", "verify")), range.clone());
            interpreter.record_assertion_call(callee, &Args::from_positional([mocks, values].concat()), range).into()
        }
        (FrameworkKind::Verification, ..) => {
            record_verification(interpreter, chain, name, args, range)?;
            interpreter.create_null(range)
        }
        _ => return None,
    })
}

fn create_ordered_verification(order: &FrameworkValue, values: Vec<Value>, range: &SourceRange) -> Value {
    let named = Vec::from_iter(order.args.get_positional(0).map(|it| (Name::new_static(ORDER_KEY), it.clone())));
    Value::new_framework_value(FrameworkKind::Verification, "", Args { positional: values, named }, range)
}

fn record_verification(
    interpreter: &mut Interpreter,
    verification: &FrameworkValue,
    name: &Name,
    args: &Args,
    range: &SourceRange,
) -> Option<()> {
    let (mock, modes) = verification.args.positional.split_first()?;
    let callee = Term::new(TermKind::Member(name.clone()), vec![interpreter.reify_value(mock)], range.clone());
    let parts = [vec![callee], interpreter.reify_arguments(args, Reification::ReadOnly)].concat();
    let call = Term::new(TermKind::Call, parts, range.clone());
    let is_default = |mode: &Term| {
        matches!(mode.match_call("Mockito.times"), Some([count]) if count.as_int() == Some(1))
            || mode.match_call("Mockito.description").is_some()
    };
    let modes = modes.iter().map(|it| interpreter.reify_value(it)).filter(|it| !is_default(it));
    let operands = [call.clone()].into_iter().chain(modes).collect();
    interpreter.record_assertion(&create_operation("verify", operands, range), range);
    if let Some(order) = verification.args.get_named(ORDER_KEY) {
        let predecessors = interpreter.get_known_items(order).unwrap_or_else(|| vec![order.clone()]);
        for predecessor in predecessors.iter().rev().take(MAX_PREDECESSORS) {
            let operands = vec![interpreter.reify_value(predecessor), call.clone()];
            interpreter.record_assertion(&create_operation("precedes", operands, range), range);
        }
        interpreter.append_item(order, call.into());
    }
    Some(())
}
