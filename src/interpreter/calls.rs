//! Inlines calls of functions defined in test code.

use super::branches::Exit;
use super::semantics::{AsyncResults, CollectionMembers, ReceiverBinding, SuperCall};
use super::{
    Args, Closure, ControlFlowExits, CoreKind, Interpreter, IteratorState, LibraryCall, Object, Reification, ScopeKind,
    Value,
};
use crate::syntax::{Name, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{EventKind, Intrinsic};

/// Fixtures are evaluated as nested calls, so real tests reach a large depth.
const MAX_CALL_DEPTH: usize = 300;
const MAX_RECURSION: usize = 24;
/// The limit for recursion under a symbolic condition, whose termination cannot be determined.
const MAX_GUARDED_RECURSION: usize = 1;

impl Interpreter<'_> {
    pub fn call_value(&mut self, callee: &Value, args: Args, range: &SourceRange) -> Value {
        if self.check_stack_limit() {
            return self.create_null(range);
        }
        let dialect = self.dialect.clone();
        let intercept = |interpreter: &mut Self, name: &str, label: &str| {
            interpreter.call_model(label, None, &args, |it, args| {
                dialect.intercept_call(it, &LibraryCall { callee, name, args, range })
            })
        };
        match callee {
            Value::Native(function) => function.clone()(self, args, range),
            Value::Function(closure) => {
                let decorated_result = if closure.decorators.is_empty() {
                    None
                } else {
                    dialect.call_decorated(self, callee, &args, range)
                };
                decorated_result.unwrap_or_else(|| self.call_closure(closure, args, range))
            }
            Value::Object(id) if self.heap.get_class(*id).is_some() => self.construct_instance(*id, args, range),
            Value::Object(id) => {
                match self.semantics.special_methods.call.and_then(|name| self.get_declared_member(*id, name, range)) {
                    Some(method) => self.call_value(&method, args, range),
                    None => self.call_external(callee, &args, range),
                }
            }
            Value::Framework(framework_value) => {
                match (framework_value.kind.downcast(), &framework_value.args.positional[..]) {
                    (Some(CoreKind::Conditional), [condition, a, b]) => self.eval_conditional(
                        condition,
                        |it| it.call_value(a, args.clone(), range),
                        |it| it.call_value(b, args.clone(), range),
                    ),
                    (Some(CoreKind::BoundMethod), [receiver]) => self.call_method(
                        receiver,
                        &framework_value.get_last_segment().into(),
                        args,
                        &framework_value.range,
                        range,
                    ),
                    (Some(CoreKind::PartialApplication), [function, bound_args @ ..]) => {
                        let mut combined_args =
                            Args { positional: bound_args.to_vec(), named: framework_value.args.named.clone() };
                        combined_args.positional.extend(args.positional);
                        combined_args.named.retain(|(name, _)| args.named.iter().all(|(other, _)| other != name));
                        combined_args.named.extend(args.named);
                        self.call_value(function, combined_args, range)
                    }
                    (Some(CoreKind::Super), _) if self.semantics.super_call == SuperCall::ReturnsProxy => {
                        callee.clone()
                    }
                    (Some(CoreKind::Super), _) => {
                        self.call_method(callee, &self.semantics.special_methods.constructor.into(), args, range, range)
                    }
                    _ => intercept(self, framework_value.kind.spelling, framework_value.kind.spelling)
                        .unwrap_or_else(|| self.call_external(callee, &args, range)),
                }
            }
            Value::Term(term) => match (&term.kind, &term.args[..]) {
                (TermKind::Member(name), [receiver]) => {
                    self.call_method(&receiver.clone().into(), name, args, &term.range, range)
                }
                (TermKind::Ref(name), _) => intercept(self, name, name.get_local_name())
                    .unwrap_or_else(|| self.call_external(callee, &args, range)),
                _ => self.call_external(callee, &args, range),
            },
        }
    }

    /// Calls the method `name` of `receiver`. `callee_range` covers the receiver and the method name.
    pub fn call_method(
        &mut self,
        receiver: &Value,
        name: &Name,
        args: Args,
        callee_range: &SourceRange,
        range: &SourceRange,
    ) -> Value {
        // The method of a namespace, such as a module or an instance, is one of its members rather than a built-in.
        let is_namespace = match receiver {
            Value::Term(term) => term.as_qualified_name().is_some(),
            Value::Object(id) => match self.heap.get(*id) {
                Object::Record(_) => {
                    self.semantics.collection_members == CollectionMembers::Entries
                        && self.get_record_entry(*id, name).is_some()
                }
                object => matches!(object, Object::Scope(_)),
            },
            Value::Framework(framework_value) => {
                matches!(framework_value.kind.downcast(), Some(CoreKind::Super | CoreKind::Conditional))
            }
            _ => false,
        };
        if !is_namespace {
            let builtin_result = self.call_model(name, Some(receiver), &args, |it, args| {
                it.dialect.clone().intercept_method_call(it, &LibraryCall { callee: receiver, name, args, range })
            });
            let builtin_result = builtin_result.or_else(|| self.call_collection_method(receiver, name, &args, range));
            if let Some(result) = builtin_result.or_else(|| self.call_string_method(receiver, name, &args, range)) {
                return result;
            }
        }
        let method = if is_namespace || matches!(receiver, Value::Framework(_)) {
            self.get_member(receiver, name, callee_range)
        } else {
            let is_pure = self.semantics.pure_calls.contains(name);
            let receiver = if is_pure { self.reify_value(receiver) } else { self.escape_value(receiver) };
            Term::new(TermKind::Member(name.clone()), vec![receiver], callee_range.clone()).into()
        };
        // A member that stays symbolic would dispatch to this same method again.
        let is_unresolved = |term: &Term| {
            let is_member_of_receiver =
                || term.args.first().zip(receiver.as_term()).is_some_and(|(a, b)| a.hash == b.hash);
            matches!(term.kind, TermKind::Member(_)) && (!is_namespace || is_member_of_receiver())
        };
        match &method {
            Value::Term(term) if is_unresolved(term) => self.call_external(&method, &args, range),
            _ if self.semantics.receiver_binding == ReceiverBinding::ImplicitThis => {
                self.call_with_this(&method, receiver.clone(), args, range)
            }
            _ => self.call_value(&method, args, range),
        }
    }

    /// Calls `callee` with `this` as its receiver, unless it is already bound or is an arrow function.
    pub fn call_with_this(&mut self, callee: &Value, this: Value, args: Args, range: &SourceRange) -> Value {
        match callee.as_function().filter(|closure| closure.this.is_none() && !closure.function.is_arrow) {
            Some(closure) => self.call_value(&Closure { this: Some(this), ..(**closure).clone() }.into(), args, range),
            None => self.call_value(callee, args, range),
        }
    }

    /// Calls `closure`, ignoring its decorators.
    pub fn call_closure(&mut self, closure: &Closure, args: Args, range: &SourceRange) -> Value {
        if let Some(summary_result) = self.call_summarized(closure, &args, range) {
            return summary_result;
        }
        let start_time = self.get_timestamp();
        if closure.function.is_generator {
            let mut result = self.create_null(range);
            let items = self.collect_yields(Some(SequenceKind::List), range, |interpreter| {
                result = interpreter.invoke_closure(closure, args, range)
            });
            if !result.is_nullish() {
                // A generator that returns a value is a coroutine, so its term includes that value.
                return Term::new_op(
                    Intrinsic::GeneratorResult,
                    vec![self.reify_value(&items), self.reify_value(&result)],
                    range.clone(),
                )
                .into();
            }
            // A decorator may consume the generator.
            return match closure.decorators.is_empty() {
                true => self.convert_to_lazy_iterator(items, start_time),
                false => self.convert_to_iterable(items, IteratorState::Unused),
            };
        }
        let result = self.invoke_with_cache(closure, args, range);
        if closure.function.is_async {
            let result = match self.semantics.async_results {
                AsyncResults::Flattened => self.await_value(result),
                AsyncResults::Nested => result,
            };
            let is_new = |it: &&Term| it.contains_objects && (!it.has_identity || it.time > start_time);
            self.recorder.pending_async_result = result.as_term().filter(is_new).cloned();
            self.create_promise(result, start_time, range)
        } else {
            result
        }
    }

    /// Runs the generator `closure`, calling `on_yield` at each `yield`.
    pub fn run_generator(&mut self, closure: &Closure, args: Args, on_yield: Value, range: &SourceRange) {
        self.yield_handlers.push(on_yield);
        self.invoke_closure(closure, args, range);
        self.yield_handlers.pop();
    }

    /// Runs the body of `closure` within the recursion limit. Unlike `call_closure`, creates no promise or iterator.
    pub(super) fn invoke_closure(&mut self, closure: &Closure, args: Args, range: &SourceRange) -> Value {
        let address = closure.get_address();
        let iter_active_calls = || self.call_stack.iter().filter(|(function, _)| *function == address);
        let is_guarded =
            iter_active_calls().next_back().is_some_and(|(_, guard_depth)| *guard_depth < self.get_guard_depth());
        if iter_active_calls().count() >= if is_guarded { MAX_GUARDED_RECURSION } else { MAX_RECURSION } {
            // One more call with symbolic arguments represents all deeper calls.
            let mut parts = self.reify_arguments(&args, Reification::ReadOnly);
            if !self.recursion_limited_functions.contains(&address) {
                self.recursion_limited_functions.push(address);
                let symbolic_args = self.create_symbolic_arguments(closure);
                let result = self.eval_function_body(closure, symbolic_args, range);
                parts.push(self.reify_value(&result));
                self.recursion_limited_functions.pop();
            }
            return self.record_event(Term::new_op(Intrinsic::Recursion, parts, range.clone()), EventKind::Call).into();
        }
        self.eval_function_body(closure, args, range)
    }

    fn eval_function_body(&mut self, closure: &Closure, args: Args, range: &SourceRange) -> Value {
        if self.call_stack.len() >= MAX_CALL_DEPTH {
            self.exhaust_fuel();
            return self.create_null(range);
        }
        let scope = self.heap.allocate_scope(Some(closure.frame.scope), ScopeKind::Call(Vec::new()), range.clone());
        let frame = closure.frame.with_scope(scope);
        self.recorder.pending_async_result = None;
        self.call_stack.push((closure.get_address(), self.get_guard_depth()));
        self.accounting.record_invocation(closure.function.name.as_ref());
        self.bind_parameters(closure, args, &frame, range);
        let exits = self.eval_block(&closure.function.body, &frame);
        self.call_stack.pop();
        self.merge_return_values(exits, range)
    }

    /// Merges the values of the `return` exits into one conditional value, which is null if none is taken.
    pub fn merge_return_values(&mut self, exits: ControlFlowExits, range: &SourceRange) -> Value {
        let mut result = self.create_null(range);
        for (condition, exit) in exits.0.into_iter().rev() {
            if let Exit::Return(value) = exit {
                result = match condition {
                    Some(condition) => {
                        let [value, other] = [value, result].map(|it| self.await_if_promise(it));
                        self.merge_values(&condition, value, other)
                    }
                    None => value,
                };
            }
        }
        result
    }
}
