//! Applies an example's `select` and `scrub` to its output, and sorts sets and keys.

use super::{Field, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputFilter {
    /// The dotted paths to keep. Empty means the whole output.
    pub select: Vec<String>,
    /// The names of the fields to drop at any depth, except where `select` names them.
    pub scrub: Vec<String>,
}

/// One traversal of a value.
struct FilterPass<'a> {
    scrub: &'a [String],
    has_scrubbed: bool,
    /// Whether the result contains a scalar, or a collection that was empty before scrubbing.
    has_content: bool,
}

impl OutputFilter {
    /// Returns the selected parts of `value`, scrubbed unless that leaves nothing to compare. The error describes an
    /// uncomparable value.
    pub fn apply(&self, value: &Value) -> Result<Value, String> {
        let paths: Vec<_> = self.select.iter().map(String::as_str).collect();
        let mut pass = FilterPass::new(&self.scrub);
        let filtered = pass.select_paths(value, &paths)?;
        if pass.has_scrubbed && !pass.has_content {
            FilterPass::new(&[]).select_paths(value, &paths)
        } else {
            Ok(filtered)
        }
    }

    /// Like [`Self::apply`], for the `fields` of an exception. `select` does not apply, because it describes the
    /// result, and the exception's type is compared even if all fields are scrubbed.
    pub fn apply_to_exception(&self, fields: &Value) -> Result<Value, String> {
        FilterPass::new(&self.scrub).scrub_value(fields)
    }
}

impl<'a> FilterPass<'a> {
    fn new(scrub: &'a [String]) -> Self {
        Self { scrub, has_scrubbed: false, has_content: false }
    }

    /// Keeps only the `paths` of `value`. A path continues into every item of a collection. Only the selected values
    /// count, so each object or map along a path becomes a plain object.
    fn select_paths(&mut self, value: &Value, paths: &[&str]) -> Result<Value, String> {
        if paths.is_empty() || paths.contains(&"") {
            return self.scrub_value(value);
        }
        let mut select_items =
            |items: &[Value]| items.iter().map(|item| self.select_paths(item, paths)).collect::<Result<Vec<_>, _>>();
        match value.split_class().0 {
            Value::List(items) | Value::Tuple(items) => select_items(items).map(Value::List),
            Value::Set(items) => select_items(items).map(sort_items).map(Value::Set),
            content @ (Value::Object(_) | Value::Map(_)) => {
                let mut fields = Vec::new();
                for (name, member) in content.list_named_members() {
                    let suffixes: Vec<_> = paths.iter().filter_map(|path| strip_segment(path, name)).collect();
                    if !suffixes.is_empty() {
                        let selected = self.select_paths(member, &suffixes).map_err(add_field_context(name))?;
                        fields.push(Field::new_public(name, selected));
                    }
                }
                Ok(Value::Object(sort_items(fields)))
            }
            scalar => self.scrub_value(scalar),
        }
    }

    fn scrub_value(&mut self, value: &Value) -> Result<Value, String> {
        self.has_content |= value.is_leaf();
        Ok(match value {
            Value::Scalar(_) | Value::String(_) => value.clone(),
            Value::Opaque(description) => return Err(description.clone()),
            Value::List(items) => Value::List(self.scrub_items(items)?),
            Value::Tuple(items) => Value::Tuple(self.scrub_items(items)?),
            Value::Set(items) => Value::Set(sort_items(self.scrub_items(items)?)),
            Value::Map(entries) => {
                let mut retained = Vec::new();
                for (key, value) in entries {
                    if !matches!(key, Value::String(name) if self.should_scrub(name)) {
                        // A key is a name, not content.
                        let key = FilterPass::new(self.scrub).scrub_value(key)?;
                        let value = self.scrub_value(value).map_err(|it| format!("{it}, in the field {key}"))?;
                        retained.push((key, value));
                    }
                }
                Value::Map(sort_items(retained))
            }
            Value::Object(fields) => {
                let mut retained = Vec::new();
                for Field { is_private, name, value } in fields {
                    if !self.should_scrub(name) {
                        let value = self.scrub_value(value).map_err(add_field_context(name))?;
                        retained.push(Field { is_private: *is_private, name: name.clone(), value });
                    }
                }
                Value::Object(sort_items(retained))
            }
            Value::Instance(content, class) => Value::Instance(Box::new(self.scrub_value(content)?), class.clone()),
        })
    }

    fn scrub_items(&mut self, items: &[Value]) -> Result<Vec<Value>, String> {
        items.iter().map(|item| self.scrub_value(item)).collect()
    }

    fn should_scrub(&mut self, name: &str) -> bool {
        let is_listed = self.scrub.iter().any(|listed| listed == name);
        self.has_scrubbed |= is_listed;
        is_listed
    }
}

impl Value {
    /// Returns `true` if the dotted `path` exists in this value, or leads into an empty collection.
    pub fn contains_path(&self, path: &str) -> bool {
        match self.split_class().0 {
            _ if path.is_empty() => true,
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => {
                items.is_empty() || items.iter().any(|item| item.contains_path(path))
            }
            content => content
                .list_named_members()
                .into_iter()
                .any(|(name, member)| strip_segment(path, name).is_some_and(|suffix| member.contains_path(suffix))),
        }
    }

    /// Returns the fields of an object, or the entries of a map that have scalar keys.
    fn list_named_members(&self) -> Vec<(&str, &Self)> {
        match self {
            Self::Object(fields) => fields.iter().map(|field| (field.name.as_str(), &field.value)).collect(),
            Self::Map(entries) => entries
                .iter()
                .filter_map(|(key, value)| match key {
                    Self::String(name) | Self::Scalar(name) => Some((name.as_str(), value)),
                    _ => None,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    fn is_leaf(&self) -> bool {
        match self {
            Self::Scalar(_) | Self::String(_) | Self::Opaque(_) => true,
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            Self::Object(fields) => fields.is_empty(),
            Self::Instance(..) => false,
        }
    }
}

/// Returns the rest of `path` if its first segment is `name`, which may itself contain dots.
fn strip_segment<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let suffix = path.strip_prefix(name)?;
    if suffix.is_empty() { Some(suffix) } else { suffix.strip_prefix('.') }
}

fn add_field_context(name: &str) -> impl FnOnce(String) -> String {
    move |description| format!("{description}, in the field {name:?}")
}

fn sort_items<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
