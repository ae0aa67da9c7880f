//! Groups the tagged test files by the command that runs them.

use std::collections::{BTreeMap, BTreeSet};

use crate::claims::{self, CitingTest, Languages};
use crate::execution::test_driver::TestDriver;
use crate::policy::{self, REPORT_PLACEHOLDER, Suite, build_glob_set};
use crate::project::Project;

/// Tests that one command runs.
pub struct Batch<'a> {
    /// `None` if `command_line` contains `REPORT_PLACEHOLDER`, and so writes its own JUnit XML report.
    pub driver: Option<&'static dyn TestDriver>,
    pub directory: String,
    pub command_line: String,
    pub prepare: Option<&'a str>,
    pub tests: Vec<&'a CitingTest>,
}

pub struct Plan<'a> {
    pub batches: Vec<Batch<'a>>,
    /// The tests for which no runner is known.
    pub unsupported: Vec<&'a CitingTest>,
}

pub fn list_files<'a>(tests: impl IntoIterator<Item = &'a CitingTest>) -> Vec<&'a str> {
    Vec::from_iter(tests.into_iter().map(|test| test.path.as_str()).collect::<BTreeSet<_>>())
}

/// Groups `tests`, which must be sorted by path, into batches. Each file uses the first of `suites` that matches it.
pub fn create_plan<'a>(
    project: &Project,
    languages: Languages,
    suites: &'a [Suite],
    tests: &'a [CitingTest],
) -> Result<Plan<'a>, policy::Error> {
    let suite_globs = suites.iter().map(|suite| build_glob_set(&suite.tests)).collect::<Result<Vec<_>, _>>()?;
    let (mut batches, mut unsupported) = (BTreeMap::new(), Vec::new());
    for file_tests in tests.chunk_by(|a, b| a.path == b.path) {
        let path = &file_tests[0].path;
        let suite = suites.iter().zip(&suite_globs).find(|(it, globs)| it.tests.is_empty() || globs.is_match(path));
        match create_batch(project, languages, suite.map(|(suite, _)| suite), path) {
            Some(batch) => {
                let driver_name = batch.driver.map(|driver| driver.get_name());
                let key = (batch.directory.clone(), batch.command_line.clone(), driver_name, batch.prepare);
                batches.entry(key).or_insert(batch).tests.extend(file_tests);
            }
            None => unsupported.extend(file_tests),
        }
    }
    Ok(Plan { batches: batches.into_values().collect(), unsupported })
}

fn create_batch<'a>(
    project: &Project,
    languages: Languages,
    suite: Option<&'a Suite>,
    path: &str,
) -> Option<Batch<'a>> {
    let detect_target = || claims::find_toolchain(languages, path)?.detect_test_target(project, path);
    let (prepare, tests) = (suite.and_then(|suite| suite.prepare.as_deref()), Vec::new());
    let directory = suite.and_then(|suite| suite.directory.clone());
    let Some(command_line) = suite.and_then(|suite| suite.command.clone()) else {
        let target = detect_target()?;
        let directory = directory.unwrap_or(target.directory);
        return Some(Batch {
            driver: Some(target.driver),
            directory,
            command_line: target.command_line,
            prepare,
            tests,
        });
    };
    let mut driver = None;
    if !command_line.contains(REPORT_PLACEHOLDER) {
        let words = shlex::split(&command_line).unwrap_or_default();
        let mut drivers = claims::find_toolchain(languages, path)?.list_test_drivers().iter().copied();
        driver = Some(drivers.find(|it| it.is_started_by(&words)).or_else(|| Some(detect_target()?.driver))?);
    }
    Some(Batch { driver, directory: directory.unwrap_or_default(), command_line, prepare, tests })
}
