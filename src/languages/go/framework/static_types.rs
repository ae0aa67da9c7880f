//! Tracks the static types that terms omit, and records those of the arguments that may become interface values.
//!
//! `reflect.DeepEqual` and a type switch distinguish `[]int{1}` from `[]any{1}`, `&T{}` from `T{}` and `[]byte("a")`
//! from `"a"`. A value without a tracked type is compatible with any type.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::GoValue;
use super::library::create_integer_type;
use super::structs::{find_production_declaration, is_struct_literal, match_type};
use crate::interpreter::{Interpreter, LibraryCall, Value, lookup_by_name};
use crate::languages::go::syntax::builtins::Builtin;
use crate::languages::go::syntax::outline::accepts_any_type;
use crate::syntax::{CastType, Name};
use crate::trace::term::{SourceRange, Term, combine_hashes};
use crate::trace::{Intrinsic, NameSet, UNKNOWN_TYPE};

const POINTER: &str = "*";
const STRUCT: &str = "struct";
const MAX_PARTS: usize = 16;
/// Names that denote one type. The spelling lists them all.
const SYNONYMS: &[(&str, &str)] =
    &[("any", "any interface"), ("byte uint8", "byte uint8"), ("rune int32", "rune int32")];
/// The library functions and assertions that fail unless their operands have one dynamic type.
static EQUALITY_TESTS: NameSet = NameSet::new("DeepEqual Diff Equal Equalf Exactly Exactlyf");
/// The functions that test a type, or that distinguish equal operands of different types.
static TYPE_TESTS: NameSet = NameSet::new("NotEqual NotEqualf IsType IsTypef IsNotType IsNotTypef WithValue");

/// The parts of a type in prefix order, such as `[`, `*` and `Plan` for `[]*Plan`.
type TypeParts = Rc<[Name]>;

#[derive(Default)]
pub struct StaticTypes {
    /// Keyed by the address of a term, which the entry keeps alive.
    by_term: RefCell<FxHashMap<usize, (Term, TypeParts)>>,
    /// Keyed by the location of the literal of a slice or a map.
    by_location: RefCell<FxHashMap<(usize, u32), TypeParts>>,
}

fn get_location(range: &SourceRange) -> (usize, u32) {
    (Arc::as_ptr(&range.source).addr(), range.start)
}

/// Returns the parts of the type `value`. A struct of test code is unknown, because it may be renamed.
pub fn list_type_parts(value: &Value) -> Vec<Name> {
    let (mut parts, mut pending) = (Vec::new(), vec![value]);
    while let Some(value) = pending.pop().filter(|_| parts.len() < MAX_PARTS) {
        let underlying_type = value.as_framework_value(GoValue::NamedType).map(|it| &it.args.positional[..1]);
        let (name, operands) = match (match_type(value), value.as_qualified_name(), underlying_type) {
            (Some((Builtin::ListType, operands)), ..) => ("[", operands.get(..1).unwrap_or_default()),
            (Some((Builtin::MapType, operands)), ..) => ("map", operands),
            (Some((Builtin::PointerType, operands)), ..) => (POINTER, operands),
            (Some((Builtin::TypeArguments, operands)), ..) => ("generic", operands),
            (_, Some(name), _) => (name.get_last_segment(), &[][..]),
            (.., Some(operands)) => ("defined", operands),
            _ => (UNKNOWN_TYPE, &[][..]),
        };
        parts.push(lookup_by_name(SYNONYMS, name).unwrap_or(name).into());
        pending.extend(operands);
    }
    parts
}

/// Records that a declaration at `range` gives `value` the type `declared_type`, if that is an integer type.
pub fn record_integer_type(interpreter: &mut Interpreter, value: &Value, declared_type: &Value, range: &SourceRange) {
    if let (Some(term), Some(name)) = (value.as_term(), declared_type.as_qualified_name())
        && let Some(integer_type) = create_integer_type(name)
    {
        interpreter.record_static_type(term.hash, &[CastType { name: name.as_str().into(), ..integer_type }], range);
    }
}

impl StaticTypes {
    /// Returns `value` with the type `parts`. A term is copied, so that its other uses keep their type.
    pub fn assign_type(&self, value: &Value, parts: impl Into<TypeParts>) -> Value {
        let Some(term) = value.as_term() else { return value.clone() };
        let copy = term.clone().with_range(term.range.clone());
        self.by_term.borrow_mut().insert(copy.address(), (copy.clone(), parts.into()));
        copy.into()
    }

    /// Returns `literal`, a composite literal at `range`, with the type `literal_type`.
    pub fn assign_literal_type(&self, literal: &Value, literal_type: &Value, range: &SourceRange) -> Value {
        if literal.as_object().is_some() && match_type(literal_type).is_some() {
            self.by_location.borrow_mut().insert(get_location(range), list_type_parts(literal_type).into());
        }
        self.assign_type(literal, [Name::new_static(STRUCT)])
    }

    fn find_type(&self, interpreter: &Interpreter, value: &Value) -> Option<TypeParts> {
        match value {
            Value::Term(term) => self.by_term.borrow().get(&term.address()).map(|(_, parts)| parts.clone()),
            _ => self.by_location.borrow().get(&get_location(&interpreter.get_value_range(value))).cloned(),
        }
    }

    /// Returns `value` with the type of `source`.
    pub fn copy_type(&self, interpreter: &Interpreter, source: &Value, value: Value) -> Value {
        match self.find_type(interpreter, source) {
            Some(parts) if !source.is_identical(&value) => self.assign_type(&value, parts),
            _ => value,
        }
    }

    /// Returns `value` with the type of a pointer to it.
    pub fn add_pointer(&self, interpreter: &Interpreter, value: &Value) -> Value {
        let parts = self.find_type(interpreter, value).unwrap_or_else(|| [UNKNOWN_TYPE.into()].into());
        self.assign_type(value, Vec::from_iter(std::iter::once(POINTER.into()).chain(parts.iter().cloned())))
    }

    /// Returns `pointer` with the type that it points to.
    pub fn remove_pointer(&self, interpreter: &Interpreter, pointer: &Value) -> Value {
        match self.find_type(interpreter, pointer).as_deref() {
            Some([first, rest @ ..]) if first == POINTER => self.assign_type(pointer, rest),
            _ => self.assign_type(pointer, [UNKNOWN_TYPE.into()]),
        }
    }

    /// Records the types of the operands of `call`, which returned `result`, if it is a comparison.
    pub fn record_comparison(&self, interpreter: &mut Interpreter, call: &LibraryCall, result: &Value) {
        // `"a" == string(data)` is `[]byte("a") == data`, and `T{} == *pointer` is `&T{} == pointer`.
        let is_converted = |operand: &Value| {
            operand.as_term().is_some_and(|term| term.as_literal().is_none() && !is_struct_literal(term))
                && self.find_type(interpreter, operand).is_some()
        };
        let (name, operands) = (call.name.rsplit('#').next().unwrap_or_default(), &call.args.positional);
        // The type of an expected integer is style. If the test writes both types, they change together.
        let is_typed_equality = || {
            EQUALITY_TESTS.contains(name)
                && operands.iter().all(|it| it.as_int().is_none())
                && operands.iter().filter(|it| self.find_type(interpreter, it).is_some()).count() < 2
        };
        if (TYPE_TESTS.contains(name) || is_typed_equality()) && !operands.iter().any(is_converted) {
            self.record_arguments(interpreter, call, result, |_| true);
        }
    }

    /// Records the types of the arguments of `call`, a call of a production function or of any method.
    pub fn record_call(&self, interpreter: &mut Interpreter, call: &LibraryCall, result: &Value) {
        let has_constant =
            call.args.positional.iter().any(|it| it.as_term().is_some_and(|it| it.as_literal().is_some()));
        let declaration = has_constant.then(|| find_production_declaration(interpreter, call.callee)).flatten();
        self.record_arguments(interpreter, call, result, |index| match &declaration {
            Some((file, declaration_index)) => {
                accepts_any_type(file.get_text(&file.declarations[*declaration_index]), index)
            }
            None => call.args.positional[index].as_string().is_some(),
        });
    }

    /// An untyped constant has its default type only if `is_interface` returns `true` for the index of its parameter.
    fn record_arguments(
        &self,
        interpreter: &mut Interpreter,
        call: &LibraryCall,
        result: &Value,
        is_interface: impl Fn(usize) -> bool,
    ) {
        let Some(result) = result.as_term().filter(|it| !it.is_op(Intrinsic::LoggingResult)) else { return };
        let call_hash = combine_hashes(result.hash, xxh3_128(call.name.as_bytes()));
        for (index, argument) in call.args.positional.iter().enumerate() {
            let range = interpreter.get_value_range(argument);
            let default_type = match range.text().bytes().next() {
                Some(b'"' | b'`') if argument.as_string().is_some() && range.source.path.ends_with(".go") => {
                    Some("string")
                }
                // Elsewhere, a field or a parameter may give the constant its type.
                Some(b'0'..=b'9') if argument.as_int().is_some() && call.range.contains(&range) => Some("int"),
                _ => None,
            };
            self.record_operand(interpreter, call_hash, argument, default_type.filter(|_| is_interface(index)));
        }
    }

    /// Returns `true` if `value` is known to be a struct of production code or a library, and not a pointer to one.
    pub fn is_struct_value(&self, interpreter: &Interpreter, value: &Value) -> bool {
        self.find_type(interpreter, value).is_some_and(|parts| *parts == [STRUCT])
    }

    /// Records the type of `operand` in the operation with `operation_hash`. An untyped one has `default_type`.
    pub fn record_operand(
        &self,
        interpreter: &mut Interpreter,
        operation_hash: u128,
        operand: &Value,
        default_type: Option<&str>,
    ) {
        let Some(names) = self.find_type(interpreter, operand).or_else(|| Some([default_type?.into()].into())) else {
            return;
        };
        let parts = Vec::from_iter(names.iter().map(|name| CastType { name: name.clone(), integer_range: None }));
        let subject_hash = combine_hashes(operation_hash, operand.as_term().map_or(0, |term| term.hash));
        interpreter.record_static_type(subject_hash, &parts, &interpreter.get_value_range(operand));
    }
}
