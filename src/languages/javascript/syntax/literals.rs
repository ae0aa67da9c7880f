//! Lowers JavaScript numbers, strings and templates.

use smol_str::{ToSmolStr, format_smolstr};

use super::JavaScriptLowering;
use super::escapes::STRING_ESCAPES;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{TemplateBuilder, create_string_expr, parse_integer};
use crate::syntax::escapes::{EscapeSyntax, unescape};
use crate::syntax::{Expr, Literal, Name};

pub fn parse_number_literal(source_text: &str) -> Option<Literal> {
    let normalized = source_text.replace('_', "");
    if let Some(bigint_digits) = normalized.strip_suffix('n') {
        let digits = parse_integer(bigint_digits)
            .map_or_else(|| bigint_digits.to_ascii_lowercase().into(), |whole| whole.to_smolstr());
        return Some(Literal::Other("bigint", digits));
    }
    let legacy_octal = normalized.strip_prefix('0').and_then(|digits| i128::from_str_radix(digits, 8).ok());
    let value = legacy_octal
        .or_else(|| parse_integer(&normalized))
        .map(|whole| whole as f64)
        .or_else(|| normalized.parse().ok())?;
    Some(if value.fract() == 0.0 && value < 1e38 { Literal::Int(value as i128) } else { Literal::Float(value) })
}

/// Lowers a regex literal to `pattern/flags`, with the flags sorted.
pub fn lower_regex(node: Node) -> Option<Literal> {
    let mut flags: Vec<char> = node.get_field(Field::Flags).map_or("", Node::text).chars().collect();
    flags.sort_unstable();
    let pattern = node.get_field(Field::Pattern)?.text();
    Some(Literal::Other("regex", format_smolstr!("{pattern}/{}", String::from_iter(flags))))
}

/// Returns the text of `node` without its first and last characters.
pub fn strip_quotes(node: Node<'_>) -> &str {
    node.slice_source(node.span().start + 1, node.span().end.saturating_sub(1))
}

/// Returns the value of a string `node`, or the property key that an identifier or number denotes.
pub fn get_key_text(node: Node) -> Name {
    match node.kind() {
        Kind::String if node.find_child(Kind::EscapeSequence).is_none() => strip_quotes(node).into(),
        Kind::String => {
            let mut text = String::new();
            unescape(strip_quotes(node), STRING_ESCAPES, &mut text);
            text.into()
        }
        Kind::Number => match parse_number_literal(node.text()) {
            Some(Literal::Int(integer)) => integer.to_smolstr(),
            Some(Literal::Float(fraction)) => fraction.to_smolstr(),
            _ => node.text().into(),
        },
        _ => node.text().into(),
    }
}

impl JavaScriptLowering {
    pub(super) fn lower_key(&mut self, node: Node) -> Option<Expr> {
        Some(match node.kind() {
            Kind::ComputedPropertyName => self.lower_expr(node.first_child()?),
            _ => create_string_expr(&get_key_text(node), node.span()),
        })
    }

    pub(super) fn lower_template(&mut self, node: Node, escapes: EscapeSyntax) -> Option<TemplateBuilder> {
        let mut template = TemplateBuilder::default();
        let mut offset = node.span().start + 1;
        for substitution in node.children().filter(|child| child.kind() == Kind::TemplateSubstitution) {
            unescape(node.slice_source(offset, substitution.span().start), escapes, &mut template.text);
            template.push_interpolation(self.lower_expr(substitution.first_child()?));
            offset = substitution.span().end;
        }
        unescape(node.slice_source(offset, node.span().end - 1), escapes, &mut template.text);
        Some(template)
    }
}
