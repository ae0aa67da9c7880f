//! Finds the files that configure the gate, and those of them that have no code owner.

use std::collections::BTreeSet;

use super::code_owners::CodeOwners;
use super::{Checkout, Error};
use crate::git::Tree;
use crate::policy::{INDEX_PATH, POLICY_PATH};
use crate::spec::formats;

const WORKFLOW_DIRECTORY: &str = ".github/workflows";
pub(super) const WORKFLOW_PATH: &str = ".github/workflows/specgate.yml";

/// Returns the paths of the workflows that run specgate.
pub(super) fn find_gate_workflows(tree: &Tree) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    for path in tree.list_files(WORKFLOW_DIRECTORY)? {
        if path == WORKFLOW_PATH || tree.read_text(&path)?.is_some_and(|text| text.contains("specgate")) {
            found.push(path);
        }
    }
    Ok(found)
}

/// Returns the gate's files that have no code owner. An unreviewed edit to any of them can bypass the gate.
pub(super) fn find_unowned_files(checkout: &Checkout, owners: &CodeOwners) -> Result<Vec<String>, Error> {
    let Checkout { tree, policy, specs, .. } = checkout;
    let (format_documents, documents): (Vec<_>, Vec<_>) = specs.documents.iter().partition(|it| it.is_from_format);
    let mut paths: BTreeSet<_> = documents.iter().map(|document| document.path.clone()).collect();
    paths.extend(find_gate_workflows(tree)?);
    let index = policy.uses_index.then_some(INDEX_PATH);
    paths.extend([Some(POLICY_PATH), index, owners.path].into_iter().flatten().map(String::from));
    paths.retain(|path| owners.find_owners(path).is_empty());
    // A new file in one of these directories, such as a delta, can edit or waive a clause too.
    for directory in policy.formats.keys().flat_map(formats::iter_spec_directories).map(|it| it + "/") {
        let new_path = format!("{directory}name/{}", formats::SIDECAR_NAME);
        let existing_paths = format_documents.iter().map(|it| &it.path).filter(|path| path.starts_with(&directory));
        if existing_paths.chain([&new_path]).any(|path| owners.find_owners(path).is_empty()) {
            paths.insert(directory);
        }
    }
    Ok(paths.into_iter().collect())
}
