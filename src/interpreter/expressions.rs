//! Evaluates expressions.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::operators::create_spread;
use super::semantics::DefaultArgumentTiming;
use super::{Args, BindingMode, Closure, Frame, Interpreter, ScopeKind, Value};
use crate::syntax::{Expr, ExprKind, Function, Literal, Name, Operator, SequenceKind, Stmt};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{EventKind, Intrinsic, ReportedEdit};

/// Returns `true` if `new callee(...)` creates a wrapper object instead of a primitive.
fn is_primitive_wrapper(callee: &Expr) -> bool {
    matches!(&callee.kind, ExprKind::Name(name) if ["String", "Number", "Boolean"].contains(&name.as_str()))
}

impl Interpreter<'_> {
    pub fn eval_expression(&mut self, expr: &Expr, frame: &Frame) -> Value {
        let range = || frame.resolve_span(expr.span);
        self.consume_fuel(1);
        if self.is_fuel_exhausted() {
            return self.create_null(&range());
        }
        match &expr.kind {
            ExprKind::Literal(literal) => Term::new_literal(literal.clone(), range()).into(),
            ExprKind::Name(name) => match self.lookup_variable(name, frame, range) {
                // Report a difference at the use of the name rather than at its import.
                Value::Term(term)
                    if term.as_qualified_name().is_some() && term.range.text().contains(name.as_str()) =>
                {
                    term.with_range(range()).into()
                }
                value => {
                    self.record_earlier_iterator_uses(&value, name, &range());
                    self.resolve_used_iterator(value)
                }
            },
            ExprKind::Member(object, name) => {
                let object = self.eval_expression(object, frame);
                let member = self.get_member(&object, name, &range());
                self.resolve_used_iterator(member)
            }
            ExprKind::Index(object, key) => {
                let (object, key) = (self.eval_expression(object, frame), self.eval_expression(key, frame));
                self.eval_index(&object, &key, &range())
            }
            ExprKind::Call { callee, args, is_new: true } if is_primitive_wrapper(callee) => {
                let inner = self.eval_call(callee, args, frame, &range());
                Term::new_op(Intrinsic::Boxed, vec![self.reify_value(&inner)], range()).into()
            }
            ExprKind::Call { callee, args, is_new } => {
                let result = self.eval_call(callee, args, frame, &range());
                // Calling a class without `new` always throws, so removing `new` would satisfy an expected exception.
                if *is_new && self.recorder.try_depth > 0 && result.as_term().is_some_and(|it| self.is_project_call(it))
                {
                    self.record_modifier("new", ReportedEdit::Removal, &result, &range());
                }
                result
            }
            ExprKind::Op(op, operands) => self.eval_operator(op, operands, frame, &range()),
            ExprKind::And(left, right) => self.eval_logical_operator(Operator::And, left, right, frame, &range()),
            ExprKind::Or(left, right) => self.eval_logical_operator(Operator::Or, left, right, frame, &range()),
            ExprKind::Conditional(parts) => {
                let condition = self.eval_expression(&parts[0], frame);
                let value = match self.eval_operand_truthiness(&condition, &frame.resolve_span(parts[0].span)) {
                    Ok(is_true) => self.eval_expression(&parts[if is_true { 1 } else { 2 }], frame),
                    Err(condition) => {
                        let (a, b) = self.eval_branches(
                            &condition,
                            |it| it.eval_expression(&parts[1], frame),
                            |it| it.eval_expression(&parts[2], frame),
                        );
                        self.merge_values(&condition, a, b)
                    }
                };
                match value {
                    Value::Term(merged) if merged.is_op(Intrinsic::Conditional) => merged.with_range(range()).into(),
                    value => value,
                }
            }
            ExprKind::List(sequence_kind, items) => {
                let mut items = self.eval_arguments(items, frame).positional;
                if *sequence_kind == SequenceKind::Set {
                    let mut hashes = FxHashSet::default();
                    items.retain(|item| {
                        item.as_term().is_none_or(|it| it.as_literal().is_none() || hashes.insert(it.hash))
                    });
                }
                self.create_list(*sequence_kind, items, &range())
            }
            ExprKind::Record(items) => self.eval_record(items, frame, &range()),
            ExprKind::Pair(key, value) => {
                let pair = vec![self.eval_expression(key, frame), self.eval_expression(value, frame)];
                self.create_list(SequenceKind::Tuple, pair, &range())
            }
            ExprKind::Keyword(_, inner)
            | ExprKind::Spread(inner)
            | ExprKind::SpreadKeys(inner)
            | ExprKind::Default(inner, _) => self.eval_expression(inner, frame),
            ExprKind::Template(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.eval_expression(part, frame)).collect();
                self.concatenate_strings(&parts, &range())
            }
            ExprKind::Function(function) => self.eval_function_definition(function, frame),
            ExprKind::Class(class) => self.eval_class(class, frame),
            ExprKind::Assign { target, value, mode } => {
                let value = self.eval_assigned_value(target, value, frame);
                self.assign_target(target, value.clone(), *mode, frame);
                value
            }
            ExprKind::Update { target, op, value } => {
                self.eval_augmented_assignment(target, op, value, frame, &range())
            }
            ExprKind::Await(inner) => {
                let value = self.eval_expression(inner, frame);
                self.await_value(value)
            }
            ExprKind::Yield(inner) => self.eval_yield(inner, frame, &range()),
            ExprKind::Import(specifier) => self.import_module(specifier, &range()),
            ExprKind::Comprehension { sequence_kind, body } => {
                self.eval_comprehension(*sequence_kind, body, frame, &range())
            }
            ExprKind::Block { label, body } => self.eval_labeled_block(label, body, frame, &range()),
            ExprKind::StructLiteral(struct_type, fields) => {
                let (struct_type, fields) =
                    (self.eval_expression(struct_type, frame), self.eval_arguments(fields, frame));
                self.construct_struct(&struct_type, fields, &range())
            }
            ExprKind::Copy(inner) => {
                let value = self.eval_expression(inner, frame);
                self.copy_value(&value)
            }
            ExprKind::Cast(inner, target) => {
                let value = self.eval_expression(inner, frame);
                self.cast_value(&value, target, &range())
            }
            ExprKind::Attribute(name, args) => {
                Value::new_framework_value(super::CoreKind::Attribute, name, self.eval_arguments(args, frame), &range())
            }
            ExprKind::Opaque { token_hash, names } => self.eval_unparsed_code(*token_hash, names, frame, &range()),
        }
    }

    /// Returns the language's value for a missing result, such as `None` or `undefined`.
    pub fn create_null(&self, range: &SourceRange) -> Value {
        Value::from_literal(self.semantics.null_literal.clone(), range)
    }

    fn eval_call(&mut self, callee: &Expr, args: &[Expr], frame: &Frame, range: &SourceRange) -> Value {
        let (receiver, method) = match &callee.kind {
            ExprKind::Member(object, name) => (self.eval_expression(object, frame), Some(name)),
            _ => (self.eval_expression(callee, frame), None),
        };
        let start_time = self.get_timestamp();
        let args = match args {
            // A tag function receives the string segments and then the interpolated values.
            [Expr { kind: ExprKind::Template(parts), span }]
                if !frame.resolve_span(callee.span).has_parenthesis_before(&frame.resolve_span(*span)) =>
            {
                let (strings, values) = (parts.iter().step_by(2), parts.iter().skip(1).step_by(2));
                let strings = strings.map(|part| self.eval_expression(part, frame)).collect();
                let mut args = Args::from_positional([self.create_list(SequenceKind::Tuple, strings, range)]);
                args.positional.extend(values.map(|part| self.eval_expression(part, frame)));
                args
            }
            _ => self.eval_arguments(args, frame),
        };
        let result = match method {
            Some(name) => self.call_method(&receiver, name, args, &frame.resolve_span(callee.span), range),
            None => {
                let result = self.call_value(&receiver, args, range);
                self.track_unbound_call(&receiver, &result);
                result
            }
        };
        if result.as_term().is_some_and(|term| term.is_op(Intrinsic::LoggingResult)) {
            self.retain_mutating_calls(start_time);
        }
        result
    }

    fn eval_arguments(&mut self, exprs: &[Expr], frame: &Frame) -> Args {
        let mut args = Args::default();
        for expr in exprs {
            let value = self.eval_expression(expr, frame);
            match &expr.kind {
                ExprKind::Keyword(name, _) => args.named.push((name.clone(), value)),
                ExprKind::Spread(_) => match self.get_known_items(&value) {
                    Some(items) => args.positional.extend(items),
                    None => args.positional.push(
                        create_spread(&self.reify_value(&value)).with_range(frame.resolve_span(expr.span)).into(),
                    ),
                },
                ExprKind::SpreadKeys(_) => {
                    let to_keyword_argument = |(key, value): (Term, Value)| Some((key.as_string()?.clone(), value));
                    let keyword_args: Option<Vec<_>> = self
                        .get_known_entries(&value)
                        .and_then(|entries| entries.into_iter().map(to_keyword_argument).collect());
                    for (name, value) in keyword_args.unwrap_or_else(|| vec![("**".into(), value)]) {
                        // A call has at most one symbolic `**` argument, which is the union of all of them.
                        let index = args.named.iter().position(|(other, _)| other == "**" && *other == name);
                        let value = match index.map(|index| args.named.remove(index).1) {
                            Some(earlier) => {
                                self.apply_operator(Operator::BitOr, &[earlier, value], &frame.resolve_span(expr.span))
                            }
                            None => value,
                        };
                        args.named.push((name, value));
                    }
                }
                _ => args.positional.push(value),
            }
        }
        args
    }

    fn eval_record(&mut self, items: &[Expr], frame: &Frame, range: &SourceRange) -> Value {
        let mut entries = Vec::new();
        for item in items {
            if let ExprKind::Pair(key, value) = &item.kind {
                let key = self.eval_expression(key, frame);
                let (key, value) = (self.reify_value(&key), self.eval_expression(value, frame));
                // A key such as `Symbol.iterator` names a method that the runtime calls implicitly.
                if let Some(symbol) = key.as_qualified_name().filter(|_| value.as_function().is_some()) {
                    self.record_implicit_value(symbol, &value);
                }
                entries.push((key, value));
            } else {
                let value = self.eval_expression(item, frame);
                self.spread_entries(&mut entries, &value);
            }
        }
        self.normalize_numeric_keys(&mut entries);
        self.create_record(entries, range)
    }

    fn eval_operator(&mut self, op: &Operator, operands: &[Expr], frame: &Frame, range: &SourceRange) -> Value {
        match (op, operands) {
            (Operator::Delete, _) => {
                for target in operands {
                    let (object, key) = match &target.kind {
                        ExprKind::Member(object, name) => {
                            (self.eval_expression(object, frame), Value::from_string(name.clone(), range))
                        }
                        ExprKind::Index(object, key) => {
                            (self.eval_expression(object, frame), self.eval_expression(key, frame))
                        }
                        ExprKind::Name(_) => {
                            self.assign_target(
                                target,
                                Value::from_literal(Literal::Undefined, range),
                                BindingMode::Assignment,
                                frame,
                            );
                            continue;
                        }
                        _ => continue,
                    };
                    self.delete_item(&object, &key, range);
                }
                self.create_null(range)
            }
            (Operator::OptionalReceiver | Operator::OptionalCall, [operand]) => {
                let value = self.eval_expression(operand, frame);
                let term = value
                    .as_term()
                    .and_then(|it| if *op == Operator::OptionalCall { it.get_callee() } else { Some(it) });
                // `?.` on a callback's parameter, as in `done?.()`, is not recorded: it hides no missing result.
                let term = term.filter(|it| !it.get_root().is_op(Intrinsic::Parameter) && it.as_literal().is_none());
                self.recorder.optional_accesses.extend(term.map(|it| (it.clone(), frame.resolve_span(operand.span))));
                value
            }
            (Operator::UnreadResult, [operand]) => {
                let value = self.eval_expression(operand, frame);
                self.discard_unread_result(&value);
                value
            }
            (Operator::WithMessage, [condition, message]) => {
                self.eval_failure_message(message, frame);
                self.eval_expression(condition, frame)
            }
            (Operator::Coalesce, [left, right]) => match self.eval_expression(left, frame) {
                left if left.is_nullish() => self.eval_expression(right, frame),
                Value::Term(left) if left.as_literal().is_none() => {
                    let start_index = self.get_assertion_count();
                    let right = self.eval_expression(right, frame);
                    let nullish_guard = Term::new_op(Operator::Coalesce, vec![left.clone()], range.clone());
                    self.guard_assertions(start_index, &nullish_guard);
                    Term::new_op(Operator::Coalesce, vec![left, self.reify_value(&right)], range.clone()).into()
                }
                left => left,
            },
            _ => {
                let operands: Vec<_> = operands.iter().map(|operand| self.eval_expression(operand, frame)).collect();
                self.apply_operator(op.clone(), &operands, range)
            }
        }
    }

    fn eval_logical_operator(
        &mut self,
        op: Operator,
        left: &Expr,
        right: &Expr,
        frame: &Frame,
        range: &SourceRange,
    ) -> Value {
        let (left_range, left) = (frame.resolve_span(left.span), self.eval_expression(left, frame));
        match self.eval_operand_truthiness(&left, &left_range) {
            Ok(is_true) if is_true == (op == Operator::Or) => left,
            Ok(_) => self.eval_expression(right, frame),
            Err(condition) => {
                let (assertion_count, start_time) = (self.recorder.assertions.len(), self.get_timestamp());
                let outer_guards = self.get_active_guards();
                let right_guard = if op == Operator::And { condition.clone() } else { condition.negate() };
                let right = self.eval_branches(&right_guard, |it| it.eval_expression(right, frame), |_| ()).0;
                // `assert a and b` makes the same calls as two assertions do.
                if self.recorder.assertions.len() == assertion_count {
                    let new_events =
                        self.recorder.events.iter_mut().rev().take_while(|event| event.term.time > start_time);
                    new_events
                        .filter(|event| event.kind == EventKind::Call)
                        .for_each(|event| event.guards = outer_guards.clone());
                }
                let right = self.reify_value(&right);
                // For a callback that may be missing, `f && f()` is `f?.()`.
                let is_optional_call = op == Operator::And
                    && condition.is_op(Intrinsic::Parameter)
                    && right.get_callee().is_some_and(|it| it.hash == condition.hash);
                if is_optional_call { right } else { Term::new_op(op, vec![condition, right], range.clone()) }.into()
            }
        }
    }

    fn eval_augmented_assignment(
        &mut self,
        target: &Expr,
        op: &Operator,
        value: &Expr,
        frame: &Frame,
        range: &SourceRange,
    ) -> Value {
        let (old_value, value) = (self.eval_expression(target, frame), self.eval_expression(value, frame));
        let method =
            self.semantics.in_place_operators.iter().find(|(operator, _)| operator == op).map(|(_, method)| *method);
        if let Some(method) = method.filter(|_| self.is_mutable_collection(&old_value)) {
            self.call_method(&old_value, &method.into(), Args::from_positional([value]), range, range);
            return old_value;
        }
        let new_value = self.apply_operator(op.clone(), &[old_value, value], range);
        self.assign_target(target, new_value.clone(), BindingMode::Assignment, frame);
        new_value
    }

    fn eval_function_definition(&mut self, function: &Arc<Function>, frame: &Frame) -> Value {
        let decorators: Vec<_> = function.decorators.iter().map(|it| self.eval_expression(it, frame)).collect();
        let mut defaults = Vec::new();
        if self.semantics.default_argument_timing == DefaultArgumentTiming::Definition {
            defaults.extend(
                function.params.iter().map(|param| param.default.as_ref().map(|it| self.eval_expression(it, frame))),
            );
        }
        // The names of a class body are not in scope in its methods.
        let class = self.heap.get_scope(frame.scope).filter(|scope| matches!(scope.kind, ScopeKind::Class(_)));
        let (scope, owner) =
            class.and_then(|it| it.parent).map_or((frame.scope, None), |outer| (outer, Some(frame.scope)));
        let (function, guards) = (function.clone(), self.get_active_guards());
        let closure = Closure {
            function,
            frame: frame.with_scope(scope),
            this: None,
            owner,
            defaults,
            decorators: Vec::new(),
            guards,
        };
        let range = closure.get_range();
        self.apply_decorators(closure.into(), decorators, &range)
    }

    fn eval_yield(&mut self, inner: &Expr, frame: &Frame, range: &SourceRange) -> Value {
        let value = self.eval_expression(inner, frame);
        if self.yield_handlers.is_empty() {
            return value;
        }
        match inner.kind {
            ExprKind::Spread(_) => self.yield_all_items(&value, range),
            _ => self.yield_item(value.clone(), range),
        }
        // In a generator-based coroutine, `yield` is equivalent to `await`.
        self.await_if_promise(value)
    }

    fn yield_item(&mut self, item: Value, range: &SourceRange) {
        if let Some(handler) = self.yield_handlers.pop() {
            self.call_value(&handler, Args::from_positional([item]), range);
            self.yield_handlers.push(handler);
        }
    }

    pub fn yield_all_items(&mut self, items: &Value, range: &SourceRange) {
        self.iterate_items(items, &mut |interpreter, item, _| {
            interpreter.yield_item(item, range);
            super::ControlFlowExits::default()
        });
    }

    /// Collects the items that `produce` yields into a sequence, or into a record if `sequence_kind` is `None`.
    pub fn collect_yields(
        &mut self,
        sequence_kind: Option<SequenceKind>,
        range: &SourceRange,
        produce: impl FnOnce(&mut Self),
    ) -> Value {
        let result = match sequence_kind {
            Some(sequence_kind) => self.create_list(sequence_kind, Vec::new(), range),
            None => self.create_record(Vec::new(), range),
        };
        let target = result.clone();
        self.yield_handlers.push(Value::from_native(move |interpreter, args, range| {
            for item in args.positional {
                match (sequence_kind, interpreter.get_known_items(&item).as_deref()) {
                    (None, Some([key, value])) => interpreter.set_item(&target, key, value.clone(), range),
                    _ => interpreter.append_item(&target, item),
                }
            }
            interpreter.create_null(range)
        }));
        produce(self);
        self.yield_handlers.pop();
        result
    }

    fn eval_comprehension(
        &mut self,
        sequence_kind: Option<SequenceKind>,
        body: &[Stmt],
        frame: &Frame,
        range: &SourceRange,
    ) -> Value {
        let start_time = self.get_timestamp();
        let items = self.collect_yields(sequence_kind, range, |it| {
            drop(it.with_block_scope(frame, range.clone(), |interpreter, inner| interpreter.eval_block(body, inner)))
        });
        // A comprehension in parentheses is a generator expression.
        if range.text().starts_with('(') {
            return self.convert_to_lazy_iterator(items, start_time);
        }
        items
    }

    /// Unparsed code may have any effect, so inside a test it is recorded both as an assertion and as a patch.
    fn eval_unparsed_code(&mut self, token_hash: u128, names: &[Name], frame: &Frame, range: &SourceRange) -> Value {
        let mut parts = vec![Term::new_digest(token_hash, range.clone())];
        for name in names {
            let value = self.lookup_variable(name, frame, || range.clone());
            parts.push(self.escape_value(&value));
        }
        let mut term = Term::new_op(Intrinsic::UnparsedCode, parts, range.clone());
        if self.get_timestamp() >= super::recorder::TEST_START_TIME {
            term = self.record_event(term, EventKind::Patch);
            self.record_assertion(&term, range);
        }
        self.unparsed_code.push((term.clone(), names.to_vec()));
        term.into()
    }
}
