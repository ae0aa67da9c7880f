//! Runs the gate on past commits, with the current tags, markers and policy applied to them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use chrono::NaiveDate;
use rayon::prelude::*;
use serde::Serialize;

use super::code_owners;
use super::{Checkout, Error};
use crate::claims::BackfilledTags;
use crate::finding::{Finding, Rule, Status};
use crate::gate::{self, Options};
use crate::git::{Commit, Diff, History};
use crate::policy::{Mode, Policies};
use crate::spec::SpecBackfill;
use crate::syntax::LoweringCache;
use crate::util::locks::lock;

/// The number of consecutive commits that share a parse cache. Adjacent commits have most of their files in common.
const BATCH_SIZE: usize = 32;

#[derive(Debug, Serialize)]
pub struct ReplayReport {
    /// Newest first.
    pub commits: Vec<CommitResult>,
    /// The number of commits that the gate would have failed (`blocked`) or could not check (`unjudged`).
    pub blocked: usize,
    pub unjudged: usize,
    /// The number of current tests that cite a clause.
    pub tests: usize,
    /// Whether the history was cut short by a shallow clone.
    pub shallow: bool,
}

#[derive(Debug, Serialize)]
pub struct CommitResult {
    pub commit: String,
    pub date: NaiveDate,
    pub subject: String,
    pub blocked: bool,
    pub findings: Vec<Finding>,
    pub error: Option<String>,
}

/// Checks each commit of `history`. Calls `on_progress` after each commit, from any thread.
pub fn replay_history(
    checkout: &Checkout,
    history: &History,
    on_progress: impl Fn() + Sync,
) -> Result<ReplayReport, Error> {
    let tests = checkout.list_citing_tests()?;
    let backfilled_tags = Arc::new(BackfilledTags::new(&tests));
    let policies = Policies::from_single_policy(checkout.policy.clone());
    let spec_backfill = SpecBackfill::new(&checkout.policy, &checkout.specs);

    let check_commit = |commit: &Commit, cache| -> Result<Vec<Finding>, gate::Error> {
        let repository = &checkout.repository;
        let diff = Diff::new(repository.read_parent_tree(commit)?, repository.read_tree(commit.id)?)?;
        let options = Options {
            today: commit.time.date_naive(),
            pr: parse_pull_request_number(&commit.subject),
            mode: Some(Mode::Block),
            languages: checkout.languages,
            read_owners: Some(code_owners::read_owner_lookup),
            backfilled_tags: backfilled_tags.clone(),
            cache,
            ..Options::default()
        };
        let (base, head) = spec_backfill.read_specs(&diff)?;
        let mut findings = gate::check_diff_with_specs(&diff, &base, &head, &policies, &options)?.findings;
        // The other rules would report mismatches between the current policy and the old tree, not the commit's changes.
        findings.retain(|it| matches!(it.rule, Rule::CoEdit | Rule::WaiverExpired | Rule::WaiverDropped));
        Ok(findings)
    };
    let replay_commit = |commit: &Commit, cache| {
        let (findings, error) =
            check_commit(commit, cache).map_or_else(|it| (Vec::new(), Some(it.to_string())), |it| (it, None));
        on_progress();
        CommitResult {
            commit: commit.id.to_string(),
            date: commit.time.date_naive(),
            subject: commit.subject.clone(),
            blocked: findings.iter().any(|finding| finding.status == Status::Violation),
            findings,
            error,
        }
    };
    // A thread that waits inside one commit steals other tasks. With one task per thread rather than per batch, the
    // number of commits in memory does not depend on the length of the history.
    let batches = Mutex::new(history.commits.chunks(BATCH_SIZE).enumerate());
    let replay_batch = |(index, batch): (usize, &[Commit])| {
        let cache = Arc::<LoweringCache>::default();
        (index, Vec::from_iter(batch.iter().map(|commit| replay_commit(commit, cache.clone()))))
    };
    let mut results: Vec<_> = (0..rayon::current_num_threads())
        .into_par_iter()
        .flat_map_iter(|_| std::iter::from_fn(|| lock(&batches).next()).map(&replay_batch))
        .collect();
    results.sort_unstable_by_key(|(index, _)| *index);
    let commits: Vec<_> = results.into_iter().flat_map(|(_, commits)| commits).collect();
    Ok(ReplayReport {
        blocked: commits.iter().filter(|commit| commit.blocked).count(),
        unjudged: commits.iter().filter(|commit| commit.error.is_some()).count(),
        commits,
        tests: tests.iter().map(|test| (&test.path, test.line, &test.name)).collect::<BTreeSet<_>>().len(),
        shallow: history.is_truncated,
    })
}

/// Returns the pull request number in `subject`, in GitHub's format for a merge or squash commit.
fn parse_pull_request_number(subject: &str) -> Option<u64> {
    let merged = subject.strip_prefix("Merge pull request #").and_then(|rest| rest.split(' ').next());
    merged.or_else(|| Some(subject.strip_suffix(')')?.rsplit_once("(#")?.1))?.parse().ok()
}
