//! Records the lines of a claim's test on both revisions, from which reports compute the diff of that test.

use std::sync::Arc;

use crate::claims::matching::{Claim, ClaimMatcher, ClaimSource, MAX_SCANNED};
use crate::finding::{Change, ClaimSpans, LineSpan};
use crate::trace::Test;
use crate::trace::term::SourceRange;

fn to_line_span(range: &SourceRange) -> LineSpan {
    let last = range.source.get_line_number(range.start as usize + range.text().trim_end().len().saturating_sub(1));
    LineSpan { path: range.source.path.clone(), first: range.get_line(), last }
}

/// Returns the lines of `test`, with the decorators or attributes above it, which may contain its parameter table.
fn find_test_span(test: &Test) -> LineSpan {
    let mut span = to_line_span(&test.range);
    let before = test.range.source.text.get(..test.range.start as usize).unwrap_or_default();
    let mut lines = before.rsplit('\n').take(MAX_SCANNED);
    let indent_width = lines.next().map_or(0, |line| line.len() - line.trim_start().len());
    for (line, number) in lines.zip((1..span.first).rev()) {
        let code = line.trim_start();
        if code.starts_with('@') || code.starts_with("#[") {
            span.first = number;
        } else if code.is_empty() || (line.len() - code.len() <= indent_width && !code.starts_with([')', ']'])) {
            break;
        }
    }
    span
}

impl ClaimMatcher<'_> {
    fn get_test_span(&self, test: &Test) -> LineSpan {
        let key = (Arc::as_ptr(&test.range.source).addr(), test.range.start);
        self.successors.test_spans.borrow_mut().entry(key).or_insert_with(|| find_test_span(test)).clone()
    }

    /// Sets the spans of `claim` on each of its `changes`. `similar_test` contains the assertion that it was compared with.
    pub(super) fn attach_spans(&self, changes: &mut [Change], claim: &Claim, similar_test: Option<&Test>) {
        let ClaimSource::Assertion(index) = claim.source else { return };
        let test = &claim.indexed_test.test;
        // A test of another suite may have the same short name.
        let is_other_base_test = |other: &Test| {
            other.name != test.name
                && other.range.text() != test.range.text()
                && test.range.source.text.contains(other.range.text())
        };
        let head_test = self.find_tests_by_name(claim).first().map(|it| &it.test);
        let [head_test, similar_test] = [head_test, similar_test]
            .map(|it| it.filter(|it| !is_other_base_test(it)).map(|it| self.get_test_span(it)));
        let base_assertion = to_line_span(&claim.indexed_test.assertions()[index].range);
        let spans = Arc::new(ClaimSpans {
            test_name: test.name.clone(),
            base_test: self.get_test_span(test),
            base_assertion,
            head_test,
            similar_test,
        });
        changes.iter_mut().for_each(|it| it.context.claim = Some(spans.clone()));
    }
}
