//! Lowers test code to the IR, one item at a time.
//!
//! Lowering expands macros and resolves every name, so it needs the module tree. A local variable gets a unique name,
//! an item of test code becomes a variable of the tree, and anything else becomes its qualified name.

pub mod annotations;
mod attributes;
pub mod builtins;
mod calls;
mod control_flow;
pub mod definitions;
mod expressions;
mod formatting;
pub mod functions;
mod known_macros;
mod macros;
mod paths;
mod patterns;
mod statements;
mod unknown_code;

use std::rc::Rc;

use self::builtins::Builtin;
use super::crates::{Declaration, Module, Namespace, Resolver};
use super::syntax::kinds::{Field, Node};
use super::syntax::literals::parse_literal;
use super::syntax::snippet::Snippet;
use super::syntax::tokens::LEXER_RULES;
use crate::syntax::build::{Lowering, LoweringDepth, create_declaration_expr, create_name_expr, create_operator_expr};
use crate::syntax::tokens::LexerRules;
use crate::syntax::{Expr, ExprKind, Name, Operator, Span, Stmt};

/// The maximum number of bytes parsed for one item, including macro expansions. The rest is compared by tokens.
const MAX_PARSED_BYTES: usize = 16 << 20;
/// The number of bytes after a statement in which a use of a variable is searched for. Beyond it, one is assumed.
const MAX_USE_DISTANCE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mutability {
    Immutable,
    Mutable,
}

struct Local {
    name: Name,
    variable: Name,
    mutability: Mutability,
}

/// The lowering state. Its methods return `None` for unsupported syntax, which is then compared by its tokens.
pub struct Lowerer<'a> {
    resolver: Resolver<'a>,
    module: Rc<Module>,
    /// The name of the type that `Self` stands for.
    self_type: Option<Name>,
    /// The text of the syntax tree that is being lowered.
    code: Snippet,
    /// The offset at which the item ends in its file.
    item_end: u32,
    /// The variables and type parameters in scope, innermost last.
    locals: Vec<Local>,
    variable_count: usize,
    /// Whether the function being lowered contains `?`.
    has_try_operator: bool,
    /// The type that a `let` declares for the result of a call such as `parse`, with the span of that call.
    inferred_type: Option<(Span, Expr)>,
    remaining_bytes: usize,
    depth: LoweringDepth,
}

impl Lowering for Lowerer<'_> {
    const LEXER_RULES: &'static LexerRules = &LEXER_RULES;

    fn depth_mut(&mut self) -> &mut LoweringDepth {
        &mut self.depth
    }
}

impl<'a> Lowerer<'a> {
    pub fn new(resolver: Resolver<'a>, declaration: &Declaration) -> Self {
        Self {
            resolver,
            module: declaration.module.clone(),
            self_type: declaration.owner.as_ref().map(|owner| owner.name.clone()),
            code: declaration.item.code.clone(),
            item_end: declaration.item.code.get_span().end,
            locals: Vec::new(),
            variable_count: 0,
            has_try_operator: false,
            inferred_type: None,
            remaining_bytes: MAX_PARSED_BYTES,
            depth: LoweringDepth::default(),
        }
    }

    fn get_span(&self, node: Node) -> Span {
        self.code.map_span(node.range())
    }

    fn get_code(&self, node: Node) -> Snippet {
        self.code.slice(node.range())
    }

    /// Parses `code` between `prefix` and `suffix`, which make it one item, and calls `lower` with the node of that item.
    fn lower_parsed<T>(
        &mut self,
        [prefix, suffix]: [&str; 2],
        code: &Snippet,
        lower: impl FnOnce(&mut Self, Node) -> Option<T>,
    ) -> Option<T> {
        self.remaining_bytes = self.remaining_bytes.checked_sub(code.text().len() + 64)?;
        let wrapped = code.wrap(prefix, suffix);
        let tree = super::syntax::parse(wrapped.text(), &self.resolver.project.lowering_cache)
            .filter(|tree| tree.root().children().count() == 1)?;
        let outer = std::mem::replace(&mut self.code, wrapped.clone());
        let lowered = self.lower_nested(1, |this| lower(this, tree.root().first_child()?));
        self.code = outer;
        lowered
    }

    fn parse_expression(&mut self, code: &Snippet) -> Option<Expr> {
        // Most arguments of a macro are one token, which needs no parser.
        match code.tokenize()[..] {
            [token]
                if !token.text.starts_with('\'')
                    && let Some(literal) = parse_literal(token.text) =>
            {
                return Some(annotations::lower_literal(literal, token.text, code.select(&[token]).get_span()));
            }
            [token] if self.find_local(token.text).is_some() => {
                return Some(self.lower_path(&[token.text.into()], Namespace::Value, code.select(&[token]).get_span()));
            }
            _ => {}
        }
        self.lower_parsed(["let _=", "\n;"], code, |this, node| {
            Some(this.lower_expression(node.get_field(Field::Value)?))
        })
    }

    /// Lowers the expression `code`, by its tokens if it cannot be parsed.
    pub fn lower_code(&mut self, code: &Snippet) -> Expr {
        self.parse_expression(code).unwrap_or_else(|| self.lower_unparsed_code(code))
    }

    fn lower_unparsed_code(&mut self, code: &Snippet) -> Expr {
        Builtin::Unparsed.call(vec![self.lower_tokens(code)], code.get_span())
    }

    /// Calls `lower`, and then ends the scope of the variables and items that it declared.
    fn lower_in_scope<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (local_count, module) = (self.locals.len(), self.module.clone());
        let lowered = lower(self);
        self.locals.truncate(local_count);
        self.module = module;
        lowered
    }

    fn create_variable(&mut self, name: &str) -> Name {
        self.variable_count += 1;
        smol_str::format_smolstr!("{name} {}", self.variable_count)
    }

    fn declare_local(&mut self, name: Name, mutability: Mutability) -> Name {
        let variable = self.create_variable(&name);
        self.locals.push(Local { name, variable: variable.clone(), mutability });
        variable
    }

    fn find_local(&self, name: &str) -> Option<&Local> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    /// Appends a statement to `statements` that stores `value` in a new variable, and returns that variable.
    fn store_temporary(&mut self, value: Expr, statements: &mut Vec<Stmt>) -> Expr {
        let variable = create_name_expr(&self.create_variable(""), value.span);
        statements.push(create_declaration(variable.clone(), value));
        variable
    }
}

fn create_declaration(target: Expr, value: Expr) -> Stmt {
    let span = value.span;
    create_declaration_expr(target, value, span).into_statement()
}

fn create_block(label: &str, body: Vec<Stmt>, span: Span) -> Expr {
    ExprKind::Block { label: label.into(), body }.with_span(span)
}

fn create_negation(operand: Expr, span: Span) -> Expr {
    create_operator_expr(Operator::Not, vec![operand], span)
}
