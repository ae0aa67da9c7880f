//! Selects the commits to compare for an event. The checked-out commit is used only if the event specifies no
//! change.

use super::Error;
use super::event::{Event, EventSubject};
use crate::git::Fetcher;

/// The commit IDs to compare. All three are equal if there is no change to check.
pub struct Commits {
    pub base: String,
    pub head: String,
    /// The pull request's last commit, whose lines GitHub annotates. `head` is this commit or its test merge.
    pub tip: String,
}

impl Commits {
    /// Resolves the commits of `event` and fetches all objects that the gate reads. `base_override` replaces the
    /// event's base.
    pub fn fetch(fetcher: &Fetcher, event: &Event, base_override: Option<&str>) -> Result<Self, Error> {
        let (base, head, tip) = match &event.subject {
            EventSubject::PullRequest { base, head: tip, merge } => match resolve_test_merge(fetcher, merge, tip) {
                Some((base, merge)) => (base, merge, tip.as_str()),
                None => (base.clone(), tip.clone(), tip.as_str()),
            },
            EventSubject::MergeGroup { base, head } => (base.clone(), head.clone(), head.as_str()),
            EventSubject::Unknown if base_override.is_none() => return Err(Error::UnknownChange(event.name.clone())),
            EventSubject::Checkout | EventSubject::Unknown => ("HEAD".to_owned(), "HEAD".to_owned(), "HEAD"),
        };
        // The first push of a branch has all zeros for `github.event.before`.
        let base_override = base_override.filter(|base| base.len() < 40 || base.bytes().any(|digit| digit != b'0'));
        let base = base_override.unwrap_or(&base);
        fetcher.fetch_missing_commits(&[base, &head, tip])?;
        let commits = Self {
            base: fetcher.resolve_commit(base)?,
            head: fetcher.resolve_commit(&head)?,
            tip: fetcher.resolve_commit(tip)?,
        };
        if event.subject == EventSubject::Unknown && commits.base == commits.head {
            return Err(Error::UnknownChange(event.name.clone()));
        }
        fetcher.fetch_merge_base(&commits.base, &commits.head)?;
        fetcher.fetch_missing_objects(&commits.base, &commits.head, &commits.tip)?;
        fetcher.fetch_submodule_commits(&commits.base, &commits.head)?;
        Ok(commits)
    }
}

/// Returns the first parent of `merge` and `merge` itself, if it can be fetched and its second parent is
/// `head`.
///
/// The first parent is the actual base. The payload's base can be older, which would attribute unrelated
/// commits to this change.
fn resolve_test_merge(fetcher: &Fetcher, merge: &str, head: &str) -> Option<(String, String)> {
    let merge = fetcher.resolve_commit(merge).ok()?;
    let [base, merged] = fetcher.read_parents(&merge).ok()?.try_into().ok()?;
    (merged == head).then_some((base, merge))
}
