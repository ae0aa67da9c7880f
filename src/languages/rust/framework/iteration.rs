//! Gives the loops over a collection one form, whether they use indexes, references or iterators.

use crate::interpreter::{Interpreter, Object, Value};
use crate::languages::rust::lowering::builtins::Builtin;
use crate::syntax::SequenceKind;
use crate::trace::CallEffects;
use crate::trace::term::{Term, TermKind};

/// A longer range or repetition stays symbolic.
pub const MAX_UNROLLED_LENGTH: usize = 64;

/// Returns the receiver if `term` calls one of the methods `names` without arguments.
fn match_method_call<'t>(term: &'t Term, names: &[&str]) -> Option<&'t Term> {
    let method = term.get_callee().filter(|_| term.args.len() == 1)?;
    method.args.first().filter(|_| method.get_last_segment().is_some_and(|name| names.contains(&name)))
}

/// Creates a call of `name` that only tells the interpreter, through `effects`, what a loop over `operand` yields.
fn create_view(name: &str, operand: Term, effects: CallEffects) -> Term {
    let range = operand.range.clone();
    Term::new(TermKind::Call, vec![Term::new_reference(name, range.clone()), operand], range).with_effects(effects)
}

/// Returns the items of a `for` loop over `iterable`. A call of `iter` or `enumerate` that only the loop uses is no step.
pub fn eval_loop_items(interpreter: &mut Interpreter, iterable: &Value) -> Value {
    let Some(term) = iterable.as_term() else { return iterable.clone() };
    let enumerated = match_method_call(term, &["enumerate"]);
    let iterator = enumerated.unwrap_or(term);
    let items = convert_to_items(interpreter, &iterator.clone().into());
    let is_converted = !items.is_identical(&iterator.clone().into());
    let mut last_time = interpreter.get_timestamp();
    for call in enumerated.map(|_| term).into_iter().chain(is_converted.then_some(iterator)) {
        if call.has_identity && call.time == last_time {
            last_time -= 1;
            interpreter.take_events(last_time);
        }
    }
    if enumerated.is_some() {
        return create_view("enumerate", interpreter.reify_value(&items), CallEffects::YIELDS_INDEXED_ITEMS).into();
    }
    match &term.args[..] {
        [start, end]
            if term.kind.get_spelling() == Some(Builtin::Range.into())
                && start.as_int() == Some(0)
                && let Some(collection) = match_method_call(end, &["len"]) =>
        {
            let length = create_view("len", collection.clone(), CallEffects::RETURNS_LENGTH);
            create_view("range", length, CallEffects::YIELDS_RANGE).into()
        }
        _ => items,
    }
}

/// Returns the items of a short constant range, or the collection that `iterable` only iterates over.
pub fn convert_to_items(interpreter: &mut Interpreter, iterable: &Value) -> Value {
    let Some(term) = iterable.as_term() else { return iterable.clone() };
    let bounds = match (term.kind.get_spelling().and_then(|it| it.parse().ok()), &term.args[..]) {
        (Some(Builtin::Range), [start, end]) => start.as_int().zip(end.as_int()),
        (Some(Builtin::InclusiveRange), [start, end]) => {
            start.as_int().zip(end.as_int().and_then(|end| end.checked_add(1)))
        }
        _ if let Some(collection) = match_method_call(term, &["iter", "into_iter", "iter_mut"]) => {
            return collection.clone().into();
        }
        _ => None,
    };
    let Some((start, end)) = bounds.filter(|(start, end)| end.saturating_sub(*start) <= MAX_UNROLLED_LENGTH as i128)
    else {
        return iterable.clone();
    };
    let items = (start..end).map(|item| Term::new_int(item, term.range.clone()).into()).collect();
    Value::Object(interpreter.heap.allocate(Object::List(SequenceKind::List, items), term.range.clone()))
}
