//! Builds one term for each condition, whether it is written with operators, library functions or assertions.

use super::structs::is_struct_literal;
use super::{create_operation, is_nil};
use crate::interpreter::{Interpreter, Object, Value, create_condition};
use crate::syntax::{Literal, Operator};
use crate::trace::term::{SourceRange, Term, TermKind};

/// `(condition)`: the result of `cmp.Diff`, which is empty if `condition` is true.
pub const DIFF: &str = "diff";
/// `(condition)`: the result of an assertion.
pub const PASSED: &str = "passed";

pub fn create_boolean(value: bool, range: &SourceRange) -> Term {
    Term::new_literal(Literal::Bool(value), range.clone())
}

fn as_boolean(term: &Term) -> Option<bool> {
    if let Some(Literal::Bool(value)) = term.as_literal() { Some(*value) } else { None }
}

pub fn negate_condition(condition: &Term) -> Term {
    as_boolean(condition).map_or_else(|| condition.negate(), |value| create_boolean(!value, &condition.range))
}

/// Converts `term` to a condition. The interpreter would treat `IsValid()` as a truthy constructor call.
pub fn to_condition(interpreter: &mut Interpreter, term: Term) -> Term {
    let condition = match (&term.kind, &term.args[..]) {
        (TermKind::Literal(_), _) => return term,
        (TermKind::Operator(Operator::Truthy), [inner]) => inner.clone(),
        (kind, [inner]) if kind.get_spelling() == Some(PASSED) => inner.clone(),
        // A constant left operand has already been removed.
        (TermKind::Operator(operator @ (Operator::And | Operator::Or)), [left, right])
            if let Some(value) = as_boolean(right) =>
        {
            if value == (*operator == Operator::And) {
                left.clone()
            } else {
                right.clone()
            }
        }
        (TermKind::Operator(_), _) => term,
        _ => Term::new_op(Operator::Equal, vec![term.clone(), create_boolean(true, &term.range)], term.range.clone()),
    };
    match interpreter.eval_truthiness(&condition.clone().into()) {
        Ok(value) => create_boolean(value, &condition.range).with_provenance(vec![condition]),
        Err(_) => condition,
    }
}

fn is_never_nil(interpreter: &Interpreter, value: &Value) -> bool {
    match value {
        Value::Term(term) => {
            // `ErrNotFound` is a sentinel error, but `ErrorHandler` may be `nil`.
            let is_error_variable = |name: &str| {
                let suffix = name.strip_prefix("Err").or(name.strip_prefix("err"));
                suffix.is_some_and(|it| !it.starts_with(char::is_lowercase)) || name == "EOF"
            };
            term.as_qualified_name().is_some_and(|name| is_error_variable(name.get_last_segment()))
                || ["errors#New", "fmt#Errorf"].iter().any(|name| term.match_call(name).is_some())
                || is_struct_literal(term)
        }
        Value::Object(id) => !matches!(interpreter.heap.get(*id), Object::Symbolic(_)),
        Value::Framework(it) => it.kind != crate::interpreter::CoreKind::Conditional,
        _ => true,
    }
}

/// Returns the condition that `left` equals `right`. Equality by `==` and deep equality are not distinguished.
pub fn test_equality(interpreter: &mut Interpreter, left: &Value, right: &Value, range: &SourceRange) -> Term {
    if [(left, right), (right, left)].iter().any(|(nil, other)| is_nil(nil) && is_never_nil(interpreter, other)) {
        return create_boolean(false, range);
    }
    let (left, right) = (interpreter.reify_value(left), interpreter.reify_value(right));
    for (actual, expected) in [(&left, &right), (&right, &left)] {
        if let Some(value) = as_boolean(expected).filter(|_| actual.as_literal().is_none()) {
            let is_operation = matches!(actual.kind, TermKind::Operator(_));
            let operands = vec![actual.clone(), create_boolean(true, &expected.range)];
            let condition = if is_operation {
                to_condition(interpreter, actual.clone())
            } else {
                Term::new_op(Operator::Equal, operands, range.clone())
            };
            return if value { condition } else { negate_condition(&condition) };
        }
        if actual.kind.get_spelling() == Some(DIFF) && expected.as_string().is_some_and(|text| text.is_empty()) {
            return actual.args[0].clone();
        }
    }
    // The interpreter would compare two capitalized names as classes, although two constants may have one value.
    let are_different_names = left.as_qualified_name().zip(right.as_qualified_name()).is_some_and(|(a, b)| a != b);
    Term::new_op(
        if are_different_names { Operator::RecursiveEqual } else { Operator::Equal },
        vec![left, right],
        range.clone(),
    )
}

/// Returns the condition `errors.Is(error, target)`.
pub fn test_error_is(interpreter: &mut Interpreter, error: &Value, target: &Value, range: &SourceRange) -> Term {
    if is_nil(target) || is_nil(error) {
        return test_equality(interpreter, error, target, range);
    }
    create_operation("errors.Is", vec![interpreter.reify_value(error), interpreter.reify_value(target)], range)
}

/// Returns the form without `!` of the negated `condition`, if it has one.
pub fn normalize_negation(condition: &Term) -> Option<Term> {
    let inner = condition.match_operator(Operator::Not)?.first()?;
    let ([left, right], range) = (&inner.args[..], &condition.range) else { return None };
    Some(match inner.as_operator()? {
        Operator::Equal => Term::new_op(
            Operator::Equal,
            vec![left.clone(), create_boolean(!as_boolean(right)?, &right.range)],
            range.clone(),
        ),
        Operator::Less => create_condition(Operator::GreaterOrEqual, inner.args.clone(), range),
        Operator::LessOrEqual => create_condition(Operator::Greater, inner.args.clone(), range),
        _ => return None,
    })
}
