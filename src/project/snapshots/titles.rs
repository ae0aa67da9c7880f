//! Patterns for the snapshot keys that a test may have written, used when its exact title is unknown.

use regex_lite::Regex;

use super::{SnapshotOwner, TestNaming};

/// Matches the placeholders that a runner substitutes in the title of a parametrized test.
const PLACEHOLDER: &str = r"%[sdifjopOc#$]|\$[\w#]+(\.\w+)*";

pub struct TitlePattern {
    /// Literal segments, between which any text may occur. Never empty.
    segments: Vec<String>,
    /// The character that starts a hint or parameter ID after the title, if one may follow.
    suffix: Option<char>,
}

impl TitlePattern {
    /// Returns the title pattern of each of `owners` with its index, most specific first.
    pub fn from_owners<'a>(
        owners: impl Iterator<Item = (usize, &'a SnapshotOwner)>,
        naming: TestNaming,
    ) -> Vec<(usize, Self)> {
        let Ok(placeholder) = Regex::new(PLACEHOLDER) else { return Vec::new() };
        let create_pattern = |owner: &SnapshotOwner| {
            if naming == TestNaming::Function {
                return Self { segments: vec![normalize_key(&owner.titles.join("."))], suffix: Some('[') };
            }
            let source_text = normalize_key(&owner.title_templates.join(" ")).replace("%%", "%");
            let segments = if source_text.contains(['%', '$']) {
                placeholder.split(&source_text).map(String::from).collect()
            } else {
                vec![source_text]
            };
            Self { segments, suffix: (!owner.assertions.is_empty()).then_some(' ') }
        };
        let mut patterns: Vec<_> = owners.map(|(index, owner)| (index, create_pattern(owner))).collect();
        patterns.sort_by_cached_key(|(_, pattern)| {
            std::cmp::Reverse(pattern.segments.iter().map(String::len).sum::<usize>())
        });
        patterns
    }

    /// Returns the prefix of every matching key.
    pub fn prefix(&self) -> &str {
        &self.segments[0]
    }

    /// Returns the parts of `key` outside the literal segments, or `None` if `key` does not match.
    pub fn extract_values(&self, key: &str) -> Option<String> {
        let mut rest = key.strip_prefix(self.prefix())?;
        let mut values = String::new();
        let Some((last, middle)) = self.segments[1..].split_last() else {
            return (rest.is_empty() || rest.starts_with(self.suffix?)).then(|| strip_punctuation(rest));
        };
        for segment in middle {
            let (value, after) = rest.split_once(segment)?;
            values.push_str(value);
            rest = after;
        }
        let split_at_hint = || rest.split_once(&format!("{last}{}", self.suffix?));
        let (value, hint) = rest.strip_suffix(last).map(|value| (value, "")).or_else(split_at_hint)?;
        Some(strip_punctuation(&(values + value + hint)))
    }
}

/// Normalizes the separators and line breaks in `name`, which Jest and Vitest write differently.
pub fn normalize_key(name: &str) -> String {
    name.replace(" > ", " ").replace(": ", " ").replace('\n', "\\n")
}

pub fn strip_punctuation(name: &str) -> String {
    name.chars().filter(|&c| c.is_alphanumeric() || matches!(c, '-' | '.')).collect()
}
