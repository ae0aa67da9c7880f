//! Detects the repository layout for an initial policy, and creates files without overwriting any.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::code_owners::{CodeOwners, LOCATIONS};
use super::gate_files::{WORKFLOW_PATH, find_gate_workflows, find_unowned_files};
use super::{Checkout, Error, WriteResult};
use crate::claims::{Languages, list_frontends, list_toolchains};
use crate::git::{Repository, Tree};
use crate::policy::{INDEX_PATH, POLICY_PATH, SpecFormat};
use crate::spec::{self, Clause, Specs, formats};
use crate::util::paths::{get_file_name, get_parent, get_stem, strip_directory_prefix};

/// The directories searched for specs when no file has a clause marker.
const SPEC_DIRECTORIES: [&str; 5] = ["spec", "specs", "specification", "specifications", "requirements"];
/// Directories of tests and test helpers that the gate does not recognize by default.
const TEST_DIRECTORIES: [&str; 4] = ["acceptance", "integration_tests", "qa", "spec"];
/// Directories of sample projects, whose dependencies the generated workflow does not install.
const SAMPLE_DIRECTORIES: [&str; 4] = ["doc", "docs", "examples", "samples"];
const MAX_PROJECT_DEPTH: usize = 2;
/// The name and spec path of the placeholder area that `init` writes when it finds no spec.
pub(super) const DEFAULT_AREA: (&str, &str) = ("product", "specs/product.md");

/// The template context for the generated files.
#[derive(Debug, Default, Serialize)]
pub struct DetectedLayout {
    /// The spec paths of each area. Empty if the index file lists them.
    pub areas: BTreeMap<String, BTreeSet<String>>,
    pub formats: BTreeSet<SpecFormat>,
    /// The test directories that the gate does not recognize by name, for the policy's `tests` node.
    pub test_folders: BTreeSet<String>,
    /// The number of test files of each language, under the key `<name>_test_files`.
    #[serde(flatten)]
    pub test_file_counts: BTreeMap<String, usize>,
    /// The display name and the number of test files of each language, in the order of the registry.
    pub languages: Vec<(&'static str, usize)>,
    /// The directory and the command of each workflow step that installs dependencies.
    pub install_steps: Vec<(String, String)>,
}

/// The setup steps that the user must still complete.
#[derive(Debug, Serialize)]
pub struct PendingSetup {
    pub clauses: usize,
    pub tagged_tests: usize,
    /// An area name and its spec path, used in the sample marker.
    pub first_area: Option<(String, String)>,
    /// A clause ID, used in the sample tag.
    pub first_clause: Option<String>,
    pub codeowners_path: &'static str,
    /// The CODEOWNERS patterns that need an owner.
    pub unowned: BTreeSet<String>,
}

pub fn detect_layout(languages: Languages, tree: &Tree) -> Result<DetectedLayout, Error> {
    let frontends = list_frontends(languages);
    let mut files = tree.list_files("")?;
    files.retain(|path| !frontends.is_installed_dependency(path));
    let mut layout = DetectedLayout::default();
    let is_optional_test_directory = |name: &str| {
        TEST_DIRECTORIES.contains(&name)
            || frontends.iter().any(|it| it.get_conventions().optional_test_directories.contains(&name))
    };
    let test_files: Vec<_> = files.iter().filter(|path| frontends.is_test_source_file(path)).collect();
    for language in frontends.iter() {
        let file_count = test_files.iter().filter(|path| language.is_source_file(path)).count();
        layout.test_file_counts.insert(format!("{}_test_files", language.get_name()), file_count);
        layout.languages.push((language.get_conventions().display_name, file_count));
    }
    for path in test_files {
        let mut directories = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let test_directory = directories.find(|directory| is_optional_test_directory(get_file_name(directory)));
        layout
            .test_folders
            .extend(test_directory.filter(|directory| !frontends.is_test_side_by_name(directory)).map(String::from));
    }
    layout.install_steps = list_install_steps(languages, &files);
    if !tree.is_file(INDEX_PATH)? {
        files.retain(|path| spec::is_markdown(path) && !frontends.is_test_side_by_name(get_parent(path)));
        layout.formats = formats::detect_formats(&files);
        let is_in_format =
            |path: &String| layout.formats.iter().any(|it| strip_directory_prefix(&it.root, path).is_some());
        files.retain(|path| !is_in_format(path));
        layout.areas = detect_areas(tree, &files, &layout.formats)?;
    }
    Ok(layout)
}

/// Returns an install command for the root, and for each directory near it that has a lockfile of its own.
fn list_install_steps(languages: Languages, files: &[String]) -> Vec<(String, String)> {
    let (frontends, toolchains) = (list_frontends(languages), list_toolchains(languages));
    let mut names_by_directory = BTreeMap::<_, Vec<_>>::new();
    // Skip paths with `$`: in the workflow, GitHub would evaluate a `${{ }}` expression in a directory's name.
    for path in files.iter().filter(|path| path.matches('/').count() <= MAX_PROJECT_DEPTH && !path.contains('$')) {
        names_by_directory.entry(get_parent(path)).or_default().push(get_file_name(path));
    }
    names_by_directory.retain(|directory, _| {
        !frontends.is_test_side_by_name(directory) && !directory.split('/').any(|it| SAMPLE_DIRECTORIES.contains(&it))
    });
    let mut steps = Vec::new();
    for (directory, names) in names_by_directory {
        let applicable =
            toolchains.iter().filter(|it| directory.is_empty() || names.iter().any(|name| it.is_lockfile(name)));
        steps.extend(applicable.filter_map(|it| Some((directory.to_owned(), it.find_install_command(&names)?))));
    }
    steps
}

/// Returns the areas of the markers in `documents`. Without markers or `formats`, infers the areas from the paths.
fn detect_areas(
    tree: &Tree,
    documents: &[String],
    formats: &BTreeSet<SpecFormat>,
) -> Result<BTreeMap<String, BTreeSet<String>>, Error> {
    let get_area_and_path = |clause: &Clause| {
        let area = clause.id.split('/').next().filter(|area| !area.is_empty())?;
        Some((area.to_owned(), clause.location.path.clone()))
    };
    let mut found: Vec<_> =
        Specs::read_candidates(tree, documents.to_vec())?.iter_clauses().filter_map(get_area_and_path).collect();
    if found.is_empty() && formats.is_empty() {
        found = documents.iter().filter_map(|path| Some((guess_area(path)?, path.clone()))).collect();
    }
    if found.is_empty() && formats.is_empty() {
        found.push((DEFAULT_AREA.0.to_owned(), DEFAULT_AREA.1.to_owned()));
    }
    let mut areas: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (area, path) in found {
        areas.entry(area).or_default().insert(path);
    }
    Ok(areas)
}

/// Infers the area from `path`: `billing` for both `specs/billing.md` and `docs/specs/billing/refunds.md`.
pub(super) fn guess_area(path: &str) -> Option<String> {
    let is_spec_name = |name: &&str| SPEC_DIRECTORIES.contains(&get_stem(name).to_lowercase().as_str());
    let mut names = path.split('/').skip_while(|name| !is_spec_name(name)).peekable();
    names.peek()?;
    let area =
        get_stem(names.nth(1).unwrap_or(DEFAULT_AREA.0)).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
    (!matches!(area.as_str(), "" | "readme")).then_some(area)
}

pub fn create_policy(repository: &Repository, text: String) -> Result<WriteResult, Error> {
    create_if_missing(repository, POLICY_PATH, text)
}

/// Creates the workflow from `text`, unless a workflow of any name already runs specgate.
pub fn create_workflow(repository: &Repository, tree: &Tree, text: String) -> Result<WriteResult, Error> {
    create_if_missing(repository, find_gate_workflows(tree)?.first().map_or(WORKFLOW_PATH, String::as_str), text)
}

fn create_if_missing(repository: &Repository, path: &str, text: String) -> Result<WriteResult, Error> {
    let file = repository.lock_file(path)?;
    let new = file.content().map_or(text.into_bytes(), Vec::from);
    super::write_if_changed(file, &new, crate::util::text::decode(&new))
}

pub fn find_pending_setup(checkout: &Checkout) -> Result<PendingSetup, Error> {
    let Checkout { tree, policy, specs, .. } = checkout;
    let owners = CodeOwners::read(tree)?;
    let codeowners_path = owners.path.unwrap_or(LOCATIONS[0]);
    let mut paths = find_unowned_files(checkout, &owners)?;
    let spec_paths = policy.iter_spec_patterns().map(|pattern| pattern.as_str()).filter(|path| spec::is_markdown(path));
    paths.extend(spec_paths.chain([codeowners_path]).filter(|it| owners.find_owners(it).is_empty()).map(String::from));
    let pattern = |path: &String| match get_parent(path) {
        directory if path.ends_with('/') || SPEC_DIRECTORIES.contains(&get_file_name(directory)) => {
            format!("/{directory}/").replace(' ', "\\ ")
        }
        _ => format!("/{path}").replace(' ', "\\ "),
    };
    let first_area = policy.areas.iter().find_map(|(name, area)| Some((name.clone(), area.specs.first()?)));
    Ok(PendingSetup {
        clauses: specs.iter_clauses().count(),
        tagged_tests: checkout.list_citing_tests()?.len(),
        first_area: first_area.map(|(name, spec)| (name, spec.as_str().to_owned())),
        first_clause: specs.iter_clauses().next().map(|clause| clause.id.clone()),
        codeowners_path,
        unowned: paths.iter().map(pattern).collect(),
    })
}
