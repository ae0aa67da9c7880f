//! Compares callbacks that tests pass to production code.

use super::differ::Differ;
use crate::finding::ChangeKind;
use crate::trace::term::Term;
use crate::trace::{GuardKind, Intrinsic};

/// Returns the steps of a `callback` that contains assertions. They are compared as steps of those assertions.
fn get_recorded_steps(callback: &Term) -> Option<&[Term]> {
    callback.args.iter().find_map(|part| part.match_operator(Intrinsic::StepDigests))
}

/// Returns the parts of `callback` except its recorded steps and its `CallbackInvoked` marker. The marker links
/// the callback to the objects that it mutates, and may be added or removed.
fn get_comparable_parts(callback: &Term) -> Vec<&Term> {
    callback
        .args
        .iter()
        .filter(|part| {
            part.match_operator(Intrinsic::StepDigests).or(part.match_operator(GuardKind::CallbackInvoked)).is_none()
        })
        .collect()
}

impl Differ<'_> {
    /// Returns `true` if callback parameters `a` and `b` have the same name and production code has changed, so the
    /// new index is assumed to follow that change.
    pub(super) fn is_reordered_parameter(&self, a: &Term, b: &Term) -> bool {
        let get_name_hash = |parameter: &Term| parameter.provenance.first().map(|name| name.hash);
        a.args[1].hash == b.args[1].hash
            && get_name_hash(a).is_some()
            && get_name_hash(a) == get_name_hash(b)
            && self.symbol_diff.has_production_changes()
    }

    pub(super) fn compare_callbacks(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let (mut old, mut new) = (get_comparable_parts(a), get_comparable_parts(b));
        // Once a callback contains an assertion, its steps are no longer direct parts of its term.
        if let (None, Some(steps)) = (get_recorded_steps(a), get_recorded_steps(b)) {
            old.retain(|part| {
                let step = part.match_operator(Intrinsic::GuardedStep).map_or(*part, |guarded| &guarded[0]);
                let step = step.match_operator(Intrinsic::Await).map_or(step, |awaited| &awaited[0]);
                let is_kept = steps.iter().any(|it| it.hash == step.hash);
                self.callback_step_hashes.extend(is_kept.then_some(step.hash));
                !is_kept
            });
            if old.len() < new.len() {
                new.retain(|result| !result.is_nullish() && !self.callback_step_hashes.contains(&result.hash));
            }
        }
        if old.len() != new.len() {
            let is_same = |(old, new): &(&&Term, &&Term)| old.hash == new.hash;
            let prefix_length = old.iter().zip(&new).take_while(is_same).count();
            let suffix_length =
                old[prefix_length..].iter().rev().zip(new[prefix_length..].iter().rev()).take_while(is_same).count();
            let [removed, added] =
                [old, new].map(|parts| parts[prefix_length..parts.len() - suffix_length].first().copied());
            return match removed.xor(added).is_some_and(|step| step.has_identity) {
                true => self.record_difference(kind, removed, added),
                false => self.record_difference(kind, Some(a), Some(b)),
            };
        }
        old.into_iter().zip(new).for_each(|(old, new)| self.compare_terms(old, new, kind));
        let get_called_marker =
            |callback: &'_ Term| callback.args.last().filter(|it| it.is_op(GuardKind::CallbackInvoked)).cloned();
        get_called_marker(a).zip(get_called_marker(b)).inspect(|(old, new)| self.compare_terms(old, new, kind));
    }
}
