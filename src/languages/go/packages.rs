//! Finds the directory of an import path, and the declarations of a package, without parsing its files.

use std::sync::Arc;

use super::build_constraints::Constraint;
use super::syntax::outline::{Declaration, DeclarationKind, Header, list_declarations, parse_header};
use crate::project::Project;
use crate::project::files::{FileCache, Memo};
use crate::project::tags::notation::find_tags;
use crate::syntax::Module;
use crate::util::paths::{get_parent, iter_ancestors, join_child, join_normalized, strip_directory_prefix};

pub const TEST_SUFFIX: &str = "_test.go";

pub struct SourceFile {
    pub module: Arc<Module>,
    pub header: Header,
    pub constraint: Option<Constraint>,
    pub declarations: Vec<Declaration>,
}

#[derive(Default)]
struct FileIndex {
    files: Memo<Option<Arc<SourceFile>>>,
}

impl SourceFile {
    pub fn load_cached(project: &Project, path: &str) -> Option<Arc<Self>> {
        project.extensions.get_or_default::<FileIndex>().files.get_or_compute(path, || {
            let module = project.load_module(path)?;
            let header = parse_header(&module.source.text);
            let constraint = Constraint::parse(&module.source, header.package_offset);
            Some(Arc::new(Self { header, constraint, declarations: list_declarations(&module), module }))
        })
    }

    pub fn get_path(&self) -> &str {
        &self.module.source.path
    }

    /// Returns the text of the top-level statement that contains `declaration`, with the comments above it.
    pub fn get_text(&self, declaration: &Declaration) -> &str {
        self.module.get_chunk_text(&self.module.chunks()[declaration.chunk_index])
    }

    /// Returns `true` if a helper or a table has a tag, which may cover a part of a test in any file that uses it.
    pub fn has_shared_tag(&self) -> bool {
        let mut shared = self.declarations.iter().filter(|it| it.get_test_kind().is_none());
        shared.any(|it| !find_tags(self.get_text(it)).is_empty())
    }

    /// Returns the index of the package-level declaration of `name`.
    pub fn find_declaration(&self, name: &str) -> Option<usize> {
        self.declarations.iter().position(|it| it.name == name && !matches!(it.kind, DeclarationKind::Method(_)))
    }

    /// Returns `true` if this file may call a test from outside its own function, as a suite's runner does.
    pub fn imports_suite(&self) -> bool {
        self.header.imports.iter().any(|import| import.path.ends_with("testify/suite"))
    }
}

/// Returns `true` if the go tool ignores the file or directory called `name`.
pub fn is_ignored_name(name: &str) -> bool {
    name.starts_with(['_', '.']) || name == "testdata"
}

pub fn list_source_files(files: &FileCache, directory: &str) -> Vec<String> {
    let listing = files.list_directory(directory);
    let entries =
        listing.iter().filter(|it| it.kind.is_blob() && it.name.ends_with(".go") && !is_ignored_name(&it.name));
    entries.map(|entry| entry.join_to_directory(directory)).collect()
}

/// Returns the directory of the module that contains `directory`.
pub fn find_module_directory<'a>(files: &FileCache, directory: &'a str) -> Option<&'a str> {
    iter_ancestors(directory).find(|it| files.is_file(&join_child(it, "go.mod")))
}

/// Returns the directory of the package `specifier` as imported from `directory`, or `None` for a library.
pub fn resolve_import(files: &FileCache, directory: &str, specifier: &str) -> Option<String> {
    let resolve_in_module = |module_directory: &str| {
        let manifest = files.load_source(&join_child(module_directory, "go.mod"))?;
        let module_path =
            list_directives(&manifest.text).find(|words| words.first() == Some(&"module"))?.get(1).copied()?;
        join_normalized(module_directory, strip_module_path(module_path, specifier)?)
    };
    let resolve_in_manifests = |directory: &str| {
        let manifests =
            ["go.mod", "go.work"].into_iter().filter_map(|name| files.load_source(&join_child(directory, name)));
        // The targets of `replace` and `use` are other modules of the repository.
        let targets = manifests.flat_map(|manifest| {
            let words = list_directives(&manifest.text).flatten().filter(|word| word.starts_with('.'));
            words.filter_map(|word| join_normalized(get_parent(&manifest.path), word)).collect::<Vec<_>>()
        });
        let module_directories = std::iter::once(directory.to_owned()).chain(targets);
        module_directories.filter_map(|it| resolve_in_module(&it)).find(|it| files.is_directory(it))
    };
    iter_ancestors(directory).find_map(resolve_in_manifests)
}

/// Returns the import path `specifier` of a library without the major version of its module, so that an upgrade keeps
/// its names. Only `go.mod` distinguishes that suffix from a package that is called `v2`.
pub fn strip_major_version(files: &FileCache, directory: &str, specifier: &str) -> String {
    let strip_version = || {
        specifier.contains("/v").then_some(())?;
        let manifest = files.load_source(&join_child(find_module_directory(files, directory)?, "go.mod"))?;
        list_directives(&manifest.text).flatten().find_map(|module_path| {
            let (name, _) = module_path.rsplit_once("/v").filter(|(_, version)| version.parse::<u32>().is_ok())?;
            strip_module_path(module_path, specifier).map(|_| [name, &specifier[module_path.len()..]].concat())
        })
    };
    strip_version().unwrap_or_else(|| specifier.to_owned())
}

fn strip_module_path<'a>(module_path: &str, specifier: &'a str) -> Option<&'a str> {
    if specifier == module_path { Some("") } else { strip_directory_prefix(module_path, specifier) }
}

/// Returns the unquoted words of each line of a `go.mod` or `go.work` file.
fn list_directives(manifest: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = manifest.lines().filter_map(|line| line.split("//").next());
    lines.map(|line| line.split_whitespace().map(|word| word.trim_matches('"')).collect())
}
