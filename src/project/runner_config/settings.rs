//! Process-wide settings that production code reads during tests: dotenv variables and globals.

use std::sync::Arc;

use super::{RunnerConfig, Setting};
use crate::project::Frontends;
use crate::project::files::{ConfigData, ConfigValue, FileCache};
use crate::syntax::{Source, Span};
use crate::util::paths::get_file_name;

impl Frontends {
    /// Returns `true` for test-specific settings such as `.env.test` and `settings/test.py`, and `false` for production
    /// settings, which tests may also use.
    pub fn is_test_settings_file(&self, path: &str) -> bool {
        let mut tokens = get_file_name(path).split(['.', '_', '-']);
        self.is_test_side_by_name(path)
            || tokens.any(|token| {
                matches!(token, "test" | "tests" | "testing" | "ci")
                    || self.iter().any(|it| it.get_conventions().test_settings_words.contains(&token))
            })
    }

    pub fn is_test_dotenv_file(&self, path: &str) -> bool {
        get_file_name(path).split('.').any(|part| part == "env") && self.is_test_settings_file(path)
    }
}

impl RunnerConfig {
    pub fn add_setting(&mut self, files: &FileCache, name: &str, value: &ConfigValue) {
        if !files.languages.is_infrastructure_setting(name) {
            self.settings.insert(name.to_owned(), Setting::from_value(value, value.to_string()));
        }
    }

    /// Adds the variable `name` to `global_settings`. It affects only the tests that import code which mentions `name`.
    pub fn add_global_variable(&mut self, files: &FileCache, name: &str, value: &ConfigValue) {
        if !files.languages.is_infrastructure_setting(name) {
            self.global_settings.push(Setting::from_global_variable(name, value));
        }
    }

    /// Calls `add_global_variable` for each variable of the dotenv file at `path`, if that file is specific to tests.
    pub fn load_dotenv_file(&mut self, files: &FileCache, path: &str) {
        if let Some(source) = (files.languages.is_test_dotenv_file(path) && files.is_file(path))
            .then(|| files.load_source(path))
            .flatten()
        {
            parse_dotenv(&source).iter().for_each(|(name, value)| self.add_global_variable(files, name, value));
        }
    }
}

pub fn parse_dotenv(source: &Arc<Source>) -> Vec<(String, ConfigValue)> {
    let (mut variables, mut offset) = (Vec::new(), 0);
    for line in source.text.split_inclusive('\n') {
        let span = Span { start: offset, end: offset + line.trim_end().len() as u32 };
        offset += line.len() as u32;
        let assignment = line.trim().trim_start_matches("export ").split_once('=');
        if let Some((name, text)) = assignment.filter(|(name, _)| !name.starts_with('#')) {
            let text = shlex::split(text).map_or_else(|| text.to_owned(), |tokens| tokens.join(" "));
            variables.push((name.trim().to_owned(), ConfigValue::new(source.clone(), span, ConfigData::String(text))));
        }
    }
    variables
}
