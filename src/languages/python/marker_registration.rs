//! Registers the `spec` marker in pytest's configuration, and preserves every other byte of the file.

use toml::de::{DeTable, DeValue};

use super::runner_config::CONFIG_FILES;
use crate::project::ConfigEdit;

const MARKER: &str = "spec(*ids): the clauses that the test cites";

/// Returns the edit of the first configuration file that `read_file` finds, unless it already registers the marker.
/// Without a configuration, pytest accepts unknown markers.
pub fn register_marker(read_file: &dyn Fn(&str) -> Option<String>) -> Option<ConfigEdit> {
    CONFIG_FILES.iter().find_map(|&(path, keys)| {
        let text = read_file(path)?;
        let insertion = if path.ends_with(".toml") {
            find_toml_insertion(&text, keys)?
        } else {
            find_ini_insertion(&text, &keys.join("."))?
        };
        Some(insertion.map(|(offset, text)| ConfigEdit { path, offset, text }))
    })?
}

/// The byte offset and the text to insert there, or `None` if no edit is needed or possible.
type Insertion = Option<(usize, String)>;

/// Returns `None` if `text` has no table at `keys`.
fn find_toml_insertion(text: &str, keys: &[&str]) -> Option<Insertion> {
    let document = DeTable::parse(text).ok()?;
    let (mut table, mut span) = (document.get_ref(), 0..0);
    for key in keys {
        let value = table.get(*key)?;
        (table, span) = (value.get_ref().as_table()?, value.span());
    }
    let Some(markers) = table.get("markers") else {
        // A dotted key or an inline table has no header to insert below.
        let line_end = text[span.start..].find('\n').map_or(text.len(), |length| span.start + length);
        return Some(text[span].starts_with('[').then(|| (line_end, format!("\nmarkers = [{MARKER:?}]"))));
    };
    let DeValue::Array(items) = markers.get_ref() else { return Some(None) };
    if items.iter().filter_map(|item| item.get_ref().as_str()).any(is_spec_marker) {
        return Some(None);
    }
    let Some(first) = items.first().map(|item| item.span().start) else {
        return Some(Some((markers.span().start + 1, format!("{MARKER:?}"))));
    };
    let indentation = text[..first].rsplit('\n').next().filter(|before| before.trim().is_empty());
    let separator = indentation.map_or(" ".into(), |indentation| format!("\n{indentation}"));
    Some(Some((first, format!("{MARKER:?},{separator}"))))
}

/// Returns `None` if `text` has no `section`.
fn find_ini_insertion(text: &str, section: &str) -> Option<Insertion> {
    let mut lines = text.split('\n').scan(0, |start, line| {
        let end = *start + line.len();
        *start = end + 1;
        Some((line, end))
    });
    let (_, header_end) = lines.find(|(line, _)| line.starts_with(&format!("[{section}]")))?;
    let mut lines = lines.take_while(|(line, _)| !line.starts_with('['));
    let option =
        lines.find_map(|(line, end)| Some((line.strip_prefix("markers")?.trim_start().strip_prefix(['=', ':'])?, end)));
    let Some((first_value, option_end)) = option else {
        return Some(Some((header_end, format!("\nmarkers =\n    {MARKER}"))));
    };
    let is_continuation = |line: &&str| line.is_empty() || line.starts_with([' ', '\t', '#', ';']);
    let mut values = lines.map(|(line, _)| line).take_while(is_continuation).chain([first_value]);
    Some((!values.any(is_spec_marker)).then(|| (option_end, format!("\n    {MARKER}"))))
}

fn is_spec_marker(declaration: &str) -> bool {
    declaration.split([':', '(']).next().is_some_and(|name| name.trim() == "spec")
}
