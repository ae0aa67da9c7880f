//! Evaluates handlers that catch any exception and assert on it.
//!
//! In `try { f(); throw new Error("no error") } catch (error) { ... }`, the handler also catches the sentinel:
//! the error that the test throws to signal that `f` did not.

use regex_lite::RegexBuilder;

use super::{Args, BindingMode, ControlFlowExits, Frame, Interpreter, Value};
use crate::syntax::{ExprKind, Handler, Literal, Stmt, StmtKind};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{GuardKind, Intrinsic};

/// What assertion libraries put in the name and the default message of a failure.
const DEFAULT_MESSAGES: [&str; 4] = ["AssertionError", "Failed", "expect.fail()", "assert.fail()"];

/// Returns the error term of `throwing_call` and the condition that a catch-all handler receives it.
fn create_catch_terms(throwing_call: Term, range: &SourceRange) -> (Term, Term) {
    let error = Term::new_op(Intrinsic::ThrownError, vec![throwing_call], range.clone());
    (
        error.clone(),
        Term::new_op(GuardKind::ExceptionCaught, vec![Term::new_string("any", range.clone()), error], range.clone()),
    )
}

/// Returns `true` if `assertion` expects an error class or value that the sentinel error lacks. `messages` are the
/// strings that its message may contain, or `None` if they are unknown.
fn rejects_sentinel_error(assertion: &Term, messages: Option<&[String]>) -> bool {
    let is_field_assertion =
        assertion.args.iter().any(|it| it.contains_objects && it.get_last_segment().is_some_and(|it| it != "message"));
    let messages = if is_field_assertion { Some(&[][..]) } else { messages };
    let is_never_matched =
        |matches: &dyn Fn(&str) -> bool| messages.is_some_and(|all| !all.iter().any(|it| matches(it)));
    let is_distinguishing = |expected: &Term| match expected.as_literal() {
        Some(Literal::String(text)) => is_never_matched(&|message| message.contains(text.as_str())),
        Some(Literal::Other("regex", literal)) => {
            let pattern = literal.rsplit_once('/').map_or(literal.as_str(), |(pattern, _)| pattern);
            let regex = RegexBuilder::new(pattern).case_insensitive(true).build();
            regex.is_ok_and(|regex| !regex.is_match("") && is_never_matched(&|message| regex.is_match(message)))
        }
        Some(Literal::Int(_)) => true,
        _ => {
            expected.as_qualified_name().is_some()
                && !matches!(expected.get_last_segment(), Some("Error" | "AssertionError" | "Object"))
        }
    };
    let is_error = |part: &Term| part.is_op(Intrinsic::ThrownError);
    let expected = match (assertion.match_operator(Intrinsic::Raises), &assertion.args[..]) {
        (Some([_, expected @ ..]), _) => expected,
        (_, [subject, expected @ ..]) if subject.contains_term(is_error) => expected,
        (_, [expected, subject]) if subject.contains_term(is_error) => std::slice::from_ref(expected),
        _ => &[],
    };
    expected.iter().any(|it| !it.contains_objects && it.contains_term(is_distinguishing))
}

impl Interpreter<'_> {
    /// Evaluates a `try` block that throws `sentinel` if `steps` do not throw, so that `handler` catches either
    /// error. The handler's assertions count as unconditional if the sentinel would fail one of them.
    pub(super) fn eval_catch_all_handler(
        &mut self,
        steps: &[Stmt],
        sentinel: &Stmt,
        handler: &Handler,
        frame: &Frame,
        range: &SourceRange,
    ) -> ControlFlowExits {
        let any_type = Term::new_string("any", range.clone());
        let (exits, throwing_call) =
            self.run_expecting_exception(Some(&any_type), range, |interpreter| interpreter.eval_block(steps, frame));
        let (start_index, guard_count) = (self.get_assertion_count(), self.get_active_guards().len());
        let (error, caught) = create_catch_terms(throwing_call, range);
        handler
            .target
            .iter()
            .for_each(|target| self.assign_target(target, error.clone().into(), BindingMode::Declaration, frame));
        let exits =
            self.continue_after(exits, |it| it.run_with_guard(&caught, |it| it.eval_block(&handler.body, frame)));
        let (messages, sentinel) = (self.list_sentinel_messages(sentinel, frame), frame.resolve_span(sentinel.span));
        let assertions = self.recorder.assertions.get(start_index..).unwrap_or_default();
        if !assertions.iter().any(|assertion| {
            assertion.guards.len() == guard_count + 1 && rejects_sentinel_error(&assertion.term, messages.as_deref())
        }) {
            self.guard_assertions(start_index, &Term::new_op(GuardKind::SentinelErrorAccepted, Vec::new(), sentinel));
        }
        self.remove_guard(start_index, &caught);
        exits
    }

    /// Returns the messages that the error of the statement `sentinel` may have, or `None` if one is not constant.
    fn list_sentinel_messages(&mut self, sentinel: &Stmt, frame: &Frame) -> Option<Vec<String>> {
        let arguments = match &sentinel.kind {
            StmtKind::Raise(Some(error)) if let ExprKind::Call { args, .. } = &error.kind => &args[..],
            StmtKind::Raise(error) => error.as_slice(),
            _ => sentinel.as_call().map_or(&[][..], |(_, args)| args),
        };
        let mut messages = DEFAULT_MESSAGES.map(String::from).to_vec();
        for argument in arguments {
            let (value, _) = self.run_detached(|interpreter| interpreter.eval_expression(argument, frame));
            let Literal::String(message) = value.as_term()?.as_literal()? else { continue };
            messages.extend([message.to_string(), format!("Error: {message}")]);
        }
        Some(messages)
    }

    /// Evaluates the equivalent of `try { await call } catch (error) { handler(error) }`.
    pub fn eval_catch_callback(&mut self, handler: &Value, call: Value, range: &SourceRange) -> Value {
        let term = self.reify_value(&call);
        if let Some(event) = self.find_event_mut(&term) {
            event.add_guard(&Term::new_op(
                GuardKind::ExceptionSuppressed,
                vec![Term::new_string("any", range.clone())],
                range.clone(),
            ));
        }
        let (error, caught) = create_catch_terms(term, range);
        self.eval_conditional(
            &caught.into(),
            |it| it.call_value(handler, Args::from_positional([error.into()]), range),
            |_| call,
        )
    }
}
