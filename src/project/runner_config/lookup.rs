//! Finds the runner configurations that apply to each directory of one revision.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::RunnerConfig;
use crate::project::Frontend;
use crate::project::files::{FileCache, Memo};
use crate::util::paths::{get_parent, iter_ancestors};

/// The runner configurations of one language that apply in one directory.
pub type ApplicableConfigs = Arc<[Arc<RunnerConfig>]>;

pub struct RunnerConfigs {
    files: Arc<FileCache>,
    configs_by_language: FxHashMap<&'static str, Memo<ApplicableConfigs>>,
    configs_by_test_path: Memo<Arc<RunnerConfig>>,
}

impl RunnerConfigs {
    pub fn new(files: Arc<FileCache>) -> Self {
        let configs_by_language = files.languages.iter().map(|it| (it.get_name(), Memo::default())).collect();
        Self { files, configs_by_language, configs_by_test_path: Memo::default() }
    }

    /// Returns the configuration for `test_path`.
    pub fn get_for_test(&self, test_path: &str) -> Arc<RunnerConfig> {
        self.configs_by_test_path.get_or_compute(test_path, || {
            let Some(language) = self.files.languages.find_by_path(test_path) else {
                let runners = self.files.token_runners.get();
                return Arc::new(runners.map(|it| (it.load_config)(&self.files, test_path)).unwrap_or_default());
            };
            let configs = self.get_for_directory(language, get_parent(test_path));
            language.select_runner_config(&self.files, &configs, test_path)
        })
    }

    /// Returns the files that run before `test_path`: those of its configuration, and then those of each other
    /// configuration of the same runner that collects it.
    pub fn list_setup_files(&self, test_path: &str) -> Vec<String> {
        let own = self.get_for_test(test_path);
        let language = self.files.languages.find_by_path(test_path);
        let configs = language.map(|it| self.get_for_directory(it, get_parent(test_path))).unwrap_or_default();
        let mut paths = own.setup_files.clone();
        let others = configs.iter().filter(|it| it.runner == own.runner && !it.setup_files.is_empty());
        for config in others.filter(|it| it.collects_file(test_path)) {
            let missing = Vec::from_iter(config.setup_files.iter().filter(|path| !paths.contains(path)).cloned());
            paths.extend(missing);
        }
        paths
    }

    /// Returns `true` if an applicable configuration loads `path` before the tests.
    pub fn is_setup_file(&self, path: &str) -> bool {
        self.any_config_matches(path, |config| config.setup_files.iter().any(|file| file == path))
    }

    /// Returns `true` if a test file moved from `old_path` to `new_path` is certain to run with the same options.
    pub fn has_same_config_after_move(&self, old_path: &str, new_path: &str) -> bool {
        let (old_directory, new_directory, config) =
            (get_parent(old_path), get_parent(new_path), self.get_for_test(new_path));
        let has_same_options = self.files.languages.find_by_path(new_path).is_some_and(|language| {
            let configs = self.get_for_directory(language, new_directory);
            configs.len() <= 1 && Arc::ptr_eq(&self.get_for_directory(language, old_directory), &configs)
        });
        has_same_options
            && config.filters.is_empty()
            && config.find_exclusion(new_path).or_else(|| config.find_omission(new_path)).is_none()
    }

    /// Returns `true` if a configuration's custom patterns identify `path` as a test file.
    pub fn matches_custom_pattern(&self, path: &str) -> bool {
        self.any_config_matches(path, |config| config.matches_custom_pattern(path))
    }

    /// Returns `true` if a configuration for `directory` can make a `language` file with any name a test or setup file.
    pub fn has_custom_file_patterns(&self, language: &dyn Frontend, directory: &str) -> bool {
        let has_patterns =
            |config: &Arc<RunnerConfig>| config.has_custom_file_patterns || !config.setup_files.is_empty();
        self.get_for_directory(language, directory).iter().any(has_patterns)
    }

    /// Returns `true` if a configuration that applies to the source file at `path` satisfies `predicate`.
    pub fn any_config_matches(&self, path: &str, predicate: impl Fn(&RunnerConfig) -> bool) -> bool {
        let language = self.files.languages.find_by_path(path);
        language.is_some_and(|it| self.get_for_directory(it, get_parent(path)).iter().any(|config| predicate(config)))
    }

    /// Serializes the configurations for the `language` tests in `directory`. Equal strings imply equal behavior.
    pub fn serialize_configs(&self, directory: &str, language: &dyn Frontend) -> String {
        format!("{:?}", self.get_for_directory(language, directory))
    }

    /// Returns the configurations that apply to the `language` tests in `directory`.
    pub fn get_for_directory(&self, language: &dyn Frontend, directory: &str) -> ApplicableConfigs {
        self.configs_by_language[language.get_name()].get_or_compute(directory, || {
            let inherited = iter_ancestors(directory).nth(1).map(|parent| self.get_for_directory(language, parent));
            language.load_runner_configs(&self.files, directory, inherited)
        })
    }
}
