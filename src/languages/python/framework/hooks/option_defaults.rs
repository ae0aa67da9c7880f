//! Relates a test that reads a custom option to the `pytest_addoption` call that gives the option its default.

use crate::interpreter::{Frame, Interpreter};
use crate::syntax::{Expr, ExprKind, ExprWalker, Literal, SequenceKind};

/// The keywords of a declaration that do not affect the option's value.
const DESCRIPTIVE_KEYWORDS: [&str; 4] = ["help", "metavar", "choices", "dest"];

/// Returns `true` if `argument` of a declaration is the flag, the key or the `dest` that `name` refers to.
fn names_option(argument: &Expr, name: &str) -> bool {
    let normalize = |text: &str| text.trim_start_matches('-').replace('-', "_");
    match &argument.kind {
        ExprKind::Literal(Literal::String(text)) => normalize(text) == normalize(name),
        ExprKind::Keyword(keyword, value) => keyword == "dest" && names_option(value, name),
        _ => false,
    }
}

/// Records the declaration of the option `name` in each loaded module that the diff edits.
pub fn record_option_declaration(interpreter: &mut Interpreter, name: &str) {
    let project = interpreter.project;
    let is_edited = |path: &&str| project.edited_paths.binary_search_by(|it| it.as_str().cmp(path)).is_ok();
    let paths = interpreter.iter_loaded_module_paths().filter(is_edited);
    for module in Vec::from_iter(paths.filter_map(|path| project.load_module(path))) {
        for (offset, body) in module.lower_chunks_containing(".add") {
            let frame =
                Frame { scope: interpreter.load_module(&module.source.path), source: module.source.clone(), offset };
            for expr in ExprWalker::from_body(&body) {
                let ExprKind::Call { callee, args, .. } = &expr.kind else { continue };
                if callee.match_member("addoption").or(callee.match_member("addini")).is_none()
                    || !args.iter().any(|argument| names_option(argument, name))
                {
                    continue;
                }
                let mut keywords = Vec::from_iter(args.iter().filter_map(|argument| match &argument.kind {
                    ExprKind::Keyword(keyword, value) if !DESCRIPTIVE_KEYWORDS.contains(&keyword.as_str()) => {
                        Some((keyword, value))
                    }
                    _ => None,
                }));
                keywords.sort_by_key(|(keyword, _)| *keyword);
                let values = keywords.iter().map(|(_, value)| interpreter.eval_expression(value, &frame)).collect();
                let values = interpreter.create_list(SequenceKind::Tuple, values, &frame.resolve_span(expr.span));
                interpreter.record_implicit_value(&format!("option {name}"), &values);
            }
        }
    }
}
