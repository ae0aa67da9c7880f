//! Determines which Rust tests a change can affect.
//!
//! A file affects others only through its interface: its `mod` declarations, its macros and the test code that other
//! modules can name. An edit of the interface affects the whole package.

use std::collections::BTreeMap;

use super::Rust;
use super::crates::manifest::{MANIFEST_NAME, find_package_directory};
use super::crates::{ModuleTree, Resolver, UNDECLARED_MODULE, cfg, load_items};
use super::module_tags::list_declaration_clauses;
use super::syntax::items::{Attribute, Item, ItemKind, ItemList};
use super::syntax::snippet::Snippet;
use super::test_commands::CONFIG_FILES;
use crate::claims::ImpactRules;
use crate::git::Diff;
use crate::project::Project;
use crate::syntax::Name;
use crate::util::paths::{get_file_name, get_parent, join_child};

const MAX_NESTING: usize = 16;

/// The hashes of the parts of a file that other files depend on.
#[derive(Default, PartialEq)]
struct Interface {
    modules: Vec<u128>,
    test_code: Vec<u128>,
    /// The clauses that the tests of submodule files inherit.
    clauses: Vec<Name>,
}

#[derive(Clone, Copy)]
struct ModuleContext {
    is_test: bool,
    depth: usize,
}

fn hash_attributes(attributes: &[Attribute]) -> u128 {
    let significant =
        attributes.iter().filter(|it| !["allow", "warn", "deny", "doc", "expect"].contains(&it.get_last_segment()));
    significant.fold(0, |hash, attribute| hash.wrapping_add(attribute.code.hash_tokens()))
}

fn declares_file(item: &Item) -> bool {
    match (item.kind, &item.body) {
        (ItemKind::Module, None) => true,
        (ItemKind::Module | ItemKind::MacroInvocation, Some(body)) => body.text().contains("mod "),
        _ => false,
    }
}

impl Interface {
    fn from_file(project: &Project, path: &str) -> Self {
        let (mut interface, tree) = (Self::default(), ModuleTree::default());
        let Some(module) = (Resolver { project, tree: &tree }).locate_file(path) else { return interface };
        // `include!` can splice any part of a file that no module declares.
        if module.requirements.iter().any(|it| it.canonical_form == UNDECLARED_MODULE) {
            interface.test_code.push(Snippet::from_file(&module.source.text).hash_tokens());
        }
        interface.clauses = list_declaration_clauses(project, path);
        let is_test = module.is_test;
        interface.add_items(&load_items(project, path), ModuleContext { is_test, depth: 0 });
        interface
    }

    fn add_items(&mut self, list: &ItemList, position: ModuleContext) {
        let has_submodule_files = list.items.iter().any(|item| declares_file(item));
        self.modules.extend(has_submodule_files.then(|| hash_attributes(&list.inner_attributes)));
        let is_exported = |item: &std::sync::Arc<Item>| {
            item.is_public || matches!(item.kind, ItemKind::Impl | ItemKind::MacroDefinition)
        };
        let are_private_items_reachable = has_submodule_files || list.items.iter().any(is_exported);
        for item in &list.items {
            let is_test = position.is_test || cfg::is_test_only(&item.attributes);
            let is_test_function = item.attributes.iter().any(cfg::is_test_attribute);
            let hash = || item.code.hash_tokens() ^ hash_attributes(&item.attributes);
            let text = item.code.text();
            match item.kind {
                ItemKind::Module if item.body.is_some() && position.depth < MAX_NESTING => {
                    let is_reachable = declares_file(item)
                        || item.find_attribute("macro_use").is_some()
                        || ["pub", "impl", "macro_export"].iter().any(|it| text.contains(it));
                    if is_reachable {
                        self.modules.extend(declares_file(item).then(|| hash_attributes(&item.attributes)));
                        self.add_items(item.get_members(), ModuleContext { is_test, depth: position.depth + 1 });
                    }
                }
                _ if declares_file(item) => self.modules.push(hash()),
                ItemKind::MacroDefinition => self.test_code.push(hash()),
                ItemKind::Impl if is_test || text.contains("cfg(test)") => self.test_code.push(hash()),
                ItemKind::MacroInvocation if is_test && text.contains("pub ") => self.test_code.push(hash()),
                _ if is_test && (item.is_public || (are_private_items_reachable && !is_test_function)) => {
                    self.test_code.push(hash())
                }
                _ => {}
            }
        }
    }
}

/// Returns the directory of the tests that can use the test code at `path`. Any package can use a library.
fn find_dependent_directory<'a>(project: &Project, path: &'a str) -> &'a str {
    let directory = find_package_directory(project, path);
    if project.is_test_side(&join_child(directory, "_")) { "" } else { directory }
}

/// Returns the directories of the packages whose test code names an edited file among the production files.
fn find_data_readers(base: &Project, diff: &Diff) -> Vec<String> {
    let mut names_by_package = BTreeMap::<_, Vec<_>>::new();
    for path in diff.paths.iter().filter(|it| it.base.is_some()).map(|it| &it.path) {
        if !base.languages.is_source_file(path) && !get_file_name(path).starts_with("Cargo.") {
            let directory = find_package_directory(base, path);
            if base.is_file(&join_child(directory, MANIFEST_NAME)) && !base.is_test_side(path) {
                names_by_package.entry(directory).or_default().push(format!("{}\"", get_file_name(path)));
            }
        }
    }
    let has_reader = |(directory, names): &(&str, Vec<String>)| {
        let mentions_name =
            |path: &str| base.load_source(path).is_some_and(|it| names.iter().any(|name| it.text.contains(name)));
        !base
            .find_files(directory, &|path| path.ends_with(".rs") && mentions_name(path) && base.is_test_side(path))
            .is_empty()
    };
    names_by_package.into_iter().filter(has_reader).map(|(directory, _)| directory.to_owned()).collect()
}

impl ImpactRules for Rust {
    fn find_reconfigured_directories(&self, projects: [&Project; 2], diff: &Diff) -> Vec<String> {
        let find_directory = |path: &'_ str| {
            let has_changed = || Interface::from_file(projects[0], path) != Interface::from_file(projects[1], path);
            match get_file_name(path) {
                MANIFEST_NAME => Some(get_parent(path).to_owned()),
                _ if CONFIG_FILES.iter().any(|name| path.ends_with(name)) => {
                    Some(get_parent(get_parent(path)).to_owned())
                }
                name => (name.ends_with(".rs") && has_changed())
                    .then(|| find_dependent_directory(projects[0], path).to_owned()),
            }
        };
        let directories = diff.paths.iter().filter_map(|changed| find_directory(&changed.path));
        directories.chain(find_data_readers(projects[0], diff)).collect()
    }

    /// An unedited file is affected if it may read an edited data file, possibly for the tests of other files.
    fn find_implicitly_affected_directory<'a>(&self, [base, _]: [&Project; 2], path: &'a str) -> Option<&'a str> {
        let is_unedited = base.edited_paths.binary_search_by(|it| it.as_str().cmp(path)).is_err();
        is_unedited.then(|| self.find_helper_scope(base, path)).flatten()
    }

    fn find_helper_scope<'a>(&self, project: &Project, path: &'a str) -> Option<&'a str> {
        let interface = Interface::from_file(project, path);
        let is_shared = !interface.test_code.is_empty() || !interface.clauses.is_empty();
        is_shared.then(|| find_dependent_directory(project, path))
    }

    fn may_inherit_tag(&self, project: &Project, path: &str) -> bool {
        super::module_tags::inherits_tag(project, path)
    }

    fn list_implicit_dependencies(&self, _project: &Project, _path: &str) -> Vec<String> {
        Vec::new()
    }

    /// The names in a file depend on its position in the module tree.
    fn may_read_test_path(&self, _text: &str) -> bool {
        true
    }

    fn may_read_own_path(&self, _text: &str) -> bool {
        true
    }

    fn can_import_test_files(&self) -> bool {
        false
    }

    /// `find_reconfigured_directories` reports a changed interface.
    fn has_same_exports(&self, _projects: [&Project; 2], _path: &str) -> bool {
        true
    }
}
