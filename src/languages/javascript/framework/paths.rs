//! Models Node's `path`, `url` and `fs` modules, and the JSON and YAML parsers.

use crate::interpreter::{DataFormat, FunctionTable, Interpreter, LibraryCall, Value};
use crate::util::paths::get_file_name;
pub static FUNCTIONS: FunctionTable = FunctionTable::new(&[
    ("process.cwd", eval_cwd),
    ("path.join", eval_join),
    ("path.resolve", eval_resolve),
    ("path.dirname", eval_dirname),
    ("path.basename", eval_basename),
    ("url.fileURLToPath", eval_url_to_path),
    ("url.pathToFileURL", eval_path_to_url),
    ("URL", eval_url),
    ("fs.readFileSync fs.readFile", eval_read_file),
    ("fs.readdirSync fs.readdir", eval_read_directory),
    ("JSON.parse", eval_json_parse),
    ("yaml#parse js-yaml#load js-yaml#safeLoad", eval_yaml_parse),
]);

fn eval_cwd(_: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    Some(Interpreter::create_absolute_path("", call.range))
}

fn eval_join(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.join_path(first_arg, &args.positional[1..], range)
}

fn eval_resolve(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let is_absolute = |part: &Value| part.as_string().is_some_and(|it| it.starts_with('/'));
    let (start, parts) = args.positional[args.positional.iter().rposition(is_absolute).unwrap_or(0)..].split_first()?;
    let path = interpreter.join_path(start, parts, range)?;
    Some(interpreter.record_path_conversion("absolute", path, range))
}

fn eval_dirname(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.get_parent_path(first_arg, range)
}

fn eval_basename(_: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if args.get_positional(1).is_none() {
        Some(Value::from_string(get_file_name(first_arg.as_string()?), range))
    } else {
        None
    }
}

fn eval_url_to_path(_: &mut Interpreter, &LibraryCall { args, .. }: &LibraryCall) -> Option<Value> {
    let url = args.get_positional(0)?.as_term()?;
    Some(Value::from_string(url.as_string()?.clone(), &url.range))
}

fn eval_path_to_url(interpreter: &mut Interpreter, &LibraryCall { args, .. }: &LibraryCall) -> Option<Value> {
    create_url(interpreter, args.get_positional(0)?)
}

/// Returns the file URL of `path`, which has the same term.
fn create_url(interpreter: &mut Interpreter, path: &Value) -> Option<Value> {
    Some(interpreter.mark_erased_type("URL", path.as_term().filter(|it| it.as_string().is_some())?).into())
}

fn eval_url(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    let directory = interpreter.get_parent_path(args.get_positional(1)?, range)?;
    let path = interpreter.join_path(&directory, std::slice::from_ref(first_arg), range)?;
    create_url(interpreter, &path)
}

fn eval_read_file(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if args.positional.iter().all(|it| it.as_function().is_none()) {
        let options = args.get_positional(1).and_then(Value::as_object);
        if let Some(encoding) = options.and_then(|id| interpreter.get_record_entry(id, "encoding")) {
            interpreter.record_uninterpreted_argument("fs.readFile", "1", &encoding);
        }
        interpreter.read_file(first_arg, range)
    } else {
        None
    }
}

fn eval_read_directory(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if args.get_positional(1).is_none() { interpreter.list_file_names(first_arg, range) } else { None }
}

fn eval_json_parse(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    if args.get_positional(1).is_none() { interpreter.parse_data(DataFormat::Json, first_arg, range) } else { None }
}

fn eval_yaml_parse(interpreter: &mut Interpreter, &LibraryCall { args, range, .. }: &LibraryCall) -> Option<Value> {
    let first_arg = args.get_positional(0)?;
    interpreter.parse_data(DataFormat::Yaml, first_arg, range)
}
