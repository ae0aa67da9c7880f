//! Decodes literal tokens.

use crate::syntax::Literal;
use crate::syntax::build::parse_integer;
use crate::syntax::escapes::{EscapeSyntax, unescape};

/// Returns the value of the literal token `text`. The type suffix of a number is dropped.
pub fn parse_literal(text: &str) -> Option<Literal> {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return parse_number(&text.replace('_', ""));
    }
    let Some(quote_offset) = text.find(['"', '\'']) else { return text.parse().ok().map(Literal::Bool) };
    let (prefix, quoted) = text.split_at(quote_offset);
    let quoted = quoted.trim_end_matches('#');
    let content = quoted.get(1..quoted.len() - 1)?;
    let mut value = String::new();
    if prefix.contains('r') {
        unescape(content, EscapeSyntax::Raw, &mut value);
    } else {
        unescape_string(content, &mut value);
    }
    Some(match (prefix.chars().next(), quoted.starts_with('"')) {
        (Some('b'), false) => Literal::Int(u32::from(value.chars().next()?).into()),
        (_, false) => Literal::Other("char", value.into()),
        (Some('b'), true) => Literal::Other("bytes", value.into()),
        (Some('c'), true) => Literal::Other("c string", value.into()),
        _ => Literal::String(value.into()),
    })
}

pub fn parse_string(text: &str) -> Option<String> {
    if let Literal::String(value) = parse_literal(text.trim())? { Some(value.into()) } else { None }
}

fn parse_number(text: &str) -> Option<Literal> {
    let digits = text.split(['u', 'i']).next()?;
    if let Some(integer) = parse_integer(digits) {
        return Some(Literal::Int(integer));
    }
    if digits.starts_with("0x") || digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Literal::Other("bigint", digits.to_lowercase().into()));
    }
    digits.split('f').next()?.parse().ok().map(Literal::Float)
}

/// Decodes `\0` and line continuations, whose meaning differs from that in C, and passes the rest to `unescape`.
fn unescape_string(mut content: &str, out: &mut String) {
    let escapes = EscapeSyntax::Backslash(|character, rest| {
        let (digits, rest) = rest.strip_prefix('{').filter(|_| character == 'u')?.split_once('}')?;
        Some((u32::from_str_radix(&digits.replace('_', ""), 16).ok()?, rest))
    });
    let mut offset = 0;
    while let Some(distance) = content.as_bytes().get(offset..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        let (before, after) = (&content[..offset + distance], &content[offset + distance + 1..]);
        offset += distance + 2;
        if after.starts_with(['0', '\n', '\r']) {
            unescape(before, escapes, out);
            out.extend(after.starts_with('0').then_some('\0'));
            content = after.strip_prefix('0').unwrap_or_else(|| after.trim_start_matches([' ', '\t', '\n', '\r']));
            offset = 0;
        }
    }
    unescape(content, escapes, out);
}
