//! Records the static types that terms omit: those of declarations, and those of integers that are boxed.

use xxhash_rust::xxh3::xxh3_128;

use super::{FrameworkKind, MethodCall, production};
use crate::interpreter::{Interpreter, Value};
use crate::languages::java::syntax::create_integer_type;
use crate::syntax::CastType;
use crate::trace::term::{SourceRange, Term, combine_hashes};
use crate::trace::{NameSet, UNKNOWN_TYPE};

/// The library methods whose arguments are objects, among which `1` does not equal `1L`.
static BOXING_METHODS: NameSet = NameSet::new(
    "get getOrDefault put remove contains* doesNotContain* hasItem* asList singleton* equals assertNotEquals isNotEqualTo",
);
/// The classes whose factory method `of` takes objects.
static CONTAINERS: NameSet = NameSet::new("List Set Map Optional ImmutableList ImmutableSet ImmutableMap");

/// Records that the declaration at `range` gives `value` the type whose names or classes are `types`.
pub fn record_declared_type(interpreter: &mut Interpreter, value: &Value, types: &[Value], range: &SourceRange) {
    let create_part = |part: &Value| {
        // A class of test code may be renamed.
        let name = part.as_term().and_then(Term::get_last_segment).unwrap_or(UNKNOWN_TYPE);
        let integer_type = part.as_string().and_then(|name| create_integer_type(name));
        integer_type.unwrap_or_else(|| CastType { name: name.into(), integer_range: None })
    };
    let hash = interpreter.reify_detached(value).hash;
    interpreter.record_static_type(hash, &Vec::from_iter(types.iter().map(create_part)), range);
}

/// Returns the names of the type of the integer `constant`, an argument of the call at `call_range`, if it is a literal.
fn get_literal_type(constant: &Term, call_range: &SourceRange) -> Option<&'static str> {
    let (range, text) = (&constant.range, constant.range.text().trim_start_matches('-'));
    let preceding_text = range.source.text.get(..range.start as usize)?.trim_end();
    constant.as_int().filter(|_| text.starts_with(char::is_numeric) && !text.contains(' '))?;
    // A cast or the declaration of a variable may widen a literal without a suffix.
    match preceding_text.strip_suffix(')').map(|cast| cast.rsplit('(').next().unwrap_or_default()) {
        Some("byte") => Some("byte Byte"),
        Some("short") => Some("short Short"),
        Some("long") => Some("long Long"),
        Some(_) => None,
        None if text.ends_with(['l', 'L']) => Some("long Long"),
        None => call_range.contains(range).then_some("int Integer"),
    }
}

/// Records the types of the integer literals in `call`, a call on `receiver`, if they are boxed or select an overload.
pub fn record_boxed_integers(interpreter: &mut Interpreter, receiver: &Value, call: &MethodCall) {
    let (name, args, project) = (call.name.as_str(), &call.args.positional, interpreter.project);
    let is_object = |value: &Value| value.as_term().is_some_and(|it| production::returns_object(project, it));
    for (index, argument) in args.iter().enumerate() {
        let Some(type_name) = argument.as_term().and_then(|it| get_literal_type(it, call.range)) else { continue };
        let is_boxed = match name {
            "of" => receiver.as_qualified_name().is_some_and(|it| CONTAINERS.contains(it)),
            "assertEquals" => args.iter().any(is_object),
            "isEqualTo" => receiver
                .as_framework_value(FrameworkKind::Subject)
                .is_some_and(|chain| chain.args.get_positional(0).is_some_and(is_object)),
            _ => {
                let declared = receiver.as_term().and_then(|it| production::depends_on_type(project, it, call, index));
                declared.unwrap_or_else(|| BOXING_METHODS.contains(name))
            }
        };
        if is_boxed {
            let hashes = [receiver, argument].map(|it| it.as_term().map_or(0, |term| term.hash));
            let subject_hash = hashes.into_iter().fold(xxh3_128(name.as_bytes()), combine_hashes);
            let part = CastType { name: type_name.into(), integer_range: None };
            interpreter.record_static_type(subject_hash, &[part], &interpreter.get_value_range(argument));
        }
    }
}
