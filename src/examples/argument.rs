//! The arguments of an example, parsed from YAML 1.2 extended with dates, `!decimal` and `!call`.

use std::fmt::{self, Display};

use serde::Serialize;

use super::example::{Call, ParseError};
use crate::util::time;
use crate::util::yaml::{Node, Value};

/// An argument value. Numbers are stored as strings, so that they reach the runner without loss of precision.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
pub enum Argument {
    Null,
    Bool(bool),
    Int(String),
    Float(String),
    Decimal(String),
    Text(String),
    Date(String),
    DateTime { iso: String, written: String },
    List(Vec<Argument>),
    Map(Vec<(Argument, Argument)>),
    Call(Box<Call>),
}

impl Argument {
    pub fn parse(node: &Node) -> Result<Self, ParseError> {
        match (node.tag.as_deref(), &node.value) {
            _ if node.is_null() => Ok(Self::Null),
            (None, Value::Scalar { text, plain: true }) => {
                parse_plain_scalar(text).ok_or_else(|| create_date_error(node, text))
            }
            (None | Some("!!str"), Value::Scalar { text, .. }) => Ok(Self::Text(text.clone())),
            (Some("!decimal"), Value::Scalar { text, .. }) if is_number(text) => Ok(Self::Decimal(text.clone())),
            (Some("!decimal"), _) => Err(ParseError::from_node(node, "`!decimal` takes a number, such as 19.90")),
            (Some("!call"), _) => Ok(Self::Call(Box::new(Call::parse_nested(node)?))),
            (None, Value::List(items)) => items.iter().map(Self::parse).collect::<Result<_, _>>().map(Self::List),
            (None, Value::Map(pairs)) => {
                let pairs = pairs.iter().map(|(key, value)| Ok((Self::parse(key)?, Self::parse(value)?)));
                pairs.collect::<Result<_, _>>().map(Self::Map)
            }
            (Some(tag), _) => {
                Err(ParseError::from_node(node, format!("`{tag}` is not a supported tag; use `!decimal` or `!call`")))
            }
        }
    }

    /// Returns this value and all nested values, excluding mapping keys.
    pub fn list_descendants(&self) -> Vec<&Self> {
        let inner = match self {
            Self::List(items) => items.iter().flat_map(Self::list_descendants).collect(),
            Self::Map(pairs) => pairs.iter().flat_map(|(_, value)| value.list_descendants()).collect(),
            Self::Call(call) => call.args.list_descendants(),
            _ => Vec::new(),
        };
        [vec![self], inner].concat()
    }

    /// Returns all nested scalars in sorted order, ignoring keys and structure.
    pub fn list_scalars(&self) -> Vec<&Self> {
        let mut values = self.list_descendants();
        values.retain(|value| !matches!(value, Self::List(_) | Self::Map(_) | Self::Call(_)));
        values.sort();
        values
    }

    /// Iterates over the mapping entries with string keys, at any depth.
    pub fn iter_named_values(&self) -> impl Iterator<Item = (&str, &Self)> {
        let pairs = self
            .list_descendants()
            .into_iter()
            .flat_map(|value| if let Self::Map(pairs) = value { &pairs[..] } else { &[] });
        pairs.filter_map(|(key, value)| if let Self::Text(key) = key { Some((key.as_str(), value)) } else { None })
    }

    /// Serializes this value as JSON. Returns `None` if it contains a `!call`, an infinity or NaN.
    pub fn to_json(&self) -> Option<String> {
        let quote = |text: &str| serde_json::Value::from(text).to_string();
        Some(match self {
            Self::Null | Self::Bool(_) | Self::Int(_) => self.to_string(),
            Self::Float(number) => serde_json::Number::from_f64(number.parse().ok()?)?.to_string(),
            Self::Decimal(text) | Self::Text(text) | Self::Date(text) | Self::DateTime { written: text, .. } => {
                quote(text)
            }
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::to_json).collect::<Option<Vec<_>>>()?.join(","))
            }
            Self::Map(pairs) => {
                let pair = |(key, value): &(Self, Self)| {
                    Some(format!("{}:{}", quote(&key.format_undelimited()), value.to_json()?))
                };
                format!("{{{}}}", pairs.iter().map(pair).collect::<Option<Vec<_>>>()?.join(","))
            }
            Self::Call(_) => return None,
        })
    }

    /// Formats this value without its outer quotes or brackets.
    pub fn format_undelimited(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::List(items) => items.iter().map(Self::to_string).collect::<Vec<_>>().join(", "),
            Self::Map(pairs) => pairs
                .iter()
                .map(|(key, value)| format!("{}: {value}", key.format_undelimited()))
                .collect::<Vec<_>>()
                .join(", "),
            _ => self.to_string(),
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(text) | Self::Float(text) | Self::Decimal(text) | Self::Date(text) => f.write_str(text),
            Self::DateTime { written, .. } => f.write_str(written),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(_) => write!(f, "[{}]", self.format_undelimited()),
            Self::Map(_) => write!(f, "{{{}}}", self.format_undelimited()),
            Self::Call(call) => call.fmt(f),
        }
    }
}

/// Parses the unquoted scalar `text`. Returns `None` if it has the format of a date but is not a valid date.
fn parse_plain_scalar(text: &str) -> Option<Argument> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let sign = if text.starts_with('-') { "-" } else { "" };
    let parse_in_radix = |prefix, radix| u128::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    Some(match text {
        "true" | "True" | "TRUE" => Argument::Bool(true),
        "false" | "False" | "FALSE" => Argument::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Argument::Float("NaN".into()),
        _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => Argument::Float(format!("{sign}Infinity")),
        _ if !unsigned.is_empty() && unsigned.bytes().all(|byte| byte.is_ascii_digit()) => {
            let digits = unsigned.trim_start_matches('0');
            Argument::Int(if digits.is_empty() { "0".into() } else { format!("{sign}{digits}") })
        }
        _ if let Some(number) = parse_in_radix("0x", 16).or(parse_in_radix("0o", 8)) => {
            Argument::Int(number.to_string())
        }
        _ if is_number(text) => Argument::Float(format!("{:?}", text.parse::<f64>().ok()?).replace("inf", "Infinity")),
        _ if has_date_format(text) => Argument::Date(time::parse_date(text)?.to_string()),
        _ if let Some((local, offset)) = time::parse_datetime(text) => {
            let offset = offset.map(|offset| offset.to_string()).unwrap_or_default();
            Argument::DateTime { iso: format!("{}{offset}", local.format("%FT%T%.6f")), written: text.into() }
        }
        _ => Argument::Text(text.into()),
    })
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit())
}

fn has_date_format(text: &str) -> bool {
    text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(*b"0000-00-00")
}

fn create_date_error(node: &Node, text: &str) -> ParseError {
    ParseError::from_node(node, format!("{text} is not a valid date; quote it if it is a string"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_argument(source: &str) -> Argument {
        Argument::parse(&crate::util::yaml::parse(source).unwrap()).unwrap()
    }

    #[test]
    fn scalars_follow_yaml_1_2() {
        let args = parse_argument("[no, 010, -0, 0x1F, 1e3, .5, 1_000, inf, '2026-03-11', !decimal 19.90, ~, 12:30]");
        let json = r#"["no",10,0,31,1000.0,0.5,"1_000","inf","2026-03-11","19.90",null,"12:30"]"#;
        assert_eq!(args.to_json().unwrap(), json);
    }

    #[test]
    fn datetimes_are_normalized_to_a_format_that_python_parses() {
        for (written, expected) in [
            ("2026-03-11T09:30:00Z", "2026-03-11T09:30:00.000000+00:00"),
            ("2026-03-11 09:30:00.5 -05", "2026-03-11T09:30:00.500000-05:00"),
            ("2026-03-11t09:30", "2026-03-11T09:30:00.000000"),
        ] {
            assert_eq!(parse_argument(written), Argument::DateTime { iso: expected.into(), written: written.into() });
        }
    }
}
