//! Finds the nesting of tokens: pairs brackets and block keywords, and assigns levels to sections.

use super::lexer::{Token, TokenKind};
use super::rules::{BlockKeywords, BlockSyntax};

/// The number of innermost open blocks that are searched for the opener of a `}`. Other closers must match the innermost.
const MAX_BRACE_SEARCH_DEPTH: usize = 8;
/// The number of tokens in which the `=` of a definition without a closing keyword is searched for.
const MAX_SIGNATURE_TOKENS: usize = 64;
/// The expected closer of a block that a keyword opens.
const KEYWORD_CLOSER: &str = "";

/// Sets `enclosing` for each token and `closer` for each opening one. An unclosed block ends with the enclosing one.
pub fn pair_tokens(text: &str, tokens: &mut [Token], blocks: &BlockSyntax) {
    let mut open_blocks: Vec<(usize, &str)> = Vec::new();
    let mut is_in_loop_header = false;
    for index in 0..tokens.len() {
        tokens[index].enclosing = open_blocks.last().map(|(opener, _)| *opener);
        let (token, previous) = (tokens[index], index.checked_sub(1).map(|index| tokens[index]));
        let token_text = &text[token.start..token.end];
        is_in_loop_header &= !token.starts_line;
        let closer = match (token.kind, token_text, blocks) {
            (TokenKind::Punctuation, "(" | "[" | "{", _) => {
                let closer = ["()", "[]", "{}"].iter().find_map(|pair| pair.strip_prefix(token_text));
                open_blocks.extend(closer.map(|closer| (index, closer)));
                continue;
            }
            (TokenKind::Punctuation, ")" | "]" | "}", _) => token_text,
            (TokenKind::Word, _, BlockSyntax::Keywords(keywords)) if is_keyword_position(text, &token) => {
                if keywords.closers.contains(token_text) {
                    KEYWORD_CLOSER
                } else {
                    let is_loop_body = token_text == "do" && std::mem::take(&mut is_in_loop_header);
                    if !is_loop_body && opens_block(text, keywords, previous, &tokens[index..]) {
                        is_in_loop_header = keywords.loops.contains(token_text);
                        open_blocks.push((index, KEYWORD_CLOSER));
                    }
                    continue;
                }
            }
            _ => continue,
        };
        // A stray `)`, as in a pattern of a shell's `case`, and a stray keyword close nothing around them.
        let max_depth = if closer == "}" { MAX_BRACE_SEARCH_DEPTH } else { 1 };
        if let Some(depth) = open_blocks.iter().rev().take(max_depth).position(|(_, expected)| *expected == closer) {
            for (relative_depth, (opener, _)) in open_blocks.drain(open_blocks.len() - 1 - depth..).enumerate() {
                tokens[opener].closer = if relative_depth == 0 { index } else { index - 1 };
            }
        }
    }
    for (opener, _) in open_blocks {
        tokens[opener].closer = tokens.len() - 1;
    }
}

/// Returns `false` if `token` is a member, a symbol, a variable, a key or part of a longer word.
fn is_keyword_position(text: &str, token: &Token) -> bool {
    let (before, after) = (&text[..token.start], &text[token.end..]);
    (!before.ends_with(['.', ':', '$', '@', '-', '/']) || before.ends_with(".."))
        && !after.starts_with([':', '?', '!', '=', '-', '/'])
}

/// Returns `true` if the first of `tokens` opens a block.
fn opens_block(text: &str, keywords: &BlockKeywords, previous: Option<Token>, tokens: &[Token]) -> bool {
    let get_text = |token: &Token| &text[token.start..token.end];
    let keyword = get_text(&tokens[0]);
    if keywords.leading_openers.contains(keyword) {
        let starts_expression = |previous: Token| {
            matches!(get_text(&previous), "=" | "(" | "," | ";" | "{" | "|" | "&" | "then" | "do" | "else")
        };
        return tokens[0].starts_line || previous.is_none_or(starts_expression);
    }
    // `def total = 1` and `def total(a) = a` have no closing keyword.
    let is_expression_definition = || {
        let mut depth = 0;
        tokens.iter().skip(2).take(MAX_SIGNATURE_TOKENS).take_while(|token| !token.starts_line).find_map(|token| {
            depth += i32::from(get_text(token) == "(") - i32::from(get_text(token) == ")");
            let is_assignment = text[..token.start].ends_with(' ') && text[token.start..].starts_with("= ");
            (depth == 0 && (is_assignment || get_text(token) == ";")).then_some(is_assignment)
        })
    };
    keywords.openers.contains(keyword) && !(keyword == "def" && is_expression_definition() == Some(true))
}

/// For a format such as Gherkin, sets each `indent` to the level of the line's prefix in `keywords`, or to `u32::MAX` for
/// a step. Removes the free text under a section whose level is less than `first_step_level`.
pub fn apply_sections(text: &str, tokens: &mut Vec<Token>, keywords: &[(&str, u32)], first_step_level: u32) {
    let find_level = |token: &Token| {
        keywords.iter().find(|(prefix, _)| text[token.start..].starts_with(prefix)).map(|(_, level)| *level)
    };
    if !tokens.iter().any(|token| token.starts_line && find_level(token).is_some()) {
        return;
    }
    let is_attribute = |token: &Token| text[token.start..].starts_with('@');
    let (mut section_level, mut line_level) = (0, None);
    tokens.retain_mut(|token| {
        if token.starts_line {
            section_level = find_level(token).unwrap_or(section_level);
            let is_content = section_level >= first_step_level || is_attribute(token);
            line_level = find_level(token).or(is_content.then_some(u32::MAX));
        }
        line_level.inspect(|level| token.indent = *level).is_some()
    });
    // An attribute line belongs to the section that follows it.
    let mut next_level = 0;
    for (index, token) in tokens.iter_mut().enumerate().rev() {
        token.closer = index;
        if token.starts_line {
            next_level = if is_attribute(token) { next_level } else { token.indent };
            token.indent = next_level;
        }
    }
}
