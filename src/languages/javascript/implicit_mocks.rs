//! Finds the mocks that apply to a test implicitly, through the imports of production code.
//!
//! This requires reading production code, so it is done only for the mocks that a change edits. The others are
//! identical on base and head.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use super::JavaScript;
use super::runner_config::{JavaScriptOptions, is_config_file};
use super::tool::Tool;
use crate::project::Project;
use crate::project::files::{FileCache, Memo};
use crate::project::runner_config::RunnerConfig;
use crate::util::paths::{get_file_name, get_parent, iter_ancestors, join_child, join_normalized};

/// The mocks that a change edits, and the specifiers that each file loads.
#[derive(Default)]
pub struct ImplicitMocks {
    edited_paths: OnceLock<Vec<String>>,
    /// Whether the change edits a rule by which imports are resolved, so that it may redirect one.
    has_edited_resolution: OnceLock<bool>,
    specifiers: Memo<Arc<[String]>>,
}

impl ImplicitMocks {
    /// Stores in both `projects` those of `changed_paths` that may be implicit mocks.
    pub fn set_edited_paths(projects: [&Project; 2], changed_paths: &[String]) {
        let may_be_mock = |path: &&String| projects.iter().any(|project| may_be_implicit_mock(project, path));
        let has_edited_resolution = has_edited_resolution(projects);
        for project in projects {
            let state = project.extensions.get_or_default::<Self>();
            state.edited_paths.get_or_init(|| changed_paths.iter().filter(may_be_mock).cloned().collect());
            state.has_edited_resolution.get_or_init(|| has_edited_resolution);
        }
    }

    /// Returns the edited mock files that replace modules loaded by `test_path`, keyed by import specifier.
    pub fn find_edited_mocks(
        project: &Project,
        runner_config: &RunnerConfig,
        test_path: &str,
    ) -> BTreeMap<String, String> {
        let state = project.extensions.get_or_default::<Self>();
        let (Self { edited_paths, has_edited_resolution, specifiers }, mut mocks) = (&*state, BTreeMap::new());
        let has_edited_resolution = has_edited_resolution.get() == Some(&true);
        let Some(edited_paths) = edited_paths.get().filter(|paths| has_edited_resolution || !paths.is_empty()) else {
            return mocks;
        };
        let (mut visited, mut pending) = (FxHashSet::default(), vec![test_path.to_owned()]);
        while let Some(path) = pending.pop() {
            let scan_imports =
                || project.languages.scan_imports(&path, &project.read_text(&path).unwrap_or_default()).into();
            for specifier in specifiers.get_or_compute(&path, scan_imports).iter() {
                let target = project.resolve_import(&path, specifier);
                match find_implicit_mock(runner_config, project, &path, specifier, target.as_ref()) {
                    Some(file) => mocks.extend(edited_paths.contains(&file).then(|| (specifier.clone(), file))),
                    None if has_edited_resolution
                        && target.as_ref().is_some_and(|it| is_redirected_import(project, &path, specifier, it)) =>
                    {
                        mocks.extend(target.map(|file| (specifier.clone(), file)));
                    }
                    None => {
                        let source_path = target.filter(|it| project.languages.is_source_file(it));
                        pending.extend(source_path.filter(|it| visited.insert(it.clone())));
                    }
                }
            }
        }
        mocks
    }
}

/// Returns `true` if an edited configuration file has other aliases or import settings in each of the `projects`.
fn has_edited_resolution([base, head]: [&Project; 2]) -> bool {
    let serialize_rules = |project: &Project, directory: &str| {
        let configs = project.runner_configs.get_for_directory(&JavaScript, directory);
        let aliases = Vec::from_iter(configs.iter().flat_map(|it| &JavaScriptOptions::from_config(it).aliases));
        format!("{aliases:?} {}", project.serialize_import_config(directory))
    };
    let mut config_paths = head.edited_paths.iter().filter(|path| is_config_file(get_file_name(path)));
    config_paths.any(|path| serialize_rules(base, get_parent(path)) != serialize_rules(head, get_parent(path)))
}

/// Returns `true` if `target`, to which `specifier` resolves in the production file `importer_path`, replaces a module:
/// it is not the source file at a relative `specifier`, or it is test code. Assets, such as stylesheets, do not count.
fn is_redirected_import(project: &Project, importer_path: &str, specifier: &str, target: &str) -> bool {
    let languages = &project.languages;
    let replaces_module = if specifier.starts_with('.') {
        let named_path = join_normalized(get_parent(importer_path), specifier);
        let named_file = named_path.and_then(|path| project.resolve_node_path(&path));
        named_file.is_some_and(|file| file != target && languages.is_source_file(&file))
    } else {
        languages.is_test_side_by_name(target)
            && (!get_file_name(specifier).contains('.') || languages.is_source_file(specifier))
    };
    replaces_module && languages.is_source_file(target) && !project.is_test_side(importer_path)
}

/// Jest mocks Node's built-in modules only if a test requests it explicitly.
const NODE_BUILTIN_MODULES: &[&str] =
    &["fs", "fs/promises", "path", "os", "child_process", "crypto", "http", "https", "net"];

/// Returns the test-side file that implicitly replaces `specifier`, which resolves to `target`, when the production
/// file `importer_path` imports it.
fn find_implicit_mock(
    runner_config: &RunnerConfig,
    files: &FileCache,
    importer_path: &str,
    specifier: &str,
    target: Option<&String>,
) -> Option<String> {
    match target {
        Some(path) if JavaScriptOptions::from_config(runner_config).stubs.contains(path) => Some(path.clone()),
        Some(_) if specifier.starts_with('.') => None,
        _ if runner_config.runner != Tool::Jest.get_name() || NODE_BUILTIN_MODULES.contains(&specifier) => None,
        // Jest looks a mock up by `specifier`, even if that names a package of the repository.
        _ => iter_ancestors(get_parent(importer_path))
            .find_map(|directory| files.resolve_node_path(&join_child(directory, &format!("__mocks__/{specifier}")))),
    }
}

/// Returns `true` if `path` may replace a module in tests that do not mock it explicitly.
pub fn may_be_implicit_mock(project: &Project, path: &str) -> bool {
    path.split('/').any(|component| component == "__mocks__")
        || project.runner_configs.any_config_matches(path, |config| {
            JavaScriptOptions::from_config(config).stubs.iter().any(|file| file == path)
        })
}
