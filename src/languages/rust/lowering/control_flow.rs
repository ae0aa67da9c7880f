//! Lowers blocks, branches, loops and jumps, which are expressions in Rust, to statements.

use super::builtins::{Builtin, create_method_call};
use super::{Lowerer, MAX_USE_DISTANCE, create_block, create_negation};
use crate::languages::rust::syntax::kinds::{Field, Kind, Node, strip_parentheses};
use crate::syntax::build::{Lowering, create_name_expr};
use crate::syntax::{BindingMode, Expr, ExprKind, Literal, Name, Span, Stmt, StmtKind};
use crate::util::text::split_words;

pub const RETURN_LABEL: &str = "return";
const LOOP_LABEL: &str = "loop";

/// Where the value of an expression goes.
pub enum Destination {
    Discard,
    /// It is the value of the enclosing block with this label.
    Label(Name),
}

impl Destination {
    pub fn receive_value(&self, value: Expr) -> Stmt {
        let span = value.span;
        match self {
            Self::Label(label) => StmtKind::BreakTo { label: label.clone(), value: Some(value) }.with_span(span),
            Self::Discard if matches!(&value.kind, ExprKind::Block { label, .. } if label.is_empty()) => {
                value.into_statement()
            }
            Self::Discard => Builtin::Discard.call(vec![value], span).into_statement(),
        }
    }
}

/// Returns `true` if `body` does nothing but panic.
pub fn is_failure(body: &[Stmt]) -> bool {
    match body.last().map(|last| &last.kind) {
        _ if !body.iter().rev().skip(1).all(is_binding) => false,
        Some(StmtKind::Raise(_)) => true,
        Some(StmtKind::Block(inner)) => is_failure(inner),
        Some(StmtKind::Expr(value) | StmtKind::Return(Some(value)) | StmtKind::BreakTo { value: Some(value), .. }) => {
            matches!(&value.kind, ExprKind::Block { body, .. } if is_failure(body))
        }
        _ => false,
    }
}

/// Returns `true` if `statement` only binds a part of a value to a variable, as a pattern does.
fn is_binding(statement: &Stmt) -> bool {
    let StmtKind::Expr(Expr { kind: ExprKind::Assign { value, mode: BindingMode::Declaration, .. }, .. }) =
        &statement.kind
    else {
        return false;
    };
    matches!(value.kind, ExprKind::Name(_))
}

/// Creates an `if` statement, or an assertion followed by one arm if the other only panics.
pub fn create_branch(test: Expr, then: Vec<Stmt>, otherwise: Vec<Stmt>, span: Span) -> Vec<Stmt> {
    let test_span = test.span;
    let (required, mut rest) = match (is_failure(&then), is_failure(&otherwise)) {
        (false, true) => (test, then),
        (true, false) => (create_negation(test, test_span), otherwise),
        _ => return vec![StmtKind::If { test, then, otherwise }.with_span(span)],
    };
    rest.insert(0, Builtin::Require.call(vec![required], test_span).into_statement());
    rest
}

/// Returns a block that evaluates `statements` and then `value`.
pub fn create_sequence(mut statements: Vec<Stmt>, value: Expr, span: Span) -> Expr {
    statements.push(Destination::Label("sequence".into()).receive_value(value));
    create_block("sequence", statements, span)
}

fn get_label<'a>(node: Node<'a>) -> Option<&'a str> {
    node.find_child(Kind::Label).map(Node::text)
}

impl Lowerer<'_> {
    /// Lowers the expression `node` to statements that pass its value to `destination`.
    pub(super) fn lower_into(&mut self, node: Node, destination: &Destination) -> Vec<Stmt> {
        let node = strip_parentheses(node);
        let statements = self.lower_nested(3, |this| this.lower_control_flow(node, destination));
        statements.unwrap_or_else(|| vec![destination.receive_value(self.lower_expression(node))])
    }

    /// Returns `None` if `node` is neither a block, a branch, a loop nor a jump.
    pub(super) fn lower_control_flow(&mut self, node: Node, destination: &Destination) -> Option<Vec<Stmt>> {
        let span = self.get_span(node);
        let jump = match node.kind() {
            Kind::Block if let Some(label) = get_label(node) => {
                let body = self.lower_block(node, &Destination::Label(label.into()));
                return Some(vec![destination.receive_value(create_block(label, body, span))]);
            }
            Kind::Block => return Some(self.lower_block(node, destination)),
            Kind::UnsafeBlock | Kind::ConstBlock => {
                return Some(self.lower_into(node.find_child(Kind::Block)?, destination));
            }
            Kind::IfExpression => return self.lower_if(node, destination, span),
            Kind::MatchExpression => return self.lower_match(node, destination, span),
            Kind::ForExpression | Kind::WhileExpression | Kind::LoopExpression => {
                let mut statements = vec![self.lower_in_scope(|this| this.lower_loop(node, span))?.with_span(span)];
                if let Some(label) = get_label(node) {
                    statements = vec![
                        Destination::Label(LOOP_LABEL.into()).receive_value(create_block(label, statements, span)),
                    ];
                }
                let value = create_block(LOOP_LABEL, statements, span);
                return Some(match node.kind() {
                    Kind::ForExpression | Kind::WhileExpression => {
                        vec![value.into_statement(), Builtin::Iteration.call(Vec::new(), span).into_statement()]
                    }
                    _ => vec![destination.receive_value(value)],
                });
            }
            Kind::ReturnExpression | Kind::BreakExpression => {
                let value = node.children().find(|it| it.kind() != Kind::Label).map(|it| self.lower_expression(it));
                match get_label(node) {
                    _ if node.kind() == Kind::ReturnExpression => {
                        StmtKind::BreakTo { label: RETURN_LABEL.into(), value }
                    }
                    None if value.is_none() => StmtKind::Break,
                    label => StmtKind::BreakTo { label: label.unwrap_or(LOOP_LABEL).into(), value },
                }
            }
            Kind::ContinueExpression => get_label(node).map_or(StmtKind::Continue, |label| StmtKind::BreakTo {
                label: format!("continue {label}").into(),
                value: None,
            }),
            _ => return None,
        };
        Some(vec![jump.with_span(span)])
    }

    fn lower_if(&mut self, node: Node, destination: &Destination, span: Span) -> Option<Vec<Stmt>> {
        let alternative = node.get_field(Field::Alternative).and_then(Node::first_child);
        let destination = if alternative.is_some() { destination } else { &Destination::Discard };
        let (test, then) = self.lower_in_scope(|this| {
            let test = this.lower_field(node, Field::Condition)?;
            Some((test, this.lower_into(node.get_field(Field::Consequence)?, destination)))
        })?;
        let otherwise = alternative.map(|it| self.lower_into(it, destination)).unwrap_or_default();
        Some(vec![StmtKind::Block(create_branch(test, then, otherwise, span)).with_span(span)])
    }

    /// Lowers `let pattern = value`, or a chain with `&&` that contains one. It declares the pattern's variables.
    pub(super) fn lower_let_condition(&mut self, node: Node, span: Span) -> Option<Expr> {
        if node.kind() == Kind::LetChain {
            return Some(super::patterns::create_conjunction(self.lower_children(node), span));
        }
        let (value, mut statements) = (self.lower_field(node, Field::Value)?, Vec::new());
        let subject = self.store_temporary(value, &mut statements);
        let test = self.lower_pattern(node.get_field(Field::Pattern)?, &subject, &mut statements);
        Some(create_sequence(statements, test, span))
    }

    /// Lowers a pattern with an optional guard to a condition that declares the pattern's variables.
    pub(super) fn lower_arm_pattern(&mut self, pattern: Node, subject: &Expr) -> Option<Expr> {
        let (mut bindings, span) = (Vec::new(), self.get_span(pattern));
        let mut tests = vec![self.lower_pattern(pattern.children_with_tokens().next()?, subject, &mut bindings)];
        tests.extend(self.lower_field(pattern, Field::Condition));
        Some(create_sequence(bindings, super::patterns::create_conjunction(tests, span), span))
    }

    fn lower_match(&mut self, node: Node, destination: &Destination, span: Span) -> Option<Vec<Stmt>> {
        let (value, mut statements) = (self.lower_field(node, Field::Value)?, Vec::new());
        let subject = self.store_temporary(value, &mut statements);
        let nodes: Vec<_> = node.iter_field_children(Field::Body).collect();
        let lower_arm = |this: &mut Self, arm: Node| {
            let test = this.lower_arm_pattern(arm.get_field(Field::Pattern)?, &subject)?;
            let attributes = this.parse_attribute_nodes(arm.children().filter(|it| it.kind() == Kind::AttributeItem));
            let test = super::patterns::create_conjunction(
                this.lower_configuration(&attributes).into_iter().chain([test]).collect(),
                this.get_span(arm.get_field(Field::Pattern)?),
            );
            Some((test, this.lower_into(arm.get_field(Field::Value)?, destination)))
        };
        let mut arms: Vec<_> = self.lower_nested(nodes.len(), |this| {
            nodes.iter().map(|arm| this.lower_in_scope(|this| lower_arm(this, *arm))).collect()
        })?;
        // A match is exhaustive, so its last pattern only binds variables.
        let last = arms
            .pop()
            .map(|(test, body)| if is_failure(&body) { body } else { [vec![test.into_statement()], body].concat() });
        statements.extend(
            arms.into_iter()
                .rfold(last.unwrap_or_default(), |otherwise, (test, body)| create_branch(test, body, otherwise, span)),
        );
        Some(vec![StmtKind::Block(statements).with_span(span)])
    }

    /// Returns the pattern and the iterator of `while let Some(pattern) = iterator.next()`, unless its body names
    /// `iterator`. Such a loop is a `for` loop.
    fn match_iterator_loop<'n>(&self, node: Node<'n>) -> Option<(Node<'n>, Node<'n>)> {
        let condition = node.get_field(Field::Condition).filter(|it| it.kind() == Kind::LetCondition)?;
        let (pattern, call) = (condition.get_field(Field::Pattern)?, condition.get_field(Field::Value)?);
        let iterator =
            call.get_field(Field::Function)?.get_field(Field::Value).filter(|it| it.kind() == Kind::Identifier)?;
        let is_match = pattern.text().starts_with("Some(")
            && call.text().strip_prefix(iterator.text()) == Some(".next()")
            && !split_words(node.get_field(Field::Body)?.text()).any(|word| word == iterator.text());
        is_match.then_some((pattern.children_with_tokens().nth(2)?, iterator))
    }

    fn lower_loop(&mut self, node: Node, span: Span) -> Option<StmtKind> {
        let lower_body = |this: &mut Self| {
            let body = this.lower_into(node.get_field(Field::Body)?, &Destination::Discard);
            Some(match get_label(node) {
                Some(label) => vec![create_block(&format!("continue {label}"), body, span).into_statement()],
                None => body,
            })
        };
        let for_parts = node.get_field(Field::Pattern).zip(node.get_field(Field::Value));
        let Some((pattern, iterable)) = for_parts.or_else(|| self.match_iterator_loop(node)) else {
            let test = self.lower_field(node, Field::Condition).unwrap_or(Literal::Bool(true).with_span(span));
            return Some(StmtKind::While { test, body: lower_body(self)?, next: Vec::new() });
        };
        // The code after a `while let` loop may use the iterator, which the loop has advanced.
        let is_reused = |rest: &str| rest.len() > MAX_USE_DISTANCE || split_words(rest).any(|it| it == iterable.text());
        let iterable_span = self.get_span(iterable);
        let iterable = match for_parts.is_none() && self.code.text().get(node.range().end..).is_none_or(is_reused) {
            true => create_method_call("by_ref", vec![self.lower_mutable_borrow(iterable)], iterable_span),
            false => self.lower_expression(iterable),
        };
        let target = create_name_expr(&self.create_variable(""), iterable_span);
        let mut body = vec![Builtin::Iteration.call(vec![target.clone()], span).into_statement()];
        self.lower_pattern(pattern, &target, &mut body);
        body.extend(lower_body(self)?);
        Some(StmtKind::For {
            target,
            items: Builtin::Iterate.call(vec![iterable], iterable_span),
            body,
            otherwise: Vec::new(),
        })
    }
}
