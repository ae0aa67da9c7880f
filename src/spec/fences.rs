//! Recognizes waiver and example blocks, by their fence or, if that is wrong, by their content.

use crate::util::text;
use crate::util::yaml::{self, Value};

/// A waiver has `clause` and at least two of these keys.
const WAIVER_KEYS: [&str; 5] = ["reason", "owner", "pr", "expires", "settled"];
const EXAMPLE_KEYS: [&str; 9] = ["call", "run", "args", "now", "scrub", "select", "timeout", "raises", "clause"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FenceKind {
    Waiver,
    Example,
}

impl FenceKind {
    /// Returns the info string of a correct fence.
    pub fn get_info(self) -> &'static str {
        match self {
            Self::Waiver => "spec-waiver",
            Self::Example => "spec-example",
        }
    }

    /// Parses the first word of a fence's `info` string. Accepts variants such as `spec_waiver` and `Spec Examples`.
    pub(super) fn from_info(info: &str) -> Option<Self> {
        let info = info.to_lowercase().replacen("spec ", "spec", 1);
        let word = info.split_whitespace().next()?.trim_end_matches('s');
        match word.replace(|c: char| !c.is_alphanumeric(), "").as_str() {
            "specwaiver" => Some(Self::Waiver),
            "specexample" => Some(Self::Example),
            _ => None,
        }
    }

    /// Returns the kind of block that the whole of `content` parses as.
    pub(super) fn from_content(content: &str) -> Option<Self> {
        let (before_colon, _) = content.split_once(':')?;
        let is_mapping = content.trim_start().starts_with(['{', '#']) || !before_colon.trim().contains(' ');
        // A fast check that avoids parsing. `lause` matches both `clause` and `Clause`.
        if !is_mapping || !["lause", "call", "run"].iter().any(|key| content.contains(key)) {
            return None;
        }
        let fields = parse_top_level_fields(&text::dedent(content))?;
        let get_value = |name: &str| fields.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        if get_value("clause").is_some() && WAIVER_KEYS.iter().filter_map(|key| get_value(key)).count() >= 2 {
            return Some(Self::Waiver);
        }
        let is_target = |target: &String| target.contains(['.', '#']) && !target.contains(' ');
        let has_target =
            get_value("call").is_some_and(is_target) || get_value("run").is_some_and(|it| it.starts_with('['));
        (has_target && fields.iter().all(|(key, _)| EXAMPLE_KEYS.contains(&key.as_str()))).then_some(Self::Example)
    }
}

/// Returns the lowercase keys of the mapping in `content` with their values. A list's value is `[`.
fn parse_top_level_fields(content: &str) -> Option<Vec<(String, String)>> {
    if let Ok(node) = yaml::parse_with_alias_budget(content, 4 * content.len()) {
        let Value::Map(pairs) = node.value else { return None };
        let fields = pairs.iter().map(|(key, value)| {
            let string = if matches!(value.value, Value::List(_)) { "[" } else { value.as_text().unwrap_or_default() };
            Some((key.as_text()?.to_lowercase(), string.to_owned()))
        });
        return fields.collect();
    }
    // A syntax error, such as an unquoted `@owner`, must not turn the block into an edit of its clause.
    let lines = content.lines().filter(|line| !line.is_empty() && !line.starts_with([' ', '\t', '#', '-']));
    let parse_line = |line: &str| {
        let (key, value) = line.split_once(':').filter(|(key, _)| key.chars().all(text::is_word_character))?;
        Some((key.to_lowercase(), value.trim().to_owned()))
    };
    lines.map(parse_line).collect()
}

fn is_fence_line(line: &str) -> bool {
    ["~~~", "```"].iter().any(|fence| line.trim_start().starts_with(fence))
}

/// Removes the first and last lines of `block` if they are fences.
pub(super) fn strip_fence(block: &str) -> &str {
    let Some((_, rest)) = block.split_once('\n').filter(|(first, _)| is_fence_line(first)) else { return block };
    rest.trim_end().rsplit_once('\n').filter(|(_, last)| is_fence_line(last)).map_or(rest, |(content, _)| content)
}

/// Finds a waiver or example that was parsed as the end of `paragraph`, because its fence is missing or indented.
/// Returns its offset and kind.
pub(super) fn find_misplaced_suffix(paragraph: &str) -> Option<(usize, FenceKind)> {
    if !paragraph.contains('\n') {
        return None;
    }
    let mut line_starts = std::iter::once(0).chain(paragraph.match_indices('\n').map(|(newline, _)| newline + 1));
    let offset = line_starts.find(|&start| is_fence_line(&paragraph[start..])).unwrap_or(0);
    Some((offset, FenceKind::from_content(strip_fence(&paragraph[offset..]))?))
}
