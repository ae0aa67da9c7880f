//! Matches the keys of stored snapshot entries to the assertions that wrote them.

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_128;

use super::entries::SnapshotEntries;
use super::titles::{TitlePattern, normalize_key, strip_punctuation};
use super::{SnapshotBindings, SnapshotOwner};

pub fn bind_keyed_entries(entries: &SnapshotEntries, owners: &[SnapshotOwner]) -> Vec<SnapshotBindings> {
    let create_empty_bindings = |owner: &SnapshotOwner| SnapshotBindings {
        by_assertion: vec![None; owner.assertions.len()],
        unassigned: Vec::new(),
    };
    let mut bindings: Vec<_> = owners.iter().map(create_empty_bindings).collect();
    if entries.list.is_empty() {
        return bindings;
    }
    let keys = entries.format.compute_keys(owners);
    let mut is_unbound = vec![true; entries.list.len()];

    // Runners differ in how they quote and space parameter values, so unmatched keys are retried without punctuation.
    let mut owners_by_name = FxHashMap::default();
    for normalize in [normalize_key, strip_punctuation] {
        let mut entries_by_key: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, entry) in entries.list.iter().enumerate().filter(|&(index, _)| is_unbound[index]) {
            entries_by_key.entry((normalize(&entry.name), entry.counter)).or_default().push(index);
        }
        for (owner_index, keys) in keys.iter().enumerate() {
            for (index, (name, counter)) in keys.iter().enumerate() {
                if bindings[owner_index].by_assertion[index].is_some()
                    || owners[owner_index].assertions[index].is_inline
                {
                    continue;
                }
                let Some(entry_indexes) = entries_by_key.remove(&(normalize(name), *counter)) else { continue };
                // The last of duplicate keys applies. Distinct keys that are equal only after normalization stay unbound.
                let entry = &entries.list[entry_indexes[entry_indexes.len() - 1]];
                if entry_indexes.iter().all(|&other| entries.list[other].name == entry.name) {
                    entry_indexes.iter().for_each(|&other| is_unbound[other] = false);
                    bindings[owner_index].by_assertion[index] = entries.read_snapshot(entry);
                    owners_by_name.insert(entry.name.as_str(), owner_index);
                }
            }
        }
    }

    let mut guessed = guess_owners(entries, &is_unbound, owners, &bindings);
    let mut seen = FxHashSet::default();
    for (index, entry) in entries.list.iter().enumerate().rev().filter(|&(index, _)| is_unbound[index]) {
        let assignment = owners_by_name
            .get(entry.name.as_str())
            .map(|&owner_index| (owner_index, String::new()))
            .or(guessed.remove(&index));
        if let Some((owner_index, values)) = assignment.filter(|_| seen.insert((&entry.name, entry.counter)))
            && let Some(mut stored) = entries.read_snapshot(entry)
        {
            // The entry has no assertion, so hash its parameter values and counter to detect swapped entries.
            stored.digest ^= xxh3_128(format!("{values} {}", entry.counter).as_bytes());
            bindings[owner_index].unassigned.insert(0, stored);
        }
    }
    bindings
}

/// Assigns unbound entries to tests whose keys could not be computed. Maps each entry index to the index of the first
/// matching owner and the part of the key that is not in its title.
fn guess_owners(
    entries: &SnapshotEntries,
    is_unbound: &[bool],
    owners: &[SnapshotOwner],
    bindings: &[SnapshotBindings],
) -> FxHashMap<usize, (usize, String)> {
    let mut seen = FxHashSet::default();
    let has_unbound_assertion = |&(index, owner): &(usize, &SnapshotOwner)| {
        let mut stored =
            owner.assertions.iter().zip(&bindings[index].by_assertion).filter(|(it, _)| !it.is_inline).peekable();
        stored.peek().is_none() || stored.any(|(_, stored)| stored.is_none())
    };
    let incomplete_owners = owners
        .iter()
        .enumerate()
        .filter(has_unbound_assertion)
        .filter(|(_, owner)| seen.insert(&owner.title_templates));
    let keys = entries.list.iter().enumerate().filter(|&(index, _)| is_unbound[index]);
    let mut keys: Vec<_> = keys.map(|(index, entry)| (normalize_key(&entry.name), index)).collect();
    keys.sort_unstable();
    let mut guesses = FxHashMap::default();
    for (owner_index, title) in TitlePattern::from_owners(incomplete_owners, entries.format.get_test_naming()) {
        let first = keys.partition_point(|(key, _)| key.as_str() < title.prefix());
        for (key, index) in keys[first..].iter().take_while(|(key, _)| key.starts_with(title.prefix())) {
            if let Some(values) = title.extract_values(key) {
                guesses.entry(*index).or_insert((owner_index, values));
            }
        }
    }
    guesses
}
