//! Normalizes the conditions of `assert` statements.

use super::kinds::DialectOperation;
use crate::interpreter::Interpreter;
use crate::project::snapshots::SnapshotAssertion;
use crate::syntax::Operator;
use crate::syntax::Syntax;
use crate::syntax::tokens::{Lexer, Token, TokenKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{Assertion, Intrinsic};

/// Returns the operands `a` and `b` if `term` is `a - b` or `abs(a - b)`.
fn match_subtraction(term: &Term) -> Option<&[Term]> {
    term.match_call("abs").and_then(<[Term]>::first).unwrap_or(term).match_operator(Operator::Subtract)
}

/// Rewrites the `assert` condition `condition` as the equivalent unittest or mock assertion, if there is one.
pub fn normalize_condition(condition: &Term) -> Option<Term> {
    let create_operation = |kind: TermKind, operands| Some(Term::new(kind, operands, condition.range.clone()));
    match (&condition.kind, &condition.args[..]) {
        (TermKind::Operator(Operator::Not), [inner]) => {
            Some(normalize_condition(inner)?.negate().with_range(condition.range.clone()))
        }
        // `isinstance(literal, C)` folds to false for a production class `C`, which is inexact, so keep the call.
        (TermKind::Literal(_), _) => {
            condition.provenance.first().filter(|it| it.is_op(DialectOperation::InstanceCheck)).cloned()
        }
        (TermKind::Member(name), [mock]) if name == "called" => {
            let count = Term::new(TermKind::Member("call_count".into()), vec![mock.clone()], condition.range.clone());
            create_operation(
                Operator::Not.into(),
                vec![create_operation(Operator::Equal.into(), vec![count, Term::new_int(0, condition.range.clone())])?],
            )
        }
        (TermKind::Operator(Operator::In), [substring, message]) => {
            let is_literal_pattern =
                substring.as_string().is_some_and(|text| !text.contains(|c| "\\^$*+?[]{}()|".contains(c)));
            let error = message
                .match_call("str")?
                .first()
                .filter(|it| is_literal_pattern && it.is_op(Intrinsic::ThrownError))?;
            create_operation(Operator::Matches.into(), vec![error.clone(), substring.clone()])
        }
        (TermKind::Operator(Operator::LessOrEqual), [delta, tolerance]) if delta.match_call("abs").is_some() => {
            create_operation(
                Operator::EqualWithinTolerance.into(),
                [match_subtraction(delta)?, std::slice::from_ref(tolerance)].concat(),
            )
        }
        (TermKind::Operator(Operator::Equal), [a, b]) => [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
            match (a.match_call("round"), b.match_call("pytest.approx")) {
                (Some([delta, places]), _) if b.as_int() == Some(0) => create_operation(
                    Operator::EqualToDecimalPlaces.into(),
                    [match_subtraction(delta)?, std::slice::from_ref(places)].concat(),
                ),
                _ if let (TermKind::Member(name), Some(args)) = (&a.kind, b.match_call("unittest.mock.call"))
                    && name == "call_args" =>
                {
                    create_operation(
                        Intrinsic::LastCalledWith.into(),
                        vec![a.args[0].clone(), Interpreter::create_expected_call(&a.args[0], args.to_vec(), &b.range)],
                    )
                }
                (_, Some([expected, tolerance])) if tolerance.kind == TermKind::Keyword("abs".into()) => {
                    create_operation(
                        Operator::EqualWithinTolerance.into(),
                        vec![a.clone(), expected.clone(), tolerance.args[0].clone()],
                    )
                }
                _ => None,
            }
        }),
        _ => None,
    }
}

/// Returns `true` if `condition` is the comparison of `earlier` with a different operand order or operator.
/// `a < b` and `b > a` call different methods, as do `a == b`, `b == a` and `a != b`.
pub fn is_reflected_comparison(earlier: &Assertion, condition: &Term, range: &SourceRange) -> bool {
    let get_comparison_form = |condition: &Term, range: &SourceRange| {
        let comparison = condition.match_operator(Operator::Not).map_or(condition, |inner| &inner[0]);
        let [a, b] = [Operator::Equal, Operator::Less, Operator::LessOrEqual]
            .into_iter()
            .find_map(|operator| comparison.match_operator(operator))?
        else {
            return None;
        };
        let is_reflection = |token: Token| {
            token.kind != TokenKind::String
                && (token.text.starts_with(['!', '>'])
                    || ["assertNotEqual", "assertGreater"].iter().any(|it| token.text.starts_with(it)))
        };
        let is_reflected =
            Lexer::new(range.text(), crate::languages::python::Python.get_lexer_rules()).any(is_reflection);
        let is_constructed = |operand: &Term| operand.get_callee().is_some() || operand.is_op(Intrinsic::Instance);
        (is_constructed(a) && is_constructed(b) && comparison.contains_objects).then_some((a.hash, is_reflected))
    };
    (earlier.term.hash, earlier.term.identity_hash) == (condition.hash, condition.identity_hash)
        && get_comparison_form(&earlier.term, &earlier.range)
            .zip(get_comparison_form(condition, range))
            .is_some_and(|(old, new)| old != new)
}

/// Converts syrupy's `a == snapshot` into a snapshot assertion, returned with its subject and options.
pub fn match_snapshot_assertion(condition: &Term) -> Option<(Vec<Term>, SnapshotAssertion)> {
    let [a, b] = condition.match_operator(Operator::Equal)? else { return None };
    let (subject, snapshot) = if is_snapshot(b) { (a, b) } else { (b, Some(a).filter(|it| is_snapshot(it))?) };
    let is_name = |arg: &&Term| arg.kind == TermKind::Keyword("name".into());
    let hint = snapshot.args.iter().find(is_name).and_then(|it| it.args[0].as_string()).map(ToString::to_string);
    let options = snapshot
        .args
        .iter()
        .filter(|arg| !is_name(arg) && arg.as_qualified_name().is_none_or(|name| name != "self.snapshot"));
    Some((std::iter::once(subject).chain(options).cloned().collect(), SnapshotAssertion { hint, is_inline: false }))
}

fn is_snapshot(term: &Term) -> bool {
    match &term.kind {
        TermKind::Ref(name) => name.is_within("self.snapshot"),
        TermKind::Call | TermKind::Member(_) => is_snapshot(&term.args[0]),
        _ => false,
    }
}
