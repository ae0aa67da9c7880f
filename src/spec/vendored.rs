//! Vendored copies of another repository's clauses, with a checksum header that detects manual edits.
//!
//! The checksum covers IDs and tokens, so reformatting does not invalidate it. It is unkeyed, so it detects
//! only accidental edits.

use std::collections::BTreeSet;

use super::block::BlockKind;
use super::{Clause, markdown, rule_text, tokenizer};

const HEADER_PREFIX: &str = "<!-- specgate-sync\n";

/// The header comment of a vendored spec.
#[derive(Clone, Debug, Default)]
pub struct SyncHeader {
    /// The name of the upstream repository, and the commit that was copied.
    pub from: String,
    pub commit: String,
    /// The IDs of clauses deleted upstream. Any other clause removed from the copy is unchanged but no longer
    /// cited.
    pub removed: BTreeSet<String>,
}

impl SyncHeader {
    /// Returns `true` if `source` contains a sync header, whether or not its checksum is valid.
    pub fn is_present_in(source: &str) -> bool {
        source.contains(HEADER_PREFIX)
    }

    /// Parses the header of `source`. Returns `None` if it is absent or its checksum does not match.
    pub(super) fn parse_verified(source: &str) -> Option<Self> {
        let (comment, _) = source.split_once(HEADER_PREFIX)?.1.split_once("-->")?;
        let field = |name| comment.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap_or_default().trim();
        let removed = field("removed:").split_whitespace().map(String::from).collect();
        let sync_header = Self { from: field("from:").to_owned(), commit: field("commit:").to_owned(), removed };
        (sync_header.compute_checksum(source) == field("seal:")).then_some(sync_header)
    }

    /// Renders a vendored spec that contains `clauses`.
    pub fn render_vendored_spec<'a>(&self, clauses: impl IntoIterator<Item = &'a Clause>) -> String {
        let section = |clause: &Clause| {
            // Use a level 1 heading, so that no heading within the text ends the clause.
            let heading = clause.title.as_ref().map(|title| format!("# {title}"));
            let blocks = [format!("<!-- spec:{} -->", clause.id), heading.unwrap_or_default(), clause.text.clone()];
            blocks.iter().filter(|block| !block.is_empty()).map(|block| format!("\n{block}\n")).collect::<String>()
        };
        let body: String = clauses.into_iter().map(section).collect();
        let (Self { from, commit, .. }, checksum) = (self, self.compute_checksum(&body));
        let removed =
            if self.removed.is_empty() { String::new() } else { format!("removed: {}\n", self.format_removed_ids()) };
        let advice = "Written by `specgate sync`. To change a clause, change it there and sync again.";
        format!("{HEADER_PREFIX}from: {from}\ncommit: {commit}\n{removed}seal: {checksum}\n{advice}\n-->\n{body}")
    }

    fn format_removed_ids(&self) -> String {
        self.removed.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// Hashes the header and the tokens of each clause in `source`, even those that state no rule. The checksum is
    /// stored, so it must not depend on what counts as an edit of a clause.
    fn compute_checksum(&self, source: &str) -> String {
        let mut hash_input = format!("{}\n{}\n{}\n", self.from, self.commit, self.format_removed_ids());
        let blocks = markdown::parse_blocks(source);
        for section in blocks.chunk_by(|_, next| !matches!(next.kind, BlockKind::Marker(_))) {
            let BlockKind::Marker(id) = &section[0].kind else { continue };
            let (mut title, mut body) = (None, String::new());
            for block in section {
                match &block.kind {
                    BlockKind::Heading { text, .. } => {
                        let tokens =
                            if title.is_none() && body.is_empty() { title.insert(String::new()) } else { &mut body };
                        tokenizer::append_tokens(tokens, rule_text::strip_section_number(text));
                    }
                    BlockKind::Misplaced(_, text) => tokenizer::append_tokens(&mut body, text),
                    _ => tokenizer::append_tokens(&mut body, block.as_text().unwrap_or_default()),
                }
            }
            hash_input.extend([id, "\n", &title.filter(|_| body.is_empty()).unwrap_or(body), "\n"]);
        }
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(hash_input.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Document;

    #[test]
    fn checksum_ignores_formatting_and_detects_edits() {
        let upstream = Document::parse("b.md", "<!-- spec:b/1 -->\n### Fees\nA fee is *5*.\n\n#### Annual\nNone.\n");
        let sync_header = SyncHeader { from: "acme/b".into(), commit: "c0".into(), removed: ["b/2".to_owned()].into() };
        let vendored = sync_header.render_vendored_spec(&upstream.clauses);
        assert_eq!(Document::parse("c.md", &vendored).clauses[0].tokens, upstream.clauses[0].tokens);
        for (old, new, expected_valid) in [("is *5*", "is\n_5_", true), ("*5*", "6", false), ("b/2", "b/3", false)] {
            assert_eq!(
                Document::parse("c.md", &vendored.replace(old, new)).sync_header.is_some(),
                expected_valid,
                "{new}"
            );
        }
    }
}
