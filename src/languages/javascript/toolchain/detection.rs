//! Finds the runner of a test file, and the command that its package uses to start that runner.

use super::super::tool::Tool;
use super::drivers::Driver;
use crate::execution::test_driver::TestTarget;
use crate::project::Project;
use crate::util::paths::{get_file_name, get_parent};

/// The flags of a package script that decide how tests load, and that take a value.
const VALUE_FLAGS: [&str; 17] = [
    "--config",
    "-c",
    "--require",
    "-r",
    "--import",
    "--loader",
    "--experimental-loader",
    "--conditions",
    "--env-file",
    "--env-file-if-exists",
    "--env",
    "--environment",
    "--ui",
    "--file",
    "--timeout",
    "--test-timeout",
    "--testTimeout",
];
/// As `VALUE_FLAGS`, for the flags that take no value.
const SWITCH_FLAGS: [&str; 4] = ["--globals", "--runInBand", "--dom", "--no-file-parallelism"];

pub fn detect_target(project: &Project, path: &str) -> Option<TestTarget> {
    let manifests = project.find_in_ancestors(path, &["package.json"]);
    let manifests: Vec<(_, serde_json::Value)> = manifests
        .iter()
        .filter_map(|manifest| Some((get_parent(manifest), serde_json::from_str(&project.read_text(manifest)?).ok()?)))
        .collect();
    let driver = detect_driver(project, path, &manifests)?;
    let scripted = manifests.iter().find_map(|(directory, manifest)| {
        let scripts = manifest["scripts"].as_object()?;
        let mut names: Vec<_> = scripts.keys().collect();
        names.sort_by_key(|name| (!name.starts_with("test"), name.len()));
        let mut commands = names.into_iter().filter_map(|name| scripts[name].as_str()).flat_map(|it| it.split("&&"));
        Some((*directory, commands.find_map(|command| build_command_line(driver, &shlex::split(command)?))?))
    });
    let (directory, command_line) =
        scripted.unwrap_or_else(|| (manifests.first().map_or("", |it| it.0), driver.get_command_line().to_owned()));
    Some(TestTarget { driver, directory: directory.to_owned(), command_line })
}

fn detect_driver(project: &Project, path: &str, manifests: &[(&str, serde_json::Value)]) -> Option<&'static Driver> {
    let runner = project.runner_configs.get_for_test(path).runner;
    let drivers = [
        (Tool::Vitest, &Driver::Vitest),
        (Tool::Jest, &Driver::Jest),
        (Tool::Mocha, &Driver::Mocha),
        (Tool::Node, &Driver::NodeTest),
    ];
    let is_dependency = |driver: &Driver| {
        let name = driver.get_program();
        manifests.iter().any(|(_, it)| it["devDependencies"].get(name).or(it["dependencies"].get(name)).is_some())
    };
    match drivers.iter().find(|(tool, _)| tool.get_name() == runner) {
        Some((_, driver)) => Some(driver),
        None if runner != Tool::Other.get_name() => None,
        None => drivers.into_iter().map(|(_, driver)| driver).find(|driver| is_dependency(driver)),
    }
}

/// If the `words` of a package script start `driver`, returns a command line with the same variables and loader flags.
/// Files, filters, reporters and watch flags are omitted.
fn build_command_line(driver: &Driver, words: &[String]) -> Option<String> {
    let program_index = driver.find_program(words)?;
    let quote = |word: &str| shlex::try_quote(word).ok().map(String::from);
    let mut parts = Vec::new();
    for (name, value) in words[..program_index].iter().filter_map(|word| word.split_once('=')) {
        if name.chars().all(crate::util::text::is_word_character) {
            parts.push(format!("{name}={}", quote(value)?));
        }
    }
    if *driver != Driver::NodeTest && words[..program_index].iter().any(|word| word == "--experimental-vm-modules") {
        parts.push("NODE_OPTIONS=--experimental-vm-modules".into());
    }
    let is_tsx = get_file_name(&words[program_index]) == "tsx";
    parts.push(if is_tsx { "tsx --test" } else { driver.get_command_line() }.to_owned());
    let mut arguments = words[program_index + 1..].iter();
    while let Some(argument) = arguments.next() {
        let flag = argument.split('=').next().unwrap_or_default();
        if VALUE_FLAGS.contains(&flag) && (flag, driver) != ("-c", &Driver::Mocha) {
            parts.push(quote(argument)?);
            if flag == argument {
                parts.push(quote(arguments.next()?)?);
            }
        } else if SWITCH_FLAGS.contains(&flag) || flag.starts_with("--experimental-") && !flag.ends_with("coverage") {
            parts.push(quote(argument)?);
        }
    }
    Some(parts.join(" "))
}
