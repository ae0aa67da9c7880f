//! Models collections, functional interfaces and class path resources.

use super::exceptions::run_code;
use super::{FrameworkKind, MethodCall, create_operation, create_reference, production};
use crate::interpreter::{Args, ControlFlowExits, Interpreter, Object, Value, lookup_by_name};
use crate::languages::java::imports::find_resource;
use crate::syntax::{Literal, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{GuardKind, Intrinsic, NameSet};

/// Methods without parameters that are read like fields, so that fluent assertions can name them.
static ACCESSORS: NameSet = NameSet::new("size length isEmpty isPresent toString getMessage getCause");
/// The variadic methods of reflection, with the index of the variadic parameter.
const VARIADIC_INDEXES: &[(&str, usize)] =
    &[("invoke getMethod getDeclaredMethod", 1), ("newInstance getConstructor getDeclaredConstructor", 0)];
static MEMBER_LOOKUPS: NameSet = NameSet::new("getMethod* getDeclaredMethod* getConstructor* getDeclaredConstructor*");
/// The factories of Guava, each with its counterpart in the standard library.
const GUAVA_FACTORIES: &[(&str, &str)] = &[
    ("ImmutableList.of", "List.of"),
    ("ImmutableSet.of", "Set.of"),
    ("ImmutableMap.of", "Map.of"),
    ("Lists.newArrayList", "Arrays.asList"),
    ("Maps.newHashMap", "HashMap"),
];
const MILLISECONDS_BY_FACTORY: &[(&str, i128)] = &[
    ("Duration.ofSeconds", 1_000),
    ("Duration.ofMinutes", 60_000),
    ("Duration.ofHours", 3_600_000),
    ("Duration.ofDays", 86_400_000),
];
/// The maximum length of an `IntStream.range` that is expanded to a list. A longer one stays symbolic.
const MAX_RANGE_LENGTH: i128 = 64;

/// Returns the condition that `subject` equals one of the `labels` of a `case`.
pub fn create_case_condition(
    interpreter: &mut Interpreter,
    subject: &Value,
    labels: &[Value],
    range: &SourceRange,
) -> Value {
    let terms: Vec<_> = [subject].into_iter().chain(labels).map(|it| interpreter.reify_value(it)).collect();
    if terms.iter().all(|it| it.as_literal().is_some()) {
        return Value::from_literal(Literal::Bool(terms[1..].iter().any(|it| it.hash == terms[0].hash)), range);
    }
    create_operation("case", terms, range).into()
}

/// Replaces each of `args` that names a test resource by the absolute path of its file, which attaches the content.
pub fn resolve_resources(interpreter: &Interpreter, mut args: Args, range: &SourceRange) -> Args {
    for argument in &mut args.positional {
        let name = argument.as_string().filter(|it| it.contains(['.', '/']) && !it.contains(char::is_whitespace));
        if let Some(path) = name.and_then(|name| find_resource(interpreter.project, &range.source.path, name)) {
            *argument = Interpreter::create_absolute_path(&path, &interpreter.get_value_range(argument));
        }
    }
    args
}

/// Evaluates a call of the static method or constructor `name` of the standard library or of JUnit's parameters.
pub fn call_function(interpreter: &mut Interpreter, name: &str, args: &Args, range: &SourceRange) -> Option<Value> {
    let (items, name) = (args.positional.clone(), lookup_by_name(GUAVA_FACTORIES, name).unwrap_or(name));
    Some(match (name, &args.positional[..]) {
        ("Arrays.asList" | "Arrays.stream" | "Stream.of", [array]) if is_array(interpreter, array) => array.clone(),
        ("Arrays.asList" | "Arrays.stream" | "Stream.of" | "List.of", [Value::Term(array)])
            if array.get_callee().and_then(Term::get_last_segment) == Some("values") && array.args.len() == 1 =>
        {
            array.clone().into()
        }
        ("Arrays.asList" | "Stream.of", [Value::Term(only)]) if only.as_literal().is_none() => return None,
        ("String.format", [format, rest @ ..]) if format.as_string().is_some() => {
            let call = MethodCall {
                name: &"formatted".into(),
                args: Args::from_positional(rest.to_vec()),
                callee_range: range,
                range,
            };
            call_method(interpreter, format, &call)
        }
        ("DynamicTest.dynamicTest" | "DynamicContainer.dynamicContainer", [_, content]) => {
            Value::new_framework_value(FrameworkKind::DynamicNode, "", Args::from_positional([content.clone()]), range)
        }
        ("ArrayList" | "HashSet" | "HashMap", [capacity]) if capacity.as_int().is_some() => {
            return call_function(interpreter, name, &Args::default(), range);
        }
        ("ArrayList" | "HashSet", [source @ Value::Object(_)]) => {
            let kind = if name == "HashSet" { SequenceKind::Set } else { SequenceKind::List };
            let items = interpreter.get_known_items(&interpreter.get_current_contents(source))?;
            interpreter.create_list(kind, items, range)
        }
        (_, [Value::Term(count)]) if let Some(unit) = lookup_by_name(MILLISECONDS_BY_FACTORY, name) => {
            let milliseconds = Term::new_int(count.as_int()?.checked_mul(unit)?, count.range.clone());
            let args = Args::from_positional([milliseconds.with_provenance(vec![count.clone()]).into()]);
            interpreter.call_external(&create_reference("Duration.ofMillis", range), &args, range)
        }
        (
            "List.of" | "Arrays.asList" | "Stream.of" | "IntStream.of" | "LongStream.of" | "Collections.singletonList",
            _,
        )
        | ("ArrayList" | "Collections.emptyList", []) => interpreter.create_list(SequenceKind::List, items, range),
        ("Set.of" | "Collections.singleton", _) | ("HashSet" | "Collections.emptySet", []) => {
            interpreter.create_list(SequenceKind::Set, items, range)
        }
        ("Arguments.of" | "Arguments.arguments", _) => interpreter.create_list(SequenceKind::Tuple, items, range),
        ("Arguments.argumentSet", [_, rest @ ..]) => interpreter.create_list(SequenceKind::Tuple, rest.to_vec(), range),
        ("System.setProperty" | "System.clearProperty", [key, values @ ..]) => {
            let parts = vec![Term::new_reference("System.getProperty", range.clone()), interpreter.reify_value(key)];
            let values = values.iter().map(|it| interpreter.reify_value(it)).collect();
            interpreter.record_patch(Term::new(TermKind::Call, parts, range.clone()), values, range).into()
        }
        ("Named.of" | "Named.named", [_, value]) => value.clone(),
        ("Map.of" | "Collections.singletonMap", _) | ("HashMap" | "Collections.emptyMap", [])
            if items.len().is_multiple_of(2) =>
        {
            let entries =
                items.as_chunks().0.iter().map(|[key, value]| (interpreter.reify_value(key), value.clone())).collect();
            interpreter.create_record(entries, range)
        }
        ("IntStream.range" | "IntStream.rangeClosed", [start, end]) => {
            let integers = start.as_int()?..end.as_int()?.saturating_add(name.ends_with("Closed").into());
            let items = (integers.end.saturating_sub(integers.start) <= MAX_RANGE_LENGTH)
                .then_some(integers)?
                .map(|it| Term::new_int(it, range.clone()).into());
            interpreter.create_list(SequenceKind::List, items.collect(), range)
        }
        _ => return None,
    })
}

/// Arrays and lists have the same representation, so only the source text tells them apart.
pub fn is_array(interpreter: &Interpreter, value: &Value) -> bool {
    value.as_object().is_some_and(|id| matches!(interpreter.heap.get(id), Object::List(..)))
        && interpreter.get_value_range(value).text().starts_with('{')
}

/// Replaces an array at the end of `args` by its items, if the method `name` of `receiver` is variadic there.
pub fn spread_variadic_array(interpreter: &mut Interpreter, receiver: &Value, name: &str, mut args: Args) -> Args {
    if let (Some(receiver), Some((array, leading))) = (receiver.as_term(), args.positional.split_last())
        && is_array(interpreter, array)
        && let Some(items) = interpreter.get_known_items(&interpreter.get_current_contents(array))
        && is_spreadable(&items)
    {
        let is_reflection = lookup_by_name(VARIADIC_INDEXES, name) == Some(leading.len())
            && (MEMBER_LOOKUPS.contains(name)
                || receiver.contains_term(|it| it.get_last_segment().is_some_and(|it| MEMBER_LOOKUPS.contains(it))));
        if is_reflection
            || production::is_variadic_index(interpreter.project, receiver, name, leading.len(), items.len())
        {
            args.positional.pop();
            args.positional.extend(items);
        }
    }
    args
}

/// Returns `false` if the array of `items` may be primitive, which makes it one argument, or if its only item may
/// itself be taken for the array.
fn is_spreadable(items: &[Value]) -> bool {
    let is_reference =
        |item: &Value| item.as_string().is_some() || item.as_term().is_none_or(|it| it.as_literal().is_none());
    match items {
        [] => true,
        [only] => only.as_string().is_some() || only.as_qualified_name().is_some(),
        _ => items.iter().any(|it| it.is_nullish() || is_reference(it)),
    }
}

/// Calls a method of `receiver`, which is neither a class nor an instance of test code.
pub fn call_method(interpreter: &mut Interpreter, receiver: &Value, call: &MethodCall) -> Value {
    let MethodCall { name, callee_range, range, .. } = *call;
    let is_sequence = receiver.as_object().is_some_and(|id| matches!(interpreter.heap.get(id), Object::List(..)));
    let current = interpreter.get_current_contents(receiver);
    let call_equivalent_method = |interpreter: &mut Interpreter, name: &str, argument: Option<Value>| {
        call_method(
            interpreter,
            receiver,
            &MethodCall { name: &name.into(), args: Args::from_positional(argument), ..*call },
        )
    };
    let is_symbolic_value = receiver.as_term().is_some_and(|it| it.as_qualified_name().is_none());
    let modelled = match (receiver, name.as_str(), &call.args.positional[..]) {
        (Value::Function(_), "andThen" | "compose" | "negate" | "and" | "or" | "reversed" | "thenComparing", _) => None,
        (Value::Function(_), ..) => Some(interpreter.call_value(receiver, call.args.clone(), range)),
        (_, "stream" | "toList" | "boxed", []) if is_sequence => Some(receiver.clone()),
        (_, "map" | "mapToObj", [function @ Value::Function(_)]) if is_sequence => {
            map_items(interpreter, receiver, function, range)
        }
        (_, "collect", [Value::Term(collector)])
            if collector.get_callee().and_then(Term::get_last_segment) == Some("toList") =>
        {
            Some(call_equivalent_method(interpreter, "toList", None))
        }
        (Value::Term(_), "orElseThrow", []) => Some(call_equivalent_method(interpreter, "get", None)),
        (_, "getFirst", []) => Some(call_equivalent_method(interpreter, "get", Some(Value::from_int(0, range)))),
        (Value::Object(_), "size", []) if current.as_object().is_some() => {
            interpreter.get_known_length(receiver, range)
        }
        (Value::Object(_), "get", [key]) if current.as_object().is_some() => {
            Some(interpreter.get_item(receiver, key, range))
        }
        (Value::Term(_), "get", [Value::Term(index)]) if index.is_op(Intrinsic::LoopIndex) => {
            Some(interpreter.get_item(receiver, &call.args.positional[0], range))
        }
        (Value::Term(_), "append" | "indexOf" | "lastIndexOf", [Value::Term(character)])
            if let Some(Literal::Other("char", quoted)) = character.as_literal() =>
        {
            let text = Value::from_string(&quoted[1..quoted.len() - 1], &character.range);
            Some(call_equivalent_method(interpreter, name, Some(text)))
        }
        (Value::Object(_), "put", [key, value]) => {
            interpreter.set_item(receiver, key, value.clone(), range);
            Some(interpreter.create_null(range))
        }
        (Value::Object(_) | Value::Term(_), "forEach", [action @ Value::Function(closure)])
            if closure.function.params.len() == 1 && (is_sequence || is_symbolic_value) =>
        {
            interpreter.iterate_items(receiver, &mut |interpreter, item, _| {
                run_code(interpreter, action, Args::from_positional([item]), range);
                ControlFlowExits::default()
            });
            Some(interpreter.create_null(range))
        }
        (_, "add", [_, _]) if is_sequence => {
            Some(interpreter.call_method(receiver, &"insert".into(), call.args.clone(), callee_range, range))
        }
        (Value::Term(term), _, []) if ACCESSORS.contains(name) && term.as_string().is_none() => {
            Some(interpreter.get_member(receiver, name, range))
        }
        _ => None,
    };
    modelled.unwrap_or_else(|| {
        let args = spread_variadic_array(interpreter, receiver, name, call.args.clone());
        let args = resolve_resources(interpreter, args, range);
        let args = production::cast_null_arguments(interpreter, receiver, name, args);
        interpreter.call_method(receiver, name, args, callee_range, range)
    })
}

/// Applies `function` to each item of `stream`. A stream is lazy, so an assertion in `function` may never run.
fn map_items(interpreter: &mut Interpreter, stream: &Value, function: &Value, range: &SourceRange) -> Option<Value> {
    let (items, start_index) = (interpreter.get_known_items(stream)?, interpreter.get_assertion_count());
    let results = items.into_iter().map(|it| interpreter.call_value(function, Args::from_positional([it]), range));
    let results = results.collect();
    interpreter.guard_assertions(start_index, &Term::new_op(GuardKind::UnawaitedCallback, Vec::new(), range.clone()));
    Some(interpreter.create_list(SequenceKind::List, results, range))
}
