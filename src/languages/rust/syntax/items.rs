//! Splits a file or a body into items by its tokens, so that only the items that a test uses are parsed.

use std::sync::{Arc, OnceLock};

use super::snippet::Snippet;
use super::tokens::{Context, find_terminator, is_name, parse_path, skip_angle_brackets, split_list, to_name};
use crate::syntax::tokens::{Token, TokenKind, find_closing_bracket, get_token_text};
use crate::syntax::{Name, Span};

/// The maximum nesting depth of `use` trees and of `cfg_attr` attributes.
const MAX_NESTING: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemKind {
    Function,
    Constant,
    Static,
    Struct,
    Enum,
    TypeAlias,
    Trait,
    Impl,
    Module,
    /// One name of a `use` or `extern crate` declaration. A glob has the name `*`.
    Import,
    MacroDefinition,
    MacroInvocation,
    Unknown,
}

#[derive(Clone)]
pub struct Attribute {
    pub path: Vec<Name>,
    /// The text between the brackets that follow `path`, or after `=`.
    pub arguments: Option<Snippet>,
    /// The predicates of the enclosing `cfg_attr` attributes.
    pub conditions: Vec<Snippet>,
    /// The whole attribute, with `#[` and `]`.
    pub code: Snippet,
}

#[derive(Clone)]
pub struct Item {
    pub kind: ItemKind,
    /// For an `impl` block, the last segment of its type.
    pub name: Name,
    /// The path of an import, of an invoked macro, or of the trait of an `impl` block.
    pub path: Vec<Name>,
    pub attributes: Vec<Attribute>,
    pub is_public: bool,
    /// The text after the attributes and the visibility.
    pub code: Snippet,
    /// The text between the brackets that end the item, or after `=`.
    pub body: Option<Snippet>,
    /// The span of the outermost macro invocation that generated the item.
    pub invocation: Option<Span>,
    members: OnceLock<Arc<ItemList>>,
}

#[derive(Default)]
pub struct ItemList {
    pub items: Vec<Arc<Item>>,
    pub inner_attributes: Vec<Attribute>,
}

impl Attribute {
    pub fn is(&self, name: &str) -> bool {
        self.path.len() == 1 && self.path[0] == name
    }

    pub fn get_last_segment(&self) -> &str {
        self.path.last().map_or("", Name::as_str)
    }

    pub fn split_arguments(&self) -> Vec<Snippet> {
        self.arguments.as_ref().map(|it| it.split(Context::Expression)).unwrap_or_default()
    }
}

impl Item {
    /// Returns the items in the body of a module, a trait or an `impl` block.
    pub fn get_members(&self) -> &Arc<ItemList> {
        self.members.get_or_init(|| Arc::new(self.body.as_ref().map(parse_items).unwrap_or_default()))
    }

    pub fn find_attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.get_last_segment() == name)
    }

    /// Returns the named fields of a struct, or the variants of an enum.
    pub fn list_fields(&self) -> Vec<(Name, Snippet)> {
        let Some(body) = &self.body else { return Vec::new() };
        let tokens = body.tokenize();
        let context = if self.kind == ItemKind::Enum { Context::Expression } else { Context::Declaration };
        let fields = split_list(&tokens, context).into_iter().filter_map(|field| {
            let field = &field[skip_visibility(field, parse_attributes(body, field, 0, &mut Vec::new()))..];
            Some((to_name(field.first()?.text), body.select(field)))
        });
        fields.collect()
    }
}

pub fn parse_items(code: &Snippet) -> ItemList {
    let (tokens, mut list, mut index) = (code.tokenize(), ItemList::default(), 0);
    while index < tokens.len() {
        if get_token_text(&tokens, index) == "#" && get_token_text(&tokens, index + 1) == "!" {
            index = parse_attribute(code, &tokens[index..], 2, &mut list.inner_attributes)
                .map_or(index + 1, |it| index + it);
            continue;
        }
        let mut attributes = Vec::new();
        let visibility_index = parse_attributes(code, &tokens, index, &mut attributes);
        let start = skip_visibility(&tokens, visibility_index);
        let (mut item, length) = parse_item(code, &tokens[start..]);
        (item.attributes, item.is_public, index) = (attributes, start > visibility_index, start + length.max(1));
        match item.kind {
            ItemKind::Import if item.path.is_empty() => {
                let tree = tokens.get(start + 1..index - 1).unwrap_or_default();
                flatten_use_tree(tree, &item, &mut list.items, 0);
            }
            _ if length > 1 => list.items.push(Arc::new(item)),
            _ => {}
        }
    }
    list
}

/// Appends the outer attributes that start at `index` to `attributes`, and returns the index after them.
pub fn parse_attributes(code: &Snippet, tokens: &[Token], mut index: usize, attributes: &mut Vec<Attribute>) -> usize {
    while get_token_text(tokens, index) == "#"
        && let Some(length) = parse_attribute(code, &tokens[index..], 1, attributes)
    {
        index += length;
    }
    index
}

/// Parses the attribute that starts `tokens` and has its `[` at index `open`. Returns the number of its tokens.
fn parse_attribute(code: &Snippet, tokens: &[Token], open: usize, attributes: &mut Vec<Attribute>) -> Option<usize> {
    tokens.get(open).filter(|token| token.text == "[")?;
    let close = find_closing_bracket(tokens, open)?;
    let mut pending = vec![(&tokens[open + 1..close], Vec::new())];
    while let Some((content, mut conditions)) = pending.pop() {
        let (path, length) = parse_path(content);
        let arguments = match &content[length..] {
            [equals, value @ ..] if equals.text == "=" => Some(value),
            [_, inner @ .., _] => Some(inner),
            _ => None,
        };
        let is_conditional = path == ["cfg_attr"] && conditions.len() < MAX_NESTING;
        match &arguments.filter(|_| is_conditional).map(|it| split_list(it, Context::Expression)).unwrap_or_default()[..]
        {
            [condition, inner @ ..] => {
                conditions.push(code.select(condition));
                pending.extend(inner.iter().rev().map(|it| (*it, conditions.clone())));
            }
            [] => {
                let arguments = arguments.map(|it| code.select(it));
                attributes.push(Attribute { path, arguments, conditions, code: code.select(&tokens[..=close]) });
            }
        }
    }
    Some(close + 1)
}

fn skip_visibility(tokens: &[Token], index: usize) -> usize {
    match (get_token_text(tokens, index), get_token_text(tokens, index + 1)) {
        ("pub", "(") => find_closing_bracket(tokens, index + 1).map_or(tokens.len(), |close| close + 1),
        ("pub", _) => index + 1,
        _ => index,
    }
}

/// Parses the item that starts `tokens`, and returns it with the number of its tokens.
fn parse_item(code: &Snippet, tokens: &[Token]) -> (Item, usize) {
    let text = |index| get_token_text(tokens, index);
    let is_qualifier = |index: usize| match text(index) {
        "const" => matches!(text(index + 1), "fn" | "unsafe" | "async" | "extern"),
        "async" | "unsafe" | "default" | "extern" | "safe" | "auto" => text(index + 1) != "!",
        _ => tokens[index].kind == TokenKind::String,
    };
    let keyword = (0..tokens.len()).find(|index| !is_qualifier(*index)).unwrap_or(0);
    let (mut path, path_length) = parse_path(tokens);
    let mut name_index = keyword + 1;
    let kind = match text(keyword) {
        "macro_rules" if text(1) == "!" => ItemKind::MacroDefinition,
        _ if path_length > 0 && text(path_length) == "!" => ItemKind::MacroInvocation,
        "fn" => ItemKind::Function,
        "const" => ItemKind::Constant,
        "static" => ItemKind::Static,
        "struct" | "union" => ItemKind::Struct,
        "enum" => ItemKind::Enum,
        "type" => ItemKind::TypeAlias,
        "trait" => ItemKind::Trait,
        "impl" => ItemKind::Impl,
        "mod" => ItemKind::Module,
        "use" | "crate" => ItemKind::Import,
        _ => ItemKind::Unknown,
    };
    let has_value = matches!(kind, ItemKind::Constant | ItemKind::Static | ItemKind::TypeAlias | ItemKind::Import);
    let header_end = match kind {
        ItemKind::MacroInvocation => path_length + 1,
        ItemKind::MacroDefinition => 3,
        _ => find_terminator(tokens, if has_value { &["=", ";"] } else { &["{", ";"] }, Context::Declaration),
    }
    .min(tokens.len());
    let last = match text(header_end) {
        "=" => header_end + find_terminator(&tokens[header_end..], &[";"], Context::Expression),
        _ => find_closing_bracket(tokens, header_end).unwrap_or(tokens.len()),
    };
    let body = tokens.get(header_end + 1..last).map(|body| code.select(body));
    match kind {
        ItemKind::MacroInvocation => {}
        ItemKind::Impl => (path, name_index) = parse_impl_header(&tokens[..header_end], keyword + 1),
        ItemKind::Import if text(keyword) == "crate" => {
            path = vec![if text(name_index) == "self" { "crate".into() } else { to_name(text(name_index)) }];
            name_index = header_end.saturating_sub(1);
        }
        _ => {
            path.clear();
            name_index += usize::from(matches!(text(name_index), "!" | "mut" | "ref"));
        }
    }
    let (name, length) = (to_name(text(name_index)), tokens.len().min(last + 1));
    let (attributes, is_public, invocation, members) = Default::default();
    (
        Item {
            kind,
            name,
            path,
            attributes,
            is_public,
            code: code.select(&tokens[..length]),
            body,
            invocation,
            members,
        },
        length,
    )
}

/// Returns the path of the trait in `header`, if there is one, and the index of the last segment of the type.
fn parse_impl_header(header: &[Token], mut start: usize) -> (Vec<Name>, usize) {
    if get_token_text(header, start) == "<" {
        start = skip_angle_brackets(header, start);
    }
    let rest = header.get(start..).unwrap_or_default();
    let separator = find_terminator(rest, &["for", "where"], Context::Declaration);
    let (trait_path, type_start) = match get_token_text(rest, separator) {
        "for" => (parse_path(rest).0, separator + 1),
        _ => (Vec::new(), 0),
    };
    let name_start =
        (type_start..rest.len()).find(|index| is_name(&rest[*index]) && !matches!(rest[*index].text, "mut" | "dyn"));
    (trait_path, name_start.map_or(start, |index| start + index + parse_path(&rest[index..]).1 - 1))
}

/// Appends one item to `items` for each name that `tree` imports. The path of `prefix` precedes theirs.
fn flatten_use_tree(tree: &[Token], prefix: &Item, items: &mut Vec<Arc<Item>>, depth: usize) {
    let (segments, length) = parse_path(tree);
    let mut item = prefix.clone();
    item.path.extend(segments);
    if item.path.len() > 1 {
        item.path.pop_if(|last| last == "self");
    }
    item.name = match &tree[length + usize::from(get_token_text(tree, length) == "::")..] {
        [open, inner @ .., _] if open.text == "{" && depth < MAX_NESTING => {
            let subtrees = split_list(inner, Context::Declaration);
            return subtrees.into_iter().for_each(|subtree| flatten_use_tree(subtree, &item, items, depth + 1));
        }
        [.., alias] => to_name(alias.text),
        [] => item.path.last().cloned().unwrap_or_default(),
    };
    items.push(Arc::new(item));
}
