//! Applies the declared type of a variable where it decides a value.

use super::kinds::{Field, Kind, Node};
use super::{Builtin, Lowerer, format_type_name};
use crate::syntax::build::{create_call_expr, create_string_expr};
use crate::syntax::{CastType, Expr, ExprKind, Literal};

fn is_float_type(type_name: &str) -> bool {
    matches!(type_name, "double" | "float")
}

/// Returns the primitive or boxed type `name` if it is an integer type. Its name lists both forms.
pub fn create_integer_type(name: &str) -> Option<CastType> {
    let (names, bit_count) = match name {
        "byte" | "Byte" => ("byte Byte", 8),
        "short" | "Short" => ("short Short", 16),
        "int" | "Integer" => ("int Integer", 32),
        "long" | "Long" => ("long Long", 64),
        _ => return None,
    };
    Some(CastType { name: names.into(), integer_range: Some(-1 << (bit_count - 1)..=(1 << (bit_count - 1)) - 1) })
}

impl Lowerer {
    /// Returns `value` with its declared type `type_name`, if that is an integer type or an array of one.
    pub(super) fn apply_integer_type(&self, value: Expr, type_name: &str) -> Expr {
        let (type_name, span) = (type_name.trim_end_matches("[]"), value.span);
        match create_integer_type(type_name).filter(|_| !self.keeps_names()) {
            Some(_) => Builtin::Typed.call([value, create_string_expr(type_name, span)], span),
            None => value,
        }
    }

    pub(super) fn declare_local(&mut self, name: &str, type_name: &str) {
        self.locals.push(name.into());
        self.record_variable_type(name, type_name);
    }

    pub(super) fn record_variable_type(&mut self, name: &str, type_name: &str) {
        self.float_variables.retain(|it| it != name);
        self.float_variables.extend(is_float_type(type_name).then(|| name.into()));
    }

    /// Lowers the initial value in `declarator`, which declares a variable of the type `type_node`.
    pub(super) fn lower_initializer(&mut self, declarator: Node, type_node: Node) -> Option<Expr> {
        let (node, type_name) = (declarator.get_field(Field::Value)?, format_type_name(type_node));
        let (value, span) = (self.lower_expression(node), node.span());
        let is_mock_call = || node.get_field(Field::Name).is_some_and(|it| it.text() == "mock");
        Some(match value.kind {
            ExprKind::Literal(Literal::Int(integer)) if is_float_type(&type_name) => {
                Literal::Float(integer as f64).with_span(span)
            }
            _ if self.keeps_names() => value,
            ExprKind::Literal(Literal::Null) => Builtin::TypedNull.call([create_string_expr(&type_name, span)], span),
            // Mockito infers the class from the variable.
            ExprKind::Call { callee, args, .. } if args.is_empty() && is_mock_call() => {
                create_call_expr(*callee, vec![Builtin::ClassLiteral.call([self.lower_type(type_node)], span)], span)
            }
            _ => self.apply_integer_type(value, &type_name),
        })
    }

    /// Lowers `node`, an operand of a division. A floating-point variable may have been assigned an integer.
    pub(super) fn lower_division_operand(&mut self, node: Node) -> Expr {
        let value = self.lower_expression(node);
        if !self.keeps_names() && self.has_float_variable(node) {
            Builtin::Float.call([value], node.span())
        } else {
            value
        }
    }

    /// Returns `true` if `expression` is one of `float_variables`, or applies operators to one.
    fn has_float_variable(&self, expression: Node) -> bool {
        let mut pending = vec![expression];
        while let Some(node) = pending.pop() {
            if matches!(node.kind(), Kind::ParenthesizedExpression | Kind::BinaryExpression | Kind::UnaryExpression) {
                pending.extend(node.children());
            } else if self.float_variables.iter().any(|it| it == node.text().trim_start_matches("this.")) {
                return true;
            }
        }
        false
    }
}
