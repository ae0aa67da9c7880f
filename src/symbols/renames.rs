//! Determines whether a symbol on head is a renamed or moved symbol of base.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::definition::{Definition, DefinitionKind};
use super::name_resolution::{SymbolIndex, SymbolPath};
use super::rename_matching::{SIMILARITY_THRESHOLD, TokenBag, is_compatible, match_renames};
use super::{Symbol, SymbolDiff};
use crate::finding::Side;
use crate::project::NameStyle;
use crate::syntax::Name;
use crate::util::paths::{get_parent, get_stem, join_normalized};
use crate::util::text::split_words;

/// The maximum number of usages of a name in one file that rename detection inspects.
const MAX_USAGES_PER_FILE: usize = 20;

const MAX_REEXPORT_DEPTH: usize = 8;

/// Source patterns of APIs that take a member name as a string.
const REFLECTION_PATTERNS: [&str; 5] = ["getattr(", "hasattr(", "setattr(", "related_name", "defineProperty("];

impl Symbol {
    /// Returns the repository path and the local name of a symbol whose relative import resolves to no file, such
    /// as `./generated#Plan`.
    fn resolve_relative_module(&self) -> Option<(String, &str)> {
        let (specifier, name) =
            self.name.split_once('#').filter(|(it, _)| it.starts_with("./") || it.starts_with("../"))?;
        Some((join_normalized(get_parent(&self.importer_path), specifier)?, name))
    }

    /// Splits this symbol into its owner and its last attribute name.
    fn split_attribute(&self, symbol_index: &SymbolIndex) -> Option<(Self, &str)> {
        let start = self.name.rfind('#').unwrap_or(0);
        let separator_offset = self.name[start..].rfind(['.', '#'])? + start;
        let owner = Self { name: self.name[..separator_offset].into(), importer_path: self.importer_path.clone() };
        let is_dotted = symbol_index.get_name_style(&self.importer_path) == Some(NameStyle::Dotted);
        (is_dotted || start > 0).then_some((owner, &self.name[separator_offset + 1..]))
    }
}

impl SymbolIndex<'_> {
    /// Returns `true` if `symbol_path` is `target` or only delegates to it.
    pub(super) fn is_or_delegates_to(&self, symbol_path: &SymbolPath, target: &SymbolPath) -> bool {
        let delegate = symbol_path.find_definition().and_then(|definition| definition.delegate.as_ref());
        symbol_path == target
            || delegate.is_some_and(|reference| {
                self.resolve_reference(symbol_path, reference) == *target && !has_different_default(symbol_path, target)
            })
    }

    /// Returns the counterpart of the other revision's `symbol_path`, if this revision defines it.
    pub(super) fn find_counterpart(&self, symbol_path: &SymbolPath) -> Option<SymbolPath> {
        self.resolve_counterpart(symbol_path).filter(|found| found.find_definition().is_some())
    }
}

/// Returns `true` if a parameter default of `outer` differs from that of `inner`, so that it is not a pure delegate.
fn has_different_default(outer: &SymbolPath, inner: &SymbolPath) -> bool {
    let Some((outer, inner)) = outer.find_definition().zip(inner.find_definition()) else { return false };
    let mut defaults = outer.params.iter().zip(&inner.params).filter_map(|(a, b)| a.default_hash.zip(b.default_hash));
    defaults.any(|(a, b)| a != b)
}

fn compute_definition_similarity(old: &SymbolPath, new: &SymbolPath) -> Option<f64> {
    let (old_file, new_file) = (old.file.as_ref()?, new.file.as_ref()?);
    Some(TokenBag::new(old.find_definition()?, old_file, new_file).compute_similarity(&TokenBag::new(
        new.find_definition()?,
        new_file,
        old_file,
    )))
}

impl SymbolDiff<'_> {
    /// Computes `is_same_symbol`.
    pub(super) fn compare_symbols(&self, before: &Symbol, after: &Symbol) -> bool {
        let (before_on_head, new) = (self.head.resolve_symbol(before), self.head.resolve_symbol(after));
        // A module without a default export is treated as its export that is named after the file.
        let is_whole_module = before_on_head.names.is_empty() || before_on_head.find_definition().is_none();
        if is_whole_module
            && before.name.ends_with("#default")
            && before_on_head.get_file_path() == new.get_file_path()
            && new.get_name() == get_stem(new.get_file_path())
        {
            return true;
        }
        if self.is_export_renamed(before, after) {
            return true;
        }
        // An index file may re-export the whole export object of a CommonJS module.
        let resolve_sole_export = |module: &SymbolPath| {
            let resolve_default_export =
                |it: &SymbolPath| it.names.is_empty().then(|| self.head.resolve_member(it, "default"));
            std::iter::successors(Some(module.clone()), resolve_default_export).take(MAX_REEXPORT_DEPTH).last()
        };
        if before.name.ends_with('#')
            && after.name.ends_with('#')
            && before_on_head.file.is_some()
            && resolve_sole_export(&before_on_head) == resolve_sole_export(&new)
        {
            return true;
        }
        if self.head.is_or_delegates_to(&before_on_head, &new) {
            return true;
        }
        let old = self.base.resolve_symbol(before);
        let is_replaced = before_on_head.find_definition().is_some() && before_on_head != old;
        if old.names == new.names
            && !is_replaced
            && self.is_file_copied(old.get_file_path(), new.get_file_path())
            && self.are_importers_updated(old.get_file_path(), new.get_file_path())
        {
            return true;
        }
        if before_on_head.find_definition().is_some() {
            return false;
        }
        if let Some((old, new)) = before.resolve_relative_module().zip(after.resolve_relative_module()) {
            return old == new;
        }
        let is_removed = before.split_attribute(&self.base).is_some_and(|(_, name)| before_on_head.get_name() == name);
        if old.file.is_none() || new.file.is_none() || (is_removed && old == new) {
            return old == new;
        }
        if old.find_definition().is_some() && new.find_definition().is_some() {
            return self.is_same_definition(&old, &new);
        }
        // A symbol without a definition, such as an instance attribute, matches if its owner does.
        before.split_attribute(&self.base).zip(after.split_attribute(&self.head)).is_some_and(
            |((old_owner, old_name), (new_owner, new_name))| {
                (old_name == new_name || self.is_member_renamed(old_name, new_name))
                    && self.is_same_symbol(&old_owner, &new_owner)
            },
        )
    }

    /// Returns `true` if the sole export of a CommonJS module became one of its named exports, or the reverse.
    fn is_export_renamed(&self, before: &Symbol, after: &Symbol) -> bool {
        let resolve_export = |symbol_index: &SymbolIndex, symbol: &Symbol| match symbol.name.ends_with('#') {
            true => symbol_index.resolve_member(&symbol_index.resolve_symbol(symbol), "default"),
            false => symbol_index.resolve_symbol(symbol),
        };
        before.name.ends_with('#') != after.name.ends_with('#') && {
            let (old, new) = (resolve_export(&self.base, before), resolve_export(&self.head, after));
            old.find_definition().is_some() && new.find_definition().is_some() && self.is_same_definition(&old, &new)
        }
    }

    /// Returns `true` if the definition at `old` on base is the definition at `new` on head.
    pub(super) fn is_same_definition(&self, old: &SymbolPath, new: &SymbolPath) -> bool {
        if let Some(head_counterpart) = self.head.find_counterpart(old) {
            return self.head.is_or_delegates_to(&head_counterpart, new);
        }
        // The old name may remain as an alias of something that has no definition, such as a built-in function.
        let old_on_head =
            self.head.load_module(old.get_file_path()).map(|it| SymbolPath { names: old.names.clone(), ..it });
        if old_on_head.as_ref().and_then(SymbolPath::find_definition).is_some_and(|it| it.kind == DefinitionKind::Value)
        {
            return false;
        }
        if let Some(base_counterpart) = self.base.find_counterpart(new) {
            return self.base.is_or_delegates_to(&base_counterpart, old)
                || self.base.is_or_delegates_to(old, &base_counterpart);
        }
        match (old.get_parent(), new.get_parent()) {
            (None, None) => self.is_module_moved(old, new),
            (Some(from), Some(to)) => {
                // The members of a removed class match only if the classes match.
                let is_owner_removed =
                    !from.names.is_empty() && !to.names.is_empty() && self.head.find_counterpart(&from).is_none();
                let is_moved = || old.get_name() == new.get_name() && old.get_name() != "default";
                (!is_owner_removed || self.is_same_definition(&from, &to))
                    && (is_moved() || self.is_definition_renamed(old, new))
                    && self.is_rename_proven(old, new)
            }
            _ => false,
        }
    }

    fn is_module_moved(&self, old: &SymbolPath, new: &SymbolPath) -> bool {
        let get_module_name = |symbol_path: &SymbolPath| {
            symbol_path
                .get_file_path()
                .rsplit('/')
                .map(get_stem)
                .find(|it| {
                    self.base
                        .languages
                        .iter()
                        .all(|language| language.get_symbol_conventions().index_file_stem != Some(it))
                })
                .map(Name::from)
        };
        let Some((old_module, new_module)) = old.find_definition().zip(new.find_definition()) else { return false };
        let mut local_members = old_module.members.iter().filter(|member| member.kind != DefinitionKind::Import);
        get_module_name(old) == get_module_name(new)
            || local_members.any(|member| new_module.find_member(&member.name).is_some())
            || old.file.as_ref().map(|it| &it.source.text) == new.file.as_ref().map(|it| &it.source.text)
            || !self.get_renamed_members(old, new).is_empty()
    }

    fn is_definition_renamed(&self, old: &SymbolPath, new: &SymbolPath) -> bool {
        let Some((from, to)) = old.get_parent().zip(new.get_parent()) else { return false };
        if old.get_name() == new.get_name() {
            return compute_definition_similarity(old, new) > Some(SIMILARITY_THRESHOLD);
        }
        let are_compatible =
            old.find_definition().zip(new.find_definition()).is_some_and(|(old, new)| is_compatible(old, new));
        let is_paired = self.get_renamed_members(&from, &to).contains(&(old.get_name().into(), new.get_name().into()));
        (is_paired || (are_compatible && self.is_replaced_at_call_site(old.get_name(), new.get_name())))
            && !self.is_moved_across_modules(Side::Base, old)
            && !self.is_moved_across_modules(Side::Head, new)
    }

    /// Returns `true` if production code has a line with a call in which the only change replaces `old` with `new`.
    pub(super) fn is_replaced_at_call_site(&self, old: &str, new: &str) -> bool {
        let find_replaced_line = |module: &SymbolPath| {
            let (before, after) = (module.file.as_ref()?, self.head.load_module(module.get_file_path())?.file?);
            let usages = before.source.text.lines().filter(|line| line.contains(old) && line.contains('('));
            let is_replaced = |line: &&str| {
                after.contains_code(&line.replace(old, new)) && before.contains_code(line) && !after.contains_code(line)
            };
            usages.take(MAX_USAGES_PER_FILE).find(is_replaced).map(drop)
        };
        self.find_changed_modules(Side::Base, old).iter().any(|module| find_replaced_line(module).is_some())
    }

    /// Returns `true` if a member without a definition is renamed from `old` to `new` on a line that assigns it or
    /// accesses it by reflection, and `old` no longer occurs in that file.
    fn is_dynamic_member_renamed(&self, old: &str, new: &str) -> bool {
        let declares_member = |line: &&str| {
            let is_quoted = ['"', '\''].iter().any(|quote| line.contains(&format!("{quote}{old}{quote}")));
            line.contains(&format!(".{old} = "))
                || (is_quoted && REFLECTION_PATTERNS.iter().any(|pattern| line.contains(pattern)))
        };
        self.find_changed_modules(Side::Base, old).iter().any(|module| {
            let Some((before, after)) =
                module.file.as_ref().zip(self.head.load_module(module.get_file_path()).and_then(|it| it.file))
            else {
                return false;
            };
            let mut lines = before
                .source
                .text
                .lines()
                .filter(|line| line.contains(old))
                .filter(declares_member)
                .take(MAX_USAGES_PER_FILE);
            lines.any(|line| after.contains_code(&line.replace(old, new)) && before.contains_code(line))
                && !before.contains_token(new)
                && !split_words(&after.source.text).any(|identifier| identifier == old)
        })
    }

    /// Returns `true` if the other revision has a similar definition of this name in a module where `side` lacks it.
    fn is_moved_across_modules(&self, side: Side, symbol_path: &SymbolPath) -> bool {
        let other = if side == Side::Base { Side::Head } else { Side::Base };
        let same_name_symbols = self
            .find_changed_modules(other, symbol_path.get_name())
            .into_iter()
            .map(|it| it.join_member(symbol_path.get_name()));
        let mut same_name_symbols =
            same_name_symbols.filter(|it| it.find_definition().is_some_and(|it| it.kind != DefinitionKind::Import));
        symbol_path.names.len() == 1
            && same_name_symbols.any(|it| {
                self.get_index(side).find_counterpart(&it).is_none()
                    && compute_definition_similarity(symbol_path, &it) > Some(SIMILARITY_THRESHOLD)
            })
    }

    /// Returns the old and new names of the members and parameters of `old` that are renamed in `new`.
    pub(super) fn get_renamed_members(&self, old: &SymbolPath, new: &SymbolPath) -> Arc<FxHashSet<(Name, Name)>> {
        let key = format!("{}\0{:?}\0{}\0{:?}", old.get_file_path(), old.names, new.get_file_path(), new.names);
        let compute = || {
            let is_same_scope =
                old.get_file_path() == new.get_file_path() || self.head.load_module(old.get_file_path()).is_none();
            let (old_file, new_file) = (old.file.as_deref()?, new.file.as_deref()?);
            let scopes =
                old.find_definition()?.list_child_scopes().into_iter().zip(new.find_definition()?.list_child_scopes());
            Some(
                scopes
                    .flat_map(|(old, new)| match_renames((&old, old_file), (&new, new_file), is_same_scope))
                    .collect(),
            )
        };
        self.rename_cache.get_or_compute(&key, || Arc::new(compute().unwrap_or_default()))
    }

    /// Returns `true` if a delegate, a deprecation notice or a pair of definitions shows that `before` became `after`.
    pub(super) fn detect_member_rename(&self, before: &str, after: &str) -> bool {
        let delegates_to_new_name = |owner: &SymbolPath| {
            let Some(definition) = owner.find_definition() else { return false };
            let param = definition.params.iter().find(|it| it.name == before);
            let reference = param.or(definition.find_member(before)).and_then(|it| it.delegate.as_ref());
            reference.is_some_and(|reference| {
                reference.names.len() <= 2 && reference.names.last().is_some_and(|name| name == after)
            })
        };
        let remaining_owners = self.find_changed_owners(Side::Head, before);
        if (!remaining_owners.is_empty() && remaining_owners.iter().all(delegates_to_new_name))
            || self.is_deprecated_in_favor_of(before, after)
        {
            return true;
        }
        let base_owners = self.find_changed_owners(Side::Base, before);
        if remaining_owners.is_empty()
            && (self.is_dynamic_member_renamed(before, after)
                || (!base_owners.is_empty() && base_owners.iter().all(delegates_to_new_name)))
        {
            return true;
        }
        let head_owners = if base_owners.is_empty() { Vec::new() } else { self.find_changed_owners(Side::Head, after) };
        // The receiver's type is unknown, so the test may be reading a type that has both names.
        let has_both_names = |symbol_path: &SymbolPath| {
            let defines_name = |scope: &Vec<&Definition>, name| {
                scope.iter().any(|it| it.name == name && it.alias.is_none() && it.delegate.is_none())
            };
            symbol_path.find_definition().is_some_and(|it| {
                it.list_child_scopes().iter().any(|it| defines_name(it, before) && defines_name(it, after))
            })
        };
        let is_renamed_between = |old: &SymbolPath, new: &SymbolPath| {
            (old == new || self.is_same_definition(old, new))
                && self.get_renamed_members(old, new).contains(&(before.into(), after.into()))
                && self.is_member_rename_proven(old, new, [before, after])
        };
        !base_owners.iter().chain(&head_owners).any(has_both_names)
            && base_owners.iter().any(|old| head_owners.iter().any(|new| is_renamed_between(old, new)))
    }

    /// Returns `true` if the function `symbol`, which exists only on `side`, corresponds to a method named `method`
    /// that exists only in the other revision.
    pub(super) fn is_method_in_other_revision(&self, side: Side, symbol: &Symbol, method: &str) -> bool {
        let (symbol_index, opposite_index) = (self.get_index(side), self.get_opposite_index(side));
        let function = symbol_index.resolve_symbol(symbol);
        let Some(definition) = function.find_definition().filter(|it| it.kind == DefinitionKind::Function) else {
            return false;
        };
        let calls_method = |it: &Definition| {
            it.delegate.as_ref().and_then(|reference| reference.names.last()).is_some_and(|it| it == method)
        };
        let mut counterparts =
            [opposite_index.resolve_symbol(symbol)].into_iter().chain(opposite_index.resolve_counterpart(&function));
        if counterparts.any(|symbol_path| symbol_path.find_definition().is_some_and(|it| !calls_method(it))) {
            return false;
        }
        let other = if side == Side::Base { Side::Head } else { Side::Base };
        let classes = self.find_changed_owners(other, method).into_iter().filter(|owner| !owner.names.is_empty());
        classes.map(|class| class.join_member(method)).any(|symbol_path| {
            symbol_path.find_definition().is_some_and(|it| is_compatible(definition, it))
                && (symbol_index.find_counterpart(&symbol_path).is_none() || calls_method(definition))
                && (definition.name == method
                    || calls_method(definition)
                    || compute_definition_similarity(&function, &symbol_path) > Some(SIMILARITY_THRESHOLD))
        })
    }
}
