//! Lists the edits of the specs that break no rule, but that a reviewer must see.

use std::collections::BTreeSet;

use super::{GateContext, create_clause_text};
use crate::finding::{Finding, Rule, Status};

impl GateContext<'_> {
    /// Returns a finding for each clause that loses its last example, and for each edited clause that
    /// `existing_findings` does not already show as edited.
    pub(super) fn list_clause_edits(&self, existing_findings: &[Finding]) -> Vec<Finding> {
        let updated = existing_findings.iter().filter(|finding| finding.status == Status::SpecUpdated);
        let reported_ids: BTreeSet<_> = updated.filter_map(|finding| finding.clause.as_deref()).collect();
        let base_keys: BTreeSet<_> = self.base.iter_examples().filter_map(|it| it.clause.as_deref()).collect();
        let head_ids = self.head.iter_examples().filter_map(|example| example.clause.as_deref());
        let head_keys: BTreeSet<_> = head_ids.map(|id| self.clause_matches.resolve_key(id)).collect();

        let mut findings = Vec::new();
        for (key, clause_match) in self.clause_matches.iter().filter(|(_, it)| it.base.is_some()) {
            let create_finding = |rule, status| Finding {
                spec: create_clause_text(clause_match),
                ..Finding::new(rule, status, Some(key))
            };
            if clause_match.changed && !reported_ids.contains(key.as_str()) {
                findings.push(create_finding(Rule::ClauseEdited, Status::SpecUpdated));
            }
            let is_deleted = clause_match.changed && clause_match.head.is_none();
            if !is_deleted && base_keys.contains(key.as_str()) && !head_keys.contains(key.as_str()) {
                let location = clause_match.head.map(|clause| clause.location.clone());
                findings.push(Finding { location, ..create_finding(Rule::ExamplesRemoved, Status::Notice) });
            }
        }
        findings
    }
}
