//! Flattens Markdown into a sequence of blocks.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::block::{Block, BlockKind, Container};
use super::fences::{self, FenceKind};
use super::rule_text;

/// HTML that only styles its content. Any other tag may be a placeholder, such as `<amount>`, and is text.
const INLINE_TAGS: &str = "a abbr b code em font i img kbd mark small span strong u";
/// HTML that separates words, and so counts as a space.
const BREAKING_TAGS: &str = "blockquote br center details div hr li ol p pre summary table tbody td th thead tr ul";

/// Returns the blocks of `source` in order. A marker within a line precedes the text of that line.
pub(super) fn parse_blocks(source: &str) -> Vec<Block> {
    let mut reader = Reader { source, ..Reader::default() };
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        reader.handle_event(event, range);
    }
    reader.flush_prose();
    reader.blocks
}

/// Replaces each `{/* MDX comment */}` with an HTML comment of the same length.
pub(super) fn mask_mdx_comments(source: &str) -> Cow<'_, str> {
    let mut masked = Cow::Borrowed(source);
    let mut starts = source.match_indices("{/*").map(|(start, _)| start).peekable();
    while let Some(start) = starts.next() {
        let inside = &source[start + "{/*".len()..starts.peek().copied().unwrap_or(source.len())];
        let Some((comment, _)) = inside.split_once("*/}") else { continue };
        if !comment.is_empty() && !comment.contains("<!--") && !source[..start].ends_with('`') {
            let filler: String = comment.bytes().skip(1).map(|byte| if byte == b'\n' { '\n' } else { 'x' }).collect();
            let replacement = format!("<!--{filler}-->");
            masked.to_mut().replace_range(start..start + replacement.len(), &replacement);
        }
    }
    masked
}

#[derive(Default)]
struct Reader<'a> {
    source: &'a str,
    blocks: Vec<Block>,
    /// The text and byte range of the current block.
    text: String,
    range: Option<Range<usize>>,
    /// The info string of the current code block, if it is fenced.
    fence_info: Option<String>,
    parent: Option<usize>,
    /// Whether the innermost container is an item or a row that has no text yet.
    expects_label: bool,
    /// The end offset of the last table cell.
    cell_end: usize,
}

impl Reader<'_> {
    fn handle_event(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Text(text) => self.push_text(&text, range),
            // The quotes distinguish an emoji that is a value from a decorative one.
            Event::Code(text) if text.starts_with(rule_text::is_emoji) => self.push_text(&format!("\"{text}\""), range),
            Event::Code(text) => self.push_text(&text, range),
            Event::SoftBreak | Event::HardBreak if self.is_between_labelled_lines(range.end) => self.flush_prose(),
            Event::SoftBreak | Event::HardBreak => self.push_text(" ", range),
            Event::InlineHtml(_) => self.handle_html(range),
            Event::Start(Tag::HtmlBlock) => {
                self.flush_prose();
                self.handle_html(range);
            }
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. })
            | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image)
            | Event::Html(_) => {}
            Event::Start(Tag::CodeBlock(kind)) => {
                self.flush_prose();
                self.fence_info = if let CodeBlockKind::Fenced(info) = kind { Some(info.into_string()) } else { None };
            }
            Event::End(TagEnd::CodeBlock) => self.finish_code_block(range),
            Event::End(TagEnd::Heading(level)) => {
                let text = self.take_text();
                self.push_block(BlockKind::Heading { level: level as u8, text }, range);
            }
            Event::End(TagEnd::TableCell) => {
                self.cell_end = range.end;
                // Emit a placeholder for an empty cell, so that moving a value to another column is a change.
                if self.text.is_empty() {
                    self.push_text("|", range);
                }
                self.flush_prose();
            }
            Event::Start(Tag::List(Some(_))) => self.open_container(Container::OrderedList, range),
            Event::Start(Tag::List(None)) => self.open_container(Container::UnorderedList, range),
            Event::Start(Tag::Item) => self.open_container(Container::Item, range),
            Event::Start(Tag::Table(_)) => self.open_container(Container::Table, range),
            Event::Start(Tag::TableHead | Tag::TableRow) => self.open_container(Container::Row, range),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                // The parser drops whatever follows the last column.
                let excess = self.source.get(self.cell_end..range.end).unwrap_or_default();
                if let (Some(start), Some(end)) = (excess.find("<!--"), excess.rfind("-->")) {
                    self.handle_comment(self.cell_end + start..self.cell_end + start.max(end + "-->".len()));
                }
                self.close_container(range.end);
            }
            Event::End(TagEnd::List(_) | TagEnd::Item | TagEnd::Table) => self.close_container(range.end),
            _ => self.flush_prose(),
        }
    }

    fn push_text(&mut self, text: &str, range: Range<usize>) {
        self.text.push_str(text);
        self.range.get_or_insert(range.clone()).end = range.end;
    }

    /// Returns `true` if the current paragraph starts with a label, and so does the line at `offset`, as in
    /// `1.2 WHEN` or `**FR-002**`.
    fn is_between_labelled_lines(&self, offset: usize) -> bool {
        let line = self.source[offset..].split('\n').next().unwrap_or_default();
        let starts_item = match line.strip_prefix("**") {
            Some(emphasized) => rule_text::measure_label(emphasized.split("**").next().unwrap_or_default()).is_some(),
            None => {
                rule_text::measure_label(line).and_then(|length| line.get(length..length + 3)).is_some_and(|next| {
                    line.starts_with(|c: char| c.is_ascii_digit())
                        && next.trim_start().bytes().all(|it| it.is_ascii_uppercase())
                })
            }
        };
        self.parent.is_none() && starts_item && rule_text::measure_label(&self.text).is_some()
    }

    fn take_text(&mut self) -> String {
        self.range = None;
        self.expects_label = false;
        std::mem::take(&mut self.text)
    }

    fn push_block(&mut self, kind: BlockKind, range: Range<usize>) {
        self.blocks.push(Block { kind, range, parent: self.parent });
    }

    fn open_container(&mut self, container: Container, range: Range<usize>) {
        self.flush_prose();
        self.push_block(BlockKind::Open { container, close_index: 0 }, range);
        self.parent = Some(self.blocks.len() - 1);
        self.expects_label = matches!(container, Container::Item | Container::Row);
    }

    fn close_container(&mut self, end: usize) {
        self.flush_prose();
        let index = self.blocks.len();
        if let Some(Block { kind: BlockKind::Open { close_index, .. }, parent, .. }) =
            self.parent.map(|parent| &mut self.blocks[parent])
        {
            (*close_index, self.parent) = (index, *parent);
        }
        self.expects_label = false;
        self.push_block(BlockKind::Close, end..end);
    }

    fn flush_prose(&mut self) {
        let Some(range) = self.range.clone() else { return };
        let (expects_label, mut text) = (self.expects_label || self.parent.is_none(), self.take_text());
        let source = self.source.get(range.clone()).unwrap_or_default();
        let misplaced = fences::find_misplaced_suffix(source);
        if let Some((offset, _)) = misplaced {
            text = render_inline_text(&source[..offset]);
        }
        if let Some(length) = rule_text::measure_label(&text).filter(|_| expects_label) {
            self.push_block(BlockKind::Label(text.drain(..length).collect()), range.clone());
        }
        self.push_block(BlockKind::Prose(text), range.clone());
        if let Some((offset, kind)) = misplaced {
            self.push_block(BlockKind::Misplaced(kind, source[offset..].to_owned()), range.start + offset..range.end);
        }
    }

    fn finish_code_block(&mut self, range: Range<usize>) {
        let (text, info) = (self.take_text(), self.fence_info.take());
        let kind = if let Some(kind) = info.as_deref().and_then(FenceKind::from_info) {
            BlockKind::Fenced(kind, text)
        } else {
            // A fence that is quoted inside another fence is text.
            match FenceKind::from_content(if info.is_some() { &text } else { fences::strip_fence(&text) }) {
                Some(kind) => BlockKind::Misplaced(kind, text),
                None => BlockKind::Code(text),
            }
        };
        self.push_block(kind, range);
    }

    fn handle_html(&mut self, range: Range<usize>) {
        // A line that starts with a comment is one HTML block, in which the parser leaves Markdown unparsed.
        let has_markdown = self.source[range.clone()].trim_start().starts_with("<!--");
        let mut offset = range.start;
        while offset < range.end {
            let rest = &self.source[offset..range.end];
            let length = if let Some(comment) = rest.strip_prefix("<!--") {
                let length = comment.find("-->").map_or(rest.len(), |end| end + "<!---->".len());
                self.handle_comment(offset..offset + length);
                length
            } else if let Some((length, text)) = parse_styling_tag(rest) {
                self.push_text(text, offset..offset + length);
                length
            } else {
                let length = rest.match_indices('<').map(|(next, _)| next).find(|&next| next > 0).unwrap_or(rest.len());
                let text = &rest[..length];
                if has_markdown && !text.trim().is_empty() {
                    self.push_text(&format!(" {} ", render_inline_text(text.trim())), offset..offset + length);
                } else if self.range.is_some() || !text.trim().is_empty() {
                    self.push_text(text, offset..offset + length);
                }
                length
            };
            offset += length;
        }
    }

    fn handle_comment(&mut self, range: Range<usize>) {
        let marker = parse_marker(&self.source[range.clone()]).map(|id| BlockKind::Marker(id.to_owned()));
        if is_on_own_line(self.source, &range) {
            self.flush_prose();
            self.push_block(marker.unwrap_or(BlockKind::Hidden), range);
        } else if let Some(marker) = marker.filter(|_| self.parent.is_some()) {
            self.push_block(marker, range);
        }
    }
}

/// Returns `true` if only white space shares the first and last lines of `range` in `source`.
pub(super) fn is_on_own_line(source: &str, range: &Range<usize>) -> bool {
    let is_padding = |c: char| c != '\n' && c.is_whitespace();
    let before = source[..range.start].trim_end_matches(is_padding);
    let after = source[range.end..].trim_start_matches(is_padding);
    (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'))
}

/// Returns the text that the inline `markdown` renders as.
fn render_inline_text(markdown: &str) -> String {
    // The prefix prevents a leading `1.` or `>` from starting a block.
    let (paragraph, mut rendered) = (format!(". {markdown}"), String::new());
    for event in Parser::new(&paragraph) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => rendered.push_str(&text),
            Event::SoftBreak | Event::HardBreak => rendered.push(' '),
            _ => {}
        }
    }
    rendered.get(". ".len()..).unwrap_or_default().to_owned()
}

fn parse_marker(comment: &str) -> Option<&str> {
    let (keyword, id) = comment.strip_prefix("<!--")?.strip_suffix("-->")?.split_once(':')?;
    let id = id.trim();
    (keyword.trim().eq_ignore_ascii_case("spec") && !id.is_empty() && !id.contains(char::is_whitespace)).then_some(id)
}

/// Returns the length of the styling tag at the start of `html`, and the text that replaces it.
fn parse_styling_tag(html: &str) -> Option<(usize, &'static str)> {
    let inside = html.strip_prefix('<')?;
    let end = inside.find(['<', '>']).filter(|&end| inside[end..].starts_with('>'))?;
    let name = inside[..end].trim_start_matches('/').split([' ', '\n', '/']).next()?;
    let contains_tag = |tags: &str| tags.split(' ').any(|tag| tag.eq_ignore_ascii_case(name));
    let text = if contains_tag(INLINE_TAGS) { "" } else { contains_tag(BREAKING_TAGS).then_some(" ")? };
    Some((end + "<>".len(), text))
}
