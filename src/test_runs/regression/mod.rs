//! The regression run: base's tagged tests, run against head's production code with the project's own runner.

mod classification;
mod executor;
mod overlay;
mod plan;

use std::collections::{BTreeMap, BTreeSet};

pub use self::classification::TestVerdict;
use self::classification::{FailureClassifier, find_regressed_result};
use self::executor::TestExecutor;
use self::overlay::Overlay;
use self::plan::{Batch, list_files};
use super::result_index::ResultIndex;
use super::{Error, create_result_change};
use crate::claims::{self, CitingTest, ComparisonOptions, TestEvidence};
use crate::execution::temp_root::TempRoot;
use crate::execution::test_driver::{TestResult, TestStatus};
use crate::execution::toolchain::Installation;
use crate::execution::workspace::Workspace;
use crate::execution::{self, ProgressCallback};
use crate::finding::{Change, Side};
use crate::git::Diff;
use crate::policy::Regression;
use crate::project::Project;

/// The maximum number of files that are rerun separately after a process failed before it reported any of them.
const MAX_ISOLATED_FILES: usize = 20;
const NO_RUNNER_MESSAGE: &str = "no runner is known for this file; add a `suite` to the policy's `regression` node";

/// The verdict on one base test, for one clause that it cites.
pub struct TestReport {
    pub clause: String,
    pub verdict: TestVerdict,
    pub change: Change,
}

/// The results of one run, with one entry for each requested test, in order.
type ResultsByTest = Vec<Vec<TestResult>>;

/// A test with its confirmed failure, or with the reason why the failure was not confirmed.
type ConfirmedFailure<'t> = (&'t CitingTest, Result<TestResult, String>);

struct RegressionRun<'a> {
    base: &'a Project,
    options: &'a ComparisonOptions,
    progress: Option<ProgressCallback>,
}

/// Runs base's tagged tests on head's production code. Returns no reports if the change does not call for the run.
pub fn run_regression(
    diff: &Diff,
    options: &ComparisonOptions,
    settings: &Regression,
    evidence: &TestEvidence,
    progress: Option<ProgressCallback>,
) -> Result<Vec<TestReport>, Error> {
    let toolchains = claims::list_toolchains(options.languages);
    let [base, head] = [(&diff.base, Side::Base), (&diff.head, Side::Head)]
        .map(|(tree, side)| claims::create_project(tree, side, options));
    let overlay = Overlay::new(diff, [&base, &head], &toolchains, &evidence.changed_paths)?;
    base.take_read_error().and(head.take_read_error())?;
    let mut tests =
        if overlay.needs_run() { claims::list_citing_tests(&diff.base, Side::Base, options)? } else { Vec::new() };
    tests.retain(|test| test.claims > 0 && options.clauses.contains(&test.clause));
    tests.sort_by(|a, b| a.path.cmp(&b.path));
    let plan = plan::create_plan(&base, options.languages, &settings.suites, &tests)?;
    let create_report = |test: &CitingTest, (verdict, description)| TestReport {
        clause: test.clause.clone(),
        verdict,
        change: create_result_change(test, Side::Base, description),
    };
    let unsupported = plan.unsupported.iter();
    let mut reports: Vec<_> =
        unsupported.map(|test| create_report(test, (TestVerdict::NotChecked, NO_RUNNER_MESSAGE.into()))).collect();
    if plan.batches.is_empty() {
        return Ok(reports);
    }

    let temp_root = TempRoot::new(&toolchains).map_err(execution::Error::from)?;
    let create_executor = |side| {
        let tree = if side == Side::Base { &diff.base } else { &diff.head };
        let mut workspace = Workspace::new(tree, temp_root.allocate_path())?;
        workspace.materialize_all()?;
        if side == Side::Head {
            overlay.apply(diff, &mut workspace)?;
        }
        let checkout = Installation::from_checkout(tree);
        TestExecutor::new(&temp_root, &toolchains, settings.timeout, workspace, checkout, &plan.batches)
    };
    let run = RegressionRun { base: &base, options, progress };
    let classifier = FailureClassifier { diff, projects: [&base, &head], overlay: &overlay, evidence };
    let (mut head_executor, mut base_executor) = (create_executor(Side::Head)?, None);
    for batch in &plan.batches {
        let mut failed_tests = Vec::new();
        for (test, results) in batch.tests.iter().zip(run.run_tests(&mut head_executor, batch, &batch.tests)?) {
            match classification::classify_first_run(test, &results) {
                Some(verdict) => reports.push(create_report(test, verdict)),
                None => failed_tests.push((*test, results)),
            }
        }
        if failed_tests.is_empty() {
            continue;
        }
        let base_executor = match &mut base_executor {
            Some(executor) => executor,
            empty => empty.insert(create_executor(Side::Base)?),
        };
        for (test, outcome) in run.confirm_failures([base_executor, &mut head_executor], batch, failed_tests)? {
            let verdict = match outcome {
                Ok(failure) => classifier.classify_failure(test, &failure, batch.driver),
                Err(reason) => (TestVerdict::NotChecked, reason),
            };
            reports.push(create_report(test, verdict));
        }
    }
    Ok(reports)
}

impl RegressionRun<'_> {
    /// Runs `failed_tests` on base, then repeats both runs for those that pass there. Returns the confirmed failure of
    /// each, or the reason why it has none.
    fn confirm_failures<'t>(
        &self,
        [base_executor, head_executor]: [&mut TestExecutor; 2],
        batch: &Batch,
        failed_tests: Vec<(&'t CitingTest, Vec<TestResult>)>,
    ) -> Result<Vec<ConfirmedFailure<'t>>, execution::Error> {
        let tests: Vec<_> = failed_tests.iter().map(|(test, _)| *test).collect();
        let (mut outcomes, mut failures) = (Vec::new(), Vec::new());
        for ((test, on_head), on_base) in failed_tests.into_iter().zip(self.run_tests(base_executor, batch, &tests)?) {
            match find_regressed_result(&on_base, &on_head) {
                Ok(failure) => failures.push((test, failure.clone())),
                Err(reason) => outcomes.push((test, Err(reason))),
            }
        }
        let tests: Vec<_> = failures.iter().map(|(test, _)| *test).collect();
        let on_head = self.run_tests(head_executor, batch, &tests)?;
        let on_base = self.run_tests(base_executor, batch, &tests)?;
        for ((test, failure), (on_base, on_head)) in failures.into_iter().zip(on_base.iter().zip(&on_head)) {
            let confirmation = find_regressed_result(on_base, on_head).map(|_| failure);
            outcomes.push((test, confirmation.map_err(|_| "flaky: a repeated run had another result".to_owned())));
        }
        Ok(outcomes)
    }

    /// Runs the files of `tests`, and returns the results of each test. A test without results gets the failure of its
    /// file or of the process, if there is one.
    fn run_tests(
        &self,
        executor: &mut TestExecutor,
        batch: &Batch,
        tests: &[&CitingTest],
    ) -> Result<ResultsByTest, execution::Error> {
        let files = list_files(tests.iter().copied());
        if files.is_empty() {
            return Ok(Vec::new());
        }
        self.progress.inspect(|report_progress| report_progress(0, files.len()));
        let output = executor.run_files(batch, &files);
        self.progress.inspect(|report_progress| report_progress(files.len(), files.len()));
        let output = output?;
        // A result without a name is the failure of a whole file.
        let (file_failures, results): (Vec<_>, Vec<_>) = output.results.iter().partition(|it| it.name.is_empty());
        let index = ResultIndex::new(self.base, self.options.languages, results);
        let find_results = |test: &&CitingTest| {
            let indexes = index.find_row_groups(test).into_iter().flat_map(|group| group.result_indexes);
            let mut results = Vec::from_iter(indexes.map(|it| index.results[it].clone()));
            let is_for_test_file =
                |it: &&&TestResult| it.file.as_ref().is_some_and(|file| index.is_same_file(file, &test.path));
            if results.is_empty() {
                results.extend(file_failures.iter().find(is_for_test_file).map(|failure| (*failure).clone()));
            }
            results
        };
        let mut results_by_test: ResultsByTest = tests.iter().map(find_results).collect();
        let Some(failure) = output.failure else { return Ok(results_by_test) };

        let reported_tests = tests.iter().zip(&results_by_test).filter(|(_, results)| !results.is_empty());
        let mut reported_files: BTreeSet<_> = reported_tests.map(|(test, _)| test.path.as_str()).collect();
        let named_files = BTreeSet::from_iter(index.results.iter().filter_map(|result| result.file.as_deref()));
        let mut unreported = BTreeMap::<_, Vec<_>>::new();
        for (test_index, test) in tests.iter().enumerate().filter(|(it, _)| results_by_test[*it].is_empty()) {
            if !reported_files.contains(&*test.path) && named_files.iter().any(|it| index.is_same_file(it, &test.path))
            {
                reported_files.insert(&test.path);
            }
            // In a file that has other results, a missing one is no sign of a load failure.
            if failure.status != TestStatus::LoadFailed || !reported_files.contains(&*test.path) {
                unreported.entry(&test.path).or_default().push(test_index);
            }
        }
        // One file can abort the process, and so hide the results of the others.
        let should_isolate =
            failure.status == TestStatus::LoadFailed && files.len() > 1 && unreported.len() <= MAX_ISOLATED_FILES;
        for test_indexes in unreported.into_values() {
            let results = match should_isolate {
                true => self.run_tests(executor, batch, &Vec::from_iter(test_indexes.iter().map(|it| tests[*it])))?,
                false => vec![vec![failure.clone()]; test_indexes.len()],
            };
            test_indexes.into_iter().zip(results).for_each(|(test_index, it)| results_by_test[test_index] = it);
        }
        Ok(results_by_test)
    }
}
