//! Tags tests with a clause, by inserting a `spec:ID` comment above each.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};
use serde::Serialize;

use super::line_editor::FileLines;
use super::{Checkout, Error, WriteResult};
use crate::claims::{self, CitingTest};
use crate::gate;
use crate::syntax::Source;
use crate::syntax::outline::Outline;
use crate::util::paths::strip_directory_prefix;
use crate::util::text;

/// Selects tests by the files that contain them, by name, or by both.
struct TestSelector {
    /// The argument as typed, for error messages.
    text: String,
    /// A file, a directory or a glob, from the repository root.
    path: Option<(String, Option<GlobMatcher>)>,
    name: Option<regex_lite::Regex>,
}

#[derive(Debug, Serialize)]
pub struct TagReport {
    pub clause: String,
    pub files: Vec<WriteResult>,
    /// The selected tests, including those that already cited the clause.
    pub tests: Vec<SelectedTest>,
}

#[derive(Debug, Serialize)]
pub struct SelectedTest {
    pub path: String,
    pub name: String,
    /// `false` if the test already cited the clause.
    pub tagged: bool,
}

impl TestSelector {
    /// Parses `PATH`, `PATH::NAME` or `NAME`. A prefix is a path if it matches a file of `checkout`.
    fn parse(checkout: &Checkout, files: &[String], text: &str) -> Result<Self, Error> {
        let (prefix, name) = text.split_once("::").map_or((text, None), |(prefix, name)| (prefix, Some(name)));
        let path = checkout.repository.to_relative_path(prefix.as_ref())?.map(|path| {
            let glob = GlobBuilder::new(&path).literal_separator(true).build().ok();
            (path, glob.map(|glob| glob.compile_matcher()))
        });
        let by_path = Self { text: text.to_owned(), path, name: name.map(compile_name).transpose()? };
        if by_path.path.is_some() && files.iter().any(|file| by_path.matches_path(file)) {
            return Ok(by_path);
        }
        Ok(Self { path: None, name: Some(compile_name(text)?), ..by_path })
    }

    fn matches_path(&self, file: &str) -> bool {
        self.path.as_ref().is_none_or(|(path, glob)| {
            strip_directory_prefix(path, file).is_some() || glob.as_ref().is_some_and(|glob| glob.is_match(file))
        })
    }

    fn matches_test(&self, test: &CitingTest) -> bool {
        self.matches_path(&test.path)
            && self.name.as_ref().is_none_or(|it| it.is_match(&test.name.replace(" > ", "::")))
    }
}

/// Compiles `pattern`, in which `*` is a wildcard. It matches whole components of a test's qualified name, so the name
/// of a class or suite selects its tests.
fn compile_name(pattern: &str) -> Result<regex_lite::Regex, Error> {
    let body = Vec::from_iter(pattern.replace(" > ", "::").split('*').map(regex_lite::escape)).join(".*");
    regex_lite::Regex::new(&format!("(^|::){body}($|::)")).map_err(|_| Error::NoMatchingTest(pattern.to_owned()))
}

/// Tags the tests that `arguments` select with `clause`. On an error, every file keeps its content.
pub fn add_tags(checkout: &Checkout, clause: &str, arguments: &[String]) -> Result<TagReport, Error> {
    let Checkout { languages, repository, policy, specs, .. } = checkout;
    if specs.get_clause(clause).is_none() {
        let nearest = specs.suggest_clause_id(clause).map(String::from);
        return Err(Error::UnknownClause { id: clause.into(), nearest });
    }
    // Scan under the lock, so that the line numbers of the tests stay valid.
    repository.acquire_write_lock()?;
    let tree = repository.scan_working_tree()?;
    let all_paths = tree.list_files("")?;
    let selectors = arguments.iter().map(|argument| TestSelector::parse(checkout, &all_paths, argument));
    let selectors = selectors.collect::<Result<Vec<_>, _>>()?;
    let options = gate::create_comparison_options(*languages, policy, specs)?;
    let mut paths = claims::find_test_files(&tree, &options, |path| selectors.iter().any(|it| it.matches_path(path)))?;
    // A file that is named explicitly is a test file, whatever its name.
    let explicit_paths = selectors.iter().filter_map(|selector| Some(&selector.path.as_ref()?.0));
    paths.extend(explicit_paths.filter(|path| all_paths.binary_search(path).is_ok()).cloned());
    paths.sort_unstable();
    paths.dedup();

    let tests = claims::list_tests(&tree, &options, &paths)?;
    if let Some(selector) = selectors.iter().find(|selector| !tests.iter().any(|test| selector.matches_test(test))) {
        return Err(Error::NoMatchingTest(selector.text.clone()));
    }
    let cited = collect_citing_tests(&tests, clause);
    let selected =
        tests.iter().filter(|it| it.clause.is_empty() && selectors.iter().any(|selector| selector.matches_test(it)));
    let untagged = Vec::from_iter(selected.clone().filter(|test| !cited.contains(&get_test_key(test))));

    let edits = plan_edits(checkout, clause, &untagged)?;
    let verify = || {
        let tests = claims::list_tests(&repository.scan_working_tree()?, &options, &paths)?;
        let expected = count_by_name(cited.iter().copied().chain(untagged.iter().map(|it| get_test_key(it))));
        let actual = count_by_name(collect_citing_tests(&tests, clause));
        match expected.keys().chain(actual.keys()).find(|key| expected.get(key) != actual.get(key)) {
            Some(&(path, name)) => Err(Error::UntaggableTest { path: path.into(), name: name.into() }),
            None => Ok(()),
        }
    };
    let files = if edits.is_empty() { Vec::new() } else { apply_edits(checkout, &edits, verify)? };
    let create_entry = |test: &CitingTest| SelectedTest {
        path: test.path.clone(),
        name: test.name.clone(),
        tagged: !cited.contains(&get_test_key(test)),
    };
    Ok(TagReport { clause: clause.to_owned(), files, tests: selected.map(create_entry).collect() })
}

/// The path, name and line of a test.
type TestKey<'a> = (&'a str, &'a str, u32);

fn get_test_key(test: &CitingTest) -> TestKey<'_> {
    (&test.path, &test.name, test.line)
}

/// Counts `keys` without their lines, which an inserted comment shifts.
fn count_by_name<'a>(keys: impl IntoIterator<Item = TestKey<'a>>) -> BTreeMap<(&'a str, &'a str), usize> {
    super::count_occurrences(keys.into_iter().map(|(path, name, _)| (path, name)))
}

fn collect_citing_tests<'a>(tests: &'a [CitingTest], clause: &str) -> BTreeSet<TestKey<'a>> {
    tests.iter().filter(|test| test.clause == clause).map(get_test_key).collect()
}

struct FileEdit {
    path: String,
    old: Vec<u8>,
    new: Vec<u8>,
    excerpt: String,
}

/// Maps the header line of each declaration in `outline` to the line of its first attribute or decorator.
fn map_start_lines(outline: &Outline) -> BTreeMap<u32, u32> {
    let get_line = |index: usize| Some(outline.source.get_line_number(outline.tokens.get(index)?.start));
    let declarations = outline.statements.iter().filter(|it| it.tokens.start < it.header.start);
    declarations.filter_map(|it| Some((get_line(it.header.start)?, get_line(it.tokens.start)?))).collect()
}

/// Returns the edits that put a comment above each of `tests` and its attributes, at the test's indentation.
fn plan_edits(checkout: &Checkout, clause: &str, tests: &[&CitingTest]) -> Result<Vec<FileEdit>, Error> {
    let mut tests_by_path: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for test in tests {
        tests_by_path.entry(&test.path).or_default().push(test);
    }
    let mut edits = Vec::new();
    for (path, tests) in tests_by_path {
        let syntax = checkout.languages.token_syntax.find(path);
        let (syntax, comment_prefix) = (syntax.and_then(|it| Some((it, it.line_comments.first()?))))
            .ok_or_else(|| Error::UntaggableTest { path: path.clone(), name: tests[0].name.clone() })?;
        let old = checkout.repository.lock_file(path)?.content().unwrap_or_default().to_vec();
        let mut lines = FileLines::new(path, &old)?;
        let start_lines = map_start_lines(&Outline::new(Source::new(path, text::decode(&old)), syntax));
        let insertions = tests.iter().map(|test| {
            let index = (*start_lines.get(&test.line).unwrap_or(&test.line) as usize).saturating_sub(1);
            let indentation: String = lines.get_line(index).chars().take_while(|c| matches!(c, ' ' | '\t')).collect();
            (index, format!("{indentation}{comment_prefix} spec:{clause}"))
        });
        let insertions = insertions.collect();
        let excerpt = lines.insert_lines(insertions);
        edits.push(FileEdit { path: path.clone(), old, new: lines.to_bytes(), excerpt });
    }
    Ok(edits)
}

/// Writes `edits`, and reverts them if a write or `verify` fails.
fn apply_edits(
    checkout: &Checkout,
    edits: &[FileEdit],
    verify: impl FnOnce() -> Result<(), Error>,
) -> Result<Vec<WriteResult>, Error> {
    let replace = |edit: &FileEdit, expected: &[u8], content: &[u8]| {
        let file = checkout.repository.lock_file(&edit.path)?;
        if file.content() != Some(expected) {
            return Err(crate::git::Error::ConcurrentEdit(edit.path.clone()).into());
        }
        super::write_if_changed(file, content, edit.excerpt.clone())
    };
    let mut written = Vec::new();
    let result = edits.iter().try_for_each(|edit| replace(edit, &edit.old, &edit.new).map(|it| written.push(it)));
    if let Err(error) = result.and_then(|()| verify()) {
        edits[..written.len()].iter().try_for_each(|edit| replace(edit, &edit.new, &edit.old).map(drop))?;
        return Err(error);
    }
    Ok(written)
}
