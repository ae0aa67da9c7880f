//! Links an edit outside the tests to a test that it affects, by the words that their source lines share.

use std::collections::BTreeSet;

use super::groups::Member;
use super::line_diff::{DiffLine, LineKind};
use super::listing::{Listing, ListingLine};
use super::sources::SourceCache;
use crate::finding::{ClaimSpans, LineSpan, Side};
use crate::git::Error;
use crate::util::paths::get_file_name;
use crate::util::text::split_words;

/// The words that precede the name in a definition.
const DEFINITION_KEYWORDS: [&str; 14] = [
    "async", "const", "def", "export", "final", "fn", "func", "function", "let", "private", "pub", "public", "static",
    "var",
];
/// A shorter word says little about the code that has it.
const MIN_WORD_LENGTH: usize = 4;

/// The names by which other code may refer to what a listing edits.
pub struct EditedNames<'a> {
    /// `None` if the edit is in the file of the test.
    file_name: Option<&'a str>,
    definitions: Vec<&'a str>,
    listing: &'a Listing,
}

/// Returns the function or variable that the source line `text` defines.
fn find_defined_name(text: &str) -> Option<&str> {
    let name = split_words(text).find(|word| !DEFINITION_KEYWORDS.contains(word))?;
    let (prefix, rest) = text.split_once(name)?;
    let is_function = split_words(prefix).any(|word| matches!(word, "def" | "fn" | "func" | "function"));
    (name.len() >= MIN_WORD_LENGTH && (is_function || rest.starts_with(" = "))).then_some(name)
}

/// Returns `false` if `usage` assigns variables and none of the lines of `test` mentions one.
pub fn may_read_usage(usage: &Listing, test: &[DiffLine]) -> bool {
    let targets = usage.lines.last().and_then(|line| line.text.split_once(" = ")).map_or("", |it| it.0);
    let names = Vec::from_iter(split_words(targets).filter(|word| !matches!(*word, "self" | "cls" | "this")));
    let is_shared = targets.contains('.');
    !is_shared || test.iter().any(|line| split_words(&line.text).any(|word| names.contains(&word)))
}

impl<'a> EditedNames<'a> {
    pub fn new(listing: &'a Listing, test_path: &str) -> Self {
        // Of the definitions around and in the edit, the outermost ones are visible to other code.
        let is_unedited_statement = |line: &ListingLine| line.kind == LineKind::Same && line.text.ends_with([';', ')']);
        let lines =
            listing.lines.iter().filter(|line| !is_unedited_statement(line)).filter_map(|line| {
                Some((line.text.len() - line.text.trim_start().len(), find_defined_name(&line.text)?))
            });
        let definitions = Vec::from_iter(lines);
        let indent_width = definitions.iter().map(|it| it.0).min();
        let outermost = definitions.iter().filter(|it| Some(it.0) == indent_width).map(|it| it.1);
        let file_name = (listing.path != test_path).then(|| get_file_name(&listing.path));
        Self { file_name, definitions: outermost.collect(), listing }
    }

    pub fn is_mentioned_by(&self, line: &DiffLine) -> bool {
        line.is_code
            && !line.is_edited()
            && (self.file_name.is_some_and(|name| line.text.contains(name))
                || split_words(&line.text).any(|word| self.definitions.contains(&word)))
    }

    /// Returns the index in `lines`, the diff of the file of `test`, of the last line before `test` that uses the edit.
    pub fn find_earlier_use(&self, lines: &[DiffLine], test: &LineSpan) -> Option<usize> {
        let last_shown_line = self.listing.lines.iter().filter(|it| it.kind != LineKind::Gap).map(|it| it.number).max();
        lines.iter().rposition(|line| {
            line.numbers[Side::Base as usize] < test.first
                && (self.file_name.is_some() || Some(line.numbers[Side::Head as usize]) > last_shown_line)
                && !line.text.trim_start().starts_with(['}', '@'])
                && split_words(&line.text).next().is_none_or(|word| !matches!(word, "import" | "from" | "use"))
                && self.is_mentioned_by(line)
        })
    }

    /// Returns `true` if the edit is known to be of a value that one of `assertions` expects.
    pub fn is_expected_by<'l>(&self, mut assertions: impl Iterator<Item = &'l DiffLine>) -> bool {
        self.listing.lines.iter().any(|line| line.text.to_lowercase().contains("expect"))
            || assertions.any(|line| self.is_mentioned_by(line) || line.text.contains("expected"))
    }

    /// Returns the claim of `member` whose test shares the most words with the edit, or with the line that uses it.
    pub fn select_claim<'m>(&self, member: Member<'m>, sources: &mut SourceCache) -> Result<&'m ClaimSpans, Error> {
        let (mut best_claim, mut best_score) = (member.spans, 0);
        let other_claims = member.edit.change.context.other_claims.iter().map(|it| &**it);
        for claim in std::iter::once(member.spans).chain(other_claims.filter(|it| it.head_test.is_some())) {
            let file_lines = sources.diff_file(&claim.base_test.path)?;
            let use_index = self.find_earlier_use(&file_lines, &claim.base_test);
            let use_lines =
                use_index.into_iter().flat_map(|index| file_lines[index.saturating_sub(1)..].iter().take(3));
            let edited_lines = self.listing.lines.iter().filter(|line| line.kind != LineKind::Same);
            let texts = edited_lines.map(|line| &line.text).chain(use_lines.map(|line| &line.text));
            let words =
                BTreeSet::from_iter(texts.flat_map(|it| split_words(it)).filter(|it| it.len() >= MIN_WORD_LENGTH));
            let test_lines = sources.diff_spans([Some(&claim.base_test), claim.head_test.as_ref()])?;
            let test_words = BTreeSet::from_iter(test_lines.iter().flat_map(|line| split_words(&line.text)));
            let score = words.intersection(&test_words).count();
            if score > best_score {
                (best_claim, best_score) = (claim, score);
            }
        }
        Ok(best_claim)
    }
}
