//! `specgate examples`.

use clap::Args;
use miette::Result;
use serde::Serialize;

use super::flags::{Output, Settings};
use super::{Outcome, output};
use crate::commands;
use crate::examples::{self, ExampleOutput};

/// Print what each of the specs' examples outputs in the working tree
#[derive(Args)]
#[command(after_help = "Example:\n  specgate examples billing/4.2")]
pub(super) struct Examples {
    /// Only this clause's examples
    clause: Option<String>,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    examples: Vec<ExampleOutput>,
}

impl Examples {
    pub fn run(self) -> Result<Outcome> {
        let checkout = self.settings.open_checkout()?;
        if let Some(id) = self.clause.as_deref().filter(|id| checkout.specs.get_clause(id).is_none()) {
            let nearest = checkout.specs.suggest_clause_id(id).map(String::from);
            return Err(commands::Error::UnknownClause { id: id.to_owned(), nearest }.into());
        }
        let blocks =
            checkout.specs.iter_examples().filter(|block| self.clause.is_none() || block.clause == self.clause);
        let report = Report {
            examples: examples::list_outputs(
                &crate::claims::list_example_runners(crate::languages::LANGUAGES),
                &checkout.tree,
                &checkout.policy.examples,
                blocks,
                print_progress,
            )?,
        };
        self.output.print_report("examples.txt", &report)?;
        Ok(Outcome::from_success(report.examples.iter().all(|example| example.broken.is_none())))
    }
}

pub(super) fn print_progress(done: usize, planned: usize) {
    output::print_progress(done, planned, "runs of examples");
}
