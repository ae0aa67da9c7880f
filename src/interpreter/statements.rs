//! Evaluates statements.

use std::rc::Rc;

use super::branches::Exit;
use super::{Args, BindingMode, ContextBody, ControlFlowExits, Frame, Interpreter, ScopeKind, Value};
use crate::syntax::{Expr, ExprKind, Literal, Stmt, StmtKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, EventKind, Intrinsic};

/// Returns `true` if awaiting `operand`, whose value is `pending`, only yields to other tasks instead of waiting
/// for a call made by test code.
fn is_scheduler_yield(operand: &Expr, pending: &Term) -> bool {
    let is_named = matches!(operand.kind, ExprKind::Name(_) | ExprKind::Member(..));
    pending.match_effect(CallEffects::RESOLVES_IMMEDIATELY).is_some_and(<[_]>::is_empty)
        || (is_named && matches!(pending.kind, TermKind::Member(_)))
}

impl Interpreter<'_> {
    pub fn eval_block(&mut self, statements: &[Stmt], frame: &Frame) -> ControlFlowExits {
        for (index, statement) in statements.iter().enumerate() {
            if self.check_stack_limit() || self.is_fuel_exhausted() {
                break;
            }
            let exits = self.collect_expression_exits(|interpreter| interpreter.eval_statement(statement, frame));
            if !exits.0.is_empty() {
                return self
                    .continue_after(exits, |interpreter| interpreter.eval_block(&statements[index + 1..], frame));
            }
        }
        ControlFlowExits::default()
    }

    fn eval_statement(&mut self, statement: &Stmt, frame: &Frame) -> ControlFlowExits {
        let get_range = || frame.resolve_span(statement.span);
        match &statement.kind {
            StmtKind::Expr(expr) => self.eval_expression_statement(expr, frame),
            StmtKind::Assert(test) => {
                let value = self.eval_expression(test, frame);
                self.assert_truthy(&value, &get_range());
            }
            StmtKind::If { test, then, otherwise } => {
                let value = self.eval_expression(test, frame);
                return match self.eval_truthiness(&value) {
                    Ok(is_true) => {
                        self.record_dead_branch(&value, if is_true { otherwise } else { then }, frame);
                        self.eval_block(if is_true { then } else { otherwise }, frame)
                    }
                    Err(condition) => {
                        let (a, b) = self.eval_branches(
                            &condition,
                            |it| it.eval_block(then, frame),
                            |it| it.eval_block(otherwise, frame),
                        );
                        ControlFlowExits::from_branches(&condition, a, b)
                    }
                };
            }
            StmtKind::For { target, items, body, otherwise } => {
                return self.eval_for_loop(target, items, body, otherwise, frame);
            }
            StmtKind::While { test, body, next } => return self.eval_while_loop(test, body, next, 0, frame),
            StmtKind::Try { body, handlers, otherwise, finally } => {
                let exits = self.eval_try(body, handlers, otherwise, frame, &get_range());
                let mut finally_exits = self.run_finalizer(|interpreter| interpreter.eval_block(finally, frame));
                // An early exit from a `finally` block suppresses the pending exception.
                if !finally_exits.0.is_empty() {
                    self.record_event(
                        Term::new_op(Intrinsic::SuppressedException, Vec::new(), get_range()),
                        EventKind::Patch,
                    );
                    self.suppress_assertions_in(&get_range(), get_range());
                }
                finally_exits.0.extend(exits.0);
                return finally_exits;
            }
            StmtKind::With { manager, target, body } => {
                let manager = self.eval_expression(manager, frame);
                // A generator-based context manager may run the body, so the closure must own its captures.
                let (target, body, frame) = (target.clone(), body.clone(), frame.clone());
                let body: ContextBody = Rc::new(move |interpreter, value| {
                    target.iter().for_each(|target| {
                        interpreter.assign_target(target, value.clone(), BindingMode::Assignment, &frame)
                    });
                    interpreter.eval_block(&body, &frame)
                });
                return self.enter_context_manager(&manager, &get_range(), &body);
            }
            StmtKind::Block(body) => {
                return self
                    .with_block_scope(frame, get_range(), |interpreter, inner| interpreter.eval_block(body, inner));
            }
            // The body of a callback such as `(n) => total = n` is evaluated only for its side effect.
            StmtKind::Return(Some(body @ Expr { kind: ExprKind::Assign { .. } | ExprKind::Update { .. }, span }))
                if self.recorder.callback_depth > 0 && span.start <= statement.span.start + 1 =>
            {
                self.eval_expression_statement(body, frame);
                // Production code may still read the return value, as with the fake clock `() => (now += 1000)`.
                if let ExprKind::Update { target, .. } = &body.kind
                    && let ExprKind::Name(name) = &target.kind
                    && let Some(result) = self.find_variable(name, frame)
                    && result.as_term().is_some_and(|it| it.as_literal().is_some())
                {
                    self.record_implicit_value("callback result", &result);
                }
            }
            StmtKind::Return(value) => {
                let value = value
                    .as_ref()
                    .map(|it| self.eval_expression(it, frame))
                    .unwrap_or_else(|| self.create_null(&get_range()));
                self.record_last_term(&value);
                return ControlFlowExits::from_exit(Exit::Return(value));
            }
            StmtKind::Raise(error) => self.eval_raise(error.as_ref(), frame, &get_range()),
            StmtKind::Break => return ControlFlowExits::from_exit(Exit::Break),
            StmtKind::BreakTo { label, value } => {
                let value = value.as_ref().map(|it| self.eval_expression(it, frame));
                let value = value.unwrap_or_else(|| self.create_null(&get_range()));
                return ControlFlowExits::from_exit(Exit::BreakTo(label.clone(), value));
            }
            StmtKind::Continue => return ControlFlowExits::from_exit(Exit::Continue),
            StmtKind::NonLocal(names) => {
                if let Some(ScopeKind::Call(nonlocal_names)) = self.heap.get_scope_kind_mut(frame.scope) {
                    nonlocal_names.extend(names.iter().cloned());
                }
            }
            StmtKind::ImportAll(specifier) => self.import_all(specifier, frame, &get_range()),
            StmtKind::Export { name, value } => self.eval_export(name, value, frame),
        }
        ControlFlowExits::default()
    }

    fn eval_expression_statement(&mut self, expr: &Expr, frame: &Frame) {
        let start_time = self.get_timestamp();
        self.recorder.has_unawaited_promise = false;
        let value = self.eval_expression(expr, frame);
        if let (ExprKind::Member(..) | ExprKind::Index(..), Value::Term(read)) = (&expr.kind, &value)
            && read.contains_objects
            && !read.has_identity
            && self.recorder.try_depth == 0
        {
            // The read may run a getter that raises or has a side effect, such as lazy loading or a subscription.
            self.record_event(
                Term::new_op(Intrinsic::DiscardedRead, vec![read.clone()], read.range.clone()),
                EventKind::Call,
            );
        }
        if let (ExprKind::Await(inner), Value::Term(pending)) = (&expr.kind, &value)
            && is_scheduler_yield(inner, pending)
        {
            self.record_event(
                Term::new_op(Intrinsic::SchedulerYield, vec![pending.clone()], frame.resolve_span(expr.span)),
                EventKind::DiscardedCall,
            );
        }
        if !matches!(expr.kind, ExprKind::Assign { .. }) {
            self.record_side_effect_import(&value);
        }
        self.record_last_term(&value);
        if !matches!(expr.kind, ExprKind::Assign { .. } | ExprKind::Update { .. }) {
            self.discard_result(&value, start_time);
        }
        self.recorder.has_unawaited_promise = false;
    }

    fn record_last_term(&mut self, value: &Value) {
        if let Some(term) = value.as_term().filter(|term| term.as_literal().is_none()) {
            self.recorder.last_term = Some(term.clone());
        }
    }

    pub fn assert_truthy(&mut self, value: &Value, range: &SourceRange) {
        let term = self.reify_value(value);
        let term = self.restore_escaped_reads(&term, 0);
        match term.as_literal() {
            Some(Literal::Bool(false) | Literal::Int(0)) if term.provenance.is_empty() => self.record_failure(range),
            _ => self.record_assertion(&term, range),
        }
    }

    /// Runs `body` inside the context manager `manager`, as a `with` statement does.
    pub fn enter_context_manager(
        &mut self,
        manager: &Value,
        range: &SourceRange,
        body: &ContextBody,
    ) -> ControlFlowExits {
        if let Some(exits) = self.dialect.clone().enter_context(self, manager, body) {
            return exits;
        }
        let special_methods = &self.semantics.special_methods;
        let find_method = |interpreter: &mut Self, names: &[&str]| {
            names.iter().find_map(|name| interpreter.get_declared_member(manager.as_object()?, name, range))
        };
        if let Some(enter) = find_method(self, special_methods.context_entry) {
            let entered = self.call_value(&enter, Args::default(), range);
            let entered = self.await_value(entered);
            let exits = body(self, entered);
            if let Some(exit) = find_method(self, special_methods.context_exit) {
                let error = Value::from(Term::new_op(Intrinsic::ThrownError, Vec::new(), range.clone()));
                let result =
                    self.call_value(&exit, Args::from_positional([error.clone(), error.clone(), error]), range);
                let result = self.await_value(result);
                if !matches!(self.eval_truthiness(&result), Ok(false)) {
                    self.suppress_assertions_in(range, self.get_value_range(&exit));
                }
            }
            return exits;
        }
        let manager = self.record_context_entry(manager);
        let exits = body(self, manager.clone().into());
        self.record_release(manager.clone(), &manager.range);
        exits
    }
}
