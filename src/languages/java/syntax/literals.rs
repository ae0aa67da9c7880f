//! Decodes literals.

use super::kinds::{Kind, Node};
use crate::syntax::Literal;
use crate::syntax::build::parse_integer;
use crate::syntax::escapes::{EscapeSyntax, parse_hex_digits, unescape};

/// Returns the value of `node`, or `None` if it is not a literal.
pub fn parse_literal(node: Node) -> Option<Literal> {
    let text = node.text();
    Some(match node.kind() {
        Kind::True | Kind::False => Literal::Bool(node.kind() == Kind::True),
        Kind::NullLiteral => Literal::Null,
        Kind::DecimalIntegerLiteral
        | Kind::HexIntegerLiteral
        | Kind::BinaryIntegerLiteral
        | Kind::OctalIntegerLiteral => {
            let digits = text.trim_end_matches(['l', 'L']).replace('_', "");
            let value = if node.kind() == Kind::OctalIntegerLiteral {
                i128::from_str_radix(&digits, 8).ok()?
            } else {
                parse_integer(&digits)?
            };
            // A hexadecimal, octal or binary literal may set the sign bit: `0xFFFFFFFF` is -1.
            Literal::Int(match node.kind() {
                Kind::DecimalIntegerLiteral => value,
                _ if text.ends_with(['l', 'L']) => (value as i64).into(),
                _ => (value as i32).into(),
            })
        }
        Kind::DecimalFloatingPointLiteral => {
            let value: f64 = text.trim_end_matches(['d', 'D', 'f', 'F']).replace('_', "").parse().ok()?;
            if text.ends_with(['f', 'F']) {
                Literal::Other("float", format!("{value:?}f").into())
            } else {
                Literal::Float(value)
            }
        }
        Kind::CharacterLiteral => create_character(&decode_escapes(text.get(1..text.len() - 1)?)),
        Kind::StringLiteral => Literal::String(match text.strip_prefix("\"\"\"") {
            Some(block) => decode_escapes(&strip_indentation(block.strip_suffix("\"\"\"")?)).into(),
            None => decode_escapes(text.get(1..text.len() - 1)?).into(),
        }),
        _ => return None,
    })
}

fn create_character(text: &str) -> Literal {
    Literal::Other("char", format!("'{text}'").into())
}

fn decode_escapes(source_text: &str) -> String {
    fn decode_other(character: char, rest: &str) -> Option<(u32, &str)> {
        match character {
            's' => Some((' '.into(), rest)),
            'u' => parse_hex_digits(rest.trim_start_matches('u'), 4),
            _ => None,
        }
    }
    let mut text = String::new();
    unescape(source_text, EscapeSyntax::Backslash(decode_other), &mut text);
    text
}

/// Removes the first line, the common indentation and the trailing spaces of the text block `content`.
fn strip_indentation(content: &str) -> String {
    let lines: Vec<_> = content.split('\n').skip(1).collect();
    let significant = lines.iter().filter(|line| !line.trim().is_empty()).chain(lines.last());
    let indentation = significant.map(|line| line.len() - line.trim_ascii_start().len()).min().unwrap_or(0);
    lines.iter().map(|line| line.get(indentation..).unwrap_or_default().trim_end()).collect::<Vec<_>>().join("\n")
}
