//! Sets of names that are declared as one string and parsed on first use.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::term::Term;

/// A set of whitespace-separated name patterns. `a.*` matches by prefix, and `.a` matches member `a` of any object.
#[derive(Debug)]
pub struct NameSet {
    patterns: &'static str,
    /// Each exact name with whether it is a `.a` pattern, and the prefixes.
    parsed: OnceLock<(FxHashMap<&'static str, bool>, Vec<&'static str>)>,
}

impl NameSet {
    pub const fn new(patterns: &'static str) -> Self {
        Self { patterns, parsed: OnceLock::new() }
    }

    pub fn iter_patterns(&self) -> impl Iterator<Item = &'static str> {
        self.patterns.split_whitespace()
    }

    fn get_parsed_patterns(&self) -> &(FxHashMap<&'static str, bool>, Vec<&'static str>) {
        self.parsed.get_or_init(|| {
            let mut exact = FxHashMap::<_, bool>::default();
            for pattern in self.iter_patterns() {
                *exact.entry(pattern.strip_prefix('.').unwrap_or(pattern)).or_default() |= pattern.starts_with('.');
            }
            (exact, self.iter_patterns().filter_map(|pattern| pattern.strip_suffix('*')).collect())
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        let (exact, prefixes) = self.get_parsed_patterns();
        exact.contains_key(name) || prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    pub fn matches_term(&self, term: &Term) -> bool {
        term.as_qualified_name().is_some_and(|name| self.contains(name))
            || term.get_last_segment().is_some_and(|name| self.get_parsed_patterns().0.get(name) == Some(&true))
    }
}
