//! Checks areas that another repository owns. Only `specgate sync` may edit their clauses.

use super::GateContext;
use crate::finding::{Finding, Location, Rule, Status};
use crate::policy::{Origin, Policy};
use crate::spec::{ClauseMatch, Specs, SyncHeader};

/// Returns `true` if this repository owns the clause, or if `specgate sync` copied its change from the one that does.
pub(super) fn is_changed_by_owner(clause_match: &ClauseMatch, policy: &Policy, head: &Specs) -> bool {
    if policy.find_origin(clause_match.id()).is_none() {
        return true;
    }
    match clause_match.head {
        Some(clause) => head.get_document(&clause.location.path).is_some_and(|document| document.sync_header.is_some()),
        None => head
            .documents
            .iter()
            .filter_map(|it| it.sync_header.as_ref())
            .any(|sync_header| sync_header.removed.contains(clause_match.id())),
    }
}

impl GateContext<'_> {
    pub(super) fn check_vendored_specs(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, area) in &self.policies.head.areas {
            let Some(Origin { repository, vendored_path, .. }) = &area.origin else { continue };
            let Some(document) = self.head.get_document(vendored_path) else { continue };
            if document.sync_header.as_ref().is_none_or(|SyncHeader { from, .. }| from != repository) {
                let status = Status::from_is_new(self.diff.get(vendored_path).is_some());
                let finding = Finding::new(Rule::CopyEdited, status, None)
                    .with_location(Location { path: vendored_path.clone(), line: 1 });
                findings.push(finding.with_detail(format!("the area {name} belongs to {repository}")));
            }
        }
        findings
    }
}
