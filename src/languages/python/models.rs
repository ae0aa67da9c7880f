//! Determines whether a field is required from its declaration in common model libraries.

use crate::syntax::{Expr, ExprKind, Literal};

const MODEL_FIELD_FACTORIES: [&str; 7] =
    ["field", "ib", "attrib", "Column", "mapped_column", "ForeignKey", "relationship"];
/// Keyword arguments that give a field a default, regardless of their value.
const DEFAULT_KEYWORDS: [&str; 6] =
    ["default", "default_factory", "factory", "server_default", "db_default", "load_default"];
/// Keyword arguments, each with the value that makes a field optional.
const OPTIONAL_FLAGS: [(&str, bool); 8] = [
    ("null", true),
    ("blank", true),
    ("nullable", true),
    ("auto_now", true),
    ("auto_now_add", true),
    ("read_only", true),
    ("required", false),
    ("init", false),
];

/// Returns whether the model field that `value` declares is required, or `None` if it declares none.
pub fn is_model_field_required(value: &Expr) -> Option<bool> {
    let ExprKind::Call { callee, args, is_new: false } = &value.kind else { return None };
    let factory_name =
        callee.get_last_name().filter(|name| name.ends_with("Field") || MODEL_FIELD_FACTORIES.contains(name))?;
    let mut is_required =
        !matches!(factory_name, "ManyToManyField" | "relationship") && !factory_name.ends_with("AutoField");
    let mut default = None;
    for arg in args {
        match &arg.kind {
            ExprKind::Keyword(name, value) if name == "default" => default = Some(&**value),
            ExprKind::Keyword(name, value) => {
                let has_value = |expected| matches!(value.kind, ExprKind::Literal(Literal::Bool(it)) if it == expected);
                is_required &= !DEFAULT_KEYWORDS.contains(&name.as_str())
                    && !OPTIONAL_FLAGS.iter().any(|&(flag, expected)| flag == name && has_value(expected));
            }
            _ if matches!(factory_name, "Field" | "ib" | "attrib") => default = Some(arg),
            _ => {}
        }
    }
    let default = default.filter(|it| !matches!(it.kind, ExprKind::Literal(Literal::Other("ellipsis", _))));
    Some(is_required && default.is_none())
}
