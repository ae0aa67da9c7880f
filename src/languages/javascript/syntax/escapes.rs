//! Decodes the escape sequences that are specific to JavaScript.

use crate::syntax::escapes::{EscapeSyntax, parse_hex_digits};

pub const STRING_ESCAPES: EscapeSyntax = EscapeSyntax::Backslash(decode_escape);

fn decode_escape(character: char, after: &str) -> Option<(u32, &str)> {
    if character == 'u' { parse_unicode_escape(after) } else { Some((character as u32, after)) }
}

fn parse_unicode_escape(text: &str) -> Option<(u32, &str)> {
    if let Some(braced) = text.strip_prefix('{') {
        let (code_point, rest) = parse_hex_digits(braced, braced.bytes().take_while(u8::is_ascii_hexdigit).count())?;
        return Some((code_point, rest.strip_prefix('}')?));
    }
    let (high, rest) = parse_hex_digits(text, 4)?;
    match (high, rest.strip_prefix("\\u").and_then(|next| parse_hex_digits(next, 4))) {
        (0xd800..0xdc00, Some((low @ 0xdc00..0xe000, rest))) => {
            Some((0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), rest))
        }
        _ => Some((high, rest)),
    }
}
