//! Summarizes a large data file, to avoid creating a term for every value. JSON is read in one pass over its tokens.
//!
//! The root and the arrays in a root object are expanded: each child, called a row, gets its own expression. Every
//! other container becomes a digest: a hash that ignores layout, comments, escapes and the order of keys.

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::build::{create_operator_expr, create_pair_expr};
use super::data_literals::{create_list_expr, parse_json_number, range_to_span};
use super::{Expr, ExprKind, ExprWalker, Literal, Operator, Span};
use crate::util::hash::combine_hashes;

/// A document with more values than this is large.
pub(super) const MAX_EXPANDED_VALUES: usize = 100_000;
/// A document with more rows than this becomes one digest.
const MAX_ROWS: usize = 150_000;
const MAX_DEPTH: usize = 512;

/// Returns the summary of `source`, or `None` if it is invalid or has at most `MAX_EXPANDED_VALUES` values.
pub fn summarize_large_json(source: &str) -> Option<Expr> {
    if source.len() <= MAX_EXPANDED_VALUES {
        return None;
    }
    let scanner = Scanner::new(source, &ScannerOptions::default());
    let mut reader = JsonReader { scanner, value_count: 0, row_count: 0 };
    let first_token = reader.read_token()?;
    let (hash, expr) = reader.read_value(first_token, Position::Root, 0)?;
    // A scan error also ends the tokens, but leaves the scanner before the end of the text.
    let is_complete = reader.read_token().is_none() && reader.scanner.token_start() >= source.trim_end().len();
    if !is_complete || reader.value_count <= MAX_EXPANDED_VALUES {
        return None;
    }
    let span = expr.as_ref()?.span;
    if reader.row_count > MAX_ROWS { Some(create_digest_expr(hash, span)) } else { expr }
}

/// Returns the summary of `document` if it has more than `MAX_EXPANDED_VALUES` values, and otherwise `document`.
pub fn summarize_if_large(document: Expr) -> Expr {
    let is_container = |it: &&Expr| matches!(it.kind, ExprKind::List(..) | ExprKind::Record(_));
    let count_children = |container: &Expr| match &container.kind {
        ExprKind::List(_, items) | ExprKind::Record(items) => items.len(),
        _ => 0,
    };
    let value_count: usize = ExprWalker::from_expr(&document).filter(is_container).map(count_children).sum();
    if value_count < MAX_EXPANDED_VALUES {
        return document;
    }
    let summarize_member = |pair: &Expr| match &pair.kind {
        ExprKind::Pair(key, value) => create_pair_expr((**key).clone(), summarize_rows(value)),
        _ => pair.clone(),
    };
    let summary = match &document.kind {
        ExprKind::Record(pairs) => {
            ExprKind::Record(pairs.iter().map(summarize_member).collect()).with_span(document.span)
        }
        _ => summarize_rows(&document),
    };
    let row_count: usize = ExprWalker::from_expr(&summary).map(count_children).sum();
    if row_count > MAX_ROWS { summarize_row(&document) } else { summary }
}

fn summarize_rows(value: &Expr) -> Expr {
    match &value.kind {
        ExprKind::List(_, rows) => create_list_expr(rows.iter().map(summarize_row).collect(), value.span),
        _ => summarize_row(value),
    }
}

/// Returns the digest of `row`, unless it is a literal.
pub(super) fn summarize_row(row: &Expr) -> Expr {
    match row.kind {
        ExprKind::Literal(_) => row.clone(),
        _ => {
            // The span of a TOML table is only its header.
            let end = ExprWalker::from_expr(row).fold(row.span.end, |end, part| end.max(part.span.end));
            create_digest_expr(hash_value(row), Span { end, ..row.span })
        }
    }
}

/// Hashes `value` as `JsonReader` hashes the same data.
fn hash_value(value: &Expr) -> u128 {
    match &value.kind {
        ExprKind::Literal(literal) => hash_literal(literal),
        ExprKind::List(_, items) => items.iter().map(hash_value).fold(1, combine_hashes),
        ExprKind::Record(pairs) => {
            let hash_member = |pair: &Expr| match &pair.kind {
                ExprKind::Pair(key, value) => (hash_value(key), hash_value(value)),
                _ => (0, hash_value(pair)),
            };
            hash_members(pairs.iter().map(hash_member).collect())
        }
        other => xxh3_128_with_seed(format!("{other:?}").as_bytes(), 6),
    }
}

/// Combines the hashes of the key and the value of each member of an object, regardless of their order.
fn hash_members(mut member_hashes: Vec<(u128, u128)>) -> u128 {
    // The sort is stable because the last of several equal keys wins.
    member_hashes.sort_by_key(|(key_hash, _)| *key_hash);
    member_hashes.into_iter().flat_map(<[u128; 2]>::from).fold(2, combine_hashes)
}

/// The position of a value in the document, which determines how it is lowered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Root,
    /// A member of the root object.
    RootMember,
    /// An item of an expanded array.
    Row,
    /// Part of a digest. It has no expression.
    Nested,
}

struct JsonReader<'a> {
    scanner: Scanner<'a>,
    value_count: usize,
    /// The number of values in expanded containers.
    row_count: usize,
}

impl<'a> JsonReader<'a> {
    /// Returns the next token that is neither a comment nor a comma.
    fn read_token(&mut self) -> Option<Token<'a>> {
        loop {
            match self.scanner.scan().ok()?? {
                Token::Comma | Token::CommentLine(_) | Token::CommentBlock(_) => {}
                token => return Some(token),
            }
        }
    }

    fn get_span_from(&self, start: usize) -> Span {
        range_to_span(start..self.scanner.token_end())
    }

    /// Counts one child of an expanded container. Returns `position`, or `Nested` once `MAX_ROWS` is exceeded.
    fn count_row(&mut self, position: Position) -> Position {
        self.row_count += 1;
        if self.row_count > MAX_ROWS { Position::Nested } else { position }
    }

    /// Reads the value that starts with `token`. Returns its hash, and its expression unless it is `Nested`.
    fn read_value(&mut self, token: Token<'a>, position: Position, depth: usize) -> Option<(u128, Option<Expr>)> {
        self.value_count += 1;
        let start = self.scanner.token_start();
        let literal = match token {
            _ if depth > MAX_DEPTH => return None,
            Token::OpenBracket => return self.read_array(position, depth),
            Token::OpenBrace => return self.read_object(position, depth),
            Token::String(text) => Literal::String(text.into()),
            Token::Number(text) => parse_json_number(text)?,
            Token::Word(text @ ("NaN" | "Infinity")) => parse_json_number(text)?,
            Token::Boolean(value) => Literal::Bool(value),
            Token::Null => Literal::Null,
            _ => return None,
        };
        let hash = hash_literal(&literal);
        Some((hash, (position != Position::Nested).then(|| literal.with_span(self.get_span_from(start)))))
    }

    fn read_array(&mut self, position: Position, depth: usize) -> Option<(u128, Option<Expr>)> {
        let is_expanded = matches!(position, Position::Root | Position::RootMember);
        let (start, mut hash, mut items) = (self.scanner.token_start(), 1, Vec::new());
        loop {
            let token = self.read_token()?;
            if token == Token::CloseBracket {
                break;
            }
            let item_position = if is_expanded { self.count_row(Position::Row) } else { Position::Nested };
            let (item_hash, item) = self.read_value(token, item_position, depth + 1)?;
            hash = combine_hashes(hash, item_hash);
            items.extend(item);
        }
        let span = self.get_span_from(start);
        let expr = match position {
            Position::Root | Position::RootMember => Some(create_list_expr(items, span)),
            Position::Row => Some(create_digest_expr(hash, span)),
            Position::Nested => None,
        };
        Some((hash, expr))
    }

    fn read_object(&mut self, position: Position, depth: usize) -> Option<(u128, Option<Expr>)> {
        let (start, mut member_hashes, mut pairs) = (self.scanner.token_start(), Vec::new(), Vec::new());
        loop {
            let key = Literal::String(match self.read_token()? {
                Token::CloseBrace => break,
                Token::String(text) => text.into(),
                Token::Word(text) | Token::Number(text) => text.into(),
                _ => return None,
            });
            let (key_hash, key_span) = (hash_literal(&key), self.get_span_from(self.scanner.token_start()));
            self.read_token().filter(|token| *token == Token::Colon)?;
            let token = self.read_token()?;
            let member_position =
                if position == Position::Root { self.count_row(Position::RootMember) } else { Position::Nested };
            let (value_hash, value) = self.read_value(token, member_position, depth + 1)?;
            member_hashes.push((key_hash, value_hash));
            pairs.extend(value.map(|value| create_pair_expr(key.with_span(key_span), value)));
        }
        let hash = hash_members(member_hashes);
        let span = self.get_span_from(start);
        let expr = match position {
            Position::Root => Some(ExprKind::Record(pairs).with_span(span)),
            Position::RootMember | Position::Row => Some(create_digest_expr(hash, span)),
            Position::Nested => None,
        };
        Some((hash, expr))
    }
}

fn hash_literal(literal: &Literal) -> u128 {
    match literal {
        Literal::Null | Literal::Undefined => xxh3_128_with_seed(&[], 0),
        Literal::Bool(value) => xxh3_128_with_seed(&[u8::from(*value)], 1),
        Literal::Int(value) => xxh3_128_with_seed(&value.to_le_bytes(), 2),
        Literal::Float(value) => xxh3_128_with_seed(&value.to_le_bytes(), 3),
        Literal::String(text) => xxh3_128_with_seed(text.as_bytes(), 4),
        Literal::Other(kind, text) => xxh3_128_with_seed([kind, text.as_str()].join(" ").as_bytes(), 5),
    }
}

/// Returns an expression that evaluates to a symbolic value, which equals only a digest with the same `hash`.
fn create_digest_expr(hash: u128, span: Span) -> Expr {
    let operand = Literal::Int(hash.cast_signed()).with_span(span);
    create_operator_expr(Operator::Custom("data digest".into()), vec![operand], span)
}
