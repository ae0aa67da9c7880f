//! Rewrites generated test files in another style, with or without an edit of their claims, and asserts the verdict
//! and the reported changes.
//!
//! One process judges all cases of a property in one language. A failing case is then shrunk on its own.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use serde_json::Value;
use similar::{DiffTag, TextDiff};

use crate::find_violations;
use crate::generator::{Language, Row, generate_test_file};
use crate::languages::LANGUAGES;

const CASE_COUNT: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Pass,
    Violation,
}

/// One revision of a test file: its claims, and the choices that select its style.
#[derive(Clone, Debug)]
struct Revision {
    rows: Vec<Row>,
    choices: Vec<u8>,
}

/// The base and head revisions of one test file.
type Case = [Revision; 2];

/// Generates one to five rows, in which any two values differ by more than 50.
fn generate_rows() -> impl Strategy<Value = Vec<Row>> {
    let create_row =
        |(offsets, row): (Row, u32)| [0, 1, 2, 3].map(|n| row * 1000 + (n + 1) * 100 + offsets[n as usize]);
    vec([const { 0..50u32 }; 4], 1..6).prop_map(move |rows| rows.into_iter().zip(0..).map(create_row).collect())
}

/// Returns the changes that are reported for each violated case, by index in `cases`.
fn judge_cases(language: &Language, cases: &[Case]) -> BTreeMap<usize, String> {
    let [base, head] = [0, 1].map(|side| {
        let generate_file =
            |(index, case): (usize, &Case)| generate_test_file(language, index, &case[side].rows, &case[side].choices);
        let project_files = language.project_files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned()));
        cases.iter().enumerate().map(generate_file).chain(project_files).collect::<Vec<_>>()
    });
    find_violations(&base, &head)
}

/// The path and content of one test file, on base and on head.
type CaseFiles = [(String, String); 2];

fn generate_choices() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 0..64)
}

/// Asserts that `is_correct` accepts each case of `strategy` with the changes of its violation, if it has one.
fn assert_property(strategy: impl Strategy<Value = Case>, is_correct: impl Fn(&CaseFiles, Option<&String>) -> bool) {
    for language in LANGUAGES {
        let generate_files =
            |index, case: &Case| case.each_ref().map(|it| generate_test_file(language, index, &it.rows, &it.choices));
        let config = Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new(config);
        let mut trees: Vec<_> = (0..CASE_COUNT).map(|_| strategy.new_tree(&mut runner).unwrap()).collect();
        let cases: Vec<_> = trees.iter().map(ValueTree::current).collect();
        let violations = judge_cases(language, &cases);
        let is_failure = |index: &usize| !is_correct(&generate_files(*index, &cases[*index]), violations.get(index));
        let Some(index) = (0..CASE_COUNT).find(is_failure) else { continue };

        let result = runner.run_one(trees.swap_remove(index), |case| {
            let (files, violations) = (generate_files(0, &case), judge_cases(language, &[case]));
            prop_assert!(is_correct(&files, violations.get(&0)), "changes: {:?}", violations.get(&0));
            Ok(())
        });
        let (reason, case) = match result {
            Err(TestError::Fail(reason, case)) => (reason.to_string(), case),
            _ => (format!("only in a batch, changes: {:?}", violations.get(&index)), cases[index].clone()),
        };
        let [(_, base), (_, head)] = generate_files(0, &case);
        panic!("{reason}\n--- base\n{base}--- head\n{head}");
    }
}

/// Asserts that each rewrite gets the verdict `expected` when `apply_edit` is called on its rows with one of `edits`.
fn assert_verdict<S: Strategy>(expected: Verdict, edits: S, apply_edit: impl Fn(&mut Vec<Row>, S::Value)) {
    let parts = (generate_rows(), generate_choices(), generate_choices(), edits);
    let strategy = parts.prop_map(|(rows, base, head, edit)| {
        let mut head = Revision { rows: rows.clone(), choices: head };
        apply_edit(&mut head.rows, edit);
        [Revision { rows, choices: base }, head]
    });
    assert_property(strategy, |_, changes| changes.is_some() == (expected == Verdict::Violation));
}

/// Returns `true` if the line of `change` is one that the diff of `files` removes or adds.
fn is_in_diff(change: &Value, files: &CaseFiles) -> bool {
    let is_on_base = change["side"] == "base";
    let (path, index) = (&files[usize::from(!is_on_base)].0, change["line"].as_u64().unwrap() as usize - 1);
    let [old, new] = files.each_ref().map(|(own_path, text)| if own_path == path { text.as_str() } else { "" });
    let diff = TextDiff::from_lines(old, new);
    let mut edits = diff.ops().iter().filter(|edit| edit.tag() != DiffTag::Equal);
    change["path"] == path.as_str()
        && edits.any(|edit| if is_on_base { edit.old_range() } else { edit.new_range() }.contains(&index))
}

#[test]
fn a_rewrite_is_never_flagged() {
    assert_verdict(Verdict::Pass, Just(()), |_, ()| {});
}

#[test]
fn a_rewrite_with_a_new_row_is_never_flagged() {
    assert_verdict(Verdict::Pass, [const { 9000..10_000u32 }; 4], |rows, row| rows.push(row));
}

#[test]
fn a_changed_value_is_always_flagged() {
    assert_verdict(Verdict::Violation, (any::<Index>(), 0..4usize, 1..9u32), |rows, (row, column, increment)| {
        row.get_mut(rows)[column] += increment;
    });
}

#[test]
fn two_swapped_values_are_always_flagged() {
    assert_verdict(Verdict::Violation, (any::<Index>(), 0..4usize, 1..4usize), |rows, (row, column, distance)| {
        row.get_mut(rows).swap(column, (column + distance) % 4);
    });
}

#[test]
fn a_dropped_row_is_always_flagged() {
    assert_verdict(Verdict::Violation, any::<Index>(), |rows, row| {
        rows.remove(row.index(rows.len()));
    });
}

#[test]
fn every_change_has_different_values_and_lies_in_the_diff() {
    // Half of the edits keep the style, so that most lines lie outside the diff.
    let head_choices = proptest::option::of(generate_choices());
    let parts = (generate_rows(), generate_choices(), head_choices, any::<Index>(), 0..4usize, 0..3u8);
    let strategy = parts.prop_map(|(rows, choices, head_choices, row, column, edit)| {
        let mut head = Revision { rows: rows.clone(), choices: head_choices.unwrap_or_else(|| choices.clone()) };
        match edit {
            0 => row.get_mut(&mut head.rows)[column] += 1,
            1 => row.get_mut(&mut head.rows).swap(column, (column + 1) % 4),
            _ => _ = head.rows.remove(row.index(rows.len())),
        }
        [Revision { rows, choices }, head]
    });
    assert_property(strategy, |files, changes| {
        let changes: Vec<Value> = changes.map(|it| serde_json::from_str(it).unwrap()).unwrap_or_default();
        !changes.is_empty() && changes.iter().all(|it| it["before"] != it["after"] && is_in_diff(it, files))
    });
}
