//! The IR constructors that the parsers of data files share.

use std::ops::Range;

use super::build::parse_integer;
use super::{Expr, ExprKind, Literal, SequenceKind, Span};

pub(super) fn range_to_span(range: Range<usize>) -> Span {
    Span { start: range.start as u32, end: range.end as u32 }
}

pub(super) fn create_list_expr(items: Vec<Expr>, span: Span) -> Expr {
    ExprKind::List(SequenceKind::List, items).with_span(span)
}

/// Parses a number with Python's typing: `20` is an integer and `20.0` is a float.
pub(super) fn parse_number(source_text: &str) -> Option<Literal> {
    let digits = source_text.strip_prefix(['-', '+']).unwrap_or(source_text);
    if !digits.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    match parse_integer(digits) {
        Some(whole) => Some(Literal::Int(if source_text.starts_with('-') { whole.checked_neg()? } else { whole })),
        None if digits.bytes().all(|digit| digit.is_ascii_digit()) => {
            Some(Literal::Other("bigint", source_text.into()))
        }
        None => source_text.parse().ok().map(Literal::Float),
    }
}

pub(super) fn parse_json_number(source_text: &str) -> Option<Literal> {
    parse_number(source_text).or_else(|| source_text.parse().ok().map(Literal::Float))
}
