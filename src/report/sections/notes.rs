//! Names the kinds of edit in a section. A note states only what the section's diff confirms, because the pairing of
//! assertions and values that a change results from is a guess.

use std::collections::BTreeMap;

use serde::Serialize;

use super::groups::Member;
use super::line_diff::{DiffLine, LineKind};
use crate::finding::{Change, ChangeKind};
use crate::util::text::split_words;

/// The maximum number of values that a note quotes.
const MAX_QUOTED_VALUES: usize = 3;
/// A longer value is quoted only if it is part of an edited line.
const SHORT_VALUE_BYTES: usize = 24;
/// The maximum number of occurrences of a value that are compared.
const MAX_OCCURRENCES: usize = 50;
/// The number of characters next to two values that must be equal for one to have replaced the other.
const CONTEXT_LENGTH: usize = 12;

/// A hunk that removes and adds more lines than this has quoted values only if both numbers are equal.
const MAX_UNALIGNED_LINES: usize = 2;

/// The kind of an edit, in the order in which reports list them. `findings.txt` has the wording.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Label {
    Expected,
    Disabled,
    AssertionRemoved,
    AssertionRewritten,
    RowRemoved,
    TestRemoved,
    TestReplaced,
    /// A shared value that may be an input or an expected value.
    Value,
    Input,
    Setup,
    /// An edit of code that is compared by tokens.
    Tokens,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Note {
    pub label: Label,
    /// The `before` and `after` of the changes that the note quotes.
    pub values: Vec<[Option<String>; 2]>,
}

impl Note {
    pub fn quotes_change(&self, change: &Change) -> bool {
        self.values.iter().any(|[before, after]| *before == change.before && *after == change.after)
    }
}

/// Returns the text before and after each occurrence of `value` in the lines of `hunk` that have `kind`.
fn list_occurrences(hunk: &[DiffLine], kind: LineKind, value: Option<&str>) -> Vec<[String; 2]> {
    let Some(value) = value else { return Vec::new() };
    let texts = hunk.iter().filter(|line| line.kind == kind).map(|line| line.text.trim());
    let occurrences = texts.flat_map(|text| text.match_indices(value).map(move |(offset, _)| text.split_at(offset)));
    Vec::from_iter(occurrences.take(MAX_OCCURRENCES).map(|(prefix, rest)| {
        [
            prefix.chars().rev().take(CONTEXT_LENGTH).collect(),
            rest[value.len()..].chars().take(CONTEXT_LENGTH).collect(),
        ]
    }))
}

/// Returns `true` if `hunk` replaces `change.before` with `change.after`, and keeps the text next to it.
fn is_replacement(change: &Change, hunk: &[DiffLine]) -> bool {
    let [old, new] = [(LineKind::Removed, &change.before), (LineKind::Added, &change.after)]
        .map(|(kind, value)| list_occurrences(hunk, kind, value.as_deref()));
    let is_common = |(a, b): (&String, &String)| a == b && split_words(a).next().is_some();
    let is_short = change.after.as_ref().is_some_and(|it| it.len() <= SHORT_VALUE_BYTES);
    // Where many lines are replaced by another number of lines, similar lines need not correspond.
    let [removed_count, added_count] = [LineKind::Removed, LineKind::Added]
        .map(|kind| hunk.iter().filter(|line| line.kind == kind && line.is_code).count());
    let is_aligned = removed_count == added_count || removed_count.min(added_count) <= MAX_UNALIGNED_LINES;
    is_aligned
        && old.iter().any(|old| new.iter().any(|new| (is_short && old == new) || old.iter().zip(new).any(is_common)))
}

/// Returns `true` if `value` starts with a member of a variable or a call of a function, as `client.post(url)` does.
fn is_computed(value: &str) -> bool {
    let rest = value.trim_start_matches("await ").trim_start_matches(|it: char| it.is_lowercase() || it == '_');
    rest.len() < value.len() && rest.starts_with(['.', '('])
}

/// Returns `true` if `hunk` adds an assignment and removes none.
fn adds_statement(hunk: &[DiffLine]) -> bool {
    let has_assignment = |kind| hunk.iter().any(|line| line.kind == kind && line.is_code && line.text.contains(" = "));
    has_assignment(LineKind::Added) && !has_assignment(LineKind::Removed)
}

/// Returns the label of `member`, and whether its values are quoted. `lines` is the diff of `path` that contains it.
fn classify_change(member: &Member, path: &str, lines: &[DiffLine]) -> (Label, bool) {
    let (change, assertion) = (member.edit.change, &member.spans.base_assertion);
    let find_hunk = |index: usize| lines.chunk_by(|a, b| a.hunk_index == b.hunk_index).nth(lines[index].hunk_index);
    let hunk = member.find_index(path, lines).and_then(find_hunk).unwrap_or_default();
    let base_path = if member.is_in_test() { &member.spans.base_test.path } else { path };
    let is_assertion =
        |line: &DiffLine| line.kind == LineKind::Removed && assertion.contains(base_path, line.numbers[0]);
    let assertion_hunk = lines.iter().position(is_assertion).and_then(find_hunk);
    let is_in_assertion = hunk.iter().any(is_assertion);
    let is_one_sided = change.before.is_none() || change.after.is_none();
    // If an assertion's line names another constant, the values are those of the constants.
    let is_evaluated = change.kind == ChangeKind::Expected
        && is_in_assertion
        && hunk.len() == 2
        && [&change.before, &change.after].iter().all(|it| it.as_ref().is_some_and(|it| it.len() <= SHORT_VALUE_BYTES));
    let is_confirmed = is_evaluated || is_replacement(change, hunk);
    let is_callee = is_confirmed
        && list_occurrences(hunk, LineKind::Added, change.after.as_deref()).iter().all(|it| it[1].starts_with('('))
        && !is_evaluated;
    let adds_code = |hunk: &[DiffLine]| hunk.iter().any(|line| line.kind == LineKind::Added && line.is_edited_code());
    let label = match change.kind {
        ChangeKind::Disabled if change.context.has_description && change.after.is_some() => Label::Disabled,
        _ if assertion_hunk.is_some_and(|it| !adds_code(it) && it[0].numbers[0] <= assertion.first) => {
            Label::AssertionRemoved
        }
        ChangeKind::Removed if assertion_hunk.is_some() => Label::AssertionRewritten,
        ChangeKind::Removed if !hunk.is_empty() && !adds_code(hunk) && hunk[0].is_edited() => Label::RowRemoved,
        ChangeKind::Comparison => Label::AssertionRewritten,
        ChangeKind::Expected | ChangeKind::Input if is_callee && is_in_assertion => Label::AssertionRewritten,
        ChangeKind::Expected | ChangeKind::Input if is_callee => Label::Setup,
        ChangeKind::Expected if assertion_hunk.is_some() && !is_in_assertion && !is_confirmed && !is_one_sided => {
            Label::AssertionRewritten
        }
        // The expected operand may be computed from a call that is also the subject's input.
        ChangeKind::Expected if !is_in_assertion && change.after.as_deref().is_some_and(is_computed) => {
            if is_confirmed { Label::Input } else { Label::Setup }
        }
        ChangeKind::Expected if is_in_assertion && !is_confirmed && adds_statement(hunk) => Label::AssertionRewritten,
        ChangeKind::Expected | ChangeKind::Snapshot => Label::Expected,
        ChangeKind::Input if is_confirmed => Label::Input,
        ChangeKind::Input if is_in_assertion => Label::AssertionRewritten,
        _ => Label::Setup,
    };
    (label, change.context.has_description || (is_confirmed && matches!(label, Label::Expected | Label::Input)))
}

/// Returns one note for each label of `members`, which lie in `lines`, the diff of `path`.
pub fn create_notes(members: &[Member], path: &str, lines: &[DiffLine]) -> Vec<Note> {
    let mut notes = BTreeMap::<Label, Vec<_>>::new();
    for member in members {
        let (label, is_quoted) = classify_change(member, path, lines);
        let Change { before, after, .. } = member.edit.change;
        let (values, pair) = (notes.entry(label).or_default(), [before.clone(), after.clone()]);
        if is_quoted && values.len() < MAX_QUOTED_VALUES && !values.contains(&pair) {
            values.push(pair);
        }
    }
    notes.into_iter().map(|(label, values)| Note { label, values }).collect()
}
