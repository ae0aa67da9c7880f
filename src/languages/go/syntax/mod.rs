//! Lowers Go source to the IR. Types are values, which the dialect uses for zero values and composite literals.

pub mod builtins;
mod control_flow;
mod declarations;
mod expressions;
mod kinds;
pub mod outline;
mod statements;

use rustc_hash::FxHashSet;

use self::kinds::Kind;
use crate::syntax::build::{Lowering, LoweringDepth, create_declaration_expr, create_name_expr};
use crate::syntax::error_recovery::{GrammarWorkarounds, MaskedSource, parse_with_recovery};
use crate::syntax::tokens::LexerRules;
use crate::syntax::tree::Grammar;
use crate::syntax::{Expr, Name, Span, Stmt, TypeAnnotations};

static GRAMMAR: Grammar<Kind> = Grammar {
    name: "go",
    load: || tree_sitter_go::LANGUAGE.into(),
    workarounds: GrammarWorkarounds {
        preprocess: |_| {},
        mask_misparses: |_, _| false,
        mask_unsupported_syntax: mask_new_calls,
        isolate_errors: |_| {},
    },
};

/// The grammar accepts only a type as the argument of `new`, which takes an expression since Go 1.26.
fn mask_new_calls(source: &mut MaskedSource<Kind>) {
    for offset in memchr::memmem::find_iter(source.text.as_bytes(), "new(") {
        source.mask_range(offset..offset + 3, b'n');
    }
}

pub fn lower_text(text: &str, annotations: TypeAnnotations) -> Vec<Stmt> {
    match parse_with_recovery(text, &GRAMMAR) {
        Some(tree) => Lowerer { annotations, ..Lowerer::default() }.lower_file(tree.root()),
        None => Lowerer::lower_unparsed_chunk(text),
    }
}

/// The lowering state. Its methods return `None` for unsupported syntax, which is then compared by its tokens.
#[derive(Default)]
struct Lowerer {
    annotations: TypeAnnotations,
    /// The local names in scope, innermost last, each with its type if a `var` declares it without a value.
    locals: Vec<(Name, Option<Expr>)>,
    /// The names of the locals whose address has been taken.
    addressed_names: FxHashSet<Name>,
    /// The variables of the current top-level declaration whose fields or items it assigns.
    mutated_names: FxHashSet<Name>,
    /// Empty unless a whole file is lowered.
    imports: Vec<outline::Import>,
    function: FunctionState,
    iota: i128,
    depth: LoweringDepth,
}

#[derive(Default)]
struct FunctionState {
    named_results: Vec<Expr>,
    has_defer: bool,
    /// The label of the `switch` or `select` that a plain `break` leaves, or `None` directly inside a loop.
    break_label: Option<Name>,
}

impl Lowering for Lowerer {
    const LEXER_RULES: &'static LexerRules = &outline::LEXER_RULES;

    fn depth_mut(&mut self) -> &mut LoweringDepth {
        &mut self.depth
    }
}

impl Lowerer {
    /// Calls `lower`, and then ends the scope of the names that it declared.
    fn lower_in_scope<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let local_count = self.locals.len();
        let lowered = lower(self);
        self.locals.truncate(local_count);
        lowered
    }

    fn declare_local(&mut self, name: &str, span: Span) -> Expr {
        self.locals.push((name.into(), None));
        create_name_expr(name, span)
    }

    fn find_local(&self, name: &str) -> Option<&(Name, Option<Expr>)> {
        self.locals.iter().rfind(|(local, _)| local == name)
    }
}

fn create_declaration(target: Expr, value: Expr, span: Span) -> Stmt {
    create_declaration_expr(target, value, span).into_statement()
}
