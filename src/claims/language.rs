//! The interface that a supported language implements.

use super::ImpactRules;
use crate::examples::{ExampleRunner, Runners};
use crate::execution::toolchain::{Toolchain, Toolchains};
use crate::interpreter::framework::TestFramework;
use crate::project::test_commands::TokenRunners;
use crate::project::{Frontend, Frontends};
use crate::symbols::SymbolRules;
use crate::syntax::Registry;
use crate::syntax::outline::SyntaxTable;

/// A supported language. Each module of the engine declares the trait that it needs, and sees only that trait.
pub trait Language: TestFramework + SymbolRules + ImpactRules {
    /// Returns the drivers of its test runners. Without them, the regression run needs the policy to supply a
    /// `suite` command with placeholders.
    fn get_toolchain(&self) -> Option<&'static dyn Toolchain> {
        None
    }

    /// Returns the runner of its `call` examples. Without one, its examples use `run`.
    fn get_example_runner(&self) -> Option<&'static dyn ExampleRunner> {
        None
    }
}

/// The languages that have a front end, and the token syntax of every language.
#[derive(Clone, Copy, Default)]
pub struct Languages {
    pub frontends: &'static [&'static dyn Language],
    pub token_syntax: SyntaxTable,
    pub token_runners: Option<&'static TokenRunners>,
}

impl Languages {
    pub fn iter(self) -> std::slice::Iter<'static, &'static dyn Language> {
        self.frontends.iter()
    }
}

pub fn find_language(languages: Languages, path: &str) -> Option<&'static dyn Language> {
    languages.iter().copied().find(|language| language.is_source_file(path))
}

pub fn find_toolchain(languages: Languages, path: &str) -> Option<&'static dyn Toolchain> {
    find_language(languages, path)?.get_toolchain()
}

pub fn list_toolchains(languages: Languages) -> Toolchains {
    languages.iter().filter_map(|language| language.get_toolchain()).collect()
}

pub fn list_example_runners(languages: Languages) -> Runners {
    let example_runners = languages.iter().filter_map(|language| language.get_example_runner()).collect();
    Runners { toolchains: list_toolchains(languages), example_runners }
}

pub fn list_frontends(languages: Languages) -> Frontends {
    languages.iter().map(|&language| language as &dyn Frontend).collect()
}

pub fn list_symbol_rules(languages: Languages) -> Registry<dyn SymbolRules> {
    languages.iter().map(|&language| language as &dyn SymbolRules).collect()
}
