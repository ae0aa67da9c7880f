//! Finds the application routes that an assertion's requests cannot reach. They are setup that cannot affect it.

use super::differ::Differ;
use super::indexed_test::scope::TestScope;
use super::slice::{Slice, Step};
use crate::finding::{ChangeKind, Side};
use crate::interpreter::call_heuristics::{get_route_entry_prefix, get_route_prefix};
use crate::syntax::Name;
use crate::trace::Intrinsic;
use crate::trace::term::Term;
use crate::util::text::split_words;

/// The maximum number of steps that are searched for request paths, and of entries in a compared route table.
const MAX_STEPS: usize = 200;

fn contains_string(term: &Term, predicate: impl Fn(&str) -> bool) -> bool {
    term.contains_term(|it| it.as_string().is_some_and(|string| predicate(string)))
}

impl Differ<'_> {
    /// Compares route tables `a` and `b` and returns `true`, provided that `b` only adds routes whose paths the test
    /// never mentions.
    pub(super) fn compare_extended_routes(&mut self, a: &Term, b: &Term, kind: ChangeKind) -> bool {
        let exists_on_base = |path: &str| a.args.iter().any(|old| get_route_entry_prefix(old) == Some(path));
        let may_be_extended = a.args.len() < b.args.len() && b.args.len() <= MAX_STEPS;
        let is_unused = |entry: &&Term| {
            get_route_entry_prefix(entry).is_some_and(|path| !exists_on_base(path) && self.is_route_unused(b, path))
        };
        let kept: Vec<_> = b.args.iter().filter(|entry| may_be_extended && !is_unused(entry)).collect();
        let is_extension = may_be_extended && kept.len() == a.args.len();
        a.args.iter().zip(kept).filter(|_| is_extension).for_each(|(old, new)| self.compare_terms(old, new, kind));
        is_extension
    }

    /// Compares the records `a` and `b`, which group a fake server's handlers by path. A key `path pattern` holds the
    /// handlers of `path` that take requests from a later handler of `pattern`. Any other group may be added.
    pub(super) fn compare_request_handlers(&mut self, a: &Term, b: &Term, kind: ChangeKind) {
        let is_intercepting = |group: &&Term| {
            let Some((path, pattern)) = group.args[0].as_string().and_then(|key| key.split_once(' ')) else {
                return false;
            };
            a.args.iter().any(|old| old.args[0].as_string().is_some_and(|key| key.as_str() == pattern))
                && self.may_request_path(path, pattern, &group.args[1].args)
        };
        let intercepting_hashes = Vec::from_iter(b.args.iter().filter(is_intercepting).map(|group| group.hash));
        self.compare_extensible_records(a, b, kind, |group| !intercepting_hashes.contains(&group.hash))
    }

    /// Returns `false` if `path` has a word in place of a parameter of `pattern` that neither the head test, outside
    /// `handlers`, nor the production code that it imports names. A word with a digit may be computed.
    fn may_request_path(&self, path: &str, pattern: &str, handlers: &[Term]) -> bool {
        let scope = TestScope { symbol_diff: self.symbol_diff, side: Side::Head, test: self.head_test };
        let is_named_by_test = |word: &str| {
            let mut terms = self.head_test.test.trace.iter_subterms();
            terms.any(|term| {
                term.as_string().is_some_and(|text| text.to_lowercase().contains(&word.to_lowercase()))
                    && !handlers.iter().any(|handler| handler.range.contains(&term.range))
            })
        };
        let segments = path.split('/').zip(pattern.split('/'));
        let values = segments.filter(|(own, other)| own != other && !own.starts_with(':')).map(|(own, _)| own);
        values.flat_map(split_words).all(|word| {
            word.contains(|it: char| it.is_ascii_digit()) || is_named_by_test(word) || scope.may_produce_key(word)
        })
    }

    /// Returns `true` if the test mentions at least one path outside `table` and never mentions `path`.
    fn is_route_unused(&self, table: &Term, path: &str) -> bool {
        let calls = self
            .head_test
            .events()
            .iter()
            .map(|event| &event.term)
            .filter(|call| get_route_entry_prefix(call).is_none());
        let arguments = calls.take(MAX_STEPS).flat_map(|call| &call.args);
        let strings = arguments
            .flat_map(|it| it.match_operator(Intrinsic::Concatenation).unwrap_or(std::slice::from_ref(it)))
            .filter_map(Term::as_string);
        let paths: Vec<_> = strings.filter(|string| string.starts_with('/') || string.contains("://")).collect();
        // Another handler may redirect to `path`.
        let may_redirect = |entry: &Term| {
            get_route_entry_prefix(entry) != Some(path) && contains_string(entry, |string| string.contains(path))
        };
        !paths.is_empty() && !paths.iter().any(|string| string.contains(path)) && !table.args.iter().any(may_redirect)
    }
}

/// Returns `true` if `string` refers to `path`. The leading slash may be part of the client's base URL.
fn mentions_path(string: &str, path: &str) -> bool {
    string.contains(path) || path.get(1..).is_some_and(|it| string.starts_with(it))
}

/// Returns the steps of `base` and `head`. If the base claim mentions any path, omits the routes that it never
/// mentions.
pub fn filter_reachable_steps<'a>(base: &Slice<'a>, head: &Slice<'a>) -> [Vec<Step<'a>>; 2] {
    let clone_all_steps = || [base.steps.clone(), head.steps.clone()];
    let list_route_paths =
        |slice: &Slice<'a>| Vec::from_iter(slice.steps.iter().filter_map(|step| get_route_prefix(&step.event.term)));
    if base.steps.len().max(head.steps.len()) > MAX_STEPS {
        return clone_all_steps();
    }
    let (old, new) = (list_route_paths(base), list_route_paths(head));
    if old.is_empty() && new.is_empty() {
        return clone_all_steps();
    }
    let literals = base.get_route_literals();
    let is_mentioned = |path: &str| literals.outside_routes.iter().any(|string| mentions_path(string, path));
    let is_path = |string: &Name| string.starts_with('/') || string.contains("://");
    if !literals.outside_routes.iter().any(is_path)
        && !old.iter().chain(&new).any(|it| !it.is_empty() && is_mentioned(it))
    {
        return clone_all_steps();
    }
    let is_reachable = |path: &str| {
        path.is_empty()
            || is_mentioned(path)
            || (literals.builds_paths && old.contains(&path))
            || literals.in_routes.iter().any(|(string, route_path)| route_path != path && mentions_path(string, path))
    };
    clone_all_steps().map(|steps| {
        steps.into_iter().filter(|step| get_route_prefix(&step.event.term).is_none_or(is_reachable)).collect()
    })
}
