//! Runs JavaScript and TypeScript code: examples, and tests with Vitest, Jest, Mocha or node:test.

mod detection;
mod drivers;
mod examples;
mod node_modules;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use super::JavaScript;
use crate::execution::Error;
use crate::execution::temp_root::EmbeddedFiles;
use crate::execution::test_driver::{TestDriver, TestTarget};
use crate::execution::toolchain::{Installation, Toolchain, select_manifest_values};
use crate::execution::workspace::Workspace;
use crate::project::Project;
use crate::util::paths::get_file_name;

const LOCKFILES: [&str; 6] =
    ["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"];
const DEPENDENCY_POINTERS: [&str; 5] =
    ["/dependencies", "/optionalDependencies", "/overrides", "/resolutions", "/pnpm/overrides"];
/// Maps a file name to the command that installs dependencies. The first file that exists applies.
const INSTALL_COMMANDS: [(&str, &str); 7] = [
    ("pnpm-lock.yaml", "npm install --global pnpm && pnpm install --frozen-lockfile"),
    ("yarn.lock", "npm install --global --force corepack && corepack yarn install"),
    ("bun.lock", "npm install --global bun && bun install --frozen-lockfile"),
    ("bun.lockb", "npm install --global bun && bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
    ("package.json", "npm install"),
];
/// The keys of `package.json` that decide how tests run.
const TEST_KEYS: [&str; 3] = ["scripts", "jest", "mocha"];

macro_rules! embed_files {
    ($($name:literal),* $(,)?) => { &[$((concat!("node/", $name), include_str!(concat!("runner/", $name)))),*] };
}

impl Toolchain for JavaScript {
    fn is_lockfile(&self, path: &str) -> bool {
        LOCKFILES.contains(&get_file_name(path))
    }

    fn find_manifest_parser(&self, path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
        (get_file_name(path) == "package.json")
            .then_some(|text| select_manifest_values(serde_json::from_str(text).ok(), &DEPENDENCY_POINTERS))
    }

    fn find_install_command(&self, file_names: &[&str]) -> Option<String> {
        INSTALL_COMMANDS.iter().find(|(name, _)| file_names.contains(name)).map(|(_, command)| (*command).to_owned())
    }

    fn is_dependency_directory(&self, path: &Path) -> bool {
        path.ends_with("node_modules")
    }

    fn list_bin_directories(&self, workspace: &Workspace, _: &Installation) -> Vec<PathBuf> {
        vec![workspace.root.join("node_modules/.bin")]
    }

    fn link_dependencies(&self, workspace: &mut Workspace, dependency_root: &Path) -> Result<(), Error> {
        node_modules::link_dependencies(workspace, dependency_root)
    }

    fn get_embedded_files(&self) -> EmbeddedFiles {
        embed_files![
            "calls.mjs",
            "clock.mjs",
            "encode.mjs",
            "exceptions.mjs",
            "fields.mjs",
            "inspect.mjs",
            "main.mjs",
            "mocha_reporter.cjs",
            "network.mjs",
            "node_test_reporter.mjs",
        ]
    }

    fn list_test_drivers(&self) -> &'static [&'static dyn TestDriver] {
        &[&drivers::Driver::Vitest, &drivers::Driver::Jest, &drivers::Driver::Mocha, &drivers::Driver::NodeTest]
    }

    fn detect_test_target(&self, project: &Project, path: &str) -> Option<TestTarget> {
        detection::detect_target(project, path)
    }

    fn overlay_test_code(&self, path: &str, base_text: &str, head_text: &str) -> Option<String> {
        let name = get_file_name(path);
        // These decide how production code resolves its imports.
        if ["tsconfig", "jsconfig", "pnpm-workspace"].iter().any(|prefix| name.starts_with(prefix)) {
            return Some(head_text.to_owned());
        }
        let [base, head] = [base_text, head_text].map(|text| list_properties(text).filter(|_| name == "package.json"));
        let (base_tests, _): (Vec<_>, Vec<_>) = base.unwrap_or_default().into_iter().partition(|it| it.0);
        let (head_tests, others): (Vec<_>, Vec<_>) = head?.into_iter().partition(|it| it.0);
        if base_tests == head_tests {
            return Some(head_text.to_owned());
        }
        Some(format!("{{{}}}\n", Vec::from_iter(others.iter().chain(&base_tests).map(|it| it.1)).join(",\n")))
    }
}

/// Returns whether each property of the JSON object `text` is in `TEST_KEYS`, and its source text. Parsing the values
/// would lose the order of keys, which is significant in `exports`.
fn list_properties(text: &str) -> Option<Vec<(bool, &str)>> {
    // This also rejects input that is nested too deeply.
    serde_json::from_str::<serde_json::Value>(text).ok()?;
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?;
    let ast::Value::Object(object) = parsed.value? else { return None };
    let classify_property = |it: &ast::ObjectProp| (TEST_KEYS.contains(&it.name.as_str()), &text[it.start()..it.end()]);
    Some(object.properties.iter().map(classify_property).collect())
}
