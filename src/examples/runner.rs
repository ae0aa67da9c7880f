//! The interface that a language implements to run `call` examples.

use std::process::Command;

use super::Error;
use super::example::Job;
use super::outcome::RunResult;
use super::revision_executor::{Isolation, RevisionExecutor};
use crate::execution::toolchain::{Toolchain, Toolchains};
use crate::execution::workspace::Workspace;

/// The name of the policy node whose settings apply to `run` examples.
pub const PROGRAM_RUNTIME: &str = "run";

pub trait ExampleRunner: Toolchain {
    /// Returns the name of the node under `examples` that has this runner's settings.
    fn get_runtime_name(&self) -> &'static str;

    /// Returns a sample `call` target, for error messages.
    fn get_target_syntax(&self) -> &'static str;

    /// Returns the module of the `call` target `target`, or `None` if it does not have this language's syntax.
    fn parse_target_module<'a>(&self, target: &'a str) -> Option<&'a str>;

    /// Returns `true` if a function accepts named arguments that it does not declare.
    fn ignores_unknown_arguments(&self) -> bool;

    /// Returns `true` if the file at `path` can define a class.
    fn may_define_classes(&self, path: &str) -> bool;

    /// Returns the words that may precede a variable that is assigned a class.
    fn get_declaration_keywords(&self) -> &'static [&'static str] {
        &[]
    }

    /// Runs `jobs` in `workspace`, restoring it after each, and returns one result for each.
    fn run_jobs(
        &self,
        executor: &RevisionExecutor,
        workspace: &mut Workspace,
        jobs: &[&Job],
        isolation: Isolation,
    ) -> Result<Vec<RunResult>, Error>;

    /// Sets the variables that a `run` example needs in case its program is written in this language.
    fn configure_program(&self, _command: &mut Command, _executor: &RevisionExecutor, _workspace: &Workspace) {}

    /// Returns the possible files of the module that a `run` command names, as in `-m a.b` (`previous` is `-m`).
    fn list_program_files(&self, _previous: &str, _argument: &str) -> Vec<String> {
        Vec::new()
    }
}

/// The parts of the supported languages that examples use.
#[derive(Clone, Default)]
pub struct Runners {
    pub toolchains: Toolchains,
    pub example_runners: Vec<&'static dyn ExampleRunner>,
}

impl Runners {
    /// Returns the runner for `runtime_name`, or `None` for [`PROGRAM_RUNTIME`].
    pub fn find_by_runtime(&self, runtime_name: &str) -> Option<&'static dyn ExampleRunner> {
        self.example_runners.iter().copied().find(|runner| runner.get_runtime_name() == runtime_name)
    }
}
