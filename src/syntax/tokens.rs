//! An error-tolerant lexer for work that must not depend on a grammar: splitting, masking and hashing unparsed code.

use std::ops::Range;

use xxhash_rust::xxh3::Xxh3Default;

use super::{ExprKind, Name};

/// Maximum nesting depth of strings inside interpolations.
const MAX_STRING_DEPTH: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name, keyword or number.
    Identifier,
    /// A string, template or regular expression.
    String,
    /// One character of punctuation.
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
    /// The byte offset within the line, if this is the line's first token.
    pub indent: Option<usize>,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Returns 1 for an opening bracket, -1 for a closing bracket, and 0 otherwise.
    pub fn nesting_delta(&self) -> isize {
        match self.text.as_bytes() {
            [b'(' | b'[' | b'{'] => 1,
            [b')' | b']' | b'}'] => -1,
            _ => 0,
        }
    }
}

/// Returns the byte range from the start of the first of `tokens` to the end of the last.
pub fn get_byte_range(tokens: &[Token]) -> Range<usize> {
    tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.start..last.end())
}

/// Returns the text of the token at `index`, or an empty string if `index` is out of bounds.
pub fn get_token_text<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

/// Returns the index of the bracket that closes the one at index `open`.
pub fn find_closing_bracket(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&index| {
        depth += tokens[index].nesting_delta();
        depth <= 0
    })
}

/// The lexical properties of a language.
#[derive(Debug)]
pub struct LexerRules {
    pub comments: CommentSyntax,
    pub blocks: BlockSyntax,
    /// Whether three quotes delimit a string that may span lines.
    pub has_triple_quotes: bool,
    /// Whether letters such as `r` and `f` directly before a quote belong to the string.
    pub has_string_prefixes: bool,
    /// Whether backticks delimit a string with `${...}` interpolations.
    pub has_template_literals: bool,
    pub has_regex_literals: bool,
    /// Whether code may contain markup text, in which an apostrophe starts no string and `://` starts no comment.
    pub has_markup_text: bool,
    /// Returns the kind and byte length of a token that starts the given text and that the rules above would misread,
    /// such as a raw string or a lifetime. It is tried first at each token.
    pub measure_special_token: Option<TokenMeasurer>,
}

pub type TokenMeasurer = fn(&str) -> Option<(TokenKind, usize)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommentSyntax {
    /// `#`.
    Hash,
    /// `//` and `/* */`.
    Slash,
    /// `//`, and `/* */` that may contain another such comment.
    NestedSlash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockSyntax {
    /// Indentation is significant, and a backslash continues a line.
    Indentation,
    /// Layout is insignificant, and so is a `,` or `;` before a closing bracket.
    Braces,
}

pub struct Lexer<'a> {
    text: &'a str,
    rules: &'static LexerRules,
    offset: usize,
    /// The offset of the current line, until a token is found on it.
    line_start: Option<usize>,
    /// The kind and text of the last token. It is recorded only if the language has regex literals.
    previous: Option<(TokenKind, &'a str)>,
    string_depth: u32,
    /// Whether an unterminated `/*` was found, which implies that every later one is unterminated too.
    has_unterminated_comment: bool,
    /// The offset just after the colon of each f-string format specifier scanned so far.
    pub format_spec_offsets: Vec<usize>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, rules: &'static LexerRules) -> Lexer<'a> {
        let offset = text.len() - text.trim_start_matches('\u{feff}').len();
        Lexer {
            text,
            rules,
            offset,
            line_start: Some(offset),
            previous: None,
            string_depth: 0,
            has_unterminated_comment: false,
            format_spec_offsets: Vec::new(),
        }
    }

    fn remaining_bytes(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.offset..).unwrap_or_default()
    }

    fn skip_trivia(&mut self) {
        let has_hash_comments = self.rules.comments == CommentSyntax::Hash;
        let continues_lines = self.rules.blocks == BlockSyntax::Indentation;
        loop {
            let rest = self.remaining_bytes();
            let measure_line = || memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            self.offset += match rest {
                [b' ' | b'\t', ..] => rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count(),
                [b'\n' | b'\r', ..] => {
                    self.line_start = Some(self.offset + 1);
                    1
                }
                [b'\x0c', ..] => {
                    self.line_start = self.line_start.map(|_| self.offset + 1);
                    1
                }
                [b'#', ..] if has_hash_comments => measure_line(),
                [b'\\', b'\n', ..] if continues_lines => 2,
                [b'\\', b'\r', b'\n', ..] if continues_lines => 3,
                // After a colon, `//` is more likely part of a URL in markup text.
                [b'/', b'/', ..]
                    if self.rules.has_markup_text && self.text.as_bytes()[..self.offset].ends_with(b":") =>
                {
                    return;
                }
                [b'/', b'/', ..] if !has_hash_comments => measure_line(),
                [b'/', b'*', comment @ ..] if !has_hash_comments && !self.has_unterminated_comment => {
                    match find_comment_end(comment, self.rules.comments) {
                        Some(length) => length + 4,
                        None => {
                            self.has_unterminated_comment = true;
                            return;
                        }
                    }
                }
                _ => return,
            };
        }
    }

    /// Consumes the string that starts at `offset`, or the rest of its line if it is unterminated.
    /// Returns `true` if it is terminated.
    fn scan_string(&mut self, has_interpolations: bool) -> bool {
        let rest = self.remaining_bytes();
        let is_triple_quoted =
            self.rules.has_triple_quotes && (rest.starts_with(b"'''") || rest.starts_with(b"\"\"\""));
        let quote = &rest[..if is_triple_quoted { 3 } else { 1 }];
        let is_template = quote == b"`";
        self.offset += quote.len();
        loop {
            self.offset += match self.remaining_bytes() {
                [] => return false,
                rest @ [first, ..] if *first == quote[0] && rest.starts_with(quote) => {
                    self.offset += quote.len();
                    return true;
                }
                [b'\n' | b'\r', ..] if !is_triple_quoted && !is_template => return false,
                [b'\\', b'\r', b'\n', ..] => 3,
                [b'\\', b'{', ..] => 1,
                [b'\\', _, ..] => 2,
                [b'{', b'{', ..] if has_interpolations => 2,
                [b'{', ..] if has_interpolations => self.scan_interpolation(1),
                [b'$', b'{', ..] if is_template => self.scan_interpolation(2),
                [_, rest @ ..] => 1 + count_leading_bytes(rest, &PLAIN_STRING_BYTES),
            };
        }
    }

    /// Consumes an interpolation up to its end or its format specifier. Returns the number of bytes left to skip.
    fn scan_interpolation(&mut self, delimiter_length: usize) -> usize {
        if self.string_depth == MAX_STRING_DEPTH {
            return delimiter_length;
        }
        self.offset += delimiter_length;
        self.previous = None;
        self.string_depth += 1;
        let mut depth = 0;
        while let Some(token) = self.next() {
            depth += token.nesting_delta();
            if depth == 0 && token.text == ":" && self.rules.has_string_prefixes {
                self.format_spec_offsets.push(self.offset);
                break;
            }
            if depth < 0 {
                break;
            }
        }
        self.string_depth -= 1;
        0
    }

    /// Returns the length of the regex literal at `offset`, if an operand is expected and the literal ends on this line.
    fn measure_regex(&self) -> Option<usize> {
        let expects_operand = self.previous.is_none_or(|(kind, text)| match kind {
            TokenKind::Identifier => {
                matches!(text, "return" | "typeof" | "case" | "in" | "of" | "await" | "yield")
            }
            TokenKind::String => false,
            TokenKind::Punctuation => !matches!(text, ")" | "]" | "}" | "<"),
        });
        if !expects_operand {
            return None;
        }
        let (mut in_class, mut escaped) = (false, false);
        for (index, byte) in self.remaining_bytes().iter().enumerate().skip(1).take(4096) {
            match byte {
                b'\n' => break,
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'[' | b']' => in_class = *byte == b'[',
                b'/' if !in_class => return Some(index + 1),
                _ => {}
            }
        }
        None
    }

    /// Consumes the string after `identifier` if that is a prefix such as `r` or `f`. Returns the token's kind.
    fn scan_string_prefix(&mut self, identifier: &[u8]) -> TokenKind {
        let is_prefix = || identifier.len() <= 2 && identifier.iter().all(|it| b"rbfutRBFUT".contains(it));
        if !matches!(self.remaining_bytes(), [b'"' | b'\'', ..]) || !is_prefix() {
            return TokenKind::Identifier;
        }
        self.scan_string(identifier.iter().any(|character| b"ftFT".contains(character)));
        TokenKind::String
    }
}

/// Returns the offset of the `*/` that ends a block comment. `comment` is the text after its `/*`.
fn find_comment_end(comment: &[u8], syntax: CommentSyntax) -> Option<usize> {
    let (mut offset, mut depth) = (0, 0_usize);
    loop {
        offset += memchr::memchr2(b'*', b'/', &comment[offset..])?;
        match comment.get(offset..offset + 2)? {
            b"*/" if depth == 0 => return Some(offset),
            b"*/" => (offset, depth) = (offset + 2, depth - 1),
            b"/*" if syntax == CommentSyntax::NestedSlash => (offset, depth) = (offset + 2, depth + 1),
            _ => offset += 1,
        }
    }
}

/// A set of bytes, as a lookup table.
type ByteSet = [bool; 256];

/// Creates the `ByteSet` of the bytes that match `$pattern`.
macro_rules! create_byte_set {
    ($pattern:pat) => {{
        let (mut set, mut byte) = ([false; 256], 0);
        while byte < set.len() {
            set[byte] = matches!(byte as u8, $pattern);
            byte += 1;
        }
        set
    }};
}

static IDENTIFIER_BYTES: ByteSet = create_byte_set!(b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'$' | 0x80..);
/// Bytes that start no delimiter, escape or interpolation in a string.
static PLAIN_STRING_BYTES: ByteSet = create_byte_set!(b' ' | b'('..=b'[' | b']'..=b'_' | b'a'..=b'z' | 0x80..);

fn count_leading_bytes(bytes: &[u8], set: &ByteSet) -> usize {
    let mut count = 0;
    while count < bytes.len() && set[bytes[count] as usize] {
        count += 1;
    }
    count
}

fn is_identifier_byte(byte: u8) -> bool {
    IDENTIFIER_BYTES[byte as usize]
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        // Most tokens follow the previous one directly.
        if !matches!(self.remaining_bytes(), [b'$'..=b'.' | b'0'..=b'[' | b']'.., ..]) {
            self.skip_trivia();
        }
        let (start, rest) = (self.offset, self.remaining_bytes());
        let indent = self.line_start.take().map(|line_start| start - line_start);
        let rules = self.rules;
        let kind = match *rest.first()? {
            _ if let Some((kind, length)) =
                rules.measure_special_token.and_then(|measure| measure(self.text.get(start..)?)) =>
            {
                self.offset += length;
                kind
            }
            byte if is_identifier_byte(byte) => {
                let length = count_leading_bytes(rest, &IDENTIFIER_BYTES);
                self.offset += length;
                if rules.has_string_prefixes { self.scan_string_prefix(&rest[..length]) } else { TokenKind::Identifier }
            }
            quote @ (b'"' | b'\'' | b'`') if rules.has_template_literals || quote != b'`' => {
                if self.scan_string(false) || !rules.has_markup_text || quote == b'`' {
                    TokenKind::String
                } else {
                    // An apostrophe in markup text.
                    self.offset = start + 1;
                    TokenKind::Punctuation
                }
            }
            byte => {
                let regex = if byte == b'/' && rules.has_regex_literals { self.measure_regex() } else { None };
                self.offset += regex.unwrap_or(1);
                regex.map_or(TokenKind::Punctuation, |_| TokenKind::String)
            }
        };
        self.line_start = None;
        let text = self.text.get(start..self.offset)?;
        if rules.has_regex_literals {
            self.previous = Some((kind, text));
        }
        Some(Token { kind, text, start, indent })
    }
}

/// Returns the identifiers, numbers and strings in `text`, without their quotes.
pub fn iter_content_tokens<'a>(text: &'a str, rules: &'static LexerRules) -> impl Iterator<Item = &'a str> {
    let tokens = Lexer::new(text, rules).filter(|token| token.kind != TokenKind::Punctuation);
    tokens.map(|token| token.text.trim_matches(['"', '\'']))
}

/// Creates the `Opaque` expression that represents the unparsed code `text`.
pub fn create_opaque_expr(text: &str, rules: &'static LexerRules) -> ExprKind {
    let mut hasher = Xxh3Default::new();
    let mut names: Vec<Name> = Vec::new();
    let (mut depth, mut indents) = (0, Vec::new());
    let mut tokens = Lexer::new(text, rules).peekable();
    while let Some(token) = tokens.next() {
        match (rules.blocks, token.indent) {
            (BlockSyntax::Indentation, Some(indent)) if depth <= 0 => {
                indents.truncate(indents.partition_point(|&outer| outer < indent));
                indents.push(indent);
                hasher.update(&indents.len().to_le_bytes());
            }
            (BlockSyntax::Braces, _)
                if matches!(token.text, "," | ";") && tokens.peek().is_none_or(|next| next.nesting_delta() < 0) =>
            {
                continue;
            }
            _ => {}
        }
        depth += token.nesting_delta();
        let quoted = ['"', '\''].iter().find_map(|&quote| token.text.strip_prefix(quote)?.strip_suffix(quote));
        for segment in quoted.unwrap_or(token.text).split('\r') {
            hasher.update(segment.as_bytes());
        }
        hasher.update(&[0xfe | u8::from(quoted.is_some())]);
        if token.kind == TokenKind::Identifier || (quoted.is_none() && token.text.contains('{')) {
            let identifiers =
                token.text.split(|character: char| character.is_ascii() && !is_identifier_byte(character as u8));
            let identifiers = identifiers.map(|identifier| {
                if token.kind == TokenKind::String { identifier.trim_end_matches('$') } else { identifier }
            });
            names.extend(
                identifiers
                    .filter(|identifier| identifier.starts_with(|first: char| !first.is_ascii_digit()))
                    .map(Name::from),
            );
        }
    }
    let mut seen = rustc_hash::FxHashSet::default();
    names.retain(|name| seen.insert(name.clone()));
    ExprKind::Opaque { token_hash: hasher.digest128(), names }
}
