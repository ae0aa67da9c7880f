//! Finds the notices with which production code deprecates one name in favor of another.

use super::SymbolDiff;
use super::definition::{Definition, DefinitionKind};
use super::name_resolution::IndexedFile;
use crate::finding::Side;
use crate::syntax::tokens::{Lexer, Token, TokenKind, find_closing_bracket, get_token_text};
use crate::util::text::{split_identifier, split_words};

/// The maximum number of notices in one file that are inspected.
const MAX_NOTICES: usize = 200;

impl SymbolDiff<'_> {
    /// Returns `true` if a production file introduces `new`, and has a notice that deprecates `old` in its favor.
    pub(super) fn is_deprecated_in_favor_of(&self, old: &str, new: &str) -> bool {
        self.find_changed_modules(Side::Head, old).iter().any(|module| {
            let path = module.get_file_path();
            let Some((head_file, language)) =
                module.file.as_ref().zip(self.get_project(Side::Head).languages.find_by_path(path))
            else {
                return false;
            };
            let load_base_file = || self.base.load_module(path)?.file;
            head_file.contains_token(new)
                && load_base_file().is_some_and(|it| !it.contains_token(new) && it.contains_token(old))
                && has_notice(
                    head_file,
                    &Vec::from_iter(Lexer::new(&head_file.source.text, language.get_lexer_rules())),
                    [old, new],
                )
        })
    }
}

/// Returns `true` if a notice in `file` names `new` and applies to `old`. A notice is a `@deprecated` tag in a comment,
/// or a call or annotation with that word in its name or in a string. It applies to the names that it mentions and to
/// the one that is declared after it. In a function, it applies to all names that the function uses.
fn has_notice(file: &IndexedFile, tokens: &[Token], [old, new]: [&str; 2]) -> bool {
    let mentions = |text: &str, name: &str| split_words(text).any(|word| word == name);
    let is_mentioned = |tokens: &[Token], name: &str| tokens.iter().any(|token| mentions(token.text, name));
    let is_declared_at = |index: usize| {
        let mut header =
            tokens.iter().skip(index).take_while(|it| !matches!(it.text, "(" | "{" | "}" | ":" | "=" | ";" | ","));
        header.any(|token| token.text == old)
    };
    let is_doc_tag = |index: usize| {
        let trivia_start = index.checked_sub(1).map_or(0, |previous| tokens[previous].end());
        let comment = file.source.text.get(trivia_start..tokens[index].start).unwrap_or_default();
        comment.split_once("@deprecated").is_some_and(|(_, text)| mentions(text, new)) && is_declared_at(index)
    };
    let has_keyword = |index: &usize| {
        let text = tokens[*index].text;
        // The substring test is a prefilter that matches both `deprecated` and `Deprecated`.
        text.contains("eprecated") && split_identifier(text).iter().any(|word| word == "deprecated")
    };
    let is_notice_call = |index: usize| {
        let Some((open, close)) = find_arguments(tokens, index) else { return false };
        let (arguments, function) = (&tokens[open..close], find_function(&file.root, tokens[index].start as u32));
        is_mentioned(arguments, new)
            && (is_mentioned(arguments, old)
                || is_declared_at(close + 1)
                || function.is_some_and(|it| file.lex_definition(it).iter().any(|(_, text)| *text == old)))
    };
    (0..tokens.len()).any(is_doc_tag) || (0..tokens.len()).filter(has_keyword).take(MAX_NOTICES).any(is_notice_call)
}

/// Returns the indexes of the parentheses that follow the name at `index`, or else of those that enclose it.
fn find_arguments(tokens: &[Token], index: usize) -> Option<(usize, usize)> {
    let mut depth = 0;
    let open = if tokens[index].kind == TokenKind::Identifier && get_token_text(tokens, index + 1) == "(" {
        index + 1
    } else {
        (0..index).rfind(|&index| {
            depth += tokens[index].nesting_delta();
            depth > 0
        })?
    };
    (tokens[open].text == "(").then_some(open).zip(find_closing_bracket(tokens, open))
}

/// Returns the function among the descendants of `scope` that contains the byte `offset`.
fn find_function(scope: &Definition, offset: u32) -> Option<&Definition> {
    let member = scope.members.iter().find(|it| (it.span.start..it.span.end).contains(&offset))?;
    if member.kind == DefinitionKind::Function { Some(member) } else { find_function(member, offset) }
}
