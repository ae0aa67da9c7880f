//! Makes every reported change point at an edited line, quotes that line, and makes its two values differ. A difference
//! between claims may surface in unedited code, such as a loop header whose body gained a `break`.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::matching::format_excerpt;
use super::{ClauseChanges, Comparison};
use crate::finding::{Change, ChangeKind, Side};
use crate::git::Diff;
use crate::project::Project;
use crate::syntax::Source;
use crate::util::diff::find_edits;
use crate::util::paths::get_stem;
use crate::util::text::{is_comment_or_blank, mark_code_lines, split_words};

/// Orders edited lines as the location of a change, best first: by `rank_file`, by a cost that grows with distance and
/// shrinks with shared words, and by whether the line is on the other side.
type LineRank = (u8, usize, bool);

/// A file with more edited lines than this is not aligned, and all its lines count as edited.
const MAX_ALIGNED_LINES: usize = 5000;
/// The maximum number of files searched for the cause of a change in an unedited file.
const MAX_SEARCHED_FILES: usize = 200;
/// The maximum number of changes that are moved. Reports show far fewer.
const MAX_MOVED_CHANGES: usize = 500;
/// The maximum number of changes whose line is quoted.
const MAX_QUOTED_CHANGES: usize = 500;

/// A hunk with more removed or added lines of code is not shown as a whole.
const MAX_SHOWN_HUNK_LINES: usize = 8;

struct EditedLine {
    side: Side,
    /// The zero-based line number.
    index: usize,
    /// The line ranges of its hunk on base and on head.
    hunk: [Range<usize>; 2],
    words: FxHashSet<String>,
}

/// The nonblank lines that the diff removes from or adds to one file, or `None` if they are too many to align.
type FileEdits = Option<Arc<[EditedLine]>>;

struct ChangeAnchor<'a> {
    projects: [&'a Project; 2],
    diff: &'a Diff,
    file_edits: FxHashMap<String, FileEdits>,
}

fn list_edited_lines(sources: [Option<Arc<Source>>; 2]) -> FileEdits {
    let lines = sources.each_ref().map(|source| Vec::from_iter(source.iter().flat_map(|it| it.text.lines())));
    let [old, new] = lines.each_ref().map(|lines| FxHashSet::from_iter(lines.iter()));
    if old.symmetric_difference(&new).count() > MAX_ALIGNED_LINES {
        return None;
    }
    let code_marks = lines.each_ref().map(|lines| mark_code_lines(lines.iter().copied()));
    let mut edited_lines = Vec::new();
    for edit in find_edits(&lines[0], &lines[1]) {
        let hunk = [edit.old_range(), edit.new_range()];
        for side in [Side::Base, Side::Head] {
            let texts = hunk[side as usize].clone().map(|index| (index, lines[side as usize][index]));
            edited_lines.extend(texts.filter(|(_, text)| !text.trim().is_empty()).map(|(index, text)| EditedLine {
                side,
                index,
                hunk: hunk.clone(),
                words: split_words(text).filter(|_| code_marks[side as usize][index]).map(String::from).collect(),
            }));
        }
    }
    Some(edited_lines.into())
}

impl ChangeAnchor<'_> {
    fn get_file_edits(&mut self, path: &str) -> FileEdits {
        let load_sources = || self.projects.map(|it| it.is_file(path).then(|| it.load_source(path)).flatten());
        self.file_edits.entry(path.to_owned()).or_insert_with(|| list_edited_lines(load_sources())).clone()
    }

    fn is_on_edited_line(&mut self, change: &Change) -> bool {
        let Some(changed) = self.diff.get(&change.path) else { return false };
        let hunk_contains_change =
            |line: &EditedLine| line.hunk[change.side as usize].contains(&(change.line as usize).saturating_sub(1));
        changed.base.and(changed.head).is_none()
            || self
                .get_file_edits(&change.path)
                .is_none_or(|lines| lines.is_empty() || lines.iter().any(hunk_contains_change))
    }

    /// Moves `change` to the edited line that most likely causes it: one that is near, and shares words with it.
    fn move_to_edited_line(&mut self, change: &mut Change) {
        let source = self.projects[change.side as usize].load_source(&change.path);
        let index = (change.line as usize).saturating_sub(1);
        let own_line = source.as_ref().and_then(|it| it.text.lines().nth(index));
        let texts = [change.before.as_deref(), change.after.as_deref(), own_line, Some(get_stem(&change.path))];
        let words: FxHashSet<_> = texts.into_iter().flatten().flat_map(split_words).map(String::from).collect();
        let paths: Vec<_> = match self.diff.get(&change.path) {
            Some(changed) => vec![&changed.path],
            None => {
                let mut paths = Vec::from_iter(self.diff.paths.iter().map(|it| &it.path));
                paths.sort_by_cached_key(|path| self.rank_file(path));
                paths.into_iter().take(MAX_SEARCHED_FILES).collect()
            }
        };
        let mut best: Option<(LineRank, &String, Side, usize)> = None;
        for path in paths {
            let file_rank = self.rank_file(path);
            for line in self.get_file_edits(path).iter().flat_map(|lines| lines.iter()) {
                let hunk = &line.hunk[change.side as usize];
                let distance =
                    if *path == change.path { hunk.start.abs_diff(index).min(hunk.end.abs_diff(index)) } else { 0 };
                let shared_count = line.words.iter().filter(|word| words.contains(*word)).count().min(3);
                let cost = 100 * (distance + 2) / (1 + shared_count).pow(2) * if line.words.is_empty() { 8 } else { 1 };
                let rank = (file_rank, cost, line.side != change.side);
                if best.is_none_or(|(best_rank, ..)| rank < best_rank) {
                    best = Some((rank, path, line.side, line.index));
                }
            }
        }
        if let Some((_, path, side, index)) = best {
            (change.path, change.side, change.line) = (path.clone(), side, index as u32 + 1);
        }
    }

    /// Replaces the values of `change` with the lines of code that its hunk removes and adds, or with its own statement if
    /// they are too many. Returns `None` if that line is not edited code.
    fn show_hunk(&mut self, change: &mut Change) -> Option<()> {
        let (own, index) = (change.side as usize, (change.line as usize).checked_sub(1)?);
        let edits = self.get_file_edits(&change.path)?;
        let hunk = &edits.iter().find(|line| line.hunk[own].contains(&index))?.hunk;
        let sources = self.projects.map(|it| it.is_file(&change.path).then(|| it.load_source(&change.path)).flatten());
        let lines = [0, 1].map(|side| {
            let lines = sources[side].iter().flat_map(|it| it.text.lines().map(str::trim).enumerate());
            Vec::from_iter(lines.take(hunk[side].end).skip(hunk[side].start).filter(|it| !is_comment_or_blank(it.1)))
        });
        // A line that was only indented is on both sides.
        let mut shown = [0, 1].map(|side| {
            let other_texts = FxHashSet::from_iter(lines[1 - side].iter().map(|it| it.1));
            Vec::from_iter(lines[side].iter().filter(|it| !other_texts.contains(it.1)))
        });
        if shown.iter().any(|it| it.len() > MAX_SHOWN_HUNK_LINES) {
            shown[1 - own].clear();
            shown[own].retain(|it| (index..index + MAX_SHOWN_HUNK_LINES).contains(&it.0));
            let last_index = shown[own].iter().position(|it| it.1.ends_with([';', ':', '}']));
            shown[own].truncate(last_index.map_or(1, |it| it + 1));
        }
        let side = if shown[1].is_empty() { Side::Base } else { Side::Head };
        (change.side, change.line) = (side, shown[side as usize].first()?.0 as u32 + 1);
        [change.before, change.after] =
            shown.map(|lines| (!lines.is_empty()).then(|| Vec::from_iter(lines.iter().map(|it| it.1)).join("\n")));
        Some(())
    }

    /// Returns the source line of `change`, if it has a word that `change.before` and `change.after` lack.
    fn find_source_line(&self, change: &Change) -> Option<String> {
        let values = [&change.before, &change.after].map(|it| it.as_deref().unwrap_or_default());
        let is_self_explanatory =
            matches!(change.kind, ChangeKind::Snapshot | ChangeKind::Lines | ChangeKind::Untagged);
        if is_self_explanatory || values.iter().any(|it| it.contains('\n')) {
            return None;
        }
        let source = self.projects[change.side as usize].load_source(&change.path)?;
        let line = source.text.lines().nth((change.line as usize).checked_sub(1)?)?;
        let shown_words: FxHashSet<_> = values.into_iter().flat_map(split_words).chain(["await", "with"]).collect();
        split_words(line).any(|word| !shown_words.contains(word)).then(|| format_excerpt(line))
    }

    /// Ranks the file at `path` by how likely its edit changes a claim, most likely first.
    fn rank_file(&self, path: &str) -> u8 {
        u8::from(self.projects[1].is_production_code(path)) + 2 * u8::from(path.ends_with(".md"))
    }
}

/// Removes each of `changes` that shows the same as an earlier one, and keeps the greater number of tests.
fn merge_duplicates(changes: &mut Vec<Change>) {
    let mut unique = IndexMap::<_, Change, FxBuildHasher>::default();
    for change in changes.drain(..) {
        let kind = Some(change.kind).filter(|it| !matches!(it, ChangeKind::Input | ChangeKind::Step));
        // A change that disables a test stays as it is, because test results may excuse it.
        let ordinal = (change.kind == ChangeKind::Disabled).then_some(unique.len());
        let Change { path, line, side, before, after, .. } = change.clone();
        let key = (path, line, side, kind, ordinal, before, after);
        let tests = change.tests;
        unique.entry(key).and_modify(|first| first.tests = first.tests.max(tests)).or_insert(change);
    }
    changes.extend(unique.into_values());
}

/// Moves each change of `comparison` that is on an unedited line. Shows the edited lines for each that has no values, or
/// whose values read the same.
pub fn anchor_changes(comparison: &mut Comparison, projects: [&Project; 2], diff: &Diff) {
    let mut anchor = ChangeAnchor { projects, diff, file_edits: FxHashMap::default() };
    let mut moved_count = 0;
    let changes = comparison.clauses.values_mut().flat_map(|ClauseChanges { changed, refactored, verifiable }| {
        // Each verifiable change must stay equal to its copy in `changed`.
        changed.iter_mut().chain(verifiable.iter_mut().map(|(change, _)| change)).chain(refactored)
    });
    for (index, change) in changes.enumerate() {
        if moved_count < MAX_MOVED_CHANGES && !anchor.is_on_edited_line(change) {
            anchor.move_to_edited_line(change);
            moved_count += 1;
        }
        if index < MAX_QUOTED_CHANGES {
            if change.before == change.after {
                anchor.show_hunk(change);
            }
            change.source_line = anchor.find_source_line(change);
            let is_outside_test_file = change.context.claim.as_ref().is_some_and(|it| it.base_test.path != change.path);
            change.context.is_in_production_code =
                is_outside_test_file && projects[change.side as usize].is_production_code(&change.path);
        }
        if change.before == change.after {
            let text = change.after.take().unwrap_or_default();
            change.after =
                Some(format!("{text} (the same text now runs with other objects or steps)").trim_start().into());
        }
    }
    comparison.clauses.values_mut().for_each(|it| merge_duplicates(&mut it.changed));
}
