//! Models promises, and the built-in functions that tests use to build their tables and inputs.

use super::runner_state::is_outcome_member;
use crate::interpreter::{
    Args, Closure, CollectionMethod, CoreKind, FunctionTable, HeapId, Interpreter, LibraryCall, Object, Value,
};
use crate::syntax::ExprWalker;
use crate::syntax::{Expr, ExprKind, Function, Literal, Param, SequenceKind};
use crate::trace::ReportedEdit;
use crate::trace::term::Term;

/// Maximum `length` for which `Array.from({ length })` is unrolled.
const MAX_GENERATED_ITEMS: i128 = 128;

/// Returns `module.exports` of the CommonJS module `module`, or `None` if it is absent or empty.
pub fn get_commonjs_exports(interpreter: &mut Interpreter, module: HeapId) -> Option<Value> {
    let exports =
        interpreter.get_record_entry(interpreter.heap.get_binding(module, "module")?.as_object()?, "exports")?;
    interpreter.get_known_entries(&exports).is_none_or(|entries| !entries.is_empty()).then_some(exports)
}

/// Loads the test module at `path` and returns its CommonJS or ES exports.
pub fn load_module_exports(interpreter: &mut Interpreter, path: &str) -> Value {
    let module = interpreter.load_module(path);
    get_commonjs_exports(interpreter, module).unwrap_or(Value::Object(module))
}

/// The built-in functions by name, without the module that exports them.
pub static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    ("Set", eval_empty_set),
    ("require", eval_require),
    ("import", eval_dynamic_import),
    ("createRequire", eval_create_require),
    ("Buffer", eval_buffer),
    ("RegExp", eval_regexp),
    ("Date Date.UTC", eval_date),
    ("Object.freeze Object.seal", eval_freeze),
    ("Object.hasOwn Object.prototype.hasOwnProperty.call", eval_has_own),
    ("Object.keys", eval_keys),
    ("Object.values", eval_values),
    ("Object.entries", eval_entries),
    ("Object.assign", eval_assign),
    ("Object.defineProperty Reflect.defineProperty Reflect.set Reflect.deleteProperty", eval_property_write),
    ("Object.fromEntries", eval_from_entries),
    ("structuredClone", eval_structured_clone),
    ("Array.isArray", eval_is_array),
    ("Array.from", eval_array_from),
    ("String", eval_string),
    ("String.raw", eval_raw_string),
    ("Promise", eval_promise_constructor),
    ("Promise.all", eval_promise_all),
    ("Promise.allSettled Promise.any Promise.race", eval_promise_settlement),
    ("waitFor jest.waitFor", eval_wait_for),
    ("act", eval_act),
]);

fn eval_empty_set(
    interpreter: &mut Interpreter,
    &LibraryCall { callee, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    (callee.as_qualified_name()?.is_global() && args.positional.is_empty())
        .then(|| interpreter.create_list(SequenceKind::Set, Vec::new(), range))
}

fn eval_require(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    let module = interpreter.import_module(first_arg.as_string()?, range);
    let data = module
        .as_framework_value(CoreKind::DataModule)
        .and_then(|framework_value| framework_value.args.get_positional(0).cloned());
    Some(data.or_else(|| get_commonjs_exports(interpreter, module.as_object()?)).unwrap_or(module))
}

fn eval_dynamic_import(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    Some(interpreter.import_module(first_arg.as_string()?, range))
}

fn eval_create_require(_: &mut Interpreter, &LibraryCall { range, .. }: &LibraryCall) -> Option<Value> {
    Some(super::create_reference("require", range))
}

fn eval_buffer(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if first_arg.as_string().is_some() || first_arg.as_object().is_some() {
        Some(interpreter.call_value(&super::create_reference("Buffer.from", range), args.clone(), range))
    } else {
        None
    }
}

fn eval_regexp(_: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    let pattern = first_arg.as_term()?;
    let flags = args.get_positional(1).map_or(Some(""), |it| it.as_string().map(|it| it.as_str()))?;
    match pattern.as_literal()? {
        Literal::Other("regex", _) if flags.is_empty() => Some(first_arg.clone()),
        Literal::String(text) => {
            let literal = Literal::Other("regex", format!("{text}/{flags}").into());
            Some(Term::new_literal(literal, range.clone()).with_provenance(vec![pattern.clone()]).into())
        }
        _ => None,
    }
}

fn eval_date(interpreter: &mut Interpreter, &LibraryCall { callee, args, range, .. }: &LibraryCall) -> Option<Value> {
    Some(interpreter.call_value(callee, args.without_zero_time()?, range))
}

fn eval_freeze(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.record_modifier("freeze", ReportedEdit::Removal, first_arg, range);
    Some(first_arg.clone())
}

fn eval_has_own(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    Some(interpreter.call_method(first_arg, &"hasOwnProperty".into(), args.clone().without_first(1), range, range))
}

fn eval_keys(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.apply_collection_method(CollectionMethod::Keys, first_arg, args, range)
}

fn eval_values(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.apply_collection_method(CollectionMethod::Values, first_arg, args, range)
}

fn eval_entries(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.apply_collection_method(CollectionMethod::Entries, first_arg, args, range)
}

fn eval_assign(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    for (key, _) in args.get_positional(1).and_then(|it| interpreter.get_known_entries(it)).unwrap_or_default() {
        if first_arg.as_term().zip(key.as_string()).is_some_and(|(object, name)| is_outcome_member(object, name)) {
            interpreter.override_outcome(range);
        }
    }
    if matches!(interpreter.heap.get(first_arg.as_object()?), Object::Record(_)) {
        interpreter.apply_collection_method(CollectionMethod::Update, first_arg, &args.clone().without_first(1), range)
    } else {
        None
    }
}

/// Detects a write of the test's outcome. Returns `None`, so that the call is also recorded as an external one.
fn eval_property_write(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let (object, name) = (args.get_positional(0)?.as_term()?, args.get_positional(1)?.as_string()?);
    super::runner_state::record_member_mutation(interpreter, object, name, range);
    None
}

fn eval_from_entries(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.convert_pairs_to_entries(first_arg).map(|entries| interpreter.create_record(entries, range))
}

fn eval_structured_clone(interpreter: &mut Interpreter, &LibraryCall { args, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    first_arg.as_object().map(|_| interpreter.deep_copy(first_arg, 0))
}

fn eval_is_array(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    let is_list = first_arg.as_object().is_some_and(|id| matches!(interpreter.heap.get(id), Object::List(..)));
    let is_known = is_list
        || interpreter.get_known_entries(first_arg).is_some()
        || first_arg.as_term().is_some_and(|it| it.as_literal().is_some());
    is_known.then(|| {
        Term::new_literal(Literal::Bool(is_list), range.clone())
            .with_provenance(vec![interpreter.reify_value(first_arg)])
            .into()
    })
}

fn eval_array_from(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    let length = first_arg
        .as_object()
        .and_then(|id| interpreter.get_record_entry(id, "length")?.as_int())
        .filter(|it| (0..=MAX_GENERATED_ITEMS).contains(it));
    let items = length
        .map(|length| vec![interpreter.create_null(range); length as usize])
        .or_else(|| interpreter.get_known_items(first_arg))?;
    let list = interpreter.create_list(SequenceKind::List, items, range);
    if args.get_positional(1).is_some() {
        super::methods::eval_method(interpreter, &list, "map", &args.clone().without_first(1), range)
    } else {
        Some(list)
    }
}

fn eval_string(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if first_arg.as_string().is_some() || first_arg.as_int().is_some() {
        Some(interpreter.concatenate_strings(&args.positional, range))
    } else {
        None
    }
}

fn eval_raw_string(interpreter: &mut Interpreter, &LibraryCall { args, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.get_known_items(first_arg).filter(|strings| strings.len() == 1)?.pop()
}

fn eval_promise_constructor(
    interpreter: &mut Interpreter,
    &LibraryCall { args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    // A promise that only waits for assertions to run is equivalent to the runner's `done` callback.
    if first_arg.as_function().is_some_and(|executor| is_completion_executor(executor)) {
        let start_time = interpreter.get_timestamp();
        interpreter.call_value(
            first_arg,
            Args::from_positional([super::create_reference(super::TEST_CONTEXT, range)]),
            range,
        );
        return Some(interpreter.create_promise(interpreter.create_null(range), start_time, range));
    }
    let delay = eval_sleep_duration(interpreter, first_arg)?;
    let sleep = super::create_reference("timers/promises#setTimeout", range);
    Some(interpreter.call_external(&sleep, &Args::from_positional([delay]), range))
}

fn eval_promise_all(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.get_known_items(first_arg).map(|promises| interpreter.combine_promises(promises, range))
}

fn eval_promise_settlement(
    interpreter: &mut Interpreter,
    &LibraryCall { callee, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    let promises = interpreter.get_known_items(first_arg)?;
    interpreter.await_ignoring_rejections(callee, promises, range)
}

/// Evaluates the callback of `waitFor` once, and records that its steps and assertions may be retried.
fn eval_wait_for(
    interpreter: &mut Interpreter,
    &LibraryCall { callee, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if first_arg.as_function().is_some() {
        let (start_time, initial_assertion_count) = (interpreter.get_timestamp(), interpreter.get_assertion_count());
        let result = interpreter.call_value(first_arg, Args::default(), range);
        let result = interpreter.await_value(result);
        interpreter.record_retried_steps(start_time, range);
        // A retried `getBy*` query is a `findBy*` query, which is equivalent to the plain one.
        let is_query = |term: &Term| term.get_last_segment().is_some_and(super::queries::is_throwing_query);
        interpreter.record_retried_assertions(start_time, is_query, range);
        Some(match interpreter.get_assertion_count() > initial_assertion_count {
            true => interpreter.create_promise(result, start_time, range),
            false => interpreter.call_external(callee, &Args::from_positional([result]), range),
        })
    } else {
        None
    }
}

/// Evaluates `act(callback)` as `callback()`, since it only waits for React to flush updates.
fn eval_act(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if first_arg.as_function().is_some() {
        Some(interpreter.call_value(first_arg, Args::default(), range))
    } else {
        None
    }
}

/// Returns `true` if the promise executor `executor` asserts and has exactly one `resolve()` call, with no value.
fn is_completion_executor(executor: &Closure) -> bool {
    let [Param { target: Expr { kind: ExprKind::Name(resolve), .. }, .. }] = &executor.function.params[..] else {
        return false;
    };
    let is_bare_call = |expr: &Expr| matches!(&expr.kind, ExprKind::Call { callee, args, .. } if callee.is_name(resolve) && args.is_empty());
    super::assert::has_assertion_name(executor)
        && executor.function.count_references(resolve) == 1
        && ExprWalker::from_body(&executor.function.body).any(is_bare_call)
}

/// Returns the `setTimeout` delay of the promise executor `executor`, if it does nothing but sleep.
fn eval_sleep_duration(interpreter: &mut Interpreter, executor: &Value) -> Option<Value> {
    let executor = executor.as_function()?;
    let ExprKind::Name(resolve) = &executor.function.params.first()?.target.kind else { return None };
    let (callee, [timer_callback, delay]) = get_sole_call(&executor.function)? else { return None };
    let are_all_undefined =
        |args: &[Expr]| args.iter().all(|it| matches!(it.kind, ExprKind::Literal(Literal::Undefined)));
    let resolves = match &timer_callback.kind {
        ExprKind::Function(timer_callback) => {
            get_sole_call(timer_callback).is_some_and(|(it, args)| it.is_name(resolve) && are_all_undefined(args))
        }
        _ => timer_callback.is_name(resolve),
    };
    (resolves && callee.is_name("setTimeout")).then(|| interpreter.eval_expression(delay, &executor.frame))
}

/// Returns the callee and arguments if the body of `function` is a single call.
fn get_sole_call(function: &Function) -> Option<(&Expr, &[Expr])> {
    if let [statement] = &function.body[..] { statement.as_call() } else { None }
}
