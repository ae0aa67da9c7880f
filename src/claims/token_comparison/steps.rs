//! Finds the step definitions that implement the `Given`, `When` and `Then` steps of a Gherkin scenario.

use super::fragments::{NameHash, hash_name};
use crate::syntax::outline::{Outline, StatementId};
use crate::util::text::split_words;

/// Returns `true` if the name of `path` or of one of its directories marks it as step definitions or their helpers.
pub fn is_step_file(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    ["steps/", "steps.", "step_def", "step-def", "stepdef", "features/support/"].iter().any(|part| path.contains(part))
}

/// Returns the words that a step must contain to match the pattern of statement `id`, if it is a step definition.
pub fn find_step_words(outline: &Outline, id: StatementId) -> Option<Vec<NameHash>> {
    let statement = &outline.statements[id];
    let keyword = (statement.tokens.start..statement.header.end).find(|index| outline.is_word(*index))?;
    let is_step = statement.has_body && outline.syntax.vocabulary.steps.contains_normalized(outline.get_text(keyword));
    let pattern = (keyword..statement.header.end).take_while(|_| is_step).find(|index| outline.is_string(*index))?;
    let literal_text = remove_placeholders(outline.get_text(pattern).trim_matches('/'));
    // Alternatives, as in `plan/plans`, and optional letters, as in `days?`, are not required.
    let required = literal_text.split(' ').filter(|word| !word.contains(['/', '|', '?', '\0']));
    Some(required.flat_map(split_words).map(hash_name).collect())
}

/// Replaces each parameter, group and escape sequence of `pattern` with NUL.
fn remove_placeholders(pattern: &str) -> String {
    let (mut depth, mut is_escaped) = (0_usize, false);
    let replace = |character: char| {
        let was_literal = depth == 0 && !is_escaped;
        match character {
            _ if is_escaped => {}
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = !is_escaped && character == '\\';
        if was_literal && depth == 0 && !is_escaped { character } else { '\0' }
    };
    pattern.chars().map(replace).collect()
}
