//! Models Testing Library queries as assertions.

use super::JavaScriptDialect;
use crate::interpreter::{Args, Interpreter, Value};
use crate::trace::term::{SourceRange, Term, TermKind};

const QUERY_SUFFIXES: &[&str] =
    &["Role", "Text", "LabelText", "PlaceholderText", "TestId", "AltText", "Title", "DisplayValue"];

/// Returns `true` if `name` is a query that throws when no element matches, which `queryBy*` does not.
pub fn is_throwing_query(name: &str) -> bool {
    ["getBy", "getAllBy", "findBy", "findAllBy"]
        .iter()
        .any(|prefix| name.strip_prefix(prefix).is_some_and(|it| QUERY_SUFFIXES.contains(&it)))
}

/// Returns the `screen` query that is equivalent to the query `name` of `render_result`.
pub fn resolve_screen_query(
    interpreter: &mut Interpreter,
    render_result: &Value,
    name: &str,
    range: &SourceRange,
) -> Option<Value> {
    let library = render_result.as_term()?.get_callee()?.as_qualified_name()?.strip_suffix("#render")?;
    (library.starts_with("@testing-library/") && is_throwing_query(&name.replacen("query", "get", 1))).then(|| {
        interpreter.discard_result(render_result, 0);
        super::create_reference(format!("{library}#screen.{name}"), range)
    })
}

impl JavaScriptDialect {
    /// Records a call to the Testing Library query `callee` as an assertion, since it throws if no element matches.
    pub(super) fn eval_query(
        &self,
        interpreter: &mut Interpreter,
        callee: &Value,
        args: &Args,
        range: &SourceRange,
    ) -> Option<Value> {
        let callee = callee
            .as_term()
            .filter(|it| !self.is_playwright.get() && it.get_last_segment().is_some_and(is_throwing_query))?;
        // Drop the trailing timeout, and any empty options that only pad the arguments before it.
        let mut args = args.clone();
        let is_ignored_option = |interpreter: &mut Interpreter, options: &Value| {
            let keys = interpreter.get_known_entries(options).map(|entries| entries.into_iter().map(|(key, _)| key));
            options.is_undefined()
                || keys.is_some_and(|mut keys| keys.all(|key| key.as_string().is_some_and(|it| it == "timeout")))
        };
        while args.positional.pop_if(|options| is_ignored_option(interpreter, options)).is_some() {}
        let Some(rest) = callee.get_last_segment()?.strip_prefix("find") else {
            return Some(interpreter.record_assertion_call(callee.clone(), &args, range).into());
        };
        // `findBy*` is `getBy*` retried until it passes.
        let kind = match &callee.kind {
            TermKind::Ref(path) => {
                TermKind::Ref(format!("{}get{rest}", path.strip_suffix(callee.get_last_segment()?)?).into())
            }
            _ => TermKind::Member(format!("get{rest}").into()),
        };
        let (start_time, query) =
            (interpreter.get_timestamp(), Term::new(kind, callee.args.clone(), callee.range.clone()));
        let element = interpreter.record_assertion_call(query, &args, range);
        Some(interpreter.create_promise(element.into(), start_time, range))
    }
}
