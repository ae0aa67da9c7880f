//! Applies the waiver rules: applicability, validity, expiry and removal.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::waiver_scope::{self, WaiverPair, WaiverScope, get_justification};
use super::{GateContext, OwnerLookup, create_clause_text};
use crate::finding::{Cause, Finding, Rule, Status};
use crate::spec::{Specs, Waiver, WaiverError};

const EXPIRY_WARNING_DAYS: i64 = 7;

/// The waivers of both revisions, grouped by clause key. The key is empty for waivers without a `clause` field.
pub(super) struct Waivers<'a> {
    context: &'a GateContext<'a>,
    base_waivers: BTreeMap<&'a str, Vec<&'a Waiver>>,
    head_waivers: BTreeMap<&'a str, Vec<WaiverState<'a>>>,
}

/// A head waiver, as it applies to one of its clauses.
struct WaiverState<'a> {
    /// The clause ID as the waiver spells it.
    id: &'a str,
    pair: WaiverPair<'a>,
    scope: WaiverScope,
    error: Option<WaiverError>,
}

impl<'a> Waivers<'a> {
    pub fn new(context: &'a GateContext<'a>) -> Self {
        let base_waivers = group_by_clause(context.base);
        let settled = context.base.iter_waivers().filter(|waiver| waiver.is_settled());
        let settled_justifications: FxHashSet<_> = settled.map(get_justification).collect();
        let mut head_waivers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, waivers) in group_by_clause(context.head) {
            let key = context.clause_matches.resolve_key(id);
            // A waiver of a renumbered clause is not new, whether it uses the new ID or keeps the old one.
            let base_ids = [key].into_iter().chain((id != key).then_some(id));
            let base: Vec<_> = base_ids.filter_map(|id| base_waivers.get(id)).flatten().copied().collect();
            let justifications = base.iter().copied().map(get_justification).collect();
            let states = waiver_scope::pair_waivers(&base, &waivers).into_iter().map(|pair| WaiverState {
                id,
                pair,
                scope: pair.get_scope(context.options.pr, [&justifications, &settled_justifications]),
                error: context.find_waiver_error(pair.head, id, &[context.head, context.base]),
            });
            head_waivers.entry(key).or_default().extend(states);
        }
        Self { context, base_waivers, head_waivers }
    }

    /// Returns the waiver that excuses the most changes to the tests and examples of clause `key`.
    pub fn find_applicable_waiver(&self, key: &str) -> Option<(&'a Waiver, WaiverScope)> {
        let is_applicable = |it: &&WaiverState| {
            it.error.is_none()
                && it.scope != WaiverScope::Nothing
                && it.pair.head.count_days_left(self.context.options.today).is_none_or(|days| days >= 0)
        };
        let state = self.iter_clause_waivers(key).filter(is_applicable).rev().max_by_key(|state| state.scope)?;
        Some((state.pair.head, state.scope))
    }

    pub fn collect_findings(&self) -> Vec<Finding> {
        let context = self.context;
        let mut findings = Vec::new();
        for (&key, states) in &self.head_waivers {
            for WaiverState { id, pair, error, .. } in states {
                let create_finding = |rule, status| self.create_finding(rule, status, pair.head, id, key);
                if let Some(error) = error {
                    // An error that base already had is not new if head edits only `settled`. This lets a waiver of a
                    // deleted clause be settled.
                    let base = pair.base.filter(|_| pair.is_unedited_except_settled());
                    let was_invalid = base.is_some_and(|base| {
                        let base_id = if base.iter_clauses().any(|it| it == key) { key } else { id };
                        context.find_waiver_error(base, base_id, &[context.base]).is_some()
                    });
                    findings.push(
                        create_finding(Rule::WaiverInvalid, Status::from_is_new(!was_invalid)).with_detail(error),
                    );
                }
                let expiry = match pair.head.count_days_left(context.options.today) {
                    Some(..0) => create_finding(Rule::WaiverExpired, Status::Violation),
                    Some(0..=EXPIRY_WARNING_DAYS) => create_finding(Rule::WaiverExpiring, Status::Warning),
                    _ => continue,
                };
                findings.push(Finding { cause: find_placeholder(pair.head), ..expiry });
            }
        }
        for (key, waivers) in self.base_waivers.iter().filter(|(key, _)| self.is_dropped(key)) {
            let open = waivers.iter().rfind(|waiver| !waiver.is_settled());
            findings.extend(open.map(|it| self.create_finding(Rule::WaiverDropped, Status::Violation, it, key, key)));
        }
        findings
    }

    /// Returns a warning for each unexpired or newly settled waiver whose `owner` is not among the code owners of its file.
    pub fn check_owners(&self, find_owners: &OwnerLookup) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (&key, states) in &self.head_waivers {
            for WaiverState { id, pair, .. } in states.iter().filter(|state| state.error.is_none()) {
                let (waiver, owners) = (pair.head, find_owners(&pair.head.location.path));
                let is_code_owner = |name: &str| {
                    owners
                        .iter()
                        .any(|it| it.trim_start_matches('@').eq_ignore_ascii_case(name.trim_start_matches('@')))
                };
                let owner = waiver.get("owner").unwrap_or_default();
                let is_closed = waiver.is_settled() && pair.is_unedited()
                    || waiver.count_days_left(self.context.options.today).is_some_and(|days| days < 0);
                if !is_closed && !owners.is_empty() && !owner.split([',', ' ']).any(is_code_owner) {
                    let detail = format!("`owner` is {owner}, and CODEOWNERS names {}", owners.join(", "));
                    let finding = self.create_finding(Rule::WaiverInvalid, Status::Warning, waiver, id, key);
                    findings.push(finding.with_cause(Cause::ForeignOwner).with_detail(detail));
                }
            }
        }
        findings
    }

    /// Returns `true` if clause `key` is unchanged, and has neither an open nor a newly settled waiver on head.
    fn is_dropped(&self, key: &str) -> bool {
        let was_already_settled =
            |it: &WaiverState| it.pair.head.is_settled() && it.pair.base.is_some_and(Waiver::is_settled);
        self.context.clause_matches.get(key).is_some_and(|clause_match| !clause_match.changed)
            && self.iter_clause_waivers(key).all(was_already_settled)
    }

    fn iter_clause_waivers(&self, key: &str) -> impl DoubleEndedIterator<Item = &WaiverState<'a>> {
        self.head_waivers.get(key).into_iter().flatten()
    }

    fn create_finding(&self, rule: Rule, status: Status, waiver: &Waiver, id: &str, key: &str) -> Finding {
        let spec = self.context.clause_matches.get(key).and_then(create_clause_text);
        let finding = Finding::new(rule, status, Some(id).filter(|id| !id.is_empty()));
        Finding { spec, waiver: Some(waiver.fields.clone()), ..finding.with_location(waiver.location.clone()) }
    }
}

/// Returns [`Cause::Placeholder`] if the `settled` field of `waiver` is a placeholder such as `TBD`.
pub(super) fn find_placeholder(waiver: &Waiver) -> Option<Cause> {
    waiver.get("settled").filter(|value| Waiver::is_placeholder(value)).map(|_| Cause::Placeholder)
}

fn group_by_clause(specs: &Specs) -> BTreeMap<&str, Vec<&Waiver>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for waiver in specs.iter_waivers() {
        for id in waiver.iter_clauses().chain(waiver.get("clause").is_none().then_some("")) {
            groups.entry(id).or_default().push(waiver);
        }
    }
    groups
}

impl GateContext<'_> {
    /// Returns the reason that `waiver` is invalid for clause `id`, if any. The clause is looked up in `revisions`.
    fn find_waiver_error(&self, waiver: &Waiver, id: &str, revisions: &[&Specs]) -> Option<WaiverError> {
        if let Some(error) = waiver.find_error(&self.policies.effective_policy.waivers, self.options.today) {
            return Some(error);
        }
        let is_known = revisions.iter().any(|specs| specs.get_clause(id).is_some());
        // Also accept the waiver file of the head policy. Otherwise the file could never be moved.
        let files =
            [&self.policies.head, &self.policies.effective_policy].map(|it| Some(it.find_origin(id)?.waivers.as_str()));
        if let (true, [Some(expected_path), Some(previous_path)]) = (is_known, files) {
            return (![expected_path, previous_path].contains(&&*waiver.location.path))
                .then(|| WaiverError::Misplaced(expected_path.to_owned()));
        }
        let clause_paths: Vec<_> =
            revisions.iter().filter_map(|specs| Some(specs.get_clause(id)?.get_waiver_path())).collect();
        let head_clause =
            self.clause_matches.get(self.clause_matches.resolve_key(id)).and_then(|clause_match| clause_match.head);
        let is_in_clause_file = clause_paths.contains(&&*waiver.location.path)
            || head_clause.is_some_and(|it| it.get_waiver_path() == waiver.location.path);
        match clause_paths.first() {
            None => Some(WaiverError::UnknownClause { nearest: self.head.suggest_clause_id(id).map(String::from) }),
            Some(expected_path) => (!is_in_clause_file).then(|| WaiverError::Misplaced((*expected_path).to_owned())),
        }
    }
}
