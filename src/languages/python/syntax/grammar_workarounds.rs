//! Workarounds for valid Python that tree-sitter-python 0.25 rejects or parses incorrectly.

use super::LEXER_RULES;
use super::kinds::{Field, Kind, MaskedSource, Node};
use super::lines::split_logical_lines;
use crate::syntax::error_recovery::GrammarWorkarounds;
use crate::syntax::tokens::{Lexer, Token, TokenKind, find_closing_bracket, get_byte_range, get_token_text};

/// With more `#` characters than this, comments are masked before parsing.
const MAX_UNMASKED_COMMENTS: usize = 8;

pub const WORKAROUNDS: GrammarWorkarounds<Kind> =
    GrammarWorkarounds { preprocess, mask_misparses, mask_unsupported_syntax, isolate_errors };

fn preprocess(masked_source: &mut MaskedSource) {
    // The grammar swaps the precedence of `&` and `^`.
    for offset in memchr::memchr2_iter(b'&', b'^', masked_source.text.as_bytes()) {
        masked_source.masked[offset] ^= b'&' ^ b'^';
    }
    // The grammar takes quadratic time on consecutive comments, because it rescans the rest at each one.
    if memchr::memchr_iter(b'#', masked_source.text.as_bytes()).nth(MAX_UNMASKED_COMMENTS).is_some() {
        mask_comments(masked_source);
    }
}

fn mask_comments(masked_source: &mut MaskedSource) {
    let tokens = Lexer::new(masked_source.text, &LEXER_RULES).map(|token| (token.start, token.end()));
    let mut gap_start = 0;
    for (start, end) in tokens.chain([(masked_source.text.len(), 0)]) {
        for line in masked_source.masked[gap_start..start].split_mut(|&byte| byte == b'\n') {
            if let Some(hash) = memchr::memchr(b'#', line) {
                line[hash..].fill(b' ');
            }
        }
        gap_start = end;
    }
}

fn mask_misparses(masked_source: &mut MaskedSource, root: Node) -> bool {
    let mut found = false;
    for node in root.descendants() {
        let misparsed_token = match node.kind() {
            // `type(mock).x = 1` is not a type alias.
            Kind::TypeAliasStatement if node.first_child().is_some_and(|left| left.text().starts_with(['(', '['])) => {
                node.children_with_tokens().next()
            }
            // `print >> a, b` is an expression in Python 3.
            Kind::PrintStatement if node.find_child(Kind::Chevron).is_some() => node.children_with_tokens().next(),
            // `f"{a:=10}"` has a format specifier, not an assignment.
            Kind::Interpolation => {
                let value = node.get_field(Field::Expression).filter(|value| value.kind() == Kind::NamedExpression);
                value.and_then(|value| value.find_child(Kind::Token))
            }
            _ => None,
        };
        if let Some(token) = misparsed_token {
            masked_source.mask_range(token.range().end - 1..token.range().end, b'_');
            found = true;
        }
    }
    found
}

fn mask_unsupported_syntax(masked_source: &mut MaskedSource) {
    let mut lexer = Lexer::new(masked_source.text, &LEXER_RULES);
    let mut end = 0;
    for line in split_logical_lines(&mut lexer) {
        // Comments and continuation lines break the grammar's indentation tracking.
        let line_start = line[0].start - line[0].indent.unwrap_or_default();
        masked_source.mask_range(end..line_start, b'\n');
        for pair in line.windows(2) {
            masked_source.mask_range(pair[0].end()..pair[1].start, b' ');
        }
        end = get_byte_range(&line).end;
        mask_line(masked_source, &line);
    }
    for format in lexer.format_spec_offsets {
        if masked_source.masked.get(format) == Some(&b'=') {
            masked_source.masked[format] = b'_';
        }
    }
}

fn mask_line(masked_source: &mut MaskedSource, line: &[Token]) {
    let keyword_index = usize::from(line[0].text == "async");
    // `lazy import a` becomes `import      a`, which keeps the indentation.
    if let [lazy, keyword, ..] = line
        && lazy.text == "lazy"
        && matches!(keyword.text, "import" | "from")
    {
        masked_source.mask_range(lazy.start..keyword.end(), b' ');
        masked_source.masked[lazy.start..][..keyword.text.len()].copy_from_slice(keyword.text.as_bytes());
    }
    // Type parameters with defaults: `class C[T = str]`.
    if matches!(get_token_text(line, keyword_index), "def" | "class" | "type")
        && get_token_text(line, keyword_index + 2) == "["
        && line[keyword_index + 1].kind == TokenKind::Identifier
        && let Some(close) = find_closing_bracket(line, keyword_index + 2)
    {
        masked_source.mask_range(get_byte_range(&line[keyword_index + 2..=close]), b' ');
    }
    for (index, token) in line.iter().enumerate() {
        let (before, after) = (get_token_text(line, index.wrapping_sub(1)), line.get(index + 1));
        match token.text {
            // Outside calls and displays the grammar accepts only a starred name, so mask `*` in `a[*(1, 2)]` as `+`.
            "*" if matches!(before, "" | "[" | "," | "=" | ":" | "return" | "in" | "yield")
                && after.is_some_and(|next| next.nesting_delta() > 0 || next.kind == TokenKind::String) =>
            {
                masked_source.masked[token.start] = b'+';
            }
            // Soft keywords used as names.
            "print" | "exec" if index == 0 => masked_source.masked[token.start] = b'_',
            "match" if index == 0 && get_token_text(line, line.len() - 1) != ":" => {
                masked_source.masked[token.start] = b'_'
            }
            "type" if after.is_some_and(|next| next.kind != TokenKind::Identifier) => {
                masked_source.masked[token.start] = b'_'
            }
            _ => {}
        }
    }
}

fn isolate_errors(masked_source: &mut MaskedSource) {
    for line in split_logical_lines(Lexer::new(masked_source.text, &LEXER_RULES)) {
        let keyword_index = usize::from(line[0].text == "async");
        let keyword = get_token_text(&line, keyword_index);
        match find_header_colon(&line, keyword) {
            Some(colon) => {
                isolate_header(masked_source, &line[..colon], keyword_index);
                isolate_statement(masked_source, &line[colon + 1..]);
            }
            None if keyword != "@" => isolate_statement(masked_source, &line),
            None if masked_source.can_parse_tokens("", &line, "\ndef _(): pass") => {}
            None => masked_source.insert_placeholder(&line[1..], "", ""),
        }
    }
}

fn isolate_statement(masked_source: &mut MaskedSource, tokens: &[Token]) {
    if !masked_source.can_parse_tokens("", tokens, "") {
        masked_source.insert_placeholder(tokens, "", "");
    }
}

/// Returns the index in `line` of the colon that ends the header of a compound statement.
fn find_header_colon(line: &[Token], keyword: &str) -> Option<usize> {
    let last = line.len() - 1;
    match keyword {
        "match" | "case" => (line[last].text == ":").then_some(last),
        "if" | "elif" | "else" | "for" | "while" | "try" | "except" | "finally" | "with" | "def" | "class" => {
            let (mut depth, has_lambda) = (0, line.iter().any(|it| it.text == "lambda"));
            (0..line.len()).rev().find(|&index| {
                depth += line[index].nesting_delta();
                depth == 0 && line[index].text == ":" && (index == last || !has_lambda)
            })
        }
        _ => None,
    }
}

fn isolate_header(masked_source: &mut MaskedSource, header: &[Token], keyword_index: usize) {
    let keyword = get_token_text(header, keyword_index);
    let (before, after) = match keyword {
        "elif" | "else" => ("if _: pass\n", ": pass"),
        "except" | "finally" => ("try: pass\n", ": pass"),
        "match" => ("", ":\n case _: pass"),
        "case" => ("match _:\n ", ": pass"),
        _ => ("", ": pass"),
    };
    if masked_source.can_parse_tokens(before, header, after) {
        return;
    }
    let get_tokens_from = |index: usize| header.get(keyword_index + index..).unwrap_or_default();
    match keyword {
        "def" => isolate_signature(masked_source, get_tokens_from(2)),
        "class" => masked_source.insert_placeholder(get_tokens_from(2), "(", ")"),
        "for" => masked_source.insert_placeholder(header, "if ", ""),
        _ => masked_source.insert_placeholder(get_tokens_from(1), " ", ""),
    }
}

/// Masks the parameters in `signature` that do not parse, keeping their names and all other parameters.
fn isolate_signature(masked_source: &mut MaskedSource, signature: &[Token]) {
    let open = signature.iter().position(|token| masked_source.masked[token.start] == b'(');
    let Some((open, close)) = open.and_then(|open| Some((open, find_closing_bracket(signature, open)?))) else {
        return masked_source.insert_placeholder(signature, "(", ")");
    };
    masked_source.mask_range(get_byte_range(&signature[close + 1..]), b' ');
    let mut depth = 0;
    for parameter in signature[open + 1..close].split(|token| {
        depth += token.nesting_delta();
        depth == 0 && token.text == ","
    }) {
        if masked_source.can_parse_tokens("def _(", parameter, "): pass") {
            continue;
        }
        match parameter {
            [name, rest @ ..] if name.kind == TokenKind::Identifier && !rest.is_empty() => {
                masked_source.insert_placeholder(rest, "=", "")
            }
            _ => masked_source.insert_placeholder(parameter, "", ""),
        }
    }
}
