//! Reads the files that sections quote, and caches their lines and diffs.

use std::collections::HashMap;
use std::rc::Rc;

use super::line_diff::{DiffLine, diff_lines};
use crate::finding::{LineSpan, Side};
use crate::git::{Diff, Error};

pub struct SourceCache<'a> {
    diff: &'a Diff,
    files: HashMap<(Side, String), Rc<[String]>>,
    diffs: HashMap<[Option<LineSpan>; 2], Rc<[DiffLine]>>,
}

impl<'a> SourceCache<'a> {
    pub fn new(diff: &'a Diff) -> Self {
        Self { diff, files: HashMap::new(), diffs: HashMap::new() }
    }

    /// Returns the lines of the file at `path` on `side`. A missing file has none.
    fn read_lines(&mut self, side: Side, path: &str) -> Result<Rc<[String]>, Error> {
        let key = (side, path.to_owned());
        if !self.files.contains_key(&key) {
            let tree = if side == Side::Base { &self.diff.base } else { &self.diff.head };
            let text = tree.read_text(path)?.unwrap_or_default();
            self.files.insert(key.clone(), text.lines().map(String::from).collect());
        }
        Ok(self.files[&key].clone())
    }

    /// Returns the diff of the lines of `spans`, which are on base and on head.
    pub fn diff_spans(&mut self, spans: [Option<&LineSpan>; 2]) -> Result<Rc<[DiffLine]>, Error> {
        let key = spans.map(|it| it.cloned());
        if !self.diffs.contains_key(&key) {
            let mut files = [None, None];
            for side in [Side::Base, Side::Head] {
                if let Some(span) = spans[side as usize] {
                    files[side as usize] = Some((span, self.read_lines(side, &span.path)?));
                }
            }
            let sides = files.each_ref().map(|file| {
                Vec::from_iter(file.iter().flat_map(|(span, lines)| {
                    let lines = lines.iter().skip(span.first.saturating_sub(1) as usize);
                    (span.first..=span.last).zip(lines.map(String::as_str))
                }))
            });
            self.diffs.insert(key.clone(), diff_lines(sides).into());
        }
        Ok(self.diffs[&key].clone())
    }

    pub fn diff_file(&mut self, path: &str) -> Result<Rc<[DiffLine]>, Error> {
        let span = LineSpan { path: path.to_owned(), first: 1, last: u32::MAX };
        self.diff_spans([Some(&span); 2])
    }
}
