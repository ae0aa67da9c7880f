//! Matches the definitions that a diff removes from a scope with those that it adds.

use rustc_hash::{FxHashMap, FxHashSet};

use super::definition::{Definition, DefinitionKind};
use super::name_resolution::IndexedFile;
use crate::syntax::Name;

/// The token similarity that two definitions must exceed to match.
pub const SIMILARITY_THRESHOLD: f64 = 0.5;
/// The similarity that suffices for two definitions at the same position relative to their siblings. It is
/// also added to the score of such a pair.
const SAME_POSITION_THRESHOLD: f64 = 0.25;
/// Above this number of candidate pairs, only definitions at the same relative position are compared.
const MAX_CANDIDATE_PAIRS: usize = 100_000;

/// The token multiset of a definition, without its name. Tokens absent from the other revision's file may have been
/// renamed, so only their count is kept.
pub struct TokenBag {
    shared_counts: FxHashMap<Name, usize>,
    unshared_count: usize,
    total_count: usize,
}

impl TokenBag {
    pub fn new(definition: &Definition, file: &IndexedFile, other: &IndexedFile) -> Self {
        let text =
            file.source.text.get(definition.span.start as usize..definition.span.end as usize).unwrap_or_default();
        let mut tokens = Self { shared_counts: FxHashMap::default(), unshared_count: 0, total_count: 0 };
        let is_boilerplate = |token: &str| matches!(token, "self" | "this" | "def" | "function" | "const" | "return");
        for token in file.tokenize(text).into_iter().filter(|token| *token != definition.name && !is_boilerplate(token))
        {
            tokens.total_count += 1;
            if other.contains_token(&token) {
                *tokens.shared_counts.entry(token).or_default() += 1
            } else {
                tokens.unshared_count += 1
            }
        }
        tokens
    }

    /// Returns the similarity to `other`, from 0 (no common tokens) to 1 (identical tokens).
    pub fn compute_similarity(&self, other: &Self) -> f64 {
        let common = self
            .shared_counts
            .iter()
            .map(|(token, &count)| other.shared_counts.get(token).map_or(0, |&it| it.min(count)));
        let common = 2 * common.sum::<usize>();
        // Two unshared tokens may be one renamed token, so they count as half a match, up to `common + 1`.
        let matched = common + self.unshared_count.min(other.unshared_count).min(common + 1);
        if self.total_count + other.total_count == 0 {
            1.0
        } else {
            matched as f64 / (self.total_count + other.total_count) as f64
        }
    }
}

/// Returns `true` if the kinds and values of `old` and `new` allow one to be a rename of the other.
pub fn is_compatible(old: &Definition, new: &Definition) -> bool {
    let is_callable = |it: &Definition| matches!(it.kind, DefinitionKind::Function | DefinitionKind::Class);
    match (old.value_hash, new.value_hash) {
        (Some(old), Some(new)) => old == new,
        _ => {
            old.kind == new.kind
                || (old.value_hash.is_none() && new.value_hash.is_none() && is_callable(old) == is_callable(new))
        }
    }
}

/// Returns `true` if `old` and `new` have the same nonempty list of parameter names.
fn have_same_parameters(old: &Definition, new: &Definition) -> bool {
    let list_names =
        |it: &Definition| Vec::from_iter(it.params.iter().map(|it| it.name.clone()).filter(|it| it != "self"));
    !list_names(old).is_empty() && list_names(old) == list_names(new)
}

struct RenameCandidate<'a> {
    definition: &'a Definition,
    tokens: TokenBag,
    /// The nearest preceding sibling that exists in both revisions, and the distance from it.
    relative_position: (&'a str, usize),
}

/// Returns the definitions of `scope` that the `other` revision of that scope lacks. Each parameter is a pair of the
/// scope's definitions and their file.
fn list_rename_candidates<'a>(
    scope: (&[&'a Definition], &IndexedFile),
    other: (&[&Definition], &IndexedFile),
) -> Vec<RenameCandidate<'a>> {
    let is_defined_in_file = |it: &Definition| it.kind != DefinitionKind::Import;
    // A name that only remains as an alias of the new definition counts as replaced.
    let is_alias = |it: &Definition| it.kind != DefinitionKind::Field && (it.alias.is_some() || it.delegate.is_some());
    let is_alias_by_name: FxHashMap<_, _> = other.0.iter().map(|it| (&it.name, is_alias(it))).collect();
    let (mut candidates, mut relative_position) = (Vec::new(), ("", 0));
    for &definition in scope.0.iter().filter(|it| is_defined_in_file(it)) {
        if is_alias_by_name.get(&definition.name).is_some_and(|&is_other_alias| !is_other_alias || is_alias(definition))
        {
            relative_position = (&definition.name, 0);
        } else {
            relative_position.1 += 1;
            candidates.push(RenameCandidate {
                definition,
                tokens: TokenBag::new(definition, scope.1, other.1),
                relative_position,
            });
        }
    }
    candidates
}

/// Returns the old and new name of each renamed definition, most similar first, using each name at most once.
/// `is_same_scope` indicates that the order of the definitions is comparable.
pub fn match_renames(
    old: (&[&Definition], &IndexedFile),
    new: (&[&Definition], &IndexedFile),
    is_same_scope: bool,
) -> Vec<(Name, Name)> {
    let (removed, added) = (list_rename_candidates(old, new), list_rename_candidates(new, old));
    let added_by_position: FxHashMap<_, _> = added.iter().map(|it| (it.relative_position, it)).collect();
    let mut scored = Vec::new();
    for old in &removed {
        let same_position =
            added_by_position.get(&old.relative_position).map_or(&[][..], |&it| std::slice::from_ref(it));
        let candidates = if removed.len() * added.len() > MAX_CANDIDATE_PAIRS { same_position } else { &added };
        for new in candidates.iter().filter(|new| is_compatible(old.definition, new.definition)) {
            let is_same_position = is_same_scope && old.relative_position == new.relative_position;
            let similarity = old.tokens.compute_similarity(&new.tokens);
            if similarity > SIMILARITY_THRESHOLD
                || (is_same_position
                    && (similarity >= SAME_POSITION_THRESHOLD || have_same_parameters(old.definition, new.definition)))
            {
                let score = similarity + if is_same_position { SAME_POSITION_THRESHOLD } else { 0.0 };
                scored.push((score, &old.definition.name, &new.definition.name));
            }
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    // A name is paired with 0 for the old revision and with 1 for the new one.
    let mut matched_names = FxHashSet::default();
    scored.retain(|&(_, old, new)| {
        let is_unmatched = !matched_names.contains(&(0, old)) && !matched_names.contains(&(1, new));
        matched_names.extend([(0, old), (1, new)].into_iter().filter(|_| is_unmatched));
        is_unmatched
    });
    scored.into_iter().map(|(_, old, new)| (old.clone(), new.clone())).collect()
}
