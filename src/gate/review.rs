//! Lists the clause edits and waivers that the code owners of a spec must review.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::finding::{Finding, Status};

/// The clauses of one spec file that a change edits or waives.
#[derive(Debug, Default, Serialize)]
pub struct Review {
    pub path: String,
    /// Empty if CODEOWNERS on base names no owner for `path`.
    pub owners: Vec<String>,
    pub edited: BTreeSet<String>,
    pub waived: BTreeSet<String>,
}

pub(super) fn list_reviews(findings: &[Finding]) -> Vec<Review> {
    let mut reviews = BTreeMap::new();
    for finding in findings.iter().filter(|finding| matches!(finding.status, Status::SpecUpdated | Status::Waived)) {
        let Some(spec) = &finding.spec else { continue };
        let create_review = || Review { path: spec.path.clone(), owners: spec.owners.clone(), ..Review::default() };
        let review = reviews.entry(&spec.path).or_insert_with(create_review);
        let clauses = if finding.status == Status::Waived { &mut review.waived } else { &mut review.edited };
        clauses.extend(finding.clause.clone());
    }
    reviews.into_values().collect()
}
