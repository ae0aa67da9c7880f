//! Finds the runner commands that define a package's default configurations.

use super::Tool;
use crate::languages::javascript::package_scripts::list_tasks;
use crate::project::files::FileCache;
use crate::project::runner_config::command::CommandLine;
use crate::project::test_commands::{ExpansionScope, TestCommand, expand_task};

/// Returns the commands that `npm test` starts in `directory`, and those of other test scripts that name a
/// configuration or paths. A runner that only the remaining scripts start is included without its arguments.
pub fn find_test_commands(files: &FileCache, directory: &str) -> Vec<TestCommand> {
    let tasks =
        list_tasks(files, directory).into_iter().filter(|task| task.name.contains("test") || task.name == "e2e");
    let commands = tasks.flat_map(|task| expand_task(files, &task, ExpansionScope::Directory).commands);
    let commands = commands.filter(|it| it.directory == directory && Tool::from_name(it.runner.name) != Tool::Other);
    let (mut commands, others): (Vec<_>, Vec<_>) = commands.partition(|it| it.task_name == "test");
    let primary_runners: Vec<_> = commands.iter().map(|it| it.runner.name).collect();
    for command in others {
        if super::get_config_path(&command.command_line).is_some() || !command.command_line.paths.is_empty() {
            commands.push(command);
        } else if !primary_runners.contains(&command.runner.name) {
            commands.insert(0, TestCommand { command_line: CommandLine::default(), variables: Vec::new(), ..command });
        }
    }
    commands
}
