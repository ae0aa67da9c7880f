//! Resolves Node-style paths to files and directories.

use crate::git::Kind;
use crate::project::files::FileCache;
use crate::util::paths::{get_file_name, join_child, join_normalized};

const EXTENSIONS: [&str; 9] = [".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".json"];
/// Pairs of compiled and source extensions. TypeScript imports a file by its compiled name.
const COMPILED_EXTENSIONS: [(&str, &str); 5] =
    [(".js", ".ts"), (".js", ".tsx"), (".jsx", ".tsx"), (".mjs", ".mts"), (".cjs", ".cts")];
const BUILD_DIRECTORIES: [&str; 5] = ["dist", "lib", "build", "out", "distribution"];
const MODULE_FORMATS: [&str; 3] = ["esm", "cjs", "es"];
/// The number of directory levels that `**` in a workspace pattern covers.
const MAX_WORKSPACE_DEPTH: usize = 4;

impl FileCache {
    /// Resolves `path` to a file, allowing its extension or `/index` to be omitted.
    pub fn resolve_node_path(&self, path: &str) -> Option<String> {
        self.resolve_extension(path).or_else(|| self.resolve_directory_entry(path))
    }

    /// Returns the directories below `directory` that match `pattern`, such as `packages/*`.
    pub fn find_matching_directories(&self, directory: &str, pattern: &str) -> Vec<String> {
        let list_subdirectories = |directory: &String| {
            let listing = self.list_directory(directory);
            let directories = listing
                .iter()
                .filter(|it| it.kind == Kind::Directory && !self.languages.is_installed_dependency(&it.name));
            directories.map(|entry| entry.join_to_directory(directory)).collect::<Vec<_>>()
        };
        pattern.split('/').fold(vec![directory.to_owned()], |found, part| match part {
            "**" => {
                std::iter::successors(Some(found), |level| Some(level.iter().flat_map(list_subdirectories).collect()))
                    .take(MAX_WORKSPACE_DEPTH)
                    .flatten()
                    .collect()
            }
            _ if part.contains('*') => {
                let inner = found.iter().flat_map(list_subdirectories);
                inner.filter(|path| match_wildcard(part, get_file_name(path)).is_some()).collect()
            }
            _ => found
                .iter()
                .filter_map(|directory| join_normalized(directory, part))
                .filter(|path| self.is_directory(path))
                .collect(),
        })
    }

    /// Resolves `path` to a file, allowing its extension to be omitted or to be that of the compiled file.
    pub fn resolve_extension(&self, path: &str) -> Option<String> {
        let sources = COMPILED_EXTENSIONS
            .iter()
            .filter_map(|(compiled_extension, source)| Some([path.strip_suffix(compiled_extension)?, source].concat()));
        let extended = EXTENSIONS.iter().map(|extension| [path, extension].concat());
        std::iter::once(path.to_owned()).chain(sources).chain(extended).find(|file| self.is_file(file))
    }

    /// Returns the source file for `path`, a build output that is not in the repository.
    pub fn resolve_build_source(&self, path: &str) -> Option<String> {
        let parts: Vec<_> = path.split('/').collect();
        let build_index = parts.iter().rposition(|part| BUILD_DIRECTORIES.contains(part))?;
        let inner = parts[build_index + 1..].iter().skip_while(|part| MODULE_FORMATS.contains(part));
        let source = Vec::from_iter(parts[..build_index].iter().chain([&"src"]).chain(inner).copied()).join("/");
        self.resolve_extension(&source).or_else(|| self.resolve_extension(&join_child(&source, "index")))
    }

    /// Returns the entry point of `directory`, from its `package.json` or its `index` file.
    pub fn resolve_directory_entry(&self, directory: &str) -> Option<String> {
        if !self.is_directory(directory) {
            return None;
        }
        let resolve_index = |directory: &str| self.resolve_extension(&join_child(directory, "index"));
        let manifest = self.load_config(&join_child(directory, "package.json"));
        let get_entry_point = |key| join_normalized(directory, manifest.as_ref()?.get(key)?.as_str()?);
        let entry_points = Vec::from_iter(["source", "main", "module"].into_iter().filter_map(get_entry_point));
        let found = entry_points.iter().find_map(|path| self.resolve_extension(path).or_else(|| resolve_index(path)));
        found.or_else(|| resolve_index(directory)).or_else(|| self.resolve_build_source(entry_points.first()?))
    }
}

/// Returns the substring of `text` that the `*` in `pattern` matches, or `None` if `pattern` does not match.
pub fn match_wildcard<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((prefix, suffix)) => text.strip_prefix(prefix)?.strip_suffix(suffix),
        None => (pattern == text).then_some(""),
    }
}
