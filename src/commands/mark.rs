//! Adds clause markers above the headings of a spec.

use std::collections::BTreeSet;

use serde::Serialize;

use super::line_editor::FileLines;
use super::{Checkout, Error, WriteResult, init};
use crate::policy::{POLICY_PATH, Policy, Source};
use crate::spec::{self, Document, Section};
use crate::util::paths::get_stem;
use crate::util::text::{self, slugify};

/// The slugs of headings that explain rules and state none. They are marked only when selected.
const EXPLANATORY_HEADINGS: &str = "acceptance-criteria background changelog contents example examples glossary \
    history introduction note notes open-questions overview rationale references scenario scenarios see-also \
    table-of-contents";

pub struct MarkRequest {
    /// The spec's path from the repository root.
    pub path: String,
    /// The section numbers or titles to mark. Empty to mark every rule.
    pub headings: Vec<String>,
    pub area: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct MarkReport {
    pub files: Vec<WriteResult>,
    /// The clauses that were added.
    pub clauses: Vec<MarkedClause>,
}

#[derive(Debug, Serialize)]
pub struct MarkedClause {
    pub id: String,
    pub title: String,
    pub line: u32,
}

pub fn add_markers(checkout: &Checkout, request: &MarkRequest) -> Result<MarkReport, Error> {
    let path = &request.path;
    let file = checkout.repository.lock_file(path)?;
    let content = file.content().filter(|_| spec::is_markdown(path)).ok_or_else(|| Error::NotMarkdown(path.clone()))?;
    let (mut lines, source) = (FileLines::new(path, content)?, text::decode(content));
    let document = Document::parse(path, &source);
    let (area, policy_text) = select_area(checkout, request, &document)?;

    let sections = spec::list_sections(&source);
    let existing = checkout.specs.iter_clauses().chain(&document.clauses);
    let mut used_ids: BTreeSet<_> = existing.map(|clause| clause.id.clone()).collect();
    let mut clauses = Vec::new();
    for section in select_sections(&sections, &document, request)?.into_iter().filter(|it| it.marker.is_none()) {
        let base_id = format!("{area}/{}", create_clause_name(&section.title));
        let mut candidates = std::iter::once(base_id.clone()).chain((2..).map(|number| format!("{base_id}-{number}")));
        let id = candidates.find(|id| used_ids.insert(id.clone())).unwrap_or_default();
        clauses.push(MarkedClause { id, title: section.title.clone(), line: section.line + clauses.len() as u32 });
    }
    let insertions = clauses.iter().enumerate().map(|(inserted_count, clause)| {
        (clause.line as usize - 1 - inserted_count, format!("<!-- spec:{} -->", clause.id))
    });
    let excerpt = lines.insert_lines(insertions.collect());
    let mut files = vec![super::write_if_changed(file, &lines.to_bytes(), excerpt)?];
    if let Some(text) = policy_text {
        let file = checkout.repository.lock_file(POLICY_PATH)?;
        let mut lines = FileLines::new(POLICY_PATH, file.content().unwrap_or_default())?;
        replace_placeholder_area(checkout, &mut lines, &text)?;
        files.push(super::write_if_changed(file, &lines.to_bytes(), text)?);
    }
    Ok(MarkReport { files, clauses })
}

/// Returns the area of the spec, and the `area` node to add to the policy if none lists the spec yet.
fn select_area(
    Checkout { policy, tree, .. }: &Checkout,
    MarkRequest { path, area: requested, .. }: &MarkRequest,
    document: &Document,
) -> Result<(String, Option<String>), Error> {
    for (name, area) in policy.areas.iter().filter(|(name, _)| requested.as_ref().is_none_or(|it| it == *name)) {
        for pattern in &area.specs {
            if pattern.find_files(tree)?.contains(path) {
                let vendored = area.origin.as_ref().map(|it| Error::VendoredSpec(path.clone(), it.repository.clone()));
                return vendored.map_or(Ok((name.clone(), None)), Err);
            }
        }
    }
    let marked = document.clauses.first().and_then(|clause| Some(clause.id.split_once('/')?.0.to_owned()));
    let name = requested.clone().or(marked).or_else(|| init::guess_area(path)).unwrap_or(slugify(get_stem(path)));
    let node = format!("area {name:?} {{\n    spec {path:?}\n}}\n");
    let is_valid = Policy::parse(&Source { name: POLICY_PATH.into(), text: node.clone() }).is_ok();
    if !is_valid || policy.uses_index || policy.areas.contains_key(&name) || !tree.is_file(POLICY_PATH)? {
        return Err(Error::UnlistedSpec { path: path.clone(), area: name });
    }
    Ok((name, Some(node)))
}

/// Replaces with `node` the unused area that `init` writes when it finds no spec. Appends `node` if there is none.
fn replace_placeholder_area(checkout: &Checkout, lines: &mut FileLines, node: &str) -> Result<(), Error> {
    let (name, path) = init::DEFAULT_AREA;
    let placeholder = [format!("area {name:?} {{"), format!("    spec {path:?}"), "}".into()];
    let starts_placeholder = |&start: &usize| placeholder.iter().zip(start..).all(|(it, i)| *it == lines.get_line(i));
    match (0..lines.len()).find(starts_placeholder) {
        Some(start) if !checkout.tree.is_file(path)? => lines.replace_lines(start..start + placeholder.len(), node),
        _ => lines.insert_block(lines.len(), node),
    }
    Ok(())
}

fn select_sections<'a>(
    sections: &'a [Section],
    document: &Document,
    MarkRequest { path, headings, .. }: &MarkRequest,
) -> Result<Vec<&'a Section>, Error> {
    if let Some(heading) = headings.iter().find(|it| !sections.iter().any(|section| matches_heading(section, it))) {
        return Err(Error::UnknownHeading { path: path.clone(), heading: heading.clone() });
    }
    let is_document_title = |section: &Section| {
        section.line == sections[0].line
            && sections.len() > 1
            && sections[1..].iter().all(|it| it.level > section.level)
    };
    let is_inside_clause = |section: &Section| {
        let preceding_count = document.clauses.partition_point(|clause| clause.location.line <= section.line);
        document.clauses[..preceding_count].last().is_some_and(|clause| section.line <= clause.last_line)
    };
    let is_explanatory = |section: &Section| {
        let slug = slugify(split_section_number(&section.title).1.split(':').next().unwrap_or_default());
        EXPLANATORY_HEADINGS.split(' ').any(|it| it == slug)
    };
    let is_selected = |section: &&Section| match headings.is_empty() {
        true => {
            section.has_text && !(is_document_title(section) || is_inside_clause(section) || is_explanatory(section))
        }
        false => headings.iter().any(|heading| matches_heading(section, heading)),
    };
    Ok(sections.iter().filter(is_selected).collect())
}

/// Returns `true` if `heading` is the number of `section`, or its title with or without the number.
fn matches_heading(section: &Section, heading: &str) -> bool {
    match split_section_number(&section.title) {
        (number, _) if number == Some(heading.trim_end_matches('.')) => true,
        (_, title) => [title, &section.title].map(slugify).contains(&slugify(heading)),
    }
}

/// Returns the part of a clause ID after the area: the section number of `title`, or else its slug.
fn create_clause_name(title: &str) -> String {
    let name = split_section_number(title).0.map_or_else(|| slugify(title), String::from);
    if name.is_empty() { "rule".into() } else { name }
}

/// Splits a leading `4.` or `4.2` from `title`. A number without a dot, as in "30 day trial", is part of the title.
fn split_section_number(title: &str) -> (Option<&str>, &str) {
    let rest = spec::strip_section_number(title);
    (Some(title[..title.len() - rest.len()].trim_end_matches([' ', '.'])).filter(|it| !it.is_empty()), rest)
}
