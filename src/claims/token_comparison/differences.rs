//! Describes how a block and its context differ between base and head.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::blocks::Block;
use super::context::{Constraint, ContextPart};
use super::fragments::Fragment;
use crate::finding::{Change, ChangeKind, Side};
use crate::util::diff;

/// Aligning tokens takes quadratic time, and only the first differences are shown.
const MAX_ALIGNED_TOKENS: usize = 1000;
const MAX_CHANGES_PER_FRAGMENT: usize = 5;
const MAX_SHOWN_LINES: usize = 4;
/// The number of bytes of a line that are shown on each side of an edit.
const MAX_CONTEXT_BYTES: usize = 80;
const MAX_SHOWN_CHARACTERS: usize = 400;

/// The base and head versions of a fragment. One of them may be missing.
type FragmentPair<'a> = (Option<&'a Fragment>, Option<&'a Fragment>);

/// Returns the changes between the blocks `before` and `after`, each located at its edit.
pub fn diff_blocks(before: &Block, after: &Block) -> Vec<Change> {
    let own_fragments = (Some(&*before.fragment), Some(&*after.fragment));
    let pairs = std::iter::once(own_fragments).chain(pair_changed_parts(before, after));
    pairs.flat_map(diff_fragments).collect()
}

/// Returns the parts of the contexts that violate their constraints.
pub fn pair_changed_parts<'a>(before: &'a Block, after: &'a Block) -> Vec<FragmentPair<'a>> {
    // A support block has no context to compare. A test that became one is reported as removed.
    if before.is_support || after.is_support {
        let has_lost_role = after.is_support && !before.is_support;
        return Vec::from_iter(has_lost_role.then_some((Some(&*before.fragment), None)));
    }
    let subtract_parts = |parts: &'a [ContextPart], others: &[ContextPart]| {
        let mut hashes: FxHashSet<_> = others.iter().map(|part| part.fragment.hash).collect();
        Vec::from_iter(parts.iter().filter(|part| hashes.insert(part.fragment.hash)))
    };
    let (removed, mut added) =
        (subtract_parts(&before.context, &after.context), subtract_parts(&after.context, &before.context));
    let mut pairs = Vec::new();
    for old in removed.into_iter().filter(|part| part.constraint != Constraint::MayBeRemoved) {
        let new = added.iter().position(|new| new.key == old.key).map(|index| added.remove(index));
        if new.is_some() || old.constraint != Constraint::NotEdited {
            pairs.push((Some(&*old.fragment), new.map(|new| &*new.fragment)));
        }
    }
    added.retain(|part| !matches!(part.constraint, Constraint::MayBeAdded | Constraint::NotEdited));
    pairs.extend(added.into_iter().map(|new| (None, Some(&*new.fragment))));
    if pairs.is_empty() {
        let iter_ordered = |block: &'a Block| {
            let ordered = block.context.iter().filter(|part| part.constraint == Constraint::Ordered);
            ordered.map(|part| Some(&*part.fragment)).chain([None])
        };
        let mut positions = iter_ordered(before).zip(iter_ordered(after));
        pairs.extend(positions.find(|(old, new)| old.map(|it| it.hash) != new.map(|it| it.hash)));
    }
    pairs
}

/// Creates a change that is located at `fragment.tokens[position]`, or at the last token if that is out of range.
pub fn create_change(kind: ChangeKind, fragment: &Fragment, position: usize, side: Side) -> Change {
    let (source, outline) = (&fragment.file.source, fragment.file.get_outline());
    let token = fragment.tokens.get(position).or(fragment.tokens.last());
    let line = source.get_line_number(token.map_or(0, |token| outline.tokens[token.index].start));
    Change {
        kind,
        path: source.path.clone(),
        line,
        side,
        before: None,
        after: None,
        test: None,
        tests: 1,
        consumer: None,
        source_line: None,
        context: Default::default(),
    }
}

fn diff_fragments(pair: FragmentPair) -> Vec<Change> {
    let format_whole = |fragment: &Fragment| format_excerpt(fragment, 0..fragment.tokens.len());
    let (old, new) = match pair {
        (Some(old), Some(new)) => (old, new),
        (Some(old), None) => {
            return vec![Change { before: format_whole(old), ..create_change(ChangeKind::Lines, old, 0, Side::Base) }];
        }
        (None, new) => {
            let to_change =
                |new| Change { after: format_whole(new), ..create_change(ChangeKind::Lines, new, 0, Side::Head) };
            return Vec::from_iter(new.map(to_change));
        }
    };
    let to_change = |(old_range, new_range): (Range<usize>, Range<usize>)| {
        let is_line_removal = new_range.is_empty() && covers_whole_lines(old, &old_range);
        let is_line_insertion = old_range.is_empty() && covers_whole_lines(new, &new_range);
        let location = if is_line_removal {
            create_change(ChangeKind::Lines, old, old_range.start, Side::Base)
        } else {
            create_change(ChangeKind::Lines, new, new_range.start, Side::Head)
        };
        Change {
            before: format_excerpt(old, old_range).filter(|_| !is_line_insertion),
            after: format_excerpt(new, new_range).filter(|_| !is_line_removal),
            ..location
        }
    };
    find_edits(old, new).into_iter().take(MAX_CHANGES_PER_FRAGMENT).map(to_change).collect()
}

/// Returns the positions of the differing tokens in `old` and `new`. Edits on one line are merged.
fn find_edits(old: &Fragment, new: &Fragment) -> Vec<(Range<usize>, Range<usize>)> {
    let [old_hashes, new_hashes] = [old, new].map(|it| Vec::from_iter(it.tokens.iter().map(|token| token.hash)));
    let common_prefix_length = old_hashes.iter().zip(&new_hashes).take_while(|(old, new)| old == new).count();
    let [old_window, new_window] = [&old_hashes, &new_hashes]
        .map(|it| &it[common_prefix_length..it.len().min(common_prefix_length + MAX_ALIGNED_TOKENS)]);
    let is_truncated = old_hashes.len().max(new_hashes.len()) > common_prefix_length + MAX_ALIGNED_TOKENS;
    let mut edits: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    for operation in diff::find_edits(old_window, new_window) {
        if is_truncated && !edits.is_empty() {
            continue;
        }
        let [mut old_range, mut new_range] = [operation.old_range(), operation.new_range()]
            .map(|it| it.start + common_prefix_length..it.end + common_prefix_length);
        // An inserted or removed line may share its first tokens with the next line, so shift the edit to a line start.
        let (fragment, range) = if old_range.is_empty() { (new, new_range.clone()) } else { (old, old_range.clone()) };
        let can_shift =
            |shift: &usize| fragment.tokens[range.start - shift].hash == fragment.tokens[range.end - shift].hash;
        let shifts = (1..=old_range.start.min(new_range.start)).take_while(can_shift);
        let mut shifts = std::iter::once(0).chain(shifts).filter(|_| old_range.is_empty() || new_range.is_empty());
        if let Some(shift) = shifts.find(|shift| starts_line(fragment, range.start - shift)) {
            [old_range, new_range] = [old_range, new_range].map(|it| it.start - shift..it.end - shift);
        }
        match edits.last_mut() {
            Some((last_old, last_new)) if (last_new.end..=new_range.start).all(|it| !starts_line(new, it)) => {
                (last_old.end, last_new.end) = (old_range.end.max(last_old.end), new_range.end.max(last_new.end));
            }
            _ => edits.push((old_range, new_range)),
        }
    }
    edits
}

fn starts_line(fragment: &Fragment, position: usize) -> bool {
    fragment.tokens.get(position).is_none_or(|token| fragment.file.get_outline().tokens[token.index].starts_line)
}

fn covers_whole_lines(fragment: &Fragment, positions: &Range<usize>) -> bool {
    starts_line(fragment, positions.start) && starts_line(fragment, positions.end)
}

/// Returns the first source lines that contain the tokens at `positions`, without indentation.
pub fn format_excerpt(fragment: &Fragment, positions: Range<usize>) -> Option<String> {
    let (outline, text) = (fragment.file.get_outline(), &fragment.file.source.text);
    let get_token =
        |position: usize| Some(outline.tokens[fragment.tokens.get(position).or(fragment.tokens.last())?.index]);
    let is_at_line_end = positions.is_empty() && positions.start > 0 && starts_line(fragment, positions.start);
    let first = positions.start - usize::from(is_at_line_end);
    let (start, end) = (get_token(first)?.start, get_token(positions.end.max(first + 1) - 1)?.end);
    let before = &text[text.floor_char_boundary(start.saturating_sub(MAX_CONTEXT_BYTES))..start];
    let after = &text[end..text.floor_char_boundary(end + MAX_CONTEXT_BYTES)];
    let excerpt = &text[start - before.rsplit('\n').next()?.len()..end + after.split('\n').next()?.len()];
    if excerpt.contains('\0') {
        return Some(format!("binary content {:08x}", fragment.hash as u32));
    }
    let mut lines = excerpt.lines().map(str::trim).filter(|line| !line.is_empty());
    let shown = Vec::from_iter(lines.by_ref().take(MAX_SHOWN_LINES)).join("\n");
    let is_truncated = lines.next().is_some() || shown.chars().count() > MAX_SHOWN_CHARACTERS;
    Some(shown.chars().take(MAX_SHOWN_CHARACTERS).chain(is_truncated.then_some('…')).collect())
}
