//! Splits source text into tokens and comments, as a `TokenSyntax` describes. It accepts any input.

mod literals;

use std::ops::Range;

use self::literals::Heredoc;
use super::rules::{CommentPosition, Content, Terminator, TokenSyntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name, keyword or number.
    Word,
    String,
    /// A multiline string whose common indentation is no part of its value.
    DedentedString,
    /// One character of punctuation.
    Punctuation,
    /// A preprocessor line, or a line of a text file.
    Line,
    /// A comment line that a runner or a compiler reads.
    Annotation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
    /// The indentation of the token's line.
    pub indent: u32,
    pub starts_line: bool,
    /// The index of the token that closes this one, or else the token's own index.
    pub closer: usize,
    /// The index of the opening bracket or keyword of the innermost pair that contains this token.
    pub enclosing: Option<usize>,
}

impl Token {
    pub fn is_string(&self) -> bool {
        matches!(self.kind, TokenKind::String | TokenKind::DedentedString)
    }
}

struct Lexer<'a> {
    text: &'a str,
    syntax: &'a TokenSyntax,
    offset: usize,
    /// The offset of the current line, until a token is found on it.
    line_start: Option<usize>,
    indent: u32,
    /// The end of the last line that had an unterminated literal. No literal is searched for before it, so that
    /// lexing takes linear time.
    unterminated_line_end: usize,
    pending_heredocs: Vec<Heredoc<'a>>,
    tokens: Vec<Token>,
    comments: Vec<Range<usize>>,
}

/// Returns the tokens of `text` and the byte ranges of its comments.
pub fn tokenize(text: &str, syntax: &TokenSyntax) -> (Vec<Token>, Vec<Range<usize>>) {
    let mut lexer = Lexer {
        text,
        syntax,
        offset: 0,
        line_start: Some(0),
        indent: 0,
        unterminated_line_end: 0,
        pending_heredocs: Vec::new(),
        tokens: Vec::new(),
        comments: Vec::new(),
    };
    while let Some(character) = text[lexer.offset..].chars().next() {
        lexer.scan_next(character);
    }
    (lexer.tokens, lexer.comments)
}

/// Like `str::starts_with`, but without a call of `memcmp` if the first bytes differ, as they do for most tokens.
fn has_prefix(text: &str, prefix: &str) -> bool {
    prefix.as_bytes().first().is_none_or(|first| text.as_bytes().first() == Some(first)) && text.starts_with(prefix)
}

pub(super) fn measure_line(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl<'a> Lexer<'a> {
    fn scan_next(&mut self, character: char) {
        let rest = &self.text[self.offset..];
        if character == '\n' {
            self.offset += 1;
            self.scan_heredoc_bodies();
            self.line_start = Some(self.offset);
        } else if self.syntax.content == Content::Text {
            self.push_token(TokenKind::Line, measure_line(rest));
        } else if character.is_whitespace() {
            self.offset += character.len_utf8();
        } else if rest.starts_with("\\\n") {
            self.offset += 2;
        } else if let Some(length) = self.measure_comment(rest) {
            self.push_comment(length);
        } else if character == '#' && self.syntax.has_directives && self.line_start.is_some() {
            self.push_token(TokenKind::Line, literals::measure_directive(rest));
        } else if let Some((kind, length)) = self.measure_literal(rest) {
            self.push_token(kind, length);
        } else if is_name_character(character) {
            self.push_token(TokenKind::Word, rest.find(|it| !is_name_character(it)).unwrap_or(rest.len()));
        } else {
            let is_escape = character == '\\' && self.syntax.terminator == Terminator::Command;
            let length = rest.chars().take(if is_escape { 2 } else { 1 }).map(char::len_utf8).sum();
            self.push_token(TokenKind::Punctuation, length);
        }
    }

    fn push_token(&mut self, kind: TokenKind, length: usize) {
        let (start, line_start) = (self.offset, self.line_start.take());
        if let Some(line_start) = line_start {
            let whitespace = self.text[line_start..start].bytes().take_while(u8::is_ascii_whitespace);
            self.indent = whitespace.map(|byte| if byte == b'\t' { 4 } else { 1 }).sum();
        }
        self.offset += length;
        let (indent, starts_line, closer) = (self.indent, line_start.is_some(), self.tokens.len());
        self.tokens.push(Token { kind, start, end: self.offset, indent, starts_line, closer, enclosing: None });
    }

    /// Records the comment at the current offset, and a token for each of its lines that is an annotation.
    fn push_comment(&mut self, length: usize) {
        let comment = self.offset..self.offset + length;
        let mut line_offset = comment.start;
        for line in self.text[comment.clone()].split_inclusive('\n') {
            let content = line.trim_start_matches(['/', '*', '#', ' ', '\t']);
            if self.syntax.annotations.iter().any(|prefix| content.starts_with(prefix)) {
                let line_start = self.line_start;
                self.offset = line_offset + line.len() - content.len();
                self.push_token(TokenKind::Annotation, content.trim_end_matches(['/', '*', ' ', '\t', '\n']).len());
                self.line_start = line_start;
            }
            line_offset += line.len();
        }
        if let Some(last_newline) = self.text[comment.clone()].rfind('\n') {
            self.line_start = Some(comment.start + last_newline + 1);
        }
        self.offset = comment.end;
        self.comments.push(comment);
    }

    fn measure_comment(&self, rest: &str) -> Option<usize> {
        // A delimiter that starts with a line break matches only at the start of a line.
        let is_line_start = self.line_start == Some(self.offset);
        let block = self.syntax.block_comments.iter().find_map(|&(open, close)| {
            let open = if is_line_start { open.trim_start_matches('\n') } else { open };
            has_prefix(rest, open).then_some((open, close))
        });
        if let Some((open, close)) = block {
            let nested_open = self.syntax.nests_comments.then_some(open);
            return Some(open.len() + literals::measure_comment_body(&rest[open.len()..], nested_open, close));
        }
        let may_start = match self.syntax.comment_position {
            CommentPosition::Anywhere => true,
            CommentPosition::AfterWhitespace => !self.text[..self.offset].ends_with(|it: char| !it.is_whitespace()),
            CommentPosition::LineStart => self.line_start.is_some(),
        };
        let is_attribute =
            matches!(self.syntax.attributes, super::AttributeSyntax::Bracketed) && rest.starts_with("#[");
        let is_comment = self.syntax.line_comments.iter().any(|prefix| has_prefix(rest, prefix))
            || (self.syntax.comment_position == CommentPosition::LineStart && starts_with_tag(rest));
        (may_start && is_comment && !is_attribute).then(|| measure_line(rest))
    }

    fn measure_literal(&mut self, rest: &'a str) -> Option<(TokenKind, usize)> {
        let follows_operator_character = |operator: &str| self.text[..self.offset].ends_with(&operator[..1]);
        let operator = self.syntax.heredoc_operator.filter(|operator| !follows_operator_character(operator));
        if let Some((heredoc, length)) = operator.and_then(|operator| Heredoc::parse(rest, operator)) {
            self.pending_heredocs.push(heredoc);
            return Some((TokenKind::Punctuation, length));
        }
        if self.offset < self.unterminated_line_end {
            return None;
        }
        let literal = if let Some(string) =
            self.syntax.strings.iter().find(|it| has_prefix(rest, it.open) && it.is_opened_by(rest))
        {
            string.measure(rest)
        } else if self.syntax.has_regex_literals && rest.starts_with('/') && self.expects_operand(rest) {
            literals::measure_regex(rest).map(|length| (TokenKind::String, length))
        } else if self.syntax.sigil == rest.bytes().next() && self.expects_operand(rest) {
            return literals::measure_sigil(rest).map(|length| (TokenKind::String, length));
        } else {
            return None;
        };
        if literal.is_none() {
            self.unterminated_line_end = self.offset + measure_line(rest);
        }
        literal
    }

    /// Returns `true` if `rest` starts an operand: at the start of a line, after an operator, or as an argument without
    /// parentheses. `match /a/` has such an argument, whereas `a / b` and `a/b` are divisions.
    fn expects_operand(&self, rest: &str) -> bool {
        let Some(previous) = self.tokens.last().filter(|_| self.line_start.is_none()) else { return true };
        match previous.kind {
            TokenKind::Punctuation => !matches!(&self.text[previous.start..previous.end], ")" | "]" | "}" | "<"),
            TokenKind::Word => previous.end < self.offset && !rest[1..].starts_with([' ', '=', '>']),
            _ => false,
        }
    }

    fn scan_heredoc_bodies(&mut self) {
        for heredoc in std::mem::take(&mut self.pending_heredocs) {
            self.line_start = None;
            self.push_token(heredoc.kind, heredoc.measure_body(&self.text[self.offset..]));
        }
    }
}

/// Returns `true` if `line` is a tag after a short prefix. In an unknown language, that prefix starts a comment.
fn starts_with_tag(line: &str) -> bool {
    let text = line.trim_start_matches(|it: char| it.is_ascii_punctuation() && !"@\"[".contains(it));
    text.len() < line.len() && text.strip_prefix(' ').is_some_and(|it| it.trim_start_matches('[').starts_with("spec:"))
}
