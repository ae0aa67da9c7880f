//! Lowers JSX, normalizing its text as React does.

use super::JavaScriptLowering;
use super::kinds::{Field, Kind, Node};
use super::literals::strip_quotes;
use crate::syntax::build::{create_operator_expr, create_pair_expr, create_string_expr};
use crate::syntax::{Expr, ExprKind, Literal, Operator, Span};

/// Trims the lines of `source_text` and joins them with a space. Collapses repeated spaces, which formatters rewrap.
fn normalize_jsx_text(source_text: &str) -> String {
    let collapse_whitespace =
        |whitespace: &str| if whitespace.is_empty() || whitespace.contains(['\n', '\r']) { "" } else { " " };
    let words: Vec<&str> = source_text.split_ascii_whitespace().collect();
    if words.is_empty() {
        return collapse_whitespace(source_text).to_owned();
    }
    let before = &source_text[..source_text.len() - source_text.trim_ascii_start().len()];
    let after = &source_text[source_text.trim_ascii_end().len()..];
    decode_entities(&[collapse_whitespace(before), &words.join(" "), collapse_whitespace(after)].concat())
}

/// Decodes numeric character references and the most common named ones. Others are left unchanged.
fn decode_entities(source_text: &str) -> String {
    let mut segments = source_text.split('&');
    let mut out = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let decoded = segment.split_once(';').and_then(|(entity, rest)| Some((decode_entity(entity)?, rest)));
        let (character, rest) = decoded.unwrap_or(('&', segment));
        out.push(character);
        out.push_str(rest);
    }
    out
}

fn decode_entity(entity: &str) -> Option<char> {
    match entity {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        "nbsp" => Some('\u{a0}'),
        _ => char::from_u32(match entity.strip_prefix("#x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok()?,
            None => entity.strip_prefix('#')?.parse().ok()?,
        }),
    }
}

/// Accumulates the children of an element, concatenating adjacent text.
#[derive(Default)]
struct JsxChildren {
    operands: Vec<Expr>,
    text: String,
    span: Span,
}

impl JsxChildren {
    fn add_text(&mut self, text: &str, span: Span) {
        self.span = if self.text.is_empty() { span } else { self.span.extend_to(span) };
        self.text.push_str(if self.text.ends_with(' ') { text.trim_start_matches(' ') } else { text });
    }

    fn flush_text(&mut self) {
        if !self.text.is_empty() {
            self.operands.push(create_string_expr(&std::mem::take(&mut self.text), self.span));
        }
    }

    fn add_child(&mut self, child: Expr) {
        if let ExprKind::Literal(Literal::String(text)) = &child.kind {
            return self.add_text(text, child.span);
        }
        self.flush_text();
        self.operands.push(child);
    }
}

impl JavaScriptLowering {
    pub(super) fn lower_jsx_element(&mut self, node: Node) -> Option<Expr> {
        let opening_tag = node.get_field(Field::OpenTag).unwrap_or(node);
        let tag = match opening_tag.get_field(Field::Name) {
            None => Literal::Null.with_span(opening_tag.span()),
            Some(tag) if matches!(tag.text(), "Fragment" | "React.Fragment") => {
                Literal::Null.with_span(opening_tag.span())
            }
            Some(tag) if tag.kind() == Kind::MemberExpression => self.lower_expr(tag),
            Some(tag) if tag.text().starts_with(|first: char| first.is_ascii_lowercase()) => {
                create_string_expr(tag.text(), tag.span())
            }
            Some(tag) => self.lower_expr(tag),
        };
        let attributes = opening_tag
            .iter_field_nodes(Field::Attribute)
            .map(|item| self.lower_jsx_attribute(item))
            .collect::<Option<_>>()?;
        let mut children = JsxChildren {
            operands: vec![tag, ExprKind::Record(attributes).with_span(opening_tag.span())],
            ..JsxChildren::default()
        };
        let mut offset = opening_tag.span().end;
        for child in node.children().skip(1).filter(|_| node.kind() == Kind::JsxElement) {
            if matches!(child.kind(), Kind::JsxText | Kind::HtmlCharacterReference) {
                continue;
            }
            let text_span = Span { start: offset, end: child.span().start };
            children.add_text(&normalize_jsx_text(node.slice_source(text_span.start, text_span.end)), text_span);
            offset = child.span().end;
            match child.kind() {
                Kind::JsxClosingElement => children.flush_text(),
                Kind::JsxExpression => child.children().for_each(|value| children.add_child(self.lower_expr(value))),
                _ => children.add_child(self.lower_expr(child)),
            }
        }
        Some(create_operator_expr(Operator::Custom("jsx".into()), children.operands, node.span()))
    }

    fn lower_jsx_attribute(&mut self, node: Node) -> Option<Expr> {
        let first = node.first_child()?;
        if first.kind() == Kind::SpreadElement {
            return Some(ExprKind::SpreadKeys(Box::new(self.lower_expr(first.first_child()?))).with_span(node.span()));
        }
        let value = match node.children().nth(1) {
            None => Literal::Bool(true).with_span(node.span()),
            Some(value) if value.kind() == Kind::String => {
                create_string_expr(&decode_entities(&strip_quotes(value).replace('\r', "")), value.span())
            }
            Some(value) if value.kind() == Kind::JsxExpression => self.lower_expr(value.first_child()?),
            Some(value) => self.lower_expr(value),
        };
        Some(create_pair_expr(create_string_expr(first.text(), first.span()), value))
    }
}
