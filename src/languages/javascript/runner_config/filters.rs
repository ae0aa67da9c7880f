//! Applies the options that select tests by title, tag or project.

use regex_lite::escape;

use super::Tool;
use super::options::RunnerOptions;
use crate::project::files::{ConfigData, ConfigValue};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::filter::FilterKind;
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::runner_config::pattern::{Patterns, fnmatch_to_regex};

/// The keys of a Vitest tag definition that neither skip the tests with that tag nor alter their outcome.
const HARMLESS_TAG_KEYS: [&str; 8] =
    ["name", "description", "timeout", "retry", "repeats", "priority", "concurrent", "meta"];

impl RunnerOptions<'_> {
    pub fn apply_title_filters(&self, runner_config: &mut RunnerConfig) {
        let is_mocha = self.tool == Tool::Mocha;
        let is_inverted = is_mocha && self.get_all(&["invert", "i"]).iter().any(|option| option.is_enabled());
        let patterns: &[&str] = match self.tool {
            Tool::Jest | Tool::Vitest => &["testNamePattern", "t"],
            Tool::Ava => &["match", "m"],
            _ => &["grep", "g", "test-name-pattern", "t", "filter"],
        };
        let fixed_string_keys: &[&str] = if is_mocha { &["fgrep", "f"] } else { &[] };
        for (keys, keeps_matches) in [
            (patterns, !is_inverted),
            (fixed_string_keys, !is_inverted),
            (&["grepInvert", "grep-invert", "G", "test-skip-pattern"], false),
        ] {
            let items = self.get_all(keys);
            let pattern = |item: &&ConfigValue| match &item.data {
                ConfigData::String(text) if keys == fixed_string_keys => Some(escape(text)),
                ConfigData::String(text) => Some(self.convert_title_pattern(text)),
                ConfigData::Regex(pattern) => Some(pattern.clone()),
                _ => None,
            };
            if let (Some(patterns), Some(first_option)) =
                (items.iter().map(pattern).collect::<Option<Vec<_>>>(), items.first())
            {
                runner_config.add_title_filter(&patterns, keeps_matches, first_option);
            }
        }
    }

    fn convert_title_pattern(&self, text: &str) -> String {
        let literal = text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/'));
        match (self.tool, literal.filter(|(_, flags)| flags.chars().all(|it| "gimsuy".contains(it)))) {
            (Tool::Ava, _) => {
                let glob = text.trim_start_matches('!');
                format!("{}(?i)^{}$", &text[..text.len() - glob.len()], escape(glob).replace(r"\*", ".*"))
            }
            (Tool::Vitest | Tool::Bun, _) => text.to_owned(),
            (Tool::Jest, _) | (Tool::Playwright, None) => format!("(?i){text}"),
            (_, Some((pattern, flags))) => [if flags.contains('i') { "(?i)" } else { "" }, pattern].concat(),
            (Tool::Deno, None) => escape(text),
            _ => text.to_owned(),
        }
    }

    pub(super) fn apply_tag_filters(&self, runner_config: &mut RunnerConfig) {
        for option in self.get_all(&["tagsFilter", "experimental-test-tag-filter", "test-tag-filter"]) {
            let expression = option.to_string().replace("&&", " and ").replace("||", " or ").replace('!', " not ");
            runner_config.add_filter(FilterKind::from_marker_expression(&expression), option);
        }
        for definition in self.get_all(&["tags"]) {
            let is_disabling = |(key, value): &&(String, ConfigValue)| {
                !HARMLESS_TAG_KEYS.contains(&key.as_str()) && !matches!(value.data, ConfigData::Bool(false))
            };
            if let Some((name, (_, option))) =
                definition.get("name").zip(definition.as_entries().iter().find(is_disabling))
            {
                runner_config.add_filter(FilterKind::from_marker_expression(&format!("not {name}")), option);
            }
        }
    }

    pub(super) fn apply_project_filters(&self, runner_config: &mut RunnerConfig) {
        let name = self.get("name").or(self.get("displayName"));
        let name = name.and_then(|it| it.get("label").or(it.get("name")).unwrap_or(it).as_str());
        for (flags, prefix) in [(&["--project", "-p", "--selectProjects"][..], ""), (&["--ignoreProjects"], "!")] {
            let options = self.command.get_flag_values(flags);
            let Some(first_option) = options.first() else { continue };
            let globs = options.iter().map(|it| format!("{prefix}{it}"));
            let to_pattern = |glob: String| {
                let name = glob.trim_start_matches('!');
                format!("{}(?i)^{}$", &glob[..glob.len() - name.len()], fnmatch_to_regex(name, "."))
            };
            match name {
                Some(name) if Patterns::new(globs.clone().map(to_pattern)).matches(name) => {}
                Some(_) => runner_config.add_include_rule(Patterns::new(["!"]), Some(first_option)),
                None => {
                    let options = globs.map(|glob| UnmodelledOption::new(first_option, format!("--project {glob}")));
                    runner_config.unmodelled_options.extend(options);
                }
            }
        }
    }
}
