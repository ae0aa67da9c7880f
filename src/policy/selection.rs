//! Selects the effective policy for a change, so that a change cannot relax the policy that checks it.

use super::{Error, INDEX_PATH, POLICY_PATH, Policy, Source};
use crate::git::Tree;

#[derive(Clone, Debug)]
pub struct Policies {
    /// The base policy plus the areas and formats that head adds.
    pub effective_policy: Policy,
    /// The unmodified policy of each revision, or the default if it has none.
    pub base: Policy,
    pub head: Policy,
    /// The configuration files that the change edits.
    pub edited_paths: Vec<String>,
    /// Whether base has no valid policy, in which case the head policy is effective.
    pub is_initial: bool,
}

impl Policies {
    /// Reads the policies of `base` and `head`. `policy_override` is trusted, and replaces `specgate.kdl` in both.
    pub fn read(base: &Tree, head: &Tree, policy_override: Option<&Source>) -> Result<Self, Error> {
        Self::select_effective_policy(base, head, policy_override.is_none().then_some(POLICY_PATH), |tree| {
            Policy::read(tree, policy_override)
        })
    }

    /// Like [`Self::read`], but reads the policy from `path` instead of `specgate.kdl`.
    pub fn read_from_path(base: &Tree, head: &Tree, path: &str) -> Result<Self, Error> {
        Self::select_effective_policy(base, head, Some(path), |tree| {
            Policy::read(tree, Source::read(tree, path)?.as_ref())
        })
    }

    fn select_effective_policy(
        base: &Tree,
        head: &Tree,
        path: Option<&str>,
        read: impl Fn(&Tree) -> Result<Option<Policy>, Error>,
    ) -> Result<Self, Error> {
        let mut edited_paths = Vec::new();
        for path in path.into_iter().chain([INDEX_PATH]) {
            if base.get_object_id(path)? != head.get_object_id(path)? {
                edited_paths.push(path.to_owned());
            }
        }
        let head_policy = read(head)?;
        let base_policy = match if edited_paths.is_empty() { Ok(head_policy.clone()) } else { read(base) } {
            Err(Error::Invalid { .. }) if head_policy.is_some() => None,
            other => other?,
        };

        let mut effective_policy = base_policy.as_ref().or(head_policy.as_ref()).ok_or(Error::Unconfigured)?.clone();
        let is_initial = base_policy.is_none();
        let (base, head) = (base_policy.unwrap_or_default(), head_policy.unwrap_or_default());
        for (name, area) in &head.areas {
            effective_policy.areas.entry(name.clone()).or_insert_with(|| area.clone());
        }
        effective_policy.formats.extend(head.formats.clone());
        if !effective_policy.names_specs() && !effective_policy.uses_index {
            return Err(Error::Unconfigured);
        }
        edited_paths.retain(|path| *path != INDEX_PATH || base.uses_index || head.uses_index);
        Ok(Self { effective_policy, base, head, edited_paths, is_initial })
    }

    /// Uses `policy` for both base and head.
    pub fn from_single_policy(policy: Policy) -> Self {
        Self {
            effective_policy: policy.clone(),
            base: policy.clone(),
            head: policy,
            edited_paths: Vec::new(),
            is_initial: false,
        }
    }
}
