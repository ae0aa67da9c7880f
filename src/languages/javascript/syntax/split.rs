//! Splits tokens into statements and blocks heuristically. An incorrect split only makes more code opaque.

use std::ops::Range;

use crate::syntax::tokens::{Token, TokenKind, find_closing_bracket, get_token_text};

/// Prevents unmatched closing brackets from causing quadratic time.
const MAX_LOOKBEHIND_TOKENS: usize = 512;

/// Returns the index of the bracket that opens the one at index `close`.
pub fn find_opening_bracket(tokens: &[Token], close: usize) -> Option<usize> {
    let mut depth = 0;
    (0..=close).rev().take(MAX_LOOKBEHIND_TOKENS).find(|&index| {
        depth += tokens[index].nesting_delta();
        depth >= 0
    })
}

/// Returns the token before the parentheses that end at index `close`.
fn get_keyword_before_parentheses<'a>(tokens: &[Token<'a>], close: usize) -> &'a str {
    find_opening_bracket(tokens, close).map_or("", |open| get_token_text(tokens, open.wrapping_sub(1)))
}

fn ends_statement(tokens: &[Token], index: usize) -> bool {
    const INFIX_KEYWORDS: [&str; 8] = ["in", "of", "instanceof", "as", "satisfies", "extends", "implements", "from"];
    let (token, Some(next)) = (&tokens[index], tokens.get(index + 1)) else { return true };
    if matches!(next.text, "else" | "catch" | "finally") {
        return false;
    }
    let can_end = match token.text {
        ";" => return true,
        ")" => !matches!(get_keyword_before_parentheses(tokens, index), "if" | "for" | "while"),
        "]" | "}" | "!" => true,
        "+" | "-" => get_token_text(tokens, index.wrapping_sub(1)) == token.text,
        ">" => get_token_text(tokens, index.wrapping_sub(1)) != "=",
        "else" | "do" | "const" | "let" | "var" | "new" | "await" | "export" | "default" => false,
        word => token.kind != TokenKind::Punctuation && !INFIX_KEYWORDS.contains(&word),
    };
    can_end && next.indent.is_some() && next.kind == TokenKind::Identifier && !INFIX_KEYWORDS.contains(&next.text)
}

pub fn split_statements<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut statements = Vec::new();
    let (mut start, mut depth, mut tag_depth) = (0, 0, 0);
    for (index, token) in tokens.iter().enumerate() {
        depth = (depth + token.nesting_delta()).max(0);
        if depth == 0 {
            tag_depth = (tag_depth + get_tag_nesting_delta(tokens, index, tag_depth > 0)).max(0);
        }
        if index + 1 == tokens.len() || (depth == 0 && tag_depth == 0 && ends_statement(tokens, index)) {
            statements.push(&tokens[start..=index]);
            start = index + 1;
        }
    }
    statements
}

/// Returns the change in JSX tag depth at `index`. Line breaks in unparenthesized JSX do not end a statement.
fn get_tag_nesting_delta(tokens: &[Token], index: usize, in_tag: bool) -> isize {
    match (get_token_text(tokens, index.wrapping_sub(1)), tokens[index].text, get_token_text(tokens, index + 1)) {
        (_, "<", "/") | (_, "/", ">") => -1,
        (before, "<", _) if in_tag || before == "return" => 1,
        _ => 0,
    }
}

/// Returns the token ranges inside the outermost braces that contain statements.
pub fn find_blocks(tokens: &[Token]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut index = 1;
    while index < tokens.len() {
        if tokens[index].text == "{" && opens_block(tokens, index) {
            let Some(close) = find_closing_bracket(tokens, index) else { break };
            blocks.push(index + 1..close);
            index = close;
        }
        index += 1;
    }
    blocks
}

fn opens_block(tokens: &[Token], brace_index: usize) -> bool {
    match (get_token_text(tokens, brace_index.wrapping_sub(2)), tokens[brace_index - 1].text) {
        (_, ")") => get_keyword_before_parentheses(tokens, brace_index - 1) != "switch",
        ("=", ">") | (_, "else" | "try" | "catch" | "finally" | "do") => true,
        (_, before) if tokens[brace_index - 1].kind == TokenKind::Identifier || matches!(before, ">" | "]") => {
            // A return type lies between the parameters and the body.
            let signature = tokens[..brace_index].windows(2).rev().take(64);
            let mut signature = signature.take_while(|pair| !matches!(pair[1].text, "{" | "}" | ";" | "(" | "="));
            signature.any(|pair| (pair[0].text, pair[1].text) == (")", ":"))
        }
        _ => false,
    }
}
