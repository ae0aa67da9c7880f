//! Calls the methods that test code defines, without knowing the type of every receiver.

use rustc_hash::FxHashMap;

use super::RustDialect;
use crate::interpreter::{Args, Interpreter, ScopeKind, Value};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{GuardKind, Intrinsic};

/// The state with which the candidates of symbolic method calls are reified in one test.
#[derive(Default)]
pub struct MethodTerms {
    /// While a method is reified: the candidates of the calls in it.
    nested_candidates: Option<Vec<Value>>,
    /// The term and the nested candidates of each method, by its address and the depth of the enclosing callbacks.
    cache: FxHashMap<(usize, usize), (Term, Vec<Value>)>,
}

impl RustDialect {
    /// Calls the one of `candidates` that `method` names for the receiver in `args`. If that is not certain, the call
    /// stays symbolic and gets the candidates as arguments.
    pub(super) fn dispatch_call(
        &self,
        interpreter: &mut Interpreter,
        candidates: &Value,
        method: &Value,
        mut args: Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let receiver = args.get_positional(0)?.clone();
        let class = match receiver.as_object().and_then(|id| interpreter.heap.get_scope_kind(id)) {
            Some(ScopeKind::Instance { class, .. }) => Some(*class),
            _ => None,
        };
        let may_be_instance = class.is_some()
            || interpreter
                .reify_value(&receiver)
                .contains_term(|it| it.is_op(Intrinsic::Instance) || it.is_op(Intrinsic::Parameter));
        let mut candidates: Vec<_> = interpreter
            .get_known_items(candidates)?
            .iter()
            .filter_map(|it| <[Value; 3]>::try_from(interpreter.get_known_items(it)?).ok())
            .collect();
        let has_own_method = class.is_some() && candidates.iter().any(|[owner, ..]| owner.as_object() == class);
        candidates.retain(|[owner, _, is_interface]| match class {
            Some(_) => owner.as_object() == class.filter(|_| has_own_method),
            // The term of a struct already has the methods that production code can call through a trait.
            None => {
                owner.is_nullish()
                    || (may_be_instance && matches!(interpreter.eval_truthiness(is_interface), Ok(false)))
            }
        });
        if let [[owner, function, is_interface]] = &candidates[..]
            && (class.is_some()
                || (owner.is_nullish() && matches!(interpreter.eval_truthiness(is_interface), Ok(false))))
        {
            return Some(interpreter.call_value(function, args, range));
        }
        let methods =
            self.reify_methods(interpreter, candidates.into_iter().map(|[_, function, _]| function).collect());
        args.named.extend(methods.into_iter().enumerate().map(|(index, it)| (format!("<method {index}>").into(), it)));
        Some(interpreter.call_value(method, args, range))
    }

    /// Returns the terms of `methods` and of the candidates of the calls in them, transitively. No term contains
    /// another, because `n` methods that may call each other would nest in `n!` ways.
    fn reify_methods(&self, interpreter: &mut Interpreter, mut methods: Vec<Value>) -> Vec<Value> {
        if let Some(nested_candidates) = &mut self.method_terms.borrow_mut().nested_candidates {
            nested_candidates.extend(methods);
            return Vec::new();
        }
        let mut terms = Vec::new();
        while let Some(method) = methods.get(terms.len()).filter(|_| !interpreter.is_fuel_exhausted()) {
            let (term, nested_candidates) = self.reify_method(interpreter, method);
            terms.push(term.into());
            for candidate in nested_candidates {
                interpreter.consume_fuel(1);
                if !methods.iter().any(|known| known.is_identical(&candidate)) {
                    methods.push(candidate);
                }
            }
        }
        terms
    }

    /// Returns the term of `method`, and the candidates of the calls in it. A method that asserts is not cached.
    fn reify_method(&self, interpreter: &mut Interpreter, method: &Value) -> (Term, Vec<Value>) {
        let depth = interpreter.get_active_guards().iter().filter(|it| it.is_op(GuardKind::CallbackInvoked)).count();
        let key = method.as_function().map(|closure| (closure.get_address(), depth));
        if let Some(cached) = key.and_then(|key| self.method_terms.borrow().cache.get(&key).cloned()) {
            return cached;
        }
        self.method_terms.borrow_mut().nested_candidates = Some(Vec::new());
        let assertion_count = interpreter.get_assertion_count();
        let term = interpreter.escape_value(method);
        let mut state = self.method_terms.borrow_mut();
        let entry = (term, state.nested_candidates.take().unwrap_or_default());
        state.cache.extend(
            key.filter(|_| interpreter.get_assertion_count() == assertion_count).map(|key| (key, entry.clone())),
        );
        entry
    }
}
