//! Reads an XML configuration file as a tree of elements.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{ConfigData, ConfigValue, create_string_value};
use crate::syntax::Source;

/// The key of the text of an element that also has attributes or children.
pub const TEXT_KEY: &str = "#text";
const MAX_DEPTH: usize = 64;

pub struct Element {
    pub name: String,
    /// The trimmed text outside its children, located at the whole element.
    pub text: ConfigValue,
    pub children: Vec<Element>,
    attributes: Vec<(String, ConfigValue)>,
}

impl Element {
    fn from_tag(source: &Arc<Source>, tag: &BytesStart, range: Range<usize>) -> Option<Self> {
        let (text, mut attributes) = (create_string_value(source, range, ""), Vec::new());
        for attribute in tag.attributes() {
            let attribute = attribute.ok()?;
            let name = attribute.key.as_ref();
            let value = text.narrow_to_text(name).with_data(ConfigData::String(attribute.value.into()));
            attributes.push((name.to_owned(), value));
        }
        Some(Self { name: tag.name().as_ref().to_owned(), text, children: Vec::new(), attributes })
    }

    /// Returns the root element of `source`, or `None` if it is malformed or nested deeper than `MAX_DEPTH`.
    pub fn parse(source: &Arc<Source>) -> Option<Self> {
        let (mut reader, mut open_elements) = (Reader::from_str(&source.text), Vec::<(Self, String)>::new());
        while open_elements.len() < MAX_DEPTH {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event().ok()?;
            let end = reader.buffer_position() as usize;
            let element = match event {
                Event::Start(tag) => {
                    open_elements.push((Self::from_tag(source, &tag, start..end)?, String::new()));
                    continue;
                }
                Event::Empty(tag) => Self::from_tag(source, &tag, start..end)?,
                Event::End(_) => {
                    let (element, text) = open_elements.pop()?;
                    let range = element.text.span.start as usize..end;
                    Self { text: create_string_value(source, range, text.trim().replace("&amp;", "&")), ..element }
                }
                Event::Text(_) | Event::CData(_) | Event::GeneralRef(_)
                    if let Some((_, text)) = open_elements.last_mut() =>
                {
                    text.push_str(source.text.get(start..end)?);
                    continue;
                }
                Event::Eof => return None,
                _ => continue,
            };
            let Some((parent, _)) = open_elements.last_mut() else { return Some(element) };
            parent.children.push(element);
        }
        None
    }

    /// Returns a table of the attributes and the children, or the text if there are none. Children of the same name
    /// form a list.
    pub fn into_value(self) -> ConfigValue {
        let mut entries = IndexMap::<_, Vec<_>>::new();
        let children = self.children.into_iter().map(|child| (child.name.clone(), child.into_value()));
        for (key, value) in self.attributes.into_iter().chain(children) {
            entries.entry(key).or_default().push(value);
        }
        if entries.is_empty() {
            return self.text;
        }
        if self.text.as_str() != Some("") {
            entries.insert(TEXT_KEY.to_owned(), vec![self.text.clone()]);
        }
        let merge_values = |values: Vec<ConfigValue>| match &values[..] {
            [value] => value.clone(),
            _ => values.last().unwrap_or(&self.text).with_data(ConfigData::List(values.clone())),
        };
        self.text.with_data(ConfigData::Table(entries.into_iter().map(|(key, it)| (key, merge_values(it))).collect()))
    }
}
