//! The framework values and term operations that only the JavaScript dialect uses.

use strum::{EnumString, IntoStaticStr};

use crate::interpreter::ValueKind;
use crate::syntax::{Name, Operator};
use crate::trace::term::{Operation, TermKind};

/// The intermediate objects of the test frameworks' APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum FrameworkKind {
    /// An imported test framework.
    #[strum(serialize = "framework")]
    FrameworkModule,
    /// A function that registers a suite, a test or a hook, with its modifiers as segments.
    #[strum(serialize = "test")]
    Registration,
    /// `expect(subject)` with the chain that follows it.
    #[strum(serialize = "expect")]
    Expectation,
}

impl ValueKind for FrameworkKind {}

/// Operations that the engine compares only by their operands, which each variant lists in parentheses.
#[derive(Clone, Copy, IntoStaticStr)]
pub enum DialectOperation {
    /// `(call)`: the first argument of an error-first callback.
    #[strum(serialize = "outcome")]
    CallbackError,
    /// `(response, expected..)`: a supertest assertion.
    #[strum(serialize = "responds")]
    Responds,
    /// `(count)`: the argument of `expect.assertions`, less the number of recorded assertions if it is a literal.
    #[strum(serialize = "assertions")]
    AssertionCount,
    /// `(subject, key, value?)`: `subject` has the property `key`.
    #[strum(serialize = "toHaveProperty")]
    HasProperty,
    /// Guard `(conditions..)`: no conditional `only` excludes the test.
    #[strum(serialize = "not focused")]
    NotFocused,
}

impl Operation for DialectOperation {}

impl From<DialectOperation> for TermKind {
    fn from(operation: DialectOperation) -> Self {
        Operator::Custom(Name::new_static(operation.into())).into()
    }
}
