//! Models the `Item` through which hooks and fixtures read and mark a test.

use std::rc::Rc;

use crate::interpreter::{Args, FrameworkValue, Interpreter, Value};
use crate::languages::python::framework::kinds::FrameworkKind;
use crate::languages::python::framework::markers::{self, FIXTURE_NAMES_KEY, parse_marker};
use crate::syntax::{Expr, ExprWalker, Name, Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{Intrinsic, SkipReason};

/// Creates the pytest `Item` that hooks receive. Markers that they add are appended to the list `added_markers`.
pub fn create_item(
    interpreter: &mut Interpreter,
    path: &str,
    titles: &[String],
    item_name: &str,
    markers: &[Value],
    added_markers: &Value,
    range: &SourceRange,
) -> Value {
    let parsed_markers: Vec<_> = markers.iter().filter_map(parse_marker).collect();
    let own_markers = parsed_markers.clone();
    let node_names = path.split('/').chain(titles.iter().map(String::as_str));
    let keywords = parsed_markers.iter().flat_map(|it| markers::iter_marker_names(it)).chain(node_names);
    let keywords =
        keywords.map(|keyword| (Term::new_string(keyword, range.clone()), Value::from_int(1, range))).collect();
    let (visible_markers, added_markers) = (added_markers.clone(), added_markers.clone());
    let filter_markers = move |interpreter: &mut Interpreter, args: &Args| -> Vec<Value> {
        let name = args.get(0, "name").and_then(Value::as_string);
        let added = interpreter.get_known_items(&visible_markers).unwrap_or_default();
        let markers = parsed_markers.iter().cloned().chain(added.iter().filter_map(parse_marker));
        markers.filter(|marker| name.is_none_or(|name| marker.has_segment(name))).map(Value::Framework).collect()
    };
    let keywords = interpreter.create_record(keywords, range);
    let item_keywords = keywords.clone();
    let filter_closest_markers = filter_markers.clone();
    let add_marker = Value::from_native(move |interpreter, args, range| {
        for marker in args.positional {
            let marker = marker.as_string().map_or_else(
                || marker.clone(),
                |name| Value::new_framework_value(FrameworkKind::Marker, name, Args::default(), range),
            );
            match find_triggering_marker(interpreter, &own_markers, range)
                .filter(|_| parse_marker(&marker).is_some_and(|it| it.has_segment("skip")))
            {
                Some(marker_range) => record_marker_skip(interpreter, &own_markers, marker_range, range),
                None => markers::apply_marker(interpreter, &marker),
            }
            // Setting a key under a guard would make all of `item.keywords` symbolic.
            if let Some(added) = parse_marker(&marker).filter(|_| interpreter.get_active_guards().is_empty()) {
                let name = Value::from_string(added.get_last_segment(), range);
                interpreter.set_item(&item_keywords, &name, Value::from_int(1, range), range);
            }
            interpreter.append_item(&added_markers, marker);
        }
        interpreter.create_null(range)
    });
    let classes = titles.split_last().map_or(&[][..], |(_, classes)| classes);
    let id = std::iter::once(path)
        .chain(classes.iter().map(String::as_str))
        .chain([item_name])
        .collect::<Vec<_>>()
        .join("::");
    let file = Interpreter::create_path_object(Interpreter::create_absolute_path(path, range), range);
    let all_markers = filter_markers(interpreter, &Args::default());
    let all_markers = interpreter.create_list(SequenceKind::List, all_markers, range);
    let named = [
        (markers::MARKERS_KEY, all_markers),
        ("name", Value::from_string(item_name, range)),
        ("originalname", Value::from_string(titles.last().map_or("", String::as_str), range)),
        ("nodeid", Value::from_string(id, range)),
        ("keywords", keywords),
        ("path", file.clone()),
        ("fspath", file),
        ("add_marker", add_marker),
        (
            "get_closest_marker",
            Value::from_native(move |interpreter, args, range| {
                let markers = filter_closest_markers(interpreter, &args);
                match args.get(0, "name").filter(|name| name.as_string().is_none()) {
                    Some(name) => create_marker_lookup(interpreter, name, &markers, range).into(),
                    None => markers.into_iter().next().unwrap_or_else(|| interpreter.create_null(range)),
                }
            }),
        ),
        (
            "iter_markers",
            Value::from_native(move |interpreter, args, range| {
                let markers = filter_markers(interpreter, &args);
                interpreter.create_list(SequenceKind::List, markers, range)
            }),
        ),
    ];
    Value::new_framework_value(
        FrameworkKind::Item,
        "",
        Args { positional: Vec::new(), named: named.map(|(name, value)| (name.into(), value)).into() },
        range,
    )
}

/// Returns `item` with the `names` of its fixtures, as the positional arguments of its member `FIXTURE_NAMES_KEY`.
pub fn attach_fixture_names<'a>(item: Value, names: impl Iterator<Item = &'a Name>) -> Value {
    let Some(mut copy) = item.as_framework_value(FrameworkKind::Item).cloned() else { return item };
    let names = Args::from_positional(names.map(|name| Value::from_string(name.clone(), &copy.range)));
    let names = Value::new_framework_value(FrameworkKind::Item, "", names, &copy.range);
    copy.args.named.push((Name::new_static(FIXTURE_NAMES_KEY), names));
    copy.into()
}

/// Creates the result of looking up the symbolic `name` in `markers`. `spec` and `parametrize` are omitted.
fn create_marker_lookup(interpreter: &mut Interpreter, name: &Value, markers: &[Value], range: &SourceRange) -> Term {
    let is_included = |marker: &&Value| {
        parse_marker(marker).is_none_or(|it| !it.has_segment("spec") && !it.has_segment("parametrize"))
    };
    let markers = markers.iter().filter(is_included).map(|marker| interpreter.reify_value(marker)).collect();
    let markers = Term::new(TermKind::List(SequenceKind::Set), markers, range.clone());
    Term::new_op(Intrinsic::Index, vec![markers, interpreter.reify_value(name)], range.clone())
}

/// Returns the range of the marker in `markers` that is named by the last string literal before `call_range`, in the
/// same top-level statement.
fn find_triggering_marker<'a>(
    interpreter: &Interpreter,
    markers: &'a [Rc<FrameworkValue>],
    call_range: &SourceRange,
) -> Option<&'a SourceRange> {
    let module = interpreter.project.load_module(&call_range.source.path)?;
    let chunk = module.chunks().iter().rfind(|chunk| chunk.offset <= call_range.start)?;
    let body = module.lower_chunk(chunk);
    let preceding = ExprWalker::from_body(&body).filter(|it| chunk.offset + it.span.end <= call_range.start);
    let find_marker = |expr: &Expr| {
        let name = expr.as_string().filter(|name| *name != "spec")?;
        markers.iter().find(|it| it.has_segment(name))
    };
    preceding.filter_map(find_marker).last().map(|marker| &marker.range)
}

/// Records a skip by a hook. It is reported at `marker_range`, because markers are added far more often than
/// the hooks that skip them.
fn record_marker_skip(
    interpreter: &mut Interpreter,
    markers: &[Rc<FrameworkValue>],
    marker_range: &SourceRange,
    call_range: &SourceRange,
) {
    // Exclude the guards of earlier skips from this skip's condition.
    let is_hook_guard = |guard: &&Term| markers.iter().all(|it| !it.range.contains(&guard.range));
    match interpreter
        .get_active_guards()
        .iter()
        .filter(is_hook_guard)
        .cloned()
        .reduce(|a, b| Term::new_op(Operator::And, vec![a, b], call_range.clone()))
    {
        Some(skip_condition) => skip_condition
            .negate()
            .split_conjuncts()
            .into_iter()
            .for_each(|it| interpreter.add_test_guard(&it.with_range(marker_range.clone()))),
        None => interpreter.disable_test(SkipReason {
            constant_range: Some(call_range.clone()),
            ..SkipReason::with_explanation(marker_range.clone(), "a hook skips it")
        }),
    }
}
