//! Rewrites uses of the standard library to one of their equivalent forms.

use crate::interpreter::{Args, FunctionTable, Interpreter, LibraryCall, Value, create_condition, lookup_by_name};
use crate::languages::rust::lowering::annotations::get_integer_range;
use crate::languages::rust::lowering::builtins::Builtin;
use crate::syntax::{CastType, Literal, Operator};
use crate::trace::NameSet;
use crate::trace::term::{SourceRange, Term};

const NANOSECONDS_BY_CONSTRUCTOR: &[(&str, i128)] = &[
    ("from_nanos", 1),
    ("from_micros", 1_000),
    ("from_millis", 1_000_000),
    ("from_secs", 1_000_000_000),
    ("from_mins", 60_000_000_000),
    ("from_hours", 3_600_000_000_000),
];

/// Environment variables that only control diagnostic output.
static LOGGING_VARIABLES: NameSet = NameSet::new("RUST_LOG RUST_LOG_STYLE RUST_BACKTRACE RUST_LIB_BACKTRACE");

/// Methods of strings that do the same with a character as with a string of it.
static PATTERN_METHODS: NameSet = NameSet::new(
    "contains starts_with ends_with find rfind split rsplit split_once rsplit_once split_terminator matches replace \
     strip_prefix strip_suffix trim_start_matches trim_end_matches push write_char",
);

static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    (
        "std#sync.LazyLock.new std#cell.LazyCell.new once_cell#sync.Lazy.new once_cell#unsync.Lazy.new",
        |interpreter, call| Some(interpreter.call_value(&call.get_only_argument()?, Args::default(), call.range)),
    ),
    ("std#env.set_var std#env.remove_var", |interpreter, call| {
        let (name, values) = call.args.positional.split_first()?;
        let values = values.iter().map(|value| interpreter.escape_value(value)).collect();
        // The engine recognizes infrastructure by the words of a name, and `RUST_LOG` has none of them.
        let suffix = if LOGGING_VARIABLES.contains(name.as_string()?) { "_LOGGING" } else { "" };
        let target = format!("std#env.{}{suffix}", name.as_string()?);
        let target = Term::new_reference(target, interpreter.get_value_range(name));
        Some(interpreter.record_patch(target, values, call.range).into())
    }),
]);

pub static METHODS: FunctionTable = FunctionTable::new(&[
    ("as_bytes", |_, call| {
        let text = call.callee.as_term().filter(|_| call.args.positional.is_empty())?;
        let bytes = String::from_iter(text.as_string()?.bytes().map(char::from));
        Some(Value::from_literal(Literal::Other("bytes", bytes.into()), &text.range))
    }),
    ("contains", |interpreter, call| {
        let bounds = call.callee.as_term()?;
        let upper_operator = match bounds.kind.get_spelling()?.parse().ok()? {
            Builtin::Range => Operator::Less,
            Builtin::InclusiveRange => Operator::LessOrEqual,
            _ => return None,
        };
        let [start, end] = &bounds.args[..] else { return None };
        let item = call.get_only_argument().filter(|_| !start.is_nullish() && !end.is_nullish())?;
        let item = interpreter.reify_value(&item);
        let lower = create_condition(Operator::LessOrEqual, vec![start.clone(), item.clone()], call.range);
        let upper = create_condition(upper_operator, vec![item, end.clone()], call.range);
        Some(Term::new_op(Operator::And, vec![lower, upper], call.range.clone()).into())
    }),
]);

/// Returns `args`, the arguments of the method `name` of `receiver`, with a string in place of a character pattern.
pub fn normalize_pattern(receiver: &Value, name: &str, mut args: Args) -> Args {
    if let Some(Value::Term(pattern)) = args.positional.first_mut()
        && let Some(Literal::Other("char", text)) = pattern.as_literal()
        && receiver.as_term().is_some()
        && PATTERN_METHODS.contains(name)
    {
        *pattern = Term::new_string(text.clone(), pattern.range.clone());
    }
    args
}

/// Evaluates `text.parse::<Type>()`, whose type argument is in `args`, as `Type::from_str(text)`.
pub fn parse_text(interpreter: &mut Interpreter, text: &Value, args: &Args, range: &SourceRange) -> Option<Value> {
    let ([], [(_, Value::Term(target))]) = (&args.positional[..], &args.named[..]) else { return None };
    let function = Term::new_reference(target.as_qualified_name()?.join_member("from_str"), target.range.clone());
    Some(interpreter.call_external(&function.into(), &Args::from_positional([text.clone()]), range))
}

pub fn call_function(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    let ((owner, name), range) = (call.name.rsplit_once('.')?, call.range);
    match (owner, get_integer_range(owner)) {
        ("std#time.Duration", _) => {
            let nanoseconds =
                call.get_only_argument()?.as_int()?.checked_mul(lookup_by_name(NANOSECONDS_BY_CONSTRUCTOR, name)?)?;
            let constructor = Term::new_reference("std#time.Duration.from_nanos", range.clone());
            let count = Term::new_int(nanoseconds, range.clone())
                .with_provenance(vec![call.get_only_argument()?.as_term()?.clone()]);
            Some(interpreter.call_external(&constructor.into(), &Args::from_positional([count.into()]), range))
        }
        (_, integer_range) if name == "from" && (integer_range.is_some() || owner == "f64") => Some(
            interpreter.cast_value(&call.get_only_argument()?, &CastType { name: owner.into(), integer_range }, range),
        ),
        (_, Some(_)) => {
            let constant = lookup_by_name(&[("min_value", "MIN"), ("max_value", "MAX")], name)?;
            Some(Term::new_reference(format!("{owner}.{constant}"), range.clone()).into())
        }
        _ => FUNCTIONS.eval_call(interpreter, call),
    }
}
