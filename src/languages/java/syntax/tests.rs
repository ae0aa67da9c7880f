use super::parse_unit;
use crate::syntax::tests::fuzz::{ITERATION_COUNT, assert_spans_in_bounds};
use crate::syntax::{ExprWalker, TypeAnnotations};
use crate::util::fuzz::for_each_mutation;

const SAMPLES: &[&str] = &[
    "package a.b;\nimport module java.base;\nimport static c.D.*; class A { @Test void a() { assertEquals(0x1F, f('\\n', \"é\\u00e9\")); } }",
    "class B<T> extends C<T> implements D { static { x = 1L; } B(int... a) { super(a); } final double r = 1 / 2f; String s = null; }",
    "class E { void a(double d) { o: for (int i = 0; i < 2 * 3; i++) { do { continue o; } while (d / i > 0); } assert d > 0 : 1; } }",
    "class F { int a(Object o) { return switch (o) { case String s when s.isEmpty() -> 1; case 2, 3 -> { yield 2; } default -> 0; }; } }",
    "class G { @Rule ExpectedException e; @Test(expected = H.class) void a() { e.expect(H.class); e.expectMessage(\"a\"); f(H::g, H::new); } }",
    "enum I { A(1) { int f() { return 2; } }, B; record J(int a) { J { } } @interface K { int a() default 1; } }",
    "class L { void a() { try (var r = f()) { g((int) r[0]++); } catch (A | Throwable e) { } finally { M m = mock(); } } }",
    "class N { @S({@T(a = 1), \"\"\"\n  a\\\n b\"\"\"}) void a() { f(new Runnable() { public void run() { } }, new int[] {1}, x -> x); } }",
];
const FRAGMENTS: &[&str] = &[
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "'",
    "\"",
    "\"\"\"",
    "\\",
    "\\u",
    "\n",
    "\r",
    "//",
    "/*",
    "<",
    ">",
    "->",
    "::",
    ":",
    ",",
    ";",
    "@",
    ".",
    "...",
    "=",
    "é",
    "\0",
    "0x",
    "class ",
    "new ",
    "case ",
    "default",
    "static ",
    "import module ",
];

#[test]
fn mutated_definitions_have_valid_spans() {
    assert_spans_in_bounds("A.java", &Vec::from_iter(SAMPLES.iter().map(|sample| (*sample, ""))));
}

#[test]
fn mutated_test_code_has_valid_spans() {
    for sample in SAMPLES {
        assert!(parse_unit(sample, TypeAnnotations::Erase).is_some(), "{sample}");
    }
    for_each_mutation(ITERATION_COUNT, SAMPLES, FRAGMENTS, |text| {
        for declaration in parse_unit(text, TypeAnnotations::Erase).unwrap_or_default().types {
            let initializers = declaration.fields.iter().filter_map(|it| it.initializer.as_ref());
            let functions = declaration.methods.iter().map(|it| &it.function).chain(initializers);
            for span in functions.flat_map(|it| ExprWalker::from_body(&it.body)).map(|expr| expr.span) {
                assert!(text.get(span.start as usize..span.end as usize).is_some(), "{span:?} in {text:?}");
            }
        }
    });
}
