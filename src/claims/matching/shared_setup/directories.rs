//! Matches temporary directories, whose locations and names cannot affect the assertion.

use rustc_hash::FxHashSet;

use super::infrastructure::Infrastructure;
use super::temporary_paths::{has_temporary_name, is_temporary_directory, split_path};
use crate::claims::matching::differ::Differ;
use crate::claims::matching::indexed_test::IndexedTest;
use crate::claims::matching::operands::split_option;
use crate::finding::ChangeKind;
use crate::trace::CallEffects;
use crate::trace::term::{Term, TermKind};

/// Returns the innermost term that determines which temporary directory `path` is.
fn find_origin(path: &Term) -> &Term {
    let is_call = |it: &Term| it.has_identity && it.get_callee().is_some_and(has_temporary_name);
    let is_fixture = |it: &Term| it.as_qualified_name().is_some() && has_temporary_name(it);
    let is_random = |it: &Term| it.has_identity && it.has_effect(CallEffects::RETURNS_RANDOM_VALUE);
    match split_path(path) {
        Some(_) => path.find_term(is_random).unwrap_or(path),
        None => path.find_term(is_call).or_else(|| path.find_term(is_fixture)).unwrap_or(path),
    }
}

fn mentions_term(test: &IndexedTest, term: &Term) -> bool {
    test.events().iter().any(|event| event.term.contains_term(|it| it.hash == term.hash))
}

/// Returns the number of distinct temporary directories that `test` passes to calls.
fn count_directories(test: &IndexedTest) -> usize {
    let calls = test.events().iter().filter(|it| it.term.get_callee().is_some() && !is_temporary_directory(&it.term));
    let operands = calls.flat_map(|it| &it.term.args[1..]).flat_map(|arg| match arg.kind {
        TermKind::Keyword(_) | TermKind::List(_) | TermKind::Record => &arg.args[..],
        _ => std::slice::from_ref(arg),
    });
    let operands = operands.map(|it| split_option(it).map_or(it, |(_, value)| value));
    let origins = operands.filter(|it| is_temporary_directory(it)).map(find_origin);
    FxHashSet::from_iter(origins.map(|it| (it.hash, it.identity_hash))).len()
}

impl Differ<'_> {
    /// Returns `true`, and records a refactoring, if `a` and `b` are interchangeable temporary directories. One
    /// directory cannot replace two, nor two replace one.
    pub(super) fn match_temporary_directories(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let is_same = is_temporary_directory(a)
            && is_temporary_directory(b)
            && self.is_unobserved(Infrastructure::Directory, &[])
            && {
                let [old, new] = [a, b].map(find_origin);
                self.work_count += self.base_test.events().len() + self.head_test.events().len();
                (old.hash == new.hash && self.try_match(|differ| differ.compare_terms(old, new, kind)))
                    || (!mentions_term(self.head_test, old)
                        && !mentions_term(self.base_test, new)
                        && count_directories(self.base_test) == count_directories(self.head_test))
            };
        if is_same {
            self.record_refactoring(Some(a), Some(b));
        }
        is_same
    }
}
