//! Vendors the clauses that this repository cites and another repository owns.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Checkout, Error, WriteResult};
use crate::claims::CitingTest;
use crate::git::{ObjectId, Repository};
use crate::policy::{Origin, Policy};
use crate::spec::{Clause, ClauseMatches, Document, Specs, SyncHeader};
use crate::util::text;

/// The differences between the vendored spec and the upstream repository's last commit.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub area: String,
    pub from: String,
    pub commit: String,
    pub path: String,
    /// The number of clauses in an up-to-date vendored spec.
    pub clauses: usize,
    pub differences: Vec<Difference>,
    /// Whether the vendored file exists but has no header with a valid checksum.
    pub edited_by_hand: bool,
    /// `None` with `--check`.
    pub written: Option<WriteResult>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub clause: String,
    pub kind: DifferenceKind,
    /// The clause's upstream ID, if it differs.
    pub now: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
    pub tests: Vec<CitingTest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Added,
    Changed,
    Renumbered,
    Removed,
    /// Cited in this repository, but defined neither in the vendored spec nor upstream.
    Unknown,
}

impl Comparison {
    pub fn is_up_to_date(&self) -> bool {
        self.differences.is_empty() && !self.edited_by_hand
    }
}

/// Compares the vendored spec of `area` with HEAD of the repository `owner`, and updates it if `write` is set.
pub fn sync_area(checkout: &Checkout, area: &str, owner: &Repository, write: bool) -> Result<Comparison, Error> {
    let origin = checkout.policy.areas.get(area).and_then(|area| area.origin.as_ref());
    let origin = origin.ok_or_else(|| Error::AreaNotVendored(area.to_owned()))?;
    let commit = owner.resolve_revision("HEAD")?;
    let upstream = read_upstream_specs(owner, commit, area, origin)?;
    let file = checkout.repository.lock_file(&origin.vendored_path)?;
    let old_text = text::decode(file.content().unwrap_or_default());
    let old = Document::parse(&origin.vendored_path, &old_text);
    let (old_header, has_blocks) = (old.sync_header.clone(), !old.waivers.is_empty() || !old.examples.is_empty());
    let (old, other_documents) = (Specs::from(old), Default::default());
    let clause_matches = ClauseMatches::match_clauses(&old, &upstream, &other_documents);

    let tests = checkout.list_citing_tests()?;
    let mut removed = old_header.clone().unwrap_or_default().removed;
    removed.retain(|id| upstream.get_clause(id).is_none());
    let deleted = clause_matches.iter().filter(|(_, clause_match)| clause_match.head.is_none() && clause_match.changed);
    removed.extend(deleted.map(|(id, _)| id.clone()));
    // Clauses that were vendored before are retained, so that tags can be updated to a renumbered clause.
    let retained = clause_matches.iter().filter_map(|(_, clause_match)| clause_match.base.and(clause_match.head));
    let mut required_ids: BTreeSet<_> = retained.map(|clause| clause.id.as_str()).collect();
    let mut differences = Vec::new();
    for id in collect_cited_ids(checkout, &tests).into_iter().filter(|id| is_in_area(area, id)) {
        let clause_match = clause_matches.get(id).filter(|clause_match| clause_match.base.is_some());
        let (before, after) = clause_match.map_or((None, upstream.get_clause(id)), |it| (it.base, it.head));
        required_ids.insert(id);
        let kind = match (before, after) {
            (None, None) if !removed.contains(id) => DifferenceKind::Unknown,
            (_, None) => DifferenceKind::Removed,
            (None, _) => DifferenceKind::Added,
            (Some(before), Some(after)) if before.tokens != after.tokens => DifferenceKind::Changed,
            (_, Some(after)) if after.id != id => DifferenceKind::Renumbered,
            _ => continue,
        };
        let get_text = |clause: Option<&Clause>| clause.map(|clause| clause.get_display_text().to_owned());
        differences.push(Difference {
            clause: id.to_owned(),
            kind,
            now: after.map(|after| after.id.clone()).filter(|now| now != id),
            before: get_text(before),
            after: get_text(after),
            tests: tests.iter().filter(|test| test.clause == id).cloned().collect(),
        });
    }

    let clauses: Vec<_> = upstream.iter_clauses().filter(|clause| required_ids.contains(clause.id.as_str())).collect();
    let render_at_commit = |commit: String| {
        SyncHeader { from: origin.repository.clone(), commit, removed: removed.clone() }
            .render_vendored_spec(clauses.iter().copied())
    };
    let edited_by_hand = file.content().is_some() && old_header.is_none();
    let mut written = None;
    if write {
        if has_blocks {
            return Err(Error::BlockInVendoredSpec(origin.vendored_path.clone(), origin.waivers.as_str().to_owned()));
        }
        if !old_text.trim().is_empty() && !SyncHeader::is_present_in(&old_text) {
            return Err(Error::UnmanagedFile(origin.vendored_path.clone()));
        }
        // An upstream commit that does not change these clauses must not change the vendored file.
        let is_same = old_header.as_ref().is_some_and(|header| render_at_commit(header.commit.clone()) == old_text);
        let text = if is_same { old_text } else { render_at_commit(commit.to_string()) };
        let bytes = file.content().filter(|_| is_same).unwrap_or(text.as_bytes()).to_vec();
        written = Some(super::write_if_changed(file, &bytes, text)?);
    }
    Ok(Comparison {
        area: area.to_owned(),
        from: origin.repository.clone(),
        commit: commit.to_string(),
        path: origin.vendored_path.clone(),
        clauses: clauses.len(),
        differences,
        edited_by_hand,
        written,
    })
}

/// Reads the clauses of `area` from `owner` in vendored form, so that vendoring itself never causes a difference.
fn read_upstream_specs(owner: &Repository, commit: ObjectId, area: &str, origin: &Origin) -> Result<Specs, Error> {
    let tree = owner.read_tree(commit)?;
    let policy = Policy::read(&tree, None)?.unwrap_or_default();
    let specs = Specs::read(&tree, &[&policy], &Specs::default())?;
    let is_owned_upstream = |clause: &&Clause| is_in_area(area, &clause.id) && policy.find_origin(&clause.id).is_none();
    let clauses: Vec<_> = specs.iter_clauses().filter(is_owned_upstream).collect();
    if clauses.is_empty() {
        return Err(Error::AreaNotInUpstream(area.to_owned(), origin.repository.clone()));
    }
    Ok(Document::parse(&origin.vendored_path, &SyncHeader::default().render_vendored_spec(clauses)).into())
}

/// Returns the clause IDs that tags, consumer mappings and waivers reference.
fn collect_cited_ids<'a>(checkout: &'a Checkout, tests: &'a [CitingTest]) -> BTreeSet<&'a str> {
    let mapped = checkout.policy.consumers.iter().flat_map(|consumer| &consumer.clauses);
    let waived = checkout.specs.iter_waivers().flat_map(|waiver| waiver.iter_clauses());
    tests.iter().map(|test| &test.clause).chain(mapped).map(String::as_str).chain(waived).collect()
}

fn is_in_area(area: &str, id: &str) -> bool {
    id.strip_prefix(area).is_some_and(|rest| rest.starts_with('/'))
}
