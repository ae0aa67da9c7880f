//! Computes a word-level diff of two versions of a clause. Whitespace is ignored, so reflowing is not a
//! difference.

use std::time::Duration;

use serde::Serialize;

use crate::util::diff::{Algorithm, DiffOp, DiffTag, align_items};

/// After this timeout the remaining text is reported as one replacement.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct DiffSegment {
    pub kind: SegmentKind,
    pub text: String,
    /// The white space that follows.
    pub space: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SegmentKind {
    Same,
    Removed,
    Added,
}

pub fn diff_words(before: &str, after: &str) -> Vec<DiffSegment> {
    let (old, new) = (WordList::new(before), WordList::new(after));
    let operations = align_items(Algorithm::Patience, &old.trimmed, &new.trimmed, DIFF_TIMEOUT);
    let mut segments = Vec::new();
    for (tag, removed, kept_or_added) in operations.iter().map(DiffOp::as_tag_tuple) {
        if tag == DiffTag::Equal {
            segments.extend(create_segment(SegmentKind::Same, &new.untrimmed[kept_or_added]));
        } else {
            segments.extend(create_segment(SegmentKind::Removed, &old.untrimmed[removed]));
            segments.extend(create_segment(SegmentKind::Added, &new.untrimmed[kept_or_added]));
        }
    }
    segments
}

fn create_segment(kind: SegmentKind, words: &[&str]) -> Option<DiffSegment> {
    let untrimmed = words.concat();
    let text = untrimmed.trim_end();
    let space =
        if kind == SegmentKind::Removed || text.len() == untrimmed.len() { " " } else { &untrimmed[text.len()..] };
    (!text.is_empty()).then(|| DiffSegment { kind, text: text.to_owned(), space: space.to_owned() })
}

struct WordList<'a> {
    trimmed: Vec<&'a str>,
    /// The same words, each with the white space after it.
    untrimmed: Vec<&'a str>,
}

impl<'a> WordList<'a> {
    fn new(text: &'a str) -> Self {
        let mut rest = text.trim_start();
        let untrimmed: Vec<_> = std::iter::from_fn(|| {
            let remainder = rest.trim_start_matches(|character: char| !character.is_whitespace()).trim_start();
            let word = std::mem::replace(&mut rest, remainder);
            (!word.is_empty()).then(|| &word[..word.len() - remainder.len()])
        })
        .collect();
        Self { trimmed: untrimmed.iter().map(|word| word.trim_end()).collect(), untrimmed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_words_that_differ_are_marked() {
        let segments = diff_words("prorated by days unused\nin the period", "prorated\nby whole months in the period");
        let segments: Vec<_> = segments.iter().map(|segment| (segment.kind, segment.text.as_str())).collect();
        let expected = [
            (SegmentKind::Same, "prorated\nby"),
            (SegmentKind::Removed, "days unused"),
            (SegmentKind::Added, "whole months"),
            (SegmentKind::Same, "in the period"),
        ];
        assert_eq!(segments, expected);
    }

    #[test]
    fn segments_reconstruct_both_texts() {
        let mut random = fastrand::Rng::with_seed(7);
        let parts = ["a", "b", "é", " ", "\n", "\u{A0}", "  "];
        for _ in 0..500 {
            let mut text = || (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
            let (before, after) = (text(), text());
            let segments = diff_words(&before, &after);
            for (input, absent) in [(&before, SegmentKind::Added), (&after, SegmentKind::Removed)] {
                let words = segments
                    .iter()
                    .filter(|segment| segment.kind != absent)
                    .flat_map(|segment| segment.text.split_whitespace());
                assert!(words.eq(input.split_whitespace()), "{before:?} {after:?}");
            }
        }
    }
}
