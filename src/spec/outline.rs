//! Hashes the structure of a clause, ignoring the order of paragraphs, sections, unnumbered items and table rows.
//!
//! Numbered items and the cells of a row keep their order. Text stays bound to its heading, its parent item, and a
//! preceding paragraph that ends in a colon.

use xxhash_rust::xxh3::xxh3_128;

use super::block::{Block, BlockKind, Container};

pub(super) struct Outline {
    pub hash: u128,
    /// The hash of each section's content, excluding its heading.
    pub section_hashes: Vec<u128>,
}

/// A container or section whose end has not been reached.
#[derive(Default)]
struct Node {
    container: Option<Container>,
    /// The level and hash of a section's heading.
    heading: Option<(u8, u128)>,
    children: Vec<u128>,
    /// Whether the last child is a label or ends in a colon, in which case it is hashed together with the next one.
    has_introduction: bool,
}

#[derive(Default)]
struct Builder {
    current: Node,
    ancestors: Vec<Node>,
    section_hashes: Vec<u128>,
}

/// Computes the outline of `blocks`, each of which is paired with its tokens.
pub(super) fn compute_outline<'a>(blocks: impl Iterator<Item = (&'a Block, &'a str)>) -> Outline {
    let mut builder = Builder::default();
    for (block, tokens) in blocks {
        match block.kind {
            BlockKind::Open { container, .. } => {
                builder.open_node(Node { container: Some(container), ..Node::default() })
            }
            BlockKind::Close => {
                builder.close_sections(0);
                builder.close_node();
            }
            _ if tokens.is_empty() => {}
            BlockKind::Heading { level, .. } => {
                builder.close_sections(level);
                builder.open_node(Node { heading: Some((level, xxh3_128(tokens.as_bytes()))), ..Node::default() });
            }
            _ => {
                builder.current.add_child(xxh3_128(tokens.as_bytes()));
                builder.current.has_introduction =
                    block.as_label().is_some() || block.as_text().is_some_and(|it| it.trim_end().ends_with(':'));
            }
        }
    }
    while !builder.ancestors.is_empty() {
        builder.close_node();
    }
    Outline { hash: builder.current.compute_hash().unwrap_or_default(), section_hashes: builder.section_hashes }
}

impl Builder {
    fn open_node(&mut self, node: Node) {
        self.ancestors.push(std::mem::replace(&mut self.current, node));
    }

    fn close_sections(&mut self, min_level: u8) {
        while self.current.heading.is_some_and(|(level, _)| level >= min_level) {
            self.close_node();
        }
    }

    fn close_node(&mut self) {
        let Some(parent) = self.ancestors.pop() else { return };
        let node = std::mem::replace(&mut self.current, parent);
        match (node.heading, node.compute_hash()) {
            (Some((_, heading)), content) => {
                self.section_hashes.extend(content);
                self.current.add_child(combine_hashes(&[heading, content.unwrap_or_default()]));
            }
            (None, Some(content)) => self.current.add_child(content),
            (None, None) => {}
        }
    }
}

impl Node {
    fn add_child(&mut self, hash: u128) {
        let has_introduction = std::mem::take(&mut self.has_introduction);
        match self.children.last_mut().filter(|_| has_introduction) {
            Some(introduction) => *introduction = combine_hashes(&[*introduction, hash]),
            None => self.children.push(hash),
        }
    }

    fn compute_hash(mut self) -> Option<u128> {
        if !matches!(self.container, Some(Container::OrderedList | Container::Row)) {
            self.children.sort_unstable();
        }
        if self.children.len() > 1 { Some(combine_hashes(&self.children)) } else { self.children.pop() }
    }
}

fn combine_hashes(hashes: &[u128]) -> u128 {
    xxh3_128(&hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use crate::spec::Document;

    #[test]
    fn order_matters_only_where_it_can_state_a_rule() {
        for (template, is_order_significant) in [
            ("X\n\nY", false),
            ("Rules:\n- X\n- Y", false),
            ("1. Step\n   - X\n   - Y", false),
            ("## X\nText.\n## Y\nText.", false),
            ("| H |\n|-|\n| X |\n| Y |", false),
            ("1. X\n2. Y", true),
            ("| H | I |\n|-|-|\n| X | Y |", true),
            ("- Annual\n  - X\n- Monthly\n  - Y", true),
            ("## Annual\nX\n## Monthly\nY", true),
            ("Allowed:\n- X\n\nDenied:\n- Y", true),
        ] {
            let compute_hash = |x, y| {
                let text = template.replace('X', x).replace('Y', y);
                Document::parse("a.md", &format!("<!-- spec:a/1 -->\n# Title\n{text}")).clauses[0].outline_hash
            };
            assert_eq!(compute_hash("one", "two") != compute_hash("two", "one"), is_order_significant, "{template}");
        }
    }
}
