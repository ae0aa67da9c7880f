//! The kinds of `FrameworkValue`. The interpreter defines some, and each dialect has an enum of its own.

use std::any::TypeId;
use std::str::FromStr;

use strum::{EnumString, IntoStaticStr};

/// An enum whose variants are kinds of `FrameworkValue`. A value is reified as its variant's spelling.
pub trait ValueKind: Copy + Into<&'static str> + FromStr + 'static {}

/// A variant of any `ValueKind`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KindTag {
    enum_type: TypeId,
    pub(super) spelling: &'static str,
}

impl<K: ValueKind> From<K> for KindTag {
    fn from(kind: K) -> Self {
        Self { enum_type: TypeId::of::<K>(), spelling: kind.into() }
    }
}

impl<K: ValueKind> PartialEq<K> for KindTag {
    fn eq(&self, kind: &K) -> bool {
        *self == Self::from(*kind)
    }
}

impl KindTag {
    /// Returns the variant if it belongs to the enum `K`.
    pub fn downcast<K: ValueKind>(self) -> Option<K> {
        self.spelling.parse().ok().filter(|_| self.enum_type == TypeId::of::<K>())
    }
}

/// The kinds that the interpreter itself handles. Each variant lists its positional arguments in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum CoreKind {
    /// `(condition, if_true, if_false)`, for values that cannot be merged into a term.
    #[strum(serialize = "either")]
    Conditional,
    /// `(receiver)`: a method of a collection. The segment is its name.
    #[strum(serialize = "method")]
    BoundMethod,
    /// `(function, arguments..)`.
    #[strum(serialize = "partial")]
    PartialApplication,
    /// `(function)`: a decorator that copies the decorators of `function`.
    #[strum(serialize = "wraps")]
    WrapsDecorator,
    /// `(owner_class, receiver)`.
    #[strum(serialize = "super")]
    Super,
    /// `(module)`: an export that is read when it is used. The segment is its local name.
    #[strum(serialize = "live")]
    LiveBinding,
    /// `(value, end_time, start_time)`.
    #[strum(serialize = "promise")]
    Promise,
    /// `(text)`.
    #[strum(serialize = "path")]
    Path,
    /// `(path)`.
    #[strum(serialize = "file")]
    OpenFile,
    /// `(value)`: an imported data file.
    #[strum(serialize = "data")]
    DataModule,
    /// The arguments of an attribute or annotation. The segment is its name.
    #[strum(serialize = "attribute")]
    Attribute,
}

impl ValueKind for CoreKind {}
