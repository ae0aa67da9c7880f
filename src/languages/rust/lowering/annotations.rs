//! Lowers the type annotations and number suffixes that may determine a value or select an implementation.

use super::Lowerer;
use super::builtins::Builtin;
use crate::languages::rust::crates::{Namespace, Target};
use crate::languages::rust::syntax::items::ItemKind;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{is_keyword, is_name, parse_path};
use crate::syntax::build::create_string_expr;
use crate::syntax::{CastType, Expr, ExprKind, Literal, Name, Span};
use crate::trace::UNKNOWN_TYPE;

/// Returns the values of the integer type `name`. `usize` and `isize` have at least 32 bits.
pub fn get_integer_range(name: &str) -> Option<std::ops::RangeInclusive<i128>> {
    let (sign, width) = name.split_at_checked(1)?;
    let bits = if width == "size" { 32 } else { width.parse().ok().filter(|bits| (8..=128).contains(bits))? };
    let signed_max = i128::MAX >> (128_u32 - bits);
    match sign {
        "i" => Some(-signed_max - 1..=signed_max),
        "u" => Some(0..=signed_max.saturating_mul(2).saturating_add(1)),
        _ => None,
    }
}

/// Returns the part of a type that is called `name`, with the integers that it represents exactly if it is a number.
pub fn create_type_part(name: &str) -> CastType {
    let integer_range = match name {
        "f32" => Some(-1 << 24..=1 << 24),
        "f64" => Some(-1 << 53..=1 << 53),
        "usize" => get_integer_range("u64"),
        "isize" => get_integer_range("i64"),
        _ => get_integer_range(name),
    };
    CastType { name: name.into(), integer_range }
}

fn apply_type_names(value: Expr, names: impl IntoIterator<Item = Name>, span: Span) -> Expr {
    let mut args = Vec::from_iter(names.into_iter().map(|name| create_string_expr(&name, span)));
    if args.is_empty() {
        return value;
    }
    args.insert(0, value);
    Builtin::Typed.call(args, span)
}

/// Lowers `literal`, which is written as `text`, with the type in its suffix.
pub fn lower_literal(literal: Literal, text: &str, span: Span) -> Expr {
    let suffix_offset = match literal {
        Literal::Int(_) if text.starts_with(char::is_numeric) => text.find(['u', 'i']),
        Literal::Float(_) => text.find('f'),
        _ => None,
    };
    apply_type_names(ExprKind::Literal(literal).with_span(span), suffix_offset.map(|it| text[it..].into()), span)
}

/// Returns `value` with the numeric types in its `annotation`. Any other type only describes such a value.
pub fn apply_numeric_types(value: Expr, annotation: &Snippet) -> Expr {
    let tokens = annotation.tokenize().into_iter();
    let names = tokens.filter(|it| it.text == UNKNOWN_TYPE || create_type_part(it.text).integer_range.is_some());
    apply_type_names(value, names.map(|token| token.text.into()), annotation.get_span())
}

impl Lowerer<'_> {
    /// Returns the call `result` with all the types in its `annotation`, since the function may be generic over them.
    pub(super) fn apply_result_type(&self, result: Expr, annotation: &Snippet) -> Expr {
        let (tokens, mut names, mut index) = (annotation.tokenize(), Vec::new(), 0);
        while let Some(token) = tokens.get(index) {
            let is_path = is_name(token) && !is_keyword(token.text) && token.text != UNKNOWN_TYPE;
            let (path, length) = if is_path { parse_path(&tokens[index..]) } else { (Vec::new(), 0) };
            index += length.max(1);
            if !path.is_empty() || token.text == UNKNOWN_TYPE {
                names.push(self.resolve_type_name(&path).unwrap_or(UNKNOWN_TYPE.into()));
            }
        }
        apply_type_names(result, names, annotation.get_span())
    }

    /// Returns the unqualified name of the type `path`, unless it is a type parameter, an alias or part of test code.
    fn resolve_type_name(&self, path: &[Name]) -> Option<Name> {
        self.find_local(path.first()?).is_none().then_some(())?;
        let resolution = self.resolve_path(path, Namespace::Type);
        match &resolution.target {
            Target::Item(it) if it.is_test_code() || it.item.kind == ItemKind::TypeAlias => None,
            _ => resolution.to_qualified_name().rsplit(['#', '.']).next().map(Name::from),
        }
    }
}
