//! Lists the headings of a spec, so that `specgate mark` can add markers.

use super::block::BlockKind;
use super::markdown;
use crate::util::text::LineIndex;

/// A heading outside any list or block quote, and the blocks up to the next such heading.
#[derive(Debug)]
pub struct Section {
    /// The 1-based line of the heading.
    pub line: u32,
    pub level: u8,
    pub title: String,
    /// The ID in the marker above the heading.
    pub marker: Option<String>,
    /// Whether the section has text of its own, before any other marker.
    pub has_text: bool,
}

pub fn list_sections(source: &str) -> Vec<Section> {
    let (lines, body_start) = (LineIndex::new(source), find_front_matter_end(source).unwrap_or_default());
    let (mut sections, mut marker, mut is_unmarked_text) = (Vec::<Section>::new(), None, false);
    for block in markdown::parse_blocks(&markdown::mask_mdx_comments(source)) {
        let line = lines.get_line_number(block.range.start);
        let is_quoted = || source[..block.range.start].trim_end_matches(' ').ends_with('>');
        match block.kind {
            _ if block.range.start < body_start => {}
            BlockKind::Marker(id) => (marker, is_unmarked_text) = (Some(id), false),
            BlockKind::Heading { level, text } if block.parent.is_none() && !is_quoted() => {
                sections.push(Section { line, level, title: text, marker: marker.take(), has_text: false });
                is_unmarked_text = true;
            }
            _ if block.as_text().is_some() => {
                marker = None;
                if let Some(section) = sections.last_mut() {
                    section.has_text |= is_unmarked_text;
                }
            }
            _ => {}
        }
    }
    sections
}

/// Returns the offset after the YAML front matter, whose closing line would otherwise underline a heading.
fn find_front_matter_end(source: &str) -> Option<usize> {
    let (_, body) = source.strip_prefix("---\n")?.split_once("\n---\n")?;
    Some(source.len() - body.len())
}
