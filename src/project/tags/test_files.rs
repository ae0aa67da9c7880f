//! Recognizes test files by the naming conventions of languages that have no front end.

use crate::project::Project;
use crate::project::files::is_test_directory;
use crate::util::paths::{get_parent, get_stem};

/// Suffixes of the stems of test files, and of the names of test directories.
const TEST_SUFFIXES: &[&str] = &["Test", "Tests", "Spec", "Specs", "_test", "_tests", "_spec", "-test", "-tests"];

impl Project {
    /// Returns `true` if the name of the file at `path` marks it as a test, so that a runner is likely to collect it.
    pub fn is_named_as_test(&self, path: &str) -> bool {
        let stem = get_stem(path);
        self.languages.has_test_file_name(path)
            || (!self.languages.is_source_file(path)
                && (stem.starts_with("test_") || TEST_SUFFIXES.iter().any(|suffix| stem.ends_with(suffix))))
    }

    /// Like `is_test_side`, but also recognizes languages without a front end, and excludes `FileRole::Mixed` files.
    pub fn has_only_test_code(&self, path: &str) -> bool {
        let is_test_by_name = || {
            self.is_named_as_test(path)
                || is_in_test_directory(path)
                || self.tag_options.syntax_table.find(path).is_some_and(|syntax| syntax.has_sections())
        };
        !self.is_production_code(path)
            && (self.is_test_side(path) || (is_test_by_name() && !self.languages.is_installed_dependency(path)))
    }
}

pub fn is_in_test_directory(path: &str) -> bool {
    get_parent(path).split('/').any(is_test_directory_name)
}

fn is_test_directory_name(name: &str) -> bool {
    is_test_directory(name) || TEST_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Returns the outermost test directory of `path`, or else the directory of the file.
pub fn get_test_root(path: &str) -> &str {
    let mut directories = path.match_indices('/').map(|(offset, _)| &path[..offset]);
    let is_root = |directory: &&str| directory.rsplit('/').next().is_some_and(is_test_directory_name);
    directories.find(is_root).unwrap_or(get_parent(path))
}
