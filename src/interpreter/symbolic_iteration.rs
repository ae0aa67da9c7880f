//! Normalizes the different loops over a symbolic collection to terms for its items and their indexes.

use super::{Frame, Interpreter, Value};
use crate::syntax::{Expr, ExprKind, Literal, Operator, SequenceKind, Stmt, StmtKind};
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{CallEffects, GuardKind, Intrinsic};

/// What a loop binds in each iteration over a collection.
#[derive(Clone, Copy)]
enum IterationKind {
    Items,
    Indexes,
    /// Pairs of a counter, which starts at this number, and an item.
    Enumerated(i128),
    /// The keys of a record that is not iterable by itself. An iterable record yields its keys as `Items`.
    Keys,
    /// `has_keys` is `true` for a function such as `values(record)`, which indexes by `LoopKey`, and `false` for a
    /// method such as `record.values()`, which indexes by `LoopItem`.
    Values {
        has_keys: bool,
    },
    Entries {
        has_keys: bool,
    },
}

/// If `term` wraps a collection, as `enumerate(items)` does, returns what a loop over it binds, and that collection.
fn classify_iterable(term: &Term) -> Option<(IterationKind, &Term)> {
    if let (TermKind::List(SequenceKind::List), [spread]) = (&term.kind, &term.args[..]) {
        return Some((IterationKind::Items, spread.args.first().filter(|_| spread.is_spread())?));
    }
    if let Some([object]) = term.match_operator(Operator::Keys) {
        return Some((IterationKind::Keys, object));
    }
    let callee = term.get_callee()?;
    let (operand, start, has_keys) = match (&callee.kind, &term.args[1..]) {
        (TermKind::Ref(_), [operand]) => (operand, None, true),
        (TermKind::Ref(_), [operand, start]) => (operand, Some(start), true),
        (TermKind::Member(_), []) => (&callee.args[0], None, false),
        _ => return None,
    };
    let iteration_kind = match start {
        Some(start) => {
            let start = start.args.first().filter(|_| matches!(start.kind, TermKind::Keyword(_))).unwrap_or(start);
            IterationKind::Enumerated(start.as_int().filter(|_| term.has_effect(CallEffects::YIELDS_INDEXED_ITEMS))?)
        }
        _ if term.has_effect(CallEffects::COPIES_ITEMS | CallEffects::YIELDS_ITEMS) => IterationKind::Items,
        _ if term.has_effect(CallEffects::YIELDS_INDEXED_ITEMS) => IterationKind::Enumerated(0),
        _ if term.has_effect(CallEffects::YIELDS_KEYS) => IterationKind::Keys,
        _ if term.has_effect(CallEffects::YIELDS_VALUES) => IterationKind::Values { has_keys },
        _ if term.has_effect(CallEffects::YIELDS_ENTRIES) => IterationKind::Entries { has_keys },
        _ if term.has_effect(CallEffects::YIELDS_RANGE) => {
            return Some((IterationKind::Indexes, operand.match_effect(CallEffects::RETURNS_LENGTH)?.first()?));
        }
        _ => return None,
    };
    Some((iteration_kind, operand))
}

/// A list built by one iteration of a loop over a symbolic iterable, as in a comprehension or a generator.
pub struct SymbolicComprehension {
    pub loop_guard: Term,
    /// The filter conditions that an item must satisfy.
    pub conditions: Vec<Term>,
    pub item: Term,
}

impl SymbolicComprehension {
    pub fn from_term(mut list: &Term) -> Option<Self> {
        let is_empty = |list: &Term| list.kind == TermKind::List(SequenceKind::List) && list.args.is_empty();
        let mut conditions = Vec::new();
        while let Some([test, then, otherwise]) =
            list.match_operator(Intrinsic::Conditional).filter(|_| !list.has_identity)
        {
            let (condition, rest) = if is_empty(otherwise) { (test.clone(), then) } else { (test.negate(), otherwise) };
            conditions.push(condition);
            list = (is_empty(then) || is_empty(otherwise)).then_some(rest)?;
        }
        let (TermKind::List(SequenceKind::List), [item]) = (&list.kind, &list.args[..]) else { return None };
        conditions.first()?.match_operator(GuardKind::ForEach).filter(|_| !item.is_spread())?;
        Some(Self { loop_guard: conditions.remove(0), conditions, item: item.clone() })
    }

    /// Returns the condition that every item is truthy.
    pub fn into_all_condition(self, range: &SourceRange) -> Term {
        let path_condition =
            Term::new_op(Operator::And, [vec![self.loop_guard], self.conditions].concat(), range.clone());
        Term::new_op(Intrinsic::ForAll, vec![path_condition, self.item], range.clone())
    }

    /// Returns the condition that at least one item is truthy.
    pub fn into_any_condition(self, range: &SourceRange) -> Term {
        Self { item: self.item.negate(), ..self }.into_all_condition(range).negate()
    }
}

/// Returns the collection that `list` is a shallow copy of: `list(items)`, `[*items]`, or an identity comprehension.
pub fn get_copy_source(list: &Term) -> Option<Term> {
    let get_source = |it: SymbolicComprehension| {
        let is_identity = it.conditions.is_empty()
            && it.item.match_operator(Intrinsic::LoopItem)?[0].hash == it.loop_guard.args[0].hash;
        is_identity.then(|| it.loop_guard.args[0].clone())
    };
    match classify_iterable(list) {
        Some((IterationKind::Items, inner))
            if list.kind != TermKind::Call || list.has_effect(CallEffects::COPIES_ITEMS) =>
        {
            Some(inner.clone())
        }
        _ => get_source(SymbolicComprehension::from_term(list)?),
    }
}

/// Returns the current loop item if `key` is the index of a loop over `collection`.
pub(super) fn match_loop_item(collection: &Term, key: &Term) -> Option<Term> {
    let iterable = key.match_operator(Intrinsic::LoopIndex)?.first().filter(|it| it.hash == collection.hash)?;
    Some(Term::new_op(Intrinsic::LoopItem, vec![iterable.clone()], key.range.clone()))
}

/// Returns the counter and the collection if `test` and `next` match `for (; i < items.length; i++)`.
pub(super) fn match_counting_loop<'e>(test: &'e Expr, next: &[Stmt]) -> Option<(&'e Expr, &'e Expr)> {
    let ExprKind::Op(op, operands) = &test.kind else { return None };
    let (Operator::Less, [counter, Expr { kind: ExprKind::Member(items, length), .. }]) = (op, &operands[..]) else {
        return None;
    };
    let [Stmt { kind: StmtKind::Expr(Expr { kind: ExprKind::Update { target, op, value }, .. }), .. }] = next else {
        return None;
    };
    let is_counter = matches!((&counter.kind, &target.kind), (ExprKind::Name(a), ExprKind::Name(b)) if a == b);
    let is_increment = *op == Operator::Add && matches!(value.kind, ExprKind::Literal(Literal::Int(1)));
    (is_counter && is_increment && length == "length").then_some((counter, items))
}

impl Interpreter<'_> {
    /// Returns the collection underlying the iterable `term`, and the symbolic value that one iteration binds.
    pub(super) fn create_symbolic_item(&mut self, term: &Term, range: &SourceRange) -> (Term, Value) {
        let (iteration_kind, inner) = classify_iterable(term)
            .map_or((IterationKind::Items, None), |(iteration_kind, inner)| (iteration_kind, Some(inner)));
        let (collection, item) = match inner {
            Some(inner) => self.create_symbolic_item(inner, range),
            None => {
                // A loop inside another loop over the same collection has its own item.
                let is_iterated = |collection: &Term| {
                    let mut loops = self.recorder.guards.iter().filter_map(|it| it.match_operator(GuardKind::ForEach));
                    loops.any(|operands| operands.first().is_some_and(|it| it.hash == collection.hash))
                };
                let mut collection = term.clone();
                while is_iterated(&collection) {
                    collection = Term::new_op(Operator::Custom("nested".into()), vec![collection], term.range.clone());
                }
                (collection.clone(), Term::new_op(Intrinsic::LoopItem, vec![collection], range.clone()).into())
            }
        };
        let index = Value::from(Term::new_op(Intrinsic::LoopIndex, vec![collection.clone()], range.clone()));
        let own_key = Value::from(Term::new_op(Intrinsic::LoopKey, vec![collection.clone()], range.clone()));
        let get_entry = |interpreter: &mut Self, has_keys| {
            let key = if has_keys { own_key.clone() } else { item.clone() };
            [key.clone(), interpreter.get_item(&collection.clone().into(), &key, range)]
        };
        let loop_value = match iteration_kind {
            IterationKind::Items => item,
            IterationKind::Indexes => index,
            IterationKind::Keys => own_key,
            IterationKind::Enumerated(0) => self.create_list(SequenceKind::Tuple, vec![index, item], range),
            IterationKind::Enumerated(start) => {
                let number =
                    self.apply_operator(Operator::Add, &[index, Term::new_int(start, range.clone()).into()], range);
                self.create_list(SequenceKind::Tuple, vec![number, item], range)
            }
            IterationKind::Values { has_keys } => get_entry(self, has_keys)[1].clone(),
            IterationKind::Entries { has_keys } => {
                let entry = get_entry(self, has_keys);
                self.create_list(SequenceKind::Tuple, entry.into(), range)
            }
        };
        (collection, loop_value)
    }

    /// Evaluates `items` if `counter` starts at 0, and returns the collection if it is symbolic.
    pub(super) fn eval_counted_collection(&mut self, counter: &Expr, items: &Expr, frame: &Frame) -> Option<Value> {
        let is_name_chain = crate::syntax::ExprWalker::from_expr(items)
            .all(|it| matches!(it.kind, ExprKind::Name(_) | ExprKind::Member(..)));
        let items = (is_name_chain && self.eval_expression(counter, frame).as_int() == Some(0))
            .then(|| self.eval_expression(items, frame))?;
        items.as_term().is_some_and(|it| it.as_literal().is_none()).then_some(items)
    }
}
