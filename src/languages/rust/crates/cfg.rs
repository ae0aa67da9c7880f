//! Evaluates `cfg` predicates for a default `cargo test` run.

use super::manifest::Package;
use crate::languages::rust::syntax::items::Attribute;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::Context;

const MAX_NESTING: usize = 32;
/// The `cfg` options that a default run never sets.
const TOOL_OPTIONS: &[&str] = &[
    "miri",
    "kani",
    "loom",
    "doc",
    "docsrs",
    "doctest",
    "clippy",
    "coverage",
    "coverage_nightly",
    "tarpaulin",
    "fuzzing",
];

/// The canonical forms of the conditions that a default run is not known to meet, or `None` if no run can meet them.
pub type Requirements = Option<Vec<String>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Polarity {
    Positive,
    Negative,
}

/// Returns what is required for `predicate` to be true, or with `Polarity::Negative` to be false.
pub fn eval_predicate(predicate: &Snippet, polarity: Polarity, package: &Package) -> Requirements {
    eval_nested(predicate, polarity, package, 0)
}

fn eval_nested(predicate: &Snippet, polarity: Polarity, package: &Package, depth: usize) -> Requirements {
    let (tokens, is_positive) = (predicate.tokenize(), polarity == Polarity::Positive);
    let default_value = match &tokens[..] {
        [name] | [name, _] if matches!(name.text, "test" | "true" | "false") => {
            return ((name.text != "false") == is_positive).then(Vec::new);
        }
        [name, open, inner @ .., _] if open.text == "(" && depth < MAX_NESTING => {
            let is_negation = name.text == "not";
            let inner_polarity = if is_positive == is_negation { Polarity::Negative } else { Polarity::Positive };
            let operands = predicate.select(inner).split(Context::Expression);
            let results = operands.iter().map(|it| eval_nested(it, inner_polarity, package, depth + 1));
            let is_conjunction = is_negation || (name.text == "all") == is_positive;
            return if is_conjunction {
                create_conjunction(results)
            } else {
                join_alternatives(results.flatten().collect())
            };
        }
        [name, _, value] if name.text == "feature" => {
            package.default_features.contains(value.text.trim_matches('"')).then_some(true)
        }
        [name] if name.text == "debug_assertions" => Some(true),
        [name] if TOOL_OPTIONS.contains(&name.text) => Some(false),
        _ => None,
    };
    let describe = || format!("{}{}", if is_positive { "" } else { "not " }, predicate.normalize());
    Some(Vec::from_iter((default_value != Some(is_positive)).then(describe)))
}

fn create_conjunction(operands: impl Iterator<Item = Requirements>) -> Requirements {
    operands.collect::<Option<Vec<_>>>().map(|all| all.concat())
}

fn join_alternatives(mut alternatives: Vec<Vec<String>>) -> Requirements {
    alternatives.sort();
    match &alternatives[..] {
        [first, _, ..] if !first.is_empty() => Some(vec![format!("any{alternatives:?}")]),
        _ => alternatives.into_iter().next(),
    }
}

/// Returns what is required for `attribute` to be applied, or with `Polarity::Negative` to be omitted.
pub fn eval_attribute_conditions(attribute: &Attribute, polarity: Polarity, package: &Package) -> Requirements {
    let results = attribute.conditions.iter().map(|condition| eval_predicate(condition, polarity, package));
    if polarity == Polarity::Positive {
        create_conjunction(results)
    } else {
        join_alternatives(results.flatten().collect())
    }
}

/// Returns what is required for the code that has `attributes` to be compiled.
pub fn eval_attributes(attributes: &[Attribute], package: &Package) -> Requirements {
    create_conjunction(attributes.iter().filter(|attribute| attribute.is("cfg")).map(|attribute| {
        let requirements = attribute.arguments.as_ref().and_then(|it| eval_predicate(it, Polarity::Positive, package));
        join_alternatives(
            requirements.into_iter().chain(eval_attribute_conditions(attribute, Polarity::Negative, package)).collect(),
        )
    }))
}

/// Returns `true` if `attributes` mark a test or a fixture, or code that is compiled for tests.
pub fn is_test_only(attributes: &[Attribute]) -> bool {
    let names_test = |predicate: &Snippet| {
        let tokens = predicate.tokenize();
        (0..tokens.len()).any(|index| tokens[index].text == "test" && (index < 2 || tokens[index - 2].text != "not"))
    };
    attributes.iter().any(|attribute| match attribute.is("cfg") {
        true => attribute.arguments.as_ref().is_some_and(names_test),
        false => is_test_attribute(attribute) || attribute.get_last_segment() == "fixture",
    })
}

/// Returns `true` if `attribute` makes a function a test.
pub fn is_test_attribute(attribute: &Attribute) -> bool {
    let name = attribute.get_last_segment();
    matches!(
        name,
        "test" | "rstest" | "test_case" | "test_matrix" | "quickcheck" | "proptest" | "gtest" | "wasm_bindgen_test"
    )
}
