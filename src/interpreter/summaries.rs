//! Evaluates a large assertion helper once, with symbolic arguments, instead of inlining it in every test.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::{Args, Closure, HeapId, Interpreter, Reification, ScopeKind, TEST_START_TIME, Value};
use crate::syntax::{ExprKind, Param};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{EventKind, Intrinsic, Trace};

/// A function is summarized if it makes at least this many assertions, at `MIN_ASSERTION_SITES` or more locations.
const MIN_ASSERTION_COUNT: usize = 100;
const MIN_ASSERTION_SITES: usize = 16;

pub struct FunctionSummary {
    /// The term that represents the function as a callee.
    pub term: Term,
    pub name: String,
    pub trace: Trace,
}

/// Summaries keyed by function address and module, in order of completion. `None` marks a function to inline.
pub(super) type SummaryCache =
    indexmap::IndexMap<(usize, HeapId), Option<Rc<FunctionSummary>>, rustc_hash::FxBuildHasher>;

impl Interpreter<'_> {
    /// Returns the summaries created so far, callers before their callees.
    pub fn iter_summaries(&self) -> impl Iterator<Item = &FunctionSummary> {
        self.summaries.values().rev().filter_map(Option::as_deref)
    }

    /// Records a call of `closure` as one event and one assertion. Returns `None` unless the function is large, is
    /// defined in another module, and returns no value.
    pub(super) fn call_summarized(&mut self, closure: &Closure, args: &Args, range: &SourceRange) -> Option<Value> {
        let (module, function) = (closure.frame.scope, &closure.function);
        let is_imported = !Arc::ptr_eq(&closure.frame.source, &range.source)
            && matches!(self.heap.get_scope_kind(module), Some(ScopeKind::Module { .. }))
            && self.test_start_checkpoint.is_some_and(|checkpoint| !checkpoint.precedes(module));
        if !is_imported || closure.this.is_some() || function.is_async || function.is_generator {
            return None;
        }
        let key = (closure.get_address(), module);
        // A summary is invalid if this test has mutated module state that the function may read.
        let cached = self.summaries.get(&key).cloned();
        if matches!(cached, Some(None))
            || self.test_start_checkpoint.is_none_or(|checkpoint| self.heap.has_changed_since(checkpoint))
        {
            return None;
        }
        let summary = cached.unwrap_or_else(|| {
            self.summaries.insert(key, None);
            let summary = self.summarize_function(closure).map(Rc::new);
            self.summaries.shift_remove(&key);
            self.summaries.insert(key, summary.clone());
            summary
        })?;
        // The summary identifies its parameters by index.
        let mut args = args.clone();
        for (name, _) in &mut args.named {
            let is_match =
                |param: &Param| matches!(&param.target.kind, ExprKind::Name(parameter_name) if parameter_name == name);
            *name = function.params.iter().position(is_match).map_or(name.clone(), |index| format!("#{index}").into());
        }
        let parts =
            std::iter::once(summary.term.clone()).chain(self.reify_arguments(&args, Reification::Escaping)).collect();
        let call = self.record_event(Term::new(TermKind::Call, parts, range.clone()), EventKind::DiscardedCall);
        self.record_assertion(&Term::new_op(Intrinsic::AssertionCall, vec![call], range.clone()), range);
        Some(self.create_null(range))
    }

    fn summarize_function(&mut self, closure: &Closure) -> Option<FunctionSummary> {
        if !closure.has_assertion_keyword() {
            return None;
        }
        let range = closure.get_range();
        let (outer_recorder, mut is_void) = (std::mem::take(&mut self.recorder), false);
        let (call_stack, unroll_factor) =
            (std::mem::take(&mut self.call_stack), std::mem::replace(&mut self.unroll_factor, 1));
        let result = self.run_isolated_test(&range, |interpreter| {
            interpreter.is_setup = false;
            let args = interpreter.create_symbolic_arguments(closure);
            is_void =
                interpreter.invoke_closure(closure, args, &range).is_nullish() && !interpreter.recorder.may_skip();
        });
        (self.recorder, self.call_stack, self.unroll_factor) = (outer_recorder, call_stack, unroll_factor);
        let mut trace = result.trace;
        trace.events.retain(|event| event.term.time > TEST_START_TIME);
        let assertion_sites: BTreeSet<_> = trace.assertions.iter().map(|assertion| assertion.range.start).collect();
        let is_summarizable = is_void && trace.assertions.iter().all(|assertion| assertion.snapshot.is_none());
        (is_summarizable
            && trace.assertions.len() >= MIN_ASSERTION_COUNT
            && assertion_sites.len() >= MIN_ASSERTION_SITES)
            .then(|| {
                let name = closure.function.name.clone().unwrap_or_default().to_string();
                let term = trace.create_summary_term(&name, &range);
                // The guard prevents an equal assertion of another function from matching one of these.
                trace.assertions.iter_mut().for_each(|assertion| assertion.add_guard(&term));
                FunctionSummary { term, name, trace }
            })
    }
}
