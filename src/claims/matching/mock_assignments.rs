//! Matches different spellings of one mock: configuring a mocked member or assigning it a new mock, and patching the
//! keys of a mapping together or one by one.

use super::differ::{Differ, MatchedTerms};
use super::indexed_test::IndexedTest;
use super::operands::get_receiver;
use super::slice::{MatchedSteps, Step, has_same_guards};
use crate::finding::{ChangeKind, Side};
use crate::trace::term::{Term, TermKind};
use crate::trace::{CallEffects, Event, Intrinsic};

const MAX_PATCHED_KEYS: usize = 32;

/// Returns the receiver of the method call `step`. The caller checks that it is a mock.
fn get_configured_mock<'t>(step: &Step<'t>) -> Option<&'t Term> {
    step.event.term.get_callee().and_then(|_| get_receiver(&step.event.term))
}

/// Returns the member whose mock `step` configures. Returns `None` if earlier configuration of an assigned mock may
/// remain in effect, as it does after `mockReturnValueOnce`.
fn find_mocked_member<'t>(test: &'t IndexedTest, step: &Step<'t>) -> Option<&'t Term> {
    let mock = get_configured_mock(step)?;
    if !mock.has_effect(CallEffects::CREATES_MOCK_FUNCTION) {
        return Some(mock);
    }
    let [start, end] =
        [mock.time, step.event.term.time + 1].map(|time| test.events().partition_point(|it| it.term.time < time));
    let events = || test.events().get(start..end).into_iter().flatten().map(|it| &it.term);
    let configures_one_call = |call: &Term| {
        call.get_callee().and_then(Term::get_last_segment).is_some_and(|name| name.ends_with("Once"))
            && get_receiver(call).is_some_and(|it| it.time == mock.time)
    };
    let mut assignments = events().filter_map(|it| it.match_operator(Intrinsic::Assignment));
    let target = assignments.find(|operands| operands[1].time == mock.time)?.first();
    target.filter(|_| !events().any(configures_one_call))
}

/// Removes from `steps` and returns one patch for each entry of `patch`, if it sets the keys of a mapping to literals and
/// `steps` has them all.
fn extract_key_patches<'t>(patch: &Term, steps: &mut Vec<Step<'t>>) -> Vec<Step<'t>> {
    let Some([mapping, record]) = patch.match_operator(Intrinsic::Patch) else { return Vec::new() };
    let hash_key_patch = |pair: &Term| {
        let target = Term::new_op(Intrinsic::Index, vec![mapping.clone(), pair.args[0].clone()], pair.range.clone());
        Term::new_op(Intrinsic::Patch, vec![target, pair.args[1].clone()], pair.range.clone()).hash
    };
    let is_literal_record =
        record.kind == TermKind::Record && record.args.iter().all(|it| it.args[1].as_literal().is_some());
    let hashes =
        Vec::from_iter(record.args.iter().filter(|_| is_literal_record).take(MAX_PATCHED_KEYS).map(hash_key_patch));
    let is_complete = hashes.len() == record.args.len()
        && hashes.iter().all(|hash| steps.iter().any(|it| it.event.term.hash == *hash));
    steps.extract_if(.., |it| is_complete && hashes.contains(&it.event.term.hash)).collect()
}

impl Differ<'_> {
    /// Moves to `matched` each unmatched patch of several keys of a mapping, if the other revision patches each of those
    /// keys by itself.
    pub(super) fn match_mapping_patches<'t>(
        &self,
        old: &mut Vec<Step<'t>>,
        new: &mut Vec<Step<'t>>,
        matched: &mut MatchedSteps<'t>,
    ) {
        // Only the environment qualifies: for any other mapping, the same `Patch` term may replace it as a whole.
        let environments = &self.get_library_tables().environment_accessors;
        let has_non_environment_target =
            |step: &Step| !step.event.term.args.first().is_some_and(|it| environments.matches_term(it));
        old.retain(|step| {
            if has_non_environment_target(step) {
                return true;
            }
            let patches = extract_key_patches(&step.event.term, new);
            matched.extend(patches.iter().map(|it| (step.event, it.event)));
            patches.is_empty()
        });
        new.retain(|step| {
            if has_non_environment_target(step) {
                return true;
            }
            let patches = extract_key_patches(&step.event.term, old);
            matched.extend(patches.iter().map(|it| (it.event, step.event)));
            patches.is_empty()
        });
    }

    /// Removes from the steps `old` and `new` each `object.member = mock` that the other revision lacks, together with
    /// the configuration of `mock`, if the other revision applies that configuration to `object.member` itself. Returns
    /// the pairs of configuration steps.
    pub(super) fn match_mock_assignments<'t>(
        &mut self,
        old: &mut Vec<Step<'t>>,
        new: &mut Vec<Step<'t>>,
    ) -> MatchedSteps<'t> {
        let mut matched = MatchedSteps::new();
        while let Some((own, other)) = self.match_mock_assignment(Side::Head, new, old) {
            matched.push((other, own));
        }
        matched.extend(std::iter::from_fn(|| self.match_mock_assignment(Side::Base, old, new)));
        matched
    }

    /// Matches one assignment among `own`, the steps of `side`. Later ones are tried first: they override the rest.
    /// Returns the configuration steps that it removes from `own` and from `other`.
    fn match_mock_assignment<'t>(
        &mut self,
        side: Side,
        own: &mut Vec<Step<'t>>,
        other: &mut Vec<Step<'t>>,
    ) -> Option<(&'t Event, &'t Event)> {
        let other_test = self.get_test(if side == Side::Base { Side::Head } else { Side::Base });
        let assignments = own.iter().rev().filter_map(|step| {
            let [target, mock] = step.event.term.match_operator(Intrinsic::Assignment)? else { return None };
            mock.has_effect(CallEffects::CREATES_MOCK_FUNCTION).then_some((step.event, target, mock))
        });
        let (assignment_time, own_index, other_index) =
            assignments.take(super::MAX_CANDIDATES).find_map(|(assignment, target, mock)| {
                let count_assignments =
                    |steps: &[Step]| steps.iter().filter(|it| it.event.term.hash == assignment.term.hash).count();
                (count_assignments(own) > count_assignments(other)).then_some(())?;
                let own_index = own
                    .iter()
                    .position(|it| get_configured_mock(it).is_some_and(|it| it.time == mock.time && it.has_identity))?;
                let (other_index, other_target) =
                    other.iter().enumerate().rev().take(super::MAX_SCANNED).find_map(|(index, it)| {
                        Some((index, find_mocked_member(other_test, it).filter(|member| member.hash == target.hash)?))
                    })?;
                let mut calls = [&other[other_index].event.term, &own[own_index].event.term];
                let mut targets = [other_target, target];
                if side == Side::Base {
                    calls.reverse();
                    targets.reverse();
                }
                let [a, b] = calls;
                let is_same = a.args[0].kind == b.args[0].kind
                    && a.args.len() == b.args.len()
                    && [other[other_index].event, own[own_index].event]
                        .iter()
                        .all(|it| has_same_guards(it, assignment))
                    && self.try_match(|differ| {
                        let owners = targets[0].args.iter().zip(&targets[1].args);
                        owners.for_each(|(a, b)| differ.compare_terms(a, b, ChangeKind::Input));
                        a.args
                            .iter()
                            .zip(&b.args)
                            .skip(1)
                            .for_each(|(a, b)| differ.compare_terms(a, b, ChangeKind::Input));
                        differ.matched_terms.push(MatchedTerms { before: a.clone(), after: b.clone() });
                        differ.record_refactoring(Some(a), Some(b));
                    });
                is_same.then_some((assignment.term.time, own_index, other_index))
            })?;
        let configuration = own.remove(own_index).event;
        own.retain(|step| step.event.term.time != assignment_time);
        Some((configuration, other.remove(other_index).event))
    }
}
