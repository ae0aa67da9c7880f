//! Records the changes of the production API that a match relies on. They explain why base's version of a test can
//! fail on head's code although its claims are intact.

use std::collections::BTreeSet;

use super::ApiChange;
use super::differ::Differ;
use super::operands::to_symbol;
use crate::finding::Side;
use crate::syntax::Name;
use crate::trace::CallEffects;
use crate::trace::term::{Term, TermKind};

/// The maximum number of terms of an assertion that are searched for a read of serialized output.
const MAX_SEARCHED_TERMS: usize = 500;
const SERIALIZATION_FORMATS: [&str; 4] = ["json", "yaml", "toml", "xml"];

impl Differ<'_> {
    pub(super) fn record_api_change(&self, change: ApiChange) {
        self.api_changes.borrow_mut().insert(change);
    }

    /// Returns `true` if `is_renamed` is set, and records the rename of the member `old` to `new`. A key that the base
    /// assertion reads from serialized output is never renamed: clients read it, so that changes behavior.
    pub(super) fn confirm_member_rename(&self, old: &str, new: &str, is_renamed: bool) -> bool {
        let list_keys = || list_serialized_keys(&self.base_assertion.term, &|call| self.is_known_to_serialize(call));
        let is_renamed = is_renamed && !list_keys().contains(&Name::from(old));
        if is_renamed {
            self.record_api_change(ApiChange::MemberRenamed(old.into(), new.into()));
        }
        is_renamed
    }

    /// Returns `true` if `call` converts a format in a library or a method, or requests a URL. A function of the project
    /// that parses a format returns its own types, and `get` is also a common name outside HTTP.
    fn is_known_to_serialize(&self, call: &Term) -> bool {
        let Some(callee) = call.get_callee() else { return false };
        let is_url = |term: &Term| term.as_string().is_some_and(|it| it.starts_with('/') || it.contains("://"));
        (names_format(callee) && to_symbol(callee).is_none_or(|it| self.symbol_diff.is_library(&it)))
            || call
                .match_effect(CallEffects::SENDS_HTTP_REQUEST)
                .and_then(<[Term]>::first)
                .is_some_and(|it| is_url(it.get_root()))
    }

    /// Records that `a` became `b`, of which at least one is a call. That is an API change only if the callees have
    /// different signatures, and not if the test merely names its arguments.
    pub(super) fn record_call_refactoring(&mut self, a: &Term, b: &Term) {
        self.record_refactoring(Some(a), Some(b));
        let [old, new] = [a, b].map(|term| term.get_callee().unwrap_or(term));
        let [old_parameters, new_parameters] = [(Side::Base, old), (Side::Head, new)].map(|(side, callee)| {
            let parameters = self.find_signature(side, callee)?.params.into_iter();
            Some(Vec::from_iter(parameters.map(|it| (it.name, it.fields))))
        });
        let is_method = |callee: &Term| matches!(callee.kind, TermKind::Member(_));
        if old_parameters != new_parameters || is_method(old) != is_method(new) {
            self.record_api_change(ApiChange::SignatureChanged(old.get_last_segment().unwrap_or_default().into()));
        }
    }

    /// Records that a fake gained the member `pair`.
    pub(super) fn record_fake_member(&self, pair: &Term) {
        if let Some(name) = pair.args.first().and_then(Term::as_string) {
            self.record_api_change(ApiChange::FakeMemberAdded(name.clone()));
        }
    }

    /// Returns the recorded changes, except the renames of keys that the base `assertion` reads from serialized output.
    /// Clients read such keys, so renaming one changes behavior.
    pub(super) fn take_api_changes(&self, assertion: &Term) -> BTreeSet<ApiChange> {
        let mut changes = self.api_changes.take();
        if changes.iter().any(|change| matches!(change, ApiChange::MemberRenamed(..))) {
            let may_serialize = |call: &Term| {
                call.get_callee().is_some_and(names_format) || call.has_effect(CallEffects::SENDS_HTTP_REQUEST)
            };
            let keys = list_serialized_keys(assertion, &may_serialize);
            changes.retain(|change| !matches!(change, ApiChange::MemberRenamed(old, _) if keys.contains(old)));
        }
        changes
    }
}

/// Returns the members and strings of `assertion` outside call arguments, if it reads the result of a call that
/// satisfies `serializes`.
fn list_serialized_keys<'t>(assertion: &'t Term, serializes: &dyn Fn(&Term) -> bool) -> BTreeSet<&'t Name> {
    let (mut keys, mut pending, mut is_serialized) = (BTreeSet::new(), vec![assertion], false);
    for _ in 0..MAX_SEARCHED_TERMS {
        let Some(term) = pending.pop() else { break };
        keys.extend(if let TermKind::Member(name) = &term.kind { Some(name) } else { term.as_string() });
        let Some(callee) = term.get_callee() else {
            pending.extend(term.args.iter());
            continue;
        };
        if serializes(term) {
            is_serialized = true;
        } else {
            pending.push(callee);
        }
    }
    if is_serialized { keys } else { BTreeSet::new() }
}

/// Returns `true` if the name of `callee` or of its owner contains that of a serialization format.
fn names_format(callee: &Term) -> bool {
    // The module of a qualified name may be a directory called `json`, so only the last two segments count.
    let name = callee.as_qualified_name().map(|name| name.as_str()).or(callee.get_last_segment());
    let name = name.unwrap_or_default().rsplit('#').next().unwrap_or_default().to_lowercase();
    name.rsplit('.').take(2).any(|it| SERIALIZATION_FORMATS.iter().any(|name| it.contains(name)))
}
