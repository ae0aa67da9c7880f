//! Lowers JavaScript statements.

use super::JavaScriptLowering;
use super::expressions::strip_parentheses;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{
    Branch, Lowering, SUBJECT_VARIABLE, create_assign_expr, create_binary_expr, create_binding_expr,
    create_declaration_expr, create_if_chain, create_member_expr, create_name_expr, create_operator_expr,
};
use crate::syntax::{
    BindingMode, Expr, ExprKind, ExprWalker, Handler, Literal, Operator, SequenceKind, Span, Stmt, StmtKind,
};

/// Name of the variable that records whether a `switch` has matched a case. It is not a valid identifier.
const CASE_ENTERED_VARIABLE: &str = "<entered>";

/// Returns the sort key that orders statement `node` within its block after hoisting.
fn get_hoisting_rank(node: Node) -> u8 {
    match node.get_field(Field::Declaration).unwrap_or(node).kind() {
        Kind::ImportStatement => 0,
        Kind::FunctionDeclaration | Kind::GeneratorFunctionDeclaration => 1,
        Kind::ExportStatement if node.find_child(Kind::ExportClause).is_some() => 3,
        _ => 2,
    }
}

/// Returns `true` if `body` contains a statement that satisfies `predicate`, outside any nested loop.
fn contains_jump(body: &[Stmt], predicate: fn(&StmtKind) -> bool) -> bool {
    let mut pending = vec![body];
    while let Some(body) = pending.pop() {
        for statement in body {
            match &statement.kind {
                StmtKind::If { then, otherwise, .. } => pending.extend([then.as_slice(), otherwise]),
                StmtKind::Block(body) => pending.push(body),
                StmtKind::Try { body, handlers, finally, .. } => {
                    pending.extend([body.as_slice(), finally]);
                    pending.extend(handlers.iter().map(|handler| handler.body.as_slice()));
                }
                kind if predicate(kind) => return true,
                _ => {}
            }
        }
    }
    false
}

/// Returns the call that disposes the resource if `statement`, an expression statement, is a `using` declaration.
fn create_disposal(statement: &Stmt) -> Option<Stmt> {
    let StmtKind::Expr(expr) = &statement.kind else { return None };
    let declaration = if let ExprKind::Await(inner) = &expr.kind { inner } else { expr };
    let ExprKind::Assign { target, value, mode: BindingMode::Declaration } = &declaration.kind else { return None };
    let callee = Box::new(create_member_expr((**target).clone(), "[Symbol.dispose]", statement.span));
    let call = ExprKind::Call { callee, args: Vec::new(), is_new: false }.with_span(statement.span);
    (!matches!(value.kind, ExprKind::Literal(_))).then(|| call.into_statement())
}

/// Returns `true` if a function in `body` references the variable `target`.
fn is_captured(target: &Expr, body: &[Stmt]) -> bool {
    let ExprKind::Name(name) = &target.kind else { return false };
    let mut walker = ExprWalker::from_body(body);
    while let Some(expr) = walker.next() {
        if let ExprKind::Function(function) = &expr.kind {
            if function.count_references(name) > 0 {
                return true;
            }
            walker.skip_children();
        }
    }
    false
}

fn is_assigned(variable: &Expr, body: &[Stmt]) -> bool {
    let ExprKind::Name(name) = &variable.kind else { return true };
    ExprWalker::from_body(body).any(|expr| {
        matches!(&expr.kind, ExprKind::Assign { target, .. } | ExprKind::Update { target, .. } if target.is_name(name))
    })
}

/// The labels of a `switch` that share one body. `test` is `None` for the default case.
struct SwitchCase {
    test: Option<Expr>,
    body: Vec<Stmt>,
    span: Span,
}

impl SwitchCase {
    /// Returns `true` if this case neither falls through nor has a `break` before its last statement.
    fn exits_only_at_end(&self, is_last: bool) -> bool {
        use StmtKind::{Break, Continue, Raise, Return};
        let (end, rest) = match self.body.split_last() {
            Some((end @ Stmt { kind: Break, .. }, rest)) => (Some(end), rest),
            Some((Stmt { kind: StmtKind::Block(inner), .. }, _)) => (inner.last(), self.body.as_slice()),
            _ => (self.body.last(), self.body.as_slice()),
        };
        let exits = is_last || end.is_some_and(|end| matches!(end.kind, Break | Continue | Return(_) | Raise(_)));
        exits && !contains_jump(rest, |kind| matches!(kind, Break))
    }
}

/// Lowers `cases`, of which at most one runs, to an `if` chain.
fn lower_exclusive_cases(cases: Vec<SwitchCase>) -> Vec<Stmt> {
    let (mut arms, mut default) = (Vec::new(), Vec::new());
    for SwitchCase { test, mut body, span } in cases {
        body.pop_if(|last| matches!(last.kind, StmtKind::Break));
        match test {
            Some(test) => arms.push(Branch { prelude: Vec::new(), test, body, span }),
            None => default = body,
        }
    }
    create_if_chain(arms, default)
}

/// Lowers `cases` that fall through or break early to a single-iteration loop, which `break` exits.
fn lower_fallthrough_cases(cases: Vec<SwitchCase>, span: Span) -> Option<Vec<Stmt>> {
    let has_non_final_default = cases.iter().rev().skip(1).any(|case| case.test.is_none());
    if has_non_final_default
        || cases.iter().any(|case| contains_jump(&case.body, |kind| matches!(kind, StmtKind::Continue)))
    {
        return None;
    }
    let entered = create_name_expr(CASE_ENTERED_VARIABLE, span);
    let set_entered = create_assign_expr(entered.clone(), Literal::Bool(true).with_span(span), span).into_statement();
    let mut loop_body =
        vec![create_declaration_expr(entered, Literal::Bool(false).with_span(span), span).into_statement()];
    for SwitchCase { test, mut body, span } in cases {
        let Some(test) = test else {
            loop_body.append(&mut body);
            break;
        };
        body.insert(0, set_entered.clone());
        let test = create_binary_expr("||", create_name_expr(CASE_ENTERED_VARIABLE, span), test, span);
        loop_body.push(StmtKind::If { test, then: body, otherwise: Vec::new() }.with_span(span));
    }
    let items = ExprKind::List(SequenceKind::List, vec![Literal::Null.with_span(span)]).with_span(span);
    Some(vec![
        StmtKind::For {
            target: create_name_expr(CASE_ENTERED_VARIABLE, span),
            items,
            body: loop_body,
            otherwise: Vec::new(),
        }
        .with_span(span),
    ])
}

impl JavaScriptLowering {
    pub(super) fn lower_block<'a>(&mut self, statements: impl Iterator<Item = Node<'a>>) -> Vec<Stmt> {
        let mut statements: Vec<Node> = statements.collect();
        statements.sort_by_key(|&statement| get_hoisting_rank(statement));
        let mut out = Vec::with_capacity(statements.len());
        let (mut disposals, mut first_resource_index) = (Vec::new(), None);
        for statement in statements {
            let index = out.len();
            if self.lower_nested(1, |this| this.lower_statement(statement, &mut out)).is_none() {
                out.push(Self::lower_unparsed(statement).into_statement());
            }
            if let Some(disposal) =
                out.get(index).filter(|_| statement.kind() == Kind::ExpressionStatement).and_then(create_disposal)
            {
                first_resource_index.get_or_insert(index);
                disposals.push(disposal);
            }
        }
        if let Some(index) = first_resource_index {
            let (span, body) = (out[index].span, out.split_off(index));
            disposals.reverse();
            out.push(
                StmtKind::Try { body, handlers: Vec::new(), otherwise: Vec::new(), finally: disposals }.with_span(span),
            );
        }
        out
    }

    /// Lowers the body of a branch or loop, with or without braces. It is a `Block` if it has lexical declarations.
    fn lower_body(&mut self, node: Option<Node>) -> Vec<Stmt> {
        let Some(node) = node else { return Vec::new() };
        if node.kind() != Kind::StatementBlock {
            return self.lower_block(std::iter::once(node));
        }
        let body = self.lower_block(node.children());
        let has_declarations = node.children().any(|child| {
            matches!(child.kind(), Kind::LexicalDeclaration | Kind::ClassDeclaration | Kind::FunctionDeclaration)
        });
        if has_declarations { vec![StmtKind::Block(body).with_span(node.span())] } else { body }
    }

    pub(super) fn lower_statement(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let kind = match node.kind() {
            Kind::ExpressionStatement => return self.lower_expression_statement(node.first_child()?, out),
            Kind::EmptyStatement | Kind::DebuggerStatement => return Some(()),
            Kind::IfStatement => return self.lower_if(node).map(|lowered| out.extend(lowered)),
            Kind::StatementBlock => {
                out.extend(self.lower_body(Some(node)));
                return Some(());
            }
            // A label is dropped if nothing jumps to it. Otherwise the statement is unsupported.
            Kind::LabeledStatement => {
                let label = node.get_field(Field::Label)?.text();
                let mut labels = node.descendants().filter(|inner| inner.kind() == Kind::StatementIdentifier).skip(1);
                let body = node.get_field(Field::Body).filter(|_| !labels.any(|used| used.text() == label))?;
                out.extend(self.lower_body(Some(body)));
                return Some(());
            }
            Kind::ReturnStatement => StmtKind::Return(node.first_child().map(|value| self.lower_expr(value))),
            Kind::ThrowStatement => StmtKind::Raise(node.first_child().map(|error| self.lower_expr(error))),
            Kind::BreakStatement => StmtKind::Break,
            Kind::ContinueStatement => StmtKind::Continue,
            Kind::ForInStatement => self.lower_for_each(node)?,
            Kind::ForStatement => self.lower_c_style_for(node)?,
            Kind::WhileStatement | Kind::DoStatement => self.lower_while(node)?,
            Kind::TryStatement => self.lower_try(node),
            Kind::SwitchStatement => self.lower_switch(node)?,
            _ => return self.lower_declaration(node, out),
        };
        out.push(kind.with_span(node.span()));
        Some(())
    }

    /// Lowers an expression whose result is unused.
    fn lower_expression_statement(&mut self, node: Node, out: &mut Vec<Stmt>) -> Option<()> {
        let node = strip_parentheses(node);
        match node.kind() {
            Kind::String => {}
            Kind::InternalModule => self.lower_declaration(node, out)?,
            Kind::UpdateExpression => out.push(self.lower_update(node)?.into_statement()),
            Kind::SequenceExpression => self.lower_nested(1, |this| {
                node.children().try_for_each(|part| this.lower_expression_statement(part, out))
            })?,
            Kind::UnaryExpression if node.has_token("void") => {
                out.push(self.lower_expr(node.first_child()?).into_statement())
            }
            _ => out.push(self.lower_expr(node).into_statement()),
        }
        Some(())
    }

    fn lower_if(&mut self, node: Node) -> Option<Vec<Stmt>> {
        let mut arms = Vec::new();
        let mut next = Some(node);
        while let Some(arm) = next.filter(|arm| arm.kind() == Kind::IfStatement) {
            arms.push(arm);
            next = arm.iter_field_children(Field::Alternative).next();
        }
        self.lower_nested(arms.len(), |this| {
            let arms = arms.into_iter().map(|arm| {
                let test = this.lower_expr(arm.get_field(Field::Condition)?);
                Some(Branch {
                    prelude: Vec::new(),
                    test,
                    body: this.lower_body(arm.get_field(Field::Consequence)),
                    span: arm.span(),
                })
            });
            Some(create_if_chain(arms.collect::<Option<_>>()?, this.lower_body(next)))
        })
    }

    fn lower_for_each(&mut self, node: Node) -> Option<StmtKind> {
        let (target, right) = (self.lower_expr(node.get_field(Field::Left)?), node.get_field(Field::Right)?);
        let items = self.lower_expr(right);
        let items =
            if node.has_token("in") { create_operator_expr(Operator::Keys, vec![items], right.span()) } else { items };
        let mut body = self.lower_body(node.get_field(Field::Body));
        if node.has_token("const") && matches!(target.kind, ExprKind::Name(_)) && is_assigned(&target, &body) {
            body.insert(
                0,
                create_binding_expr(target.clone(), target.clone(), BindingMode::Constant, target.span)
                    .into_statement(),
            );
        }
        if !node.has_token("var") || !is_captured(&target, &body) {
            return Some(StmtKind::For { target, items, body, otherwise: Vec::new() });
        }
        // All iterations share one `var`, so a function that runs later reads the last item.
        let (span, item) = (target.span, create_name_expr(SUBJECT_VARIABLE, target.span));
        let declaration = create_declaration_expr(target.clone(), Literal::Undefined.with_span(span), span);
        body.insert(0, create_assign_expr(target, item.clone(), span).into_statement());
        let for_loop = StmtKind::For { target: item, items, body, otherwise: Vec::new() }.with_span(node.span());
        Some(StmtKind::Block(vec![declaration.into_statement(), for_loop]))
    }

    fn lower_c_style_for(&mut self, node: Node) -> Option<StmtKind> {
        let part = |field| {
            node.iter_field_nodes(field).find(|part| !matches!(part.kind(), Kind::Token | Kind::EmptyStatement))
        };
        let (mut block, mut next) = (Vec::new(), Vec::new());
        match part(Field::Initializer) {
            Some(initializer) if matches!(initializer.kind(), Kind::LexicalDeclaration | Kind::VariableDeclaration) => {
                self.lower_declaration(initializer, &mut block)?;
            }
            Some(initializer) => self.lower_expression_statement(initializer, &mut block)?,
            None => {}
        }
        let test =
            part(Field::Condition).map_or(Literal::Bool(true).with_span(node.span()), |test| self.lower_expr(test));
        if let Some(step) = part(Field::Increment) {
            self.lower_expression_statement(step, &mut next)?;
        }
        let mut body = self.lower_body(node.get_field(Field::Body));
        // Unlike a `var`, a `let` counter is a new variable in each iteration, which a function may capture.
        if part(Field::Initializer).is_some_and(|it| it.kind() == Kind::LexicalDeclaration)
            && let [Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Update { target, .. }, .. }), .. }] = &next[..]
            && is_captured(target, &body)
            && !is_assigned(target, &body)
        {
            let copy = create_declaration_expr((**target).clone(), (**target).clone(), target.span);
            body.insert(0, copy.into_statement());
            body = vec![StmtKind::Block(body).with_span(node.span())];
        }
        block.push(StmtKind::While { test, body, next }.with_span(node.span()));
        Some(StmtKind::Block(block))
    }

    fn lower_while(&mut self, node: Node) -> Option<StmtKind> {
        let (test, body) =
            (self.lower_expr(node.get_field(Field::Condition)?), self.lower_body(node.get_field(Field::Body)));
        if node.kind() == Kind::WhileStatement {
            return Some(StmtKind::While { test, body, next: Vec::new() });
        }
        let span = test.span;
        let exit_check =
            StmtKind::If { test, then: Vec::new(), otherwise: vec![StmtKind::Break.with_span(span)] }.with_span(span);
        Some(StmtKind::While { test: Literal::Bool(true).with_span(span), body, next: vec![exit_check] })
    }

    fn lower_try(&mut self, node: Node) -> StmtKind {
        let handler = node.get_field(Field::Handler).map(|clause| Handler {
            exception_type: None,
            target: clause.get_field(Field::Parameter).map(|target| self.lower_expr(target)),
            body: self.lower_body(clause.get_field(Field::Body)),
        });
        StmtKind::Try {
            body: self.lower_body(node.get_field(Field::Body)),
            handlers: Vec::from_iter(handler),
            otherwise: Vec::new(),
            finally: self.lower_body(node.iter_field_children(Field::Finalizer).next()),
        }
    }

    fn lower_switch(&mut self, node: Node) -> Option<StmtKind> {
        let subject = self.lower_expr(node.get_field(Field::Value)?);
        let span = subject.span;
        let cases = self
            .lower_nested(node.iter_field_children(Field::Body).count(), |this| Some(this.lower_switch_cases(node)))?;
        let is_exclusive =
            cases.iter().enumerate().all(|(index, case)| case.exits_only_at_end(index + 1 == cases.len()));
        let mut block =
            vec![create_declaration_expr(create_name_expr(SUBJECT_VARIABLE, span), subject, span).into_statement()];
        block.extend(if is_exclusive {
            lower_exclusive_cases(cases)
        } else {
            lower_fallthrough_cases(cases, node.span())?
        });
        Some(StmtKind::Block(block))
    }

    fn lower_switch_cases(&mut self, switch: Node) -> Vec<SwitchCase> {
        let mut cases: Vec<SwitchCase> = Vec::new();
        for node in switch.iter_field_children(Field::Body) {
            let span = node.span();
            let mut test = node.get_field(Field::Value).map(|value| {
                create_binary_expr("===", create_name_expr(SUBJECT_VARIABLE, span), self.lower_expr(value), span)
            });
            if let Some(previous) = cases.pop_if(|previous| previous.body.is_empty()) {
                test = previous.test.zip(test).map(|(previous, test)| create_binary_expr("||", previous, test, span));
            }
            let mut body = self.lower_block(node.iter_field_nodes(Field::Body));
            // Hoist a trailing `break` out of the case's block.
            if let Some(Stmt { kind: StmtKind::Block(inner), .. }) = body.last_mut()
                && let Some(jump) = inner.pop_if(|last| matches!(last.kind, StmtKind::Break))
            {
                body.push(jump);
            }
            cases.push(SwitchCase { test, body, span });
        }
        cases
    }
}
