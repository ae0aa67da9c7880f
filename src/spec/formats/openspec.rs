//! OpenSpec: each requirement of `specs/<capability>/spec.md` is a clause, and open changes restate them in deltas.

use std::collections::BTreeSet;

use super::citations::RawCitation;
use super::{Delta, Format, SpecFile};
use crate::git::{self, Diff, Tree};
use crate::spec::block::Block;
use crate::spec::extents::Extent;
use crate::spec::{Document, Specs};
use crate::util::paths::{get_file_name, get_parent};

const REQUIREMENT_LEVEL: u8 = 3;

pub(super) struct OpenSpec;

impl Format for OpenSpec {
    fn detect_root<'a>(&self, path: &'a str) -> Option<&'a str> {
        super::find_directory(path, "openspec").filter(|root| self.find_feature(&path[root.len() + 1..]).is_some())
    }

    fn list_directories(&self) -> &'static [&'static str] {
        &["specs", "changes"]
    }

    fn find_feature<'a>(&self, path: &'a str) -> Option<&'a str> {
        let path = split_change(path).filter(|_| !is_archived(path)).map_or(path, |(_, rest)| rest);
        path.strip_prefix("specs/")?.strip_suffix("/spec.md")
    }

    fn get_sidecar_directory(&self, feature: &str) -> String {
        format!("specs/{feature}")
    }

    fn parse_document(&self, file: &SpecFile) -> Document {
        let (mut delta, mut anchors) = (Delta::default(), Vec::new());
        let mut document = Document::parse_with(file.path, file.source, |blocks| {
            let requirements = find_requirements(file, blocks, &mut delta);
            anchors.extend(requirements.iter().map(|it| list_anchors(&blocks[it.blocks.clone()])));
            requirements
        });
        for (clause, anchors) in document.clauses.iter_mut().zip(anchors) {
            clause.anchors = anchors;
        }
        document.delta = split_change(file.relative_path).map(|(_, rest)| Delta {
            change_directory: file.path[..file.path.len() - rest.len() - 1].to_owned(),
            ..delta
        });
        document
    }

    fn find_citations<'a>(&self, text: &'a str) -> Vec<RawCitation<'a>> {
        let mut found = Vec::new();
        for (start, keyword) in ["@spec ", "@e2e "].iter().flat_map(|keyword| text.match_indices(keyword)) {
            let rest = text[start + keyword.len()..].trim_start_matches(' ');
            let link = &rest[..rest.find(|c: char| c.is_whitespace() || "\"'`*,)]".contains(c)).unwrap_or(rest.len())];
            let target = link.split_once("::").or_else(|| {
                let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
                let directory = super::find_directory(path, "specs")?;
                Some((path[directory.len() + 1..].strip_suffix("/spec.md")?, anchor))
            });
            if let Some((capability, anchor)) = target.filter(|(capability, _)| !capability.contains('<')) {
                let range = start..text.len() - rest.len() + link.len();
                let id = if keyword == "@e2e " && link.contains("::") {
                    format!("scenario-{anchor}")
                } else {
                    anchor.to_owned()
                };
                found.push(RawCitation { range, feature: Some(capability), id });
            }
        }
        found
    }
}

pub(super) fn is_archived(relative_path: &str) -> bool {
    relative_path.starts_with("changes/archive/")
}

/// Splits `changes/<name>/<rest>` into the name and the rest.
fn split_change(relative_path: &str) -> Option<(&str, &str)> {
    relative_path.strip_prefix("changes/")?.split_once('/')
}

/// Returns the requirements that `blocks` state, and adds those that they remove or rename to `delta`.
fn find_requirements(file: &SpecFile, blocks: &[Block], delta: &mut Delta) -> Vec<Extent> {
    let create_id = |name: &str| format!("{}/{}", file.feature, create_slug(name));
    let (mut requirements, mut section) = (Vec::<Extent>::new(), String::new());
    let mut rename_source = None;
    for (index, block) in blocks.iter().enumerate() {
        let heading = block.as_heading().filter(|(level, _)| *level <= REQUIREMENT_LEVEL);
        let name = heading.and_then(|(_, title)| strip_keyword(title, "requirement:"));
        if let Some((level, title)) = heading.filter(|(level, _)| name.is_some() || *level < REQUIREMENT_LEVEL) {
            if let Some(last) = requirements.last_mut() {
                last.blocks.end = last.blocks.end.min(index);
            }
            if name.is_none() && level < REQUIREMENT_LEVEL {
                section = title.to_lowercase();
            }
        }
        let text = block.as_text().unwrap_or_default();
        match (section.as_str(), name) {
            ("removed requirements", _) => {
                let name = strip_keyword(text.trim_start_matches(['#', ' ']), "requirement:");
                delta.removed.extend(name.map(create_id));
            }
            ("renamed requirements", _) => {
                // Consecutive `FROM:` and `TO:` lines without bullets are one paragraph.
                for line in text.replace(" TO:", "\nTO:").replace(" FROM:", "\nFROM:").lines() {
                    let parse_id = |keyword| {
                        let heading = strip_keyword(line, keyword)?.trim_start_matches(['#', ' ']);
                        Some(create_id(strip_keyword(heading, "requirement:").unwrap_or(heading)))
                    };
                    rename_source = parse_id("from:").or(rename_source);
                    delta.renamed.extend(parse_id("to:").and_then(|target| Some((rename_source.take()?, target))));
                }
            }
            (_, Some(name)) => {
                let (id, offset) = (create_id(name), block.range.start);
                requirements.push(Extent { id, offset, blocks: index..blocks.len(), title_index: Some(index) });
            }
            _ => {}
        }
    }
    requirements
}

/// Returns the names by which a citation may refer to the requirement in `blocks`: its headings, with and without
/// their keyword, and a code such as `REQ-001` in its name.
fn list_anchors(blocks: &[Block]) -> Vec<String> {
    let mut anchors = Vec::new();
    for (level, title) in blocks.iter().filter_map(Block::as_heading) {
        anchors.push(title.to_owned());
        anchors.extend(title.split_once(':').map(|(_, name)| name.to_owned()));
        if level <= REQUIREMENT_LEVEL {
            anchors.extend(title.split([' ', '(', ')', ':']).filter(|word| word.starts_with("REQ-")).map(String::from));
        }
    }
    anchors
}

fn strip_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (start, rest) = text.trim_start().split_at_checked(keyword.len())?;
    start.eq_ignore_ascii_case(keyword).then(|| rest.trim())
}

fn create_slug(name: &str) -> String {
    crate::util::text::slugify(&name.replace(['\'', '’'], ""))
}

/// Returns the directories of the changes that are open in `base` and whose tasks `diff` checks off. The diff may
/// also archive them.
pub fn find_implemented_changes(diff: &Diff, base: &Specs) -> Result<BTreeSet<String>, git::Error> {
    let open: BTreeSet<_> =
        base.documents.iter().filter_map(|it| Some(it.delta.as_ref()?.change_directory.as_str())).collect();
    let mut implemented = BTreeSet::new();
    for path in
        diff.paths.iter().map(|changed| &changed.path).filter(|path| !open.is_empty() && path.ends_with("/tasks.md"))
    {
        let directory = get_parent(path);
        let directory = match get_parent(directory).strip_suffix("/archive") {
            // An archived change is named `YYYY-MM-DD-<name>`, unless its name already starts with a date.
            Some(changes) => {
                let name = get_file_name(directory);
                let candidates = [name.splitn(4, '-').last().unwrap_or(name), name].map(|it| format!("{changes}/{it}"));
                candidates.into_iter().find(|it| open.contains(it.as_str())).unwrap_or_default()
            }
            None => directory.to_owned(),
        };
        if open.contains(directory.as_str()) {
            let (base_open, base_done) = count_tasks(&diff.base, &format!("{directory}/tasks.md"))?;
            let (head_open, head_done) = count_tasks(&diff.head, path)?;
            if head_done > base_done && (head_open < base_open || base_open + base_done == 0) {
                implemented.insert(directory);
            }
        }
    }
    Ok(implemented)
}

/// Returns the numbers of open and completed tasks in the file at `path`.
fn count_tasks(tree: &Tree, path: &str) -> Result<(usize, usize), git::Error> {
    let text = tree.read_text(path)?.unwrap_or_default().to_lowercase();
    let items =
        || text.lines().map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t-*+.)".contains(c)));
    let count = |checkbox| items().filter(|item| item.starts_with(checkbox)).count();
    Ok((count("[ ]") + count("[~]") + count("[-]"), count("[x]")))
}
