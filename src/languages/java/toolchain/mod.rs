//! Detects the Maven or Gradle build of a test file, and the names under which JUnit reports its tests.

mod drivers;

use std::collections::BTreeSet;

use self::drivers::{Gradle, Maven, split_module};
use super::Java;
use super::build_tools::{BUILD_FILES, GRADLE_SETTINGS_FILES, MAVEN_FILE, maven};
use super::framework::load_declarations;
use crate::execution::temp_root::EmbeddedFiles;
use crate::execution::test_driver::{TestDriver, TestTarget};
use crate::execution::toolchain::Toolchain;
use crate::project::Project;
use crate::syntax::{ExprKind, Literal};
use crate::util::paths::{get_file_name, iter_ancestors, join_child, strip_directory_prefix};

const INIT_SCRIPT: &str = "specgate.init.gradle";

impl Toolchain for Java {
    fn is_lockfile(&self, path: &str) -> bool {
        ["gradle.lockfile", "libs.versions.toml"].contains(&get_file_name(path))
    }

    fn find_manifest_parser(&self, path: &str) -> Option<fn(&str) -> BTreeSet<String>> {
        match get_file_name(path) {
            MAVEN_FILE => Some(maven::list_dependencies),
            name => BUILD_FILES.contains(&name).then_some(|text| {
                let is_dependency =
                    |line: &&str| ["implementation", "api", "runtimeOnly"].iter().any(|it| line.starts_with(it));
                text.lines().map(str::trim).filter(is_dependency).map(String::from).collect()
            }),
        }
    }

    fn get_embedded_files(&self) -> EmbeddedFiles {
        &[(INIT_SCRIPT, include_str!("specgate.init.gradle"))]
    }

    fn list_test_drivers(&self) -> &'static [&'static dyn TestDriver] {
        &[&Maven, &Gradle]
    }

    /// The command starts in the root of the build, so that a module gets the others from their sources.
    fn detect_test_target(&self, project: &Project, path: &str) -> Option<TestTarget> {
        let (module, rest) = split_module(path)?;
        let has_file =
            |directory: &str, names: &[&str]| names.iter().any(|it| project.is_file(&join_child(directory, it)));
        let is_maven = has_file(module, &[MAVEN_FILE]);
        let root = if is_maven {
            let has_modules = |directory: &&str| maven::list_modules(project, directory).is_some();
            iter_ancestors(module).filter(has_modules).last().unwrap_or(module)
        } else {
            let root = iter_ancestors(module).find(|it| has_file(it, &GRADLE_SETTINGS_FILES));
            root.or_else(|| has_file(module, &BUILD_FILES).then_some(module))?
        };
        let program = if is_maven { "mvn" } else { "gradle" };
        let program = if has_file(root, &[&format!("{program}w")]) { format!("./{program}w") } else { program.into() };
        let (module, source_set) =
            (strip_directory_prefix(root, module).filter(|_| root != module), rest.split('/').next()?);
        let (driver, arguments): (&dyn TestDriver, _) = match module {
            Some(module) if is_maven => (&Maven, vec!["test", "--also-make", "--projects", module]),
            None if is_maven => (&Maven, vec!["test"]),
            _ => (&Gradle, vec!["--project-dir", module.unwrap_or("."), source_set]),
        };
        let command_line = format!("{program} {}", shlex::try_join(arguments).ok()?);
        Some(TestTarget { driver, directory: root.to_owned(), command_line })
    }

    /// Head's production code needs head's dependencies and modules.
    fn overlay_test_code(&self, path: &str, _base_text: &str, head_text: &str) -> Option<String> {
        BUILD_FILES.contains(&get_file_name(path)).then(|| head_text.to_owned())
    }

    fn find_display_name(&self, project: &Project, path: &str, name: &str) -> Option<String> {
        let unit = load_declarations(project, path)?;
        let methods = unit.types.iter().flat_map(|it| &it.methods).filter(|it| it.name == name);
        let annotations = Vec::from_iter(methods.flat_map(|it| &it.modifiers.annotations));
        let find_template = |annotation_name: &str, element: &str, default: &str| {
            let annotation = annotations.iter().find(|it| it.name == annotation_name)?;
            Some(match annotation.elements.iter().find(|(key, _)| key == element).map(|(_, value)| &value.kind) {
                Some(ExprKind::Literal(Literal::String(text))) => text.replace("''", "'"),
                Some(_) => "{name}".to_owned(),
                None => default.to_owned(),
            })
        };
        find_template("ParameterizedTest", "name", "[{index}] {arguments}")
            .or_else(|| find_template("RepeatedTest", "name", "repetition {index} of {count}"))
            .or_else(|| find_template("TestFactory", "", "{name}"))
            .or_else(|| find_template("DisplayName", "value", ""))
    }
}
