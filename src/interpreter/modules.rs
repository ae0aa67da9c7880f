//! Loads each test module once. Production code is never loaded.

use super::heap::Bindings;
use super::semantics::ModuleExports;
use super::{Args, CoreKind, Frame, HeapId, Interpreter, ScopeKind, Value};
use crate::syntax::{Expr, ExprKind, Name, Source, Span};
use crate::trace::EventKind;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::util::paths::get_file_name;

impl Interpreter<'_> {
    /// Resolves `specifier` from the file of `range`. Loads test code and data; other modules stay symbolic.
    pub fn import_module(&mut self, specifier: &str, range: &SourceRange) -> Value {
        let path = match Self::strip_repository_root(specifier) {
            Some(path) => self.project.resolve_import(get_file_name(&range.source.path), &format!("./{path}")),
            None => self.project.resolve_import(&range.source.path, specifier),
        };
        let loaded = path.as_deref().and_then(|path| match self.project.languages.find_by_path(path) {
            Some(_) => self.project.is_test_side(path).then(|| Value::Object(self.load_module(path))),
            None if self.project.is_directory(path) => {
                let package = self.project.get_package_file(&range.source.path, path)?;
                self.project.is_test_side(&package).then(|| Value::Object(self.load_module(&package)))
            }
            None => self.import_data(path, specifier, range),
        });
        loaded.unwrap_or_else(|| self.dialect.clone().import_external_module(self, specifier, path.as_deref(), range))
    }

    /// Evaluates the module at `path`, unless it is cached, and returns its scope.
    pub fn load_module(&mut self, path: &str) -> HeapId {
        if let Some(cached) = self.modules.get(path) {
            return *cached;
        }
        let module = self.project.load_module(path);
        let source = module.as_ref().map_or_else(|| Source::new(path, ""), |module| module.source.clone());
        let range = SourceRange::new(&source, 0, Span::default());
        let scope = self.heap.allocate_scope(
            None,
            ScopeKind::Module { exports: Bindings::default(), star_imports: Vec::new() },
            range.clone(),
        );
        self.modules.insert(path.to_owned(), scope);
        let dialect = self.dialect.clone();
        dialect.initialize_module(self, scope, &range);
        let was_setup = std::mem::replace(&mut self.is_setup, true);
        for (module, chunk) in module.iter().flat_map(|module| module.chunks().iter().map(move |chunk| (module, chunk)))
        {
            if !dialect.can_skip_chunk(self, module, chunk) {
                self.eval_block(
                    &module.lower_chunk(chunk),
                    &Frame { scope, source: source.clone(), offset: chunk.offset },
                );
            }
        }
        self.is_setup = was_setup;
        scope
    }

    /// Records a step if `value`, which a statement discards, is a module of production code: loading it is the effect.
    pub(super) fn record_side_effect_import(&mut self, value: &Value) {
        if let Some(module) = value.as_term()
            && let Some((path, "")) = module.as_qualified_name().and_then(|name| name.split_module())
            && self.project.languages.is_source_file(path)
            && self.project.is_file(path)
        {
            let parts = vec![Term::new_reference("import", module.range.clone()), module.clone()];
            self.record_event(Term::new(TermKind::Call, parts, module.range.clone()), EventKind::DiscardedCall);
        }
    }

    /// Returns `true` if `module` was loaded before the running test started.
    pub(super) fn is_preloaded(&self, module: HeapId) -> bool {
        self.test_start_checkpoint.is_none_or(|checkpoint| !checkpoint.precedes(module))
    }

    /// Returns the scope of the module at `path` if it is loaded.
    pub fn find_loaded_module(&self, path: &str) -> Option<HeapId> {
        self.modules.get(path).copied()
    }

    /// Returns the paths of the modules loaded so far.
    pub fn iter_loaded_module_paths(&self) -> impl Iterator<Item = &str> {
        self.modules.keys().map(String::as_str)
    }

    pub(super) fn import_all(&mut self, specifier: &str, frame: &Frame, range: &SourceRange) {
        let module = self.import_module(specifier, range);
        let (names, inherited_stars) = match module.as_object().and_then(|id| self.heap.get_scope(id)) {
            Some(scope) => match &scope.kind {
                ScopeKind::Module { exports, star_imports: stars }
                    if self.semantics.module_exports == ModuleExports::Explicit =>
                {
                    (exports.clone(), stars.clone())
                }
                ScopeKind::Module { star_imports: stars, .. } => (scope.bindings.clone(), stars.clone()),
                _ => return,
            },
            None => {
                let names = self.dialect.list_framework_exports(&module).iter().map(|name| Name::from(*name));
                let exports = names.map(|name| (name.clone(), self.get_member(&module, &name, range))).collect();
                (exports, module.as_term().into_iter().cloned().collect())
            }
        };
        if let Some(ScopeKind::Module { star_imports: stars, .. }) = self.heap.get_scope_kind_mut(frame.scope) {
            stars.extend(inherited_stars);
        }
        for (name, value) in names.into_iter().filter(|(name, _)| !name.starts_with('_') && name != "default") {
            match (self.semantics.module_exports, self.heap.get_scope_kind_mut(frame.scope)) {
                (ModuleExports::Explicit, Some(ScopeKind::Module { exports, .. })) => {
                    exports.entry(name).or_insert(value);
                }
                _ => self.heap.set_binding(frame.scope, name, value),
            }
        }
    }

    pub(super) fn eval_export(&mut self, name: &Name, expr: &Expr, frame: &Frame) {
        let value = match (self.account_definition(name, |it| it.eval_expression(expr, frame)), &expr.kind) {
            (value, ExprKind::Name(local))
                if value.is_undefined() || self.heap.get_binding(frame.scope, local).is_none() =>
            {
                Value::new_framework_value(
                    CoreKind::LiveBinding,
                    local,
                    Args::from_positional([Value::Object(frame.scope)]),
                    &frame.resolve_span(expr.span),
                )
            }
            (value, _) => value,
        };
        if let Some(ScopeKind::Module { exports, .. }) = self.heap.get_scope_kind_mut(frame.scope) {
            exports.insert(name.clone(), value);
        }
    }

    /// Resolves `name` through the first wildcard import of production code or a library in `module`.
    pub fn resolve_star_import(&mut self, module: HeapId, name: &Name, range: &SourceRange) -> Option<Value> {
        let Some(ScopeKind::Module { star_imports: stars, .. }) = self.heap.get_scope_kind(module) else { return None };
        let star = stars.first()?.clone();
        Some(self.get_member(&star.into(), name, range))
    }
}
