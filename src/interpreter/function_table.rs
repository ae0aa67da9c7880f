//! Dispatches calls of library functions to the handlers that model them.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Args, Interpreter, Value};
use crate::trace::term::SourceRange;

/// A call of a library function or method.
#[derive(Clone, Copy)]
pub struct LibraryCall<'a> {
    /// The function, or the receiver of the method.
    pub callee: &'a Value,
    /// The qualified name of the function, the kind of the framework value, or the name of the method.
    pub name: &'a str,
    pub args: &'a Args,
    pub range: &'a SourceRange,
}

impl LibraryCall<'_> {
    pub fn get_only_argument(&self) -> Option<Value> {
        self.args.positional.first().filter(|_| self.args.positional.len() == 1).cloned()
    }
}

/// Evaluates a call. Returns `None` if it does not model the arguments, so that the call stays symbolic.
pub type CallHandler = fn(&mut Interpreter, &LibraryCall) -> Option<Value>;

/// Maps function names to handlers. Each row lists one or more space-separated names.
pub struct FunctionTable {
    rows: &'static [(&'static str, CallHandler)],
    handlers_by_name: OnceLock<FxHashMap<&'static str, CallHandler>>,
}

impl FunctionTable {
    pub const fn new(rows: &'static [(&'static str, CallHandler)]) -> Self {
        Self { rows, handlers_by_name: OnceLock::new() }
    }

    pub fn find_handler(&self, name: &str) -> Option<CallHandler> {
        let handlers_by_name = self.handlers_by_name.get_or_init(|| {
            self.rows.iter().flat_map(|(names, handler)| names.split(' ').map(|name| (name, *handler))).collect()
        });
        handlers_by_name.get(name).copied()
    }

    /// Evaluates `call` with its handler. Returns `None` if there is none, or if the handler returns `None`.
    pub fn eval_call(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        self.find_handler(call.name)?(interpreter, call)
    }
}
