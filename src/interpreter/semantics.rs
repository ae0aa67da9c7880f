//! The static properties in which languages differ. None has a default, so a new language must decide each.

use super::{CollectionMethod, StringOperation};
use crate::syntax::{Literal, Operator, SequenceKind};
use crate::trace::{CallEffects, LibraryNames, NameSet};

/// The static properties of a language and its test frameworks.
pub struct Semantics {
    pub assignment_scope: AssignmentScope,
    pub loop_variable_scope: LoopVariableScope,
    pub receiver_binding: ReceiverBinding,
    pub super_call: SuperCall,
    pub default_argument_timing: DefaultArgumentTiming,
    pub callback_signatures: CallbackSignatures,
    pub callback_results: CallbackResults,
    pub async_results: AsyncResults,
    pub class_definitions: ClassDefinitions,
    pub module_exports: ModuleExports,
    pub module_naming: ModuleNaming,
    pub collection_members: CollectionMembers,
    pub empty_collection_truthiness: EmptyCollectionTruthiness,
    pub map_iteration: MapIteration,
    pub negative_indexing: NegativeIndexing,
    pub sequence_operators: SequenceOperators,
    pub number_types: NumberTypes,
    pub integer_division: IntegerDivision,
    pub equality_coercion: EqualityCoercion,
    /// The sequence kind of a map entry and of the value of a rest parameter.
    pub tuple_kind: SequenceKind,
    /// The value of a missing result or argument.
    pub null_literal: Literal,
    pub special_methods: SpecialMethods,
    /// Members that hold the length of a list or a set.
    pub length_members: &'static [&'static str],
    /// Operators whose compound assignment mutates a collection, each with the equivalent method.
    pub in_place_operators: &'static [(Operator, &'static str)],
    /// Methods of lists, sets and records.
    pub collection_methods: &'static [(&'static str, CollectionMethod)],
    pub string_methods: &'static [(&'static str, StringOperation)],
    /// The effects of library calls by qualified name, in addition to those inferred from the callee's verb.
    pub call_effects: &'static [(&'static str, CallEffects)],
    /// The effects of methods of symbolic receivers, by method name.
    pub method_effects: &'static [(&'static str, CallEffects)],
    /// Calls that only compute a value.
    pub pure_calls: NameSet,
    /// Calls that only print, log, wait or register a cleanup function. They are normally not recorded as events.
    pub logging_calls: NameSet,
    /// The named arguments of a framework value that are omitted from its term.
    pub hidden_members: NameSet,
    /// Calls that create a mock.
    pub mock_factories: NameSet,
    /// Calls that notify the test runner that a test has completed.
    pub completion_callbacks: NameSet,
    /// Calls that affect all subsequent code.
    pub patch_calls: NameSet,
    /// Unqualified names of the functions and methods that skip the running test.
    pub skip_functions: &'static [&'static str],
    /// Assertion libraries whose names contain no word such as `assert` or `expect`.
    pub assertion_libraries: NameSet,
    /// Globals for which assignment to the unqualified name is visible to production code.
    pub observable_globals: NameSet,
    /// Base classes and decorators that add no behaviour.
    pub plain_bases: NameSet,
    /// Base classes and decorators that generate a constructor from the fields.
    pub record_bases: NameSet,
    /// Decorators that turn a method into a getter.
    pub property_decorators: &'static [&'static str],
    /// Methods of a test framework's base classes that do nothing unless they are overridden.
    pub empty_base_methods: NameSet,
    /// The names that claim matching needs.
    pub library_names: &'static LibraryNames,
}

/// The names of the methods that the language calls implicitly.
pub struct SpecialMethods {
    pub constructor: &'static str,
    /// Runs after a constructor that was generated from the fields.
    pub post_constructor: Option<&'static str>,
    /// Runs when an instance is called.
    pub call: Option<&'static str>,
    /// Runs when any member of an instance is assigned.
    pub member_setter: Option<&'static str>,
    /// The alternative methods that run when a `With` statement is entered.
    pub context_entry: &'static [&'static str],
    /// The alternative methods that run when a `With` statement is exited.
    pub context_exit: &'static [&'static str],
}

/// The scope in which an assignment that is not a declaration binds its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AssignmentScope {
    /// The innermost scope that declares the name, or else the module.
    Declaration,
    /// The innermost function, class or module, unless a `NonLocal` statement lists the name.
    Function,
}

/// The scope of the target of a `For` statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopVariableScope {
    /// Each iteration has its own binding.
    Iteration,
    /// The binding is in the scope of the statement and outlives the loop.
    Enclosing,
}

/// How a method receives the object on which it is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReceiverBinding {
    /// As its first declared parameter. A method that is read from its class is unbound.
    FirstParameter,
    /// As the implicit variable `this`, which each method call binds.
    ImplicitThis,
}

/// The meaning of `super(...)`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SuperCall {
    /// It returns an object through which inherited members are read.
    ReturnsProxy,
    CallsConstructor,
}

/// When the default value of a parameter is evaluated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultArgumentTiming {
    Definition,
    Call,
}

/// Whether the parameter list of a callback restricts how production code can call it at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallbackSignatures {
    /// A mismatch raises, so the parameter kinds are part of the callback's term.
    Compared,
    /// Any call is accepted, or the compiler has checked it.
    Ignored,
}

/// Whether a callback that returns the result of its only call differs from one that discards it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallbackResults {
    Significant,
    /// An expression body is the usual way to write a callback without a result.
    Incidental,
}

/// The result of an async function that returns an awaitable value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AsyncResults {
    /// The value is awaited implicitly.
    Flattened,
    /// The value needs a second `await`.
    Nested,
}

/// Whether defining a class can have an effect through its base classes or decorators.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClassDefinitions {
    /// A class that is never referenced is recorded as an event.
    Effectful,
    Pure,
}

/// The names that other modules can import from a module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleExports {
    /// Those of its `Export` statements.
    Explicit,
    AllBindings,
}

/// How a qualified name identifies its module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleNaming {
    /// `package.module.function`: only import resolution can tell where the module ends.
    Dotted,
    /// `path#function`.
    Delimited,
}

/// The meaning of `collection.name`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CollectionMembers {
    /// `record.name` and `record["name"]` are the same entry.
    Entries,
    /// It is a bound method, unrelated to the entries.
    Methods,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmptyCollectionTruthiness {
    Falsy,
    /// Also the choice of a language in which a collection is not a valid condition.
    Truthy,
}

/// The items that iterating over a record yields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MapIteration {
    Keys,
    NotIterable,
}

/// The meaning of a negative index in an `Index` expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NegativeIndexing {
    FromEnd,
    /// The item stays symbolic.
    OutOfBounds,
}

/// Whether `list + symbolic` concatenates and `string * count` repeats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SequenceOperators {
    Supported,
    Unsupported,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberTypes {
    /// Every number is a float, and an integral one is represented as `Literal::Int`.
    FloatOnly,
    IntegerAndFloat,
}

/// The result of `/` on two integers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IntegerDivision {
    /// `7 / 2` is `3.5`.
    Fractional,
    /// `7 / 2` is `3`, and `-7 / 2` is `-3`.
    Truncating,
}

/// Whether `==` converts operands of different types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EqualityCoercion {
    Coercing,
    Exact,
}
