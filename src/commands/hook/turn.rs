//! Finds the commits that an agent made on the base branch itself, which a comparison with that branch omits.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};

use crate::commands::Error;
use crate::git::{ObjectId, ReflogEntry, Repository};

/// The file in the git directory that stores HEAD as of the last turn that passed.
const CHECKPOINT_FILE: &str = "specgate-last-turn";
/// The assumed duration of a turn, if there is neither a checkpoint nor a session start time.
const DEFAULT_TURN_DURATION: TimeDelta = TimeDelta::hours(12);
const MAX_REFLOG_ENTRIES: usize = 10_000;

/// Returns the first-parent ancestor of `base` that precedes the commits of the current turn. These are the commits
/// created in this checkout since `session_start` and since the last passing turn.
pub fn find_turn_base(
    repository: &Repository,
    mut base: ObjectId,
    session_start: Option<DateTime<Utc>>,
) -> Result<ObjectId, Error> {
    let checkpoint = read_checkpoint(repository);
    let start = session_start.or_else(|| checkpoint.is_none().then(|| Utc::now() - DEFAULT_TURN_DURATION));
    let reflog = repository.read_head_reflog(MAX_REFLOG_ENTRIES)?;
    let is_in_turn = |entry: &&ReflogEntry| {
        Some(entry.id) != checkpoint && start.is_none_or(|start| entry.unix_seconds >= start.timestamp())
    };
    let created: HashSet<_> = reflog.iter().take_while(is_in_turn).filter(creates_commit).map(|it| it.id).collect();
    while created.contains(&base)
        && let Some(&parent) = repository.read_commit(base)?.parents.first()
    {
        base = parent;
    }
    Ok(base)
}

/// Stores HEAD as the start of the next turn. A failure is ignored: a sandbox may mount the git directory read-only,
/// and without a checkpoint the next turn only checks more commits.
pub fn record_passing_turn(repository: &Repository) {
    if let Ok(head) = repository.resolve_revision("HEAD")
        && read_checkpoint(repository) != Some(head)
    {
        let _ = std::fs::write(repository.get_git_directory().join(CHECKPOINT_FILE), head.to_string());
    }
}

fn read_checkpoint(repository: &Repository) -> Option<ObjectId> {
    std::fs::read_to_string(repository.get_git_directory().join(CHECKPOINT_FILE)).ok()?.parse().ok()
}

/// Returns `false` if `entry` moved HEAD to an existing commit, as a clone, checkout or fast-forward does.
fn creates_commit(entry: &&ReflogEntry) -> bool {
    let (action, detail) = entry.message.split_once(": ").unwrap_or((&entry.message, ""));
    action.starts_with("commit")
        || !(["clone", "checkout", "reset", "initial pull", "Branch", ""].contains(&action)
            || ["(start)", "(finish)", "(abort)"].iter().any(|suffix| action.ends_with(suffix))
            || detail.to_lowercase().starts_with("fast-forward"))
}
