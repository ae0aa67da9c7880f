//! Reads the options that select test files.

use regex_lite::escape;

use super::Tool;
use super::options::RunnerOptions;
use crate::project::files::{ConfigData, ConfigValue};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::runner_config::pattern::{Patterns, glob_to_regex, path_prefix_to_regex, resolve_config_path};

const DRY_RUN_FLAGS: &[&str] = &[
    "--listTests",
    "--showConfig",
    "--dry-run",
    "--list",
    "--version",
    "--help",
    "-v",
    "-V",
    "-h",
    "--collectTests",
    "--clearCache",
    "--listTags",
    "--mergeReports",
    "--standalone",
    "--no-run",
];

pub fn get_default_file_pattern(tool: Tool) -> &'static str {
    match tool {
        Tool::Jest => r"/__tests__/|[/.](test|spec)\.[cm]?[jt]sx?$",
        Tool::Vitest | Tool::Playwright => r"\.(test|spec)\.[cm]?[jt]sx?$",
        _ => r"/(__tests__|test)/|/test-[^/]*$|[-_./](test|spec)\.[cm]?[jt]sx?$",
    }
}

impl RunnerOptions<'_> {
    fn is_recursive(&self) -> bool {
        self.get_all(&["recursive"]).iter().any(|it| it.is_enabled())
    }

    /// Returns the regular expression for `item`, one value of the file selection option `key`.
    fn build_file_pattern(&self, key: &str, item: &ConfigValue) -> Option<String> {
        let text = match &item.data {
            ConfigData::Regex(regex) => return Some(regex.clone()),
            ConfigData::String(text) => text,
            _ => return None,
        };
        Some(match key {
            "testRegex" | "testPathIgnorePatterns" | "modulePathIgnorePatterns" => {
                let root = if self.root.is_empty() { "^".into() } else { format!("^/{}", escape(&self.root)) };
                text.replace("<rootDir>", &root)
            }
            _ if self.tool == Tool::Playwright => glob_to_regex("", &format!("**/{}", text.trim_start_matches("./"))),
            "testMatch" if text.starts_with("**") => glob_to_regex("", text),
            "include" | "includeSource" | "exclude" if self.tool == Tool::Vitest => glob_to_regex(
                &resolve_config_path(&self.root, self.get("dir").and_then(ConfigValue::as_str).unwrap_or_default()),
                text,
            ),
            "spec"
                if self.tool == Tool::Mocha
                    && self.files.is_directory(&resolve_config_path(&self.root, text))
                    && !self.is_recursive() =>
            {
                path_prefix_to_regex(&resolve_config_path(&self.root, text)).replace("(/|$)", "/[^/]*$")
            }
            _ => glob_to_regex(&self.root, text),
        })
    }

    pub(super) fn apply_include_patterns(&self, runner_config: &mut RunnerConfig) {
        let directories = self.get_all(&["roots", "testDir", "dir"]);
        let roots: Option<Vec<_>> = directories
            .iter()
            .map(|it| Some(path_prefix_to_regex(&resolve_config_path(&self.root, it.as_str()?))))
            .collect();
        let roots = roots.filter(|roots| !roots.is_empty()).unwrap_or_else(|| vec![path_prefix_to_regex(&self.root)]);
        runner_config.add_include_rule(Patterns::new(roots), directories.first().copied());

        // Jest ignores a test file of any other extension. It requires `js`, so a list without it is only partly known.
        if let Some(extensions) = self.get("moduleFileExtensions")
            && extensions.hash_opaque_parts() == 0
            && extensions.iter_strings().any(|it| it == "js")
        {
            let patterns = extensions.iter_strings().map(|it| format!(r"\.{}$", escape(it)));
            runner_config.add_include_rule(Patterns::new(patterns), Some(extensions));
        }

        let keys = ["testMatch", "testRegex", "include", "spec", "files"];
        let mut items: Vec<_> =
            keys.iter().flat_map(|&key| self.get_all(&[key]).into_iter().map(move |it| (key, it))).collect();
        if matches!(self.tool, Tool::Mocha | Tool::Node | Tool::Deno | Tool::Ava) {
            items.extend(self.command.paths.iter().map(|path| ("spec", path)));
        } else if let Some(first_option) = self.command.paths.first() {
            let pattern = |text: &str| match self.tool {
                Tool::Vitest | Tool::Bun if !text.contains('*') => {
                    format!("(?i){}", escape(text.trim_start_matches("./")))
                }
                _ if text.contains("*.") || text.contains("**") => glob_to_regex(self.working_directory, text),
                _ => format!("(?i){}", text.trim_start_matches("./")),
            };
            runner_config.add_include_rule(
                Patterns::new(self.command.paths.iter().filter_map(ConfigValue::as_str).map(pattern)),
                Some(first_option),
            );
        }
        let filters = self.get_all(&["testPathPattern", "testPathPatterns"]);
        if let Some(first_option) = filters.first() {
            runner_config
                .add_include_rule(Patterns::new(filters.iter().filter_map(|it| it.as_str())), Some(first_option));
        }

        let get_default_pattern = || get_default_file_pattern(self.tool).to_owned();
        let mut patterns: Vec<_> = items
            .iter()
            .map(|(key, it)| self.build_file_pattern(key, it).unwrap_or_else(get_default_pattern))
            .collect();
        if items.is_empty() {
            patterns = vec![get_default_pattern()];
            if self.tool == Tool::Mocha && !self.is_recursive() {
                patterns.push(format!("!{}", glob_to_regex(&self.root, "test/*/*")));
            }
        }
        patterns.extend(
            self.get_all(&["includeSource"]).into_iter().filter_map(|it| self.build_file_pattern("includeSource", it)),
        );
        runner_config.has_custom_file_patterns = !items.is_empty() || !directories.is_empty();
        runner_config.add_include_rule(Patterns::new(patterns), items.first().map(|(_, item)| *item));
    }

    pub(super) fn apply_ignore_patterns(&self, runner_config: &mut RunnerConfig) {
        for key in [
            "testPathIgnorePatterns",
            "modulePathIgnorePatterns",
            "exclude",
            "ignore",
            "testIgnore",
            "pathIgnorePatterns",
            "path-ignore-patterns",
        ] {
            for item in self.get_all(&[key]) {
                // The files of a conditional pattern, as in `isFast ? ["e2e"] : []`, may still run.
                if item.opaque_hash != 0 && !matches!(item.data, ConfigData::Unknown) {
                    runner_config.unmodelled_options.push(UnmodelledOption::new(item, format!("{key}: {item}")));
                    continue;
                }
                // On its own, a negated pattern would exclude every other file.
                runner_config.add_exclude_rule(
                    Patterns::new(self.build_file_pattern(key, item).filter(|it| !it.starts_with('!'))),
                    item,
                );
            }
        }
        if let Some(option) =
            self.command.get_last_flag_value(DRY_RUN_FLAGS).or(self.get("dryRun").filter(|it| it.is_enabled()))
        {
            runner_config.add_exclude_rule(Patterns::new([""]), option);
        }
    }
}
