//! Resolves a JavaScript or TypeScript import to a file, as Node, `tsc` and the test runners do.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::JavaScript;
use super::node_paths::match_wildcard;
use super::packages::find_test_package;
use super::runner_config::JavaScriptOptions;
use crate::project::Project;
use crate::project::files::{ConfigData, ConfigValue};
use crate::util::memo::Memo;
use crate::util::paths::{get_parent, iter_ancestors, join_child, join_normalized};

/// Fallback for a monorepo that lists its packages in a file that is not read, as Lerna, Rush and Nx do.
const DEFAULT_WORKSPACE_PATTERNS: [&str; 2] = ["packages/*", "libs/*"];
/// Maximum number of files in the `extends` chain of a `tsconfig.json`, which may be cyclic.
const MAX_EXTENDS: usize = 32;

/// The import resolution options of a directory's `tsconfig.json`, with paths relative to the repository root.
#[derive(Debug, Default)]
struct Tsconfig {
    base_url: Option<String>,
    paths: Vec<(String, Vec<String>)>,
}

/// Maps each package name to its directory.
type WorkspacePackages = FxHashMap<String, String>;

/// The resolution settings of each directory.
#[derive(Default)]
struct ImportCache {
    tsconfigs: Memo<Arc<Tsconfig>>,
    workspaces: Memo<Arc<WorkspacePackages>>,
}

/// Returns the path of the repository file that `specifier` refers to when imported from `directory`.
pub fn resolve_import(project: &Project, directory: &str, specifier: &str) -> Option<String> {
    let specifier = specifier.split('?').next()?;
    if specifier.starts_with("node:") {
        return None;
    }
    let is_relative = matches!(specifier.split('/').next(), Some("." | ".."));
    resolve_runner_alias(project, directory, specifier).or_else(|| {
        if is_relative {
            let path = join_normalized(directory, specifier)?;
            let is_directory = specifier.ends_with(['/', '.']);
            let resolved =
                if is_directory { project.resolve_directory_entry(&path) } else { project.resolve_node_path(&path) };
            return resolved.or_else(|| project.resolve_build_source(&path));
        }
        resolve_via_tsconfig(project, directory, specifier)
            .or_else(|| resolve_via_packages(project, directory, specifier))
    })
}

impl Project {
    /// Serializes the import resolution settings in `directory`. Equal strings imply equal resolution rules.
    pub fn serialize_import_config(&self, directory: &str) -> String {
        let manifest = self.load_config(&join_child(directory, "package.json"));
        let keys = ["name", "imports", "exports", "main", "workspaces"];
        let parts = keys.map(|key| manifest.as_ref().and_then(|it| it.get(key)).map(ConfigValue::to_string));
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        format!("{:?} {parts:?}", load_tsconfig(self, directory))
    }
}

fn resolve_runner_alias(project: &Project, directory: &str, specifier: &str) -> Option<String> {
    project
        .runner_configs
        .get_for_directory(&JavaScript, directory)
        .iter()
        .flat_map(|runner_config| &JavaScriptOptions::from_config(runner_config).aliases)
        .find_map(|alias| {
            let mut path = String::new();
            alias.pattern.captures(specifier)?.expand(&alias.target, &mut path);
            project.resolve_node_path(&join_normalized("", &path)?)
        })
}

fn resolve_via_tsconfig(project: &Project, directory: &str, specifier: &str) -> Option<String> {
    iter_ancestors(directory).find_map(|directory| {
        let tsconfig = load_tsconfig(project, directory);
        let mapped_paths =
            find_best_match(&tsconfig.paths, specifier).into_iter().flat_map(|(targets, wildcard_match)| {
                targets.iter().filter_map(move |target| join_normalized("", &target.replace('*', wildcard_match)))
            });
        let base_url_path = tsconfig.base_url.as_ref().and_then(|base| join_normalized(base, specifier));
        mapped_paths.chain(base_url_path).find_map(|path| project.resolve_node_path(&path))
    })
}

/// Merges every `tsconfig*.json` in `directory`, since tests often have their own.
fn load_tsconfig(project: &Project, directory: &str) -> Arc<Tsconfig> {
    project.extensions.get_or_default::<ImportCache>().tsconfigs.get_or_compute(directory, || {
        let mut merged = Tsconfig::default();
        let is_tsconfig =
            |name: &str| name == "jsconfig.json" || name.starts_with("tsconfig") && name.ends_with(".json");
        for entry in project.list_directory(directory).iter().filter(|entry| is_tsconfig(&entry.name)) {
            let chain = load_extends_chain(project, entry.join_to_directory(directory));
            let get_option = |key| chain.iter().find_map(|file| file.get("compilerOptions")?.get(key));
            let base_url =
                get_option("baseUrl").and_then(|url| join_normalized(get_parent(&url.source.path), url.as_str()?));
            for (pattern, targets) in get_option("paths").map(ConfigValue::as_entries).unwrap_or_default() {
                let base = base_url.as_deref().unwrap_or(get_parent(&targets.source.path));
                merged
                    .paths
                    .push((pattern.clone(), targets.iter_strings().map(|target| join_child(base, target)).collect()));
            }
            merged.base_url = merged.base_url.or(base_url);
        }
        Arc::new(merged)
    })
}

/// Returns the `tsconfig.json` at `path` and the files that it extends, highest precedence first.
fn load_extends_chain(project: &Project, path: String) -> Vec<Arc<ConfigValue>> {
    let (mut chain, mut pending) = (Vec::new(), vec![path]);
    while let Some(path) = pending.pop().filter(|_| chain.len() < MAX_EXTENDS) {
        let Some(file) = project.load_config(&path) else { continue };
        pending.extend(file.get("extends").into_iter().flat_map(ConfigValue::iter_strings).filter_map(|name| {
            let relative = join_normalized(get_parent(&path), name).and_then(|path| project.resolve_extension(&path));
            relative.or_else(|| resolve_via_packages(project, get_parent(&path), name))
        }));
        chain.push(file);
    }
    chain
}

fn resolve_via_packages(project: &Project, directory: &str, specifier: &str) -> Option<String> {
    let manifests = || {
        iter_ancestors(directory)
            .filter_map(|directory| Some((directory, project.load_config(&join_child(directory, "package.json"))?)))
    };
    if specifier.starts_with('#') {
        return manifests().find_map(|(directory, manifest)| {
            resolve_package_map(project, directory, manifest.get("imports")?, specifier)
        });
    }
    let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@'))).map(|(offset, _)| offset);
    let (name, subpath) = specifier.split_at(end.unwrap_or(specifier.len()));
    if find_test_package(name).is_some_and(|package| package.is_always_external) {
        return None;
    }
    let package = iter_ancestors(directory)
        .find_map(|directory| load_workspace_packages(project, directory).get(name).cloned())?;
    let manifest = project.load_config(&join_child(&package, "package.json"))?;
    let exported = manifest.get("exports").and_then(|exports| {
        let by_subpath = resolve_package_map(project, &package, exports, &format!(".{subpath}"));
        by_subpath.or_else(|| subpath.is_empty().then(|| resolve_package_target(project, &package, exports, ""))?)
    });
    // A package's exports are often build output, which is not in the repository.
    exported.or_else(|| {
        ["", "src"].iter().find_map(|package_directory| {
            project.resolve_node_path(&join_normalized(&join_child(&package, package_directory), subpath)?)
        })
    })
}

/// Returns the package in `directory` and its workspace members.
fn load_workspace_packages(project: &Project, directory: &str) -> Arc<WorkspacePackages> {
    project.extensions.get_or_default::<ImportCache>().workspaces.get_or_compute(directory, || {
        let [manifest, pnpm] =
            ["package.json", "pnpm-workspace.yaml"].map(|name| project.load_config(&join_child(directory, name)));
        let lists = manifest.as_ref().and_then(|it| it.get("workspaces")).into_iter().chain(pnpm.as_deref());
        let mut patterns: Vec<_> = lists.flat_map(|list| list.get("packages").unwrap_or(list).iter_strings()).collect();
        if patterns.is_empty() && directory.is_empty() {
            patterns.extend(DEFAULT_WORKSPACE_PATTERNS);
        }
        let directories =
            patterns.into_iter().flat_map(|pattern| project.find_matching_directories(directory, pattern));
        let packages = directories.chain([directory.to_owned()]).filter_map(|package_directory| {
            Some((
                project.load_config(&join_child(&package_directory, "package.json"))?.get("name")?.as_str()?.to_owned(),
                package_directory,
            ))
        });
        Arc::new(packages.collect())
    })
}

/// Resolves `key` in `table`, the `imports` or `exports` of the package in `directory`.
fn resolve_package_map(project: &Project, directory: &str, table: &ConfigValue, key: &str) -> Option<String> {
    let (targets, wildcard_match) = find_best_match(table.as_entries(), key)?;
    resolve_package_target(project, directory, targets, wildcard_match)
}

fn resolve_package_target(
    project: &Project,
    directory: &str,
    targets: &ConfigValue,
    wildcard_match: &str,
) -> Option<String> {
    match &targets.data {
        ConfigData::String(path) => {
            project.resolve_extension(&join_normalized(directory, &path.replace('*', wildcard_match))?)
        }
        ConfigData::List(items) => {
            items.iter().find_map(|item| resolve_package_target(project, directory, item, wildcard_match))
        }
        ConfigData::Table(conditions) => conditions
            .iter()
            .filter(|(name, _)| name != "types")
            .find_map(|(_, it)| resolve_package_target(project, directory, it, wildcard_match)),
        _ => None,
    }
}

/// Returns the value of the most specific pattern in `table` that matches `text`, and the substring its `*` matches.
fn find_best_match<'a, T>(table: &'a [(String, T)], text: &'a str) -> Option<(&'a T, &'a str)> {
    table
        .iter()
        .filter_map(|(pattern, value)| Some((value, match_wildcard(pattern, text)?)))
        .min_by_key(|(_, wildcard_match)| wildcard_match.len())
}
