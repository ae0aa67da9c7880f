use super::create_module;
use crate::syntax::{ExprKind, ExprWalker, MAX_CODE_BYTES};

/// Returns the token hashes of the opaque expressions in the lowered `text`.
fn collect_opaque_hashes(path: &str, text: &str) -> Vec<u128> {
    let module = create_module(path, text);
    let bodies: Vec<_> = module.chunks().iter().map(|chunk| module.lower_chunk(chunk)).collect();
    let expressions = bodies.iter().flat_map(|body| ExprWalker::from_body(body));
    expressions
        .filter_map(|expr| if let ExprKind::Opaque { token_hash, .. } = expr.kind { Some(token_hash) } else { None })
        .collect()
}

#[test]
fn file_over_size_limit_is_opaque_and_still_compared() {
    let hash_padded = |code| collect_opaque_hashes("a.py", &format!("{code}\n#{}", " ".repeat(MAX_CODE_BYTES)));
    assert_eq!(hash_padded("x = 1"), hash_padded("x=1"));
    assert_ne!(hash_padded("x = 1"), hash_padded("x = 2"));
}

#[test]
fn code_over_nesting_limit_is_opaque_and_still_compared() {
    // The stack of a test thread is smaller than `THREAD_STACK_BYTES`, which the program's threads use.
    std::thread::Builder::new()
        .stack_size(crate::util::stack::THREAD_STACK_BYTES)
        .spawn(assert_nested_edits_change_hashes)
        .unwrap()
        .join()
        .unwrap();
}

fn assert_nested_edits_change_hashes() {
    let shared = [("[", "]"), ("f(", ")"), ("~", ""), ("", ".a()"), ("", " + 1"), ("a ** ", ""), ("{a: ", "}")];
    let python = [("lambda: ", ""), ("not ", ""), ("a if b else ", ""), ("f'{", "}'"), ("a = ", "")];
    let javascript = [("() => ", ""), ("a ? b : ", ""), ("`${", "}`"), ("<a>{", "}</a>"), ("() => { if (a) ", "}")];
    for (path, language_specific) in [("a.py", python), ("a.tsx", javascript)] {
        for (open, close) in shared.iter().chain(&language_specific) {
            let hash_nested = |innermost| {
                collect_opaque_hashes(path, &format!("x = {}{innermost}{}", open.repeat(5000), close.repeat(5000)))
            };
            assert_ne!(hash_nested("one"), hash_nested("two"), "{path}: {open}{close}");
        }
    }
}

#[test]
fn code_over_parse_budget_is_opaque_and_still_compared() {
    let hash_over_budget =
        |code| collect_opaque_hashes("a.py", &format!("def f():\n = =\n{} {code}", " a\n".repeat(30_000)));
    assert_ne!(hash_over_budget("b()"), hash_over_budget("c()"));
}

#[test]
fn long_chains_large_tables_and_many_comments_are_parsed() {
    assert_eq!(
        collect_opaque_hashes("a.py", &format!("def f():\n a('#')\n{} b()", " # A comment.\n".repeat(20_000))),
        []
    );
    for path in ["a.py", "a.ts"] {
        assert_eq!(collect_opaque_hashes(path, &format!("x = a{}", ".b()".repeat(1000))), []);
        assert_eq!(collect_opaque_hashes(path, &format!("x = [{}]", "[1, 'a'],".repeat(20_000))), []);
    }
}
