//! Finds the edited test code and data that a framework looks up by name: routes, tasks, related models, registered
//! factories, steps, dotted paths and cassettes. A test that mentions the name depends on the definition.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;
use smol_str::format_smolstr;

use super::{RUNNER_NAMESPACE, create_dialect};
use crate::interpreter::{Interpreter, Value};
use crate::project::Project;
use crate::syntax::Name;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::term_traversal::iter_subterms;
use crate::trace::{Test, UnaccountedCause, UnaccountedValue};
use crate::util::memo::Memo;
use crate::util::paths::{get_file_name, get_parent, get_stem, join_child};
use crate::util::text::{split_identifier, split_words};

/// The modules that Django and Celery import by convention, for every test.
pub const DISCOVERED_MODULES: [&str; 3] = ["urls.py", "tasks.py", "models.py"];
/// The decorator of a pytest-bdd test. It is the key of every step definition, because steps are matched by text.
const SCENARIO_DECORATOR: &str = "pytest_bdd.scenario";

/// A definition with the names under which a framework finds it.
struct DiscoveredDefinition {
    keys: Vec<Name>,
    value: UnaccountedValue,
}

/// A file with discovered definitions. They are evaluated only if a test mentions one of `keys`.
struct DiscoveredFile {
    path: String,
    keys: Vec<Name>,
    definitions: OnceLock<Vec<DiscoveredDefinition>>,
}

#[derive(Default)]
struct DiscoveryCache(Memo<Arc<[DiscoveredFile]>>);

/// How much of each definition is evaluated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evaluation {
    /// Only enough to compute the keys. The term of the definition may be a placeholder.
    Keys,
    Complete,
}

impl DiscoveredFile {
    fn new(project: &Project, path: &str) -> Self {
        let keys = discover_file(project, path, Evaluation::Keys).into_iter().flat_map(|it| it.keys).collect();
        Self { path: path.to_owned(), keys, definitions: OnceLock::new() }
    }
}

impl DiscoveredDefinition {
    fn new(label: Name, keys: Vec<Name>, term: Term) -> Self {
        Self { keys, value: UnaccountedValue { cause: UnaccountedCause::Implicit, label, term } }
    }
}

fn list_keyword_strings<'a>(terms: impl IntoIterator<Item = &'a Term>, keyword: &str) -> Vec<Name> {
    let arguments = terms.into_iter().filter(|it| matches!(&it.kind, TermKind::Keyword(name) if name == keyword));
    arguments.filter_map(|it| it.args.first()?.as_string().cloned()).collect()
}

/// Returns the first segment of the URL or route pattern `path`, with a leading slash.
fn get_route_key(path: &str) -> Name {
    let segment = path.trim_start_matches(['^', '/']).split(['/', '?', '$', '<', '(']).next();
    format_smolstr!("/{}", segment.unwrap_or_default())
}

/// Returns the names under which a framework finds `value`, the definition `name` whose term is `term`.
fn list_definition_keys(interpreter: &Interpreter, name: &str, value: &Value, term: &Term) -> Vec<Name> {
    let mut keys = vec![format_smolstr!("{}.{name}", get_stem(&term.range.source.path))];
    for decorator in value.as_function().iter().flat_map(|it| &it.decorators).filter_map(Value::as_term) {
        let callee = decorator.get_callee().unwrap_or(decorator);
        if callee.get_last_segment().is_some_and(|it| it.ends_with("task")) {
            keys.extend(list_keyword_strings(&decorator.args, "name"));
        } else if callee.as_qualified_name().is_some_and(|it| it.is_within("pytest_bdd") && it != SCENARIO_DECORATOR) {
            keys.push(SCENARIO_DECORATOR.into());
        }
    }
    if value.as_object().and_then(|id| interpreter.heap.get_class(id)).is_some_and(|it| !it.external_bases.is_empty()) {
        keys.push(format_smolstr!("{}_set", name.to_lowercase()));
        keys.extend(list_keyword_strings(iter_subterms([term]), "related_name"));
        if let Some(model) = name.strip_suffix("Factory") {
            keys.extend(
                [model, name].map(|it| format_smolstr!("{RUNNER_NAMESPACE}.{}", split_identifier(it).join("_"))),
            );
        }
    }
    keys
}

/// Evaluates the module at `path` and returns its definitions.
fn discover_definitions(project: &Project, path: &str, evaluation: Evaluation) -> Vec<DiscoveredDefinition> {
    let mut interpreter = Interpreter::new(project, create_dialect());
    let (module, mut definitions) = (interpreter.load_module(path), Vec::new());
    let may_have_relation = |path| project.load_source(path).is_some_and(|it| it.text.contains("related_name"));
    let has_relations = interpreter.iter_loaded_module_paths().any(may_have_relation);
    for (name, value) in interpreter.heap.list_bindings(module) {
        let is_fixture = value
            .as_function()
            .is_some_and(|it| it.decorators.iter().any(|it| super::markers::parse_marker(it).is_some()));
        if name == "urlpatterns" {
            for route in interpreter.get_known_items(&value).iter().flatten().filter_map(Value::as_term) {
                let Some(pattern) = route.args.get(1).and_then(Term::as_string) else { continue };
                let keys = [vec![get_route_key(pattern)], list_keyword_strings(&route.args, "name")].concat();
                definitions.push(DiscoveredDefinition::new(format_smolstr!("route {pattern}"), keys, route.clone()));
            }
        } else if !is_fixture
            && value.as_qualified_name().is_none()
            && interpreter.get_value_range(&value).source.path == path
        {
            let is_class = value.as_object().is_some_and(|id| interpreter.heap.get_class(id).is_some());
            let term = match evaluation == Evaluation::Complete || (has_relations && is_class) {
                true => interpreter.reify_with_effects(&value),
                false => Term::new_digest(0, interpreter.get_value_range(&value)),
            };
            let keys = list_definition_keys(&interpreter, &name, &value, &term);
            definitions.push(DiscoveredDefinition::new(format_smolstr!("{}.{name}", get_stem(path)), keys, term));
        }
    }
    definitions
}

/// Returns the content of the data file at `path` if it is named after a test, as `cassettes/test_refund.yaml` is.
fn discover_data_file(project: &Project, path: &str) -> Option<DiscoveredDefinition> {
    let name = get_file_name(path).rsplit_once('.')?.0;
    if !name.to_lowercase().contains("test") || project.is_snapshot(path) {
        return None;
    }
    let mut interpreter = Interpreter::new(project, create_dialect());
    let content = interpreter.load_file_content(path, true, &SourceRange::create_detached())?;
    let key = format_smolstr!("{}/{name}", get_file_name(get_parent(path)));
    Some(DiscoveredDefinition::new(key.clone(), vec![key], interpreter.reify_value(&content)))
}

fn discover_file(project: &Project, path: &str, evaluation: Evaluation) -> Vec<DiscoveredDefinition> {
    match path.ends_with(".py") {
        true => discover_definitions(project, path, evaluation),
        false => Vec::from_iter(discover_data_file(project, path)),
    }
}

/// Returns the edited test code and data of `project`, and the discovered modules that may import that code.
fn discover_edited_files(project: &Project) -> Arc<[DiscoveredFile]> {
    let (mut data_files, mut modules) = (Vec::new(), std::collections::BTreeSet::new());
    for path in project.iter_edited_support_files() {
        if !path.ends_with(".py") {
            data_files.extend(project.is_file(path).then_some(path));
        } else if !project.languages.has_test_file_name(path) {
            modules.extend(DISCOVERED_MODULES.map(|name| join_child(get_parent(path), name)));
            modules.insert(path.clone());
        } else if project.load_source(path).is_some_and(|source| source.text.contains("pytest_bdd")) {
            modules.insert(path.clone());
        }
    }
    modules.retain(|path| project.is_file(path) && project.is_test_side(path));
    let files = data_files.into_iter().chain(&modules).map(|path| DiscoveredFile::new(project, path));
    files.filter(|file| !file.keys.is_empty()).collect()
}

fn get_edited_files(project: &Project) -> Arc<[DiscoveredFile]> {
    project.extensions.get_or_default::<DiscoveryCache>().0.get_or_compute("", || discover_edited_files(project))
}

/// Returns, for each key of an edited definition, a word (possibly empty) that any mention of the key contains.
pub fn list_definition_key_words(project: &Project) -> Vec<Name> {
    let mut words = Vec::new();
    for file in get_edited_files(project).iter() {
        let stem = get_stem(&file.path);
        let is_dotted_path = |key: &str| key.strip_prefix(stem).is_some_and(|rest| rest.starts_with('.'));
        let get_word = |key| if is_dotted_path(key) { stem } else { split_words(key).last().unwrap_or_default() };
        words.extend(file.keys.iter().map(|key| Name::from(get_word(key.as_str()))));
    }
    words
}

/// Returns the names by which `test` may look up a definition.
fn list_mentions(test: &Test) -> FxHashSet<Name> {
    let mut mentions = FxHashSet::default();
    for term in test.trace.iter_subterms() {
        match (&term.kind, term.as_string()) {
            (_, Some(text)) if text.starts_with('/') => drop(mentions.insert(get_route_key(text))),
            (_, Some(text)) if !text.contains(' ') => {
                // `app.tasks.send` has the key `tasks.send`, and the route name `billing:detail` has the key `detail`.
                let start = text.rmatch_indices(['.', ':']).nth(1).map_or(0, |(offset, _)| offset + 1);
                mentions.extend([text.clone(), text[start..].replace(':', ".").into()]);
                mentions.extend(text.rsplit_once(':').map(|(_, name)| name.into()));
            }
            (TermKind::Member(name), _) => drop(mentions.insert(name.clone())),
            (TermKind::Ref(name), _) if name.is_within(RUNNER_NAMESPACE) => {
                mentions.extend(name.iter_segments().nth(1).map(|it| format_smolstr!("{RUNNER_NAMESPACE}.{it}")));
                mentions.extend(name.iter_segments().skip(2).map(Name::from));
            }
            (TermKind::Ref(name), _) if name == SCENARIO_DECORATOR => drop(mentions.insert(name.to_name())),
            _ => {}
        }
    }
    let row_suffix = test.row_id.as_ref().map(|id| format!("[{id}]")).unwrap_or_default();
    for directory in [get_stem(&test.range.source.path), "cassettes"] {
        for name in [test.titles.join("."), test.get_short_name().to_owned()] {
            mentions.extend([format_smolstr!("{directory}/{name}"), format_smolstr!("{directory}/{name}{row_suffix}")]);
        }
    }
    mentions
}

/// Adds to each of `tests` the edited definitions that it mentions.
pub fn add_discovered_definitions(project: &Project, tests: &mut [Test]) {
    if tests.is_empty() {
        return;
    }
    let files = get_edited_files(project);
    for test in tests.iter_mut().filter(|_| !files.is_empty()) {
        let mentions = list_mentions(test);
        let is_mentioned = |keys: &[Name]| keys.iter().any(|key| mentions.contains(key));
        let definitions = (files.iter().filter(|file| is_mentioned(&file.keys)))
            .flat_map(|file| file.definitions.get_or_init(|| discover_file(project, &file.path, Evaluation::Complete)));
        test.trace.add_unaccounted_values(definitions.filter(|it| is_mentioned(&it.keys)).map(|it| it.value.clone()));
    }
}
