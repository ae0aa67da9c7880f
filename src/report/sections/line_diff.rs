//! The line diff of a test or a file. It ignores blank lines, and indentation unless nothing else differs.

use std::time::Duration;

use serde::Serialize;

use crate::finding::Side;
use crate::util::diff::{Algorithm, DiffTag, align_items};
use crate::util::text::mark_code_lines;

/// After this timeout the diff is approximate.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LineKind {
    Same,
    Removed,
    Added,
    /// Stands for omitted lines in a listing.
    Gap,
}

/// A source line with its 1-based number.
pub type NumberedLine<'a> = (u32, &'a str);

pub struct DiffLine {
    pub kind: LineKind,
    /// The line's number on base and on head. On a side that lacks the line, the number of its counterpart in the hunk.
    pub numbers: [u32; 2],
    pub text: String,
    /// `false` for a comment or a docstring.
    pub is_code: bool,
    /// The index of the run of edited or of unedited lines that contains this line.
    pub hunk_index: usize,
}

impl DiffLine {
    pub fn is_edited(&self) -> bool {
        self.kind != LineKind::Same
    }

    pub fn is_edited_code(&self) -> bool {
        self.is_edited() && self.is_code
    }

    /// Returns the revision whose line number identifies this line.
    pub fn get_side(&self) -> Side {
        if self.kind == LineKind::Removed { Side::Base } else { Side::Head }
    }

    /// Returns the line's number on `side`, if that revision has the line.
    pub fn get_number(&self, side: Side) -> Option<u32> {
        (!self.is_edited() || self.get_side() == side).then_some(self.numbers[side as usize])
    }

    /// Returns the number of lines between this line, or its counterpart, and `other`.
    pub fn measure_distance(&self, other: &Self) -> u32 {
        let side = other.get_side() as usize;
        self.numbers[side].abs_diff(other.numbers[side])
    }

    /// Returns `true` if the line starts with a closing bracket.
    pub fn closes_bracket(&self) -> bool {
        self.text.trim_start().starts_with([')', ']', '}'])
    }

    pub fn measure_indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }
}

/// Returns the index in `lines` of line `number` of `side`.
pub fn find_line_index(lines: &[DiffLine], side: Side, number: u32) -> Option<usize> {
    lines.iter().position(|line| line.get_number(side) == Some(number))
}

pub fn diff_lines(mut sides: [Vec<NumberedLine>; 2]) -> Vec<DiffLine> {
    sides.iter_mut().for_each(|lines| lines.retain(|(_, text)| !text.trim().is_empty()));
    let list_keys = |normalize: fn(&str) -> &str| {
        sides.each_ref().map(|lines| Vec::from_iter(lines.iter().map(|(_, text)| normalize(text))))
    };
    let [old, new] =
        Some(list_keys(str::trim)).filter(|[old, new]| old != new).unwrap_or_else(|| list_keys(str::trim_end));
    let (mut lines, code_marks) =
        (Vec::new(), sides.each_ref().map(|lines| mark_code_lines(lines.iter().map(|line| line.1))));
    for (hunk_index, edit) in align_items(Algorithm::Patience, &old, &new, DIFF_TIMEOUT).iter().enumerate() {
        let ranges = [edit.old_range(), edit.new_range()];
        let get_number = |side: usize, offset: usize| {
            let index = (ranges[side].start + offset).min(ranges[side].end.saturating_sub(1));
            sides[side].get(index).map_or(0, |line| line.0)
        };
        let runs: &[_] = match edit.tag() {
            DiffTag::Equal => &[(LineKind::Same, 1)],
            _ => &[(LineKind::Removed, 0), (LineKind::Added, 1)],
        };
        for &(kind, side) in runs {
            for (offset, (_, text)) in sides[side][ranges[side].clone()].iter().enumerate() {
                let numbers = [0, 1].map(|side| get_number(side, offset));
                let is_code = code_marks[side][ranges[side].start + offset];
                lines.push(DiffLine { kind, numbers, text: text.trim_end().to_owned(), is_code, hunk_index });
            }
        }
    }
    lines
}
