//! Selects the commit that a local run compares with.

use std::cmp::Ordering;

use super::Error;
use crate::git::{self, ObjectId, Repository, Tree};
use crate::policy::{Policy, Source};

const INTEGRATION_BRANCH: &str = "develop";

/// Returns the merge base of `tip` and `revision`. A branch that exists only on `origin` may omit the remote's name.
pub fn resolve_base(repository: &Repository, revision: &str, tip: ObjectId) -> Result<ObjectId, Error> {
    let target = match repository.resolve_revision(revision) {
        Err(error) => repository.resolve_revision(&repository.find_branch(&[revision])?.ok_or(error)?)?,
        Ok(target) => target,
    };
    Ok(repository.find_merge_base(target, tip)?)
}

/// Returns the merge base of `tip` and the policy's `base`, or else of the nearest default or integration branch.
///
/// A change must not select itself as its base. So the `base` in the policy of `head` is used only if the nearest
/// branch has no policy, or if it names a branch, other than the current one, whose own policy has the same `base`.
pub fn select_default_base(
    repository: &Repository,
    tip: ObjectId,
    head: &Tree,
    policy_override: Option<&Source>,
) -> Result<ObjectId, Error> {
    // An invalid policy is reported later, by the gate.
    let read_policy = |tree: &Tree| Policy::read(tree, policy_override).ok().flatten();
    let read_branch_policy =
        |branch: &str| read_policy(&repository.read_tree(repository.resolve_revision(branch).ok()?).ok()?);
    let is_confirmed = |name: &String| {
        let branch = repository.find_branch(&[name]).ok().flatten();
        let branch = branch.filter(|branch| Some(branch) != repository.get_current_branch().as_ref());
        branch.and_then(|branch| read_branch_policy(&branch)?.base_branch).as_ref() == Some(name)
    };
    let resolve_configured = |name: String| {
        let missing = || git::Error::UnknownRevision { revision: name.clone(), is_shallow: repository.is_shallow() };
        resolve_base(repository, &repository.find_branch(&[&name])?.ok_or_else(missing)?, tip)
    };

    let head_base_branch = read_policy(head).and_then(|policy| policy.base_branch);
    if let Some(name) = head_base_branch.clone().filter(is_confirmed) {
        return resolve_configured(name);
    }
    match find_nearest_branch(repository, tip) {
        Ok((branch, merge_base)) => {
            let configured = read_branch_policy(&branch).map_or(head_base_branch, |policy| policy.base_branch);
            configured.map_or(Ok(merge_base), resolve_configured)
        }
        Err(error) => resolve_configured(head_base_branch.ok_or(error)?),
    }
}

/// Returns whichever of the default and integration branches has the most recent merge base with `tip`, and that
/// merge base.
fn find_nearest_branch(repository: &Repository, tip: ObjectId) -> Result<(String, ObjectId), Error> {
    let with_merge_base = |branch: String| resolve_base(repository, &branch, tip).map(|id| (branch, id));
    let default = repository.find_default_branch()?.map(with_merge_base);
    let integration = repository.find_branch(&[INTEGRATION_BRANCH])?.map(with_merge_base);
    match (default, integration) {
        (Some(Ok(default)), Some(Ok(integration))) => {
            Ok(if compare_commits(repository, integration.1, default.1)?.is_gt() { integration } else { default })
        }
        (Some(only), _) | (None, Some(only)) => only,
        (None, None) => Err(git::Error::NoDefaultBranch { is_shallow: repository.is_shallow() }.into()),
    }
}

/// Orders two commits by ancestry, or by commit time if neither descends from the other.
fn compare_commits(repository: &Repository, left: ObjectId, right: ObjectId) -> Result<Ordering, Error> {
    Ok(match repository.find_merge_base(left, right).ok() {
        Some(ancestor) if ancestor == left || ancestor == right => (ancestor == right).cmp(&(ancestor == left)),
        _ => repository.read_commit(left)?.time.cmp(&repository.read_commit(right)?.time),
    })
}
