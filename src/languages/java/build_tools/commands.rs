//! Models the command lines of Maven and Gradle.

use super::selection::{
    convert_gradle_pattern, convert_surefire_filter, exclude_tags, exclude_tests, include_tags, include_tests,
};
use super::{TaskScope, load_settings, restrict_to_modules};
use crate::project::files::{ConfigValue, FileCache};
use crate::project::runner_config::RunnerConfig;
use crate::project::runner_config::command::CommandLine;
use crate::project::runner_config::options::{OptionTable, UnmodelledOption};
use crate::project::runner_config::pattern::{Patterns, path_prefix_to_regex, resolve_config_path};
use crate::project::test_commands::{CommandSupport, TestCommand, TestRunner};

/// The Maven phases and Gradle tasks that run tests.
const TEST_TASKS: [&str; 7] = ["test", "package", "verify", "install", "deploy", "check", "build"];

pub const MAVEN_FLAGS: OptionTable = OptionTable {
    harmless: "-B --batch-mode -q --quiet -V --show-version -e --errors -X --debug -U --update-snapshots -o --offline \
        -ntp --no-transfer-progress -T= --threads= -fae --fail-at-end -ff --fail-fast -DforkCount= -Dstyle.color= \
        -DtrimStackTrace= -Dmaven.repo.local= -Dmaven.javadoc.skip -Dmaven.source.skip -Dgpg.skip -Dcheckstyle.* \
        -Dspotless.* -Dspotbugs.* -Djacoco.* -Dsonar.* -Dorg.slf4j.* -Daether.* -Dmaven.wagon.*",
    modelled: "-Dtest= -Dgroups= -DexcludedGroups= -DskipTests -Dmaven.test.skip",
    outcome: "-fn --fail-never -Dmaven.test.failure.ignore",
};

pub static COMMAND_SUPPORT: CommandSupport = CommandSupport {
    runners: &[
        TestRunner {
            name: "maven",
            programs: &["mvn", "mvnw"],
            flags: MAVEN_FLAGS,
            argument_variables: &["MAVEN_ARGS"],
            accepts_file: |_, _, path| path.ends_with(".java"),
            configure: configure_command,
        },
        TestRunner {
            name: "gradle",
            programs: &["gradle", "gradlew"],
            flags: OptionTable {
                harmless: "-i --info -q --quiet -s --stacktrace --scan --daemon --no-daemon --parallel --max-workers= \
                    --build-cache --configuration-cache --console= --continue --offline --rerun --rerun-tasks \
                    --refresh-dependencies --warning-mode= --fail-fast",
                modelled: "--tests= -x= --exclude-task=",
                outcome: "-m --dry-run --test-dry-run",
            },
            argument_variables: &[],
            accepts_file: |_, _, path| path.ends_with(".java"),
            configure: configure_command,
        },
    ],
    ..CommandSupport::NONE
};

/// Returns a regex for the paths that `task` covers if it runs tests. A Gradle task may be qualified by its project,
/// as in `:billing:test`.
fn find_tested_paths(directory: &str, task: &ConfigValue) -> Option<String> {
    let task = task.as_str()?.trim_start_matches("surefire:");
    let (project, _) = Some(task.rsplit_once(':').unwrap_or(("", task))).filter(|it| TEST_TASKS.contains(&it.1))?;
    Some(path_prefix_to_regex(&resolve_config_path(directory, &project.trim_start_matches(':').replace(':', "/"))))
}

fn configure_command(files: &FileCache, command: &TestCommand) -> Vec<RunnerConfig> {
    let TestCommand { directory, command_line, origin, .. } = command;
    let tested_paths = Vec::from_iter(command_line.paths.iter().filter_map(|it| find_tested_paths(directory, it)));
    if tested_paths.is_empty() {
        return Vec::new();
    }
    let mut config = load_settings(files, directory, TaskScope::DefaultTask);
    restrict_to_modules(&mut config, files, directory);
    config.add_include_rule(Patterns::new(tested_paths), Some(origin));
    apply_flags(&mut config, directory, command_line);
    vec![config]
}

/// Applies the modelled flags of `command_line`, which runs in `directory`.
pub fn apply_flags(config: &mut RunnerConfig, directory: &str, command_line: &CommandLine) {
    let gradle_patterns = command_line.get_flag_values(&["--tests"]);
    for (flag, value) in &command_line.flags {
        let text = value.to_string();
        let filters = match flag.as_str() {
            "-Dgroups" => Some(vec![include_tags(&text)]),
            "-DexcludedGroups" => Some(vec![exclude_tags(&text)]),
            "-Dtest" => convert_surefire_filter(&text),
            "--tests" => {
                let regexes = gradle_patterns.iter().map(|it| convert_gradle_pattern(it.as_str()?));
                regexes.collect::<Option<Vec<_>>>().map(|it| vec![include_tests(&it)])
            }
            "-x" | "--exclude-task" => match text.rsplit(':').next().unwrap_or_default().to_lowercase().as_str() {
                "test" => find_tested_paths(directory, value).map(|it| vec![exclude_tests(&[it])]),
                // A task name may be abbreviated.
                task if task.contains("test") || TEST_TASKS.iter().any(|it| it.starts_with(task)) => None,
                _ => Some(Vec::new()),
            },
            _ if text == "false" => Some(Vec::new()),
            _ => Some(vec![exclude_tests(&[String::new()])]),
        };
        match filters {
            Some(filters) => filters.into_iter().for_each(|filter| config.add_filter(filter, value)),
            None => config.unmodelled_options.push(UnmodelledOption::new(value, format!("{flag} {text}"))),
        }
    }
}
