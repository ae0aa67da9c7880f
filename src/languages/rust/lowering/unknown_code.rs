//! Keeps code that is not modeled in the claim, as its tokens, with each name replaced by its value.

use super::Lowerer;
use super::builtins::Builtin;
use crate::languages::rust::crates::{Namespace, Resolution, Target};
use crate::languages::rust::syntax::literals::parse_literal;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{Context, is_keyword, is_name, parse_path};
use crate::syntax::build::{create_call_expr, create_name_expr, create_string_expr};
use crate::syntax::tokens::{Token, get_byte_range, get_token_text};
use crate::syntax::{Expr, Literal, Span};
use crate::trace::NameSet;
use crate::util::text::split_words;

/// The words with which code can fail a test or leave it. A macro need not evaluate its arguments, so an argument
/// that contains one is not evaluated either.
static CONTROL_WORDS: NameSet = NameSet::new("assert* prop_assert* panic unreachable return break continue");
static ASSERTION_MACROS: NameSet =
    NameSet::new("assert* expect* verify* check* ensure* require require_eq require_ne should* prop_*");

fn has_control_word(code: &Snippet) -> bool {
    code.tokenize().iter().any(|token| CONTROL_WORDS.contains(token.text))
}

impl Lowerer<'_> {
    /// Lowers an invocation of the macro `resolution` to a call, which is an assertion if it may be one.
    pub(super) fn lower_unknown_macro(&mut self, resolution: &Resolution, code: &Snippet, span: Span) -> Expr {
        let name = resolution.to_qualified_name();
        let lower_argument = |argument: &Snippet| {
            let is_plain = !has_control_word(argument) && !argument.tokenize().iter().any(|token| token.text == "=");
            is_plain.then(|| self.parse_expression(argument)).flatten().unwrap_or_else(|| self.lower_tokens(argument))
        };
        let mut args: Vec<_> = code.split(Context::Expression).iter().map(lower_argument).collect();
        let definition = resolution.as_test_code().map(|it| it.item.code.clone());
        args.extend(definition.as_ref().map(|code| self.lower_tokens(&Snippet::from_text(code.text(), span))));
        let call = create_call_expr(create_name_expr(&name, span), args, span);
        let may_assert = ASSERTION_MACROS.contains(name.rsplit(['#', '.']).next().unwrap_or_default())
            || definition.is_some()
            || has_control_word(code);
        if may_assert { Builtin::Assert.call(vec![call], span) } else { call }
    }

    pub fn lower_tokens(&mut self, code: &Snippet) -> Expr {
        let (tokens, mut parts, mut index) = (code.tokenize(), Vec::new(), 0);
        while let Some(token) = tokens.get(index) {
            let is_member = index > 0 && tokens[index - 1].text == ".";
            let (path, length) = if is_name(token) && !is_keyword(token.text) && !is_member {
                parse_path(&tokens[index..])
            } else {
                (Vec::new(), 1)
            };
            let span = code.map_span(get_byte_range(&tokens[index..index + length]));
            index += length;
            match parse_literal(token.text) {
                _ if matches!(token.text, "dyn" | "'static" | "'_") => {}
                Some(literal) => self.push_literal(literal, span, &mut parts),
                None if token.text == "," && tokens.get(index).is_none_or(|next| next.nesting_delta() < 0) => {}
                None if path.is_empty() => {
                    parts.push(create_string_expr(token.text, span));
                    if is_member {
                        parts.extend(self.list_methods(token, span));
                    }
                }
                None if get_token_text(&tokens, index) == "!" => {
                    let resolution = self.resolve_path(&path, Namespace::Macro);
                    let definition = resolution.as_test_code().map(|it| it.item.code.normalize());
                    parts.push(create_string_expr(&definition.unwrap_or_else(|| resolution.to_qualified_name()), span));
                }
                None => {
                    let is_type =
                        path.len() == 1 && matches!(self.resolve_path(&path, Namespace::Type).target, Target::Item(_));
                    parts.push(self.lower_path(&path, if is_type { Namespace::Type } else { Namespace::Value }, span));
                }
            }
        }
        Builtin::Tokens.call(parts, code.get_span())
    }

    /// Appends `literal` to `parts`, followed by the variables that it captures if it is a format string.
    fn push_literal(&mut self, literal: Literal, span: Span, parts: &mut Vec<Expr>) {
        if let Literal::String(text) = &literal {
            for name in
                text.split('{').skip(1).flat_map(|field| split_words(field.split('}').next().unwrap_or_default()))
            {
                if self.find_local(name).is_some()
                    || self.resolve_path(&[name.into()], Namespace::Value).as_test_code().is_some()
                {
                    parts.push(self.lower_path(&[name.into()], Namespace::Value, span));
                }
            }
        }
        parts.push(literal.with_span(span));
    }

    /// Returns the methods of test code that `name` may refer to.
    fn list_methods(&self, name: &Token, span: Span) -> Vec<Expr> {
        let items = self.resolver.list_associated_items(&self.module);
        items
            .iter()
            .filter(|it| it.declaration.item.name == name.text)
            .map(|it| self.create_item_variable(&it.declaration, span))
            .collect()
    }
}
