//! Loads the configuration that a command names, and the projects that it declares.

use super::options::{RunnerOptions, load_by_prefix};
use super::{JavaScriptOptions, Tool, get_config_path};
use crate::languages::javascript::option_tables::NODE_FLAGS;
use crate::project::files::{ConfigData, ConfigValue, FileCache};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::command::CommandLine;
use crate::project::runner_config::options::UnmodelledOption;
use crate::project::runner_config::pattern::{Patterns, glob_to_regex, resolve_config_path};
use crate::util::paths::{get_parent, join_child};

/// The file name prefixes of each tool's configuration, in order of precedence, and the key of its section.
const CONFIG_FILES: [(Tool, &str, Option<&str>); 12] = [
    (Tool::Vitest, "vitest.config.", None),
    (Tool::Vitest, "vite.config.", None),
    (Tool::Vitest, "vitest.workspace.", None),
    (Tool::Jest, "jest.config.", None),
    (Tool::Jest, "package.json", Some("jest")),
    (Tool::Mocha, ".mocharc.", None),
    (Tool::Mocha, "package.json", Some("mocha")),
    (Tool::Playwright, "playwright.config.", None),
    (Tool::Bun, "bunfig.toml", Some("test")),
    (Tool::Deno, "deno.json", None),
    (Tool::Ava, "ava.config.", None),
    (Tool::Ava, "package.json", Some("ava")),
];
const MAX_PROJECT_DEPTH: usize = 3;

/// Returns the configuration that `tool` finds by itself in `directory`.
pub fn load_default_config(files: &FileCache, directory: &str, tool: Tool) -> Option<ConfigValue> {
    CONFIG_FILES.iter().filter(|(owner, ..)| *owner == tool).find_map(|(_, prefix, key)| {
        let file = load_by_prefix(files, directory, prefix)?;
        key.map_or(Some(&file), |key| file.get(key)).cloned()
    })
}

/// Returns a configuration for each project that `command`, a command line of `tool`, runs in `directory`.
pub fn load_projects(files: &FileCache, directory: &str, tool: Tool, command: &CommandLine) -> Vec<RunnerConfig> {
    let config_path = get_config_path(command).map(|path| resolve_config_path(directory, path));
    let config = match &config_path {
        Some(path) => files.load_config(path).as_deref().cloned(),
        None => load_default_config(files, directory, tool),
    };
    let is_rooted_at_file = matches!(tool, Tool::Jest | Tool::Playwright | Tool::Deno);
    let root = config_path.as_deref().filter(|_| is_rooted_at_file).map_or(directory, get_parent).to_owned();
    let options = RunnerOptions { files, tool, command, working_directory: directory, root, config };
    let extensions =
        [options.list_altering_observers(), options.list_babel_plugins(), options.list_shadowing_extensions()].concat();
    let mut configs = match tool {
        Tool::Node => vec![load_node_config(options)],
        Tool::Deno => vec![
            RunnerOptions { config: options.config.as_ref().map(merge_deno_sections), ..options }.into_runner_config(),
        ],
        Tool::Vitest => expand_projects(options, load_by_prefix(files, directory, "vitest.workspace."), 0),
        _ => expand_projects(options, None, 0),
    };
    configs.iter_mut().for_each(|config| config.unmodelled_options.extend(extensions.iter().cloned()));
    configs
}

/// Converts the entries of `node.config.json` to flags, which precede those of the command.
fn load_node_config(options: RunnerOptions) -> RunnerConfig {
    let default_path = join_child(options.working_directory, "node.config.json");
    let uses_default = options.command.get_last_flag_value(&["--experimental-default-config-file"]).is_some();
    let file = if uses_default {
        options.files.load_config(&default_path).as_deref().cloned()
    } else {
        options.config.clone()
    };
    let mut command = CommandLine::default();
    for (key, value) in file.iter().flat_map(ConfigValue::as_entries).flat_map(|(_, section)| section.as_entries()) {
        let to_argument =
            |item: &ConfigValue| if item.is_enabled() { format!("--{key}") } else { format!("--{key}={item}") };
        let arguments: Vec<_> = value.as_items().iter().map(to_argument).collect();
        command.extend(NODE_FLAGS.parse_arguments(options.files, options.working_directory, &arguments, value));
    }
    let unmodelled_options = std::mem::take(&mut command.unmodelled_options);
    command.extend(options.command.clone());
    let mut config = RunnerOptions { command: &command, config: None, ..options }.into_runner_config();
    config.unmodelled_options.extend(unmodelled_options);
    config
}

/// Returns the `test` section of a `deno.json`, with the file's own `exclude` added.
fn merge_deno_sections(file: &ConfigValue) -> ConfigValue {
    let excluded = file.as_entries().iter().filter(|(key, _)| key == "exclude").cloned().collect();
    let excluded = file.with_data(ConfigData::Table(excluded));
    file.get("test").map_or_else(|| excluded.clone(), |section| excluded.merge_with(section))
}

/// Returns a configuration for each project that `options` or the Vitest `workspace` file declares, or else its own.
fn expand_projects(options: RunnerOptions, workspace: Option<ConfigValue>, depth: usize) -> Vec<RunnerConfig> {
    let declared = ["projects", "workspace"].iter().find_map(|key| options.get_section()?.get(key)).cloned();
    let Some(projects) = declared.or(workspace) else { return vec![options.into_runner_config()] };
    let computed_parts = projects.as_items().iter().filter(|it| !matches!(it.data, ConfigData::Table(_)));
    let digest = computed_parts.fold(projects.opaque_hash, |hash, it| hash.wrapping_add(it.hash_opaque_parts()));
    let mut shared_options = options.list_unmodelled_keys();
    shared_options.extend(
        (digest != 0).then(|| UnmodelledOption { digest, ..UnmodelledOption::new(&projects, "computed projects") }),
    );
    let mut configs = Vec::new();
    if matches!(projects.data, ConfigData::List(_)) && depth < MAX_PROJECT_DEPTH {
        for item in projects.as_items() {
            for mut config in load_project(&options, item, &projects, depth) {
                if let Some(JavaScriptOptions { dependencies, .. }) = config.get_language_options_mut() {
                    *dependencies = load_dependencies(&options, item, &projects);
                }
                configs.push(config);
            }
        }
    } else {
        configs.push(
            RunnerOptions { root: options.root.clone(), config: options.config.clone(), ..options }
                .into_runner_config(),
        );
    }
    for config in &mut configs {
        config.unmodelled_options.extend(shared_options.iter().cloned());
        // A title filter applies to the whole run, except in Playwright, where each project may have its own.
        if options.tool != Tool::Playwright {
            options.apply_title_filters(config);
        }
    }
    configs
}

/// Returns the test directory and configuration of each project that `item` lists in `dependencies`.
fn load_dependencies(outer: &RunnerOptions, item: &ConfigValue, projects: &ConfigValue) -> Vec<(String, RunnerConfig)> {
    let names = item.get("dependencies").into_iter().flat_map(ConfigValue::iter_strings);
    let find_project =
        |name| projects.as_items().iter().find(|it| it.get("name").and_then(ConfigValue::as_str) == Some(name));
    // A dependency runs even if the command's filters do not select it.
    let unfiltered = RunnerOptions {
        command: &CommandLine::default(),
        root: outer.root.clone(),
        config: outer.config.clone(),
        ..*outer
    };
    let load = |it: &ConfigValue| {
        let directory = it.get("testDir").or(outer.get("testDir")).and_then(ConfigValue::as_str).unwrap_or_default();
        Some((
            resolve_config_path(&outer.root, directory),
            load_project(&unfiltered, it, projects, MAX_PROJECT_DEPTH).pop()?,
        ))
    };
    names.filter_map(find_project).filter_map(load).collect()
}

/// Loads the project `item`: a table of options, the path of another configuration, or a glob of directories.
fn load_project(outer: &RunnerOptions, item: &ConfigValue, projects: &ConfigValue, depth: usize) -> Vec<RunnerConfig> {
    let create_options = |root: &str, config| RunnerOptions { root: root.to_owned(), config, ..*outer };
    let load = |path: &str| outer.files.load_config(path).as_deref().cloned();
    let Some(path) = item.as_str().map(|path| resolve_config_path(&outer.root, path)) else {
        let inherited = match item.get("extends") {
            Some(extends) if let Some(path) = extends.as_str() => load(&resolve_config_path(&outer.root, path)),
            extends => {
                outer.config.clone().filter(|_| outer.tool != Tool::Jest && extends.is_none_or(ConfigValue::is_enabled))
            }
        };
        let merge_with_item = |config: ConfigValue| match outer.tool {
            Tool::Playwright => {
                let entries = ConfigData::Table([config.as_entries(), item.as_entries()].concat());
                ConfigValue { opaque_hash: item.opaque_hash, ..item.with_data(entries) }
            }
            _ => config.merge_with(item),
        };
        let config = inherited
            .filter(|it| matches!(it.data, ConfigData::Table(_)))
            .map_or_else(|| item.clone(), merge_with_item);
        return vec![create_options(&outer.root, Some(config)).into_runner_config()];
    };
    if let Some(config) = load(&path) {
        return expand_projects(create_options(get_parent(&path), Some(config)), None, depth + 1);
    }
    let mut runner_config = create_options(&outer.root, None).into_runner_config();
    let directories = if path.contains(".config.") { get_parent(&path) } else { &path };
    let mut patterns = vec![glob_to_regex("", directories)];
    patterns.extend(projects.iter_strings().filter(|it| it.starts_with('!')).map(|it| glob_to_regex(&outer.root, it)));
    runner_config.add_include_rule(Patterns::new(patterns), Some(projects));
    runner_config.is_configured = true;
    Vec::from_iter((!item.to_string().starts_with('!')).then_some(runner_config))
}
