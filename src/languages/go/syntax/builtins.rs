//! The constructs that lowering converts to calls, because their meaning depends on types or packages.

use strum::{EnumString, IntoStaticStr};

use crate::syntax::build::{create_call_expr, create_name_expr};
use crate::syntax::{Expr, Literal, Name, Span};
use crate::trace::NameSet;

/// Not `Literal::Null`, because the interpreter assumes that a capitalized name, or a call of one, is never null.
pub const NIL: Literal = Literal::Other("nil", smol_str::SmolStr::new_inline("nil"));
/// The kind of the literal that stands for an identifier before a colon in a composite literal.
pub const KEY_KIND: &str = "key";
/// The attribute of a struct type that lists its embedded fields.
pub const EMBEDDED_ATTRIBUTE: &str = "embedded";
/// The attribute of a struct type that lists the name and the tag of each field that has one, alternately.
pub const TAGS_ATTRIBUTE: &str = "tags";
const PREFIX: char = '<';

pub static INTEGER_TYPES: NameSet =
    NameSet::new("int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 uintptr byte rune");

pub fn is_basic_type(name: &str) -> bool {
    INTEGER_TYPES.contains(name) || ["string", "bool", "float32", "float64"].contains(&name)
}

/// Each variant lists its arguments in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum Builtin {
    /// `(value, declared_type?)`.
    Address,
    /// `(name, value)`, for a name that no function declares.
    AssignGlobal,
    /// `(value)`: an operand of `if`, `for`, `!`, `&&` or `||`.
    Condition,
    /// `(value)`: copies a struct, unless `value` is a pointer.
    Copy,
    /// `(function, data, pointer, type)`: a call of `Unmarshal`. Returns its error and the variable's new value.
    Decode,
    /// `(function, arguments..)`.
    Defer,
    /// `(underlying_type)`: a basic type that test code defines.
    DefineType,
    /// `(pointer)`.
    Dereference,
    /// `(value)`: copies an external struct into a variable whose fields are assigned later.
    Detach,
    /// `(dividend, divisor)`.
    Divide,
    /// `(patterns)`: the value of a `//go:embed` variable.
    Embed,
    /// `(left, right)`.
    Equal,
    /// `(object, name)`: the address of a field.
    FieldAddress,
    /// `(function, arguments..)`.
    Go,
    /// `(collection, key)`.
    Index,
    /// `(function, type_arguments..)`. It may also be an index expression, as in `handlers[key](x)`.
    Instantiate,
    /// `(entry?)`: starts an iteration, or without `entry` ends the loop. The span of the call identifies the loop.
    Iteration,
    /// `(type, key, value, ..)`: a composite literal. An elided type is undefined.
    KeyedLiteral,
    /// `(map, key)`: the two results of an index expression.
    Lookup,
    /// `(text, comment_keyword)`: the output comment of an example.
    Output,
    /// `(address)`: gives the result of `&` its pointer type.
    Pointer,
    /// `(type, values..)`.
    PositionalLiteral,
    /// `(collection)`: its keys and values, as pairs.
    Range,
    /// `(old_value, new_value)`: what a variable whose address has been taken holds after an assignment.
    Reassign,
    /// `(body)`: calls the body of a function, and then what it deferred.
    RunDeferring,
    /// `(pointer, value)`.
    Store,
    /// `(value, type)`.
    TypeAssertion,
    /// `(value, type)`: the initial value of a variable or constant, or the literal of a generic type.
    Typed,
    /// `(value, count)`: the results of a call.
    Unpack,
    /// `(type)`.
    Zero,
    /// `(element_type, length?)`.
    ListType,
    /// `(value_type, key_type)`.
    MapType,
    /// `(element_type)`.
    PointerType,
    /// `(methods?)`: a function, channel or interface type.
    ReferenceType,
    /// `(types..)`: the arguments of a generic type, or the names in another type that terms do not distinguish.
    TypeArguments,
}

impl Builtin {
    pub fn from_name(name: &str) -> Option<Self> {
        name.strip_prefix(PREFIX)?.parse().ok()
    }

    pub fn call(self, args: Vec<Expr>, span: Span) -> Expr {
        create_call_expr(create_name_expr(&format!("{PREFIX}{}", <&str>::from(self)), span), args, span)
    }
}

/// Type parameters are passed by their index, as keyword arguments.
pub fn create_type_parameter_name(index: usize) -> Name {
    smol_str::format_smolstr!("type {index}")
}
