//! Pairs the waivers of one clause on base and head, and determines what each head waiver excuses.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::spec::Waiver;

/// The sets of fields by which a head waiver is recognized as an edit of a base waiver, in order of precedence.
const IDENTIFYING_FIELDS: [&[&str]; 4] = [&["reason", "pr"], &["reason"], &["pr"], &["settled", "expires"]];

/// The changes of tests and examples that a valid, unexpired waiver excuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WaiverScope {
    Nothing,
    /// Everything but a changed result. A waiver that is added already settled never expires, so nobody would
    /// revisit that result.
    UnchangedResults,
    Everything,
}

/// A waiver on head, and its version on base.
#[derive(Clone, Copy)]
pub(super) struct WaiverPair<'a> {
    pub head: &'a Waiver,
    pub base: Option<&'a Waiver>,
}

/// The tokens of `reason` and `pr`. An open waiver of base counts as new on head if one of them is edited.
type Justification = [String; 2];

/// Pairs each of `head` with at most one of `base`.
pub(super) fn pair_waivers<'a>(base: &[&'a Waiver], head: &[&'a Waiver]) -> Vec<WaiverPair<'a>> {
    let mut pairs: Vec<_> = head.iter().map(|&head| WaiverPair { head, base: None }).collect();
    let mut unpaired = base.to_vec();
    let mut pair_by_key = |get_key: &dyn Fn(&Waiver) -> Vec<String>| {
        let mut candidates: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for waiver in unpaired.drain(..) {
            candidates.entry(get_key(waiver)).or_default().push(waiver);
        }
        for pair in pairs.iter_mut().filter(|pair| pair.base.is_none()) {
            let key = Some(get_key(pair.head)).filter(|key| !key.contains(&String::new()));
            pair.base = key.and_then(|key| candidates.get_mut(&key)?.pop());
        }
        unpaired.extend(candidates.into_values().flatten());
    };
    pair_by_key(&|waiver| iter_fields(waiver).map(|(key, value)| format!("{key}: {value}")).collect());
    for keys in IDENTIFYING_FIELDS {
        pair_by_key(&|waiver| keys.iter().map(|key| waiver.tokenize_field(key)).collect());
    }
    pairs
}

pub(super) fn get_justification(waiver: &Waiver) -> Justification {
    ["reason", "pr"].map(|key| waiver.tokenize_field(key))
}

/// Yields the fields of `waiver` other than `clause`, which a renumbering changes.
fn iter_fields(waiver: &Waiver) -> impl Iterator<Item = (&String, &String)> {
    waiver.fields.iter().filter(|(key, _)| *key != "clause")
}

impl WaiverPair<'_> {
    pub fn is_unedited(&self) -> bool {
        self.base.is_some_and(|base| iter_fields(base).eq(iter_fields(self.head)))
    }

    /// Returns `true` if the versions differ at most in `settled`.
    pub fn is_unedited_except_settled(&self) -> bool {
        let is_compared = |(key, _): &(&String, &String)| *key != "settled";
        self.base
            .is_some_and(|base| iter_fields(base).filter(is_compared).eq(iter_fields(self.head).filter(is_compared)))
    }

    /// Returns what the head waiver excuses in pull request `pr`. `used` has the justifications of base's waivers for
    /// this clause and of all its settled waivers. An added waiver that repeats one is not new.
    pub fn get_scope(&self, pr: Option<u64>, used: [&FxHashSet<Justification>; 2]) -> WaiverScope {
        let Self { head, base } = self;
        let names_pr = |waiver: &Waiver| pr.is_some_and(|pr| waiver.references_pr(pr));
        let justification = get_justification(head);
        let is_new = match base {
            Some(base) if base.is_settled() => {
                return if names_pr(base) && names_pr(head) {
                    WaiverScope::UnchangedResults
                } else {
                    WaiverScope::Nothing
                };
            }
            Some(_) if head.is_settled() => return WaiverScope::Everything,
            Some(base) => get_justification(base) != justification,
            None => !used.iter().any(|used| used.contains(&justification)),
        };
        match (is_new || names_pr(head), head.is_settled()) {
            (false, _) => WaiverScope::Nothing,
            (true, true) => WaiverScope::UnchangedResults,
            (true, false) => WaiverScope::Everything,
        }
    }
}
