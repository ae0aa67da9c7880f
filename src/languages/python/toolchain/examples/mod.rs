//! Python's `call` examples.

mod session;

use std::path::PathBuf;
use std::process::Command;

use super::PROJECT_FILES;
use crate::examples::{Error, ExampleRunner, Isolation, Job, PROGRAM_RUNTIME, RevisionExecutor, RunResult};
use crate::execution::workspace::Workspace;
use crate::languages::python::Python;
use crate::util::text::is_word_character;

const RUNTIME_NAME: &str = "python";

impl ExampleRunner for Python {
    fn get_runtime_name(&self) -> &'static str {
        RUNTIME_NAME
    }

    fn get_target_syntax(&self) -> &'static str {
        "package.module.function"
    }

    fn parse_target_module<'a>(&self, target: &'a str) -> Option<&'a str> {
        let is_valid = target.split('.').all(|name| !name.is_empty() && name.chars().all(is_word_character));
        Some(target.rsplit_once('.').filter(|_| is_valid)?.0)
    }

    fn ignores_unknown_arguments(&self) -> bool {
        false
    }

    fn may_define_classes(&self, path: &str) -> bool {
        path.ends_with(".py")
    }

    fn run_jobs(
        &self,
        executor: &RevisionExecutor,
        workspace: &mut Workspace,
        jobs: &[&Job],
        isolation: Isolation,
    ) -> Result<Vec<RunResult>, Error> {
        session::run_jobs(executor, workspace, jobs, isolation)
    }

    /// A script must resolve this revision's packages before those installed in the checkout.
    fn configure_program(&self, command: &mut Command, executor: &RevisionExecutor, workspace: &Workspace) {
        let projects = workspace.find_directories_containing(&PROJECT_FILES).map(|it| workspace.root.join(it));
        let path = get_import_path(executor, workspace).into_iter().chain(projects.flat_map(|it| [it.join("src"), it]));
        if !executor.get_runtime(PROGRAM_RUNTIME).env.contains_key("PYTHONPATH") {
            command.env("PYTHONPATH", std::env::join_paths(path).unwrap_or_default());
        }
    }

    fn list_program_files(&self, previous: &str, argument: &str) -> Vec<String> {
        let module = argument.replace('.', "/");
        if previous == "-m" { vec![format!("{module}.py"), format!("{module}/__main__.py")] } else { Vec::new() }
    }
}

/// Returns the import path that the policy sets, or by default `src` and the workspace root.
fn get_import_path(executor: &RevisionExecutor, workspace: &Workspace) -> Vec<PathBuf> {
    match &executor.get_runtime(RUNTIME_NAME).path[..] {
        [] => vec![workspace.root.join("src"), workspace.root.clone()],
        path => path.iter().map(|entry| workspace.root.join(entry).components().collect()).collect(),
    }
}
