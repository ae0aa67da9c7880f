//! Applies the rules that observe real test runs: `not-run` and `regression`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::waivers::Waivers;
use super::{Error, GateContext};
use crate::claims::{self, CitingTest, Comparison, ComparisonOptions, TestEvidence};
use crate::finding::{Cause, Change, Finding, Rule, Side, Status};
use crate::policy::Regression;
use crate::test_runs::regression::{self, TestReport, TestVerdict};
use crate::test_runs::{self, MissingResult, ReportedResults};

/// How many of the tagged tests that a check observed have passed.
#[derive(Debug, Serialize)]
pub struct TestCounts {
    pub tests: usize,
    pub passed: usize,
}

impl TestCounts {
    /// Counts the distinct `(path, line, name)` in `outcomes`. A test has passed only if all its entries are `true`.
    fn new<'a>(outcomes: impl Iterator<Item = ((&'a str, u32, &'a str), bool)>) -> Self {
        let mut has_passed_by_test = BTreeMap::new();
        outcomes.for_each(|(key, has_passed)| *has_passed_by_test.entry(key).or_insert(true) &= has_passed);
        Self { tests: has_passed_by_test.len(), passed: has_passed_by_test.values().filter(|it| **it).count() }
    }
}

impl GateContext<'_> {
    /// Appends a `not-run` finding for each clause that has a test without a passing result in `reported`. Reduces each
    /// edit of a runner option in `comparison` to a notice if the results show that its tests still pass.
    pub(super) fn check_test_results(
        &self,
        reported: &ReportedResults,
        options: &ComparisonOptions,
        comparison: &mut Comparison,
        waivers: &Waivers,
        findings: &mut Vec<Finding>,
    ) -> Result<TestCounts, Error> {
        let mut tests = claims::list_citing_tests(&self.diff.head, Side::Head, options)?;
        tests.retain(|test| test.claims > 0 && options.clauses.contains(&test.clause));
        let project = claims::create_project(&self.diff.head, Side::Head, options);
        let missing = test_runs::find_missing_results(&project, options.languages, &tests, reported);
        let mut base_conditions = BTreeSet::new();
        if missing.iter().any(|it| it.is_skipped) {
            let base_tests = claims::list_citing_tests(&self.diff.base, Side::Base, options)?;
            base_conditions.extend(base_tests.iter().flat_map(list_skip_conditions));
        }
        let get_key = |test: &CitingTest| (test.path.clone(), test.line, test.name.clone());
        let unpassed: BTreeSet<_> = missing.iter().map(|it| get_key(it.test)).collect();
        let counts =
            TestCounts::new(tests.iter().map(|it| ((&*it.path, it.line, &*it.name), !unpassed.contains(&get_key(it)))));

        let get_identity = |test: &CitingTest| (test.defining_path.clone(), test.name.clone());
        let passed = &tests.iter().map(get_identity).collect::<BTreeSet<_>>()
            - &missing.iter().map(|it| get_identity(it.test)).collect();
        for clause_changes in comparison.clauses.values_mut() {
            for (verified, _) in clause_changes.verifiable.iter().filter(|(_, tests)| tests.is_subset(&passed)) {
                clause_changes.refactored.extend(clause_changes.changed.extract_if(.., |change| change == verified));
            }
        }

        let mut changes_by_clause = BTreeMap::<_, Vec<_>>::new();
        for MissingResult { test, is_skipped, change } in missing {
            let conditions = list_skip_conditions(test);
            let is_known_skip = is_skipped && !conditions.is_empty() && conditions.is_subset(&base_conditions);
            changes_by_clause
                .entry((self.clause_matches.resolve_key(&test.clause), is_known_skip))
                .or_default()
                .push(change);
        }
        for ((key, is_known_skip), mut changes) in changes_by_clause {
            changes.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
            let (status, cause, waiver) = match waivers.find_applicable_waiver(key) {
                _ if is_known_skip => (Status::Warning, Some(Cause::KnownSkip), None),
                Some((waiver, _)) => (Status::Waived, None, Some(waiver.fields.clone())),
                None => (Status::Violation, None, None),
            };
            let finding = self.create_change_finding(Rule::NotRun, status, key, changes);
            findings.extend(finding.map(|finding| Finding { cause, waiver, ..finding }));
        }
        Ok(counts)
    }

    /// Runs base's tests on head's code, and appends the findings. Adds a detail to each `co-edit` finding whose
    /// clause's tests all pass. Returns `None` if the change does not call for the run.
    pub(super) fn check_regression(
        &self,
        settings: &Regression,
        options: &ComparisonOptions,
        evidence: &TestEvidence,
        waivers: &Waivers,
        findings: &mut Vec<Finding>,
    ) -> Result<Option<TestCounts>, Error> {
        let reports = regression::run_regression(self.diff, options, settings, evidence, self.options.test_progress)?;
        let counts = TestCounts::new(reports.iter().map(|TestReport { change, verdict, .. }| {
            ((&*change.path, change.line, change.test.as_deref().unwrap_or_default()), *verdict == TestVerdict::Passed)
        }));
        let mut changes_by_clause = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for TestReport { clause, verdict, change } in reports {
            changes_by_clause.entry(clause).or_default().entry(verdict).or_default().push(change);
        }
        for (key, changes_by_verdict) in changes_by_clause {
            let has_only_passes = changes_by_verdict.keys().eq([&TestVerdict::Passed]);
            for (verdict, changes) in changes_by_verdict {
                findings.extend(match verdict {
                    TestVerdict::Passed => None,
                    TestVerdict::Regressed => self.create_regression_finding(&key, changes, waivers),
                    TestVerdict::Obsolete => {
                        self.create_change_finding(Rule::Regression, Status::Notice, &key, changes)
                    }
                    TestVerdict::NotChecked => self
                        .create_change_finding(Rule::NotChecked, Status::Warning, &key, changes)
                        .map(|finding| finding.with_cause(Cause::RegressionRun)),
                });
            }
            let is_co_edit = |it: &&mut Finding| {
                it.rule == Rule::CoEdit && it.status != Status::Notice && it.clause.as_ref() == Some(&key)
            };
            for finding in findings.iter_mut().filter(is_co_edit).filter(|_| has_only_passes) {
                let note = "Base's tests for this clause still pass on this change's code, \
                    which points to a refactor or a weakened test.";
                finding.detail = Some(finding.detail.take().map_or(note.to_owned(), |other| format!("{other} {note}")));
            }
        }
        Ok(Some(counts).filter(|counts| counts.tests > 0))
    }

    /// Creates the finding for `changes`, each of which has a runner's message as its `after`.
    fn create_regression_finding(&self, key: &str, mut changes: Vec<Change>, waivers: &Waivers) -> Option<Finding> {
        let (test, message) = changes.first().and_then(|first| first.test.as_ref().zip(first.after.as_ref()))?;
        let detail = format!("Base's test `{test}` passes on base and fails on this change's code: `{message}`");
        for change in &mut changes {
            (change.before, change.after) =
                (Some("passed".into()), change.after.take().map(|it| format!("failed: {it}")));
        }
        Some(self.create_drift_finding(Rule::Regression, key, changes, waivers)?.with_detail(detail))
    }
}

fn list_skip_conditions(test: &CitingTest) -> BTreeSet<u128> {
    test.rows.iter().flat_map(|row| &row.condition_hashes).copied().collect()
}
