//! Runs the specs' examples on base and head, and compares their outputs.
//!
//! A language's [`ExampleRunner`] only calls the target and serializes its result. It provides determinism, not a sandbox.

mod argument;
mod classes;
mod comparison;
mod example;
mod list;
mod outcome;
mod program;
mod protocol;
mod revision_executor;
mod runner;
mod scheduler;
mod value;

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

pub use self::example::{Example, Job};
pub use self::list::{ExampleOutput, list_outputs};
pub use self::outcome::{Failure, Outcome, RunResult};
pub use self::protocol::{RunnerResponse, create_protocol_error};
pub use self::revision_executor::{Isolation, RevisionExecutor};
pub use self::runner::{ExampleRunner, PROGRAM_RUNTIME, Runners};
pub use crate::execution::Error;
use crate::execution::ProgressCallback;
use crate::execution::process::{MAX_OUTPUT_MIB, ProcessError};
use crate::execution::temp_root::TempRoot;
use crate::finding::{Change, Location};
use crate::git::{ChangedPath, Diff};
use crate::policy::{self, Policies};
use crate::util::type_map::TypeMap;

/// An example, with the key of its clause.
pub struct ClauseExample {
    pub clause: String,
    pub example: Example,
}

#[derive(Debug, Default)]
pub struct Comparison {
    /// The output changes, by clause.
    pub changes: BTreeMap<String, Vec<Change>>,
    /// How many examples were compared, by clause.
    pub compared: BTreeMap<String, usize>,
    /// Examples that give no comparable output, which are `example-broken` violations.
    pub broken: Vec<ExampleDiagnostic>,
    /// Examples that raise on both revisions without declaring `raises: true`, or select a path that neither has.
    pub warnings: Vec<ExampleDiagnostic>,
    /// Examples that were not compared because they fail on base.
    pub skipped: Vec<ExampleDiagnostic>,
    /// Limitations of the whole comparison: `prepare` failed on base, or changed dependencies were not installed.
    pub limitations: Vec<ExampleDiagnostic>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ExampleDiagnostic {
    pub clause: Option<String>,
    #[serde(rename = "place")]
    pub location: Location,
    pub detail: String,
}

/// The reason a run ended early: a failure of the example, or a fatal error that aborts the check.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum ExecutionError {
    Failed(#[from] Failure),
    Fatal(#[from] Error),
}

/// The state that both revisions share while examples run.
pub struct ExecutionContext<'a> {
    /// The state of each runner, such as idle processes. Declared before `temp_root`, so that those are killed before
    /// their directories are removed.
    pub extensions: TypeMap,
    pub temp_root: TempRoot,
    runners: &'a Runners,
    pub changed_paths: &'a [ChangedPath],
    /// Taken only from the effective policy, because it grants access to secrets.
    prepare_env: &'a [String],
    progress: Option<ProgressCallback>,
    planned_count: AtomicUsize,
    completed_count: AtomicUsize,
}

pub fn compare_examples(
    runners: &Runners,
    diff: &Diff,
    policies: &Policies,
    [base, head]: [&[ClauseExample]; 2],
    progress: Option<ProgressCallback>,
) -> Result<Comparison, Error> {
    let is_kept =
        |old: &ClauseExample| head.iter().any(|new| new.clause == old.clause && new.example.subsumes(&old.example));
    let dropped: Vec<_> = base.iter().filter(|old| !is_kept(old)).collect();
    if head.is_empty() && dropped.is_empty() {
        return Ok(Comparison::default());
    }
    let context = ExecutionContext::new(runners, &diff.paths, &policies.effective_policy.examples, progress)?;
    let results = scheduler::run_both_revisions(&context, diff, policies, head, &dropped)?;
    comparison::compare_results(runners, diff, &results, base, head, &dropped)
}

impl ExecutionError {
    /// Separates a fatal error (the outer `Err`) from a failure of the example (the inner `Err`).
    pub fn propagate_fatal<T>(result: Result<T, Self>) -> Result<Result<T, Failure>, Error> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Failed(failure)) => Ok(Err(failure)),
            Err(Self::Fatal(error)) => Err(error),
        }
    }
}

impl From<ProcessError> for ExecutionError {
    fn from(error: ProcessError) -> Self {
        Self::Failed(match error {
            ProcessError::SpawnFailed { program, cause } => Failure::SpawnFailed { program, cause },
            ProcessError::Timeout(timeout) => Failure::Timeout(timeout),
            ProcessError::Crashed(exit_summary) => Failure::Crashed(exit_summary),
            ProcessError::OutputTooLarge => Failure::Uncomparable(format!("more than {MAX_OUTPUT_MIB} MiB")),
            ProcessError::Io(error) => return error.into(),
        })
    }
}

impl From<io::Error> for ExecutionError {
    fn from(error: io::Error) -> Self {
        Self::Fatal(error.into())
    }
}

impl<'a> ExecutionContext<'a> {
    fn new(
        runners: &'a Runners,
        changed: &'a [ChangedPath],
        settings: &'a policy::Examples,
        progress: Option<ProgressCallback>,
    ) -> Result<Self, Error> {
        let (extensions, planned_count, completed_count) = Default::default();
        let temp_root = TempRoot::new(&runners.toolchains)?;
        Ok(Self {
            extensions,
            runners,
            temp_root,
            changed_paths: changed,
            prepare_env: &settings.prepare_env,
            progress,
            planned_count,
            completed_count,
        })
    }

    fn add_planned_runs(&self, run_count: usize) {
        self.planned_count.fetch_add(run_count, Ordering::Relaxed);
    }

    pub fn report_completed_run(&self) {
        let completed_count = self.completed_count.fetch_add(1, Ordering::Relaxed) + 1;
        self.progress.inspect(|callback| callback(completed_count, self.planned_count.load(Ordering::Relaxed)));
    }
}
