//! Workarounds for valid JavaScript and TypeScript that tree-sitter-typescript 0.23 rejects or misparses.

use rustc_hash::FxHashSet;

use super::LEXER_RULES;
use super::TSX_GRAMMAR;
use super::kinds::{Field, Kind, MaskedSource, Node};
use super::split::{find_blocks, find_opening_bracket, split_statements};
use crate::syntax::error_recovery::GrammarWorkarounds;
use crate::syntax::tokens::{Lexer, Token, TokenKind, find_closing_bracket, get_byte_range, get_token_text};

pub const GRAMMAR_WORKAROUNDS: GrammarWorkarounds<Kind> =
    GrammarWorkarounds { preprocess: |_| {}, mask_misparses, mask_unsupported_syntax, isolate_errors };

/// Maximum block depth to which a syntax error is isolated. Each level parses its statements again.
const MAX_ISOLATION_DEPTH: usize = 16;
/// Maximum length of a type argument list.
const MAX_TYPE_ARGUMENT_TOKENS: usize = 512;

/// Returns `true` if `node` needs parentheses to be the callee of a call.
fn has_lower_precedence_than_call(node: Node) -> bool {
    matches!(
        node.kind(),
        Kind::AwaitExpression
            | Kind::UnaryExpression
            | Kind::BinaryExpression
            | Kind::YieldExpression
            | Kind::TernaryExpression
            | Kind::ArrowFunction
            | Kind::AssignmentExpression
            | Kind::TypeAssertion
    )
}

fn is_misparsed_cast(node: Node) -> bool {
    let operator = node
        .first_child()
        .filter(|it| it.kind() == Kind::BinaryExpression)
        .and_then(|it| it.get_field(Field::Operator));
    matches!(node.kind(), Kind::AsExpression | Kind::SatisfiesExpression)
        && operator.is_some_and(|operator| operator.text().starts_with(['&', '|', '^', '?', '=', '!']))
}

/// Replaces the whitespace at `offset` with `;`, and returns `true` if there was any. An arrow function's block cannot
/// be called or indexed, so a line break after it ends the statement.
fn insert_semicolon(masked_source: &mut MaskedSource, offset: usize) -> bool {
    let space = masked_source.masked.get_mut(offset).filter(|byte| byte.is_ascii_whitespace());
    space.map(|byte| *byte = b';').is_some()
}

fn mask_misparses(masked_source: &mut MaskedSource, root: Node) -> bool {
    let (mut has_masked, mut has_misparsed_type_arguments) = (false, false);
    for node in root.descendants() {
        if let Some(arrow) =
            node.first_child().filter(|it| it.kind() == Kind::ArrowFunction && node.kind() == Kind::CallExpression)
        {
            has_masked |= insert_semicolon(masked_source, arrow.range().end);
        }
        let misparsed_range = match node.kind() {
            // `await f<T>(x)` is misparsed as `(await f)<T>(x)`, and `-a!.b` as `(-a)!.b`.
            Kind::CallExpression | Kind::InstantiationExpression
                if node.first_child().is_some_and(has_lower_precedence_than_call) =>
            {
                node.find_child(Kind::TypeArguments).map(Node::range)
            }
            Kind::NonNullExpression if node.first_child().is_some_and(has_lower_precedence_than_call) => {
                node.children_with_tokens().last().map(Node::range)
            }
            // `a && b as T > c` is misparsed as `((a && b) as T) > c`.
            Kind::BinaryExpression if node.first_child().is_some_and(is_misparsed_cast) => {
                node.first_child().and_then(|cast| Some(cast.first_child()?.range().end..cast.range().end))
            }
            // Type arguments misparsed as comparisons: ``it.each<Row>`…` `` and `f<typeof import("a")>(x)`.
            Kind::BinaryExpression
                if node.get_field(Field::Operator).is_some_and(|operator| operator.text().starts_with('>')) =>
            {
                has_misparsed_type_arguments |=
                    node.get_field(Field::Right).is_some_and(|right| right.text().starts_with(['`', '(']));
                None
            }
            _ => None,
        };
        if let Some(part) = misparsed_range {
            masked_source.mask_range(part, b' ');
            has_masked = true;
        }
    }
    if has_misparsed_type_arguments {
        let tokens: Vec<Token> = Lexer::new(masked_source.text, &LEXER_RULES).collect();
        has_masked |= mask_all_type_arguments(masked_source, &tokens);
    }
    has_masked
}

fn mask_all_type_arguments(masked_source: &mut MaskedSource, tokens: &[Token]) -> bool {
    let closing_tags =
        masked_source.text.split("</").skip(1).filter(|_| masked_source.grammar.name == TSX_GRAMMAR.name);
    let tags =
        closing_tags.filter_map(|rest| rest.split(|c| !crate::util::text::is_word_character(c)).next()).collect();
    (1..tokens.len()).filter(|&open| mask_type_arguments(masked_source, tokens, open, &tags)).count() > 0
}

/// Masks the `<…>` of a call or tagged template at token index `open`. Returns `true` if there is one. A `<` before
/// one of `tags`, the names of the file's closing JSX tags, opens an element instead.
fn mask_type_arguments(
    masked_source: &mut MaskedSource,
    tokens: &[Token],
    open: usize,
    tags: &FxHashSet<&str>,
) -> bool {
    let (callee, start) = (&tokens[open - 1], tokens[open].start);
    if masked_source.masked[start] != b'<' || tokens[open].text != "<" || callee.end() != start {
        return false;
    }
    let Some(close) = find_type_arguments_end(tokens, open) else { return false };
    let is_call = (callee.kind == TokenKind::Identifier || callee.text == ")")
        && get_token_text(tokens, close + 1).starts_with(['`', '(']);
    if !is_call || tags.contains(tokens[open + 1].text) {
        return false;
    }
    masked_source.mask_range(get_byte_range(&tokens[open..=close]), b' ');
    true
}

fn find_type_arguments_end(tokens: &[Token], open: usize) -> Option<usize> {
    let (mut angle_depth, mut depth) = (0, 0);
    for index in (open..tokens.len()).take(MAX_TYPE_ARGUMENT_TOKENS) {
        let (before, token) = (tokens[index - 1].text, &tokens[index]);
        depth += token.nesting_delta();
        match token.text {
            _ if depth < 0 => break,
            "<" => angle_depth += 1,
            ">" if before != "=" => angle_depth -= 1,
            "&" | "|" if before == token.text => break,
            ";" | "+" | "*" | "/" | "%" | "!" if depth == 0 => break,
            "=" if depth == 0 && get_token_text(tokens, index + 1) != ">" => break,
            _ => {}
        }
        if angle_depth == 0 {
            return (depth == 0).then_some(index);
        }
    }
    None
}

fn mask_unsupported_syntax(masked_source: &mut MaskedSource) {
    let tokens: Vec<Token> = Lexer::new(masked_source.text, &LEXER_RULES).collect();
    mask_all_type_arguments(masked_source, &tokens);
    for (index, token) in tokens.iter().enumerate().skip(1) {
        let before = tokens[index - 1].text;
        let after = |distance: usize| get_token_text(&tokens, index + distance);
        let is_identifier =
            |distance: usize| tokens.get(index + distance).is_some_and(|next| next.kind == TokenKind::Identifier);
        if masked_source.masked[token.start] == b' ' {
            continue;
        }
        match token.text {
            // In a type: `typeof import("a")` and `import("a").T<U>`.
            "import" if (after(1), after(3)) == ("(", ")") => {
                let is_type_reference = after(4) == "." && !matches!(after(5), "then" | "catch" | "finally");
                if before == "typeof" || is_type_reference {
                    masked_source.mask_range(get_byte_range(&tokens[index..index + 4]), b'_');
                }
            }
            "[" if before == "}" && token.indent.is_some() => {
                let arrow =
                    find_opening_bracket(&tokens, index - 1).and_then(|open| tokens.get(open.checked_sub(2)?..open));
                if arrow.is_some_and(|arrow| (arrow[0].text, arrow[1].text) == ("=", ">")) {
                    insert_semicolon(masked_source, tokens[index - 1].end());
                }
            }
            "defer" if before == "import" && after(1) == "*" => {
                masked_source.mask_range(token.start..token.end(), b' ')
            }
            "interface" if !is_identifier(1) => masked_source.masked[token.start] = b'_',
            // Variance: `<in T>`.
            "in" | "out"
                if matches!(before, "<" | "," | "in")
                    && is_identifier(1)
                    && !matches!(after(1), "in" | "of" | "as") =>
            {
                masked_source.mask_range(token.start..token.end(), b' ');
            }
            // Attributes of a re-export.
            "with" | "assert" if after(1) == "{" && get_token_text(&tokens, index.wrapping_sub(2)) == "from" => {
                masked_source.mask_range(
                    find_closing_bracket(&tokens, index + 1)
                        .map_or(0..0, |close| get_byte_range(&tokens[index..=close])),
                    b' ',
                );
            }
            // `export type * from "a"`.
            "type" if before == "export" && after(1) == "*" => {
                if let Some(specifier) = tokens[index..].iter().take(6).find(|next| next.kind == TokenKind::String) {
                    masked_source.mask_range(tokens[index - 1].start..specifier.end(), b' ');
                }
            }
            // An unescaped `&` in JSX text. The mask is `|`, which also parses if the `&` is an operator.
            "&" if masked_source.grammar.name == TSX_GRAMMAR.name && before != "&" && after(1) != "&" => {
                masked_source.masked[token.start] = b'|'
            }
            // An unescaped `&` in an attribute, or in JSX text between two apostrophes.
            quoted if quoted.starts_with(['"', '\'']) && masked_source.grammar.name == TSX_GRAMMAR.name => {
                for offset in memchr::memchr_iter(b'&', quoted.as_bytes()) {
                    masked_source.masked[token.start + offset] = b'|';
                }
            }
            _ => {}
        }
    }
}

fn isolate_errors(masked_source: &mut MaskedSource) {
    let tokens: Vec<Token> = Lexer::new(masked_source.text, &LEXER_RULES).collect();
    let shebang =
        if masked_source.text.starts_with("#!") { masked_source.text.find('\n').unwrap_or_default() } else { 0 };
    isolate_block_errors(masked_source, &tokens[tokens.partition_point(|token| token.start < shebang)..], 0);
}

/// Replaces each statement in `tokens` that does not parse with a placeholder, or only the statements in its blocks.
fn isolate_block_errors(masked_source: &mut MaskedSource, tokens: &[Token], depth: usize) {
    for statement in split_statements(tokens) {
        if masked_source.can_parse_tokens("", statement, "") {
            continue;
        }
        if declares_type(statement) {
            masked_source.mask_range(get_byte_range(statement), b' ');
            continue;
        }
        let blocks = find_blocks(statement);
        if depth < MAX_ISOLATION_DEPTH && can_parse_with_empty_blocks(masked_source, statement, &blocks) {
            blocks.into_iter().for_each(|block| isolate_block_errors(masked_source, &statement[block], depth + 1));
            if masked_source.can_parse_tokens("", statement, "") {
                continue;
            }
        }
        masked_source.insert_placeholder(statement, "", if get_byte_range(statement).len() > 1 { ";" } else { "" });
    }
}

fn can_parse_with_empty_blocks(
    masked_source: &MaskedSource,
    statement: &[Token],
    blocks: &[std::ops::Range<usize>],
) -> bool {
    let mut without_blocks = Vec::new();
    let mut offset = get_byte_range(statement).start;
    for block in blocks {
        without_blocks.extend_from_slice(&masked_source.masked[offset..statement[block.start - 1].end()]);
        offset = statement[block.end].start;
    }
    without_blocks.extend_from_slice(&masked_source.masked[offset..get_byte_range(statement).end]);
    !blocks.is_empty() && masked_source.can_parse(&without_blocks)
}

/// Returns `true` if `statement` is a complete type-only declaration.
fn declares_type(statement: &[Token]) -> bool {
    let keyword = usize::from(statement[0].text == "export");
    matches!(get_token_text(statement, keyword), "type" | "interface" | "declare")
        && statement.get(keyword + 1).is_some_and(|name| name.kind == TokenKind::Identifier)
        && statement.iter().map(Token::nesting_delta).sum::<isize>() == 0
}
