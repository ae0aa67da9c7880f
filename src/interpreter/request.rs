//! Selects the tests of a file to evaluate, independently of the language.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::backfilled_tags::BackfilledTags;
use crate::project::Project;
use crate::trace::Tag;
use crate::trace::source_range::SourceRange;
use crate::trace::tag_scan::{find_comment_tags, find_row_comment_tags};

/// The test file to evaluate and the criteria that select its tests.
pub struct CollectionRequest<'a> {
    pub project: &'a Project,
    pub backfilled_tags: &'a BackfilledTags,
    pub path: &'a str,
    /// If set, selects the tests with these short names instead of the tests that have a tag.
    pub selected_names: Option<&'a BTreeSet<&'a str>>,
    /// Whether to search for golden files named after tests. They are relevant only if the diff edits a snapshot.
    pub searches_golden_files: bool,
    /// Whether a parametrized test is evaluated once, with a symbolic row, and long ranges stay symbolic. A collector
    /// sets it, and evaluates the file again, when `Interpreter::is_file_fuel_low`.
    pub uses_symbolic_rows: Cell<bool>,
    /// Whether a call with an error-first callback is evaluated as if it were awaited.
    pub awaits_callbacks: bool,
    pub body_filter: BodyFilter<'a>,
}

/// The selected tests whose fixtures and bodies are evaluated. A framework without a `TestSkipper` evaluates all.
#[derive(Clone, Copy)]
pub enum BodyFilter<'a> {
    All,
    /// Those that are cheap, or that may depend on an edit which their references do not show. Code that depends on an
    /// edited data file or production constant contains one of `search_terms`.
    Inexpensive {
        search_terms: &'a [String],
    },
    /// Those with these indexes among the file's enabled tests.
    Only(&'a BTreeSet<usize>),
}

impl CollectionRequest<'_> {
    /// Returns the comment tags of a test's enclosing `suites` and of its table `rows`. `suites` need only list
    /// those whose source range does not contain the test, such as a subclass that inherits the test.
    pub fn find_enclosing_tags<'r>(
        &self,
        suites: impl IntoIterator<Item = &'r SourceRange>,
        rows: impl IntoIterator<Item = &'r SourceRange>,
    ) -> Vec<Tag> {
        let suite_tags = suites.into_iter().flat_map(|suite| find_comment_tags(self.project, suite));
        suite_tags.chain(rows.into_iter().flat_map(|row| find_row_comment_tags(self.project, row))).collect()
    }

    /// Appends to `tags` the comment tags of the test `name` at `range`, the clauses of the policy's `consumer` mappings
    /// and the tags that `replay` applies to older commits. Returns `true` if the test is selected.
    pub fn select_test(&self, name: &str, short_name: &str, range: &SourceRange, tags: &mut Vec<Tag>) -> bool {
        tags.extend(find_comment_tags(self.project, range));
        // A test may be defined in one file and collected from another.
        let defining_path = Some(range.source.path.as_str()).filter(|defining_path| *defining_path != self.path);
        for consumer in
            std::iter::once(self.path).chain(defining_path).flat_map(|path| self.project.find_consumers(path))
        {
            let create_tag =
                |clause: &String| Tag { clause: clause.into(), range: None, consumer: Some(consumer.name.clone()) };
            tags.extend(consumer.clauses.iter().map(create_tag));
        }
        let backfilled_clauses = self.backfilled_tags.get_clauses(name);
        tags.extend(backfilled_clauses.map(|clause| Tag { clause: clause.into(), range: None, consumer: None }));
        self.selected_names.map_or(!tags.is_empty(), |names| names.contains(short_name))
    }

    /// Returns `true` if a test without a tag in its code can be selected.
    pub fn may_select_untagged(&self) -> bool {
        self.selected_names.is_some()
            || !self.backfilled_tags.is_empty()
            || !self.project.find_consumers(self.path).is_empty()
            || self.project.load_tagged_file(self.path).is_some_and(|file| file.may_have_comment_tags())
    }
}
