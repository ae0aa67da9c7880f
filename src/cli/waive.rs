//! `specgate waive`.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use miette::Result;
use serde::Serialize;

use super::check::Change;
use super::flags::{Clock, Output, Settings};
use super::{Outcome, output};
use crate::commands::WriteResult;
use crate::commands::waive::{self, WaiverRequest};
use crate::finding::{Cause, ClauseText, Finding, Side, Status};
use crate::git::Repository;
use crate::policy::Mode;

/// Write a waiver for one or more clauses; with the same reason, renew or amend it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  specgate waive billing/4.2 --reason \"Finance is confirming the wording\" --pr 1842\n  \
    specgate waive --all --reason \"The shared fixture moves to the new price list\"\n  \
    specgate waive billing/4.2 --settled \"The change was reverted\""
)]
pub(super) struct Waive {
    /// The IDs of the clauses
    #[arg(value_name = "CLAUSE", required_unless_present = "all")]
    clauses: Vec<String>,

    /// Waive every clause that the working tree violates
    #[arg(long, conflicts_with = "clauses")]
    all: bool,

    /// What changed, and why the clause cannot say so yet
    #[arg(long, value_name = "TEXT", required_unless_present = "settled", value_parser = parse_nonblank)]
    reason: Option<String>,

    /// Who will end the waiver [default: the spec's first owner in CODEOWNERS]
    #[arg(long, value_parser = parse_nonblank)]
    owner: Option<String>,

    /// The pull request [default: the branch's name]
    #[arg(long, value_name = "N", value_parser = parse_nonblank)]
    pr: Option<String>,

    /// Days until it expires [default: 30, or the policy's limit if that is less]
    #[arg(long, value_name = "N")]
    days: Option<u16>,

    /// The agent and the task that made the change
    #[arg(long, value_name = "TEXT", value_parser = parse_nonblank)]
    agent_run: Option<String>,

    /// Why the clause already holds; without --reason, this settles the clause's open waivers
    #[arg(long, value_name = "TEXT", value_parser = parse_nonblank)]
    settled: Option<String>,

    /// Another field, such as one that the policy requires
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_field)]
    field: Vec<(String, String)>,

    /// The base for the check that --all and --settled run [default: as for `check`]
    #[arg(long, value_name = "REV")]
    base: Option<String>,

    /// Do not run the specs' examples in that check
    #[arg(long)]
    no_examples: bool,

    #[command(flatten)]
    clock: Clock,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct WaiveReport<'a> {
    /// Repeats the fields of `files[0]` at the top level of the JSON report.
    #[serde(flatten)]
    first_file: Option<&'a WriteResult>,
    files: &'a [WriteResult],
    /// The clauses whose changed result the settled waiver cannot excuse.
    unexcused: BTreeSet<String>,
}

impl Waive {
    pub fn run(self) -> Result<Outcome> {
        let checkout = self.settings.open_checkout()?;
        let request = self.build_request(&checkout.repository)?;
        let files = waive::write_waivers(&checkout, &request)?;
        let mut unexcused = BTreeSet::new();
        if request.fields.contains_key("settled") {
            // The waiver is already written, so an error of this check, such as a missing base, is only printed.
            let violations = self.list_violations(&checkout.repository).inspect_err(output::print_error);
            let violations = violations.into_iter().flatten().filter(|it| it.cause == Some(Cause::AddedSettled));
            unexcused.extend(violations.filter_map(|it| Some(it.spec?.id)).filter(|id| request.clauses.contains(id)));
        }
        let outcome = Outcome::from_success(unexcused.is_empty());
        self.output.print_report("waive.txt", &WaiveReport { first_file: files.first(), files: &files, unexcused })?;
        Ok(outcome)
    }

    fn build_request(&self, repository: &Repository) -> Result<WaiverRequest> {
        let Self { reason, owner, pr, agent_run, settled, .. } = self;
        let named = [("reason", reason), ("owner", owner), ("pr", pr), ("agent_run", agent_run), ("settled", settled)];
        let named = named.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.clone()?)));
        let mut request = WaiverRequest {
            clauses: self.clauses.iter().cloned().collect(),
            base_paths: BTreeMap::new(),
            fields: self.field.iter().cloned().chain(named).collect(),
            days: self.days.map(u32::from),
            today: self.clock.get_today(),
        };
        if self.all {
            for ClauseText { id, path, side, .. } in
                self.list_violations(repository)?.into_iter().filter_map(|it| it.spec)
            {
                request.base_paths.extend((side == Side::Base).then(|| (id.clone(), path)));
                request.clauses.insert(id);
            }
        }
        Ok(request)
    }

    /// Checks the working tree, and returns the violations of the rules that a waiver can excuse.
    fn list_violations(&self, repository: &Repository) -> Result<Vec<Finding>> {
        let change = Change {
            base: self.base.clone(),
            mode: Some(Mode::Block),
            pr: self.pr.as_ref().and_then(|pr| pr.trim_start_matches('#').parse().ok()),
            no_examples: self.no_examples,
            no_regression: self.no_examples,
            settings: Settings { policy: self.settings.policy.clone() },
            clock: Clock { today: self.clock.today },
            ..Change::default()
        };
        let mut findings = change.run_gate(repository)?.verdict.findings;
        findings.retain(|finding| finding.status == Status::Violation && finding.rule.is_waivable());
        Ok(findings)
    }
}

fn parse_nonblank(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is blank")
}

fn parse_field(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    if key.trim().eq_ignore_ascii_case("expires") {
        return Err("`--days` sets the expiry");
    }
    Ok((parse_nonblank(key)?, parse_nonblank(value)?))
}
