//! Finds the files that declare types, and the resources on the test class path.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::project::Project;
use crate::project::files::{FileCache, Memo};
use crate::trace::NameSet;
use crate::util::paths::{get_parent, get_stem, iter_ancestors, join_child, join_normalized};
use crate::util::text::{is_word_character, split_words};

/// Library types that are commonly used without a single-type import. `find_type_file` skips its slower searches for them.
static COMMON_TYPES: NameSet = NameSet::new(
    "String StringBuilder Object Integer Long Double Float Boolean Character Byte Short Math System Class Override \
     Suppress* Exception RuntimeException Throwable AssertionError Illegal* NullPointerException List Map Set Arrays \
     Test Tag DisplayName Nested Before* After* Assertions Arguments",
);

pub static TOP_LEVEL_PACKAGES: NameSet = NameSet::new("java javax jakarta junit org com net io");

#[derive(Default)]
struct TypeIndex {
    /// The paths of all Java files, by stem.
    paths: OnceLock<FxHashMap<String, Vec<String>>>,
    /// For each directory, the file of each top-level type that is not public.
    auxiliary_types: Memo<Arc<FxHashMap<String, String>>>,
}

pub fn is_type_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// Splits `qualified_name` into its package and the names from its top-level type on.
pub fn split_package(qualified_name: &str) -> (&str, &str) {
    let length: usize = qualified_name.split_inclusive('.').take_while(|it| !is_type_name(it)).map(str::len).sum();
    (qualified_name[..length].trim_end_matches('.'), &qualified_name[length..])
}

/// Returns the first segment of `package` that is not a top-level domain.
pub fn get_organization(package: &str) -> Option<&str> {
    package.split('.').find(|it| it.len() > 2 && !TOP_LEVEL_PACKAGES.contains(it) && *it != "github")
}

pub fn qualify_name(owner: &str, name: &str) -> String {
    if owner.is_empty() { name.to_owned() } else { format!("{owner}.{name}") }
}

/// Returns the file that declares the top-level type in `qualified_name`. Of several, the nearest to `directory`.
pub fn find_type_file(project: &Project, directory: &str, qualified_name: &str) -> Option<String> {
    let (package, names) = split_package(qualified_name);
    let name = names.split('.').next().filter(|it| !it.is_empty() && !package.starts_with("java."))?;
    let (index, package_directory) = (project.extensions.get_or_default::<TypeIndex>(), package.replace('.', "/"));
    // Most types are in the conventional directories of the same module, which spares listing the repository.
    if let Some((module, _)) = directory.rsplit_once("src/test/java") {
        let file_path = join_child(&package_directory, &format!("{name}.java"));
        let mut paths = ["test", "main"].iter().map(|set| format!("{module}src/{set}/java/{file_path}"));
        let found = paths.find(|it| project.is_file(it));
        if found.is_some() || COMMON_TYPES.contains(name) || is_standard_package(package) {
            return found;
        }
    }
    let paths = index.paths.get_or_init(|| {
        let mut paths = FxHashMap::<_, Vec<_>>::default();
        for path in project.find_files("", &|path| path.ends_with(".java")) {
            paths.entry(get_stem(&path).to_owned()).or_default().push(path);
        }
        paths
    });
    // The compiler does not require the directory of a file to match its package.
    let is_in_package = |path: &&String| project.load_source(path).is_some_and(|it| scan_package(&it.text) == package);
    let measure_proximity = |path: &&String| {
        (get_parent(path) == directory, path.bytes().zip(directory.bytes()).take_while(|(a, b)| a == b).count())
    };
    let found = paths.get(name).and_then(|it| it.iter().filter(is_in_package).max_by_key(measure_proximity));
    if found.is_some() || COMMON_TYPES.contains(name) || !directory.ends_with(&package_directory) {
        return found.cloned();
    }
    index
        .auxiliary_types
        .get_or_compute(directory, || Arc::new(scan_auxiliary_types(project, directory)))
        .get(name)
        .cloned()
}

pub fn list_source_files(files: &FileCache, directory: &str) -> Vec<String> {
    files
        .list_directory(directory)
        .iter()
        .filter(|it| it.name.ends_with(".java"))
        .map(|it| it.join_to_directory(directory))
        .collect()
}

/// Iterates over the top-level types of the source `text` that are not public.
pub fn scan_package_private_types(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().filter(|line| line.starts_with(['a', 'c', 'e', 'f', 'i', 'r', 's', '@']));
    let is_keyword = |word: &&str| ["class", "interface", "enum", "record"].contains(word);
    lines.filter_map(move |line| {
        split_words(line).take_while(|it| *it != "public").skip_while(|it| !is_keyword(it)).nth(1)
    })
}

fn scan_auxiliary_types(project: &Project, directory: &str) -> FxHashMap<String, String> {
    let mut types = FxHashMap::default();
    for source in list_source_files(project, directory).iter().filter_map(|path| project.load_source(path)) {
        types.extend(scan_package_private_types(&source.text).map(|name| (name.to_owned(), source.path.clone())));
    }
    types
}

fn scan_package(text: &str) -> &str {
    text.lines()
        .find_map(|line| Some(line.trim_start().strip_prefix("package ")?.split_once(';')?.0.trim()))
        .unwrap_or_default()
}

/// Returns the qualified name of every type that `text` may use.
pub fn scan_imports(text: &str) -> Vec<String> {
    // A `*` ends a name, as a wildcard or as an operator.
    let parts = text.split(|it: char| !is_word_character(it) && it != '.' && it != '*');
    let names: FxHashSet<_> = parts.flat_map(|it| it.split_inclusive('*')).collect();
    let wildcards = names
        .iter()
        .filter_map(|it| it.strip_suffix(".*"))
        .filter(|it| split_package(it).1.is_empty() && !is_standard_package(it));
    let packages: Vec<_> = wildcards.chain([scan_package(text)]).collect();
    let mut specifiers = Vec::new();
    for (package, members) in names.iter().map(|it| split_package(it)).filter(|(_, members)| !members.is_empty()) {
        let name = members.split('.').next().unwrap_or(members);
        match package {
            "" => specifiers.extend(packages.iter().map(|package| qualify_name(package, name))),
            _ => specifiers.push(qualify_name(package, name)),
        }
    }
    specifiers
}

/// Returns `true` if the types of `package` are identified by their simple names, however they are imported.
pub fn is_standard_package(package: &str) -> bool {
    static PACKAGES: NameSet = NameSet::new(
        "java.lang* java.util* java.math java.time* java.io java.nio* org.junit* junit.* org.assertj* org.hamcrest* org.mockito* com.google.common.truth*",
    );
    PACKAGES.contains(package)
}

/// Returns the resource directory of the source file at `path`, and the directory of its package in it.
pub fn find_resource_directory(project: &Project, path: &str) -> Option<(String, String)> {
    let directory = get_parent(path);
    let root = iter_ancestors(directory)
        .find(|it| it.ends_with("/java") && project.is_directory(&join_child(get_parent(it), "resources")))?;
    let resources = join_child(get_parent(root), "resources");
    Some((resources.clone(), resources + &directory[root.len()..]))
}

/// Returns the file that the resource `name` denotes in the source file at `path`.
pub fn find_resource(project: &Project, path: &str, name: &str) -> Option<String> {
    let ((resources, package_directory), name) =
        (find_resource_directory(project, path)?, name.trim_start_matches("classpath:"));
    let directories = [&package_directory, &resources].into_iter().skip(name.starts_with('/').into());
    directories.filter_map(|it| join_normalized(it, name.trim_start_matches('/'))).find(|it| project.is_file(it))
}
