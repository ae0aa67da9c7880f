//! Evaluates `raise` and `try` statements, including patterns that expect an exception.

use super::call_heuristics::is_constructor_call;
use super::{BindingMode, ControlFlowExits, Frame, Interpreter, Semantics, Value};
use crate::syntax::{Expr, ExprKind, ExprWalker, Handler, Literal, Operator, Stmt, StmtKind};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{EventKind, GuardKind, Intrinsic};
use crate::trace::{ReportedEdit, UnaccountedCause};

impl Interpreter<'_> {
    /// Evaluates a `raise`. It does not exit the block, because subsequent code is reached only if the test has
    /// not failed.
    pub(super) fn eval_raise(&mut self, error: Option<&Expr>, frame: &Frame, range: &SourceRange) {
        let Some(error) = error else { return self.eval_reraise(range) };
        let start_time = self.get_timestamp();
        let error = self.eval_expression(error, frame);
        let error = self.reify_value(&error);
        if self.dialect.is_skip_exception(error.get_callee().unwrap_or(&error)) {
            self.take_events(start_time);
            self.skip_test(range);
        } else if self.recorder.callback_depth + self.recorder.try_depth > 0 {
            let error = self.strip_error_arguments(error, start_time);
            self.record_event(Term::new_op(Intrinsic::Raise, vec![error], range.clone()), EventKind::DiscardedCall);
        } else {
            self.take_events(start_time);
            self.record_failure(range);
        }
    }

    /// Records the `cause` of an error that production code or a handler may receive. Linters add the caught error or
    /// a null value as the cause, so that addition is not reported.
    pub(super) fn record_error_cause(&mut self, cause: &Value, range: &SourceRange) {
        if self.recorder.callback_depth + self.recorder.try_depth == 0 || cause.is_nullish() {
            return;
        }
        if cause.as_term().is_some_and(|it| it.is_op(Intrinsic::ThrownError)) {
            self.record_modifier("cause", ReportedEdit::Removal, cause, range);
        } else {
            self.record_uninterpreted_argument("raise", "cause", cause);
        }
    }

    /// Evaluates a `raise` without an operand. An unconditional one only keeps its handler from suppressing the error.
    fn eval_reraise(&mut self, range: &SourceRange) {
        if self.recorder.guards.last().is_none_or(|guard| guard.is_op(GuardKind::ExceptionCaught)) {
            return;
        }
        if self.recorder.callback_depth + self.recorder.try_depth > 0 {
            let error = Term::new_op(Intrinsic::ThrownError, Vec::new(), range.clone());
            self.record_event(Term::new_op(Intrinsic::Raise, vec![error], range.clone()), EventKind::DiscardedCall);
        } else {
            self.record_failure(range);
        }
    }

    /// Reduces `error` to its class if it has no arguments, or if it is a sentinel with only a message that the
    /// test throws when its own `try` block completes.
    fn strip_error_arguments(&mut self, error: Term, start_time: u32) -> Term {
        let is_caught_here = self.recorder.guards.last().is_some_and(|it| it.is_op(GuardKind::ExceptionSuppressed));
        let is_sentinel =
            is_caught_here && matches!(error.match_call("Error"), Some([text]) if text.as_string().is_some());
        let has_no_arguments = error.args.len() == 1 && is_constructor_call(&error);
        let Some(class) = error.get_callee().filter(|_| is_sentinel || has_no_arguments) else { return error };
        self.recorder.events.pop_if(|event| event.term.time == error.time && error.time > start_time);
        class.clone()
    }

    pub(super) fn eval_try(
        &mut self,
        body: &[Stmt],
        handlers: &[Handler],
        else_body: &[Stmt],
        frame: &Frame,
        range: &SourceRange,
    ) -> ControlFlowExits {
        if let Some((body, handler)) = match_expected_exception(body, handlers, else_body, self.semantics) {
            return self.eval_expected_exception(body, handler, frame, range);
        }
        if let Some((steps, sentinel, handler)) = match_catch_all_pattern(body, handlers, self.semantics)
            && !self.reports_error_to_runner(handler, frame)
        {
            return self.eval_catch_all_handler(steps, sentinel, handler, frame, range);
        }
        let (mut evaluated_handlers, mut fallbacks) = (Vec::new(), Vec::new());
        for handler in handlers {
            let types = handler
                .exception_type
                .as_ref()
                .map_or_else(|| Value::from_string("any", range), |it| self.eval_expression(it, frame));
            let types = self.reify_value(&types);
            // An import that has a fallback is assumed to succeed.
            if !is_import_error(&types) || !assigns_import_fallback(&handler.body) {
                evaluated_handlers.push((types, handler));
            } else {
                self.record_skipped_code(UnaccountedCause::Implicit, &handler.body, frame);
                fallbacks.extend(
                    iter_assignments(&handler.body).filter(|(_, value)| matches!(value.kind, ExprKind::Literal(_))),
                );
            }
        }
        let suppressing_handlers = evaluated_handlers.iter().filter(|(_, handler)| {
            !ends_in_failure(&handler.body, self.semantics) && !self.reports_error_to_runner(handler, frame)
        });
        let suppressed_types: Vec<_> = suppressing_handlers.map(|(types, _)| types.clone()).collect();
        self.recorder.last_term = None;
        let exits = if suppressed_types.is_empty() {
            self.eval_block(body, frame)
        } else {
            let guard = Term::new_op(GuardKind::ExceptionSuppressed, suppressed_types, range.clone());
            self.run_in_try_block(|it| it.run_with_guard(&guard, |it| it.eval_block(body, frame)))
        };
        let throwing_call: Vec<_> = self.recorder.last_term.take().into_iter().collect();
        for (name, _) in fallbacks {
            let imported = self.eval_expression(name, frame);
            self.optional_import_hashes.extend(imported.as_term().map(|it| it.hash));
        }
        let error = Term::new_op(Intrinsic::ThrownError, throwing_call, range.clone());
        let (mut all_exits, mut suppression_conditions) = (ControlFlowExits::default(), Vec::new());
        for (types, handler) in evaluated_handlers {
            let condition = create_missing_import_condition(&types, body, frame)
                .unwrap_or_else(|| Term::new_op(GuardKind::ExceptionCaught, vec![types, error.clone()], range.clone()));
            let run_handler = |interpreter: &mut Self| {
                handler.target.iter().for_each(|target| {
                    interpreter.assign_target(target, error.clone().into(), BindingMode::Declaration, frame)
                });
                interpreter.eval_block(&handler.body, frame)
            };
            let exits = self.eval_branches(&condition, run_handler, |_| ()).0;
            suppression_conditions.extend(
                (!exits.always_exits() && !ends_in_failure(&handler.body, self.semantics)).then(|| condition.clone()),
            );
            all_exits.0.extend(exits.with_guard(&condition).0);
        }
        all_exits.0.extend(exits.0);
        if suppression_conditions.is_empty() || else_body.is_empty() {
            return self.continue_after(all_exits, |interpreter| interpreter.eval_block(else_body, frame));
        }
        let raised = Term::new_op(Operator::Or, suppression_conditions, range.clone());
        self.continue_after(all_exits, |it| {
            it.eval_branches(&raised, |_| (), |it| it.eval_block(else_body, frame)).1.with_guard(&raised.negate())
        })
    }

    fn eval_expected_exception(
        &mut self,
        body: &[Stmt],
        handler: &Handler,
        frame: &Frame,
        range: &SourceRange,
    ) -> ControlFlowExits {
        let class = handler
            .exception_type
            .as_ref()
            .map(|it| self.eval_expression(it, frame))
            .unwrap_or_else(|| self.create_null(range));
        let class = self.reify_value(&class);
        let (exits, throwing_call) =
            self.run_expecting_exception(Some(&class), range, |interpreter| interpreter.eval_block(body, frame));
        let error = Term::new_op(Intrinsic::ThrownError, vec![throwing_call.clone()], range.clone());
        let wildcard = Term::new_literal(Literal::Null, range.clone());
        self.record_assertion(
            &Term::new_op(Intrinsic::Raises, vec![throwing_call, class, wildcard.clone(), wildcard], range.clone()),
            range,
        );
        handler
            .target
            .iter()
            .for_each(|target| self.assign_target(target, error.clone().into(), BindingMode::Declaration, frame));
        self.continue_after(exits, |interpreter| interpreter.eval_block(&handler.body, frame))
    }

    /// Returns `true` if `handler` unconditionally passes its error to the test runner, as `done(error)` does.
    fn reports_error_to_runner(&mut self, handler: &Handler, frame: &Frame) -> bool {
        let Some(ExprKind::Name(error)) = handler.target.as_ref().map(|it| &it.kind) else { return false };
        let is_error = |arg: &Expr| matches!(&arg.kind, ExprKind::Name(name) if name == error);
        let unconditional_count = handler
            .body
            .iter()
            .position(|it| may_exit_early(it, self.semantics))
            .map_or(handler.body.len(), |index| index + 1);
        handler.body[..unconditional_count].iter().filter_map(Stmt::as_call).any(|(callee, args)| {
            matches!(callee.kind, ExprKind::Name(_))
                && args.first().is_some_and(is_error)
                && self
                    .eval_expression(callee, frame)
                    .as_term()
                    .is_some_and(|it| self.semantics.completion_callbacks.matches_term(it))
        })
    }

    /// Converts a failure under the condition `caught` into an assertion that the call does not throw.
    pub(super) fn create_no_throw_assertion(&mut self, caught: &Term) -> Option<Term> {
        let [call] =
            caught.match_operator(GuardKind::ExceptionCaught)?.last()?.match_operator(Intrinsic::ThrownError)?
        else {
            return None;
        };
        let event = self
            .find_event_mut(call)
            .filter(|event| matches!(event.kind, EventKind::Call | EventKind::DiscardedCall))?;
        let is_suppressed = event.guards.iter().any(|guard| guard.is_op(GuardKind::ExceptionSuppressed));
        (!is_suppressed).then(|| Term::new_op(Intrinsic::DoesNotThrow, vec![call.clone()], caught.range.clone()))
    }

    /// Guards the latest assertions inside `range`, because the code at `suppressor_range` may suppress their failures.
    pub(super) fn suppress_assertions_in(&mut self, range: &SourceRange, suppressor_range: SourceRange) {
        let guard = Term::new_op(GuardKind::ExceptionSuppressed, Vec::new(), suppressor_range);
        for assertion in
            self.recorder.assertions.iter_mut().rev().take_while(|assertion| range.contains(&assertion.range))
        {
            assertion.add_guard(&guard);
        }
    }
}

fn is_import_error(error: &Term) -> bool {
    matches!(error.get_last_segment(), Some("ImportError" | "ModuleNotFoundError"))
}

/// Returns the condition under which the import-only block `body` raises `error`, independent of import order.
fn create_missing_import_condition(error: &Term, body: &[Stmt], frame: &Frame) -> Option<Term> {
    let create_importable_guard = |expr: &Expr| {
        let ExprKind::Import(module) = &expr.kind else { return None };
        Some(Term::new_op(
            GuardKind::Importable,
            vec![Term::new_string(module.clone(), frame.resolve_span(expr.span))],
            frame.resolve_span(expr.span),
        ))
    };
    let only_imports =
        is_import_error(error) && !ExprWalker::from_body(body).any(|it| matches!(it.kind, ExprKind::Call { .. }));
    let mut required_imports =
        Vec::from_iter(only_imports.then(|| ExprWalker::from_body(body).filter_map(create_importable_guard))?);
    required_imports.sort_by_key(|it| it.hash);
    required_imports.dedup_by_key(|it| it.hash);
    let range = required_imports.first()?.range.clone();
    Some(Term::new_op(Operator::And, required_imports, range).negate())
}

/// Matches a `try` whose last statement fails the test and whose catch-all handler also catches that failure.
/// Returns the preceding statements, the last statement and the handler.
fn match_catch_all_pattern<'s>(
    body: &'s [Stmt],
    handlers: &'s [Handler],
    semantics: &Semantics,
) -> Option<(&'s [Stmt], &'s Stmt, &'s Handler)> {
    let ([steps @ .., sentinel], [handler]) = (body, handlers) else { return None };
    let is_catch_all =
        handler.exception_type.is_none() && handler.target.is_some() && !ends_in_failure(&handler.body, semantics);
    (is_catch_all && !steps.is_empty() && ends_in_failure(std::slice::from_ref(sentinel), semantics))
        .then_some((steps, sentinel, handler))
}

/// Matches a `try` that fails the test unless a specific exception class is raised. Returns the statements
/// expected to raise and the handler.
fn match_expected_exception<'s>(
    body: &'s [Stmt],
    handlers: &'s [Handler],
    else_body: &[Stmt],
    semantics: &Semantics,
) -> Option<(&'s [Stmt], &'s Handler)> {
    let [handler] = handlers else { return None };
    let broad_classes = ["Exception", "BaseException", "AssertionError"];
    let is_broad = |class: &Expr| matches!(&class.kind, ExprKind::Name(name) if broad_classes.contains(&name.as_str()));
    handler.exception_type.as_ref().filter(|class| !is_broad(class) && !ends_in_failure(&handler.body, semantics))?;
    let is_failure = |last: &Stmt| match &last.kind {
        StmtKind::Raise(error) => {
            let is_assertion = |part: &Expr| matches!(&part.kind, ExprKind::Name(name) if name == "AssertionError");
            !else_body.is_empty() || error.iter().flat_map(ExprWalker::from_expr).take(2).any(is_assertion)
        }
        _ => ends_in_failure(std::slice::from_ref(last), semantics),
    };
    match (body, else_body) {
        (_, [last]) if is_failure(last) => Some((body, handler)),
        ([steps @ .., last], []) if is_failure(last) && !steps.is_empty() => Some((steps, handler)),
        _ => None,
    }
}

/// Returns `true` if the handler `body` assigns fallback values and sets no boolean flag that could skip tests.
fn assigns_import_fallback(body: &[Stmt]) -> bool {
    let is_flag = |(_, value): (&Expr, &Expr)| matches!(value.kind, ExprKind::Literal(Literal::Bool(_)));
    ExprWalker::from_body(body).any(|it| matches!(it.kind, ExprKind::Assign { .. }))
        && !iter_assignments(body).any(is_flag)
}

/// Iterates over the target and the value of each top-level assignment in `body`.
fn iter_assignments(body: &[Stmt]) -> impl Iterator<Item = (&Expr, &Expr)> {
    body.iter().filter_map(|statement| match &statement.kind {
        StmtKind::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. }) => Some((&**target, &**value)),
        _ => None,
    })
}

fn is_call_to(statement: &Stmt, names: &[&str]) -> bool {
    statement.as_call().is_some_and(|(callee, _)| {
        matches!(&callee.kind, ExprKind::Member(_, name) | ExprKind::Name(name) if names.contains(&name.as_str()))
    })
}

fn may_exit_early(statement: &Stmt, semantics: &Semantics) -> bool {
    matches!(
        statement.kind,
        StmtKind::Return(_) | StmtKind::If { .. } | StmtKind::Continue | StmtKind::Break | StmtKind::BreakTo { .. }
    ) || is_call_to(statement, semantics.skip_functions)
}

/// Returns `true` if the handler `body` re-raises or fails the test.
fn ends_in_failure(body: &[Stmt], semantics: &Semantics) -> bool {
    let Some(last) = body.last().filter(|_| !body.iter().any(|it| may_exit_early(it, semantics))) else { return false };
    match &last.kind {
        StmtKind::Raise(_) => true,
        StmtKind::Block(inner) => ends_in_failure(inner, semantics),
        StmtKind::Assert(test) => matches!(test.kind, ExprKind::Literal(Literal::Bool(false) | Literal::Int(0))),
        _ => is_call_to(last, &["fail"]),
    }
}
