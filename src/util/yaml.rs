//! Reads YAML 1.2 into a small tree that keeps each scalar's text, so that `4.10` is never `4.1`.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Span};

const MAX_DEPTH: usize = 128;
/// The maximum size that aliases may add to a document, counted in nodes plus bytes of text.
const ALIAS_BUDGET: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// The tag as written, such as `!decimal` or `!!str`.
    pub tag: Option<String>,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Only a `plain` (unquoted) scalar can represent null, a boolean or a number.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    /// Key-value pairs in source order.
    Map(Vec<(Node, Node)>),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub offset: usize,
}

impl Node {
    pub fn is_null(&self) -> bool {
        self.tag.is_none()
            && matches!(&self.value, Value::Scalar { text, plain: true }
                if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Returns the text of a non-null scalar.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// Returns the value for `key` if this node is a map.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(pairs) = &self.value else { return None };
        pairs.iter().find(|(name, _)| name.as_text() == Some(key)).map(|(_, value)| value)
    }
}

/// Parses one document, with its aliases expanded. An empty one is null.
pub fn parse(source: &str) -> Result<Node, Error> {
    parse_with_alias_budget(source, ALIAS_BUDGET)
}

/// Like [`parse`], but limits alias expansion to `alias_budget`.
pub fn parse_with_alias_budget(source: &str, alias_budget: usize) -> Result<Node, Error> {
    let mut documents = parse_documents(source, alias_budget)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => Err(create_error("a second document starts here; only one is allowed", &second.range)),
        (Some(only), None) => Ok(only),
        (None, None) => Ok(Node { value: Value::Scalar { text: String::new(), plain: true }, tag: None, range: 0..0 }),
    }
}

/// Parses every document of a stream.
pub fn parse_all(source: &str) -> Result<Vec<Node>, Error> {
    parse_documents(source, ALIAS_BUDGET)
}

fn parse_documents(source: &str, alias_budget: usize) -> Result<Vec<Node>, Error> {
    // Each anchor stores a copy of its value. Only nested anchors can copy more than the size of `source`.
    let mut builder = Builder { alias_budget, anchor_budget: alias_budget + 4 * source.len(), ..Builder::default() };
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(convert_scan_error)?;
        builder.handle_event(&event, &span)?;
    }
    Ok(builder.documents)
}

/// Formats `text` as a single-line scalar, quoted unless it round-trips without quotes.
pub fn format_scalar(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || matches!(c, '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}') => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    let escaped: String = text.chars().map(escape).collect();
    let round_trips = || parse(text).is_ok_and(|node| node.as_text() == Some(text));
    if escaped == text && text.starts_with(char::is_alphanumeric) && round_trips() {
        escaped
    } else {
        format!("\"{escaped}\"")
    }
}

/// A node with the size and depth that each alias of it adds.
#[derive(Clone)]
struct SizedNode {
    node: Node,
    size: usize,
    depth: usize,
}

/// A list or map whose end has not been parsed yet. `size` and `depth` are those of [`SizedNode`].
struct OpenCollection {
    start: usize,
    tag: Option<String>,
    anchor: Option<usize>,
    children: Vec<Node>,
    size: usize,
    depth: usize,
}

#[derive(Default)]
struct Builder {
    open_collections: Vec<OpenCollection>,
    anchors: FxHashMap<usize, SizedNode>,
    alias_budget: usize,
    anchor_budget: usize,
    documents: Vec<Node>,
}

impl Builder {
    fn handle_event(&mut self, event: &Event, span: &Span) -> Result<(), Error> {
        let range = span.byte_range().unwrap_or_default();
        let (tag, anchor) = (event.tag().map(|tag| tag.original()), event.anchor_id());
        match event {
            Event::Scalar { value, style, .. } => {
                let scalar =
                    Value::Scalar { text: value.to_string(), plain: matches!(style, ScalarStyle::Plain { .. }) };
                self.add_node(
                    SizedNode { node: Node { value: scalar, tag, range }, size: 1 + value.len(), depth: 0 },
                    anchor,
                );
            }
            Event::Alias { anchor_id, .. } => {
                let target =
                    self.anchors.get(anchor_id).ok_or_else(|| create_error("this alias contains itself", &range))?;
                self.alias_budget = consume_budget(self.alias_budget, target.size, &range)?;
                self.check_depth(target.depth, &range)?;
                self.add_node(target.clone(), None);
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                self.check_depth(1, &range)?;
                let start = range.start;
                self.open_collections.push(OpenCollection {
                    start,
                    tag,
                    anchor,
                    children: Vec::new(),
                    size: 1,
                    depth: 1,
                });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                if let Some(OpenCollection { start, tag, anchor, children, size, depth }) = self.open_collections.pop()
                {
                    self.anchor_budget = consume_budget(self.anchor_budget, anchor.map_or(0, |_| size), &range)?;
                    let is_list = matches!(event, Event::SequenceEnd { .. });
                    let value = if is_list { Value::List(children) } else { Value::Map(collect_pairs(children)?) };
                    self.add_node(
                        SizedNode { node: Node { value, tag, range: start..range.end }, size, depth },
                        anchor,
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_depth(&self, added: usize, range: &Range<usize>) -> Result<(), Error> {
        if self.open_collections.len() + added > MAX_DEPTH {
            return Err(create_error(format!("values are nested more than {MAX_DEPTH} deep"), range));
        }
        Ok(())
    }

    fn add_node(&mut self, child: SizedNode, anchor: Option<usize>) {
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, child.clone());
        }
        match self.open_collections.last_mut() {
            Some(parent) => {
                parent.size += child.size;
                parent.depth = parent.depth.max(child.depth + 1);
                parent.children.push(child.node);
            }
            None => self.documents.push(child.node),
        }
    }
}

fn consume_budget(budget: usize, size: usize, range: &Range<usize>) -> Result<usize, Error> {
    budget
        .checked_sub(size)
        .ok_or_else(|| create_error("anchors and aliases expand to far more than the text holds", range))
}

fn collect_pairs(children: Vec<Node>) -> Result<Vec<(Node, Node)>, Error> {
    let mut seen = FxHashSet::default();
    for key in children.iter().step_by(2) {
        if let Some(name) = key.as_text()
            && !seen.insert(name)
        {
            return Err(create_error(format!("the key `{name}` is given twice"), &key.range));
        }
    }
    let mut children = children.into_iter();
    Ok(std::iter::from_fn(|| children.next().zip(children.next())).collect())
}

fn create_error(message: impl Into<String>, range: &Range<usize>) -> Error {
    Error { message: message.into(), offset: range.start }
}

fn convert_scan_error(error: ScanError) -> Error {
    Error { message: error.info(), offset: error.marker().byte_offset().unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_keep_their_text_tag_and_range() {
        let source = "é: 4.10\npaid: !decimal 19.90\nnone:\nquoted: 'null'\n";
        let node = parse(source).unwrap();
        assert_eq!(&source[node.get("é").unwrap().range.clone()], "4.10");
        assert_eq!(node.get("paid").unwrap().tag.as_deref(), Some("!decimal"));
        assert!(node.get("none").unwrap().is_null());
        assert_eq!(node.get("quoted").unwrap().as_text(), Some("null"));
    }

    #[test]
    fn arbitrary_text_never_panics_and_round_trips_as_a_scalar() {
        let parts: Vec<_> = "a|é|4.10|: |:|- |? | |  |\t|\n|\r|[|]|{|}|,|&a |*a|!t |!!str |'|\"|\\|#|>|---|...|%|null|\0|\u{85}|\u{2028}|\u{FEFF}".split('|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in crate::util::fuzz::generate_seeds(5000) {
            let text: String = (0..random.usize(..12)).map(|_| parts[random.usize(..parts.len())]).collect();
            let end = parse(&text).map_or_else(|error| error.offset, |node| node.range.end);
            assert!(text.is_char_boundary(end), "{text:?}");
            assert_eq!(
                parse(&format!("k: {}", format_scalar(&text))).unwrap().get("k").unwrap().as_text(),
                Some(&*text)
            );
        }
    }

    #[test]
    fn aliases_are_expanded() {
        let node = parse("a: &x {k: v}\nb: *x\n").unwrap();
        assert_eq!(node.get("b").unwrap().get("k").unwrap().as_text(), Some("v"));
    }

    #[test]
    fn ambiguous_or_excessively_expanding_input_is_rejected() {
        let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        for (source, expected_message) in [
            ("a: 1\na: 2\n".to_owned(), "given twice"),
            ("a: 1\n---\nb: 2\n".to_owned(), "second document"),
            ("&a [*a]".to_owned(), "contains itself"),
            (format!("{}{}", "[".repeat(200), "]".repeat(200)), "nested"),
            (format!("{}{}{}", "&a [".repeat(100), "x".repeat(50_000), "]".repeat(100)), "aliases expand"),
            (format!("a0: &a0 x\n{doubling}"), "aliases expand"),
        ] {
            let message = parse(&source).unwrap_err().message;
            assert!(message.contains(expected_message), "{message}");
        }
    }
}
