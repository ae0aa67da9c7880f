//! Models the built-in methods of functions, promises, arrays and strings.

use crate::interpreter::{
    Args, Closure, CollectionMethod, ControlFlowExits, CoreKind, FrameworkValue, FunctionTable, Interpreter,
    LibraryCall, SymbolicComprehension, Value,
};
use crate::syntax::{Literal, Operator, SequenceKind};
use crate::trace::GuardKind;
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

/// Maximum number of items for which `every` and `some` are unrolled.
const MAX_CONJUNCTS: usize = 1000;

static METHODS: FunctionTable = FunctionTable::new(&[
    ("call apply bind", eval_function_method),
    ("then", eval_then),
    ("catch", eval_catch),
    ("substr substring", eval_substring),
    ("includes", eval_includes),
    ("test", eval_regex_test),
    ("forEach map flatMap filter reduce", eval_array_iteration),
    ("every some", eval_array_quantifier),
    ("flat", eval_flat),
]);

/// Evaluates the built-in method `name` on `receiver`. Returns `None` if the call is not modeled.
pub fn eval_method(
    interpreter: &mut Interpreter,
    receiver: &Value,
    name: &str,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    let call = LibraryCall { callee: receiver, name, args, range };
    match receiver {
        Value::Framework(promise) => eval_promise_method(interpreter, promise, &call),
        _ => METHODS.eval_call(interpreter, &call),
    }
}

/// Evaluates a method of `promise`, which test code created and which contains assertions.
fn eval_promise_method(interpreter: &mut Interpreter, promise: &FrameworkValue, call: &LibraryCall) -> Option<Value> {
    let &LibraryCall { callee: receiver, name, args, range } = call;
    Some(match name {
        "then" if has_modeled_handlers(args)? => return eval_then(interpreter, call),
        "finally" => {
            let start_time = interpreter.get_timestamp();
            let result = interpreter.call_value(args.get_positional(0)?, Args::default(), range);
            interpreter.discard_result(&result, start_time);
            receiver.clone()
        }
        "then" | "catch" if args.positional.iter().all(propagates_errors) => interpreter.await_value(receiver.clone()),
        // A handler may suppress failures of the promise's assertions, so they never count as awaited.
        "then" | "catch" => {
            interpreter.call_method(promise.args.get_positional(0)?, &name.into(), args.clone(), range, range)
        }
        _ => interpreter.chain_promise(receiver, range, |interpreter, value| {
            interpreter.call_method(&value, &name.into(), args.clone(), range, range)
        }),
    })
}

/// Returns whether the first of `args` of `then` is a function of test code and the second, if any, propagates errors.
/// Returns `None` if there are no arguments.
fn has_modeled_handlers(args: &Args) -> Option<bool> {
    Some(args.get_positional(0)?.as_function().is_some() && args.get_positional(1).is_none_or(propagates_errors))
}

fn eval_function_method(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, name, args, range }: &LibraryCall,
) -> Option<Value> {
    let this = args.get_positional(0);
    let function = match receiver {
        Value::Function(closure) => Closure { this: this.cloned(), ..(**closure).clone() }.into(),
        Value::Term(method) if name != "bind" && method.args.first()?.address() == this?.as_term()?.address() => {
            receiver.clone()
        }
        _ => return None,
    };
    let mut forwarded = match name {
        "apply" => Args::from_positional(interpreter.get_known_items(args.get_positional(1)?)?),
        _ => args.clone().without_first(1),
    };
    if name != "bind" {
        return Some(interpreter.call_value(&function, forwarded, range));
    }
    forwarded.positional.insert(0, function);
    Some(Value::new_framework_value(CoreKind::PartialApplication, "", forwarded, range))
}

fn eval_then(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let handler = args.get_positional(0)?;
    has_modeled_handlers(args)?.then(|| {
        interpreter.chain_promise(receiver, range, |interpreter, value| {
            interpreter.call_value(handler, Args::from_positional([value]), range)
        })
    })
}

fn eval_catch(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    receiver.as_term().filter(|call| call.has_identity)?;
    let handler = args.get_positional(0).filter(|it| it.as_function().is_some())?;
    let initial_completion_count = interpreter.get_completion_count();
    let result = interpreter
        .chain_promise(receiver, range, |interpreter, value| interpreter.eval_catch_callback(handler, value, range));
    let signals_completion = interpreter.get_completion_count() > initial_completion_count;
    Some(if signals_completion { interpreter.await_if_promise(result) } else { result })
}

/// Rewrites `substr` and `substring` as `slice` for the arguments on which all three agree: `(n)` and `(0, n)`.
fn eval_substring(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let is_slice = args.positional.iter().all(|it| it.as_int() >= Some(0))
        && (args.positional.len() == 1 || args.get_positional(0)?.as_int() == Some(0));
    is_slice.then(|| interpreter.call_method(receiver, &"slice".into(), args.clone(), range, range))
}

fn eval_includes(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let [item] = &args.positional[..] else { return None };
    let operands = vec![interpreter.reify_value(receiver), interpreter.reify_value(item)];
    Some(Term::new_op(Operator::Includes, operands, range.clone()).into())
}

fn eval_regex_test(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let pattern = receiver.as_term().filter(|it| it.as_literal().is_some())?;
    let subject = interpreter.reify_value(args.get_positional(0)?);
    Some(Term::new_op(Operator::Matches, vec![subject, pattern.clone()], range.clone()).into())
}

fn eval_array_iteration(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, name, args, range }: &LibraryCall,
) -> Option<Value> {
    let function = args.get_positional(0).filter(|it| it.as_function().is_some() || receiver.as_object().is_some())?;
    (name == "forEach" || receiver.as_object().is_some())
        .then(|| eval_iteration_method(interpreter, receiver, name, function, args.get_positional(1), range))
}

fn eval_array_quantifier(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, name, args, range }: &LibraryCall,
) -> Option<Value> {
    let predicate = args.get_positional(0).filter(|it| it.as_function().is_some())?;
    eval_quantifier(interpreter, receiver, name == "every", predicate, range).map(Value::Term)
}

fn eval_flat(
    interpreter: &mut Interpreter,
    &LibraryCall { callee: receiver, range, .. }: &LibraryCall,
) -> Option<Value> {
    let lists = interpreter
        .get_known_items(receiver)?
        .into_iter()
        .map(|item| item.as_object().and_then(|_| interpreter.get_known_items(&item)));
    let items = lists.collect::<Option<Vec<_>>>()?.concat();
    Some(interpreter.create_list(SequenceKind::List, items, range))
}

/// Builds the condition that `function` accepts all of `items` if `is_every`, or at least one of them otherwise.
fn eval_quantifier(
    interpreter: &mut Interpreter,
    items: &Value,
    is_every: bool,
    function: &Value,
    range: &SourceRange,
) -> Option<Term> {
    let Some(items) = interpreter.get_known_items(items).filter(|known_items| known_items.len() <= MAX_CONJUNCTS)
    else {
        let start_index = interpreter.get_assertion_count();
        let results = eval_iteration_method(interpreter, items, "map", function, None, range);
        let results = SymbolicComprehension::from_term(&interpreter.reify_value(&results))?;
        if !interpreter.eval_truthiness(&results.item.clone().into()).is_ok_and(|is_true| is_true == is_every) {
            interpreter.guard_assertions(start_index, &Term::new_op(GuardKind::EarlyExit, Vec::new(), range.clone()));
        }
        return Some(if is_every { results.into_all_condition(range) } else { results.into_any_condition(range) });
    };
    let mut results = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let initial_assertion_count = interpreter.get_assertion_count();
        let result =
            interpreter.call_value(function, Args::from_positional([item, Value::from_int(index, range)]), range);
        let (truth, term) = (interpreter.eval_truthiness(&result), interpreter.reify_value(&result));
        let term = if interpreter.is_pending_promise(&term) {
            Term::new_literal(Literal::Bool(true), term.range.clone())
        } else {
            term
        };
        results.push(if is_every { term } else { term.negate() });
        // The iteration short-circuits, so the assertions for the remaining items do not run.
        if truth.is_ok_and(|is_true| is_true != is_every) && interpreter.get_assertion_count() > initial_assertion_count
        {
            break;
        }
    }
    let conjunction = Term::new_op(Operator::And, Some(results).filter(|it| !it.is_empty())?, range.clone());
    Some(if is_every { Term::new_op(Operator::Truthy, vec![conjunction], range.clone()) } else { conjunction.negate() })
}

fn eval_iteration_method(
    interpreter: &mut Interpreter,
    items: &Value,
    name: &str,
    function: &Value,
    initial_value: Option<&Value>,
    range: &SourceRange,
) -> Value {
    let result = interpreter.create_list(SequenceKind::List, Vec::new(), range);
    let mut accumulator = initial_value.cloned();
    let (is_lazy, start_time) = (interpreter.is_iterator(items), interpreter.get_timestamp());
    interpreter.iterate_items(items, &mut |interpreter, item, index| {
        let start_time = interpreter.get_timestamp();
        if name == "reduce" {
            let args = accumulator.take().map(|accumulator| Args::from_positional([accumulator, item.clone(), index]));
            accumulator = Some(args.map_or(item, |args| interpreter.call_value(function, args, range)));
            return ControlFlowExits::default();
        }
        // The array is passed only to a callback that declares it, so that it does not escape to other functions.
        let array = function.as_function().filter(|it| it.function.params.len() > 2).map(|_| items.clone());
        let args = Args::from_positional([item.clone(), index].into_iter().chain(array));
        let value = interpreter.call_value(function, args, range);
        match name {
            "forEach" => interpreter.discard_result(&value, start_time),
            "map" => interpreter.append_item(&result, value),
            "filter" => interpreter.append_item_if(&result, &value, item),
            _ if value.as_term().is_some_and(|it| it.as_literal().is_some()) => interpreter.append_item(&result, value),
            _ => drop(interpreter.apply_collection_method(
                CollectionMethod::Extend,
                &result,
                &Args::from_positional([value]),
                range,
            )),
        }
        ControlFlowExits::default()
    });
    match name {
        "forEach" => interpreter.create_null(range),
        "reduce" => accumulator.unwrap_or(result),
        _ if is_lazy => interpreter.convert_to_lazy_iterator(result, start_time),
        _ => result,
    }
}

/// Returns `true` if the rejection handler `handler` is nullish or is known to propagate errors, as `done` and a
/// promise's `reject` do.
fn propagates_errors(handler: &Value) -> bool {
    handler.as_term().is_some_and(|it| match it.as_qualified_name() {
        Some(name) => {
            name.is_within(super::TEST_CONTEXT) || ["fail", "reject", "ifError"].contains(&name.get_last_segment())
        }
        None => it.is_nullish() || it.get_root().is_op(Intrinsic::Parameter),
    })
}
