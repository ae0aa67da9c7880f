//! Reads specs whose clauses have IDs of their own, and so need no markers. Each format is one module.

mod citations;
mod kiro;
mod openspec;
mod overlay;
mod spec_kit;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::citations::RawCitation;
pub use self::citations::{CitationResolver, ResolvedCitation};
pub use self::openspec::find_implemented_changes;
pub(super) use self::overlay::{Delta, apply_deltas};
use super::Document;
use crate::git::{self, Tree};
use crate::policy::{FormatKind, SpecFormat};
use crate::util::paths::{get_file_name, strip_directory_prefix};

/// The file beside a feature's spec that contains its waivers and examples, because its tool rewrites the spec.
pub const SIDECAR_NAME: &str = "specgate.md";

/// The file layout, clause syntax and citation syntax of one tool. Paths are relative to the format's root.
trait Format: Sync {
    /// Returns the root that the repository-relative `path` implies, if it is a spec in the tool's usual layout.
    fn detect_root<'a>(&self, path: &'a str) -> Option<&'a str>;

    /// Returns the directories that contain specs.
    fn list_directories(&self) -> &'static [&'static str] {
        &[""]
    }

    /// Returns the feature, which is the area of the clauses, if `path` is a spec.
    fn find_feature<'a>(&self, path: &'a str) -> Option<&'a str>;

    /// Returns the directory of the sidecar file of `feature`.
    fn get_sidecar_directory(&self, feature: &str) -> String {
        feature.to_owned()
    }

    fn parse_document(&self, file: &SpecFile) -> Document;

    /// Returns the citations in `text`, with their IDs as written.
    fn find_citations<'a>(&self, text: &'a str) -> Vec<RawCitation<'a>>;

    /// Returns `true` if inserting a clause changes the IDs of the following ones.
    fn has_positional_ids(&self) -> bool {
        false
    }
}

struct SpecFile<'a> {
    /// The repository-relative path.
    path: &'a str,
    /// `path`, relative to the format's root.
    relative_path: &'a str,
    feature: &'a str,
    source: &'a str,
}

/// What a format knows about one of its clauses.
#[derive(Clone, Debug)]
pub struct FormatInfo {
    pub kind: FormatKind,
    pub feature: String,
    /// The file that contains the clause's waivers and examples.
    pub sidecar_path: String,
}

impl FormatInfo {
    pub fn has_positional_ids(&self) -> bool {
        get_format(self.kind).has_positional_ids()
    }
}

fn get_format(kind: FormatKind) -> &'static dyn Format {
    match kind {
        FormatKind::OpenSpec => &openspec::OpenSpec,
        FormatKind::SpecKit => &spec_kit::SpecKit,
        FormatKind::Kiro => &kiro::Kiro,
    }
}

/// Returns the formats that `paths` contain specs of.
pub fn detect_formats(paths: &[String]) -> BTreeSet<SpecFormat> {
    let detect = |path: &String| {
        let create_format = |kind| Some(SpecFormat { kind, root: get_format(kind).detect_root(path)?.to_owned() });
        FormatKind::ALL.into_iter().find_map(create_format)
    };
    paths.iter().filter_map(detect).collect()
}

/// Yields the directories in which a file can edit a clause of `format`, or waive it.
pub fn iter_spec_directories(format: &SpecFormat) -> impl Iterator<Item = String> {
    let directories = get_format(format.kind).list_directories().iter();
    directories.map(|directory| format!("{}/{directory}", format.root).trim_end_matches('/').to_owned())
}

/// Returns the paths of the specs and sidecar files of `format`.
pub fn list_paths(tree: &Tree, format: &SpecFormat) -> Result<Vec<String>, git::Error> {
    let reader = get_format(format.kind);
    let is_spec_or_sidecar = |path: &String| {
        let relative_path = strip_directory_prefix(&format.root, path).unwrap_or_default();
        let is_sidecar = get_file_name(path) == SIDECAR_NAME && !openspec::is_archived(relative_path);
        is_sidecar || reader.find_feature(relative_path).is_some()
    };
    let mut paths = Vec::new();
    for directory in iter_spec_directories(format) {
        paths.extend(tree.list_files(&directory)?.into_iter().filter(is_spec_or_sidecar));
    }
    Ok(paths)
}

/// Parses `source`, the content of one of the files that [`list_paths`] returns.
pub(super) fn parse_document(format: &SpecFormat, path: &str, source: &str) -> Document {
    let reader = get_format(format.kind);
    let relative_path = strip_directory_prefix(&format.root, path).unwrap_or_default();
    let Some(feature) = reader.find_feature(relative_path) else {
        return Document { is_from_format: true, ..Document::parse_with(path, source, |_| Vec::new()) };
    };
    let sidecar_path = format!("{}/{}/{SIDECAR_NAME}", format.root, reader.get_sidecar_directory(feature));
    let info = Arc::new(FormatInfo { kind: format.kind, feature: feature.to_owned(), sidecar_path });
    let mut document = reader.parse_document(&SpecFile { path, relative_path, feature, source });
    for clause in &mut document.clauses {
        clause.format = Some(info.clone());
    }
    Document { is_from_format: true, ..document }
}

/// Returns the part of `path` up to the end of the first occurrence of the directory path `name`.
fn find_directory<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let is_directory = |&(start, _): &(usize, &str)| {
        (start == 0 || path[..start].ends_with('/')) && path[start + name.len()..].starts_with('/')
    };
    path.match_indices(name).find(is_directory).map(|(start, _)| &path[..start + name.len()])
}
