//! Models the request handlers of an msw server.

use std::collections::BTreeMap;

use crate::interpreter::{Args, Interpreter, LibraryCall, Value};
use crate::syntax::{Name, SequenceKind};
use crate::trace::Intrinsic;
use crate::trace::term::{SourceRange, Term, TermKind};

pub fn eval_setup_server(interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
    let handlers = group_handlers_by_path(interpreter, &call.args.positional, call.range);
    Some(interpreter.call_external(call.callee, &Args::from_positional([handlers.into()]), call.range))
}

/// Returns `true` if `pattern`, whose segments may be parameters such as `:id`, matches `path`.
fn matches_route(pattern: &str, path: &str) -> bool {
    pattern.split('/').count() == path.split('/').count()
        && pattern
            .split('/')
            .zip(path.split('/'))
            .all(|(expected, actual)| expected == actual || expected.starts_with(':'))
}

/// Groups the msw request `handlers` by path, so that adding one for a new path leaves the other groups unchanged.
/// A handler that takes requests from a later one is also in a group such as `/plans/1 /plans/:id`.
fn group_handlers_by_path(interpreter: &mut Interpreter, handlers: &[Value], range: &SourceRange) -> Term {
    let mut paths: BTreeMap<Name, Vec<Term>> = BTreeMap::from([("*".into(), Vec::new())]);
    let handlers = Vec::from_iter(handlers.iter().map(|it| interpreter.escape_value(it)));
    let get_path = |handler: &Term| -> Name {
        let path = handler.args.get(1).and_then(Term::as_string).filter(|path| !path.contains('*'));
        path.cloned().unwrap_or("*".into())
    };
    for (index, handler) in handlers.iter().enumerate() {
        let path = get_path(handler);
        let is_shadowing = |earlier: &&Term| {
            earlier.get_callee().map(|it| it.hash) == handler.get_callee().map(|it| it.hash)
                && get_path(earlier) != path
                && (matches_route(&path, &get_path(earlier)) || matches_route(&get_path(earlier), &path))
        };
        for earlier in handlers[..index].iter().filter(is_shadowing) {
            paths.entry(format!("{} {path}", get_path(earlier)).into()).or_default().push(earlier.clone());
        }
        paths.entry(path).or_default().push(handler.clone());
    }
    let create_entry = |(path, handlers): (Name, Vec<Term>)| {
        let range = handlers.first().map_or(range, |handler| &handler.range).clone();
        Term::new_pair(
            Term::new_string(path, range.clone()),
            Term::new(TermKind::List(SequenceKind::List), handlers, range),
        )
    };
    let record = Term::new(TermKind::Record, paths.into_iter().map(create_entry).collect(), range.clone());
    Term::new_op(Intrinsic::RequestHandlers, vec![record], range.clone())
}
