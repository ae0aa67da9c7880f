//! Statically evaluates a JavaScript configuration file: literals, constants, spreads, imports and common wrappers.
//!
//! The result is approximate: both arms of a condition apply, for example. Each value records in `opaque_hash` the
//! code that it depends on and that was not evaluated exactly.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::option_tables::is_harmless_package;
use crate::project::files::{ConfigData, ConfigValue, FileCache, config_value};
use crate::project::runner_config::options::{hash_file, hash_named_files};
use crate::project::runner_config::pattern::resolve_config_path;
use crate::project::runner_config::settings::parse_dotenv;
use crate::syntax::{Expr, ExprKind, ExprWalker, Name, Operator, Source, Span, Stmt, StmtKind};
use crate::util::paths::{get_parent, join_child, join_normalized};

const MAX_IMPORT_DEPTH: usize = 3;
const MAX_FUNCTION_DEPTH: usize = 4;
/// Limit on the total size of cloned values. Constants that each spread the previous one twice would otherwise
/// exhaust memory.
const MAX_COPIED_SIZE: usize = 200_000;
/// The runners' own exports, which hold defaults or return their arguments.
const RUNNER_EXPORTS: [&str; 6] =
    ["defineConfig", "defineProject", "mergeConfig", "configDefaults", "defaults", "devices"];

struct ConfigEvaluator<'a> {
    files: &'a FileCache,
    source: Arc<Source>,
    /// Byte offset of the current chunk in `source`.
    offset: u32,
    import_depth: usize,
    bindings: FxHashMap<Name, ConfigValue>,
    /// Functions are evaluated on first use, because they are hoisted above the constants that they read.
    pending_functions: FxHashMap<Name, Expr>,
    function_depth: usize,
    exports: Vec<(String, ConfigValue)>,
    copied_size: Cell<usize>,
    /// The sum of the hashes of the enclosing `if` statements, or 0.
    condition_hash: u128,
    /// The hash of the statements of the current function or module that were not evaluated.
    skipped_hash: u128,
}

/// Evaluates the module at `path` and returns a table of its exports, with `module.exports` under `default`.
pub fn eval_exports(files: &FileCache, path: &str, import_depth: usize) -> Option<ConfigValue> {
    let module = files.load_module(path)?;
    let (bindings, pending_functions, exports, copied_size) = Default::default();
    let mut evaluator = ConfigEvaluator {
        files,
        source: module.source.clone(),
        offset: 0,
        import_depth,
        bindings,
        pending_functions,
        function_depth: 0,
        exports,
        copied_size,
        condition_hash: 0,
        skipped_hash: 0,
    };
    for chunk in module.chunks() {
        evaluator.offset = chunk.offset;
        evaluator.eval_statements(&module.lower_chunk(chunk));
    }
    let mut exports = evaluator.exports;
    exports.extend(
        evaluator.bindings.remove("module").and_then(|it| Some(("default".into(), it.get("exports")?.clone()))),
    );
    exports.iter_mut().for_each(|(_, value)| value.add_opaque_hash(evaluator.skipped_hash));
    Some(ConfigValue::new(evaluator.source, Span::default(), ConfigData::Table(exports)))
}

/// Adds `hash` to each scalar and empty list in `value`.
fn add_hash_to_leaves(value: &mut ConfigValue, hash: u128) {
    match &mut value.data {
        ConfigData::Table(entries) => entries.iter_mut().for_each(|(_, it)| add_hash_to_leaves(it, hash)),
        ConfigData::List(items) if !items.is_empty() => items.iter_mut().for_each(|it| add_hash_to_leaves(it, hash)),
        _ => value.add_opaque_hash(hash),
    }
}

/// Returns `true` if `value` comes from a package that is known to be harmless.
fn is_harmless_import(value: &ConfigValue) -> bool {
    matches!(value.data, ConfigData::Unknown) && value.opaque_hash == 0
}

/// Returns `true` if evaluation models every effect of the expression statement `expr` on the configuration.
fn is_evaluated_statement(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Assign { target, .. } => !matches!(target.kind, ExprKind::Index(..)),
        ExprKind::Call { callee, .. } if let ExprKind::Member(object, method) = &callee.kind => {
            method == "push" || matches!(&object.kind, ExprKind::Name(name) if name == "console")
        }
        kind => matches!(kind, ExprKind::Literal(_)),
    }
}

impl ConfigEvaluator<'_> {
    /// Evaluates `body` and returns the value of its `return` statement. Both branches of an `if` are evaluated.
    fn eval_statements(&mut self, body: &[Stmt]) -> Option<ConfigValue> {
        for statement in body {
            let mut is_exact = true;
            match &statement.kind {
                StmtKind::Expr(expr) => {
                    self.eval_expr(expr);
                    is_exact = is_evaluated_statement(expr);
                }
                StmtKind::Export { name, value } => {
                    let value = self.eval_expr(value);
                    self.exports.push((name.to_string(), value));
                }
                StmtKind::If { then, otherwise, .. } => {
                    let condition_hash = self.hash_source_span(statement.span).wrapping_add(self.condition_hash);
                    let outer_hash = std::mem::replace(&mut self.condition_hash, condition_hash);
                    is_exact = [otherwise, then].map(|it| self.eval_statements(it)).iter().all(Option::is_none);
                    self.condition_hash = outer_hash;
                }
                StmtKind::Block(body) if let Some(value) = self.eval_statements(body) => return Some(value),
                StmtKind::Return(Some(expr)) => return Some(self.eval_expr(expr)),
                StmtKind::Block(_) | StmtKind::Raise(_) => {}
                _ => is_exact = false,
            }
            if !is_exact {
                self.skipped_hash = self.hash_source_span(statement.span).wrapping_add(self.skipped_hash);
            }
        }
        None
    }

    /// Returns a hash of the tokens at `span` and of the values of the variables among them.
    fn hash_source_span(&mut self, span: Span) -> u128 {
        let source = self.source.clone();
        let text = source.text.get((span.start + self.offset) as usize..(span.end + self.offset) as usize);
        let (hash, names) = self.files.hash_tokens(&source.path, text.unwrap_or_default()).unwrap_or_default();
        let values = names.iter().filter(|name| *name != "module").filter_map(|name| self.eval_name(name));
        values.fold(hash, |hash, it| hash.wrapping_add(xxh3_128(it.to_string().as_bytes()) ^ it.hash_opaque_parts()))
    }

    /// Returns a hash of the files that the string literals in `expr` name.
    fn hash_named_files(&self, expr: &Expr, unknown_value: &ConfigValue) -> u128 {
        let literals = ExprWalker::from_expr(expr).filter_map(|it| match &it.kind {
            ExprKind::Literal(literal) => Some(unknown_value.with_data(config_value::convert_literal(literal))),
            _ => None,
        });
        hash_named_files(
            self.files,
            get_parent(&self.source.path),
            &unknown_value.with_data(ConfigData::List(literals.collect())),
        )
    }

    fn eval_name(&mut self, name: &Name) -> Option<ConfigValue> {
        if self.function_depth < MAX_FUNCTION_DEPTH
            && let Some(function) = self.pending_functions.remove(name)
        {
            self.function_depth += 1;
            let value = self.eval_expr(&function);
            self.function_depth -= 1;
            self.bindings.insert(name.clone(), value);
        }
        self.clone_within_budget(self.bindings.get(name)?)
    }

    fn eval_expr(&mut self, expr: &Expr) -> ConfigValue {
        let span = Span { start: expr.span.start + self.offset, end: expr.span.end + self.offset };
        let unknown_value = ConfigValue::new(self.source.clone(), span, ConfigData::Unknown);
        self.try_eval_expr(expr, &unknown_value)
            .unwrap_or_else(|| ConfigValue { opaque_hash: self.hash_source_span(expr.span), ..unknown_value })
    }

    /// Returns `None` if `expr` is not modeled. `unknown_value` is an `Unknown` with the location of `expr`.
    fn try_eval_expr(&mut self, expr: &Expr, unknown_value: &ConfigValue) -> Option<ConfigValue> {
        let config_directory = || ConfigData::String(format!("/{}", get_parent(&unknown_value.source.path)));
        let data = match &expr.kind {
            ExprKind::Literal(literal) => config_value::convert_literal(literal),
            ExprKind::Name(name) if name == "__dirname" => config_directory(),
            ExprKind::Member(_, name) if name == "dirname" => config_directory(),
            ExprKind::Name(name) => {
                return self
                    .eval_name(name)
                    .or_else(|| RUNNER_EXPORTS.contains(&name.as_str()).then(|| unknown_value.clone()));
            }
            ExprKind::Member(object, name) => {
                let object = self.eval_expr(object);
                if is_harmless_import(&object) {
                    return Some(unknown_value.clone());
                }
                let is_url = name == "pathname" && object.as_str().is_some();
                let mut member = if is_url { object.clone() } else { object.get(name)?.clone() };
                member.add_opaque_hash(object.opaque_hash);
                return Some(member);
            }
            ExprKind::Index(object, _) if is_harmless_import(&self.eval_expr(object)) => ConfigData::Unknown,
            ExprKind::List(_, items) => {
                ConfigData::List(items.iter().flat_map(|item| self.eval_list_item(item)).collect())
            }
            ExprKind::Record(items) => return Some(self.eval_record(items, unknown_value)),
            ExprKind::Template(parts) => return self.eval_concatenation(parts, unknown_value),
            ExprKind::Op(Operator::OptionalReceiver | Operator::OptionalCall | Operator::UnreadResult, operands) => {
                return Some(self.eval_expr(operands.first()?));
            }
            ExprKind::Op(Operator::Add, parts) => return self.eval_concatenation(parts, unknown_value),
            ExprKind::Conditional(parts) => {
                let mut value = self.eval_expr(&parts[2]).merge_with(&self.eval_expr(&parts[1]));
                add_hash_to_leaves(&mut value, self.hash_source_span(expr.span));
                return Some(value);
            }
            ExprKind::And(condition, value) => {
                let mut value = self.eval_expr(value);
                if !is_harmless_import(&value) {
                    add_hash_to_leaves(&mut value, self.hash_source_span(condition.span));
                }
                return Some(value);
            }
            ExprKind::Await(value) => return Some(self.eval_expr(value)),
            ExprKind::Function(function) => {
                let outer_hash = std::mem::take(&mut self.skipped_hash);
                let result = self.eval_statements(&function.body);
                let skipped_hash = std::mem::replace(&mut self.skipped_hash, outer_hash);
                let mut result = result.filter(|it| matches!(it.data, ConfigData::Table(_) | ConfigData::List(_)))?;
                result.add_opaque_hash(skipped_hash);
                return Some(result);
            }
            ExprKind::Import(specifier) => return self.eval_import(specifier, unknown_value),
            ExprKind::Call { callee, args, .. } => return self.eval_call(callee, args, unknown_value),
            ExprKind::Assign { target, value, .. } => {
                if let (ExprKind::Name(name), ExprKind::Function(_)) = (&target.kind, &value.kind) {
                    self.pending_functions.insert(name.clone(), (**value).clone());
                } else {
                    let value = self.eval_expr(value);
                    self.assign_conditionally(target, value);
                }
                ConfigData::Null
            }
            _ => return None,
        };
        Some(unknown_value.with_data(data))
    }

    fn clone_within_budget(&self, value: &ConfigValue) -> Option<ConfigValue> {
        fn compute_size(value: &ConfigValue) -> usize {
            match &value.data {
                ConfigData::List(items) => items.iter().map(compute_size).sum::<usize>() + items.len(),
                ConfigData::Table(entries) => entries.iter().map(|(_, value)| compute_size(value) + 1).sum(),
                _ => value.as_str().map_or(0, str::len),
            }
        }
        let is_within_budget = self.copied_size.get() < MAX_COPIED_SIZE;
        is_within_budget
            .then(|| value.clone())
            .inspect(|copy| self.copied_size.set(self.copied_size.get() + compute_size(copy)))
    }

    fn eval_list_item(&mut self, item: &Expr) -> Vec<ConfigValue> {
        let ExprKind::Spread(list) = &item.kind else { return vec![self.eval_expr(item)] };
        let list = self.eval_expr(list);
        let mut items = list.as_items().to_vec();
        items.iter_mut().for_each(|it| it.add_opaque_hash(list.opaque_hash));
        items
    }

    fn eval_record(&mut self, items: &[Expr], unknown_value: &ConfigValue) -> ConfigValue {
        let (mut entries, mut opaque_hash) = (Vec::new(), 0_u128);
        for item in items {
            match &item.kind {
                ExprKind::Pair(key, expr) => {
                    let mut value = self.eval_expr(expr);
                    if matches!(expr.kind, ExprKind::Function(_)) {
                        value.add_opaque_hash(self.hash_source_span(expr.span));
                    }
                    entries.push((self.eval_expr(key).to_string(), value));
                }
                ExprKind::SpreadKeys(expr) | ExprKind::Spread(expr) => {
                    let table = self.eval_expr(expr);
                    opaque_hash = opaque_hash.wrapping_add(table.opaque_hash);
                    if matches!(table.data, ConfigData::Unknown) && table.opaque_hash != 0 {
                        opaque_hash = opaque_hash.wrapping_add(self.hash_named_files(expr, unknown_value));
                    }
                    entries.extend(table.as_entries().iter().cloned());
                }
                _ => opaque_hash = opaque_hash.wrapping_add(self.hash_source_span(item.span)),
            }
        }
        ConfigValue { opaque_hash, ..unknown_value.with_data(ConfigData::Table(entries)) }
    }

    fn eval_concatenation(&mut self, parts: &[Expr], unknown_value: &ConfigValue) -> Option<ConfigValue> {
        let parts: Vec<_> = parts.iter().map(|part| self.eval_expr(part)).collect();
        let text = parts.iter().map(ConfigValue::as_str).collect::<Option<String>>()?;
        let mut value = unknown_value.with_data(ConfigData::String(text));
        parts.iter().for_each(|part| value.add_opaque_hash(part.opaque_hash));
        Some(value)
    }

    /// Assigns `value` to `target`, marked as dependent on the enclosing `if` statements.
    fn assign_conditionally(&mut self, target: &Expr, mut value: ConfigValue) {
        add_hash_to_leaves(&mut value, self.condition_hash);
        self.assign_target(target, value);
    }

    fn assign_target(&mut self, target: &Expr, value: ConfigValue) {
        match &target.kind {
            ExprKind::Name(name) if name == "__dirname" => {}
            ExprKind::Name(name) => drop(self.bindings.insert(name.clone(), value)),
            ExprKind::Member(object, key) => {
                let parent = self.eval_expr(object);
                let mut entries = parent.as_entries().to_vec();
                // The other keys of a value that is not a table, such as `module`, are not needed.
                let opaque_hash = if entries.is_empty() { 0 } else { parent.opaque_hash };
                entries.retain(|(name, _)| name != key);
                let parent = ConfigValue { opaque_hash, ..value.with_data(ConfigData::Null) };
                entries.push((key.to_string(), value));
                self.assign_target(object, ConfigValue { data: ConfigData::Table(entries), ..parent });
            }
            ExprKind::Record(fields) => {
                for field in fields {
                    if let ExprKind::Pair(key, target) = &field.kind {
                        let key = self.eval_expr(key).to_string();
                        let part = value.get(&key).or(matches!(value.data, ConfigData::Unknown).then_some(&value));
                        part.into_iter().for_each(|part| self.assign_target(target, part.clone()));
                    }
                }
            }
            _ => {}
        }
    }

    fn eval_import(&self, specifier: &str, unknown_value: &ConfigValue) -> Option<ConfigValue> {
        if !specifier.starts_with('.') {
            let opaque_hash = if is_harmless_package(specifier) { 0 } else { xxh3_128(specifier.as_bytes()) };
            return Some(ConfigValue { opaque_hash, ..unknown_value.clone() });
        }
        let path = self.files.resolve_node_path(&join_normalized(get_parent(&self.source.path), specifier)?)?;
        if self.import_depth == MAX_IMPORT_DEPTH {
            let opaque_hash = hash_file(self.files, &path);
            return Some(ConfigValue { opaque_hash, ..unknown_value.clone() });
        }
        let exports = if self.files.languages.is_source_file(&path) {
            eval_exports(self.files, &path, self.import_depth + 1)?
        } else {
            unknown_value.with_data(ConfigData::Table(vec![(
                "default".into(),
                config_value::read_config_file(self.files, &path, self.import_depth + 1)?,
            )]))
        };
        // The keys of `module.exports` can be imported by name too.
        let keys = exports.get("default").map(ConfigValue::as_entries).unwrap_or_default();
        self.clone_within_budget(&exports.with_data(ConfigData::Table([keys, exports.as_entries()].concat())))
    }

    /// Evaluates Vite's `loadEnv(mode, directory, prefixes)`. Vitest passes the mode `test` to a configuration.
    fn load_env_files(&self, args: &[ConfigValue]) -> ConfigData {
        let mode = args.first().and_then(ConfigValue::as_str).unwrap_or("test");
        let directory = resolve_config_path(
            get_parent(&self.source.path),
            args.get(1).and_then(ConfigValue::as_str).unwrap_or_default(),
        );
        let prefixes = args
            .get(2)
            .map_or(vec!["VITE_"], |it| it.as_items().iter().map(|it| it.as_str().unwrap_or_default()).collect());
        let names = [".env".into(), ".env.local".into(), format!(".env.{mode}"), format!(".env.{mode}.local")];
        let paths = names.iter().map(|name| join_child(&directory, name)).filter(|path| self.files.is_file(path));
        let variables: BTreeMap<_, _> =
            paths.filter_map(|path| self.files.load_source(&path)).flat_map(|it| parse_dotenv(&it)).collect();
        ConfigData::Table(
            variables.into_iter().filter(|(name, _)| prefixes.iter().any(|it| name.starts_with(it))).collect(),
        )
    }

    fn eval_call(&mut self, callee: &Expr, arg_exprs: &[Expr], unknown_value: &ConfigValue) -> Option<ConfigValue> {
        let args: Vec<_> = arg_exprs.iter().flat_map(|arg| self.eval_list_item(arg)).collect();
        let (object, name) = match &callee.kind {
            ExprKind::Name(name) => (None, name.as_str()),
            ExprKind::Member(object, name) => (Some(&**object), name.as_str()),
            _ => (None, ""),
        };
        let config_directory = format!("/{}", get_parent(&self.source.path));
        let data = match (name, args.first()) {
            ("require", Some(specifier)) => {
                let exports = self.eval_import(specifier.as_str()?, unknown_value)?;
                return Some(exports.get("default").unwrap_or(&exports).clone());
            }
            ("cwd", None) => ConfigData::String(config_directory),
            // `Array.prototype.join`, not `path.join`.
            ("join", Some(separator))
                if let Some(list) = object
                    .filter(|_| args.len() == 1)
                    .map(|it| self.eval_expr(it))
                    .filter(|it| !is_harmless_import(it)) =>
            {
                let ConfigData::List(items) = &list.data else { return None };
                let parts = items.iter().map(ConfigValue::as_str).collect::<Option<Vec<&str>>>()?;
                let text = ConfigData::String(parts.join(separator.as_str()?));
                return Some(ConfigValue { opaque_hash: list.hash_opaque_parts(), ..unknown_value.with_data(text) });
            }
            ("resolve" | "join" | "URL", Some(first)) => {
                let parts: Option<Vec<_>> =
                    args.iter().take(if name == "URL" { 1 } else { args.len() }).map(ConfigValue::as_str).collect();
                let start = if first.as_str()?.starts_with('/') { "" } else { &config_directory };
                ConfigData::String(format!("/{}", join_normalized(start, &parts?.join("/"))?))
            }
            ("loadEnv", Some(_)) if is_harmless_import(&self.eval_expr(callee)) => self.load_env_files(&args),
            ("fileURLToPath", Some(url)) => return Some(url.clone()),
            ("RegExp", Some(pattern)) => {
                let is_case_insensitive = args.get(1).is_some_and(|flags| flags.to_string().contains('i'));
                ConfigData::Regex([if is_case_insensitive { "(?i)" } else { "" }, pattern.as_str()?].concat())
            }
            ("concat" | "push" | "filter", _) => {
                let original = self.eval_expr(object?);
                let added = args.iter().filter(|_| name != "filter").flat_map(ConfigValue::as_items);
                let items = ConfigData::List(original.as_items().iter().chain(added).cloned().collect());
                let mut list = ConfigValue { opaque_hash: original.opaque_hash, ..unknown_value.with_data(items) };
                match (name, arg_exprs) {
                    ("push", _) => self.assign_conditionally(object?, list.clone()),
                    (_, [predicate]) if matches!(&predicate.kind, ExprKind::Name(it) if it == "Boolean") => {}
                    ("filter", [predicate, ..]) => add_hash_to_leaves(&mut list, self.hash_source_span(predicate.span)),
                    _ => {}
                }
                return Some(list);
            }
            ("assign", _) => {
                let mut table = unknown_value
                    .with_data(ConfigData::Table(args.iter().flat_map(ConfigValue::as_entries).cloned().collect()));
                args.iter().for_each(|it| table.add_opaque_hash(it.opaque_hash));
                return Some(table);
            }
            _ => return merge_wrapper_operands(self.eval_expr(callee), args, unknown_value),
        };
        Some(unknown_value.with_data(data))
    }
}

/// Evaluates a call of `defineConfig`, `mergeConfig` or a similar wrapper, which returns its arguments, merged.
fn merge_wrapper_operands(
    callee: ConfigValue,
    args: Vec<ConfigValue>,
    unknown_value: &ConfigValue,
) -> Option<ConfigValue> {
    let is_harmless = is_harmless_import(&callee);
    let (collections, others): (Vec<_>, Vec<_>) = std::iter::once(callee)
        .chain(args)
        .partition(|value| matches!(value.data, ConfigData::Table(_) | ConfigData::List(_)));
    let merged = collections.into_iter().reduce(|base, overrides| base.merge_with(&overrides));
    let mut result = merged.or_else(|| is_harmless.then(|| unknown_value.clone()))?;
    for other in others {
        let is_literal = !is_harmless && !matches!(other.data, ConfigData::Unknown);
        result.add_opaque_hash(if is_literal { xxh3_128(other.to_string().as_bytes()) } else { other.opaque_hash });
    }
    Some(result)
}
