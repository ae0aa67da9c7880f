//! Treats test code that an example calls as a claim of the example's clause, like a helper that a test calls.

use super::{Languages, find_language};
use crate::interpreter::framework::ExampleTarget;
use crate::interpreter::{Interpreter, Value};
use crate::project::Project;
use crate::syntax::Source;
use crate::trace::term::{SourceRange, Term};
use crate::trace::{Intrinsic, Tag, Test};

/// Returns `target` as a test with one assertion, tagged with `clause`. If its module no longer exists, uses a
/// function of the same name in one of `fallback_paths`.
pub fn create_target_tests(
    languages: Languages,
    project: &Project,
    clause: &str,
    target: &str,
    fallback_paths: &[&str],
) -> Vec<Test> {
    let target = target.strip_prefix("./").unwrap_or(target);
    let (path, members) = resolve_target(languages, project, target);
    let paths: Vec<_> = match &path {
        Some(path) => vec![path.as_str()],
        None => fallback_paths
            .iter()
            .copied()
            .filter(|path| {
                project.load_source(path).is_some_and(|it| members.last().is_none_or(|name| it.text.contains(name)))
            })
            .collect(),
    };
    let members = if path.is_some() { &members[..] } else { &members[members.len().saturating_sub(1)..] };
    let tag = Tag { clause: clause.into(), range: None, consumer: None };
    let tests = paths
        .into_iter()
        .filter(|path| project.is_test_side(path))
        .filter_map(|path| evaluate_target(languages, project, path, members, target));
    tests.map(|test| Test { tags: vec![tag.clone()], ..test }).collect()
}

/// Returns the file of `target` and the member names that lead to the function. A script has no member names.
fn resolve_target<'a>(languages: Languages, project: &Project, target: &'a str) -> ExampleTarget<'a> {
    let resolved = languages.iter().find_map(|language| language.resolve_example_target(project, target));
    resolved.unwrap_or_else(|| (project.is_file(target).then(|| target.to_owned()), Vec::new()))
}

fn evaluate_target(languages: Languages, project: &Project, path: &str, members: &[&str], name: &str) -> Option<Test> {
    let source = project.load_source(path).unwrap_or_else(|| Source::new(path, ""));
    let range = SourceRange::from_source(&source);
    // A script without a front end is compared as text, so any language can supply the dialect.
    let language = find_language(languages, path).or(languages.iter().next().copied())?;
    let mut interpreter = Interpreter::new(project, language.create_dialect());
    let result = interpreter.run_isolated_test(&range, |interpreter| {
        let value = match members {
            [] => Value::from_string(source.text.trim_end(), &range),
            _ => members.iter().fold(Value::Object(interpreter.load_module(path)), |parent, name| {
                interpreter.get_member(&parent, &(*name).into(), &range)
            }),
        };
        let term = Term::new_op(Intrinsic::ExampleTarget, vec![interpreter.reify_value(&value)], range.clone());
        interpreter.record_assertion(&term, &interpreter.get_value_range(&value));
    });
    Some(Test::new(name.to_owned(), SourceRange { end: 0, ..range }, result.trace, None))
}
