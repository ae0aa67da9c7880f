//! Evaluates paths and reads data files. An absolute path in the repository is a string that starts with
//! [`REPOSITORY_ROOT`].

use xxhash_rust::xxh3::xxh3_128;

use super::{Args, CoreKind, Frame, Interpreter, ScopeKind, Value, data_cache};
use crate::syntax::{SequenceKind, Source};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::util::paths::{get_extension, get_file_name, get_parent, join_child, join_normalized};

const REPOSITORY_ROOT: &str = "/<repository>";
/// A longer string is not a path, as on Linux.
const MAX_PATH_BYTES: usize = 4096;
/// A larger file that production code reads is compared only by its hash.
const MAX_PARSED_FILE_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub enum DataFormat {
    Json,
    Yaml,
    Toml,
    Csv(u8),
}

/// The code that opens a file. Outside the test side, only a file that the test reads itself is test data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Test,
    ProductionCode,
}

impl DataFormat {
    fn from_path(path: &str) -> Option<Self> {
        match get_extension(path)?.to_ascii_lowercase().as_str() {
            "json" | "jsonc" | "json5" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            "csv" => Some(Self::Csv(b',')),
            _ => None,
        }
    }
}

impl Interpreter<'_> {
    /// Returns `path` relative to the repository root. A relative `path` is resolved against the root, which is the
    /// working directory of tests.
    pub fn to_repository_path(path: &str) -> Option<String> {
        let path = (path.len() <= MAX_PATH_BYTES).then(|| path.strip_prefix("file://").unwrap_or(path))?;
        join_normalized("", path.strip_prefix(REPOSITORY_ROOT).or_else(|| (!path.starts_with('/')).then_some(path))?)
    }

    /// Returns the absolute `path` relative to the repository root, or `None` if `path` is relative.
    pub(super) fn strip_repository_root(path: &str) -> Option<String> {
        Self::to_repository_path(path).filter(|_| path.contains(REPOSITORY_ROOT))
    }

    pub fn create_absolute_path(path: &str, range: &SourceRange) -> Value {
        Value::from_string(
            if path.is_empty() { REPOSITORY_ROOT.to_owned() } else { join_child(REPOSITORY_ROOT, path) },
            range,
        )
    }

    pub fn get_path_string(value: &Value) -> Option<&str> {
        let framework_value = value.as_framework_value(CoreKind::Path).or(value.as_framework_value(CoreKind::OpenFile));
        framework_value
            .map_or(Some(value), |framework_value| framework_value.args.get_positional(0))?
            .as_string()
            .map(|text| text.as_str())
    }

    pub fn create_path_object(text: Value, range: &SourceRange) -> Value {
        Value::new_framework_value(CoreKind::Path, "", Args::from_positional([text]), range)
    }

    /// Joins `parts` onto `start`. Returns a string if `start` is a string, and a path object otherwise.
    pub fn join_path(&mut self, start: &Value, parts: &[Value], range: &SourceRange) -> Option<Value> {
        let mut path = Self::get_path_string(start)?.to_owned();
        for part in parts {
            let part = Self::get_path_string(part)?;
            path = if part.starts_with(REPOSITORY_ROOT) { part.to_owned() } else { join_child(&path, part) };
        }
        let text = if path.contains(REPOSITORY_ROOT) {
            Self::create_absolute_path(&Self::to_repository_path(&path)?, range)
        } else {
            Value::from_string(path, range)
        };
        Some(if start.as_string().is_some() { text } else { Self::create_path_object(text, range) })
    }

    pub fn get_parent_path(&mut self, path: &Value, range: &SourceRange) -> Option<Value> {
        Self::get_path_string(path).filter(|it| it.contains(REPOSITORY_ROOT))?;
        self.join_path(path, &[Value::from_string("..", range)], range)
    }

    /// Resolves `path` to a test data file or directory. Also tries the ancestor directories of the calling file,
    /// because a package's tests may run in the package directory.
    fn resolve_test_data_path(&self, path: &str, reader: Reader, caller_range: &SourceRange) -> Option<String> {
        let relative = Self::to_repository_path(path).filter(|it| !it.is_empty())?;
        let is_support = |path: &str| self.project.is_test_side(path) || self.project.is_support_data(path);
        // A runner may collect every source file under a test directory, including those that tests read as text.
        let is_read_as_text = |path: &str| {
            reader == Reader::Test
                && !self.project.languages.has_test_file_name(path)
                && !self.project.is_production_code(path)
        };
        let is_test_data = |path: &String| {
            (self.project.is_file(path)
                && (!self.project.is_test_file(path) || is_read_as_text(path))
                && (is_support(path)
                    || self.project.is_snapshot(path)
                    || (reader == Reader::Test && self.project.may_be_read_by_test(path))))
                || (self.project.is_directory(path) && (reader == Reader::Test || is_support(&join_child(path, "_"))))
        };
        let directories = crate::util::paths::iter_ancestors(get_parent(&caller_range.source.path));
        directories
            .filter(|directory| directory.is_empty() || !path.contains(REPOSITORY_ROOT))
            .map(|directory| join_child(directory, &relative))
            .find(is_test_data)
    }

    pub fn read_file(&mut self, path: &Value, range: &SourceRange) -> Option<Value> {
        let path = self.resolve_test_data_path(Self::get_path_string(path)?, Reader::Test, range)?;
        self.consume_fuel(1);
        data_cache::load_content_term(self.project, &path).map(Value::from)
    }

    /// Returns the content of the file at the repository path `path`, which need not be on the test side.
    pub fn read_repository_file(&mut self, path: &str) -> Option<Value> {
        let range = SourceRange::from_source(&self.project.load_source(path)?);
        self.consume_fuel(range.text().len() / 256);
        if !range.text().contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return Some(Value::from_string(range.text(), &range));
        }
        Some(Term::new_digest(xxh3_128(&self.project.read_bytes(path)?), SourceRange { end: 0, ..range }).into())
    }

    /// Returns the paths in the test data directory `directory` that match the glob `pattern`.
    pub fn list_files(&mut self, directory: &Value, pattern: &str, range: &SourceRange) -> Option<Vec<String>> {
        let directory = self.resolve_test_data_path(Self::get_path_string(directory)?, Reader::Test, range)?;
        let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher();
        let paths = match pattern.contains('/') {
            true => self.project.list_files_recursively(&directory),
            false => self
                .project
                .list_directory(&directory)
                .iter()
                .map(|entry| entry.join_to_directory(&directory))
                .collect(),
        };
        Some(
            paths
                .into_iter()
                .filter(|path| path.get(directory.len() + 1..).is_some_and(|it| glob.is_match(it)))
                .collect(),
        )
        // Outside the test side, only a listing of data files is test data.
        .filter(|paths: &Vec<String>| {
            let child_path = join_child(&directory, "_");
            self.project.is_test_side(&child_path)
                || self.project.is_support_data(&child_path)
                || (!paths.is_empty() && paths.iter().all(|path| self.project.may_be_test_data(path)))
        })
    }

    pub fn list_file_names(&mut self, directory: &Value, range: &SourceRange) -> Option<Value> {
        let names = self
            .list_files(directory, "*", range)?
            .iter()
            .map(|path| Value::from_string(get_file_name(path), range))
            .collect();
        Some(self.create_list(SequenceKind::List, names, range))
    }

    /// Parses `input`, which is a string or an open file, as `format`.
    pub fn parse_data(&mut self, format: DataFormat, input: &Value, range: &SourceRange) -> Option<Value> {
        let input = if input.as_framework_value(CoreKind::OpenFile).is_some() {
            self.read_file(input, range)?
        } else {
            input.clone()
        };
        let (term, text) = (input.as_term()?, input.as_string()?);
        self.consume_fuel(text.len() / 256);
        let expr = data_cache::parse_text(self.project, format, text, term.hash)?;
        let (source, offset) = if term.range.text() == text {
            (term.range.source.clone(), term.range.start)
        } else {
            // Leading newlines keep the line numbers of `text` equal to those in the file that contains it.
            let lines_before = term.range.get_line() - 1;
            (Source::new(&term.range.source.path, "\n".repeat(lines_before as usize) + text), lines_before)
        };
        let scope = self.heap.allocate_scope(None, ScopeKind::Block, range.clone());
        Some(self.eval_expression(&expr, &Frame { scope, source, offset }))
    }

    fn load_data_file(&mut self, path: &str, range: &SourceRange) -> Option<Value> {
        let text = self.read_file(&Self::create_absolute_path(path, range), range)?;
        DataFormat::from_path(path).and_then(|format| self.parse_data(format, &text, range)).or(Some(text))
    }

    /// Returns the parsed value of the file `path` if `allow_parsing` is set and it is small, otherwise its text.
    pub fn load_file_content(&mut self, path: &str, allow_parsing: bool, range: &SourceRange) -> Option<Value> {
        let content = self.read_file(&Self::create_absolute_path(path, range), range)?;
        let is_small = content.as_string().is_some_and(|text| text.len() < MAX_PARSED_FILE_BYTES);
        if allow_parsing && is_small { self.load_data_file(path, range) } else { Some(content) }
    }

    pub(super) fn import_data(&mut self, path: &str, specifier: &str, range: &SourceRange) -> Option<Value> {
        // An imported component or style sheet is production code.
        let project = self.project;
        let is_data_module = project.is_test_side(path) || project.is_snapshot(path) || project.may_be_test_data(path);
        let value = match specifier.ends_with("?raw") {
            true => self.read_file(&Self::create_absolute_path(path, range), range)?,
            false if is_data_module => self.load_data_file(path, range)?,
            false => return None,
        };
        Some(Value::new_framework_value(CoreKind::DataModule, "", Args::from_positional([value]), range))
    }

    /// If `term` is a path to test data, returns the term that represents it as an argument to production code:
    /// its content, independent of its location.
    pub(super) fn reify_file_argument(&mut self, term: &Term) -> Option<Term> {
        let is_path_like = |text: &&crate::syntax::Name| {
            text.contains(REPOSITORY_ROOT)
                || (text.len() < 200 && text.contains('/') && get_file_name(text).contains('.'))
        };
        let path =
            self.resolve_test_data_path(term.as_string().filter(is_path_like)?, Reader::ProductionCode, &term.range)?;
        let is_directory = self.project.is_directory(&path);
        let paths = if is_directory { self.project.list_files_recursively(&path) } else { vec![path.clone()] };
        let mut parts = Vec::new();
        for file in paths.iter().filter(|it| !is_directory || !self.project.languages.is_source_file(it)) {
            let content = self.load_file_content(file, !is_directory, &term.range);
            let name = Term::new_string(file.get(path.len()..).unwrap_or_default(), term.range.clone());
            parts.extend(content.map(|content| Term::new_pair(name, self.reify_value(&content))));
        }
        let range = &term.range;
        Some(match is_directory {
            true => Term::new_op(
                Intrinsic::DirectoryContent,
                vec![Term::new(TermKind::Record, parts, range.clone())],
                range.clone(),
            ),
            false => Term::new_op(Intrinsic::FileContent, parts, range.clone()),
        })
    }
}
