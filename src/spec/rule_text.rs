//! Removes the parts of a block that cannot state a rule, so that editing them is no edit of the clause.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::block::{Block, BlockKind, Container};
use super::tokenizer;
use crate::util::text;

/// The words that label an admonition, a waiver or an example.
const LABELS: &str = "abstract admonition attention caution danger example examples hint important info nb note notes \
    notice remark tip waiver waivers warning";
/// The words that start a date stamp such as "Last updated: 2026-10-10".
const STAMP_WORDS: &str = "changed date edited modified reviewed revised revision update updated verified";

/// Matches a date stamp. Group 1 or 2 is the delimiter before it, and group 3 the one after it.
static DATE_STAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let month = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?";
    let day = r"\d\d?(?:st|nd|rd|th)?";
    let time = r"(?:(?:t|,? (?:at )?)\d\d?:\d\d[\d:.+-]*(?: ?(?:z|utc|gmt|am|pm))?)?";
    let date = format!(r"(?:\d{{1,4}}[-/.]\d\d?(?:[-/.]\d{{1,4}})?|(?:{day} )?{month}(?: {day})?,? \d{{4}}){time}");
    let (verb, author) = (STAMP_WORDS.replace(' ', "|"), r"(?:,? by [@\w/-]+(?: [\w-]+)?)?");
    let labelled = format!(r"(^|\W)last[ -](?:{verb})(?: on| at)? ?: *{date}{author}");
    // Without `last` and a colon, only a whole sentence is a stamp: "Plans updated on 2026-01-01 are exempt" is a rule.
    let sentence = format!(r"(^ *|[.!|·(—] *)(?:last[ -])?(?:{verb})(?: on| at)?:? +{date}{author} *($|[.|·)])");
    Regex::new(&format!("(?i){labelled}|{sentence}")).ok()
});

/// Appends the tokens of `blocks[index]` that can state a rule to `out`.
pub(super) fn append_rule_tokens(out: &mut String, blocks: &[Block], index: usize) {
    let block = &blocks[index];
    let Some(text) = block.as_text() else { return };
    let text = decode_windows_1252(text);
    let is_cell = block.parent.is_some_and(|parent| blocks[parent].as_container() == Some(Container::Row));
    // In a table, a check mark or a word such as "Warning" is a value.
    if matches!(block.kind, BlockKind::Code(_)) || is_cell && text.split_whitespace().nth(1).is_none() {
        return tokenizer::append_tokens(out, &remove_articles(&text));
    }
    let text = remove_decorative_emoji(&text);
    let mut text = strip_checkbox(&text);
    if block.as_heading().is_some() {
        text = strip_section_number(text);
    }
    let introduces_fence =
        blocks.get(index + 1).is_some_and(|it| matches!(it.kind, BlockKind::Fenced(..) | BlockKind::Misplaced(..)));
    if introduces_fence && is_caption(text) {
        return;
    }
    // A list item such as "Warning: 80%" or "Date: 2026-03-11" is data.
    let is_data = block.parent.is_some() && !text.trim_start().starts_with(['[', ':', '!']);
    let text = if is_data && !is_note(text) { text } else { strip_label(text) };
    let is_date_field = is_data && text.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("date"));
    let text = if is_date_field { text.into() } else { remove_date_stamps(text) };
    tokenizer::append_tokens(out, &remove_articles(&text));
}

/// Returns the length of the start of `text` up to the end of its first word, if that word can be an ID.
pub(super) fn measure_label(text: &str) -> Option<usize> {
    let start = strip_checkbox(text).trim_start_matches(|c| matches!(c, ' ' | '[' | '\u{FE0F}') || is_emoji(c));
    let rest = start.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let word = start[..start.len() - rest.len()].trim_end_matches('.');
    let rest = &start[word.len()..];
    let rest = rest.strip_prefix(']').unwrap_or(rest);
    let ends_word =
        rest.trim_start_matches([':', '.', ')']).chars().next().is_none_or(|c| c.is_whitespace() || !c.is_ascii());
    (ends_word && word.contains(|c: char| c.is_ascii_digit())).then_some(text.len() - rest.len())
}

/// Returns the ID in the text of a `Label` block.
pub(super) fn get_label_id(label: &str) -> &str {
    strip_checkbox(label).trim_matches(|c: char| !c.is_ascii_alphanumeric())
}

/// Removes a leading `4.` or `4.2.1` from `heading`, so that renumbering is not a change.
pub fn strip_section_number(heading: &str) -> &str {
    let is_number = |word: &str| word.contains('.') && word.chars().all(|c| c.is_ascii_digit() || c == '.');
    heading.split_once(' ').filter(|(first, _)| is_number(first)).map_or(heading, |(_, rest)| rest)
}

pub(super) fn is_emoji(c: char) -> bool {
    let is_operator = matches!(c, '➕' | '➖' | '➗' | '✕' | '✖');
    !is_operator
        && matches!(c, '\u{1F000}'..='\u{1FAFF}' | '\u{2600}'..='\u{27BF}' | '\u{2B00}'..='\u{2BFF}' | '\u{23E9}'..='\u{23FA}'
            | '\u{E0020}'..='\u{E007F}' | '⌚' | '⌛' | 'ℹ' | '‼' | '⁉' | '▶' | '\u{20E3}')
}

fn contains_word(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|it| it.eq_ignore_ascii_case(word))
}

/// Decodes as Windows-1252 each byte that `text::decode` escaped as invalid UTF-8.
fn decode_windows_1252(text: &str) -> Cow<'_, str> {
    let Some((start, rest)) = text.split_once('\u{FFFD}') else { return text.into() };
    let mut decoded = start.to_owned();
    for part in rest.split('\u{FFFD}') {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => decoded.extend([&encoding_rs::WINDOWS_1252.decode(&[byte]).0, &part[2..]]),
            None => decoded.extend(["\u{FFFD}", part]),
        }
    }
    decoded.into()
}

/// Removes emoji and `:shortcodes:`, except those that are quoted or are the value in `Refundable: ✅`.
fn remove_decorative_emoji(text: &str) -> Cow<'_, str> {
    let is_shortcode = |word: &str| {
        let name = word.strip_prefix(':').and_then(|rest| rest.strip_suffix(':')).unwrap_or_default();
        !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    };
    if text.is_ascii() && !text.split(' ').any(is_shortcode) {
        return text.into();
    }
    let is_emoji_value = |value: &&str| value.contains(is_emoji) && !value.contains(char::is_alphanumeric);
    let value = text.rsplit_once(": ").map(|(_, value)| value).filter(is_emoji_value).unwrap_or_default();
    let words = text[..text.len() - value.len()].split(' ').filter(|word| !is_shortcode(word));
    let strip_word = |word: &str| match word.starts_with(['"', '“', '\'', '‘']) {
        true => word.to_owned(),
        false => word.replace(|c| is_emoji(c) || matches!(c, '\u{FE0F}' | '\u{200D}'), " "),
    };
    (words.map(strip_word).collect::<Vec<_>>().join(" ").trim_start().to_owned() + value).into()
}

fn strip_checkbox(text: &str) -> &str {
    let text = text.trim_start();
    ["[ ]", "[x]", "[X]", "[-]", "[~]", "[]"].iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text).trim_start()
}

/// Returns `true` for the caption of a waiver or example, such as "Example for an annual plan:".
fn is_caption(text: &str) -> bool {
    let is_block_name = |word| contains_word("example examples waiver waivers", word);
    text.trim_end().ends_with(':') && !text.contains(". ") && text::split_words(text).take(3).any(is_block_name)
}

fn is_note(text: &str) -> bool {
    text::split_words(text).next().is_some_and(|word| contains_word("note important example waiver", word))
}

/// Removes a leading `Note:`, `Example 2`, `[!NOTE]`, `:::note[Title]` or `!!! note "Title"`.
fn strip_label(text: &str) -> &str {
    let start = text.trim_start_matches(['[', '!', ':', '?', '{', ' ']);
    let has_syntax = ["[!", ":::", "!!!", "???"].iter().any(|prefix| text.starts_with(prefix));
    let start = ["For ", "for "].iter().find_map(|prefix| start.strip_prefix(prefix)).unwrap_or(start);
    let rest = start.trim_start_matches(char::is_alphabetic);
    if !contains_word(LABELS, &start[..start.len() - rest.len()]) {
        return text;
    }
    if has_syntax {
        let skip_title = |(open, close)| Some(rest.strip_prefix(open)?.split_once(close)?.1);
        return [("[", ']'), (" \"", '"')]
            .into_iter()
            .find_map(skip_title)
            .unwrap_or(rest.trim_start_matches([']', '}']));
    }
    let rest = rest.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
    if rest.trim_end_matches(['.', '!', ' ']).is_empty() { "" } else { rest.strip_prefix([':', '—']).unwrap_or(text) }
}

fn remove_date_stamps(text: &str) -> Cow<'_, str> {
    let is_stamp_word = |word: &str| word.len() >= 4 && contains_word(STAMP_WORDS, word);
    let has_year = text.as_bytes().windows(4).any(|digits| digits.iter().all(u8::is_ascii_digit));
    if !has_year || !text::split_words(text).any(is_stamp_word) {
        return text.into();
    }
    DATE_STAMP.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, "$1$2 $3"))
}

/// Removes English articles. An `a` that no word follows, as in "plans A, B and C", is a name.
fn remove_articles(text: &str) -> String {
    let (mut kept, mut words) = (String::with_capacity(text.len()), text.split_whitespace().peekable());
    while let Some(word) = words.next() {
        let name = word.trim_start_matches(['(', '"', '“', '\'', '‘']);
        let is_article = name.eq_ignore_ascii_case("a") && words.peek().is_some()
            || ["an", "the"].iter().any(|article| article.eq_ignore_ascii_case(name));
        kept.extend([if is_article { &word[..word.len() - name.len()] } else { word }, " "]);
    }
    kept
}

#[cfg(test)]
mod tests {
    use crate::spec::Document;

    fn tokenize_clause(text: &str) -> String {
        Document::parse("a.md", &format!("<!-- spec:a/1 -->\n# Title\n\n{text}\n")).clauses.remove(0).tokens
    }

    #[test]
    fn text_that_states_no_rule_is_ignored() {
        for text in [
            "The fee is a 5.",
            "- [x] Fee is 5 🎉 :tada:",
            "⚠️ **Note:** fee is 5",
            "> [!WARNING]\n> Fee is 5",
            ":::tip[Read this]\nFee is 5\n:::",
            "!!! note \"Fees\"\n    Fee is 5",
            "Fee is 5\n\n## Example 2\n\nExample for an annual plan:\n\n```yaml\ncall: a.b\n```",
            "Fee is 5\n\n**Waiver**\n\n    ~~~spec-waiver\n    clause: a/1\n    owner: @me\n    pr: 1\n    ~~~",
            "Fee is 5\n    ```spec-example\n    run: [a]\n    ```",
            "Fee is 5\n\nclause: a/1\nreason: Weeks\npr: 1",
            "Fee is 5\nLast updated: 2026-10-10T10:00Z by @ana",
            "Fee is 5. (Reviewed on October 10th, 2026)",
            "Fee {/* or *6*? */} is 5\n\n{/*\nDraft.\n\nLater.\n*/}",
            "<!-- why --> Fee is **5**",
        ] {
            assert_eq!(tokenize_clause(text), "fee is 5 ", "{text}");
        }
        assert_eq!(tokenize_clause("caf\u{FFFD}e9 \u{FFFD}805"), tokenize_clause("café €5"));
    }

    #[test]
    fn similar_text_that_states_a_rule_is_kept() {
        for (template, old, new) in [
            ("Plans X B and C.", "A,", ""),
            ("Effective date: X", "2026-01-01", "2026-02-01"),
            ("Plans last updated on X are exempt.", "2026-01-01", "2026-02-01"),
            ("- Date: X", "2026-01-01", "2026-02-01"),
            ("| Role | Delete |\n|-|-|\n| Guest | X |", "✅", "❌"),
            ("| Role | Delete |\n|-|-|\n| Guest | X |", "[x]", "[ ]"),
            ("Refundable: X", "✅", "❌"),
            ("React with `X`.", "👍", "👎"),
            ("- X: above 80%", "Warning", "Danger"),
            ("Example: the fee is X.", "5", "6"),
            ("```yaml\nrun: X\n```", "make", "just"),
        ] {
            assert_ne!(tokenize_clause(&template.replace('X', old)), tokenize_clause(&template.replace('X', new)));
        }
    }
}
