//! The roles of Go files, and the resolution of their imports.

use std::sync::Arc;

use super::packages::{TEST_SUFFIX, list_source_files, resolve_import};
use super::syntax::outline::parse_header;
use super::{Go, test_commands};
use crate::project::files::FileCache;
use crate::project::runner_config::{ApplicableConfigs, RunnerConfig, ToolVariables};
use crate::project::test_commands::CommandSupport;
use crate::project::{Conventions, Frontend, NameStyle, Project};
use crate::util::paths::{get_file_name, get_parent};

static CONVENTIONS: Conventions = Conventions {
    display_name: "Go",
    name_style: NameStyle::PathQualified,
    package_file: None,
    runner_hook_files: &[],
    dependency_directories: &[],
    optional_test_directories: &[],
    test_settings_words: &[],
    tool_variables: ToolVariables { runtime: "", build: "GOPROXY GOTOOLCHAIN" },
};

impl Frontend for Go {
    fn get_conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn has_test_file_name(&self, name: &str) -> bool {
        name.ends_with(TEST_SUFFIX)
    }

    fn has_support_file_name(&self, _name: &str) -> bool {
        false
    }

    fn is_collected_by_default(&self, path: &str) -> bool {
        path.ends_with(TEST_SUFFIX)
    }

    /// Helpers that several packages share cannot be in a `_test.go` file, so they are in one such as `billingtest/a.go`.
    fn has_inline_tests(&self, files: &FileCache, path: &str) -> bool {
        let imports_testing = |text: &str| parse_header(text).imports.iter().any(|import| import.path == "testing");
        [get_file_name(get_parent(path)), get_file_name(path)].iter().any(|name| name.contains("test"))
            && files.load_source(path).is_some_and(|source| imports_testing(&source.text))
    }

    fn scan_imports(&self, text: &str) -> Vec<String> {
        parse_header(text).imports.into_iter().map(|import| import.path.into()).collect()
    }

    fn has_dynamic_import(&self, _text: &str) -> bool {
        false
    }

    fn resolve_import(&self, project: &Project, directory: &str, specifier: &str) -> Option<String> {
        resolve_import(project, directory, specifier)
    }

    fn list_package_files(&self, project: &Project, path: &str) -> Vec<String> {
        let mut paths = list_source_files(project, if project.is_directory(path) { path } else { get_parent(path) });
        paths.retain(|path| !path.ends_with(TEST_SUFFIX));
        paths
    }

    fn is_runner_config_file(&self, _name: &str) -> bool {
        false
    }

    fn load_runner_configs(&self, _: &FileCache, _: &str, inherited: Option<ApplicableConfigs>) -> ApplicableConfigs {
        inherited.unwrap_or_default()
    }

    fn select_runner_config(&self, _: &FileCache, _: &[Arc<RunnerConfig>], _: &str) -> Arc<RunnerConfig> {
        Arc::default()
    }

    fn get_command_support(&self) -> &'static CommandSupport {
        &test_commands::COMMAND_SUPPORT
    }

    fn get_snapshot_format(&self) -> Option<&'static dyn crate::project::snapshots::SnapshotFormat> {
        None
    }
}
