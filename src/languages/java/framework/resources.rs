//! Evaluates `try` with a resource as the `finally` block that it stands for.

use super::semantics::SEMANTICS;
use crate::interpreter::{ContextBody, ControlFlowExits, Interpreter, Value};
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, EventKind};

const MAX_SEARCHED_TERMS: usize = 64;

/// Runs `body` and closes `resource`. Returns `None` for a static mock or soft assertions, which the interpreter scopes.
pub fn run_with_resource(
    interpreter: &mut Interpreter,
    resource: &Value,
    body: &ContextBody,
) -> Option<ControlFlowExits> {
    let call = resource.as_term().filter(|it| it.has_identity)?;
    let is_assertion = |callee: &Term| callee.get_last_segment().is_some_and(|it| it.ends_with("Assertions"));
    call.get_callee().filter(|it| !SEMANTICS.patch_calls.matches_term(it) && !is_assertion(it))?;
    let start_index = interpreter.get_assertion_count();
    let exits = body(interpreter, resource.clone());
    let (receiver, kind) = if !interpreter.is_object_asserted(call, start_index) {
        // The resource may exist only for its effect, as a lock does, so it is a step of every later assertion.
        interpreter.discard_result(resource, call.time.saturating_sub(1));
        (call.clone(), EventKind::DiscardedCall)
    } else if reads_only_strings(call) {
        (call.clone(), EventKind::Release)
    } else {
        // Closing it is a step only of the assertions that share its objects.
        (call.clone().with_effects(CallEffects::RETURNS_NEW_OBJECT), EventKind::Write)
    };
    let method = Term::new(TermKind::Member("close".into()), vec![receiver], call.range.clone());
    interpreter.record_event(Term::new(TermKind::Call, vec![method], call.range.clone()), kind);
    Some(exits)
}

/// Returns `true` if `resource` is built from the result of a `toString`, and from no object that other code holds.
/// Its term then contains objects that it cannot change.
fn reads_only_strings(resource: &Term) -> bool {
    let (mut pending, mut has_string) = (vec![resource], false);
    for _ in 0..MAX_SEARCHED_TERMS {
        let Some(term) = pending.pop() else { return has_string };
        if matches!(&term.kind, TermKind::Member(name) if name == "toString") {
            has_string = true;
        } else if resource.range.contains(&term.range) {
            pending.extend(term.args.iter().filter(|it| it.contains_objects));
        } else {
            return false;
        }
    }
    false
}
