//! Matches base clauses to head clauses by their tokens, and determines which ones changed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::text_index::TextIndex;
use super::{Clause, Specs};
use crate::finding::Location;
use crate::util::paths::iter_ancestors;

/// The number of sections with equal tokens to search for the successor of a clause that lost its marker.
/// Beyond it, the clause is matched by ID only.
const MAX_SUCCESSOR_CANDIDATES: usize = 256;

/// The base and head versions of one clause.
#[derive(Clone, Copy, Debug)]
pub struct ClauseMatch<'a> {
    pub base: Option<&'a Clause>,
    pub head: Option<&'a Clause>,
    pub changed: bool,
}

/// All clauses of base and head, keyed by base ID, or by head ID for a new clause.
///
/// A new clause that reuses the base ID of a renumbered clause gets the key `ID (new)`, which no tag can cite.
#[derive(Default)]
pub struct ClauseMatches<'a> {
    by_key: BTreeMap<String, ClauseMatch<'a>>,
    /// Maps a head ID to its key, if they differ.
    pub renumbered: BTreeMap<String, String>,
}

impl ClauseMatch<'_> {
    /// Returns the ID that findings report.
    pub fn id(&self) -> &str {
        self.base.or(self.head).map_or("", |clause| &clause.id)
    }

    /// Compares a clause that several deltas restate: it has changed if head has a version that base lacks.
    fn compare_restatements(&mut self) {
        let (Some(base), Some(head)) = (self.base, self.head) else { return };
        if base.other_restatements.is_empty() && head.other_restatements.is_empty() {
            return;
        }
        let tokens: FxHashSet<_> = base.iter_versions().map(|version| &version.tokens).collect();
        let hashes: FxHashSet<_> = base.iter_versions().map(|version| version.outline_hash).collect();
        let added = head.iter_versions().find(|it| !tokens.contains(&it.tokens) && !hashes.contains(&it.outline_hash));
        self.changed = added.is_some();
        if let Some(added) = added {
            self.base = base.iter_versions().find(|version| version.location.path == added.location.path).or(self.base);
            self.head = Some(added);
        }
    }
}

impl<'a> ClauseMatches<'a> {
    /// Matches the clauses of `base` and `head`. `non_spec_documents` contains the base and head versions of the
    /// other changed documents.
    pub fn match_clauses(base: &'a Specs, head: &'a Specs, non_spec_documents: &'a (Specs, Specs)) -> Self {
        let mut matcher = ClauseMatcher {
            head,
            base_index: TextIndex::new(base),
            head_index: TextIndex::new(head),
            non_spec_indexes: (TextIndex::new(&non_spec_documents.0), TextIndex::new(&non_spec_documents.1)),
            matched_locations: FxHashSet::default(),
            clause_matches: Self::default(),
        };
        let get_title = |clause: &'a Clause| clause.title.as_deref().map_or("", strip_numbering);
        let unmatched = matcher.match_by_key(base.iter_clauses().collect(), |it| (&it.tokens, &it.id));
        let unmatched = matcher.match_by_key(unmatched, |it| (it.outline_hash, &it.id));
        let unmatched = matcher.match_by_key(unmatched, |it| (&it.tokens, get_title(it)));
        // A number may also end a heading, as in `Rule 2`.
        let unmatched = matcher
            .match_by_key(unmatched, |it| (&it.tokens, get_title(it).trim_end_matches(|c: char| !c.is_alphabetic())));
        let unmatched = matcher.match_edited_in_place(unmatched, base);
        let unmatched = matcher.match_by_key(unmatched, |it| &it.tokens);
        let unmatched = matcher.match_by_key(unmatched, |it| it.outline_hash);
        let unmatched_ids = unmatched.iter().map(|clause| clause.id.as_str()).collect();
        for clause in unmatched {
            matcher.match_remaining_clause(clause, &unmatched_ids);
        }
        for clause in head.iter_clauses() {
            matcher.add_if_new(clause);
        }
        matcher.clause_matches.by_key.values_mut().for_each(ClauseMatch::compare_restatements);
        matcher.clause_matches
    }

    /// Marks as changed each clause that base restates in one of `change_directories`, the OpenSpec changes that head
    /// implements. Its base version becomes the one in the main spec.
    pub fn mark_implemented(&mut self, change_directories: &BTreeSet<String>) {
        let is_implemented =
            |it: &Clause| iter_ancestors(&it.location.path).any(|path| change_directories.contains(path));
        for clause_match in self.by_key.values_mut().filter(|it| !it.changed && !change_directories.is_empty()) {
            if let Some(base) = clause_match.base.filter(|base| base.iter_versions().any(is_implemented)) {
                let superseded = base.superseded.as_deref().filter(|main| main.id == base.id);
                (clause_match.base, clause_match.changed) = (superseded.or(Some(base)), true);
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&ClauseMatch<'a>> {
        self.by_key.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &ClauseMatch<'a>)> {
        self.by_key.iter()
    }

    /// Clears `changed` on every match for which `predicate` returns `false`.
    pub fn retain_changes(&mut self, predicate: impl Fn(&ClauseMatch) -> bool) {
        for clause_match in self.by_key.values_mut() {
            clause_match.changed = clause_match.changed && predicate(clause_match);
        }
    }

    /// Returns the key of the head clause with the given `id`.
    pub fn resolve_key<'s>(&'s self, id: &'s str) -> &'s str {
        self.renumbered.get(id).map_or(id, String::as_str)
    }
}

struct ClauseMatcher<'a> {
    head: &'a Specs,
    base_index: TextIndex<'a>,
    head_index: TextIndex<'a>,
    non_spec_indexes: (TextIndex<'a>, TextIndex<'a>),
    /// The locations of the head clauses that are already matched.
    matched_locations: FxHashSet<(&'a str, u32)>,
    clause_matches: ClauseMatches<'a>,
}

impl<'a> ClauseMatcher<'a> {
    /// Matches the clauses for which `get_key` returns equal values. Returns the unmatched clauses of `base`.
    fn match_by_key<K: Eq + Hash>(
        &mut self,
        mut base: Vec<&'a Clause>,
        get_key: impl Fn(&'a Clause) -> K,
    ) -> Vec<&'a Clause> {
        if base.is_empty() {
            return base;
        }
        // Clauses without tokens can be distinguished only by ID.
        let key = |clause: &'a Clause| (get_key(clause), clause.tokens.is_empty().then_some(&clause.id));
        let mut candidates: FxHashMap<_, VecDeque<&Clause>> = FxHashMap::default();
        for clause in self.head.iter_clauses().filter(|clause| self.is_unmatched(clause)) {
            candidates.entry(key(clause)).or_default().push_back(clause);
        }
        base.retain(|&clause| {
            let candidate = candidates.get_mut(&key(clause)).and_then(VecDeque::pop_front);
            candidate.inspect(|&candidate| self.record_match(clause, Some(candidate), false)).is_none()
        });
        base
    }

    /// Matches as changed each clause whose old text is now that of another clause, if both keep their ID and heading,
    /// as when two limits are raised from 5 and 10 to 10 and 20. Returns the rest of `unmatched`.
    fn match_edited_in_place(&mut self, mut unmatched: Vec<&'a Clause>, base: &Specs) -> Vec<&'a Clause> {
        let head = self.head;
        let keeps_heading = |clause: &Clause| {
            clause.title.is_some() && base.get_clause(&clause.id).is_some_and(|old| old.title == clause.title)
        };
        let edited = head.iter_clauses().filter(|clause| self.is_unmatched(clause) && keeps_heading(clause));
        let new_tokens: FxHashSet<&str> = edited.map(|clause| clause.tokens.as_str()).collect();
        let old_tokens: FxHashSet<&str> = unmatched.iter().map(|&clause| clause.tokens.as_str()).collect();
        unmatched.retain(|&clause| {
            let is_reused = new_tokens.contains(clause.tokens.as_str());
            let new = head.get_clause(&clause.id).filter(|it| is_reused && self.is_unmatched(it) && keeps_heading(it));
            // Clauses that only exchange their texts are rearranged.
            let new = new.filter(|it| !old_tokens.contains(it.tokens.as_str()));
            new.inspect(|&new| self.record_match(clause, Some(new), true)).is_none()
        });
        unmatched
    }

    /// Matches a base `clause` whose tokens equal those of no unmatched head clause.
    fn match_remaining_clause(&mut self, clause: &'a Clause, unmatched_ids: &FxHashSet<&str>) {
        let same_id_clause =
            self.head.get_clause(&clause.id).filter(|same_id_clause| self.is_unmatched(same_id_clause));
        let containing_clauses = self.head_index.find_occurrences(&clause.tokens);
        let is_successor = |candidate: &&Clause| {
            self.is_unmatched(candidate) && (candidate.id == clause.id || !unmatched_ids.contains(&*candidate.id))
        };
        let successor = containing_clauses.iter().take(MAX_SUCCESSOR_CANDIDATES).flatten().copied().find(is_successor);

        // Compare occurrence counts, because another section may have had the same tokens on base.
        let (mut base_count, mut head_count) =
            (self.base_index.find_occurrences(&clause.tokens).len(), containing_clauses.len());
        if same_id_clause.is_none() {
            base_count += self.non_spec_indexes.0.find_occurrences(&clause.tokens).len();
            head_count += self.non_spec_indexes.1.find_occurrences(&clause.tokens).len();
        }
        let is_text_preserved = head_count >= base_count.max(1)
            || clause.title.is_some()
                && self.head_index.count_equivalent_sections(clause)
                    >= self.base_index.count_equivalent_sections(clause).max(1);
        let is_extended = successor.is_some_and(|successor| self.has_new_text(successor));
        self.record_match(
            clause,
            same_id_clause.or(successor.filter(|_| is_text_preserved)),
            !is_text_preserved || is_extended,
        );
    }

    fn add_if_new(&mut self, clause: &'a Clause) {
        let key = self.clause_matches.resolve_key(&clause.id);
        let is_already_matched =
            |clause_match: &ClauseMatch| clause_match.head.is_some_and(|head| head.id == clause.id);
        let key = match self.clause_matches.get(key) {
            _ if !self.is_unmatched(clause) => return,
            Some(clause_match) if is_already_matched(clause_match) => return,
            Some(_) => format!("{} (new)", clause.id),
            None => clause.id.clone(),
        };
        let clause_match = ClauseMatch { base: None, head: Some(clause), changed: self.has_new_text(clause) };
        self.mark_matched(clause, &key);
        self.clause_matches.by_key.insert(key, clause_match);
    }

    fn has_new_text(&self, clause: &Clause) -> bool {
        let is_in = |text_index: &TextIndex| {
            !text_index.find_occurrences(&clause.tokens).is_empty() || text_index.count_equivalent_sections(clause) > 0
        };
        !clause.tokens.is_empty() && !is_in(&self.base_index) && !is_in(&self.non_spec_indexes.0)
    }

    fn record_match(&mut self, base: &'a Clause, head: Option<&'a Clause>, changed: bool) {
        let clause_match = ClauseMatch { base: Some(base), head, changed };
        // If several clauses share an ID, a changed one takes precedence.
        let existing = self.clause_matches.by_key.entry(base.id.clone()).or_insert(clause_match);
        if changed {
            *existing = ClauseMatch { head: head.or(existing.head), ..clause_match };
        }
        if let Some(head) = head {
            self.mark_matched(head, &base.id);
        }
    }

    fn mark_matched(&mut self, head: &'a Clause, key: &str) {
        self.matched_locations.insert(get_location_key(&head.location));
        if head.id != key {
            self.clause_matches.renumbered.insert(head.id.clone(), key.to_owned());
        }
    }

    fn is_unmatched(&self, clause: &Clause) -> bool {
        !self.matched_locations.contains(&get_location_key(&clause.location))
    }
}

fn get_location_key(location: &Location) -> (&str, u32) {
    (&location.path, location.line)
}

fn strip_numbering(title: &str) -> &str {
    title.trim_start_matches(|c: char| !c.is_alphabetic())
}
