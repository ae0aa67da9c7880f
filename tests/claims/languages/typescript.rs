use crate::generator::{Language, Variant};

pub const LANGUAGE: Language = Language {
    project_files: &[],
    paths: &["tests/rule$index.test.ts", "tests/unit/rule$index.test.ts"],
    file: "import assert from 'node:assert';\nimport * as shop from 'shop';\nimport { Cart, refund } from 'shop';\n\
           $declarations$tests\n",
    tests: &[
        Variant::new("it('[spec:rules/$index] $name', () => {\n    $body\n});"),
        Variant::new(
            "it('[spec:rules/$index] $name', () => {\n    \
             for (const [price, extra, days, cents] of [$table]) {\n        $body\n    }\n});",
        ),
        Variant::new("it.each([$table])('[spec:rules/$index] $name', (price, extra, days, cents) => {\n    $body\n});"),
    ],
    row: "[$price, $extra, $days, $cents]",
    numbers: &[
        Variant::new("$value"),
        Variant::new("$hexadecimal"),
        Variant::new("($predecessor + 1)"),
        Variant::with_declaration("$name", "const $name = $value;"),
        Variant::with_declaration("$name['own'][0]", "const $name = {'other': 0, 'own': [$value]};"),
    ],
    helper: Variant::with_declaration(
        "$name($price, $extra, $days, $cents)",
        "function $name(price, extra, days, cents) {\n    $body\n}",
    ),
    constructors: &["new Cart($price)", "new shop.Cart($price)"],
    setup: "const $cart = $constructor;\n$cart.add($extra)",
    factory: Variant::with_declaration(
        "const $cart = $name($price, $extra);",
        "function $name(a, b) {\n    $body\n    return $cart\n}",
    ),
    calls: &["refund($cart, $days)", "shop.refund($cart, $days)"],
    assignment: "const $variable = $value;",
    assertions: &[
        "expect($result.cents).toBe($cents);",
        "expect($result['cents'], 'why').toEqual($cents);",
        "expect($result.cents).to.equal($cents);",
        "assert.strictEqual($result.cents, $cents);",
    ],
};
