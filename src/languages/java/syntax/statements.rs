//! Lowers statements.

use super::declarations::is_type_declaration;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{
    Lowering, SUBJECT_VARIABLE, create_assign_expr, create_binary_expr, create_declaration_expr, create_member_expr,
    create_name_expr, create_name_from_node, create_operator_expr, create_string_expr,
};

use super::{Builtin, Lowerer, TypeDeclaration, create_lambda};
use crate::syntax::{Expr, ExprKind, Handler, Literal, Name, Operator, SequenceKind, Span, Stmt, StmtKind};

pub const YIELD_LABEL: &str = "<yield>";
const SWITCH_LABEL: &str = "<switch>";
/// The variable that is true while control falls through the cases of a `switch`.
const MATCHED_VARIABLE: &str = "<matched>";

fn create_declaration(name: &str, value: Expr, span: Span) -> Stmt {
    create_declaration_expr(create_name_expr(name, span), value, span).into_statement()
}

fn create_labeled_block(label: Name, body: Vec<Stmt>, span: Span) -> Stmt {
    ExprKind::Block { label, body }.with_span(span).into_statement()
}

fn format_continue_label(label: Node) -> Name {
    format!("continue {}", label.text()).into()
}

/// Returns `list` if the condition of the `for` statement `node` has the form `index < list.size()`.
fn match_size_bound(node: Node) -> Option<Node> {
    let condition = node.get_field(Field::Condition).filter(|it| it.has_token("<"))?;
    let bound = condition.get_field(Field::Right)?;
    let list = bound.get_field(Field::Object).filter(|it| it.kind() == Kind::Identifier)?;
    (bound.get_field(Field::Name)?.text() == "size" && bound.get_field(Field::Arguments)?.first_child().is_none())
        .then_some(list)
}

impl Lowerer {
    /// Lowers the statements of the block `node`, or `node` itself if it is another statement.
    pub(super) fn lower_body(&mut self, node: Node) -> Vec<Stmt> {
        self.with_scope(|lowerer| match node.kind() {
            Kind::Block | Kind::ConstructorBody => node.children().flat_map(|it| lowerer.lower_statement(it)).collect(),
            _ => lowerer.lower_statement(node),
        })
    }

    /// Lowers the block `node` of a test. The statements after the calls of an `ExpectedException` rule are expected to
    /// throw, so they become a lambda.
    pub(super) fn lower_test_body(&mut self, node: Node) -> Vec<Stmt> {
        let statements: Vec<_> = node.children().collect();
        let calls: Vec<_> = statements.iter().map(|it| self.match_rule_call(*it)).collect();
        let start = calls.iter().position(Option::is_some).unwrap_or(calls.len());
        let mut body: Vec<_> = statements[..start].iter().flat_map(|it| self.lower_statement(*it)).collect();
        let mut operands = Vec::new();
        for (name, argument) in calls[start..].iter().map_while(|it| *it) {
            operands.extend([create_string_expr(name.text(), name.span()), self.lower_expression(argument)]);
        }
        if let Some(first) = statements.get(start) {
            let rest = statements[start + operands.len() / 2..].iter().flat_map(|it| self.lower_statement(*it));
            operands.insert(0, create_lambda(Vec::new(), rest.collect(), node.span()));
            body.push(Builtin::ExpectException.call(operands, first.span()).into_statement());
        }
        body
    }

    /// Returns the method name and the argument if `statement` sets an expectation of an `ExpectedException` rule.
    fn match_rule_call<'a>(&self, statement: Node<'a>) -> Option<(Node<'a>, Node<'a>)> {
        let call = statement.first_child().filter(|it| it.kind() == Kind::MethodInvocation)?;
        let (rule, name) = (call.get_field(Field::Object)?, call.get_field(Field::Name)?);
        let is_expectation = statement.kind() == Kind::ExpressionStatement
            && self.exception_rules.iter().any(|it| it == rule.text())
            && matches!(name.text(), "expect" | "expectMessage" | "expectCause");
        is_expectation.then_some((name, call.iter_field_children(Field::Arguments).next()?))
    }

    fn lower_statement(&mut self, node: Node) -> Vec<Stmt> {
        let lowered = self.lower_nested(2, |lowerer| match node.kind() {
            Kind::LocalVariableDeclaration => {
                node.iter_field_nodes(Field::Declarator).map(|it| lowerer.lower_declarator(it, node)).collect()
            }
            Kind::Token => Some(Vec::new()),
            _ => Some(vec![lowerer.try_lower_statement(node)?.with_span(node.span())]),
        });
        lowered.unwrap_or_else(|| vec![Self::lower_unsupported(node).into_statement()])
    }

    fn lower_declarator(&mut self, declarator: Node, declaration: Node) -> Option<Stmt> {
        let (name, span) = (declarator.get_field(Field::Name)?.text(), declaration.span());
        let type_node = declaration.get_field(Field::Type)?;
        let value = self.lower_initializer(declarator, type_node).unwrap_or_else(|| Literal::Null.with_span(span));
        self.declare_local(name, type_node.text());
        Some(create_declaration(name, value, span))
    }

    fn try_lower_statement(&mut self, node: Node) -> Option<StmtKind> {
        let (span, child) = (node.span(), node.first_child());
        Some(match node.kind() {
            Kind::ExpressionStatement => self.try_lower_statement(child?)?,
            Kind::UpdateExpression => StmtKind::Expr(self.lower_increment(node)?),
            Kind::Block => StmtKind::Block(self.lower_body(node)),
            Kind::AssertStatement => StmtKind::Assert(self.lower_expression(child?)),
            Kind::ReturnStatement => StmtKind::Return(child.map(|it| self.lower_expression(it))),
            Kind::ThrowStatement => StmtKind::Raise(Some(self.lower_expression(child?))),
            Kind::YieldStatement => {
                StmtKind::BreakTo { label: YIELD_LABEL.into(), value: Some(self.lower_expression(child?)) }
            }
            Kind::BreakStatement => child
                .map(Node::text)
                .or(self.break_label)
                .map_or(StmtKind::Break, |label| StmtKind::BreakTo { label: label.into(), value: None }),
            Kind::ContinueStatement => child
                .map_or(StmtKind::Continue, |it| StmtKind::BreakTo { label: format_continue_label(it), value: None }),
            Kind::IfStatement => StmtKind::If {
                test: self.lower_field(node, Field::Condition)?,
                then: self.lower_body(node.get_field(Field::Consequence)?),
                otherwise: node.get_field(Field::Alternative).map(|it| self.lower_body(it)).unwrap_or_default(),
            },
            Kind::ForStatement | Kind::EnhancedForStatement | Kind::WhileStatement | Kind::DoStatement => {
                self.with_scope(|it| it.lower_loop(node, None))?
            }
            Kind::LabeledStatement => {
                let inner = node.children().nth(1)?;
                let is_loop = matches!(
                    inner.kind(),
                    Kind::ForStatement | Kind::EnhancedForStatement | Kind::WhileStatement | Kind::DoStatement
                );
                let body = if is_loop {
                    vec![self.with_scope(|it| it.lower_loop(inner, child))?.with_span(span)]
                } else {
                    self.lower_body(inner)
                };
                create_labeled_block(child?.text().into(), body, span).kind
            }
            Kind::SwitchExpression => StmtKind::Expr(self.lower_switch(node, SWITCH_LABEL)?),
            Kind::SynchronizedStatement => StmtKind::With {
                manager: create_operator_expr("synchronized".into(), vec![self.lower_expression(child?)], span),
                target: None,
                body: self.lower_body(node.get_field(Field::Body)?),
            },
            Kind::TryStatement | Kind::TryWithResourcesStatement => self.lower_try(node)?,
            _ if is_type_declaration(node) => {
                let name = node.get_field(Field::Name)?.text();
                self.locals.push(name.into());
                let index = self
                    .lower_type_declaration(node, TypeDeclaration { is_local: true, ..TypeDeclaration::default() })?;
                create_declaration(name, Self::create_local_class(index, span), span).kind
            }
            _ => StmtKind::Expr(self.lower_expression(node)),
        })
    }

    fn lower_loop(&mut self, node: Node, label: Option<Node>) -> Option<StmtKind> {
        let span = node.span();
        let mut statements: Vec<_> =
            node.iter_field_nodes(Field::Init).flat_map(|it| self.lower_statement(it)).collect();
        let (items, variable) = (self.lower_field(node, Field::Value), node.get_field(Field::Name));
        self.locals.extend(variable.map(|it| Name::from(it.text())));
        let mut test = self.lower_field(node, Field::Condition).unwrap_or_else(|| Literal::Bool(true).with_span(span));
        if let (Some(list), ExprKind::Op(_, operands)) = (match_size_bound(node), &mut test.kind) {
            // The interpreter recognizes a loop over the indexes of a collection by the member `length`.
            operands[1] = create_member_expr(self.lower_expression(list), "length", operands[1].span);
        }
        let mut next: Vec<_> = node.iter_field_nodes(Field::Update).flat_map(|it| self.lower_statement(it)).collect();
        let (block, outer_label) = (node.get_field(Field::Body)?, self.break_label.take());
        let mut body = self.lower_body(block);
        self.break_label = outer_label;
        if let Some(label) = label {
            body = vec![create_labeled_block(format_continue_label(label), body, span)];
        }
        if let Some((items, variable)) = items.zip(variable) {
            return Some(StmtKind::For { target: create_name_from_node(variable), items, body, otherwise: Vec::new() });
        }
        if node.kind() == Kind::DoStatement {
            let flag = format!("<first iteration {}>", self.locals.len());
            statements.push(create_declaration(&flag, Literal::Bool(true).with_span(span), span));
            next.push(
                create_assign_expr(create_name_expr(&flag, span), Literal::Bool(false).with_span(span), span)
                    .into_statement(),
            );
            test = create_binary_expr("||", create_name_expr(&flag, span), test, span);
        }
        statements.push(StmtKind::While { test, body, next }.with_span(span));
        Some(StmtKind::Block(statements))
    }

    fn lower_try(&mut self, node: Node) -> Option<StmtKind> {
        let resources: Vec<_> = node.iter_field_children(Field::Resources).collect();
        let body = self.lower_nested(2 * resources.len(), |lowerer| {
            lowerer.with_scope(|it| it.lower_resources(&resources, node))
        })?;
        let clauses = node.children().filter(|it| it.kind() == Kind::CatchClause);
        let handlers: Vec<_> =
            clauses.map(|clause| self.with_scope(|it| it.lower_handler(clause))).collect::<Option<_>>()?;
        let finally = node
            .find_child(Kind::FinallyClause)
            .and_then(Node::first_child)
            .map(|it| self.lower_body(it))
            .unwrap_or_default();
        Some(if handlers.is_empty() && finally.is_empty() {
            StmtKind::Block(body)
        } else {
            StmtKind::Try { body, handlers, otherwise: Vec::new(), finally }
        })
    }

    /// Returns the body of the `try` statement `node` inside one `With` statement for each of its `resources`.
    fn lower_resources(&mut self, resources: &[Node], node: Node) -> Option<Vec<Stmt>> {
        let mut managers = Vec::new();
        for resource in resources {
            managers.push(match resource.get_field(Field::Name) {
                Some(name) => {
                    let value = self.lower_field(*resource, Field::Value)?;
                    self.locals.push(name.text().into());
                    create_declaration_expr(create_name_from_node(name), value, resource.span())
                }
                None => self.lower_expression(resource.first_child()?),
            });
        }
        let body = self.lower_body(node.get_field(Field::Body)?);
        Some(
            managers.into_iter().rfold(body, |body, manager| {
                vec![StmtKind::With { manager, target: None, body }.with_span(node.span())]
            }),
        )
    }

    fn lower_handler(&mut self, clause: Node) -> Option<Handler> {
        let parameter = clause.find_child(Kind::CatchFormalParameter)?;
        let (name, types) = (parameter.get_field(Field::Name)?, parameter.find_child(Kind::CatchType)?);
        let mut classes: Vec<_> = types.children().map(|it| self.lower_type(it)).collect();
        // The first two arms also catch a failed assertion, which the interpreter must be able to tell.
        let exception_type = match types.text() {
            text if text.split('|').any(|it| matches!(it.trim(), "Throwable" | "Error")) => None,
            text if text.contains("Assertion") => Some(create_name_expr("AssertionError", types.span())),
            _ if classes.len() == 1 => classes.pop(),
            _ => Some(ExprKind::List(SequenceKind::Set, classes).with_span(types.span())),
        };
        self.locals.push(name.text().into());
        Some(Handler {
            exception_type,
            target: Some(create_name_from_node(name)),
            body: self.lower_body(clause.get_field(Field::Body)?),
        })
    }

    /// Lowers a `switch` to a block with `label`. Returns `None` if a case follows `default` or has a record pattern.
    pub(super) fn lower_switch(&mut self, node: Node, label: &'static str) -> Option<Expr> {
        let span = node.span();
        let mut body = vec![create_declaration(SUBJECT_VARIABLE, self.lower_field(node, Field::Condition)?, span)];
        let groups: Vec<_> = node.iter_field_children(Field::Body).collect();
        let is_default =
            |group: &Node| group.children().any(|it| it.kind() == Kind::SwitchLabel && it.text().ends_with("default"));
        if groups.iter().rev().skip(1).any(is_default) {
            return None;
        }
        let outer_label = self.break_label.replace(label);
        let lowered = self.with_scope(|lowerer| {
            let mut can_fall_through = false;
            for group in groups {
                let mut test = if is_default(&group) {
                    Literal::Bool(true).with_span(span)
                } else {
                    lowerer.lower_case_test(group)?
                };
                if can_fall_through {
                    test = create_binary_expr("||", create_name_expr(MATCHED_VARIABLE, span), test, span);
                }
                let mut then: Vec<_> = group
                    .children()
                    .filter(|it| it.kind() != Kind::SwitchLabel)
                    .flat_map(|it| lowerer.lower_statement(it))
                    .collect();
                if group.kind() == Kind::SwitchRule {
                    let result = then.pop_if(|it| label == YIELD_LABEL && matches!(it.kind, StmtKind::Expr(_)));
                    let value =
                        result.and_then(|it| if let StmtKind::Expr(value) = it.kind { Some(value) } else { None });
                    then.push(StmtKind::BreakTo { label: label.into(), value }.with_span(group.span()));
                }
                can_fall_through =
                    !matches!(then.last().map(|it| &it.kind), Some(StmtKind::BreakTo { .. } | StmtKind::Return(_)));
                body.push(create_declaration(MATCHED_VARIABLE, test, span));
                body.push(
                    StmtKind::If { test: create_name_expr(MATCHED_VARIABLE, span), then, otherwise: Vec::new() }
                        .with_span(group.span()),
                );
            }
            Some(
                ExprKind::Block { label: label.into(), body: vec![StmtKind::Block(body).with_span(span)] }
                    .with_span(span),
            )
        });
        self.break_label = outer_label;
        lowered
    }

    fn lower_case_test(&mut self, group: Node) -> Option<Expr> {
        let (span, mut tests) = (group.span(), Vec::new());
        let (subject, mut labels) = (create_name_expr(SUBJECT_VARIABLE, span), vec![]);
        for node in group.children().filter(|it| it.kind() == Kind::SwitchLabel).flat_map(Node::children) {
            match node.kind() {
                Kind::Pattern => {
                    let pattern = node.find_child(Kind::TypePattern)?;
                    tests.push(self.lower_type_test(
                        subject.clone(),
                        pattern.first_child()?,
                        pattern.children().last(),
                    ));
                }
                Kind::Guard => {
                    let type_test = tests.pop()?;
                    tests.push(create_binary_expr("&&", type_test, self.lower_expression(node.first_child()?), span));
                }
                _ => labels.push(self.lower_expression(node)),
            }
        }
        if !labels.is_empty() {
            tests.push(Builtin::Case.call([subject].into_iter().chain(labels), span));
        }
        if tests.len() == 1 { tests.pop() } else { Some(create_operator_expr(Operator::Or, tests, span)) }
    }
}
