//! Lowers the definitions of a production file for the detection of renames and signature changes.
//!
//! Test code refers to a definition by the file that holds it, so imports are omitted. So are function bodies, except
//! one that only forwards its parameters.

use std::sync::Arc;

use indexmap::IndexMap;

use super::create_declaration;
use super::functions::{Signature, create_function};
use crate::languages::rust::crates::cfg::is_test_only;
use crate::languages::rust::syntax::items::{Item, ItemKind, ItemList};
use crate::languages::rust::syntax::literals::parse_literal;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{Context, is_name, parse_path, split_list};
use crate::syntax::build::{
    create_annotated_target, create_binary_expr, create_call_expr, create_member_expr, create_name_expr,
    create_unary_expr,
};
use crate::syntax::tokens::{Token, get_token_text};
use crate::syntax::{Class, Expr, ExprKind, Literal, Name, Param, ParamKind, SequenceKind, Span, Stmt, StmtKind};

const MAX_NESTING: usize = 8;

fn create_definition(name: &str, value: Expr, span: Span) -> Stmt {
    let mut statement = create_declaration(create_name_expr(name, span), value);
    if let StmtKind::Expr(assignment) = &mut statement.kind {
        (assignment.span, statement.span) = (span, span);
    }
    statement
}

pub fn lower_definitions(list: &ItemList) -> Vec<Stmt> {
    lower_items(list, 0)
}

fn lower_items(list: &ItemList, depth: usize) -> Vec<Stmt> {
    let mut statements = Vec::new();
    let mut classes: IndexMap<&Name, Class> = IndexMap::new();
    for item in list.items.iter().filter(|item| !is_test_only(&item.attributes) && depth < MAX_NESTING) {
        let span = item.code.get_span();
        let members = match (item.kind, &item.body) {
            (ItemKind::Module | ItemKind::Impl | ItemKind::Trait, Some(_)) => {
                lower_items(item.get_members(), depth + 1)
            }
            (ItemKind::Struct | ItemKind::Enum, _) => lower_fields(item),
            (kind, body) => {
                let value = match kind {
                    ItemKind::Function | ItemKind::MacroDefinition => lower_function(item, span),
                    ItemKind::Constant | ItemKind::Static | ItemKind::TypeAlias => body.as_ref().map(lower_value),
                    _ => None,
                };
                statements.extend(value.map(|value| create_definition(&item.name, value, span)));
                continue;
            }
        };
        let class = classes.entry(&item.name).or_insert(Class {
            bases: Vec::new(),
            body: Vec::new(),
            decorators: Vec::new(),
            span,
        });
        class.body.extend(members);
        if item.kind != ItemKind::Impl {
            class.span = span;
        }
    }
    statements.extend(classes.into_iter().map(|(name, class)| {
        let span = class.span;
        create_definition(name, ExprKind::Class(Arc::new(class)).with_span(span), span)
    }));
    statements
}

fn lower_fields(item: &Item) -> Vec<Stmt> {
    let lower_field = |(name, code): (Name, Snippet)| {
        let (span, tokens) = (code.get_span(), code.tokenize());
        match &tokens[1..] {
            _ if item.kind == ItemKind::Struct => declare_field(&name, span),
            [open, fields @ .., _] if open.text == "{" => {
                let names = split_list(fields, Context::Declaration)
                    .into_iter()
                    .filter_map(|it| it.windows(2).find(|pair| pair[1].text == ":"));
                let body = names.map(|pair| declare_field(pair[0].text, code.select(pair).get_span())).collect();
                create_definition(
                    &name,
                    ExprKind::Class(Arc::new(Class { bases: Vec::new(), body, decorators: Vec::new(), span }))
                        .with_span(span),
                    span,
                )
            }
            // A variant has no value of its own unless it has a discriminant.
            rest => create_definition(
                &name,
                ExprKind::List(SequenceKind::Tuple, list_literals(&code.select(rest))).with_span(span),
                span,
            ),
        }
    };
    item.list_fields().into_iter().map(lower_field).collect()
}

fn declare_field(name: &str, span: Span) -> Stmt {
    create_declaration(
        create_annotated_target(create_name_expr(name, span), None, false),
        Literal::Undefined.with_span(span),
    )
}

fn list_literals(code: &Snippet) -> Vec<Expr> {
    let tokens = code.tokenize().into_iter().filter(|token| !is_name(token) || parse_literal(token.text).is_some());
    let lower = |token: Token| {
        parse_literal(token.text)
            .unwrap_or(Literal::Other("token", token.text.into()))
            .with_span(code.select(&[token]).get_span())
    };
    tokens.filter(|token| token.text != ",").map(lower).collect()
}

fn create_path_expr(path: &[Name], span: Span) -> Option<Expr> {
    let (first, members) = path.split_first()?;
    Some(members.iter().fold(create_name_expr(first, span), |owner, name| create_member_expr(owner, name, span)))
}

/// Lowers the value of a constant: exactly if it is simple, and otherwise to a call with its tokens.
fn lower_value(code: &Snippet) -> Expr {
    let span = code.get_span();
    lower_simple_value(code, &code.tokenize(), 0)
        .unwrap_or_else(|| create_call_expr(create_name_expr("const", span), list_operands(code), span))
}

/// Returns the tokens of `code` as literals, except that a path to a constant stays a reference.
fn list_operands(code: &Snippet) -> Vec<Expr> {
    let (tokens, mut operands, mut index) = (code.tokenize(), Vec::new(), 0);
    while let Some(token) = tokens.get(index) {
        let (path, length) = if is_name(token) { parse_path(&tokens[index..]) } else { (Vec::new(), 0) };
        let part = &tokens[index..index + length.max(1)];
        let is_constant = path.len() == 1 && !token.text.contains(char::is_lowercase);
        match lower_simple_value(code, part, 0).filter(|it| is_constant || matches!(it.kind, ExprKind::Literal(_))) {
            Some(operand) => operands.push(operand),
            // A field name, which may be renamed.
            None if token.text == "," || get_token_text(&tokens, index + part.len()) == ":" => {}
            None => {
                let name = path.last().cloned().unwrap_or_else(|| token.text.into());
                operands.push(Literal::Other("token", name).with_span(code.select(part).get_span()));
            }
        }
        index += part.len();
    }
    operands
}

/// Lowers literals and paths, and the sums, products and arrays of those.
fn lower_simple_value(code: &Snippet, tokens: &[Token], depth: usize) -> Option<Expr> {
    let (span, (path, path_length)) = (code.select(tokens).get_span(), parse_path(tokens));
    let lower = |part: &[Token]| (depth < MAX_NESTING).then(|| lower_simple_value(code, part, depth + 1))?;
    let find_last = |operators: &[&str]| {
        let mut nesting = 0;
        (1..tokens.len()).rfind(|index| {
            nesting += tokens[*index].nesting_delta();
            nesting == 0 && operators.contains(&tokens[*index].text)
        })
    };
    match tokens {
        [only] if let Some(literal) = parse_literal(only.text) => Some(literal.with_span(span)),
        _ if path_length == tokens.len() => create_path_expr(&path[usize::from(path.first()? == "Self")..], span),
        _ if let Some(index) = find_last(&["+", "-"]).or_else(|| find_last(&["*"])) => {
            Some(create_binary_expr(tokens[index].text, lower(&tokens[..index])?, lower(&tokens[index + 1..])?, span))
        }
        [sign, operand @ ..] if sign.text == "-" => Some(create_unary_expr("-", lower(operand)?, span)),
        [ampersand, operand @ ..] if ampersand.text == "&" => lower(operand),
        [open, inner @ .., close] if (open.text, close.text) == ("(", ")") => lower(inner),
        [open, inner @ .., close] if (open.text, close.text) == ("[", "]") => {
            let items = split_list(inner, Context::Expression).into_iter().map(lower).collect::<Option<_>>()?;
            Some(ExprKind::List(SequenceKind::List, items).with_span(span))
        }
        _ => None,
    }
}

fn lower_function(item: &Item, span: Span) -> Option<Expr> {
    let signature = if item.kind == ItemKind::Function { Signature::parse(item)? } else { Signature::default() };
    let params = signature.parameters.iter().map(|parameter| {
        let annotation = create_path_expr(&parse_path(&parameter.annotation.tokenize()).0, span)
            .unwrap_or(create_name_expr("_", span));
        let target = create_annotated_target(
            create_name_expr(&parameter.name, parameter.pattern.get_span()),
            Some(annotation),
            false,
        );
        Param { target, default: None, kind: ParamKind::Plain }
    });
    let body =
        Vec::from_iter(item.body.as_ref().filter(|body| body.text().len() < 256).and_then(lower_forwarding_call));
    let function =
        crate::syntax::Function { is_async: signature.is_async, ..create_function(params.collect(), body, span) };
    Some(ExprKind::Function(Arc::new(function)).with_span(span))
}

/// Lowers `body` if it is one call such as `other(a, b)` or `self.other(a, b)`.
fn lower_forwarding_call(body: &Snippet) -> Option<Stmt> {
    let (tokens, span) = (body.tokenize(), body.get_span());
    let (callee, [_, arguments @ .., close]) = tokens.split_at(tokens.iter().position(|token| token.text == "(")?)
    else {
        return None;
    };
    let is_simple = callee.iter().all(|it| is_name(it) || matches!(it.text, "." | "::"))
        && arguments.iter().all(|it| is_name(it) || it.text == ",");
    let list_names = |tokens: &[Token]| {
        Vec::from_iter(tokens.iter().filter(|it| is_name(it) && it.text != "Self").map(|it| Name::from(it.text)))
    };
    let args = list_names(arguments).iter().map(|name| create_name_expr(name, span)).collect();
    let call = create_call_expr(create_path_expr(&list_names(callee), span)?, args, span);
    (is_simple && close.text == ")").then(|| StmtKind::Return(Some(call)).with_span(span))
}
