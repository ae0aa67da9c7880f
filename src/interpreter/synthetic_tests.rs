//! Generates synthetic tests for code that is not evaluated at its point of use.

use std::collections::BTreeMap;

use super::request::CollectionRequest;
use super::{HeapId, Interpreter};
use crate::trace::tag_scan::scan_tags;
use crate::trace::term::SourceRange;
use crate::trace::{Assertion, Intrinsic, Tag, Test};

/// Appends one test to `tests` for each summarized function, with the tags of the tests that call it.
pub fn add_summary_tests(interpreter: &Interpreter, tests: &mut Vec<Test>) {
    for summary in interpreter.iter_summaries() {
        let is_call = |assertion: &Assertion| {
            let callee =
                assertion.term.match_operator(Intrinsic::AssertionCall).and_then(|call| call.first()?.get_callee());
            callee.is_some_and(|callee| callee.hash == summary.term.hash)
        };
        let callers =
            tests.iter().filter(|test| test.skip_reason.is_none() && test.trace.assertions.iter().any(is_call));
        let tags: BTreeMap<_, _> = callers.flat_map(|test| &test.tags).map(|tag| (&tag.clause, tag)).collect();
        let tags: Vec<_> = tags.into_values().map(|tag| Tag { range: None, ..tag.clone() }).collect();
        if !tags.is_empty() {
            let test = Test::new(summary.name.clone(), summary.term.range.clone(), summary.trace.clone(), None);
            tests.push(Test { tags, ..test });
        }
    }
}

/// Creates a test for each tagged range of `module` that is unparsed or exhausted the fuel while loading. The test
/// claims the tokens of that range.
pub fn create_unparsed_code_tests(
    interpreter: &mut Interpreter,
    request: &CollectionRequest,
    module: HeapId,
    get_inherited_tags: impl Fn(&SourceRange) -> Vec<Tag>,
) -> Vec<Test> {
    let file_range = SourceRange::from_source(&interpreter.heap.get_slot(module).range.source);
    let unparsed_terms =
        interpreter.unparsed_code.iter().map(|(term, _)| term.clone()).filter(|term| file_range.contains(&term.range));
    let unparsed_terms: Vec<_> = if interpreter.is_fuel_exhausted() {
        vec![interpreter.hash_loaded_sources(&file_range)]
    } else {
        unparsed_terms.collect()
    };
    let mut tests = Vec::new();
    for term in unparsed_terms {
        let (range, name) = (term.range.clone(), String::from("unread code"));
        let mut tags: Vec<_> =
            scan_tags(request.project, &range).into_iter().chain(get_inherited_tags(&range)).collect();
        if request.select_test(&name, &name, &range, &mut tags) {
            let result =
                interpreter.run_isolated_test(&range, |interpreter| interpreter.record_assertion(&term, &range));
            tests.push(Test { tags, ..Test::new(name, range, result.trace, result.skip_reason) });
        }
    }
    tests
}
