//! Measures the tokens that span several characters. Each function receives the text from the token's start.

use super::{TokenKind, is_name_character, measure_line};
use crate::syntax::outline::rules::{StringExtent, StringSyntax};

/// The maximum length of an interpolation. A longer one is read as string content.
const MAX_INTERPOLATION_BYTES: usize = 500;

impl StringSyntax {
    pub(super) fn is_opened_by(&self, text: &str) -> bool {
        // An apostrophe that opens no character literal belongs to a name or a lifetime.
        let is_character = |rest: &str| rest.starts_with('\\') || rest.chars().nth(1) == Some('\'');
        text.strip_prefix(self.open).is_some_and(|rest| self.extent != StringExtent::Character || is_character(rest))
    }

    /// Returns the kind and length of the string, or `None` if it must end on its line and does not. An unterminated
    /// multiline string extends to the end of `text`.
    pub(super) fn measure(&self, text: &str) -> Option<(TokenKind, usize)> {
        let kind = if self.extent == StringExtent::Dedented { TokenKind::DedentedString } else { TokenKind::String };
        let is_single_line = matches!(self.extent, StringExtent::Character | StringExtent::Line);
        let mut offset = self.open.len();
        while let Some(rest @ [first, ..]) = text.as_bytes().get(offset..) {
            if rest.starts_with(self.close.as_bytes()) {
                return Some((kind, offset + self.close.len()));
            }
            let interpolation = self.interpolation.filter(|open| rest.starts_with(open.as_bytes())).and_then(|open| {
                let window = &rest[open.len() - 1..rest.len().min(MAX_INTERPOLATION_BYTES)];
                Some(open.len() - 1 + measure_delimited(window.split(|byte| *byte == b'\n').next()?)?)
            });
            offset += match (interpolation, first) {
                (Some(length), _) => length,
                (None, b'\\') if self.has_escapes => 2,
                (None, b'\n') if is_single_line => return None,
                _ => 1,
            };
        }
        (!is_single_line).then_some((kind, text.len()))
    }
}

/// Returns the length of `text` up to and including the delimiter that closes its first byte. Brackets nest.
fn measure_delimited(text: &[u8]) -> Option<usize> {
    let open = *text.first()?;
    let close = b"()[]{}<>".chunks(2).find(|pair| pair[0] == open).map_or(open, |pair| pair[1]);
    let (mut depth, mut offset) = (1, 1);
    while depth > 0 {
        match *text.get(offset)? {
            b'\\' => offset += 1,
            byte if byte == close => depth -= 1,
            byte if byte == open => depth += 1,
            _ => {}
        }
        offset += 1;
    }
    Some(offset)
}

/// Measures a literal such as `%w[a b]` or `~r/a/`. An unterminated one extends to the end of `text`.
pub(super) fn measure_sigil(text: &str) -> Option<usize> {
    let prefix_length = 1 + usize::from(text[1..].starts_with(|it: char| it.is_ascii_alphabetic()));
    let rest = &text[prefix_length..];
    rest.starts_with(['(', '[', '{', '/', '|'])
        .then(|| measure_delimited(rest.as_bytes()).map_or(text.len(), |length| prefix_length + length))
}

pub(super) fn measure_regex(text: &str) -> Option<usize> {
    let (mut is_in_class, mut is_escaped) = (false, false);
    for (offset, byte) in text.bytes().enumerate().skip(1).take_while(|(_, byte)| *byte != b'\n') {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'[' | b']' => is_in_class = byte == b'[',
            b'/' if !is_in_class => return Some(offset + 1),
            _ => {}
        }
    }
    None
}

/// Measures a preprocessor directive with its continuation lines, and without a trailing comment.
pub(super) fn measure_directive(text: &str) -> usize {
    let mut newlines = text.match_indices('\n').map(|(offset, _)| offset);
    let directive = &text[..newlines.find(|offset| !text[..*offset].ends_with('\\')).unwrap_or(text.len())];
    directive.find(" //").filter(|offset| !directive[*offset..].contains(['\n', '"'])).unwrap_or(directive.len())
}

/// Measures a block comment from after its opening delimiter. `nested_open` is that delimiter if comments nest.
pub(super) fn measure_comment_body(text: &str, nested_open: Option<&str>, close: &str) -> usize {
    let (mut depth, mut offset) = (1, 0);
    while depth > 0 && offset < text.len() {
        let rest = &text.as_bytes()[offset..];
        if rest.starts_with(close.as_bytes()) {
            (depth, offset) = (depth - 1, offset + close.len());
        } else if let Some(open) = nested_open.filter(|open| rest.starts_with(open.as_bytes())) {
            (depth, offset) = (depth + 1, offset + open.len());
        } else {
            offset += 1;
        }
    }
    offset
}

/// A string whose content starts on the line after its opening marker.
pub(super) struct Heredoc<'a> {
    pub kind: TokenKind,
    terminator: &'a str,
}

impl<'a> Heredoc<'a> {
    /// Parses a marker such as `<<~SQL` or `<<'EOF'`, and returns it with its length.
    pub fn parse(text: &'a str, operator: &str) -> Option<(Self, usize)> {
        let rest = text.strip_prefix(operator)?;
        let keeps_indentation = operator == "<<" && !rest.starts_with('~');
        let rest = rest.strip_prefix(['~', '-']).unwrap_or(rest);
        let (is_spaced, rest) = rest.strip_prefix(' ').map_or((false, rest), |rest| (true, rest));
        let name = rest.strip_prefix(['"', '\'']).unwrap_or(rest);
        let terminator = &name[..name.find(|it| !is_name_character(it)).unwrap_or(name.len())];
        let quote_length = rest.len() - name.len();
        let after = name[terminator.len()..].strip_prefix(&rest[..quote_length])?;
        // `<< name` is a shift or an append, unless the name is a usual terminator such as `EOF` or `END`.
        let is_marker = if is_spaced {
            terminator.starts_with("EO") || terminator.starts_with("END")
        } else {
            terminator.starts_with(|first: char| first.is_uppercase() || (quote_length > 0 && first.is_alphabetic()))
        };
        let kind = if keeps_indentation { TokenKind::String } else { TokenKind::DedentedString };
        is_marker.then_some((Self { kind, terminator }, text.len() - after.len()))
    }

    /// Measures the content and the terminator. Without a terminator, the content extends to the end of `text`.
    pub fn measure_body(&self, text: &str) -> usize {
        let mut offset = 0;
        while offset < text.len() {
            let line = &text[offset..offset + measure_line(&text[offset..])];
            let rest = line.trim_start().strip_prefix(self.terminator);
            if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with([';', ',', ')'])) {
                return offset + line.len() - rest.len();
            }
            offset += line.len() + 1;
        }
        text.len()
    }
}
