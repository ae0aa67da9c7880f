//! The outline of a file in any language: its tokens, grouped into nested statements with roles.
//!
//! No grammar is involved, so the structure is approximate. Where it is in doubt, a statement is extended rather than
//! cut short, and counts as setup rather than as unrelated code.

mod fingerprint;
mod lexer;
mod nesting;
mod roles;
mod rules;
mod statements;

use std::ops::Range;
use std::sync::Arc;

pub use self::fingerprint::NormalizedToken;
pub use self::lexer::{Token, TokenKind};
pub use self::roles::Role;
pub use self::rules::*;
use super::Source;

/// An index into [`Outline::statements`].
pub type StatementId = usize;

#[derive(Debug)]
pub struct Outline {
    pub source: Arc<Source>,
    pub syntax: &'static TokenSyntax,
    pub tokens: Vec<Token>,
    /// The byte range of each comment.
    pub comments: Vec<Range<usize>>,
    /// In source order, each statement before its children. The first is the whole file.
    pub statements: Vec<Statement>,
}

/// A statement or declaration, with the attributes above it. All ranges are token indexes.
#[derive(Debug)]
pub struct Statement {
    pub tokens: Range<usize>,
    /// The tokens between the attributes and the first body.
    pub header: Range<usize>,
    pub has_body: bool,
    pub parent: Option<StatementId>,
    /// The statements of all its bodies, including those in arguments.
    pub children: Vec<StatementId>,
    pub role: Role,
    /// The token index of the name that the statement defines.
    pub name: Option<usize>,
    /// The token index of the string that names a test or a suite.
    pub title: Option<usize>,
}

impl Outline {
    pub const ROOT: StatementId = 0;

    pub fn new(source: Arc<Source>, syntax: &'static TokenSyntax) -> Self {
        let source = (syntax.expose_doctests)(&source.text).map_or(source.clone(), |it| Source::new(&source.path, it));
        let (mut tokens, comments) = lexer::tokenize(&source.text, syntax);
        match syntax.blocks {
            BlockSyntax::Sections { keywords, first_step_level } => {
                nesting::apply_sections(&source.text, &mut tokens, keywords, first_step_level)
            }
            _ => nesting::pair_tokens(&source.text, &mut tokens, &syntax.blocks),
        }
        let mut outline = Self { source, syntax, tokens, comments, statements: Vec::new() };
        outline.build_statements();
        outline.assign_roles();
        outline
    }

    /// Returns the text of the token at `index`, or an empty string if `index` is out of bounds.
    pub fn get_text(&self, index: usize) -> &str {
        self.tokens.get(index).map_or("", |token| &self.source.text[token.start..token.end])
    }

    /// Returns the text of the token at `index` without the quotes of a string.
    pub fn get_unquoted_text(&self, index: usize) -> &str {
        self.get_text(index).trim_matches(['"', '\'', '`'])
    }

    pub fn is_word(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(|token| token.kind == TokenKind::Word)
    }

    pub fn is_string(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(Token::is_string)
    }

    /// Returns the byte range of the tokens at `indexes`.
    pub fn get_byte_range(&self, indexes: Range<usize>) -> Range<usize> {
        let tokens = &self.tokens[indexes];
        tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// Returns the index of the first token that ends after byte `offset`.
    pub fn find_token(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| token.end <= offset)
    }

    /// Returns the innermost statement that contains the token at `index`.
    pub fn find_statement(&self, index: usize) -> StatementId {
        let last = self.statements.partition_point(|statement| statement.tokens.start <= index).saturating_sub(1);
        self.iter_ancestors(last).find(|id| self.statements[*id].tokens.contains(&index)).unwrap_or(Self::ROOT)
    }

    /// Yields `id` and each enclosing statement, ending with the file.
    pub fn iter_ancestors(&self, id: StatementId) -> impl Iterator<Item = StatementId> {
        std::iter::successors(Some(id), |id| self.statements[*id].parent)
    }

    /// Yields the indexes in `range`, skipping the content and the closer of each bracket or keyword block.
    pub fn iter_outer_tokens(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let get_next = |index: &usize| Some(self.tokens.get(*index)?.closer + 1);
        std::iter::successors(Some(range.start), get_next).take_while(move |index| *index < range.end)
    }

    /// Yields the tokens of statement `id` that belong to none of its children.
    pub fn iter_own_tokens(&self, id: StatementId) -> impl Iterator<Item = usize> {
        let statement = &self.statements[id];
        let children = || statement.children.iter().map(|child| &self.statements[*child].tokens);
        let starts = std::iter::once(statement.tokens.start).chain(children().map(|child| child.end));
        starts
            .zip(children().map(|child| child.start).chain([statement.tokens.end]))
            .flat_map(|(start, end)| start..end)
    }

    pub fn has_tests(&self) -> bool {
        self.statements.iter().any(|statement| statement.role == Role::Test)
    }
}
