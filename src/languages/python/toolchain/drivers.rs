//! Drives pytest, and unittest with or without Django. A reporter in `runner/` writes their results.

use std::process::Command;

use super::{PROJECT_FILES, list_virtualenv_bin_directories};
use crate::execution::environment::prepend_to_path;
use crate::execution::test_driver::{TestDriver, TestRun, TestTarget, find_quoted_name};
use crate::project::Project;
use crate::util::paths::{get_file_name, get_parent};

const ROOT_FILES: [&str; 5] = ["pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "manage.py"];
const MISSING_NAME_PREFIXES: [&str; 3] = ["cannot import name", "No module named", "has no attribute"];

pub struct Pytest;

pub struct Unittest;

/// Returns pytest unless the file at `path` is written for unittest and its project does not configure pytest.
pub fn detect_target(project: &Project, path: &str) -> TestTarget {
    let root_files = project.find_in_ancestors(path, &[&ROOT_FILES[..], &PROJECT_FILES].concat());
    let directory = root_files.first().map_or("", |root_file| get_parent(root_file));
    let contains_text = |path: &str, text: &str| project.load_source(path).is_some_and(|it| it.text.contains(text));
    let uses_pytest = !contains_text(path, "TestCase")
        || contains_text(path, "pytest")
        || project.runner_configs.get_for_test(path).is_configured
        || !project.find_in_ancestors(path, &["conftest.py"]).is_empty();
    let (driver, directory, command_line): (&dyn TestDriver, _, _) =
        match root_files.iter().find(|root_file| get_file_name(root_file) == "manage.py") {
            _ if uses_pytest => (&Pytest, directory, "python3 -m pytest"),
            Some(script) => (&Unittest, get_parent(script), "python3 manage.py test --noinput"),
            None => (&Unittest, directory, "python3 -m unittest"),
        };
    TestTarget { driver, directory: directory.to_owned(), command_line: command_line.to_owned() }
}

fn is_private_name(name: &str) -> bool {
    name.starts_with('_') && !name.ends_with("__")
}

/// Prepends to PATH the virtual environment of a project that is not at the root of the repository.
fn add_project_environment(command: &mut Command, run: &TestRun) {
    let directory = run.directory.strip_prefix(&run.scope.workspace.root).ok().filter(|it| it.iter().count() > 0);
    let roots = run.scope.installation.iter_roots().filter_map(|root| Some(root.join(directory?)));
    prepend_to_path(command, roots.flat_map(|root| list_virtualenv_bin_directories(&root)));
}

impl TestDriver for Pytest {
    fn get_name(&self) -> &'static str {
        "pytest"
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        command_words.iter().any(|word| matches!(get_file_name(word), "pytest" | "py.test"))
    }

    fn configure_command(&self, command: &mut Command, run: &TestRun) {
        add_project_environment(command, run);
        command.args(["-p", "specgate_runner.pytest_reporter", "--continue-on-collection-errors", "--maxfail=0"]);
        command.args(run.files.iter().map(|file| format!("./{file}"))).env("SPECGATE_PYTEST_REPORT", run.report_path);
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        find_quoted_name(message, &MISSING_NAME_PREFIXES)
    }

    fn is_private_name(&self, name: &str) -> bool {
        is_private_name(name)
    }
}

impl TestDriver for Unittest {
    fn get_name(&self) -> &'static str {
        "unittest"
    }

    fn is_started_by(&self, command_words: &[String]) -> bool {
        command_words.windows(2).any(|pair| {
            matches!(
                [get_file_name(&pair[0]), &pair[1]],
                ["-m", "unittest"] | ["manage.py" | "django" | "django-admin", "test"]
            )
        })
    }

    fn configure_command(&self, command: &mut Command, run: &TestRun) {
        add_project_environment(command, run);
        let to_module_name =
            |file: &String| file.strip_prefix("src/").unwrap_or(file).trim_end_matches(".py").replace('/', ".");
        command.args(run.files.iter().map(to_module_name)).env("SPECGATE_UNITTEST_REPORT", run.report_path);
    }

    fn find_missing_name<'a>(&self, message: &'a str) -> Option<&'a str> {
        find_quoted_name(message, &MISSING_NAME_PREFIXES)
    }

    fn is_private_name(&self, name: &str) -> bool {
        is_private_name(name)
    }
}
