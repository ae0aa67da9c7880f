//! Replaces lines of a file and preserves every other byte, for any style of line ending.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Error;
use crate::util::text;

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";

pub(super) struct FileLines {
    /// Empty if the file has no byte order mark.
    byte_order_mark: &'static [u8],
    lines: Vec<Vec<u8>>,
}

impl FileLines {
    /// Splits `bytes` at the line endings that [`text::decode`] recognizes, so that line numbers match the parsed
    /// document's.
    pub fn new(path: &str, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
            return Err(Error::Utf16(path.to_owned()));
        }
        let ends_line = |a: &u8, b: &u8| *a == b'\n' || *a == b'\r' && *b != b'\n';
        let (byte_order_mark, bytes) = bytes.strip_prefix(UTF8_BOM).map_or((&[][..], bytes), |rest| (UTF8_BOM, rest));
        Ok(Self { byte_order_mark, lines: bytes.chunk_by(|a, b| !ends_line(a, b)).map(<[u8]>::to_vec).collect() })
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Returns the line at the zero-based `index` without its line ending, or an empty string if out of range.
    pub fn get_line(&self, index: usize) -> String {
        self.lines.get(index).map(|line| text::decode(line).trim_end_matches('\n').to_owned()).unwrap_or_default()
    }

    /// Replaces the lines in `range` with those of `text`, using the line ending of the file's first line.
    pub fn replace_lines(&mut self, range: Range<usize>, text: &str) {
        let line_ending = self.get_line_ending();
        let range = range.start.min(self.len())..range.end.min(self.len());
        if let Some(last) = self.lines[..range.start].last_mut().filter(|it| !matches!(it.last(), Some(b'\n' | b'\r')))
        {
            last.extend(line_ending.as_bytes());
        }
        self.lines.splice(range, text.lines().map(|line| [line, line_ending].concat().into_bytes()));
    }

    /// Inserts `text` before the line at `index`, with a blank line between it and each neighbour.
    pub fn insert_block(&mut self, index: usize, text: &str) {
        let get_separator = |neighbour: String| if neighbour.trim().is_empty() { "" } else { "\n" };
        let before = index.checked_sub(1).map_or("", |previous| get_separator(self.get_line(previous)));
        self.replace_lines(
            index..index,
            &format!("{before}{}\n{}", text.trim_end(), get_separator(self.get_line(index))),
        );
    }

    /// Inserts each text as a line above the line at its index. Returns the inserted lines, each followed by the line
    /// below it.
    pub fn insert_lines(&mut self, insertions: BTreeMap<usize, String>) -> String {
        let excerpt = insertions.iter().map(|(&index, text)| format!("{text}\n{}\n", self.get_line(index))).collect();
        let (line_ending, old_lines) = (self.get_line_ending(), std::mem::take(&mut self.lines));
        for (index, line) in old_lines.into_iter().enumerate() {
            self.lines.extend(insertions.get(&index).map(|text| [text, line_ending].concat().into_bytes()));
            self.lines.push(line);
        }
        excerpt
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [self.byte_order_mark, &self.lines.concat()].concat()
    }

    fn get_line_ending(&self) -> &'static str {
        let first = self.lines.first().map_or(&[][..], Vec::as_slice);
        ["\r\n", "\r"].into_iter().find(|line_ending| first.ends_with(line_ending.as_bytes())).unwrap_or("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inserted_block_uses_the_line_endings_of_its_file() {
        for (before, index, after) in [
            (&b"\xEF\xBB\xBFa\r\n\xFF\n"[..], 1, &b"\xEF\xBB\xBFa\r\n\r\nx\r\n\r\n\xFF\n"[..]),
            (b"a\r\rb", 1, b"a\r\rx\r\rb"),
            (b"a", 1, b"a\n\nx\n"),
            (b"", 0, b"x\n"),
        ] {
            let mut lines = FileLines::new("a.md", before).unwrap();
            lines.insert_block(index, "x");
            assert_eq!(lines.to_bytes(), after);
        }
    }
}
