//! Distinguishes the comparisons that differ only in what lowering erases.
//!
//! `a == b`, `b == a` and `&a == b` can run three implementations of `PartialEq`. A test that asserts several of them
//! about the same objects claims each.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::languages::rust::syntax::snippet::Snippet;
use crate::syntax::{Literal, Operator};
use crate::trace::term::Term;
use crate::trace::{Assertion, Intrinsic, NameSet, Trace};

/// The tokens that change the type of an operand, and that lowering erases.
static CONVERSIONS: NameSet = NameSet::new("& to_string to_owned to_vec into as_str as_ref as_slice String");

fn is_comparison_of_values(condition: &Term) -> bool {
    let comparison = condition.match_operator(Operator::Not).and_then(<[Term]>::first).unwrap_or(condition);
    let operands = comparison.match_operator(Operator::Equal).or(comparison.match_operator(Operator::Less));
    operands.is_some_and(|operands| !operands.iter().any(|it| matches!(it.as_literal(), Some(Literal::Bool(_)))))
}

/// For each comparison that `trace` writes in several ways, adds an assertion for each way.
pub fn add_overload_assertions(trace: &mut Trace) {
    let mut assertions_by_comparison = IndexMap::<_, Vec<&Assertion>>::new();
    for assertion in trace.assertions.iter().filter(|it| is_comparison_of_values(&it.term)) {
        assertions_by_comparison
            .entry((assertion.term.hash, assertion.term.identity_hash))
            .or_default()
            .push(assertion);
    }
    let mut added = Vec::new();
    for assertions in assertions_by_comparison.into_values().filter(|it| it.len() > 1) {
        let codes = assertions.into_iter().map(|it| (Snippet::from_file(it.range.text()), it));
        let forms: IndexMap<_, _> = codes.map(|(code, assertion)| (code.hash_tokens(), (code, assertion))).collect();
        let mut counts_by_conversions = FxHashMap::<String, i128>::default();
        for (code, assertion @ Assertion { term, range, .. }) in forms.values().filter(|_| forms.len() > 1) {
            let conversions: String =
                code.tokenize().iter().map(|it| it.text).filter(|it| CONVERSIONS.contains(it)).collect();
            let count = counts_by_conversions.entry(conversions.clone()).or_default();
            *count += 1;
            let form = Term::new_string(format!("{conversions} {count}"), range.clone());
            let term = Term::new_op(Intrinsic::ReflectedComparison, vec![term.clone(), form], range.clone());
            added.push(Assertion { term, ..(*assertion).clone() });
        }
    }
    trace.assertions.extend(added);
    trace.assertions.sort_by_key(|assertion| assertion.time);
}
