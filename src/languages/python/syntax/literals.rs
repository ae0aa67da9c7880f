//! Lowers Python number and string literals.

use smol_str::{ToSmolStr, format_smolstr};

use super::PythonLowering;
use super::escapes::get_escape_syntax;
use super::kinds::{Field, Kind, Node};
use crate::syntax::build::{Lowering, TemplateBuilder, create_operator_expr, parse_integer};
use crate::syntax::escapes::unescape;
use crate::syntax::{Expr, Literal, Operator};

pub fn parse_number(source_text: &str) -> Option<Literal> {
    if let Ok(value) = source_text.parse() {
        return Some(Literal::Int(value));
    }
    let normalized = source_text.replace('_', "").to_ascii_lowercase();
    Some(match normalized.strip_suffix('j') {
        Some(imaginary) => Literal::Other("complex", format_smolstr!("{}j", imaginary.parse::<f64>().ok()?)),
        None if normalized.contains(['.', 'e']) && !normalized.starts_with("0x") => {
            Literal::Float(normalized.parse().ok()?)
        }
        None => parse_integer(&normalized).map_or_else(|| Literal::Other("bigint", normalized.into()), Literal::Int),
    })
}

impl PythonLowering {
    /// Lowers a string literal or an implicit concatenation of string literals.
    pub(super) fn lower_string(&mut self, node: Node) -> Option<Expr> {
        let mut template = TemplateBuilder::default();
        let prefix = if node.kind() == Kind::String {
            self.append_string_part(node, &mut template)?
        } else {
            node.children().try_fold("", |_, part| self.append_string_part(part, &mut template))?
        };
        Some(if prefix.contains(['b', 'B']) {
            Literal::Other("bytes", template.text.to_smolstr()).with_span(node.span())
        } else if prefix.contains(['t', 'T']) {
            create_operator_expr(
                Operator::Custom("template".into()),
                vec![template.finish_as_template(node.span())],
                node.span(),
            )
        } else {
            template.finish(node.span())
        })
    }

    /// Appends the string literal `node` to `template` and returns its prefix.
    fn append_string_part<'a>(&mut self, node: Node<'a>, template: &mut TemplateBuilder) -> Option<&'a str> {
        let opening_token = node.first_child()?;
        let prefix = opening_token.text().trim_end_matches(['"', '\'']);
        let escapes = get_escape_syntax(prefix);
        let has_fields = prefix.contains(['f', 'F', 't', 'T']);
        let append_text = |start, end, text: &mut String| match node.slice_source(start, end) {
            source_text if has_fields => unescape(&source_text.replace("{{", "{").replace("}}", "}"), escapes, text),
            source_text => unescape(source_text, escapes, text),
        };
        let mut offset = opening_token.span().end;
        for field in node.children().filter(|child| child.kind() == Kind::Interpolation) {
            append_text(offset, field.span().start, &mut template.text);
            self.lower_interpolation(field, template)?;
            offset = field.span().end;
        }
        // The grammar's closing token may include backslashes that precede the quote.
        let quote_length = (opening_token.text().len() - prefix.len()) as u32;
        append_text(offset, node.span().end.saturating_sub(quote_length), &mut template.text);
        Some(prefix)
    }

    fn lower_interpolation(&mut self, node: Node, template: &mut TemplateBuilder) -> Option<()> {
        let value = self.lower_expr(node.get_field(Field::Expression)?);
        let (conversion, specifier) = (node.find_child(Kind::TypeConversion), node.find_child(Kind::FormatSpecifier));
        let mut format = TemplateBuilder::default();
        format.text.push_str(conversion.map_or("", Node::text));
        if node.has_token("=") {
            let end = conversion.or(specifier).map_or(node.span().end - 1, |next| next.span().start);
            template.text.push_str(node.slice_source(node.span().start + 1, end));
            if conversion.or(specifier).is_none() {
                format.text.push_str("!r");
            }
        }
        if let Some(specifier) = specifier {
            let mut offset = specifier.span().start;
            for field in specifier.children() {
                format.text.push_str(node.slice_source(offset, field.span().start));
                self.lower_nested(1, |this| this.lower_interpolation(field, &mut format))?;
                offset = field.span().end;
            }
            format.text.push_str(node.slice_source(offset, node.span().end - 1));
        }
        let is_unformatted = specifier.is_none() && format.text.is_empty();
        template.push_interpolation(if is_unformatted {
            value
        } else {
            create_operator_expr(Operator::Format, vec![value, format.finish(node.span())], node.span())
        });
        Some(())
    }
}
