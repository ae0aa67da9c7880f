//! Selects the lines of a diff that a section shows, and shortens them.

use std::collections::BTreeSet;

use serde::Serialize;

use super::line_diff::{DiffLine, LineKind};
use crate::report::excerpt::shorten_around_difference;

/// The maximum number of edited lines in a listing.
const MAX_EDITED_LINES: usize = 40;
/// A test with at most this many unedited lines of code is shown whole.
const MAX_WHOLE_TEST_LINES: usize = 8;
/// Outside a test, a hunk with more lines of code is shown only within `MAX_CHANGE_DISTANCE` lines of a change.
const MAX_WHOLE_HUNK_LINES: usize = 30;
const MAX_CHANGE_DISTANCE: u32 = 12;
/// Outside a test, a hunk without a change is shown if it is within this many lines of one.
const MAX_HUNK_GAP: usize = 2;
/// The maximum number of enclosing statements that are shown for a hunk.
const MAX_ENCLOSING_LINES: usize = 4;
/// The maximum number of lines that are shown of unedited assertions.
const MAX_ASSERTION_LINES: usize = 5;
/// At most this many unedited lines between two edited ones are shown.
const MAX_SHOWN_GAP: usize = 5;
const MAX_LINE_LENGTH: usize = 160;

/// An excerpt of the diff of one file.
#[derive(Serialize)]
pub struct Listing {
    pub path: String,
    pub scope: Scope,
    pub lines: Vec<ListingLine>,
}

/// The code that a listing shows.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Test,
    /// Test code or data that lies outside the test.
    Support,
    Production,
    /// Unedited code through which a test uses an edit outside it.
    Usage,
    /// Code that is compared by tokens.
    Tokens,
}

#[derive(Serialize)]
pub struct ListingLine {
    pub kind: LineKind,
    /// The line number, which is base's for a removed line. For a gap, the number of edited lines that it omits.
    pub number: u32,
    pub text: String,
}

/// The lines of a diff, with the indexes of those that changes are located at and of those that affected assertions span.
pub struct Selection<'a> {
    pub lines: &'a [DiffLine],
    pub scope: Scope,
    /// `false` for a test that is only affected by an edit outside it.
    pub is_cause: bool,
    pub change_indexes: Vec<usize>,
    pub assertion_indexes: BTreeSet<usize>,
}

/// Returns `true` if `hunk` edits more than comments, layout, and the ends of statements, which have a test's timeout.
fn is_code_edit(hunk: &[DiffLine]) -> bool {
    let iter_characters = |kind| {
        let lines = hunk.iter().filter(move |line| line.kind == kind && line.is_code);
        lines.flat_map(|line| line.text.chars()).filter(|it| !it.is_whitespace() && !"\"'(),;".contains(*it))
    };
    !hunk.iter().all(DiffLine::closes_bracket)
        && iter_characters(LineKind::Removed).ne(iter_characters(LineKind::Added))
}

impl Selection<'_> {
    /// Returns the indexes of the edited lines to show, and the indexes of their hunks. Lines near a change have priority.
    fn select_edited_lines(&self) -> [BTreeSet<usize>; 2] {
        let (mut ranked, mut hunk_indexes, mut end_index) = (Vec::new(), BTreeSet::new(), 0);
        for hunk in self.lines.chunk_by(|a, b| a.hunk_index == b.hunk_index) {
            let indexes = end_index..end_index + hunk.len();
            end_index = indexes.end;
            let nearby = indexes.start.saturating_sub(MAX_HUNK_GAP)..indexes.end + MAX_HUNK_GAP;
            let changes = Vec::from_iter(self.change_indexes.iter().filter(|it| nearby.contains(it)));
            // If the cause is outside the test, the lines that the test only gains are unrelated.
            let may_be_related = match self.scope {
                Scope::Test => self.is_cause || hunk[0].kind == LineKind::Removed,
                _ => !changes.is_empty(),
            };
            let has_change = changes.iter().any(|it| indexes.contains(it));
            if !hunk[0].is_edited() || !(has_change || (may_be_related && is_code_edit(hunk))) {
                continue;
            }
            hunk_indexes.insert(hunk[0].hunk_index);
            let is_whole =
                self.scope == Scope::Test || hunk.iter().filter(|it| it.is_code).count() <= MAX_WHOLE_HUNK_LINES;
            for (index, line) in indexes.zip(hunk) {
                let distances = changes.iter().map(|&&index| line.measure_distance(&self.lines[index]));
                let distance = distances.chain(self.assertion_indexes.contains(&index).then_some(0)).min();
                let distance = distance.unwrap_or(u32::MAX);
                let is_comment = !line.is_code && distance > 0;
                ranked.extend((is_whole || distance <= MAX_CHANGE_DISTANCE).then_some((is_comment, distance, index)));
            }
        }
        ranked.sort_unstable();
        [ranked.into_iter().take(MAX_EDITED_LINES).map(|(.., index)| index).collect(), hunk_indexes]
    }

    /// Iterates over the first lines of the statements that enclose the line at `index`, innermost first.
    fn iter_enclosing_lines(&self, index: usize) -> impl Iterator<Item = usize> {
        let (mut indent_width, side) = (self.lines[index].measure_indent(), self.lines[index].get_side());
        (0..index).rev().filter(move |&index| {
            let line = &self.lines[index];
            let is_enclosing = line.measure_indent() < indent_width
                && line.get_number(side).is_some()
                && line.is_code
                && line.text.ends_with(['(', '[', '{', ':', '=', '>', ','])
                && (!line.closes_bracket() || line.text.contains("} else"));
            if is_enclosing {
                indent_width = line.measure_indent();
            }
            is_enclosing
        })
    }

    /// Returns the indexes of the lines that show where the `edited` ones are, and which assertions they affect.
    fn select_context(&self, edited: &BTreeSet<usize>) -> BTreeSet<usize> {
        let is_code = |index: &usize| self.lines.get(*index).is_some_and(|line| !line.is_edited() && line.is_code);
        // The section's heading replaces the decorators and the signature of a test.
        let header_width = self.lines.first().filter(|_| self.scope == Scope::Test).map(DiffLine::measure_indent);
        let is_inner =
            |index: &usize| Some(self.lines[*index].measure_indent()) != header_width || self.lines.len() == 1;
        let is_context = |index: &usize| is_code(index) && is_inner(index);
        let mut context = BTreeSet::from_iter((0..self.lines.len()).filter(is_context).take(MAX_WHOLE_TEST_LINES + 1));
        if self.scope != Scope::Test || context.len() > MAX_WHOLE_TEST_LINES {
            context.clear();
        }
        if self.assertion_indexes.is_disjoint(edited) {
            context.extend(self.assertion_indexes.iter().take(MAX_ASSERTION_LINES));
        }
        let body_header_index = header_width.and_then(|_| {
            let last_index = (0..self.lines.len()).rfind(is_inner)?;
            self.iter_enclosing_lines(last_index).last().filter(|index| !is_inner(index))
        });
        let first_assertion = self.assertion_indexes.first().filter(|index| context.contains(index));
        context.extend(first_assertion.and_then(|&index| self.iter_enclosing_lines(index).next()).filter(is_context));
        for &index in edited {
            let is_adjacent = |other: &usize| {
                let line = &self.lines[*other];
                let is_related = if *other < index {
                    !line.closes_bracket()
                } else {
                    line.closes_bracket() || line.measure_indent() >= self.lines[index].measure_indent()
                };
                is_related && line.measure_distance(&self.lines[index]) <= 1
            };
            context.extend([index.wrapping_sub(1), index + 1].into_iter().filter(is_context).filter(is_adjacent));
            // An edited decorator is shown with what it decorates.
            context.extend(Some(index + 1).filter(|next| !is_inner(&index) && is_code(next)));
            if !edited.contains(&index.wrapping_sub(1)) {
                let enclosing = self.iter_enclosing_lines(index).take(MAX_ENCLOSING_LINES);
                context.extend(enclosing.filter(|index| Some(*index) != body_header_index));
            }
        }
        for (&index, &next_index) in edited.iter().zip(edited.iter().skip(1)) {
            context.extend((index + 1..next_index).filter(|_| next_index - index <= MAX_SHOWN_GAP + 1).filter(is_code));
        }
        // A gap of one line is no shorter than that line.
        let is_shown = |index: usize| edited.contains(&index) || context.contains(&index);
        let single_lines = edited.iter().chain(&context).map(|index| index + 1).filter(|index| is_shown(index + 1));
        let single_lines = Vec::from_iter(single_lines.filter(|index| self.lines[*index].is_code));
        context.extend(single_lines);
        context
    }

    /// Returns the text of the line at `index`, shortened around its difference from the line that it corresponds to.
    fn shorten_line(&self, index: usize, indent_width: usize, shown: &BTreeSet<usize>) -> String {
        let line = &self.lines[index];
        let is_counterpart = |it: &&DiffLine| it.kind != line.kind && it.numbers == line.numbers;
        let counterpart = shown.iter().map(|&index| &self.lines[index]).find(is_counterpart);
        let [text, other] = [Some(line), counterpart].map(|it| it.map(|it| it.text.trim_start()));
        let [text, _] = shorten_around_difference(text, other, MAX_LINE_LENGTH);
        let indent = line.text[..line.measure_indent()].chars().skip(indent_width).take(MAX_LINE_LENGTH);
        String::from_iter(indent).replace('\t', "  ") + &text.unwrap_or_default()
    }

    pub fn create_listing(&self, path: &str) -> Listing {
        let [mut shown, hunk_indexes] = self.select_edited_lines();
        shown.extend(self.select_context(&shown));
        let indent_width = shown.iter().map(|&index| self.lines[index].measure_indent()).min().unwrap_or(0);
        let (mut lines, mut next_index) = (Vec::new(), 0);
        for index in shown.iter().copied().chain([self.lines.len()]) {
            let omitted = Vec::from_iter(self.lines[next_index..index].iter().filter(|line| line.is_code));
            let edited_count = omitted.iter().filter(|line| hunk_indexes.contains(&line.hunk_index)).count();
            if edited_count > 0 || (!omitted.is_empty() && !lines.is_empty() && index < self.lines.len()) {
                lines.push(ListingLine { kind: LineKind::Gap, number: edited_count as u32, text: String::new() });
            }
            if let Some(line) = self.lines.get(index) {
                let (number, text) =
                    (line.numbers[line.get_side() as usize], self.shorten_line(index, indent_width, &shown));
                lines.push(ListingLine { kind: line.kind, number, text });
            }
            next_index = index + 1;
        }
        Listing { path: path.to_owned(), scope: self.scope, lines }
    }
}

impl Listing {
    /// Returns the kind and the trimmed text of each removed or added line.
    pub fn list_edits(&self) -> Vec<(LineKind, String)> {
        let edited = self.lines.iter().filter(|line| matches!(line.kind, LineKind::Removed | LineKind::Added));
        edited.map(|line| (line.kind, line.text.trim().to_owned())).collect()
    }
}
