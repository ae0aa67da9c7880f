//! Gives the common checks of JUnit, AssertJ, Truth and Hamcrest one form.

use super::create_operation;
use super::exceptions::create_raises_term;
use crate::interpreter::{AssertionTable, create_condition, lookup_by_name};
use crate::syntax::{Literal, Operator, SequenceKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{GuardKind, Intrinsic};

/// The checks by their names in AssertJ and Truth. `$0` is the subject.
const CHECKS: AssertionTable = AssertionTable(&[
    ("isEqualTo containsExactlyElementsOf", "(== $0 $1)"),
    ("isNotEqualTo", "(not (== $0 $1))"),
    ("isTrue", "$0"),
    ("isFalse", "(not $0)"),
    ("isNull", "(== $0 null)"),
    ("isNotNull", "(not (== $0 null))"),
    ("isZero", "(== $0 0)"),
    ("isNotZero", "(not (== $0 0))"),
    ("isOne", "(== $0 1)"),
    ("isPositive", "(> $0 0)"),
    ("isNegative", "(< $0 0)"),
    ("isNotNegative", "(>= $0 0)"),
    ("isSameAs isSameInstanceAs", "(=== $0 $1)"),
    ("isNotSameAs isNotSameInstanceAs", "(not (=== $0 $1))"),
    ("isInstanceOf", "(instanceof $0 $1)"),
    ("isNotInstanceOf", "(not (instanceof $0 $1))"),
    ("isBetween", "(and (>= $0 $1) (<= $0 $2))"),
    ("isStrictlyBetween", "(and (> $0 $1) (< $0 $2))"),
    ("isNotPositive", "(<= $0 0)"),
    ("isGreaterThan", "(> $0 $1)"),
    ("isGreaterThanOrEqualTo isAtLeast", "(>= $0 $1)"),
    ("isLessThan", "(< $0 $1)"),
    ("isLessThanOrEqualTo isAtMost", "(<= $0 $1)"),
    ("isWithin", "(within $0 $1 $2)"),
    ("hasSize hasLength", "(== (.size $0) $1)"),
    ("hasSameSizeAs", "(== (.size $0) (.size $1))"),
    ("hasSizeGreaterThan", "(> (.size $0) $1)"),
    ("hasSizeGreaterThanOrEqualTo", "(>= (.size $0) $1)"),
    ("hasSizeLessThan", "(< (.size $0) $1)"),
    ("hasSizeLessThanOrEqualTo", "(<= (.size $0) $1)"),
    ("isEmpty isNotPresent", "(.isEmpty $0)"),
    ("isNotEmpty isPresent", "(not (.isEmpty $0))"),
    ("contains", "(includes $0 $1)"),
    ("doesNotContain", "(not (includes $0 $1))"),
    ("containsExactlyInAnyOrderElementsOf", "(same-items $0 $1)"),
    ("startsWith", "(startsWith $0 $1)"),
    ("doesNotStartWith", "(not (startsWith $0 $1))"),
    ("endsWith", "(endsWith $0 $1)"),
    ("doesNotEndWith", "(not (endsWith $0 $1))"),
    ("containsKey", "(containsKey $0 $1)"),
    ("doesNotContainKey", "(not (containsKey $0 $1))"),
    ("hasToString", "(== (.toString $0) $1)"),
    ("hasMessage withMessage", "(== (.getMessage $0) $1)"),
    ("hasMessageContaining withMessageContaining", "(includes (.getMessage $0) $1)"),
    ("hasMessageStartingWith withMessageStartingWith", "(startsWith (.getMessage $0) $1)"),
    ("hasMessageEndingWith withMessageEndingWith", "(endsWith (.getMessage $0) $1)"),
    ("hasNoCause withNoCause", "(== (.getCause $0) null)"),
    ("hasCauseInstanceOf withCauseInstanceOf", "(instanceof (.getCause $0) $1)"),
]);

/// Hamcrest's matchers, each with its name in `create_check`.
const MATCHERS: &[(&str, &str)] = &[
    ("is equalTo", "isEqualTo"),
    ("not", "isNotEqualTo"),
    ("nullValue", "isNull"),
    ("notNullValue", "isNotNull"),
    ("sameInstance theInstance", "isSameAs"),
    ("instanceOf isA", "isInstanceOf"),
    ("greaterThan", "isGreaterThan"),
    ("greaterThanOrEqualTo", "isAtLeast"),
    ("lessThan", "isLessThan"),
    ("lessThanOrEqualTo", "isAtMost"),
    ("closeTo", "isWithin"),
    ("comparesEqualTo", "isEqualByComparingTo"),
    ("hasSize arrayWithSize iterableWithSize aMapWithSize", "hasSize"),
    ("empty emptyString emptyArray emptyIterable anEmptyMap", "isEmpty"),
    ("containsString hasItem hasItems", "contains"),
    ("contains arrayContaining", "containsExactly"),
    ("containsInAnyOrder arrayContainingInAnyOrder", "containsExactlyInAnyOrder"),
    ("startsWith", "startsWith"),
    ("endsWith", "endsWith"),
    ("hasKey", "containsKey"),
    ("hasToString", "hasToString"),
    ("equalToIgnoringCase", "isEqualToIgnoringCase"),
    ("matchesPattern", "matches"),
];

/// Returns the number of operands, `$0` to `$2`, that `template` uses.
pub fn count_operands(template: &str) -> usize {
    ["$0", "$1", "$2"].iter().filter(|it| template.contains(*it)).count()
}

/// Returns the condition of the check `name`, whose `operands` start with the subject.
pub fn create_check(name: &str, operands: Vec<Term>, range: &SourceRange) -> Term {
    let check_pair = |name, subject: &Term, other: Term| create_check(name, vec![subject.clone(), other], range);
    let create_list = |items: &[Term]| Term::new(TermKind::List(SequenceKind::List), items.to_vec(), range.clone());
    let is_offset = |it: &Term| matches!(it.get_last_segment(), Some("within" | "offset" | "withPrecision"));
    match (name, &operands[..]) {
        ("containsExactly", [subject, items @ ..]) => check_pair("isEqualTo", subject, create_list(items)),
        ("containsExactlyInAnyOrder", [subject, items @ ..]) => {
            check_pair("containsExactlyInAnyOrderElementsOf", subject, create_list(items))
        }
        ("contains", [subject, items @ ..]) if items.len() > 1 => {
            create_conjunction(items.iter().map(|it| check_pair(name, subject, it.clone())), range)
        }
        ("isCloseTo" | "isEqualTo", [subject, expected, offset])
            if offset.get_callee().is_some_and(is_offset) && offset.args.len() == 2 =>
        {
            create_check("isWithin", vec![subject.clone(), expected.clone(), offset.args[1].clone()], range)
        }
        _ => {
            let template = CHECKS.find_template(name).filter(|it| count_operands(it) == operands.len());
            let condition = template.and_then(|it| AssertionTable::instantiate_template(it, &operands, range));
            condition.unwrap_or_else(|| create_operation(&format!("check {name}"), operands, range))
        }
    }
}

fn create_conjunction(conditions: impl Iterator<Item = Term>, range: &SourceRange) -> Term {
    let conjunction = conditions.reduce(|a, b| Term::new_op(Operator::And, vec![a, b], range.clone()));
    conjunction.unwrap_or_else(|| Term::new_literal(Literal::Bool(true), range.clone()))
}

fn get_matcher_name(term: &Term) -> Option<&str> {
    term.get_callee()?.as_qualified_name()?.strip_prefix("Matchers.")
}

/// Returns the condition that `actual` satisfies the Hamcrest `matcher`.
pub fn apply_matcher(actual: &Term, matcher: &Term, range: &SourceRange) -> Term {
    let operands = matcher.args.get(1..).unwrap_or_default();
    let is_matcher = |it: &Term| get_matcher_name(it).is_some();
    match (get_matcher_name(matcher), operands) {
        (Some("is"), [inner]) if is_matcher(inner) => apply_matcher(actual, inner, range),
        (Some("not"), [inner]) if is_matcher(inner) => apply_matcher(actual, inner, range).negate(),
        (Some("allOf"), _) => create_conjunction(operands.iter().map(|it| apply_matcher(actual, it, range)), range),
        (Some(name), _) if let Some(check) = lookup_by_name(MATCHERS, name) => {
            // `hasItem(equalTo(x))` is `hasItem(x)`.
            let get_value = |operand: &Term| match (get_matcher_name(operand), &operand.args[..]) {
                (Some("is" | "equalTo"), [_, value]) if !is_matcher(value) => value.clone(),
                _ => operand.clone(),
            };
            create_check(check, std::iter::once(actual.clone()).chain(operands.iter().map(get_value)).collect(), range)
        }
        _ => create_operation("satisfies", vec![actual.clone(), matcher.clone()], range),
    }
}

/// Returns the canonical form of `condition`, such as `a == b` for `a.equals(b)`, or `None` if no rule applies.
pub fn normalize_condition(condition: &Term) -> Option<Term> {
    let range = &condition.range;
    let is_bool = |term: &Term, value| term.as_literal() == Some(&Literal::Bool(value));
    match (&condition.kind, &condition.args[..]) {
        (TermKind::Operator(Operator::Not), [inner]) => Some(normalize_condition(inner)?.negate()),
        (TermKind::Operator(Operator::Equal), [a, b]) => {
            normalize_equality(a, b, range).or_else(|| normalize_equality(b, a, range))
        }
        (TermKind::Operator(Operator::InstanceOf), [error, class]) => Some(create_raises_term(
            error.match_operator(Intrinsic::ThrownError)?.first()?.clone(),
            class.clone(),
            range,
        )),
        // Asserting a flag that only a `catch` block sets asserts that the `try` block throws.
        (TermKind::Intrinsic(Intrinsic::Conditional), [caught, then, otherwise])
            if is_bool(then, true) && is_bool(otherwise, false) =>
        {
            let [class, error] = caught.match_operator(GuardKind::ExceptionCaught)? else { return None };
            let call = error.match_operator(Intrinsic::ThrownError)?.first()?;
            Some(create_raises_term(call.clone(), class.clone(), range))
        }
        (TermKind::Member(name), [subject]) if name == "isPresent" => {
            Some(create_check(name, vec![subject.clone()], range))
        }
        (TermKind::Call, [callee, argument]) => {
            let operands = vec![callee.args.first()?.clone(), argument.clone()];
            match callee.get_last_segment()? {
                "equals" => Some(create_condition(Operator::Equal, operands, range)),
                name @ ("contains" | "containsKey" | "startsWith" | "endsWith") => {
                    Some(create_check(name, operands, range))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn normalize_equality(subject: &Term, expected: &Term, range: &SourceRange) -> Option<Term> {
    match (&subject.kind, expected.as_literal()) {
        (TermKind::Literal(_), _) => None,
        (_, Some(Literal::Bool(is_true))) => {
            let subject = normalize_condition(subject).unwrap_or_else(|| subject.clone());
            Some(if *is_true { subject } else { subject.negate() })
        }
        (TermKind::Member(name), Some(Literal::Int(0))) if name == "size" || name == "length" => {
            Some(create_check("isEmpty", subject.args.to_vec(), range))
        }
        (TermKind::Member(name), Some(_)) if name == "length" => {
            Some(create_check("hasSize", vec![subject.args.first()?.clone(), expected.clone()], range))
        }
        _ => None,
    }
}
