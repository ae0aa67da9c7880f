//! Computes the line diff of two stored snapshots.

use super::StoredSnapshot;
use crate::finding::{Change, ChangeKind, Side};
use crate::util::diff::{DiffTag, find_edits};

const MAX_SHOWN_LINES: usize = 12;
/// Aligning lines takes quadratic time, and only the first differences are shown.
const MAX_ALIGNED_LINES: usize = 1000;

/// Returns the lines that differ between `before` and `after`, located at the first difference.
pub fn diff_snapshots(before: &StoredSnapshot, after: Option<&StoredSnapshot>) -> Change {
    let describe_binary = |snapshot: &StoredSnapshot| format!("binary content {:08x}", snapshot.digest as u32);
    let texts =
        [Some(before), after].map(|snapshot| snapshot.map(|it| it.text.clone().unwrap_or_else(|| describe_binary(it))));
    let [old, new] = texts.each_ref().map(|text| text.iter().flat_map(|text| text.split('\n')).collect::<Vec<_>>());
    let common_prefix_length = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let [old, new] = [&old, &new]
        .map(|lines| &lines[common_prefix_length..lines.len().min(common_prefix_length + MAX_ALIGNED_LINES)]);
    let edits = find_edits(old, new);
    // Removed and modified lines take priority over inserted lines.
    let first = edits.iter().position(|edit| edit.tag() != DiffTag::Insert).unwrap_or(0);
    let edits = &edits[first..];
    let located_snapshot = after.unwrap_or(before);
    let offset =
        common_prefix_length + edits.first().filter(|_| after.is_some()).map_or(0, |edit| edit.new_range().start);
    let last_line_index = located_snapshot.text.as_ref().map_or(0, |text| text.lines().count().saturating_sub(1));
    Change {
        kind: ChangeKind::Snapshot,
        path: located_snapshot.path.clone(),
        line: located_snapshot.line + offset.min(last_line_index) as u32,
        side: if after.is_some() { Side::Head } else { Side::Base },
        before: format_excerpt(edits.iter().flat_map(|edit| &old[edit.old_range()]).copied().collect()),
        after: format_excerpt(edits.iter().flat_map(|edit| &new[edit.new_range()]).copied().collect()),
        test: None,
        tests: 1,
        consumer: None,
        source_line: None,
        context: Default::default(),
    }
}

fn format_excerpt(mut lines: Vec<&str>) -> Option<String> {
    if lines.len() > MAX_SHOWN_LINES {
        lines.truncate(MAX_SHOWN_LINES);
        lines.push("…");
    }
    let text = lines.join("\n");
    (!lines.is_empty())
        .then(|| if text.trim().is_empty() { "(a blank line)".into() } else { text.trim_matches('\n').to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_differing_lines_are_shown() {
        let snapshot = |text: &str| StoredSnapshot { path: "a".into(), line: 10, text: Some(text.into()), digest: 0 };
        let change = diff_snapshots(&snapshot("a\nb\nc\nd\n"), Some(&snapshot("a\nnew\nb\nC\nd\n")));
        assert_eq!((change.line, change.before.as_deref(), change.after.as_deref()), (13, Some("c"), Some("C")));
    }
}
