//! Parses text that a grammar rejects or misparses, by parsing a masked copy of the same length.
//!
//! Syntax that the grammar is known not to support is masked first. A statement that still fails is replaced by a
//! placeholder: an identifier in the copy, and an `Unparsed` node in the tree.

use std::ops::Range;

use super::MAX_CODE_BYTES;
use super::tokens::{Token, get_byte_range};
use super::tree::{Grammar, Node, NodeKind, ParseBudget, Tree, is_valid_syntax};

/// The maximum number of calls of `mask_misparses`. Fixing one misparse can reveal another, as in `await a<T>()!.b`.
const MAX_REPARSES: usize = 4;

/// Source `text` with a `masked` copy of the same length, which is what the parser reads.
pub struct MaskedSource<'a, K: NodeKind> {
    pub text: &'a str,
    pub masked: Vec<u8>,
    pub grammar: &'static Grammar<K>,
    budget: ParseBudget,
    /// Byte ranges replaced by placeholders, in source order.
    placeholders: Vec<Range<usize>>,
}

impl<'a, K: NodeKind> MaskedSource<'a, K> {
    pub fn mask_range(&mut self, range: Range<usize>, byte: u8) {
        self.masked.get_mut(range).unwrap_or_default().fill(byte);
    }

    /// Replaces `tokens` with `prefix`, a placeholder identifier and `suffix`. Does nothing if those do not fit.
    pub fn insert_placeholder(&mut self, tokens: &[Token], prefix: &str, suffix: &str) {
        let range = get_byte_range(tokens);
        if range.len() > prefix.len() + suffix.len() {
            self.mask_range(range.clone(), b'_');
            self.masked[range.start..range.start + prefix.len()].copy_from_slice(prefix.as_bytes());
            self.masked[range.end - suffix.len()..range.end].copy_from_slice(suffix.as_bytes());
            while self.placeholders.pop_if(|inner| range.contains(&inner.start)).is_some() {}
            self.placeholders.push(range);
        }
    }

    /// Returns `true` if `tokens`, as currently masked, parse between `prefix` and `suffix`.
    pub fn can_parse_tokens(&self, prefix: &str, tokens: &[Token], suffix: &str) -> bool {
        self.can_parse(&[prefix.as_bytes(), &self.masked[get_byte_range(tokens)], suffix.as_bytes()].concat())
    }

    pub fn can_parse(&self, text: &[u8]) -> bool {
        is_valid_syntax(text, self.grammar, &self.budget)
    }

    fn parse(&self) -> Option<Tree<'a, K>> {
        Tree::parse(self.text, &self.masked, self.grammar, &self.budget)
    }
}

/// A language's workarounds for defects in its grammar.
pub struct GrammarWorkarounds<K: NodeKind> {
    /// Masks constructs that are always misparsed. Runs before the first parse.
    pub preprocess: fn(&mut MaskedSource<K>),
    /// Masks constructs that were misparsed in an error-free tree. Returns `true` if it masked any.
    pub mask_misparses: fn(&mut MaskedSource<K>, Node<K>) -> bool,
    /// Masks valid constructs that the grammar rejects. Runs after the first failed parse.
    pub mask_unsupported_syntax: fn(&mut MaskedSource<K>),
    /// Replaces each statement that does not parse on its own with a placeholder. Runs after the second failed parse.
    pub isolate_errors: fn(&mut MaskedSource<K>),
}

/// Parses `text` with `grammar`. Returns `None` if `text` is too large, exhausts the budget or cannot be recovered.
pub fn parse_with_recovery<'a, K: NodeKind>(text: &'a str, grammar: &'static Grammar<K>) -> Option<Tree<'a, K>> {
    if text.len() > MAX_CODE_BYTES {
        return None;
    }
    let workarounds = &grammar.workarounds;
    let mut source = MaskedSource {
        text,
        masked: text.as_bytes().to_vec(),
        grammar,
        budget: ParseBudget::default(),
        placeholders: Vec::new(),
    };
    // The grammars do not end a comment at a lone carriage return.
    for offset in
        memchr::memchr_iter(b'\r', text.as_bytes()).filter(|offset| text.as_bytes().get(offset + 1) != Some(&b'\n'))
    {
        source.masked[offset] = b'\n';
    }
    (workarounds.preprocess)(&mut source);
    let mut recovery_passes = [workarounds.mask_unsupported_syntax, workarounds.isolate_errors].into_iter();
    let mut reparses = 0..MAX_REPARSES;
    loop {
        match source.parse() {
            None if source.budget.is_exhausted() => return None,
            None => recovery_passes.next()?(&mut source),
            Some(tree) if reparses.next().is_some() && (workarounds.mask_misparses)(&mut source, tree.root()) => {}
            Some(mut tree) => {
                return tree.mark_unparsed_ranges(&source.placeholders).then_some(tree);
            }
        }
    }
}
