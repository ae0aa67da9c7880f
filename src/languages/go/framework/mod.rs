//! Evaluates Go tests: the dialect of the interpreter, and the collection of tests.

mod assertions;
mod builtins;
mod collect;
mod conditions;
mod data_files;
mod decoding;
mod deferred_calls;
mod equivalents;
mod generics;
mod indexing;
mod irrelevant_arguments;
mod library;
mod names;
mod pointers;
mod semantics;
mod static_types;
mod structs;
mod subtests;
mod testify;
mod testing;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashSet;
use strum::{EnumString, IntoStaticStr};

pub use self::collect::collect_tests;
use super::syntax::builtins::{Builtin, NIL, is_basic_type};
use crate::interpreter::{Args, CoreKind, Dialect, HeapId, Interpreter, LibraryCall, Semantics, Value, ValueKind};
use crate::syntax::{Name, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind, create_operation};
use crate::trace::{CallEffects, Intrinsic, UNKNOWN_TYPE};

/// Each variant lists its positional arguments in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
enum GoValue {
    /// A `*testing.T` or `*testing.F`.
    Reporter,
    /// `(test)`: a `*testing.M`, which runs the function `test`.
    Main,
    /// What `assert.New` returns.
    Assertions,
    /// The `suite.Suite` that a test suite embeds.
    Suite,
    /// A package of the repository. The segment is its directory.
    Package,
    /// `(arguments..)`: a type literal, or a composite literal whose type is elided. The segment is its `Builtin`.
    Type,
    /// `(underlying_type, method_names..)`: a basic or function type that test code defines.
    NamedType,
}

impl ValueKind for GoValue {}

/// `(value, method_names..)`: a conversion to a `GoValue::NamedType`, whose methods production code can detect.
const WITH_METHODS: &str = "with methods";

#[derive(Default)]
pub struct GoDialect {
    names: names::NameResolver,
    /// The scope of all package-level declarations of test code.
    declarations: Cell<Option<HeapId>>,
    types: static_types::StaticTypes,
    state: RefCell<TestState>,
}

/// The state of the running top-level test.
#[derive(Default)]
struct TestState {
    subtests: subtests::SubtestTree,
    /// One frame for each active function that defers calls.
    deferring_frames: Vec<deferred_calls::DeferringFrame>,
    /// The structs whose address has been taken. An assignment does not copy them.
    pointees: FxHashSet<HeapId>,
    /// In an example: its output comment, the keyword of that comment, and the calls that have printed.
    output: Option<(Term, Name, Vec<Term>)>,
    fuzz_seeds: Vec<Args>,
    /// The testify suite that was started last.
    suite: Option<Value>,
}

fn create_nil(range: &SourceRange) -> Value {
    Value::from_literal(NIL, range)
}

fn create_tuple(interpreter: &mut Interpreter, items: Vec<Value>, range: &SourceRange) -> Value {
    interpreter.create_list(SequenceKind::Tuple, items, range)
}

fn is_nil(value: &Value) -> bool {
    value.as_term().and_then(Term::as_literal) == Some(&NIL)
}

/// Returns the result of a call whose arguments are only printed.
fn create_logging_result(range: &SourceRange) -> Value {
    Term::new_op(Intrinsic::LoggingResult, Vec::new(), range.clone()).into()
}

/// Returns `true` if `call`, or a call in the chain of its receiver, receives the test or sets a mock's expectation.
fn may_fail_test(call: &Term) -> bool {
    let is_reporter =
        |term: &Term| term.kind.get_spelling().is_some_and(|it| it.trim_end() == <&str>::from(GoValue::Reporter));
    let is_factory = call.get_callee().and_then(Term::get_last_segment).is_some_and(|name| name.starts_with("New"));
    let mut chain = std::iter::successors(Some(call), |it| it.args.first());
    !is_factory
        && chain.any(|it| {
            it.get_last_segment() == Some("EXPECT") || (it.kind == TermKind::Call && it.args.iter().any(is_reporter))
        })
}

/// Calls the function or method `callee` of production code or a library.
fn call_external(interpreter: &mut Interpreter, callee: Term, args: &Args, range: &SourceRange) -> Value {
    let result =
        interpreter.call_external(&callee.with_effects(CallEffects::IS_CAPITALIZED_FUNCTION).into(), args, range);
    if let Some(call) = result.as_term().filter(|call| may_fail_test(call)) {
        interpreter.record_assertion(&Term::new_op(Intrinsic::AssertionCall, vec![call.clone()], range.clone()), range);
    }
    result
}

impl Dialect for GoDialect {
    fn get_semantics(&self) -> &'static Semantics {
        &semantics::SEMANTICS
    }

    fn resolve_global(&self, interpreter: &mut Interpreter, name: &Name, range: &SourceRange) -> Value {
        let target = self.names.resolve_in_file(interpreter.project, &range.source.path, name);
        self.read_target(interpreter, &target, range)
    }

    fn import_external_module(
        &self,
        _: &mut Interpreter,
        specifier: &str,
        _: Option<&str>,
        range: &SourceRange,
    ) -> Value {
        Term::new_reference(format!("{specifier}#"), range.clone()).into()
    }

    fn resolve_member(
        &self,
        interpreter: &mut Interpreter,
        object: &Value,
        name: &Name,
        range: &SourceRange,
    ) -> Option<Value> {
        if let Some(package) = object.as_qualified_name().and_then(|it| it.strip_suffix('#')) {
            return equivalents::resolve_library_member(package, name, range);
        }
        let Value::Framework(framework_value) = object else {
            let owner = structs::find_promoting_field(interpreter, object, name)?;
            return Some(interpreter.get_member(&owner, name, range));
        };
        match framework_value.kind.downcast()? {
            GoValue::Package => {
                let target =
                    self.names.resolve_in_package(interpreter.project, framework_value.get_last_segment(), name);
                Some(self.read_target(interpreter, &target, range))
            }
            GoValue::Type | GoValue::NamedType => None,
            _ => Some(Value::new_framework_value(
                CoreKind::BoundMethod,
                name,
                Args::from_positional([object.clone()]),
                range,
            )),
        }
    }

    fn intercept_call(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let &LibraryCall { callee, args, range, .. } = call;
        // Unlike `[]byte(text)`, `[]rune(text)` changes the length and the items.
        if let Some((Builtin::ListType, [element_type])) = structs::match_type(callee)
            && element_type.as_qualified_name().is_some_and(|name| name == "rune")
        {
            return Some(call_external(interpreter, Term::new_reference("[]rune", range.clone()), args, range));
        }
        if callee.as_framework_value(GoValue::Type).is_some() {
            return Some(self.types.assign_type(args.get_positional(0)?, static_types::list_type_parts(callee)));
        }
        if let Some(named_type) = callee.as_framework_value(GoValue::NamedType) {
            let (underlying_type, method_names) = named_type.args.positional.split_first()?;
            let value = interpreter.call_value(underlying_type, args.clone(), range);
            if method_names.is_empty() {
                return Some(self.types.assign_type(&value, static_types::list_type_parts(callee)));
            }
            let operands = std::iter::once(&value).chain(method_names).map(|it| interpreter.escape_value(it)).collect();
            return Some(create_operation(WITH_METHODS, operands, range).into());
        }
        let name = callee.as_qualified_name()?;
        if let Some(builtin) = Builtin::from_name(name) {
            return self.eval_builtin(interpreter, builtin, args, range);
        }
        let args = &builtins::spread_results(interpreter, args);
        let call = LibraryCall { args, ..*call };
        let result =
            self.call_stateful_function(interpreter, &call).or_else(|| library::call_function(interpreter, &call));
        let result = result.or_else(|| equivalents::FUNCTIONS.eval_call(interpreter, &call));
        let result = result.or_else(|| self.call_file_function(interpreter, &call));
        let result = result.unwrap_or_else(|| {
            let callee = interpreter.reify_value(callee);
            call_external(interpreter, callee, args, range)
        });
        match name.split_module() {
            None if is_basic_type(name) => {
                return Some(self.types.assign_type(&result, static_types::list_type_parts(callee)));
            }
            None if !name.starts_with(char::is_uppercase) => {}
            Some((package, _)) if !package.ends_with(".go") => {
                self.types.record_comparison(interpreter, &call, &result)
            }
            _ => self.types.record_call(interpreter, &call, &result),
        }
        Some(result)
    }

    fn intercept_method_call(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let &LibraryCall { callee: receiver, name, args, range } = call;
        if let Value::Framework(framework_value) = receiver {
            let result = match framework_value.kind.downcast()? {
                GoValue::Package | GoValue::Type | GoValue::NamedType => return None,
                GoValue::Reporter | GoValue::Main => self.call_testing_method(interpreter, call),
                GoValue::Assertions | GoValue::Suite => self.call_testify_method(interpreter, call),
            };
            if let Some(result) = result {
                self.types.record_comparison(interpreter, call, &result);
                return Some(result);
            }
        } else if let Some(method) = self.find_extension_method(interpreter, receiver, &name.into(), range) {
            let args = Args::from_positional(std::iter::once(receiver).chain(&args.positional).cloned());
            return Some(interpreter.call_value(&method, args, range));
        } else if let Some(result) =
            equivalents::METHODS.eval_call(interpreter, &LibraryCall { callee: receiver, name, args, range })
        {
            // The result of `Bytes` is that of `String`, converted.
            return Some(self.types.assign_type(&result, [UNKNOWN_TYPE.into()]));
        }
        let method = Term::new(TermKind::Member(name.into()), vec![interpreter.escape_value(receiver)], range.clone());
        let result = call_external(interpreter, method, args, range);
        self.types.record_call(interpreter, call, &result);
        Some(result)
    }

    fn is_irrelevant_argument(&self, label: &str, value: &Value) -> bool {
        irrelevant_arguments::is_irrelevant_argument(label, value)
    }

    fn normalize_condition(&self, condition: &Term) -> Option<Term> {
        conditions::normalize_negation(condition).or_else(|| deferred_calls::normalize_panic_check(condition))
    }

    fn intercept_assignment(
        &self,
        interpreter: &mut Interpreter,
        object: &Value,
        name: &Name,
        value: &Value,
        range: &SourceRange,
    ) -> bool {
        if let Some(package) = object.as_framework_value(GoValue::Package) {
            let target = self.names.resolve_in_package(interpreter.project, package.get_last_segment(), name);
            self.write_target(interpreter, &target, value, range);
            return true;
        }
        let owner = structs::find_promoting_field(interpreter, object, name);
        owner.map(|owner| interpreter.set_member(&owner, name, value.clone(), range)).is_some()
    }
}
