//! Normalizes tokens, so that code has the same fingerprint before and after formatting.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_64_with_seed};

use super::rules::Terminator;
use super::{Outline, TokenKind};
use crate::util::text::{dedent, is_word_character};

/// A token that is significant for comparison.
#[derive(Clone, Copy, Debug)]
pub struct NormalizedToken {
    pub index: usize,
    /// The hash of the token's text, combined with `encode_layout` in a language whose layout is significant.
    pub hash: u64,
}

impl NormalizedToken {
    pub fn hash_all(tokens: &[Self]) -> u128 {
        let mut hasher = Xxh3Default::new();
        tokens.iter().for_each(|token| hasher.update(&token.hash.to_le_bytes()));
        hasher.digest128()
    }
}

impl Outline {
    /// Returns the tokens at `indexes` without optional punctuation and docstrings.
    pub fn normalize_tokens(&self, indexes: impl IntoIterator<Item = usize>) -> Vec<NormalizedToken> {
        let (mut normalized, mut first_depth) = (Vec::new(), None);
        for index in indexes.into_iter().filter(|index| !self.is_insignificant_token(*index)) {
            let layout = if self.has_significant_layout() { self.encode_layout(index, &mut first_depth) } else { 0 };
            normalized.push(NormalizedToken {
                index,
                hash: self.hash_token(self.tokens[index].kind, self.get_text(index)).wrapping_add(layout),
            });
        }
        normalized
    }

    fn has_significant_layout(&self) -> bool {
        self.uses_indentation() || self.syntax.terminator == Terminator::Command
    }

    fn is_insignificant_token(&self, index: usize) -> bool {
        let is_docstring = || self.syntax.has_docstrings && self.is_docstring(self.find_statement(index));
        match (self.get_text(index), self.get_text(index + 1)) {
            // A trailing comma makes a tuple of one item in parentheses, so it is optional only at the end of a line.
            (",", ")") => self.tokens[index + 1].starts_line,
            (",", "]" | "}") => true,
            (";", _) => self.syntax.terminator != Terminator::Semicolon,
            _ => self.is_string(index) && is_docstring(),
        }
    }

    /// Encodes whether the token at `index` starts a statement, at which depth relative to `first_depth`, and whether
    /// it is joined to the previous word of a command.
    fn encode_layout(&self, index: usize, first_depth: &mut Option<u64>) -> u64 {
        let (token, previous) = (&self.tokens[index], index.checked_sub(1));
        let follows_separator = previous.is_none_or(|previous| matches!(self.get_text(previous), ";" | "{"));
        if self.syntax.terminator == Terminator::Command {
            let is_operator = |index: usize| "|&;<>(){}".contains(self.get_text(index));
            let is_keyword = |index: usize| matches!(self.get_text(index), "then" | "do" | "else" | "in");
            let previous = previous.filter(|previous| !is_operator(*previous) && !is_operator(index));
            let is_joined = previous.is_some_and(|previous| self.tokens[previous].end == token.start);
            let continues_line = index > 0 && (is_keyword(index - 1) || "|&(".contains(self.get_text(index - 1)));
            let starts_command = follows_separator || (token.starts_line && !is_operator(index)) || continues_line;
            return if starts_command && self.get_text(index) != "}" { 1 } else { 2 * u64::from(is_joined) };
        }
        let statement = token.starts_line.then(|| self.find_statement(index));
        let Some(statement) = statement.filter(|id| self.statements[*id].header.start == index) else { return 0 };
        let depth = self.iter_ancestors(statement).count() as u64;
        depth.wrapping_sub(*first_depth.get_or_insert(depth)).wrapping_mul(2) | 1
    }

    /// Hashes the `text` of a token of `kind`, ignoring what a formatter may change.
    pub fn hash_token(&self, kind: TokenKind, text: &str) -> u64 {
        match kind {
            // A list of words, as in `%w[a b]`.
            TokenKind::String if matches!(text.as_bytes(), [sigil, b'w' | b'i', ..] if self.syntax.sigil == Some(*sigil)) =>
            {
                let words = text.get(3..text.len() - 1).unwrap_or(text).split_whitespace();
                xxh3_64(Vec::from_iter([&text[..2]].into_iter().chain(words)).join(" ").as_bytes())
            }
            TokenKind::String => {
                // Escapes and interpolations depend on the quotes.
                let is_plain = self.syntax.has_equivalent_quotes && !text.contains(['\\', '$', '{', '`']);
                let content = ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote));
                content.filter(|_| is_plain).map_or(xxh3_64(text.as_bytes()), |it| xxh3_64_with_seed(it.as_bytes(), 1))
            }
            TokenKind::DedentedString => {
                let (opening, content) =
                    text.split_once('\n').filter(|_| text.starts_with(['"', '\''])).unwrap_or(("", text));
                let (content, closing) = content.rsplit_once('\n').unwrap_or(("", content));
                xxh3_64([opening, &dedent(content), closing.trim_start()].join("\n").as_bytes())
            }
            TokenKind::Line | TokenKind::Annotation
                if self.syntax.has_directives || !self.syntax.annotations.text.is_empty() =>
            {
                let keeps_spaces = text.contains(['"', '\'']);
                let is_significant =
                    |it: &char| keeps_spaces || is_word_character(*it) || !(it.is_whitespace() || *it == '\\');
                xxh3_64(text.chars().filter(is_significant).collect::<String>().as_bytes())
            }
            TokenKind::Word
                if text.starts_with(|first: char| first.is_ascii_digit()) && !self.has_significant_layout() =>
            {
                xxh3_64(text.replace('_', "").as_bytes())
            }
            TokenKind::Word if self.syntax.is_case_insensitive => xxh3_64(text.to_lowercase().as_bytes()),
            _ => xxh3_64(text.as_bytes()),
        }
    }
}
