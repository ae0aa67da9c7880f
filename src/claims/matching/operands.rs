//! Queries on the structure of a term that need neither a test nor the production code.

use rustc_hash::FxHashSet;

use crate::interpreter::call_heuristics::is_constructor_call;
use crate::symbols::Symbol;
use crate::syntax::Operator;
use crate::trace::term::{Term, TermKind};
use crate::trace::{Assertion, Intrinsic};

pub fn to_symbol(term: &Term) -> Option<Symbol> {
    Some(Symbol { name: term.as_qualified_name()?.to_name(), importer_path: term.range.source.path.as_str().into() })
}

pub fn get_receiver(call: &Term) -> Option<&Term> {
    call.args[0].args.first().filter(|_| matches!(call.args[0].kind, TermKind::Member(_)))
}

/// Returns the object that `step` acts on.
pub fn find_target_object(step: &Term) -> Option<&Term> {
    let is_function = step.get_callee().is_some_and(|callee| callee.as_qualified_name().is_some());
    let mut term = step.args.get(usize::from(is_function))?;
    while !term.has_identity {
        term = term
            .args
            .first()
            .filter(|_| term.contains_objects && !matches!(term.kind, TermKind::List(_) | TermKind::Record))?;
    }
    Some(term).filter(|it| !is_function || !is_constructor_call(it) || it.args.len() == 1)
}

/// Returns the name and the value of a keyword argument or of a record's entry.
pub fn split_option(option: &Term) -> Option<(&str, &Term)> {
    match (&option.kind, &option.args[..]) {
        (TermKind::Keyword(name), [value]) => Some((name, value)),
        (TermKind::Intrinsic(Intrinsic::Pair), [key, value]) => Some((key.as_string()?, value)),
        _ => None,
    }
}

/// Returns a term of the same kind and range as `term`, with the operands `args`.
pub fn replace_operands(term: &Term, args: impl IntoIterator<Item = Term>) -> Term {
    Term::new(term.kind.clone(), args.into_iter().collect(), term.range.clone())
}

pub fn is_value_equality(term: &Term) -> bool {
    term.as_operator().is_some_and(Operator::is_value_equality)
}

pub fn is_exact_equality(term: &Term) -> bool {
    is_value_equality(term) || term.is_op(Operator::StrictEqual)
}

/// Returns the condition of `assertion` with the source range of its whole statement.
pub fn to_statement_term(assertion: &Assertion) -> Term {
    assertion.term.clone().with_range(assertion.range.clone())
}

/// The leaves of an assertion's condition, down to the results of production code.
#[derive(Default)]
pub struct ComparedOperands<'t> {
    /// References, and reads of a reference's item with a literal key.
    pub references: Vec<&'t Term>,
    pub literals: Vec<&'t Term>,
    /// Calls, reads of members and mocks: what the assertion observes.
    pub results: Vec<&'t Term>,
}

impl<'t> ComparedOperands<'t> {
    pub fn new(condition: &'t Term) -> Self {
        let (mut operands, mut pending, mut visited) = (Self::default(), vec![condition], FxHashSet::default());
        while let Some(term) = pending.pop() {
            match (&term.kind, &term.args[..]) {
                _ if !visited.insert(term.address()) => {}
                (TermKind::Literal(_), _) => operands.literals.push(term),
                (TermKind::Ref(_), _) => operands.references.push(term),
                (TermKind::Intrinsic(Intrinsic::Index), [owner, key])
                    if owner.as_qualified_name().is_some() && key.as_literal().is_some() =>
                {
                    operands.references.push(term)
                }
                (TermKind::Call, [callee, args @ ..]) if !term.has_identity || is_constructor_call(term) => {
                    pending.extend(args.iter().chain(callee.as_qualified_name().is_none().then_some(callee)))
                }
                (
                    TermKind::Intrinsic(
                        Intrinsic::CalledWith | Intrinsic::LastCalledWith | Intrinsic::Raises | Intrinsic::Warns,
                    ),
                    [subject, expected @ ..],
                ) => {
                    operands.results.push(subject);
                    pending.extend(expected);
                }
                (TermKind::Call | TermKind::Member(_), _)
                | (
                    TermKind::Intrinsic(
                        Intrinsic::LoopItem
                        | Intrinsic::LoopKey
                        | Intrinsic::Lambda
                        | Intrinsic::ThrownError
                        | Intrinsic::Spy
                        | Intrinsic::Patch,
                    ),
                    _,
                ) => operands.results.push(term),
                (TermKind::Guard(_), _) => {}
                (_, args) => pending.extend(args),
            }
        }
        operands
    }
}
