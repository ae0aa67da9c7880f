//! Decides which writes to the members of a stub cannot affect the assertion.

use super::infrastructure::Infrastructure;
use crate::claims::matching::differ::Differ;
use crate::claims::matching::indexed_test::scope::TestScope;
use crate::claims::matching::indexed_test::scope::stub_index::{get_configured_mock, is_function, is_mock};
use crate::claims::matching::operands::split_option;
use crate::finding::Side;
use crate::trace::term::{Term, TermKind};
use crate::trace::{Intrinsic, is_capitalized};

/// Returns the name of the member of a stub that `target` is or belongs to, and the number of members that lead to it.
fn match_stub_member<'t>(scope: TestScope, target: &'t Term) -> Option<(&'t str, usize)> {
    let chain = Vec::from_iter(std::iter::successors(Some(target), |it| {
        it.args.first().filter(|_| matches!(it.kind, TermKind::Member(_)))
    }));
    let (stub, members) = chain.split_last()?;
    let is_stub = is_mock(scope, stub)
        || stub.get_callee().is_some_and(|it| scope.get_library_tables().module_constructors.matches_term(it))
        || (stub.kind == TermKind::Record && stub.args.iter().any(|pair| is_function(scope, &pair.args[1])));
    is_stub.then_some((members.last()?.get_last_segment()?, members.len()))
}

/// Returns the name and the value of `term` if it is an entry of a record or an assignment to a member.
fn split_member_definition(term: &Term) -> Option<(&str, &Term)> {
    match term.match_operator(Intrinsic::Assignment) {
        Some([target, value]) => Some((target.get_last_segment()?, value)),
        _ => split_option(term),
    }
}

/// Returns `true` if `value` is a mock without arguments, or a function that does nothing.
pub fn is_empty_function(scope: TestScope, value: &Term) -> bool {
    let parts = value.match_operator(Intrinsic::Lambda).and_then(<[Term]>::split_first);
    (is_mock(scope, value) && value.args.len() == 1)
        || parts
            .is_some_and(|(result, rest)| result.is_nullish() && rest.iter().all(|it| it.is_op(Intrinsic::Signature)))
}

impl Differ<'_> {
    /// Returns `true` if `target` is a member of a stub, or that member's result, and writing `values` to it cannot
    /// carry a rule.
    pub(super) fn is_inert_stub_write(&self, side: Side, target: &Term, values: &[Term]) -> bool {
        let scope = self.get_scope(side);
        let Some((name, depth)) = match_stub_member(scope, target) else { return false };
        // A class that represents a timeout is infrastructure, but an attribute that holds one is an input.
        let is_infrastructure_class = || {
            depth == 1
                && is_capitalized(name)
                && values.iter().all(|it| it.is_op(Intrinsic::Class) || is_mock(scope, it))
                && Infrastructure::from_name(name, self.get_library_tables())
                    .is_some_and(|it| self.is_unobserved(it, &[]))
        };
        is_infrastructure_class() || !self.is_reachable(side, |scope| scope.can_reach_member(name))
    }

    /// Returns `true` if `step` gives a stub a method that returns nothing, or makes such a method return nothing. The
    /// other revision's test must lack that method, and production code must use it more often on `side`.
    pub(super) fn writes_member_without_value(&self, side: Side, step: &Term) -> bool {
        let (scope, tables) = (self.get_scope(side), self.get_library_tables());
        let [target, value] = &step.args[..] else { return false };
        let sets_empty_result = scope.get_setup_names().result_setters.matches_term(target)
            && if step.is_op(Intrinsic::Assignment) { value.is_nullish() } else { is_empty_function(scope, value) };
        let name = match get_configured_mock(scope, step) {
            Some(mock) if sets_empty_result => {
                let mut definitions = scope.test.test.trace.iter_subterms().filter_map(split_member_definition);
                definitions.find(|(_, value)| value.has_identity && value.time == mock.time).map(|(name, _)| name)
            }
            _ if sets_empty_result || (step.is_op(Intrinsic::Assignment) && is_empty_function(scope, value)) => {
                let member = match_stub_member(scope, target);
                member.filter(|(_, depth)| *depth == 1 + usize::from(sets_empty_result)).map(|(name, _)| name)
            }
            _ => None,
        };
        let other_test = self.get_test(if side == Side::Base { Side::Head } else { Side::Base });
        name.is_some_and(|name| {
            let has_name =
                |it: &Term| it.get_last_segment() == Some(name) || split_option(it).is_some_and(|it| it.0 == name);
            !tables.implicit_members.contains(name)
                && self.symbol_diff.has_more_uses(side, name)
                && !other_test.test.trace.iter_subterms().any(has_name)
        })
    }
}
