//! `specgate action`: the two steps of the GitHub Action.

use clap::{Args, ValueEnum};
use miette::Result;

use super::check::Change;
use super::flags::Settings;
use super::{Outcome, output, templates};
use crate::git::Repository;
use crate::github::action::{self, CheckInputs};
use crate::github::{Event, runner};
use crate::report::Format;

/// Run a step of the GitHub Action
#[derive(Args)]
#[command(hide = true)]
pub(super) struct Action {
    step: Step,
}

#[derive(Clone, Copy, ValueEnum)]
enum Step {
    /// Choose the commits to compare, and fetch what the checkout lacks
    Fetch,
    /// Judge them, and write the reports
    Check,
}

impl Action {
    pub fn run(self) -> Result<Outcome> {
        let event = Event::from_runner()?;
        // Disable workflow commands until the reports are complete, so that no output from any source is parsed as one.
        let (pause, resume) = runner::create_stop_commands();
        output::write_stdout(&pause)?;
        let result = match self.step {
            Step::Fetch => action::fetch_commits(&event).map(|()| (Outcome::Pass, String::new())),
            Step::Check => run_check_step(&event),
        };
        let (outcome, commands) = result.or_else(|error| report_error(&error))?;
        output::write_stdout(&(resume + &commands))?;
        Ok(outcome)
    }
}

/// Checks the change and writes the reports. Returns the outcome and the workflow commands for its annotations.
fn run_check_step(event: &Event) -> Result<(Outcome, String)> {
    let repository = Repository::discover(".")?;
    let CheckInputs { base, head, mode, runs_examples, test_results, policy, template } =
        CheckInputs::read(event, &repository)?;
    let change = Change {
        base: Some(base),
        head: Some(head),
        mode,
        pr: event.pull_request,
        no_examples: !runs_examples,
        no_regression: !event.may_run_code(),
        test_results,
        settings: Settings { policy: policy.path_on_disk },
        policy_path: policy.path_on_base,
        ..Change::default()
    };
    let result = change.run_gate(&repository)?;

    let instructions = templates::render_report(&result, Format::Agent, None)?;
    output::write_stdout(&instructions)?;
    let summary = match &template.path_on_base {
        Some(path) => templates::render_tracked_template(&result, Format::Markdown, [Some(path); 2])?,
        None => templates::render_report(&result, Format::Markdown, template.path_on_disk.as_deref())?,
    };
    let commands = action::publish_report(&repository, &result.build_report(), &summary, &instructions)?;
    Ok((Outcome::from_success(result.verdict.is_passing()), commands))
}

fn report_error(error: &miette::Report) -> Result<(Outcome, String)> {
    let message = action::format_error(error);
    output::write_stdout(&message)?;
    Ok((Outcome::Error, action::publish_error(&message)?))
}
