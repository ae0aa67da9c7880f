//! Passes explicit type arguments to generic functions.

use super::indexing::eval_index;
use super::structs::find_production_declaration;
use crate::interpreter::{Args, CoreKind, Interpreter, Value};
use crate::languages::go::syntax::builtins::create_type_parameter_name;
use crate::languages::go::syntax::outline::list_inferable_type_parameters;
use crate::trace::term::SourceRange;

/// Evaluates `callee[types]`. A type argument that the compiler infers for a production function is omitted.
pub fn instantiate_function(
    interpreter: &mut Interpreter,
    callee: &Value,
    types: &[Value],
    range: &SourceRange,
) -> Value {
    if let ([key], None, None) = (types, callee.as_function(), callee.as_qualified_name()) {
        return eval_index(interpreter, callee, key, range);
    }
    if callee.as_object().is_some() {
        return callee.clone();
    }
    let inferable_indexes = find_production_declaration(interpreter, callee)
        .and_then(|(file, index)| list_inferable_type_parameters(file.get_text(&file.declarations[index])))
        .unwrap_or_default();
    let explicit = types.iter().enumerate().filter(|(index, _)| !inferable_indexes.contains(index));
    let named = explicit.map(|(index, value)| (create_type_parameter_name(index), value.clone())).collect();
    Value::new_framework_value(
        CoreKind::PartialApplication,
        "",
        Args { positional: vec![callee.clone()], named },
        range,
    )
}
