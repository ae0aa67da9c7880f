//! Lists the blocks of a file that cite a clause. Each is one claim: its tokens, in its context.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::context::ContextPart;
use super::fragments::Fragment;
use super::scopes::IndexedFile;
use super::shared_code::Location;
use crate::project::tags::notation::{find_tags, strip_title_tags};
use crate::project::tags::{BoundTag, Row};
use crate::syntax::Name;
use crate::syntax::outline::{Content, Outline, Role, StatementId};
use crate::util::paths::get_file_name;

const MAX_NAME_CHARACTERS: usize = 100;

/// Why a block cites a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CitationSource {
    Tag,
    /// A tag or a mapping that an evaluated test already accounts for, so the block is not compared for it.
    EvaluatedTag,
    /// The name of the policy's `consumer` node that maps the file to the clause.
    Consumer(String),
}

impl CitationSource {
    pub fn get_consumer(&self) -> Option<String> {
        if let Self::Consumer(name) = self { Some(name.clone()) } else { None }
    }
}

pub type Citations = BTreeMap<Name, CitationSource>;

/// A statement, or one row of the table in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BlockId {
    pub statement: StatementId,
    pub row: Option<Row>,
    /// Whether the block has no context and is not counted as a test: a helper or a hook among tests, or a test that
    /// uses a table with a tagged row.
    pub is_support: bool,
}

#[derive(Clone)]
pub struct Block {
    pub location: Location,
    pub name: String,
    pub is_support: bool,
    pub is_row: bool,
    pub citations: Citations,
    pub fragment: Arc<Fragment>,
    pub context: Vec<ContextPart>,
}

/// The blocks of one file, with the clauses that each cites.
pub struct BlockList<'a> {
    file: &'a IndexedFile,
    pub blocks: IndexMap<BlockId, Citations>,
}

impl<'a> BlockList<'a> {
    pub fn new(file: &'a IndexedFile) -> Self {
        Self { file, blocks: IndexMap::new() }
    }

    pub fn add_citation(&mut self, ids: impl IntoIterator<Item = BlockId>, clause: &Name, source: &CitationSource) {
        for id in ids {
            self.blocks.entry(id).or_default().entry(clause.clone()).or_insert_with(|| source.clone());
        }
    }

    /// Returns the blocks that `tag` covers. A tag on a table or a constant also covers the tests that use it.
    pub fn find_tagged_blocks(&self, tag: &BoundTag) -> Vec<BlockId> {
        let outline = self.file.get_outline();
        let mut blocks = Vec::new();
        for &statement in &tag.statements {
            let is_definition = outline.statements[statement].role == Role::Definition;
            match &tag.row {
                Some(row) => blocks.push(BlockId { statement, row: Some(row.clone()), is_support: false }),
                None => blocks.extend(split_statement(outline, statement)),
            }
            let users = self.file.get_name_hash(statement).filter(|_| is_definition).map(|it| self.file.find_users(it));
            // The context of such a test would contain the whole table, with the rows that the tag does not cover.
            let is_support = tag.row.is_some();
            blocks.extend(users.into_iter().flatten().map(|id| BlockId { statement: *id, row: None, is_support }));
        }
        blocks
    }
}

/// Splits statement `root` into the blocks that can be added and moved independently: a suite into its members,
/// recursively.
pub fn split_statement(outline: &Outline, root: StatementId) -> Vec<BlockId> {
    let is_test_or_assertion = |id: StatementId| matches!(outline.statements[id].role, Role::Test | Role::Assertion);
    let (mut statements, mut pending) = (Vec::new(), vec![root]);
    while let Some(id) = pending.pop() {
        let statement = &outline.statements[id];
        let is_divisible = statement.role == Role::Suite && outline.syntax.content == Content::Code;
        if is_divisible && (id == Outline::ROOT || !statement.children.is_empty()) {
            let is_block = |id: &&StatementId| !matches!(outline.statements[**id].role, Role::Import | Role::Directive);
            pending.extend(statement.children.iter().filter(is_block).rev());
        } else {
            statements.push(id);
        }
    }
    let has_test_or_assertion = statements.iter().any(|id| is_test_or_assertion(*id));
    let to_block = |id: StatementId| BlockId {
        statement: id,
        row: None,
        is_support: has_test_or_assertion && !is_test_or_assertion(id),
    };
    statements.into_iter().map(to_block).collect()
}

/// Returns the names of the suites around statement `id` and of the statement itself.
pub fn format_block_name(outline: &Outline, id: StatementId) -> String {
    let is_named = |ancestor: &StatementId| {
        *ancestor == id || outline.statements[*ancestor].title.or(outline.statements[*ancestor].name).is_some()
    };
    let ancestors = outline.iter_ancestors(id).filter(|id| *id != Outline::ROOT).filter(is_named);
    let mut names: Vec<_> = ancestors.map(|id| format_own_name(outline, id)).collect();
    names.reverse();
    if names.is_empty() { get_file_name(&outline.source.path).to_owned() } else { names.join(" > ") }
}

fn format_own_name(outline: &Outline, id: StatementId) -> String {
    let statement = &outline.statements[id];
    let label = statement.title.filter(|_| matches!(statement.role, Role::Test | Role::Suite)).or(statement.name);
    let header = &outline.source.text[outline.get_byte_range(statement.header.clone())];
    let text = label.map_or(header.lines().next().unwrap_or_default(), |index| outline.get_unquoted_text(index));
    let text = if find_tags(text).is_empty() { text.to_owned() } else { strip_title_tags(text) };
    text.trim().chars().take(MAX_NAME_CHARACTERS).collect()
}
