//! Resolves paths through modules, imports and re-exports to the items that define them.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::manifest::load_package;
use super::{Declaration, Module, Resolver, cfg};
use crate::languages::rust::syntax::items::{Item, ItemKind};
use crate::languages::rust::syntax::tokens::parse_path;
use crate::syntax::Name;
use crate::trace::NameSet;

const MAX_LOOKUP_DEPTH: usize = 64;

/// The modules of the standard library whose commonly used names need no import.
static PRELUDE_MODULES: NameSet = NameSet::new("option result string vec boxed default convert clone");
static PRIMITIVE_TYPES: NameSet =
    NameSet::new("u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 char str bool");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Namespace {
    /// Also holds modules.
    Type,
    Value,
    Macro,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Visibility {
    /// All items of the module, including private ones.
    Private,
    Public,
    /// Only the macros that a submodule inherits without an import.
    Textual,
}

#[derive(Clone)]
pub enum Target {
    Module(Rc<Module>),
    Item(Declaration),
    /// Something outside the repository.
    Library,
}

/// The longest prefix of a path that names something known, and the remaining segments.
#[derive(Clone)]
pub struct Resolution {
    pub target: Target,
    pub members: Vec<Name>,
}

type LookupKey = (usize, Name, Namespace, Visibility);

#[derive(Default)]
pub(super) struct LookupCache {
    results: FxHashMap<LookupKey, Option<Resolution>>,
    /// The keys visited since the outermost lookup started, which stop the recursion through cyclic imports.
    visited: FxHashSet<LookupKey>,
    depth: usize,
}

impl From<Target> for Resolution {
    fn from(target: Target) -> Self {
        Self { target, members: Vec::new() }
    }
}

impl Resolution {
    /// Returns `false` for a name that its module does not define in the namespace that was searched.
    fn is_defined(&self) -> bool {
        self.members.is_empty() || !matches!(self.target, Target::Module(_))
    }

    pub fn as_test_code(&self) -> Option<&Declaration> {
        if let Target::Item(declaration) = &self.target {
            Some(declaration).filter(|it| it.is_test_code())
        } else {
            None
        }
    }

    /// Returns `src/plans.rs#Plan.Monthly` for production code, `serde_json#from_str` for a library, and a name
    /// without a module, such as `String.from`, for the prelude.
    pub fn to_qualified_name(&self) -> String {
        let (module, item_name) = match &self.target {
            Target::Module(module) => (module, None),
            Target::Item(declaration) => (&declaration.module, Some(declaration.item.name.clone())),
            Target::Library => return format_library_name(&self.members),
        };
        let mut names: Vec<_> =
            module.iter_ancestors().take_while(|it| it.is_inline()).map(|it| it.name.clone()).collect();
        names.reverse();
        names.extend(item_name.into_iter().chain(self.members.iter().cloned()));
        format!("{}#{}", module.source.path, names.join("."))
    }
}

fn format_library_name(path: &[Name]) -> String {
    let is_standard = |name: &Name| matches!(name.as_str(), "std" | "core" | "alloc");
    match path {
        [root, module, rest @ ..] if is_standard(root) && PRELUDE_MODULES.contains(module) && !rest.is_empty() => {
            format_library_name(rest)
        }
        [root, rest @ ..]
            if is_standard(root)
                && (rest.len() == 1 || rest.first().is_some_and(|it| PRIMITIVE_TYPES.contains(it))) =>
        {
            rest.join(".")
        }
        [owner, variant]
            if matches!(owner.as_str(), "Option" | "Result") && variant.starts_with(char::is_uppercase) =>
        {
            variant.to_string()
        }
        [root, rest @ ..] if is_standard(root) => format!("std#{}", rest.join(".")),
        [root, rest @ ..]
            if !rest.is_empty() && root.starts_with(char::is_lowercase) && !PRIMITIVE_TYPES.contains(root) =>
        {
            format!("{root}#{}", rest.join("."))
        }
        _ => path.join("."),
    }
}

fn is_in_namespace(item: &Item, namespace: Namespace) -> bool {
    match item.kind {
        ItemKind::Import => true,
        ItemKind::Struct => namespace == Namespace::Type || (namespace == Namespace::Value && item.body.is_none()),
        ItemKind::Enum | ItemKind::Trait | ItemKind::TypeAlias | ItemKind::Module => namespace == Namespace::Type,
        ItemKind::Function | ItemKind::Constant | ItemKind::Static => namespace == Namespace::Value,
        ItemKind::MacroDefinition => namespace == Namespace::Macro,
        ItemKind::Impl | ItemKind::MacroInvocation | ItemKind::Unknown => false,
    }
}

fn is_compiled(module: &Module, item: &Item) -> bool {
    cfg::eval_attributes(&item.attributes, &module.package).is_some()
}

impl Resolver<'_> {
    /// Resolves `path` as it is written in `module`. `namespace` is that of its last segment.
    pub fn resolve_path(self, module: &Rc<Module>, path: &[Name], namespace: Namespace) -> Resolution {
        let get_namespace = |index: usize| if index + 1 == path.len() { namespace } else { Namespace::Type };
        let start = path.first().and_then(|first| self.resolve_first_segment(module, first, get_namespace(0)));
        let Some(mut resolution) = start else { return Resolution { target: Target::Library, members: path.to_vec() } };
        for (index, name) in path.iter().enumerate().skip(1) {
            let member = match &resolution.target {
                Target::Module(module) if resolution.members.is_empty() && name == "super" => {
                    module.parent.clone().map(|it| Target::Module(it).into())
                }
                Target::Module(module) if resolution.members.is_empty() => {
                    self.look_up_name(module, name, get_namespace(index), Visibility::Private)
                }
                _ => None,
            };
            match member {
                Some(member) => resolution = member,
                None => resolution.members.push(name.clone()),
            }
        }
        resolution
    }

    fn resolve_first_segment(self, module: &Rc<Module>, name: &Name, namespace: Namespace) -> Option<Resolution> {
        let mut named_modules = module.iter_ancestors().filter(|it| !it.is_block());
        let root = module.iter_ancestors().last()?;
        let found = match name.as_str() {
            "crate" => Some(root),
            "self" => named_modules.next(),
            "super" => named_modules.nth(1),
            _ => {
                let scope_count = 1 + module.iter_ancestors().take_while(|it| it.is_block()).count();
                let in_scope = module
                    .iter_ancestors()
                    .take(scope_count)
                    .find_map(|it| self.look_up_name(it, name, namespace, Visibility::Private));
                return in_scope.or_else(|| match namespace {
                    Namespace::Macro => module
                        .iter_ancestors()
                        .skip(scope_count)
                        .find_map(|it| self.look_up_name(it, name, namespace, Visibility::Textual)),
                    Namespace::Type => self.find_crate(module, name),
                    Namespace::Value => None,
                });
            }
        };
        found.map(|it| Target::Module(it.clone()).into())
    }

    /// Returns the library of the package of `module`, or of one of its dependencies in the repository.
    fn find_crate(self, module: &Module, name: &str) -> Option<Resolution> {
        let dependency =
            module.package.local_dependencies.get(name).map(|directory| load_package(self.project, directory));
        let package = dependency.as_ref().unwrap_or(&module.package);
        let library = package
            .targets
            .first()
            .filter(|it| it.kind == "lib" && (dependency.is_some() || it.name.replace('-', "_") == name))?;
        Some(Target::Module(self.load_root(package, library)?).into())
    }

    /// Finds the last definition of the macro `name` in `module`, or in what it includes with `#[macro_use]`.
    fn find_macro(self, module: &Rc<Module>, name: &Name, depth: usize) -> Option<Resolution> {
        module.written.items.iter().rev().filter(|_| depth < MAX_LOOKUP_DEPTH).find_map(|item| match item.kind {
            ItemKind::MacroDefinition if item.name == *name && is_compiled(module, item) => {
                Some(Target::Item(Declaration::new(module, item)).into())
            }
            // `#[macro_export]` places a macro in the crate root, wherever it is defined.
            ItemKind::Module
                if item.find_attribute("macro_use").is_some()
                    || (module.is_test && module.parent.is_none())
                    || item.name.contains("macro") =>
            {
                let found = self.find_macro(&self.load_submodule(module, item)?, name, depth + 1)?;
                let is_exported =
                    matches!(&found.target, Target::Item(it) if it.item.find_attribute("macro_export").is_some());
                (is_exported || item.find_attribute("macro_use").is_some()).then_some(found)
            }
            ItemKind::Import if item.find_attribute("macro_use").is_some() => {
                match self.find_crate(module, item.path.first()?)?.target {
                    Target::Module(root) if !Rc::ptr_eq(&root, module) => self.find_macro(&root, name, depth + 1),
                    _ => None,
                }
            }
            _ => None,
        })
    }

    fn look_up_name(
        self,
        module: &Rc<Module>,
        name: &Name,
        namespace: Namespace,
        visibility: Visibility,
    ) -> Option<Resolution> {
        let key = (Rc::as_ptr(module).addr(), name.clone(), namespace, visibility);
        if let Some(result) = self.tree.lookups.borrow().results.get(&key) {
            return result.clone();
        }
        let items = match (visibility, namespace) {
            (Visibility::Textual, _) => Rc::default(),
            (_, Namespace::Macro) => module.written.items[..].into(),
            _ => self.list_items(module),
        };
        {
            let mut cache = self.tree.lookups.borrow_mut();
            (cache.depth < MAX_LOOKUP_DEPTH && cache.visited.insert(key.clone())).then_some(())?;
            cache.depth += 1;
        }
        let is_visible = |item: &&Arc<Item>| {
            (item.name == *name || item.name == "*") && (item.is_public || visibility == Visibility::Private)
        };
        let visible: Vec<_> = items
            .iter()
            .filter(is_visible)
            .filter(|item| is_in_namespace(item, namespace) && is_compiled(module, item))
            .collect();
        let result = self.choose_definition(module, &visible, name, namespace);
        let mut cache = self.tree.lookups.borrow_mut();
        cache.depth -= 1;
        if cache.depth == 0 {
            cache.visited.clear();
        }
        if cache.depth == 0 || result.is_some() {
            cache.results.insert(key, result.clone());
        }
        result
    }

    /// Resolves `name` among the `items` of `module` that have that name or are glob imports.
    fn choose_definition(
        self,
        module: &Rc<Module>,
        items: &[&Arc<Item>],
        name: &Name,
        namespace: Namespace,
    ) -> Option<Resolution> {
        let (globs, mut named): (Vec<&Arc<Item>>, Vec<_>) = items.iter().partition(|item| item.name == "*");
        named.sort_by_key(|item| {
            (item.kind == ItemKind::Import, cfg::eval_attributes(&item.attributes, &module.package).map(|it| it.len()))
        });
        let mut named: Vec<_> =
            named.into_iter().filter_map(|item| self.resolve_item(module, item, namespace)).collect();
        let textual_macro = || self.find_macro(module, name, 0).filter(|_| namespace == Namespace::Macro);
        let defined = named.iter().position(Resolution::is_defined).map(|index| named.remove(index));
        defined
            .or_else(textual_macro)
            .or_else(|| globs.into_iter().find_map(|glob| self.resolve_glob(module, glob, name, namespace)))
            .or_else(|| named.pop().filter(|_| namespace != Namespace::Macro))
    }

    fn resolve_item(self, module: &Rc<Module>, item: &Arc<Item>, namespace: Namespace) -> Option<Resolution> {
        let declaration = Declaration::new(module, item);
        Some(match item.kind {
            ItemKind::MacroDefinition => return None,
            ItemKind::Module => Target::Module(self.load_submodule(module, item)?).into(),
            // A crate is not a value or a macro.
            ItemKind::Import => Some(self.resolve_path(module, &item.path, namespace)).filter(|it| {
                namespace == Namespace::Type || item.path.len() > 1 || !matches!(it.target, Target::Library)
            })?,
            ItemKind::TypeAlias if declaration.is_test_code() => {
                self.resolve_path(module, &parse_path(&item.body.as_ref()?.tokenize()).0, namespace)
            }
            _ => Target::Item(declaration).into(),
        })
    }

    fn resolve_glob(self, module: &Rc<Module>, glob: &Item, name: &Name, namespace: Namespace) -> Option<Resolution> {
        let Resolution { target, members } = self.resolve_path(module, &glob.path, Namespace::Type);
        match &target {
            Target::Module(source) if members.is_empty() => {
                let is_ancestor = module.iter_ancestors().any(|it| Rc::ptr_eq(it, source));
                self.look_up_name(
                    source,
                    name,
                    namespace,
                    if is_ancestor { Visibility::Private } else { Visibility::Public },
                )
            }
            Target::Item(Declaration { item, .. })
                if item.kind == ItemKind::Enum && name.starts_with(char::is_uppercase) =>
            {
                let is_variant = item.list_fields().iter().any(|(variant, _)| variant == name);
                is_variant.then(|| Resolution { target, members: vec![name.clone()] })
            }
            _ => None,
        }
    }
}
