//! Collects and evaluates the tests of one file, dispatching on its language.

use super::{Languages, find_language};
use crate::interpreter::request::CollectionRequest;
use crate::project::snapshots::{self, SnapshotOwner};
use crate::trace::Test;

pub fn collect_tests(languages: Languages, request: &CollectionRequest) -> Vec<Test> {
    if request.project.is_test_file(request.path) {
        request.project.check_size_limit(request.path);
    }
    let mut tests = find_language(languages, request.path).map(|it| it.collect_tests(request)).unwrap_or_default();
    bind_snapshots(request, &mut tests);
    tests
}

/// Attaches each stored snapshot to the assertion that reads it, or else to the test in `tests` that owns it.
fn bind_snapshots(request: &CollectionRequest, tests: &mut [Test]) {
    let has_snapshot_assertion =
        |test: &Test| test.trace.assertions.iter().any(|assertion| assertion.snapshot.is_some());
    if !tests.iter().any(|test| request.searches_golden_files || has_snapshot_assertion(test)) {
        return;
    }
    let to_owner = |test: &Test| SnapshotOwner {
        titles: test.titles.clone(),
        title_templates: test.title_templates.clone(),
        parameter_id: test.row_id.clone(),
        assertions: test.trace.assertions.iter().filter_map(|assertion| assertion.snapshot.clone()).collect(),
    };
    let owners: Vec<_> = tests.iter().map(to_owner).collect();
    for (test, bindings) in tests.iter_mut().zip(snapshots::bind_snapshots(request.project, request.path, &owners)) {
        let assertions = test.trace.assertions.iter_mut().filter(|assertion| assertion.snapshot.is_some());
        assertions.zip(bindings.by_assertion).for_each(|(assertion, stored)| assertion.stored_snapshot = stored);
        test.stored_snapshots = bindings.unassigned;
    }
}
