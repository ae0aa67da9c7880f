//! Substring searches that the front ends use to avoid parsing. False positives are possible; false negatives are not.

use memchr::memmem::{find, find_iter};

/// Returns `true` if `text` contains one of `tokens`. On a whole file it is faster than `str::contains`.
pub fn contains_any(text: &str, tokens: &[&str]) -> bool {
    tokens.iter().any(|token| find(text.as_bytes(), token.as_bytes()).is_some())
}

/// Returns `true` if `text` calls one of `loaders`, such as `require(`, with anything but a string literal.
pub fn has_computed_argument(text: &str, loaders: &[&str]) -> bool {
    let arguments = loaders
        .iter()
        .flat_map(|keyword| find_iter(text.as_bytes(), keyword).map(|offset| &text[offset + keyword.len()..]));
    arguments.map(str::trim_start).any(|rest| {
        let after = rest.strip_prefix(['"', '\'']).and_then(|inner| inner.split_once(['"', '\'']));
        after.is_none_or(|(_, after)| !after.trim_start().starts_with([')', ',']))
    })
}
