//! Test runner configuration: whether a test file runs, and which settings affect it.
//!
//! An option that an [`options::OptionTable`] lists as neither harmless nor modelled is kept as an
//! [`UnmodelledOption`], so that its edit is reported.

pub mod command;
pub mod filter;
mod lookup;
pub mod options;
pub mod pattern;
pub mod settings;
mod variables;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use self::filter::{Filter, TestIdentity, TestTraits};
pub use self::lookup::{ApplicableConfigs, RunnerConfigs};
use self::options::UnmodelledOption;
use self::pattern::Patterns;
pub use self::variables::{ToolVariables, is_ambiguous_variable};
use super::files::{ConfigValue, FileCache, Memo};
use crate::syntax::{Expr, Source, Span};
use crate::util::paths::{get_parent, join_child};

const EXCLUDED_REASON: &str = "excluded by the runner's configuration";
const OMITTED_REASON: &str = "not among the files that the runner collects";
const DESELECTED_REASON: &str = "deselected by the runner's configuration";

/// A configuration value with its source location.
#[derive(Clone)]
pub struct Setting {
    pub source: Arc<Source>,
    pub span: Span,
    /// Equal for all equivalent ways of writing the setting.
    pub canonical_form: String,
}

impl Setting {
    pub fn from_environment_variable(name: &str, value: &str, origin: &ConfigValue) -> Self {
        Self::from_value(origin, format!("environment {name}={value}"))
    }

    /// Returns the name and value of the variable in `canonical_form`, if [`Self::from_environment_variable`] produced it.
    pub fn parse_environment_variable(canonical_form: &str) -> Option<(&str, &str)> {
        canonical_form.strip_prefix("environment ")?.split_once('=')
    }

    /// Creates the setting for a global or dotenv variable, which only the code that a test imports can read.
    pub fn from_global_variable(name: &str, value: &ConfigValue) -> Self {
        Self::from_value(value, format!("variable {name}={value}"))
    }

    /// Returns the name in `canonical_form`, if [`Self::from_global_variable`] produced it.
    pub fn parse_global_variable(canonical_form: &str) -> Option<&str> {
        Some(canonical_form.strip_prefix("variable ")?.split_once('=')?.0)
    }

    pub fn from_value(value: &ConfigValue, canonical_form: impl Into<String>) -> Self {
        Self { source: value.source.clone(), span: value.span, canonical_form: canonical_form.into() }
    }
}

/// Omits the source location, so that [`RunnerConfigs::serialize_configs`] is unchanged when a setting only moves.
impl fmt::Debug for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.canonical_form)
    }
}

/// The options of a [`RunnerConfig`] that only one language interprets. The `Debug` output must identify them.
pub trait LanguageOptions: Any + fmt::Debug + Send + Sync {}

/// The paths that an option matches. `setting` is `None` for a runner default.
#[derive(Debug)]
pub struct PathRule {
    paths: Patterns,
    setting: Option<Setting>,
}

/// The options that fail a test for a fault which it does not assert, such as a warning. Relaxing them is harmless
/// unless production code gains such a fault.
#[derive(Debug, Default)]
pub struct Strictness {
    pub checks: Vec<UnmodelledOption>,
    pub exemptions: Vec<UnmodelledOption>,
    /// Returns `true` if the given expression of production code may be such a fault.
    pub is_fault: Option<fn(&Expr) -> bool>,
}

#[derive(Debug, Default)]
pub struct RunnerConfig {
    /// The runner's name, which only its language interprets.
    pub runner: &'static str,
    /// `false` if the runner was detected but uses its default configuration.
    pub is_configured: bool,
    /// Whether the configuration defines its own patterns for test files.
    pub has_custom_file_patterns: bool,
    /// A file is collected if it matches all of these.
    pub include_rules: Vec<PathRule>,
    pub exclude_rules: Vec<PathRule>,
    pub filters: Vec<Filter>,
    pub unmodelled_options: Vec<UnmodelledOption>,
    /// The files that run before every test file.
    pub setup_files: Vec<String>,
    /// Options that affect every test. Each is recorded as a patch in the test's trace.
    pub global_settings: Vec<Setting>,
    /// The values that the configuration provides to tests by name.
    pub settings: BTreeMap<String, Setting>,
    pub strictness: Strictness,
    /// The options that are harmless except to a test with a certain trait, each with that trait.
    pub trait_options: Vec<(TestTraits, UnmodelledOption)>,
    /// The options that repeat a failed test. They are harmless unless it has `Trace::retains_state`.
    pub retry_options: Vec<UnmodelledOption>,
    pub language_options: Option<Box<dyn LanguageOptions>>,
    /// The index of the first include rule that each path fails. Cached because every test of a file queries it.
    pub failed_include_cache: Memo<Option<usize>>,
    /// The index of the first exclude rule that each path matches.
    pub matched_exclude_cache: Memo<Option<usize>>,
}

impl RunnerConfig {
    /// Returns `language_options` if it has the type `T`.
    pub fn get_language_options<T: LanguageOptions>(&self) -> Option<&T> {
        (self.language_options.as_deref()? as &dyn Any).downcast_ref()
    }

    pub fn get_language_options_mut<T: LanguageOptions>(&mut self) -> Option<&mut T> {
        (self.language_options.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Returns the setting of the first exclude rule that matches `test_path`.
    pub fn find_exclusion(&self, test_path: &str) -> Option<Setting> {
        let find = || self.exclude_rules.iter().position(|rule| rule.paths.matches(&format!("/{test_path}")));
        self.exclude_rules[self.matched_exclude_cache.get_or_compute(test_path, find)?].setting.clone()
    }

    /// Returns the setting of the first include rule that `test_path` fails, or a synthetic one for a runner default.
    pub fn find_omission(&self, test_path: &str) -> Option<Setting> {
        let rule = self.find_failed_include_rule(test_path)?;
        Some(rule.setting.clone().unwrap_or_else(|| Setting {
            source: Source::new(test_path.to_owned(), String::new()),
            span: Span::default(),
            canonical_form: OMITTED_REASON.into(),
        }))
    }

    /// Returns the setting of the first filter that does not select `test`.
    pub fn find_deselection(&self, test: &TestIdentity) -> Option<Setting> {
        self.filters.iter().find(|filter| !filter.selects_test(test)).map(|filter| filter.setting.clone())
    }

    /// Returns the setting of the exclude rule, filter or include rule that keeps `test` from running.
    pub fn find_rejection(&self, test: &TestIdentity) -> Option<Setting> {
        self.find_exclusion(&test.path)
            .or_else(|| self.find_deselection(test))
            .or_else(|| self.find_omission(&test.path))
    }

    pub fn selects_test(&self, test: &TestIdentity) -> bool {
        self.collects_file(&test.path) && self.find_deselection(test).is_none()
    }

    pub fn collects_file(&self, path: &str) -> bool {
        self.find_failed_include_rule(path).is_none() && self.find_exclusion(path).is_none()
    }

    fn find_failed_include_rule(&self, path: &str) -> Option<&PathRule> {
        let find = || self.include_rules.iter().position(|rule| !rule.paths.matches(&format!("/{path}")));
        self.include_rules.get(self.failed_include_cache.get_or_compute(path, find)?)
    }

    /// Returns `true` if the custom include rules match `path` but not every file of its directory and extension.
    fn matches_custom_pattern(&self, path: &str) -> bool {
        let build_production_path =
            || join_child(get_parent(path), &format!("module.{}", path.rsplit('.').next().unwrap_or_default()));
        self.has_custom_file_patterns
            && self.find_failed_include_rule(path).is_none()
            && self.find_failed_include_rule(&build_production_path()).is_some()
    }

    pub fn add_include_rule(&mut self, paths: Patterns, origin: Option<&ConfigValue>) {
        self.record_unsupported_patterns(&paths, origin);
        if paths.unsupported.is_empty() {
            self.include_rules
                .push(PathRule { paths, setting: origin.map(|origin| Setting::from_value(origin, OMITTED_REASON)) });
        }
    }

    pub fn add_exclude_rule(&mut self, paths: Patterns, origin: &ConfigValue) {
        self.record_unsupported_patterns(&paths, Some(origin));
        self.exclude_rules.push(PathRule { paths, setting: Some(Setting::from_value(origin, EXCLUDED_REASON)) });
    }

    /// Records unsupported `patterns` as global settings: they may select any test, so any change to them is reported.
    fn record_unsupported_patterns(&mut self, patterns: &Patterns, origin: Option<&ConfigValue>) {
        self.global_settings.extend(
            patterns
                .unsupported
                .iter()
                .filter_map(|text| Some(Setting::from_value(origin?, format!("pattern {text}")))),
        );
    }

    pub fn set_environment_variable(&mut self, files: &FileCache, name: &str, value: &str, origin: &ConfigValue) {
        if !files.languages.is_runtime_assignment(name, value) {
            self.global_settings.push(Setting::from_environment_variable(name, value, origin));
        }
    }

    /// Records `count`, the value of an option that repeats a failed test.
    pub fn add_retry_option(&mut self, count: &ConfigValue) {
        if count.to_string() != "0" {
            self.retry_options.push(UnmodelledOption::new(count, format!("retries: {count}")).altering_outcome());
        }
    }

    pub fn record_snapshot_update_mode(&mut self, origin: &ConfigValue) {
        self.global_settings.push(Setting::from_value(origin, "snapshots are rewritten, not checked"));
    }
}

#[cfg(test)]
pub mod tests;
