//! Lowers blocks, assignments and other statements without a body.

use super::builtins::Builtin;
use super::declarations::{RESULT_SETTER, join_values};
use super::expressions::{create_operation, create_tuple};
use super::kinds::{Field, Kind, Node};
use super::{Lowerer, create_declaration};
use crate::syntax::build::{
    Lowering, create_assign_expr, create_call_expr, create_name_expr, create_name_from_node, create_string_expr,
};
use crate::syntax::{Expr, ExprKind, Literal, Span, Stmt, StmtKind, TypeAnnotations};

/// Returns the expressions of `node`, which is a list of them or a single one.
pub fn list_expressions(node: Node<'_>) -> Vec<Node<'_>> {
    if node.kind() == Kind::ExpressionList { node.children().collect() } else { vec![node] }
}

impl Lowerer {
    /// Lowers the statements of the block or case `node` in the current scope.
    pub(super) fn lower_statements(&mut self, node: Node) -> Vec<Stmt> {
        node.find_child(Kind::StatementList)
            .into_iter()
            .flat_map(Node::children)
            .flat_map(|it| self.lower_statement(it))
            .collect()
    }

    pub(super) fn lower_block(&mut self, node: Node) -> Stmt {
        StmtKind::Block(self.lower_in_scope(|this| this.lower_statements(node))).with_span(node.span())
    }

    pub(super) fn lower_statement(&mut self, node: Node) -> Vec<Stmt> {
        self.lower_nested(4, |this| this.try_lower_statement(node))
            .unwrap_or_else(|| vec![Self::lower_unparsed(node).into_statement()])
    }

    fn try_lower_statement(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let span = node.span();
        let statement = match node.kind() {
            Kind::EmptyStatement | Kind::FallthroughStatement => return Some(Vec::new()),
            Kind::VarDeclaration | Kind::ConstDeclaration | Kind::TypeDeclaration => {
                return self.lower_declaration(node);
            }
            Kind::ShortVarDeclaration | Kind::AssignmentStatement | Kind::ReceiveStatement => {
                return self.lower_assignment(node);
            }
            Kind::ReturnStatement => return self.lower_return(node),
            Kind::Block => self.lower_block(node),
            Kind::ExpressionStatement => self.lower_expression(node.first_child()?).into_statement(),
            Kind::IncStatement | Kind::DecStatement => {
                let (target, operator) =
                    (node.first_child()?, if node.kind() == Kind::IncStatement { "+" } else { "-" });
                let value =
                    create_operation(operator, self.lower_expression(target), Literal::Int(1).with_span(span), span);
                self.assign_value(target, value, span)?
            }
            Kind::SendStatement => {
                let args = vec![self.lower_field(node, Field::Channel)?, self.lower_field(node, Field::Value)?];
                create_call_expr(create_name_expr("<-", span), args, span).into_statement()
            }
            Kind::DeferStatement | Kind::GoStatement => {
                let call = node.first_child()?;
                let args = std::iter::once(self.lower_callee(call, Field::Function)?)
                    .chain(self.lower_arguments(call))
                    .collect();
                self.function.has_defer |= node.kind() == Kind::DeferStatement;
                if node.kind() == Kind::GoStatement { Builtin::Go } else { Builtin::Defer }
                    .call(args, call.span())
                    .into_statement()
            }
            _ => self.lower_control_flow(node, None)?,
        };
        Some(vec![statement])
    }

    fn lower_return(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let (span, named_results) = (node.span(), self.function.named_results.clone());
        let Some(values) = node.first_child() else { return Some(vec![StmtKind::Return(None).with_span(span)]) };
        if named_results.is_empty() {
            let values = list_expressions(values).into_iter().map(|value| self.lower_expression(value)).collect();
            return Some(vec![StmtKind::Return(Some(join_values(values, span))).with_span(span)]);
        }
        let value = self.lower_values(values, named_results.len());
        let call = create_call_expr(create_name_expr(RESULT_SETTER, span), vec![value], span);
        Some(vec![call.into_statement(), StmtKind::Return(None).with_span(span)])
    }

    /// Lowers the expression list `node` to one value for `target_count` targets: a tuple, unless that is 1.
    fn lower_values(&mut self, node: Node, target_count: usize) -> Expr {
        let (values, span) = (list_expressions(node), node.span());
        match values[..] {
            [only] if target_count > 1 => {
                match (only.kind(), only.get_field(Field::Operand).zip(only.get_field(Field::Index))) {
                    (Kind::IndexExpression, Some((map, key))) => {
                        Builtin::Lookup.call(vec![self.lower_expression(map), self.lower_expression(key)], span)
                    }
                    _ => Builtin::Unpack.call(
                        vec![self.lower_expression(only), Literal::Int(target_count as i128).with_span(span)],
                        span,
                    ),
                }
            }
            _ => join_values(values.into_iter().map(|value| self.lower_copied_value(value)).collect(), span),
        }
    }

    fn lower_copied_value(&mut self, node: Node) -> Expr {
        let value = self.lower_expression(node);
        let is_variable = matches!(node.kind(), Kind::Identifier | Kind::SelectorExpression | Kind::IndexExpression);
        match self.annotations {
            TypeAnnotations::Erase if is_variable => Builtin::Copy.call(vec![value], node.span()),
            _ => value,
        }
    }

    /// Returns `value`, the initial value of `variable`, as a struct of its own if a field of `variable` is assigned.
    pub(super) fn detach_if_mutated(&self, variable: &Expr, value: Expr) -> Expr {
        let span = value.span;
        match &variable.kind {
            ExprKind::Name(name) if self.mutated_names.contains(name) => Builtin::Detach.call(vec![value], span),
            _ => value,
        }
    }

    /// Lowers the declaration of `names` with the expression list `values`, and with `declared_type` if it has one.
    pub(super) fn lower_definition(
        &mut self,
        names: &[Node],
        values: Node,
        declared_type: Option<Node>,
        span: Span,
    ) -> Option<Vec<Stmt>> {
        let mut value = self.lower_values(values, names.len());
        if let ([name], [source], TypeAnnotations::Erase) = (names, &list_expressions(values)[..], self.annotations) {
            let target = create_name_from_node(*name);
            value = match (source.kind(), source.get_field(Field::Operand)) {
                // The slices share their items, so a write to the new one is a step of the checks that read the old one.
                (Kind::SliceExpression, Some(array))
                    if array.kind() == Kind::Identifier && self.mutated_names.contains(name.text()) =>
                {
                    create_call_expr(
                        create_name_expr("subslice", span),
                        vec![self.lower_expression(array), value],
                        span,
                    )
                }
                (Kind::Identifier | Kind::SelectorExpression | Kind::IndexExpression | Kind::UnaryExpression, _) => {
                    self.detach_if_mutated(&target, value)
                }
                _ => value,
            };
        }
        if let (Some(node), [_], TypeAnnotations::Erase) = (declared_type, names, self.annotations) {
            value = Builtin::Typed.call(vec![value, self.lower_expression(node)], span);
        }
        let targets = names.iter().map(|name| self.declare_local(name.text(), name.span())).collect();
        (!names.is_empty()).then(|| vec![create_declaration(join_values(targets, span), value, span)])
    }

    fn lower_assignment(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let (values, span) = (node.get_field(Field::Right)?, node.span());
        let targets = node.get_field(Field::Left).map(list_expressions).unwrap_or_default();
        if targets.iter().all(|target| target.text() == "_") {
            return Some(
                list_expressions(values)
                    .into_iter()
                    .map(|value| self.lower_expression(value).into_statement())
                    .collect(),
            );
        }
        if node.has_token(":=") {
            return self.lower_definition(&targets, values, None, span);
        }
        let mut value = self.lower_values(values, targets.len());
        if let Some(operator) =
            node.get_field(Field::Operator).and_then(|it| it.text().strip_suffix('=')).filter(|it| !it.is_empty())
        {
            value = create_operation(operator, self.lower_expression(*targets.first()?), value, span);
        }
        match targets[..] {
            [target] => Some(vec![self.assign_value(target, value, span)?]),
            _ => self.assign_tuple(&targets, value, span),
        }
    }

    pub(super) fn assign_tuple(&mut self, targets: &[Node], tuple: Expr, span: Span) -> Option<Vec<Stmt>> {
        let temporaries: Vec<_> =
            (0..targets.len()).map(|index| create_name_expr(&format!("value {index}"), span)).collect();
        let declaration = create_declaration(create_tuple(temporaries.clone(), span), tuple, span);
        let assignments = targets.iter().zip(temporaries).filter(|(target, _)| target.text() != "_");
        std::iter::once(Some(declaration))
            .chain(assignments.map(|(target, value)| self.assign_value(*target, value, span)))
            .collect()
    }

    fn assign_value(&mut self, target: Node, value: Expr, span: Span) -> Option<Stmt> {
        let assignment = match target.kind() {
            Kind::Identifier if self.find_local(target.text()).is_none() => {
                Builtin::AssignGlobal.call(vec![create_string_expr(target.text(), target.span()), value], span)
            }
            Kind::Identifier if self.addressed_names.contains(target.text()) => {
                let variable = self.lower_expression(target);
                create_assign_expr(variable.clone(), Builtin::Reassign.call(vec![variable, value], span), span)
            }
            Kind::Identifier | Kind::SelectorExpression => {
                create_assign_expr(self.lower_expression(target), value, span)
            }
            Kind::IndexExpression => {
                let (collection, key) =
                    (self.lower_field(target, Field::Operand)?, self.lower_field(target, Field::Index)?);
                create_assign_expr(
                    ExprKind::Index(Box::new(collection), Box::new(key)).with_span(target.span()),
                    value,
                    span,
                )
            }
            Kind::UnaryExpression => Builtin::Store.call(vec![self.lower_field(target, Field::Operand)?, value], span),
            _ => return None,
        };
        Some(assignment.into_statement())
    }
}
