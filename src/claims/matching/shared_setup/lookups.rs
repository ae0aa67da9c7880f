//! Accepts a return value added to a shared stub, for a key that neither the test nor production code can pass to it.

use crate::claims::matching::differ::Differ;
use crate::claims::matching::operands::replace_operands;
use crate::finding::{ChangeKind, Side};
use crate::syntax::Operator;
use crate::trace::Intrinsic;
use crate::trace::term::{Term, TermKind};

/// The maximum number of entries or branches that one edit may add to a stub.
const MAX_ADDED_KEYS: usize = 32;

fn is_parameter(term: &Term) -> bool {
    term.is_op(Intrinsic::Parameter)
}

/// Returns the record in which `term` looks up an argument of its callback.
fn match_lookup(term: &Term) -> Option<&Term> {
    let (table, key) = match (&term.kind, &term.args[..]) {
        (TermKind::Intrinsic(Intrinsic::Index), [table, key]) => (table, key),
        (TermKind::Call, [method, key, ..]) if method.get_last_segment() == Some("get") => (method.args.first()?, key),
        _ => return None,
    };
    (table.kind == TermKind::Record && is_parameter(key)).then_some(table)
}

/// Returns the string that an argument of the callback has to equal or contain for `condition` to hold.
fn match_required_key(condition: &Term) -> Option<&str> {
    let key = match (&condition.kind, &condition.args[..]) {
        (TermKind::Operator(Operator::Truthy), [inner]) => return match_required_key(inner),
        (TermKind::Operator(Operator::Equal | Operator::StrictEqual), [a, b]) if is_parameter(a) => b,
        (TermKind::Operator(Operator::Equal | Operator::StrictEqual | Operator::In), [a, b]) if is_parameter(b) => a,
        _ => return None,
    };
    Some(key.as_string()?)
}

impl Differ<'_> {
    /// Compares `a` with `b` without the entries or leading branches that `b` adds for unreachable keys. Returns
    /// `false` if it adds none.
    pub(super) fn compare_lookups(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        // The added return value may contain its own key, so only the base test's strings are searched for `key`.
        // Production code is searched on both revisions.
        let (base, head) = (self.get_scope(Side::Base), self.get_scope(Side::Head));
        let is_unreachable =
            |key: &str| !base.is_key_in_strings(key) && !base.may_produce_key(key) && !head.may_produce_key(key);
        if let Some([condition, _, otherwise]) = b.match_operator(Intrinsic::Conditional)
            && a.args.first().is_none_or(|old| old.hash != condition.hash)
            && match_required_key(condition).is_some_and(is_unreachable)
        {
            self.record_inert_term(Side::Head, condition);
            self.compare_terms(a, otherwise, kind);
            return true;
        }
        let Some((old, new)) = match_lookup(a).zip(match_lookup(b)) else { return false };
        if !(1..=MAX_ADDED_KEYS).contains(&new.args.len().saturating_sub(old.args.len())) {
            return false;
        }
        let (added, kept): (Vec<_>, Vec<_>) = new.args.iter().cloned().partition(|pair| {
            old.args.binary_search_by_key(&pair.args[0].hash, |it| it.args[0].hash).is_err()
                && pair.args[0].as_string().is_some_and(|key| is_unreachable(key))
        });
        if added.is_empty() {
            return false;
        }
        added.iter().for_each(|pair| self.record_inert_term(Side::Head, pair));
        let table = replace_operands(new, kept);
        let first_operand = if b.kind == TermKind::Call { replace_operands(&b.args[0], [table]) } else { table };
        self.compare_terms(
            a,
            &replace_operands(b, std::iter::once(first_operand).chain(b.args[1..].iter().cloned())),
            kind,
        );
        true
    }
}
