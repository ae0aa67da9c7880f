//! Computes the signatures of production functions and constructors.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::definition::{Definition, DefinitionKind};
use super::name_resolution::{SymbolIndex, SymbolPath};
use super::{SymbolDiff, find_owners};
use crate::finding::Side;
use crate::syntax::Name;

/// The maximum number of base classes and types that are visited for one signature.
const MAX_ANCESTORS: usize = 64;

#[derive(Clone, Debug)]
pub struct Signature {
    /// The parameters, excluding variadic ones.
    pub params: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// Empty where the parameter is destructured.
    pub name: Name,
    /// The keys of an options object: destructured, declared by its type, or read from it.
    pub fields: Vec<Name>,
    /// The subset of `fields` that a caller must set.
    pub required_fields: Vec<Name>,
    pub is_required: bool,
    pub has_null_default: bool,
}

impl Signature {
    fn list_parameter_names(&self) -> Vec<(&Name, &[Name])> {
        self.params.iter().map(|param| (&param.name, param.fields.as_slice())).collect()
    }
}

/// The unedited files that define each method, in languages with keyword arguments.
#[derive(Default)]
struct UneditedMethods(OnceLock<FxHashMap<Name, Vec<String>>>);

/// Returns the first signature of `methods` if all have the same parameter names.
fn find_common_signature(mut methods: impl Iterator<Item = (SymbolPath, Signature)>) -> Option<Signature> {
    let (_, first) = methods.next()?;
    methods.all(|(_, other)| other.list_parameter_names() == first.list_parameter_names()).then_some(first)
}

impl SymbolIndex<'_> {
    pub(super) fn compute_signature(&self, symbol_path: &SymbolPath) -> Option<Signature> {
        let definition = symbol_path.find_definition()?;
        let inputs = match definition.kind {
            DefinitionKind::Function => {
                definition.params.iter().filter(|it| it.is_input).map(|it| (symbol_path.clone(), it.clone())).collect()
            }
            DefinitionKind::Class => {
                let mut constructors =
                    symbol_path.get_constructor_names().iter().map(|it| self.resolve_member(symbol_path, it));
                match constructors.find(|it| it.find_definition().is_some_and(|it| it.kind == DefinitionKind::Function))
                {
                    Some(constructor) => return self.compute_signature(&constructor),
                    None => Some(self.list_fields(symbol_path, definition)).filter(|fields| !fields.is_empty())?,
                }
            }
            DefinitionKind::Module if definition.find_member("default").is_some() => {
                return self.compute_signature(
                    &Some(self.resolve_member(symbol_path, "default")).filter(|it| !it.names.is_empty())?,
                );
            }
            _ => return None,
        };
        let params = inputs.into_iter().map(|(symbol_path, input)| {
            let fields = self.list_fields(&symbol_path, &input);
            let required_fields = fields.iter().filter(|(_, field)| field.is_required);
            Parameter {
                required_fields: required_fields.map(|(_, field)| field.name.clone()).collect(),
                fields: fields.into_iter().map(|(_, field)| field.name).collect(),
                is_required: input.is_required,
                has_null_default: input.has_null_default,
                name: input.name,
            }
        });
        Some(Signature { params: params.collect() })
    }

    /// Returns the fields of the class, type or parameter `definition` at `symbol_path`, inherited fields first.
    fn list_fields(&self, symbol_path: &SymbolPath, definition: &Definition) -> Vec<(SymbolPath, Definition)> {
        let mut fields = Vec::new();
        self.collect_fields(symbol_path, definition, false, &mut fields, &mut (0..MAX_ANCESTORS));
        fields
    }

    fn collect_fields(
        &self,
        symbol_path: &SymbolPath,
        definition: &Definition,
        is_partial: bool,
        fields: &mut Vec<(SymbolPath, Definition)>,
        budget: &mut std::ops::Range<usize>,
    ) {
        for reference in &definition.parents {
            let parent = self.resolve_reference(symbol_path, reference);
            if let Some(inherited) = parent.find_definition().filter(|_| budget.next().is_some()) {
                self.collect_fields(&parent, inherited, is_partial || reference.is_partial, fields, budget);
            }
        }
        for own in definition.members.iter().filter(|member| member.is_input) {
            let mut own = Definition { is_required: own.is_required && !is_partial, ..own.clone() };
            match fields.iter_mut().find(|(_, field)| field.name == own.name) {
                Some(inherited) => {
                    own.is_required &= definition.kind == DefinitionKind::Class || inherited.1.is_required;
                    *inherited = (symbol_path.clone(), own);
                }
                None => fields.push((symbol_path.clone(), own)),
            }
        }
    }

    /// Returns whether the function or type at `symbol_path` requires the input `name`, or `None` if it has no such
    /// input.
    fn is_input_required(&self, symbol_path: &SymbolPath, name: &str) -> Option<bool> {
        let definition = symbol_path.find_definition()?;
        let options = definition.params.iter().flat_map(|param| self.list_fields(symbol_path, param));
        let inputs: Vec<_> =
            self.list_fields(symbol_path, definition).into_iter().chain(options).map(|(_, it)| it).collect();
        definition.params.iter().chain(&inputs).find(|input| input.name == name).map(|input| input.is_required)
    }
}

impl SymbolDiff<'_> {
    pub(super) fn compute_method_signature(&self, side: Side, name: &str) -> Option<Signature> {
        let (symbol_index, opposite_index) = (self.get_index(side), self.get_opposite_index(side));
        let list_methods = |owners: Vec<SymbolPath>| -> Vec<(SymbolPath, Signature)> {
            let methods = owners
                .iter()
                .filter(|owner| !owner.names.is_empty())
                .map(|owner| symbol_index.resolve_member(owner, name));
            methods
                .filter_map(|symbol_path| {
                    symbol_index.compute_signature(&symbol_path).map(|signature| (symbol_path, signature))
                })
                .collect()
        };
        let mut candidates = list_methods(self.find_changed_owners(side, name));
        if candidates.is_empty() {
            // A test can switch to keyword arguments without a change to production code.
            let index = self.base.project.extensions.get_or_default::<UneditedMethods>();
            let paths = index.0.get_or_init(|| self.index_unedited_methods()).get(name)?;
            // Files are parsed only until two signatures differ.
            let modules = paths.iter().filter_map(|path| symbol_index.load_module(path));
            return find_common_signature(modules.flat_map(|module| list_methods(find_owners(vec![module], name))));
        }
        let is_edited = |(symbol_path, signature): &(SymbolPath, Signature)| {
            let other = opposite_index
                .resolve_counterpart(symbol_path)
                .and_then(|symbol_path| opposite_index.compute_signature(&symbol_path));
            other.is_none_or(|other| other.list_parameter_names() != signature.list_parameter_names())
        };
        if candidates.iter().any(is_edited) {
            candidates.retain(is_edited);
        }
        find_common_signature(candidates.into_iter().rev())
    }

    /// Returns `true` if a type in head's production code, in the language of the file at `path`, has a member from each
    /// of `name_groups`.
    pub fn has_type_with_methods(&self, path: &str, name_groups: &[Vec<Name>]) -> bool {
        let (project, extension) = (self.head.project, path.rsplit('.').next().unwrap_or_default());
        let has_names =
            |contains: &dyn Fn(&str) -> bool| name_groups.iter().all(|names| names.iter().any(|name| contains(name)));
        let is_candidate = |path: &str| {
            path.ends_with(extension)
                && project.is_production_code(path)
                && project.load_source(path).is_some_and(|it| has_names(&|name| it.text.contains(&format!(" {name}"))))
        };
        let is_match = |owner: &SymbolPath| {
            !owner.names.is_empty() && owner.find_definition().is_some_and(|it| has_names(&|name| it.has_child(name)))
        };
        self.memoize_query(&["methods", extension, &format!("{name_groups:?}")], || {
            let paths = project.find_files("", &is_candidate);
            paths.iter().filter_map(|path| self.head.load_module(path)).any(|module| {
                let mut names = name_groups.iter().take(1).flatten();
                names.any(|name| find_owners(vec![module.clone()], name).iter().any(is_match))
            })
        })
    }

    fn index_unedited_methods(&self) -> FxHashMap<Name, Vec<String>> {
        let (project, mut methods) = (self.base.project, FxHashMap::<Name, Vec<String>>::default());
        for path in project.list_files_recursively("").into_iter().filter(|path| self.diff.get(path).is_none()) {
            let language = self.base.languages.find_by_path(&path).filter(|it| it.has_keyword_arguments());
            let Some(language) = language.filter(|_| project.is_production_code(&path)) else { continue };
            for name in language.scan_method_names(&project.read_text(&path).unwrap_or_default()) {
                methods.entry(name).or_default().push(path.clone());
            }
        }
        methods.values_mut().for_each(Vec::dedup);
        methods
    }

    pub(super) fn detect_newly_required(&self, field: &str) -> bool {
        let owners = self.find_changed_owners(Side::Head, field);
        owners.iter().filter(|owner| self.head.is_input_required(owner, field) == Some(true)).any(|new| {
            let mut base_definition = self.find_base_definition(new);
            // A new constructor is compared with the fields or the constructor that its class had on base.
            if base_definition.is_none() && new.get_constructor_names().first() == Some(&new.get_name()) {
                base_definition = new.get_parent().and_then(|class| self.find_base_definition(&class));
            }
            base_definition.is_some_and(|old| {
                let has_parameter = |it: Signature| it.params.iter().any(|param| param.name == field);
                self.base.is_input_required(&old, field).is_none()
                    && !self.base.compute_signature(&old).is_some_and(has_parameter)
            })
        })
    }

    /// Returns the definition on base that corresponds to `new` on head.
    fn find_base_definition(&self, new: &SymbolPath) -> Option<SymbolPath> {
        self.base.find_counterpart(new).or_else(|| {
            let owners = match new.names.len() {
                0 => return None,
                1 => self
                    .find_changed_modules(Side::Base, new.get_name())
                    .into_iter()
                    .chain(self.base.load_module(new.get_file_path()))
                    .collect(),
                _ => vec![self.find_base_definition(&new.get_parent()?)?],
            };
            let members = owners.iter().flat_map(|owner: &SymbolPath| {
                let members = owner.find_definition().into_iter().flat_map(|it| &it.members);
                members.filter(|it| it.kind != DefinitionKind::Import).map(|it| owner.join_member(&it.name))
            });
            members.into_iter().find(|old| self.is_same_definition(old, new))
        })
    }
}
