//! Lowers Python expressions.

use super::PythonLowering;
use super::kinds::{Field, Kind, Node};
use super::literals::parse_number;
use crate::syntax::build::{
    Lowering, create_assign_expr, create_binary_expr, create_member_expr, create_name_from_node, create_operator_expr,
    create_pair_expr, create_unary_expr,
};
use crate::syntax::{Expr, ExprKind, Literal, Operator, SequenceKind, Span, StmtKind};

/// Returns the left operand of `node` if it is a link in a chain such as `a.b().c + d`.
fn get_chain_operand(node: Node) -> Option<Node> {
    match node.kind() {
        Kind::Attribute | Kind::Call | Kind::Subscript | Kind::BinaryOperator | Kind::BooleanOperator => {
            node.first_child()
        }
        _ => None,
    }
}

fn create_spread(value: Expr, span: Span) -> Expr {
    ExprKind::Spread(Box::new(value)).with_span(span)
}

impl PythonLowering {
    pub(super) fn lower_expr(&mut self, node: Node) -> Expr {
        let (mut links, mut start) = (Vec::new(), node);
        while let Some(operand) = get_chain_operand(start) {
            links.push(start);
            start = operand;
        }
        self.lower_nested(links.len() + 1, |this| this.lower_chain(start, &links))
            .unwrap_or_else(|| Self::lower_unparsed(node))
    }

    pub(super) fn lower_exprs<'a>(&mut self, nodes: impl Iterator<Item = Node<'a>>) -> Vec<Expr> {
        nodes.map(|node| self.lower_expr(node)).collect()
    }

    fn lower_boxed_expr(&mut self, node: Option<Node>) -> Option<Box<Expr>> {
        Some(Box::new(self.lower_expr(node?)))
    }

    fn lower_chain(&mut self, start: Node, links: &[Node]) -> Option<Expr> {
        let first = self.lower_operand(start)?;
        let Some(outermost) = links.first() else { return Some(first) };
        let mut apply_links = |first| links.iter().try_rfold(first, |left, &link| self.lower_chain_link(left, link));
        match first.kind {
            // The grammar reads `*a.b()` as `(*a).b()`.
            ExprKind::Spread(first) => Some(create_spread(apply_links(*first)?, outermost.span())),
            _ => apply_links(first),
        }
    }

    fn lower_chain_link(&mut self, left: Expr, node: Node) -> Option<Expr> {
        let span = node.span();
        Some(match node.kind() {
            Kind::Attribute => create_member_expr(left, node.get_field(Field::Attribute)?.text(), span),
            Kind::Call => {
                let list = node.get_field(Field::Arguments)?;
                let args = if list.kind() == Kind::ArgumentList {
                    self.lower_exprs(list.children())
                } else {
                    vec![self.lower_expr(list)]
                };
                ExprKind::Call { callee: Box::new(left), args, is_new: false }.with_span(span)
            }
            Kind::Subscript => {
                let index = self.lower_tuple_or_single(node, node.iter_field_nodes(Field::Subscript))?;
                ExprKind::Index(Box::new(left), Box::new(index)).with_span(span)
            }
            _ => create_binary_expr(
                node.get_field(Field::Operator)?.text(),
                left,
                self.lower_expr(node.get_field(Field::Right)?),
                span,
            ),
        })
    }

    /// Lowers `items` to a tuple if `node` has a comma or a starred item, and otherwise to the single item.
    pub(super) fn lower_tuple_or_single<'a>(
        &mut self,
        node: Node,
        items: impl Iterator<Item = Node<'a>>,
    ) -> Option<Expr> {
        let mut items = self.lower_exprs(items);
        match items.as_slice() {
            [only] if !node.has_token(",") && !matches!(only.kind, ExprKind::Spread(_)) => items.pop(),
            [first, .., last] => Some(first.span.extend_to(last.span))
                .map(|span| ExprKind::List(SequenceKind::Tuple, items).with_span(span)),
            _ => Some(ExprKind::List(SequenceKind::Tuple, items).with_span(node.span())),
        }
    }

    fn lower_operand(&mut self, node: Node) -> Option<Expr> {
        let kind = match node.kind() {
            Kind::Identifier => return Some(create_name_from_node(node)),
            Kind::String | Kind::ConcatenatedString => return self.lower_string(node),
            Kind::ParenthesizedExpression | Kind::ParenthesizedListSplat | Kind::AsPatternTarget => {
                return node.first_child().map(|inner| self.lower_expr(inner));
            }
            Kind::TuplePattern => return self.lower_tuple_or_single(node, node.children()),
            Kind::ComparisonOperator => return self.lower_comparison(node),
            Kind::ConditionalExpression => return self.lower_conditional(node),
            Kind::Assignment | Kind::NamedExpression | Kind::AugmentedAssignment => return self.lower_assignment(node),
            Kind::NotOperator | Kind::UnaryOperator => return self.lower_unary(node),
            Kind::Lambda => ExprKind::Function(self.lower_function(node, Vec::new())?),
            Kind::Integer | Kind::Float => ExprKind::Literal(parse_number(node.text())?),
            Kind::True | Kind::False => ExprKind::Literal(Literal::Bool(node.kind() == Kind::True)),
            Kind::None => ExprKind::Literal(Literal::Null),
            Kind::Ellipsis => ExprKind::Literal(Literal::Other("ellipsis", "...".into())),
            Kind::ListComprehension | Kind::GeneratorExpression => {
                self.lower_comprehension(node, Some(SequenceKind::List))?
            }
            Kind::SetComprehension => self.lower_comprehension(node, Some(SequenceKind::Set))?,
            Kind::DictionaryComprehension => self.lower_comprehension(node, None)?,
            _ => self.lower_compound_expr(node)?,
        };
        Some(kind.with_span(node.span()))
    }

    fn lower_compound_expr(&mut self, node: Node) -> Option<ExprKind> {
        Some(match node.kind() {
            Kind::List | Kind::ListPattern => ExprKind::List(SequenceKind::List, self.lower_exprs(node.children())),
            Kind::Set => ExprKind::List(SequenceKind::Set, self.lower_exprs(node.children())),
            Kind::Tuple | Kind::ExpressionList | Kind::PatternList => {
                ExprKind::List(SequenceKind::Tuple, self.lower_exprs(node.children()))
            }
            Kind::Dictionary => ExprKind::Record(self.lower_exprs(node.children())),
            Kind::Pair => {
                create_pair_expr(
                    self.lower_expr(node.get_field(Field::Key)?),
                    self.lower_expr(node.get_field(Field::Value)?),
                )
                .kind
            }
            Kind::KeywordArgument => ExprKind::Keyword(
                node.get_field(Field::Name)?.text().into(),
                self.lower_boxed_expr(node.get_field(Field::Value))?,
            ),
            Kind::ListSplat | Kind::ListSplatPattern => ExprKind::Spread(self.lower_boxed_expr(node.first_child())?),
            Kind::DictionarySplat => ExprKind::SpreadKeys(self.lower_boxed_expr(node.first_child())?),
            Kind::Await => self.lower_await(node.first_child()?),
            Kind::AsPattern => ExprKind::Op(Operator::Alias, self.lower_exprs(node.children())),
            Kind::Yield => self.lower_yield(node),
            Kind::Slice => self.lower_slice(node),
            _ => return None,
        })
    }

    fn lower_await(&mut self, operand: Node) -> ExprKind {
        let mut value = self.lower_expr(operand);
        // The grammar reads `await a ** b` as `await (a ** b)`.
        if let (Kind::BinaryOperator, ExprKind::Op(_, operands)) = (operand.kind(), &mut value.kind) {
            let base = operands.remove(0);
            operands.insert(0, Expr { span: base.span, kind: ExprKind::Await(Box::new(base)) });
            return value.kind;
        }
        ExprKind::Await(Box::new(value))
    }

    fn lower_unary(&mut self, node: Node) -> Option<Expr> {
        let operand = self.lower_expr(node.first_child()?);
        Some(match node.children_with_tokens().next()?.text() {
            "*" => create_spread(operand, node.span()),
            operator => create_unary_expr(operator, operand, node.span()),
        })
    }

    fn lower_assignment(&mut self, node: Node) -> Option<Expr> {
        let target = self.lower_expr(node.first_child()?);
        let value = self.lower_expr(node.get_field(Field::Right).or(node.get_field(Field::Value))?);
        Some(match node.get_field(Field::Operator) {
            Some(operator) => {
                let op = operator.text().trim_end_matches('=').into();
                ExprKind::Update { target: Box::new(target), op, value: Box::new(value) }.with_span(node.span())
            }
            None => create_assign_expr(target, value, node.span()),
        })
    }

    fn lower_conditional(&mut self, node: Node) -> Option<Expr> {
        let span = node.span();
        let [then, test, otherwise] = self.lower_exprs(node.children()).try_into().ok()?;
        let create_conditional =
            |then, otherwise| ExprKind::Conditional(Box::new([test, then, otherwise])).with_span(span);
        // The grammar binds `:=` and `as` to one branch, but Python binds them to the whole conditional.
        Some(match (then.kind, otherwise.kind) {
            (ExprKind::Assign { target, value, .. }, last) if node.first_child()?.kind() == Kind::NamedExpression => {
                create_assign_expr(*target, create_conditional(*value, last.with_span(otherwise.span)), span)
            }
            (first, ExprKind::Op(Operator::Alias, operands)) => {
                let [value, target] = operands.try_into().ok()?;
                create_operator_expr(
                    Operator::Alias,
                    vec![create_conditional(first.with_span(then.span), value), target],
                    span,
                )
            }
            (first, last) => create_conditional(first.with_span(then.span), last.with_span(otherwise.span)),
        })
    }

    fn lower_comparison(&mut self, node: Node) -> Option<Expr> {
        let count = node.children().count();
        self.lower_nested(count, |this| {
            let mut operands = node.children();
            let mut left = this.lower_expr(operands.next()?);
            let mut conjunction: Option<Expr> = None;
            // `not in` and `is not` may come as one token or two.
            let mut offset = node.first_child()?.span().end;
            for (index, operand) in operands.enumerate() {
                let mut tokens = node.children_with_tokens().skip_while(|part| part.span().start < offset);
                let operator = match tokens.next()?.text() {
                    token if token.starts_with("not") => "not in",
                    token if token.starts_with("is") && (token != "is" || tokens.next()?.kind() == Kind::Token) => {
                        "is not"
                    }
                    token => token,
                };
                offset = operand.span().end;
                let initial_copy_count = this.operand_copy_count;
                let right = this.lower_expr(operand);
                let next = if index + 2 == count {
                    Literal::Null.with_span(right.span)
                } else if initial_copy_count == this.operand_copy_count {
                    this.operand_copy_count += 1;
                    right.clone()
                } else {
                    // Copying an operand that already contains copies would grow exponentially with nesting depth.
                    return None;
                };
                let span = if count == 2 { node.span() } else { left.span.extend_to(right.span) };
                let left = std::mem::replace(&mut left, next);
                // A test runner imports each module, so `__name__ == "__main__"` is always false.
                let is_main_check = |name: &Expr, value: &Expr| {
                    name.is_name("__name__")
                        && matches!(&value.kind, ExprKind::Literal(Literal::String(it)) if it == "__main__")
                };
                let test = if matches!(operator, "==" | "!=")
                    && (is_main_check(&left, &right) || is_main_check(&right, &left))
                {
                    Literal::Bool(operator == "!=").with_span(span)
                } else {
                    create_binary_expr(operator, left, right, span)
                };
                conjunction = Some(match conjunction {
                    Some(earlier) => create_binary_expr("and", earlier, test, node.span().extend_to(span)),
                    None => test,
                });
            }
            conjunction
        })
    }

    fn lower_yield(&mut self, node: Node) -> ExprKind {
        self.has_yield = true;
        let value = node.first_child().map_or(Literal::Null.with_span(node.span()), |value| self.lower_expr(value));
        ExprKind::Yield(Box::new(if node.has_token("from") { create_spread(value, node.span()) } else { value }))
    }

    fn lower_slice(&mut self, node: Node) -> ExprKind {
        let mut bounds = vec![Literal::Null.with_span(node.span()); 3];
        let mut bound_index = 0;
        for part in node.children_with_tokens() {
            match part.kind() {
                Kind::Token => bound_index = (bound_index + 1).min(2),
                _ => bounds[bound_index] = self.lower_expr(part),
            }
        }
        if let [start, _, Expr { kind: ExprKind::Literal(Literal::Null), .. }] = &mut bounds[..]
            && matches!(start.kind, ExprKind::Literal(Literal::Int(0)))
        {
            start.kind = ExprKind::Literal(Literal::Null);
        }
        ExprKind::Op(Operator::Slice, bounds)
    }

    fn lower_comprehension(&mut self, node: Node, sequence_kind: Option<SequenceKind>) -> Option<ExprKind> {
        let clauses: Vec<Node> = node.children().skip(1).collect();
        self.lower_nested(clauses.len(), |this| {
            let item = this.lower_expr(node.first_child()?);
            let span = item.span;
            let mut body = vec![ExprKind::Yield(Box::new(item)).with_span(span).into_statement()];
            for clause in clauses.into_iter().rev() {
                let first = this.lower_expr(clause.first_child()?);
                let kind = if clause.kind() == Kind::IfClause {
                    StmtKind::If { test: first, then: body, otherwise: Vec::new() }
                } else {
                    let items = this.lower_tuple_or_single(clause, clause.children().skip(1))?;
                    StmtKind::For { target: first, items, body, otherwise: Vec::new() }
                };
                body = vec![kind.with_span(clause.span())];
            }
            Some(ExprKind::Comprehension { sequence_kind, body })
        })
    }
}
