//! Runs Node examples, with one process per run because Node cannot fork.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::super::JavaScript;
use crate::examples::{
    Error, ExampleRunner, ExecutionError, Failure, Isolation, Job, RevisionExecutor, RunResult, RunnerResponse,
};
use crate::execution::process::{Deadline, ProcessError};
use crate::execution::runner::Runner;
use crate::execution::workspace::Workspace;
use crate::syntax::Syntax;

const RUNTIME_NAME: &str = "node";

impl ExampleRunner for JavaScript {
    fn get_runtime_name(&self) -> &'static str {
        RUNTIME_NAME
    }

    fn get_target_syntax(&self) -> &'static str {
        "path/in/repository.js#function"
    }

    fn parse_target_module<'a>(&self, target: &'a str) -> Option<&'a str> {
        let (file, export) = target.rsplit_once('#')?;
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
        let is_inside_repository = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
        (!file.is_empty() && is_inside_repository && export.split('.').all(is_name)).then_some(file)
    }

    fn ignores_unknown_arguments(&self) -> bool {
        true
    }

    fn may_define_classes(&self, path: &str) -> bool {
        self.is_source_file(path)
    }

    fn get_declaration_keywords(&self) -> &'static [&'static str] {
        &["export", "const", "let", "var", "module.exports.", "exports.", "static"]
    }

    fn run_jobs(
        &self,
        executor: &RevisionExecutor,
        workspace: &mut Workspace,
        jobs: &[&Job],
        _: Isolation,
    ) -> Result<Vec<RunResult>, Error> {
        executor.run_each_job(workspace, jobs, run_job)
    }
}

#[derive(Deserialize)]
struct Reply {
    outcome: RunnerResponse,
    arity: Option<usize>,
    loaded: Vec<PathBuf>,
}

/// Selects when the example's process registers the project's TypeScript loader.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum LoaderMode {
    /// Only if the example names a TypeScript file.
    Auto,
    Always,
}

fn run_job(executor: &RevisionExecutor, workspace: &Workspace, job: &Job) -> Result<RunResult, ExecutionError> {
    let result = run_process(executor, workspace, job, LoaderMode::Auto)?;
    if !matches!(result.outcome, Err(Failure::NeedsLoader(_))) {
        return Ok(result);
    }
    // A JavaScript module may import TypeScript, and Node caches a failed import for the life of the process.
    workspace.restore()?;
    run_process(executor, workspace, job, LoaderMode::Always)
}

fn run_process(
    executor: &RevisionExecutor,
    workspace: &Workspace,
    job: &Job,
    loader_mode: LoaderMode,
) -> Result<RunResult, ExecutionError> {
    let runtime = executor.get_runtime(RUNTIME_NAME);
    let mut command = executor.create_workspace_command(&runtime.get_command_or("node"), runtime, workspace);
    command.arg(executor.context.temp_root.get_runner_path("node/main.mjs"));
    command.env(
        "NODE_PATH",
        std::env::join_paths(runtime.path.iter().map(|it| workspace.root.join(it))).unwrap_or_default(),
    );
    let mut runner = Runner::spawn(command)?;
    runner.send(&json!({
        "call": job.call,
        "files": job.modules,
        "setup": runtime.setup,
        "loaderMode": loader_mode,
        "now": job.now.timestamp_millis(),
        "home": workspace.home.to_string_lossy(),
    }))?;
    runner.close_stdin();
    let Reply { outcome, arity, loaded } = match runner.receive(Deadline::from_timeout(job.timeout)) {
        Err(ProcessError::Crashed(exit_summary)) => {
            return Err(Failure::Crashed(workspace.mask_paths(&exit_summary)).into());
        }
        other => other?,
    };
    let mut workspace_files = Vec::new();
    for path in &loaded {
        match path.strip_prefix(&workspace.root) {
            Ok(relative) => workspace_files.push(relative.to_string_lossy().into_owned()),
            Err(_) => executor.validate_external_import(path)?,
        }
    }
    Ok(RunResult { arity, loaded_files: workspace_files, ..outcome.into_outcome(workspace).into() })
}
