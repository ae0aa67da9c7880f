//! Lowers JavaScript expressions and patterns.

use super::JavaScriptLowering;
use super::escapes::STRING_ESCAPES;
use super::kinds::{Field, Kind, Node};
use super::literals::{get_key_text, lower_regex, parse_number_literal};
use crate::syntax::build::{
    Lowering, create_binary_expr, create_member_expr, create_name_from_node, create_operator_expr, create_pair_expr,
    create_string_expr, create_unary_expr,
};
use crate::syntax::escapes::EscapeSyntax;
use crate::syntax::{BindingMode, Expr, ExprKind, Literal, Operator, SequenceKind, Span};

/// Returns the left operand of `node` if it is a step of a chain such as `a.b().c + d`.
fn get_chain_operand(node: Node) -> Option<Node> {
    match node.kind() {
        Kind::MemberExpression
        | Kind::CallExpression
        | Kind::SubscriptExpression
        | Kind::BinaryExpression
        | Kind::NonNullExpression
        | Kind::AsExpression
        | Kind::SatisfiesExpression
        | Kind::InstantiationExpression => node.first_child(),
        _ => None,
    }
}

pub fn strip_parentheses(mut node: Node) -> Node {
    while let (Kind::ParenthesizedExpression, Some(inner)) = (node.kind(), node.first_child()) {
        node = inner;
    }
    node
}

fn is_optional(step: Node) -> bool {
    step.children_with_tokens()
        .nth(1)
        .is_some_and(|it| it.kind() == Kind::OptionalChain || (it.kind() == Kind::Token && it.text() == "?."))
}

fn get_operator(node: Node<'_>) -> Option<&str> {
    node.get_field(Field::Operator).map(Node::text)
}

impl JavaScriptLowering {
    pub(super) fn lower_expr(&mut self, node: Node) -> Expr {
        let (mut steps, mut start) = (Vec::new(), strip_parentheses(node));
        while let Some(operand) = get_chain_operand(start) {
            steps.push(start);
            start = strip_parentheses(operand);
        }
        let lowered = self
            .lower_nested(steps.len() + steps.iter().filter(|step| is_optional(**step)).count() + 1, |this| {
                steps.iter().try_rfold(this.lower_operand(start)?, |left, &step| this.lower_chain_step(left, step))
            });
        lowered.unwrap_or_else(|| Self::lower_unparsed(node))
    }

    pub(super) fn lower_exprs<'a>(&mut self, nodes: impl Iterator<Item = Node<'a>>) -> Vec<Expr> {
        nodes.map(|node| self.lower_expr(node)).collect()
    }

    fn lower_boxed_expr(&mut self, node: Option<Node>) -> Option<Box<Expr>> {
        Some(Box::new(self.lower_expr(node?)))
    }

    fn lower_chain_step(&mut self, left: Expr, node: Node) -> Option<Expr> {
        let wrap_in_operator = |operator, operand: Expr| {
            let span = operand.span;
            create_operator_expr(operator, vec![operand], span)
        };
        match node.kind() {
            _ if self.keeps_types || !is_optional(node) => self.lower_plain_step(left, node),
            Kind::CallExpression => Some(wrap_in_operator(Operator::OptionalCall, self.lower_plain_step(left, node)?)),
            _ => self.lower_plain_step(wrap_in_operator(Operator::OptionalReceiver, left), node),
        }
    }

    fn lower_plain_step(&mut self, left: Expr, node: Node) -> Option<Expr> {
        Some(match node.kind() {
            Kind::MemberExpression => create_member_expr(left, node.get_field(Field::Property)?.text(), node.span()),
            Kind::SubscriptExpression => {
                ExprKind::Index(Box::new(left), self.lower_boxed_expr(node.get_field(Field::Index))?)
                    .with_span(node.span())
            }
            Kind::CallExpression => self.lower_call(left, node)?.with_span(node.span()),
            Kind::BinaryExpression => {
                self.lower_binary(left, get_operator(node)?, node.get_field(Field::Right)?, node.span())?
            }
            _ => left,
        })
    }

    /// Lowers a binary expression. Reassociates `a && (b && c)` to `a && b && c`, as formatters do.
    fn lower_binary(&mut self, left: Expr, operator_text: &str, right: Node, span: Span) -> Option<Expr> {
        const MAX_REASSOCIATED_BYTES: u32 = 400;
        let inner = strip_parentheses(right);
        let can_reassociate =
            matches!(operator_text, "&&" | "||" | "??") && span.end - span.start < MAX_REASSOCIATED_BYTES;
        if can_reassociate && inner.kind() == Kind::BinaryExpression && get_operator(inner) == Some(operator_text) {
            return self.lower_nested(1, |this| {
                let left = this.lower_binary(left, operator_text, inner.first_child()?, span)?;
                this.lower_binary(left, operator_text, inner.get_field(Field::Right)?, span)
            });
        }
        Some(create_binary_expr(operator_text, left, self.lower_expr(right), span))
    }

    fn lower_call(&mut self, callee: Expr, node: Node) -> Option<ExprKind> {
        let (function, argument_list) = (node.first_child()?, node.get_field(Field::Arguments)?);
        let args = if argument_list.kind() == Kind::TemplateString {
            let escapes = if function.text() == "String.raw" { EscapeSyntax::Raw } else { STRING_ESCAPES };
            vec![self.lower_template(argument_list, escapes)?.finish_as_template(argument_list.span())]
        } else {
            self.lower_exprs(argument_list.children())
        };
        Some(match (function.kind(), args.first().map(|first| &first.kind)) {
            (Kind::Import, Some(ExprKind::Literal(Literal::String(specifier)))) => ExprKind::Import(specifier.clone()),
            _ => ExprKind::Call { callee: Box::new(callee), args, is_new: false },
        })
    }

    fn lower_operand(&mut self, node: Node) -> Option<Expr> {
        let literal = match node.kind() {
            Kind::Identifier
            | Kind::This
            | Kind::Super
            | Kind::Import
            | Kind::PrivatePropertyIdentifier
            | Kind::ShorthandPropertyIdentifierPattern => return Some(create_name_from_node(node)),
            Kind::String => Literal::String(get_key_text(node)),
            Kind::Number => parse_number_literal(node.text())?,
            Kind::Regex => lower_regex(node)?,
            Kind::True | Kind::False => Literal::Bool(node.kind() == Kind::True),
            Kind::Null => Literal::Null,
            Kind::Undefined => Literal::Undefined,
            Kind::ArrowFunction | Kind::FunctionExpression | Kind::GeneratorFunction => {
                return self.lower_function(node, Vec::new());
            }
            Kind::Class => return self.lower_class(node, Vec::new()),
            Kind::Array | Kind::ArrayPattern => return Some(self.lower_array(node)),
            Kind::Object | Kind::ObjectPattern => return self.lower_object(node),
            Kind::JsxElement | Kind::JsxSelfClosingElement => return self.lower_jsx_element(node),
            Kind::UnaryExpression => return self.lower_unary(node),
            Kind::UpdateExpression => return self.lower_update_as_value(node),
            Kind::AssignmentExpression | Kind::AugmentedAssignmentExpression => return self.lower_assignment(node),
            _ => return self.lower_compound_expr(node),
        };
        Some(literal.with_span(node.span()))
    }

    fn lower_compound_expr(&mut self, node: Node) -> Option<Expr> {
        let span = node.span();
        let kind = match node.kind() {
            Kind::TemplateString => return Some(self.lower_template(node, STRING_ESCAPES)?.finish(span)),
            Kind::TypeAssertion => return Some(self.lower_expr(node.children().last()?)),
            Kind::MetaProperty => ExprKind::Member(
                Box::new(create_name_from_node(node.children_with_tokens().next()?)),
                node.children_with_tokens().last()?.text().into(),
            ),
            Kind::NewExpression => {
                let callee = self.lower_boxed_expr(node.get_field(Field::Constructor))?;
                ExprKind::Call {
                    callee,
                    args: self.lower_exprs(node.iter_field_children(Field::Arguments)),
                    is_new: true,
                }
            }
            Kind::TernaryExpression => ExprKind::Conditional(self.lower_exprs(node.children()).try_into().ok()?),
            Kind::SequenceExpression => ExprKind::Op(Operator::Sequence, self.lower_exprs(node.children())),
            Kind::AwaitExpression => ExprKind::Await(self.lower_boxed_expr(node.first_child())?),
            Kind::SpreadElement | Kind::RestPattern => ExprKind::Spread(self.lower_boxed_expr(node.first_child())?),
            Kind::AssignmentPattern | Kind::ObjectAssignmentPattern => ExprKind::Default(
                self.lower_boxed_expr(node.first_child())?,
                self.lower_boxed_expr(node.get_field(Field::Right))?,
            ),
            Kind::YieldExpression => {
                let value = self
                    .lower_boxed_expr(node.first_child())
                    .unwrap_or_else(|| Box::new(Literal::Undefined.with_span(span)));
                ExprKind::Yield(if node.has_token("*") {
                    Box::new(ExprKind::Spread(value).with_span(span))
                } else {
                    value
                })
            }
            _ => return None,
        };
        Some(kind.with_span(span))
    }

    fn lower_unary(&mut self, node: Node) -> Option<Expr> {
        let (operand, span) = (self.lower_expr(node.first_child()?), node.span());
        Some(match (get_operator(node)?, &operand.kind) {
            ("void", ExprKind::Literal(_) | ExprKind::Name(_)) => Literal::Undefined.with_span(span),
            ("void", _) => {
                create_operator_expr(Operator::Sequence, vec![operand, Literal::Undefined.with_span(span)], span)
            }
            ("-", ExprKind::Literal(Literal::Int(0))) => Literal::Float(-0.0).with_span(span),
            (operator_text, _) => create_unary_expr(operator_text, operand, span),
        })
    }

    /// Lowers `a++` or `++a` whose result is unused.
    pub(super) fn lower_update(&mut self, node: Node) -> Option<Expr> {
        let (target, value) =
            (self.lower_boxed_expr(node.first_child())?, Box::new(Literal::Int(1).with_span(node.span())));
        Some(ExprKind::Update { target, op: get_operator(node)?.get(1..)?.into(), value }.with_span(node.span()))
    }

    /// Lowers `a++` or `++a` whose result is used. The postfix form evaluates to the previous value of `a`.
    fn lower_update_as_value(&mut self, node: Node) -> Option<Expr> {
        let update = self.lower_update(node)?;
        if node.children_with_tokens().next()?.kind() == Kind::Token {
            return Some(update);
        }
        let inverse_operator = if get_operator(node)? == "++" { Operator::Subtract } else { Operator::Add };
        Some(create_operator_expr(inverse_operator, vec![update, Literal::Int(1).with_span(node.span())], node.span()))
    }

    fn lower_assignment(&mut self, node: Node) -> Option<Expr> {
        let (target, value) =
            (self.lower_boxed_expr(node.get_field(Field::Left))?, self.lower_boxed_expr(node.get_field(Field::Right))?);
        Some(match get_operator(node) {
            Some(operator_text) => ExprKind::Update { target, op: operator_text.trim_end_matches('=').into(), value }
                .with_span(node.span()),
            None => {
                let mode = if node.has_token("using") { BindingMode::Declaration } else { BindingMode::Assignment };
                ExprKind::Assign { target, value, mode }.with_span(node.span())
            }
        })
    }

    fn lower_array(&mut self, node: Node) -> Expr {
        let mut items = Vec::new();
        let mut expects_item = true;
        for part in node.children_with_tokens() {
            if part.kind() != Kind::Token {
                items.push(self.lower_expr(part));
                expects_item = false;
            } else if part.text() == "," && std::mem::replace(&mut expects_item, true) {
                // A hole, as in `[1, , 2]`, differs from `undefined`: most array methods skip it.
                let hole =
                    if node.kind() == Kind::Array { Literal::Other("hole", "".into()) } else { Literal::Undefined };
                items.push(hole.with_span(part.span()));
            }
        }
        ExprKind::List(SequenceKind::List, items).with_span(node.span())
    }

    fn lower_object(&mut self, node: Node) -> Option<Expr> {
        let items = node.children().map(|item| self.lower_property(item)).collect::<Option<_>>()?;
        Some(ExprKind::Record(items).with_span(node.span()))
    }

    fn lower_property(&mut self, node: Node) -> Option<Expr> {
        let (key, value) = match node.kind() {
            Kind::Pair | Kind::PairPattern => {
                (self.lower_key(node.first_child()?)?, self.lower_expr(node.get_field(Field::Value)?))
            }
            Kind::ShorthandPropertyIdentifier | Kind::ShorthandPropertyIdentifierPattern => {
                (create_string_expr(node.text(), node.span()), create_name_from_node(node))
            }
            Kind::ObjectAssignmentPattern => (self.lower_key(node.first_child()?)?, self.lower_expr(node)),
            Kind::MethodDefinition => self.lower_method(node, Vec::new())?,
            Kind::SpreadElement | Kind::RestPattern => {
                return Some(ExprKind::SpreadKeys(self.lower_boxed_expr(node.first_child())?).with_span(node.span()));
            }
            _ => return None,
        };
        Some(create_pair_expr(key, value))
    }
}
