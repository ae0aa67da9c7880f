//! Decides which arguments can be added to or removed from a call without changing its inputs.

use super::differ::Differ;
use super::operands::get_receiver;
use crate::finding::Side;
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::syntax::{Literal, Name};
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, Intrinsic, LibraryNames};

/// A term that is nested deeper is assumed to contain a constant.
const MAX_SEARCH_DEPTH: usize = 12;
/// The name of the [`BoundArgument`] that is the receiver of a method.
pub const RECEIVER: &str = "#receiver";

/// An argument with the parameter that it is bound to.
pub struct BoundArgument<'t> {
    /// The parameter name, or `#` followed by the argument index if the name is unknown.
    pub name: Name,
    /// The index of a positional argument. `None` for a keyword argument, an option field or the receiver.
    pub index: Option<usize>,
    pub value: &'t Term,
}

/// Returns `true` if `term` contains a literal, an enum member or a constant of production code.
pub fn contains_constant(term: &Term, library_names: &LibraryNames, depth: usize) -> bool {
    match &term.kind {
        _ if depth > MAX_SEARCH_DEPTH => true,
        TermKind::Ref(name) if library_names.non_finite_numbers.contains(name) => true,
        TermKind::Ref(name) => {
            !library_names.runner_prefixes.iter().any(|prefix| name.starts_with(prefix))
                && term.get_last_segment().is_some_and(|it| {
                    !it.contains(char::is_lowercase)
                        || name.get_owner_segment().is_some_and(|owner| owner.starts_with(char::is_uppercase))
                })
        }
        TermKind::Literal(Literal::Undefined | Literal::Other("nil", _)) => depth > 0,
        TermKind::Literal(_) | TermKind::Digest(_) => true,
        // The numeric operands of a parameter only identify it.
        TermKind::Intrinsic(Intrinsic::Parameter) => false,
        TermKind::Intrinsic(Intrinsic::Pair) if term.args[1].has_effect(CallEffects::CREATES_MOCK_FUNCTION) => false,
        TermKind::Call => term
            .args
            .iter()
            .skip(usize::from(term.args[0].as_qualified_name().is_some()))
            .any(|arg| contains_constant(arg, library_names, depth + 1)),
        _ => term.args.iter().any(|arg| contains_constant(arg, library_names, depth + 1)),
    }
}

/// Returns `true` if a modifying method is chained to `object`'s constructor, as in `Calculator().without_fee()`.
fn is_modified_after_construction(object: &Term) -> bool {
    let receiver = object.get_callee().and_then(|_| get_receiver(object)).filter(|it| it.get_callee().is_some());
    receiver.is_some_and(|it| is_constructor_call(it) && object.range.contains(&it.range))
        && object.has_effect(CallEffects::MODIFIES_BUILDER)
}

impl Differ<'_> {
    /// Returns `true` if `added`, an argument of `call` without a constant, is a dependency that the callee requires.
    /// An argument for an optional or unknown parameter is a changed input, because it may override a default.
    pub(super) fn can_add_argument(&self, call: &Term, added: &BoundArgument) -> bool {
        if added.name == RECEIVER {
            return !is_modified_after_construction(added.value);
        }
        let params = self.find_signature(Side::Head, &call.args[0]).map(|it| it.params).unwrap_or_default();
        let is_default = added.value.as_literal() == Some(&Literal::Undefined);
        match added.index {
            Some(index) => params.get(index).is_some_and(|param| param.is_required || is_default),
            None => params.iter().any(|param| {
                (param.is_required && param.name == added.name) || param.required_fields.contains(&added.name)
            }),
        }
    }

    /// Returns `true` if the production function that `head_call` calls no longer accepts `removed`.
    pub(super) fn can_remove_argument(&self, head_call: &Term, removed: &BoundArgument) -> bool {
        removed.name == RECEIVER
            || removed.value.is_completion_callback()
            || self
                .find_signature(Side::Head, &head_call.args[0])
                .is_some_and(|it| !removed.name.starts_with('#') && it.params.iter().all(|it| it.name != removed.name))
    }
}
