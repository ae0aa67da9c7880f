//! Runs Python code: examples, and tests with pytest, unittest or Django.

mod drivers;
mod examples;
mod interpreter;
mod manifests;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Python;
use crate::execution::temp_root::EmbeddedFiles;
use crate::execution::test_driver::{TestDriver, TestTarget};
use crate::execution::toolchain::{CommandScope, Installation, Toolchain};
use crate::execution::workspace::Workspace;
use crate::project::Project;

const PROJECT_FILES: [&str; 2] = ["pyproject.toml", "setup.py"];

macro_rules! embed_files {
    ($($name:literal),* $(,)?) => { &[$((concat!("python/", $name), include_str!(concat!("runner/", $name)))),*] };
}

impl Toolchain for Python {
    fn is_lockfile(&self, path: &str) -> bool {
        manifests::is_lockfile(path)
    }

    fn find_manifest_parser(&self, path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
        manifests::find_parser(path)
    }

    fn find_install_command(&self, file_names: &[&str]) -> Option<String> {
        manifests::find_install_command(file_names)
    }

    fn is_dependency_directory(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "egg-info") || path.join("pyvenv.cfg").exists()
    }

    fn list_bin_directories(&self, _: &Workspace, installation: &Installation) -> Vec<PathBuf> {
        // An activated virtual environment takes precedence over the one in the checkout.
        let checkout = installation.checkout.iter().filter(|_| env::var_os("VIRTUAL_ENV").is_none());
        installation
            .prepared_root
            .iter()
            .chain(checkout)
            .flat_map(|root| list_virtualenv_bin_directories(root))
            .collect()
    }

    fn get_embedded_files(&self) -> EmbeddedFiles {
        embed_files![
            "specgate_main.py",
            "specgate_runner/__init__.py",
            "specgate_runner/calls.py",
            "specgate_runner/channel.py",
            "specgate_runner/clock.py",
            "specgate_runner/encode.py",
            "specgate_runner/fields.py",
            "specgate_runner/imports.py",
            "specgate_runner/pytest_reporter.py",
            "specgate_runner/serve.py",
            "specgate_runner/tracing.py",
            "specgate_runner/unittest_reporter.py",
            "specgate_runner/workers.py",
            "startup/sitecustomize.py",
        ]
    }

    fn isolate_test_command(&self, command: &mut Command, scope: &CommandScope, directory: &Path) {
        let to_string = |path: &Path| path.to_string_lossy().into_owned();
        let settings = serde_json::json!({
            "root": to_string(&scope.workspace.root),
            "path": [to_string(&directory.join("src")), to_string(directory)],
            "checkouts": Vec::from_iter(scope.installation.iter_roots().map(to_string)),
        });
        let inherited = env::var_os("PYTHONPATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|entry| !entry.as_os_str().is_empty());
        let path = [scope.temp_root.get_runner_path("python/startup")].into_iter().chain(inherited);
        command.env("PYTHONPATH", env::join_paths(path).unwrap_or_default());
        command.env("SPECGATE_IMPORT_SETTINGS", settings.to_string()).env("PYTHONDONTWRITEBYTECODE", "1");
    }

    fn list_test_drivers(&self) -> &'static [&'static dyn TestDriver] {
        &[&drivers::Pytest, &drivers::Unittest]
    }

    fn detect_test_target(&self, project: &Project, path: &str) -> Option<TestTarget> {
        Some(drivers::detect_target(project, path))
    }

    fn overlay_test_code(&self, path: &str, base_text: &str, head_text: &str) -> Option<String> {
        manifests::overlay_pytest_sections(path, base_text, head_text)
    }
}

fn list_virtualenv_bin_directories(root: &Path) -> [PathBuf; 2] {
    [root.join(".venv/bin"), root.join("venv/bin")]
}
