//! Lowers expressions other than calls and control flow. References are erased.

use super::annotations::{get_integer_range, lower_literal};
use super::builtins::{Builtin, create_method_call};
use super::control_flow::Destination;
use super::paths::Path;
use super::{Lowerer, MAX_USE_DISTANCE, Mutability, create_block, create_negation};
use crate::languages::rust::crates::Namespace;
use crate::languages::rust::syntax::kinds::{Field, Kind, Node, strip_parentheses};
use crate::languages::rust::syntax::literals::parse_literal;
use crate::languages::rust::syntax::tokens::to_name;
use crate::syntax::build::{
    Lowering, create_assign_expr, create_binary_expr, create_call_expr, create_member_expr, create_unary_expr,
};
use crate::syntax::{CastType, Expr, ExprKind, Literal, SequenceKind, Span};
use crate::util::text::split_words;

/// A cast to a reference or a trait object changes no value.
fn create_cast(value: Expr, type_name: &str, span: Span) -> Expr {
    let integer_range = get_integer_range(type_name);
    let value = match &value.kind {
        _ if type_name.starts_with('&') || split_words(type_name).any(|word| word == "dyn") => return value,
        ExprKind::Literal(Literal::Int(integer)) if type_name == "f64" => {
            return Literal::Float(*integer as f64).with_span(span);
        }
        ExprKind::Literal(Literal::Other("char", text))
            if let Some(character) = text.chars().next().filter(|_| integer_range.is_some()) =>
        {
            Literal::Int(u32::from(character).into()).with_span(value.span)
        }
        _ => value,
    };
    ExprKind::Cast(Box::new(value), Box::new(CastType { integer_range, name: type_name.into() })).with_span(span)
}

fn is_clone_call(node: Node) -> bool {
    let callee = node.get_field(Field::Function);
    let method = callee.and_then(|callee| callee.get_field(Field::Field).or(callee.get_field(Field::Name)));
    method.is_some_and(|it| matches!(it.text(), "clone" | "to_owned" | "to_vec"))
}

/// Returns a copy of `value` that shares no state with it.
pub fn detach_value(value: Expr) -> Expr {
    let span = value.span;
    ExprKind::Copy(Box::new(Builtin::Detach.call(vec![value], span))).with_span(span)
}

impl Lowerer<'_> {
    pub(super) fn lower_expression(&mut self, node: Node) -> Expr {
        // The target of a compound assignment is lowered twice, so expressions count toward the limit too.
        self.remaining_bytes = self.remaining_bytes.saturating_sub(4);
        let lowered = (self.remaining_bytes > 0).then(|| self.lower_nested(2, |this| this.try_lower_expression(node)));
        lowered.flatten().unwrap_or_else(|| self.lower_unparsed_code(&self.get_code(node)))
    }

    pub(super) fn lower_field(&mut self, node: Node, field: Field) -> Option<Expr> {
        Some(self.lower_expression(node.get_field(field)?))
    }

    pub(super) fn lower_children(&mut self, node: Node) -> Vec<Expr> {
        node.children().map(|child| self.lower_expression(child)).collect()
    }

    fn try_lower_expression(&mut self, node: Node) -> Option<Expr> {
        let span = self.get_span(node);
        let kind = match node.kind() {
            Kind::IntegerLiteral
            | Kind::FloatLiteral
            | Kind::StringLiteral
            | Kind::RawStringLiteral
            | Kind::CharLiteral
            | Kind::BooleanLiteral => return Some(lower_literal(parse_literal(node.text())?, node.text(), span)),
            Kind::UnitExpression => ExprKind::Literal(Literal::Null),
            Kind::Identifier | Kind::SelfValue => {
                return Some(self.lower_path(&[to_name(node.text())], Namespace::Value, span));
            }
            Kind::ScopedIdentifier | Kind::GenericFunction => {
                return Some(match Path::parse(&self.get_code(node)).filter(|path| path.type_arguments.is_empty()) {
                    Some(path) => self.lower_path(&path.segments, Namespace::Value, span),
                    None => self.lower_tokens(&self.get_code(node)),
                });
            }
            Kind::ParenthesizedExpression => return Some(self.lower_expression(node.first_child()?)),
            Kind::ReferenceExpression if node.find_child(Kind::MutableSpecifier).is_some() => {
                let place = node.get_field(Field::Value)?;
                let value = self.lower_mutable_borrow(place);
                return Some(if is_clone_call(place) { detach_value(value) } else { value });
            }
            Kind::ReferenceExpression => {
                // The borrower may change a value with interior mutability.
                let place = node.get_field(Field::Value)?;
                let value = self.lower_expression(place);
                return Some(if self.match_reused_clone(place).is_some() { detach_value(value) } else { value });
            }
            Kind::UnaryExpression | Kind::NegativeLiteral => {
                let (operator, operand) = (node.text().get(..1)?, self.lower_expression(node.first_child()?));
                return Some(if operator == "*" { operand } else { create_unary_expr(operator, operand, span) });
            }
            Kind::BinaryExpression => {
                let (left, right) = (self.lower_field(node, Field::Left)?, self.lower_field(node, Field::Right)?);
                return Some(match node.get_field(Field::Operator)?.text() {
                    "==" => Builtin::Equal.call(vec![left, right], span),
                    "!=" => create_negation(Builtin::Equal.call(vec![left, right], span), span),
                    operator => create_binary_expr(operator, left, right, span),
                });
            }
            Kind::AssignmentExpression | Kind::CompoundAssignmentExpr => return self.lower_assignment(node, span),
            Kind::TypeCastExpression => {
                let name = self.get_code(node.get_field(Field::Type)?).normalize();
                let operand = node.get_field(Field::Value)?;
                // A cast of a literal is exact, whatever its suffix.
                let value = match operand.kind() {
                    Kind::IntegerLiteral => parse_literal(operand.text())?.with_span(self.get_span(operand)),
                    _ => self.lower_expression(operand),
                };
                return Some(create_cast(value, &name, span));
            }
            Kind::FieldExpression => {
                let name = to_name(node.get_field(Field::Field)?.text());
                return Some(create_member_expr(self.lower_field(node, Field::Value)?, &name, span));
            }
            Kind::IndexExpression if node.children().last()?.text() == ".." => {
                return Some(self.lower_expression(node.first_child()?));
            }
            Kind::IndexExpression => return Some(Builtin::Index.call(self.lower_children(node), span)),
            Kind::RangeExpression => return self.lower_range(node, span),
            Kind::ArrayExpression if node.get_field(Field::Length).is_some() => {
                return Some(Builtin::Repeat.call(self.lower_children(node), span));
            }
            Kind::ArrayExpression => ExprKind::List(SequenceKind::List, self.lower_array_items(node)),
            Kind::TupleExpression => ExprKind::List(SequenceKind::Tuple, self.lower_children(node)),
            Kind::StructExpression => self.lower_struct_literal(node)?,
            Kind::CallExpression => return self.lower_call(node, span),
            Kind::MacroInvocation => return self.lower_macro_invocation(node),
            Kind::AwaitExpression => ExprKind::Await(Box::new(self.lower_expression(node.first_child()?))),
            Kind::TryExpression => {
                self.has_try_operator = true;
                return Some(create_method_call("unwrap", self.lower_children(node), span));
            }
            Kind::ClosureExpression | Kind::AsyncBlock => return self.lower_closure(node, span),
            Kind::LetCondition | Kind::LetChain => return self.lower_let_condition(node, span),
            _ => {
                let destination = Destination::Label("value".into());
                return Some(create_block("value", self.lower_control_flow(node, &destination)?, span));
            }
        };
        Some(kind.with_span(span))
    }

    /// An item that `cfg` may remove is lowered to a conditional value.
    fn lower_array_items(&mut self, node: Node) -> Vec<Expr> {
        let (mut items, mut attribute_nodes) = (Vec::new(), Vec::new());
        for child in node.children() {
            if child.kind() == Kind::AttributeItem {
                attribute_nodes.push(child);
                continue;
            }
            let (attributes, item) =
                (self.parse_attribute_nodes(attribute_nodes.drain(..)), self.lower_expression(child));
            let span = item.span;
            items.push(match self.lower_configuration(&attributes) {
                Some(test) => {
                    ExprKind::Conditional(Box::new([test, item, Literal::Null.with_span(span)])).with_span(span)
                }
                None => item,
            });
        }
        items
    }

    /// Lowers `&mut place`. A variable that holds a constant becomes an object, which the borrower may change.
    pub(super) fn lower_mutable_borrow(&mut self, place: Node) -> Expr {
        let value = self.lower_expression(place);
        if !self.is_mutable_variable(place) {
            return value;
        }
        let span = value.span;
        create_assign_expr(value.clone(), Builtin::Borrow.call(vec![value], span), span)
    }

    pub(super) fn is_mutable_variable(&self, node: Node) -> bool {
        let node = strip_parentheses(node);
        node.kind() == Kind::Identifier
            && self.find_local(&to_name(node.text())).is_some_and(|it| it.mutability == Mutability::Mutable)
    }

    fn lower_assignment(&mut self, node: Node, span: Span) -> Option<Expr> {
        let place = strip_parentheses(node.get_field(Field::Left)?);
        let operator = node.get_field(Field::Operator).map(|it| it.text().trim_end_matches('='));
        if place.text() == "_" {
            return Some(Builtin::Discard.call(vec![self.lower_field(node, Field::Right)?], span));
        }
        let mut value = self.lower_moved_value(node.get_field(Field::Right)?, Mutability::Immutable);
        if let Some(operator) = operator {
            value = create_binary_expr(operator, self.lower_expression(place), value, span);
        }
        let assignment = match place.kind() {
            Kind::IndexExpression => {
                let [object, key] = <[Expr; 2]>::try_from(self.lower_children(place)).ok()?;
                create_assign_expr(
                    ExprKind::Index(Box::new(object), Box::new(key)).with_span(self.get_span(place)),
                    value,
                    span,
                )
            }
            Kind::Identifier | Kind::FieldExpression | Kind::TupleExpression => {
                create_assign_expr(self.lower_expression(place), value, span)
            }
            _ => Builtin::Store.call(vec![self.lower_expression(place), value], span),
        };
        Some(create_block("", vec![assignment.into_statement()], span))
    }

    /// Lowers a value that is stored in a variable. A copy or a clone is detached from its source if either can change.
    pub(super) fn lower_moved_value(&mut self, node: Node, target: Mutability) -> Expr {
        let value = self.lower_expression(node);
        let is_place = matches!(
            node.kind(),
            Kind::Identifier | Kind::FieldExpression | Kind::IndexExpression | Kind::UnaryExpression
        );
        let is_copy = is_place && (target == Mutability::Mutable || self.is_mutable_variable(node));
        if is_copy || is_clone_call(node) { detach_value(value) } else { value }
    }

    /// Returns `variable` if `node` is `variable.clone()` and later code may name `variable`.
    pub(super) fn match_reused_clone<'n>(&self, node: Node<'n>) -> Option<Node<'n>> {
        let callee = node.get_field(Field::Function).filter(|_| node.kind() == Kind::CallExpression)?;
        callee.get_field(Field::Field).filter(|name| name.text() == "clone")?;
        let variable = callee.get_field(Field::Value).filter(|it| it.kind() == Kind::Identifier)?;
        let rest = self.module.source.text.get(self.get_span(node).end as usize..self.item_end as usize)?;
        (rest.len() > MAX_USE_DISTANCE || split_words(rest).any(|word| word == variable.text())).then_some(variable)
    }

    fn lower_range(&mut self, node: Node, span: Span) -> Option<Expr> {
        let operator = node.children_with_tokens().find(|child| child.kind() == Kind::Token)?;
        let mut bounds = vec![Literal::Null.with_span(span), Literal::Null.with_span(span)];
        for bound in node.children() {
            bounds[usize::from(bound.span().start > operator.span().start)] = self.lower_expression(bound);
        }
        Some(if operator.text() == ".." { Builtin::Range } else { Builtin::InclusiveRange }.call(bounds, span))
    }

    /// Lowers `Default::default()` for the type `path` as `path::default()`.
    pub(super) fn lower_default_call(&mut self, path: &Path, span: Span) -> Expr {
        let callee = self.lower_path(&[&path.segments[..], &["default".into()]].concat(), Namespace::Value, span);
        create_call_expr(callee, Vec::new(), span)
    }

    fn lower_struct_literal(&mut self, node: Node) -> Option<ExprKind> {
        let path = Path::parse(&self.get_code(node.get_field(Field::Name)?))?;
        let mut fields = Vec::new();
        for field in node.iter_field_children(Field::Body) {
            let (value, span) = (field.children().last()?, self.get_span(field));
            field.find_child(Kind::AttributeItem).is_none().then_some(())?;
            let kind = match field.kind() {
                Kind::BaseFieldInitializer if value.text() == "Default::default()" => {
                    ExprKind::SpreadKeys(Box::new(self.lower_default_call(&path, span)))
                }
                Kind::BaseFieldInitializer => ExprKind::SpreadKeys(Box::new(self.lower_expression(value))),
                _ => ExprKind::Keyword(to_name(field.first_child()?.text()), Box::new(self.lower_expression(value))),
            };
            fields.push(kind.with_span(span));
        }
        Some(ExprKind::StructLiteral(Box::new(self.lower_path(&path.segments, Namespace::Type, path.span)), fields))
    }
}
