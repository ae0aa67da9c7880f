//! spec-kit: each `FR-` or `SC-` item of `<feature>/spec.md` is a clause.

use rustc_hash::FxHashMap;

use super::citations::{self, RawCitation};
use super::{Format, SpecFile};
use crate::spec::block::{Block, Container};
use crate::spec::extents::{self, Extent};
use crate::spec::{Document, rule_text};
use crate::util::text::is_word_character;

const ID_PREFIXES: [&str; 2] = ["FR-", "SC-"];

pub(super) struct SpecKit;

/// How a block starts with an ID, in order of priority. Tables and notes repeat IDs, so an ID is defined by its
/// `Emphasized` blocks (`**FR-001**:`), or else by its first `Plain` block, or else by its first `Row`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Definition {
    Emphasized,
    Plain,
    Row,
}

impl Format for SpecKit {
    fn detect_root<'a>(&self, path: &'a str) -> Option<&'a str> {
        let root = super::find_directory(path, "specs")?;
        let (number, _) = self.find_feature(&path[root.len() + 1..])?.split_once('-')?;
        (number.len() >= 3 && number.bytes().all(|byte| byte.is_ascii_digit())).then_some(root)
    }

    fn find_feature<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_suffix("/spec.md")
    }

    fn parse_document(&self, file: &SpecFile) -> Document {
        Document::parse_with(file.path, file.source, |blocks| {
            let candidates: Vec<_> = (0..blocks.len()).filter_map(|index| find_item(file, blocks, index)).collect();
            let mut best = FxHashMap::default();
            for (definition, extent) in &candidates {
                let rank = (*definition, extent.offset);
                best.entry(extent.id.clone()).and_modify(|it| *it = rank.min(*it)).or_insert(rank);
            }
            let defines_id = |(definition, extent): &(Definition, Extent)| {
                *definition == Definition::Emphasized || best.get(&extent.id) == Some(&(*definition, extent.offset))
            };
            extents::remove_overlaps(candidates.into_iter().filter(defines_id).map(|(_, extent)| extent))
        })
    }

    fn find_citations<'a>(&self, text: &'a str) -> Vec<RawCitation<'a>> {
        let mut found = Vec::new();
        for (start, _) in ID_PREFIXES.iter().flat_map(|prefix| text.match_indices(prefix)) {
            let Some(id) = parse_id(&text[start..]).filter(|_| !text[..start].ends_with(is_word_character)) else {
                continue;
            };
            let rest = &text[start + id.len()..];
            let mut ids = vec![id.to_owned()];
            if let Some(last) = ["..", "–", "〜", "~"].iter().find_map(|separator| rest.strip_prefix(separator)) {
                ids = citations::expand_range(id, parse_id(last).unwrap_or(citations::get_leading_digits(last)));
            } else if let Some(last) = rest.strip_prefix('-').and_then(parse_id) {
                ids = citations::expand_range(id, last);
            } else {
                // `FR-011-002/003`
                let numbers = rest.strip_prefix('/').into_iter().flat_map(|list| list.split('/'));
                let stem = id.trim_end_matches(|c: char| c.is_ascii_digit());
                let mut list_continues = true;
                for part in numbers.take(20) {
                    let number = citations::get_leading_digits(part);
                    if !list_continues || number.is_empty() || number.len() != id.len() - stem.len() {
                        break;
                    }
                    ids.push(format!("{stem}{number}"));
                    list_continues = number == part;
                }
            }
            found.extend(ids.into_iter().map(|cited| RawCitation {
                range: start..start + id.len(),
                feature: None,
                id: cited,
            }));
        }
        found
    }
}

/// Returns the clause that starts at `blocks[index]`, if that is a heading or a label with an ID.
fn find_item(file: &SpecFile, blocks: &[Block], index: usize) -> Option<(Definition, Extent)> {
    let block = &blocks[index];
    if let Some((level, title)) = block.as_heading() {
        let id = format!("{}/{}", file.feature, parse_id(title)?);
        let range = index..extents::find_section_end(blocks, index, level);
        return Some((
            Definition::Plain,
            Extent { id, offset: block.range.start, blocks: range, title_index: Some(index) },
        ));
    }
    let label = rule_text::get_label_id(block.as_label()?);
    let id = parse_id(label).filter(|id| *id == label)?;
    let preceding_text = file.source.get(..block.range.start)?;
    let is_emphasized =
        preceding_text.ends_with(['*', '_']) || file.source[block.range.start..].starts_with(['[', '`']);
    let rest = blocks.get(index + 1).and_then(Block::as_text).unwrap_or_default();
    let definition = match block.parent.and_then(|parent| blocks[parent].as_container()) {
        Some(Container::Row) => Definition::Row,
        _ if is_emphasized && rest.starts_with([':', '：']) => Definition::Emphasized,
        // A paragraph such as "FR-003 applies here too" is a reference.
        None if !is_emphasized && !rest.starts_with(':') => return None,
        _ => Definition::Plain,
    };
    Some((definition, Extent::from_label(format!("{}/{id}", file.feature), blocks, index)))
}

/// Returns the ID at the start of `text`, such as `FR-001`, `FR-015a`, `FR-A12` or `FR-011-204`.
fn parse_id(text: &str) -> Option<&str> {
    let prefix = ID_PREFIXES.iter().find(|prefix| text.starts_with(**prefix))?;
    let (mut length, mut offset) = (None, prefix.len());
    for _ in 0..4 {
        let rest = &text[offset..];
        let part = &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len())];
        let is_category = length.is_none() && !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_uppercase());
        let has_number = match length {
            None => part.contains(|c: char| c.is_ascii_digit()),
            Some(_) => part.starts_with(|c: char| c.is_ascii_digit()),
        };
        if has_number {
            length = Some(offset + part.len());
        }
        if !(has_number || is_category) || !rest[part.len()..].starts_with(['-', '.']) {
            break;
        }
        offset += part.len() + 1;
    }
    Some(&text[..length?])
}
