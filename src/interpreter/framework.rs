//! What a language's test frameworks supply to the interpreter.

use std::rc::Rc;

use super::Dialect;
use super::request::CollectionRequest;
use crate::project::{Frontend, Project};
use crate::trace::Test;

/// The file that an example's target names, if it exists, and the member names that lead to the function.
pub type ExampleTarget<'a> = (Option<String>, Vec<&'a str>);

pub trait TestFramework: Frontend {
    fn create_dialect(&self) -> Rc<dyn Dialect>;

    /// Discovers and evaluates the tests that `request` selects.
    fn collect_tests(&self, request: &CollectionRequest) -> Vec<Test>;

    /// Resolves the `call` of an example. Returns `None` if `target` is not written in this language's notation.
    fn resolve_example_target<'a>(&self, _project: &Project, _target: &'a str) -> Option<ExampleTarget<'a>> {
        None
    }
}
