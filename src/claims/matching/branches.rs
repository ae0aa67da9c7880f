//! Decides whether an event and an assertion lie in opposite branches of one condition. A fixture that yields in two
//! branches puts the rest of the test in both, and neither copy can affect the other.

use std::sync::Arc;

use super::operands::find_target_object;
use crate::syntax::Operator;
use crate::trace::term::{Term, TermKind};
use crate::trace::{Assertion, Event, GuardKind, Guards};

/// Returns the leading `guards` that are outside every loop and callback, and are therefore evaluated once.
fn get_unrepeated_guards(guards: &[Term]) -> &[Term] {
    let is_repeating = |guard: &Term| {
        matches!(guard.kind, TermKind::Guard(GuardKind::ForEach | GuardKind::While | GuardKind::CallbackInvoked))
    };
    &guards[..guards.iter().position(is_repeating).unwrap_or(guards.len())]
}

/// Returns `condition` without its negation, and the truth value that `condition` requires of it.
fn split_negation(condition: &Term) -> (&Term, bool) {
    let (mut subject, mut value) = (condition, true);
    while let (Some(operator @ (Operator::Not | Operator::Truthy)), [inner]) =
        (subject.as_operator(), &subject.args[..])
    {
        (subject, value) = (inner, value != (*operator == Operator::Not));
    }
    (subject, value)
}

/// Returns `true` if `guards` imply that `condition` has the truth value `expected`. Conditions are compared by
/// address, because two evaluations of the same expression may have different results. `is_mutated` is called with
/// each object whose truth value a guard tests. If it returns `true`, that guard implies nothing.
fn is_implied(condition: &Term, expected: bool, guards: &[Term], is_mutated: &mut dyn FnMut(&Term) -> bool) -> bool {
    let (subject, polarity) = split_negation(condition);
    let value = polarity == expected;
    if guards.iter().map(split_negation).any(|it| it.0.address() == subject.address() && it.1 == value) {
        // The truth value of a global, or of a mutated object, may change between the two branches.
        return subject.as_qualified_name().is_none() && !(subject.has_identity && is_mutated(subject));
    }
    subject.as_operator() == Some(if value { &Operator::And } else { &Operator::Or })
        && subject.args.iter().all(|operand| is_implied(operand, value, guards, is_mutated))
}

fn are_exclusive(guards: [&[Term]; 2], is_mutated: &mut dyn FnMut(&Term) -> bool) -> bool {
    let common_count = guards[0].iter().zip(guards[1]).take_while(|(a, b)| a.address() == b.address()).count();
    match guards.map(|it| &it[common_count..]) {
        [a @ [first_a, ..], b @ [first_b, ..]] => {
            let a = get_unrepeated_guards(a);
            !a.is_empty() && (is_implied(first_a, false, b, is_mutated) || is_implied(first_b, false, a, is_mutated))
        }
        _ => false,
    }
}

/// Returns a predicate that is `false` for an event if no run of the test executes both that event and `assertion`.
pub fn create_branch_filter<'a>(assertion: &'a Assertion) -> impl FnMut(&&'a Event) -> bool {
    let assertion_guards = get_unrepeated_guards(&assertion.guards);
    // Consecutive events share their guards. The result for those guards holds unless an event mutates a condition.
    let (mut cached_guards, mut is_exclusive, mut condition_times) = (None::<&Guards>, false, Vec::new());
    move |event| {
        let guards = [&event.guards[..], assertion_guards];
        if cached_guards.replace(&event.guards).is_none_or(|it| !Arc::ptr_eq(it, &event.guards)) {
            condition_times.clear();
            is_exclusive = are_exclusive(guards, &mut |condition| {
                condition_times.push(condition.time);
                false
            });
        }
        if !is_exclusive || condition_times.is_empty() {
            return !is_exclusive;
        }
        let target = find_target_object(&event.term).filter(|it| condition_times.contains(&it.time));
        target.is_some_and(|target| !are_exclusive(guards, &mut |condition| condition.time == target.time))
    }
}
