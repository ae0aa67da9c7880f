//! Formats IR without spans.

use super::create_module;
use crate::syntax::{Expr, ExprKind, Function, Literal, Module, ParamKind, SequenceKind, Stmt, StmtKind};

impl Module {
    /// Formats the IR of all chunks, with one statement on each line.
    pub fn format_ir(&self) -> String {
        let chunks = self.chunks().iter().map(|chunk| self.lower_chunk(chunk));
        let statements = chunks.flat_map(|body| body.iter().map(format_statement).collect::<Vec<_>>());
        statements.collect::<Vec<_>>().join("\n")
    }

    /// Like `format_ir`, for the IR that the symbol index reads.
    pub fn format_definitions(&self) -> String {
        self.lower_with_types().iter().map(format_statement).collect::<Vec<_>>().join("\n")
    }
}

/// Lowers `text` as the file at `path` and formats its IR on one line.
pub fn format_lowered_file(path: &str, text: &str) -> String {
    let indented = create_module(path, text).format_ir();
    let unindented = Vec::from_iter(indented.lines().map(str::trim_start)).join("\n");
    unindented.replace("{\n", "{").replace("\n}", "}").replace('\n', "; ")
}

fn format_expr_list(items: &[Expr]) -> String {
    items.iter().map(format_expr).collect::<Vec<_>>().join(", ")
}

fn format_optional_expr(prefix: &str, item: &Option<Expr>) -> String {
    item.as_ref().map_or_else(String::new, |item| format!("{prefix}{}", format_expr(item)))
}

fn format_block(body: &[Stmt]) -> String {
    let lines: String = body.iter().map(|statement| format!("\n{}", format_statement(statement))).collect();
    if body.is_empty() { "{}".to_owned() } else { format!("{{{}\n}}", lines.replace('\n', "\n  ")) }
}

fn format_clause(keyword: &str, body: &[Stmt]) -> String {
    if body.is_empty() { String::new() } else { format!(" {keyword} {}", format_block(body)) }
}

fn format_decorators(decorators: &[Expr]) -> String {
    decorators.iter().map(|decorator| format!("@{} ", format_expr(decorator))).collect()
}

fn format_function(function: &Function) -> String {
    let params = function.params.iter().map(|param| {
        let kind = match param.kind {
            ParamKind::Plain => "",
            ParamKind::KeywordOnly => "named ",
            ParamKind::Rest => "*",
            ParamKind::RestKeys => "**",
        };
        format!("{kind}{}{}", format_expr(&param.target), format_optional_expr("=", &param.default))
    });
    format!(
        "{}{}{}{}({}) {}",
        format_decorators(&function.decorators),
        if function.is_async { "async " } else { "" },
        if function.is_arrow { "arrow" } else { "fn" },
        if function.is_generator { "*" } else { "" },
        params.collect::<Vec<_>>().join(", "),
        format_block(&function.body)
    )
}

pub fn format_expr(item: &Expr) -> String {
    match &item.kind {
        ExprKind::Literal(Literal::Int(number)) => number.to_string(),
        ExprKind::Literal(Literal::Float(number)) => format!("{number:?}"),
        ExprKind::Literal(Literal::String(text)) => format!("{text:?}").replace('"', "'"),
        ExprKind::Literal(Literal::Other(kind, text)) => format!("{kind}<{}>", text.escape_debug()),
        ExprKind::Literal(other) => format!("{other:?}"),
        ExprKind::Name(name) => name.to_string(),
        ExprKind::Member(object, name) => format!("{}.{name}", format_expr(object)),
        ExprKind::Index(object, index) => format!("{}[{}]", format_expr(object), format_expr(index)),
        ExprKind::Call { callee, args, is_new } => {
            format!("{}{}({})", if *is_new { "new " } else { "" }, format_expr(callee), format_expr_list(args))
        }
        ExprKind::Op(operator, operands) => format!("({operator} {})", format_expr_list(operands)),
        ExprKind::And(left, right) => format!("({} and {})", format_expr(left), format_expr(right)),
        ExprKind::Or(left, right) => format!("({} or {})", format_expr(left), format_expr(right)),
        ExprKind::Conditional(parts) => format!("(? {})", format_expr_list(&**parts)),
        ExprKind::List(SequenceKind::List, items) => format!("[{}]", format_expr_list(items)),
        ExprKind::List(sequence_kind, items) => format!("{sequence_kind:?}[{}]", format_expr_list(items)),
        ExprKind::Record(items) => format!("{{{}}}", format_expr_list(items)),
        ExprKind::Pair(key, value) => format!("{}: {}", format_expr(key), format_expr(value)),
        ExprKind::Keyword(name, value) => format!("{name}={}", format_expr(value)),
        ExprKind::Spread(value) => format!("*({})", format_expr(value)),
        ExprKind::SpreadKeys(value) => format!("**({})", format_expr(value)),
        ExprKind::Template(parts) => format!("`{}`", format_expr_list(parts)),
        ExprKind::Function(inner) => format_function(inner),
        ExprKind::Class(class) => {
            format!(
                "{}class({}) {}",
                format_decorators(&class.decorators),
                format_expr_list(&class.bases),
                format_block(&class.body)
            )
        }
        ExprKind::Assign { target, value, mode } => {
            format!("{} {} {}", format_expr(target), if mode.is_declaration() { ":=" } else { "=" }, format_expr(value))
        }
        ExprKind::Update { target, op, value } => format!("{} {op}= {}", format_expr(target), format_expr(value)),
        ExprKind::Default(target, value) => format!("{} default {}", format_expr(target), format_expr(value)),
        ExprKind::Await(value) => format!("(await {})", format_expr(value)),
        ExprKind::Yield(value) => format!("(yield {})", format_expr(value)),
        ExprKind::Import(specifier) => format!("<{specifier}>"),
        ExprKind::Block { label, body } => format!("{label}: {}", format_block(body)),
        ExprKind::StructLiteral(name, fields) => format!("{}{{{}}}", format_expr(name), format_expr_list(fields)),
        ExprKind::Copy(value) => format!("copy({})", format_expr(value)),
        ExprKind::Cast(value, target) => format!("({} as {})", format_expr(value), target.name),
        ExprKind::Attribute(name, args) => format!("{name}({})", format_expr_list(args)),
        ExprKind::Comprehension { sequence_kind, body } => format!("{sequence_kind:?}{}", format_block(body)),
        ExprKind::Opaque { names, .. } => format!("OPAQUE<{}>", names.join(" ")),
    }
}

fn format_statement(item: &Stmt) -> String {
    match &item.kind {
        StmtKind::Expr(value) => format_expr(value),
        StmtKind::Assert(value) => format!("assert {}", format_expr(value)),
        StmtKind::If { test, then, otherwise } => {
            format!("if {} {}{}", format_expr(test), format_block(then), format_clause("else", otherwise))
        }
        StmtKind::For { target, items, body, otherwise } => {
            format!(
                "for {} in {} {}{}",
                format_expr(target),
                format_expr(items),
                format_block(body),
                format_clause("else", otherwise)
            )
        }
        StmtKind::While { test, body, next } => {
            format!("while {} {}{}", format_expr(test), format_block(body), format_clause("next", next))
        }
        StmtKind::Try { body, handlers, otherwise, finally } => {
            let handlers = handlers.iter().map(|handler| {
                format!(
                    " catch{}{} {}",
                    format_optional_expr(" ", &handler.exception_type),
                    format_optional_expr(" as ", &handler.target),
                    format_block(&handler.body)
                )
            });
            let trailing_clauses = format_clause("else", otherwise) + &format_clause("finally", finally);
            format!("try {}{}{trailing_clauses}", format_block(body), handlers.collect::<String>())
        }
        StmtKind::With { manager, target, body } => {
            format!("with {}{} {}", format_expr(manager), format_optional_expr(" as ", target), format_block(body))
        }
        StmtKind::Block(body) => format_block(body),
        StmtKind::Return(value) => format!("return{}", format_optional_expr(" ", value)),
        StmtKind::Raise(error) => format!("raise{}", format_optional_expr(" ", error)),
        StmtKind::Break => "break".to_owned(),
        StmtKind::BreakTo { label, value } => format!("break {label}{}", format_optional_expr(" ", value)),
        StmtKind::Continue => "continue".to_owned(),
        StmtKind::NonLocal(names) => format!("outer {}", names.join(" ")),
        StmtKind::ImportAll(specifier) => format!("all <{specifier}>"),
        StmtKind::Export { name, value } => format!("export {name} {}", format_expr(value)),
    }
}
