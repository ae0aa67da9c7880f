//! Lists the open waivers, and tracks the waivers in a range of commit history.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;
use serde::Serialize;

use super::{Checkout, Error};
use crate::finding::Location;
use crate::git::{HistoryBounds, Tree};
use crate::policy::{self, Policy};
use crate::spec::{ClauseMatches, Specs, Waiver};

#[derive(Debug, Serialize)]
pub struct WaiverReport {
    pub today: NaiveDate,
    pub since: Option<NaiveDate>,
    /// Sorted by days left, ascending.
    pub open: Vec<WaiverRecord>,
    /// Sorted by end date.
    pub ended: Vec<WaiverRecord>,
    /// The number of waivers per value of `clause`, `owner` and `agent_run`, in descending order.
    pub counts: BTreeMap<&'static str, Vec<ValueCount>>,
    /// Whether the history was cut short by a shallow clone.
    pub shallow: bool,
}

/// The history of one waiver across its edits, for one of its clauses.
#[derive(Debug, Serialize)]
pub struct WaiverRecord {
    /// The fields of the latest version.
    pub fields: BTreeMap<String, String>,
    #[serde(flatten)]
    pub location: Location,
    pub days_left: Option<i64>,
    /// The validation error, if the waiver is invalid.
    #[serde(rename = "fault")]
    pub error: Option<String>,
    /// `None` if the waiver predates the history that was read.
    pub added: Option<NaiveDate>,
    /// The number of times that the expiry was extended.
    pub renewals: usize,
    /// When and how the waiver ended. Both are `None` while it is open.
    pub ended: Option<NaiveDate>,
    pub ending: Option<WaiverResolution>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WaiverResolution {
    SpecUpdated,
    Settled,
    Dropped,
}

#[derive(Debug, Serialize)]
pub struct ValueCount {
    pub value: Option<String>,
    pub waivers: usize,
}

/// An open waiver with its history.
struct OpenWaiver {
    waiver: Waiver,
    added: Option<NaiveDate>,
    renewals: usize,
}

/// Tracks waivers across successive versions of the specs.
#[derive(Default)]
struct WaiverTracker {
    specs: Specs,
    open: Vec<OpenWaiver>,
    ended: Vec<WaiverRecord>,
}

/// Reports the waivers that are open on `today` and, if `since` is given, those that ended since that date.
pub fn build_report(checkout: &Checkout, today: NaiveDate, since: Option<NaiveDate>) -> Result<WaiverReport, Error> {
    let Checkout { repository, policy, specs, .. } = checkout;
    let (mut tracker, mut shallow) = (WaiverTracker::from_specs(specs.clone()), false);
    if since.is_some() {
        let tip = repository.resolve_revision("HEAD")?;
        let history = repository.read_history(tip, HistoryBounds { since, ..HistoryBounds::default() })?;
        let start = match history.commits.last() {
            Some(oldest) => repository.read_parent_tree(oldest)?,
            None => repository.read_tree(tip)?,
        };
        (tracker, shallow) =
            (WaiverTracker::from_specs(read_historical_specs(&start, policy, specs)?), history.is_truncated);
        for commit in history.commits.iter().rev() {
            let next = read_historical_specs(&repository.read_tree(commit.id)?, policy, &tracker.specs)?;
            tracker.apply_revision(next, commit.time.date_naive());
        }
        tracker.apply_revision(specs.clone(), today);
    }

    let open = tracker.open.iter().map(|open_waiver| WaiverRecord {
        days_left: open_waiver.waiver.count_days_left(today),
        error: open_waiver.waiver.find_error(&policy.waivers, today).map(|error| error.to_string()),
        ..open_waiver.to_record()
    });
    let mut open: Vec<_> = open.collect();
    open.sort_by_cached_key(|record| (record.days_left, record.location.clone()));
    let counts =
        ["clause", "owner", "agent_run"].map(|key| (key, count_by_field(open.iter().chain(&tracker.ended), key)));
    Ok(WaiverReport { today, since, open, ended: tracker.ended, counts: counts.into(), shallow })
}

/// Reads the specs of `tree` at the paths of `current_policy`, and at those of its own policy if that is still valid.
fn read_historical_specs(tree: &Tree, current_policy: &Policy, cached: &Specs) -> Result<Specs, Error> {
    let commit_policy = match Policy::read(tree, None) {
        Err(policy::Error::Invalid { .. }) => None,
        other => other?,
    };
    Ok(Specs::read(tree, &Vec::from_iter(commit_policy.iter().chain([current_policy])), cached)?)
}

fn count_by_field<'a>(records: impl Iterator<Item = &'a WaiverRecord>, key: &str) -> Vec<ValueCount> {
    let occurrences = super::count_occurrences(records.map(|record| record.fields.get(key)));
    let mut counts: Vec<_> =
        occurrences.into_iter().map(|(it, waivers)| ValueCount { value: it.cloned(), waivers }).collect();
    counts.sort_by_key(|count| Reverse(count.waivers));
    counts
}

impl OpenWaiver {
    fn new(waiver: &Waiver, added: Option<NaiveDate>) -> Self {
        Self { waiver: waiver.clone(), added, renewals: 0 }
    }

    fn to_record(&self) -> WaiverRecord {
        let Self { waiver: Waiver { fields, location, .. }, added, renewals } = self;
        let (fields, location, added, renewals) = (fields.clone(), location.clone(), *added, *renewals);
        WaiverRecord { fields, location, added, renewals, days_left: None, error: None, ended: None, ending: None }
    }
}

impl WaiverTracker {
    fn from_specs(specs: Specs) -> Self {
        let open = specs.iter_waivers().filter(|waiver| !waiver.is_settled()).flat_map(Waiver::split_by_clause);
        let open = open.map(|waiver| OpenWaiver::new(&waiver, None)).collect();
        Self { specs, open, ended: Vec::new() }
    }

    fn apply_revision(&mut self, next: Specs, date: NaiveDate) {
        if self.specs.documents.iter().map(Arc::as_ptr).eq(next.documents.iter().map(Arc::as_ptr)) {
            return;
        }
        let (previous, other_documents) = (std::mem::take(&mut self.specs), Default::default());
        let clause_matches = ClauseMatches::match_clauses(&previous, &next, &other_documents);
        let is_updated = |open_waiver: &OpenWaiver| {
            open_waiver.waiver.get("clause").and_then(|id| clause_matches.get(id)).is_some_and(|it| it.changed)
        };

        let mut by_clause: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let next_waivers: Vec<_> = next.iter_waivers().flat_map(Waiver::split_by_clause).collect();
        for waiver in &next_waivers {
            by_clause
                .entry(waiver.get("clause").map(|id| clause_matches.resolve_key(id).to_owned()))
                .or_default()
                .push(waiver);
        }
        let mut take_match = |old: &Waiver, predicate: &dyn Fn(&Waiver) -> bool| {
            let candidates = by_clause.get_mut(&old.get("clause").map(String::from))?;
            Some(candidates.remove(candidates.iter().position(|new| predicate(new))?))
        };
        for old in previous.iter_waivers().filter(|old| old.is_settled()).flat_map(Waiver::split_by_clause) {
            take_match(&old, &|new| new.is_settled() && new.get("reason") == old.get("reason"));
        }
        // A waiver that is replaced by another while its clause is unchanged counts as renewed.
        let (mut unmatched, mut matched) = (std::mem::take(&mut self.open), Vec::new());
        for match_keys in [&["reason", "pr", "expires"][..], &["reason"], &["pr"], &[]] {
            for mut open_waiver in std::mem::take(&mut unmatched) {
                let has_same_fields =
                    |new: &Waiver| match_keys.iter().all(|key| new.get(key) == open_waiver.waiver.get(key));
                match take_match(&open_waiver.waiver, &|new| {
                    has_same_fields(new) && (match_keys.contains(&"reason") || !is_updated(&open_waiver))
                }) {
                    Some(new) => {
                        open_waiver.renewals +=
                            usize::from(open_waiver.waiver.expires().is_some_and(|old| new.expires() > Some(old)));
                        matched.push(OpenWaiver { waiver: new.clone(), ..open_waiver });
                    }
                    None => unmatched.push(open_waiver),
                }
            }
        }

        let create_ended_record = |open_waiver: &OpenWaiver, resolution| WaiverRecord {
            ended: Some(date),
            ending: Some(resolution),
            ..open_waiver.to_record()
        };
        let resolution = |open_waiver| {
            if is_updated(open_waiver) { WaiverResolution::SpecUpdated } else { WaiverResolution::Dropped }
        };
        self.ended
            .extend(unmatched.iter().map(|open_waiver| create_ended_record(open_waiver, resolution(open_waiver))));
        for open_waiver in
            matched.into_iter().chain(by_clause.values().flatten().map(|new| OpenWaiver::new(new, Some(date))))
        {
            if open_waiver.waiver.is_settled() {
                self.ended.push(create_ended_record(&open_waiver, WaiverResolution::Settled));
            } else {
                self.open.push(open_waiver);
            }
        }
        self.specs = next;
    }
}
