//! Derives the `TestVerdict` of a base test from its results on base and on head's code.

use super::super::{describe_result, summarize_message};
use super::overlay::{Overlay, has_edited_line};
use crate::claims::{ApiChange, CitingTest, TestEvidence};
use crate::execution::test_driver::{TestDriver, TestResult, TestStatus};
use crate::git::Diff;
use crate::project::Project;
use crate::util::paths::get_file_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestVerdict {
    Passed,
    /// The test passes on base and fails on head's code.
    Regressed,
    /// The test fails on head's code because an API that it uses has changed.
    Obsolete,
    NotChecked,
}

/// A verdict with its description.
pub type Classification = (TestVerdict, String);

pub struct FailureClassifier<'a> {
    pub diff: &'a Diff,
    pub projects: [&'a Project; 2],
    pub overlay: &'a Overlay,
    pub evidence: &'a TestEvidence,
}

fn is_non_timeout_failure(result: &TestResult) -> bool {
    result.status.is_failure() && result.status != TestStatus::TimedOut
}

/// Classifies `test` by its `results` on head's code alone. Returns `None` if it failed, so that base has to run.
pub fn classify_first_run(test: &CitingTest, results: &[TestResult]) -> Option<Classification> {
    if results.iter().any(is_non_timeout_failure) {
        return None;
    }
    Some(match results.iter().find(|result| result.status != TestStatus::Passed) {
        None if results.len() >= test.rows.len().max(1) => (TestVerdict::Passed, String::new()),
        unpassed => (TestVerdict::NotChecked, describe_result(unpassed)),
    })
}

/// Returns a failure in `on_head` whose row passes in `on_base`, preferring a failed assertion. The error is the reason
/// why there is none.
pub fn find_regressed_result<'a>(on_base: &[TestResult], on_head: &'a [TestResult]) -> Result<&'a TestResult, String> {
    let is_passed = |result: &TestResult| result.status == TestStatus::Passed;
    let count_failures = |results: &[TestResult], name: &str| {
        results.iter().filter(|result| result.name == name && result.status.is_failure()).count()
    };
    let passes_on_base =
        |failure: &&TestResult| match on_base.iter().find(|it| it.name == failure.name && is_passed(it)) {
            // Several rows may have the same name.
            Some(_) => count_failures(on_base, &failure.name) < count_failures(on_head, &failure.name),
            // The name of a row may depend on production code, and a load failure has none.
            None => {
                on_base.iter().any(is_passed)
                    && on_base.iter().all(|it| !it.status.is_failure() && it.name != failure.name)
            }
        };
    let mut failures: Vec<_> = on_head.iter().filter(|result| is_non_timeout_failure(result)).collect();
    failures.sort_by_key(|failure| failure.status != TestStatus::AssertionFailed);
    failures
        .into_iter()
        .find(passes_on_base)
        .ok_or_else(|| format!("on base, {}", describe_result(on_base.iter().find(|result| !is_passed(result)))))
}

impl FailureClassifier<'_> {
    /// Classifies the confirmed `failure` of `test`, which `driver` reported.
    pub fn classify_failure(
        &self,
        test: &CitingTest,
        failure: &TestResult,
        driver: Option<&dyn TestDriver>,
    ) -> Classification {
        let description = describe_result(Some(failure));
        let key = (test.defining_path.clone(), test.name.clone());
        let mut api_changes = self.evidence.api_changes.get(&key).into_iter().flatten();
        if let Some(explanation) = api_changes.find_map(|change| self.explain_failure(change, failure)) {
            return (TestVerdict::Obsolete, format!("{explanation}; {description}"));
        }
        // The edit of the test is already a `co-edit` violation, and no caller can observe a private symbol.
        if self.evidence.changed_tests.contains(&key)
            && let Some(name) = driver.and_then(|driver| self.find_removed_private_name(driver, failure))
        {
            return (TestVerdict::Obsolete, format!("the private `{name}` was removed; {description}"));
        }
        if failure.status == TestStatus::LoadFailed {
            if !self.projects[0].languages.is_source_file(&test.path) {
                return (TestVerdict::Obsolete, description);
            }
            let missing_name = driver.and_then(|driver| driver.find_missing_name(&failure.message));
            if !self.evidence.changed_tests.contains(&key) {
                if let Some(path) = missing_name.and_then(|name| self.find_moved_file(name)) {
                    return (TestVerdict::Obsolete, format!("{path} moved; {description}"));
                }
                if self.has_unrelated_cause(test, missing_name) {
                    return (TestVerdict::NotChecked, description);
                }
            }
        }
        (TestVerdict::Regressed, summarize_message(&failure.message))
    }

    /// Describes `change` if it explains `failure`. `AwaitChanged` and `FakeMemberAdded` need a matching production
    /// edit.
    fn explain_failure(&self, change: &ApiChange, failure: &TestResult) -> Option<String> {
        match change {
            ApiChange::SymbolRenamed(old, new) | ApiChange::MemberRenamed(old, new) => {
                Some(format!("`{old}` became `{new}`"))
            }
            ApiChange::SignatureChanged(name) => Some(format!("the signature of `{name}` changed")),
            ApiChange::AwaitChanged => (["async", "Promise"].iter().any(|word| self.has_production_edit(word)))
                .then(|| "a call changed between synchronous and asynchronous".to_owned()),
            ApiChange::FakeMemberAdded(name) => {
                self.has_production_edit(name).then(|| format!("production code now uses a fake's `{name}`"))
            }
            ApiChange::InputAdded => (failure.status != TestStatus::AssertionFailed)
                .then(|| "production code needs a new argument or field".to_owned()),
        }
    }

    /// Returns the private symbol whose removal from production code causes `failure`.
    fn find_removed_private_name<'f>(&self, driver: &dyn TestDriver, failure: &'f TestResult) -> Option<&'f str> {
        let name = driver.find_missing_name(&failure.message)?.rsplit('.').next()?;
        let is_error = failure.status != TestStatus::AssertionFailed;
        Some(name).filter(|name| is_error && driver.is_private_name(name) && self.has_production_edit(name))
    }

    /// Returns `true` if the change edits a line of production code that contains `word`.
    fn has_production_edit(&self, word: &str) -> bool {
        let paths = self.diff.paths.iter().map(|changed| &changed.path);
        paths
            .filter(|path| self.projects[0].is_production_code(path))
            .any(|it| has_edited_line(self.projects, it, word))
    }

    /// Returns a file that the change moves, and whose path contains the module `name`. A test can move together with
    /// the code that it imports, and then its claims show no rename.
    fn find_moved_file(&self, name: &str) -> Option<&str> {
        let segment = name.rsplit('.').next()?;
        let added: Vec<_> = self.diff.paths.iter().filter(|changed| changed.base.is_none()).collect();
        let mut removed = self.diff.paths.iter().filter(|changed| changed.head.is_none());
        let moved = removed.find(|old| {
            let is_successor = |new: &&crate::git::ChangedPath| {
                new.head == old.base || get_file_name(&new.path) == get_file_name(&old.path)
            };
            old.path.split(['/', '.']).any(|component| component == segment)
                && self.projects[0].is_production_code(&old.path)
                && added.iter().any(is_successor)
        });
        moved.map(|changed| changed.path.as_str())
    }

    /// Returns `true` if the file of `test`, whose claims are unchanged, may fail to load because of an import that
    /// only other tests use, or one that needs head's dependencies or configuration.
    fn has_unrelated_cause(&self, test: &CitingTest, missing_name: Option<&str>) -> bool {
        match missing_name.and_then(|name| name.rsplit('.').next()) {
            Some(name) => self.overlay.has_environment_change || self.overlay.has_edited_mention(self.projects, name),
            None => {
                !self.evidence.api_changes.is_empty()
                    || self.evidence.changed_tests.iter().any(|(path, _)| *path == test.defining_path)
            }
        }
    }
}
