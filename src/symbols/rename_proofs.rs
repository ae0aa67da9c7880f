//! The conditions that a candidate rename, move or copy must meet to count as proven.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::SymbolDiff;
use super::definition::{Definition, DefinitionKind};
use super::name_resolution::{IndexedFile, SymbolPath};
use crate::finding::Side;
use crate::project::Project;
use crate::syntax::tokens::TokenKind;
use crate::util::text::{split_identifier, split_words};

/// The maximum number of files compared to prove that a module and its dependencies were copied.
const MAX_COPIED_FILES: usize = 64;

/// Groups of mutually exclusive meanings: the units of one dimension, or two opposites. A string lists synonyms.
const EXCLUSIVE_MEANINGS: &[&[&str]] = &[
    &[
        "ns nanos nanoseconds",
        "ms millis milliseconds",
        "sec secs second seconds",
        "mins minute minutes",
        "hour hours",
        "day days",
        "week weeks",
        "month months",
        "year years",
    ],
    &["cent cents pence", "dollar dollars euro euros"],
    &["percent pct", "bps", "fraction ratio"],
    &["byte bytes", "kb kib", "mb mib", "gb gib"],
    &["mm", "cm", "meters metres", "km", "miles"],
    &["grams", "kg", "lb lbs"],
    &["include includes included including with", "exclude excludes excluded excluding without"],
    &["enable enabled", "disable disabled"],
    &["allow allowed", "deny denied block blocked forbid forbidden disallow"],
    &["show visible", "hide hidden"],
    &["min minimum", "max maximum"],
    &["before", "after"],
    &["gross", "net"],
    &["inclusive", "exclusive"],
    &["asc ascending", "desc descending"],
    &["strict", "lenient loose"],
    &["required", "optional"],
];

/// Words that invert the meaning of a name.
const NEGATIONS: [&str; 8] = ["no", "not", "non", "skip", "ignore", "disable", "without", "omit"];

/// Returns `true` if the names `old` and `new` state different units or opposites, so that the same value means
/// something else.
pub fn changes_meaning(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(split_identifier);
    let find_unshared_meaning = |units: &[&str], own: &[String], other: &[String]| {
        let is_named =
            |spellings: &str, words: &[String]| spellings.split(' ').any(|it| words.iter().any(|word| word == it));
        units.iter().position(|spellings| is_named(spellings, own) && !is_named(spellings, other))
    };
    let is_negated = |words: &[String]| words.iter().any(|word| NEGATIONS.contains(&word.as_str()));
    let list_other_words =
        |words: &[String]| Vec::from_iter(words.iter().filter(|it| !NEGATIONS.contains(&it.as_str())).cloned());
    (is_negated(&old) != is_negated(&new) && list_other_words(&old) == list_other_words(&new))
        || EXCLUSIVE_MEANINGS.iter().any(|units| {
            find_unshared_meaning(units, &old, &new).and(find_unshared_meaning(units, &new, &old)).is_some()
        })
}

/// Returns the tokens of `definition` that are invariant under renaming: literals, operators, and the called
/// functions that `file` neither defines nor imports. Strings that contain a space or one of the `renamed` names are
/// omitted.
fn list_value_tokens<'a>(definition: &Definition, file: &'a IndexedFile, renamed: [&str; 2]) -> Vec<&'a str> {
    let tokens = file.lex_definition(definition);
    let is_rename_invariant = |&(index, (kind, text)): &(usize, (TokenKind, &str))| {
        let is_followed_by = |next: &str| tokens.get(index + 1).is_some_and(|it| it.1 == next);
        match kind {
            TokenKind::Punctuation => match text {
                // On their own, these also occur in type annotations.
                "<" | ">" => is_followed_by("="),
                _ => text.contains(['+', '-', '*', '/', '%', '!']) && !is_followed_by(">"),
            },
            TokenKind::String => !text.contains(' ') && !split_words(text).any(|it| renamed.contains(&it)),
            _ => {
                text.starts_with(|first: char| first.is_ascii_digit())
                    || matches!(text.to_lowercase().as_str(), "true" | "false" | "if" | "not" | "and" | "or")
                    || (is_followed_by("(") && !file.root.has_descendant(text) && !renamed.contains(&text))
            }
        }
    };
    let values = tokens.iter().copied().enumerate().filter(is_rename_invariant);
    values.map(|(_, (_, text))| text.trim_matches(['"', '\''])).collect()
}

/// Returns `true` if `old` and `new` have equal constant values, or else equal `list_value_tokens`. A definition with
/// members is compared by the members that both have. `renamed` holds the old and the new name.
pub fn have_same_values(old: &SymbolPath, new: &SymbolPath, renamed: [&str; 2]) -> bool {
    let (Some(before), Some(after), Some(old_file), Some(new_file)) =
        (old.find_definition(), new.find_definition(), &old.file, &new.file)
    else {
        return false;
    };
    let is_same = |before: &Definition, after: &Definition| {
        list_value_tokens(before, old_file, renamed) == list_value_tokens(after, new_file, renamed)
    };
    match before.kind == DefinitionKind::Function || before.members.is_empty() {
        true => before.value_hash.zip(after.value_hash).map_or_else(|| is_same(before, after), |(a, b)| a == b),
        false => before.members.iter().all(|old| after.find_member(&old.name).is_none_or(|new| is_same(old, new))),
    }
}

impl SymbolDiff<'_> {
    /// Returns `true` if no production code that used `old` on base now uses something other than `new`.
    pub(super) fn are_callers_updated(&self, old: &SymbolPath, new: &SymbolPath) -> bool {
        let mentions_name = |symbol_path: &SymbolPath, name: &str| {
            let definition = symbol_path.file.as_ref().zip(symbol_path.find_definition());
            definition.is_some_and(|(file, it)| file.lex_definition(it).iter().any(|(_, text)| *text == name))
        };
        let mut pending = self.find_changed_modules(Side::Base, old.get_name());
        while let Some(owner) = pending.pop() {
            for member in owner.find_definition().into_iter().flat_map(|it| &it.members) {
                let caller = owner.join_member(&member.name);
                if caller == *old || !owner.get_source_text(member).contains(old.get_name()) {
                    continue;
                }
                let is_updated = match member.kind {
                    DefinitionKind::Class => {
                        pending.push(caller);
                        true
                    }
                    DefinitionKind::Import => {
                        let imported = self.head.find_counterpart(&caller);
                        self.base.resolve_member(&owner, &member.name) != *old
                            || imported.is_none_or(|it| self.head.is_or_delegates_to(&it, new))
                    }
                    _ => {
                        !mentions_name(&caller, old.get_name())
                            || self.find_successor(&caller).is_none_or(|successor| {
                                mentions_name(&successor, new.get_name()) || mentions_name(&successor, old.get_name())
                            })
                    }
                };
                if !is_updated {
                    return false;
                }
            }
        }
        true
    }

    /// Returns `true` if each modified production file that imported the deleted file `old_path` now imports
    /// `new_path`. Parses nothing.
    pub(super) fn are_importers_updated(&self, old_path: &str, new_path: &str) -> bool {
        let resolve_imports = |project: &Project, path: &str| -> FxHashSet<String> {
            let specifiers = project.languages.scan_imports(path, &project.read_text(path).unwrap_or_default());
            specifiers.iter().filter_map(|specifier| project.resolve_import(path, specifier)).collect()
        };
        let index_imports = || {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            let is_modified = |path: &&String| self.diff.get(path).is_some_and(|it| it.base.and(it.head).is_some());
            for path in self.get_changed_paths().iter().filter(is_modified) {
                let head_imports = Arc::new(resolve_imports(self.head.project, path));
                for imported in
                    resolve_imports(self.base.project, path).into_iter().filter(|it| !self.head.project.is_file(it))
                {
                    index.entry(imported).or_default().push(head_imports.clone());
                }
            }
            index
        };
        let importers = self.imports_by_deleted_path.get_or_init(index_imports).get(old_path);
        importers.into_iter().flatten().all(|head_imports| head_imports.contains(new_path))
    }

    /// Returns the definition on head that corresponds to `old`, under the same name or a new one.
    fn find_successor(&self, old: &SymbolPath) -> Option<SymbolPath> {
        self.head.find_counterpart(old).or_else(|| {
            let old_owner = old.get_parent()?;
            let new_owner = self.head.find_counterpart(&old_owner)?;
            let renames = self.get_renamed_members(&old_owner, &new_owner);
            renames.iter().find(|(name, _)| name == old.get_name()).map(|(_, name)| new_owner.join_member(name))
        })
    }

    /// Returns `true` if the diff adds `new_path` as a byte-identical copy of `old_path`, which it deletes or leaves
    /// unchanged. The imports of the copy must resolve to the same files or to copies of them.
    pub fn is_file_copied(&self, old_path: &str, new_path: &str) -> bool {
        let (base, head) = (self.base.project, self.head.project);
        let mut pairs = vec![(old_path.to_owned(), new_path.to_owned())];
        let mut index = 0;
        while let Some((old, new)) = pairs.get(index).cloned() {
            index += 1;
            let is_copy = self.diff.get(&new).is_some_and(|it| it.base.is_none())
                && self.diff.get(&old).is_none_or(|it| it.head.is_none())
                && base.is_file(&old)
                && base.read_bytes(&old) == head.read_bytes(&new);
            if !is_copy || index > MAX_COPIED_FILES {
                return false;
            }
            for specifier in base.languages.scan_imports(&old, &base.read_text(&old).unwrap_or_default()) {
                match (base.resolve_import(&old, &specifier), head.resolve_import(&new, &specifier)) {
                    (old, new) if old == new => {}
                    (Some(old), Some(new)) if base.is_directory(&old) && head.is_directory(&new) => {}
                    (Some(old), Some(new)) => {
                        let pair = (old, new);
                        pairs.extend((!pairs.contains(&pair)).then_some(pair));
                    }
                    _ => return false,
                }
            }
        }
        true
    }

    /// Returns `true` if the diff moves the method `method`, with its body, from its class to the object that the
    /// class holds in `field`.
    pub fn is_method_moved_to_field(&self, method: &str, field: &str) -> bool {
        let is_moved = |old_class: &SymbolPath| {
            let head_class = self.head.find_counterpart(old_class);
            let is_method_replaced_by_field =
                head_class.as_ref().and_then(SymbolPath::find_definition).is_some_and(|it| {
                    it.kind == DefinitionKind::Class && it.has_child(field) && it.find_member(method).is_none()
                });
            is_method_replaced_by_field
                && self.find_changed_owners(Side::Head, method).iter().any(|new_class| {
                    let new = new_class.join_member(method);
                    self.base.find_counterpart(&new).is_none()
                        && have_same_values(&old_class.join_member(method), &new, [method; 2])
                })
        };
        self.memoize_query(&["moved to field", method, field], || {
            self.find_changed_owners(Side::Base, method).iter().any(is_moved)
        })
    }

    /// Returns `true` if the member or parameter `names[0]` of `old` was provably renamed to `names[1]` of `new`.
    pub(super) fn is_member_rename_proven(&self, old: &SymbolPath, new: &SymbolPath, names: [&str; 2]) -> bool {
        let (old_member, new_member) = (old.join_member(names[0]), new.join_member(names[1]));
        let is_parameter = old.find_definition().is_some_and(|owner| {
            owner.list_child_scopes()[..2].iter().flatten().any(|parameter| parameter.name == names[0])
        });
        match old_member.find_definition() {
            _ if is_parameter => have_same_values(old, new, names),
            Some(member) if member.kind == DefinitionKind::Field => {
                !member.is_input || have_same_values(&old_member, &new_member, names)
            }
            _ => self.is_rename_proven(&old_member, &new_member),
        }
    }

    /// Returns `true` if the candidate `new` is `old` renamed or moved: its name keeps its meaning, its callers
    /// were updated, and, if it is a renamed definition other than a function, its values are unchanged.
    pub(super) fn is_rename_proven(&self, old: &SymbolPath, new: &SymbolPath) -> bool {
        let names = [old.get_name(), new.get_name()];
        let is_function = old.find_definition().is_some_and(|it| it.kind == DefinitionKind::Function);
        !changes_meaning(names[0], names[1])
            && (is_function || names[0] == names[1] || have_same_values(old, new, names))
            && self.are_callers_updated(old, new)
    }
}
