//! The lexical rules of Rust, and searches in token sequences.

use crate::syntax::Name;
use crate::syntax::tokens::{BlockSyntax, CommentSyntax, LexerRules, Token, TokenKind, get_token_text};
use crate::trace::NameSet;
use crate::util::text::is_word_character;

pub static LEXER_RULES: LexerRules = LexerRules {
    comments: CommentSyntax::NestedSlash,
    blocks: BlockSyntax::Braces,
    has_triple_quotes: false,
    has_string_prefixes: false,
    has_template_literals: false,
    has_regex_literals: false,
    has_markup_text: false,
    measure_special_token: Some(measure_token),
};

static KEYWORDS: NameSet = NameSet::new(
    "as async await break const continue dyn else enum extern fn for if impl in let loop match mod move mut pub ref
     return static struct trait type unsafe use where while",
);

pub fn is_keyword(text: &str) -> bool {
    KEYWORDS.contains(text)
}

/// Returns `true` if `token` is an identifier or a keyword, as opposed to a number.
pub fn is_name(token: &Token) -> bool {
    token.kind == TokenKind::Identifier && !token.text.starts_with(|first: char| first.is_ascii_digit())
}

/// Returns the identifier `text` without the prefix of a raw identifier.
pub fn to_name(text: &str) -> Name {
    text.trim_start_matches("r#").into()
}

fn measure_word(text: &str) -> usize {
    text.find(|character| !is_word_character(character)).unwrap_or(text.len())
}

fn measure_token(text: &str) -> Option<(TokenKind, usize)> {
    let (string, operator) =
        (|length| Some((TokenKind::String, length)), |length| Some((TokenKind::Punctuation, length)));
    match text.as_bytes() {
        [b'"', ..] => string(measure_quoted(text, 0)),
        [b'b' | b'c', b'"', ..] | [b'b', b'\'', ..] => string(measure_quoted(text, 1)),
        [b'r', b'"' | b'#', ..] => measure_raw_token(text, 1),
        [b'b' | b'c', b'r', b'"' | b'#', ..] => measure_raw_token(text, 2),
        [b'\'', b'\\', ..] => string(measure_quoted(text, 0)),
        [b'\'', ..] if text.chars().nth(2) == Some('\'') => string(measure_quoted(text, 0)),
        // A lifetime or a label.
        [b'\'', ..] => operator(1 + measure_word(&text[1..])),
        [b'0'..=b'9', ..] => {
            let length = measure_word(text);
            let fraction =
                text[length..].strip_prefix('.').filter(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
            Some((TokenKind::Identifier, length + fraction.map_or(0, |digits| 1 + measure_word(digits))))
        }
        [b'.', b'.', b'=' | b'.', ..] => operator(3),
        [b'=' | b'!' | b'<' | b'>' | b'+' | b'-', b'=', ..] | [b'-' | b'=', b'>', ..] => operator(2),
        [first @ (b':' | b'.' | b'&' | b'|'), second, ..] if first == second => operator(2),
        [b'$', ..] => operator(1),
        _ => None,
    }
}

/// Returns the length of the literal whose opening quote is at `quote_offset`.
fn measure_quoted(text: &str, quote_offset: usize) -> usize {
    let (bytes, mut offset) = (text.as_bytes(), quote_offset + 1);
    while let Some(distance) = bytes.get(offset..).and_then(|rest| memchr::memchr2(bytes[quote_offset], b'\\', rest)) {
        if bytes[offset + distance] != b'\\' {
            return offset + distance + 1;
        }
        offset += distance + 2;
    }
    text.len()
}

/// Measures a raw string or a raw identifier whose `#` characters start at `offset`.
fn measure_raw_token(text: &str, offset: usize) -> Option<(TokenKind, usize)> {
    let rest = text[offset..].trim_start_matches('#');
    let start = text.len() - rest.len();
    let Some(content) = rest.strip_prefix('"') else {
        return Some((TokenKind::Identifier, start + measure_word(rest)));
    };
    let terminator = ["\"", &text[offset..start]].concat();
    Some((TokenKind::String, content.find(&terminator).map_or(text.len(), |end| start + 1 + end + terminator.len())))
}

/// What a token sequence holds, which determines the meaning of `<` and `|`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Expression,
    /// Types, patterns or parameters.
    Declaration,
}

/// Returns the index of the first of `terminators` that is outside all brackets, or the number of `tokens`.
pub fn find_terminator(tokens: &[Token], terminators: &[&str], context: Context) -> usize {
    let (mut depth, mut angle_depth, mut is_in_parameters) = (0, 0_usize, false);
    for (index, token) in tokens.iter().enumerate() {
        if depth == 0 {
            if angle_depth == 0 && !is_in_parameters && terminators.contains(&token.text) {
                return index;
            }
            let previous = index.checked_sub(1).map_or("", |it| tokens[it].text);
            let starts_operand = matches!(previous, "" | "::" | "&" | "=" | "move" | "async");
            match token.text {
                "<" if context == Context::Declaration || angle_depth > 0 || starts_operand => angle_depth += 1,
                ">" | ">=" => angle_depth = angle_depth.saturating_sub(1),
                "|" if context == Context::Expression => is_in_parameters = !is_in_parameters && starts_operand,
                _ => {}
            }
        }
        depth += token.nesting_delta();
    }
    tokens.len()
}

/// Splits `tokens` at the commas that are outside all brackets.
pub fn split_list<'s, 'a>(mut tokens: &'s [Token<'a>], context: Context) -> Vec<&'s [Token<'a>]> {
    let mut parts = Vec::new();
    while !tokens.is_empty() {
        let end = find_terminator(tokens, &[","], context);
        parts.push(&tokens[..end]);
        tokens = tokens.get(end + 1..).unwrap_or_default();
    }
    parts
}

/// Returns the index after the `>` that closes the `<` at index `open`.
pub fn skip_angle_brackets(tokens: &[Token], open: usize) -> usize {
    tokens.len().min(open + 2 + find_terminator(&tokens[open + 1..], &[">"], Context::Declaration))
}

/// Returns the segments of the path that starts `tokens`, and the number of its tokens.
pub fn parse_path(tokens: &[Token]) -> (Vec<Name>, usize) {
    let (mut segments, mut length) = (Vec::new(), 0);
    loop {
        let index = length + usize::from(get_token_text(tokens, length) == "::");
        match tokens.get(index).filter(|token| is_name(token) && (length == 0 || index > length)) {
            Some(token) => segments.push(to_name(token.text)),
            None => return (segments, length),
        }
        length = index + 1;
    }
}
