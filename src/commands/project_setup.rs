//! The edits that `init` makes to a project's own files: the runners' configuration and CODEOWNERS.

use super::init::PendingSetup;
use super::line_editor::FileLines;
use super::{Checkout, Error, WriteResult};
use crate::util::text::{self, LineIndex};

/// Edits the configuration of each runner that rejects or warns about unregistered tags.
pub fn register_tag_syntaxes(checkout: &Checkout) -> Result<Vec<WriteResult>, Error> {
    let Checkout { languages, repository, .. } = checkout;
    let read_file = |path: &str| Some(text::decode(repository.lock_file(path).ok()?.content()?));
    let mut files = Vec::new();
    for edit in languages.iter().filter_map(|language| language.register_tag_syntax(&read_file)) {
        let file = repository.lock_file(edit.path)?;
        let content = file.content().unwrap_or_default();
        let (mut lines, source) = (FileLines::new(edit.path, content)?, text::decode(content));
        let changed = || crate::git::Error::ConcurrentEdit(edit.path.to_owned());
        let (before, after) = source.split_at_checked(edit.offset).ok_or_else(changed)?;
        let (line_start, line_end) = (before.rsplit('\n').next(), after.split('\n').next());
        let new_lines = [line_start.unwrap_or_default(), &edit.text, line_end.unwrap_or_default(), "\n"].concat();
        let line_number = LineIndex::new(&source).get_line_number(edit.offset) as usize;
        lines.replace_lines(line_number - 1..line_number, &new_lines);
        files.push(super::write_if_changed(file, &lines.to_bytes(), new_lines)?);
    }
    Ok(files)
}

/// Adds a CODEOWNERS line with `owners` for each unowned pattern of `setup`, and clears those patterns. The lines go
/// first: the last matching line wins, so no file loses the owners that it has.
pub fn add_code_owners(checkout: &Checkout, setup: &mut PendingSetup, owners: &[String]) -> Result<WriteResult, Error> {
    let file = checkout.repository.lock_file(setup.codeowners_path)?;
    let mut lines = FileLines::new(setup.codeowners_path, file.content().unwrap_or_default())?;
    let mut new_lines = Vec::from_iter(setup.unowned.iter().map(|pattern| format!("{pattern} {}", owners.join(" "))));
    new_lines.retain(|line| (0..lines.len()).all(|index| lines.get_line(index) != *line));
    setup.unowned.clear();
    let text = new_lines.join("\n");
    if !text.is_empty() {
        lines.insert_block(0, &text);
    }
    super::write_if_changed(file, &lines.to_bytes(), text)
}
