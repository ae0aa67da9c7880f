//! Finds a token sequence anywhere in the specs, with or without a clause marker.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Clause, Document, Specs};

pub(super) struct TextIndex<'a> {
    specs: &'a Specs,
    /// The start of every block, sorted by the tokens from there on. Built lazily, because most changes never query it.
    block_starts: OnceCell<Vec<(&'a Document, usize)>>,
    /// The number of sections with each outline hash.
    section_counts: OnceCell<FxHashMap<u128, usize>>,
    /// Caches search results, because many clauses may have the same tokens.
    cache: RefCell<FxHashMap<String, ContainingClauses<'a>>>,
}

type ContainingClauses<'a> = Rc<[Option<&'a Clause>]>;

impl<'a> TextIndex<'a> {
    pub fn new(specs: &'a Specs) -> Self {
        Self { specs, block_starts: OnceCell::new(), section_counts: OnceCell::new(), cache: RefCell::default() }
    }

    /// Returns the number of sections that have the text of `clause` in any order that states the same rule.
    pub fn count_equivalent_sections(&self, clause: &Clause) -> usize {
        let counts = self.section_counts.get_or_init(|| {
            let mut counts = FxHashMap::default();
            for &hash in self.specs.documents.iter().flat_map(|document| &document.section_hashes) {
                *counts.entry(hash).or_default() += 1;
            }
            counts
        });
        counts.get(&clause.outline_hash).copied().unwrap_or_default()
    }

    /// Returns, for each sequence of whole blocks equal to `tokens`, the clause in which it starts.
    pub fn find_occurrences(&self, tokens: &str) -> ContainingClauses<'a> {
        self.cache.borrow_mut().entry(tokens.to_owned()).or_insert_with(|| self.search_uncached(tokens)).clone()
    }

    fn search_uncached(&self, tokens: &str) -> ContainingClauses<'a> {
        let starts = self.block_starts.get_or_init(|| {
            let document_starts =
                |document: &'a Document| document.block_offsets.iter().map(move |&start| (document, start));
            let mut starts: Vec<_> =
                self.specs.documents.iter().flat_map(|document| document_starts(document)).collect();
            starts.sort_by_key(|&start| get_sort_key(get_token_suffix(start)));
            starts
        });
        let first = starts.partition_point(|&start| get_sort_key(get_token_suffix(start)) < get_sort_key(tokens));
        starts[first..]
            .iter()
            .take_while(|&&start| {
                !tokens.is_empty() && get_sort_key(get_token_suffix(start)).starts_with(get_sort_key(tokens))
            })
            .filter(|&&(document, start)| document.block_offsets.binary_search(&(start + tokens.len())).is_ok())
            .filter(|&&start| get_token_suffix(start).starts_with(tokens))
            .map(|&(document, start)| {
                let next = document.clauses.partition_point(|clause| clause.span.end <= start);
                document.clauses.get(next).filter(|clause| clause.span.contains(&start))
            })
            .collect()
    }
}

fn get_token_suffix((document, start): (&Document, usize)) -> &str {
    &document.tokens[start..]
}

/// Truncates `tokens` for sorting, which bounds the comparison cost in a file of identical paragraphs.
fn get_sort_key(tokens: &str) -> &[u8] {
    &tokens.as_bytes()[..tokens.len().min(256)]
}
