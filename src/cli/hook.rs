//! `specgate hook`: runs when a coding agent is about to stop.
//!
//! Agents interpret exit code 2 as an instruction to continue, so this command never returns it.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Read};

use clap::{Args, Subcommand, ValueEnum};
use miette::{Context, IntoDiagnostic, Result, miette};

use super::check::Change;
use super::flags::{Clock, Output, Settings};
use super::{Outcome, output, templates};
use crate::commands::Checkout;
use crate::commands::hook::{self, Agent, StopEvent};
use crate::git::{self, Repository};
use crate::languages::LANGUAGES;
use crate::policy::{self, Mode};
use crate::report::{self, Format};

/// Claude Code truncates a hook's reply at 10,000 characters.
const MAX_REPLY_CHARACTERS: usize = 9000;

/// Check the working tree when a coding agent stops, and return any violation to it
#[derive(Args)]
#[command(after_help = "Example:\n  specgate hook install claude", args_conflicts_with_subcommands = true)]
pub(super) struct Hook {
    #[command(subcommand)]
    command: Option<HookCommand>,

    /// What the change will be merged into [default: as for `check`]
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    /// Override SPEC_GATE_MODE and the policy; in warn mode the agent is never resumed
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,

    #[command(flatten)]
    clock: Clock,

    #[command(flatten)]
    settings: Settings,
}

#[derive(Subcommand)]
enum HookCommand {
    /// Add the stop hook to an agent's settings in this repository
    Install {
        /// [default: each agent that has files in this repository]
        #[arg(value_enum, ignore_case = true, value_name = "AGENT")]
        agents: Vec<Agent>,

        #[command(flatten)]
        output: Output,
    },
}

impl Hook {
    pub fn run(self) -> Result<Outcome> {
        match self.command {
            Some(HookCommand::Install { agents, output }) => install_hooks(agents, &output),
            None => self.answer_stop_event(),
        }
    }

    fn answer_stop_event(&self) -> Result<Outcome> {
        let event = read_event()?;
        if !event.can_resume_agent() {
            return Ok(Outcome::Pass);
        }
        let directories = event.list_directories();
        let (mut visited, mut failures, mut errors) = (BTreeSet::new(), Vec::new(), Vec::new());
        for directory in &directories {
            let mut check_directory = || {
                let repository = Repository::discover(directory)?;
                let root = repository.get_worktree_root()?;
                if visited.insert(root.clone()) {
                    failures.extend(self.check_repository(&repository, &event)?.map(|text| (root, text)));
                }
                Ok(())
            };
            errors.extend(check_directory().err());
        }
        // A multi-root workspace may include directories that do not use the gate.
        errors.retain(|error| directories.len() == 1 || !is_unconfigured(error));
        errors.iter().for_each(output::print_error);
        if failures.is_empty() {
            return Ok(Outcome::from_success(errors.is_empty()));
        }
        let sections = failures.into_iter().map(|(root, text)| match visited.len() {
            1 => text,
            _ => format!("In {}:\n{text}\n", root.display()),
        });
        let reply = event.create_reply(&report::truncate_middle(&sections.collect::<String>(), MAX_REPLY_CHARACTERS));
        output::write_stdout(&format!("{reply}\n"))?;
        Ok(Outcome::Pass)
    }

    /// Returns the instructions for the agent, or `None` if `repository` passes.
    fn check_repository(&self, repository: &Repository, event: &StopEvent) -> Result<Option<String>> {
        let check_against = |base| {
            let (clock, settings) = (self.clock.clone(), self.settings.clone());
            Change { base, mode: self.mode, clock, settings, is_hook: true, ..Change::default() }.run_gate(repository)
        };
        let mut result = match check_against(self.base.clone()) {
            Ok(result) => result,
            // The agent may have made the policy invalid, and can fix it.
            Err(error) => {
                let Some(policy::Error::Invalid { message, help, file, .. }) = error.downcast_ref() else {
                    return Err(error);
                };
                let name = file.name();
                return Ok(Some(format!(
                    "The spec gate cannot read {name}: {message} ({help}). Correct it before you finish."
                )));
            }
        };
        if result.verdict.is_passing() {
            let turn_base = hook::find_turn_base(repository, result.base, event.get_session_start())?;
            if turn_base != result.base {
                result = check_against(Some(turn_base.to_string()))?;
            }
        }
        if result.verdict.is_passing() {
            hook::record_passing_turn(repository);
            return Ok(None);
        }
        templates::render_report(&result, Format::Agent, None).map(Some)
    }
}

fn install_hooks(mut agents: Vec<Agent>, output: &Output) -> Result<Outcome> {
    let repository = Repository::discover(".")?;
    if agents.is_empty() {
        let root = repository.get_worktree_root()?;
        agents.extend(Agent::value_variants().iter().filter(|agent| agent.is_used_in(&root)));
    }
    if agents.is_empty() {
        let names = Agent::value_variants().iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
        let help = format!("pass one of: {}", Vec::from_iter(names).join(", "));
        return Err(miette!(help = help, "this repository has no files of a supported agent"));
    }
    let files =
        agents.into_iter().map(|agent| hook::install_hook(&repository, agent)).collect::<Result<Vec<_>, _>>()?;
    let checkout = Checkout::open(LANGUAGES, repository, None);
    let blocks = checkout.is_ok_and(|checkout| checkout.policy.get_mode(None) == Mode::Block);
    output.print_report("hook-install.txt", &serde_json::json!({ "files": files, "blocks": blocks }))?;
    Ok(Outcome::Pass)
}

fn read_event() -> Result<StopEvent> {
    let (mut stdin, mut input) = (std::io::stdin(), String::new());
    if !stdin.is_terminal() {
        stdin.read_to_string(&mut input).into_diagnostic()?;
    }
    if input.trim().is_empty() {
        return Ok(StopEvent::default());
    }
    serde_json::from_str(&input).into_diagnostic().wrap_err("standard input is not an agent's stop event")
}

fn is_unconfigured(error: &miette::Report) -> bool {
    matches!(error.downcast_ref(), Some(policy::Error::Unconfigured))
        || matches!(error.downcast_ref(), Some(git::Error::NotARepository { .. }))
}
