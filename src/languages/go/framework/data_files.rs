//! Models the functions that locate and read data files. A test runs in the directory of its package.

use super::{GoDialect, create_nil, create_operation, create_tuple};
use crate::interpreter::{Args, Interpreter, LibraryCall, Value};
use crate::syntax::SequenceKind;
use crate::trace::term::{SourceRange, Term};
use crate::util::paths::{get_file_name, get_parent, join_child, join_normalized};

/// Returns the content of the file at the repository path `path`, which need not be test code.
fn read_file(interpreter: &mut Interpreter, path: &str, range: &SourceRange) -> Option<Value> {
    interpreter.project.is_file(path).then_some(())?;
    interpreter
        .read_file(&Interpreter::create_absolute_path(path, range), range)
        .or_else(|| interpreter.read_repository_file(path))
}

/// Returns the paths that the repository path `pattern` matches, and those under a directory that it matches.
fn expand_pattern(interpreter: &Interpreter, pattern: &str) -> Option<Vec<String>> {
    let matcher = globset::GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher();
    let mut paths = interpreter.project.list_files_recursively(get_parent(pattern.split(['*', '?', '[']).next()?));
    paths.retain(|path| crate::util::paths::iter_ancestors(path).any(|it| matcher.is_match(it)));
    Some(paths)
}

/// Returns the value of a variable that the source file of `range` declares with `//go:embed patterns`.
pub fn embed_files(interpreter: &mut Interpreter, patterns: &str, range: &SourceRange) -> Value {
    let directory = get_parent(&range.source.path);
    let patterns: Vec<_> = patterns
        .split_whitespace()
        .map(|it| join_child(directory, it.trim_matches(['"', '`']).trim_start_matches("all:")))
        .collect();
    if let [path] = &patterns[..]
        && let Some(content) = read_file(interpreter, path, range)
    {
        return content;
    }
    let paths: Vec<_> = patterns.iter().filter_map(|pattern| expand_pattern(interpreter, pattern)).flatten().collect();
    let to_entry = |path: &String| {
        let content = read_file(interpreter, path, range)?;
        Some(Term::new_pair(
            Term::new_string(path.get(directory.len()..)?, range.clone()),
            interpreter.reify_value(&content),
        ))
    };
    create_operation("embed", paths.iter().filter_map(to_entry).collect(), range).into()
}

impl GoDialect {
    pub(super) fn call_file_function(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let (package, function) = call
            .name
            .split_once('#')
            .filter(|(package, _)| ["os", "io/ioutil", "path", "path/filepath"].contains(package))?;
        let (text, range) = (call.args.get_positional(0)?.as_string()?, call.range);
        if function == "Join" {
            call.args.positional.iter().all(|part| part.as_string().is_some()).then_some(())?;
            let separator = Value::from_string("/", range);
            let parts: Vec<_> =
                call.args.positional.iter().flat_map(|part| [separator.clone(), part.clone()]).skip(1).collect();
            return Some(interpreter.concatenate_strings(&parts, range));
        }
        if function == "Base" {
            return Some(Value::from_string(get_file_name(text.trim_end_matches('/')), range));
        }
        let directory = self.names.get_test_directory();
        let path = join_normalized(directory, text).filter(|_| !text.starts_with('/'))?;
        let result = match function {
            "ReadFile" => read_file(interpreter, &path, range)?,
            "Glob" if !text.starts_with('.') => {
                let depth = path.matches('/').count();
                let paths = expand_pattern(interpreter, &path)?
                    .into_iter()
                    .map(|it| Vec::from_iter(it.split('/').take(depth + 1)).join("/"));
                let paths: std::collections::BTreeSet<_> = paths.collect();
                let items = paths
                    .iter()
                    .map(|it| Value::from_string(it[directory.len()..].trim_start_matches('/'), range))
                    .collect();
                interpreter.create_list(SequenceKind::List, items, range)
            }
            // The interpreter replaces an absolute path of test data with the content.
            "Open" | "ReadDir" | "DirFS" | "Walk" | "WalkDir" => {
                let is_data = interpreter.project.is_test_side(&join_child(&path, "_"));
                let data = if is_data {
                    Interpreter::create_absolute_path(&path, range)
                } else {
                    read_file(interpreter, &path, range)?
                };
                let args =
                    Args::from_positional(std::iter::once(data).chain(call.args.positional[1..].iter().cloned()));
                return Some(super::call_external(
                    interpreter,
                    Term::new_reference(format!("{package}#{function}"), range.clone()),
                    &args,
                    range,
                ));
            }
            _ => return None,
        };
        Some(create_tuple(interpreter, vec![result, create_nil(range)], range))
    }
}
