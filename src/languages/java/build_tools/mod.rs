//! Models how Maven and Gradle select tests.

mod commands;
mod gradle;
pub mod maven;
mod selection;

pub use self::commands::COMMAND_SUPPORT;
use crate::project::files::{ConfigValue, FileCache, create_string_value};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::filter::FilterKind;
use crate::project::runner_config::options::{UnmodelledOption, hash_file};
use crate::project::runner_config::pattern::{Patterns, path_prefix_to_regex, resolve_config_path};
use crate::util::paths::{get_file_name, get_parent, iter_ancestors, join_child};

pub const MAVEN_FILE: &str = "pom.xml";
pub const BUILD_FILES: [&str; 3] = [MAVEN_FILE, "build.gradle", "build.gradle.kts"];
pub const GRADLE_SETTINGS_FILES: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
pub const SERVICE_DIRECTORY: &str = "src/test/resources/META-INF/services";
const PLATFORM_PROPERTIES: &str = "src/test/resources/junit-platform.properties";

/// The test tasks whose options apply to a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TaskScope {
    /// Surefire's default execution or Gradle's `test`, and any other task that may run what that one excludes.
    DefaultTask,
    AllTasks,
}

/// What the build files of a module and of its ancestors declare.
#[derive(Default)]
struct BuildSettings {
    config: RunnerConfig,
    /// The filters of the default task.
    filters: Vec<(FilterKind, ConfigValue)>,
    other_task_options: Vec<UnmodelledOption>,
    /// Whether Failsafe, a profile, an execution or another Gradle task may run tests that the default task omits.
    has_other_tasks: bool,
}

/// Returns `true` if the tests in `directory` may have another configuration than those of its parent.
pub fn may_have_own_configuration(files: &FileCache, directory: &str) -> bool {
    directory.ends_with("src/test") || BUILD_FILES.iter().any(|name| files.is_file(&join_child(directory, name)))
}

/// Returns the configuration of the tests in `directory`, a module or its `src/test`.
pub fn load_config(files: &FileCache, directory: &str) -> RunnerConfig {
    let (module, scope) =
        match directory.strip_suffix("src/test").filter(|_| get_file_name(get_parent(directory)) == "src") {
            Some(module) => (module.trim_end_matches('/'), TaskScope::DefaultTask),
            None => (directory, TaskScope::AllTasks),
        };
    let mut config = load_settings(files, module, scope);
    iter_ancestors(module).for_each(|it| restrict_to_modules(&mut config, files, it));
    config
}

fn load_settings(files: &FileCache, directory: &str, scope: TaskScope) -> RunnerConfig {
    let mut settings = BuildSettings::default();
    maven::apply_projects(&mut settings, files, directory);
    gradle::apply_scripts(&mut settings, files, directory);
    let BuildSettings { mut config, filters, other_task_options, has_other_tasks } = settings;
    if scope == TaskScope::AllTasks || !filters.is_empty() {
        config.unmodelled_options.extend(other_task_options);
    }
    for (filter, origin) in filters {
        // A test that the default task omits still makes its claims if another task may run it.
        match has_other_tasks {
            true => config.unmodelled_options.push(UnmodelledOption::new(&origin, origin.to_string())),
            false => config.add_filter(filter, &origin),
        }
    }
    config.unmodelled_options.extend(list_platform_options(files, directory));
    config
}

/// Returns `directory` and the directories of the modules that its `pom.xml` lists, which inherit its properties.
pub fn list_configured_directories(files: &FileCache, directory: &str) -> Vec<String> {
    let paths = maven::list_modules(files, directory).map(|(paths, _)| paths).unwrap_or_default();
    let modules = paths.iter().map(|it| resolve_config_path(directory, it));
    [directory.to_owned()].into_iter().chain(modules).collect()
}

/// Omits the tests under `directory` that belong neither to its project nor to one of the modules that it lists.
fn restrict_to_modules(config: &mut RunnerConfig, files: &FileCache, directory: &str) {
    let listings = [maven::list_modules(files, directory), gradle::list_projects(files, directory)];
    let Some((_, origin)) = listings.iter().flatten().next() else { return };
    let paths = listings.iter().flatten().flat_map(|(paths, _)| paths);
    let regexes = paths.map(|it| path_prefix_to_regex(&resolve_config_path(directory, it)));
    config.add_include_rule(Patterns::new(regexes), Some(origin));
}

/// Returns the JUnit Platform's parameters in `directory`, and the extensions and filters that it loads as services.
fn list_platform_options(files: &FileCache, directory: &str) -> Vec<UnmodelledOption> {
    let services = join_child(directory, SERVICE_DIRECTORY);
    let mut paths = vec![join_child(directory, PLATFORM_PROPERTIES)];
    if files.is_directory(&services) {
        paths.extend(files.find_files(&services, &|path| get_file_name(path).starts_with("org.junit.")));
    }
    let is_harmless = |line: &&str| {
        line.is_empty()
            || line.starts_with(['#', '!'])
            || [".parallel.", ".timeout.", ".displayname.", ".output."].iter().any(|it| line.contains(it))
    };
    let mut options = Vec::new();
    for source in paths.iter().filter_map(|it| files.load_source(it)) {
        for line in source.text.lines().map(str::trim).filter(|it| !is_harmless(it)) {
            let origin = create_string_value(&source, 0..source.text.len(), "").narrow_to_text(line);
            let mut option = UnmodelledOption::new(&origin, line.replace(' ', ""));
            if !line.contains('=') {
                let class_path = line.split('$').next().unwrap_or(line).replace('.', "/");
                option.digest = hash_file(files, &join_child(directory, &format!("src/test/java/{class_path}.java")));
                option.alters_outcome = true;
            }
            options.push(option);
        }
    }
    options
}
