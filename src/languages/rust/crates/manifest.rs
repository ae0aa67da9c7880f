//! Reads the targets, the default features and the local dependencies of a Cargo package.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::project::Project;
use crate::project::files::{ConfigValue, FileCache, Memo};
use crate::trace::term::SourceRange;
use crate::util::paths::{
    get_file_name, get_parent, get_stem, iter_ancestors, join_child, join_normalized, strip_directory_prefix,
};

pub const MANIFEST_NAME: &str = "Cargo.toml";

/// For each kind of target: its table, the directory in which Cargo discovers it, and the key that turns that off.
const DISCOVERED_TARGETS: [(&str, &str, &str); 4] = [
    ("bin", "src/bin", "autobins"),
    ("test", "tests", "autotests"),
    ("example", "examples", "autoexamples"),
    ("bench", "benches", "autobenches"),
];

/// A condition that a test needs in order to run, and that a default run is not known to meet.
#[derive(Clone)]
pub struct Requirement {
    pub canonical_form: String,
    pub range: SourceRange,
}

/// A library, binary, integration test, example or benchmark.
#[derive(Clone)]
pub struct CargoTarget {
    /// The name of its table in the manifest.
    pub kind: &'static str,
    pub name: String,
    pub path: String,
    pub requirements: Vec<Requirement>,
}

#[derive(Default)]
pub struct Package {
    pub directory: String,
    pub name: String,
    /// The library comes first.
    pub targets: Vec<CargoTarget>,
    pub default_features: BTreeSet<String>,
    /// The directories of the dependencies in the repository, by crate name.
    pub local_dependencies: BTreeMap<String, String>,
}

#[derive(Default)]
struct PackageCache(Memo<Arc<Package>>);

/// Returns the directory of the package that contains `path`. Without a manifest, Cargo's layout is assumed.
pub fn find_package_directory<'a>(project: &Project, path: &'a str) -> &'a str {
    let directories = || iter_ancestors(get_parent(path));
    directories()
        .find(|directory| project.is_file(&join_child(directory, MANIFEST_NAME)))
        .or_else(|| directories().filter(|it| matches!(get_file_name(it), "src" | "tests")).last().map(get_parent))
        .unwrap_or(get_parent(path))
}

pub fn load_package(project: &Project, directory: &str) -> Arc<Package> {
    project
        .extensions
        .get_or_default::<PackageCache>()
        .0
        .get_or_compute(directory, || Arc::new(read_package(&project.files, directory)))
}

pub fn read_package(files: &FileCache, directory: &str) -> Package {
    let manifest = files.load_config(&join_child(directory, MANIFEST_NAME));
    let workspace = iter_ancestors(directory)
        .find_map(|root| Some((root, files.load_config(&join_child(root, MANIFEST_NAME))?.get("workspace")?.clone())));
    ManifestReader { files, directory, manifest: manifest.as_deref(), workspace }.read_package()
}

/// Returns the features that `requested` enable according to the `features` table of a manifest.
pub fn resolve_features<'a>(features: Option<&'a ConfigValue>, mut requested: Vec<&'a str>) -> BTreeSet<String> {
    let mut enabled = BTreeSet::new();
    while let Some(feature) = requested.pop() {
        if enabled.insert(feature.to_owned()) {
            requested.extend(features.and_then(|it| it.get(feature)).into_iter().flat_map(ConfigValue::iter_strings));
        }
    }
    enabled
}

struct ManifestReader<'a> {
    files: &'a FileCache,
    directory: &'a str,
    manifest: Option<&'a ConfigValue>,
    /// The directory and the table of the enclosing workspace.
    workspace: Option<(&'a str, ConfigValue)>,
}

fn create_requirement(canonical_form: impl Into<String>, setting: &ConfigValue) -> Requirement {
    Requirement {
        canonical_form: canonical_form.into(),
        range: SourceRange::new(&setting.source, 0, setting.span).extend_to_line_start(),
    }
}

fn require_enabled(table: Option<&ConfigValue>, key: &str) -> Option<Requirement> {
    table?.get(key).filter(|setting| !setting.is_enabled()).map(|setting| create_requirement(key, setting))
}

fn get_string<'a>(table: Option<&'a ConfigValue>, key: &str) -> Option<&'a str> {
    table?.get(key)?.as_str()
}

impl ManifestReader<'_> {
    fn get(&self, key: &str) -> Option<&ConfigValue> {
        self.manifest?.get(key)
    }

    fn read_package(&self) -> Package {
        let name = get_string(self.get("package"), "name").unwrap_or(get_file_name(self.directory)).to_owned();
        let mut package = Package { directory: self.directory.to_owned(), name, ..Package::default() };
        package.default_features = resolve_features(self.get("features"), vec!["default"]);
        package.targets = self.list_targets(&package);
        package.local_dependencies = self.list_local_dependencies();
        package
    }

    fn list_targets(&self, package: &Package) -> Vec<CargoTarget> {
        let create = |kind, name: &str, path: String, key| {
            let requirements = Vec::from_iter(require_enabled(self.get("package"), key));
            CargoTarget { kind, name: name.to_owned(), path, requirements }
        };
        let mut targets = vec![
            create("lib", &package.name, join_child(self.directory, "src/lib.rs"), "autolib"),
            create("bin", &package.name, join_child(self.directory, "src/main.rs"), "autobins"),
        ];
        for (kind, directory, key) in DISCOVERED_TARGETS {
            let directory = join_child(self.directory, directory);
            for entry in self.files.list_directory(&directory).iter() {
                let path = entry.join_to_directory(&directory);
                let path = if path.ends_with(".rs") { path } else { join_child(&path, "main.rs") };
                targets.push(create(kind, get_stem(&entry.name), path, key));
            }
        }
        targets.retain(|target| self.files.is_file(&target.path));
        for kind in ["lib", "bin", "test", "example", "bench"] {
            for table in self.get(kind).map(ConfigValue::as_items).unwrap_or_default() {
                let name = get_string(Some(table), "name").unwrap_or(&package.name);
                let path = get_string(Some(table), "path").and_then(|path| join_normalized(self.directory, path));
                let is_replaced = |it: &mut CargoTarget| {
                    Some(&it.path) == path.as_ref() || (it.kind == kind && (kind == "lib" || it.name == name))
                };
                let discovered = targets.extract_if(.., is_replaced).last();
                let Some(path) = path.or(discovered.map(|it| it.path)) else { continue };
                let requirements = list_requirements(table, package);
                targets.insert(
                    if kind == "lib" { 0 } else { targets.len() },
                    CargoTarget { kind, name: name.to_owned(), path, requirements },
                );
            }
        }
        let membership = self.require_membership();
        targets.iter_mut().for_each(|target| target.requirements.extend(membership.clone()));
        targets
    }

    /// Returns a requirement if `cargo test` in the root of the workspace may omit this package.
    fn require_membership(&self) -> Option<Requirement> {
        let (root, workspace) = self.workspace.as_ref()?;
        let relative_path = strip_directory_prefix(root, self.directory)?;
        let matches = |patterns: &&ConfigValue| {
            let globs = patterns.iter_strings().filter_map(|it| globset::Glob::new(&join_normalized("", it)?).ok());
            globs.into_iter().any(|glob| glob.compile_matcher().is_match(relative_path))
        };
        let members =
            workspace.get("default-members").or(workspace.get("members").filter(|_| !relative_path.is_empty()));
        let setting = workspace.get("exclude").filter(matches).or(members.filter(|it| !matches(it)))?;
        Some(create_requirement("workspace member", setting))
    }

    fn list_local_dependencies(&self) -> BTreeMap<String, String> {
        let tables = ["dependencies", "dev-dependencies"].into_iter().filter_map(|key| self.get(key));
        let locate = |(name, dependency): &(String, ConfigValue)| {
            let (directory, dependency) =
                match self.workspace.as_ref().filter(|_| dependency.get("workspace").is_some()) {
                    Some((root, workspace)) => (*root, workspace.get("dependencies")?.get(name)?),
                    None => (self.directory, dependency),
                };
            Some((name.replace('-', "_"), join_normalized(directory, get_string(Some(dependency), "path")?)?))
        };
        tables.flat_map(ConfigValue::as_entries).filter_map(locate).collect()
    }
}

/// Returns the requirements that the `table` of a target states.
fn list_requirements(table: &ConfigValue, package: &Package) -> Vec<Requirement> {
    let features = table.get("required-features").into_iter().flat_map(|list| {
        let missing = list.iter_strings().filter(|feature| !package.default_features.contains(*feature));
        missing.map(|feature| create_requirement(format!("feature = \"{feature}\""), list))
    });
    features.chain(["test", "harness"].into_iter().filter_map(|key| require_enabled(Some(table), key))).collect()
}
