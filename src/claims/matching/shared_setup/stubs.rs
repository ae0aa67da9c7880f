//! Compares shared stubs without the members that cannot reach the assertion.

use rustc_hash::FxHashMap;

use super::infrastructure::Infrastructure;
use super::stub_writes::is_empty_function;
use crate::claims::matching::differ::Differ;
use crate::claims::matching::indexed_test::scope::stub_index::{
    consists_of_functions, get_configured_mock, has_only_constant_functions, is_function, is_mock,
    writes_unused_factory,
};
use crate::claims::matching::operands::{ComparedOperands, replace_operands, split_option};
use crate::claims::matching::optional_arguments::contains_constant;
use crate::finding::{ChangeKind, Side};
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, Intrinsic};

/// A record with more entries is data rather than a stub.
const MAX_MEMBERS: usize = 300;

/// Returns the entry or keyword argument of `owner` that has the name of `member`.
fn find_counterpart<'t>(owner: &'t Term, member: &Term) -> Option<&'t Term> {
    match owner.kind {
        TermKind::Record => {
            owner.args.get(owner.args.binary_search_by_key(&member.args[0].hash, |it| it.args[0].hash).ok()?)
        }
        _ => owner.args.iter().find(|it| it.kind == member.kind),
    }
}

impl Differ<'_> {
    /// Compares the stubs or callbacks `a` and `b` without their inert members or steps. Returns `false` if they have
    /// none.
    pub(super) fn compare_stubs(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let [base, head] = [Side::Base, Side::Head].map(|side| self.get_scope(side));
        let stripped = match &a.kind {
            _ if a.kind != b.kind || a.args.len().max(b.args.len()) > MAX_MEMBERS => None,
            TermKind::Record => self.strip_inert_members(a, b, kind),
            TermKind::Call if is_mock(base, a) && is_mock(head, b) => self.strip_inert_members(a, b, kind),
            TermKind::Intrinsic(Intrinsic::Class | Intrinsic::Instance) => {
                let replace_members =
                    |term: &Term, members| replace_operands(term, [&[members], &term.args[1..]].concat());
                let members = self.strip_inert_members(&a.args[0], &b.args[0], kind);
                members.map(|[old, new]| [replace_members(a, old), replace_members(b, new)])
            }
            TermKind::Intrinsic(Intrinsic::Lambda) => {
                let [mut old, mut new] = [a.args.clone(), b.args.clone()];
                self.remove_inert_configurations(&mut old, &mut new, |step| step);
                (old.len() + new.len() < a.args.len() + b.args.len())
                    .then(|| [replace_operands(a, old), replace_operands(b, new)])
            }
            // The error of a block is attributed to its last step, which may be a write to an unused data factory.
            TermKind::Intrinsic(Intrinsic::ThrownError) => {
                let steps = a.args.first().zip(b.args.first());
                return steps
                    .is_some_and(|(old, new)| writes_unused_factory(base, old) && writes_unused_factory(head, new));
            }
            _ => None,
        };
        stripped.map(|[old, new]| self.compare_terms(&old, &new, kind)).is_some()
    }

    /// Returns the records or mocks `a` and `b` without the members whose edits cannot affect the assertion, if there are any.
    fn strip_inert_members(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> Option<[Term; 2]> {
        // A new field may be a renamed one, which the comparison of the whole stub recognizes.
        let keeps_members = a.args.iter().all(|it| split_option(it).is_none() || find_counterpart(b, it).is_some());
        let gains_members = b.args.iter().any(|it| split_option(it).is_some() && find_counterpart(a, it).is_none());
        let is_inert = |old: Option<&Term>, new: Option<&Term>| {
            let consists_of_functions = |side, member: &Term| {
                member.args.last().is_some_and(|it| consists_of_functions(self.get_scope(side), it))
            };
            // Data may be read by reflection or by a template, so it can only be added.
            let is_removable =
                old.map_or(keeps_members || new.is_some_and(|it| consists_of_functions(Side::Head, it)), |it| {
                    // A member that another replaces may have been swapped for it.
                    let is_replaced = || {
                        gains_members
                            && split_option(it)
                                .is_some_and(|(name, _)| self.get_scope(Side::Base).can_reach_member(name))
                    };
                    consists_of_functions(Side::Base, it) && !is_replaced()
                });
            old.map(|it| it.hash) != new.map(|it| it.hash) && self.is_inert_edit([old, new], kind, is_removable)
        };
        let (removed, old): (Vec<_>, Vec<_>) =
            a.args.iter().partition(|it| split_option(it).is_some() && is_inert(Some(it), find_counterpart(b, it)));
        let (added, new): (Vec<_>, Vec<_>) =
            b.args.iter().partition(|it| split_option(it).is_some() && is_inert(find_counterpart(a, it), Some(it)));
        removed.iter().for_each(|member| self.record_refactoring(Some(member), find_counterpart(b, member)));
        let new_members = added.iter().filter(|member| find_counterpart(a, member).is_none());
        new_members.for_each(|member| self.record_inert_term(Side::Head, member));
        (removed.len() + added.len() > 0)
            .then(|| [replace_operands(a, old.into_iter().cloned()), replace_operands(b, new.into_iter().cloned())])
    }

    /// Returns `true` if the difference between the base and head `versions` of a member cannot affect the assertion.
    /// `is_removable` is `false` if the member may be read by reflection or may be a renamed field.
    fn is_inert_edit(&self, versions: [Option<&Term>; 2], kind: ChangeKind, is_removable: bool) -> bool {
        let scopes = [Side::Base, Side::Head].map(|side| self.get_scope(side));
        let iter_members = || scopes.into_iter().zip(versions).filter_map(|(scope, member)| Some((scope, member?)));
        let iter_values = || iter_members().filter_map(|(scope, member)| Some((scope, member.args.last()?)));
        let Some((name, _)) = iter_members().find_map(|(_, member)| split_option(member)) else { return false };
        if !iter_values().all(|(scope, value)| self.is_shared(scope.side, value)) {
            return false;
        }
        if iter_values().all(|(_, value)| value.is_op(Intrinsic::StaticMethod)) {
            return iter_members().all(|(scope, member)| scope.get_stubs().is_factory_helper(scope, member));
        }
        let is_unobserved_logger = || {
            let observes_mock = || {
                let results = ComparedOperands::new(&self.base_assertion.term).results;
                let mut chains =
                    results.into_iter().flat_map(|it| std::iter::successors(Some(it), |it| it.args.first()));
                chains.any(|it| is_mock(scopes[0], it))
            };
            iter_values()
                .filter(|(scope, value)| consists_of_functions(*scope, value) && has_only_constant_functions(value))
                .count()
                == 2
                && Infrastructure::from_name(name, self.get_library_tables())
                    .is_some_and(|it| it.is_logging_or_telemetry() && self.is_unobserved(it, &[]))
                && !observes_mock()
        };
        let is_unreachable = || {
            iter_members().all(|(scope, member)| scope.get_stubs().is_named_member(scope, member))
                && !scopes[1].can_reach_member(name)
                && (versions[1].is_none() || !scopes[0].can_reach_member(name))
        };
        kind != ChangeKind::Expected && is_removable && (is_unobserved_logger() || is_unreachable())
    }

    /// Removes from the steps `old` and `new` those that the other revision lacks and that only configure a mock or a
    /// data factory which the test cannot reach. `get_term` returns the term of a step.
    pub fn remove_inert_configurations<T>(&mut self, old: &mut Vec<T>, new: &mut Vec<T>, get_term: fn(&T) -> &Term) {
        let mut surpluses: FxHashMap<u128, isize> = FxHashMap::default();
        old.iter().for_each(|step| *surpluses.entry(get_term(step).hash).or_default() += 1);
        new.iter().for_each(|step| *surpluses.entry(get_term(step).hash).or_default() -= 1);
        for (side, steps, sign) in [(Side::Base, old, 1), (Side::Head, new, -1)] {
            steps.retain(|step| {
                let (step, scope) = (get_term(step), self.get_scope(side));
                let surplus = surpluses.entry(step.hash).or_default();
                let unguarded = step.match_operator(Intrinsic::GuardedStep).map_or(step, |parts| &parts[0]);
                let is_inert = *surplus * sign > 0
                    && self.is_shared(side, step)
                    && (writes_unused_factory(scope, unguarded)
                        || get_configured_mock(scope, unguarded).is_some_and(|mock| !scope.can_reach_object(mock)));
                if is_inert {
                    *surplus -= sign;
                    self.record_inert_term(side, step);
                }
                !is_inert
            });
        }
    }

    /// Returns `true` if the member `pair` of `record`, which exists only on `side`, cannot affect the assertion:
    /// nothing names it, or it returns no value and production code mentions it more often on `side`.
    pub fn is_inert_member(&self, side: Side, record: &Term, pair: &Term, kind: ChangeKind) -> bool {
        let (Some((name, value)), scope) = (split_option(pair), self.get_scope(side)) else { return false };
        let is_stub = record.args.iter().any(|pair| is_function(scope, &pair.args[1]));
        if !is_stub || kind == ChangeKind::Expected || self.get_library_tables().implicit_members.contains(name) {
            return false;
        }
        let has_no_value = is_empty_function(scope, value)
            || (value.has_effect(CallEffects::RESOLVES_IMMEDIATELY)
                && !contains_constant(value, scope.test.get_library_names(), 0));
        (has_no_value && self.symbol_diff.has_more_uses(side, name))
            || (self.is_shared(side, pair) && is_function(scope, value) && !scope.can_reach_member(name))
    }
}
