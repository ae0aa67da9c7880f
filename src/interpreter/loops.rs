//! Unrolls loops over concrete iterables, and evaluates other loops once with a symbolic item.

use rustc_hash::FxHashSet;

use super::branches::Exit;
use super::semantics::{LoopVariableScope, MapIteration};
use super::symbolic_iteration::{SymbolicComprehension, match_counting_loop};
use super::{BindingMode, ControlFlowExits, Frame, Interpreter, Object, Value};
use crate::syntax::{Expr, ExprKind, ExprWalker, Literal, Operator, SequenceKind, Stmt};
use crate::trace::UnaccountedCause;
use crate::trace::term::{Term, TermKind};
use crate::trace::{EventKind, GuardKind, Intrinsic};

/// The maximum total iteration count for unrolling nested loops. A single loop over a literal table is always
/// unrolled.
const MAX_NESTED_ITERATIONS: usize = 2000;
const MAX_WHILE_ITERATIONS: usize = 128;
/// A loop over a longer string is not unrolled.
const MAX_UNROLLED_STRING_BYTES: usize = 128;

/// Runs one iteration, given the item and its index.
type LoopBody<'a> = &'a mut dyn FnMut(&mut Interpreter, Value, Value) -> ControlFlowExits;

impl Interpreter<'_> {
    /// Returns the items that iterating over `value` yields, if they are known.
    pub fn get_known_items(&mut self, value: &Value) -> Option<Vec<Value>> {
        self.mark_iterator_used(value);
        self.recorder.unconsumed_generator.take_if(|(items, _)| value.as_object() == Some(*items));
        let items: Vec<_> = match value {
            Value::Object(id) if self.heap.get_slot(*id).escaped_term.is_some() && self.is_empty_or_symbolic(*id) => {
                return None;
            }
            Value::Object(id) => match self.heap.get(*id) {
                Object::List(SequenceKind::Set, items) => {
                    let mut hashes = FxHashSet::default();
                    let is_new = |item: &&Value| {
                        item.as_term().is_none_or(|it| it.as_literal().is_none() || hashes.insert(it.hash))
                    };
                    items.iter().filter(is_new).cloned().collect()
                }
                Object::List(_, items) => items.clone(),
                Object::Record(entries) => match self.semantics.map_iteration {
                    MapIteration::Keys => entries.values().map(|(key, _)| key.clone().into()).collect(),
                    MapIteration::NotIterable => return None,
                },
                _ => self.get_field_values(*id)?,
            },
            Value::Term(term) => match &term.kind {
                TermKind::Literal(Literal::String(text)) if text.len() <= MAX_UNROLLED_STRING_BYTES => {
                    text.chars().map(|it| Value::from_string(it.to_string(), &term.range)).collect()
                }
                TermKind::List(SequenceKind::Tuple) => term.args.iter().cloned().map(Value::Term).collect(),
                _ => return None,
            },
            _ => return None,
        };
        self.consume_fuel(items.len());

        (!items.iter().any(Value::is_spread)).then_some(items)
    }

    /// Returns `true` unless object `id` is a nonempty list or record. Production code is assumed to populate an
    /// empty collection that escapes to it.
    pub(super) fn is_empty_or_symbolic(&self, id: super::HeapId) -> bool {
        match self.heap.get(id) {
            Object::List(_, items) => items.is_empty(),
            Object::Record(entries) => entries.is_empty(),
            _ => true,
        }
    }

    /// Calls `run_iteration` with each item of `items` and its index. Only `Return` and `BreakTo` exits propagate.
    pub fn iterate_items(&mut self, items: &Value, run_iteration: LoopBody) -> ControlFlowExits {
        self.run_iterations(items, run_iteration).remove_exits(is_break)
    }

    /// Like `iterate_items`, but also returns the `Break` exits.
    fn run_iterations(&mut self, items: &Value, run_iteration: LoopBody) -> ControlFlowExits {
        let (outer_iteration_count, range) = (self.unroll_factor, self.get_value_range(items));
        if let Some(known_items) = self.get_known_items(items).filter(|known_items| {
            outer_iteration_count == 1 || outer_iteration_count * known_items.len() <= MAX_NESTED_ITERATIONS
        }) {
            let initial_length = self.get_list_length(items);
            self.unroll_factor = self.unroll_factor.saturating_mul(known_items.len().max(1));
            let exits = self.unroll_loop(&known_items, 0, &mut |interpreter, item, index| {
                run_iteration(interpreter, item, Value::from_int(index, &range))
            });
            // A list that its own loop resizes yields other items than those that were unrolled.
            if initial_length.is_some() && self.get_list_length(items) != initial_length {
                let length = Value::from_int(self.get_list_length(items).unwrap_or(0), &range);
                self.record_unaccounted_value(UnaccountedCause::AssumedDeadBranch, "resized list".into(), &length);
            }
            self.unroll_factor = outer_iteration_count;
            return exits;
        }
        let items = self.reify_value(items);
        if let Some(SymbolicComprehension { loop_guard: for_each_guard, conditions, item }) =
            SymbolicComprehension::from_term(&items)
        {
            let indexed_collection = if conditions.is_empty() { for_each_guard.args[0].clone() } else { items };
            let index_value = Term::new_op(Intrinsic::LoopIndex, vec![indexed_collection], range.clone());
            let mut run = |interpreter: &mut Interpreter| {
                run_iteration(interpreter, item.clone().into(), index_value.clone().into())
            };
            let filter_condition =
                conditions.into_iter().reduce(|a, b| Term::new_op(Operator::And, vec![a, b], range.clone()));
            return self.run_symbolic_iteration(&for_each_guard, &mut |interpreter| match &filter_condition {
                Some(filter_condition) => {
                    interpreter.eval_branches(filter_condition, |it| run(it), |_| ()).0.with_guard(filter_condition)
                }
                None => run(interpreter),
            });
        }
        let (collection, item) = self.create_symbolic_item(&items, &range);
        let [for_each_guard, index_value] = [TermKind::from(GuardKind::ForEach), Intrinsic::LoopIndex.into()]
            .map(|op| Term::new_op(op, vec![collection.clone()], range.clone()));
        self.run_symbolic_iteration(&for_each_guard, &mut |interpreter| {
            run_iteration(interpreter, item.clone(), index_value.clone().into())
        })
    }

    fn get_list_length(&self, value: &Value) -> Option<usize> {
        if let Object::List(_, items) = self.heap.get(value.as_object()?) { Some(items.len()) } else { None }
    }

    fn unroll_loop(
        &mut self,
        items: &[Value],
        start_index: usize,
        run_iteration: &mut dyn FnMut(&mut Interpreter, Value, usize) -> ControlFlowExits,
    ) -> ControlFlowExits {
        for (index, item) in items.iter().enumerate().skip(start_index) {
            let exits = remove_continue_exits(run_iteration(self, item.clone(), index));
            if !exits.0.is_empty() || self.is_fuel_exhausted() {
                return self.continue_after(exits, |it| {
                    if it.is_fuel_exhausted() {
                        ControlFlowExits::default()
                    } else {
                        it.unroll_loop(items, index + 1, run_iteration)
                    }
                });
            }
        }
        ControlFlowExits::default()
    }

    /// Runs one iteration guarded by `condition`, and a second if the first changed state that may affect it.
    fn run_symbolic_iteration(
        &mut self,
        condition: &Term,
        run_iteration: &mut dyn FnMut(&mut Interpreter) -> ControlFlowExits,
    ) -> ControlFlowExits {
        let (replaced_literal_count, initial_join_count, start_index) =
            (self.replaced_literal_count, self.divergent_join_count, self.get_assertion_count());
        let first = remove_continue_exits(self.eval_branches(condition, |it| run_iteration(it), |_| ()).0);
        if let [(None, _)] = first.0[..] {
            self.record_event(
                Term::new_op(Intrinsic::SingleIteration, vec![condition.clone()], condition.range.clone()),
                EventKind::DiscardedCall,
            );
        }
        let (mut exits, end_time) = (first.with_guard(condition), self.advance_clock());
        let exit_guards = exits.0.iter().filter_map(|(exit_condition, _)| exit_condition.clone());
        let exit_guards: Vec<_> = exit_guards
            .map(|exit_condition| {
                Term::new_op(GuardKind::EarlyExit, vec![exit_condition.clone()], exit_condition.range.clone())
            })
            .collect();
        let is_accumulating = self.divergent_join_count != initial_join_count
            && exits.0.iter().all(|(_, exit)| !matches!(exit, Exit::Return(_)));
        for assertion in self.recorder.assertions.iter_mut().skip(start_index) {
            assertion.repeats_until = end_time;
            exit_guards.iter().for_each(|exit| assertion.add_guard(exit));
        }
        let (repeat_guard, assertion_indexes) = (
            Term::new_op(GuardKind::LaterIteration, vec![condition.clone()], condition.range.clone()),
            start_index..self.get_assertion_count(),
        );
        if self.replaced_literal_count != replaced_literal_count {
            exits.0.extend(
                remove_continue_exits(self.eval_branches(&repeat_guard, |it| run_iteration(it), |_| ()).0)
                    .with_guard(&repeat_guard)
                    .0,
            );
        } else if self.divergent_join_count != initial_join_count && !assertion_indexes.is_empty() {
            // This iteration only records the assertions that read loop-carried state.
            let checkpoint = self.heap.create_checkpoint();
            self.run_with_guard(&repeat_guard, |it| run_iteration(it));
            self.heap.undo_changes(checkpoint);
            self.remove_repeated_assertions(end_time, assertion_indexes);
        }
        // The exit condition determines what the loop has accumulated.
        exit_guards
            .into_iter()
            .filter(|_| is_accumulating)
            .for_each(|exit| drop(self.record_event(exit, EventKind::DiscardedCall)));
        exits
    }

    pub(super) fn eval_for_loop(
        &mut self,
        target: &Expr,
        items: &Expr,
        body: &[Stmt],
        else_body: &[Stmt],
        frame: &Frame,
    ) -> ControlFlowExits {
        let (items, range) = (self.eval_expression(items, frame), frame.resolve_span(target.span));
        let exits = self.run_iterations(&items, &mut |interpreter, item, _| {
            let run_iteration = |interpreter: &mut Interpreter, frame: &Frame| {
                interpreter.assign_target(target, item, BindingMode::Declaration, frame);
                interpreter.eval_block(body, frame)
            };
            match interpreter.semantics.loop_variable_scope {
                LoopVariableScope::Enclosing => run_iteration(interpreter, frame),
                LoopVariableScope::Iteration => interpreter.with_block_scope(frame, range.clone(), run_iteration),
            }
        });
        if else_body.is_empty() { exits } else { self.continue_after(exits, |it| it.eval_block(else_body, frame)) }
            .remove_exits(is_break)
    }

    /// Evaluates the iterations of a loop from the one at `start_index`.
    pub(super) fn eval_while_loop(
        &mut self,
        test: &Expr,
        body: &[Stmt],
        next: &[Stmt],
        start_index: usize,
        frame: &Frame,
    ) -> ControlFlowExits {
        if let Some((counter, items)) = match_counting_loop(test, next)
            && !is_assigned_in(counter, body)
            && let Some(items) = self.eval_counted_collection(counter, items, frame)
        {
            return self.iterate_items(&items, &mut |interpreter, _, index_value| {
                interpreter.with_block_scope(frame, frame.resolve_span(test.span), |interpreter, inner| {
                    interpreter.assign_target(counter, index_value, BindingMode::Declaration, inner);
                    interpreter.eval_block(body, inner)
                })
            });
        }
        let mut run_iteration = |interpreter: &mut Interpreter| {
            let exits = remove_continue_exits(interpreter.eval_block(body, frame));
            interpreter.continue_after(exits, |interpreter| interpreter.eval_block(next, frame))
        };
        let (outer_iteration_count, mut exits) = (self.unroll_factor, ControlFlowExits::default());
        let limit = MAX_WHILE_ITERATIONS.min(MAX_NESTED_ITERATIONS / outer_iteration_count);
        self.unroll_factor = self.unroll_factor.saturating_mul(16);
        for iteration_count in start_index..=limit {
            let value = self.eval_expression(test, frame);
            let has_literal_condition = value.as_term().is_some_and(|term| term.as_literal().is_some());
            match self.eval_truthiness(&value) {
                Ok(false) => break,
                Ok(true) if iteration_count < limit && (iteration_count < 2 || !has_literal_condition) => {
                    exits = remove_continue_exits(self.eval_block(body, frame));
                    // The later iterations run unless an exit is taken. In setup, such a loop is assumed to poll.
                    if !exits.0.is_empty() && !has_literal_condition && !self.is_setup {
                        self.unroll_factor = outer_iteration_count;
                        exits = self.continue_after(exits, |it| {
                            let next_flow = it.eval_block(next, frame);
                            it.continue_after(next_flow, |it| {
                                it.eval_while_loop(test, body, next, iteration_count + 1, frame)
                            })
                        });
                        break;
                    }
                    exits = self.continue_after(exits, |it| it.eval_block(next, frame))
                }
                _ => {
                    let condition =
                        Term::new_op(GuardKind::While, vec![self.reify_value(&value)], frame.resolve_span(test.span));
                    exits = self.run_symbolic_iteration(&condition, &mut run_iteration);
                    break;
                }
            }
            if !exits.0.is_empty() {
                if has_literal_condition {
                    let condition =
                        Term::new_op(GuardKind::While, vec![self.reify_value(&value)], frame.resolve_span(test.span));
                    exits = self.continue_after(exits, |interpreter| {
                        interpreter.run_symbolic_iteration(&condition, &mut run_iteration)
                    });
                }
                break;
            }
        }
        self.unroll_factor = outer_iteration_count;
        exits.remove_exits(is_break)
    }
}

fn remove_continue_exits(exits: ControlFlowExits) -> ControlFlowExits {
    exits.remove_exits(|exit| matches!(exit, Exit::Continue))
}

/// Returns `true` if `body` assigns to the variable `counter`.
fn is_assigned_in(counter: &Expr, body: &[Stmt]) -> bool {
    let ExprKind::Name(name) = &counter.kind else { return false };
    ExprWalker::from_body(body).any(|expr| match &expr.kind {
        ExprKind::Assign { target, mode: BindingMode::Assignment, .. } | ExprKind::Update { target, .. } => {
            target.is_name(name)
        }
        _ => false,
    })
}

fn is_break(exit: &Exit) -> bool {
    matches!(exit, Exit::Break)
}
