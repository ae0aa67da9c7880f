//! Finds tags in source text, without evaluating it.

use std::ops::Range;

use super::Tag;
use super::source_range::SourceRange;
use crate::project::Project;
use crate::project::tags::BoundTag;
use crate::syntax::Name;

/// Returns everything in `range` that has the notation of a tag, including text in comments.
pub fn scan_tags(project: &Project, range: &SourceRange) -> Vec<Tag> {
    let Some(file) = project.load_tagged_file(&range.source.path) else { return Vec::new() };
    let tags = file.candidates.iter().map(|candidate| create_tag(&candidate.clause, &candidate.range, range));
    tags.filter(|tag| tag.range.as_ref().is_some_and(|it| range.contains(it))).collect()
}

/// Returns the comment and docstring tags that cover the test or suite at `range`: its own, and those of the
/// statements that contain it in its file. `range` may start at its attributes or anywhere in its header.
pub fn find_comment_tags(project: &Project, range: &SourceRange) -> Vec<Tag> {
    let Some(file) = project.load_tagged_file(&range.source.path).filter(|file| file.may_have_comment_tags()) else {
        return Vec::new();
    };
    let tags = file.get_bound_tags().find_statement_tags(file.get_outline(), range.start as usize);
    tags.map(|BoundTag { clause, range: bytes, .. }| create_tag(clause, bytes, range)).collect()
}

/// Returns the comment tags that cover the table row at `row`: its own, and those of the whole table.
pub fn find_row_comment_tags(project: &Project, row: &SourceRange) -> Vec<Tag> {
    let mut tags = find_comment_tags(project, row);
    if let Some(file) = project.load_tagged_file(&row.source.path).filter(|file| file.may_have_comment_tags()) {
        let row_tags = file.get_bound_tags().find_row_tags(row.start as usize..row.end as usize);
        tags.extend(row_tags.map(|tag| create_tag(&tag.clause, &tag.range, row)));
    }
    tags
}

/// Creates a tag at `bytes` in the file of `file_range`.
fn create_tag(clause: &Name, bytes: &Range<usize>, file_range: &SourceRange) -> Tag {
    let range = SourceRange { source: file_range.source.clone(), start: bytes.start as u32, end: bytes.end as u32 };
    Tag { clause: clause.clone(), range: Some(range), consumer: None }
}
