//! Determines which blocks belong to the clause of each marker.

use std::ops::Range;

use super::block::{Block, BlockKind, Container};
use super::rule_text;

/// The part of a document that is one clause.
pub(super) struct Extent {
    pub id: String,
    /// The source offset that findings point at.
    pub offset: usize,
    pub blocks: Range<usize>,
    /// The index of the clause's own heading or ID label. It is compared only if the clause has no other text.
    pub title_index: Option<usize>,
}

impl Extent {
    /// Returns the extent of the item, row or paragraph that starts with the label at `index`.
    pub fn from_label(id: String, blocks: &[Block], index: usize) -> Self {
        let range = match blocks[index].parent {
            Some(item) => item..get_item_end(blocks, item),
            // A label is followed by the rest of its paragraph, which may introduce a list.
            None if blocks.get(index + 2).is_some_and(|next| next.as_container().is_some()) => {
                index..get_item_end(blocks, index + 2)
            }
            None => index..index + 2,
        };
        Self { id, offset: blocks[index].range.start, blocks: range, title_index: Some(index) }
    }

    fn truncate(&mut self, end: usize) {
        self.blocks.end = self.blocks.end.min(end).max(self.blocks.start);
        self.title_index = self.title_index.filter(|title| self.blocks.contains(title));
    }
}

/// Ends each of the sorted `extents` where the next one starts.
pub(super) fn remove_overlaps(extents: impl IntoIterator<Item = Extent>) -> Vec<Extent> {
    let mut extents = Vec::from_iter(extents);
    for index in 1..extents.len() {
        let start = extents[index].blocks.start;
        extents[index - 1].truncate(start);
    }
    extents
}

/// Returns the index and clause ID of each marker in `blocks`.
pub(super) fn list_markers(blocks: &[Block]) -> Vec<(usize, String)> {
    let get_id = |block: &Block| if let BlockKind::Marker(id) = &block.kind { Some(id.clone()) } else { None };
    blocks.iter().enumerate().filter_map(|(index, block)| Some((index, get_id(block)?))).collect()
}

/// Returns the extent of each of the sorted `markers`. The extents do not overlap.
pub(super) fn find_marked_extents(source: &str, blocks: &[Block], markers: Vec<(usize, String)>) -> Vec<Extent> {
    let mut extents: Vec<Extent> = Vec::new();
    let limits: Vec<_> = markers.iter().skip(1).map(|(index, _)| *index).chain([blocks.len()]).collect();
    let mut previous_index = None;
    for ((index, id), limit) in markers.into_iter().zip(limits) {
        let first_text = (index..limit).find(|&next| blocks[next].as_text().is_some());
        let next_item = (index..first_text.unwrap_or(index)).rfind(|&next| blocks[next].is_item());
        let previous_start = extents.last().map(|previous| previous.blocks.start);
        let parent = blocks[index].parent;
        let is_parent_marked =
            parent.is_some() && previous_start <= parent && previous_index.max(previous_start) >= parent;
        let is_above_id_item = next_item.is_some_and(|item| {
            let is_list_item = blocks[item].as_container() == Some(Container::Item);
            is_list_item && find_id_label(source, blocks, item, &id).is_some()
        });
        let (range, title_index) = match (parent, next_item) {
            // An indented marker between two items is parsed as the end of the first one.
            (_, Some(item)) if is_above_id_item && (parent.is_none() || is_parent_marked) => {
                (item..get_item_end(blocks, item), find_id_label(source, blocks, item, &id))
            }
            (Some(item), _) if previous_index < parent && previous_start < parent => {
                let heading =
                    first_text.filter(|&it| it < get_item_end(blocks, item) && blocks[it].as_heading().is_some());
                (item..get_item_end(blocks, item), find_id_label(source, blocks, item, &id).or(heading))
            }
            (Some(item), _) => (index..get_item_end(blocks, item), None),
            (None, _) => {
                let heading = first_text.filter(|&first| blocks[first].as_heading().is_some());
                let level = heading.and_then(|heading| blocks[heading].as_heading()).map_or(u8::MAX, |it| it.0);
                (index..find_section_end(&blocks[..limit], heading.unwrap_or(index), level), heading)
            }
        };
        previous_index = Some(index);
        extents.push(Extent { id, offset: blocks[index].range.start, blocks: range, title_index });
    }
    remove_overlaps(extents)
}

/// Returns the index of the first heading after `start` whose level is at most `level`, or the number of `blocks`.
pub(super) fn find_section_end(blocks: &[Block], start: usize, level: u8) -> usize {
    let ends_section = |&index: &usize| blocks[index].as_heading().is_some_and(|(other, _)| other <= level);
    (start + 1..blocks.len()).find(ends_section).unwrap_or(blocks.len())
}

/// Returns the index after the `Close` block of the container that opens at `item`.
pub(super) fn get_item_end(blocks: &[Block], item: usize) -> usize {
    if let BlockKind::Open { close_index, .. } = blocks[item].kind { close_index + 1 } else { item + 1 }
}

/// Returns the index and ID of the label that starts the container at `item`.
fn find_label(blocks: &[Block], item: usize) -> Option<(usize, &str)> {
    let is_invisible = |block: &Block| matches!(block.kind, BlockKind::Marker(_) | BlockKind::Hidden);
    let index = (item + 1..blocks.len()).find(|&index| !is_invisible(&blocks[index]))?;
    Some((index, rule_text::get_label_id(blocks[index].as_label()?)))
}

/// Returns the index of the label of `item` if it is an ID, as in `FR-001: ...` but not in `SHA-256 is used`.
fn find_id_label(source: &str, blocks: &[Block], item: usize, clause_id: &str) -> Option<usize> {
    let (index, label) = find_label(blocks, item)?;
    let rest = blocks.get(index + 1).and_then(Block::as_text).unwrap_or_default().trim_start();
    let is_emphasized = source.get(..blocks[index].range.start).is_some_and(|before| before.ends_with(['*', '_']));
    let is_separated = is_emphasized || !rest.starts_with(char::is_lowercase);
    let prefix = label.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let has_id_prefix = !prefix.is_empty() && !prefix.contains(char::is_lowercase);
    let is_clause_id = clause_id.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(label));
    (is_clause_id || has_id_prefix && is_separated).then_some(index)
}

#[cfg(test)]
mod tests {
    use crate::spec::Document;

    #[test]
    fn a_marker_in_or_above_an_item_covers_that_item() {
        for (source, expected_tokens) in [
            ("- <1> **x** y\n  z\n- other", &["x y z "][..]),
            ("1. x <1>\n   - y\n2. other\n\nOther.", &["x y "]),
            ("- <1>\n  x\n  - y <2>\n- other", &["x ", "y "]),
            ("<1>\n- [ ] **FR-001**: x\n- **FR-002**: other", &["x "]),
            ("<1>\n- FR-001: x\n  <2>\n- FR-002: y\n- FR-003: other", &["x ", "y "]),
            ("<1>\n- SHA-256 is used\n- y", &["sha 256 is used y "]),
            ("| H | I |\n|-|-|\n| <1> R-1 | x |\n| y | z | <2>\n| other | 1 |", &["x ", "y z "]),
            ("<1>\n# Title\nx\n- y\n- z <2>\n\nOther.", &["x y ", "z "]),
            ("x <1>\n\n- `<2>`", &[]),
        ] {
            let source = source.replace("<1>", "<!-- spec:a/1 -->").replace("<2>", "<!-- spec:a/2 -->");
            let tokens: Vec<_> = Document::parse("a.md", &source).clauses.into_iter().map(|it| it.tokens).collect();
            assert_eq!(tokens, expected_tokens, "{source}");
        }
    }
}
