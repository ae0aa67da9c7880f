//! The environment of the commands that run on a revision.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The variables that the program of a `run` example, in any language, or its version manager needs in order to start.
const STARTUP_VARIABLES: &str = include_str!("variables/startup.txt");
/// The variables that package managers need in order to connect to a registry. Matched case-insensitively.
const DOWNLOAD_VARIABLES: &str = include_str!("variables/download.txt");
/// The credentials and command files of CI systems, and the variables that point git at the caller's repository. A
/// trailing `*` matches any suffix.
const CI_VARIABLES: &str = include_str!("variables/ci.txt");
const FIXED_VARIABLES: [(&str, &str); 4] =
    [("TZ", "UTC"), ("LANG", "C.UTF-8"), ("PYTHONHASHSEED", "0"), ("PYTHONDONTWRITEBYTECODE", "1")];

/// Creates a command from `arguments`, with only allowlisted variables. `bin_directories` are prepended to PATH.
pub fn create_command(arguments: &[String], bin_directories: &[PathBuf], temp_directory: &Path) -> Command {
    let mut command = Command::new(arguments.first().map_or("", String::as_str));
    command.args(arguments.iter().skip(1)).env_clear().envs(FIXED_VARIABLES).env("TMPDIR", temp_directory);
    inherit_variables(&mut command, |name, _| STARTUP_VARIABLES.lines().any(|listed| listed == name));
    prepend_to_path(&mut command, bin_directories.iter().cloned());
    command
}

/// Creates a command from `arguments`, with the caller's environment except for `CI_VARIABLES`.
pub fn create_job_command(arguments: &[String], bin_directories: &[PathBuf]) -> Command {
    let mut command = Command::new(arguments.first().map_or("", String::as_str));
    command.args(arguments.iter().skip(1)).env_clear();
    inherit_variables(&mut command, |name, _| {
        !CI_VARIABLES.lines().any(|listed| listed.strip_suffix('*').map_or(name == listed, |it| name.starts_with(it)))
    });
    prepend_to_path(&mut command, bin_directories.iter().cloned());
    command
}

/// Prepends `directories` to the PATH of `command`, which defaults to the caller's.
pub fn prepend_to_path(command: &mut Command, directories: impl IntoIterator<Item = PathBuf>) {
    let configured = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let current = configured.map(Into::into).or_else(|| env::var_os("PATH")).unwrap_or_default();
    let path = env::join_paths(directories.into_iter().chain(env::split_paths(&current)));
    command.env("PATH", path.unwrap_or(current));
}

/// Passes to `command` the download variables that contain no credentials, and the policy's `extra_names`.
pub fn add_download_variables(command: &mut Command, extra_names: &[String]) {
    inherit_variables(command, |name, value| {
        let is_listed = DOWNLOAD_VARIABLES.lines().any(|listed| listed.eq_ignore_ascii_case(name));
        is_listed && !value.contains('@') || extra_names.iter().any(|listed| listed == name)
    });
}

fn inherit_variables(command: &mut Command, predicate: impl Fn(&str, &str) -> bool) {
    command.envs(env::vars_os().filter(|(name, value)| predicate(&name.to_string_lossy(), &value.to_string_lossy())));
}
