//! Checks that the tests that are compared by tokens still run, after an edit of a command or a runner's configuration.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{files, list_blocks_in_files};
use crate::claims::aggregation::ChangeAggregator;
use crate::claims::evaluated_tags::EvaluatedTags;
use crate::claims::run_comparison::{RunComparator, TestSummary};
use crate::claims::{CitingTest, ComparisonOptions};
use crate::project::Project;
use crate::project::runner_config::filter::{TestIdentity, TestTraits};
use crate::project::test_commands::TestRun;
use crate::trace::Tag;
use crate::trace::term::SourceRange;
use crate::util::paths::{get_file_name, get_parent, strip_directory_prefix};

/// Adds to `aggregator` the changes of how base's tests are run, in the files that no front end evaluates.
pub fn compare_runs(
    comparator: &RunComparator,
    options: &ComparisonOptions,
    edited_runs: &[Arc<TestRun>],
    aggregator: &mut ChangeAggregator,
) {
    let (base, evaluated) = (comparator.base, EvaluatedTags::default());
    let Some(runners) = base.token_runners.get() else { return };
    let is_config_file = |path: &&String| (runners.is_config_file)(get_file_name(path));
    let configured_directories: BTreeSet<_> =
        base.edited_paths.iter().filter(is_config_file).map(|path| get_parent(path)).collect();
    if configured_directories.is_empty() && edited_runs.is_empty() {
        return;
    }
    let is_affected = |path: &String| {
        configured_directories.iter().any(|directory| strip_directory_prefix(directory, path).is_some())
            || edited_runs.iter().any(|run| run.may_reach(path))
    };
    let mut paths = files::list_unsupported_test_files(base);
    paths.retain(|path| {
        is_affected(path) && comparator.head.is_file(path) && files::has_unevaluated_citations(base, path, &evaluated)
    });
    for test in list_blocks_in_files(base, options, &evaluated, &paths) {
        let path = (runners.get_runner_path)(&test.path);
        if let Some(summary) = summarize_block(base, test, path) {
            comparator.compare_with_successors(&summary, &[&summary], aggregator);
        }
    }
}

fn summarize_block(project: &Project, test: CitingTest, runner_path: String) -> Option<TestSummary> {
    let titles = test.name.split(" > ").map(String::from).collect();
    let identity =
        TestIdentity { path: runner_path, titles, traits: TestTraits::HAS_UNKNOWN_MARKERS, ..TestIdentity::default() };
    let range = SourceRange::from_source(&project.load_source(&test.path)?);
    let tag = Tag { clause: test.clause.into(), range: None, consumer: test.consumer };
    Some(TestSummary::new(identity, test.name, range, vec![tag]))
}
