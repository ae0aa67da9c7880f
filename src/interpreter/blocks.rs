//! Evaluates labeled blocks, and exits from inside an expression, as in `let a = if b { return } else { 1 };`.

use super::branches::Exit;
use super::{ControlFlowExits, Frame, Interpreter, Value};
use crate::syntax::{Literal, Name, Stmt};
use crate::trace::term::{SourceRange, Term};

/// The exits that the block expressions of the running statement have taken.
#[derive(Default)]
pub(super) struct ExpressionExits {
    exits: ControlFlowExits,
    /// The number of guards that were active when the statement started.
    guard_depth: usize,
}

impl Interpreter<'_> {
    /// Calls `eval_statement`. The exits that its expressions take precede those that it returns.
    pub(super) fn collect_expression_exits(
        &mut self,
        eval_statement: impl FnOnce(&mut Self) -> ControlFlowExits,
    ) -> ControlFlowExits {
        let guard_depth = self.get_guard_depth();
        let own = ExpressionExits { exits: ControlFlowExits::default(), guard_depth };
        let outer = std::mem::replace(&mut self.expression_exits, own);
        let statement_exits = eval_statement(self);
        let mut exits = std::mem::replace(&mut self.expression_exits, outer).exits;
        if exits.0.is_empty() {
            return statement_exits;
        }
        self.recorder.get_guards_mut().truncate(guard_depth);
        if !exits.always_exits() {
            exits.0.extend(statement_exits.0);
        }
        exits
    }

    /// Runs `body` and returns the value of the `BreakTo` that leaves `label`, or null if none does.
    pub(super) fn eval_labeled_block(
        &mut self,
        label: &Name,
        body: &[Stmt],
        frame: &Frame,
        range: &SourceRange,
    ) -> Value {
        let exits = self.eval_block(body, frame);
        let is_own = |exit: &Exit| matches!(exit, Exit::BreakTo(target, _) if target == label);
        let mut result = (!exits.always_exits()).then(|| self.create_null(range));
        for (condition, exit) in exits.0.iter().rev().filter(|(_, exit)| is_own(exit)) {
            let Exit::BreakTo(_, value) = exit else { continue };
            result = Some(match (condition, result) {
                (Some(condition), Some(other)) => self.merge_values(condition, value.clone(), other),
                _ => value.clone(),
            });
        }
        self.defer_exits(exits.remove_exits(is_own), range);
        result.unwrap_or_else(|| self.create_null(range))
    }

    /// Stores `exits` until the running statement ends, and guards the rest of that statement by their negation.
    fn defer_exits(&mut self, exits: ControlFlowExits, range: &SourceRange) {
        let exit_condition = match exits.get_exit_condition() {
            _ if exits.always_exits() => Term::new_literal(Literal::Bool(true), range.clone()),
            Some(condition) => condition,
            None => return,
        };
        if !self.expression_exits.exits.always_exits() {
            let inner_guards = self.recorder.guards.iter().skip(self.expression_exits.guard_depth);
            self.expression_exits.exits.0.extend(inner_guards.rfold(exits, ControlFlowExits::with_guard).0);
        }
        self.recorder.get_guards_mut().push(exit_condition.negate());
    }
}
