//! Builds the conditions of matchers, for every assertion style.

use crate::interpreter::{AssertionTable, Interpreter, Value, create_condition};
use crate::syntax::Operator;
use crate::trace::NameSet;
use crate::trace::term::{SourceRange, Term, TermKind};

/// The matchers of Playwright whose last argument may hold a timeout. For any other, that key is an expected value.
static RETRYING_MATCHERS: NameSet = NameSet::new(
    "toBeAttached toBeChecked toBeDisabled toBeEditable toBeEmpty toBeEnabled toBeFocused toBeHidden toBeInViewport
     toBeVisible toContainClass toContainText toHaveAccessible* toHaveAttribute toHaveClass toHaveCount toHaveCSS
     toHaveId toHaveRole toHaveScreenshot toHaveText toHaveTitle toHaveURL toHaveValue toHaveValues
     toMatchAriaSnapshot toPass",
);

/// Builds a condition from `template`, substituting `values` for its `$n` placeholders.
pub fn instantiate_template(
    interpreter: &mut Interpreter,
    template: &str,
    values: &[Value],
    range: &SourceRange,
) -> Option<Term> {
    let terms: Vec<_> = values.iter().map(|value| interpreter.reify_value(value)).collect();
    AssertionTable::instantiate_template(template, &terms, range)
}

/// Builds the condition for a matcher that has no template. It is identified by `name`, `operands` and, if test
/// code defines it, `implementation`.
pub fn build_generic_matcher_condition(
    interpreter: &mut Interpreter,
    name: &str,
    operands: Vec<Value>,
    implementation: Option<Value>,
    range: &SourceRange,
) -> Term {
    let mut terms: Vec<_> =
        operands.iter().chain(&implementation).map(|value| interpreter.reify_value(value)).collect();
    if let Some(last) = terms.last_mut().filter(|_| name.ends_with("InlineSnapshot"))
        && let Some(text) = last.as_string()
    {
        *last = Term::new_string(crate::util::text::dedent(text).trim(), last.range.clone());
    }
    if terms.len() > 1 && RETRYING_MATCHERS.contains(name) {
        let options = terms.pop();
        terms.extend(options.and_then(Term::without_timeout));
    }
    match (name, &terms[..]) {
        ("toHaveProperty", [subject, key, value])
            if key.as_string().is_some_and(|it| !it.contains('[')) && !value.is_nullish() =>
        {
            let path = key.as_string().into_iter().flat_map(|it| it.split('.'));
            let member = path
                .fold(subject.clone().into(), |object, name| interpreter.get_member(&object, &name.into(), &key.range));
            create_condition(Operator::RecursiveEqual, vec![interpreter.reify_value(&member), value.clone()], range)
        }
        ("toHaveBeenCalledWith" | "toHaveBeenLastCalledWith", [mock, args @ ..]) => Term::new_op(
            TermKind::parse_operation(name),
            vec![mock.clone(), Interpreter::create_expected_call(mock, args.to_vec(), range)],
            range.clone(),
        ),
        _ => Term::new_op(TermKind::parse_operation(name), terms, range.clone()),
    }
}
