//! Compares records and fakes member by member.

use super::ApiChange;
use super::differ::{Differ, Difference, MAX_DIFFERENCES};
use crate::finding::{ChangeKind, Side};
use crate::symbols::LibraryTables;
use crate::syntax::{Literal, Name};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, Intrinsic};

/// The maximum number of fields of a fake that are searched for renames.
const MAX_FIELDS: usize = 50;

/// Returns `true` if `pair` is a method that runs only when it is called by name, unlike `__eq__`. If its class has no
/// external base class, no code on base can have called a newly added one.
pub fn is_ordinary_method(pair: &Term, tables: &LibraryTables) -> bool {
    pair.args[0]
        .as_string()
        .is_some_and(|name| !(name.starts_with('_') && name.ends_with('_')) || tables.debugging_methods.contains(name))
        && pair.args[1].is_op(Intrinsic::Lambda)
}

/// Returns `true` if `pair` is a factory trait or a class of traits. A trait has no effect until a call
/// enables it, so a factory may add one.
pub fn is_factory_trait(pair: &Term) -> bool {
    match pair.args[1].match_operator(Intrinsic::Class) {
        Some([members]) => !members.args.is_empty() && members.args.iter().all(is_factory_trait),
        _ => pair.args[1].has_effect(CallEffects::DECLARES_FACTORY_TRAIT),
    }
}

/// Returns `true` if the items common to `a` and `b` are in a different order.
pub fn is_reordered(a: &[Term], b: &[Term]) -> bool {
    let list_common_hashes = |own: &[Term], other: &[Term]| {
        Vec::from_iter(own.iter().map(|it| it.hash).filter(|hash| other.iter().any(|it| it.hash == *hash)))
    };
    list_common_hashes(a, b) != list_common_hashes(b, a)
}

/// Returns the `(old, new)` names of the initially empty fields that were renamed between fakes `a` and `b`.
fn find_renamed_fields(a: &Term, b: &Term) -> Vec<(Name, Name)> {
    let list_exclusive_fields = |own: &Term, other: &Term| {
        let is_own = |pair: &&Term| other.args.iter().all(|it| it.args[0].hash != pair.args[0].hash);
        let mut pairs = Vec::from_iter(own.args.iter().take(MAX_FIELDS).filter(is_own).cloned());
        pairs.sort_by_key(|pair| pair.args[1].range.start);
        pairs
    };
    let (removed, added) = (list_exclusive_fields(a, b), list_exclusive_fields(b, a));
    let pairs =
        removed.iter().zip(&added).filter(|(old, new)| is_empty_field(old) && old.args[1].hash == new.args[1].hash);
    pairs.filter_map(|(old, new)| old.args[0].as_string().cloned().zip(new.args[0].as_string().cloned())).collect()
}

/// Returns `true` if `pair` has an empty initial value, as in `calls = []`. A fake may add such a field, because it is
/// assumed only to record calls.
pub fn is_empty_field(pair: &Term) -> bool {
    let value = &pair.args[1];
    let is_empty = matches!(value.kind, TermKind::List(_) | TermKind::Record) && value.args.is_empty();
    is_empty || value.is_nullish() || matches!(value.as_literal(), Some(Literal::Bool(false) | Literal::Int(0)))
}

/// Returns `true` if `value` is that of a helper's parameter for which the call has no argument.
fn is_omitted_argument(value: &Term) -> bool {
    value.as_literal() == Some(&Literal::Undefined) && value.range.text().contains('(')
}

impl Differ<'_> {
    /// Records the fields renamed between fakes `a` and `b`. Only fields that satisfy `is_empty_field` count.
    pub(super) fn record_renamed_fields(&mut self, a: &Term, b: &Term) {
        if let (Some([old, _]), Some([new, _])) =
            (a.match_operator(Intrinsic::Instance), b.match_operator(Intrinsic::Instance))
        {
            self.renamed_fields.extend(find_renamed_fields(old, new));
        }
    }

    /// Returns `true` if `a` and `b` read the same renamed field of a fake, externally or from one of its methods.
    pub(super) fn reads_renamed_field(&mut self, a: &Term, b: &Term) -> bool {
        let (TermKind::Member(old), TermKind::Member(new)) = (&a.kind, &b.kind) else { return false };
        self.record_renamed_fields(&a.args[0], &b.args[0]);
        matches!(a.args[0].as_intrinsic(), Some(Intrinsic::Instance | Intrinsic::Receiver))
            && self.renamed_fields.contains(&(old.clone(), new.clone()))
    }

    pub(super) fn compare_records(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let find_key = |record: &'_ Term, pair: &Term| {
            record.args.binary_search_by_key(&pair.args[0].hash, |it| it.args[0].hash).ok()
        };
        let mut added: Vec<_> = b.args.iter().filter(|pair| find_key(a, pair).is_none()).collect();
        for pair in &a.args {
            let is_renamed = |differ: &mut Self, other: &Term| {
                let names = pair.args[0].as_string().zip(other.args[0].as_string());
                let methods = names.filter(|_| is_ordinary_method(pair, differ.get_library_tables()));
                differ.is_same_key(&pair.args[0], &other.args[0])
                    || names.is_some_and(|(old, new)| differ.renamed_fields.contains(&(old.clone(), new.clone())))
                    || methods.is_some_and(|(old, new)| {
                        differ.confirm_member_rename(old, new, differ.symbol_diff.is_method_call_replaced(old, new))
                    })
                    || differ.try_match(|differ| differ.compare_terms(&pair.args[0], &other.args[0], kind))
            };
            let take_renamed_pair = || {
                added
                    .iter()
                    .take(MAX_DIFFERENCES)
                    .position(|other| is_renamed(self, other))
                    .map(|index| added.remove(index))
            };
            match find_key(b, pair).map(|index| &b.args[index]).or_else(take_renamed_pair) {
                Some(other) => self.compare_terms(&pair.args[1], &other.args[1], kind),
                None if self.is_inert_member(Side::Base, a, pair, kind) => self.record_refactoring(Some(pair), None),
                None => self.record_difference(kind, Some(pair), None),
            }
        }
        for pair in added {
            let is_bare_mock = pair.args[1].has_effect(CallEffects::CREATES_MOCK_FUNCTION);
            let is_unused_mock = is_bare_mock && kind != ChangeKind::Expected && self.is_outside_test(&pair.range);
            let is_inert = !is_unused_mock && self.is_inert_member(Side::Head, b, pair, kind);
            let is_omitted = kind != ChangeKind::Expected
                && self.is_outside_test(&pair.args[0].range)
                && is_omitted_argument(&pair.args[1]);
            match is_unused_mock
                || is_omitted
                || is_inert
                || pair.args[0]
                    .as_string()
                    .is_some_and(|name| self.is_newly_required_setup_field(b, name, &pair.args[0].range, kind))
            {
                true => {
                    self.record_refactoring(None, Some(pair));
                    if is_unused_mock || is_inert {
                        self.record_fake_member(pair)
                    } else if !is_omitted {
                        self.record_api_change(ApiChange::InputAdded)
                    }
                }
                false => self.record_difference(kind, None, Some(pair)),
            }
        }
    }

    /// Compares the members of a fake or the routes of a fake server. Added entries that satisfy `is_addable` are
    /// recorded as refactorings.
    pub(super) fn compare_extensible_records(
        &mut self,
        a: &Term,
        b: &Term,
        kind: ChangeKind,
        is_addable: impl Fn(&Term) -> bool,
    ) {
        let start_index = self.differences.len();
        self.compare_records(a, b, kind);
        let is_allowed_addition = |it: &mut Difference| {
            let is_own = |pair: &Term| b.args.iter().any(|own| own.address() == pair.address());
            it.before.is_none() && it.after.as_ref().is_some_and(|pair| is_own(pair) && is_addable(pair))
        };
        let added: Vec<_> = self.differences.extract_if(start_index.., is_allowed_addition).collect();
        for pair in added.iter().filter_map(|difference| difference.after.as_ref()) {
            self.record_refactoring(None, Some(pair));
            self.record_fake_member(pair);
        }
    }

    /// Returns `true` if a factory or fixture sets `field` at `range` and production code newly requires it.
    pub fn is_newly_required_setup_field(
        &self,
        object: &Term,
        field: &str,
        range: &SourceRange,
        kind: ChangeKind,
    ) -> bool {
        !self.is_expected_value(object, kind)
            && self.is_outside_test(range)
            && self.symbol_diff.is_newly_required(field)
    }

    /// Returns `true` if `object` is an expected value. An object passed to production code is an input, even if an
    /// assertion also expects it.
    pub fn is_expected_value(&self, object: &Term, kind: ChangeKind) -> bool {
        kind == ChangeKind::Expected && !self.head_test.is_passed_to_production_code(object)
    }

    fn is_outside_test(&self, range: &SourceRange) -> bool {
        !self.head_test.test.range.contains(range)
    }
}
