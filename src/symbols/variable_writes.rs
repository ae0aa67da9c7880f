//! Finds out whether a project gives an environment variable a value outside its test code.

use super::{SymbolDiff, SymbolIndex};
use crate::syntax::{Expr, ExprKind};
use crate::util::paths::{get_parent, iter_ancestors};
use crate::util::text::split_words;

/// Returns `true` if `expr` may set the key or the member `name` of some object.
fn may_set_key(expr: &Expr, name: &str) -> bool {
    let is_key = |key: &Expr| key.as_string() == Some(name);
    match &expr.kind {
        ExprKind::Assign { target, .. } | ExprKind::Update { target, .. } => match &target.kind {
            ExprKind::Member(_, member) => member == name,
            ExprKind::Index(_, key) => is_key(key),
            _ => false,
        },
        ExprKind::Call { callee, args, .. } => {
            callee.get_last_name().is_some_and(|it| it.starts_with("set") || it.starts_with("put"))
                && args.first().is_some_and(is_key)
        }
        ExprKind::Pair(key, _) => is_key(key),
        _ => false,
    }
}

/// Returns `true` if a dotenv library may load the file called `name`, unlike the template `.env.example`.
fn is_dotenv_file(name: &str) -> bool {
    name.split('.').any(|part| part == "env") && !["example", "sample", "template"].iter().any(|it| name.ends_with(it))
}

impl SymbolIndex<'_> {
    fn may_set_variable(&self, name: &str, directory: &str) -> bool {
        let project = self.project;
        let list_dotenv_files = |directory: &str| {
            let listing = project.list_directory(directory);
            let entries = listing.iter().filter(|entry| entry.kind.is_blob() && is_dotenv_file(&entry.name));
            Vec::from_iter(entries.map(|entry| entry.join_to_directory(directory)))
        };
        let mut configuration_paths =
            iter_ancestors(directory).flat_map(|it| [project.list_command_files(it), list_dotenv_files(it)].concat());
        let mentions_name =
            |path: &str| project.read_text(path).is_some_and(|it| split_words(&it).any(|it| it == name));
        let sets_key = |path: &String| {
            project.load_module(path).is_some_and(|module| module.contains_expr(name, |it| may_set_key(it, name)))
        };
        configuration_paths.any(|path| mentions_name(&path)) || self.list_production_files().iter().any(sets_key)
    }
}

impl SymbolDiff<'_> {
    /// Returns `true` if production code, or a command, runner configuration or dotenv file above `test_path`, may set
    /// the environment variable `name` in either revision.
    pub fn may_set_variable(&self, name: &str, test_path: &str) -> bool {
        let directory = get_parent(test_path);
        self.memoize_query(&["variable", name, directory], || {
            [&self.base, &self.head].iter().any(|symbol_index| symbol_index.may_set_variable(name, directory))
        })
    }
}
