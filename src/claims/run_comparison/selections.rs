//! Finds the commands that select a test, and decides whether those of head replace those of base.

use std::cell::LazyCell;
use std::sync::Arc;

use super::TestSummary;
use super::option_diff::{RunChange, describe_options, list_missing_options};
use super::skip_conditions::list_skipping_variables;
use crate::claims::matching::create_change;
use crate::finding::{ChangeKind, Side};
use crate::project::Project;
use crate::project::runner_config::filter::TestIdentity;
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::runner_config::{Setting, is_ambiguous_variable};
use crate::project::test_commands::{Rank, TestRun};
use crate::trace::term::{SourceRange, Term};
use crate::util::memo::Memo;
use crate::util::text::split_words;

/// A `RunnerConfig` of a run that selects a test, with the unmodelled options that apply to that test.
pub struct Selection {
    pub run: Arc<TestRun>,
    /// The number of configurations of `run` that select the test.
    config_count: usize,
    pub options: Vec<UnmodelledOption>,
    /// What may keep the command from running the test or from failing. Only adding a condition is a change.
    conditions: Arc<[UnmodelledOption]>,
}

/// Returns `true` if `option` sets a `*_BACKEND`, `*_VERSION`, `*_KEY` or `*_TIMEOUT` variable that no source file of
/// `project` names, so that only a tool reads it. The settings field `api_key` counts as naming `APP_API_KEY`.
/// The same applies to a variable that satisfies `is_ambiguous_variable`.
pub fn is_tool_variable(project: &Project, option: &UnmodelledOption) -> bool {
    #[derive(Default)]
    struct UnreferencedVariables(Memo<bool>);
    let variable = Setting::parse_environment_variable(&option.setting.canonical_form);
    let has_tool_suffix =
        |name: &str| ["_BACKEND", "_VERSION", "_KEY", "_TIMEOUT"].iter().any(|suffix| name.ends_with(suffix));
    let Some((name, _)) = variable.filter(|(name, _)| has_tool_suffix(name) || is_ambiguous_variable(name)) else {
        return false;
    };
    project.extensions.get_or_default::<UnreferencedVariables>().0.get_or_compute(name, || {
        let field = name.split_once('_').map(|(_, rest)| rest).filter(|rest| rest.contains('_')).unwrap_or(name);
        let is_name = |word: &str| word == name || word.eq_ignore_ascii_case(field);
        let paths = project.find_files("", &|path| project.languages.is_source_file(path));
        !paths.iter().filter_map(|path| project.read_text(path)).any(|text| split_words(&text).any(is_name))
    })
}

/// Returns the changes for `old`, a base selection of `test` that none of the head selections `after` preserves.
pub fn explain_lost_selection(
    old: &Selection,
    after: &[Selection],
    head_runs: &[Arc<TestRun>],
    test: &TestSummary,
) -> Vec<RunChange> {
    let describe = |new: &Selection| {
        let (removed, added) = diff_selections(old, new);
        describe_options(removed, added)
    };
    // If an edited command runs fewer configurations, the change is in that command and not in their options.
    let is_narrowed = |new: &Selection| new.config_count < old.config_count && !new.run.has_same_command(&old.run);
    let edited = after.iter().filter(|new| new.run.has_same_task(&old.run) && !is_narrowed(new)).map(describe);
    if let Some(changes) = edited.filter(|it| !it.is_empty()).min_by_key(Vec::len) {
        return changes;
    }
    let command = old.run.command.origin.to_string();
    let successor = head_runs
        .iter()
        .filter(|it| it.has_same_task(&old.run))
        .min_by_key(|it| it.command.origin.to_string() != command);
    let change = match successor {
        Some(run) if run.has_same_command(&old.run) => {
            let explanation = format!("`{command}` in {} no longer selects the test", run.task_path);
            create_change(ChangeKind::Disabled, &test.range, Side::Head, None, Some(explanation))
        }
        Some(run) => {
            let origin = &run.command.origin;
            let explanation = format!("{origin} (no longer selects the test)");
            let range = SourceRange::new(&origin.source, 0, origin.span);
            create_change(ChangeKind::Disabled, &range, Side::Head, Some(command), Some(explanation))
        }
        None => {
            let (origin, explanation) = (&old.run.command.origin, "no equivalent command runs the test".to_owned());
            let range = SourceRange::new(&origin.source, 0, origin.span);
            create_change(ChangeKind::Disabled, &range, Side::Base, Some(command), Some(explanation))
        }
    };
    vec![RunChange { change, is_verifiable: successor.is_none() }]
}

/// Returns the runs that select `test`, whose assertions depend on `guards`.
pub fn list_selections(project: &Project, test: &TestIdentity, guards: &[Term]) -> Vec<Selection> {
    let select = |run: Arc<TestRun>| {
        let configs = Vec::from_iter(run.get_configs(project).iter().filter(|config| config.selects_test(test)));
        let conditions = LazyCell::new(|| {
            Arc::from([run.list_conditions(&test.path), list_skipping_variables(project, &run, guards)].concat())
        });
        Vec::from_iter(configs.iter().map(|config| Selection {
            run: run.clone(),
            config_count: configs.len(),
            options: run.list_options(project, config, &test.path),
            conditions: Arc::clone(&conditions),
        }))
    };
    project.find_test_runs(&test.path).into_iter().flat_map(select).collect()
}

/// Returns `true` if one of the head selections `after` replaces `old`, one of the base selections `before`.
pub fn is_preserved(old: &Selection, before: &[Selection], after: &[Selection], head_runs: &[Arc<TestRun>]) -> bool {
    let rank = old.run.command.rank;
    let is_deleted = head_runs.iter().all(|run| !run.has_same_task(&old.run));
    let is_unedited = head_runs.iter().any(|run| run.has_same_command(&old.run));
    after.iter().any(|new| {
        let (removed, added) = diff_selections(old, new);
        let is_added = !before.iter().any(|it| it.run.has_same_command(&new.run));
        let new_rank = new.run.command.rank;
        let is_successor = new.run.has_same_task(&old.run) || (is_added && (new_rank == Rank::Ci || rank != Rank::Ci));
        if is_successor && removed.is_empty() && added.is_empty() {
            return true;
        }
        // Otherwise, a command of another task may replace `old`, depending on their ranks and triggers.
        !new.run.has_same_task(&old.run)
            && match rank {
                Rank::Auxiliary => is_deleted || is_unedited || new_rank == Rank::Ci,
                _ => {
                    let is_as_reliable = (new_rank, new.run.trigger) >= (rank, old.run.trigger);
                    (is_deleted || is_unedited) && is_as_reliable && added.is_empty()
                }
            }
    })
}

/// Returns the options that only `old` has, and the options and conditions that only `new` has.
fn diff_selections<'a>(
    old: &'a Selection,
    new: &'a Selection,
) -> (Vec<&'a UnmodelledOption>, Vec<&'a UnmodelledOption>) {
    let has_same_runner = old.run.command.runner.name == new.run.command.runner.name;
    let removed = list_missing_options(&old.options, &new.options).filter(|_| has_same_runner);
    let is_added = |condition: &&UnmodelledOption| !old.conditions.iter().any(|it| it.is_preserved_by(condition));
    let added_conditions = new.conditions.iter().filter(is_added);
    (removed.collect(), list_missing_options(&new.options, &old.options).chain(added_conditions).collect())
}
