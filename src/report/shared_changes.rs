//! Groups the changes that several findings share, so that reports show each edit once.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use crate::finding::{Change, Finding};

/// A finding as the templates see it.
#[derive(Serialize)]
pub struct FindingView<'a> {
    #[serde(flatten)]
    pub finding: &'a Finding,
    /// The changes that no earlier finding shows.
    pub edits: Vec<Edit<'a>>,
    /// The clauses of the earlier findings that show the other changes.
    pub shown_under: BTreeSet<&'a str>,
}

/// A change, with all the clauses whose findings share it.
#[derive(Serialize)]
pub struct Edit<'a> {
    #[serde(flatten)]
    pub change: &'a Change,
    /// Every clause that the change affects, starting with that of its finding.
    pub clauses: Vec<&'a str>,
}

impl<'a> FindingView<'a> {
    /// Returns a view that shows every change of `finding`.
    pub fn new(finding: &'a Finding) -> Self {
        let create_edit = |change| Edit { change, clauses: finding.clause.as_deref().into_iter().collect() };
        Self { finding, edits: finding.changes.iter().map(create_edit).collect(), shown_under: BTreeSet::new() }
    }
}

/// Returns a view of each of `findings`. Of the findings with one rule and status, only the first shows a change.
pub fn group_shared_changes<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingView<'a>> {
    let (mut views, mut indexes) = (Vec::<FindingView>::new(), HashMap::new());
    for finding in findings {
        let mut view = FindingView::new(finding);
        for edit in std::mem::take(&mut view.edits) {
            let Change { kind, path, line, side, before, after, .. } = edit.change;
            let key = (finding.rule, finding.status, kind, path, line, side, before, after);
            let (view_index, edit_index) = *indexes.entry(key).or_insert((views.len(), view.edits.len()));
            match views.get_mut(view_index) {
                Some(first) => {
                    view.shown_under.extend(first.finding.clause.as_deref());
                    let clauses = &mut first.edits[edit_index].clauses;
                    clauses.extend(finding.clause.as_deref().filter(|id| clauses.last() != Some(id)));
                }
                None => view.edits.push(edit),
            }
        }
        views.push(view);
    }
    views
}
