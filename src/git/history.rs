//! Lists the first-parent history of a branch, newest commit first.

use chrono::NaiveDate;
use gix::ObjectId;

use super::{Commit, Error, Repository};

/// The conditions that end a history traversal.
#[derive(Clone, Copy, Debug, Default)]
pub struct HistoryBounds {
    /// Excludes this commit and its ancestors, as `A` does in `A..B`.
    pub after: Option<ObjectId>,
    pub since: Option<NaiveDate>,
    pub max_count: Option<usize>,
}

#[derive(Debug, Default)]
pub struct History {
    /// The first parent of each commit, if it has one, exists in the object database.
    pub commits: Vec<Commit>,
    /// Whether the traversal reached the boundary of a shallow clone before reaching its bounds.
    pub is_truncated: bool,
}

impl Repository {
    pub fn read_history(&self, tip: ObjectId, bounds: HistoryBounds) -> Result<History, Error> {
        let mut history = History::default();
        let mut next = Some(tip);
        // The merge base of `after` and `tip`. It is not on the first-parent chain if `after` was merged in.
        let mut common_ancestor =
            bounds.after.map(|after| self.read_commit(self.find_merge_base(after, tip)?)).transpose()?;
        let mut has_visited_merge = false;
        while let Some(id) = next.filter(|_| Some(history.commits.len()) != bounds.max_count) {
            let commit = self.read_commit(id)?;
            // Computing a merge base requires a traversal, so skip it for commits newer than the current ancestor.
            if let Some(ancestor) = common_ancestor.take_if(|it| has_visited_merge && commit.time <= it.time) {
                common_ancestor =
                    self.find_merge_base(ancestor.id, id).and_then(|ancestor_id| self.read_commit(ancestor_id)).ok();
                has_visited_merge = false;
            }
            if common_ancestor.as_ref().is_some_and(|it| it.id == id)
                || bounds.since.is_some_and(|since| commit.time.date_naive() < since)
            {
                break;
            }
            next = commit.parents.first().copied();
            if let Some(parent) = next
                && !self.contains(parent)?
            {
                history.is_truncated = true;
                break;
            }
            has_visited_merge |= commit.parents.len() > 1;
            history.commits.push(commit);
        }
        Ok(history)
    }
}
