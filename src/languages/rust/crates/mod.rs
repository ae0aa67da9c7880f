//! Cargo packages, their module trees and name resolution. Everything is loaded on first use.

pub mod cfg;
mod impls;
pub mod manifest;
mod modules;
mod names;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

pub use self::impls::AssociatedItem;
pub use self::modules::{Module, UNDECLARED_MODULE, load_items};
pub use self::names::{Namespace, Resolution, Target};
use super::syntax::items::Item;
use crate::project::Project;
use crate::syntax::Name;

const VARIABLE_PREFIX: &str = "<item>";

/// An item in the module that declares it.
#[derive(Clone)]
pub struct Declaration {
    pub module: Rc<Module>,
    pub item: Arc<Item>,
    /// The `impl` block or the trait that contains the item.
    pub owner: Option<Arc<Item>>,
}

/// The addresses of a module and of one of its items.
type ItemKey = (usize, usize);

fn create_item_key(module: &Rc<Module>, item: &Arc<Item>) -> ItemKey {
    (Rc::as_ptr(module).addr(), Arc::as_ptr(item).addr())
}

impl Declaration {
    pub fn new(module: &Rc<Module>, item: &Arc<Item>) -> Self {
        Self { module: module.clone(), item: item.clone(), owner: None }
    }

    pub fn is_test_code(&self) -> bool {
        self.module.is_test || self.owner.iter().chain([&self.item]).any(|it| cfg::is_test_only(&it.attributes))
    }
}

/// The modules that have been loaded for one test file, and the names that have been resolved in them.
#[derive(Default)]
pub struct ModuleTree {
    roots: RefCell<FxHashMap<String, Option<Rc<Module>>>>,
    children: RefCell<FxHashMap<ItemKey, Option<Rc<Module>>>>,
    /// Keeps each block alive, so that its address stays unique.
    blocks: RefCell<Vec<Rc<Module>>>,
    lookups: RefCell<names::LookupCache>,
    associated_items: RefCell<FxHashMap<usize, Rc<[AssociatedItem]>>>,
    /// The test code that lowered expressions refer to. See [`Self::create_variable`].
    declarations: RefCell<IndexMap<ItemKey, Declaration>>,
}

impl ModuleTree {
    /// Returns the name of the variable that stands for `declaration` in the IR.
    pub fn create_variable(&self, declaration: &Declaration) -> Name {
        let key = create_item_key(&declaration.module, &declaration.item);
        let (index, _) = self.declarations.borrow_mut().insert_full(key, declaration.clone());
        smol_str::format_smolstr!("{VARIABLE_PREFIX}{index}")
    }

    pub fn find_declaration(&self, variable: &str) -> Option<Declaration> {
        let index = variable.strip_prefix(VARIABLE_PREFIX)?.parse().ok()?;
        Some(self.declarations.borrow().get_index(index)?.1.clone())
    }
}

#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub project: &'a Project,
    pub tree: &'a ModuleTree,
}
