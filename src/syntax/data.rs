//! Parses JSON, YAML, TOML and CSV files into IR literals, so that formatting does not affect comparison.

use std::borrow::Cow;

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use regex_lite::{Captures, Regex};
use toml::de::{DeTable, DeValue};

use super::build::{create_pair_expr, create_string_expr};
use super::data_literals::{create_list_expr, parse_json_number, parse_number, range_to_span};
pub use super::large_data::summarize_if_large;
use super::large_data::{MAX_EXPANDED_VALUES, summarize_large_json, summarize_row};
use super::{Expr, ExprKind, Literal, Span};
use crate::util::yaml::{Node, Value};

/// Parses `source` as JSON. Accepts comments, trailing commas, and Python's `NaN` and `Infinity`.
/// Each row of a large document is replaced by its hash: see `large_data`.
pub fn parse_json(source: &str) -> Option<Expr> {
    if let Some(summary) = summarize_large_json(source) {
        return Some(summary);
    }
    let masked = mask_non_finite_numbers(source)?;
    let parsed = jsonc_parser::parse_to_ast(&masked, &CollectOptions::default(), &ParseOptions::default()).ok()?;
    lower_json_value(&parsed.value?, source)
}

/// Replaces `NaN` and `Infinity` outside strings with digits of equal length, which preserves all byte offsets.
fn mask_non_finite_numbers(source: &str) -> Option<Cow<'_, str>> {
    if !source.contains("NaN") && !source.contains("Infinity") {
        return Some(source.into());
    }
    let mask = |captures: &Captures| {
        if captures[0].starts_with('"') { captures[0].to_owned() } else { "1".repeat(captures[0].len()) }
    };
    Some(Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|Infinity"#).ok()?.replace_all(source, mask))
}

fn lower_json_value(value: &Json, source: &str) -> Option<Expr> {
    let lower_child = |inner| lower_json_value(inner, source);
    let value_span = range_to_span(value.start()..value.end());
    Some(match value {
        Json::StringLit(string) => create_string_expr(&string.value, value_span),
        Json::NumberLit(_) => parse_json_number(source.get(value.start()..value.end())?)?.with_span(value_span),
        Json::BooleanLit(flag) => Literal::Bool(flag.value).with_span(value_span),
        Json::NullKeyword(_) => Literal::Null.with_span(value_span),
        Json::Array(array) => {
            create_list_expr(array.elements.iter().map(lower_child).collect::<Option<_>>()?, value_span)
        }
        Json::Object(object) => {
            let pairs = object.properties.iter().map(|property| {
                let key = create_string_expr(
                    property.name.as_str(),
                    range_to_span(property.name.start()..property.name.end()),
                );
                Some(create_pair_expr(key, lower_child(&property.value)?))
            });
            ExprKind::Record(pairs.collect::<Option<_>>()?).with_span(value_span)
        }
    })
}

/// Parses `source` as YAML. A stream of several documents becomes a list.
pub fn parse_yaml(source: &str) -> Option<Expr> {
    let mut documents: Vec<Expr> = crate::util::yaml::parse_all(source).ok()?.iter().map(lower_yaml_value).collect();
    match documents.len() {
        0 => Some(Literal::Null.with_span(Span::default())),
        1 => documents.pop(),
        _ => Some(create_list_expr(documents, range_to_span(0..source.len()))),
    }
}

fn lower_yaml_value(node: &Node) -> Expr {
    let value_span = range_to_span(node.range.clone());
    let collection = match (&node.value, node.tag.as_deref()) {
        (Value::Scalar { text: source_text, plain: true }, None) if !node.is_null() => {
            return lower_yaml_scalar(source_text).with_span(value_span);
        }
        (Value::Scalar { plain: true, .. }, None) => return Literal::Null.with_span(value_span),
        (Value::Scalar { text: source_text, .. }, None | Some("!!str")) => {
            return create_string_expr(source_text, value_span);
        }
        (Value::Scalar { text: source_text, .. }, Some(tag)) => {
            return Literal::Other("tagged", format!("{tag} {source_text}").into()).with_span(value_span);
        }
        (Value::List(items), _) => create_list_expr(items.iter().map(lower_yaml_value).collect(), value_span),
        (Value::Map(pairs), _) => lower_yaml_map(pairs).with_span(value_span),
    };
    match &node.tag {
        Some(tag) => {
            create_list_expr(vec![Literal::Other("tagged", tag.into()).with_span(value_span), collection], value_span)
        }
        None => collection,
    }
}

/// Lowers the map `pairs`. Explicit keys override keys merged with `<<`, and earlier merges override later ones.
fn lower_yaml_map(pairs: &[(Node, Node)]) -> ExprKind {
    let (merges, explicit_pairs): (Vec<_>, Vec<_>) = pairs.iter().partition(|(key, value)| {
        matches!(&key.value, Value::Scalar { text, plain: true } if text == "<<")
            && get_merge_sources(value).iter().all(|map| matches!(map.value, Value::Map(_)))
    });
    let mut items: Vec<Expr> = explicit_pairs
        .iter()
        .map(|(key, value)| create_pair_expr(lower_yaml_value(key), lower_yaml_value(value)))
        .collect();
    let format_key = |item: &Expr| match &item.kind {
        ExprKind::Pair(key, _) => format!("{:?}", key.kind),
        _ => String::new(),
    };
    let mut seen: Option<rustc_hash::FxHashSet<String>> = None;
    for map in merges.iter().flat_map(|(_, value)| get_merge_sources(value)) {
        let seen = seen.get_or_insert_with(|| items.iter().map(format_key).collect());
        if let Value::Map(pairs) = &map.value
            && let ExprKind::Record(inherited) = lower_yaml_map(pairs)
        {
            items.extend(inherited.into_iter().filter(|item| seen.insert(format_key(item))));
        }
    }
    ExprKind::Record(items)
}

/// Returns the nodes that `<<: value` merges: the items of a list, or else `value` itself.
fn get_merge_sources(value: &Node) -> &[Node] {
    if let Value::List(maps) = &value.value { maps } else { std::slice::from_ref(value) }
}

/// Lowers a plain scalar. One that YAML 1.1 and 1.2 interpret differently (`no`, `010`, `1:30`, dates) is compared
/// by its source text.
fn lower_yaml_scalar(source_text: &str) -> Literal {
    let digits = source_text.strip_prefix(['-', '+']).unwrap_or(source_text).as_bytes();
    match (source_text, digits) {
        ("true" | "True" | "TRUE", _) => Literal::Bool(true),
        ("false" | "False" | "FALSE", _) => Literal::Bool(false),
        ("yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF", _)
        | (_, b".inf" | b".Inf" | b".INF" | b".nan" | b".NaN" | b".NAN") => Literal::Other("plain", source_text.into()),
        (_, [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', _, b'-', b'0'..=b'9', ..]) => {
            Literal::Other("date", source_text.into())
        }
        (_, [b'0', b'0'..=b'9', ..]) if digits.iter().all(u8::is_ascii_digit) => {
            Literal::Other("plain", source_text.into())
        }
        (_, [b'0'..=b'9', ..]) if digits.contains(&b':') && digits.iter().all(|byte| matches!(byte, b'0'..=b':')) => {
            Literal::Other("plain", source_text.into())
        }
        (_, [b'0'..=b'9' | b'.', ..]) => {
            parse_number(&source_text.replace('_', "")).unwrap_or(Literal::String(source_text.into()))
        }
        _ => Literal::String(source_text.into()),
    }
}

pub fn parse_toml(source: &str) -> Option<Expr> {
    lower_toml_table(DeTable::parse(source).ok()?.get_ref(), range_to_span(0..source.len()))
}

fn lower_toml_table(table: &DeTable, value_span: Span) -> Option<Expr> {
    let pairs = table.iter().map(|(key, value)| {
        Some(create_pair_expr(create_string_expr(key.get_ref(), range_to_span(key.span())), lower_toml_value(value)?))
    });
    let mut pairs: Vec<Expr> = pairs.collect::<Option<_>>()?;
    pairs.sort_by_key(|pair| pair.span.start);
    Some(ExprKind::Record(pairs).with_span(value_span))
}

fn lower_toml_value(value: &toml::Spanned<DeValue>) -> Option<Expr> {
    let value_span = range_to_span(value.span());
    Some(match value.get_ref() {
        DeValue::String(string) => create_string_expr(string, value_span),
        DeValue::Integer(integer) => {
            Literal::Int(i128::from_str_radix(integer.as_str(), integer.radix()).ok()?).with_span(value_span)
        }
        DeValue::Float(float) => Literal::Float(float.as_str().parse().ok()?).with_span(value_span),
        DeValue::Boolean(flag) => Literal::Bool(*flag).with_span(value_span),
        DeValue::Datetime(date) => Literal::Other("date", date.to_string().into()).with_span(value_span),
        DeValue::Array(items) => {
            create_list_expr(items.iter().map(lower_toml_value).collect::<Option<_>>()?, value_span)
        }
        DeValue::Table(table) => lower_toml_table(table, value_span)?,
    })
}

/// Parses `source` into a list of rows of strings. Each cell has the span of its row. In a large file, each row
/// after the header is replaced by its hash.
pub fn parse_csv(source: &str, delimiter: u8) -> Option<Expr> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(source.as_bytes());
    let (mut rows, mut record) = (Vec::new(), csv::StringRecord::new());
    let is_large = memchr::memchr2_iter(delimiter, b'\n', source.as_bytes()).count() > MAX_EXPANDED_VALUES;
    while reader.read_record(&mut record).ok()? {
        let start = record.position()?.byte() as usize;
        let source_text = source.get(start..reader.position().byte() as usize)?.trim_end_matches(['\r', '\n']);
        let end = start + source_text.len();
        let value_span = range_to_span(end - source_text.trim_start_matches(['\r', '\n']).len()..end);
        let row =
            create_list_expr(record.iter().map(|cell| create_string_expr(cell, value_span)).collect(), value_span);
        rows.push(if is_large && !rows.is_empty() { summarize_row(&row) } else { row });
    }
    Some(create_list_expr(rows, range_to_span(0..source.len())))
}
