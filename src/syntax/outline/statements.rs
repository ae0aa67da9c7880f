//! Groups tokens into statements, and finds the bodies of each.

use std::ops::Range;

use super::rules::{AttributeSyntax, BlockSyntax, Terminator};
use super::{Outline, Role, Statement, StatementId, TokenKind};

/// A statement at this depth has no children.
const MAX_DEPTH: usize = 48;

impl Outline {
    pub(super) fn build_statements(&mut self) {
        let tokens = 0..self.tokens.len();
        self.push_statement(tokens.clone(), 0..0, None);
        self.statements[Self::ROOT].has_body = true;
        self.add_children(Self::ROOT, tokens, 0);
    }

    fn push_statement(&mut self, tokens: Range<usize>, header: Range<usize>, parent: Option<usize>) -> StatementId {
        let (id, has_body, children) = (self.statements.len(), header.end < tokens.end, Vec::new());
        let (role, name, title) = (Role::Suite, None, None);
        self.statements.push(Statement { tokens, header, has_body, parent, children, role, name, title });
        if let Some(parent) = parent {
            self.statements[parent].children.push(id);
        }
        id
    }

    fn add_children(&mut self, parent: StatementId, body: Range<usize>, depth: usize) {
        let mut start = body.start;
        while start < body.end && depth < MAX_DEPTH {
            let header_start = self.skip_attributes(start..body.end);
            let end = self.find_statement_end(header_start..body.end);
            let (header_end, bodies) = self.find_bodies(header_start..end);
            if self.get_text(start) != ";" || end > start + 1 {
                let id = self.push_statement(start..end, header_start..header_end, Some(parent));
                bodies.into_iter().for_each(|body| self.add_children(id, body, depth + 1));
            }
            start = end;
        }
    }

    pub(super) fn uses_indentation(&self) -> bool {
        matches!(self.syntax.blocks, BlockSyntax::Indentation | BlockSyntax::Sections { .. })
    }

    /// Returns the index of the first token of `range` that follows its leading attributes. The last token is never
    /// skipped.
    fn skip_attributes(&self, range: Range<usize>) -> usize {
        let get_next = |index: &usize| self.find_attribute_end(*index..range.end).filter(|end| *end < range.end);
        std::iter::successors(Some(range.start), get_next).last().unwrap_or(range.start)
    }

    /// Returns the index after the attribute at the start of `range`, if there is one.
    pub fn find_attribute_end(&self, range: Range<usize>) -> Option<usize> {
        let (index, token) = (range.start, self.tokens.get(range.start).filter(|_| !range.is_empty())?);
        match (&self.syntax.attributes, self.get_text(index)) {
            _ if token.kind == TokenKind::Annotation => Some(index + 1),
            (AttributeSyntax::Bracketed, "[") => Some(token.closer + 1),
            (AttributeSyntax::Bracketed, "#") if self.get_text(index + 1) == "[" => {
                Some(self.tokens[index + 1].closer + 1)
            }
            (AttributeSyntax::Annotation, "@") if self.is_word(index + 1) => {
                let mut end = index + 2;
                while matches!(self.get_text(end), "." | ":") && self.is_word(end + 1) {
                    end += 2;
                }
                Some(if self.get_text(end) == "(" { self.tokens[end].closer + 1 } else { end })
            }
            (AttributeSyntax::Line(prefixes), _)
                if prefixes.iter().any(|prefix| self.source.text[token.start..].starts_with(prefix)) =>
            {
                Some(self.find_line_end(range))
            }
            _ => None,
        }
    }

    /// Returns the index after the logical line at the start of `range`.
    fn find_line_end(&self, range: Range<usize>) -> usize {
        self.iter_outer_tokens(range.clone()).skip(1).find(|index| self.tokens[*index].starts_line).unwrap_or(range.end)
    }

    fn find_statement_end(&self, range: Range<usize>) -> usize {
        let iter_indexes = || self.iter_outer_tokens(range.clone());
        let mut pairs = iter_indexes().zip(iter_indexes().skip(1));
        let boundary = pairs.find(|(previous, next)| self.is_statement_boundary(range.start, *previous, *next));
        boundary.map_or(range.end, |(_, next)| next)
    }

    /// Returns `true` if the statement whose header starts at `first` ends between `previous` and `next`, which are
    /// consecutive items of `iter_outer_tokens`.
    fn is_statement_boundary(&self, first: usize, previous: usize, next: usize) -> bool {
        let (last_text, next_text) = (self.get_text(next - 1), self.get_text(next));
        let (indent, next_token) = (self.tokens[first].indent, &self.tokens[next]);
        if self.tokens[first].kind == TokenKind::Line {
            return true;
        }
        let is_continuation = self.syntax.vocabulary.continuations.contains(next_text);
        if self.uses_indentation() {
            let is_list_item = next_text == "-" && last_text == ":" && self.get_text(first) != "-";
            let is_outdented = next_token.indent < indent || (next_token.indent == indent && !is_list_item);
            return next_token.starts_line && is_outdented && !is_continuation;
        }
        if is_continuation || self.get_text(previous) == ";" {
            return !is_continuation;
        }
        // A closer that is indented more than the header was probably paired with the wrong opener.
        let ends_block = previous < next - 1 && !matches!(last_text, ")" | "]");
        let is_indented = next_token.indent > indent && (!ends_block || self.tokens[next - 1].indent > indent);
        match self.syntax.terminator {
            Terminator::Semicolon => {
                let starts_statement = next_token.kind != TokenKind::Punctuation || "[#@$~\\".contains(next_text);
                ends_block && starts_statement && (next_text == "@" || !(next_token.starts_line && is_indented))
            }
            terminator => {
                let has_trailing_operator = matches!(last_text, "," | "." | "=" | "&")
                    || (last_text == "|" && terminator == Terminator::Command);
                let operators = if terminator == Terminator::Command { "{" } else { "{.?&|:=" };
                let has_leading_operator = operators.contains(next_text) && !(ends_block && next_text == "{");
                next_token.starts_line && !is_indented && !has_trailing_operator && !has_leading_operator
            }
        }
    }

    /// Returns the end of the header of the statement at `range`, and the token range of each of its bodies.
    fn find_bodies(&self, range: Range<usize>) -> (usize, Vec<Range<usize>>) {
        if self.uses_indentation() {
            let header_end = self.find_line_end(range.clone());
            return (header_end, Vec::from_iter(Some(header_end..range.end)));
        }
        let (mut header_end, mut bodies, mut index) = (range.end, Vec::new(), range.start);
        while index < range.end {
            let closer = self.tokens[index].closer.min(range.end - 1);
            if closer == index || matches!(self.get_text(index), "(" | "[") {
                index += 1;
                continue;
            }
            // The header of a keyword block extends to the end of its line.
            let is_body_start = |index: &usize| self.tokens[*index].starts_line || self.get_text(*index) == ";";
            let line_end =
                self.is_word(index).then(|| self.iter_outer_tokens(index + 1..closer + 1).find(is_body_start));
            let body_start = line_end.flatten().unwrap_or(index + 1);
            if bodies.is_empty() {
                header_end = body_start;
            }
            bodies.push(body_start..closer);
            index = closer + 1;
        }
        (header_end, bodies)
    }
}
