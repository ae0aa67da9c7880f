//! Models the predeclared functions, and the functions of the standard library and go-cmp that compare or build values.

use super::conditions::{DIFF, create_boolean, test_equality, test_error_is};
use super::structs::match_type;
use super::{create_operation, is_nil};
use crate::interpreter::{Args, FunctionTable, Interpreter, LibraryCall, Value};
use crate::languages::go::syntax::builtins::{Builtin, INTEGER_TYPES};
use crate::syntax::{CastType, Literal, Operator, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    ("len", |interpreter, call| Some(get_length(interpreter, call.args.get_positional(0)?, call.range))),
    ("append", append_items),
    ("make", |interpreter, call| match (match_type(call.args.get_positional(0)?)?.0, call.args.get_positional(1)) {
        (Builtin::MapType, _) => Some(interpreter.create_record(Vec::new(), call.range)),
        (Builtin::ListType, Some(length)) if length.as_int() == Some(0) => {
            Some(interpreter.create_list(SequenceKind::List, Vec::new(), call.range))
        }
        _ => None,
    }),
    ("delete", |interpreter, call| {
        interpreter.delete_item(call.args.get_positional(0)?, call.args.get_positional(1)?, call.range);
        Some(interpreter.create_null(call.range))
    }),
    ("panic", |interpreter, call| {
        super::deferred_calls::eval_panic(interpreter, call.args.get_positional(0)?, call.range);
        Some(interpreter.create_null(call.range))
    }),
    ("log#Fatal log#Fatalf log#Fatalln log#Panic log#Panicf", |interpreter, call| {
        interpreter.record_failure(call.range);
        Some(super::create_logging_result(call.range))
    }),
    ("any error bool", |_, call| call.args.get_positional(0).cloned()),
    ("string", |_, call| call.args.get_positional(0).filter(|value| value.as_int().is_none()).cloned()),
    ("float64", |_, call| {
        let number = call.args.get_positional(0)?.as_term()?;
        match number.as_literal()? {
            Literal::Int(value) => {
                Some(Value::from_literal(Literal::Float(i32::try_from(*value).ok()?.into()), &number.range))
            }
            _ => Some(number.clone().into()),
        }
    }),
    (
        "reflect#DeepEqual bytes#Equal slices#Equal maps#Equal github.com/google/go-cmp/cmp#Equal",
        |interpreter, call| Some(compare_values(interpreter, call)?.into()),
    ),
    ("github.com/google/go-cmp/cmp#Diff", |interpreter, call| {
        Some(create_operation(DIFF, vec![compare_values(interpreter, call)?], call.range).into())
    }),
    ("errors#Is", |interpreter, call| {
        Some(test_error_is(interpreter, call.args.get_positional(0)?, call.args.get_positional(1)?, call.range).into())
    }),
    ("strings#Contains slices#Contains bytes#Contains", |interpreter, call| {
        Some(interpreter.apply_operator(Operator::Includes, &call.args.positional, call.range))
    }),
    ("strings#HasPrefix strings#HasSuffix", |_, call| {
        let [text, part] = [0, 1].map(|index| call.args.get_positional(index).and_then(Value::as_string));
        let has_part = if call.name.ends_with("Prefix") { str::starts_with::<&str> } else { str::ends_with::<&str> };
        let operands = call.args.positional.iter().filter_map(Value::as_term).cloned().collect();
        Some(create_boolean(has_part(text?, part?), call.range).with_provenance(operands).into())
    }),
    ("strings#Join", |interpreter, call| {
        let list = call.args.get_positional(0).filter(|list| list.as_object().is_some())?;
        interpreter.join_strings(list, call.args.get_positional(1)?, call.range)
    }),
    ("fmt#Sprintf", format_literals),
    ("strconv#Itoa", |interpreter, call| {
        call.args
            .get_positional(0)?
            .as_int()
            .map(|_| interpreter.concatenate_strings(&call.args.positional, call.range))
    }),
    // A flag has its default value unless a command sets it, which is then an option that is not modeled.
    ("flag#Bool flag#String flag#Int", |_, call| call.args.get_positional(1).cloned()),
    (
        "encoding/json#Unmarshal gopkg.in/yaml.v3#Unmarshal go.yaml.in/yaml#Unmarshal sigs.k8s.io/yaml#Unmarshal",
        super::decoding::call_decoder,
    ),
]);

pub fn call_function(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    let Some(target) = create_integer_type(call.name) else { return FUNCTIONS.eval_call(interpreter, call) };
    Some(interpreter.cast_value(call.args.get_positional(0)?, &target, call.range))
}

/// Returns the predeclared type `name` if it is an integer type.
pub fn create_integer_type(name: &str) -> Option<CastType> {
    let name = match name {
        _ if !INTEGER_TYPES.contains(name) => return None,
        "int" | "uint" => format!("{name}64"),
        "byte" => "uint8".into(),
        "rune" => "int32".into(),
        name => name.into(),
    };
    let bit_count = name.trim_start_matches(char::is_alphabetic).parse::<u32>().unwrap_or(64);
    let minimum = if name.starts_with('u') { 0 } else { -1i128 << (bit_count - 1) };
    Some(CastType { name: name.into(), integer_range: Some(minimum..=minimum + (1i128 << bit_count) - 1) })
}

pub fn get_length(interpreter: &mut Interpreter, collection: &Value, range: &SourceRange) -> Value {
    match collection.as_term().zip(collection.as_string()) {
        Some((term, text)) => {
            Term::new_int(text.len() as i128, range.clone()).with_provenance(vec![term.clone()]).into()
        }
        None if is_nil(collection) => Value::from_int(0, range),
        None => interpreter.get_known_length(collection, range).unwrap_or_else(|| {
            interpreter.call_external(
                &Term::new_reference("len", range.clone()).into(),
                &Args::from_positional([collection.clone()]),
                range,
            )
        }),
    }
}

fn append_items(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    let (list, added) = call.args.positional.split_first()?;
    let unescaped = list.as_object().filter(|id| interpreter.heap.get_slot(*id).escaped_term.is_none());
    let mut items = match unescaped.and_then(|_| interpreter.get_known_items(list)) {
        Some(items) => items,
        None if is_nil(list) => Vec::new(),
        None => vec![Term::new_op(Intrinsic::Spread, vec![interpreter.reify_value(list)], call.range.clone()).into()],
    };
    items.extend(added.iter().cloned());
    Some(interpreter.create_list(SequenceKind::List, items, call.range))
}

/// Returns the condition that the first two arguments are equal under the options that follow them.
fn compare_values(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Term> {
    match &call.args.positional[..] {
        [left, right] => Some(test_equality(interpreter, left, right, call.range)),
        [_, _, ..] => Some(create_operation(
            "cmp.Equal",
            call.args.positional.iter().map(|it| interpreter.reify_value(it)).collect(),
            call.range,
        )),
        _ => None,
    }
}

/// Formats string and integer literals with verbs that have no flags, and a symbolic value with `%s`. Next to other text,
/// `%v` and `%d` convert a symbolic value as `fmt.Sprint` and `strconv.Itoa` do.
fn format_literals(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    let (format, values) = call.args.positional.split_first()?;
    let (mut texts, format_range) = (format.as_string()?.split('%'), interpreter.get_value_range(format));
    let mut parts = vec![Value::from_string(texts.next()?, &format_range)];
    let has_other_text = format.as_string()?.len() > "%v".len();
    for value in values {
        let text = texts.next()?;
        let converter = match text.as_bytes().first() {
            Some(b'v') => Some("fmt#Sprint"),
            Some(b'd') => Some("strconv#Itoa"),
            _ => None,
        };
        let verbs = match value.as_term().filter(|it| !it.is_spread())?.as_literal() {
            Some(Literal::Int(_)) => &['d', 'v'][..],
            Some(Literal::String(_)) => &['s', 'v'],
            Some(_) => return None,
            None if has_other_text && let Some(name) = converter => {
                let function = Term::new_reference(name, format_range.clone()).into();
                let converted = interpreter.call_value(&function, Args::from_positional([value.clone()]), call.range);
                parts.extend([converted, Value::from_string(&text[1..], &format_range)]);
                continue;
            }
            None => &['s'],
        };
        parts.extend([value.clone(), Value::from_string(text.strip_prefix(verbs)?, &format_range)]);
    }
    texts.next().is_none().then(|| interpreter.concatenate_strings(&parts, call.range))
}
