//! Lists the arguments that the models drop and that no claim depends on. An edit of any other one is a change.

use crate::languages::rust::lowering::builtins::METHOD_PREFIX;
use crate::trace::NameSet;

/// `<*` matches each `Builtin`, whose operands are evaluated exactly.
static IRRELEVANT_ARGUMENTS: NameSet = NameSet::new("<* Vec.with_capacity(0)");
/// The names are those of methods, without `METHOD_PREFIX`.
static IRRELEVANT_METHOD_ARGUMENTS: NameSet = NameSet::new("expect(1) expect_err(1)");

/// Returns `true` if no claim depends on the argument `label`. A model of a method reads its receiver, and the generic
/// argument of a modeled function is an annotation.
pub fn is_irrelevant_argument(label: &str) -> bool {
    match label.strip_prefix(METHOD_PREFIX) {
        Some(method) => method.ends_with("(0)") || IRRELEVANT_METHOD_ARGUMENTS.contains(method),
        None => label.contains("(<type ") || IRRELEVANT_ARGUMENTS.contains(label),
    }
}
