//! Models the functions and methods of the standard library and of serde that only convert or read test data.

use super::iteration::convert_to_items;
use super::results::{Wrapper, test_equality};
use super::{RustDialect, equivalents};
use crate::interpreter::{
    Args, ControlFlowExits, CoreKind, DataFormat, FunctionTable, Interpreter, LibraryCall, Object, Value,
};
use crate::languages::rust::crates::manifest::find_package_directory;
use crate::syntax::{Literal, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::util::paths::join_normalized;

static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    ("Some Ok Err", |_, call| Some(call.name.parse::<Wrapper>().ok()?.wrap(call.get_only_argument()?, call.range))),
    (
        "Box.new Box.pin std#rc.Rc.new std#sync.Arc.new std#rc.Rc.clone std#sync.Arc.clone std#hint.black_box Clone.clone \
         String.from std#borrow.Cow.Borrowed std#borrow.Cow.Owned std#panic.AssertUnwindSafe",
        |_, call| call.get_only_argument(),
    ),
    ("String.new String.default", |_, call| Some(Value::from_string("", call.range))),
    ("Vec.new Vec.default Vec.with_capacity", |interpreter, call| {
        Some(interpreter.create_list(SequenceKind::List, Vec::new(), call.range))
    }),
    ("Vec.from", |_, call| call.get_only_argument().filter(|list| list.as_object().is_some())),
    (
        "futures#executor.block_on tokio_test#block_on pollster#block_on smol#block_on async_std#task.block_on",
        |interpreter, call| Some(interpreter.await_value(call.get_only_argument()?)),
    ),
    ("std#path.Path.new std#path.PathBuf.from", |_, call| {
        Some(Interpreter::create_path_object(
            call.get_only_argument().filter(|text| text.as_string().is_some())?,
            call.range,
        ))
    }),
    ("std#fs.read_to_string std#fs.read tokio#fs.read_to_string tokio#fs.read", |interpreter, call| {
        // A test runs in the directory of its package.
        let directory = find_package_directory(interpreter.project, &call.range.source.path);
        Some(Wrapper::Ok.wrap(read_file(interpreter, directory, &call.get_only_argument()?)?, call.range))
    }),
    ("serde_json#from_str serde_json#from_slice", |interpreter, call| parse_file(interpreter, call, DataFormat::Json)),
    ("serde_yaml#from_str serde_yaml#from_slice", |interpreter, call| parse_file(interpreter, call, DataFormat::Yaml)),
    ("toml#from_str", |interpreter, call| parse_file(interpreter, call, DataFormat::Toml)),
]);

/// The methods without arguments that are modeled for any receiver, or for one whose value is known.
static NULLARY_METHODS: FunctionTable = FunctionTable::new(&[
    ("clone to_owned to_vec as_ref as_str as_slice as_deref deref as_path to_path_buf copied cloned", |_, call| {
        Some(call.callee.clone())
    }),
    ("to_string", |interpreter, call| {
        let is_instance = call.callee.as_object().is_some();
        (!is_instance).then(|| interpreter.concatenate_strings(std::slice::from_ref(call.callee), call.range))
    }),
    ("into", |_, call| is_string(call.callee).then(|| call.callee.clone())),
    ("iter into_iter collect", |interpreter, call| {
        let items = list_items(interpreter, call.callee)?;
        Some(interpreter.create_list(SequenceKind::List, items, &interpreter.get_value_range(call.callee)))
    }),
    ("len", |interpreter, call| interpreter.get_known_length(call.callee, call.range)),
    ("is_empty", |interpreter, call| {
        let length = interpreter.call_value(
            &Term::new_reference(".len", call.range.clone()).into(),
            Args::from_positional([call.callee.clone()]),
            call.range,
        );
        Some(test_equality(interpreter, &length, &Value::from_int(0, call.range), call.range).into())
    }),
    ("enumerate", |interpreter, call| {
        let items = list_items(interpreter, call.callee)?;
        let indexes = (0..items.len()).map(|index| Value::from_int(index, call.range)).collect();
        Some(zip_items(interpreter, indexes, items, call.range))
    }),
]);

static METHODS: FunctionTable = FunctionTable::new(&[
    ("eq ne", |interpreter, call| {
        let equality = test_equality(interpreter, call.callee, &call.get_only_argument()?, call.range);
        Some(if call.name == "eq" { equality } else { equality.negate() }.into())
    }),
    ("zip", |interpreter, call| {
        let (first, second) =
            (list_items(interpreter, call.callee)?, list_items(interpreter, &call.get_only_argument()?)?);
        Some(zip_items(interpreter, first, second, call.range))
    }),
    ("for_each", |interpreter, call| {
        let (callback, items) = (
            call.get_only_argument().filter(|it| it.as_function().is_some())?,
            convert_to_items(interpreter, call.callee),
        );
        interpreter.iterate_items(&items, &mut |interpreter, item, _| {
            let start_time = interpreter.get_timestamp();
            let result = interpreter.call_value(&callback, Args::from_positional([item]), call.range);
            interpreter.discard_result(&result, start_time);
            ControlFlowExits::default()
        });
        Some(interpreter.create_null(call.range))
    }),
    ("join", |interpreter, call| {
        call.callee.as_framework_value(CoreKind::Path)?;
        interpreter.join_path(call.callee, &call.args.positional, call.range)
    }),
    ("block_on", |interpreter, call| Some(interpreter.await_value(call.get_only_argument()?))),
]);

fn is_string(value: &Value) -> bool {
    value.as_term().is_some_and(|term| {
        matches!(term.as_literal(), Some(Literal::String(_))) || term.is_op(Intrinsic::Concatenation)
    })
}

/// Returns the items of a known list or range.
fn list_items(interpreter: &mut Interpreter, iterable: &Value) -> Option<Vec<Value>> {
    let list = convert_to_items(interpreter, iterable);
    list.as_object().filter(|id| interpreter.heap.get_slot(*id).escaped_term.is_none())?;
    interpreter.get_known_items(&list)
}

fn zip_items(interpreter: &mut Interpreter, first: Vec<Value>, second: Vec<Value>, range: &SourceRange) -> Value {
    let create_pair = |(first, second): (Value, Value)| {
        let row_range = interpreter.get_value_range(&second);
        interpreter.create_list(SequenceKind::Tuple, vec![first, second], &row_range)
    };
    let pairs = first.into_iter().zip(second).map(create_pair).collect();
    interpreter.create_list(SequenceKind::List, pairs, range)
}

/// Returns the content of the repository's file at `path`, which is absolute or relative to `directory`.
pub fn read_file(interpreter: &mut Interpreter, directory: &str, path: &Value) -> Option<Value> {
    let text = Interpreter::get_path_string(path)?;
    let path =
        if text.starts_with('/') { Interpreter::to_repository_path(text) } else { join_normalized(directory, text) }?;
    interpreter.read_repository_file(&path)
}

/// Parses the content of a data file. If production code deserializes it, the call remains and receives the data.
fn parse_file(interpreter: &mut Interpreter, call: &LibraryCall, format: DataFormat) -> Option<Value> {
    let text =
        call.get_only_argument().filter(|text| !interpreter.get_value_range(text).source.path.ends_with(".rs"))?;
    let data = interpreter.parse_data(format, &text, call.range)?;
    let Some((_, result_type)) = call.args.named.first() else { return Some(Wrapper::Ok.wrap(data, call.range)) };
    let result_type = interpreter.reify_value(result_type);
    let is_production_name = |term: &Term| {
        term.as_qualified_name().is_some_and(|it| !interpreter.project.is_library_name(it, &call.range.source.path))
    };
    if result_type.contains_term(is_production_name) {
        return Some(interpreter.call_external(
            call.callee,
            &Args { positional: vec![data], named: call.args.named.clone() },
            call.range,
        ));
    }
    // The attributes of the type determine which keys are read.
    interpreter.record_patch(result_type, Vec::new(), call.range);
    Some(Wrapper::Ok.wrap(data, call.range))
}

pub fn call_function(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    FUNCTIONS.eval_call(interpreter, call).or_else(|| equivalents::call_function(interpreter, call))
}

impl RustDialect {
    /// Calls the method `name` of the first of `args`.
    pub(super) fn call_method(
        &self,
        interpreter: &mut Interpreter,
        name: &str,
        args: &Args,
        callee_range: &SourceRange,
        range: &SourceRange,
    ) -> Option<Value> {
        let (receiver, args) = (args.get_positional(0)?.clone(), args.clone().without_first(1));
        let args = equivalents::normalize_pattern(&receiver, name, args);
        if name == "parse"
            && is_string(&receiver)
            && let Some(result) = equivalents::parse_text(interpreter, &receiver, &args, range)
        {
            return Some(result);
        }
        if args.named.is_empty() {
            let has_message =
                name.starts_with("expect") && matches!(&args.positional[..], [message] if is_string(message));
            let call = LibraryCall { callee: &receiver, name, args: &args, range };
            let modeled = (args.positional.is_empty() || has_message)
                .then(|| self.call_result_method(interpreter, name, &receiver, range))
                .flatten()
                .or_else(|| {
                    if args.positional.is_empty() { &NULLARY_METHODS } else { &METHODS }.eval_call(interpreter, &call)
                })
                .or_else(|| equivalents::METHODS.eval_call(interpreter, &call));
            if modeled.is_some() {
                return modeled;
            }
        }
        // `Interpreter::call_method` would look `name` up among the fields, or append it to a qualified name.
        let is_list = receiver.as_object().is_some_and(|id| matches!(interpreter.heap.get(id), Object::List(..)));
        if !is_list && !is_string(&receiver) {
            let method = Term::new(
                TermKind::Member(name.into()),
                vec![interpreter.escape_value(&receiver)],
                callee_range.clone(),
            );
            return Some(interpreter.call_external(&method.into(), &args, range));
        }
        Some(interpreter.call_method(&receiver, &name.into(), args, callee_range, range))
    }
}
