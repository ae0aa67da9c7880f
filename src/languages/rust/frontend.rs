//! The roles of Rust files. Imports are resolved through the module tree instead of by the engine.

use std::sync::Arc;

use super::crates::manifest::MANIFEST_NAME;
use super::{Rust, test_commands};
use crate::project::files::FileCache;
use crate::project::runner_config::{ApplicableConfigs, RunnerConfig, ToolVariables};
use crate::project::snapshots::SnapshotFormat;
use crate::project::test_commands::CommandSupport;
use crate::project::{Conventions, Frontend, NameStyle, Project};
use crate::util::paths::{get_file_name, get_parent, join_child};
use crate::util::text::is_word_character;

static CONVENTIONS: Conventions = Conventions {
    display_name: "Rust",
    name_style: NameStyle::PathQualified,
    package_file: None,
    runner_hook_files: &[],
    dependency_directories: &[],
    optional_test_directories: &[],
    test_settings_words: &[],
    tool_variables: ToolVariables { runtime: "", build: "CARGO_* RUSTUP_* RUST_BACKTRACE RUST_LOG SCCACHE_*" },
};

/// Returns `true` if `text` may have a test attribute, a `cfg(test)` or an invocation of a macro that generates tests.
fn may_contain_test_code(text: &str) -> bool {
    memchr::memmem::find_iter(text.as_bytes(), "test").any(|offset| {
        let (before, after) =
            (text[..offset].trim_end_matches(is_word_character), text[offset..].trim_start_matches(is_word_character));
        after.starts_with([']', '!'])
            || (before.trim_end().ends_with(['(', ',', '[', ':']) && after.trim_start().starts_with([')', ',', '(']))
    })
}

/// Returns `true` if the parent module declares the file at `path` with `#[cfg(test)] mod name;`.
fn is_declared_for_tests(files: &FileCache, path: &str) -> bool {
    let module_path = path.strip_suffix("/mod.rs").or(path.strip_suffix(".rs")).unwrap_or(path);
    let (directory, declaration) = (get_parent(module_path), format!("mod {}", get_file_name(module_path)));
    let has_declaration = |text: &str| {
        let mut headers = text.split("cfg(test)]").skip(1).filter_map(|rest| rest.split([';', '{']).next());
        headers.any(|header| header.ends_with(&declaration))
    };
    let sibling_paths = ["lib.rs", "main.rs", "mod.rs"].map(|name| join_child(directory, name));
    let parent_paths = sibling_paths.into_iter().chain([format!("{directory}.rs")]);
    let mut sources = parent_paths.filter(|it| files.is_file(it)).filter_map(|it| files.load_source(&it));
    sources.any(|source| has_declaration(&source.text))
}

impl Frontend for Rust {
    fn get_conventions(&self) -> &'static Conventions {
        &CONVENTIONS
    }

    fn has_test_file_name(&self, name: &str) -> bool {
        name == "tests.rs" || name.ends_with("_tests.rs")
    }

    fn has_support_file_name(&self, name: &str) -> bool {
        name.strip_suffix(".rs").is_some_and(crate::project::files::is_support_name)
    }

    fn is_collected_by_default(&self, path: &str) -> bool {
        self.has_test_file_name(get_file_name(path)) || path.split('/').any(|directory| directory == "tests")
    }

    fn has_inline_tests(&self, files: &FileCache, path: &str) -> bool {
        files.load_source(path).is_some_and(|it| may_contain_test_code(&it.text) || is_declared_for_tests(files, path))
    }

    fn scan_imports(&self, _text: &str) -> Vec<String> {
        Vec::new()
    }

    fn has_dynamic_import(&self, _text: &str) -> bool {
        false
    }

    fn resolve_import(&self, _project: &Project, _directory: &str, _specifier: &str) -> Option<String> {
        None
    }

    fn is_runner_config_file(&self, name: &str) -> bool {
        name == MANIFEST_NAME
    }

    fn load_runner_configs(
        &self,
        files: &FileCache,
        directory: &str,
        inherited: Option<ApplicableConfigs>,
    ) -> ApplicableConfigs {
        let (mut config, inherited) = (RunnerConfig::default(), inherited.unwrap_or_default());
        config.unmodelled_options = test_commands::list_unmodelled_options(files, directory);
        if config.unmodelled_options.is_empty() {
            return inherited;
        }
        config.unmodelled_options.extend(inherited.iter().flat_map(|outer| outer.unmodelled_options.iter().cloned()));
        [Arc::new(config)].into()
    }

    fn get_command_support(&self) -> &'static CommandSupport {
        &test_commands::COMMAND_SUPPORT
    }

    fn select_runner_config(&self, _: &FileCache, configs: &[Arc<RunnerConfig>], _: &str) -> Arc<RunnerConfig> {
        configs.first().cloned().unwrap_or_default()
    }

    /// The name of an insta snapshot depends on the module tree, so the framework binds snapshots itself.
    fn get_snapshot_format(&self) -> Option<&'static dyn SnapshotFormat> {
        None
    }
}
