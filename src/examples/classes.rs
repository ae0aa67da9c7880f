//! Finds the classes that exist in only one revision, so that a renamed class is not reported as a changed output.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::runner::ExampleRunner;
use crate::git::{Diff, Error, Tree};
use crate::util::text::is_word_character;

/// The words that may precede the name of a class in its definition.
const DEFINITION_KEYWORDS: [&str; 2] = ["class", "function"];

pub struct ClassIndex<'a> {
    diff: &'a Diff,
    /// Caches [`Self::is_shared_class`] by runtime name and class name.
    is_shared_by_name: RefCell<BTreeMap<(&'static str, String), bool>>,
}

impl<'a> ClassIndex<'a> {
    pub fn new(diff: &'a Diff) -> Self {
        Self { diff, is_shared_by_name: RefCell::default() }
    }

    /// Returns those of `classes` that only one revision defines.
    pub fn find_unshared_classes(
        &self,
        runner: &dyn ExampleRunner,
        classes: BTreeSet<&str>,
    ) -> Result<BTreeSet<String>, Error> {
        let (mut unshared, mut cache) = (BTreeSet::new(), self.is_shared_by_name.borrow_mut());
        for class in classes {
            let key = (runner.get_runtime_name(), class.to_owned());
            let is_shared = cache.get(&key).map_or_else(|| self.is_shared_class(runner, class), |it| Ok(*it))?;
            cache.insert(key, is_shared);
            if !is_shared {
                unshared.insert(class.to_owned());
            }
        }
        Ok(unshared)
    }

    /// Returns `true` if both revisions define `class`, or neither does because it belongs to a library.
    fn is_shared_class(&self, runner: &dyn ExampleRunner, class: &str) -> Result<bool, Error> {
        let defines_class = |source: &str, name: &str| defines_class(source, name, runner.get_declaration_keywords());
        // The name of a generic class includes its type arguments: `Page[Refund]`.
        for name in class.split(|c| !is_word_character(c) && c != '$').filter(|name| !name.is_empty()) {
            let changed_paths = || self.diff.paths.iter().map(|changed| &changed.path);
            let search_changed_files = |predicate: &dyn Fn(&str, &str) -> bool| {
                let [base, head] = [&self.diff.base, &self.diff.head]
                    .map(|tree| search_files(tree, changed_paths(), runner, |source| predicate(source, name)));
                base.and_then(|base| Ok([base, head?]))
            };
            let [in_base, in_head] = match search_changed_files(&defines_class)? {
                // A class that is created at run time gets its name from a string.
                [false, false] => search_changed_files(&contains_string_literal)?,
                found => found,
            };
            if in_base != in_head {
                let tree = if in_base { &self.diff.head } else { &self.diff.base };
                if !search_files(tree, tree.list_files("")?.iter(), runner, |source| defines_class(source, name))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

fn search_files<'a>(
    tree: &Tree,
    paths: impl Iterator<Item = &'a String>,
    runner: &dyn ExampleRunner,
    predicate: impl Fn(&str) -> bool,
) -> Result<bool, Error> {
    for path in paths.filter(|path| runner.may_define_classes(path)) {
        if tree.read_text(path)?.is_some_and(|source| predicate(&source)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns `true` if `source` has a class definition, a constructor function or an assignment for `name`.
fn defines_class(source: &str, name: &str, declaration_keywords: &[&str]) -> bool {
    source.match_indices(name).any(|(offset, _)| {
        let prefix = source[..offset].rsplit(['\n', ';']).next().unwrap_or_default().trim_start();
        let suffix = &source[offset + name.len()..];
        if prefix.ends_with(is_word_character) || suffix.starts_with(is_word_character) {
            return false;
        }
        let is_comment = prefix.starts_with(['#', '*', '/']);
        let keyword = prefix.trim_end().rsplit(|c| !is_word_character(c)).next().unwrap_or_default();
        let is_assigned = suffix.trim_start().strip_prefix('=').is_some_and(|value| !value.starts_with(['=', '>']));
        !is_comment && DEFINITION_KEYWORDS.contains(&keyword)
            || is_assigned && prefix.split_whitespace().all(|word| declaration_keywords.contains(&word))
    })
}

fn contains_string_literal(source: &str, name: &str) -> bool {
    ['"', '\''].iter().any(|quote| source.contains(&format!("{quote}{name}{quote}")))
}
