//! Finds the methods and associated constants that test code defines.

use std::rc::Rc;
use std::sync::Arc;

use super::{Declaration, Module, Namespace, Resolver, Target, cfg, load_items};
use crate::languages::rust::syntax::items::{Item, ItemKind};

/// A member of an `impl` block, or a default member of a trait.
#[derive(Clone)]
pub struct AssociatedItem {
    pub declaration: Declaration,
    /// Whether it implements a trait from outside test code, through which production code can call it.
    pub is_interface: bool,
}

impl AssociatedItem {
    /// Returns the name of the type or the trait that has this member.
    pub fn get_owner_name(&self) -> &str {
        self.declaration.owner.as_ref().map_or("", |owner| &owner.name)
    }
}

impl Resolver<'_> {
    /// Returns the associated items of test code that code in `module` may use: those of its ancestors, and of the
    /// modules that they declare or import from.
    pub fn list_associated_items(self, module: &Rc<Module>) -> Rc<[AssociatedItem]> {
        let key = Rc::as_ptr(module).addr();
        if let Some(cached) = self.tree.associated_items.borrow().get(&key) {
            return cached.clone();
        }
        let mut modules = vec![module.clone()];
        for item in self.list_items(module).iter().filter(|item| Declaration::new(module, item).is_test_code()) {
            let target = match item.kind {
                ItemKind::Module => self.load_submodule(module, item).map(Target::Module),
                ItemKind::Import => Some(self.resolve_path(module, &item.path, Namespace::Type).target),
                _ => None,
            };
            if let Some(Target::Module(other) | Target::Item(Declaration { module: other, .. })) = target
                && !modules.iter().chain(module.iter_ancestors()).any(|it| Rc::ptr_eq(it, &other))
            {
                modules.push(other);
            }
        }
        let mut items: Vec<_> = modules.iter().flat_map(|it| self.list_own_associated_items(it)).collect();
        for inherited in module.parent.iter().flat_map(|parent| self.list_associated_items(parent).to_vec()) {
            if !modules.iter().any(|it| Rc::ptr_eq(it, &inherited.declaration.module)) {
                items.push(inherited);
            }
        }
        if module.parent.is_none() {
            let is_unlisted =
                |it: &AssociatedItem| !modules.iter().any(|other| Rc::ptr_eq(other, &it.declaration.module));
            items.extend(self.list_edited_test_methods().into_iter().filter(is_unlisted));
        }
        self.tree.associated_items.borrow_mut().entry(key).or_insert(items.into()).clone()
    }

    /// Returns the `#[cfg(test)]` methods of production types in the edited files. A test needs no import to call one.
    fn list_edited_test_methods(self) -> Vec<AssociatedItem> {
        let has_test_method = |item: &Arc<Item>| {
            item.kind == ItemKind::Impl
                && item.path.is_empty()
                && (cfg::is_test_only(&item.attributes) || item.code.text().contains("cfg(test)"))
        };
        let is_candidate = |path: &&String| {
            path.ends_with(".rs")
                && self.project.load_source(path).is_some_and(|source| source.text.contains("cfg(test)"))
                && load_items(self.project, path).items.iter().any(has_test_method)
        };
        let modules = self.project.edited_paths.iter().filter(is_candidate).filter_map(|path| self.locate_file(path));
        let methods = modules.flat_map(|module| self.list_own_associated_items(&module)).filter(|it| !it.is_interface);
        // The receiver's type is not known, so `is_interface` keeps each call symbolic.
        methods.map(|method| AssociatedItem { is_interface: true, ..method }).collect()
    }

    fn list_own_associated_items(self, module: &Rc<Module>) -> Vec<AssociatedItem> {
        let is_compiled = |item: &&Arc<Item>| cfg::eval_attributes(&item.attributes, &module.package).is_some();
        let mut members = Vec::new();
        for owner in self
            .list_items(module)
            .iter()
            .filter(|it| matches!(it.kind, ItemKind::Impl | ItemKind::Trait))
            .filter(is_compiled)
        {
            if !Declaration::new(module, owner).is_test_code() && !owner.code.text().contains("test") {
                continue;
            }
            let is_interface = !owner.path.is_empty()
                && self.resolve_path(module, &owner.path, Namespace::Type).as_test_code().is_none();
            let defined = owner.get_members().items.iter().filter(|item| item.body.is_some()).filter(is_compiled);
            let declarations =
                defined.map(|item| Declaration { owner: Some(owner.clone()), ..Declaration::new(module, item) });
            members.extend(
                declarations
                    .filter(Declaration::is_test_code)
                    .map(|declaration| AssociatedItem { declaration, is_interface }),
            );
        }
        members
    }
}
