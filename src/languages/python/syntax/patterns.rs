//! Lowers `match` to conditions on its subject. Literal patterns become comparisons; the others stay symbolic.

use super::PythonLowering;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{
    Branch, Lowering, SUBJECT_VARIABLE, create_assign_expr, create_binary_expr, create_if_chain, create_member_expr,
    create_name_expr, create_name_from_node, create_operator_expr, create_string_expr, create_unary_expr,
};
use crate::syntax::{Expr, ExprKind, Literal, Operator, Span, Stmt};

/// Returns the condition that the subject matches the lowered `pattern`.
fn create_match_condition(pattern: Expr) -> Expr {
    let span = pattern.span;
    let operator = match &pattern.kind {
        ExprKind::Op(Operator::Custom(kind), _) if kind == "any" => return Literal::Bool(true).with_span(span),
        ExprKind::Literal(Literal::Null | Literal::Bool(_)) => "is",
        ExprKind::Literal(_) | ExprKind::Member(..) => "==",
        _ => "matches",
    };
    create_binary_expr(operator, create_name_expr(SUBJECT_VARIABLE, span), pattern, span)
}

fn lower_capture(node: Node, captures: &mut Vec<Expr>) -> Expr {
    captures.push(create_name_from_node(node));
    create_operator_expr(Operator::Custom("capture".into()), Vec::new(), node.span())
}

impl PythonLowering {
    pub(super) fn lower_match(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let subject = self.lower_tuple_or_single(node, node.iter_field_nodes(Field::Subject))?;
        let span = subject.span;
        let cases = node.iter_field_children(Field::Body).count();
        let cases = self.lower_nested(cases, |this| {
            node.iter_field_children(Field::Body).map(|case| this.lower_case(case)).collect()
        })?;
        let mut statements =
            vec![create_assign_expr(create_name_expr(SUBJECT_VARIABLE, span), subject, span).into_statement()];
        statements.extend(create_if_chain(cases, Vec::new()));
        Some(statements)
    }

    fn lower_case(&mut self, node: Node) -> Option<Branch> {
        let mut captures = Vec::new();
        let pattern_nodes = node.children().filter(|child| child.kind() == Kind::CasePattern);
        let mut patterns: Vec<Expr> =
            pattern_nodes.map(|item| self.lower_pattern(item, &mut captures)).collect::<Option<_>>()?;
        let span = patterns.first()?.span.extend_to(patterns.last()?.span);
        let pattern = if node.has_token(",") {
            create_operator_expr(Operator::Custom("sequence".into()), patterns, span)
        } else {
            patterns.pop()?
        };
        let captures_subject = matches!(&pattern.kind, ExprKind::Op(Operator::Custom(kind), _) if kind == "capture");
        let bindings = captures.into_iter().zip(0..).map(|(target, capture_index)| {
            let subject = create_name_expr(SUBJECT_VARIABLE, span);
            let value = if captures_subject {
                subject
            } else {
                create_operator_expr(
                    Operator::Custom("captured".into()),
                    vec![subject, Literal::Int(capture_index).with_span(span)],
                    span,
                )
            };
            create_assign_expr(target, value, span).into_statement()
        });
        let mut test =
            if captures_subject { Literal::Bool(true).with_span(span) } else { create_match_condition(pattern) };
        if let Some(guard) = node.get_field(Field::Guard) {
            test = create_binary_expr("and", test, self.lower_expr(guard.first_child()?), span.extend_to(guard.span()));
        }
        Some(Branch { prelude: bindings.collect(), test, body: self.lower_suite(Some(node)), span: node.span() })
    }

    fn lower_pattern(&mut self, node: Node, captures: &mut Vec<Expr>) -> Option<Expr> {
        let span = node.span();
        let kind = match node.kind() {
            Kind::CasePattern => return self.lower_subpatterns(node, captures)?.pop(),
            Kind::TuplePattern if node.children().count() == 1 && !node.has_token(",") => {
                return self.lower_subpatterns(node, captures)?.pop();
            }
            Kind::DottedName if node.children().count() > 1 => return self.lower_dotted_name(node),
            Kind::DottedName | Kind::Identifier => return Some(lower_capture(node, captures)),
            Kind::ListPattern | Kind::TuplePattern => "sequence",
            Kind::DictPattern => "mapping",
            Kind::UnionPattern => "alternatives",
            Kind::ClassPattern => "class pattern",
            Kind::KeywordPattern => "attribute",
            Kind::SplatPattern => "rest",
            Kind::AsPattern => "named",
            Kind::ComplexPattern => "complex",
            _ => return Some(self.lower_expr(node)),
        };
        Some(create_operator_expr(Operator::Custom(kind.into()), self.lower_subpatterns(node, captures)?, span))
    }

    fn lower_subpatterns(&mut self, node: Node, captures: &mut Vec<Expr>) -> Option<Vec<Expr>> {
        self.lower_nested(1, |this| {
            let mut patterns = Vec::new();
            let mut minus: Option<Span> = None;
            for part in node.children_with_tokens() {
                let pattern = match (part.kind(), node.kind()) {
                    (Kind::Token, _) if part.text() == "_" => {
                        create_operator_expr(Operator::Custom("any".into()), Vec::new(), part.span())
                    }
                    (Kind::Token, _) => {
                        minus = (part.text() == "-").then_some(part.span());
                        continue;
                    }
                    (Kind::DottedName, Kind::ClassPattern) => this.lower_dotted_name(part)?,
                    (Kind::Identifier, Kind::KeywordPattern) => create_string_expr(part.text(), part.span()),
                    _ => this.lower_pattern(part, captures)?,
                };
                patterns.push(match minus.take() {
                    Some(sign) => create_unary_expr("-", pattern, sign.extend_to(part.span())),
                    None => pattern,
                });
            }
            Some(patterns)
        })
    }

    fn lower_dotted_name(&mut self, node: Node) -> Option<Expr> {
        let first = create_name_from_node(node.first_child()?);
        let append_member = |object, part: Node| create_member_expr(object, part.text(), node.span());
        self.lower_nested(node.children().count(), |_| Some(node.children().skip(1).fold(first, append_member)))
    }
}
