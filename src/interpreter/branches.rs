//! Evaluates both arms of a branch whose condition is symbolic, and merges their heap states.

use std::rc::Rc;

use super::heap::Slot;
use super::{Args, CoreKind, HeapId, Interpreter, Object, Reification, Value};
use crate::syntax::Operator;
use crate::trace::Intrinsic;
use crate::trace::term::Term;

#[derive(Clone)]
pub enum Exit {
    Return(Value),
    Break,
    Continue,
    /// Leaves the labeled block with a value.
    BreakTo(crate::syntax::Name, Value),
}

/// The early exits of a block. The first exit whose condition is true is taken; a `None` condition is always true.
#[derive(Clone, Default)]
pub struct ControlFlowExits(pub Vec<(Option<Term>, Exit)>);

impl ControlFlowExits {
    pub fn from_exit(exit: Exit) -> Self {
        Self(vec![(None, exit)])
    }

    pub fn always_exits(&self) -> bool {
        self.0.last().is_some_and(|(condition, _)| condition.is_none())
    }

    /// Returns the disjunction of the conditions of all conditional exits.
    pub(super) fn get_exit_condition(&self) -> Option<Term> {
        let disjoin = |a: Term, b: Term| Term::new_op(Operator::Or, vec![a.clone(), b], a.range.clone());
        self.0.iter().filter_map(|(condition, _)| condition.clone()).reduce(disjoin)
    }

    pub fn with_guard(mut self, outer: &Term) -> Self {
        for (condition, _) in &mut self.0 {
            let conjoin = |inner| Term::new_op(Operator::And, vec![outer.clone(), inner], outer.range.clone());
            *condition = Some(condition.take().map_or_else(|| outer.clone(), conjoin));
        }
        self
    }

    /// Removes the exits that satisfy `is_handled`, and guards later exits by the negation of their conditions.
    pub fn remove_exits(self, is_handled: impl Fn(&Exit) -> bool) -> Self {
        let mut remaining = Self::default();
        for (condition, exit) in self.0.into_iter().rev() {
            match condition {
                _ if !is_handled(&exit) => remaining.0.insert(0, (condition, exit)),
                Some(exit_condition) => remaining = remaining.with_guard(&exit_condition.negate()),
                None => remaining.0.clear(),
            }
        }
        remaining
    }

    pub fn from_branches(condition: &Term, then_branch: Self, else_branch: Self) -> Self {
        let else_branch =
            if then_branch.always_exits() { else_branch } else { else_branch.with_guard(&condition.negate()) };
        let mut exits = then_branch.with_guard(condition);
        exits.0.extend(else_branch.0);
        exits
    }
}

/// Creates a value that is `a` if `condition` is true and otherwise `b`, without reifying either.
pub fn create_conditional_value(condition: &Term, a: Value, b: Value) -> Value {
    Value::new_framework_value(
        CoreKind::Conditional,
        "",
        Args::from_positional([condition.clone().into(), a, b]),
        &condition.range,
    )
}

impl Interpreter<'_> {
    /// Runs `rest` under the condition that no exit in `exits` was taken.
    pub fn continue_after(
        &mut self,
        mut exits: ControlFlowExits,
        rest: impl FnOnce(&mut Self) -> ControlFlowExits,
    ) -> ControlFlowExits {
        if exits.always_exits() {
            return exits;
        }
        let rest_exits = match exits.get_exit_condition() {
            Some(exit_condition) => self.eval_branches(&exit_condition, |_| (), rest).1,
            None => rest(self),
        };
        exits.0.extend(rest_exits.0);
        exits
    }

    /// Runs one arm guarded by `condition` and the other by its negation, then merges their heap changes.
    pub fn eval_branches<A, B>(
        &mut self,
        condition: &Term,
        then_branch: impl FnOnce(&mut Self) -> A,
        else_branch: impl FnOnce(&mut Self) -> B,
    ) -> (A, B) {
        // Nested branches cost more than their statements and consume stack space.
        self.consume_fuel(4 * self.get_guard_depth());
        let checkpoint = self.heap.create_checkpoint();
        let first = self.run_with_guard(condition, then_branch);
        let mut after_first = self.heap.undo_changes(checkpoint);
        let checkpoint = self.heap.create_checkpoint();
        let second = self.run_with_guard(&condition.negate(), else_branch);
        let after_second = self.heap.undo_changes(checkpoint);
        let mut changed: Vec<_> =
            after_second.into_iter().map(|(id, slot)| (id, after_first.shift_remove(&id), Some(slot))).collect();
        changed.extend(after_first.into_iter().map(|(id, slot)| (id, Some(slot), None)));
        for (id, a, b) in changed {
            let [a, b] = [a, b].map(|slot| slot.unwrap_or_else(|| self.heap.get_slot(id).clone()));
            self.merge_slots(id, condition, &a, &b);
        }
        (first, second)
    }

    fn merge_slots(&mut self, id: HeapId, condition: &Term, a: &Slot, b: &Slot) {
        self.divergent_join_count += u32::from(!Rc::ptr_eq(&a.object, &b.object));
        let object = match (&*a.object, &*b.object) {
            _ if Rc::ptr_eq(&a.object, &b.object) => a.object.clone(),
            (Object::Scope(first), Object::Scope(second)) => {
                self.consume_fuel(first.bindings.len() / 8);
                let mut scope = second.clone();
                for name in
                    first.bindings.keys().chain(second.bindings.keys().filter(|it| !first.bindings.contains_key(*it)))
                {
                    let merged = match (first.bindings.get(name), second.bindings.get(name)) {
                        (Some(a), Some(b)) if a.is_identical(b) => continue,
                        (a, b) if let Some(unset) = self.dialect.get_unset_value(name, &condition.range) => {
                            let [a, b] = [a, b].map(|arm| arm.cloned().unwrap_or_else(|| unset.clone().into()));
                            create_conditional_value(condition, a, b)
                        }
                        (a @ None, b) | (a, b @ None) if let Some(declared) = self.resolve_declaration(id, name) => {
                            let [a, b] = [a, b].map(|arm| arm.unwrap_or(&declared).clone());
                            self.merge_values(condition, a, b)
                        }
                        (Some(a), Some(b)) => self.merge_values(condition, a.clone(), b.clone()),
                        (Some(a), None) => a.clone(),
                        (None, _) => continue,
                    };
                    scope.bindings.insert(name.clone(), merged);
                }
                Rc::new(Object::Scope(scope))
            }
            (Object::Record(first), Object::Record(second)) if first.keys().eq(second.keys()) => {
                let mut entries = first.clone();
                for ((_, value), (_, other)) in entries.values_mut().zip(second.values()) {
                    *value = self.merge_values(condition, value.clone(), other.clone());
                }
                Rc::new(Object::Record(entries))
            }
            (first, second) => {
                let arms =
                    [first, second].map(|object| self.reify_contents(object, &a.range, Reification::ReadOnly).into());
                let [first, second] = arms;
                let merged = self.merge_values(condition, first, second);
                Rc::new(Object::Symbolic(self.reify_value(&merged)))
            }
        };
        let slot = self.heap.get_slot_mut(id);
        slot.object = object;
        slot.escaped_term = a.escaped_term.clone().or_else(|| b.escaped_term.clone());
    }

    /// Returns the value that is `a` if `condition` is true and otherwise `b`.
    pub fn merge_values(&mut self, condition: &Term, a: Value, b: Value) -> Value {
        if a.is_identical(&b) {
            return a;
        }
        if let Some([inner]) = condition.match_operator(Operator::Not) {
            return self.merge_values(inner, b, a);
        }
        let range = &condition.range;
        let is_callable = |value: &Value| match value {
            Value::Function(_) | Value::Native(_) | Value::Framework(_) => true,
            Value::Term(term) => term.as_qualified_name().is_some(),
            Value::Object(_) => false,
        };
        if is_callable(&a) && is_callable(&b) {
            return create_conditional_value(condition, a, b);
        }
        let (a, b) = (self.reify_value(&a), self.reify_value(&b));
        Term::new_op(Intrinsic::Conditional, vec![condition.clone(), a, b], range.clone()).into()
    }

    /// Evaluates the arm that `condition` selects. If `condition` is symbolic, evaluates both and merges the results.
    pub fn eval_conditional(
        &mut self,
        condition: &Value,
        then_branch: impl FnOnce(&mut Self) -> Value,
        else_branch: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match self.eval_truthiness(condition) {
            Ok(true) => then_branch(self),
            Ok(false) => else_branch(self),
            Err(condition) => {
                let (a, b) = self.eval_branches(&condition, then_branch, else_branch);
                self.merge_values(&condition, a, b)
            }
        }
    }
}
