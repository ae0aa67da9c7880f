//! Reads the `.snap` files of Jest and Vitest, and locates Playwright's snapshots.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::JavaScript;
use crate::project::snapshots::{EntryContent, SnapshotEntry, SnapshotFormat, SnapshotKey, SnapshotOwner, TestNaming};
use crate::syntax::Syntax;
use crate::util::paths::{get_file_name, get_parent, join_child};

pub struct JestSnapshots;

impl SnapshotFormat for JestSnapshots {
    fn get_test_naming(&self) -> TestNaming {
        TestNaming::Title
    }

    fn get_suffix(&self) -> &'static str {
        ".snap"
    }

    fn is_keyed_file(&self, path: &str) -> bool {
        path.strip_suffix(".snap").is_some_and(|owner| JavaScript.is_source_file(owner))
    }

    fn infer_test_path(&self, path: &str) -> Option<String> {
        let playwright_test = get_parent(path).strip_suffix("-snapshots").filter(|it| JavaScript.is_source_file(it));
        playwright_test.map(String::from).or_else(|| {
            let (directory, name) = path.rsplit_once("__snapshots__/")?;
            Some([directory, name.strip_suffix(".snap")?].concat())
        })
    }

    fn get_keyed_path(&self, test_path: &str) -> String {
        join_child(get_parent(test_path), &format!("__snapshots__/{}.snap", get_file_name(test_path)))
    }

    fn parse_entries(&self, text: &str) -> (Vec<SnapshotEntry>, String) {
        parse_jest_snapshots(text)
    }

    fn decode_entry(&self, source_text: &str) -> String {
        unescape_template(source_text).into_owned()
    }

    fn compute_keys(&self, owners: &[SnapshotOwner]) -> Vec<Vec<SnapshotKey>> {
        compute_keys(owners)
    }
}

/// Returns the name and counter of each assertion of `owners`. Tests with the same name share a counter, which inline
/// snapshots also increment.
fn compute_keys(owners: &[SnapshotOwner]) -> Vec<Vec<(String, usize)>> {
    let mut counters: FxHashMap<String, usize> = FxHashMap::default();
    let mut key = |owner: &SnapshotOwner, hint: Option<&String>| {
        let name = owner.titles.iter().chain(hint).map(String::as_str).collect::<Vec<_>>().join(" ");
        let counter = counters.entry(name.clone()).or_default();
        *counter += 1;
        (name, *counter)
    };
    owners.iter().map(|owner| owner.assertions.iter().map(|it| key(owner, it.hint.as_ref())).collect()).collect()
}

/// Returns the entries for the ``exports[`key`] = `value`;`` statements in `text`, and all other code except comments.
fn parse_jest_snapshots(text: &str) -> (Vec<SnapshotEntry>, String) {
    let (mut entries, mut code, mut rest) = (Vec::new(), String::new(), text.trim_start());
    while !rest.is_empty() {
        let parse_statement = || {
            let (key, after) = split_template_literal(rest.strip_prefix("exports[")?)?;
            let (value, after) =
                split_template_literal(after.trim_start().strip_prefix(']')?.trim_start().strip_prefix('=')?)?;
            let (name, counter) = key.rsplit_once(' ')?;
            let end = text.len() - after.len() - 1;
            let padding = usize::from(value.len() > 1 && value.starts_with('\n') && value.ends_with('\n'));
            let content = EntryContent::Range(end - value.len() + padding..end - padding);
            Some((
                SnapshotEntry { name: unescape_template(name).into_owned(), counter: counter.parse().ok()?, content },
                after,
            ))
        };
        let Some((entry, after)) = parse_statement() else {
            // U+2028 and U+2029 also end a JavaScript line comment.
            let (line, after) = rest.split_once(['\n', '\u{2028}', '\u{2029}']).unwrap_or((rest, ""));
            if !line.starts_with("//") {
                code.extend(["\n", line]);
            }
            rest = after.trim_start();
            continue;
        };
        entries.push(entry);
        rest = after.strip_prefix(';').unwrap_or(after).trim_start();
    }
    (entries, code)
}

/// Returns the content of the template literal at the start of `text`, and the remaining text.
/// Returns `None` if it contains an interpolation.
fn split_template_literal(text: &str) -> Option<(&str, &str)> {
    let content = text.trim_start().strip_prefix('`')?;
    let mut escaped = None;
    for offset in memchr::memchr3_iter(b'`', b'\\', b'$', content.as_bytes()) {
        match content.as_bytes()[offset] {
            _ if escaped == Some(offset) => {}
            b'\\' => escaped = Some(offset + 1),
            b'`' => return Some((&content[..offset], &content[offset + 1..])),
            _ if content[offset..].starts_with("${") => return None,
            _ => {}
        }
    }
    None
}

fn unescape_template(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    // An escape that runners never write gets a sentinel character, so that `\n` and `\\n` stay distinct.
    let segments =
        text.split("\\\\").map(|segment| segment.replace("\\`", "`").replace("\\$", "$").replace('\\', "\u{29F5}"));
    segments.collect::<Vec<_>>().join("\\").into()
}
