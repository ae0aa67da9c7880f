//! Evaluates index expressions.

use crate::interpreter::{Interpreter, Value};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term};

pub fn eval_index(interpreter: &mut Interpreter, collection: &Value, key: &Value, range: &SourceRange) -> Value {
    let is_generic = collection.as_function().is_some()
        || collection.as_object().is_some_and(|id| interpreter.heap.get_class(id).is_some());
    if is_generic {
        return collection.clone();
    }
    // The interpreter would index a string by characters, and return one as a string.
    if let Some(text) = collection.as_term().filter(|term| term.as_string().is_some()) {
        return Term::new_op(Intrinsic::Index, vec![text.clone(), interpreter.reify_value(key)], range.clone()).into();
    }
    let collection = interpreter.get_current_contents(collection);
    interpreter.get_item(&collection, key, range)
}
