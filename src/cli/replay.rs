//! `specgate replay`.

use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::NaiveDate;
use clap::Args;
use miette::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::flags::{self, Output, Settings};
use super::{Outcome, output};
use crate::commands::replay::{self, CommitResult, ReplayReport};
use crate::git::HistoryBounds;
use crate::report::group_shared_changes;

/// The maximum number of commits to replay when neither a range start nor `--since` is given.
const DEFAULT_COMMIT_LIMIT: usize = 1000;

/// Show what the gate would have said of past commits, with today's tags
#[derive(Args)]
#[command(after_help = "Example:\n  specgate replay --since 2026-01-01")]
pub(super) struct Replay {
    /// `A..B`, or one revision to go back from; without `A` or --since, at most 1,000 commits
    #[arg(default_value = "HEAD")]
    range: String,

    /// Leave out commits from before this day
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = flags::parse_date)]
    since: Option<NaiveDate>,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

impl Replay {
    pub fn run(self) -> Result<Outcome> {
        let checkout = self.settings.open_checkout()?;
        let resolve = |end: &str| checkout.repository.resolve_revision(if end.is_empty() { "HEAD" } else { end });
        let (after, tip) = match self.range.split_once("...").or(self.range.split_once("..")) {
            Some((after, tip)) => (Some(resolve(after)?), resolve(tip)?),
            None => (None, resolve(&self.range)?),
        };
        let count = (after.is_none() && self.since.is_none()).then_some(DEFAULT_COMMIT_LIMIT);
        let history =
            checkout.repository.read_history(tip, HistoryBounds { after, since: self.since, max_count: count })?;
        let done = AtomicUsize::new(1);
        let on_progress =
            || output::print_progress(done.fetch_add(1, Ordering::Relaxed), history.commits.len(), "commits");
        let report = replay::replay_history(&checkout, &history, on_progress)?;
        if self.output.is_json() {
            self.output.print_report("replay.txt", &report)?;
        } else {
            self.output.print_report("replay.txt", &group_findings(&report))?;
        }
        Ok(if report.unjudged == 0 { Outcome::Pass } else { Outcome::Error })
    }
}

/// Returns the template context for `report`, in which an edit that reaches several clauses appears once per commit.
fn group_findings(report: &ReplayReport) -> Value {
    let group_commit = |commit: &CommitResult| {
        context! { findings => Serde(group_shared_changes(&commit.findings)), ..Value::from(Serde(commit)) }
    };
    context! { commits => Value::from_iter(report.commits.iter().map(group_commit)), ..Value::from(Serde(report)) }
}
