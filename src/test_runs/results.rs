//! Checks that each tagged test has a passing result in the reports of the project's own test job.

use std::collections::{BTreeMap, BTreeSet};

use super::result_index::{ResultIndex, RowGroup};
use super::titles::TitlePattern;
use super::{create_result_change, describe_result};
use crate::claims::{CitingTest, Languages};
use crate::execution::test_driver::{TestResult, TestStatus};
use crate::finding::{Change, Side};
use crate::project::Project;

/// The results in each report file.
#[derive(Debug, Default)]
pub struct ReportedResults {
    pub(super) reports: Vec<Vec<TestResult>>,
}

/// A test that lacks a passing result.
pub struct MissingResult<'a> {
    pub test: &'a CitingTest,
    /// Whether the runner skipped every row that did not pass.
    pub is_skipped: bool,
    pub change: Change,
}

/// A result's `(class_name, name)` and its ordinal among the results with the same file, suites and names in its
/// report. It identifies one row across reports.
type RowIdentity<'a> = ((&'a str, &'a str), usize);

struct ResultAssigner<'a> {
    index: ResultIndex<'a>,
    identities: Vec<RowIdentity<'a>>,
    /// The test that each result is assigned to. Reports may omit files, so one result can match several tests.
    owners: BTreeMap<usize, (&'a str, u32, &'a str)>,
}

/// Returns those of `tests` that make a claim and lack a passing result for one of their rows.
pub fn find_missing_results<'a>(
    project: &'a Project,
    languages: Languages,
    tests: &'a [CitingTest],
    reported: &'a ReportedResults,
) -> Vec<MissingResult<'a>> {
    let mut identities = Vec::new();
    for report in &reported.reports {
        let mut counts = BTreeMap::<_, usize>::new();
        for result in report {
            let names = (result.class_name.as_str(), result.name.as_str());
            let count = counts.entry((&result.file, &result.suites, names)).or_default();
            identities.push((names, *count));
            *count += 1;
        }
    }
    let index = ResultIndex::new(project, languages, reported.reports.iter().flatten().collect());
    let mut assigner = ResultAssigner { index, identities, owners: BTreeMap::new() };
    let mut tests: Vec<_> = tests.iter().filter(|test| test.claims > 0).collect();
    // Each result is assigned to one test, so the tests whose titles and paths match the fewest results go first.
    tests.sort_by_cached_key(|test| {
        let has_placeholders = test.rows.iter().any(|row| TitlePattern::parse(&row.title_templates).has_placeholders());
        (test.rows.is_empty(), has_placeholders, test.path.matches('/').count())
    });
    tests.into_iter().filter_map(|test| assigner.check_test(test)).collect()
}

impl<'a> ResultAssigner<'a> {
    fn check_test(&mut self, test: &'a CitingTest) -> Option<MissingResult<'a>> {
        let (mut row_count, mut passed_count, mut causes) = (0, 0, Vec::new());
        for group in self.index.find_row_groups(test) {
            let passed = self.assign_passing_results(test, &group);
            let is_complete = passed.len() >= group.row_count;
            // A row that passes in another report, or on a retry, is not reported.
            let should_report = |index: &&usize| {
                let (identity, status) = (self.identities[**index], self.index.results[**index].status);
                match is_complete {
                    true => {
                        status.is_failure() && passed.range((identity.0, 0)..=(identity.0, usize::MAX)).next().is_none()
                    }
                    false => status != TestStatus::Passed && !passed.contains(&identity),
                }
            };
            let unpassed =
                group.result_indexes.iter().filter(should_report).map(|index| (self.identities[*index], *index));
            let unpassed = BTreeMap::from_iter(unpassed);
            causes.extend(unpassed.values().map(|index| Some(self.index.results[*index])));
            causes.extend((passed.len() + unpassed.len() < group.row_count).then_some(None));
            row_count += group.row_count;
            passed_count += passed.len().min(group.row_count);
        }
        let is_skip = |cause: &Option<&TestResult>| cause.is_some_and(|it| it.status == TestStatus::Skipped);
        let cause = causes.iter().min_by_key(|cause| (is_skip(cause), cause.is_none()))?;
        let mut description = describe_result(*cause);
        if row_count > 1 {
            description = format!("{passed_count} of {row_count} rows passed; {description}");
        }
        Some(MissingResult {
            test,
            is_skipped: is_skip(cause),
            change: create_result_change(test, Side::Head, description),
        })
    }

    /// Assigns one passing result to each row of `group`, as far as there are distinct ones. Returns their identities.
    fn assign_passing_results(&mut self, test: &'a CitingTest, group: &RowGroup) -> BTreeSet<RowIdentity<'a>> {
        let (owner, mut passed) = ((test.path.as_str(), test.line, test.name.as_str()), BTreeSet::new());
        for &index in &group.result_indexes {
            let is_available = test.rows.is_empty() || self.owners.get(&index).is_none_or(|other| *other == owner);
            if self.index.results[index].status == TestStatus::Passed
                && is_available
                && passed.insert(self.identities[index])
                && passed.len() <= group.row_count
            {
                self.owners.entry(index).or_insert(owner);
            }
        }
        passed
    }
}
