//! Recognizes the caches of production code, and the functions that only empty them. Production code refills a cache
//! on demand, so emptying it before a test cannot change a result.

use super::{Symbol, SymbolDiff};
use crate::finding::Side;
use crate::syntax::{Expr, ExprKind, ExprWalker, Function, Literal, Module, Operator, Stmt, StmtKind};
use crate::util::text::split_identifier;

/// Returns `true` if the identifier `name` denotes a collection of cached values.
pub fn is_cache_name(name: &str) -> bool {
    split_identifier(name).iter().any(|word| word == "cache")
}

/// Returns `true` if `literal` marks a variable as not yet initialized.
pub fn is_unset_marker(literal: &Literal) -> bool {
    matches!(literal, Literal::Null | Literal::Undefined | Literal::Bool(false))
}

fn is_unset_value(value: &Expr) -> bool {
    matches!(&value.kind, ExprKind::Literal(literal) if is_unset_marker(literal))
}

/// Returns the target and the value of `expr` if it writes a variable or a member called `name`.
fn match_write<'e>(expr: &'e Expr, name: &str) -> Option<(&'e Expr, &'e Expr)> {
    let (ExprKind::Assign { target, value, .. } | ExprKind::Update { target, value, .. }) = &expr.kind else {
        return None;
    };
    (target.get_last_name() == Some(name)).then_some((target, value))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Initialization,
}

/// Returns the accesses of the variable `name` in `function`, in source order, except the writes that unset it.
fn list_accesses(function: &Function, name: &str) -> Vec<Access> {
    let (mut accesses, mut last_target) = (Vec::new(), None);
    for expr in ExprWalker::from_body(&function.body) {
        match match_write(expr, name) {
            Some((target, value)) => {
                last_target = Some(std::ptr::from_ref(target));
                let is_conditional = matches!(expr.kind, ExprKind::Update { op: Operator::Coalesce, .. });
                accesses.extend(is_conditional.then_some(Access::Read));
                accesses.extend((!is_unset_value(value)).then_some(Access::Initialization));
                accesses.extend(is_conditional.then_some(Access::Read));
            }
            None if expr.get_last_name() == Some(name) && last_target != Some(std::ptr::from_ref(expr)) => {
                accesses.push(Access::Read)
            }
            None => {}
        }
    }
    accesses
}

/// Returns `true` if the variable `name` starts unset, and each function of `module` that sets it is an accessor that
/// reads it both before and after, as in `if (!client) client = connect(); return client`.
fn is_lazily_initialized(module: &Module, name: &str) -> bool {
    let mut has_accessor = false;
    for (_, body) in module.lower_chunks_containing(name) {
        let mut walker = ExprWalker::from_body(&body);
        while let Some(expr) = walker.next() {
            match &expr.kind {
                ExprKind::Function(function) => {
                    walker.skip_children();
                    match list_accesses(function, name)[..] {
                        ref accesses if !accesses.contains(&Access::Initialization) => {}
                        [Access::Read, .., Access::Read] => has_accessor = true,
                        _ => return false,
                    }
                }
                ExprKind::Opaque { .. } => return false,
                _ if match_write(expr, name).is_some_and(|(_, value)| !is_unset_value(value)) => return false,
                _ => {}
            }
        }
    }
    has_accessor
}

/// Returns `true` if each statement of `body`, which belongs to `module`, empties a cache or has no effect.
fn only_empties_caches(module: &Module, body: &[Stmt]) -> bool {
    let empties_cache = |expr: &Expr| match &expr.kind {
        ExprKind::Literal(_) => true,
        ExprKind::Assign { target, value, .. } => target.get_last_name().is_some_and(|name| match &value.kind {
            ExprKind::List(_, items) | ExprKind::Record(items) => items.is_empty() && is_cache_name(name),
            _ => is_unset_value(value) && is_lazily_initialized(module, name),
        }),
        ExprKind::Call { callee, args, .. } if args.is_empty() => {
            callee.match_member("cache_clear").is_some()
                || callee.match_member("clear").and_then(Expr::get_last_name).is_some_and(is_cache_name)
        }
        _ => false,
    };
    body.iter().all(|stmt| match &stmt.kind {
        StmtKind::NonLocal(_) => true,
        StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => empties_cache(expr),
        // The context manager is a lock.
        StmtKind::With { manager, body, .. } => manager.get_last_name().is_some() && only_empties_caches(module, body),
        _ => false,
    })
}

/// Returns `true` if `module` defines a function called `name`, and each such function only empties caches.
fn defines_cache_reset(module: &Module, name: &str) -> bool {
    let is_cache_reset =
        |value: &Expr| matches!(&value.kind, ExprKind::Function(it) if only_empties_caches(module, &it.body));
    let has_definition = |predicate: &dyn Fn(&Expr) -> bool| {
        module.contains_expr(name, |expr| match_write(expr, name).is_some_and(|(_, value)| predicate(value)))
    };
    has_definition(&|_| true) && !has_definition(&|value| !is_cache_reset(value))
}

impl SymbolDiff<'_> {
    /// Returns `true` if `variable` is unset on head until an accessor computes its value.
    pub fn is_lazy_variable(&self, variable: &Symbol) -> bool {
        self.query_defining_module("lazy", variable, is_lazily_initialized)
    }

    /// Returns `true` if `function` does nothing on head but empty caches and unset lazily initialized variables.
    pub fn is_cache_reset(&self, function: &Symbol) -> bool {
        self.query_defining_module("reset", function, defines_cache_reset)
    }

    /// Returns the result of `query` for the head module that defines `symbol`, and the last name of `symbol` in it.
    fn query_defining_module(&self, query_name: &str, symbol: &Symbol, query: fn(&Module, &str) -> bool) -> bool {
        self.memoize_query(&[query_name, &symbol.name, &symbol.importer_path], || {
            let symbol_path = self.head.resolve_symbol(symbol);
            let is_member = symbol_path.file.is_some() && !symbol_path.names.is_empty();
            let module = is_member.then(|| self.get_project(Side::Head).load_module(symbol_path.get_file_path()));
            module.flatten().is_some_and(|module| query(&module, symbol_path.get_name()))
        })
    }
}
