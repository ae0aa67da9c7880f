//! Resolves the names that no function declares, and evaluates the package-level declarations of test code.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::structs::match_type;
use super::{GoDialect, GoValue, WITH_METHODS};
use crate::interpreter::{Args, Frame, Interpreter, Object, ScopeKind, Value};
use crate::languages::go::packages::{SourceFile, TEST_SUFFIX, list_source_files, strip_major_version};
use crate::languages::go::syntax::builtins::Builtin;
use crate::languages::go::syntax::outline::{DeclarationKind, Import};
use crate::project::Project;
use crate::syntax::{BindingMode, Expr, ExprKind, Name, Stmt, StmtKind};
use crate::trace::NameSet;
use crate::trace::term::{SourceRange, Term};
use crate::util::paths::get_parent;

static PREDECLARED_NAMES: NameSet = NameSet::new(
    "any bool byte error float32 float64 int int8 int16 int32 int64 rune string uint uint8 uint16 uint32 uint64 uintptr \
     append cap clear close copy delete len make max min new panic print println recover select",
);

#[derive(Clone)]
pub enum Target {
    /// A package-level declaration of test code, by the name that `create_variable` gives it.
    TestCode(Name),
    /// The directory of a package.
    Package(String),
    /// The qualified name of a production or library symbol.
    External(Name),
}

#[derive(Default)]
pub struct NameResolver {
    /// The file whose tests are collected. It determines which files are built.
    test_file: Option<Arc<SourceFile>>,
    targets: RefCell<FxHashMap<(Name, Name), Target>>,
    test_code_by_directory: RefCell<FxHashMap<String, Rc<[Arc<SourceFile>]>>>,
}

/// Returns the variable that stands for the declaration at `index` of `file`.
pub fn create_variable(file: &SourceFile, index: usize) -> Name {
    smol_str::format_smolstr!("{index} {}", file.get_path())
}

/// Returns the name that `import` declares in the file at `importer_path`.
fn get_import_name(project: &Project, importer_path: &str, import: &Import) -> Name {
    let read_package_name = || {
        let paths = list_source_files(project, &project.resolve_import(importer_path, &import.path)?);
        let files = paths
            .iter()
            .filter(|path| !path.ends_with(TEST_SUFFIX))
            .filter_map(|path| SourceFile::load_cached(project, path));
        files.map(|file| file.header.package_name.clone()).find(|name| name != "main")
    };
    let is_version = |segment: &&str| segment.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    import.alias.clone().or_else(read_package_name).unwrap_or_else(|| {
        let segment = import.path.rsplit('/').find(|segment| !is_version(segment)).unwrap_or_default();
        segment.trim_start_matches("go-").split(['.', '-']).next().unwrap_or_default().into()
    })
}

impl NameResolver {
    pub fn new(test_file: Arc<SourceFile>) -> Self {
        Self { test_file: Some(test_file), ..Self::default() }
    }

    pub fn get_test_directory(&self) -> &str {
        self.test_file.as_ref().map_or("", |file| get_parent(file.get_path()))
    }

    fn is_built(&self, file: &SourceFile) -> bool {
        let tags = self.test_file.as_ref().and_then(|it| it.constraint.as_ref()?.find_required_tags());
        file.constraint.as_ref().is_none_or(|it| it.is_satisfied(&tags.unwrap_or_default()))
    }

    /// Returns the test code in `directory`, with the files that build constraints exclude last.
    pub fn list_test_code(&self, project: &Project, directory: &str) -> Rc<[Arc<SourceFile>]> {
        let load = || {
            let is_visible = |path: &&String| {
                if path.ends_with(TEST_SUFFIX) {
                    directory == self.get_test_directory()
                } else {
                    project.is_test_side(path)
                }
            };
            let paths = list_source_files(project, directory);
            let mut files: Vec<_> =
                paths.iter().filter(is_visible).filter_map(|path| SourceFile::load_cached(project, path)).collect();
            files.sort_by_key(|file| !self.is_built(file));
            files.into()
        };
        self.test_code_by_directory.borrow_mut().entry(directory.to_owned()).or_insert_with(load).clone()
    }

    /// Returns the test code that is linked into the binary of the test file.
    pub fn list_built_files(&self, project: &Project) -> Vec<Arc<SourceFile>> {
        let mut files = self.list_test_code(project, self.get_test_directory()).to_vec();
        let mut index = 0;
        while let Some(file) = files.get(index).cloned() {
            let directories =
                file.header.imports.iter().filter_map(|import| project.resolve_import(file.get_path(), &import.path));
            for imported in directories.flat_map(|directory| self.list_test_code(project, &directory).to_vec()) {
                if !files.iter().any(|known| Arc::ptr_eq(known, &imported)) {
                    files.push(imported);
                }
            }
            index += 1;
        }
        files.retain(|file| self.is_built(file));
        files
    }

    /// Finds `name` in `directory`, among the files whose package name satisfies `is_package`.
    fn find_declaration(
        &self,
        project: &Project,
        directory: &str,
        name: &str,
        is_package: impl Fn(&str) -> bool,
    ) -> Option<Target> {
        let find_in_file =
            |file: &SourceFile| file.find_declaration(name).filter(|_| is_package(&file.header.package_name));
        let test_code = self.list_test_code(project, directory);
        let in_test_code =
            test_code.iter().find_map(|file| Some(Target::TestCode(create_variable(file, find_in_file(file)?))));
        in_test_code.or_else(|| {
            let is_candidate = |path: &String| {
                !path.ends_with(TEST_SUFFIX) && project.load_source(path).is_some_and(|it| it.text.contains(name))
            };
            let paths = (!PREDECLARED_NAMES.contains(name)).then(|| list_source_files(project, directory))?;
            let mut files =
                paths.into_iter().filter(is_candidate).filter_map(|path| SourceFile::load_cached(project, &path));
            files
                .find(|file| find_in_file(file).is_some())
                .map(|file| Target::External(format!("{}#{name}", file.get_path()).into()))
        })
    }

    fn resolve_cached(&self, owner: &str, name: &Name, resolve: impl FnOnce() -> Option<Target>) -> Target {
        let resolve = || resolve().unwrap_or_else(|| Target::External(name.clone()));
        self.targets.borrow_mut().entry((owner.into(), name.clone())).or_insert_with(resolve).clone()
    }

    pub fn resolve_in_package(&self, project: &Project, directory: &str, name: &Name) -> Target {
        self.resolve_cached(directory, name, || {
            self.find_declaration(project, directory, name, |package| !package.ends_with("_test"))
        })
    }

    pub fn resolve_in_file(&self, project: &Project, path: &str, name: &Name) -> Target {
        if name.starts_with('<') {
            return Target::External(name.clone());
        }
        self.resolve_cached(path, name, || {
            let file = SourceFile::load_cached(project, path)?;
            if let Some(import) =
                file.header.imports.iter().find(|import| get_import_name(project, path, import) == *name)
            {
                let library = || {
                    Target::External(
                        format!("{}#", strip_major_version(project, get_parent(path), &import.path)).into(),
                    )
                };
                return Some(project.resolve_import(path, &import.path).map_or_else(library, Target::Package));
            }
            self.find_declaration(project, get_parent(path), name, |package| file.header.package_name == package)
                .or_else(|| {
                    let dot_imports = file
                        .header
                        .imports
                        .iter()
                        .filter(|it| it.alias.as_deref() == Some(".") && name.starts_with(char::is_uppercase));
                    let (local, libraries): (Vec<_>, Vec<_>) = dot_imports
                        .map(|it| (project.resolve_import(path, &it.path), it))
                        .partition(|(directory, _)| directory.is_some());
                    let mut directories = local.into_iter().filter_map(|(directory, _)| directory);
                    let declared = directories.find_map(|it| {
                        self.find_declaration(project, &it, name, |package| !package.ends_with("_test"))
                    });
                    declared.or_else(|| Some(Target::External(format!("{}#{name}", libraries.last()?.1.path).into())))
                })
        })
    }

    /// Returns the name, the receiver's type and the variable of each method in the test code of `directory`.
    fn list_methods(
        &self,
        project: &Project,
        directory: &str,
        is_match: impl Fn(&Name, &Name) -> bool,
    ) -> Vec<[Name; 3]> {
        let mut methods = Vec::new();
        for file in self.list_test_code(project, directory).iter().rev() {
            for (index, declaration) in file.declarations.iter().enumerate() {
                if let DeclarationKind::Method(type_name) = &declaration.kind
                    && is_match(&declaration.name, type_name)
                {
                    methods.push([declaration.name.clone(), type_name.clone(), create_variable(file, index)]);
                }
            }
        }
        methods
    }
}

fn declares_name(statement: &Stmt, name: &str) -> bool {
    let StmtKind::Expr(Expr { kind: ExprKind::Assign { target, .. }, .. }) = &statement.kind else { return false };
    let targets =
        if let ExprKind::List(_, targets) = &target.kind { &targets[..] } else { std::slice::from_ref(&**target) };
    targets.iter().any(|target| matches!(&target.kind, ExprKind::Name(declared) if declared == name))
}

impl GoDialect {
    pub(super) fn read_variable(&self, interpreter: &mut Interpreter, variable: &Name, range: &SourceRange) -> Value {
        match self.declarations.get() {
            Some(scope) => interpreter.get_member(&Value::Object(scope), variable, range),
            None => Term::new_reference(variable.clone(), range.clone()).into(),
        }
    }

    pub(super) fn read_target(&self, interpreter: &mut Interpreter, target: &Target, range: &SourceRange) -> Value {
        match target {
            Target::TestCode(variable) => self.read_variable(interpreter, variable, range),
            Target::Package(directory) => {
                Value::new_framework_value(GoValue::Package, directory, Args::default(), range)
            }
            Target::External(name) => Term::new_reference(name.clone(), range.clone()).into(),
        }
    }

    pub(super) fn write_target(
        &self,
        interpreter: &mut Interpreter,
        target: &Target,
        value: &Value,
        range: &SourceRange,
    ) {
        if let (Target::TestCode(variable), Some(scope)) = (target, self.declarations.get()) {
            return interpreter.set_member(&Value::Object(scope), variable, value.clone(), range);
        }
        let target = self.read_target(interpreter, target, range);
        let (target, value) = (interpreter.reify_value(&target), interpreter.escape_value(value));
        interpreter.record_patch(target, vec![value], &range.extend_to_line_end());
    }

    /// Evaluates the declaration that `variable` stands for.
    pub(super) fn eval_declaration(&self, interpreter: &mut Interpreter, variable: &str) -> Option<Value> {
        let (index, path) = variable.split_once(' ')?;
        let file = SourceFile::load_cached(interpreter.project, path)?;
        let (declaration, source) = (file.declarations.get(index.parse::<usize>().ok()?)?, file.module.source.clone());
        let (chunk, range) = (&file.module.chunks()[declaration.chunk_index], SourceRange::from_source(&source));
        let statements = file.module.lower_chunk(chunk);
        // The targets get their own scope, so a closure in the value reads the package variable, which may change.
        let [scope, target_scope] =
            [(); 2].map(|()| interpreter.heap.allocate_scope(None, ScopeKind::Block, range.clone()));
        let frame = Frame { scope, source, offset: chunk.offset };
        let statement = statements
            .iter()
            .filter(|it| declares_name(it, &declaration.name))
            .nth(declaration.duplicate_count)
            .or(statements.first())?;
        let StmtKind::Expr(expression) = &statement.kind else { return None };
        let ExprKind::Assign { target, value, .. } = &expression.kind else {
            return Some(interpreter.eval_expression(expression, &frame));
        };
        let value = interpreter.eval_expression(value, &frame);
        interpreter.heap.set_binding(target_scope, "value ", value);
        let source_value = Box::new(ExprKind::Name("value ".into()).with_span(expression.span));
        let assignment =
            ExprKind::Assign { target: target.clone(), value: source_value, mode: BindingMode::Declaration };
        interpreter.eval_expression(&assignment.with_span(expression.span), &frame.with_scope(target_scope));
        let value = interpreter.heap.get_binding(target_scope, &declaration.name)?.clone();
        let mut method_names = std::collections::BTreeSet::new();
        if matches!(declaration.kind, DeclarationKind::Struct | DeclarationKind::OtherType) {
            for [name, _, variable] in
                self.names.list_methods(interpreter.project, get_parent(path), |_, owner| *owner == declaration.name)
            {
                let method = self.read_variable(interpreter, &variable, &range);
                match value.as_object() {
                    Some(class) => interpreter.heap.set_binding(class, name, method),
                    // Only structs carry their methods. Production code may call these too, so each is a patch.
                    None => {
                        method_names.insert(name.clone());
                        let method = interpreter.reify_value(&method);
                        interpreter.record_patch(
                            Term::new_string(name, method.range.clone()),
                            vec![method.clone()],
                            &method.range,
                        );
                    }
                }
            }
        }
        let is_collection_type = matches!(match_type(&value), Some((Builtin::ListType | Builtin::MapType, _)));
        let is_external = value.as_qualified_name().is_some();
        if method_names.is_empty() || is_collection_type || is_external {
            return Some(value);
        }
        let range = interpreter.get_value_range(&value);
        let parts = std::iter::once(value).chain(method_names.into_iter().map(|name| Value::from_string(name, &range)));
        Some(Value::new_framework_value(GoValue::NamedType, "", Args::from_positional(parts), &range))
    }

    /// Returns the method `name` that test code declares for a production type, or for the type of a known `receiver`.
    pub(super) fn find_extension_method(
        &self,
        interpreter: &mut Interpreter,
        receiver: &Value,
        name: &Name,
        range: &SourceRange,
    ) -> Option<Value> {
        let is_known = match receiver {
            Value::Term(term) => term.as_literal().is_some() || term.kind.get_spelling() == Some(WITH_METHODS),
            Value::Object(id) => !matches!(interpreter.heap.get(*id), Object::Symbolic(_)),
            _ => true,
        };
        let (project, directory) = (interpreter.project, get_parent(&range.source.path));
        let is_applicable = |[_, type_name, _]: &[Name; 3]| {
            let files = self.names.list_test_code(project, directory);
            let kind = files.iter().find_map(|file| Some(&file.declarations[file.find_declaration(type_name)?].kind));
            kind.is_none_or(|kind| is_known && *kind == DeclarationKind::OtherType)
        };
        let [_, _, variable] =
            self.names.list_methods(project, directory, |method, _| method == name).into_iter().find(is_applicable)?;
        Some(self.read_variable(interpreter, &variable, range))
    }
}
