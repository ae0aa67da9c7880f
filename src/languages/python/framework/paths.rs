//! Models `pathlib`, `os.path`, `open` and the parsers of data files.

use crate::interpreter::{Args, CoreKind, DataFormat, FunctionTable, Interpreter, LibraryCall, Value};
use crate::syntax::{Operator, SequenceKind};
use crate::trace::ReportedEdit;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::util::paths::strip_directory_prefix;
use crate::util::paths::{get_file_name, get_parent, get_stem, join_child};
pub static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    ("pathlib.Path", eval_path_constructor),
    ("os.path.join", eval_join),
    ("os.path.dirname", eval_dirname),
    ("os.path.abspath os.path.realpath os.path.normpath", eval_normalization),
    ("os.listdir", eval_listdir),
    ("sys.path.insert sys.path.append", eval_search_path_addition),
    ("glob.glob glob.iglob", eval_glob),
    ("open", eval_open),
    ("json.load json.loads", eval_json_load),
    ("yaml.safe_load yaml.load yaml.full_load", eval_yaml_load),
    ("tomllib.load tomllib.loads tomli.load tomli.loads", eval_toml_load),
    ("csv.reader csv.DictReader", eval_csv_reader),
    ("inline_snapshot.external", eval_external_snapshot),
    ("inline_snapshot.external_file", eval_external_file),
]);

fn eval_path_constructor(
    interpreter: &mut Interpreter,
    &LibraryCall { args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.join_path(
        &Interpreter::create_path_object(to_path_string(interpreter, first)?, range),
        &args.positional[1..],
        range,
    )
}

fn eval_join(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.join_path(&to_path_string(interpreter, first)?, &args.positional[1..], range)
}

fn eval_dirname(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.get_parent_path(&to_path_string(interpreter, first)?, range)
}

fn eval_normalization(
    interpreter: &mut Interpreter,
    &LibraryCall { name, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let path = to_path_string(interpreter, args.get_positional(0)?)?;
    let label = if name == "os.path.normpath" { "normalized" } else { "absolute" };
    Some(interpreter.record_path_conversion(label, path, range))
}

fn eval_listdir(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.list_file_names(first, range)
}

/// Records each module in a directory added to `sys.path` that may shadow a production module of the same name.
fn eval_search_path_addition(
    interpreter: &mut Interpreter,
    &LibraryCall { args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let directory = Interpreter::to_repository_path(Interpreter::get_path_string(args.positional.last()?)?)?;
    let project = interpreter.project;
    for entry in project.list_directory(&directory).iter() {
        let name = entry.name.strip_suffix(".py").unwrap_or(&entry.name);
        let is_shadowed =
            |path: String| strip_directory_prefix(&directory, &path).is_none() && !project.is_test_side(&path);
        if !name.contains('.') && project.resolve_import(&range.source.path, name).is_some_and(is_shadowed) {
            interpreter.record_uninterpreted_argument("sys.path", name, &Value::from_string(name, range));
        }
    }
    None
}

fn eval_glob(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    let pattern = Interpreter::get_path_string(first).filter(|it| !get_parent(it).contains(['*', '?', '[']))?;
    let found =
        interpreter.list_files(&Value::from_string(get_parent(pattern), range), get_file_name(pattern), range)?;
    let paths = found.iter().map(|it| Interpreter::create_absolute_path(it, range)).collect();
    Some(interpreter.create_list(SequenceKind::List, paths, range))
}

fn eval_open(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    open_file(interpreter, first, args.get(1, "mode"), range)
}

fn eval_json_load(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.parse_data(DataFormat::Json, first, range).filter(|_| args.named.is_empty())
}

fn eval_yaml_load(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.parse_data(DataFormat::Yaml, first, range)
}

fn eval_toml_load(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first = args.get_positional(0)?;
    interpreter.parse_data(DataFormat::Toml, first, range)
}

fn eval_csv_reader(
    interpreter: &mut Interpreter,
    &LibraryCall { name, args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let first = args.get_positional(0)?;
    let delimiter = args.get_named("delimiter").map_or(Some(b','), |it| it.as_string()?.bytes().next())?;
    let input = interpreter
        .join_strings(first, &Value::from_string("\n", range), range)
        .filter(|_| first.as_object().is_some());
    let rows = interpreter.parse_data(DataFormat::Csv(delimiter), input.as_ref().unwrap_or(first), range)?;
    if name == "csv.reader" {
        Some(rows)
    } else {
        convert_rows_to_records(interpreter, &rows, args.get(1, "fieldnames"), range)
    }
}

/// Reads the file that `external("uuid:name")` names. A `hash:` name already changes with the content.
fn eval_external_snapshot(
    interpreter: &mut Interpreter,
    &LibraryCall { args, range, .. }: &LibraryCall,
) -> Option<Value> {
    let name = args.get_positional(0)?.as_string()?.strip_prefix("uuid:")?;
    let directory = join_child(get_parent(&range.source.path), "__inline_snapshot__");
    let paths = interpreter.project.list_files_recursively(&directory);
    let path = paths.iter().find(|path| get_file_name(path) == name)?;
    interpreter.read_file(&Interpreter::create_absolute_path(path, range), range)
}

fn eval_external_file(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let directory = Interpreter::create_absolute_path(get_parent(&range.source.path), range);
    let path = interpreter.join_path(&directory, args.positional.get(..1)?, range)?;
    interpreter.read_file(&path, range)
}

fn to_path_string(interpreter: &Interpreter, path: &Value) -> Option<Value> {
    Some(Value::from_string(Interpreter::get_path_string(path)?, &interpreter.get_value_range(path)))
}

/// Returns pytest's root directory for `test_path` as a path value.
pub fn get_pytest_root(interpreter: &Interpreter, test_path: &str, range: &SourceRange) -> Value {
    Interpreter::create_path_object(
        Interpreter::create_absolute_path(interpreter.project.find_pytest_root(test_path), range),
        range,
    )
}

/// Returns the directory that the pytest-datadir fixture `fixture` copies, if it exists.
pub fn find_data_directory(interpreter: &Interpreter, fixture: &str, test_range: &SourceRange) -> Option<Value> {
    let name = match fixture.trim_start_matches("lazy_") {
        "shared_datadir" => "data",
        "datadir" | "original_datadir" => get_stem(&test_range.source.path),
        _ => return None,
    };
    let directory = join_child(get_parent(&test_range.source.path), name);
    interpreter
        .project
        .is_directory(&directory)
        .then(|| Interpreter::create_path_object(Interpreter::create_absolute_path(&directory, test_range), test_range))
}

/// Returns the content of the file at `path`. Bytes and text have the same term, so a modifier distinguishes them.
fn read_bytes(interpreter: &mut Interpreter, path: &Value, range: &SourceRange) -> Option<Value> {
    let content = interpreter.read_file(path, range)?;
    interpreter.record_modifier("bytes", ReportedEdit::AdditionOrRemoval, &content, range);
    Some(content)
}

fn open_file(interpreter: &mut Interpreter, path: &Value, mode: Option<&Value>, range: &SourceRange) -> Option<Value> {
    let is_for_reading =
        mode.is_none_or(|mode| mode.as_string().is_some_and(|mode| !mode.contains(['w', 'a', 'x', '+'])));
    interpreter.read_file(path, range).filter(|_| is_for_reading)?;
    if mode.and_then(Value::as_string).is_some_and(|mode| mode.contains('b')) {
        read_bytes(interpreter, path, range);
    }
    Some(Value::new_framework_value(
        CoreKind::OpenFile,
        "",
        Args::from_positional([Value::from_string(Interpreter::get_path_string(path)?, range)]),
        range,
    ))
}

fn convert_rows_to_records(
    interpreter: &mut Interpreter,
    rows: &Value,
    field_names: Option<&Value>,
    range: &SourceRange,
) -> Option<Value> {
    let mut rows = interpreter.get_known_items(rows)?.into_iter();
    let field_names = interpreter.get_known_items(&field_names.cloned().or_else(|| rows.next())?)?;
    let field_names: Vec<Term> = field_names.iter().map(|it| interpreter.reify_value(it)).collect();
    let mut records = Vec::new();
    let header = Term::new(TermKind::List(SequenceKind::Tuple), field_names.clone(), range.clone());
    for row in rows {
        // In a large file, each row is a digest of its cells instead of a list.
        if let Some(digest) = row.as_term() {
            let operands = vec![header.clone(), digest.clone()];
            records.push(Term::new_op(Operator::Custom("CSV record".into()), operands, digest.range.clone()).into());
            continue;
        }
        let entries = field_names.iter().cloned().zip(interpreter.get_known_items(&row)?).collect();
        records.push(interpreter.create_record(entries, &interpreter.get_value_range(&row)));
    }
    Some(interpreter.create_list(SequenceKind::List, records, range))
}

pub fn get_member(interpreter: &mut Interpreter, path: &Value, name: &str, range: &SourceRange) -> Option<Value> {
    let base_name = get_file_name(Interpreter::get_path_string(path)?);
    let (stem, suffix) = base_name.split_at(base_name.rfind('.').unwrap_or(base_name.len()));
    match name {
        "parent" => interpreter.get_parent_path(path, range),
        "parents" => {
            let parents = std::iter::successors(Some(path.clone()), |path| interpreter.get_parent_path(path, range))
                .skip(1)
                .collect();
            Some(interpreter.create_list(SequenceKind::Tuple, parents, range))
        }
        "name" => Some(Value::from_string(base_name, range)),
        "stem" => Some(Value::from_string(stem, range)),
        "suffix" => Some(Value::from_string(suffix, range)),
        _ => None,
    }
}

pub fn eval_method_call(
    interpreter: &mut Interpreter,
    path: &Value,
    name: &str,
    args: &Args,
    range: &SourceRange,
) -> Option<Value> {
    match name {
        "resolve" | "absolute" => Some(interpreter.record_path_conversion("absolute", path.clone(), range)),
        "as_posix" => Some(Value::from_string(Interpreter::get_path_string(path)?, range)),
        "joinpath" => interpreter.join_path(path, &args.positional, range),
        "with_name" => {
            interpreter.join_path(path, &[Value::from_string("..", range), args.get_positional(0)?.clone()], range)
        }
        "with_suffix" => {
            let renamed = format!(
                "{}{}",
                get_member(interpreter, path, "stem", range)?.as_string()?,
                args.get_positional(0)?.as_string()?
            );
            eval_method_call(
                interpreter,
                path,
                "with_name",
                &Args::from_positional([Value::from_string(renamed, range)]),
                range,
            )
        }
        "open" => open_file(interpreter, path, args.get(0, "mode"), range),
        "read" | "read_text" => interpreter.read_file(path, range),
        "read_bytes" => read_bytes(interpreter, path, range),
        "readlines" => {
            let text = interpreter.read_file(path, range)?;
            Some(interpreter.call_method(&text, &"splitlines".into(), Args::default(), range, range))
        }
        "close" => Some(interpreter.create_null(range)),
        "glob" | "rglob" | "iterdir" => {
            let pattern = args.get_positional(0).map_or(Some("*"), |it| it.as_string().map(|it| it.as_str()))?;
            let found = interpreter.list_files(
                path,
                &if name == "rglob" { format!("**/{pattern}") } else { pattern.to_owned() },
                range,
            )?;
            let paths = found
                .iter()
                .map(|it| Interpreter::create_path_object(Interpreter::create_absolute_path(it, range), range))
                .collect();
            Some(interpreter.create_list(SequenceKind::List, paths, range))
        }
        _ => None,
    }
}
