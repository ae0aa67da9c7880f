//! Decodes the escape sequences that are specific to Python.

use crate::syntax::escapes::{EscapeSyntax, parse_hex_digits};

/// Returns the escape syntax of a string literal that has `prefix`.
pub fn get_escape_syntax(prefix: &str) -> EscapeSyntax {
    match (prefix.contains(['r', 'R']), prefix.contains(['b', 'B'])) {
        (true, _) => EscapeSyntax::Raw,
        (false, true) => EscapeSyntax::Backslash(decode_bytes_escape),
        (false, false) => EscapeSyntax::Backslash(decode_string_escape),
    }
}

fn decode_bytes_escape(character: char, after: &str) -> Option<(u32, &str)> {
    (character == 'a').then_some((7, after))
}

fn decode_string_escape(character: char, after: &str) -> Option<(u32, &str)> {
    match character {
        'U' => parse_hex_digits(after, 8),
        'u' => parse_hex_digits(after, 4),
        'N' => parse_named_escape(after),
        _ => decode_bytes_escape(character, after),
    }
}

/// Upper bound on the length of a Unicode character name.
const MAX_CHARACTER_NAME_BYTES: usize = 100;

fn parse_named_escape(text: &str) -> Option<(u32, &str)> {
    let content = text.strip_prefix('{')?;
    let end = content.bytes().take(MAX_CHARACTER_NAME_BYTES).position(|byte| byte == b'}')?;
    Some((unicode_names2::character(&content[..end])?.into(), &content[end + 1..]))
}
