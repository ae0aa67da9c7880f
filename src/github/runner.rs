//! The interface to the Actions runner: environment variables, files and workflow commands.

use std::fs::{self, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Error;

/// The runner truncates a message at 4,096 UTF-16 units, and a character takes at most two.
const MAX_MESSAGE_CHARS: usize = 2048;

/// Returns the environment variable `name`. An empty value counts as unset, because the runner passes omitted
/// inputs that way.
pub fn get_optional_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn get_required_variable(name: &'static str) -> Result<String, Error> {
    get_optional_variable(name).ok_or(Error::NotInWorkflow(name))
}

pub fn get_input(name: &str) -> Option<String> {
    get_optional_variable(&format!("INPUT_{}", name.to_uppercase()))
}

/// Parses the input `name` case-insensitively with `parse_value`. `allowed` lists the valid values for the
/// error message.
pub fn parse_choice_input<T>(
    name: &'static str,
    allowed: &'static str,
    parse_value: fn(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    get_input(name)
        .map(|value| parse_value(&value.to_lowercase()).ok_or(Error::Input { name, value, allowed }))
        .transpose()
}

/// Returns the URL of the workflow's repository.
pub fn get_repository_url() -> Option<String> {
    Some(format!("{}/{}", get_optional_variable("GITHUB_SERVER_URL")?, get_optional_variable("GITHUB_REPOSITORY")?))
}

/// Writes `outputs` as single-line step outputs. No value contains repository text, so none needs multiline
/// syntax.
pub fn set_outputs(outputs: &[(&str, &str)]) -> Result<(), Error> {
    append_to_runner_file(
        "GITHUB_OUTPUT",
        &outputs.iter().map(|(name, value)| format!("{name}={value}\n")).collect::<String>(),
    )
}

pub fn add_summary(markdown: &str) -> Result<(), Error> {
    append_to_runner_file("GITHUB_STEP_SUMMARY", markdown)
}

fn append_to_runner_file(variable: &'static str, text: &str) -> Result<(), Error> {
    let path = PathBuf::from(get_required_variable(variable)?);
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|source| Error::Write { path, source })
}

/// Creates a unique directory that persists until the job ends. A job may run the Action more than once.
pub fn create_temp_directory() -> Result<PathBuf, Error> {
    let path = PathBuf::from(get_required_variable("RUNNER_TEMP")?);
    let directory = tempfile::TempDir::with_prefix_in("specgate.", &path);
    directory.map(tempfile::TempDir::keep).map_err(|source| Error::Write { path, source })
}

pub fn write_file(path: &Path, text: &str) -> Result<(), Error> {
    let result = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    result.map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// Returns the two log lines that stop and resume the runner's processing of workflow commands.
pub fn create_stop_commands() -> (String, String) {
    // The standard library seeds its hashers from the operating system, so logged text cannot predict the token.
    let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
    let token = format!("{high:016x}{low:016x}");
    (format!("::stop-commands::{token}\n"), format!("::{token}::\n"))
}

/// Formats a workflow command as one line, escaping `properties` and `message`.
pub fn format_workflow_command(name: &str, properties: &[(&str, &str)], message: &str) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property =
        |(key, value): &(&str, &str)| format!("{key}={}", escape(value).replace(':', "%3A").replace(',', "%2C"));
    let properties: Vec<_> = properties.iter().map(property).collect();
    let message: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
    format!("::{name} {}::{}\n", properties.join(","), escape(&message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_delimiters_are_escaped() {
        let line =
            format_workflow_command("error", &[("file", "a,line=1::b\n"), ("title", "%0A")], "100%\r\n::error::b");
        assert_eq!(line, "::error file=a%2Cline=1%3A%3Ab%0A,title=%250A::100%25%0D%0A::error::b\n");
    }

    #[test]
    fn stop_commands_tokens_are_unique() {
        assert_ne!(create_stop_commands(), create_stop_commands());
    }
}
