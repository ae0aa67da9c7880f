//! Detects test code that writes the result of a test through the runner's own objects.

use super::TEST_CONTEXT;
use crate::interpreter::{Interpreter, LibraryCall};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{Intrinsic, NameSet};

/// The members of a test's context that hold its result or decide whether it runs.
static OUTCOME_MEMBERS: NameSet =
    NameSet::new("status expectedStatus errors.* errors task.result.* task.result task.fails task.mode");

/// The methods that remove or replace the items of an array.
const REMOVING_METHODS: [&str; 4] = ["splice", "pop", "shift", "fill"];

/// Overrides the test's outcome if `call`, of a qualified name or of a method, removes items from a part of it.
pub fn record_outcome_removal(interpreter: &mut Interpreter, call: &LibraryCall) {
    let method = call.name.rsplit('.').next().filter(|it| REMOVING_METHODS.contains(it));
    if let Some((callee, method)) = call.callee.as_term().zip(method) {
        record_member_mutation(interpreter, callee, method, call.range);
    }
}

/// Overrides the test's outcome if the member `name` of `object`, which the call at `range` mutates, holds it.
pub fn record_member_mutation(interpreter: &mut Interpreter, object: &Term, name: &str, range: &SourceRange) {
    if is_outcome_member(object, name) {
        interpreter.override_outcome(range);
    }
}

/// Returns `true` if the member `name` of `object` holds the outcome of a test. The parameter of a callback may be
/// the context too, as in `onTestFinished(({ task }) => ..)`.
pub fn is_outcome_member(object: &Term, name: &str) -> bool {
    let (mut segments, mut root) = (vec![name], object);
    while let (TermKind::Member(segment), [owner]) = (&root.kind, &root.args[..]) {
        segments.push(segment);
        root = owner;
    }
    segments.reverse();
    match root.as_qualified_name() {
        Some(owner) if owner.is_within(TEST_CONTEXT) => {
            OUTCOME_MEMBERS.contains(&Vec::from_iter(owner.iter_segments().skip(1).chain(segments)).join("."))
        }
        _ => root.is_op(Intrinsic::Parameter) && segments[0] == "task" && OUTCOME_MEMBERS.contains(&segments.join(".")),
    }
}
