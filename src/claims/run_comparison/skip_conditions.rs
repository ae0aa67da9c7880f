//! Evaluates the skip conditions of a test for the environment variables that a command sets.

use crate::project::Project;
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::test_commands::TestRun;
use crate::syntax::{Literal, Operator};
use crate::trace::term::Term;
use crate::trace::term_traversal::iter_subterms;

/// Returns the value of `term` if it reads the variable `name`. `value` is empty if the variable is not set.
fn eval_variable_read<'a>(term: &'a Term, name: &str, value: &'a str) -> Option<&'a str> {
    let is_read = term.get_last_segment() == Some(name)
        || term.args.iter().any(|argument| argument.as_string().is_some_and(|key| key == name));
    let default = term.args.get(2).and_then(Term::as_string).filter(|_| value.is_empty());
    is_read.then_some(default.map_or(value, |it| it.as_str()))
}

/// Returns whether `guard` holds if the variable `name` has `value`, or `None` if the form of `guard` is not modelled.
fn eval_guard(guard: &Term, name: &str, value: &str) -> Option<bool> {
    match (guard.as_operator(), &guard.args[..]) {
        (Some(Operator::Not), [inner]) => eval_guard(inner, name, value).map(|holds| !holds),
        (Some(Operator::Truthy), [inner]) => eval_guard(inner, name, value),
        (Some(operator), [left, right]) if operator.is_symmetric() => {
            let (read, expected) = if left.as_literal().is_some() { (right, left) } else { (left, right) };
            let actual = eval_variable_read(read, name, value)?;
            match expected.as_literal()? {
                Literal::String(text) => Some(text == actual),
                _ => expected.is_nullish().then_some(actual.is_empty()),
            }
        }
        _ => eval_variable_read(guard, name, value).map(|actual| !actual.is_empty()),
    }
}

/// Returns a condition for each harmless variable whose value under `run` may make one of `guards` false.
pub fn list_skipping_variables(project: &Project, run: &TestRun, guards: &[Term]) -> Vec<UnmodelledOption> {
    let mut conditions = Vec::new();
    for guard in guards {
        let names =
            iter_subterms([guard]).filter_map(|it| it.as_string().map(|it| it.as_str()).or(it.get_last_segment()));
        for name in names.filter(|name| project.languages.is_harmless_variable(name)) {
            let variable = run.harmless_variables.iter().find(|(other, _)| other == name);
            let value = variable.map_or("", |(_, value)| value.as_str());
            if eval_guard(guard, name, value) != Some(true) {
                let text = format!("{name}={value:?}, which a condition of the test reads");
                conditions.push(UnmodelledOption::new(&run.command.origin, text));
            }
        }
    }
    conditions
}
