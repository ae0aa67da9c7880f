//! Finds the rows of a test: those of its attributes, and the iterations of its loops.

use std::collections::BTreeMap;

use super::RustDialect;
use crate::interpreter::request::CollectionRequest;
use crate::interpreter::{Interpreter, Value};
use crate::languages::rust::lowering::functions::Signature;
use crate::languages::rust::syntax::items::{Attribute, Item};
use crate::languages::rust::syntax::snippet::Snippet;
use crate::languages::rust::syntax::tokens::{Context, find_terminator};
use crate::syntax::Span;
use crate::trace::term::SourceRange;
use crate::trace::{Tag, Test};

/// The maximum size of the Cartesian product of `#[values]` lists. A further list is compared by its tokens.
const MAX_COMBINATIONS: usize = 4096;

/// One set of arguments of a test function.
#[derive(Clone, Default)]
pub struct Row {
    /// The code of each argument. `None` for a fixture or a generated value.
    pub arguments: Vec<Option<Snippet>>,
    /// What follows `=>` in a `#[test_case]`.
    pub expected: Option<Snippet>,
    /// The attributes that apply to this row, including those of the whole function.
    pub attributes: Vec<Attribute>,
    pub span: Option<Span>,
}

fn is_case(attribute: &Attribute) -> bool {
    attribute.path.first().is_some_and(|first| first == "case") || attribute.get_last_segment() == "test_case"
}

pub fn list_rows(item: &Item, signature: &Signature) -> Vec<Row> {
    let parameters = &signature.parameters;
    let mut rows = Vec::new();
    // In rstest, the attributes between two cases belong to the second.
    let start = item.attributes.iter().position(|it| it.get_last_segment() == "rstest").map(|index| index + 1);
    let end = item.attributes.iter().rposition(is_case).map_or(0, |index| index + 1);
    let (start, end) = start.filter(|start| *start < end).map_or((0, 0), |start| (start, end));
    let shared = [&item.attributes[..start], &item.attributes[end..]]
        .concat()
        .into_iter()
        .filter(|it| !is_case(it))
        .collect::<Vec<_>>();
    let mut own = Vec::new();
    for (index, attribute) in item.attributes.iter().enumerate() {
        let Some(code) = attribute.arguments.as_ref().filter(|_| is_case(attribute)) else {
            own.extend((start..end).contains(&index).then(|| attribute.clone()));
            continue;
        };
        let tokens = code.tokenize();
        let tokens = &tokens[..find_terminator(&tokens, &[";"], Context::Expression)];
        let (values, expected) = tokens.split_at(find_terminator(tokens, &["=>"], Context::Expression));
        let mut values = code.select(values).split(Context::Expression).into_iter();
        let has_marked_parameters = parameters.iter().any(|it| it.attributes.iter().any(is_case));
        let arguments = parameters
            .iter()
            .map(|it| (!has_marked_parameters || it.attributes.iter().any(is_case)).then(|| values.next())?)
            .collect();
        let attributes = [&shared[..], &std::mem::take(&mut own), std::slice::from_ref(attribute)].concat();
        rows.push(Row {
            arguments,
            expected: expected.get(1..).map(|it| code.select(it)),
            attributes,
            span: Some(attribute.code.get_span()),
        });
    }
    if rows.is_empty() {
        rows.push(Row { arguments: vec![None; parameters.len()], attributes: shared, ..Row::default() });
    }
    for (index, parameter) in parameters.iter().enumerate() {
        let values = parameter.attributes.iter().find(|it| it.is("values")).map(Attribute::split_arguments);
        if let Some(values) = values.filter(|values| rows.len() * values.len() <= MAX_COMBINATIONS) {
            let combine = |row: &Row, value: &Snippet| {
                let mut row = Row { span: row.span.or(Some(value.get_span())), ..row.clone() };
                row.arguments[index] = Some(value.clone());
                row
            };
            rows = rows.iter().flat_map(|row| values.iter().map(|value| combine(row, value))).collect();
        }
    }
    rows
}

/// One iteration of a `for` loop.
pub struct Iteration {
    loop_range: SourceRange,
    /// Where its item is written.
    row: SourceRange,
    start_time: u32,
    end_time: Option<u32>,
}

impl RustDialect {
    /// Ends the running iteration of the loop at `loop_range`, and starts one for `item` if there is one.
    pub(super) fn record_iteration(&self, interpreter: &Interpreter, item: Option<&Value>, loop_range: &SourceRange) {
        let (mut iterations, now) = (self.iterations.borrow_mut(), interpreter.get_timestamp());
        let is_running = |it: &&mut Iteration| it.end_time.is_none() && it.loop_range.start == loop_range.start;
        if let Some(previous) = iterations.iter_mut().rev().take(MAX_COMBINATIONS).find(is_running) {
            previous.end_time = Some(now);
        }
        let rows = item.map(|item| interpreter.get_value_range(item));
        iterations.extend(rows.map(|row| Iteration {
            loop_range: loop_range.clone(),
            row,
            start_time: now,
            end_time: None,
        }));
    }
}

/// Returns a test for each clause that only rows of the loops of `test` cite. It has the assertions of those rows.
pub fn split_tagged_rows(request: &CollectionRequest, test: &Test, iterations: Vec<Iteration>) -> Vec<Test> {
    let mut tests = BTreeMap::new();
    for Iteration { row, start_time, end_time, .. } in iterations {
        let assertions = &test.trace.assertions;
        let [start, end] =
            [start_time, end_time.unwrap_or(u32::MAX)].map(|time| assertions.partition_point(|it| it.time <= time));
        for tag in request.find_enclosing_tags([], [&row]) {
            let is_own = |own: &Tag| {
                own.clause == tag.clause
                    && own.range.as_ref().map(|it| it.start) == tag.range.as_ref().map(|it| it.start)
            };
            if !test.tags.iter().any(is_own) {
                let row_test = tests.entry(tag.clause.clone()).or_insert_with(|| {
                    let mut row_test = Test { tags: Vec::new(), stored_snapshots: Vec::new(), ..test.clone() };
                    row_test.trace.assertions.clear();
                    row_test
                });
                row_test.tags.push(tag);
                row_test.trace.assertions.extend_from_slice(&assertions[start..end]);
            }
        }
    }
    tests.into_values().collect()
}
