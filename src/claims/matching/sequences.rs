//! Compares lists by aligning their items as a diff does, and sets regardless of order.

use rustc_hash::FxHashSet;

use super::differ::{Differ, MAX_DIFFERENCES};
use super::formatting::is_displayed_in_full;
use super::indexed_test::IndexedTest;
use crate::finding::ChangeKind;
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::util::diff::find_edits;

/// Between the common prefix and suffix, at most this many items are aligned.
const MAX_ALIGNED_ITEMS: usize = 1000;

/// Returns `true` if `test` only compares `set` and queries its members and size, so that its order is unobservable.
fn is_only_queried(set: &Term, test: &IndexedTest) -> bool {
    let observes_order = |parent: &Term| {
        let is_query = matches!(parent.get_last_segment(), Some("has" | "size")) || parent.as_operator().is_some();
        !is_query && parent.args.iter().any(|arg| arg.hash == set.hash)
    };
    let mut terms =
        test.events().iter().map(|it| &it.term).chain(test.assertions().iter().flat_map(|it| it.iter_terms()));
    !terms.any(|term| term.contains_term(observes_order))
}

/// Returns a term that spans `items`, if there are any, they are consecutive in the source text, and that text is short.
fn join_adjacent_items(items: &[&Term]) -> Option<Term> {
    let are_adjacent = |[a, b]: &[&Term; 2]| {
        let separator = SourceRange { start: a.range.end, end: b.range.start, ..a.range.clone() };
        a.range.source.path == b.range.source.path && separator.text().trim() == ","
    };
    match items {
        [] => None,
        [item] => Some((*item).clone()),
        [first, .., last] => {
            let range = SourceRange { end: last.range.end, ..first.range.clone() };
            let run = Term::new_digest(first.hash ^ last.hash, range);
            (items.array_windows().all(are_adjacent) && is_displayed_in_full(&run)).then_some(run)
        }
    }
}

impl Differ<'_> {
    pub(super) fn compare_equally_long_lists(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let start = self.create_checkpoint();
        self.compare_operands(a, b, [kind; 2]);
        if self.stops_at_first_difference || self.compute_distance(start) == 0 {
            return;
        }
        // If an item of `a` has another index in `b`, the items in between are only shifted.
        let pairs = || a.args.iter().zip(&b.args).filter(|(old, new)| old.hash != new.hash);
        let displaced: FxHashSet<_> = pairs().map(|(old, _)| old.hash).collect();
        if pairs().count() > 2 && pairs().any(|(_, new)| displaced.contains(&new.hash)) {
            self.restore_checkpoint(start);
            self.compare_aligned_lists(a, b, kind);
        }
    }

    /// Records the items that the lists `a` and `b`, which differ, remove, add, edit or move.
    pub(super) fn compare_aligned_lists(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        if self.stops_at_first_difference {
            return self.record_difference(kind, Some(a), Some(b));
        }
        let start_index = self.differences.len();
        let prefix_length = a.args.iter().zip(&b.args).take_while(|(old, new)| old.hash == new.hash).count();
        let [old, new] =
            [a, b].map(|list| &list.args[prefix_length..list.args.len().min(prefix_length + MAX_ALIGNED_ITEMS)]);
        let [old_hashes, new_hashes] = [old, new].map(|items| Vec::from_iter(items.iter().map(|item| item.hash)));
        self.work_count += a.args.len() + b.args.len();
        let edits = find_edits(&old_hashes, &new_hashes);
        let edits = Vec::from_iter(edits.iter().take(MAX_DIFFERENCES));
        let removed_hashes: FxHashSet<_> = edits.iter().flat_map(|edit| &old_hashes[edit.old_range()]).collect();
        let added_hashes: FxHashSet<_> = edits.iter().flat_map(|edit| &new_hashes[edit.new_range()]).collect();
        for edit in edits {
            let removed = old[edit.old_range()].iter().filter(|it| !added_hashes.contains(&it.hash));
            let (moved, added): (Vec<_>, Vec<_>) =
                new[edit.new_range()].iter().partition(|it| removed_hashes.contains(&it.hash));
            for item in moved.into_iter().take(MAX_DIFFERENCES) {
                let reordered = Term::new_op(Intrinsic::Reordered, Vec::new(), item.range.clone());
                self.record_difference(kind, Some(item), Some(&reordered));
            }
            self.compare_unmatched_items(removed.collect(), added, kind);
        }
        if self.differences.len() == start_index {
            self.record_difference(kind, Some(a), Some(b));
        }
    }

    /// Compares the `removed` and `added` items in order if they are equally many, and otherwise records them as one
    /// replacement if each group is one run of source text, or else each alone.
    fn compare_unmatched_items(&mut self, removed: Vec<&Term>, added: Vec<&Term>, kind: ChangeKind) {
        if removed.len() == added.len() {
            return removed.into_iter().zip(added).for_each(|(old, new)| self.compare_terms(old, new, kind));
        }
        let [old_run, new_run] = [&removed, &added].map(|items| join_adjacent_items(items));
        if old_run.is_some() != removed.is_empty() && new_run.is_some() != added.is_empty() {
            return self.record_difference(kind, old_run.as_ref(), new_run.as_ref());
        }
        removed.into_iter().take(MAX_DIFFERENCES).for_each(|it| self.record_difference(kind, Some(it), None));
        added.into_iter().take(MAX_DIFFERENCES).for_each(|it| self.record_difference(kind, None, Some(it)));
    }

    pub(super) fn compare_sets(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let [old_hashes, new_hashes] =
            [a, b].map(|set| FxHashSet::from_iter(set.args.iter().filter(|it| !it.contains_objects).map(|it| it.hash)));
        let mut added = Vec::from_iter(b.args.iter().filter(|it| !old_hashes.contains(&it.hash)));
        let mut removed = Vec::new();
        for item in a.args.iter().filter(|it| !new_hashes.contains(&it.hash)) {
            let mut candidates = added.iter().take(MAX_DIFFERENCES);
            match candidates.position(|other| self.try_match(|differ| differ.compare_terms(item, other, kind))) {
                Some(index) => drop(added.remove(index)),
                None => removed.push(item),
            }
        }
        [&mut removed, &mut added].into_iter().for_each(|items| items.sort_by_key(|item| item.range.start));
        self.compare_unmatched_items(removed, added, kind);
    }

    /// Compares calls `a` and `b` regardless of order and returns `true`, if both build a set from a list and neither
    /// test can observe its order.
    pub(super) fn compare_constructed_sets(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let ([old_constructor, old], [new_constructor, new]) = (&a.args[..], &b.args[..]) else { return false };
        let is_unordered = a.hash != b.hash
            && old_constructor.hash == new_constructor.hash
            && [old, new].iter().all(|items| matches!(items.kind, TermKind::List(_)))
            && self.get_library_tables().set_constructors.matches_term(old_constructor)
            && is_only_queried(a, self.base_test)
            && is_only_queried(b, self.head_test);
        if is_unordered {
            self.compare_sets(old, new, kind);
        }
        is_unordered
    }
}
