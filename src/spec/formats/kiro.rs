//! Kiro: each acceptance criterion of `<feature>/requirements.md` or `bugfix.md` is a clause.

use super::citations::{self, RawCitation, get_leading_digits};
use super::{Format, SpecFile};
use crate::spec::block::{Block, Container};
use crate::spec::extents::{self, Extent};
use crate::spec::{Document, rule_text};
use crate::util::text::is_word_character;

/// The words that start a citation, longest first.
const KEYWORDS: [&str; 4] = ["requirements", "requirement", "reqs", "req"];

pub(super) struct Kiro;

/// The `Requirement N` section that is being read.
struct Requirement<'a> {
    number: &'a str,
    level: u8,
    /// The number of its latest criterion: 3 after `2.3`.
    last_criterion: usize,
    /// The number of criteria before this requirement. `None` once its "Acceptance Criteria" title has been read.
    start_count: Option<usize>,
}

impl Format for Kiro {
    fn detect_root<'a>(&self, path: &'a str) -> Option<&'a str> {
        super::find_directory(path, ".kiro/specs").filter(|_| self.find_feature(path).is_some())
    }

    fn find_feature<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_suffix("/requirements.md").or(path.strip_suffix("/bugfix.md"))
    }

    fn parse_document(&self, file: &SpecFile) -> Document {
        Document::parse_with(file.path, file.source, |blocks| extents::remove_overlaps(find_criteria(file, blocks)))
    }

    fn find_citations<'a>(&self, text: &'a str) -> Vec<RawCitation<'a>> {
        let mut found = Vec::new();
        for start in memchr::memchr2_iter(b'q', b'Q', text.as_bytes()).filter_map(|offset| offset.checked_sub(2)) {
            let Some(rest) = text.get(start..).and_then(strip_keyword) else { continue };
            let mut next = (!text[..start].trim_end_matches('_').ends_with(is_word_character))
                .then(|| rest.trim_start_matches([':', '.', '*', '_', ' ']));
            while let Some((id, list)) = next.and_then(split_id) {
                let last = ["-", "–", "..", " - ", " to "].iter().find_map(|it| split_id(list.strip_prefix(it)?));
                let ids = last.map_or_else(|| vec![id.to_owned()], |(last, _)| citations::expand_range(id, last));
                let list = last.map_or(list, |(_, list)| list);
                let range = start..text.len() - list.len();
                found.extend(ids.into_iter().map(|id| RawCitation { range: range.clone(), feature: None, id }));
                let item = list.trim_start_matches([',', ' ', '&', '/']);
                next = Some(item.strip_prefix("and ").unwrap_or(item));
            }
        }
        found
    }

    fn has_positional_ids(&self) -> bool {
        true
    }
}

fn find_criteria(file: &SpecFile, blocks: &[Block]) -> Vec<Extent> {
    let (mut criteria, mut requirement) = (Vec::<Extent>::new(), None::<Requirement>);
    let is_bugfix = file.relative_path.ends_with("/bugfix.md");
    for (index, block) in blocks.iter().enumerate() {
        if let Some((level, title)) = block.as_heading() {
            if let Some(number) = parse_requirement_number(title) {
                requirement = Some(Requirement { number, level, last_criterion: 0, start_count: Some(criteria.len()) });
            } else if requirement.as_ref().is_some_and(|it| level <= it.level) && !is_criteria_title(title) {
                requirement = None;
            }
        }
        let list = block.parent.map(|parent| &blocks[parent]);
        let is_numbered =
            list.is_some_and(|it| it.parent.is_none() && it.as_container() == Some(Container::OrderedList));
        let explicit_id = block.as_label().map(rule_text::get_label_id).and_then(split_id).filter(|it| it.1.is_empty());
        match (&mut requirement, explicit_id) {
            // A numbered list before this title is a part of the user story.
            (Some(requirement), _) if block.parent.is_none() && block.as_text().is_some_and(is_criteria_title) => {
                if let Some(start_count) = requirement.start_count.take() {
                    criteria.truncate(start_count);
                    requirement.last_criterion = 0;
                }
            }
            (Some(requirement), _) if is_numbered && block.is_item() => {
                let written = get_leading_digits(file.source[block.range.start..].trim_start()).parse().unwrap_or(0);
                requirement.last_criterion = written.max(requirement.last_criterion + 1);
                let id = format!("{}/{}.{}", file.feature, requirement.number, requirement.last_criterion);
                let range = index..extents::get_item_end(blocks, index);
                criteria.push(Extent { id, offset: block.range.start, blocks: range, title_index: None });
            }
            (requirement, Some((id, _))) if criteria.last().is_none_or(|last| last.blocks.end <= index) => {
                let is_own_number = requirement
                    .as_ref()
                    .is_some_and(|it| id.rsplit_once('.').is_some_and(|(number, _)| number == it.number));
                if is_bugfix || is_own_number {
                    criteria.push(Extent::from_label(format!("{}/{id}", file.feature), blocks, index));
                }
            }
            _ => {}
        }
    }
    criteria
}

fn is_criteria_title(text: &str) -> bool {
    text.trim_end_matches([':', ' ']).eq_ignore_ascii_case("acceptance criteria")
}

/// Returns `N` for the heading `Requirement N` or `Requirement N: Title`.
fn parse_requirement_number(title: &str) -> Option<&str> {
    let rest = strip_keyword(title)?.trim_start_matches([' ', '-', '#']);
    let number =
        rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(rest.len())].trim_end_matches('.');
    number.starts_with(|c: char| c.is_ascii_digit()).then_some(number)
}

fn strip_keyword(text: &str) -> Option<&str> {
    KEYWORDS
        .iter()
        .find_map(|keyword| text.split_at_checked(keyword.len()).filter(|it| it.0.eq_ignore_ascii_case(keyword)))
        .map(|it| it.1)
}

/// Splits `text` after the ID, such as `2.1`, that it starts with.
fn split_id(text: &str) -> Option<(&str, &str)> {
    let mut length = get_leading_digits(text).len();
    let number_length = length;
    while let Some(digits) =
        text[length..].strip_prefix('.').map(get_leading_digits).filter(|it| !it.is_empty() && length > 0)
    {
        length += 1 + digits.len();
    }
    (length > number_length).then(|| text.split_at(length))
}
