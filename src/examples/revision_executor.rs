//! Prepares one revision and runs examples on it with one policy's settings.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use rayon::prelude::*;

use super::example::{Example, Job};
use super::outcome::{Failure, RunResult, get_stable_outcome};
use super::{Error, ExecutionContext, ExecutionError, PROGRAM_RUNTIME, program};
use crate::execution::environment;
use crate::execution::toolchain::Installation;
use crate::execution::workspace::{Workspace, is_source_file};
use crate::execution::{dependencies, prepare};
use crate::git::{ChangedPath, Tree};
use crate::policy::{self, Runtime};
use crate::util::locks::lock;

/// A smaller batch of jobs does not justify the cost of another workspace.
const MIN_BATCH_SIZE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    /// Examples share no state.
    Full,
    /// Examples may share a process. This is faster, but only valid for confirming the result of an isolated run.
    None,
}

/// The results of all runs of each job.
pub type RunsByJob = BTreeMap<Job, Vec<RunResult>>;

pub struct RevisionExecutor<'a> {
    pub context: &'a ExecutionContext<'a>,
    pub tree: &'a Tree,
    settings: &'a policy::Examples,
    /// The other copies of the project whose installed packages this revision may use.
    pub installation: Installation,
    /// The paths that `prepare` created in this revision's only workspace, or its failure. `None` if it did not run.
    prepare_result: Option<Result<Vec<PathBuf>, Failure>>,
    idle_workspaces: Mutex<Vec<Workspace>>,
}

impl<'a> RevisionExecutor<'a> {
    /// Creates an executor that uses the dependencies installed in the checkout.
    fn from_checkout(context: &'a ExecutionContext, tree: &'a Tree, settings: &'a policy::Examples) -> Self {
        let installation = Installation::from_checkout(tree);
        Self { context, tree, settings, installation, prepare_result: None, idle_workspaces: Mutex::default() }
    }

    /// Creates an executor for `tree`, and runs each distinct `prepare` command of `settings`.
    pub fn new(context: &'a ExecutionContext, tree: &'a Tree, settings: &'a policy::Examples) -> Result<Self, Error> {
        let mut executor = Self::from_checkout(context, tree, settings);
        let runtimes = settings.list_runtimes();
        let mut seen = BTreeSet::new();
        let mut steps =
            runtimes.iter().filter_map(|it| Some((it.prepare.as_ref()?, *it))).filter(|it| seen.insert(it.0));
        if runtimes.iter().any(|runtime| runtime.prepare.is_some()) {
            let mut workspace = Workspace::new(tree, context.temp_root.allocate_path())?;
            workspace.materialize_all()?;
            let result = ExecutionError::propagate_fatal(steps.try_for_each(|(command_line, runtime)| {
                executor.run_prepare_command(command_line, runtime, &workspace)
            }))?;
            let created_paths = workspace.save_baseline(&context.runners.toolchains)?;
            (executor.prepare_result, executor.idle_workspaces) =
                (Some(result.map(|()| created_paths)), Mutex::new(vec![workspace]));
        }
        Ok(executor)
    }

    /// Creates the executor for the other revision, `tree`. It reuses this executor's installed packages if
    /// `has_same_dependencies`.
    pub fn create_sibling_executor(&self, tree: &'a Tree, has_same_dependencies: bool) -> Result<Self, Error> {
        match (&self.prepare_result, lock(&self.idle_workspaces).first()) {
            (Some(Ok(created_paths)), Some(workspace))
                if has_same_dependencies
                    && dependencies::are_only_dependencies(&self.context.runners.toolchains, created_paths) =>
            {
                let mut executor = Self::from_checkout(self.context, tree, self.settings);
                executor.installation.prepared_root = Some(workspace.root.clone());
                Ok(executor)
            }
            _ => Self::new(self.context, tree, self.settings),
        }
    }

    fn run_prepare_command(
        &self,
        command_line: &str,
        runtime: &Runtime,
        workspace: &Workspace,
    ) -> Result<(), ExecutionError> {
        let result = prepare::run_prepare_command(command_line, workspace, |arguments| {
            let mut command = environment::create_command(arguments, &[], self.context.temp_root.path());
            environment::add_download_variables(&mut command, self.context.prepare_env);
            command.envs(&runtime.env);
            command
        })?;
        Ok(result.map_err(Failure::PrepareFailed)?)
    }

    /// Returns `true` if `prepare` installed separate dependencies for `runtime_name` in this revision's workspace.
    pub fn has_own_dependencies(&self, runtime_name: &str) -> bool {
        let has_prepare_command = |name| self.get_runtime(name).prepare.is_some();
        let is_installed_externally =
            matches!(&self.prepare_result, Some(Ok(created_paths)) if created_paths.is_empty());
        (has_prepare_command(runtime_name) || has_prepare_command(PROGRAM_RUNTIME)) && !is_installed_externally
    }

    pub fn get_runtime(&self, runtime_name: &str) -> &'a Runtime {
        self.settings.get_runtime(runtime_name)
    }

    /// Runs each distinct job once, in parallel batches with one workspace each.
    pub fn run_jobs<'j>(&self, jobs: impl Iterator<Item = &'j Job>, isolation: Isolation) -> Result<RunsByJob, Error> {
        let jobs = Vec::from_iter(BTreeSet::from_iter(jobs));
        let runs = if let Some(Err(failure)) = &self.prepare_result {
            vec![Err(failure.clone()).into(); jobs.len()]
        } else {
            self.context.add_planned_runs(jobs.len());
            let worker_count = if self.prepare_result.is_some() { 1 } else { rayon::current_num_threads() };
            let batches = jobs.par_chunks(jobs.len().div_ceil(worker_count).max(MIN_BATCH_SIZE));
            batches.map(|batch| self.run_batch(batch, isolation)).collect::<Result<Vec<_>, _>>()?.concat()
        };
        Ok(jobs.into_iter().cloned().zip(runs.into_iter().map(|run| vec![run])).collect())
    }

    /// Reruns `examples` to check that their outputs are deterministic, and updates `runs`.
    pub fn confirm_determinism(&self, examples: &[&Example], runs: &mut RunsByJob) -> Result<(), Error> {
        let is_stable =
            |runs: &RunsByJob, example: &Example| get_stable_outcome(&runs[&example.job], &example.filter).is_ok();
        let mut unconfirmed: Vec<_> = examples.iter().filter(|example| is_stable(runs, example)).collect();
        let mut unisolated_runs = self
            .run_jobs(unconfirmed.iter().map(|it| &it.job).filter(|job| !runs[*job][0].is_affected), Isolation::None)?;
        unisolated_runs.iter_mut().for_each(|(job, unisolated_runs)| unisolated_runs.push(runs[job][0].clone()));
        unconfirmed
            .retain(|example| !unisolated_runs.contains_key(&example.job) || !is_stable(&unisolated_runs, example));
        for (job, reruns) in self.run_jobs(unconfirmed.iter().map(|example| &example.job), Isolation::Full)? {
            runs.entry(job).or_default().extend(reruns);
        }
        Ok(())
    }

    /// Returns `true` if tracing file accesses is sufficient for impact analysis: no `prepare` command, no
    /// submodules in `workspace`, and only source files modified in place, since native code does not read those.
    pub fn can_trace_impact(&self, workspace: &Workspace) -> bool {
        let is_edit = |it: &ChangedPath| it.base.is_some() && it.head.is_some() && is_source_file(&it.path);
        self.prepare_result.is_none() && !workspace.has_submodules && self.context.changed_paths.iter().all(is_edit)
    }

    /// Runs `jobs` sequentially in a workspace that is not used concurrently.
    fn run_batch(&self, jobs: &[&Job], isolation: Isolation) -> Result<Vec<RunResult>, Error> {
        let mut runs = Vec::new();
        for jobs in jobs.chunk_by(|a, b| a.runtime_name == b.runtime_name) {
            let idle = lock(&self.idle_workspaces).pop();
            let create_workspace = || Workspace::new(self.tree, self.context.temp_root.allocate_path());
            let mut workspace = idle.map_or_else(create_workspace, Ok)?;
            runs.extend(match self.context.runners.find_by_runtime(jobs[0].runtime_name) {
                Some(runner) => runner.run_jobs(self, &mut workspace, jobs, isolation)?,
                None => self.run_each_job(&mut workspace, jobs, program::run_job)?,
            });
            lock(&self.idle_workspaces).push(workspace);
        }
        Ok(runs)
    }

    /// Materializes `workspace`, and calls `run_job` for each of `jobs`, restoring `workspace` after each.
    pub fn run_each_job(
        &self,
        workspace: &mut Workspace,
        jobs: &[&Job],
        run_job: fn(&RevisionExecutor, &Workspace, &Job) -> Result<RunResult, ExecutionError>,
    ) -> Result<Vec<RunResult>, Error> {
        workspace.materialize_all()?;
        self.installation.link_dependencies(&self.context.runners.toolchains, workspace)?;
        let mut runs = Vec::new();
        for job in jobs {
            let result = ExecutionError::propagate_fatal(run_job(self, workspace, job))?;
            runs.push(result.unwrap_or_else(|failure| Err(failure).into()));
            workspace.restore()?;
            self.context.report_completed_run();
        }
        Ok(runs)
    }

    /// Returns where the packages for `workspace` are installed, which includes `workspace` if `prepare` ran in it.
    pub fn get_installation(&self, workspace: &Workspace) -> Installation {
        let own_root = self.prepare_result.as_ref().map(|_| workspace.root.clone());
        Installation {
            prepared_root: own_root.or(self.installation.prepared_root.clone()),
            ..self.installation.clone()
        }
    }

    /// Creates a command with a clean environment plus the variables of `runtime`.
    pub fn create_command(&self, arguments: &[String], runtime: &Runtime, bin_directories: &[PathBuf]) -> Command {
        let mut command = environment::create_command(arguments, bin_directories, self.context.temp_root.path());
        command.envs(&runtime.env);
        command
    }

    /// Like [`Self::create_command`], in the root of `workspace` and with the installed executables of all toolchains.
    pub fn create_workspace_command(&self, arguments: &[String], runtime: &Runtime, workspace: &Workspace) -> Command {
        let bin_directories =
            self.get_installation(workspace).list_bin_directories(&self.context.runners.toolchains, workspace);
        let mut command = self.create_command(arguments, runtime, &bin_directories);
        command.current_dir(&workspace.root);
        command
    }

    /// Fails if `path` belongs to another copy of the project and is not equivalent to this revision's file.
    pub fn validate_external_import(&self, path: &Path) -> Result<(), ExecutionError> {
        let relative = self
            .installation
            .iter_roots()
            .find_map(|dependency_root| path.strip_prefix(dependency_root).ok()?.to_str());
        let (Some(relative), Ok(external_bytes)) = (relative, fs::read(path)) else { return Ok(()) };
        let is_equivalent = match self.tree.read(relative).map_err(Error::from)? {
            Some(revision_bytes) => {
                revision_bytes == external_bytes
                    || crate::util::text::decode(&revision_bytes) == crate::util::text::decode(&external_bytes)
            }
            None => !is_source_file(relative),
        };
        if is_equivalent { Ok(()) } else { Err(Failure::WrongRevisionImport(relative.to_owned()).into()) }
    }
}
