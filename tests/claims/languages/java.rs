//! Templates for Java tests.

use crate::generator::{Language, Variant};
use crate::unknown_constructs::Templates;

pub const LANGUAGE: Language = Language {
    project_files: &[
        ("pom.xml", "<project><artifactId>shop</artifactId></project>\n"),
        ("src/main/java/shop/Cart.java", "package shop;\npublic class Cart {}\n"),
        ("src/main/java/shop/Refunds.java", "package shop;\npublic class Refunds {}\n"),
    ],
    paths: &["src/test/java/shop/Rules$indexTest.java"],
    file: "package shop;\n\nimport static org.junit.jupiter.api.Assertions.*;\nimport java.util.*;\n\
           import org.junit.jupiter.api.*;\nimport org.junit.jupiter.params.*;\n\
           import org.junit.jupiter.params.provider.*;\n\n\
           class Rules$indexTest {\n    $declarations\n    $tests\n}\n",
    tests: &[
        Variant::new("// spec:rules/$index\n@Test\nvoid $name() {\n    $body\n}"),
        Variant::new(
            "@Test\n@DisplayName(\"[spec:rules/$index] $name\")\npublic void $name() throws Exception {\n    $body\n}",
        ),
        Variant::new(
            "@Nested\n@Tag(\"spec:rules/$index\")\nclass C$name {\n    @Test\n    void $name() {\n        $body\n    }\n}",
        ),
        Variant::new(
            "// spec:rules/$index\n@Test\nvoid $name() {\n    for (int[] row : new int[][] {$table}) {\n        \
             int price = row[0], extra = row[1], days = row[2], cents = row[3];\n        $body\n    }\n}",
        ),
        Variant::with_declaration(
            "// spec:rules/$index\n@ParameterizedTest\n@MethodSource\n\
             void $name(int price, int extra, int days, int cents) {\n    $body\n}",
            "static Object[][] $name() {\n    return new Object[][] {$table};\n}",
        ),
    ],
    row: "{$price, $extra, $days, $cents}",
    numbers: &[
        Variant::new("$value"),
        Variant::new("$hexadecimal"),
        Variant::new("($predecessor + 1)"),
        Variant::new("(int) $valueL"),
        Variant::with_declaration("$name", "private static final int $name = $value;"),
        Variant::with_declaration("$name()", "static int $name() {\n    return $value;\n}"),
    ],
    helper: Variant::with_declaration(
        "$name($price, $extra, $days, $cents);",
        "private void $name(int price, int extra, int days, int cents) {\n    $body\n}",
    ),
    constructors: &["new Cart($price)", "new shop.Cart($price)"],
    setup: "Cart $cart = $constructor;\n$cart.add($extra);",
    factory: Variant::with_declaration(
        "var $cart = $name($price, $extra);",
        "static Cart $name(int a, int b) {\n    $body\n    return $cart;\n}",
    ),
    calls: &["Refunds.compute($cart, $days)", "shop.Refunds.compute($cart, $days)"],
    assignment: "final var $variable = $value;",
    assertions: &[
        "assertEquals($cents, $result.cents());",
        "assertEquals($cents, $result.cents(), \"wrong refund\");",
        "assertTrue($result.cents() == $cents);",
        "org.junit.Assert.assertEquals(\"wrong refund\", $cents, $result.cents());",
        "org.assertj.core.api.Assertions.assertThat($result.cents()).as(\"refund\").isEqualTo($cents);",
        "com.google.common.truth.Truth.assertThat($result.cents()).isEqualTo($cents);",
        "org.hamcrest.MatcherAssert.assertThat($result.cents(), org.hamcrest.Matchers.is($cents));",
        "if ($result.cents() != $cents) fail(\"wrong refund\");",
    ],
};

/// The contexts for `unknown_constructs`.
pub const UNKNOWN_CONSTRUCTS: Templates = Templates {
    project_files: LANGUAGE.project_files,
    path: "src/test/java/rulesINDEX/RefundTest.java",
    header: "import static org.assertj.core.api.Assertions.assertThat;\nimport static org.junit.jupiter.api.Assertions.*;\n\
             import static org.mockito.Mockito.*;\nimport org.junit.jupiter.api.*;\nimport org.zork.*;\nimport shop.*;\n\
             @Tag(\"spec:CLAUSE\")\nclass RefundTest ",
    contexts: &[
        "{ @Test void a() { assertEquals(1, Refunds.compute(VALUE)); } }",
        "{ @Test void a() { Zork.prepare(VALUE); assertEquals(1, Refunds.compute()); } }",
        "{ @Test void a() { assertThat(Refunds.compute()).isZork(VALUE); } }",
        "{ @Test void a() { assertThat(Refunds.compute()).usingZork(VALUE).isEqualTo(1); } }",
        "{ @Test void a() { Zork.verify(Refunds.compute(), VALUE); } }",
        "{ @Test void a() { try (var scope = Zork.open(VALUE)) { assertEquals(1, Refunds.compute()); } } }",
        "{ @Test void a() { Cart c = mock(); when(c.get()).thenZork(VALUE); assertEquals(1, Refunds.compute(c)); } }",
        "{ @Test void a() { Cart c = mock(); Refunds.compute(c); verify(c, Zork.mode(VALUE)).get(); } }",
        "{ @Test void a() { if (!Zork.ON) Zork.prepare(VALUE); assertEquals(1, Refunds.compute()); } }",
        "{ @Test void a() { assertTrue(Refunds.compute(VALUE) instanceof Cart(int cents)); } }",
        "{ @Test @Zork(level = VALUE) void a() { assertEquals(1, Refunds.compute()); } }",
        "{ @Test(zork = VALUE) void a() { assertEquals(1, Refunds.compute()); } }",
        "{ @Test void a(@Zork(VALUE) int a) { assertEquals(1, Refunds.compute(a)); } }",
        "{ @Zork Object a = VALUE; @Test void a() { assertEquals(1, Refunds.compute()); } }",
        "{ @Zork Object b() { return VALUE; } @Test void a() { assertEquals(1, Refunds.compute()); } }",
        "{ static { Zork.prepare(VALUE); } @Test void a() { assertEquals(1, Refunds.compute()); } }",
        "extends Zork { RefundTest() { super(VALUE); } @Test void a() { assertEquals(1, Refunds.compute()); } }",
    ],
    expressions: &["LITERAL", "Zork.make(new Object[] {LITERAL})", "Zork.defer(() -> Zork.make(LITERAL))"],
    literals: &[["7", "8"], ["\"eu\"", "\"us\""], ["true", "false"]],
};
