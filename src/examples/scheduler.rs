//! Schedules which examples run on each revision, and how many times.

use std::collections::BTreeSet;

use super::example::{Example, Job};
use super::outcome::{RunResult, get_stable_outcome};
use super::revision_executor::{Isolation, RevisionExecutor, RunsByJob};
use super::value::Strictness;
use super::{ClauseExample, Error, ExampleDiagnostic, ExecutionContext, PROGRAM_RUNTIME};
use crate::execution::dependencies;
use crate::execution::toolchain::has_dependency_change;
use crate::finding::Location;
use crate::git::Diff;
use crate::policy::{self, Policies};
use crate::util::paths::get_file_name;

/// The lockfiles of languages without an example runner, whose `run` examples use packages that are already installed.
const PROGRAM_LOCKFILES: [&str; 2] = ["Gemfile.lock", "composer.lock"];

pub struct ExecutionResults {
    pub base: RunsByJob,
    pub head: RunsByJob,
    pub limitations: Vec<ExampleDiagnostic>,
}

/// Runs the examples with base's settings, and retries only the failures with head's settings. A change can
/// therefore move code or add setup, but cannot redirect a working example.
pub fn run_both_revisions(
    context: &ExecutionContext,
    diff: &Diff,
    policies: &Policies,
    head: &[ClauseExample],
    dropped: &[&ClauseExample],
) -> Result<ExecutionResults, Error> {
    let examples: Vec<_> =
        head.iter().chain(dropped.iter().copied()).map(|clause_example| &clause_example.example).collect();
    let dropped: BTreeSet<_> = dropped.iter().map(|clause_example| &clause_example.example.job).collect();
    let (effective_settings, head_settings) = (&policies.effective_policy.examples, &policies.head.examples);
    let mut results = run_with_settings(effective_settings, context, diff, &examples, &dropped)?;
    if effective_settings.list_runtimes() != head_settings.list_runtimes() {
        let fails =
            |example: &&Example| has_failed(&results.base[&example.job]) || has_failed(&results.head[&example.job]);
        let failed: Vec<_> = examples.iter().copied().filter(fails).collect();
        if !failed.is_empty() {
            let second =
                run_with_settings(head_settings, context, diff, &failed, &failed.iter().map(|it| &it.job).collect())?;
            for (first, second) in [(&mut results.base, second.base), (&mut results.head, second.head)] {
                let recovered: Vec<_> =
                    second.into_iter().filter(|(job, runs)| has_failed(&first[job]) && !has_failed(runs)).collect();
                first.extend(recovered);
            }
        }
    }
    Ok(results)
}

/// Runs `examples` twice on head. Base runs only those that the change affects, and reruns one if the outputs differ
/// or its job is in `always_confirm`.
fn run_with_settings(
    settings: &policy::Examples,
    context: &ExecutionContext,
    diff: &Diff,
    examples: &[&Example],
    always_confirm: &BTreeSet<&Job>,
) -> Result<ExecutionResults, Error> {
    let head_executor = RevisionExecutor::new(context, &diff.head, settings)?;
    let base_executor = head_executor
        .create_sibling_executor(&diff.base, dependencies::can_share_installation(&context.runners.toolchains, diff))?;
    let jobs = || examples.iter().map(|example| &example.job);
    let mut head = head_executor.run_jobs(jobs(), Isolation::Full)?;
    let affected: Vec<_> = jobs().filter(|job| head[*job][0].is_affected).collect();
    let (confirmed, base) = rayon::join(
        || head_executor.confirm_determinism(examples, &mut head),
        || base_executor.run_jobs(affected.into_iter(), Isolation::Full),
    );
    let mut base = confirmed.and(base)?;

    let needs_rerun = |example: &&Example| {
        let Some(Ok(before)) = base.get(&example.job).map(|runs| get_stable_outcome(runs, &example.filter)) else {
            return false;
        };
        let after = get_stable_outcome(&head[&example.job], &example.filter);
        always_confirm.contains(&example.job)
            || !after.is_ok_and(|after| before.find_differences(&after, Strictness::Exact).is_empty())
    };
    base_executor.confirm_determinism(&Vec::from_iter(examples.iter().copied().filter(needs_rerun)), &mut base)?;
    for (job, runs) in &head {
        base.entry(job.clone()).or_insert_with(|| runs.clone());
    }
    let runtime_names = examples.iter().map(|example| example.job.runtime_name).collect();
    Ok(ExecutionResults {
        base,
        head,
        limitations: find_unapplied_dependency_changes(diff, &head_executor, &runtime_names)?,
    })
}

fn has_failed(runs: &[RunResult]) -> bool {
    runs.iter().any(|run| run.outcome.is_err())
}

/// Returns a diagnostic for each file that changes the dependencies, if `prepare` does not install them per revision.
fn find_unapplied_dependency_changes(
    diff: &Diff,
    executor: &RevisionExecutor,
    runtime_names: &BTreeSet<&str>,
) -> Result<Vec<ExampleDiagnostic>, Error> {
    let is_shared = |runtime_name| {
        (runtime_names.contains(runtime_name) || runtime_names.contains(PROGRAM_RUNTIME))
            && !executor.has_own_dependencies(runtime_name)
    };
    let detail = "this file changes the dependencies, and both sides ran with the same installed packages; \
        add a `prepare` command to the policy that installs them inside a side's root";
    let mut diagnostics = Vec::new();
    for changed in &diff.paths {
        let mut is_unapplied = is_shared(PROGRAM_RUNTIME) && PROGRAM_LOCKFILES.contains(&get_file_name(&changed.path));
        for &runner in executor.context.runners.example_runners.iter().filter(|it| is_shared(it.get_runtime_name())) {
            is_unapplied |= has_dependency_change(runner, diff, &changed.path)?;
        }
        if is_unapplied {
            let location = Location { path: changed.path.clone(), line: 1 };
            diagnostics.push(ExampleDiagnostic { clause: None, location, detail: detail.into() });
        }
    }
    Ok(diagnostics)
}
