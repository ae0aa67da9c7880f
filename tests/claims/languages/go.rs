//! Templates for Go tests.

use crate::generator::{Language, Variant};
use crate::unknown_constructs::Templates;

pub const LANGUAGE: Language = Language {
    project_files: &[
        ("go.mod", "module example.com/shop\n"),
        (
            "shop.go",
            "package shop\n\ntype Cart struct{}\n\nfunc NewCart(price int) *Cart\nfunc Refund(cart *Cart, days int) Result\n",
        ),
    ],
    paths: &["rules$index/refund_test.go", "internal/rules$index/refund_test.go"],
    file: "package rules\n\nimport (\n\t\"testing\"\n\n\t\"example.com/shop\"\n\tstore \"example.com/shop\"\n\t\
           \"github.com/google/go-cmp/cmp\"\n\t\"github.com/stretchr/testify/assert\"\n)\n\n\
           type row struct{ price, extra, days, cents int }\n\n$declarations\n$tests\n",
    tests: &[
        Variant::new("// spec:rules/$index\nfunc Test_$name(t *testing.T) {\n\t$body\n}"),
        Variant::new(
            "func Test_$name(t *testing.T) {\n\tt.Run(\"[spec:rules/$index] $name\", func(t *testing.T) {\n\t\t$body\n\t})\n}",
        ),
        Variant::new(
            "// spec:rules/$index\nfunc Test_$name(t *testing.T) {\n\tfor _, it := range [][4]int{$table} {\n\t\t\
             price, extra, days, cents := it[0], it[1], it[2], it[3]\n\t\t$body\n\t}\n}",
        ),
        Variant::with_declaration(
            "// spec:rules/$index\nfunc Test_$name(t *testing.T) {\n\tfor i := 0; i < len($name); i++ {\n\t\t\
             t.Run(\"row\", func(t *testing.T) {\n\t\t\tit := $name[i]\n\t\t\t\
             price, extra, days, cents := it.price, it.extra, it.days, it.cents\n\t\t\t$body\n\t\t})\n\t}\n}",
            "var $name = []row{$table}",
        ),
    ],
    row: "{$price, $extra, $days, $cents}",
    numbers: &[
        Variant::new("$value"),
        Variant::new("int64($hexadecimal)"),
        Variant::new("($predecessor + 1)"),
        Variant::new("func() (value int) { value = $value; return }()"),
        Variant::with_declaration("$name", "const $name = $value"),
        Variant::with_declaration("$name", "const (\n\t_ = $predecessor + iota\n\t$name\n)"),
        Variant::with_declaration("$name[\"own\"]", "var $name = map[string]int{\"other\": 0, \"own\": $value}"),
    ],
    helper: Variant::with_declaration(
        "$name(t, $price, $extra, $days, $cents)",
        "func $name(t testing.TB, price, extra, days, cents int) {\n\tt.Helper()\n\t$body\n}",
    ),
    constructors: &["shop.NewCart($price)", "store.NewCart($price)"],
    setup: "$cart := $constructor\n$cart.Add($extra)",
    factory: Variant::with_declaration(
        "$cart := $name($price, $extra)",
        "func $name(a, b int) *shop.Cart {\n\t$body\n\treturn $cart\n}",
    ),
    calls: &["shop.Refund($cart, $days)", "store.Refund($cart, $days)"],
    assignment: "$variable := $value",
    assertions: &[
        "if $result.Cents != $cents {\n\tt.Error(\"wrong refund\")\n}",
        "if got, expected := $result.Cents, $cents; !(expected == got) {\n\tt.Fatalf(\"got %d\", got)\n}",
        "assert.Equal(t, $cents, $result.Cents, \"wrong refund\")",
        "assert.New(t).True($result.Cents == $cents)",
        "if diff := cmp.Diff($cents, $result.Cents); diff != \"\" {\n\tt.Error(diff)\n}",
    ],
};

/// The contexts for `unknown_constructs`.
pub const UNKNOWN_CONSTRUCTS: Templates = Templates {
    project_files: LANGUAGE.project_files,
    path: "rulesINDEX/refund_test.go",
    header: "package rules\nimport (\"flag\"; \"fmt\"; \"testing\"; \"example.com/shop\"; \"example.org/zork\"\n\
             \"github.com/google/go-cmp/cmp\"; \"github.com/stretchr/testify/assert\"; \"go.uber.org/goleak\")\n\
             func TestRefund(t *testing.T) { t.Run(\"[spec:CLAUSE]\", run) }\n",
    contexts: &[
        "func run(t *testing.T) { assert.Equal(t, 1, shop.Refund(VALUE)) }",
        "func run(t *testing.T) { zork.Prepare(VALUE); assert.Equal(t, 1, shop.Refund()) }",
        "func run(t *testing.T) { zork.Check(t, shop.Refund(), VALUE) }",
        "func run(t *testing.T) { assert.Zork(t, shop.Refund(), VALUE) }",
        "func run(t *testing.T) { t.Zork(VALUE); assert.Equal(t, 1, shop.Refund()) }",
        "func run(t *testing.T) { defer zork.Enable(VALUE)(); assert.Equal(t, 1, shop.Refund()) }",
        "func run(t *testing.T) { go zork.Serve(VALUE); assert.Equal(t, 1, shop.Refund()) }",
        "func run(t *testing.T) { zork.Queue <- VALUE; assert.Equal(t, 1, shop.Refund()) }",
        "func run(t *testing.T) { zork.Mode = VALUE; assert.Equal(t, 1, shop.Refund()) }",
        "func run(t *testing.T) { assert.Equal(t, 1, zork.Handlers[VALUE](shop.Refund())) }",
        "func run(t *testing.T) { assert.Equal(t, fmt.Sprintf(\"%z\", VALUE), shop.Refund()) }",
        "func run(t *testing.T) { if !cmp.Equal(1, shop.Refund(), zork.Option(VALUE)) { t.Fail() } }",
        "func run(t *testing.T) { if zork.Has(VALUE) { goto end }; assert.Equal(t, 1, shop.Refund()); end: }",
        "var off = flag.Bool(VALUE, false, \"\")\nfunc run(t *testing.T) { assert.Equal(t, 1, shop.Refund(*off)) }",
        "var _ = zork.Register(VALUE)\nfunc run(t *testing.T) { assert.Equal(t, 1, shop.Refund()) }",
        "func init() { zork.Prepare(VALUE) }\nfunc run(t *testing.T) { assert.Equal(t, 1, shop.Refund()) }",
        "func TestMain(m *testing.M) { goleak.VerifyTestMain(m, VALUE) }\n\
         func run(t *testing.T) { assert.Equal(t, 1, shop.Refund()) }",
    ],
    expressions: &["LITERAL", "zork.Make([]any{LITERAL})", "func() any { return LITERAL }", "(&zork.A{Key: LITERAL})"],
    literals: &[["7", "8"], ["\"eu\"", "\"us\""], ["true", "false"]],
};
