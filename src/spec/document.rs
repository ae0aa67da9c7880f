//! Parses one spec file into clauses, waivers and examples.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::block::{Block, BlockKind};
use super::extents::{self, Extent};
use super::formats::{Delta, FormatInfo};
use super::outline::{self, Outline};
use super::{FenceKind, SyncHeader, Waiver, markdown, rule_text, tokenizer};
use crate::finding::Location;
use crate::git::ObjectId;
use crate::util::text::LineIndex;
use crate::util::yaml;

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub path: String,
    pub clauses: Vec<Clause>,
    pub waivers: Vec<Waiver>,
    pub examples: Vec<FencedBlock>,
    /// The waivers and examples with the wrong fence or indentation, which have no effect.
    pub misplaced_blocks: Vec<(FenceKind, FencedBlock)>,
    /// Set if this is an unmodified vendored copy of another repository's clauses.
    pub sync_header: Option<SyncHeader>,
    /// Whether this is a format's spec or sidecar file, in which markers have no effect.
    pub is_from_format: bool,
    /// Set if this is a delta: a spec under OpenSpec's `changes/` that is not archived yet.
    pub(super) delta: Option<Delta>,
    pub(super) blob_id: Option<ObjectId>,
    /// The tokens of the whole file, including text outside clauses.
    pub(super) tokens: String,
    /// The sorted offsets in `tokens` at which a block starts or ends.
    pub(super) block_offsets: Vec<usize>,
    /// The outline hash of each section, whether or not it has a marker.
    pub(super) section_hashes: Vec<u128>,
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub id: String,
    /// The location of the clause's marker, or of its heading or item if a format defines it.
    pub location: Location,
    /// The last non-blank line, including waivers and examples. For an item or row, that of its whole list or table.
    pub last_line: u32,
    pub title: Option<String>,
    /// The Markdown source, excluding the heading, comments, waivers and examples.
    pub text: String,
    /// The normalized tokens by which two versions are compared.
    pub tokens: String,
    /// A hash of `tokens` that ignores the order of paragraphs and unnumbered items.
    pub(super) outline_hash: u128,
    /// The range of the clause in the document's `tokens`, including the heading.
    pub(super) span: Range<usize>,
    /// Set if a format defines the clause, and not a marker.
    pub format: Option<Arc<FormatInfo>>,
    /// Other names by which a format's citation may refer to the clause.
    pub(super) anchors: Vec<String>,
    /// The versions of the clause in other open deltas.
    pub(super) other_restatements: Vec<Clause>,
    /// The version in the main spec, if this one is from a delta.
    pub(super) superseded: Option<Box<Clause>>,
}

/// The content of a fenced block.
#[derive(Clone, Debug)]
pub struct FencedBlock {
    /// The ID of the enclosing clause, or else the value of an example's `clause` key.
    pub clause: Option<String>,
    /// The location of the opening fence.
    pub location: Location,
    pub text: String,
}

struct Builder<'a> {
    path: &'a str,
    source: &'a str,
    blocks: &'a [Block],
    lines: LineIndex,
    tokens: String,
    /// The offset in `tokens` of each block, followed by the length of `tokens`.
    token_offsets: Vec<usize>,
    /// The byte ranges of the outermost lists and tables.
    container_ranges: Vec<Range<usize>>,
}

impl Document {
    pub fn parse(path: &str, source: &str) -> Self {
        Self::parse_with(path, source, |blocks| {
            extents::find_marked_extents(source, blocks, extents::list_markers(blocks))
        })
    }

    /// Parses an older `source`, assuming a marker above the heading of each of `current_clauses` that it lacks.
    pub(super) fn parse_with_backfilled_markers(current_clauses: &[Clause], path: &str, source: &str) -> Self {
        Self::parse_with(path, source, |blocks| {
            let mut markers = extents::list_markers(blocks);
            let marked: FxHashSet<_> = markers.iter().map(|(_, id)| id.clone()).collect();
            let unmarked = current_clauses.iter().rev().filter(|clause| !marked.contains(&clause.id));
            let mut by_title: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (title, id) in unmarked.filter_map(|clause| Some((clause.title.as_deref()?, &clause.id))) {
                by_title.entry(tokenize_title(title)).or_default().push(id);
            }
            for (index, block) in blocks.iter().enumerate() {
                if let Some((_, title)) = block.as_heading()
                    && !matches!(blocks[..index].last(), Some(Block { kind: BlockKind::Marker(_), .. }))
                    && let Some(id) = by_title.get_mut(&tokenize_title(title)).and_then(Vec::pop)
                {
                    markers.push((index, id.clone()));
                }
            }
            markers.sort();
            extents::find_marked_extents(source, blocks, markers)
        })
    }

    /// Parses `source`, whose clauses are the sorted extents that `find_extents` returns.
    pub(super) fn parse_with(path: &str, source: &str, find_extents: impl FnOnce(&[Block]) -> Vec<Extent>) -> Self {
        let blocks = markdown::parse_blocks(&markdown::mask_mdx_comments(source));
        let extents = find_extents(&blocks);
        let builder = Builder::new(path, source, &blocks);
        let mut document = Self {
            path: path.to_owned(),
            clauses: extents.iter().map(|extent| builder.build_clause(extent)).collect(),
            sync_header: SyncHeader::parse_verified(source),
            section_hashes: builder.compute_outline(0..blocks.len()).section_hashes,
            ..Self::default()
        };
        builder.collect_fenced_blocks(&extents, &mut document);
        (document.tokens, document.block_offsets) = (builder.tokens, builder.token_offsets);
        document.block_offsets.dedup();
        document
    }

    pub(super) fn without_fenced_blocks(&self) -> Self {
        Self { waivers: Vec::new(), examples: Vec::new(), misplaced_blocks: Vec::new(), ..self.clone() }
    }

    pub(super) fn with_blob_id(self, id: ObjectId) -> Self {
        Self { blob_id: Some(id), ..self }
    }
}

impl Clause {
    /// Returns the file that must contain the clause's waivers, unless the clause is vendored.
    pub fn get_waiver_path(&self) -> &str {
        self.format.as_ref().map_or(&self.location.path, |format| &format.sidecar_path)
    }

    /// Yields this clause and its other restatements.
    pub(super) fn iter_versions(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.other_restatements)
    }

    /// Returns the text of the clause, or its heading if the text is empty.
    pub fn get_display_text(&self) -> &str {
        self.title.as_deref().filter(|_| self.text.is_empty()).unwrap_or(&self.text)
    }
}

impl<'a> Builder<'a> {
    fn new(path: &'a str, source: &'a str, blocks: &'a [Block]) -> Self {
        let (mut tokens, mut token_offsets) = (String::new(), vec![0]);
        for index in 0..blocks.len() {
            rule_text::append_rule_tokens(&mut tokens, blocks, index);
            token_offsets.push(tokens.len());
        }
        let containers = blocks.iter().filter(|block| block.parent.is_none() && block.as_container().is_some());
        let container_ranges = containers.map(|block| block.range.clone()).collect();
        Self { path, source, blocks, lines: LineIndex::new(source), tokens, token_offsets, container_ranges }
    }

    fn get_tokens(&self, blocks: Range<usize>) -> &str {
        &self.tokens[self.token_offsets[blocks.start]..self.token_offsets[blocks.end]]
    }

    fn compute_outline(&self, blocks: Range<usize>) -> Outline {
        outline::compute_outline(blocks.map(|index| (&self.blocks[index], self.get_tokens(index..index + 1))))
    }

    fn build_clause(&self, extent: &Extent) -> Clause {
        let body = extent.title_index.map_or(extent.blocks.start, |title| title + 1)..extent.blocks.end;
        let compared = if self.get_tokens(body.clone()).is_empty() { extent.blocks.clone() } else { body };
        let end = match self.blocks[extent.blocks.clone()].last() {
            Some(Block { kind: BlockKind::Close, range, .. }) => range.end,
            _ => self.blocks.get(extent.blocks.end).map_or(self.source.len(), |next| next.range.start),
        };
        let container = self.container_ranges.get(self.container_ranges.partition_point(|range| range.end < end));
        let outer_end = container.filter(|range| range.start < end).map_or(end, |range| range.end);
        Clause {
            id: extent.id.clone(),
            location: self.get_location(extent.offset),
            last_line: self.lines.get_line_number(self.source[..outer_end].trim_end().len()),
            title: extent.title_index.and_then(|title| Some(self.blocks[title].as_heading()?.1.to_owned())),
            text: self.extract_text(extent, end),
            tokens: self.get_tokens(compared.clone()).to_owned(),
            outline_hash: self.compute_outline(compared).hash,
            span: self.token_offsets[extent.blocks.start]..self.token_offsets[extent.blocks.end],
            format: None,
            anchors: Vec::new(),
            other_restatements: Vec::new(),
            superseded: None,
        }
    }

    /// Returns the source of `extent` up to offset `end`, without its heading, comments, waivers and examples.
    fn extract_text(&self, extent: &Extent, end: usize) -> String {
        let mut offset = self.blocks[extent.blocks.start].range.start;
        let mut paragraphs = vec![String::new()];
        for index in extent.blocks.clone() {
            let Block { kind, range, .. } = &self.blocks[index];
            let is_inline = match kind {
                BlockKind::Marker(_) => !markdown::is_on_own_line(self.source, range),
                BlockKind::Hidden | BlockKind::Fenced(..) | BlockKind::Misplaced(..) => false,
                BlockKind::Heading { .. } if extent.title_index == Some(index) => false,
                _ => continue,
            };
            let kept = self.source.get(offset..range.start).unwrap_or_default();
            if let Some(last) = paragraphs.last_mut() {
                last.push_str(if is_inline { kept.trim_end_matches(' ') } else { kept });
            }
            if !is_inline {
                paragraphs.push(String::new());
            }
            offset = range.end;
        }
        if let Some(last) = paragraphs.last_mut() {
            last.push_str(self.source.get(offset..end).unwrap_or_default());
        }
        let paragraphs = paragraphs.iter().map(|paragraph| paragraph.trim_matches('\n').trim_end());
        paragraphs.filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    /// Adds the waivers and examples to `document`. One that directly follows an item belongs to the item's clause.
    fn collect_fenced_blocks(&self, extents: &[Extent], document: &mut Document) {
        for (index, Block { kind, range, .. }) in self.blocks.iter().enumerate() {
            let (BlockKind::Fenced(fence_kind, text) | BlockKind::Misplaced(fence_kind, text)) = kind else { continue };
            let preceding = extents[..extents.partition_point(|extent| extent.blocks.start <= index)].last();
            let extent = preceding.filter(|extent| self.get_tokens(extent.blocks.end.min(index)..index).is_empty());
            let find_named_clause = || {
                let node = (*fence_kind == FenceKind::Example).then(|| yaml::parse(text).ok())??;
                Some(node.get("clause")?.as_text()?.to_owned())
            };
            let clause = extent.map(|extent| extent.id.clone()).or_else(find_named_clause);
            let block = FencedBlock { clause, location: self.get_location(range.start), text: text.clone() };
            match (kind, fence_kind) {
                (BlockKind::Misplaced(..), _) => document.misplaced_blocks.push((*fence_kind, block)),
                (_, FenceKind::Waiver) => document.waivers.push(Waiver::parse(&block)),
                (_, FenceKind::Example) => document.examples.push(block),
            }
        }
    }

    fn get_location(&self, offset: usize) -> Location {
        Location { path: self.path.to_owned(), line: self.lines.get_line_number(offset) }
    }
}

fn tokenize_title(heading: &str) -> String {
    tokenizer::tokenize(rule_text::strip_section_number(heading))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPEC: &str = "# Billing\n\n<!-- spec:b/1 -->\n## 1.1 Fees\nA <b>fee</b> is <amount>.\n<!-- why -->\n\n\
        ~~~spec-example\ncall: a.b\n~~~\n\n### Annual\nNone.\n\n## Other\nText.\n\n<!--SPEC: b/2-->\n## 1.2 Paid monthly\n";

    #[test]
    fn a_clause_runs_to_the_next_heading_of_its_level() {
        let document = Document::parse("b.md", SPEC);
        let [fees, monthly] = &document.clauses[..] else { panic!("{document:?}") };
        assert_eq!((fees.location.line, fees.last_line), (3, 13));
        assert_eq!(fees.text, "A <b>fee</b> is <amount>.\n\n### Annual\nNone.");
        assert_eq!(fees.tokens, "fee is < amount > annual none ");
        assert_eq!((monthly.id.as_str(), monthly.tokens.as_str()), ("b/2", "paid monthly "));
        assert_eq!((document.examples[0].clause.as_deref(), document.examples[0].location.line), (Some("b/1"), 8));
    }

    #[test]
    fn arbitrary_markdown_parses_without_a_panic() {
        let parts = [
            "<!-- spec:a/1 -->",
            "<!--",
            "-->",
            "\n",
            "\n\n",
            "# ",
            "> ",
            "- ",
            "    ",
            "\t",
            "é",
            "語",
            "<b>",
            "<div>",
            "|",
            "|-|",
            "~~~spec-waiver",
            "~~~",
            "`",
            "*",
            "===",
            "[a](b)",
            "clause: a",
            "<",
            "1. ",
            "FR-1: ",
            "{/*",
            "*/}",
            "Note:",
            "✅",
            "\u{FFFD}",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in crate::util::fuzz::generate_seeds(5000) {
            let source: String = (0..random.usize(..30)).map(|_| parts[random.usize(..parts.len())]).collect();
            let document = Document::parse("a.md", &source);
            for clause in &document.clauses {
                assert!(document.tokens[clause.span.clone()].ends_with(&clause.tokens), "{source:?}");
            }
        }
    }
}
