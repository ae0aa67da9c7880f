//! A language-independent representation of example outputs.

mod difference;
mod filter;

use std::fmt::{self, Display};

use serde::Deserialize;

pub use self::difference::{Difference, Strictness};
pub use self::filter::OutputFilter;
use crate::util::yaml;

/// Runners nest at most 100 values, and each may be wrapped in an instance.
const MAX_DEPTH: usize = 256;
const MAX_EXCERPT_CHARACTERS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// A scalar in its language's literal syntax, which includes its type: `1`, `1.0`, `Decimal("1")`.
    Scalar(String),
    String(String),
    /// The description of a value that has no comparable content, such as a function.
    Opaque(String),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    /// Sorted by [`OutputFilter::apply`], as are the entries of `Map` and the fields of `Object`.
    Set(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Object(Vec<Field>),
    /// The content of an instance, and the name of its class without the module.
    Instance(Box<Value>, String),
}

/// A field of an object. Public fields sort first, so that a private one rarely affects the order of a set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    pub is_private: bool,
    pub name: String,
    pub value: Value,
}

/// An element of the flat encoding that runners send: a collection is its size, followed by its members.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Token {
    Scalar(String),
    String(String),
    Opaque(String),
    List(usize),
    Tuple(usize),
    Set(usize),
    Map(usize),
    /// Each member is a `Public` or `Private` token, followed by the field's value.
    Object(usize),
    Public(String),
    Private(String),
    /// The class of the next value.
    Class(String),
}

struct TokenDecoder<'a> {
    tokens: std::vec::IntoIter<Token>,
    sanitize: &'a dyn Fn(&str) -> String,
}

impl TokenDecoder<'_> {
    fn decode_value(&mut self, depth: usize) -> Option<Value> {
        let token = self.tokens.next().filter(|_| depth < MAX_DEPTH)?;
        let mut next = || self.decode_value(depth + 1);
        Some(match token {
            Token::Scalar(text) => Value::Scalar((self.sanitize)(&text)),
            Token::String(text) => Value::String((self.sanitize)(&text)),
            Token::Opaque(description) => Value::Opaque(description),
            Token::List(size) => Value::List((0..size).map(|_| next()).collect::<Option<_>>()?),
            Token::Tuple(size) => Value::Tuple((0..size).map(|_| next()).collect::<Option<_>>()?),
            Token::Set(size) => Value::Set((0..size).map(|_| next()).collect::<Option<_>>()?),
            Token::Map(size) => Value::Map((0..size).map(|_| next().zip(next())).collect::<Option<_>>()?),
            Token::Object(size) => {
                Value::Object((0..size).map(|_| self.decode_field(depth + 1)).collect::<Option<_>>()?)
            }
            Token::Class(name) => Value::Instance(Box::new(next()?), name),
            Token::Public(_) | Token::Private(_) => return None,
        })
    }

    fn decode_field(&mut self, depth: usize) -> Option<Field> {
        let (is_private, name) = match self.tokens.next()? {
            Token::Public(name) => (false, name),
            Token::Private(name) => (true, name),
            _ => return None,
        };
        Some(Field { is_private, name: (self.sanitize)(&name), value: self.decode_value(depth)? })
    }
}

impl Field {
    pub fn new_public(name: impl Into<String>, value: Value) -> Self {
        Self { is_private: false, name: name.into(), value }
    }
}

impl Value {
    /// Decodes a value from `tokens`, applying `sanitize` to every string and scalar. Returns `None` if `tokens` is
    /// malformed or nested deeper than `MAX_DEPTH`.
    pub fn from_tokens(tokens: Vec<Token>, sanitize: &dyn Fn(&str) -> String) -> Option<Self> {
        TokenDecoder { tokens: tokens.into_iter(), sanitize }.decode_value(0)
    }

    /// Parses `text` as a JSON object or array, preserving the source text of each number.
    pub fn from_json(text: &str) -> Option<Self> {
        fn convert_node(node: yaml::Node) -> Value {
            let convert_field = |(key, value): (yaml::Node, _)| {
                Field::new_public(key.as_text().unwrap_or_default(), convert_node(value))
            };
            match node.value {
                yaml::Value::Scalar { text, plain: true } => Value::Scalar(text),
                yaml::Value::Scalar { text, .. } => Value::String(text),
                yaml::Value::List(items) => Value::List(items.into_iter().map(convert_node).collect()),
                yaml::Value::Map(pairs) => Value::Object(pairs.into_iter().map(convert_field).collect()),
            }
        }
        let is_json =
            text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        is_json.then(|| yaml::parse(text).ok().map(convert_node))?
    }

    /// Returns the class name of each instance in this value, in depth-first order.
    pub fn list_classes(&self) -> Vec<&str> {
        let (mut classes, mut pending) = (Vec::new(), vec![self]);
        while let Some(value) = pending.pop() {
            match value {
                Self::Scalar(_) | Self::String(_) | Self::Opaque(_) => {}
                Self::List(items) | Self::Tuple(items) | Self::Set(items) => pending.extend(items),
                Self::Map(entries) => pending.extend(entries.iter().flat_map(|(key, value)| [key, value])),
                Self::Object(fields) => pending.extend(fields.iter().map(|field| &field.value)),
                Self::Instance(content, class) => {
                    classes.push(class.as_str());
                    pending.push(content);
                }
            }
        }
        classes
    }

    /// Returns the content of this value, and its class if it is an instance.
    fn split_class(&self) -> (&Self, Option<&str>) {
        if let Self::Instance(content, class) = self { (content, Some(class)) } else { (self, None) }
    }
}

/// Returns `true` if `name` can be displayed without quotes.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_#$()".contains(c))
}

/// Returns up to `MAX_EXCERPT_CHARACTERS` of `text` from character index `start`, with an ellipsis where truncated.
pub fn create_excerpt(text: &str, start: usize) -> String {
    let mut rest = text.chars().skip(start);
    let shown: String = rest.by_ref().take(MAX_EXCERPT_CHARACTERS).collect();
    format!("{}{shown}{}", if start > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" })
}

fn join_items(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, value, .. } = self;
        if is_plain_name(name) { write!(f, "{name}: {value}") } else { write!(f, "{name:?}: {value}") }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Scalar(text) | Self::Opaque(text) => f.write_str(text),
            Self::String(text) => write!(f, "{text:?}"),
            Self::List(items) => write!(f, "[{}]", join_items(items)),
            Self::Tuple(items) => write!(f, "({})", join_items(items)),
            Self::Set(items) => write!(f, "set({})", join_items(items)),
            Self::Map(entries) => {
                write!(f, "map({})", join_items(entries.iter().map(|(key, value)| format!("{key}: {value}"))))
            }
            Self::Object(fields) => write!(f, "{{{}}}", join_items(fields)),
            Self::Instance(content, class) => write!(f, "{class} {content}"),
        }
    }
}
