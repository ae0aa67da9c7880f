//! Determines whether a field is required from its declaration in common schema libraries.

use crate::syntax::{Expr, ExprKind};

/// Schema builders, each with whether its fields are required by default.
const SCHEMA_BUILDERS: [(&str, bool); 7] =
    [("z", true), ("v", true), ("t", true), ("Type", true), ("yup", false), ("Yup", false), ("Joi", false)];

const OPTIONAL_MODIFIERS: [&str; 7] = ["optional", "Optional", "default", "nullish", "catch", "partial", "prefault"];

/// Returns whether the schema field that `value` declares is required, or `None` if it declares none.
pub fn is_schema_field_required(mut value: &Expr) -> Option<bool> {
    let mut member_names = Vec::new();
    loop {
        match &value.kind {
            ExprKind::Call { callee, .. } => value = callee,
            ExprKind::Member(object, name) => {
                member_names.push(name.as_str());
                value = object;
            }
            ExprKind::Name(root) if !member_names.is_empty() => {
                let &(_, is_required_by_default) = SCHEMA_BUILDERS.iter().find(|(builder, _)| builder == root)?;
                let is_optional = member_names.iter().any(|call| OPTIONAL_MODIFIERS.contains(call));
                return Some(!is_optional && (is_required_by_default || member_names.contains(&"required")));
            }
            _ => return None,
        }
    }
}
