use crate::generator::{Language, Variant};

pub const LANGUAGE: Language = Language {
    project_files: &[],
    paths: &["tests/test_$index.py", "tests/unit/test_$index.py"],
    file: "import pytest\nimport shop\nfrom shop import Cart, refund\n$declarations$tests\n",
    tests: &[
        Variant::new("@pytest.mark.spec('rules/$index')\ndef test_$name():\n    $body"),
        Variant::new(
            "@pytest.mark.spec('rules/$index')\ndef test_$name():\n    \
             for price, extra, days, cents in [$table]:\n        $body",
        ),
        Variant::new(
            "@pytest.mark.spec('rules/$index')\n@pytest.mark.parametrize('price, extra, days, cents', [$table])\n\
             def test_$name(price, extra, days, cents):\n    $body",
        ),
    ],
    row: "[$price, $extra, $days, $cents]",
    numbers: &[
        Variant::new("$value"),
        Variant::new("$hexadecimal"),
        Variant::new("($predecessor + 1)"),
        Variant::with_declaration("$name", "$name = $value"),
        Variant::with_declaration("$name['own'][0]", "$name = {'other': 0, 'own': [$value]}"),
    ],
    helper: Variant::with_declaration(
        "$name($price, $extra, $days, $cents)",
        "def $name(price, extra, days, cents):\n    $body",
    ),
    constructors: &["Cart($price)", "shop.Cart($price)"],
    setup: "$cart = $constructor\n$cart.add($extra)",
    factory: Variant::with_declaration(
        "$cart = $name($price, $extra)",
        "def $name(a, b):\n    $body\n    return $cart",
    ),
    calls: &["refund($cart, $days)", "shop.refund($cart, $days)"],
    assignment: "$variable = $value",
    assertions: &["assert $result.cents == $cents", "assert $cents == ($result).cents, 'why'"],
};
