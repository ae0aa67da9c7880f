//! Typed access to KDL nodes, with errors that include the source span.

use kdl::{KdlDocument, KdlEntry, KdlNode};

use super::{Error, Pattern, Source, limits};
use crate::finding::Location;
use crate::util::text::{self, LineIndex};

pub(super) struct Document<'a> {
    source: &'a Source,
    lines: LineIndex,
    kdl: KdlDocument,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    document: &'a Document<'a>,
    kdl: &'a KdlNode,
}

/// The nodes of one block. Their names have been validated.
pub(super) struct Block<'a>(Vec<Node<'a>>);

impl<'a> Document<'a> {
    pub fn parse(source: &'a Source) -> Result<Self, Error> {
        limits::check_parser_limits(source)?;
        let kdl = KdlDocument::parse(&source.text).map_err(|error| {
            let first = error.diagnostics.into_iter().next();
            let (span, message) = first.map_or(((0, 0).into(), None), |first| (first.span, first.message));
            let message = format!("not valid KDL: {}", message.as_deref().unwrap_or("unexpected text"));
            source.create_error(span, message, "look for an unclosed brace or quote; comments start with `//`")
        })?;
        Ok(Self { source, lines: LineIndex::new(&source.text), kdl })
    }

    pub fn parse_root_block(&'a self, allowed_names: &[&str]) -> Result<Block<'a>, Error> {
        Block::new(self, self.kdl.nodes(), allowed_names)
    }
}

impl<'a> Block<'a> {
    fn new(document: &'a Document<'a>, nodes: &'a [KdlNode], allowed_names: &[&str]) -> Result<Self, Error> {
        let nodes: Vec<_> = nodes.iter().map(|kdl| Node { document, kdl }).collect();
        match nodes.iter().find(|node| !allowed_names.contains(&node.name())) {
            Some(node) => Err(node.create_error(
                format!("unknown node `{}`", node.name()),
                suggest_node_names(node.name(), allowed_names),
            )),
            None => Ok(Self(nodes)),
        }
    }

    pub fn find_all(&self, name: &str) -> impl Iterator<Item = Node<'a>> {
        self.0.iter().copied().filter(move |node| node.name() == name)
    }

    /// Parses the node called `name` with `convert`, if it is present. Fails if it occurs more than once.
    pub fn parse_optional<T>(
        &self,
        name: &str,
        convert: impl FnOnce(Node<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let mut nodes = self.find_all(name);
        match (nodes.next(), nodes.next()) {
            (_, Some(second)) => Err(second.create_error(format!("`{name}` is given twice"), "keep one of them")),
            (only, None) => only.map(convert).transpose(),
        }
    }

    /// Returns the string values of every node called `name`.
    pub fn collect_strings(&self, name: &str) -> Result<Vec<String>, Error> {
        self.parse_values(name, |text| Ok(text.to_owned()))
    }

    /// Returns the values of every node called `name`, each parsed with `convert`.
    pub fn parse_values<T>(&self, name: &str, convert: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, Error> {
        let mut values = Vec::new();
        for node in self.find_all(name) {
            if node.get_leaf_arguments()?.is_empty() {
                return Err(node.create_error(format!("`{name}` needs a value"), format!("write `{name} \"...\"`")));
            }
            for entry in node.get_leaf_arguments()? {
                let value = convert(node.get_entry_string(entry)?);
                values.push(value.map_err(|cause| node.create_entry_error(entry, cause, "correct this value"))?);
            }
        }
        Ok(values)
    }

    pub fn parse_patterns(&self, name: &str) -> Result<Vec<Pattern>, Error> {
        self.parse_values(name, Pattern::parse_unanchored)
    }
}

impl<'a> Node<'a> {
    pub fn name(self) -> &'a str {
        self.kdl.name().value()
    }

    pub fn get_location(self) -> Location {
        let line = self.document.lines.get_line_number(self.kdl.name().span().offset());
        Location { path: self.document.source.name.clone(), line }
    }

    /// Returns the children of a node such as `waivers { ... }`.
    pub fn parse_block(self, allowed_names: &[&str]) -> Result<Block<'a>, Error> {
        if let Some(entry) = self.kdl.entries().first() {
            let help = format!("write `{} {{ ... }}`", self.name());
            return Err(self.create_entry_error(entry, format!("`{}` takes no value", self.name()), help));
        }
        self.parse_children(allowed_names)
    }

    /// Returns the name and children of a node such as `area "billing" { ... }`.
    pub fn parse_named_block(self, allowed_names: &[&str]) -> Result<(String, Block<'a>), Error> {
        Ok((self.get_entry_string(self.get_single_argument()?)?.to_owned(), self.parse_children(allowed_names)?))
    }

    /// Returns all string values of this node. The list may be empty.
    pub fn parse_strings(self) -> Result<Vec<String>, Error> {
        self.get_leaf_arguments()?.iter().map(|entry| self.get_entry_string(entry).map(String::from)).collect()
    }

    pub fn parse_string(self) -> Result<String, Error> {
        self.get_leaf_arguments()?;
        self.get_entry_string(self.get_single_argument()?).map(String::from)
    }

    /// Returns the string value of a node such as `format "kiro" root="api"`, and its property `key` parsed with
    /// `convert`.
    pub fn parse_string_with_property<T>(
        self,
        key: &str,
        convert: impl Fn(&str) -> Result<T, String>,
    ) -> Result<(&'a str, Option<T>), Error> {
        let usage = format!("write `{} \"...\"`, optionally followed by `{key}=\"...\"`", self.name());
        let (mut value, mut property) = (None, None);
        for entry in self.kdl.entries() {
            match entry.name().map(|name| name.value()) {
                None if value.is_none() => value = Some(self.get_entry_string(entry)?),
                Some(name) if name == key && property.is_none() => {
                    let converted = convert(self.get_entry_string(entry)?);
                    property =
                        Some(converted.map_err(|cause| self.create_entry_error(entry, cause, "correct this value"))?);
                }
                _ => {
                    return Err(self.create_entry_error(entry, format!("`{}` does not take this", self.name()), usage));
                }
            }
        }
        let value = value.filter(|_| self.kdl.children().is_none());
        Ok((
            value.ok_or_else(|| self.create_error(format!("`{}` takes a name and no block", self.name()), usage))?,
            property,
        ))
    }

    /// Parses this node's single value with `convert`. `expected` describes a valid value in the error message.
    pub fn parse_value<T>(self, expected: &str, convert: impl FnOnce(&kdl::KdlValue) -> Option<T>) -> Result<T, Error> {
        self.get_leaf_arguments()?;
        let entry = self.get_single_argument()?;
        let message = format!("`{}` cannot be {}", self.name(), entry.value());
        convert(entry.value()).ok_or_else(|| self.create_entry_error(entry, message, format!("give {expected}")))
    }

    pub fn create_error(self, message: impl ToString, help: impl ToString) -> Error {
        self.document.source.create_error(self.kdl.name().span(), message, help)
    }

    fn create_entry_error(self, entry: &KdlEntry, message: impl ToString, help: impl ToString) -> Error {
        self.document.source.create_error(entry.span(), message, help)
    }

    fn parse_children(self, allowed_names: &[&str]) -> Result<Block<'a>, Error> {
        Block::new(self.document, self.kdl.children().map_or(&[], KdlDocument::nodes), allowed_names)
    }

    fn get_leaf_arguments(self) -> Result<&'a [KdlEntry], Error> {
        match self.kdl.children() {
            Some(_) => {
                Err(self.create_error(format!("`{}` takes no block", self.name()), "put its values on the same line"))
            }
            None => self.get_arguments(),
        }
    }

    fn get_arguments(self) -> Result<&'a [KdlEntry], Error> {
        match self.kdl.entries().iter().find(|entry| entry.name().is_some()) {
            Some(entry) => Err(self.create_entry_error(
                entry,
                format!("`{}` has no `key=value` settings", self.name()),
                "write `key value` as a node",
            )),
            None => Ok(self.kdl.entries()),
        }
    }

    fn get_single_argument(self) -> Result<&'a KdlEntry, Error> {
        let message = || format!("`{}` takes one value", self.name());
        match self.get_arguments()? {
            [only] => Ok(only),
            [] => Err(self.create_error(message(), "add it after the name")),
            [_, second, ..] => Err(self.create_entry_error(second, message(), "remove this, or start a new line")),
        }
    }

    fn get_entry_string(self, entry: &'a KdlEntry) -> Result<&'a str, Error> {
        let text = entry.value().as_string().filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| {
            self.create_entry_error(entry, format!("`{}` needs text here", self.name()), "write it in quotes")
        })
    }
}

fn suggest_node_names(word: &str, allowed_names: &[&str]) -> String {
    match text::find_closest_match(word, allowed_names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the nodes allowed here are `{}`", allowed_names.join("`, `")),
    }
}
