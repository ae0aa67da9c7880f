//! Hashes the tokens of a test's file that may affect that test, without evaluating anything.
//!
//! The file is split into units: itself, its suites, its tests, and the helpers that other code names. A test depends
//! on the units around it and on those that it names, transitively. Names are resolved by spelling alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::project::Project;
use crate::syntax::outline::{NormalizedToken, Outline, Role, StatementId};
use crate::trace::term::{SourceRange, combine_hashes};
use crate::util::memo::Memo;
use crate::util::text::split_words;

/// The maximum number of references that are followed for one test. It keeps the cost for a file linear.
const MAX_REFERENCES: usize = 1000;
/// The maximum number of tokens before the name of a helper, as in `export async function`. This excludes a method
/// such as `func (s *Stub) Get()`, which production code may call without a reference in the file.
const MAX_HELPER_NAME_INDEX: usize = 3;

#[derive(Default)]
struct Unit {
    /// The hash of the tokens that belong to no nested unit.
    digest: u128,
    /// The units that these tokens name.
    references: BTreeSet<StatementId>,
    children: Vec<StatementId>,
}

struct UnitIndex {
    units: FxHashMap<StatementId, Unit>,
    /// The units that affect tests which do not name them.
    global_units: Vec<StatementId>,
}

#[derive(Default)]
struct UnitIndexCache(Memo<Arc<UnitIndex>>);

/// Returns `true` if statement `id` can be a unit, given that its parent is the file or a suite.
fn may_be_unit(outline: &Outline, id: StatementId) -> bool {
    let statement = &outline.statements[id];
    // A method may override one that the runner calls.
    let is_method = || statement.parent.is_some_and(|parent| outline.statements[parent].name.is_some());
    match statement.role {
        Role::Test | Role::Suite => true,
        Role::Definition => {
            statement.has_body
                && statement.tokens.start == statement.header.start
                && statement.name.is_some_and(|index| index <= statement.header.start + MAX_HELPER_NAME_INDEX)
                && !is_method()
        }
        _ => false,
    }
}

/// Returns `true` if unit `id` has an effect on other tests: it is focused, runs code while the file loads, or has a
/// hook that the runner may hoist.
fn has_global_effect(outline: &Outline, id: StatementId) -> bool {
    let statement = &outline.statements[id];
    let is_effect = |child: &StatementId| match statement.role {
        Role::Suite => outline.statements[*child].role == Role::Setup && !outline.is_hook(*child),
        _ => outline.is_hook(*child) && outline.statements[*child].title.is_some(),
    };
    outline.is_focused(id) || statement.children.iter().any(is_effect)
}

impl UnitIndex {
    fn new(outline: &Outline) -> Self {
        let mut units = FxHashMap::from_iter([(Outline::ROOT, Unit::default())]);
        let mut ids_by_name: FxHashMap<&str, Vec<StatementId>> = FxHashMap::default();
        for (id, statement) in outline.statements.iter().enumerate() {
            let is_container =
                |parent: &StatementId| *parent == Outline::ROOT || outline.statements[*parent].role == Role::Suite;
            let parent = statement.parent.filter(is_container).and_then(|parent| units.get_mut(&parent));
            if let Some(parent) = parent.filter(|_| may_be_unit(outline, id)) {
                parent.children.push(id);
                units.insert(id, Unit::default());
                statement
                    .name
                    .into_iter()
                    .for_each(|name| ids_by_name.entry(outline.get_text(name)).or_default().push(id));
            }
        }
        let mut named_ids = BTreeSet::new();
        for (id, unit) in &mut units {
            let statement = &outline.statements[*id];
            let iter_child_ranges = || unit.children.iter().map(|child| &outline.statements[*child].tokens);
            let starts = std::iter::once(statement.tokens.start).chain(iter_child_ranges().map(|it| it.end));
            let ends = iter_child_ranges().map(|it| it.start).chain([statement.tokens.end]);
            let indexes = Vec::from_iter(starts.zip(ends).flat_map(|(start, end)| start..end));
            unit.digest = NormalizedToken::hash_all(&outline.normalize_tokens(indexes.iter().copied()));
            let uses = indexes.iter().filter(|index| statement.name != Some(**index));
            let words = BTreeSet::from_iter(uses.flat_map(|index| split_words(outline.get_text(*index))));
            unit.references.extend(
                words
                    .into_iter()
                    .filter_map(|word| ids_by_name.get(word))
                    .flat_map(|ids| ids.iter().take(MAX_REFERENCES + 1)),
            );
            named_ids.extend(unit.references.iter().copied());
        }
        // A later definition of the same name replaces an earlier one.
        for ids in ids_by_name.values() {
            let mut previous_by_parent = FxHashMap::default();
            for id in ids {
                let previous = previous_by_parent.insert(outline.statements[*id].parent, *id);
                previous.and_then(|it| units.get_mut(&it)).into_iter().for_each(|unit| _ = unit.references.insert(*id));
            }
        }
        // The runner may call a function that no code names.
        let is_global = |id: &StatementId| match outline.statements[*id].role {
            Role::Definition => !named_ids.contains(id),
            _ => has_global_effect(outline, *id),
        };
        let global_units = units.keys().copied().filter(|id| *id != Outline::ROOT).filter(is_global).collect();
        Self { units, global_units }
    }

    /// Returns the hash of the units on which the test in `statement` depends, or `None` if they are too many.
    fn hash_dependencies(&self, outline: &Outline, statement: StatementId) -> Option<u128> {
        let mut enclosing = outline.iter_ancestors(statement).filter(|id| self.units.contains_key(id));
        // The flag is `includes_children`: a referenced unit, such as a base class, includes its nested units.
        let mut pending = vec![(enclosing.next()?, true)];
        pending.extend(enclosing.chain(self.global_units.iter().copied().take(MAX_REFERENCES)).map(|id| (id, false)));
        let (mut visited, mut reference_count) = (BTreeSet::new(), pending.len());
        while let Some((id, includes_children)) = pending.pop() {
            let unit = self.units.get(&id)?;
            if visited.insert((id, includes_children)) {
                let children = if includes_children { &unit.children[..] } else { &[] };
                reference_count += unit.references.len() + children.len();
                (reference_count <= MAX_REFERENCES).then_some(())?;
                pending.extend(unit.references.iter().chain(children).map(|id| (*id, true)));
            }
        }
        let ids = BTreeSet::from_iter(visited.into_iter().map(|(id, _)| id));
        ids.iter().try_fold(0, |hash, id| Some(combine_hashes(hash, self.units.get(id)?.digest)))
    }
}

/// Returns the hash of the test at `range` and of the code in its file that may affect it. Returns `None` if that may
/// be the whole file.
pub fn hash_test_tokens(project: &Project, range: &SourceRange) -> Option<u128> {
    let file = project.load_tagged_file(&range.source.path)?;
    let outline = file.get_outline();
    let first_statement = outline.find_statement(outline.find_token(range.start as usize));
    let contains_test = |id: &StatementId| {
        outline.get_byte_range(outline.statements[*id].tokens.clone()).end
            >= range.start as usize + range.text().trim_end().len()
    };
    let statement = outline.iter_ancestors(first_statement).find(contains_test)?;
    let indexes = project.extensions.get_or_default::<UnitIndexCache>();
    let index = indexes.0.get_or_compute(&range.source.path, || Arc::new(UnitIndex::new(outline)));
    index.hash_dependencies(outline, statement)
}
