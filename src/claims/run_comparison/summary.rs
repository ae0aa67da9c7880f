//! Reduces a test to what the comparison of runs needs, so that its trace can be dropped.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::claims::matching::IndexedTest;
use crate::project::Project;
use crate::project::runner_config::filter::TestIdentity;
use crate::trace::Tag;
use crate::trace::tag_scan::scan_tags;
use crate::trace::term::{SourceRange, Term, TermKind};

/// The part of an evaluated test that decides whether a command selects it.
#[derive(Clone)]
pub struct TestSummary {
    pub identity: TestIdentity,
    pub name: String,
    pub range: SourceRange,
    pub tags: Vec<Tag>,
    pub claim_keys: Vec<u128>,
    /// The conditions of the test's assertions that depend on no call, such as a skip condition that reads a variable.
    pub static_guards: Vec<Term>,
    /// See `Test::exemptions`.
    pub exemptions: Vec<Term>,
    /// See `Trace::retains_state`.
    pub retains_state: bool,
}

impl TestSummary {
    /// Creates the summary of a test that is not evaluated.
    pub fn new(identity: TestIdentity, name: String, range: SourceRange, tags: Vec<Tag>) -> Self {
        let (claim_keys, static_guards, exemptions) = Default::default();
        Self { identity, name, range, tags, claim_keys, static_guards, exemptions, retains_state: false }
    }

    /// Returns a key that is equal for two tests which unedited commands run in the same way.
    pub fn get_key(&self) -> (&TestIdentity, Vec<u128>) {
        (&self.identity, self.exemptions.iter().map(|it| it.hash).collect())
    }
}

/// Summarizes each tag of the file at `path`, whose tests are not evaluated. Its line is used as the test's title.
fn summarize_tags(project: &Project, path: &str) -> Vec<TestSummary> {
    let Some(source) = project.load_source(path) else { return Vec::new() };
    let summarize = |tag: Tag| {
        let range = tag.range.clone()?;
        let name = range.extend_to_line_start().extend_to_line_end().text().trim().to_owned();
        let identity = TestIdentity { path: path.to_owned(), titles: vec![name.clone()], ..TestIdentity::default() };
        Some(TestSummary::new(identity, name, range, vec![tag]))
    };
    scan_tags(project, &SourceRange::from_source(&source)).into_iter().filter_map(summarize).collect()
}

/// Summarizes the `tests` of the file at `path` that are not skipped. If `tests` is empty, summarizes the file's tags.
pub fn summarize_tests(project: &Project, path: Option<&str>, tests: &[Arc<IndexedTest>]) -> Vec<TestSummary> {
    let Some(path) = path else { return Vec::new() };
    if tests.is_empty() && project.is_test_file(path) {
        return summarize_tags(project, path);
    }
    // A test without titles represents a helper, unless the file has no other tests.
    let has_titles = tests.iter().any(|it| !it.test.titles.is_empty());
    let is_included = |it: &&Arc<IndexedTest>| it.test.skip_reason.is_none() && it.test.titles.is_empty() != has_titles;
    let summarize = |indexed_test: &Arc<IndexedTest>| {
        let (test, mut seen) = (&indexed_test.test, FxHashSet::default());
        let guards = indexed_test.assertions().iter().flat_map(|it| it.guards.iter());
        let static_guards = guards.filter(|it| !it.contains_objects && !matches!(it.kind, TermKind::Guard(_)));
        let static_guards = static_guards.filter(|it| seen.insert(it.hash)).cloned().collect();
        TestSummary {
            identity: test.to_identity(path),
            name: test.name.clone(),
            range: test.range.clone(),
            tags: test.tags.clone(),
            static_guards,
            exemptions: test.exemptions.clone(),
            retains_state: test.trace.retains_state,
            claim_keys: indexed_test.assertions().iter().map(|it| indexed_test.compute_claim_key(it)).collect(),
        }
    };
    tests.iter().filter(is_included).map(summarize).collect()
}
