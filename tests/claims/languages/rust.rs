//! Templates for Rust tests.

use crate::generator::{Language, Variant};
use crate::unknown_constructs::Templates;

pub const LANGUAGE: Language = Language {
    project_files: &[
        ("Cargo.toml", "[package]\nname = \"shop\"\n"),
        ("src/lib.rs", "pub struct Cart;\npub fn refund() {}\n"),
    ],
    paths: &["tests/rules_$index.rs", "tests/rules_$index/main.rs"],
    file: "use shop::*;\n\n$declarations\n$tests\n",
    tests: &[
        Variant::new("// spec:rules/$index\n#[test]\nfn $name() {\n    $body\n}"),
        Variant::new(
            "#[tokio::test]\nasync fn $name() -> Result<(), Error> {\n    // spec:rules/$index\n    $body\n    Ok(())\n}",
        ),
        Variant::new(
            "// spec:rules/$index\n#[test]\nfn $name() {\n    for (price, extra, days, cents) in [$table] {\n        $body\n    }\n}",
        ),
        Variant::with_declaration(
            "// spec:rules/$index\n#[test]\nfn test_$name() {\n    $name.iter().for_each(|&(price, extra, days, cents)| {\n        $body\n    });\n}",
            "static $name: &[(u32, u32, u32, u32)] = &[$table];",
        ),
        Variant::new(
            "// spec:rules/$index\n#[rstest]\nfn $name(#[values($table)] row: Row) {\n    let (price, extra, days, cents) = row;\n    $body\n}",
        ),
    ],
    row: "($price, $extra, $days, $cents)",
    numbers: &[
        Variant::new("$value"),
        Variant::new("$hexadecimal_u32"),
        Variant::new("($predecessor + 1)"),
        Variant::new("{ let value = $value; value as u32 }"),
        Variant::with_declaration("$name", "const $name: u32 = $value;"),
        Variant::with_declaration("$name!()", "macro_rules! $name { () => { $value }; }"),
    ],
    helper: Variant::with_declaration(
        "$name($price, $extra, $days, $cents);",
        "#[track_caller]\nfn $name(price: u32, extra: u32, days: u32, cents: u32) {\n    $body\n}",
    ),
    constructors: &["Cart::new($price)", "shop::Cart::new($price)"],
    setup: "let mut $cart = $constructor;\n$cart.add($extra);",
    factory: Variant::with_declaration(
        "let $cart = $name($price, $extra);",
        "fn $name(a: u32, b: u32) -> Cart {\n    $body\n    $cart\n}",
    ),
    calls: &["refund(&$cart, $days)", "shop::refund(&$cart, $days)"],
    assignment: "let $variable = $value;",
    assertions: &[
        "assert_eq!($result.cents, $cents);",
        "assert_eq!($cents, $result.cents, \"wrong refund\");",
        "assert!($result.cents == $cents);",
        "if $result.cents != $cents { panic!(\"wrong refund\"); }",
    ],
};

/// The contexts for `unknown_constructs`.
pub const UNKNOWN_CONSTRUCTS: Templates = Templates {
    project_files: LANGUAGE.project_files,
    path: "tests/rules_INDEX.rs",
    header: "use shop::refund;\n\n// spec:CLAUSE\n",
    contexts: &[
        "#[test]\nfn a() { assert_eq!(refund(VALUE), 1); }",
        "#[test]\nfn a() { zork::prepare(VALUE); assert_eq!(refund(), 1); }",
        "#[test]\nfn a() { let _guard = zork::enable(VALUE); assert_eq!(refund(), 1); }",
        "#[test]\nfn a() { zork::prepare!(level => VALUE); assert_eq!(refund(), 1); }",
        "#[test]\nfn a() { zork::assert_near!(refund(), 1, VALUE); }",
        "#[test]\n#[zork::wrap(VALUE)]\nfn a() { assert_eq!(refund(), 1); }",
        "#[zork::test(level = VALUE)]\nfn a() { assert_eq!(refund(), 1); }",
        "#[tokio::test(zork = VALUE)]\nasync fn a() { assert_eq!(refund(), 1); }",
        "#[test]\nfn a() { #[zork(VALUE)] let cents = refund(); assert_eq!(cents, 1); }",
        "#[test]\nfn a() { assert_eq!(refund().to_string(VALUE), \"1\"); }",
        "#[test]\nfn a() { assert!(refund().is_empty(VALUE)); }",
        "#[test]\nfn a() { assert_eq!(refund([1].iter(VALUE)), 1); }",
        "#[test]\nfn a() { insta::assert_json_snapshot!(refund(), { \".id\" => VALUE }, @\"1\"); }",
        "#[rstest]\nfn a(#[zork(VALUE)] days: u32) { assert_eq!(refund(days), 1); }",
        "#[test]\nfn a() { assert_eq!(refund(A { a: 1 }), 1); }\n#[derive(Zork)]\nstruct A { #[zork(VALUE)] a: u8 }",
        "zork::suite! { #[test] fn a() { assert_eq!(refund(VALUE), 1); } }",
    ],
    expressions: &["LITERAL", "zork::make([LITERAL])", "|| zork::make(LITERAL)", "zork::A { key: (LITERAL,) }"],
    literals: &[["7", "8"], ["\"eu\"", "\"us\""], ["true", "false"]],
};
