//! The blocks into which a Markdown document is flattened.

use std::ops::Range;

use super::fences::FenceKind;

pub(super) struct Block {
    pub kind: BlockKind,
    /// The byte range in the source. That of `Open` spans the whole container.
    pub range: Range<usize>,
    /// The index of the `Open` block of the innermost enclosing container.
    pub parent: Option<usize>,
}

pub(super) enum BlockKind {
    /// A `<!-- spec:ID -->` comment, with its clause ID.
    Marker(String),
    Heading {
        level: u8,
        text: String,
    },
    /// The first word of a paragraph, list item or table row, if it can be an ID such as `FR-001`.
    Label(String),
    /// A paragraph, or the text of a list item or table cell.
    Prose(String),
    Code(String),
    /// HTML that renders no text, such as a comment.
    Hidden,
    /// A waiver or an example, with the text between its fences.
    Fenced(FenceKind, String),
    /// A waiver or an example with the wrong fence or indentation.
    Misplaced(FenceKind, String),
    /// The start of a container. `close_index` is the index of its `Close` block.
    Open {
        container: Container,
        close_index: usize,
    },
    Close,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    OrderedList,
    UnorderedList,
    Item,
    Table,
    Row,
}

impl Block {
    pub fn as_heading(&self) -> Option<(u8, &str)> {
        if let BlockKind::Heading { level, text } = &self.kind { Some((*level, text)) } else { None }
    }

    pub fn as_label(&self) -> Option<&str> {
        if let BlockKind::Label(label) = &self.kind { Some(label) } else { None }
    }

    pub fn as_container(&self) -> Option<Container> {
        if let BlockKind::Open { container, .. } = self.kind { Some(container) } else { None }
    }

    /// Returns the rendered text of a heading, label, paragraph or code block.
    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            BlockKind::Heading { text, .. } | BlockKind::Label(text) => Some(text),
            BlockKind::Prose(text) | BlockKind::Code(text) => Some(text),
            _ => None,
        }
    }

    /// Returns `true` if the block opens a list item or a table row.
    pub fn is_item(&self) -> bool {
        matches!(self.as_container(), Some(Container::Item | Container::Row))
    }
}
