//! Parses and queries the tables in which a dialect lists its names and its assertions.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::create_condition;
use crate::syntax::Literal;
use crate::trace::term::{SourceRange, Term, TermKind};

type RowIndexes = FxHashMap<&'static str, usize>;

thread_local! {
    /// The row of each name in the tables used so far, by the address and length of the table.
    static ROW_INDEXES: RefCell<FxHashMap<(usize, usize), RowIndexes>> = RefCell::default();
}

/// Returns the value of the first row of `table` whose space-separated key contains `name`.
pub fn lookup_by_name<T: Copy>(table: &'static [(&'static str, T)], name: &str) -> Option<T> {
    let index_rows = || {
        let rows = table.iter().enumerate().rev();
        rows.flat_map(|(index, (names, _))| names.split(' ').map(move |name| (name, index))).collect()
    };
    ROW_INDEXES.with_borrow_mut(|tables| {
        let row_indexes = tables.entry((table.as_ptr().addr(), table.len())).or_insert_with(index_rows);
        Some(table[*row_indexes.get(name)?].1)
    })
}

/// Maps assertion names to templates of the conditions that they assert.
///
/// A template has the syntax `(operator operands..)`, where `operator` is the spelling of an `Operator` or an
/// `Intrinsic`. `$0` is the first argument, `$1?7` is the second with the default 7, `.a` reads a member, and all
/// other operands are literals.
pub struct AssertionTable(pub &'static [(&'static str, &'static str)]);

impl AssertionTable {
    pub fn find_template(&self, name: &str) -> Option<&'static str> {
        lookup_by_name(self.0, name)
    }

    /// Substitutes `args` into `template`. Returns `None` if a required argument is missing.
    pub fn instantiate_template(template: &str, args: &[Term], range: &SourceRange) -> Option<Term> {
        let mut operator_stack: Vec<(&str, Vec<Term>)> = vec![("", Vec::new())];
        for token in template.split(' ') {
            if let Some(operator) = token.strip_prefix('(') {
                operator_stack.push((operator, Vec::new()));
                continue;
            }
            let atom = token.trim_end_matches(')');
            operator_stack.last_mut()?.1.push(parse_operand(atom, args, range)?);
            for _ in atom.len()..token.len() {
                let (operator, operands) = operator_stack.pop()?;
                let term = match TermKind::parse_operation(operator) {
                    _ if let Some(name) = operator.strip_prefix('.') => {
                        Term::new(TermKind::Member(name.into()), operands, range.clone())
                    }
                    TermKind::Operator(operator) => create_condition(operator, operands, range),
                    kind => Term::new(kind, operands, range.clone()),
                };
                operator_stack.last_mut()?.1.push(term);
            }
        }
        operator_stack.pop()?.1.pop()
    }
}

fn parse_operand(atom: &str, args: &[Term], range: &SourceRange) -> Option<Term> {
    if let Some(placeholder) = atom.strip_prefix('$') {
        let (argument_index, default) =
            placeholder.split_once('?').map_or((placeholder, None), |(index, default)| (index, Some(default)));
        return args
            .get(argument_index.parse::<usize>().ok()?)
            .cloned()
            .or_else(|| parse_operand(default?, args, range));
    }
    let literal = match atom {
        "NaN" => return Some(Term::new_reference(atom, range.clone())),
        "null" => Literal::Null,
        "undefined" => Literal::Undefined,
        "true" | "false" => Literal::Bool(atom == "true"),
        _ => atom.parse().map_or_else(|_| Literal::String(atom.into()), Literal::Int),
    };
    Some(Term::new_literal(literal, range.clone()))
}
