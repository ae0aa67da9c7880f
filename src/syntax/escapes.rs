//! Decodes the escape sequences of string literals.

use std::fmt::Write;

/// Decodes a language's own escape sequence, given the character after the backslash and the text after that. Returns
/// the code point and the remaining text, or `None` if the backslash is literal.
pub type EscapeDecoder = fn(char, &str) -> Option<(u32, &str)>;

#[derive(Clone, Copy)]
pub enum EscapeSyntax {
    Raw,
    /// The escape sequences of C, and those that the decoder adds.
    Backslash(EscapeDecoder),
}

/// Appends the decoded `source_text` to `out`, with line endings normalized to line feeds.
pub fn unescape(source_text: &str, escapes: EscapeSyntax, out: &mut String) {
    let mut rest = source_text;
    while let Some(offset) = memchr::memchr2(b'\\', b'\r', rest.as_bytes()) {
        out.push_str(&rest[..offset]);
        let after = &rest[offset + 1..];
        rest = if rest.as_bytes()[offset] == b'\r' {
            out.push('\n');
            after.strip_prefix('\n').unwrap_or(after)
        } else if let Some(rest) = decode_escape(after, escapes, out) {
            rest
        } else {
            out.push('\\');
            after
        };
    }
    out.push_str(rest);
}

/// Decodes the escape sequence at the start of `text`, which follows a backslash, into `out`.
/// Returns the remaining text, or `None` if the backslash is literal.
fn decode_escape<'a>(text: &'a str, escapes: EscapeSyntax, out: &mut String) -> Option<&'a str> {
    let EscapeSyntax::Backslash(decode_other) = escapes else { return None };
    let character = text.chars().next()?;
    let after = &text[character.len_utf8()..];
    let (code_point, rest) = match character {
        '\n' => return Some(after),
        '\r' => return Some(after.strip_prefix('\n').unwrap_or(after)),
        'n' => (10, after),
        'r' => (13, after),
        't' => (9, after),
        'b' => (8, after),
        'f' => (12, after),
        'v' => (11, after),
        '0'..='7' => {
            let length = text.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
            (u32::from_str_radix(&text[..length], 8).ok()?, &text[length..])
        }
        'x' => parse_hex_digits(after, 2)?,
        '\\' | '\'' | '"' => (character as u32, after),
        _ => decode_other(character, after)?,
    };
    match char::from_u32(code_point) {
        Some(decoded) => out.push(decoded),
        // A Rust string cannot contain a lone surrogate, but different surrogates must stay distinct.
        None => write!(out, "\u{fffd}{code_point:x}").ok()?,
    }
    Some(rest)
}

/// Parses the first `length` bytes of `text` as a hexadecimal number. Returns it and the remaining text.
pub fn parse_hex_digits(text: &str, length: usize) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at_checked(length)?;
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}
