//! Indexes the statements of a file by scope and by name.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::fragments::{Fragment, FragmentExtractor, NameHash, hash_name};
use crate::project::tags::TaggedFile;
use crate::syntax::outline::{Outline, Role, StatementId, TokenKind};
use crate::util::paths::{get_file_name, get_stem};

/// The setup statements and the named definitions among the children of one statement.
#[derive(Default)]
pub struct Scope {
    pub setup: Vec<StatementId>,
    pub definitions: FxHashMap<NameHash, Vec<StatementId>>,
}

/// What an import binds to one name.
pub struct Import {
    /// The path of the import, without the other names that it lists.
    pub fragment: Arc<Fragment>,
    pub is_alias: bool,
}

pub struct IndexedFile {
    pub extractor: FragmentExtractor,
    pub has_tests: bool,
    /// The tests and suites with a focus marker, such as `it.only`, which makes the runner skip the other tests.
    pub focused: Vec<StatementId>,
    /// The stem of each file that an import may name.
    pub imported_stems: Vec<NameHash>,
    /// For each imported name, its import statement and the index of its token.
    imports: FxHashMap<NameHash, (StatementId, usize)>,
    /// The token index of each conditional directive, such as `#ifdef`, with the tokens that it guards, in source
    /// order.
    conditionals: Vec<(usize, Range<usize>)>,
    /// The tests that mention each name.
    users: OnceCell<FxHashMap<NameHash, Vec<StatementId>>>,
    scopes: Vec<OnceCell<Scope>>,
    fragments: Vec<OnceCell<Arc<Fragment>>>,
    headers: Vec<OnceCell<Option<Arc<Fragment>>>>,
}

impl IndexedFile {
    pub fn new(file: Arc<TaggedFile>) -> Self {
        let outline = file.get_outline();
        let ids = 0..outline.statements.len();
        let (mut imports, mut imported_stems) = (FxHashMap::default(), Vec::new());
        for id in ids.clone().filter(|id| outline.statements[*id].role == Role::Import) {
            for index in outline.statements[id].tokens.clone() {
                let text = outline.get_unquoted_text(index);
                imported_stems.push(hash_name(get_stem(text.rsplit('"').next().unwrap_or(text))));
                let is_last_segment = matches!(outline.get_text(index + 1), "," | "}" | ")" | ";" | "=" | "from")
                    || index + 1 == outline.statements[id].tokens.end;
                if is_last_segment && outline.is_word(index) {
                    imports.insert(hash_name(text), (id, index));
                }
            }
        }
        let is_root_assertion = |id: &StatementId| outline.statements[*id].role == Role::Assertion;
        Self {
            has_tests: outline.has_tests() || outline.statements[Outline::ROOT].children.iter().any(is_root_assertion),
            focused: ids.clone().filter(|id| outline.is_focused(*id)).collect(),
            imported_stems,
            imports,
            conditionals: find_conditionals(outline),
            users: OnceCell::new(),
            scopes: ids.clone().map(|_| OnceCell::new()).collect(),
            fragments: ids.clone().map(|_| OnceCell::new()).collect(),
            headers: ids.map(|_| OnceCell::new()).collect(),
            extractor: FragmentExtractor::new(file),
        }
    }

    pub fn get_outline(&self) -> &Outline {
        self.extractor.file.get_outline()
    }

    pub fn get_path(&self) -> &str {
        &self.extractor.file.source.path
    }

    pub fn get_fragment(&self, id: StatementId) -> Arc<Fragment> {
        self.fragments[id].get_or_init(|| self.extractor.extract_statement(id)).clone()
    }

    pub fn get_header(&self, id: StatementId) -> Option<Arc<Fragment>> {
        self.headers[id].get_or_init(|| self.extractor.extract_header(id)).clone()
    }

    pub fn get_name_hash(&self, id: StatementId) -> Option<NameHash> {
        let outline = self.get_outline();
        let statement = &outline.statements[id];
        let macro_name = || outline.get_directive_words(statement.header.start).nth(1);
        let name = statement.name.map(|index| get_file_name(outline.get_unquoted_text(index)));
        name.or_else(|| macro_name().filter(|_| statement.role == Role::Definition)).map(hash_name)
    }

    pub fn get_scope(&self, id: StatementId) -> &Scope {
        self.scopes[id].get_or_init(|| {
            let (outline, mut scope) = (self.get_outline(), Scope::default());
            for &child in &outline.statements[id].children {
                match (outline.statements[child].role, self.get_name_hash(child)) {
                    // The members of an anonymous class, such as a companion object, belong to the class around it.
                    (Role::Suite, None)
                        if outline.statements[child].title.is_none() && !outline.declares_tests(child) =>
                    {
                        let inner = self.get_scope(child);
                        scope.setup.extend(&inner.setup);
                        inner
                            .definitions
                            .iter()
                            .for_each(|(name, ids)| scope.definitions.entry(*name).or_default().extend(ids));
                    }
                    (Role::Setup, _) => scope.setup.push(child),
                    (Role::Import | Role::Directive, _) | (_, None) => {}
                    (_, Some(name)) => scope.definitions.entry(name).or_default().push(child),
                }
            }
            scope
        })
    }

    /// Returns the tests that mention `name`.
    pub fn find_users(&self, name: NameHash) -> &[StatementId] {
        let users = self.users.get_or_init(|| {
            let (statements, mut users) = (&self.get_outline().statements, FxHashMap::<_, Vec<_>>::default());
            for id in (0..statements.len()).filter(|id| statements[*id].role == Role::Test) {
                for name in self.get_fragment(id).iter_references() {
                    let ids = users.entry(name).or_default();
                    ids.extend((ids.last() != Some(&id)).then_some(id));
                }
            }
            users
        });
        users.get(&name).map_or(&[], Vec::as_slice)
    }

    /// Returns the import that binds `name`.
    pub fn find_import(&self, name: NameHash) -> Option<Import> {
        let (outline, &(id, name_index)) = (self.get_outline(), self.imports.get(&name)?);
        let tokens = outline.statements[id].tokens.clone();
        let is_alias =
            outline.get_text(name_index + 1) == "=" || outline.get_text(name_index.saturating_sub(1)) == "as";
        let is_list_start = |index: &usize| matches!(outline.get_text(*index), "{" | "(" | "," | "import");
        let path_end = (tokens.start + 1..name_index).find(is_list_start);
        let name_start = name_index.saturating_sub(if is_alias { 2 } else { 0 });
        let indexes: Vec<_> = match path_end {
            Some(path_end) => {
                let strings = (name_index..tokens.end).filter(|index| outline.is_string(*index));
                (tokens.start..path_end).chain(name_start..=name_index).chain(strings).collect()
            }
            None => tokens.collect(),
        };
        let mut tokens = outline.normalize_tokens(indexes);
        // Ignore a leading `../`, which changes when the importing file moves.
        for token in tokens.iter_mut().filter(|token| outline.is_string(token.index)) {
            token.hash = hash_name(outline.get_unquoted_text(token.index).trim_start_matches(['.', '/']));
        }
        Some(Import { fragment: Fragment::new(&self.extractor.file, tokens), is_alias })
    }

    /// Yields the conditional directives that apply to the token at `index`.
    pub fn find_conditionals(&self, index: usize) -> impl Iterator<Item = Arc<Fragment>> {
        let preceding = self.conditionals.iter().take_while(move |(directive, _)| *directive < index);
        let active = preceding.filter(move |(_, tokens)| tokens.contains(&index));
        active.map(|(directive, _)| self.extractor.extract_tokens([*directive]))
    }

    pub fn count_conditionals(&self) -> usize {
        self.conditionals.len()
    }
}

fn find_conditionals(outline: &Outline) -> Vec<(usize, Range<usize>)> {
    let mut conditionals: Vec<(usize, Range<usize>)> = Vec::new();
    let mut open_groups: Vec<Vec<usize>> = Vec::new();
    for index in (0..outline.tokens.len()).filter(|index| outline.tokens[*index].kind == TokenKind::Line) {
        let keyword = outline.get_directive_words(index).next().unwrap_or_default();
        if keyword == "endif" {
            open_groups.pop().into_iter().flatten().for_each(|position| conditionals[position].1.end = index);
        } else if keyword.starts_with("if") || keyword.starts_with("el") {
            open_groups.extend(keyword.starts_with("if").then(Vec::new));
            open_groups.last_mut().into_iter().for_each(|group| group.push(conditionals.len()));
            conditionals.push((index, index..outline.tokens.len()));
        }
    }
    conditionals
}
