//! Finds the tags of a file in any language, and binds each to the code that it covers.

mod binding;
pub mod notation;
mod test_files;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use self::binding::{BoundTag, BoundTags, Row, TagPosition};
use self::notation::Notation;
pub use self::test_files::{get_test_root, is_in_test_directory};
use super::Project;
use crate::syntax::outline::{Content, Outline, SyntaxTable, TokenSyntax};
use crate::syntax::{Name, Source};

/// What is needed to find the tags of one revision.
#[derive(Default)]
pub struct TagOptions {
    pub syntax_table: SyntaxTable,
    /// The known clause IDs. An ambiguous notation, such as `Spec: a/1`, is a tag only if it names one of them.
    pub clauses: BTreeSet<String>,
    pub citation_syntaxes: Vec<Arc<dyn CitationSyntax>>,
}

impl TagOptions {
    /// Returns `true` if the `text` of the test code at `path` has the notation of a tag or of a citation.
    pub fn may_contain_tag(&self, path: &str, text: &str) -> bool {
        !scan_candidates(text, &self.clauses).is_empty()
            || self.citation_syntaxes.iter().any(|syntax| !syntax.find_citations(path, text).is_empty())
    }
}

impl Project {
    pub fn load_tagged_file(&self, path: &str) -> Option<Arc<TaggedFile>> {
        self.tagged_files.get_or_compute(path, || Some(Arc::new(TaggedFile::new(self, self.load_source(path)?))))
    }
}

/// A notation in which a spec format's own IDs are cited, such as `FR-001`.
pub trait CitationSyntax: Send + Sync {
    /// Returns the citations in the `text` of the file at `path`, in any order. Only those in a comment, a
    /// docstring or a title count. It is called for every test file that a change affects, so it should return early if
    /// there is none.
    fn find_citations(&self, path: &str, text: &str) -> Vec<FormatCitation>;
}

/// A citation in a [`CitationSyntax`].
#[derive(Clone, Debug)]
pub struct FormatCitation {
    /// The byte range of the citation.
    pub range: Range<usize>,
    /// The ID of the cited clause, or the ID as written if `is_resolved` is `false`.
    pub clause: Name,
    /// `false` if the citation is ambiguous or names no clause. It then covers nothing.
    pub is_resolved: bool,
}

/// Text in the notation of a tag. Its position, such as a comment or a title, decides whether it is a tag.
#[derive(Clone, Debug)]
pub struct TagCandidate {
    pub clause: Name,
    /// The byte range of the whole tag, which may list other clauses too.
    pub range: Range<usize>,
    /// `None` for a [`FormatCitation`].
    notation: Option<Notation>,
    /// Whether the tag directly follows a line start, a comment or docstring delimiter, or another such tag. This is
    /// decided from the text alone, so the tag may still be outside a comment. Always `true` for a [`FormatCitation`].
    starts_comment: bool,
}

/// A source file with its tags. The file is tokenized only when they must be bound.
#[derive(Debug)]
pub struct TaggedFile {
    pub source: Arc<Source>,
    pub syntax: &'static TokenSyntax,
    pub candidates: Vec<TagCandidate>,
    /// Citations in a spec format's notation that are ambiguous or name no clause.
    pub unresolved_citations: Vec<TagCandidate>,
    has_comment_candidates: bool,
    outline: OnceLock<Outline>,
    bound_tags: OnceLock<BoundTags>,
}

impl TaggedFile {
    fn new(project: &Project, source: Arc<Source>) -> Self {
        let TagOptions { syntax_table, clauses, citation_syntaxes } = &project.tag_options;
        let (path, text) = (&source.path, &source.text);
        let syntax = match syntax_table.find(path) {
            Some(syntax) => syntax,
            None if text.contains('\0') => &TokenSyntax::PLAIN_TEXT,
            None => syntax_table.default,
        };
        let (mut candidates, mut unresolved_citations) = (Vec::new(), Vec::new());
        if syntax.content != Content::Text {
            candidates = scan_candidates(text, clauses);
            // Production code also mentions IDs such as `FR-001`, so citations count only in test code.
            let citation_syntaxes =
                citation_syntaxes.iter().filter(|_| project.is_test_side(path) || project.has_only_test_code(path));
            for FormatCitation { range, clause, is_resolved } in
                citation_syntaxes.flat_map(|it| it.find_citations(path, text))
            {
                let list = if is_resolved { &mut candidates } else { &mut unresolved_citations };
                list.push(TagCandidate { clause, range, notation: None, starts_comment: true });
            }
        }
        let has_comment_candidates =
            candidates.iter().chain(&unresolved_citations).any(|candidate| candidate.starts_comment);
        let (outline, bound_tags) = Default::default();
        Self { source, syntax, candidates, unresolved_citations, has_comment_candidates, outline, bound_tags }
    }

    /// Returns `true` if a comment or a docstring may contain a tag.
    pub fn may_have_comment_tags(&self) -> bool {
        self.has_comment_candidates
    }

    pub fn get_outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::new(self.source.clone(), self.syntax))
    }

    pub fn get_bound_tags(&self) -> &BoundTags {
        self.bound_tags.get_or_init(|| BoundTags::new(self.get_outline(), &self.candidates))
    }
}

/// Returns one candidate for each clause ID that `text` cites in specgate's own notations, inside a comment or not.
fn scan_candidates(text: &str, clauses: &BTreeSet<String>) -> Vec<TagCandidate> {
    let (mut candidates, mut previous_comment_tag_end) = (Vec::new(), None);
    for tag in notation::find_tags(text) {
        let before = &text[..tag.range.start];
        let is_unambiguous = match tag.notation {
            Notation::Bracketed | Notation::Bare => true,
            Notation::Call => before.ends_with("mark.") || before.ends_with('@'),
            Notation::Loose => false,
        };
        if !is_unambiguous && !tag.ids.iter().any(|id| clauses.contains(*id)) {
            continue;
        }
        let prefix = before.trim_end_matches([' ', '\t', ',', '@']);
        let starts_comment = tag.notation != Notation::Call
            && (prefix.is_empty()
                || prefix.ends_with(['\n', '/', '#', '*', '-', ';', '%', '!'])
                || prefix
                    .strip_suffix('\'')
                    .is_some_and(|it| before.ends_with(' ') && it.trim_end_matches([' ', '\t']).ends_with('\n'))
                || ["\"\"\"", "'''"].iter().any(|quotes| prefix.ends_with(quotes))
                || previous_comment_tag_end == Some(prefix.len()));
        previous_comment_tag_end = starts_comment.then_some(tag.range.end);
        let (range, notation) = (tag.range, Some(tag.notation));
        candidates.extend(tag.ids.into_iter().map(|id| TagCandidate {
            clause: id.into(),
            range: range.clone(),
            notation,
            starts_comment,
        }));
    }
    candidates
}
