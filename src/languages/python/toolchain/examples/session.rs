//! Runs Python examples: each module is imported once, and each call is made in a fork.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::{RUNTIME_NAME, get_import_path};
use crate::examples::{
    Error, ExecutionError, Isolation, Job, Outcome, RevisionExecutor, RunResult, create_protocol_error,
};
use crate::execution::runner::STARTUP_TIMEOUT;
use crate::execution::toolchain::Toolchain;
use crate::execution::workspace::Workspace;
use crate::languages::python::Python;
use crate::languages::python::toolchain::interpreter::{Event, Interpreter, InterpreterPool, Ready, Reply};

/// The state of one batch of jobs.
struct Batch<'a> {
    executor: &'a RevisionExecutor<'a>,
    workspace: &'a mut Workspace,
    interpreter: Option<Interpreter>,
    /// Valid only while the interpreter has entered a workspace.
    session: SessionState,
    /// The libraries that the last load imported, which later loads can inherit.
    libraries: Vec<String>,
    /// Whether the workspace may have been modified since it was last restored.
    may_have_written: bool,
    /// Whether the current example may have read a file that the change modifies.
    is_affected: bool,
}

#[derive(Default)]
struct SessionState {
    /// The frozen clock time, in microseconds, at which the policy's setup code ran.
    now: i64,
    forkable: bool,
    is_affected: bool,
}

pub fn run_jobs(
    executor: &RevisionExecutor,
    workspace: &mut Workspace,
    jobs: &[&Job],
    isolation: Isolation,
) -> Result<Vec<RunResult>, Error> {
    let (interpreter, session, libraries, may_have_written, is_affected) = Default::default();
    let mut batch = Batch { executor, workspace, interpreter, session, libraries, may_have_written, is_affected };
    let mut runs = Vec::new();
    for group in jobs.chunk_by(|a, b| (a.now, a.timeout, &a.modules) == (b.now, b.timeout, &b.modules)) {
        batch.run_group(group, isolation, &mut runs)?;
    }
    batch.leave_workspace()?;
    executor.context.extensions.get_or_default::<InterpreterPool>().release(batch.interpreter.take());
    batch.restore_workspace()?;
    Ok(runs)
}

impl Batch<'_> {
    /// Runs `jobs`, which all import the same modules, and appends their results to `runs`.
    fn run_group(&mut self, mut jobs: &[&Job], isolation: Isolation, runs: &mut Vec<RunResult>) -> Result<(), Error> {
        while let Some(first) = jobs.first() {
            let forkable = ExecutionError::propagate_fatal(self.load_modules(first, isolation))?;
            let (depth, is_affected) = (self.get_fork_depth(), self.is_affected);
            while let Some((job, rest)) = jobs.split_first() {
                (jobs, self.is_affected) = (rest, is_affected);
                let outcome = match &forkable {
                    Ok(forkable) => ExecutionError::propagate_fatal(self.call_target(
                        job,
                        *forkable && !rest.is_empty(),
                        isolation,
                    ))?
                    .flatten(),
                    Err(failure) => Err(failure.clone()),
                };
                runs.push(RunResult { is_affected: self.is_affected, ..outcome.into() });
                self.executor.context.report_completed_run();
                if isolation == Isolation::Full {
                    self.restore_workspace()?;
                }
                if self.get_fork_depth() < depth {
                    break;
                }
            }
        }
        Ok(())
    }

    fn get_fork_depth(&self) -> usize {
        self.interpreter.as_ref().map_or(0, Interpreter::depth)
    }

    fn enter_workspace(&mut self, job: &Job) -> Result<(), ExecutionError> {
        self.leave_workspace()?;
        let (executor, runtime) = (self.executor, self.executor.get_runtime(RUNTIME_NAME));
        if self.interpreter.is_none() {
            let installation = executor.get_installation(self.workspace);
            // Unless the revision has its own dependencies, start in the checkout, so that both revisions can share
            // one pooled interpreter.
            let directory = match executor.has_own_dependencies(RUNTIME_NAME) {
                true => installation.iter_roots().next(),
                false => installation.checkout.as_deref(),
            };
            let bin_directories = Python.list_bin_directories(self.workspace, &installation);
            let mut command = executor.create_command(&runtime.get_command_or("python3"), runtime, &bin_directories);
            command.arg(executor.context.temp_root.get_runner_path("python/specgate_main.py"));
            command.current_dir(directory.unwrap_or(&self.workspace.root));
            self.interpreter = Some(executor.context.extensions.get_or_default::<InterpreterPool>().acquire(command)?);
        }
        let to_json = |path: &Path| Value::from(path.to_string_lossy());
        let now = job.now.timestamp_micros();
        let settings = json!({
            "root": self.workspace.root.to_string_lossy(),
            "home": self.workspace.home.to_string_lossy(),
            "path": Value::from_iter(get_import_path(executor, self.workspace).iter().map(|path| to_json(path))),
            "checkouts": Value::from_iter(executor.installation.iter_roots().map(to_json)),
            "setup": runtime.setup.as_deref().unwrap_or_default(),
            "now": now,
        });
        self.is_affected = !executor.can_trace_impact(self.workspace);
        let ready = self.run_setup_step(json!({ "enter": settings }), true, job.timeout.max(STARTUP_TIMEOUT))?;
        self.session = SessionState { now, forkable: ready.forkable, is_affected: self.is_affected };
        Ok(())
    }

    fn leave_workspace(&mut self) -> Result<(), Error> {
        while self.get_fork_depth() > 0 {
            ExecutionError::propagate_fatal(self.send_request(json!({ "leave": null }), false, STARTUP_TIMEOUT))?.ok();
        }
        Ok(())
    }

    /// Imports the modules of `job`. Returns `true` if the process that imported them can be forked.
    fn load_modules(&mut self, job: &Job, isolation: Isolation) -> Result<bool, ExecutionError> {
        let now = job.now.timestamp_micros();
        if self.get_fork_depth() == 0
            || self.executor.get_runtime(RUNTIME_NAME).setup.is_some() && self.session.now != now
        {
            self.is_affected = true;
            self.enter_workspace(job)?;
        }
        self.is_affected = self.session.is_affected;
        if !self.libraries.is_empty() && self.session.forkable {
            let step = json!({ "preload": std::mem::take(&mut self.libraries) });
            self.session.forkable = self.run_setup_step(step, false, job.timeout.max(STARTUP_TIMEOUT))?.forkable;
            self.session.is_affected = self.is_affected;
        }
        let fork = self.session.forkable && isolation == Isolation::Full;
        let ready =
            self.run_setup_step(json!({ "load": { "modules": job.modules, "now": now } }), fork, job.timeout)?;
        if fork && ready.forkable {
            self.libraries = ready.libraries;
        }
        Ok(ready.forkable && isolation == Isolation::Full)
    }

    fn run_setup_step(&mut self, step: Value, fork: bool, timeout: Duration) -> Result<Ready, ExecutionError> {
        match self.send_request(step, fork, timeout)? {
            Reply::Ready(ready) => {
                // Restoring the workspace would delete the files that setup wrote, so such a process runs one example.
                self.may_have_written = self.may_have_written && self.workspace.is_changed()?;
                Ok(Ready { forkable: ready.forkable && !self.may_have_written, ..ready })
            }
            Reply::Outcome(response) => Err(response
                .into_outcome(self.workspace)
                .err()
                .map_or_else(create_protocol_error, ExecutionError::from)),
        }
    }

    fn call_target(&mut self, job: &Job, fork: bool, isolation: Isolation) -> Result<Outcome, ExecutionError> {
        let step = json!({ "call": { "call": job.call, "keep_alive": isolation == Isolation::None } });
        match self.send_request(step, fork, job.timeout)? {
            Reply::Outcome(response) => Ok(response.into_outcome(self.workspace)),
            Reply::Ready(_) => Err(create_protocol_error()),
        }
    }

    fn send_request(&mut self, step: Value, fork: bool, timeout: Duration) -> Result<Reply, ExecutionError> {
        let interpreter = self.interpreter.take().ok_or_else(create_protocol_error)?;
        let (reply, interpreter) = interpreter.send_request(step, fork, timeout, &mut |event| self.handle_event(event));
        self.interpreter = interpreter;
        reply
    }

    fn handle_event(&mut self, event: &Event) -> Result<(), ExecutionError> {
        match event {
            Event::Accessed(path) => {
                let is_direct = self.workspace.materialize_path(path)?;
                let changed = self.executor.context.changed_paths;
                // The file system may be case-insensitive.
                self.is_affected |= !is_direct || changed.iter().any(|changed| changed.path.eq_ignore_ascii_case(path));
            }
            Event::External(path) => {
                self.is_affected = true;
                self.executor.validate_external_import(path)?;
            }
            Event::Writing(()) => self.may_have_written = true,
            Event::Spawning(()) => {
                (self.may_have_written, self.is_affected) = (true, true);
                self.workspace.materialize_all()?;
            }
        }
        Ok(())
    }

    fn restore_workspace(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.may_have_written) { self.workspace.restore() } else { Ok(()) }
    }
}
