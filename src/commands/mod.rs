//! The logic of the subcommands other than `check`: setup, coverage, replay, waivers and vendored specs.

pub mod base_selection;
pub mod code_owners;
pub mod coverage;
mod error;
mod gate_files;
pub mod hook;
pub mod init;
pub mod instructions;
mod line_editor;
pub mod mark;
pub mod project_setup;
pub mod replay;
pub mod sync;
pub mod tag;
pub mod waive;
pub mod waiver_history;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::error::Error;
use crate::claims::{self, CitingTest, Languages};
use crate::gate;
use crate::git::{LockedFile, Repository, Tree};
use crate::policy::{Policies, Policy, Source};
use crate::spec::Specs;

/// The working tree, with its own policy and specs.
pub struct Checkout {
    pub languages: Languages,
    pub repository: Repository,
    pub tree: Tree,
    pub policy: Policy,
    pub specs: Specs,
}

/// The result of writing one file.
#[derive(Debug, Serialize)]
pub struct WriteResult {
    pub path: String,
    pub action: WriteAction,
    /// The part of the file that the command manages.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WriteAction {
    Created,
    Updated,
    Kept,
}

impl Checkout {
    pub fn open(languages: Languages, repository: Repository, policy_override: Option<&Source>) -> Result<Self, Error> {
        let tree = repository.scan_working_tree()?;
        let policy = Policies::read(&tree, &tree, policy_override)?.head;
        let specs = Specs::read(&tree, &[&policy], &Specs::default())?;
        Ok(Self { languages, repository, tree, policy, specs })
    }

    /// Returns one entry per pair of a test and a clause ID that it cites.
    fn list_citing_tests(&self) -> Result<Vec<CitingTest>, Error> {
        Ok(claims::list_citing_tests(
            &self.tree,
            crate::finding::Side::Base,
            &gate::create_comparison_options(self.languages, &self.policy, &self.specs)?,
        )?)
    }
}

/// Replaces the content of `file` with `new`, unless they are equal. `text` is the excerpt to display.
fn write_if_changed(file: LockedFile, new: &[u8], text: String) -> Result<WriteResult, Error> {
    let action = match file.content() {
        None => WriteAction::Created,
        Some(old) if old == new => WriteAction::Kept,
        Some(_) => WriteAction::Updated,
    };
    let path = file.path().to_owned();
    if action != WriteAction::Kept {
        file.replace(new)?;
    }
    Ok(WriteResult { path, action, text })
}

fn count_occurrences<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}
