//! Loads the modules that pytest loads for a test file: plugins, packages and each `conftest.py`.

use std::sync::OnceLock;

use crate::interpreter::global_setup::load_sibling_module;
use crate::interpreter::{HeapId, Interpreter, Value};
use crate::project::Project;
use crate::util::paths::{get_parent, iter_ancestors, join_child, strip_directory_prefix};

/// The test files whose `pytest_plugins` differ between base and head.
#[derive(Default)]
struct EditedPluginDeclarations(OnceLock<Vec<String>>);

/// Returns the edited test files whose `pytest_plugins` differ in the two `projects`, and records them for the tests of
/// other files.
pub fn find_edited_plugin_declarations(projects: [&Project; 2]) -> Vec<String> {
    let is_edited = |path: &&String| {
        let [before, after] = projects.map(|project| {
            let module = project.load_module(path).filter(|it| it.source.text.contains("pytest_plugins"))?;
            let texts = module.chunks().iter().map(|chunk| module.get_chunk_text(chunk));
            Some(String::from_iter(texts.filter(|text| text.contains("pytest_plugins"))))
        });
        before != after
    };
    let is_test_file = |path: &&String| path.ends_with(".py") && projects[0].languages.has_test_file_name(path);
    let paths: Vec<_> = projects[0].edited_paths.iter().filter(is_test_file).filter(is_edited).cloned().collect();
    for project in projects {
        project.extensions.get_or_default::<EditedPluginDeclarations>().0.get_or_init(|| paths.clone());
    }
    paths
}

#[derive(Default)]
pub struct Plugins {
    /// The modules whose fixtures and hooks apply, in ascending order of precedence.
    pub modules: Vec<HeapId>,
    /// The `__init__.py` of each test package that contains the file.
    pub packages: Vec<HeapId>,
    /// The edited `conftest.py` files of other directories that modify the session's test list. Unedited ones behave
    /// identically on base and head.
    pub non_ancestor_conftests: Vec<HeapId>,
}

impl Plugins {
    /// Loads the configured plugins, then the packages and `conftest.py` files from the root down to `path`.
    pub fn load(interpreter: &mut Interpreter, path: &str) -> Self {
        let (project, mut plugins) = (interpreter.project, Self::default());
        let is_non_ancestor = |other: &&String| strip_directory_prefix(get_parent(other), path).is_none();
        for file in &interpreter.project.runner_configs.list_setup_files(path) {
            let module = interpreter.load_module(file);
            plugins.add_module(interpreter, module);
        }
        for directory in iter_ancestors(get_parent(path)).collect::<Vec<_>>().into_iter().rev() {
            let [package, conftest] = ["__init__.py", "conftest.py"].map(|name| join_child(directory, name));
            if project.is_file(&package) && project.is_test_side(&package) {
                plugins.packages.push(interpreter.load_module(&package));
            }
            if conftest != path && project.is_file(&conftest) {
                let module = interpreter.load_module(&conftest);
                plugins.add_module(interpreter, module);
            }
        }
        // Events from loading non-ancestor files are discarded. Load them last, so that a helper module that they
        // share with an ancestor keeps its events.
        let start_timestamp = interpreter.get_timestamp();
        plugins.non_ancestor_conftests.extend(
            project
                .iter_edited_selection_conftests(path)
                .filter(is_non_ancestor)
                .map(|other| interpreter.load_module(other)),
        );
        interpreter.take_events(start_timestamp);
        plugins
    }

    /// Adds the plugins in the `pytest_plugins` of `module`, with lower precedence than every `conftest.py`. The runner
    /// imports all test files before it runs any, so the plugins of edited ones apply too.
    pub fn add_declared_plugins(&mut self, interpreter: &mut Interpreter, module: HeapId) {
        let initial_count = self.modules.len();
        let (project, source) = (interpreter.project, interpreter.heap.get_slot(module).range.source.clone());
        let is_sibling = |path: &&String| {
            **path != source.path
                && project.is_file(path)
                && project.find_pytest_root(path) == project.find_pytest_root(&source.path)
        };
        let edited = project.extensions.get_or_default::<EditedPluginDeclarations>();
        let siblings = edited.0.get().into_iter().flatten().filter(is_sibling);
        let siblings: Vec<_> = siblings.map(|path| load_sibling_module(interpreter, path)).collect();
        for module in siblings.into_iter().chain([module]) {
            import_declared_plugins(interpreter, module)
                .into_iter()
                .for_each(|plugin| self.add_module(interpreter, plugin));
        }
        self.modules.rotate_left(initial_count);
    }

    /// Adds `module` after the plugins that it declares, transitively.
    fn add_module(&mut self, interpreter: &mut Interpreter, module: HeapId) {
        let (mut pending, mut found) = (vec![module], Vec::new());
        while let Some(module) = pending.pop() {
            if !self.modules.contains(&module) && !found.contains(&module) {
                found.push(module);
                pending.extend(import_declared_plugins(interpreter, module));
            }
        }
        self.modules.extend(found.into_iter().rev());
    }
}

fn import_declared_plugins(interpreter: &mut Interpreter, module: HeapId) -> Vec<HeapId> {
    let Some(names) = interpreter.heap.get_binding(module, "pytest_plugins").cloned() else { return Vec::new() };
    let range = interpreter.heap.get_slot(module).range.clone();
    let names = if names.as_string().is_some() { Some(vec![names]) } else { interpreter.get_known_items(&names) };
    let is_computed = names.as_ref().is_none_or(|names| names.iter().any(|name| name.as_string().is_none()));
    let import_plugin = |name: &Value| interpreter.import_module(name.as_string()?, &range).as_object();
    let mut plugins: Vec<_> = names.iter().flatten().filter_map(import_plugin).collect();
    if is_computed && range.source.text.contains("glob") {
        plugins.extend(load_edited_fixture_modules(interpreter));
    }
    plugins
}

/// Loads the edited support modules that may define fixtures. A glob in `pytest_plugins` may name any of them.
fn load_edited_fixture_modules(interpreter: &mut Interpreter) -> Vec<HeapId> {
    let project = interpreter.project;
    let may_define_fixtures = |path: &&String| {
        path.ends_with(".py") && project.load_source(path).is_some_and(|it| it.text.contains("fixture"))
    };
    let paths = project.get_edited_fixtures().iter().filter(may_define_fixtures);
    paths.map(|path| interpreter.load_module(path)).collect()
}
