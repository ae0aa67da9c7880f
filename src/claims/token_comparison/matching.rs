//! Finds for each block of base the block of head that makes the same claim, or else the changes to report.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{Block, Citations};
use super::differences::{create_change, diff_blocks, format_excerpt, pair_changed_parts};
use super::revision::Revision;
use crate::claims::aggregation::ChangeSeverity;
use crate::finding::{Change, ChangeKind, Side};
use crate::project::tags::is_in_test_directory;
use crate::syntax::Name;
use crate::syntax::outline::Content;
use crate::util::paths::{get_file_name, get_stem};

/// The maximum number of head blocks from each index that are compared with one base block.
const MAX_CANDIDATES: usize = 16;

/// The reason why a base block has no match on head.
pub struct Mismatch {
    pub changes: Vec<Change>,
    /// A notice if a data file only gained lines.
    pub severity: ChangeSeverity,
}

pub struct BlockMatcher<'a> {
    base: &'a Revision<'a>,
    head: &'a Revision<'a>,
    edited_paths: &'a [String],
    /// The head blocks, by clause and token hash.
    by_tokens: FxHashMap<(&'a Name, u128), Vec<&'a Block>>,
    by_tokens_and_context: FxHashMap<(&'a Name, u128), Vec<&'a Block>>,
    /// The head blocks whose tokens no base block has, by clause and short name.
    added_by_name: FxHashMap<(&'a Name, &'a str), Vec<&'a Block>>,
    /// The same blocks, by clause and path, unless a base block has their name.
    renamed_by_path: FxHashMap<(&'a Name, &'a str), Vec<&'a Block>>,
    /// All blocks of the edited head files, by file name and block name.
    all_head_blocks: OnceCell<FxHashMap<(String, String), Block>>,
}

/// Returns the name of `block` without those of its suites.
fn get_short_name(block: &Block) -> &str {
    block.name.rsplit(" > ").next().unwrap_or_default()
}

fn get_path(block: &Block) -> &str {
    block.location.file.get_path()
}

/// Returns `true` if a class around `block` has the name of its file, which some runners require.
fn has_class_named_as_file(block: &Block) -> bool {
    block.name.split(" > ").any(|name| name == get_stem(get_path(block)))
}

fn hash_with_context(block: &Block) -> u128 {
    block.context.iter().fold(block.fragment.hash, |hash, it| crate::util::hash::combine_hashes(hash, it.fragment.hash))
}

impl<'a> BlockMatcher<'a> {
    pub fn new(
        revisions: [&'a Revision<'a>; 2],
        edited_paths: &'a [String],
        before: &[Block],
        after: &'a [Block],
    ) -> Self {
        let [base, head] = revisions;
        let (by_tokens, by_tokens_and_context, added_by_name, renamed_by_path, all_head_blocks) = Default::default();
        let mut matcher = Self {
            base,
            head,
            edited_paths,
            by_tokens,
            by_tokens_and_context,
            added_by_name,
            renamed_by_path,
            all_head_blocks,
        };
        let base_hashes: FxHashSet<_> = before.iter().map(|block| block.fragment.hash).collect();
        let base_names: FxHashSet<_> = before.iter().map(|block| block.name.as_str()).collect();
        for (block, clause) in after.iter().flat_map(|block| block.citations.keys().map(move |it| (block, it))) {
            matcher.by_tokens.entry((clause, block.fragment.hash)).or_default().push(block);
            matcher.by_tokens_and_context.entry((clause, hash_with_context(block))).or_default().push(block);
            if !base_hashes.contains(&block.fragment.hash) {
                matcher.added_by_name.entry((clause, get_short_name(block))).or_default().push(block);
                if !base_names.contains(block.name.as_str()) {
                    matcher.renamed_by_path.entry((clause, get_path(block))).or_default().push(block);
                }
            }
        }
        matcher
    }

    /// Returns `None` if head still makes the claim of `block` for `clause`.
    pub fn find_mismatch(&mut self, block: &'a Block, clause: &'a Name) -> Option<Mismatch> {
        let identical = self.by_tokens_and_context.get(&(clause, hash_with_context(block))).into_iter().flatten();
        let same_tokens = self.by_tokens.get(&(clause, block.fragment.hash)).map_or(&[][..], Vec::as_slice);
        let mut candidates = identical.take(MAX_CANDIDATES).chain(same_tokens.iter().take(MAX_CANDIDATES));
        if candidates.any(|new| self.is_still_collected(block, new) && pair_changed_parts(block, new).is_empty()) {
            return None;
        }
        let same_name = self.added_by_name.get(&(clause, get_short_name(block))).into_iter().flatten();
        let candidates = same_tokens.iter().take(MAX_CANDIDATES).chain(same_name.take(MAX_CANDIDATES)).copied();
        let successor = candidates.min_by_key(|new| (get_path(new) != get_path(block), new.name != block.name));
        let untagged = successor.is_none().then(|| self.find_untagged_block(block, clause)).flatten();
        if let Some(change) = untagged {
            return Some(Mismatch { changes: vec![change], severity: ChangeSeverity::Violation });
        }
        let Some(successor) = successor.or_else(|| self.take_renamed_block(block, clause)) else {
            let before = format_excerpt(&block.fragment, 0..block.fragment.tokens.len());
            let change = Change { before, ..create_change(ChangeKind::Removed, &block.fragment, 0, Side::Base) };
            return Some(Mismatch { changes: vec![change], severity: ChangeSeverity::Violation });
        };
        let mut changes = diff_blocks(block, successor);
        if changes.is_empty() {
            let is_moved = get_path(block) != get_path(successor);
            let [before, after] =
                [block, successor].map(|it| Some(if is_moved { get_path(it) } else { &it.name }.to_owned()));
            changes.push(Change {
                before,
                after,
                ..create_change(ChangeKind::Disabled, &successor.fragment, 0, Side::Head)
            });
            return Some(Mismatch { changes, severity: ChangeSeverity::Violation });
        }
        let severity =
            if has_only_added_data(block, successor) { ChangeSeverity::Notice } else { ChangeSeverity::Violation };
        Some(Mismatch { changes, severity })
    }

    /// Returns `false` if `new` lacks a property of the path or class name of `old` by which runners find tests.
    fn is_still_collected(&self, old: &Block, new: &Block) -> bool {
        let (base, head, old_path, new_path) = (self.base.project, self.head.project, get_path(old), get_path(new));
        let [old_syntax, new_syntax] = [old, new].map(|it| it.location.file.get_outline().syntax.extensions.text);
        let keeps_class_name = !has_class_named_as_file(old) || has_class_named_as_file(new);
        keeps_class_name
            && (old_path == new_path
                || (old_syntax == new_syntax
                    && (is_in_test_directory(new_path) || !is_in_test_directory(old_path))
                    && (old.is_support || head.is_named_as_test(new_path) || !base.is_named_as_test(old_path))
                    && (head.has_only_test_code(new_path) || !base.has_only_test_code(old_path))))
    }

    /// Returns the change for `block` if head has a block of that name that does not cite `clause`.
    fn find_untagged_block(&self, block: &Block, clause: &Name) -> Option<Change> {
        let all_blocks = self.all_head_blocks.get_or_init(|| {
            let list_blocks = |path: &String| {
                let ids = self.head.list_all_blocks(path).into_iter().map(|(id, _)| (id, Citations::new()));
                self.head.create_blocks(path, ids.collect())
            };
            let blocks = self.edited_paths.iter().flat_map(list_blocks);
            blocks.map(|block| ((get_file_name(get_path(&block)).to_owned(), block.name.clone()), block)).collect()
        });
        let new = all_blocks.get(&(get_file_name(get_path(block)).to_owned(), block.name.clone()))?;
        let location = create_change(ChangeKind::Untagged, &new.fragment, 0, Side::Head);
        Some(Change { before: Some(format!("spec:{clause}")), ..location })
    }

    /// Removes and returns the block of `renamed_by_path` that has the highest percentage of its tokens in `block`, if
    /// that exceeds 50.
    fn take_renamed_block(&mut self, block: &'a Block, clause: &'a Name) -> Option<&'a Block> {
        let candidates = self.renamed_by_path.get_mut(&(clause, get_path(block)))?;
        let hashes: FxHashSet<_> = block.fragment.tokens.iter().map(|token| token.hash).collect();
        let count_common = |new: &Block| new.fragment.tokens.iter().filter(|it| hashes.contains(&it.hash)).count();
        let scores = candidates
            .iter()
            .take(MAX_CANDIDATES)
            .map(|new| count_common(new) * 100 / new.fragment.tokens.len().max(1));
        let (index, _) = scores.enumerate().filter(|(_, percent)| *percent > 50).max_by_key(|(_, percent)| *percent)?;
        Some(candidates.remove(index))
    }
}

/// Returns `true` if `old` is a whole data file whose lines are a subsequence of those of `new`.
fn has_only_added_data(old: &Block, new: &Block) -> bool {
    let (old_outline, new_outline) = (old.location.file.get_outline(), new.location.file.get_outline());
    let mut new_lines = new_outline.source.text.lines();
    old_outline.syntax.content != Content::Code
        && old_outline.statements[old.location.id].parent.is_none()
        && old_outline.source.text.lines().all(|line| new_lines.any(|other| other == line))
}
