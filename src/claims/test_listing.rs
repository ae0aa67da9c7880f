//! Lists the tests of selected files, whether or not they cite a clause.

use globset::{Glob, GlobSet};

use super::{CitingTest, ComparisonOptions, Error};
use crate::finding::Side;
use crate::git::Tree;
use crate::project::Consumer;
use crate::syntax::outline::Content;

/// Returns the files of `tree` that satisfy `predicate` and that a runner is likely to collect tests from.
pub fn find_test_files(
    tree: &Tree,
    options: &ComparisonOptions,
    predicate: impl Fn(&str) -> bool + Sync,
) -> Result<Vec<String>, Error> {
    let project = super::create_project(tree, Side::Base, options);
    let has_tests = |path: &str| match options.languages.token_syntax.find(path) {
        _ if project.is_test_file(path) || (project.is_test_side(path) && project.is_production_code(path)) => true,
        Some(syntax) => syntax.has_sections() || (syntax.content == Content::Code && project.is_named_as_test(path)),
        None => false,
    };
    let paths = project.find_files("", &|path| predicate(path) && has_tests(path));
    project.take_read_error().map(|()| paths)
}

/// Lists each test in the sorted `paths` once with an empty clause ID, and once for each clause that it cites.
pub fn list_tests(tree: &Tree, options: &ComparisonOptions, paths: &[String]) -> Result<Vec<CitingTest>, Error> {
    // Front ends report only tagged tests, so a synthetic consumer tags every test in `paths`.
    let globs = paths.iter().filter_map(|path| Glob::new(&globset::escape(path)).ok());
    let mut options = options.clone();
    options.project.consumers.push(Consumer {
        name: String::new(),
        tests: GlobSet::new(globs).unwrap_or_default(),
        root_directories: paths.to_vec(),
        clauses: vec![String::new()],
    });
    let mut tests = super::list_citing_tests(tree, Side::Base, &options)?;
    tests.retain(|test| paths.binary_search(&test.path).is_ok());
    Ok(tests)
}
