//! Evaluates Rust tests: the dialect of the interpreter, and the collection of tests.

mod builtins;
mod collect;
mod conditions;
mod dispatch;
mod equivalents;
mod irrelevant_arguments;
mod iteration;
mod library;
mod overloads;
mod results;
mod rows;
mod run;
mod semantics;
mod snapshots;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::collect::collect_tests;
use super::crates::{Declaration, ModuleTree, Resolver};
use super::lowering::Lowerer;
use super::lowering::builtins::{Builtin, METHOD_PREFIX};
use crate::interpreter::{Dialect, Frame, HeapId, Interpreter, LibraryCall, Object, Semantics, Value};
use crate::syntax::{Expr, ExprKind, Literal, Name, Operator};
use crate::trace::term::{SourceRange, Term, TermKind, create_operation};

#[derive(Default)]
pub struct RustDialect {
    tree: ModuleTree,
    /// The lowered items, by their variables.
    items: RefCell<FxHashMap<Name, Rc<Expr>>>,
    /// The start and end timestamps of the calls whose `Result` the running test has not unwrapped.
    ignored_results: RefCell<Vec<(u32, u32)>>,
    /// The timestamps of the calls whose result the running test has unwrapped and discarded.
    checked_steps: RefCell<Vec<u32>>,
    /// The iterations of the `for` loops of the running test.
    iterations: RefCell<Vec<rows::Iteration>>,
    method_terms: RefCell<dispatch::MethodTerms>,
}

impl RustDialect {
    /// Evaluates the item that `variable` stands for. `scope` is the scope of all items.
    fn eval_declaration(&self, interpreter: &mut Interpreter, scope: HeapId, variable: &Name) -> Option<Value> {
        let declaration = self.tree.find_declaration(variable)?;
        let resolver = Resolver { project: interpreter.project, tree: &self.tree };
        let lower = || Rc::new(lower_alternatives(resolver, &declaration));
        let expr = self.items.borrow_mut().entry(variable.clone()).or_insert_with(lower).clone();
        let value =
            interpreter.eval_expression(&expr, &Frame { scope, source: declaration.module.source.clone(), offset: 0 });
        // A destructor runs without being named.
        if let Some(destructor) =
            value.as_object().and_then(|class| interpreter.heap.get_binding(class, "drop")).cloned()
        {
            let destructor = interpreter.reify_value(&destructor);
            interpreter.record_patch(destructor.clone(), Vec::new(), &destructor.range);
        }
        Some(value)
    }
}

/// Lowers `declaration`. If `cfg` attributes select among several items of its name, the value depends on them.
fn lower_alternatives(resolver: Resolver, declaration: &Declaration) -> Expr {
    let Declaration { module, item, owner } = declaration;
    let mut value = Lowerer::new(resolver, declaration).lower_item(declaration);
    if item.find_attribute("cfg").is_none() || item.attributes.iter().any(super::crates::cfg::is_test_attribute) {
        return value;
    }
    let siblings = owner.as_ref().map_or_else(|| resolver.list_items(module), |it| it.get_members().items[..].into());
    for other in
        siblings.iter().filter(|it| it.name == item.name && it.kind == item.kind && !std::sync::Arc::ptr_eq(it, item))
    {
        let alternative = Declaration { item: other.clone(), ..declaration.clone() };
        let mut lowerer = Lowerer::new(resolver, &alternative);
        if let Some(test) = lowerer.lower_configuration(&other.attributes) {
            let span = value.span;
            value = ExprKind::Conditional(Box::new([test, lowerer.lower_item(&alternative), value])).with_span(span);
        }
    }
    value
}

fn match_operation<'t>(term: &'t Term, name: &str) -> Option<&'t Term> {
    term.args.first().filter(|_| term.kind.get_spelling() == Some(name))
}

/// Returns `a`, `b` and `tolerance` if `condition` is `(a - b).abs() < tolerance`.
fn match_tolerance(condition: &Term) -> Option<Vec<Term>> {
    let [distance, tolerance] = condition.match_operator(Operator::Less)? else { return None };
    let method = distance.get_callee().filter(|it| it.get_last_segment() == Some("abs"))?;
    Some([method.args.first()?.match_operator(Operator::Subtract)?, std::slice::from_ref(tolerance)].concat())
}

impl Dialect for RustDialect {
    fn get_semantics(&self) -> &'static Semantics {
        &semantics::SEMANTICS
    }

    fn resolve_global(&self, _: &mut Interpreter, name: &Name, range: &SourceRange) -> Value {
        Term::new_reference(name.clone(), range.clone()).into()
    }

    fn import_external_module(
        &self,
        _: &mut Interpreter,
        specifier: &str,
        _: Option<&str>,
        range: &SourceRange,
    ) -> Value {
        Term::new_reference(specifier, range.clone()).into()
    }

    fn resolve_member(
        &self,
        interpreter: &mut Interpreter,
        object: &Value,
        name: &Name,
        _: &SourceRange,
    ) -> Option<Value> {
        let index: isize = name.parse().ok()?;
        let items = match object {
            Value::Object(id) if matches!(interpreter.heap.get(*id), Object::List(..)) => {
                interpreter.get_known_items(object)?
            }
            Value::Term(term) if matches!(term.kind, TermKind::List(_)) => interpreter.get_known_items(object)?,
            _ => return None,
        };
        items.get(usize::try_from(index).ok().or(items.len().checked_add_signed(index))?).cloned()
    }

    fn intercept_call(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let &LibraryCall { callee, args, range, .. } = call;
        let name = callee.as_qualified_name()?;
        if let Some(builtin) = Builtin::from_name(name) {
            return self.eval_builtin(interpreter, builtin, args, range);
        }
        match name.strip_prefix(METHOD_PREFIX) {
            Some(method) => self.call_method(interpreter, method, args, &interpreter.get_value_range(callee), range),
            None => library::call_function(interpreter, call),
        }
    }

    fn intercept_method_call(&self, _: &mut Interpreter, _: &LibraryCall) -> Option<Value> {
        None
    }

    fn is_irrelevant_argument(&self, label: &str, _value: &Value) -> bool {
        irrelevant_arguments::is_irrelevant_argument(label)
    }

    /// A condition is always a `bool`, so `assert!(a)` is `assert_eq!(a, true)`.
    fn normalize_condition(&self, condition: &Term) -> Option<Term> {
        if let Some(operands) = match_tolerance(condition) {
            return Some(Term::new_op(Operator::EqualWithinTolerance, operands, condition.range.clone()));
        }
        let negated = condition.match_operator(Operator::Not).and_then(<[Term]>::first);
        let subject = negated.unwrap_or(condition);
        let expected = Term::new_literal(Literal::Bool(negated.is_none()), condition.range.clone());
        let is_symbolic_boolean =
            matches!(subject.kind, TermKind::Call | TermKind::Member(_) | TermKind::Operator(Operator::Custom(_)));
        is_symbolic_boolean
            .then(|| Term::new_op(Operator::Equal, vec![subject.clone(), expected], condition.range.clone()))
    }
}
