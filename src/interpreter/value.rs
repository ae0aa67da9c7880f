//! Defines the runtime values of the interpreter. Only terms outlive evaluation.

use std::rc::Rc;
use std::sync::Arc;

use super::{Interpreter, KindTag, ValueKind};
use crate::syntax::{Function, Literal, Name, Source, Span};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{Guards, QualifiedName};

/// The index of an object in the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HeapId(pub(super) u32);

#[derive(Clone)]
pub enum Value {
    Term(Term),
    Object(HeapId),
    Function(Rc<Closure>),
    Framework(Rc<FrameworkValue>),
    /// A function that the interpreter or a dialect implements in Rust.
    Native(Rc<NativeFunction>),
}

pub type NativeFunction = dyn Fn(&mut Interpreter, Args, &SourceRange) -> Value;

/// The context of running code: its innermost scope, and the source and offset that its spans are relative to.
#[derive(Clone)]
pub struct Frame {
    pub scope: HeapId,
    pub source: Arc<Source>,
    pub offset: u32,
}

/// A function defined in test code, with its captured environment.
#[derive(Clone)]
pub struct Closure {
    pub function: Arc<Function>,
    pub frame: Frame,
    pub this: Option<Value>,
    /// The class that defines it, for `super`.
    pub owner: Option<HeapId>,
    /// The default value of each parameter, in a language that evaluates defaults at definition time.
    pub defaults: Vec<Option<Value>>,
    /// The decorators that do not replace the function, innermost first.
    pub decorators: Vec<Value>,
    /// The conditions under which it was defined.
    pub guards: Guards,
}

/// An intermediate object of a test framework's API, such as `expect(a).not` or `pytest.mark.skip`.
#[derive(Clone)]
pub struct FrameworkValue {
    pub kind: KindTag,
    /// The names in the member chain so far, such as `skip` in `pytest.mark.skip`. Their meaning depends on `kind`.
    pub segments: Vec<Name>,
    pub args: Args,
    pub range: SourceRange,
}

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    /// The keyword arguments. The name `**` holds a spread of keyword arguments whose names are unknown.
    pub named: Vec<(Name, Value)>,
}

impl Frame {
    pub fn resolve_span(&self, span: Span) -> SourceRange {
        SourceRange::new(&self.source, self.offset, span)
    }

    pub fn with_scope(&self, scope: HeapId) -> Self {
        Self { scope, ..self.clone() }
    }
}

impl Closure {
    pub fn get_range(&self) -> SourceRange {
        self.frame.resolve_span(self.function.span)
    }

    pub fn has_assertion_keyword(&self) -> bool {
        let range = self.get_range();
        ["assert", "expect", "should"].iter().any(|keyword| range.text().contains(keyword))
    }

    /// Returns the address of the function's syntax node, which identifies its code.
    pub fn get_address(&self) -> usize {
        Arc::as_ptr(&self.function).addr()
    }

    pub fn has_decorator(&self, name: &str) -> bool {
        self.decorators.iter().any(|decorator| decorator.as_qualified_name().is_some_and(|it| it == name))
    }
}

impl FrameworkValue {
    pub fn has_segment(&self, segment: &str) -> bool {
        self.segments.iter().any(|it| it == segment)
    }

    pub fn get_last_segment(&self) -> &str {
        self.segments.last().map_or("", Name::as_str)
    }

    pub fn with_segment(&self, segment: &str, range: &SourceRange) -> Self {
        let segments = self.segments.iter().cloned().chain([segment.into()]).collect();
        Self { kind: self.kind, segments, args: self.args.clone(), range: range.clone() }
    }
}

impl Args {
    pub fn from_positional(positional: impl IntoIterator<Item = Value>) -> Self {
        Self { positional: positional.into_iter().collect(), named: Vec::new() }
    }

    /// Iterates over the positional values and then the named ones.
    pub fn iter_values(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }

    pub fn get_positional(&self, index: usize) -> Option<&Value> {
        self.positional.get(index)
    }

    pub fn get_named(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(it, _)| it == name).map(|(_, value)| value)
    }

    /// Returns the argument passed either at `index` or by `name`.
    pub fn get(&self, index: usize, name: &str) -> Option<&Value> {
        self.get_positional(index).or_else(|| self.get_named(name))
    }

    /// Returns the arguments of a date constructor without the last, if that is a zero hour, minute or second.
    pub fn without_zero_time(&self) -> Option<Self> {
        let (last, rest) = self.positional.split_last()?;
        (rest.len() >= 3 && last.as_int() == Some(0))
            .then(|| Self { positional: rest.to_vec(), named: self.named.clone() })
    }

    pub fn without_first(mut self, count: usize) -> Self {
        self.positional.drain(..count.min(self.positional.len()));
        self
    }
}

impl Value {
    pub fn from_literal(literal: Literal, range: &SourceRange) -> Self {
        Term::new_literal(literal, range.clone()).into()
    }

    pub fn from_string(string: impl Into<Name>, range: &SourceRange) -> Self {
        Term::new_string(string, range.clone()).into()
    }

    pub fn from_int(value: usize, range: &SourceRange) -> Self {
        Term::new_int(value as i128, range.clone()).into()
    }

    pub fn new_framework_value(kind: impl ValueKind, segment: &str, args: Args, range: &SourceRange) -> Self {
        FrameworkValue { kind: KindTag::from(kind), segments: vec![segment.into()], args, range: range.clone() }.into()
    }

    pub fn from_native(function: impl Fn(&mut Interpreter, Args, &SourceRange) -> Value + 'static) -> Self {
        Self::Native(Rc::new(function))
    }

    pub fn as_term(&self) -> Option<&Term> {
        if let Self::Term(term) = self { Some(term) } else { None }
    }

    pub fn as_string(&self) -> Option<&Name> {
        self.as_term()?.as_string()
    }

    pub fn as_int(&self) -> Option<i128> {
        self.as_term()?.as_int()
    }

    pub fn as_qualified_name(&self) -> Option<&QualifiedName> {
        self.as_term()?.as_qualified_name()
    }

    pub fn as_object(&self) -> Option<HeapId> {
        if let Self::Object(id) = self { Some(*id) } else { None }
    }

    pub fn as_function(&self) -> Option<&Rc<Closure>> {
        if let Self::Function(closure) = self { Some(closure) } else { None }
    }

    pub fn as_framework_value(&self, kind: impl ValueKind) -> Option<&FrameworkValue> {
        if let Self::Framework(framework_value) = self {
            Some(&**framework_value).filter(|framework_value| framework_value.kind == kind)
        } else {
            None
        }
    }

    pub fn is_nullish(&self) -> bool {
        self.as_term().is_some_and(Term::is_nullish)
    }

    pub fn is_spread(&self) -> bool {
        self.as_term().is_some_and(Term::is_spread)
    }

    pub fn is_undefined(&self) -> bool {
        self.as_term().and_then(Term::as_literal) == Some(&Literal::Undefined)
    }

    /// Returns `true` for the same object or function, and for terms with equal structure and timestamps.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Term(a), Self::Term(b)) => a.hash == b.hash && a.identity_hash == b.identity_hash,
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::Function(a), Self::Function(b)) => Rc::ptr_eq(a, b),
            (Self::Framework(a), Self::Framework(b)) => Rc::ptr_eq(a, b),
            (Self::Native(a), Self::Native(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl From<Term> for Value {
    fn from(term: Term) -> Self {
        Self::Term(term)
    }
}

impl From<FrameworkValue> for Value {
    fn from(framework_value: FrameworkValue) -> Self {
        Self::Framework(Rc::new(framework_value))
    }
}

impl From<Closure> for Value {
    fn from(closure: Closure) -> Self {
        Self::Function(Rc::new(closure))
    }
}
