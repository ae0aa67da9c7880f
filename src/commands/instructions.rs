//! Builds the instructions for coding agents, and maintains their section in the agents' instructions file.

use std::ops::RangeInclusive;

use pulldown_cmark::{Event, Parser, Tag};
use serde::Serialize;

use super::line_editor::FileLines;
use super::{Checkout, Error, WriteResult};
use crate::finding::Location;
use crate::git::Repository;
use crate::policy::WaiverRules;
use crate::util::text::LineIndex;

pub const AGENTS_PATH: &str = "AGENTS.md";
const START_MARKER: &str = "<!-- specgate:start -->";
const END_MARKER: &str = "<!-- specgate:end -->";

/// The context of the instructions template.
#[derive(Debug, Serialize)]
pub struct Instructions {
    pub specs: Vec<Spec>,
    pub waivers: WaiverRules,
    pub consumers: Vec<ConsumerMapping>,
}

#[derive(Debug, Serialize)]
pub struct Spec {
    pub path: String,
    /// The upstream repository, if this spec is vendored.
    pub from: Option<String>,
    pub clauses: Vec<ClauseSummary>,
}

#[derive(Debug, Serialize)]
pub struct ClauseSummary {
    pub id: String,
    pub title: Option<String>,
    pub text: String,
    #[serde(flatten)]
    #[serde(rename = "place")]
    pub location: Location,
}

#[derive(Debug, Serialize)]
pub struct ConsumerMapping {
    pub tests: Vec<String>,
    pub clauses: Vec<String>,
}

pub fn build_context(Checkout { policy, specs, .. }: &Checkout) -> Instructions {
    let specs = specs.documents.iter().filter_map(|document| {
        let clauses = document.clauses.iter().map(|clause| ClauseSummary {
            id: clause.id.clone(),
            title: clause.title.clone(),
            text: clause.get_display_text().to_owned(),
            location: clause.location.clone(),
        });
        let from = policy.find_origin(&document.clauses.first()?.id).map(|origin| origin.repository.clone());
        Some(Spec { path: document.path.clone(), from, clauses: clauses.collect() })
    });
    let consumers = policy.consumers.iter().map(|consumer| ConsumerMapping {
        tests: consumer.tests.iter().map(|pattern| pattern.as_str().to_owned()).collect(),
        clauses: consumer.clauses.clone(),
    });
    Instructions { specs: specs.collect(), waivers: policy.waivers.clone(), consumers: consumers.collect() }
}

#[derive(PartialEq, Eq)]
pub enum ExistingSection {
    Keep,
    Replace,
}

/// Writes `text` as specgate's section of the file at `path`, at its end if it has no such section.
pub fn write_section(
    repository: &Repository,
    path: &str,
    text: &str,
    existing: ExistingSection,
) -> Result<WriteResult, Error> {
    let file = repository.lock_file(path)?;
    let mut lines = FileLines::new(path, file.content().unwrap_or_default())?;
    let code_lines = find_code_block_lines(
        &Vec::from_iter((0..lines.len()).map(|it| lines.get_line(it).trim_end().to_owned())).join("\n"),
    );
    let is_quoted = |index: &usize| code_lines.iter().any(|block| block.contains(index));
    let find = |marker| (0..lines.len()).find(|index| lines.get_line(*index).trim() == marker && !is_quoted(index));
    match (find(START_MARKER), find(END_MARKER)) {
        (None, None) => lines.insert_block(lines.len(), &format!("{START_MARKER}\n{}\n{END_MARKER}", text.trim())),
        _ if existing == ExistingSection::Keep => {}
        (Some(start), Some(end)) if start < end => lines.replace_lines(start + 1..end, text.trim()),
        _ => return Err(Error::MissingSectionMarker(path.to_owned())),
    }
    super::write_if_changed(file, &lines.to_bytes(), text.to_owned())
}

/// Returns the zero-based line indexes of each code block in `markdown`.
fn find_code_block_lines(markdown: &str) -> Vec<RangeInclusive<usize>> {
    let line_index = LineIndex::new(markdown);
    let get_index = |offset| line_index.get_line_number(offset) as usize - 1;
    let blocks = Parser::new(markdown).into_offset_iter().filter(|it| matches!(it.0, Event::Start(Tag::CodeBlock(_))));
    blocks.map(|(_, range)| get_index(range.start)..=get_index(range.end.saturating_sub(1))).collect()
}
