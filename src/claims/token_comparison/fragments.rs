//! Extracts the normalized tokens of the pieces of code that make up a claim.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::project::tags::notation::strip_title_tags;
use crate::project::tags::{Row, TagPosition, TaggedFile};
use crate::syntax::outline::{NormalizedToken, Outline, StatementId, TokenKind};
use crate::util::paths::get_file_name;
use crate::util::text::split_words;

/// The hash of a name or of the content of a string.
pub type NameHash = u64;

pub fn hash_name(name: &str) -> NameHash {
    xxh3_64(name.as_bytes())
}

/// A sequence of tokens of one file.
#[derive(Debug)]
pub struct Fragment {
    pub file: Arc<TaggedFile>,
    pub tokens: Vec<NormalizedToken>,
    pub hash: u128,
    references: OnceLock<Vec<NameHash>>,
}

/// Creates the fragments of one file.
pub struct FragmentExtractor {
    pub file: Arc<TaggedFile>,
    /// The indexes of the tokens that only form a tag. Fragments omit them, so adding or removing a tag is not an edit.
    tag_tokens: FxHashSet<usize>,
    /// The indexes of the string tokens that contain a tag among other text. They are hashed without the tag.
    tagged_titles: FxHashSet<usize>,
}

impl Fragment {
    pub fn new(file: &Arc<TaggedFile>, tokens: Vec<NormalizedToken>) -> Arc<Self> {
        Arc::new(Self {
            file: file.clone(),
            hash: NormalizedToken::hash_all(&tokens),
            tokens,
            references: OnceLock::new(),
        })
    }

    /// Returns the result of `iter_references` without duplicates.
    pub fn get_references(&self) -> &[NameHash] {
        self.references.get_or_init(|| {
            let mut seen = FxHashSet::default();
            self.iter_references().filter(|name| seen.insert(*name)).collect()
        })
    }

    /// Yields each name that the fragment may reference. A string may be the name of a definition or of a file, and
    /// may interpolate names.
    pub fn iter_references(&self) -> impl Iterator<Item = NameHash> {
        let outline = self.file.get_outline();
        self.tokens.iter().flat_map(move |token| {
            let (text, kind) = (outline.get_unquoted_text(token.index), outline.tokens[token.index].kind);
            let has_names = matches!(kind, TokenKind::Line | TokenKind::Annotation) || text.contains(['$', '{', '\\']);
            let inner_names = split_words(if has_names { text } else { "" });
            let name = (kind != TokenKind::Punctuation).then(|| get_file_name(text));
            name.into_iter().chain(inner_names).map(hash_name)
        })
    }
}

impl FragmentExtractor {
    pub fn new(file: Arc<TaggedFile>) -> Self {
        let outline = file.get_outline();
        let (mut tag_tokens, mut tagged_titles) = (FxHashSet::default(), FxHashSet::default());
        for tag in
            file.get_bound_tags().tags.iter().filter(|it| it.position == TagPosition::Code && !it.statements.is_empty())
        {
            let (first, last) = (outline.find_token(tag.range.start), outline.find_token(tag.range.end - 1));
            if outline.syntax.has_sections() {
                tag_tokens.extend(first - usize::from(first > 0 && outline.get_text(first - 1) == "@")..=last);
            } else if outline.is_string(first) && outline.source.text[tag.range.start..].starts_with('[') {
                tagged_titles.insert(first);
            } else {
                tag_tokens.extend(find_tag_attribute(outline, first..last + 1).unwrap_or_default());
            }
        }
        Self { file, tag_tokens, tagged_titles }
    }

    pub fn extract_tokens(&self, indexes: impl IntoIterator<Item = usize>) -> Arc<Fragment> {
        let outline = self.file.get_outline();
        let mut tokens = outline.normalize_tokens(indexes.into_iter().filter(|it| !self.tag_tokens.contains(it)));
        for token in tokens.iter_mut().filter(|token| self.tagged_titles.contains(&token.index)) {
            let (kind, title) = (outline.tokens[token.index].kind, outline.get_text(token.index));
            let layout = token.hash.wrapping_sub(outline.hash_token(kind, title));
            token.hash = outline.hash_token(kind, &strip_title_tags(title)).wrapping_add(layout);
        }
        Fragment::new(&self.file, tokens)
    }

    /// Extracts statement `id`. Omits the name of a constructor, so that renaming its class is not an edit.
    pub fn extract_statement(&self, id: StatementId) -> Arc<Fragment> {
        let outline = self.file.get_outline();
        let omitted = outline.statements[id].name.filter(|_| outline.is_constructor(id));
        self.extract_tokens(outline.statements[id].tokens.clone().filter(|index| Some(*index) != omitted))
    }

    /// Extracts statement `id` without the other rows of the table that contains `row`.
    pub fn extract_row(&self, id: StatementId, row: &Row) -> Arc<Fragment> {
        let tokens = &self.file.get_outline().statements[id].tokens;
        self.extract_tokens((tokens.start..row.table.start).chain(row.tokens.clone()).chain(row.table.end..tokens.end))
    }

    /// Extracts the tokens of the enclosing statement `id` that may affect its tests, such as attributes and base
    /// classes. Omits its children, name and title, and returns `None` if only punctuation remains.
    pub fn extract_header(&self, id: StatementId) -> Option<Arc<Fragment>> {
        let outline = self.file.get_outline();
        let (statement, neutral_words) = (&outline.statements[id], outline.syntax.vocabulary.neutral_words);
        let is_separator = |index: usize| matches!(outline.get_text(index), "." | ":" | "\\");
        let qualified_name = statement.name.map_or(0..0, |name| {
            let is_segment = |index: &usize| {
                (is_separator(*index) || is_separator(index - 1))
                    && outline.tokens[*index].start == outline.tokens[index - 1].end
            };
            name..(name + 1..statement.header.end).take_while(is_segment).last().unwrap_or(name) + 1
        });
        let is_label = |index: usize| {
            qualified_name.contains(&index)
                || statement.title == Some(index)
                || (outline.syntax.has_sections() && statement.header.contains(&index))
                || (outline.is_word(index) && neutral_words.contains(outline.get_text(index)))
        };
        let fragment = self.extract_tokens(outline.iter_own_tokens(id).filter(|index| !is_label(*index)));
        fragment.tokens.iter().any(|it| outline.tokens[it.index].kind != TokenKind::Punctuation).then_some(fragment)
    }
}

/// Returns the tokens of the attribute whose only argument is the tag at `tag_tokens`.
fn find_tag_attribute(outline: &Outline, tag_tokens: Range<usize>) -> Option<Range<usize>> {
    let statement = &outline.statements[outline.find_statement(tag_tokens.start)];
    let find_attribute_at = |start: usize| Some(start..outline.find_attribute_end(start..statement.header.start)?);
    let attributes =
        std::iter::successors(find_attribute_at(statement.tokens.start), |previous| find_attribute_at(previous.end));
    let attribute = attributes.take_while(|it| it.start <= tag_tokens.start).find(|it| it.end >= tag_tokens.end)?;
    let has_other_arguments = (attribute.start..tag_tokens.start)
        .chain(tag_tokens.end..attribute.end)
        .any(|index| matches!(outline.get_text(index), "," | "="));
    (!has_other_arguments).then_some(attribute)
}
