//! Lowers `if`, `for`, `switch`, `select` and the statements that leave them.

use super::builtins::Builtin;
use super::expressions::{create_condition, create_operation, create_tuple};
use super::kinds::{Field, Kind, Node};
use super::statements::list_expressions;
use super::{Lowerer, create_declaration};
use crate::syntax::build::{
    Branch, Lowering, SUBJECT_VARIABLE, create_call_expr, create_if_chain, create_name_expr, create_operator_expr,
};
use crate::syntax::{ExprKind, Literal, Operator, Span, Stmt, StmtKind};
use crate::util::text::split_words;

const SWITCH_LABEL: &str = "switch";

/// Returns a block with `body` that `keyword label` leaves.
fn create_labeled_block(keyword: &str, label: &str, body: Vec<Stmt>, span: Span) -> Stmt {
    ExprKind::Block { label: format!("{keyword} {label}").into(), body }.with_span(span).into_statement()
}

/// Returns `true` if a statement of `case` is a call that always fails the test.
fn calls_failure(case: Node) -> bool {
    let statements = case.find_child(Kind::StatementList).into_iter().flat_map(Node::children);
    statements.filter_map(|it| it.first_child()?.get_field(Field::Function)).any(|callee| {
        let name = callee.get_field(Field::Field).unwrap_or(callee).text();
        // `assert.Error` asserts that its operand is an error.
        let is_reporter = callee.get_field(Field::Operand).is_some_and(|it| matches!(it.text(), "t" | "tb" | "b"));
        ["Fatal", "Fail", "panic"].iter().any(|it| name.starts_with(it)) || (is_reporter && name.starts_with("Error"))
    })
}

fn ends_with_fallthrough(case: Node) -> bool {
    let last_statement = case.find_child(Kind::StatementList).and_then(|list| list.children().last());
    last_statement.is_some_and(|it| it.kind() == Kind::FallthroughStatement)
}

/// Returns `true` if `body` may assign a variable that `condition` names.
fn may_assign_operands(body: Node, condition: Node) -> bool {
    let mut targets = body.descendants().filter_map(|it| match it.kind() {
        Kind::AssignmentStatement | Kind::RangeClause => it.get_field(Field::Left),
        Kind::IncStatement | Kind::DecStatement => it.first_child(),
        Kind::UnaryExpression if it.has_token("&") => it.get_field(Field::Operand),
        _ => None,
    });
    let is_operand = |target: &Node| {
        target.kind() != Kind::IndexExpression
            && split_words(target.text()).any(|name| split_words(condition.text()).any(|it| it == name))
    };
    targets.any(|list| list_expressions(list).iter().any(is_operand))
}

/// Returns the counter and the bound of `for i := 0; i < bound; i++` if that loop equals `for i := range bound`.
fn match_counting_loop<'a>(clause: Node<'a>, body: Node) -> Option<(Node<'a>, Node<'a>)> {
    let [initializer, condition, update] =
        [Field::Initializer, Field::Condition, Field::Update].map(|it| clause.get_field(it));
    let (counter, bound) = (condition?.get_field(Field::Left)?, condition?.get_field(Field::Right)?);
    let has_tokens =
        |node: Node, expected: &[&str]| node.text().split_whitespace().collect::<String>() == expected.concat();
    let is_length = |call: Node| call.get_field(Field::Function).is_some_and(|it| it.text() == "len");
    let is_counting = has_tokens(initializer?, &[counter.text(), ":=0"])
        && has_tokens(update?, &[counter.text(), "++"])
        && condition?.has_token("<")
        && std::iter::once(bound)
            .chain(bound.descendants())
            .all(|it| it.kind() != Kind::CallExpression || is_length(it));
    (is_counting && !may_assign_operands(body, condition?)).then_some((counter, bound))
}

impl Lowerer {
    pub(super) fn lower_control_flow(&mut self, node: Node, label: Option<&str>) -> Option<Stmt> {
        let span = node.span();
        let kind = match node.kind() {
            Kind::LabeledStatement => {
                let (label, inner) = (node.get_field(Field::Label)?.text(), node.children().nth(1)?);
                let is_loop = inner.kind() == Kind::ForStatement;
                let body = if is_loop {
                    vec![self.lower_control_flow(inner, Some(label))?]
                } else {
                    self.lower_statement(inner)
                };
                return Some(create_labeled_block("break", label, body, span));
            }
            Kind::BreakStatement | Kind::ContinueStatement => {
                let keyword = if node.kind() == Kind::BreakStatement { "break" } else { "continue" };
                let switch_label = self.function.break_label.as_deref().filter(|_| keyword == "break");
                match node.first_child().map(Node::text).or(switch_label) {
                    Some(label) => StmtKind::BreakTo { label: format!("{keyword} {label}").into(), value: None },
                    None if keyword == "break" => StmtKind::Break,
                    None => StmtKind::Continue,
                }
            }
            Kind::IfStatement => StmtKind::Block(self.lower_in_scope(|this| this.lower_if(node))?),
            Kind::ForStatement => StmtKind::Block(self.lower_breakable(None, |this| this.lower_loop(node, label))?),
            Kind::ExpressionSwitchStatement | Kind::TypeSwitchStatement | Kind::SelectStatement => {
                // Each case adds a level to the chain of `if` statements.
                let lower =
                    |this: &mut Self| this.lower_nested(node.children().count(), |this| this.lower_switch(node));
                StmtKind::Block(vec![create_labeled_block(
                    "break",
                    SWITCH_LABEL,
                    self.lower_breakable(Some(SWITCH_LABEL), lower)?,
                    span,
                )])
            }
            _ => return None,
        };
        Some(kind.with_span(span))
    }

    /// Calls `lower` in a new scope in which a plain `break` leaves `label`, or the loop if that is `None`.
    fn lower_breakable<T>(&mut self, label: Option<&str>, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.function.break_label, label.map(Into::into));
        let lowered = self.lower_in_scope(lower);
        self.function.break_label = outer;
        lowered
    }

    fn lower_statement_field(&mut self, node: Node, field: Field) -> Vec<Stmt> {
        node.get_field(field).map(|statement| self.lower_statement(statement)).unwrap_or_default()
    }

    fn lower_if(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let mut statements = self.lower_statement_field(node, Field::Initializer);
        let test = create_condition(self.lower_field(node, Field::Condition)?);
        let [then, otherwise] =
            [Field::Consequence, Field::Alternative].map(|field| self.lower_statement_field(node, field));
        statements.push(StmtKind::If { test, then, otherwise }.with_span(node.span()));
        Some(statements)
    }

    fn lower_loop(&mut self, node: Node, label: Option<&str>) -> Option<Vec<Stmt>> {
        let (block, span) = (node.get_field(Field::Body)?, node.span());
        let lower_body = |this: &mut Self| {
            let body = this.lower_block(block);
            if let Some(label) = label { create_labeled_block("continue", label, vec![body], span) } else { body }
        };
        let header = node.first_child().filter(|it| it.kind() != Kind::Block);
        let range_parts = header.and_then(|clause| match clause.kind() {
            Kind::RangeClause => {
                let targets = clause.get_field(Field::Left).map(list_expressions).unwrap_or_default();
                Some((clause, targets, clause.get_field(Field::Right)?))
            }
            _ => match_counting_loop(clause, block).map(|(counter, bound)| (clause, vec![counter], bound)),
        });
        if let Some((clause, targets, collection)) = range_parts {
            let (header_span, items) =
                (clause.span(), Builtin::Range.call(vec![self.lower_expression(collection)], collection.span()));
            let entry = create_name_expr("entry ", header_span);
            let mut body = vec![Builtin::Iteration.call(vec![entry.clone()], header_span).into_statement()];
            if clause.has_token(":=") || clause.kind() == Kind::ForClause {
                let names = targets.iter().map(|name| self.declare_local(name.text(), name.span())).collect();
                body.push(create_declaration(create_tuple(names, header_span), entry.clone(), header_span));
            } else {
                body.extend(self.assign_tuple(&targets, entry.clone(), header_span)?);
            }
            body.push(lower_body(self));
            let range_loop = StmtKind::For { target: entry, items, body, otherwise: Vec::new() }.with_span(span);
            return Some(vec![range_loop, Builtin::Iteration.call(Vec::new(), header_span).into_statement()]);
        }
        let clause = header.filter(|it| it.kind() == Kind::ForClause);
        let [mut statements, next] = [Field::Initializer, Field::Update]
            .map(|field| clause.map(|it| self.lower_statement_field(it, field)).unwrap_or_default());
        let condition = clause.map_or(header, |clause| clause.get_field(Field::Condition));
        let test =
            condition.map_or(Literal::Bool(true).with_span(span), |it| create_condition(self.lower_expression(it)));
        statements.push(StmtKind::While { test, body: vec![lower_body(self)], next }.with_span(span));
        Some(statements)
    }

    fn lower_switch(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let (mut statements, span) = (self.lower_statement_field(node, Field::Initializer), node.span());
        let subject = self.lower_field(node, Field::Value).unwrap_or(Literal::Bool(true).with_span(span));
        let variable = create_name_expr(SUBJECT_VARIABLE, subject.span);
        statements.push(create_declaration(variable.clone(), subject, span));
        if let Some(alias) = node.get_field(Field::Alias) {
            statements.push(create_declaration(self.declare_local(alias.text(), alias.span()), variable.clone(), span));
        }
        let is_case = |it: &Node| {
            matches!(it.kind(), Kind::ExpressionCase | Kind::TypeCase | Kind::CommunicationCase | Kind::DefaultCase)
        };
        let cases: Vec<_> = node.children().filter(is_case).collect();
        // A case that falls through gets a copy of the next body, so nested ones would grow exponentially.
        let count = cases.iter().filter(|case| ends_with_fallthrough(**case)).count();
        (count == 0 || node.descendants().filter(|it| it.kind() == Kind::FallthroughStatement).count() == count)
            .then_some(())?;
        // A `select` blocks until one case is ready, so each case that lets the test pass makes the others optional.
        let passing_count = cases.iter().filter(|case| !calls_failure(**case)).count() as i128;
        let (mut branches, mut default_body, mut next_body) = (Vec::new(), Vec::new(), Vec::new());
        for case in cases.into_iter().rev() {
            let operands = case.get_field(Field::Value).map(list_expressions).unwrap_or_default().into_iter();
            let operands: Vec<_> =
                operands.chain(case.iter_field_nodes(Field::Type).filter(|it| it.kind() != Kind::Token)).collect();
            let test = self.lower_nested(3 * operands.len(), |this| {
                let tests = operands.iter().map(|operand| match case.kind() {
                    Kind::TypeCase => create_operator_expr(
                        Operator::InstanceOf,
                        vec![variable.clone(), this.lower_tested_type(*operand)],
                        operand.span(),
                    ),
                    _ => create_operation("==", variable.clone(), this.lower_expression(*operand), operand.span()),
                });
                Some(tests.reduce(|left, right| create_operation("||", left, right, case.span())))
            })?;
            let communication = case.get_field(Field::Communication);
            let channel = communication.and_then(|it| {
                it.get_field(Field::Channel).or_else(|| it.get_field(Field::Right)?.get_field(Field::Operand))
            });
            let test = test.or_else(|| {
                channel.map(|it| {
                    let args = vec![self.lower_expression(it), Literal::Int(passing_count).with_span(span)];
                    create_call_expr(create_name_expr("select", it.span()), args, it.span())
                })
            });
            let body = self.lower_in_scope(|this| {
                [this.lower_statement_field(case, Field::Communication), this.lower_statements(case)].concat()
            });
            let mut body = vec![StmtKind::Block(body).with_span(case.span())];
            if ends_with_fallthrough(case) {
                body.append(&mut next_body);
            }
            if count > 0 {
                next_body.clone_from(&body);
            }
            match test {
                Some(test) => {
                    branches.push(Branch { prelude: Vec::new(), test: create_condition(test), body, span: case.span() })
                }
                None if case.kind() == Kind::DefaultCase => default_body = body,
                None => return None,
            }
        }
        branches.reverse();
        statements.extend(create_if_chain(branches, default_body));
        Some(statements)
    }
}
