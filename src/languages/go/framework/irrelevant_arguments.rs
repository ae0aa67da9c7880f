//! Lists the arguments that the models drop and that no claim depends on. An edit of any other one is a change.

use super::GoValue;
use crate::interpreter::Value;
use crate::languages::go::syntax::builtins::is_basic_type;
use crate::trace::NameSet;

/// Each label is a function's name without its package, and an argument index: `Run(0)`. `*` matches any suffix.
static IRRELEVANT_ARGUMENTS: NameSet = NameSet::new(concat!(
    // The constructs of the language, whose operands are evaluated exactly.
    "<* ",
    // Titles, capacities, the usage texts of flags and the names of temporary directories.
    "Run(0) make(1) make(2) Bool(2) String(2) Int(2) MkdirTemp(1) ",
    // A function that runs when the test ends.
    "Cleanup(0) ",
    // Assertions that record nothing if they are constant and true.
    "Nil(* Nilf(* NotNil(* NotNilf(* NoError(* NoErrorf(* Error(* Errorf(*",
));

/// Returns `true` if no claim depends on `value`, the argument `label`.
pub fn is_irrelevant_argument(label: &str, value: &Value) -> bool {
    let is_runner_object =
        [GoValue::Reporter, GoValue::Main].into_iter().any(|it| value.as_framework_value(it).is_some());
    // A conversion returns a copy of its operand.
    let is_conversion = label.split_once('(').is_some_and(|(function, _)| is_basic_type(function));
    is_runner_object || is_conversion || IRRELEVANT_ARGUMENTS.contains(label)
}
