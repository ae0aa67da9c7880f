//! Lowers the macros of the standard library and of well-known test libraries by their meaning.

use super::builtins::{Builtin, create_method_call};
use super::control_flow::{RETURN_LABEL, create_sequence};
use super::formatting::split_named_argument;
use super::{Lowerer, create_block, create_negation};
use crate::interpreter::{Interpreter, lookup_by_name};
use crate::languages::rust::crates::cfg::{Polarity, eval_predicate};
use crate::languages::rust::syntax::kinds::Field;
use crate::languages::rust::syntax::literals::parse_string;
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{Context, find_terminator};
use crate::syntax::build::{Lowering, create_call_expr, create_name_expr, create_pair_expr, create_string_expr};
use crate::syntax::{Expr, ExprKind, Literal, SequenceKind, Span, StmtKind};

struct Invocation<'a> {
    name: &'a str,
    /// The text between the brackets.
    code: &'a Snippet,
    arguments: &'a [Snippet],
    span: Span,
}

/// Lowers an invocation. Returns `None` if it does not model the arguments, which are then compared by their tokens.
type Handler = fn(&mut Lowerer, &Invocation) -> Option<Expr>;

/// The arguments after the operands of an assertion are its failure message.
const MACROS: &[(&str, Handler)] = &[
    ("assert prop_assert", |lowerer, it| Some(create_assertion(lowerer.lower_code(it.arguments.first()?), it.span))),
    ("assert_eq assert_str_eq prop_assert_eq", |lowerer, it| {
        Some(create_assertion(lower_equality(lowerer, it)?, it.span))
    }),
    ("assert_ne prop_assert_ne", |lowerer, it| {
        Some(create_assertion(create_negation(lower_equality(lowerer, it)?, it.span), it.span))
    }),
    ("assert_matches", |lowerer, it| {
        let [value, pattern, ..] = it.arguments else { return None };
        Some(create_assertion(lowerer.lower_matches(value, pattern, it.span)?, it.span))
    }),
    ("assert_ok assert_some", |lowerer, it| {
        Some(create_method_call("unwrap", vec![lowerer.lower_code(it.arguments.first()?)], it.span))
    }),
    ("assert_err assert_none", |lowerer, it| {
        Some(create_method_call("unwrap_err", vec![lowerer.lower_code(it.arguments.first()?)], it.span))
    }),
    // A rejected input ends its test case.
    ("prop_assume", |lowerer, it| {
        let test = create_negation(lowerer.lower_code(it.arguments.first()?), it.span);
        let then = vec![StmtKind::BreakTo { label: RETURN_LABEL.into(), value: None }.with_span(it.span)];
        Some(create_statement_block(StmtKind::If { test, then, otherwise: Vec::new() }, it.span))
    }),
    // A release build omits these.
    ("debug_assert debug_assert_eq debug_assert_ne", |lowerer, it| {
        let then = vec![lowerer.lower_known_macro(it.name.strip_prefix("debug_")?, it.code, it.span)?.into_statement()];
        let test = Lowerer::create_configuration_test(&["debug_assertions".into()], it.span);
        Some(create_statement_block(StmtKind::If { test, then, otherwise: Vec::new() }, it.span))
    }),
    ("panic unreachable todo unimplemented", |_, it| {
        Some(create_statement_block(StmtKind::Raise(Some(create_name_expr("panic", it.span))), it.span))
    }),
    (
        "assert_snapshot assert_debug_snapshot assert_compact_debug_snapshot assert_display_snapshot \
         assert_json_snapshot assert_compact_json_snapshot assert_yaml_snapshot assert_ron_snapshot \
         assert_toml_snapshot assert_csv_snapshot assert_binary_snapshot",
        |lowerer, it| lowerer.lower_snapshot(it.name, it.arguments.to_vec(), it.span),
    ),
    ("with_settings", |lowerer, it| {
        let [settings, body] = it.arguments else { return None };
        let patch = Builtin::Patch.call(vec![lowerer.lower_tokens(settings)], settings.get_span());
        Some(create_sequence(vec![patch.into_statement()], lowerer.lower_code(body), it.span))
    }),
    ("matches", |lowerer, it| {
        let [value, pattern] = it.arguments else { return None };
        lowerer.lower_matches(value, pattern, it.span)
    }),
    ("vec", |lowerer, it| Some(Expr { span: it.span, ..lowerer.parse_expression(&it.code.wrap("[", "\n]"))? })),
    ("dbg pin", |lowerer, it| Some(lowerer.lower_code(it.get_only_argument()?))),
    ("format format_args", |lowerer, it| lowerer.lower_format(it.arguments, "", it.span)),
    ("write writeln", lower_write),
    ("print println eprint eprintln", |lowerer, it| {
        let values = it.arguments.iter().filter_map(|code| lowerer.parse_expression(&split_named_argument(code).1));
        Some(create_call_expr(create_name_expr("println", it.span), values.collect(), it.span))
    }),
    ("concat", |lowerer, it| {
        let parts = it.arguments.iter().flat_map(|code| [create_string_expr("", it.span), lowerer.lower_code(code)]);
        Some(ExprKind::Template(parts.chain([create_string_expr("", it.span)]).collect()).with_span(it.span))
    }),
    ("stringify", |_, it| Some(create_string_expr(&it.code.normalize(), it.span))),
    ("env", |lowerer, it| {
        parse_string(it.get_only_argument()?.text()).filter(|variable| variable == "CARGO_MANIFEST_DIR")?;
        let path =
            Interpreter::create_absolute_path(&lowerer.module.package.directory, &lowerer.module.resolve_span(it.span));
        Some(create_string_expr(path.as_string()?, it.span))
    }),
    ("include_str include_bytes", |lowerer, it| {
        Some(Builtin::IncludeFile.call(vec![lowerer.lower_code(it.get_only_argument()?)], it.span))
    }),
    ("cfg", lower_predicate),
    ("json", |lowerer, it| match it.get_only_argument()? {
        // `Literal::Null` is also `()`, so `== Some(json!(null))` would test only the variant.
        code if code.text() == "null" => Some(create_name_expr("serde_json#Value.Null", it.span)),
        code => Some(lowerer.lower_json(code)),
    }),
    ("join", |lowerer, it| {
        let awaited = it
            .arguments
            .iter()
            .map(|code| ExprKind::Await(Box::new(lowerer.lower_code(code))).with_span(code.get_span()));
        Some(ExprKind::List(SequenceKind::Tuple, awaited.collect()).with_span(it.span))
    }),
];

impl Invocation<'_> {
    fn get_only_argument(&self) -> Option<&Snippet> {
        self.arguments.first().filter(|_| self.arguments.len() == 1)
    }
}

fn create_statement_block(statement: StmtKind, span: Span) -> Expr {
    create_block("", vec![statement.with_span(span)], span)
}

fn create_assertion(condition: Expr, span: Span) -> Expr {
    create_statement_block(StmtKind::Assert(condition), span)
}

fn lower_equality(lowerer: &mut Lowerer, invocation: &Invocation) -> Option<Expr> {
    let operands = invocation.arguments.get(..2)?.iter().map(|code| lowerer.lower_code(code));
    Some(Builtin::Equal.call(operands.collect(), invocation.span))
}

fn lower_write(lowerer: &mut Lowerer, &Invocation { name, arguments, span, .. }: &Invocation) -> Option<Expr> {
    let (writer, arguments) = arguments.split_first()?;
    let writer = lowerer.lower_parsed(["let _=", "\n;"], writer, |this, node| {
        Some(this.lower_mutable_borrow(node.get_field(Field::Value)?))
    })?;
    let text = lowerer.lower_format(arguments, if name == "write" { "" } else { "\n" }, span)?;
    Some(create_method_call("write_fmt", vec![writer, text], span))
}

fn lower_predicate(lowerer: &mut Lowerer, invocation: &Invocation) -> Option<Expr> {
    let (predicate, span) = (invocation.get_only_argument()?, invocation.span);
    Some(
        match [Polarity::Positive, Polarity::Negative].map(|it| eval_predicate(predicate, it, &lowerer.module.package))
        {
            [Some(predicates), _] if predicates.is_empty() => Literal::Bool(true).with_span(span),
            [Some(predicates), negative] if negative.as_ref().is_none_or(|it| !it.is_empty()) => {
                Lowerer::create_configuration_test(&predicates, span)
            }
            _ => Literal::Bool(false).with_span(span),
        },
    )
}

impl Lowerer<'_> {
    /// Lowers an invocation of the macro `name` with the arguments `code`, if `MACROS` has a handler for it.
    pub(super) fn lower_known_macro(&mut self, name: &str, code: &Snippet, span: Span) -> Option<Expr> {
        lookup_by_name(MACROS, name)?(
            self,
            &Invocation { name, code, arguments: &code.split(Context::Expression), span },
        )
    }

    /// Lowers `matches!(value, pattern)`.
    fn lower_matches(&mut self, value: &Snippet, pattern: &Snippet, span: Span) -> Option<Expr> {
        let (value, mut statements) = (self.lower_code(value), Vec::new());
        let subject = self.store_temporary(value, &mut statements);
        let test = self.lower_parsed(["let _=match x{", "\n=>0};"], pattern, |this, node| {
            let arm = node.get_field(Field::Value)?.iter_field_children(Field::Body).next()?;
            this.lower_in_scope(|this| this.lower_arm_pattern(arm.get_field(Field::Pattern)?, &subject))
        })?;
        Some(create_sequence(statements, test, span))
    }

    /// Lowers an insta assertion: `(name?, value, redactions?, @"inline snapshot"?)`.
    fn lower_snapshot(&mut self, format: &str, mut arguments: Vec<Snippet>, span: Span) -> Option<Expr> {
        let inline = match arguments.pop_if(|last| last.text().starts_with('@')) {
            Some(literal) => create_string_expr(&parse_string(&literal.text()[1..])?, literal.get_span()),
            None => Literal::Null.with_span(span),
        };
        let is_redaction = |code: &mut Snippet| {
            code.text().starts_with(['{', 'm']) && code.tokenize().iter().any(|it| it.text == "=>")
        };
        let redactions = (arguments.len() > 1).then(|| arguments.pop_if(is_redaction)).flatten();
        let (name, value) = match &arguments[..] {
            [value] => (Literal::Null.with_span(span), value),
            [name, value] | [name, value, _] => (self.lower_code(name), value),
            _ => return None,
        };
        let format = if format == "assert_display_snapshot" { "assert_snapshot" } else { format };
        let mut args = vec![name, inline, self.lower_code(value), create_string_expr(format, span)];
        args.extend(redactions.map(|code| self.lower_tokens(&code)));
        Some(Builtin::Snapshot.call(args, span))
    }

    /// Lowers the argument of `json!`.
    fn lower_json(&mut self, code: &Snippet) -> Expr {
        let (tokens, span) = (code.tokenize(), code.get_span());
        let is_one_group =
            crate::syntax::tokens::find_closing_bracket(&tokens, 0).is_some_and(|close| close + 1 == tokens.len());
        let kind = self.lower_nested(2, |this| match &tokens[..] {
            [null] if null.text == "null" => Some(ExprKind::Literal(Literal::Null)),
            [open, inner @ .., _] if is_one_group && open.text == "[" => Some(ExprKind::List(
                SequenceKind::List,
                code.select(inner).split(Context::Expression).iter().map(|it| this.lower_json(it)).collect(),
            )),
            [open, inner @ .., _] if is_one_group && open.text == "{" => {
                let lower_entry = |entry: &Snippet| {
                    let tokens = entry.tokenize();
                    let (key, value) = tokens.split_at(find_terminator(&tokens, &[":"], Context::Expression));
                    Some(create_pair_expr(
                        this.lower_code(&entry.select(key)),
                        this.lower_json(&entry.select(value.get(1..)?)),
                    ))
                };
                Some(ExprKind::Record(
                    code.select(inner).split(Context::Expression).iter().map(lower_entry).collect::<Option<_>>()?,
                ))
            }
            _ => None,
        });
        kind.map_or_else(|| self.lower_code(code), |kind| kind.with_span(span))
    }
}
