//! Resolves the citations that tests make in a format's own syntax, such as `FR-001`, to clause IDs.
//!
//! IDs restart in every feature. The feature comes from the citing line, then from the file, then from uniqueness.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::policy::FormatKind;
use crate::spec::Specs;
use crate::util::paths::get_file_name;
use crate::util::text::{self, LineIndex};

const MAX_RANGE_LENGTH: usize = 100;
/// The number of lines above a citation in which `Feature: <name>` counts as part of the citation.
const MAX_HEADER_DISTANCE: u32 = 4;
/// Limits the features on one line, or in one file, that are tried for each citation.
const MAX_MENTIONS: usize = 64;
/// The words that make the next word the name or number of a feature.
const FEATURE_KEYWORDS: [&str; 3] = ["feature", "spec", "specs"];

/// A citation as written.
pub(super) struct RawCitation<'a> {
    pub range: Range<usize>,
    /// The feature, if the syntax includes it. `id` is then an anchor in that feature's spec.
    pub feature: Option<&'a str>,
    pub id: String,
}

#[derive(Debug)]
pub struct ResolvedCitation {
    pub range: Range<usize>,
    /// The clause ID, or the ID as written if `is_resolved` is `false`.
    pub clause: String,
    pub is_resolved: bool,
}

/// The clauses of one format in one revision.
#[derive(Default)]
struct ClauseIndex {
    /// The features that have each ID.
    features_by_id: FxHashMap<String, BTreeSet<String>>,
    /// The features that each lowercase name or number refers to.
    features_by_name: FxHashMap<String, BTreeSet<String>>,
    /// The clause ID for each feature and normalized anchor, or `None` if several clauses have the anchor.
    ids_by_anchor: FxHashMap<(String, String), Option<String>>,
}

/// A reference to a feature in the citing file.
struct Mention<'a> {
    offset: usize,
    line: u32,
    /// `None` if no feature has the name.
    features: Option<&'a BTreeSet<String>>,
    /// The one of `FEATURE_KEYWORDS` that precedes the name.
    keyword: Option<&'static str>,
}

/// Resolves citations against several revisions. The first that resolves a citation wins, so that a feature which a
/// change adds cannot make the citations of base ambiguous.
pub struct CitationResolver {
    indexes: BTreeMap<FormatKind, Vec<ClauseIndex>>,
    /// The IDs that a citation can resolve to.
    valid_ids: FxHashSet<String>,
}

impl CitationResolver {
    /// Creates a resolver whose results are limited to `old_ids` and the clause IDs of the last of `revisions`. Returns
    /// `None` if `revisions` have no clause of any format.
    pub fn new(revisions: &[&Specs], old_ids: &BTreeSet<&str>) -> Option<Self> {
        let mut indexes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for specs in revisions {
            let mut by_kind: BTreeMap<_, ClauseIndex> = BTreeMap::new();
            for (clause, info) in specs.iter_clauses().filter_map(|clause| Some((clause, clause.format.as_ref()?))) {
                by_kind.entry(info.kind).or_default().add_clause(&info.feature, &clause.id, &clause.anchors);
            }
            by_kind.into_iter().for_each(|(kind, index)| indexes.entry(kind).or_default().push(index));
        }
        let ids = revisions.last().filter(|_| !indexes.is_empty())?.iter_clauses().map(|clause| clause.id.as_str());
        Some(Self { indexes, valid_ids: ids.chain(old_ids.iter().copied()).map(String::from).collect() })
    }

    /// Returns the citations in `text`, which is the content of the file at `path`.
    pub fn resolve_citations(&self, path: &str, text: &str) -> Vec<ResolvedCitation> {
        let mut resolved = Vec::new();
        for (&kind, indexes) in &self.indexes {
            let mut citations = super::get_format(kind).find_citations(text);
            citations.retain(|citation| !is_part_of_tag(text, citation.range.start));
            if citations.is_empty() {
                continue;
            }
            let lines = LineIndex::new(text);
            let contexts: Vec<_> = indexes.iter().map(|index| FileContext::new(index, path, text, &lines)).collect();
            for citation in citations {
                let resolve = |id: &str| {
                    contexts
                        .iter()
                        .filter_map(|context| context.resolve_id(&citation, id))
                        .find(|id| self.valid_ids.contains(id))
                };
                let mut clauses: Vec<_> = resolve(&citation.id).into_iter().collect();
                // `FR-020-022` is a range unless a clause has that ID.
                if let Some((first, last)) =
                    citation.id.rsplit_once('-').filter(|it| clauses.is_empty() && it.0.ends_with(char::is_numeric))
                {
                    let is_id = contexts.iter().any(|it| it.index.features_by_id.contains_key(&citation.id));
                    let ids = Some(expand_range(first, last))
                        .filter(|ids| ids.len() > 1 && !is_id && citation.feature.is_none());
                    clauses.extend(ids.iter().flatten().filter_map(|id| resolve(id)));
                }
                let is_resolved = !clauses.is_empty();
                if !is_resolved {
                    let parts = citation.feature.into_iter().chain([&*citation.id]).filter(|part| !part.is_empty());
                    clauses.push(parts.collect::<Vec<_>>().join("/"));
                }
                let create_citation = |clause| ResolvedCitation { range: citation.range.clone(), clause, is_resolved };
                resolved.extend(clauses.into_iter().map(create_citation));
            }
        }
        resolved
    }
}

impl ClauseIndex {
    fn add_clause(&mut self, feature: &str, id: &str, anchors: &[String]) {
        let local_id = &id[feature.len() + 1..];
        self.features_by_id.entry(local_id.to_owned()).or_default().insert(feature.to_owned());
        let name = get_file_name(feature).to_lowercase();
        if self.features_by_name.get(&name).is_none_or(|features| !features.contains(feature)) {
            let numbered = name.split_once('-').filter(|(number, _)| get_leading_digits(number) == *number);
            let aliases = numbered.into_iter().flat_map(|(number, rest)| [number.trim_start_matches('0'), rest]);
            for alias in aliases.chain([name.as_str()]) {
                self.features_by_name.entry(alias.to_owned()).or_default().insert(feature.to_owned());
            }
        }
        if !anchors.is_empty() {
            for anchor in anchors.iter().chain([&format!("requirement-{local_id}")]) {
                let entry = self.ids_by_anchor.entry((feature.to_owned(), normalize_anchor(anchor)));
                entry.and_modify(|it| drop(it.take_if(|other| other != id))).or_insert_with(|| Some(id.to_owned()));
            }
        }
    }
}

/// The features that one file mentions.
struct FileContext<'a> {
    index: &'a ClauseIndex,
    lines: &'a LineIndex,
    mentions: Vec<Mention<'a>>,
    /// In order of priority: the features named after a keyword, and all those that the text or the path mentions.
    file_features: [BTreeSet<&'a String>; 2],
}

impl<'a> FileContext<'a> {
    fn new(index: &'a ClauseIndex, path: &str, source: &str, lines: &'a LineIndex) -> Self {
        let (mut mentions, mut keyword, mut offset) = (Vec::new(), None, 0);
        let is_separator = |c: char| !text::is_word_character(c) && !matches!(c, '-' | '.');
        for part in source.split_inclusive(is_separator) {
            let word = part.trim_end_matches(is_separator).trim_end_matches('.');
            if keyword.is_some() && !word.is_empty() || word.contains('-') {
                let name = word.to_lowercase();
                let number = name.strip_prefix("spec-").map(|it| (it, Some("spec"))).unwrap_or((&name, keyword));
                let (name, keyword) = if get_leading_digits(number.0) == number.0 {
                    (number.0.trim_start_matches('0'), number.1)
                } else {
                    (&*name, keyword)
                };
                let features = index.features_by_name.get(name);
                // Kiro's tests write `Feature: <name>, Property 1`.
                let is_header = keyword == Some("feature") && source[offset + word.len()..].starts_with(", Property");
                if features.is_some() || is_header {
                    mentions.push(Mention { offset, line: lines.get_line_number(offset), features, keyword });
                }
            }
            if !word.is_empty() {
                keyword = FEATURE_KEYWORDS.into_iter().find(|it| it.eq_ignore_ascii_case(word));
            }
            keyword = keyword.filter(|_| part.ends_with([' ', ':', '/', '#', '*', '`']));
            offset += part.len();
        }
        let collect_features = |predicate: fn(&&Mention) -> bool| -> BTreeSet<_> {
            mentions.iter().filter(predicate).filter_map(|mention| mention.features).flatten().collect()
        };
        let mut file_features = [collect_features(|it| it.keyword.is_some()), collect_features(|_| true)];
        let directories = path.split('/').filter(|name| name.contains('-'));
        file_features[1].extend(directories.filter_map(|name| index.features_by_name.get(name)).flatten());
        Self { index, lines, mentions, file_features }
    }

    fn resolve_id(&self, citation: &RawCitation, id: &str) -> Option<String> {
        if let Some(feature) = citation.feature {
            return self.index.ids_by_anchor.get(&(feature.to_owned(), normalize_anchor(id)))?.clone();
        }
        let candidates = self.index.features_by_id.get(id)?;
        let select = |features: &mut dyn Iterator<Item = &'a String>| -> Vec<&String> {
            features.take(MAX_MENTIONS).filter(|feature| candidates.contains(*feature)).take(2).collect()
        };
        let features = match self.find_nearest_mention(citation.range.start) {
            Some(mention) => select(&mut mention.features?.iter()),
            None => {
                let mut in_file = self.file_features.iter().map(|features| select(&mut features.iter().copied()));
                in_file.find(|features| !features.is_empty()).unwrap_or_else(|| candidates.iter().take(2).collect())
            }
        };
        if let [feature] = features[..] { Some(format!("{feature}/{id}")) } else { None }
    }

    /// Returns the mention on the line of `offset`, or a `Feature:` header just above it.
    fn find_nearest_mention(&self, offset: usize) -> Option<&Mention<'a>> {
        let line = self.lines.get_line_number(offset);
        let (before, after) = self.mentions.split_at(self.mentions.partition_point(|mention| mention.offset < offset));
        let on_line = [before.last(), after.first()].into_iter().flatten().find(|mention| mention.line == line);
        on_line.or(before.last().filter(|it| it.keyword == Some("feature") && line - it.line <= MAX_HEADER_DISTANCE))
    }
}

/// Returns `true` if the citation at `offset` is the end of a full ID in a tag, as in `[spec:001-refunds/FR-001]`.
fn is_part_of_tag(text: &str, offset: usize) -> bool {
    let before = &text[text.floor_char_boundary(offset.saturating_sub(400))..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    line.ends_with('/') && (line.contains("spec:") || line.contains("spec("))
}

/// Keeps only letters and digits, because tools disagree on what punctuation becomes in an anchor.
fn normalize_anchor(anchor: &str) -> String {
    anchor.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

pub(super) fn get_leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

/// Returns the IDs from `first` to `last`, which may be only the final number. If they do not form a range, returns
/// those of the two that are IDs.
pub(super) fn expand_range(first: &str, last: &str) -> Vec<String> {
    let stem = first.trim_end_matches(|c: char| c.is_ascii_digit());
    let (start, end) = (&first[stem.len()..], last.strip_prefix(stem).unwrap_or(last));
    match (start.parse::<usize>(), end.parse::<usize>()) {
        (Ok(low), Ok(high)) if low < high && high - low < MAX_RANGE_LENGTH => {
            (low..=high).map(|number| format!("{stem}{number:0width$}", width = start.len().min(20))).collect()
        }
        _ => [first].into_iter().chain((get_leading_digits(last) != last).then_some(last)).map(String::from).collect(),
    }
}
