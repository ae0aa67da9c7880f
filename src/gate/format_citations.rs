//! Passes citations in a spec format's notation, such as `FR-001`, to the comparison, and handles those that still use
//! the old ID of a renumbered clause.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Error, GateContext};
use crate::claims::{self, Comparison, ComparisonOptions};
use crate::finding::{Cause, Change, ChangeKind, Finding, Location, Rule, Status};
use crate::project::tags::{CitationSyntax, FormatCitation};
use crate::spec::Specs;
use crate::spec::formats::{CitationResolver, ResolvedCitation};

impl CitationSyntax for CitationResolver {
    fn find_citations(&self, path: &str, text: &str) -> Vec<FormatCitation> {
        let convert = |ResolvedCitation { range, clause, is_resolved }| FormatCitation {
            range,
            clause: clause.into(),
            is_resolved,
        };
        self.resolve_citations(path, text).into_iter().map(convert).collect()
    }
}

/// Returns the citation syntaxes of the formats in `revisions`. A citation resolves to a clause of the last revision or
/// to one of `old_ids`.
pub(super) fn create_citation_syntaxes(revisions: &[&Specs], old_ids: &BTreeSet<&str>) -> Vec<Arc<dyn CitationSyntax>> {
    CitationResolver::new(revisions, old_ids).into_iter().map(|resolver| Arc::new(resolver) as _).collect()
}

impl GateContext<'_> {
    /// Returns the base IDs of the renumbered clauses whose format derives IDs from their position in the document.
    pub(super) fn list_shifted_ids(&self) -> BTreeSet<&str> {
        let is_positional = |id: &&str| {
            self.base.get_clause(id).and_then(|it| it.format.as_ref()).is_some_and(|it| it.has_positional_ids())
        };
        self.clause_matches.renumbered.values().map(String::as_str).filter(is_positional).collect()
    }

    /// Handles the tests that still cite one of `list_shifted_ids`. `comparison` reports their claims as removed or
    /// untagged, so they are compared again under the old ID. Returns a warning for each such clause.
    pub(super) fn compare_stale_citations(
        &self,
        comparison: &mut Comparison,
        options: &ComparisonOptions,
    ) -> Result<Vec<Finding>, Error> {
        let is_lost = |change: &Change| matches!(change.kind, ChangeKind::Removed | ChangeKind::Untagged);
        let shifted_ids = self.list_shifted_ids();
        if !shifted_ids.iter().filter_map(|id| comparison.clauses.get(*id)).flat_map(|it| &it.changed).any(is_lost) {
            return Ok(Vec::new());
        }
        let mut options = options.clone();
        options.renumbered.retain(|head_id, _| !shifted_ids.contains(head_id.as_str()));
        let mut unshifted = claims::compare_revisions(self.diff, &options)?.clauses;
        let mut findings = Vec::new();
        for (id, changes) in comparison.clauses.iter_mut().filter(|(id, _)| shifted_ids.contains(id.as_str())) {
            let lost: Vec<_> = changes.changed.extract_if(.., |change| is_lost(change)).collect();
            let mut remaining = unshifted.remove(id).unwrap_or_default().changed;
            // `Change::test` names only the first affected test, so a change with several tests may concern any test.
            let is_of_lost_test =
                |it: &Change| it.tests > 1 || lost.iter().any(|lost| lost.tests > 1 || lost.test == it.test);
            remaining.retain(|change| !lost.is_empty() && is_of_lost_test(change));
            if let Some(stale) =
                lost.iter().find(|it| !remaining.iter().any(|other| is_lost(other) && other.test == it.test))
            {
                findings.push(
                    self.create_stale_citation_finding(id, Location { path: stale.path.clone(), line: stale.line }),
                );
            }
            changes.changed.extend(remaining);
        }
        Ok(findings)
    }

    pub(super) fn create_stale_citation_finding(&self, id: &str, location: Location) -> Finding {
        let new_id = self.clause_matches.get(id).and_then(|clause_match| clause_match.head).map_or(id, |head| &head.id);
        let finding = Finding::new(Rule::UnknownClause, Status::Warning, Some(id)).with_cause(Cause::Shifted);
        finding.with_location(location).with_detail(format!("that clause is now {new_id}"))
    }
}
