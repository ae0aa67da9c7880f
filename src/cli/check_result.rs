//! The result of a check, from which every report is built.

use crate::finding::Status;
use crate::gate::Verdict;
use crate::git::{Diff, ObjectId};
use crate::github::runner;
use crate::policy::Policies;
use crate::report::Report;

/// A change with its verdict.
pub(super) struct CheckResult {
    pub base: ObjectId,
    /// `None` for the working tree.
    pub head: Option<ObjectId>,
    pub diff: Diff,
    pub policies: Policies,
    pub ran_examples: bool,
    pub verdict: Verdict,
}

impl CheckResult {
    pub fn build_report(&self) -> Report<'_> {
        Report {
            base: self.base.to_string(),
            head: self.head.map(|head| head.to_string()),
            repository_url: runner::get_repository_url(),
            ran_examples: self.ran_examples,
            violations: self.verdict.count_findings(Status::Violation),
            warnings: self.verdict.count_findings(Status::Warning),
            verdict: &self.verdict,
            diff: &self.diff,
        }
    }
}
