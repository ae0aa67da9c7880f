//! The event that started the workflow, reduced to what decides the comparison.

use std::path::PathBuf;

use serde_json::Value;

use super::{Error, runner};

#[derive(Debug)]
pub struct Event {
    pub name: String,
    pub subject: EventSubject,
    pub pull_request: Option<u64>,
}

/// The change that an event refers to. Revisions come from the payload, and may be missing from the checkout.
#[derive(Debug, PartialEq, Eq)]
pub enum EventSubject {
    /// `merge` identifies GitHub's test merge of `base` and `head`, which can be stale or missing.
    PullRequest {
        base: String,
        head: String,
        merge: String,
    },
    MergeGroup {
        base: String,
        head: String,
    },
    /// The event has no change, so only the waivers and specs of the checked-out commit are checked.
    Checkout,
    /// The event may refer to a change, but its payload does not identify one.
    Unknown,
}

impl Event {
    pub fn from_runner() -> Result<Self, Error> {
        let path = PathBuf::from(runner::get_required_variable("GITHUB_EVENT_PATH")?);
        let payload = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let payload = payload.map_err(|source| Error::Payload { path, source })?;
        Ok(Self::new(
            &runner::get_required_variable("GITHUB_EVENT_NAME")?,
            &runner::get_required_variable("GITHUB_SHA")?,
            &payload,
        ))
    }

    fn new(name: &str, sha: &str, payload: &Value) -> Self {
        let text = |pointer: &str| payload.pointer(pointer)?.as_str().map(String::from);
        let pull_request = (payload.pointer("/pull_request/number").or(payload.get("number")))
            .and_then(Value::as_u64)
            .or_else(|| parse_merge_queue_pr_number(&text("/merge_group/head_ref")?));
        let subject = || match name {
            "push" | "schedule" | "workflow_dispatch" => Some(EventSubject::Checkout),
            "merge_group" => Some(EventSubject::MergeGroup {
                base: text("/merge_group/base_sha")?,
                head: text("/merge_group/head_sha")?,
            }),
            _ => Some(EventSubject::PullRequest {
                base: text("/pull_request/base/sha").or_else(|| text("/pull_request/base/ref"))?,
                head: text("/pull_request/head/sha")?,
                merge: match name {
                    // For this event, GITHUB_SHA is the default branch and not the test merge.
                    "pull_request_target" => format!("refs/pull/{}/merge", pull_request?),
                    _ => sha.to_owned(),
                },
            }),
        };
        Self { name: name.to_owned(), subject: subject().unwrap_or(EventSubject::Unknown), pull_request }
    }

    /// Returns `false` for events that an untrusted user can trigger with access to the repository's secrets.
    pub fn may_run_code(&self) -> bool {
        self.name != "pull_request_target" && self.subject != EventSubject::Unknown
    }
}

/// Extracts the number from a merge queue `branch`: `gh-readonly-queue/<base branch>/pr-<number>-<commit>`.
fn parse_merge_queue_pr_number(branch: &str) -> Option<u64> {
    branch.rsplit('/').next()?.strip_prefix("pr-")?.split('-').next()?.parse().ok()
}
