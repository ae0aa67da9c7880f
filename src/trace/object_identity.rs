//! Finds what assertions claim about the identity of objects, which the structure of their terms does not show.

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use super::ReportedEdit;
use super::term::{Term, TermKind};
use super::term_traversal::walk_objects;
use super::{Assertion, Event, UnaccountedCause, UnaccountedValue};
use crate::syntax::{Name, Operator};

/// Returns the operator and the operands of a possibly negated binary comparison.
fn match_comparison(assertion: &Assertion) -> Option<(&Operator, &Term, &Term)> {
    let comparison = assertion.term.match_operator(Operator::Not).and_then(<[Term]>::first).unwrap_or(&assertion.term);
    let [left, right] = &comparison.args[..] else { return None };
    Some((comparison.as_operator()?, left, right))
}

/// Returns the timestamps of the objects in `events`, sorted and grouped by their structure.
fn group_equal_objects(events: &[Event]) -> FxHashMap<u128, Vec<u32>> {
    let (mut times_by_hash, mut seen) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
    walk_objects(
        events.iter().map(|event| &event.term),
        |object| seen.insert(object.time),
        |object, _| times_by_hash.entry(object.hash).or_default().push(object.time),
    );
    times_by_hash.values_mut().for_each(|times| times.sort_unstable());
    times_by_hash
}

fn is_collection(term: &Term) -> bool {
    matches!(term.kind, TermKind::List(_) | TermKind::Record)
}

/// Returns `true` if `object` is a collection that `call` receives and may mutate.
fn is_aliased_collection(object: &Term, call: &Term) -> bool {
    is_collection(object)
        && call.get_callee().is_some()
        && call.args[1..].iter().flat_map(Term::find_outermost_objects).any(|it| it.time == object.time)
}

/// Returns `true` if the collections `left` and `right` contain the same mutable collection, as a shallow copy and its
/// original do.
fn has_shared_item(left: &Term, right: &Term) -> bool {
    let collect_item_times = |term: &Term| {
        FxHashSet::from_iter(term.find_child_objects().into_iter().filter(|it| is_collection(it)).map(|it| it.time))
    };
    is_collection(left) && is_collection(right) && !collect_item_times(left).is_disjoint(&collect_item_times(right))
}

fn create_alias_modifier(assertion: &Assertion) -> UnaccountedValue {
    let term = assertion.term.clone().with_range(assertion.range.clone());
    UnaccountedValue {
        cause: UnaccountedCause::Modifier(ReportedEdit::Addition),
        label: Name::new_static("alias"),
        term,
    }
}

/// Returns a value for each equality whose operands alias a mutable collection, as in `sort(items) == items`, and for
/// each operand of an identity comparison that is one of several equal objects in `events`. The term of
/// the latter value is the index of the operand among those objects, in order of creation.
pub fn list_identity_values(events: &[Event], assertions: &[Assertion]) -> Vec<UnaccountedValue> {
    let (mut values, mut times_by_hash) = (Vec::new(), None);
    for assertion in assertions {
        let Some((operator, left, right)) = match_comparison(assertion) else { continue };
        let create_index_term = |index: usize| Term::new_int(index as i128, assertion.range.clone());
        if operator.is_value_equality() && has_shared_item(left, right) {
            values.push(create_alias_modifier(assertion));
        }
        for (object, other) in [(left, right), (right, left)].into_iter().filter(|(object, _)| object.has_identity) {
            if matches!(operator, Operator::Identical | Operator::StrictEqual) {
                let times = times_by_hash.get_or_insert_with(|| group_equal_objects(events)).get(&object.hash);
                let index = times.filter(|it| it.len() > 1).and_then(|it| it.binary_search(&object.time).ok());
                values.extend(index.map(|index| UnaccountedValue {
                    cause: UnaccountedCause::Implicit,
                    label: format_smolstr!("{:x} {:x}", assertion.term.hash, object.hash),
                    term: create_index_term(index),
                }));
            } else if operator.is_value_equality() && is_aliased_collection(object, other) {
                values.push(create_alias_modifier(assertion));
            }
        }
    }
    values
}
