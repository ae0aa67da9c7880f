//! Rejects input that would overflow the KDL parser's stack or make it too slow. The parser recurses for every
//! brace, comment and `/-`, even after an error, and its running time doubles with each level of `/-{`. It also
//! rescans the input for the end of each unterminated string or comment.

use super::{Error, Source};

const MAX_KIB: usize = 128;
/// A valid policy needs only two nesting levels.
const MAX_DEPTH: usize = 4;
/// The maximum number of `*` and `/` characters in one block comment.
const MAX_COMMENT_STARS: usize = 4096;
const MAX_OPEN_COMMENTS: usize = 16;
const LINE_ENDS: [char; 6] = ['\n', '\u{B}', '\u{C}', '\u{85}', '\u{2028}', '\u{2029}'];

pub(super) fn check_parser_limits(source: &Source) -> Result<(), Error> {
    let text = source.text.as_str();
    if text.len() > MAX_KIB << 10 {
        let message = format!("the file is larger than {MAX_KIB} KiB");
        return Err(source.create_error((0, 0), message, "use patterns in place of long lists"));
    }
    // After an error the parser may resume anywhere, so count opening delimiters inside strings and comments too.
    let mut scanned_bytes = 0;
    for (delimiter_offset, _) in text.match_indices("#\"").chain(text.match_indices("\"\"\"\n")) {
        let start = text[..delimiter_offset].trim_end_matches('#').len();
        scanned_bytes += measure_string(&text[start..]);
        if scanned_bytes > 2 * (MAX_KIB << 10) {
            let help = "end each with the quotes and `#` marks that it starts with";
            return Err(source.create_error((start, 1), "strings are left open", help));
        }
    }
    let (mut offset, mut depth, mut slashdash_count) = (0, 0, 0);
    while let Some(first) = text[offset..].chars().next() {
        let rest = &text[offset..];
        let reject = |message: &str, help| Err(source.create_error((offset, 1), message, help));
        let is_slashdash = rest.starts_with("/-");
        let length = match first {
            '/' if rest.starts_with("//") => rest.find(LINE_ENDS).unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => measure_comment(rest),
            '"' | '#' => measure_string(rest),
            'r' if rest.starts_with("r\"") => measure_string(rest),
            _ if is_slashdash => 2,
            _ => first.len_utf8(),
        };
        match first {
            '{' if depth == MAX_DEPTH => {
                return reject(&format!("braces are nested more than {MAX_DEPTH} deep"), "close each block with `}`");
            }
            '}' if depth == 0 => return reject("this brace closes no block", "remove it, or open the block with `{`"),
            '{' => depth += 1,
            '}' => depth -= 1,
            '/' if is_slashdash && slashdash_count == MAX_DEPTH => {
                return reject("`/-` is repeated", "keep one of them");
            }
            '/' if rest.starts_with("/*") && rest[..length].matches(['*', '/']).count() > MAX_COMMENT_STARS => {
                return reject("this comment is too long", "close it with `*/`, or use `//` comments");
            }
            '/' if rest.starts_with("/*") && length == rest.len() && rest.matches("/*").count() > MAX_OPEN_COMMENTS => {
                return reject("this comment is left open", "close it with `*/`; each `/*` within it needs one too");
            }
            '"' if has_unknown_escape(&rest[..length]) => {
                return reject("this string has an unknown escape", "write `/` in paths, and `\\\\` for a backslash");
            }
            _ => {}
        }
        if first.is_alphanumeric() || first == '"' {
            slashdash_count = 0;
        }
        slashdash_count += usize::from(is_slashdash);
        offset += length;
    }
    Ok(())
}

/// Returns `true` if `string` has an invalid escape. The parser would resume inside the string and interpret a
/// glob's `/*` as a comment.
fn has_unknown_escape(string: &str) -> bool {
    let is_valid_escape =
        |rest: &str| rest.starts_with(|c: char| "nrtbfs/\"".contains(c) || c.is_whitespace()) || rest.starts_with("u{");
    !string.replace("\\\\", "").split('\\').skip(1).all(is_valid_escape)
}

/// Returns the byte length of the `/* ... */` comment at the start of `text`, including nested comments.
fn measure_comment(text: &str) -> usize {
    let (mut offset, mut depth) = (2, 1);
    while depth > 0 && offset < text.len() {
        (offset, depth) = match text.as_bytes()[offset..] {
            [b'/', b'*', ..] => (offset + 2, depth + 1),
            [b'*', b'/', ..] => (offset + 2, depth - 1),
            _ => (offset + 1, depth),
        };
    }
    offset
}

/// Returns the byte length of the quoted or raw string at the start of `text`, or the number of leading `#`
/// characters if no quote follows them.
fn measure_string(text: &str) -> usize {
    let has_raw_prefix = text.starts_with("r\"");
    let hash_count = text.len() - text.trim_start_matches('#').len();
    let quote_offset = hash_count + usize::from(has_raw_prefix);
    let Some(quote) = ["\"\"\"", "\""].into_iter().find(|quote| text[quote_offset..].starts_with(quote)) else {
        return hash_count;
    };
    let (start, end) = (quote_offset + quote.len(), [quote, &text[..hash_count]].concat());
    let mut characters = text[start..].char_indices();
    while let Some((offset, character)) = characters.next() {
        if character == '\\' && hash_count == 0 && !has_raw_prefix {
            characters.next();
        } else if text[start + offset..].starts_with(&end) {
            return start + offset + end.len();
        } else if character == '\n' && quote.len() == 1 {
            return start + offset;
        }
    }
    text.len()
}
