use super::show::format_expr;
use crate::syntax::data::{parse_csv, parse_json, parse_toml, parse_yaml};

#[test]
fn equivalent_data_formats_lower_equally() {
    let values = [
        parse_json("{\"a\": [1, 2.0, true], // note\n \"b\": {\"c\": \"d\"},}"),
        parse_yaml("a:\n  - 1\n  - 2.0\n  - True\nb: {<<: {c: d}}"),
        parse_toml("a = [0x1, 2.0, true]\n[b]\nc = 'd'"),
    ];
    for value in values {
        assert_eq!(format_expr(&value.unwrap()), "{'a': [1, 2.0, Bool(true)], 'b': {'c': 'd'}}");
    }
    assert_eq!(format_expr(&parse_csv("a,\"b,c\"\r\n\r\n1,2", b',').unwrap()), "[['a', 'b,c'], ['1', '2']]");
}

#[test]
fn version_dependent_yaml_scalars_keep_their_source_text() {
    assert_eq!(format_expr(&parse_yaml("[no, 010, 2026-01-02]").unwrap()), "[plain<no>, plain<010>, date<2026-01-02>]");
}

#[test]
fn invalid_or_deeply_nested_data_is_rejected() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert!(parse_json("{").is_none() && parse_yaml("[").is_none() && parse_toml("a =").is_none());
    assert!(parse_json(&deep).is_none() && parse_yaml(&deep).is_none() && parse_toml(&format!("a = {deep}")).is_none());
}
