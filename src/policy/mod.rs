//! Loads a repository's policy from `specgate.kdl` or `specs/index.json`.

mod error;
mod examples;
mod format;
mod index;
mod limits;
mod node;
mod parse;
mod pattern;
mod regression;
mod selection;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::error::Error;
pub use self::examples::{Examples, Runtime};
pub use self::format::{FormatKind, SpecFormat};
pub use self::pattern::{Pattern, build_glob_set};
pub use self::regression::{FILES_PLACEHOLDER, REPORT_PLACEHOLDER, Regression, Suite};
pub use self::selection::Policies;
use crate::finding::Location;
use crate::git::Tree;

pub const POLICY_PATH: &str = "specgate.kdl";
pub const INDEX_PATH: &str = "specs/index.json";

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub mode: Mode,
    /// The branch that local runs compare with.
    pub base_branch: Option<String>,
    pub hook_runs_examples: bool,
    pub areas: BTreeMap<String, Area>,
    /// Each format, with the location of its node.
    pub formats: BTreeMap<SpecFormat, Location>,
    /// The test and snapshot files in addition to those that are recognized by name.
    pub tests: Vec<Pattern>,
    pub snapshots: Vec<Pattern>,
    pub waivers: WaiverRules,
    pub consumers: Vec<Consumer>,
    pub examples: Examples,
    /// `None` unless the policy enables the regression run.
    pub regression: Option<Regression>,
    pub templates: Templates,
    /// Whether `areas` was read from `specs/index.json`.
    pub uses_index: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Every violation becomes a warning
    Warn,
    /// A violation fails the run
    #[default]
    Block,
}

#[derive(Clone, Debug)]
pub struct Area {
    pub specs: Vec<Pattern>,
    pub mode: Option<Mode>,
    /// Set by a `from` node, if the area's clauses are vendored.
    pub origin: Option<Origin>,
    pub location: Location,
}

/// The other repository that owns an area.
#[derive(Clone, Debug)]
pub struct Origin {
    pub repository: String,
    /// The path of the vendored copy of the area's clauses.
    pub vendored_path: String,
    /// The file that contains this repository's waivers for those clauses.
    pub waivers: Pattern,
}

#[derive(Clone, Debug, Serialize)]
pub struct WaiverRules {
    pub max_days: u32,
    /// The required field names: the five standard fields, then those that the policy adds.
    pub required: Vec<String>,
}

/// A mapping from test files to the clauses that they cite without tags.
#[derive(Clone, Debug)]
pub struct Consumer {
    pub name: String,
    pub tests: Vec<Pattern>,
    pub clauses: Vec<String>,
    pub location: Location,
}

/// The path of the custom template for each report format.
#[derive(Clone, Debug, Default)]
pub struct Templates {
    pub text: Option<String>,
    pub agent: Option<String>,
    pub markdown: Option<String>,
    pub instructions: Option<String>,
}

/// The text of a configuration file, and its name in messages.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Default for WaiverRules {
    fn default() -> Self {
        Self { max_days: 45, required: ["clause", "reason", "owner", "pr", "expires"].map(String::from).into() }
    }
}

impl Policy {
    pub fn parse(source: &Source) -> Result<Self, Error> {
        parse::parse_policy(source)
    }

    /// Reads the policy of `tree`, if it has one. `policy_override` replaces its `specgate.kdl`.
    pub fn read(tree: &Tree, policy_override: Option<&Source>) -> Result<Option<Self>, Error> {
        let policy = match policy_override {
            Some(source) => Some(Self::parse(source)?),
            None => Source::read(tree, POLICY_PATH)?.as_ref().map(Self::parse).transpose()?,
        };
        if policy.as_ref().is_some_and(Self::names_specs) {
            return Ok(policy);
        }
        let Some(index) = Source::read(tree, INDEX_PATH)? else { return Ok(policy) };
        Ok(Some(Self { areas: index::parse_areas(&index)?, uses_index: true, ..policy.unwrap_or_default() }))
    }

    /// Returns `true` if the policy has an area or a format.
    fn names_specs(&self) -> bool {
        !self.areas.is_empty() || !self.formats.is_empty()
    }

    /// Returns the area whose name is the longest prefix of the ID `clause`.
    pub fn find_area(&self, clause: &str) -> Option<&Area> {
        let mut prefixes = clause.rmatch_indices('/').map(|(slash, _)| &clause[..slash]);
        prefixes.find_map(|name| self.areas.get(name))
    }

    pub fn get_mode(&self, clause: Option<&str>) -> Mode {
        clause.and_then(|clause| self.find_area(clause)?.mode).unwrap_or(self.mode)
    }

    pub fn find_origin(&self, clause: &str) -> Option<&Origin> {
        self.find_area(clause)?.origin.as_ref()
    }

    /// Yields the patterns of the areas' files, which may contain markers, waivers or examples.
    pub fn iter_spec_patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.areas.values().flat_map(|area| area.specs.iter().chain(area.origin.iter().map(|it| &it.waivers)))
    }
}

impl Source {
    pub fn read(tree: &Tree, path: &str) -> Result<Option<Self>, Error> {
        Ok(tree.read_text(path)?.map(|text| Self { name: path.to_owned(), text }))
    }
}
