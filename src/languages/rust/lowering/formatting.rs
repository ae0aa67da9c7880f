//! Lowers format strings to templates.

use super::Lowerer;
use super::control_flow::create_sequence;
use crate::languages::rust::crates::Namespace;
use crate::languages::rust::syntax::literals::parse_string;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::syntax::build::{TemplateBuilder, create_operator_expr, create_string_expr};
use crate::syntax::{Expr, Name, Operator, Span};

/// Splits `name = value` into its parts. Any other argument has no name.
pub fn split_named_argument(argument: &Snippet) -> (Option<Name>, Snippet) {
    match &argument.tokenize()[..] {
        [name, equals, value @ ..] if equals.text == "=" => (Some(name.text.into()), argument.select(value)),
        _ => (None, argument.clone()),
    }
}

impl Lowerer<'_> {
    /// Lowers the `arguments` of `format!`, followed by the text `suffix`.
    pub(super) fn lower_format(&mut self, arguments: &[Snippet], suffix: &str, span: Span) -> Option<Expr> {
        let (format, arguments) = match arguments {
            [format, arguments @ ..] => (parse_string(format.text())?, arguments),
            [] => (String::new(), arguments),
        };
        let (mut statements, mut values) = (Vec::new(), Vec::new());
        for (name, code) in arguments.iter().map(split_named_argument) {
            let value = self.lower_code(&code);
            values.push((name, self.store_temporary(value, &mut statements)));
        }
        let (mut template, mut rest, mut next_index) = (TemplateBuilder::default(), format.as_str(), 0..);
        while let Some(offset) = rest.find(['{', '}']) {
            template.text.push_str(&rest[..offset]);
            let (brace, after) = rest[offset..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                template.text.push_str(brace);
                rest = after;
                continue;
            }
            let (field, after) = after.split_once('}')?;
            let (name, specifier) = field.split_once(':').unwrap_or((field, ""));
            // A width or a precision can be another argument.
            (!specifier.contains(['$', '*'])).then_some(())?;
            let value =
                match name.trim().parse::<usize>().ok().or_else(|| name.is_empty().then(|| next_index.next())?) {
                    Some(index) => values.get(index)?.1.clone(),
                    None => match values.iter().find(|(argument_name, _)| argument_name.as_deref() == Some(name)) {
                        Some((_, value)) => value.clone(),
                        None => self.lower_path(&[name.trim().into()], Namespace::Value, span),
                    },
                };
            template.push_interpolation(match specifier {
                "" => value,
                _ => create_operator_expr(Operator::Format, vec![value, create_string_expr(specifier, span)], span),
            });
            rest = after;
        }
        template.text.extend([rest, suffix]);
        Some(create_sequence(statements, template.finish(span), span))
    }
}
