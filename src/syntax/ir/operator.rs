//! The operators that the IR and terms share.

use strum::{AsRefStr, Display, EnumString};

use super::Name;

/// An operator of a language, or a comparison of an assertion library. `Operator::from` parses a spelling.
///
/// Changing a spelling changes the hashes of terms, and so the canonical order of record entries and operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash, AsRefStr, Display, EnumString)]
pub enum Operator {
    #[strum(serialize = "+")]
    Add,
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "*")]
    Multiply,
    #[strum(serialize = "/")]
    Divide,
    #[strum(serialize = "//")]
    FloorDivide,
    #[strum(serialize = "%")]
    Remainder,
    #[strum(serialize = "**")]
    Power,
    #[strum(serialize = "<<")]
    ShiftLeft,
    #[strum(serialize = ">>")]
    ShiftRight,
    #[strum(serialize = "&")]
    BitAnd,
    #[strum(serialize = "|")]
    BitOr,
    #[strum(serialize = "^")]
    BitXor,
    #[strum(serialize = "~")]
    BitNot,
    #[strum(serialize = "neg")]
    Negate,
    #[strum(serialize = "pos")]
    UnaryPlus,
    /// A negated comparison such as `!=` is `Not` around the plain one.
    #[strum(serialize = "not")]
    Not,
    /// The conjunction of any number of terms. The IR uses `ExprKind::And`.
    #[strum(serialize = "and")]
    And,
    /// The disjunction of any number of terms. A short-circuiting `or` in source code is an `ExprKind::Or`.
    #[strum(serialize = "or")]
    Or,
    /// The conversion of a value to a boolean.
    #[strum(serialize = "bool")]
    Truthy,
    #[strum(serialize = "??")]
    Coalesce,
    /// Evaluates all operands and yields the last.
    #[strum(serialize = ",")]
    Sequence,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    LessOrEqual,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    GreaterOrEqual,
    /// Equality of values. In a language whose `==` coerces, the interpreter converts it to `CoercingEqual`.
    #[strum(serialize = "==")]
    Equal,
    /// Equality of primitives, and identity of objects.
    #[strum(serialize = "===")]
    StrictEqual,
    #[strum(serialize = "is")]
    Identical,
    #[strum(serialize = "loose")]
    CoercingEqual,
    /// Structural equality that ignores classes and undefined members.
    #[strum(serialize = "equal")]
    RecursiveEqual,
    /// `RecursiveEqual` that also compares classes and undefined members.
    #[strum(serialize = "strict")]
    StrictRecursiveEqual,
    /// Structural equality that claim matching treats as equivalent to both `RecursiveEqual` and `StrictRecursiveEqual`.
    #[strum(serialize = "deep")]
    DeepEqual,
    #[strum(serialize = "loose-deep")]
    CoercingDeepEqual,
    /// Equality of two collections regardless of order.
    #[strum(serialize = "same-items")]
    SameItems,
    /// `(actual, expected)`: `actual` has every member of `expected`.
    #[strum(serialize = "subset")]
    ContainsSubset,
    /// `(actual, expected, decimal_places)`.
    #[strum(serialize = "near")]
    EqualToDecimalPlaces,
    /// `(actual, expected, tolerance)`.
    #[strum(serialize = "within")]
    EqualWithinTolerance,
    /// `(item, collection)`.
    #[strum(serialize = "in")]
    In,
    /// `(collection, item)`.
    #[strum(serialize = "includes")]
    Includes,
    /// `(subject, pattern)`.
    #[strum(serialize = "matches")]
    Matches,
    #[strum(serialize = "instanceof")]
    InstanceOf,
    #[strum(serialize = "typeof")]
    TypeOf,
    #[strum(serialize = "delete")]
    Delete,
    /// The keys of a record.
    #[strum(serialize = "keys")]
    Keys,
    /// `(start, end, step)`, with `Null` where one is absent.
    #[strum(serialize = "slice")]
    Slice,
    /// A value, and the text or `Template` of its conversion and format.
    #[strum(serialize = "format")]
    Format,
    /// `(value, target)`. Occurs only during lowering.
    #[strum(serialize = "as")]
    Alias,
    /// `(target, type)`, or only `target`. Occurs only in IR that keeps types.
    #[strum(serialize = ":")]
    Annotated,
    /// `Annotated` for an optional parameter or field.
    #[strum(serialize = "?:")]
    OptionalAnnotated,
    /// Its operand type with every field made optional.
    #[strum(serialize = "?")]
    PartialType,
    /// `(value, extras..)`: yields `value`. The extras come from syntax that has no model, such as an annotation.
    #[strum(serialize = "uninterpreted")]
    Uninterpreted,
    /// `(role, value)`: a statement that describes the code around it, such as whether a member is static.
    #[strum(serialize = "implicit")]
    Implicit,
    /// `(cause)`: a statement that gives the cause of the error that the next statement raises.
    #[strum(serialize = "cause")]
    ErrorCause,
    /// `(value)`: yields `value`, which is the receiver of `?.`.
    #[strum(serialize = "?.")]
    OptionalReceiver,
    /// `(call)`: yields the result of `call`, which does nothing if its callee is missing.
    #[strum(serialize = "?.()")]
    OptionalCall,
    /// `(value)`: yields `value`, which is assigned to a local variable that is never read.
    #[strum(serialize = "unread")]
    UnreadResult,
    /// `(condition, message)`: yields `condition`. The message is evaluated only if the assertion fails.
    #[strum(serialize = "with message")]
    WithMessage,
    /// An operator, matcher or method that the engine does not model. It is equal only to itself.
    #[strum(default, transparent)]
    Custom(Name),
}

impl Operator {
    /// Returns `true` for an equality that compares collections by their contents.
    pub fn is_value_equality(&self) -> bool {
        matches!(self, Self::Equal | Self::RecursiveEqual | Self::StrictRecursiveEqual | Self::DeepEqual)
    }

    /// Returns `true` for a binary operator whose operand order is irrelevant.
    pub fn is_symmetric(&self) -> bool {
        self.is_value_equality()
            || matches!(
                self,
                Self::Identical | Self::StrictEqual | Self::CoercingEqual | Self::CoercingDeepEqual | Self::SameItems
            )
    }
}
