//! Assigns each change to the test that contains it, or to the edit outside tests that it is part of.

use indexmap::{IndexMap, IndexSet};

use super::line_diff::{DiffLine, find_line_index};
use super::sources::SourceCache;
use crate::finding::{Change, ClaimSpans, LineSpan, Side};
use crate::git::Error;
use crate::report::shared_changes::Edit;

/// Changes outside tests that are at most this many lines apart share a listing.
const MAX_CLUSTER_DISTANCE: usize = 8;

/// A change of an evaluated claim.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub edit: &'a Edit<'a>,
    pub spans: &'a ClaimSpans,
}

/// The members of one section, of which there is at least one. Each of `clusters` lies outside the test, in one file.
#[derive(Default)]
pub struct Group<'a> {
    pub test_members: Vec<Member<'a>>,
    pub clusters: Vec<Vec<Member<'a>>>,
}

impl Member<'_> {
    /// Returns `true` if the diff of the member's test shows its cause. That holds for any change of a removed test.
    pub fn is_in_test(&self) -> bool {
        let (Change { path, line, side, .. }, spans) = (self.edit.change, self.spans);
        spans.head_test.is_none()
            || match side {
                Side::Base => spans.base_test.contains(path, *line),
                Side::Head => spans.head_test.iter().chain(&spans.similar_test).any(|it| it.contains(path, *line)),
            }
    }

    /// Returns the index of the change's line in `lines`, which are a diff of the file at `path`.
    pub fn find_index(&self, path: &str, lines: &[DiffLine]) -> Option<usize> {
        let change = self.edit.change;
        let is_in_file = change.path == path || change.path == self.spans.base_test.path && self.is_in_test();
        is_in_file.then(|| find_line_index(lines, change.side, change.line))?
    }
}

impl<'a> Group<'a> {
    pub fn iter_members(&self) -> impl Iterator<Item = Member<'a>> {
        self.test_members.iter().chain(self.clusters.iter().flatten()).copied()
    }

    /// Returns a lower bound of the number of affected tests.
    pub fn count_tests(&self) -> usize {
        let tests = IndexSet::<_>::from_iter(self.iter_members().map(|it| &it.spans.base_test));
        self.iter_members().map(|it| it.edit.change.tests).fold(tests.len(), usize::max)
    }

    /// Returns the head test that most of the group's claims were compared with.
    pub fn find_most_similar_test(&self) -> Option<&'a LineSpan> {
        let mut counts = IndexMap::<_, usize>::new();
        for test in self.iter_members().filter_map(|it| it.spans.similar_test.as_ref()) {
            *counts.entry(test).or_default() += 1;
        }
        counts.into_iter().max_by_key(|(_, count)| *count).map(|(test, _)| test)
    }
}

/// Partitions `members` into clusters. Two members of one file share a cluster if they are near or have the same test.
fn cluster_members<'a>(members: Vec<Member<'a>>, sources: &mut SourceCache) -> Result<Vec<Vec<Member<'a>>>, Error> {
    let mut clusters = Vec::<Vec<(Member, usize)>>::new();
    for member in members {
        let path = &member.edit.change.path;
        let index = member.find_index(path, &sources.diff_file(path)?).unwrap_or(0);
        let is_related = |(other, other_index): &(Member, usize)| {
            other.edit.change.path == *path
                && (other.spans.base_test == member.spans.base_test
                    || other_index.abs_diff(index) <= MAX_CLUSTER_DISTANCE)
        };
        let related = clusters.extract_if(.., |cluster| cluster.iter().any(is_related));
        let merged = related.flatten().chain([(member, index)]).collect();
        clusters.push(merged);
    }
    Ok(clusters.into_iter().map(|cluster| cluster.into_iter().map(|(member, _)| member).collect()).collect())
}

/// Returns the group of each test, and then the groups that several tests share.
pub fn group_members<'a>(members: Vec<Member<'a>>, sources: &mut SourceCache) -> Result<Vec<Group<'a>>, Error> {
    let (inside, outside): (Vec<_>, Vec<_>) = members.into_iter().partition(Member::is_in_test);
    let (mut test_groups, mut shared_groups) = (IndexMap::<&LineSpan, Group>::new(), Vec::new());
    for member in inside {
        test_groups.entry(&member.spans.base_test).or_default().test_members.push(member);
    }
    for cluster in cluster_members(outside, sources)? {
        let test = &cluster[0].spans.base_test;
        let group = Group { test_members: Vec::new(), clusters: vec![cluster] };
        if group.count_tests() == 1 {
            test_groups.entry(test).or_default().clusters.extend(group.clusters);
        } else {
            shared_groups.push(group);
        }
    }
    Ok(test_groups.into_values().chain(shared_groups).collect())
}
