//! Lowers a pattern to the bindings of its variables and the condition under which it matches.

use super::builtins::{Builtin, create_method_call};
use super::paths::Path;
use super::{Lowerer, Mutability, create_declaration, create_negation};
use crate::languages::rust::crates::Namespace;
use crate::languages::rust::syntax::kinds::{Field, Kind, Node};
use crate::languages::rust::syntax::tokens::to_name;
use crate::syntax::build::{Lowering, create_binary_expr, create_member_expr, create_name_expr};
use crate::syntax::{Expr, ExprKind, Literal, Span, Stmt};

/// Joins `tests` with `&&`, omitting those that are always true.
pub fn create_conjunction(tests: Vec<Expr>, span: Span) -> Expr {
    let tests = tests.into_iter().filter(|test| !matches!(test.kind, ExprKind::Literal(Literal::Bool(true))));
    tests
        .reduce(|left, right| create_binary_expr("&&", left, right, span))
        .unwrap_or(Literal::Bool(true).with_span(span))
}

/// Returns the patterns in `node`, including `_`.
fn list_subpatterns(node: Node<'_>) -> Vec<Node<'_>> {
    let is_pattern = |it: &Node| (it.kind() != Kind::Token || it.text() == "_") && it.parent_field() != Field::Type;
    node.children_with_tokens().filter(is_pattern).filter(|it| it.kind() != Kind::MutableSpecifier).collect()
}

fn is_rest_pattern(node: &Node) -> bool {
    node.kind() == Kind::RemainingFieldPattern
        || (node.kind() == Kind::CapturedPattern && node.find_child(Kind::RemainingFieldPattern).is_some())
}

impl Lowerer<'_> {
    /// Declares the variables of `pattern`, appends their assignments to `bindings`, and returns its condition.
    /// `subject` must have no side effects.
    pub(super) fn lower_pattern(&mut self, pattern: Node, subject: &Expr, bindings: &mut Vec<Stmt>) -> Expr {
        let (span, width) = (self.get_span(pattern), pattern.children().count());
        let tests = self.lower_nested(width + 2, |this| this.list_pattern_tests(pattern, subject, bindings, span));
        create_conjunction(
            tests.unwrap_or_else(|| {
                let tokens = self.lower_tokens(&self.get_code(pattern));
                let test = Builtin::Tokens.call(vec![subject.clone(), tokens], span);
                bindings.push(Builtin::Unparsed.call(vec![test.clone()], span).into_statement());
                vec![test]
            }),
            span,
        )
    }

    pub(super) fn bind_variable(&mut self, name: Node, mutability: Mutability, value: Expr, bindings: &mut Vec<Stmt>) {
        let variable = self.declare_local(to_name(name.text()), mutability);
        bindings.push(create_declaration(create_name_expr(&variable, self.get_span(name)), value));
    }

    fn list_pattern_tests(
        &mut self,
        pattern: Node,
        subject: &Expr,
        bindings: &mut Vec<Stmt>,
        span: Span,
    ) -> Option<Vec<Expr>> {
        let parts = list_subpatterns(pattern);
        match pattern.kind() {
            Kind::Token | Kind::RemainingFieldPattern => {}
            Kind::Identifier | Kind::SelfValue if !pattern.text().starts_with(char::is_uppercase) => {
                self.bind_variable(pattern, Mutability::Immutable, subject.clone(), bindings);
            }
            Kind::MutPattern if parts.first()?.kind() == Kind::Identifier => {
                self.bind_variable(parts[0], Mutability::Mutable, subject.clone(), bindings)
            }
            Kind::MutPattern | Kind::RefPattern | Kind::ReferencePattern | Kind::CapturedPattern => {
                return Some(parts.into_iter().map(|part| self.lower_pattern(part, subject, bindings)).collect());
            }
            Kind::OrPattern => {
                let alternatives = parts.into_iter().map(|part| self.lower_pattern(part, subject, bindings));
                return Some(Vec::from_iter(
                    alternatives.reduce(|left, right| create_binary_expr("||", left, right, span)),
                ));
            }
            Kind::RangePattern => {
                let lower = self
                    .lower_field(pattern, Field::Left)
                    .map(|it| create_binary_expr("<=", it, subject.clone(), span));
                let operator = if pattern.has_token("..") { "<" } else { "<=" };
                let upper = self
                    .lower_field(pattern, Field::Right)
                    .map(|it| create_binary_expr(operator, subject.clone(), it, span));
                return Some(lower.into_iter().chain(upper).collect());
            }
            Kind::TuplePattern if parts.len() == 1 && !pattern.has_token(",") => {
                return Some(vec![self.lower_pattern(parts[0], subject, bindings)]);
            }
            Kind::TuplePattern => return Some(self.lower_positional_patterns(&parts, subject, bindings)),
            Kind::SlicePattern => return Some(self.lower_slice_pattern(&parts, subject, bindings, span)),
            Kind::TupleStructPattern | Kind::StructPattern => {
                return self.lower_variant_pattern(pattern, &parts, subject, bindings);
            }
            _ => return Some(vec![Builtin::Equal.call(vec![subject.clone(), self.lower_expression(pattern)], span)]),
        }
        Some(Vec::new())
    }

    /// The number of fields is not known, so a field after `..` gets a negative index.
    fn lower_positional_patterns(&mut self, parts: &[Node], subject: &Expr, bindings: &mut Vec<Stmt>) -> Vec<Expr> {
        let lower = |(index, part): (i128, &Node)| {
            let field = create_member_expr(subject.clone(), &index.to_string(), self.get_span(*part));
            self.lower_pattern(*part, &field, bindings)
        };
        iter_signed_indexes(parts).zip(parts).map(lower).collect()
    }

    fn lower_slice_pattern(
        &mut self,
        parts: &[Node],
        subject: &Expr,
        bindings: &mut Vec<Stmt>,
        span: Span,
    ) -> Vec<Expr> {
        let create_integer = |value| Literal::Int(value).with_span(span);
        let count = parts.iter().filter(|part| !is_rest_pattern(part)).count();
        let operator = if count == parts.len() { "==" } else { ">=" };
        let mut tests = vec![create_binary_expr(
            operator,
            create_method_call("len", vec![subject.clone()], span),
            create_integer(count as i128),
            span,
        )];
        for (index, part) in iter_signed_indexes(parts).zip(parts) {
            let key = match is_rest_pattern(part) {
                true => Builtin::Range.call(vec![create_integer(index), create_integer(index - count as i128)], span),
                false => create_integer(index),
            };
            tests.push(self.lower_pattern(
                *part,
                &Builtin::Index.call(vec![subject.clone(), key], self.get_span(*part)),
                bindings,
            ));
        }
        tests
    }

    fn lower_variant_pattern(
        &mut self,
        pattern: Node,
        parts: &[Node],
        subject: &Expr,
        bindings: &mut Vec<Stmt>,
    ) -> Option<Vec<Expr>> {
        let (path, span) = (Path::parse(&self.get_code(pattern.get_field(Field::Type)?))?, self.get_span(pattern));
        let variant = self.lower_path(&path.segments, Namespace::Type, path.span);
        let apply = |builtin: Builtin| builtin.call(vec![subject.clone()], span);
        match (&variant.kind, parts) {
            (ExprKind::Name(name), [inner]) if name == "Some" || name == "Ok" => {
                return Some(vec![
                    apply(Builtin::Succeeds),
                    self.lower_pattern(*inner, &apply(Builtin::Payload), bindings),
                ]);
            }
            (ExprKind::Name(name), [inner]) if name == "Err" => {
                return Some(vec![
                    create_negation(apply(Builtin::Succeeds), span),
                    self.lower_pattern(*inner, &apply(Builtin::ErrorPayload), bindings),
                ]);
            }
            _ => {}
        }
        let mut tests = vec![Builtin::HasVariant.call(vec![subject.clone(), variant], span)];
        if pattern.kind() == Kind::TupleStructPattern {
            tests.extend(self.lower_positional_patterns(parts, subject, bindings));
        }
        for part in parts.iter().filter(|part| part.kind() == Kind::FieldPattern) {
            let name = part.get_field(Field::Name)?;
            let field = create_member_expr(subject.clone(), &to_name(name.text()), self.get_span(*part));
            match part.get_field(Field::Pattern) {
                Some(inner) => tests.push(self.lower_pattern(inner, &field, bindings)),
                None => self.bind_variable(
                    name,
                    part.find_child(Kind::MutableSpecifier).map_or(Mutability::Immutable, |_| Mutability::Mutable),
                    field,
                    bindings,
                ),
            }
        }
        Some(tests)
    }
}

/// Returns the index of each of `parts`, counted from the end after a rest pattern.
fn iter_signed_indexes(parts: &[Node]) -> impl Iterator<Item = i128> + use<> {
    let (rest_index, count) = (parts.iter().position(is_rest_pattern).unwrap_or(parts.len()), parts.len());
    (0..count).map(move |index| index as i128 - if index > rest_index { count as i128 } else { 0 })
}
