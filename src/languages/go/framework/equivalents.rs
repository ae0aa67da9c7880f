//! Rewrites uses of the standard library to one of their equivalent forms.

use super::deferred_calls::call_as_statement;
use super::{call_external, create_logging_result, create_nil, create_tuple, is_nil};
use crate::interpreter::{Args, FunctionTable, Interpreter, Value};
use crate::languages::go::standard_constants::find_constant;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{GuardKind, NameSet};

/// Each row has a package, one of its members, and the qualified name of the member's equivalent.
const ALIASES: &[(&str, &str, &str)] = &[
    ("context", "TODO", "context#Background"),
    ("io/ioutil", "Discard", "io#Discard"),
    ("io/ioutil", "NopCloser", "io#NopCloser"),
    ("io/ioutil", "ReadAll", "io#ReadAll"),
    ("io/ioutil", "ReadFile", "os#ReadFile"),
    ("io/ioutil", "TempDir", "os#MkdirTemp"),
    ("io/ioutil", "TempFile", "os#CreateTemp"),
    ("io/ioutil", "WriteFile", "os#WriteFile"),
    ("reflect", "Ptr", "reflect#Pointer"),
];

static BUFFER_CONSTRUCTORS: NameSet = NameSet::new("bytes#Buffer bytes#NewBuffer bytes#NewBufferString");
static UNOBSERVED_WRITERS: NameSet = NameSet::new("io#Discard os#Stdout os#Stderr");

pub static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    ("time#Duration time#Month", |_, call| call.args.get_positional(0).filter(|it| it.as_int().is_some()).cloned()),
    ("fmt#Errorf", |interpreter, call| {
        call.args.get_positional(0)?.as_string().filter(|format| !format.contains("%w"))?;
        let text = format_text(interpreter, call.args.clone(), call.range);
        Some(call_function(interpreter, "errors#New", &Args::from_positional([text]), call.range))
    }),
    ("fmt#Fprintf", |interpreter, call| {
        let writer = call.args.get_positional(0)?.clone();
        let text = match &call.args.positional[1..] {
            // `go vet` rejects a computed format without arguments, which is meant as plain text.
            [text @ Value::Term(format)] if !format.contains_term(has_verb) => text.clone(),
            _ => format_text(interpreter, call.args.clone().without_first(1), call.range),
        };
        Some(call_function(interpreter, "fmt#Fprint", &Args::from_positional([writer, text]), call.range))
    }),
    ("fmt#Appendf", |interpreter, call| {
        call.args.get_positional(0).filter(|buffer| is_nil(buffer))?;
        Some(format_text(interpreter, call.args.clone().without_first(1), call.range))
    }),
    ("strings#Replace bytes#Replace", |interpreter, call| {
        let (count, rest) = call.args.positional.split_last()?;
        let (name, args) = (format!("{}All", call.name), Args::from_positional(rest.to_vec()));
        (count.as_int()? < 0).then(|| call_function(interpreter, &name, &args, call.range))
    }),
    ("os#MkdirTemp", |interpreter, call| {
        call.args.get_positional(0)?.as_string().filter(|parent| parent.is_empty())?;
        let directory = call_function(interpreter, "testing#T.TempDir", &Args::default(), call.range);
        Some(create_tuple(interpreter, vec![directory, create_nil(call.range)], call.range))
    }),
    ("os#Setenv os#Unsetenv", |interpreter, call| {
        record_environment_variable(interpreter, call.args, call.range).map(|_| create_nil(call.range))
    }),
    ("log#SetOutput", |_, call| {
        UNOBSERVED_WRITERS
            .matches_term(call.args.get_positional(0)?.as_term()?)
            .then(|| create_logging_result(call.range))
    }),
]);

pub static METHODS: FunctionTable = FunctionTable::new(&[
    // Conversions between strings and bytes are erased.
    ("Bytes", |interpreter, call| {
        let buffer = call.callee.as_term()?;
        let is_recorded_body = buffer.get_last_segment() == Some("Body")
            && buffer.args.first()?.match_call("net/http/httptest#NewRecorder").is_some();
        (is_recorded_body || BUFFER_CONSTRUCTORS.matches_term(buffer.get_callee()?))
            .then(|| call_method(interpreter, buffer, "String", &Args::default(), call.range))
    }),
    ("Go", |interpreter, call| {
        let (group, task, range) = (call.callee.as_term()?, call.args.get_positional(0)?, call.range);
        group.match_call("sync#WaitGroup")?;
        let call_for_effect = |it: &mut Interpreter, name, args| {
            let start_time = it.get_timestamp();
            let result = call_method(it, group, name, &args, range);
            it.discard_result(&result, start_time);
        };
        call_for_effect(interpreter, "Add", Args::from_positional([Value::from_int(1, range)]));
        interpreter.run_with_guard(&Term::new_op(GuardKind::Unawaited, Vec::new(), range.clone()), |it| {
            call_as_statement(it, task, Args::default(), range);
            call_for_effect(it, "Done", Args::default());
        });
        Some(interpreter.create_null(range))
    }),
]);

fn call_function(interpreter: &mut Interpreter, name: &str, args: &Args, range: &SourceRange) -> Value {
    call_external(interpreter, Term::new_reference(name, range.clone()), args, range)
}

fn has_verb(term: &Term) -> bool {
    term.as_string().is_some_and(|text| text.contains('%'))
}

fn format_text(interpreter: &mut Interpreter, args: Args, range: &SourceRange) -> Value {
    interpreter.call_value(&Term::new_reference("fmt#Sprintf", range.clone()).into(), args, range)
}

fn call_method(interpreter: &mut Interpreter, receiver: &Term, name: &str, args: &Args, range: &SourceRange) -> Value {
    let method = Term::new(TermKind::Member(name.into()), vec![receiver.clone()], range.clone());
    call_external(interpreter, method, args, range)
}

/// Records the patch that sets or unsets an environment variable, unless its name in `args` is symbolic.
pub fn record_environment_variable(interpreter: &mut Interpreter, args: &Args, range: &SourceRange) -> Option<Term> {
    let (name, values) = args.positional.split_first()?;
    let target = Term::new_reference(format!("os#Environ.{}", name.as_string()?), interpreter.get_value_range(name));
    let values = values.iter().map(|value| interpreter.escape_value(value)).collect();
    Some(interpreter.record_patch(target, values, range))
}

/// Returns the value or the equivalent of the member `name` of the library `package`.
pub fn resolve_library_member(package: &str, name: &str, range: &SourceRange) -> Option<Value> {
    if let Some(constant) = find_constant(package, name) {
        return Some(Value::from_literal(constant, range));
    }
    let (.., equivalent) = ALIASES.iter().find(|(owner, member, _)| (*owner, *member) == (package, name))?;
    Some(Term::new_reference(*equivalent, range.clone()).into())
}
