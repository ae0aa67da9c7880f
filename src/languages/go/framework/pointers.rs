//! Models pointers. The same object stands for a pointer and its pointee, which production code may write to.

use super::structs::{get_struct_class, match_type};
use super::{GoDialect, create_operation};
use crate::interpreter::{Interpreter, Value};
use crate::syntax::Name;
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

/// `(initial_value, element_type?)`: a pointer to a value without identity, such as a number or `nil`.
const ADDRESS: &str = "address of";

/// Returns `true` if `value` is an address on some path, as after a callback has taken it.
fn is_address(value: &Value) -> bool {
    let is_plain = |term: &Term| term.kind.get_spelling() == Some(ADDRESS);
    value
        .as_term()
        .is_some_and(|term| is_plain(term) || (term.is_op(Intrinsic::Conditional) && term.contains_term(is_plain)))
}

/// Evaluates `*pointer = value`.
pub fn store_value(interpreter: &mut Interpreter, pointer: &Value, value: &Value, range: &SourceRange) {
    let target = interpreter.escape_value(pointer);
    interpreter.set_member(&target.into(), &"*".into(), value.clone(), range);
}

/// Returns what a variable holds after `new_value` replaces `old_value`. Existing pointers still refer to it.
pub fn reassign_variable(
    interpreter: &mut Interpreter,
    old_value: &Value,
    new_value: &Value,
    range: &SourceRange,
) -> Value {
    let is_scalar = new_value.as_term().is_some_and(|term| !term.contains_objects);
    if !is_scalar || !is_address(old_value) {
        return new_value.clone();
    }
    store_value(interpreter, old_value, new_value, range);
    old_value.clone()
}

impl GoDialect {
    /// Returns the pointer to `value`.
    pub(super) fn take_address(
        &self,
        interpreter: &mut Interpreter,
        value: &Value,
        declared_type: Option<&Value>,
        range: &SourceRange,
    ) -> Value {
        self.state.borrow_mut().pointees.extend(value.as_object());
        let Some(term) = value.as_term().filter(|term| !term.contains_objects && term.as_qualified_name().is_none())
        else {
            return value.clone();
        };
        // `errors.As` reads the element type, and a decoder reads its struct tags.
        let is_declared =
            |it: &&Value| it.as_object().is_some() || it.as_qualified_name().is_some_and(|it| !it.is_global());
        let element_type = declared_type.and_then(|it| match_type(it)?.1.first()).filter(is_declared);
        let operands =
            std::iter::once(term.clone()).chain(element_type.map(|it| interpreter.reify_value(it))).collect();
        create_operation(ADDRESS, operands, range).with_identity(interpreter.advance_clock()).into()
    }

    /// Evaluates `&object.name`. The field of a struct of test code is replaced by its pointer.
    pub(super) fn take_field_address(
        &self,
        interpreter: &mut Interpreter,
        object: &Value,
        name: &Name,
        range: &SourceRange,
    ) -> Value {
        let field = interpreter.get_member(object, name, range);
        let pointer = self.take_address(interpreter, &field, None, range);
        if let Some(id) =
            object.as_object().filter(|_| is_address(&pointer) && get_struct_class(interpreter, object).is_some())
        {
            interpreter.heap.set_binding(id, name.clone(), pointer.clone());
        }
        pointer
    }
}
