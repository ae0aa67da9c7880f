//! `specgate sync`.

use std::path::PathBuf;

use clap::Args;
use miette::Result;

use super::Outcome;
use super::flags::{Output, Settings};
use crate::commands::sync;
use crate::git::Repository;

/// Copy the clauses that this repository cites from the one that owns them
#[derive(Args)]
#[command(after_help = "Example:\n  specgate sync billing ../billing")]
pub(super) struct Sync {
    /// An area that the policy marks with `from`
    area: String,

    /// A checkout of the owner's repository; its last commit is read
    path: PathBuf,

    /// Write nothing, and fail if a cited clause differs
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

impl Sync {
    pub fn run(self) -> Result<Outcome> {
        let owner = Repository::discover_ignoring_env(&self.path)?;
        let comparison = sync::sync_area(&self.settings.open_checkout()?, &self.area, &owner, !self.check)?;
        self.output.print_report("sync.txt", &comparison)?;
        Ok(Outcome::from_success(!self.check || comparison.is_up_to_date()))
    }
}
