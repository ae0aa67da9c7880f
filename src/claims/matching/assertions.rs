//! Compares the conditions of two assertions and the guards under which they run.

use super::differ::Differ;
use super::indexed_test::IndexedTest;
use super::operands::{is_exact_equality, is_value_equality, to_statement_term, to_symbol};
use crate::finding::ChangeKind::{self, Comparison, Disabled, Expected, Input};
use crate::interpreter::call_heuristics::is_constructor_call;
use crate::syntax::{Literal, Operator};
use crate::trace::term::{Term, TermKind, is_symmetric};
use crate::trace::{Assertion, CallEffects, EventKind, GuardKind, Intrinsic, LibraryNames};

/// Maps an operator to the operators that are at least as strict for the same operands.
const STRICTER_OPERATORS: &[(Operator, &[Operator])] = &[
    (Operator::CoercingEqual, &[Operator::Equal, Operator::StrictEqual]),
    (
        Operator::CoercingDeepEqual,
        &[Operator::RecursiveEqual, Operator::DeepEqual, Operator::StrictRecursiveEqual, Operator::StrictEqual],
    ),
    (Operator::RecursiveEqual, &[Operator::StrictRecursiveEqual, Operator::StrictEqual]),
    (Operator::DeepEqual, &[Operator::StrictEqual]),
    (Operator::StrictRecursiveEqual, &[Operator::StrictEqual]),
    (
        Operator::ContainsSubset,
        &[Operator::RecursiveEqual, Operator::DeepEqual, Operator::StrictRecursiveEqual, Operator::StrictEqual],
    ),
    (Operator::SameItems, &[Operator::Equal]),
    (Operator::LessOrEqual, &[Operator::Less]),
];
/// Operator pairs treated as equivalent, because the deep equality of one assertion library has no exact counterpart
/// in another.
const EQUIVALENT_OPERATORS: &[(Operator, Operator)] = &[
    (Operator::DeepEqual, Operator::RecursiveEqual),
    (Operator::RecursiveEqual, Operator::DeepEqual),
    (Operator::DeepEqual, Operator::StrictRecursiveEqual),
    (Operator::StrictRecursiveEqual, Operator::DeepEqual),
];

fn is_exception_assertion(term: &Term) -> bool {
    term.is_op(Intrinsic::Raises) || term.is_op(Intrinsic::Warns)
}

/// Scores how likely `term` is the value under test rather than the expected value.
fn compute_subject_score(term: &Term, depth: usize) -> usize {
    let own_score = match term.kind {
        TermKind::Member(_) => 2,
        TermKind::Call if term.has_identity && !is_constructor_call(term) => 3,
        _ => usize::from(term.is_op(Intrinsic::ThrownError) || term.is_op(Intrinsic::Index)),
    };
    let inner =
        term.args.iter().take(4).filter(|_| depth < 3 && !matches!(term.kind, TermKind::List(_) | TermKind::Record));
    own_score * (4 - depth) + inner.map(|arg| compute_subject_score(arg, depth + 1)).max().unwrap_or(0)
}

/// Returns the kind of change that an edit of the first operand of `term` is, and the kind for its other operands.
fn classify_operands(term: &Term) -> [ChangeKind; 2] {
    match &term.args[..] {
        [a, b] if term.is_op(Operator::In) && a.as_literal().is_some() && b.as_literal().is_none() => [Expected, Input],
        [a, b]
            if (is_symmetric(&term.kind)
                || matches!(term.as_operator(), Some(Operator::Less | Operator::LessOrEqual | Operator::In)))
                && compute_subject_score(b, 0) > compute_subject_score(a, 0) =>
        {
            [Expected, Input]
        }
        _ => [Input, Expected],
    }
}

/// Returns `true` if `term` is an approximate comparison or an exception assertion, whose stricter forms may have other
/// literals.
pub fn has_tolerance(term: &Term) -> bool {
    is_exception_assertion(term) || remove_tolerance(term).is_some()
}

/// Returns the comparison `term` without its tolerance or approximate matcher, or `None` if it has neither.
fn remove_tolerance(term: &Term) -> Option<Term> {
    let is_approximate = |arg: &Term| arg.args.len() > 1 && arg.has_effect(CallEffects::MATCHES_APPROXIMATELY);
    let operands = match term.as_operator()? {
        Operator::EqualToDecimalPlaces | Operator::EqualWithinTolerance => {
            return Some(Term::new_op(Operator::Equal, term.args.get(..2)?.to_vec(), term.range.clone()));
        }
        _ if is_symmetric(&term.kind) && term.args.iter().any(is_approximate) => {
            term.args.iter().map(|it| if is_approximate(it) { &it.args[1] } else { it })
        }
        _ => return None,
    };
    Some(Term::new_op(term.kind.clone(), operands.cloned().collect(), term.range.clone()))
}

/// If `a` and `b` compare with approximate matchers whose named tolerances only shrink, returns the term pairs that
/// must match.
fn match_narrower_approximation<'t>(a: &'t Term, b: &'t Term) -> Option<[(&'t Term, &'t Term); 2]> {
    let split_operands = |equality: &'t Term| {
        let [first, second] = equality.match_operator(Operator::Equal)? else { return None };
        let mut orders = [(first, second), (second, first)].into_iter();
        orders.find_map(|(subject, matcher)| {
            Some((subject, matcher.match_effect(CallEffects::MATCHES_APPROXIMATELY)?.split_first()?))
        })
    };
    let ((old_subject, (old, old_options)), (new_subject, (new, new_options))) =
        (split_operands(a)?, split_operands(b)?);
    let is_narrower = |(old, new): (&Term, &Term)| {
        old.hash == new.hash
            || (matches!(old.kind, TermKind::Keyword(_))
                && old.kind == new.kind
                && old.args[0].as_number().zip(new.args[0].as_number()).is_some_and(|(old, new)| new < old))
    };
    (old_options.len() == new_options.len() && old_options.iter().zip(new_options).all(is_narrower))
        .then_some([(old_subject, new_subject), (old, new)])
}

/// Returns both expected values if `a` and `b` assert that the same subject equals different constants.
pub fn find_conflicting_values<'t>(a: &'t Term, b: &'t Term) -> Option<[&'t Term; 2]> {
    let is_equality = is_exact_equality(a) && a.kind == b.kind;
    let ([a0, a1], [b0, b1]) = (&a.args[..], &b.args[..]) else { return None };
    let is_constant = |value: &Term| {
        value.as_literal().is_some() || (value.literal_hash != 0 && !value.contains_term(is_call_result))
    };
    let is_conflict = |[subject, other, old, new]: &[&Term; 4]| {
        subject.hash == other.hash
            && subject.as_literal().is_none()
            && old.literal_hash != new.literal_hash
            && is_constant(old)
            && is_constant(new)
    };
    let found =
        [[a0, b0, a1, b1], [a1, b1, a0, b0]].into_iter().filter(|_| is_equality && !has_tolerance(a)).find(is_conflict);
    found.map(|[_, _, old, new]| [old, new])
}

fn is_call_result(term: &Term) -> bool {
    term.has_identity && !is_constructor_call(term)
}

/// If `a` asserts that a mock was called and `b` asserts its call count or arguments, returns the term pairs that
/// must match.
fn match_stricter_call_assertion<'t>(
    a: &'t Term,
    b: &'t Term,
    library_names: &LibraryNames,
) -> Option<Vec<(&'t Term, &'t Term)>> {
    let [count, zero] = a.match_operator(Operator::Not)?.first()?.match_operator(Operator::Equal)? else { return None };
    let is_counter =
        |it: &&Term| it.get_last_segment().is_some_and(|name| library_names.call_count_members.contains(&name));
    let mock = std::iter::successors(Some(count), |it| it.args.first()).find(|it| !is_counter(it))?;
    let is_plain_length =
        count.get_last_segment() == Some("length") && count.args.first().is_some_and(|it| !is_counter(&it));
    if zero.as_int() != Some(0) || is_plain_length {
        return None;
    }
    match (&b.kind, &b.args[..]) {
        (TermKind::Operator(Operator::Equal), [counted, times]) if times.as_int() > Some(0) && is_counter(&count) => {
            Some(vec![(count, counted)])
        }
        (TermKind::Intrinsic(Intrinsic::LastCalledWith | Intrinsic::CalledWith), [called, _]) => {
            Some(vec![(mock, called)])
        }
        _ => None,
    }
}

/// If `a` asserts an instance of a class and `b` asserts the exact class, returns the term pairs that must match.
fn match_exact_class_assertion<'t>(a: &'t Term, b: &'t Term) -> Option<[(&'t Term, &'t Term); 2]> {
    let ([subject, class], [typed, exact]) = (a.match_effect(CallEffects::TESTS_CLASS)?, &b.args[..]) else {
        return None;
    };
    Some([(subject, typed.match_effect(CallEffects::RETURNS_CLASS)?.first()?), (class, exact)])
}

/// If `a` compares one field and `b` compares the whole object, returns the term pairs that must match.
fn match_whole_object_assertion<'t>(a: &'t Term, b: &'t Term) -> Option<Vec<(&'t Term, &'t Term)>> {
    let ([field, value], [object, record]) = (a.match_operator(Operator::Equal)?, &b.args[..]) else { return None };
    let key = match &field.kind {
        TermKind::Member(name) => name,
        _ => field.match_operator(Intrinsic::Index)?.get(1)?.as_string()?,
    };
    let is_comparison = (is_value_equality(b) || b.is_op(Operator::ContainsSubset)) && record.kind == TermKind::Record;
    let pair = record.args.iter().find(|pair| is_comparison && pair.args[0].as_string() == Some(key))?;
    Some(vec![(&field.args[0], object), (value, &pair.args[1])])
}

impl Differ<'_> {
    pub(super) fn compare_assertions(&mut self, base: &Assertion, head_test: &IndexedTest, head: &Assertion) {
        let (a, b) = (&base.term, &head.term);
        if !self.try_match(|differ| differ.compare_conditions(a, b, [base, head])) {
            if self.try_match(|differ| differ.compare_as_stricter(a, b)) {
                self.record_refactoring(Some(&to_statement_term(base)), Some(&to_statement_term(head)));
            } else if self.stops_at_first_difference {
                return self.record_difference(Comparison, None, None);
            } else {
                self.compare_conditions(a, b, [base, head]);
            }
        }
        self.compare_expected_constants(head);
        // A condition may be removed, but a loop may not: outside the loop, the assertion covers only the last item.
        let list_loop_guards = |assertion: &Assertion| {
            Vec::from_iter(assertion.guards.iter().filter(|it| it.is_op(GuardKind::ForEach)).cloned())
        };
        if let Some(removed_loop) = list_loop_guards(base).get(list_loop_guards(head).len()) {
            self.record_difference(Disabled, Some(removed_loop), None);
        }
        // Adding a sentinel error, as in `try { f(); throw new Error() } catch`, cannot weaken an existing `catch`.
        let was_caught = |guard: &Term| {
            guard.is_op(GuardKind::SentinelErrorAccepted)
                && base.guards.iter().any(|it| it.is_op(GuardKind::ExceptionCaught))
        };
        for (index, guard) in head.guards.iter().enumerate() {
            if is_guard_asserted(guard, head_test, head) || was_caught(guard) {
                continue;
            }
            // Equal guards may read the results of different calls, so they correspond in order.
            let is_equal = |it: &&Term| it.hash == guard.hash;
            let ordinal = head.guards[..index].iter().filter(is_equal).count();
            let base_guards =
                base.guards.iter().filter(is_equal).take(ordinal + 1).last().into_iter().chain(base.guards.iter());
            if !base_guards.into_iter().any(|old| self.try_match(|differ| differ.compare_terms(old, guard, Input))) {
                let is_unmatched =
                    |old: &&Term| old.kind == guard.kind && head.guards.iter().all(|it| it.hash != old.hash);
                match base.guards.iter().find(is_unmatched) {
                    Some(old) => self.compare_terms(old, guard, Input),
                    None => self.record_difference(Disabled, None, Some(guard)),
                }
            }
        }
    }

    fn compare_conditions(&mut self, a: &Term, b: &Term, assertions: [&Assertion; 2]) {
        let is_same_shape = (a.kind == b.kind
            || self.is_same_primitive_equality(a, b)
            || EQUIVALENT_OPERATORS
                .iter()
                .any(|(old, new)| a.as_operator() == Some(old) && b.as_operator() == Some(new)))
            && a.args.len() == b.args.len();
        match (&a.kind, &b.kind) {
            _ if self.compare_equivalent_forms(a, b, Input) => {}
            (TermKind::Operator(Operator::Not), TermKind::Operator(Operator::Not)) => {
                self.compare_conditions(&a.args[0], &b.args[0], assertions)
            }
            (old, new) if !old.is_operation() && !new.is_operation() => self.compare_terms(a, b, Input),
            (TermKind::Intrinsic(Intrinsic::BudgetExceeded | Intrinsic::UnparsedCode), _) => {
                self.compare_terms(a, b, Input)
            }
            _ if is_same_shape && remove_tolerance(a).is_some() == remove_tolerance(b).is_some() => {
                self.compare_operands(a, b, classify_operands(a))
            }
            _ => self.record_difference(
                Comparison,
                Some(&to_statement_term(assertions[0])),
                Some(&to_statement_term(assertions[1])),
            ),
        }
    }

    /// Records a difference unless the head condition `b` is a stricter form of the base condition `a`.
    fn compare_as_stricter(&mut self, a: &Term, b: &Term) {
        let get_tolerance = |term: &Term| term.args.get(2)?.as_number();
        let is_stricter = |is_smaller_stricter: bool| {
            get_tolerance(a).zip(get_tolerance(b)).is_some_and(|(old, new)| (new < old) == is_smaller_stricter)
        };
        match (a.as_operator(), b.as_operator(), remove_tolerance(a)) {
            (Some(Operator::EqualToDecimalPlaces), Some(Operator::EqualToDecimalPlaces), _) if is_stricter(false) => {
                self.compare_leading_operands(a, b, 2)
            }
            (Some(Operator::EqualWithinTolerance), Some(Operator::EqualWithinTolerance), _) if is_stricter(true) => {
                self.compare_leading_operands(a, b, 2)
            }
            _ if let Some(pairs) = match_narrower_approximation(a, b) => {
                pairs.into_iter().for_each(|(a, b)| self.compare_terms(a, b, Input))
            }
            (_, _, Some(exact)) if is_exact_equality(b) && remove_tolerance(b).is_none() => {
                self.compare_operands(&exact, b, [Input; 2])
            }
            (_, Some(Operator::Equal), _) if let Some(pairs) = match_exact_class_assertion(a, b) => {
                pairs.into_iter().for_each(|(a, b)| self.compare_terms(a, b, Input))
            }
            _ if is_exception_assertion(a) && a.kind == b.kind => {
                for (index, (old, new)) in a.args.iter().zip(&b.args).enumerate() {
                    let classes = to_symbol(old).zip(to_symbol(new)).filter(|_| index == 1);
                    if !old.is_nullish() && classes.is_none_or(|(old, new)| !self.symbol_diff.is_subclass(&new, &old)) {
                        self.compare_terms(old, new, Input);
                    }
                }
            }
            (Some(old), Some(new), _)
                if STRICTER_OPERATORS.iter().any(|(looser, stricter)| looser == old && stricter.contains(new)) =>
            {
                self.compare_operands(a, b, [Input; 2])
            }
            _ => match match_stricter_call_assertion(a, b, self.head_test.get_library_names())
                .or_else(|| match_whole_object_assertion(a, b))
            {
                Some(pairs) => pairs.into_iter().for_each(|(a, b)| self.compare_terms(a, b, Expected)),
                None => self.record_difference(Comparison, None, None),
            },
        }
    }

    fn compare_leading_operands(&mut self, a: &Term, b: &Term, count: usize) {
        a.args.iter().zip(&b.args).take(count).for_each(|(a, b)| self.compare_terms(a, b, Input));
    }
}

/// Returns `true` if a recent assertion already asserts `guard`, which therefore cannot disable `guarded`.
fn is_guard_asserted(guard: &Term, indexed_test: &IndexedTest, guarded: &Assertion) -> bool {
    let (subject, expected_value) =
        guard.match_operator(Operator::Not).map_or((guard, true), |inner| (&inner[0], false));
    let implies_guard = |term: &Term| {
        let is_subject_and_value =
            |a: &Term, b: &Term| a.hash == subject.hash && b.as_literal() == Some(&Literal::Bool(expected_value));
        term.hash == guard.hash
            || matches!(&term.args[..], [a, b] if matches!(term.as_operator(), Some(Operator::Equal | Operator::StrictEqual | Operator::Identical)) && (is_subject_and_value(a, b) || is_subject_and_value(b, a)))
    };
    let assertions = indexed_test.assertions();
    let earlier = &assertions[..assertions.partition_point(|assertion| assertion.time < guarded.time)];
    let has_implied_guards = |guards: &[Term]| {
        guards.iter().all(|it| it.hash != guard.hash && guarded.guards.iter().any(|guard| guard.hash == it.hash))
    };
    // A step between the two assertions may change the result of evaluating the subject again.
    let is_still_valid = |assertion: &Assertion| {
        let events =
            &indexed_test.events()[indexed_test.events().partition_point(|it| it.term.time < assertion.time)..];
        let mut later_events = events.iter().take_while(|it| it.term.time < guarded.time);
        assertion.term.contains_term(|it| (it.hash, it.identity_hash) == (subject.hash, subject.identity_hash))
            || later_events.all(|it| it.kind == EventKind::Call || it.guards.iter().any(|own| own.hash == guard.hash))
    };
    let mut recent_assertions = earlier.iter().rev().take(100);
    recent_assertions.any(|it| implies_guard(&it.term) && has_implied_guards(&it.guards) && is_still_valid(it))
}
