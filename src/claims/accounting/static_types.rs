//! Reports a value whose term is the same on both revisions and whose static type is not, as with `1` and `1L`.
//!
//! A type may be added, removed or widened. It may be replaced only together with a declaration of production code,
//! because the compiler then requires the edit.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{describe_edit, get_unaccounted_values};
use crate::claims::matching::IndexedTest;
use crate::finding::{Change, Side};
use crate::project::Project;
use crate::syntax::tokens::{Lexer, Token};
use crate::syntax::{Expr, ExprKind, ExprWalker, Module, Name};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{UNKNOWN_TYPE, UnaccountedCause};

/// The maximum number of removed types with which one added type is compared.
const MAX_CANDIDATES: usize = 16;

/// The number of occurrences of each token.
type TokenCounts = FxHashMap<Name, usize>;

pub(super) struct TypeComparator<'a> {
    projects: [&'a Project; 2],
    edited_tokens: OnceCell<FxHashSet<Name>>,
}

impl<'a> TypeComparator<'a> {
    pub fn new(projects: [&'a Project; 2]) -> Self {
        Self { projects, edited_tokens: OnceCell::new() }
    }

    /// Returns a change for each value whose type in `new` cannot replace its type in `old`.
    pub fn diff_types(&self, old: &IndexedTest, new: &IndexedTest) -> Vec<Change> {
        let mut types_by_key = BTreeMap::<_, [Vec<&Term>; 2]>::new();
        for (side, test) in [old, new].into_iter().enumerate() {
            for value in get_unaccounted_values(test).iter().filter(|it| it.cause == UnaccountedCause::StaticType) {
                types_by_key.entry(value.get_key()).or_default()[side].push(&value.term);
            }
        }
        let mut surplus_by_label = BTreeMap::<_, [Vec<&Term>; 2]>::new();
        for ((label, _), [before, after]) in types_by_key {
            let [removed, added] = surplus_by_label.entry(label).or_default();
            removed.extend(before.get(after.len()));
            added.extend(after.get(before.len()));
        }
        let mut changes = Vec::new();
        for [removed, added] in surplus_by_label.into_values().filter(|[removed, _]| !removed.is_empty()) {
            let is_allowed = |after: &Term| removed.iter().take(MAX_CANDIDATES).any(|it| self.can_replace(it, after));
            let replacements = added.into_iter().filter(|after| !is_allowed(after));
            changes.extend(replacements.map(|after| describe_edit(Side::Head, after, Some(removed[0]), Some(after))));
        }
        changes
    }

    fn can_replace(&self, before: &Term, after: &Term) -> bool {
        let is_known = |part: &Term| get_part_name(part) != UNKNOWN_TYPE;
        let mut pairs = before.args.iter().zip(&after.args).take_while(|(a, b)| is_known(a) && is_known(b));
        let count_occurrences = |term: &Term, part: &Term| term.args.iter().filter(|it| it.hash == part.hash).count();
        let is_differing = |part: &&Term| count_occurrences(before, part) != count_occurrences(after, part);
        let differing_parts = before.args.iter().chain(&after.args).filter(is_differing);
        pairs.all(|(a, b)| a.hash == b.hash || is_widened(a, b))
            || differing_parts
                .flat_map(|part| get_part_name(part).split(' '))
                .any(|name| self.edited_tokens.get_or_init(|| list_edited_tokens(self.projects)).contains(name))
    }
}

fn get_part_name(part: &Term) -> &str {
    part.as_qualified_name().map_or("", |name| name.as_str())
}

fn is_widened(before: &Term, after: &Term) -> bool {
    let ([old_min, old_max], [new_min, new_max]) = (&before.args[..], &after.args[..]) else { return false };
    new_min.as_int() <= old_min.as_int() && old_max.as_int() <= new_max.as_int()
}

/// Returns the names of the production declarations that head removes, and the tokens that it edits in the others.
fn list_edited_tokens(projects: [&Project; 2]) -> FxHashSet<Name> {
    let [before, after] = projects.map(|project| {
        let mut declarations = FxHashMap::default();
        let paths = project.edited_paths.iter().filter(|path| !project.languages.is_test_side_by_name(path));
        paths.filter_map(|path| project.load_module(path)).for_each(|it| add_declarations(&it, &mut declarations));
        declarations
    });
    let mut edited_tokens = FxHashSet::default();
    for (name, old) in before {
        match after.get(&name) {
            Some(new) => {
                edited_tokens.extend(old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it)).cloned());
            }
            None => edited_tokens.extend([name]),
        }
    }
    edited_tokens
}

/// Counts the tokens of each declaration in `module`, without its body or value, under its name in `declarations`.
fn add_declarations(module: &Module, declarations: &mut FxHashMap<Name, TokenCounts>) {
    let statements = module.lower_with_types();
    let mut walker = ExprWalker::from_body(&statements);
    while let Some(expr) = walker.next() {
        let ExprKind::Assign { target, value, .. } = &expr.kind else { continue };
        let Some(name) = find_declared_name(target) else { continue };
        let counts = declarations.entry(name.clone()).or_default();
        let span = match &value.kind {
            ExprKind::Class(class) if !class.body.is_empty() => continue,
            ExprKind::Function(function) => function.span,
            _ => expr.span,
        };
        walker.skip_children();
        // The type of a field may precede the span of its declarator.
        let range = SourceRange::new(&module.source, 0, span).extend_to_line_start();
        let tokens = Vec::from_iter(Lexer::new(range.text(), module.language.get_lexer_rules()));
        for token in &tokens[..measure_header(&tokens, value)] {
            *counts.entry(token.text.into()).or_default() += 1;
        }
    }
}

fn find_declared_name(target: &Expr) -> Option<&Name> {
    ExprWalker::from_expr(target).find_map(|it| if let ExprKind::Name(name) = &it.kind { Some(name) } else { None })
}

/// Returns the number of `tokens` of a declaration that precede its `value`, or the body if that is a function.
fn measure_header(tokens: &[Token], value: &Expr) -> usize {
    let mut depth = 0;
    let is_outermost = |token: &Token| {
        depth += token.nesting_delta();
        depth == 0
    };
    let end = match (&value.kind, tokens.last()) {
        (ExprKind::Function(_), Some(last)) if last.text == "}" => tokens.iter().rposition(is_outermost),
        _ => tokens.iter().position(|token| token.text == "="),
    };
    end.unwrap_or(tokens.len())
}
