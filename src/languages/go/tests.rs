use super::standard_constants::find_constant;
use super::syntax::outline::{list_declarations, parse_header};
use crate::syntax::Literal;
use crate::syntax::tests::fuzz::{ITERATION_COUNT, assert_spans_in_bounds};
use crate::util::fuzz::for_each_mutation;

const SAMPLES: &[&str] = &[
    "//go:build a && !b\npackage p\nimport (x \"a/b\"; . `c`)\nconst (A T = iota; B; _ = 'é')\n//go:embed a.txt\nvar s string",
    "func (s *S[T]) f(a, _ int, r ...any) (n int, err error) { defer func() { recover() }(); return g[T](a, r...) }",
    "func a() { L: for i := 0; i < len(x); i++ { switch y := f(); { case y > 1: fallthrough; default: continue L } } }",
    "func b[K, V any]() { select { case v, ok := <-c: *p, m[k] = v, ok; case c <- 1: goto e }; e: x.(interface{ f() }) }",
    "type (S struct { *A; b, c []int `json:\"b\"` }; N int; M = map[K]V)\nvar _, v = []*S{{b: nil}, 2: {}}, new(0x1p-2)",
    "func c() { var r []R; json.Unmarshal(d, &r); r = f(&s.x)[1:]; switch t := v.(type) { case int, nil: go t() } }",
    "func Example() {\n\tfor k := range 3 { fmt.Println(k, \"\\u00e9\\x41\") }\n\t// Output:\n\t// é\n}",
];
const FRAGMENTS: &[&str] =
    &["(", ")", "[", "]", "{", "}", "`", "\"", "\n", ",", ";", "/*", "é", "func ", "type ", "var "];

#[test]
fn mutated_code_has_valid_spans() {
    assert_spans_in_bounds("a.go", &Vec::from_iter(SAMPLES.iter().map(|sample| (*sample, ""))));
}

#[test]
fn mutated_declarations_are_named_in_their_chunks() {
    for_each_mutation(ITERATION_COUNT, SAMPLES, FRAGMENTS, |text| {
        assert!(text.is_char_boundary(parse_header(text).package_offset));
        let module = crate::syntax::tests::create_module("a.go", text);
        for declaration in list_declarations(&module) {
            let chunk_text = module.get_chunk_text(&module.chunks()[declaration.chunk_index]);
            assert!(chunk_text.contains(declaration.name.as_str()), "{} in {text:?}", declaration.name);
        }
    });
}

#[test]
fn standard_constants_have_their_documented_values() {
    let statuses =
        [("OK", 200), ("SeeOther", 303), ("TemporaryRedirect", 307), ("Teapot", 418), ("TooManyRequests", 429)];
    for (name, code) in statuses {
        assert_eq!(find_constant("net/http", &format!("Status{name}")), Some(Literal::Int(code)));
    }
    assert_eq!(find_constant("net/http", "MethodPatch"), Some(Literal::String("PATCH".into())));
    assert_eq!(find_constant("net/http", "StatusText"), None);
    assert_eq!(find_constant("time", "Minute"), Some(Literal::Int(60_000_000_000)));
}
