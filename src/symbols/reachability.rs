//! The import graph of production code: which files a set of modules can load, and which names they contain.
//! Files are scanned without parsing, on the first query that reaches them.

use std::collections::BTreeSet;
use std::hash::Hasher;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::name_resolution::{FileScan, SymbolIndex};
use super::{Symbol, SymbolDiff};
use crate::finding::Side;
use crate::project::NameStyle;
use crate::syntax::tokens::{Lexer, LexerRules};
use crate::util::text::{split_identifier, split_words};

/// If more files than this are reachable, every file is assumed to be reachable.
const MAX_REACHABLE_FILES: usize = 5000;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The functions that resolve their first argument against the working directory.
const PATH_FUNCTIONS: [&str; 8] =
    ["open", "Path", "exists", "isfile", "listdir", "readFile", "readFileSync", "existsSync"];
const WORKING_DIRECTORY_FUNCTIONS: [&str; 2] = ["cwd", "getcwd"];

/// The files that some modules import, transitively, including those modules.
pub struct ReachableCode {
    /// Each file with its scan, or with `None` if a mock replaces it.
    files: FxHashMap<String, Option<Arc<FileScan>>>,
    /// Whether one of the files imports a module by a computed name. `files` then has all production code.
    has_dynamic_import: bool,
    /// The cache key, which identifies this set of files.
    key: String,
}

/// Hashes `identifier` so that its spellings in snake case, camel case and upper case are equal.
pub fn hash_identifier(identifier: &str) -> u64 {
    let letters = identifier.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    let mut hasher = FxHasher::default();
    letters.for_each(|letter| hasher.write_u8(letter));
    hasher.finish()
}

impl ReachableCode {
    pub fn contains_file(&self, path: &str) -> bool {
        self.has_dynamic_import || self.files.contains_key(path)
    }

    /// Returns `true` if the file at `path` is imported, but a mock replaces it.
    pub fn is_replaced_file(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(Option::is_none)
    }

    pub fn shares_file_with(&self, other: &Self) -> bool {
        other.files.keys().any(|path| self.contains_file(path))
    }

    /// Returns `true` if each identifier in `name` occurs in a reachable file.
    pub fn mentions_name(&self, name: &str) -> bool {
        split_words(name)
            .map(hash_identifier)
            .all(|hash| self.files.values().flatten().any(|file_scan| file_scan.identifier_hashes.contains(&hash)))
    }

    /// Like `mentions_name`, but a prefix and a suffix of `name` may occur separately. A settings library builds
    /// `APP_TIMEOUT` from `APP_` and `timeout`.
    pub fn mentions_name_parts(&self, name: &str) -> bool {
        let words = split_identifier(name);
        (0..words.len()).any(|index| self.mentions_name(&[words[..index].concat(), words[index..].concat()].join(" ")))
    }
}

/// Returns `true` if `code` ends with `==`, `!=` or `case`, so that a string after it is compared and not produced.
fn ends_with_comparison(code: &str) -> bool {
    ["==", "!=", " case", "\tcase"].iter().any(|operator| code.trim_end().ends_with(operator))
}

/// Returns `text` with spaces in place of its comments and of the strings that contain whitespace.
fn blank_out_prose(text: &str, rules: &'static LexerRules) -> String {
    let (mut code, mut offset) = (String::with_capacity(text.len()), 0);
    for token in Lexer::new(text, rules).filter(|token| !token.text.contains(char::is_whitespace)) {
        let gap = text.get(offset..token.start).unwrap_or_default();
        code.extend(gap.chars().map(|it| if it == '\n' { it } else { ' ' }).chain(token.text.chars()));
        offset = token.end();
    }
    code
}

/// Returns `true` if the source `text` reads the working directory, or opens a relative path that is a literal.
fn uses_working_directory(text: &str, rules: &'static LexerRules) -> bool {
    let tokens = Vec::from_iter(Lexer::new(text, rules).map(|token| token.text));
    tokens.array_windows().any(|&[previous, function, parenthesis, argument]| {
        // The argument of an `open` method is a mode, and a path after `/` has another parent.
        let is_path = PATH_FUNCTIONS.contains(&function) && previous != "/" && (previous, function) != (".", "open");
        let is_relative = argument.strip_prefix(QUOTES).is_some_and(|path| !path.starts_with(['/', '~', '$']));
        parenthesis == "(" && (WORKING_DIRECTORY_FUNCTIONS.contains(&function) || (is_path && is_relative))
    })
}

impl SymbolIndex<'_> {
    /// Returns `true` if `specifier`, which resolves to no file, appears to name a first-party module.
    fn is_unresolved_first_party_import(&self, importer_path: &str, specifier: &str) -> bool {
        let Some(language) = self.languages.find_by_path(importer_path) else { return false };
        let has_own_prefix =
            language.get_library_tables().own_import_prefixes.iter().any(|it| specifier.starts_with(it));
        if language.get_conventions().name_style != NameStyle::Dotted {
            return has_own_prefix;
        }
        // The last segment of a dotted specifier may be a member rather than a module.
        let is_resolved = |module: &str| self.project.resolve_import(importer_path, module).is_some();
        let module = specifier.rsplit_once('.').map(|it| it.0).filter(|it| !it.is_empty() && !it.ends_with('.'));
        module.is_some_and(|it| !is_resolved(it) && (has_own_prefix || it.split('.').next().is_some_and(is_resolved)))
    }

    /// Returns `true` if `text`, the source at `path`, has an unresolved first-party import outside its comments and
    /// messages. The scan for imports does not skip those by itself.
    fn has_unresolved_import(&self, path: &str, text: &str) -> bool {
        let Some(language) = self.languages.find_by_path(path) else { return true };
        let code = blank_out_prose(text, language.get_lexer_rules());
        self.project.languages.scan_imports(path, &code).iter().any(|specifier| {
            self.project.resolve_import(path, specifier).is_none()
                && self.is_unresolved_first_party_import(path, specifier)
        })
    }

    pub(super) fn list_production_files(&self) -> &[String] {
        let project = self.project;
        self.production_paths.get_or_init(|| project.find_files("", &|path| project.is_production_code(path)))
    }

    fn scan_file(&self, path: &str) -> Arc<FileScan> {
        self.file_scans.get_or_compute(path, || {
            let project = self.project;
            let text = project.is_file(path).then(|| project.read_text(path)).flatten().unwrap_or_default();
            let text = self.languages.find_by_path(path).map_or((*text).into(), |it| it.strip_type_imports(&text));
            let has_dynamic_import =
                project.languages.find_by_path(path).is_some_and(|it| it.has_dynamic_import(&text));
            let package_files = project.languages.iter().flat_map(|it| it.list_package_files(project, path));
            let (mut imported_paths, mut may_be_incomplete) = (Vec::from_iter(package_files), false);
            for specifier in project.languages.scan_imports(path, &text) {
                match project.resolve_import(path, &specifier) {
                    Some(target) => imported_paths.push(target),
                    None => may_be_incomplete |= self.is_unresolved_first_party_import(path, &specifier),
                }
            }
            let is_incomplete = may_be_incomplete && self.has_unresolved_import(path, &text);
            let identifiers: FxHashSet<_> = split_words(&text).collect();
            Arc::new(FileScan {
                imported_paths: (!is_incomplete).then_some(imported_paths),
                has_dynamic_import,
                identifier_hashes: identifiers.into_iter().map(hash_identifier).collect(),
            })
        })
    }
}

impl SymbolDiff<'_> {
    /// Returns the paths of the modules that are loaded to reach `symbol` on `side`, outermost first. The result is
    /// empty for a library, and `None` for a module of the project that cannot be resolved.
    pub fn list_loaded_modules(&self, side: Side, symbol: &Symbol) -> Option<Vec<String>> {
        let (symbol_index, importer_path) = (self.get_index(side), &*symbol.importer_path);
        let project = symbol_index.project;
        if symbol_index.get_name_style(importer_path) == Some(NameStyle::Dotted) {
            let ends = symbol.name.match_indices('.').map(|(offset, _)| offset).chain([symbol.name.len()]);
            let paths =
                Vec::from_iter(ends.map_while(|end| project.resolve_import(importer_path, &symbol.name[..end])));
            // A package directory has no members of its own, so the next segment is a module that is missing.
            let is_missing = paths.last().is_some_and(|it| project.is_directory(it))
                && paths.len() <= symbol.name.matches('.').count();
            return (!is_missing).then_some(paths);
        }
        match symbol.name.rsplit_once('#') {
            Some((module, _)) if project.is_file(module) || project.is_directory(module) => {
                Some(vec![module.to_owned()])
            }
            Some((module, _)) if symbol_index.is_unresolved_first_party_import(importer_path, module) => None,
            _ => Some(Vec::new()),
        }
    }

    /// Returns the path of the file that defines `symbol` on `side`, following re-exports.
    pub fn find_defining_file(&self, side: Side, symbol: &Symbol) -> Option<String> {
        self.get_index(side).resolve_symbol(symbol).file.map(|file| file.source.path.clone())
    }

    /// Returns the code that the modules at `root_paths` can load on `side`, or `None` if that cannot be determined.
    /// The modules at `replaced_paths` run no code and import nothing. A dynamic import may load any production file.
    pub fn find_reachable_code(
        &self,
        side: Side,
        root_paths: &BTreeSet<String>,
        replaced_paths: &BTreeSet<String>,
    ) -> Option<Arc<ReachableCode>> {
        let key = format!("{side:?}{root_paths:?}{replaced_paths:?}");
        self.reachable_code_cache.get_or_compute(&key, || {
            let (mut pending, mut files) = (Vec::from_iter(root_paths.iter().cloned()), FxHashMap::default());
            while let Some(path) = pending.pop() {
                if files.contains_key(&path) {
                    continue;
                }
                let file_scan = (!replaced_paths.contains(&path)).then(|| self.get_index(side).scan_file(&path));
                if let Some(file_scan) = &file_scan {
                    let imported_paths =
                        file_scan.imported_paths.as_ref().filter(|_| files.len() < MAX_REACHABLE_FILES)?;
                    pending.extend(imported_paths.iter().filter(|it| !files.contains_key(*it)).cloned());
                }
                files.insert(path, file_scan);
            }
            let has_dynamic_import = files.values().flatten().any(|file_scan| file_scan.has_dynamic_import);
            if has_dynamic_import {
                let paths = self.get_index(side).list_production_files();
                if paths.len() > MAX_REACHABLE_FILES {
                    return None;
                }
                for path in paths {
                    files.entry(path.clone()).or_insert_with(|| Some(self.get_index(side).scan_file(path)));
                }
            }
            Some(Arc::new(ReachableCode { files, has_dynamic_import, key: key.clone() }))
        })
    }

    /// Returns `true` if `code` may produce the string `value`. A value of one word may be derived from an identifier.
    /// A longer one must occur in full, or end with the literal suffix of a string: ` failed` in `"{name} failed"`.
    pub fn may_produce_string(&self, side: Side, code: &ReachableCode, value: &str) -> bool {
        let Some(last_word) = split_words(value).skip(1).last() else { return code.mentions_name(value) };
        let is_produced_by = |(path, file_scan): (&String, &Option<Arc<FileScan>>)| {
            file_scan.as_ref().is_some_and(|it| it.identifier_hashes.contains(&hash_identifier(last_word)))
                && self.get_project(side).read_text(path).is_none_or(|text| {
                    let has_suffix = |quote: &char| {
                        let suffix = format!("{last_word}{quote}");
                        text.match_indices(&suffix).any(|(offset, _)| {
                            let start = text[..offset].rfind([*quote, '}']).map_or(0, |index| index + 1);
                            let is_compared = text[..start].strip_suffix(*quote).is_some_and(ends_with_comparison);
                            !is_compared && value.ends_with(&text[start..offset + last_word.len()])
                        })
                    };
                    let is_uncompared =
                        |(offset, _)| !text[..offset].strip_suffix(QUOTES).is_some_and(ends_with_comparison);
                    text.match_indices(value).any(is_uncompared) || QUOTES.iter().any(has_suffix)
                })
        };
        self.memoize_query(&["string", &code.key, value], || code.files.iter().any(is_produced_by))
    }

    /// Returns `true` if a file of `code` reads the working directory, or opens a relative path that is a literal.
    pub fn depends_on_working_directory(&self, side: Side, code: &ReachableCode) -> bool {
        let SymbolIndex { project, languages, .. } = self.get_index(side);
        let depends = |path: &String| {
            self.memoize_query(&["working directory", &format!("{side:?}"), path], || {
                let source = project.read_text(path).zip(languages.find_by_path(path));
                source.is_some_and(|(text, language)| uses_working_directory(&text, language.get_lexer_rules()))
            })
        };
        code.files.iter().any(|(path, file_scan)| file_scan.is_some() && depends(path))
    }

    /// Returns `true` if the changed production files mention `name` more often on `side` than in the other revision.
    pub fn has_more_uses(&self, side: Side, name: &str) -> bool {
        let count_uses = |symbol_index: &SymbolIndex| -> usize {
            let sources = self.get_changed_paths().iter().filter_map(|path| symbol_index.project.load_source(path));
            let sources = sources.filter(|source| source.text.contains(name));
            sources.map(|source| split_words(&source.text).filter(|it| *it == name).count()).sum()
        };
        self.memoize_query(&["uses", &format!("{side:?}"), name], || {
            count_uses(self.get_index(side)) > count_uses(self.get_opposite_index(side))
        })
    }
}
