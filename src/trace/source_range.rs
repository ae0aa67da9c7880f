//! A byte range in a source file.

use std::sync::Arc;

use crate::syntax::{Source, Span};

#[derive(Clone, Debug)]
pub struct SourceRange {
    pub source: Arc<Source>,
    pub start: u32,
    pub end: u32,
}

impl SourceRange {
    /// Converts `span`, which is relative to the chunk at byte `offset` of `source`.
    pub fn new(source: &Arc<Source>, offset: u32, span: Span) -> Self {
        Self { source: source.clone(), start: offset + span.start, end: offset + span.end }
    }

    pub fn from_source(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), start: 0, end: source.text.len() as u32 }
    }

    /// Creates an empty range that belongs to no source file.
    pub fn create_detached() -> Self {
        Self { source: Source::new("", ""), start: 0, end: 0 }
    }

    /// Extends the range to the end of its line, by at most 200 bytes, so that an assignment target includes the
    /// assigned value.
    pub fn extend_to_line_end(&self) -> Self {
        let rest = self.source.text.get(self.end as usize..).unwrap_or_default();
        Self { end: self.end + rest.lines().next().map_or(0, |line| line.len().min(200)) as u32, ..self.clone() }
    }

    /// Extends the range to include `prefix` if it precedes the range, ignoring whitespace.
    pub fn extend_over_prefix(&self, prefix: &str) -> Self {
        let before = self.source.text.get(..self.start as usize).unwrap_or_default();
        Self {
            start: before.trim_end().strip_suffix(prefix).map_or(self.start, |rest| rest.len() as u32),
            ..self.clone()
        }
    }

    pub fn extend_to_line_start(&self) -> Self {
        let before = self.source.text.get(..self.start as usize).unwrap_or_default();
        Self {
            start: before
                .bytes()
                .rev()
                .take(200)
                .position(|byte| byte == b'\n')
                .map_or(self.start, |distance| self.start - distance as u32),
            ..self.clone()
        }
    }

    pub fn text(&self) -> &str {
        self.source.text.get(self.start as usize..self.end as usize).unwrap_or_default()
    }

    pub fn get_line(&self) -> u32 {
        self.source.get_line_number(self.start as usize)
    }

    /// Returns `true` if there is an opening parenthesis between this range and the later range `argument`.
    pub fn has_parenthesis_before(&self, argument: &SourceRange) -> bool {
        self.source.text.get(self.end as usize..argument.start as usize).is_none_or(|between| between.contains('('))
    }

    /// Returns `true` if the next character other than whitespace and `;` is `}` or `)`.
    pub fn is_at_block_end(&self) -> bool {
        let rest = self.source.text.get(self.end as usize..).unwrap_or_default();
        rest.trim_start_matches(|it: char| it.is_whitespace() || it == ';').starts_with(['}', ')'])
    }

    /// Returns `true` if `next` starts at most 3 bytes after this range, as a value does after its key and `: `.
    pub fn is_immediately_before(&self, next: &SourceRange) -> bool {
        Arc::ptr_eq(&self.source, &next.source) && (self.end..self.end + 4).contains(&next.start)
    }

    pub fn contains(&self, inner: &SourceRange) -> bool {
        Arc::ptr_eq(&self.source, &inner.source) && self.start <= inner.start && inner.end <= self.end
    }
}
