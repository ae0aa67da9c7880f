//! Sequence diffs. Items are interned first, so that each algorithm is compiled once and not for every item type.

use std::hash::Hash;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use similar::algorithms::{Capture, Compact, Replace, myers, patience};
pub use similar::{DiffOp, DiffTag};

#[derive(Clone, Copy)]
pub enum Algorithm {
    Myers,
    /// Aligns unique items first, which suits prose.
    Patience,
}

/// Returns the insertions, deletions and replacements that turn `old` into `new`.
pub fn find_edits<T: Hash + Eq>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let mut edits = align_ids(Algorithm::Myers, &intern_items([old, new]), None);
    edits.retain(|edit| edit.tag() != DiffTag::Equal);
    edits
}

/// Returns the operations that turn `old` into `new`, equal ranges included. What is not aligned within `timeout`
/// becomes one replacement.
pub fn align_items<T: Hash + Eq>(algorithm: Algorithm, old: &[T], new: &[T], timeout: Duration) -> Vec<DiffOp> {
    align_ids(algorithm, &intern_items([old, new]), Some(Instant::now() + timeout))
}

fn intern_items<T: Hash + Eq>(sequences: [&[T]; 2]) -> [Vec<usize>; 2] {
    let mut ids = FxHashMap::default();
    sequences.map(|items| {
        Vec::from_iter(items.iter().map(|item| {
            let next_id = ids.len();
            *ids.entry(item).or_insert(next_id)
        }))
    })
}

fn align_ids(algorithm: Algorithm, [old, new]: &[Vec<usize>; 2], deadline: Option<Instant>) -> Vec<DiffOp> {
    let mut hook = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = match algorithm {
        Algorithm::Myers => myers::diff_deadline(&mut hook, old, 0..old.len(), new, 0..new.len(), deadline),
        Algorithm::Patience => patience::diff_deadline(&mut hook, old, 0..old.len(), new, 0..new.len(), deadline),
    };
    hook.into_inner().into_inner().into_ops()
}
