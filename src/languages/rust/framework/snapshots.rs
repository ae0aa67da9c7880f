//! Records insta assertions and binds them to their `.snap` files.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::interpreter::{Interpreter, Value};
use crate::languages::rust::crates::Module;
use crate::project::Project;
use crate::project::snapshots::{SnapshotAssertion, StoredSnapshot};
use crate::trace::Test;
use crate::trace::term::{SourceRange, Term};
use crate::util::paths::{get_file_name, get_parent, join_child};

pub fn record_assertion(
    interpreter: &mut Interpreter,
    name: &Value,
    inline: &Value,
    subject: &[Value],
    range: &SourceRange,
) {
    let mut operands: Vec<_> = subject.iter().map(|value| interpreter.reify_value(value)).collect();
    if let Some(text) = inline.as_string() {
        operands.insert(1, Term::new_string(remove_indentation(text), interpreter.get_value_range(inline)));
    }
    // An empty hint stands for a name that is computed at run time.
    let hint = (!name.is_nullish()).then(|| name.as_string().map(ToString::to_string).unwrap_or_default());
    interpreter.record_snapshot_assertion(operands, SnapshotAssertion { hint, is_inline: !inline.is_nullish() }, range);
}

fn remove_indentation(text: &str) -> String {
    let lines = || text.trim_end().lines().skip_while(|line| line.trim().is_empty());
    let indentation = lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len())
        .min();
    let width = indentation.filter(|_| text.contains('\n')).unwrap_or(0);
    lines().map(|line| line.get(width..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
}

/// Reads the snapshot at `path` without its header.
fn read_snapshot(project: &Project, path: &str) -> Option<StoredSnapshot> {
    let file = StoredSnapshot::read_file(project, path)?;
    let Some((header, content)) =
        file.text.as_deref().and_then(|text| text.strip_prefix("---\n")?.split_once("\n---\n"))
    else {
        return Some(file);
    };
    let (line, content) = (header.lines().count() as u32 + 3, content.trim_end());
    Some(StoredSnapshot {
        path: path.to_owned(),
        line,
        digest: xxh3_128(content.as_bytes()),
        text: Some(content.to_owned()),
    })
}

/// Binds the snapshot assertions of `tests`, which are the rows of the function `function_name` in `module`.
pub fn bind_snapshots(project: &Project, module: &Rc<Module>, function_name: &str, tests: &mut [Test]) {
    let (default_name, mut counts) =
        (function_name.strip_prefix("test_").unwrap_or(function_name), FxHashMap::<String, usize>::default());
    let mut unbound_names = Vec::new();
    for assertion in tests.iter_mut().flat_map(|test| &mut test.trace.assertions) {
        let Some(SnapshotAssertion { hint, is_inline: false }) = &assertion.snapshot else { continue };
        let name = hint.as_deref().unwrap_or(default_name).replace(['/', '\\'], "__");
        let count = counts.entry(name.clone()).and_modify(|count| *count += usize::from(hint.is_none())).or_insert(1);
        let suffix = if *count > 1 { format!("-{count}") } else { String::new() };
        let file_name = format!("snapshots/{}__{name}{suffix}.snap", module.list_names().join("__"));
        assertion.stored_snapshot =
            read_snapshot(project, &join_child(get_parent(&assertion.range.source.path), &file_name));
        unbound_names.extend(assertion.stored_snapshot.is_none().then_some(name));
    }
    // Settings can change the directory, the prefix and the suffix, and a helper's snapshots are named after it.
    if let Some(test) = tests.first_mut().filter(|_| !unbound_names.is_empty()) {
        let paths = project.find_files(&module.package.directory, &|path| path.ends_with(".snap"));
        let find = |part: &str| Vec::from_iter(paths.iter().filter(|path| get_file_name(path).contains(part)));
        unbound_names.dedup();
        let mut candidates: Vec<_> =
            unbound_names.iter().filter(|name| !name.is_empty()).flat_map(|name| find(name)).collect();
        if candidates.is_empty() {
            candidates = Some(find(&module.list_names().join("__")))
                .filter(|found| !found.is_empty())
                .unwrap_or_else(|| find(""));
        }
        test.stored_snapshots = candidates.into_iter().filter_map(|path| read_snapshot(project, path)).collect();
    }
}
