//! The roles, imports and runner configuration of JavaScript and TypeScript files.

use std::sync::Arc;

use super::{JavaScript, config_evaluator, imports, runner_config, scan, snapshots};
use crate::project::files::scan::has_computed_argument;
use crate::project::files::{ConfigValue, FileCache, has_test_infix, is_support_name};
use crate::project::runner_config::{ApplicableConfigs, RunnerConfig, ToolVariables};
use crate::project::snapshots::SnapshotFormat;
use crate::project::test_commands::CommandSupport;
use crate::project::{Conventions, Frontend, NameStyle, Project};
use crate::syntax::Syntax;
use crate::util::paths::{get_file_name, get_parent, get_stem};

const CONFIGURATION_PREFIXES: &[&str] = &["jest.config.", "vitest.config.", "playwright.config.", ".mocharc."];

static CONVENTIONS: Conventions = Conventions {
    display_name: "JavaScript or TypeScript",
    name_style: NameStyle::PathQualified,
    package_file: None,
    runner_hook_files: &[],
    dependency_directories: &["node_modules"],
    optional_test_directories: &["cypress", "playwright"],
    test_settings_words: &[],
    tool_variables: ToolVariables {
        runtime: "NODE_OPTIONS NODE_NO_WARNINGS NODE_V8_COVERAGE TS_NODE_PROJECT NODE_ENV=test",
        build: "NPM_* npm_* PNPM_* YARN_* COREPACK_* TURBO_* NX_* HUSKY",
    },
};

impl Frontend for JavaScript {
    fn get_conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn may_contain_tag(&self, text: &str) -> bool {
        scan::may_contain_tag(text)
    }

    fn scan_imports(&self, text: &str) -> Vec<String> {
        scan::scan_imports(text)
    }

    fn resolve_import(&self, project: &Project, directory: &str, specifier: &str) -> Option<String> {
        imports::resolve_import(project, directory, specifier)
    }

    fn get_snapshot_format(&self) -> Option<&'static dyn SnapshotFormat> {
        Some(&snapshots::JestSnapshots)
    }

    fn has_test_file_name(&self, name: &str) -> bool {
        has_test_infix(name)
    }

    fn has_support_file_name(&self, name: &str) -> bool {
        self.is_source_file(name)
            && (name.contains(".setup.")
                || matches!(get_stem(name), "setupTests" | "test")
                || is_support_name(get_stem(name))
                || CONFIGURATION_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
    }

    fn is_collected_by_default(&self, path: &str) -> bool {
        has_test_infix(get_file_name(path))
            || get_parent(path).split('/').any(|name| matches!(name, "test" | "__tests__"))
    }

    fn has_dynamic_import(&self, text: &str) -> bool {
        text.contains("import.meta.glob") || has_computed_argument(text, &["require(", "import("])
    }

    fn get_command_support(&self) -> &'static CommandSupport {
        &super::test_commands::COMMAND_SUPPORT
    }

    fn is_runner_config_file(&self, name: &str) -> bool {
        runner_config::is_config_file(name)
    }

    fn evaluate_config(&self, files: &FileCache, path: &str, import_depth: usize) -> Option<ConfigValue> {
        config_evaluator::eval_exports(files, path, import_depth)?.get("default").cloned()
    }

    fn load_runner_configs(
        &self,
        files: &FileCache,
        directory: &str,
        inherited: Option<ApplicableConfigs>,
    ) -> ApplicableConfigs {
        runner_config::load_applicable_configs(files, directory, inherited.unwrap_or_default())
    }

    fn select_runner_config(
        &self,
        files: &FileCache,
        configs: &[Arc<RunnerConfig>],
        test_path: &str,
    ) -> Arc<RunnerConfig> {
        runner_config::select_config(files, configs, test_path)
    }
}
