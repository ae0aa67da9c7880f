//! `specgate waivers`.

use chrono::NaiveDate;
use clap::Args;
use miette::Result;

use super::Outcome;
use super::flags::{self, Clock, Output, Settings};
use crate::commands::waiver_history;

/// List the open waivers by days left
#[derive(Args)]
#[command(after_help = "Example:\n  specgate waivers --since 2026-09-01")]
pub(super) struct Waivers {
    /// Also read history from this day: renewals, the waivers that ended, and counts
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = flags::parse_date)]
    since: Option<NaiveDate>,

    #[command(flatten)]
    clock: Clock,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

impl Waivers {
    pub fn run(self) -> Result<Outcome> {
        self.output.print_report(
            "waivers.txt",
            &waiver_history::build_report(&self.settings.open_checkout()?, self.clock.get_today(), self.since)?,
        )?;
        Ok(Outcome::Pass)
    }
}
