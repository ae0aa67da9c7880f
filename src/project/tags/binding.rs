//! Decides from its position in the outline which statements, or which row of a table, a tag covers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::TagCandidate;
use super::notation::Notation;
use crate::syntax::Name;
use crate::syntax::outline::{Outline, Role, StatementId, TokenKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagPosition {
    /// In a comment or a docstring, or a `FormatCitation` in a title. The engine binds these tags.
    Comment,
    /// In a title, an attribute or other code. A front end binds these tags by evaluating them.
    Code,
}

/// One row of a parametrized test's table. Both ranges are token indexes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Row {
    pub tokens: Range<usize>,
    /// All rows of the table.
    pub table: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct BoundTag {
    pub clause: Name,
    /// The byte range of the tag.
    pub range: Range<usize>,
    pub position: TagPosition,
    /// The statements that the tag covers, or the one that contains its `row`. Empty if it covers nothing.
    pub statements: Vec<StatementId>,
    pub row: Option<Row>,
}

#[derive(Debug, Default)]
pub struct BoundTags {
    pub tags: Vec<BoundTag>,
    /// The indexes of the comment tags that cover each statement as a whole.
    tags_by_statement: FxHashMap<StatementId, Vec<usize>>,
    /// The byte range of each row that has a comment tag, with the index of the tag, in source order.
    row_tags: Vec<(Range<usize>, usize)>,
}

impl BoundTags {
    pub(super) fn new(outline: &Outline, candidates: &[TagCandidate]) -> Self {
        let binder = Binder { outline, has_tests: outline.has_tests() };
        let mut bound =
            Self { tags: candidates.iter().filter_map(|it| binder.bind_candidate(it)).collect(), ..Self::default() };
        for (index, tag) in bound.tags.iter().enumerate().filter(|(_, tag)| tag.position == TagPosition::Comment) {
            match &tag.row {
                Some(row) => bound.row_tags.push((outline.get_byte_range(row.tokens.clone()), index)),
                None => {
                    tag.statements.iter().for_each(|id| bound.tags_by_statement.entry(*id).or_default().push(index))
                }
            }
        }
        bound.row_tags.sort_by_key(|(row, _)| row.start);
        bound
    }

    /// Yields the comment tags of the statements that contain byte `offset`.
    pub fn find_statement_tags(&self, outline: &Outline, offset: usize) -> impl Iterator<Item = &BoundTag> {
        let statements = outline.iter_ancestors(outline.find_statement(outline.find_token(offset)));
        statements.filter_map(|id| self.tags_by_statement.get(&id)).flatten().map(|index| &self.tags[*index])
    }

    /// Yields the comment tags above or inside the row at the byte range `row`.
    pub fn find_row_tags(&self, row: Range<usize>) -> impl Iterator<Item = &BoundTag> {
        let end = self.row_tags.partition_point(|(tagged, _)| tagged.start < row.end.max(row.start + 1));
        let overlapping = self.row_tags[..end].iter().rev().take_while(move |(tagged, _)| tagged.end > row.start);
        overlapping.map(|(_, index)| &self.tags[*index])
    }
}

struct Binder<'a> {
    outline: &'a Outline,
    has_tests: bool,
}

/// The `statements` and the `row` of a [`BoundTag`].
type Target = (Vec<StatementId>, Option<Row>);

impl Binder<'_> {
    /// Returns `None` if `candidate` is not a tag at its position. A candidate without a `notation` is a
    /// `FormatCitation`, such as `FR-001`.
    fn bind_candidate(&self, candidate: &TagCandidate) -> Option<BoundTag> {
        let (outline, offset) = (self.outline, candidate.range.start);
        let comment = outline.comments.get(outline.comments.partition_point(|comment| comment.end <= offset));
        let index = outline.find_token(offset);
        let id = outline.find_statement(index);
        let (position, (statements, row)) = match comment.filter(|comment| comment.start <= offset) {
            Some(comment) if candidate.notation.is_none() => (TagPosition::Comment, self.bind_citation(comment)),
            Some(comment) if candidate.starts_comment => (TagPosition::Comment, self.bind_comment(comment)),
            // The title or marker of a commented-out test. The tag covers nothing.
            Some(_)
                if candidate.notation == Some(Notation::Bracketed) || candidate.notation == Some(Notation::Call) =>
            {
                (TagPosition::Code, Target::default())
            }
            Some(_) => return None,
            None if id != Outline::ROOT && outline.is_docstring(id) => {
                let owner = outline.statements[id].parent.filter(|_| candidate.starts_comment)?;
                let owner = if candidate.notation.is_none() { self.find_test_or_suite(owner) } else { owner };
                (TagPosition::Comment, (vec![owner], None))
            }
            None if candidate.notation.is_none() => {
                let is_title = outline.statements[id].title == Some(index) && self.is_test_or_suite(id);
                (TagPosition::Comment, is_title.then(|| (vec![id], None))?)
            }
            None => (TagPosition::Code, self.is_code_tag(candidate, index).then(|| self.bind_code(index))?),
        };
        Some(BoundTag { clause: candidate.clause.clone(), range: candidate.range.clone(), position, statements, row })
    }

    fn is_test_or_suite(&self, id: StatementId) -> bool {
        matches!(self.outline.statements[id].role, Role::Test | Role::Suite)
    }

    /// Returns the innermost test or suite among `id` and its ancestors, or else the root.
    fn find_test_or_suite(&self, id: StatementId) -> StatementId {
        self.outline.iter_ancestors(id).find(|id| self.is_test_or_suite(*id)).unwrap_or(Outline::ROOT)
    }

    /// Returns the test that contains statement `id`, unless `id` is a test or a suite itself.
    fn find_enclosing_test(&self, id: StatementId) -> Option<StatementId> {
        Some(self.find_test_or_suite(id)).filter(|it| *it != id && self.outline.statements[*it].role == Role::Test)
    }

    /// Returns `true` if the notation of `candidate` is valid in the token at `index`.
    fn is_code_tag(&self, candidate: &TagCandidate, index: usize) -> bool {
        let outline = self.outline;
        let before = &outline.source.text[..candidate.range.start];
        match (candidate.notation, outline.is_string(index)) {
            (Some(Notation::Call), is_in_string) => !is_in_string,
            (Some(Notation::Bracketed), true) => !outline.get_text(index).contains('\n'),
            (Some(Notation::Bare), true) => before.trim_end_matches('@').len() == outline.tokens[index].start + 1,
            (Some(Notation::Bracketed), false) => outline.syntax.has_sections(),
            (Some(Notation::Bare), false) => before.ends_with('@'),
            _ => false,
        }
    }

    /// Returns what a tag in the non-comment token at `index` covers.
    fn bind_code(&self, index: usize) -> Target {
        let outline = self.outline;
        let id = outline.find_statement(index);
        let statement = &outline.statements[id];
        // In an unknown construct such as `check({ name: "[spec:a/1]" })`, the tag covers the parent statement.
        let is_field = outline.get_text(index.saturating_sub(1)) == ":" && !self.is_test_or_suite(id);
        let owner = statement.parent.filter(|parent| is_field && *parent != Outline::ROOT).unwrap_or(id);
        let owner = self.find_enclosing_test(id).unwrap_or(owner);
        // A constant that stores a tag in a file without tests is defined for other files, and covers nothing here.
        let is_alias = outline.statements[owner].role == Role::Definition && !outline.statements[owner].has_body;
        (if is_alias && !self.has_tests { Vec::new() } else { vec![owner] }, None)
    }

    /// Binds a citation of a spec format to the test that it precedes or lies in, or else to the suite or the file.
    fn bind_citation(&self, comment: &Range<usize>) -> Target {
        let anchor = self.find_anchor(comment);
        (vec![self.find_test_or_suite(self.outline.find_statement(anchor))], None)
    }

    /// Returns the index of the token that `comment` annotates: the next one, or the first of its line if the comment
    /// follows code.
    fn find_anchor(&self, comment: &Range<usize>) -> usize {
        let outline = self.outline;
        let next = outline.find_token(comment.start);
        let previous = next.checked_sub(1).map(|index| &outline.tokens[index]);
        if previous.is_some_and(|previous| !outline.source.text[previous.end..comment.start].contains('\n')) {
            return (0..next).rfind(|index| outline.tokens[*index].starts_line).unwrap_or(0);
        }
        // A conditional directive between a tag and its test is part of the test's context.
        let is_directive = |index: &usize| outline.tokens[*index].kind == TokenKind::Line;
        (next..outline.tokens.len()).find(|index| !is_directive(index)).unwrap_or(outline.tokens.len())
    }

    /// Returns what a tag in the byte range `comment` covers: a table row, the enclosing test, the next statement, or
    /// the parent whose body the comment starts.
    fn bind_comment(&self, comment: &Range<usize>) -> Target {
        let (outline, anchor) = (self.outline, self.find_anchor(comment));
        if anchor == outline.tokens.len() {
            return Target::default();
        }
        let id = outline.find_statement(anchor);
        if let Some(row) = self.find_row(id, anchor) {
            let owner = if outline.syntax.has_sections() {
                id
            } else {
                outline.find_statement(row.table.start.saturating_sub(1))
            };
            let owner = if row.table.start < outline.statements[id].header.start { id } else { owner };
            return (vec![self.find_enclosing_test(owner).unwrap_or(owner)], Some(row));
        }
        let statement = &outline.statements[id];
        let Some(parent) = statement.parent.filter(|_| anchor <= statement.header.start) else {
            // The comment is in the middle of a statement, or at the end of its body.
            let is_at_end_of_suite = statement.role == Role::Suite && anchor > statement.header.end;
            let owner = self.find_enclosing_test(id).unwrap_or(id);
            return (if is_at_end_of_suite || id == Outline::ROOT { Vec::new() } else { vec![owner] }, None);
        };
        if let Some(test) = self.find_enclosing_test(id) {
            return (vec![test], None);
        }
        let has_blank_line_after = anchor == statement.tokens.start && self.has_blank_line(comment.end, anchor);
        let has_non_suite_parent = outline.statements[parent].role != Role::Suite;
        let covers_parent = match statement.role {
            Role::Test | Role::Suite => has_blank_line_after && parent != Outline::ROOT && !has_non_suite_parent,
            Role::Definition if statement.has_body => has_non_suite_parent,
            Role::Import | Role::Directive => true,
            _ if parent == Outline::ROOT => has_blank_line_after && self.has_tests,
            _ => has_non_suite_parent || outline.is_hook(id) || !statement.has_body,
        };
        if covers_parent && self.is_first_in_body(id, parent) {
            return (vec![parent], None);
        }
        (self.find_paragraph(id, parent), None)
    }

    /// Returns `true` if only parameters or a docstring precede statement `id` in the body of `parent`.
    fn is_first_in_body(&self, id: StatementId, parent: StatementId) -> bool {
        let outline = self.outline;
        let mut previous = outline.statements[parent].children.iter().take_while(|sibling| **sibling != id);
        previous.all(|sibling| {
            let statement = &outline.statements[*sibling];
            statement.role == Role::Directive || !outline.tokens[statement.tokens.start].starts_line
        })
    }

    /// Returns `true` if a blank line lies between byte `offset` and the token at `index`.
    fn has_blank_line(&self, offset: usize, index: usize) -> bool {
        let between = self.outline.source.text.get(offset..self.outline.tokens[index].start).unwrap_or_default();
        between.split_inclusive('\n').skip(1).any(|line| line.ends_with('\n') && line.trim().is_empty())
    }

    /// Returns statement `id`, and in a script without tests also its siblings up to the next blank line or tag.
    fn find_paragraph(&self, id: StatementId, parent: StatementId) -> Vec<StatementId> {
        let outline = self.outline;
        let siblings = &outline.statements[parent].children;
        let following = &siblings[siblings.partition_point(|sibling| *sibling < id)..];
        let continues_paragraph = |pair: &&[StatementId]| {
            let (previous, next) = (&outline.statements[pair[0]], &outline.statements[pair[1]]);
            let offset = outline.tokens[previous.tokens.end - 1].end;
            let between = &outline.source.text[offset..outline.tokens[next.tokens.start].start];
            !self.has_tests
                && !previous.has_body
                && !self.has_blank_line(offset, next.tokens.start)
                && super::notation::find_tags(between).is_empty()
        };
        following[..=following.windows(2).take_while(continues_paragraph).count()].to_vec()
    }

    /// Returns the row of a table that starts at the token `anchor` of statement `id`.
    fn find_row(&self, id: StatementId, anchor: usize) -> Option<Row> {
        let (outline, statement) = (self.outline, &self.outline.statements[id]);
        if outline.syntax.has_sections() {
            let is_row = |id: &&StatementId| outline.get_text(outline.statements[**id].tokens.start) == "|";
            let siblings = &outline.statements[statement.parent?].children;
            let start = outline.statements[*siblings.iter().filter(is_row).nth(1)?].tokens.start;
            let table = start..outline.statements[*siblings.last()?].tokens.end;
            return (is_row(&&id) && start <= anchor).then(|| Row { tokens: statement.tokens.clone(), table });
        }
        self.find_attribute_row(id, anchor).or_else(|| self.find_list_row(id, anchor))
    }

    /// Returns the row at token `anchor` if statement `id` has one attribute per row, as with `[InlineData(1)]`.
    fn find_attribute_row(&self, id: StatementId, anchor: usize) -> Option<Row> {
        let (outline, statement) = (self.outline, &self.outline.statements[id]);
        let find_attribute_at = |start: usize| Some(start..outline.find_attribute_end(start..statement.header.start)?);
        let is_row = |attribute: &Range<usize>| {
            let name = attribute.clone().find(|index| outline.is_word(*index)).map_or("", |it| outline.get_text(it));
            attribute.end <= statement.header.start
                && outline.syntax.vocabulary.row_attributes.contains_normalized(name)
        };
        // A tag above all attributes covers the test.
        let tokens = find_attribute_at(anchor).filter(|it| anchor > statement.tokens.start && is_row(it))?;
        let attributes = std::iter::successors(find_attribute_at(statement.tokens.start), |previous| {
            find_attribute_at(previous.end)
        });
        let start = attributes
            .take_while(|it| it.start <= anchor)
            .fold(None, |start, attribute| if is_row(&attribute) { start.or(Some(attribute.start)) } else { None })?;
        let last =
            std::iter::successors(Some(tokens.clone()), |previous| find_attribute_at(previous.end).filter(is_row))
                .last()?;
        Some(Row { tokens, table: start..last.end })
    }

    /// Returns the row at token `anchor` if it starts an item of a bracketed, comma-separated list.
    fn find_list_row(&self, id: StatementId, anchor: usize) -> Option<Row> {
        let outline = self.outline;
        let opener = outline.tokens[anchor].enclosing.filter(|opener| !outline.is_word(*opener))?;
        let table = opener + 1..outline.tokens[opener].closer;
        let has_title = self.is_test_or_suite(id) && outline.statements[id].title == Some(table.start);
        let may_be_block = outline.get_text(opener) == "{";
        if has_title || !table.contains(&anchor) || (anchor > table.start && outline.get_text(anchor - 1) != ",") {
            return None;
        }
        for index in outline.iter_outer_tokens(anchor..table.end) {
            let text = outline.get_text(index);
            if text == "," && outline.tokens.get(index + 1).is_some_and(|next| next.starts_line) {
                return Some(Row { tokens: anchor..index, table });
            }
            if may_be_block
                && anchor == table.start
                && (text == ";" || (index > anchor && outline.tokens[index].starts_line))
            {
                return None;
            }
        }
        (!may_be_block || anchor > table.start).then_some(Row { tokens: anchor..table.end, table })
    }
}
