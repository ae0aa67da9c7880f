//! Checks that each tagged test is still run, and with the same unmodelled options: by the runner's configuration,
//! and by every command that selected it on base.

mod conditional_options;
mod option_diff;
mod selections;
mod skip_conditions;
mod summary;

use rustc_hash::{FxHashMap, FxHashSet};

use self::option_diff::{RunChange, contains_option, describe_options, list_missing_options};
use self::selections::{Selection, explain_lost_selection, is_preserved, is_tool_variable, list_selections};
pub use self::summary::{TestSummary, summarize_tests};
use super::aggregation::{ChangeAggregator, ChangeSeverity};
use super::matching::create_change;
use crate::finding::{Change, ChangeKind, Side};
use crate::project::Project;
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::test_commands::Rank;
use crate::trace::term::SourceRange;

/// The number of head tests that are tried as the successor of one base test.
const MAX_SUCCESSORS: usize = 8;

pub struct RunComparator<'a> {
    pub base: &'a Project,
    pub head: &'a Project,
    /// Whether the diff edits a command or a configuration. If not, only tests with a new identity are compared.
    pub has_edited_runs: bool,
}

impl RunComparator<'_> {
    /// Compares the tests that have the same identity in the base and head `summaries` of a file. Returns the others.
    pub fn compare_same_identities(
        &self,
        [mut before, mut after]: [Vec<TestSummary>; 2],
        aggregator: &mut ChangeAggregator,
    ) -> [Vec<TestSummary>; 2] {
        let head_keys: FxHashSet<_> = after.iter().map(TestSummary::get_key).collect();
        let unchanged: Vec<_> = before.extract_if(.., |test| head_keys.contains(&test.get_key())).collect();
        for test in unchanged.iter().filter(|_| self.has_edited_runs) {
            self.compare_with_successors(test, &[test], aggregator);
        }
        let unchanged_keys: FxHashSet<_> = unchanged.iter().map(TestSummary::get_key).collect();
        after.retain(|test| !unchanged_keys.contains(&test.get_key()));
        [before, after]
    }

    /// Compares each base test with the head tests that make one of its claims, or else with those of the same name. A
    /// test without either is reported by the comparison of claims.
    pub fn compare_successors(&self, [before, after]: &[Vec<TestSummary>; 2], aggregator: &mut ChangeAggregator) {
        let (mut by_claim, mut by_name) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
        for test in after.iter().filter(|_| !before.is_empty()) {
            test.claim_keys.iter().for_each(|key| by_claim.entry(*key).or_default().push(test));
            by_name.entry((&test.name, &test.identity.row_id)).or_default().push(test);
        }
        for test in before {
            let same_claim = test.claim_keys.iter().find_map(|key| by_claim.get(key));
            if let Some(successors) = same_claim.or(by_name.get(&(&test.name, &test.identity.row_id))) {
                self.compare_with_successors(test, successors, aggregator);
            }
        }
    }

    /// Adds to `aggregator` the changes between `test` and whichever of `successors` has the fewest.
    pub fn compare_with_successors(
        &self,
        test: &TestSummary,
        successors: &[&TestSummary],
        aggregator: &mut ChangeAggregator,
    ) {
        let changes = successors.iter().take(MAX_SUCCESSORS).map(|successor| self.compare_test(test, successor));
        changes.min_by_key(Vec::len).into_iter().flatten().for_each(|change| aggregator.add_run_change(test, change));
    }

    fn compare_test(&self, old: &TestSummary, new: &TestSummary) -> Vec<RunChange> {
        let mut changes = self.compare_default_configs(old, new);
        changes.extend(self.compare_strictness(old, new));
        changes.extend(self.compare_trait_options(old, new));
        changes.extend(self.compare_retries(old, new));
        let mut before = list_selections(self.base, &old.identity, &old.static_guards);
        let (head_runs, mut after) = (
            self.head.find_test_runs(&new.identity.path),
            list_selections(self.head, &new.identity, &old.static_guards),
        );
        // `is_tool_variable` reads every source file, so it is called only if a selection differs.
        if before.iter().any(|it| !is_preserved(it, &before, &after, &head_runs)) {
            for selection in before.iter_mut().chain(&mut after) {
                selection.options.retain(|option| !is_tool_variable(self.head, option));
            }
        }
        for selection in before.iter().filter(|it| !is_preserved(it, &before, &after, &head_runs)) {
            changes.extend(explain_lost_selection(selection, &after, &head_runs, new));
        }
        // If the default configuration no longer selects the test but some command does, claim matching reports
        // nothing. Report it here, unless that command is a CI command or did not select the test on base.
        let is_replacement = |it: &Selection| {
            it.run.command.rank == Rank::Ci || before.iter().all(|old| !old.run.has_same_command(&it.run))
        };
        let is_reported_by_claims = after.is_empty() && !new.claim_keys.is_empty();
        if changes.is_empty()
            && !is_reported_by_claims
            && !after.iter().any(is_replacement)
            && self.base.runner_configs.get_for_test(&old.identity.path).selects_test(&old.identity)
            && let Some(setting) =
                self.head.runner_configs.get_for_test(&new.identity.path).find_rejection(&new.identity)
        {
            let range = SourceRange::new(&setting.source, 0, setting.span);
            let change = create_change(ChangeKind::Disabled, &range, Side::Head, None, Some(setting.canonical_form));
            changes.push(RunChange { change, is_verifiable: false });
        }
        changes
    }

    /// Reports the edits of unmodelled options in the runner's default configuration for the tests `old` and `new`.
    fn compare_default_configs(&self, old: &TestSummary, new: &TestSummary) -> Vec<RunChange> {
        let get_configs =
            |project: &Project| [old, new].map(|it| project.runner_configs.get_for_test(&it.identity.path));
        let ([before, before_at_new_path], [after_at_old_path, after]) =
            (get_configs(self.base), get_configs(self.head));
        // An option that applies to only one of the two paths of a moved test was not edited.
        let is_edited =
            |option: &&UnmodelledOption, other: &RunnerConfig| !contains_option(&other.unmodelled_options, option);
        let added = list_missing_options(&after.unmodelled_options, &before.unmodelled_options);
        let removed = list_missing_options(&before.unmodelled_options, &after.unmodelled_options);
        describe_options(
            removed.filter(|it| before.runner == after.runner && is_edited(it, &after_at_old_path)).collect(),
            added.filter(|it| is_edited(it, &before_at_new_path)).collect(),
        )
    }
}

impl ChangeAggregator {
    fn add_run_change(&mut self, test: &TestSummary, RunChange { change, is_verifiable }: RunChange) {
        self.verifiable_changes.extend(is_verifiable.then(|| (change.path.clone(), change.line, change.after.clone())));
        for tag in &test.tags {
            let change = Change { test: Some(test.name.clone()), consumer: tag.consumer.clone(), ..change.clone() };
            self.add_change(&tag.clause, change, ChangeSeverity::Violation)
                .insert((test.range.source.path.clone(), test.name.clone()));
        }
    }
}
