//! Collects the strings of a claim, inside and outside its route handlers.

use rustc_hash::FxHashSet;

use crate::interpreter::call_heuristics::get_route_prefix;
use crate::syntax::Name;
use crate::trace::term::Term;

/// The string literals of a claim, which include the paths that it requests.
#[derive(Default)]
pub struct RouteLiterals {
    pub outside_routes: Vec<Name>,
    /// Each string inside a route, with the path of that route.
    pub in_routes: Vec<(Name, Name)>,
    /// Whether the claim calls a URL builder, which can reach any of its routes by handler name.
    pub builds_paths: bool,
    url_builders: &'static [&'static str],
}

impl RouteLiterals {
    pub fn from_terms<'t>(terms: impl Iterator<Item = &'t Term>, url_builders: &'static [&'static str]) -> Self {
        let (routes, others): (Vec<_>, Vec<_>) = terms.partition(|term| get_route_prefix(term).is_some());
        let (mut literals, mut seen) = (Self { url_builders, ..Self::default() }, FxHashSet::default());
        literals.outside_routes = literals.collect_strings(others, &mut |term| seen.insert(term.address()));
        for (path, step) in routes.into_iter().filter_map(|step| get_route_prefix(step).zip(Some(step))) {
            let mut seen_in_route = FxHashSet::default();
            let found = literals.collect_strings(vec![step], &mut |it| {
                !seen.contains(&it.address()) && seen_in_route.insert(it.address())
            });
            literals.in_routes.extend(found.into_iter().map(|string| (string, path.into())));
        }
        literals
    }

    fn collect_strings(&mut self, mut pending: Vec<&Term>, is_new: &mut dyn FnMut(&Term) -> bool) -> Vec<Name> {
        let mut found = Vec::new();
        while let Some(term) = pending.pop() {
            self.builds_paths |= term.get_last_segment().is_some_and(|name| self.url_builders.contains(&name));
            found.extend(term.as_string().cloned());
            pending.extend(term.args.iter().filter(|arg| arg.args.is_empty() || is_new(arg)));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
