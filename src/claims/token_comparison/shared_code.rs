//! Indexes the code in other test files that can affect a test: definitions, global hooks and focused tests.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fragments::{NameHash, hash_name};
use super::scopes::IndexedFile;
use super::steps::{find_step_words, is_step_file};
use crate::project::tags::get_test_root;
use crate::syntax::outline::{Outline, Role, StatementId};
use crate::util::paths::get_stem;

/// A statement of a file.
#[derive(Clone)]
pub struct Location {
    pub file: Rc<IndexedFile>,
    pub id: StatementId,
}

impl Location {
    /// Returns `true` if the statement's name is a symbol or a string, as in `factory :plan`. A local definition of the
    /// same name does not shadow it.
    pub fn is_registered_by_name(&self) -> bool {
        let outline = self.file.get_outline();
        let is_literal = |index: usize| outline.is_string(index) || outline.get_text(index.saturating_sub(1)) == ":";
        outline.statements[self.id].name.is_some_and(is_literal)
    }
}

#[derive(Default)]
pub struct SharedCode {
    definitions: FxHashMap<NameHash, Vec<Location>>,
    /// The files without tests, by the hash of their stem.
    pub support_files: FxHashMap<NameHash, Vec<Rc<IndexedFile>>>,
    /// The statements that apply to every test of their test root.
    pub global_setup: Vec<Location>,
    pub focused: Vec<Location>,
    /// Each step definition, with the words that a step must contain to match it.
    pub steps: Vec<(Vec<NameHash>, Location)>,
}

impl SharedCode {
    pub fn new(files: impl Iterator<Item = Rc<IndexedFile>>) -> Self {
        let mut shared = Self::default();
        for file in files {
            let (outline, stem) = (file.get_outline(), get_stem(file.get_path()));
            let create_location = |id: &StatementId| Location { file: file.clone(), id: *id };
            shared.focused.extend(file.focused.iter().map(create_location));
            for id in (1..outline.statements.len()).filter(|id| is_visible(&file, *id)) {
                if let Some(name) = file.get_name_hash(id) {
                    shared.definitions.entry(name).or_default().push(create_location(&id));
                }
            }
            if is_step_file(file.get_path()) {
                let ids = 1..outline.statements.len();
                shared.steps.extend(ids.filter_map(|id| Some((find_step_words(outline, id)?, create_location(&id)))));
            }
            if !file.has_tests {
                let is_setup_file = outline.syntax.vocabulary.setup_files.contains(stem);
                let setup = file.get_scope(Outline::ROOT).setup.iter();
                shared
                    .global_setup
                    .extend(setup.filter(|id| is_setup_file || outline.is_hook(**id)).map(create_location));
                shared.support_files.entry(hash_name(stem)).or_default().push(file.clone());
            }
        }
        shared
    }

    /// Returns the definitions of `name` in files other than `path`: those in the same test root, or else all of them.
    pub fn find_definitions(&self, name: NameHash, path: &str) -> Vec<&Location> {
        let iter_definitions =
            || self.definitions.get(&name).into_iter().flatten().filter(|it| it.file.get_path() != path);
        let in_same_root: Vec<_> =
            iter_definitions().filter(|it| get_test_root(it.file.get_path()) == get_test_root(path)).collect();
        if in_same_root.is_empty() { iter_definitions().collect() } else { in_same_root }
    }
}

/// Returns `true` if other files can reference statement `id` without naming a class around it.
fn is_visible(file: &IndexedFile, id: StatementId) -> bool {
    let outline = file.get_outline();
    let statement = &outline.statements[id];
    let exposes_members = |id: StatementId| {
        let is_namespace = || outline.statements[id].role == Role::Suite && is_static(outline, id);
        id == Outline::ROOT || is_namespace() || (!file.has_tests && outline.statements[id].name.is_none())
    };
    let is_constant = || statement.name.is_some_and(|index| outline.get_text(index).starts_with(char::is_uppercase));
    matches!(statement.role, Role::Definition | Role::Suite)
        && (!file.has_tests || statement.has_body || is_constant())
        && outline.iter_leading_words(id).all(|word| word != "private")
        && outline.iter_ancestors(id).skip(1).all(exposes_members)
}

pub fn is_static(outline: &Outline, id: StatementId) -> bool {
    outline.iter_leading_words(id).any(|word| outline.syntax.vocabulary.static_words.contains(word))
}
