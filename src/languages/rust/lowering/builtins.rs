//! The operations of Rust that the IR lacks. Lowering emits them as calls, and the dialect evaluates them.

use strum::{EnumString, IntoStaticStr};

use crate::syntax::build::{create_call_expr, create_name_expr};
use crate::syntax::{Expr, Span};

/// A method call is a call of its name with this prefix, and the receiver is the first argument.
pub const METHOD_PREFIX: &str = ".";

/// Each variant lists its arguments in parentheses. No spelling is a valid identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Builtin {
    /// `(left, right)`: `==`, which looks into `Some`, `Ok` and `Err`.
    Equal,
    /// `(condition)`: an assertion that is omitted if it is constant and true.
    Require,
    /// `(value)`: whether it is `Some` or `Ok`.
    Succeeds,
    /// `(value)`: what a `Some` or an `Ok` holds.
    Payload,
    /// `(value)`: what an `Err` holds.
    ErrorPayload,
    /// `(value, path)`: whether it has the variant or the type that a pattern names.
    HasVariant,
    /// `()`: the current timestamp.
    Timestamp,
    /// `(start_timestamp, value)`: the result of a body that uses `?`.
    Fallible,
    /// `(value)`: an expression whose value is unused.
    Discard,
    /// `(value, is_retained)`: `let _`, which drops `value` at once, or `let _name`, which retains it for the block.
    Ignore,
    /// `(value)`: `&mut variable`. Gives `value` an identity, because the borrower may change it.
    Borrow,
    /// `(value)`: a copy or a clone that is stored in another variable, with its own identity.
    Detach,
    /// `(argument, type)`: a parameter has a type that test code defines.
    ParameterType,
    /// `(value, names..)`: `value`, whose annotation or suffix has the types with `names`.
    Typed,
    /// `(reference, value)`: an assignment through a reference.
    Store,
    /// `(collection, key)`.
    Index,
    /// `(start, end)`, with null where one is absent.
    Range,
    InclusiveRange,
    /// `(item, count)`.
    Repeat,
    /// `(iterable)`: the items of a `for` loop.
    Iterate,
    /// `(item?)`: an iteration of the loop at the same span starts, or without an argument the loop ends.
    Iteration,
    /// `(candidates, method, receiver, arguments..)`: a call of a method that test code may define.
    Dispatch,
    /// `(predicates..)`: `cfg` predicates whose value is not known.
    Configuration,
    /// `(parts..)`: a generic type, or the tokens of an argument that is no expression.
    Tokens,
    /// `(tokens)`: code that is not modeled and that may affect everything after it.
    Patch,
    /// `(call)`: a call that is known only to assert.
    Assert,
    /// `(tokens)`: code that is not modeled and that may assert or have any effect.
    Unparsed,
    /// `(path)`: the content of a file.
    IncludeFile,
    /// `(name, inline_snapshot, subject..)`, with null where one is absent.
    Snapshot,
}

impl Builtin {
    pub fn from_name(name: &str) -> Option<Self> {
        name.strip_prefix('<')?.strip_suffix('>')?.parse().ok()
    }

    pub fn call(self, args: Vec<Expr>, span: Span) -> Expr {
        create_call_expr(create_name_expr(&["<", self.into(), ">"].concat(), span), args, span)
    }
}

pub fn create_method_call(name: &str, args: Vec<Expr>, span: Span) -> Expr {
    create_call_expr(create_name_expr(&[METHOD_PREFIX, name].concat(), span), args, span)
}
