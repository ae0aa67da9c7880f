//! Assigns results to the blocks of a file that no front end evaluates. Runners spell such a block's name in many ways,
//! so a result belongs to the block whose titles account for most of its name.

use std::collections::BTreeMap;

use super::titles::split_words;
use crate::execution::test_driver::TestResult;
use crate::project::tags::notation::strip_title_tags;
use crate::syntax::outline::{Outline, Role, StatementId};

/// The titles of one block, as `compact_title` returns them.
struct BlockTitles {
    /// Outermost first.
    suites: Vec<String>,
    /// Empty for a block without a title, such as a one-line example or a script.
    own: String,
}

/// The indexes of the results of each block of a file, by the line of the block's header.
pub struct BlockResults {
    by_line: BTreeMap<u32, Vec<usize>>,
    /// The results of the file that match no title. Every block without a title gets all of them.
    untitled: Vec<usize>,
}

impl BlockResults {
    /// `results` are the indexed results that name no other file, each with `true` if it names this one.
    pub fn new<'a>(outline: &Outline, results: impl Iterator<Item = (usize, &'a TestResult, bool)>) -> Self {
        let get_line = |id: StatementId| {
            outline.source.get_line_number(outline.get_byte_range(outline.statements[id].header.clone()).start)
        };
        let is_block = |id: &StatementId| {
            let statement = &outline.statements[*id];
            let is_member = statement.parent.is_some_and(|parent| outline.statements[parent].role == Role::Suite);
            statement.role == Role::Test || (is_member && statement.has_body && statement.role != Role::Suite)
        };
        let mut blocks = Vec::from_iter(
            (0..outline.statements.len()).filter(is_block).map(|id| (get_line(id), BlockTitles::new(outline, id))),
        );
        blocks.retain(|(_, titles)| !titles.own.is_empty());
        let mut assigned =
            Self { by_line: blocks.iter().map(|(line, _)| (*line, Vec::new())).collect(), untitled: Vec::new() };
        for (index, result, names_file) in results {
            let name = compact_title(&[&*result.suites.concat(), &result.class_name, &result.name].concat());
            let scores = Vec::from_iter(blocks.iter().map(|(_, titles)| titles.measure_match(&name, names_file)));
            let Some(best) = scores.iter().max().filter(|best| best.is_some()) else {
                assigned.untitled.extend(names_file.then_some(index));
                continue;
            };
            for ((line, _), _) in blocks.iter().zip(&scores).filter(|(_, score)| *score == best) {
                assigned.by_line.entry(*line).or_default().push(index);
            }
        }
        assigned
    }

    /// Returns the indexes of the results of the block whose header is on `line`.
    pub fn get_results(&self, line: u32) -> &[usize] {
        self.by_line.get(&line).unwrap_or(&self.untitled)
    }
}

impl BlockTitles {
    fn new(outline: &Outline, id: StatementId) -> Self {
        let get_label = |id: StatementId| {
            let label = outline.statements[id].title.or(outline.statements[id].name)?;
            Some(compact_title(outline.get_unquoted_text(label)))
        };
        let mut suites = Vec::from_iter(outline.iter_ancestors(id).skip(1).filter_map(get_label));
        suites.reverse();
        // Without a label, the title is prose after a keyword, or the arguments of a macro such as `TEST(Suite, Name)`.
        let header = &outline.source.text[outline.get_byte_range(outline.statements[id].header.clone())];
        let separator = if outline.syntax.has_sections() { ':' } else { '(' };
        let arguments = || Some(compact_title(header.lines().next()?.split_once(separator)?.1));
        Self { suites, own: get_label(id).or_else(arguments).unwrap_or_default() }
    }

    /// Returns the number of bytes of `name` that match the titles, in order. Returns `None` if `name` lacks `own`, or
    /// if the block has suites and the result names neither one of them nor the file (`names_file`).
    fn measure_match(&self, name: &str, names_file: bool) -> Option<usize> {
        let mut prefix = &name[..name.rfind(&self.own)?];
        let mut suite_length = 0;
        for suite in self.suites.iter().rev() {
            if let Some(offset) = prefix.rfind(suite) {
                (prefix, suite_length) = (&prefix[..offset], suite_length + suite.len());
            }
        }
        (names_file || suite_length > 0 || self.suites.is_empty()).then_some(suite_length + self.own.len())
    }
}

/// Returns the letters and digits of `title` in lowercase, without its tags.
fn compact_title(title: &str) -> String {
    split_words(&strip_title_tags(title)).collect::<String>().to_lowercase()
}
