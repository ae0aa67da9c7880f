//! Lets a production constant stand for its literal value. Replacing one with the other changes nothing, and editing a
//! constant that is an expected value changes the claim.

use super::differ::Differ;
use super::indexed_test::IndexedTest;
use super::operands::{ComparedOperands, is_exact_equality, to_symbol};
use super::{Claim, ClaimSource};
use crate::finding::{ChangeKind, Side};
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::symbols::{SymbolDiff, fold_operation, match_path_join};
use crate::syntax::{Name, Operator};
use crate::trace::term::{Term, TermKind};
use crate::trace::{Assertion, Intrinsic};

/// The maximum nesting of the operations in which constants are substituted.
const MAX_SUBSTITUTION_DEPTH: usize = 4;
const MAX_OPERANDS: usize = 12;

/// Returns `true` if constants are the only production code that `condition` reads, so they are its subject.
fn has_constant_subject(symbol_diff: &SymbolDiff, condition: &Term) -> bool {
    let is_constant = |reference: &&Term| {
        to_symbol(reference.get_root())
            .is_some_and(|it| symbol_diff.is_library(&it) || symbol_diff.get_constant_value(Side::Base, &it).is_some())
    };
    let operands = ComparedOperands::new(condition);
    operands.results.is_empty() && operands.references.iter().all(is_constant)
}

/// Returns the references that `assertion` compares and whose names are those of edited constants.
fn list_edited_references<'t>(symbol_diff: &SymbolDiff, assertion: &'t Assertion) -> Vec<&'t Term> {
    let edited_names = symbol_diff.get_edited_constant_names();
    if edited_names.is_empty() {
        return Vec::new();
    }
    let mut references = ComparedOperands::new(&assertion.term).references;
    references.retain(|reference| {
        let name = reference.get_root().as_qualified_name();
        name.is_some_and(|it| it.iter_segments().any(|segment| edited_names.contains(&Name::from(segment))))
    });
    references
}

/// Returns `true` if `claim` may differ from a head claim that has the same key.
pub fn may_expect_edited_constant(symbol_diff: &SymbolDiff, claim: &Claim) -> bool {
    matches!(claim.source, ClaimSource::Assertion(index)
        if !list_edited_references(symbol_diff, &claim.indexed_test.assertions()[index]).is_empty())
}

/// Returns `true` if the test passes `reference` to production code, or to a mock, before `assertion`.
fn is_input(reference: &Term, indexed_test: &IndexedTest, assertion: &Assertion) -> bool {
    let events = indexed_test.events()[..indexed_test.count_preceding_events(assertion)].iter().map(|it| &it.term);
    let mut uses = events
        .filter(|it| it.kind != TermKind::Call || !is_constructor_call(it))
        .chain(ComparedOperands::new(&assertion.term).results);
    uses.any(|term| term.contains_term(|it| it.hash == reference.hash))
}

impl Differ<'_> {
    /// Returns `term` with the constants of `side` replaced by their values, and folded.
    fn substitute_constants(&self, side: Side, term: &Term, depth: usize) -> Term {
        if let Some(symbol) = to_symbol(term) {
            let value =
                self.symbol_diff.get_constant_value(side, &symbol).filter(|_| !self.get_test(side).is_patched(term));
            return value.unwrap_or_else(|| term.clone());
        }
        let is_foldable = matches!(term.as_intrinsic(), Some(Intrinsic::Concatenation | Intrinsic::Index))
            || matches!(
                term.as_operator(),
                Some(Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Negate)
            )
            || match_path_join(term).is_some();
        if !is_foldable || depth == MAX_SUBSTITUTION_DEPTH || term.args.len() > MAX_OPERANDS {
            return term.clone();
        }
        let args = term.args.iter().map(|arg| self.substitute_constants(side, arg, depth + 1)).collect();
        let folded = fold_operation(Term::new(term.kind.clone(), args, term.range.clone()));
        if folded.hash == term.hash { term.clone() } else { folded }
    }

    /// Returns `true` if `a` and `b` have different forms but are equal once constants are replaced by their values.
    pub(super) fn compare_constant_values(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let has_same_form = a.kind == b.kind && a.args.len() == b.args.len();
        if has_same_form && match_path_join(a).is_none() && !a.is_op(Intrinsic::Concatenation) {
            return false;
        }
        let (old, new) = (self.substitute_constants(Side::Base, a, 0), self.substitute_constants(Side::Head, b, 0));
        (old.hash != a.hash || new.hash != b.hash)
            && !has_constant_subject(self.symbol_diff, &self.base_assertion.term)
            && self.try_match(|differ| differ.compare_terms(&old, &new, kind))
    }

    /// Returns `true` if `a` and `b` are equalities with a primitive operand, on which all exact equalities agree.
    pub(super) fn is_same_primitive_equality(&self, a: &Term, b: &Term) -> bool {
        let is_primitive = |side, equality: &Term| {
            equality.is_op(Operator::Equal)
                || equality.args.iter().any(|it| self.substitute_constants(side, it, 0).as_literal().is_some())
        };
        is_exact_equality(a) && is_exact_equality(b) && is_primitive(Side::Base, a) && is_primitive(Side::Head, b)
    }

    /// Records each edit of a constant that both the base assertion and `head` expect, unless it is also an input.
    pub(super) fn compare_expected_constants(&mut self, head: &Assertion) {
        let (symbol_diff, base) = (self.symbol_diff, self.base_assertion);
        let head_references = list_edited_references(symbol_diff, head);
        for old in list_edited_references(symbol_diff, base) {
            let is_counterpart = |new: &&&Term| {
                let symbols = to_symbol(old.get_root()).zip(to_symbol(new.get_root()));
                old.args.get(1).map(|key| key.hash) == new.args.get(1).map(|key| key.hash)
                    && symbols.is_some_and(|(old, new)| old == new || symbol_diff.is_same_symbol(&old, &new))
            };
            let Some(new) = head_references.iter().find(is_counterpart) else { continue };
            let (before, after) =
                (self.substitute_constants(Side::Base, old, 0), self.substitute_constants(Side::Head, new, 0));
            if before.hash == old.hash
                || before.hash == after.hash
                || is_input(old, self.base_test, base)
                || has_constant_subject(symbol_diff, &base.term)
            {
                continue;
            }
            // A constant that is no longer a literal is shown as its definition.
            let definition = to_symbol(&after).and_then(|it| symbol_diff.find_head_definition_range(&it));
            let after = definition.map_or(after.clone(), |range| Term::new_digest(after.hash, range));
            self.compare_terms(&before, &after, ChangeKind::Expected);
        }
    }
}
