//! Loads the specs of one revision: their clauses, waivers and examples.

mod backfill;
mod block;
mod clause_matching;
mod document;
mod extents;
mod fences;
pub mod formats;
mod markdown;
mod outline;
mod rule_text;
mod sections;
mod text_index;
mod tokenizer;
mod vendored;
mod waiver;

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::backfill::SpecBackfill;
pub use self::clause_matching::{ClauseMatch, ClauseMatches};
pub use self::document::{Clause, Document, FencedBlock};
pub use self::fences::FenceKind;
pub use self::rule_text::strip_section_number;
pub use self::sections::{Section, list_sections};
pub use self::vendored::SyncHeader;
pub use self::waiver::{Waiver, WaiverError};
use crate::git::{self, Tree};
use crate::policy::{self, Pattern, Policy, SpecFormat};
use crate::util::paths::get_extension;

/// The maximum size of a spec file. Parsing uses up to fifty times as much memory.
const MAX_MIB: u64 = 8;
const MARKDOWN_EXTENSIONS: [&str; 3] = ["md", "markdown", "mdx"];

#[derive(Clone, Default)]
pub struct Specs {
    /// Sorted by path.
    pub documents: Vec<Arc<Document>>,
    /// The documents of the formats as parsed, before deltas are applied.
    format_documents: FxHashMap<(SpecFormat, String), Arc<Document>>,
    /// The document index and clause index of the first clause with each ID.
    by_id: FxHashMap<String, (usize, usize)>,
}

impl Specs {
    /// Reads the specs that any of `policies` names, reusing each document in `cached` whose content is unchanged.
    pub fn read(tree: &Tree, policies: &[&Policy], cached: &Self) -> Result<Self, policy::Error> {
        let paths = find_matching_paths(tree, policies.iter().flat_map(|policy| policy.iter_spec_patterns()))?;
        Ok(Self::read_paths(tree, paths, cached)?.add_formats(tree, policies, cached)?)
    }

    /// Reads those of the sorted `paths` that exist.
    fn read_paths(tree: &Tree, paths: Vec<String>, cached: &Self) -> Result<Self, git::Error> {
        let read = |path: String| {
            let cached = cached.get_document(&path).filter(|document| !document.is_from_format);
            read_document(tree, &path, cached, |source| Document::parse(&path, source))
        };
        let documents = paths.into_par_iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok(Self::new(documents.into_iter().flatten().collect()))
    }

    /// Adds the documents of the formats that any of `policies` names.
    fn add_formats(self, tree: &Tree, policies: &[&Policy], cached: &Self) -> Result<Self, git::Error> {
        let formats: BTreeSet<_> = policies.iter().flat_map(|policy| policy.formats.keys()).collect();
        if formats.is_empty() {
            return Ok(self);
        }
        let (mut documents, mut format_documents) = (self.documents.clone(), FxHashMap::default());
        for format in formats {
            let read = |path: String| {
                let cached = cached.format_documents.get(&(format.clone(), path.clone()));
                read_document(tree, &path, cached, |source| formats::parse_document(format, &path, source))
            };
            let parsed = formats::list_paths(tree, format)?.into_par_iter().map(read).collect::<Result<Vec<_>, _>>()?;
            let parsed: Vec<_> = parsed.into_iter().flatten().collect();
            for document in formats::apply_deltas(&parsed) {
                // A file that an area names too keeps its markers, and its waivers and examples count once.
                let is_in_area = self.get_document(&document.path).is_some();
                documents.push(if is_in_area { Arc::new(document.without_fenced_blocks()) } else { document });
            }
            format_documents.extend(parsed.into_iter().map(|it| ((format.clone(), it.path.clone()), it)));
        }
        documents.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self { format_documents, ..Self::new(documents) })
    }

    /// Reads `paths`, which need not be specs. Files that exceed the size limit are skipped.
    pub fn read_candidates(tree: &Tree, paths: Vec<String>) -> Result<Self, git::Error> {
        let read = |path| match Self::read_paths(tree, vec![path], &Self::default()) {
            Err(git::Error::TooLarge { .. }) => Ok(Vec::new()),
            other => other.map(|specs| specs.documents),
        };
        Ok(Self::new(paths.into_par_iter().map(read).collect::<Result<Vec<_>, _>>()?.concat()))
    }

    fn new(documents: Vec<Arc<Document>>) -> Self {
        let mut by_id = FxHashMap::default();
        for (document_index, document) in documents.iter().enumerate() {
            for (clause_index, clause) in document.clauses.iter().enumerate() {
                by_id.entry(clause.id.clone()).or_insert((document_index, clause_index));
            }
        }
        Self { documents, by_id, format_documents: FxHashMap::default() }
    }

    pub fn get_document(&self, path: &str) -> Option<&Arc<Document>> {
        let index = self.documents.partition_point(|document| document.path.as_str() < path);
        self.documents.get(index).filter(|document| document.path == path)
    }

    pub fn get_clause(&self, id: &str) -> Option<&Clause> {
        self.by_id.get(id).map(|&(document_index, clause_index)| &self.documents[document_index].clauses[clause_index])
    }

    pub fn iter_clauses(&self) -> impl Iterator<Item = &Clause> {
        self.documents.iter().flat_map(|document| &document.clauses)
    }

    pub fn iter_waivers(&self) -> impl Iterator<Item = &Waiver> {
        self.documents.iter().flat_map(|document| &document.waivers)
    }

    pub fn iter_examples(&self) -> impl Iterator<Item = &FencedBlock> {
        self.documents.iter().flat_map(|document| &document.examples)
    }

    /// Returns the clause ID that `id` is most likely a misspelling of.
    pub fn suggest_clause_id(&self, id: &str) -> Option<&str> {
        crate::util::text::find_closest_match(id, self.by_id.keys().map(String::as_str))
    }
}

impl From<Document> for Specs {
    fn from(document: Document) -> Self {
        Self::new(vec![Arc::new(document)])
    }
}

pub fn is_markdown(path: &str) -> bool {
    get_extension(path).is_some_and(|extension| MARKDOWN_EXTENSIONS.contains(&&*extension.to_lowercase()))
}

/// Returns `cached` if it has the content of `path`, and otherwise the result of `parse`. `None` if there is no file.
fn read_document(
    tree: &Tree,
    path: &str,
    cached: Option<&Arc<Document>>,
    parse: impl FnOnce(&str) -> Document,
) -> Result<Option<Arc<Document>>, git::Error> {
    let Some(id) = tree.get_object_id(path)? else { return Ok(None) };
    match cached.filter(|document| document.blob_id == Some(id)) {
        Some(document) => Ok(Some(document.clone())),
        None => Ok(read_spec_text(tree, path)?.map(|source| Arc::new(parse(&source).with_blob_id(id)))),
    }
}

/// Reads the text at `path`. Fails if it exceeds `MAX_MIB`.
fn read_spec_text(tree: &Tree, path: &str) -> Result<Option<String>, git::Error> {
    match tree.read_text(path)? {
        Some(text) if text.len() as u64 > MAX_MIB << 20 => {
            Err(git::Error::TooLarge { path: path.into(), mib: MAX_MIB })
        }
        text => Ok(text),
    }
}

/// Returns the sorted paths of the files that match any of `patterns`.
fn find_matching_paths<'a>(
    tree: &Tree,
    patterns: impl IntoIterator<Item = &'a Pattern>,
) -> Result<Vec<String>, policy::Error> {
    let mut seen = BTreeSet::new();
    let mut paths = BTreeSet::new();
    for pattern in patterns.into_iter().filter(|pattern| seen.insert(pattern.as_str())) {
        paths.extend(pattern.find_files(tree)?);
    }
    Ok(paths.into_iter().collect())
}
