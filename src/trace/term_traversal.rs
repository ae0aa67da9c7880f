//! Traverses the subterms of a term, and its objects: the subterms with identity.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::term::Term;

/// The number of subterms that a search visits before it starts to record shared ones. Most terms have fewer.
const MAX_UNRECORDED_SUBTERMS: usize = 32;

/// A list that needs no allocation for a typical term.
pub type TermList<'a> = SmallVec<[&'a Term; 8]>;

impl Term {
    /// Returns `true` if this term or any subterm satisfies `predicate`.
    pub fn contains_term(&self, predicate: impl Fn(&Term) -> bool) -> bool {
        self.find_term(predicate).is_some()
    }

    pub fn find_term(&self, predicate: impl Fn(&Term) -> bool) -> Option<&Term> {
        self.search_subterms(&predicate)
    }

    fn search_subterms(&self, predicate: &dyn Fn(&Term) -> bool) -> Option<&Term> {
        let (mut pending, mut visited, mut pushed_count): (TermList, _, _) = (smallvec![self], FxHashSet::default(), 0);
        while let Some(term) = pending.pop() {
            if predicate(term) {
                return Some(term);
            }
            pushed_count += term.args.len();
            for arg in &term.args {
                if pushed_count <= MAX_UNRECORDED_SUBTERMS || arg.args.is_empty() || visited.insert(arg.address()) {
                    pending.push(arg);
                }
            }
        }
        None
    }

    /// Returns the objects in this term's arguments that are not nested in another such object.
    pub fn find_child_objects(&self) -> TermList<'_> {
        let (mut found, mut visited) = (TermList::new(), FxHashSet::default());
        let mut pending: TermList = self.args.iter().filter(|arg| arg.contains_objects).collect();
        while let Some(term) = pending.pop() {
            if term.has_identity {
                found.push(term);
            } else if term.args.len() < 2 || visited.insert(term.address()) {
                pending.extend(term.args.iter().filter(|arg| arg.contains_objects));
            }
        }
        found
    }

    /// Returns this term if it has identity, otherwise its child objects.
    pub fn find_outermost_objects(&self) -> TermList<'_> {
        if self.has_identity { smallvec![self] } else { self.find_child_objects() }
    }
}

/// Calls `visit` with each object in `terms`, recursively, and with its child objects. Skips an object and its
/// descendants if `should_visit` returns `false`.
pub fn walk_objects<'a>(
    terms: impl IntoIterator<Item = &'a Term>,
    mut should_visit: impl FnMut(&Term) -> bool,
    mut visit: impl FnMut(&'a Term, &[&'a Term]),
) {
    let mut pending: TermList = terms.into_iter().flat_map(Term::find_outermost_objects).collect();
    while let Some(object) = pending.pop() {
        if should_visit(object) {
            let children = object.find_child_objects();
            visit(object, &children);
            pending.extend(children);
        }
    }
}

/// Iterates over `terms` and their subterms, depth first. A shared subterm that has operands is returned once.
pub fn iter_subterms<'a>(terms: impl IntoIterator<Item = &'a Term>) -> impl Iterator<Item = &'a Term> {
    let (mut roots, mut pending, mut visited) = (terms.into_iter(), Vec::new(), FxHashSet::default());
    std::iter::from_fn(move || {
        let term: &Term = pending.pop().or_else(|| roots.next())?;
        pending.extend(term.args.iter().filter(|arg| arg.args.is_empty() || visited.insert(arg.address())));
        Some(term)
    })
}
