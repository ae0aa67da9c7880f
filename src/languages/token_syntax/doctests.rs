//! Exposes the examples in Rust's documentation comments as code, so that a tag among them covers their tokens.

use crate::trace::NameSet;

const FENCE: &str = "```";
/// The words after a fence that leave its block Rust code. Each stays in the header, because it decides the outcome.
static FENCE_ATTRIBUTES: NameSet =
    NameSet::new("rust ignore* should_panic no_run compile_fail edition* test_harness E0*");

/// Returns the text of `line` after its `///` or `//!`.
fn strip_comment_prefix(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("///").or(line.trim_start().strip_prefix("//!"))
}

/// Returns `text` with each example of a tagged documentation comment as a `test { .. }` block at the same offsets, or
/// `None` if there is no such example.
pub fn expose_doctests(text: &str) -> Option<String> {
    text.contains(FENCE).then_some(())?;
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_comment = |line: &str| strip_comment_prefix(line).is_some();
    let groups: Vec<_> = lines.chunk_by(|a, b| is_comment(a) == is_comment(b)).collect();
    let mut exposed = String::with_capacity(text.len());
    for (index, group) in groups.iter().enumerate() {
        // The comment of a test function is not run, and its tag covers that function.
        let following = groups.get(index + 1).copied().unwrap_or_default().iter().map(|line| line.trim_start());
        let mut attributes = following.take_while(|line| line.starts_with("#["));
        match is_comment(group[0]) && group.iter().any(|line| line.contains("spec:")) {
            true if !attributes.any(|line| line.contains("test")) => expose_comment(group, &mut exposed),
            _ => exposed.extend(group.iter().copied()),
        }
    }
    (exposed != text).then_some(exposed)
}

/// Appends the comment `lines` to `output`, each with its length unchanged.
fn expose_comment(lines: &[&str], output: &mut String) {
    let mut remaining = lines;
    while let Some((line, rest)) = remaining.split_first() {
        let match_fence = |line: &&str| Some(strip_comment_prefix(line)?.trim().strip_prefix(FENCE)?.to_owned());
        let length = rest.iter().position(|line| match_fence(line).is_some());
        let Some((attributes, length)) = match_fence(line).zip(length) else {
            output.push_str(line);
            remaining = rest;
            continue;
        };
        let block;
        (block, remaining) = remaining.split_at(length + 2);
        let attributes = attributes.replace(',', " ");
        if !attributes.split_whitespace().all(|word| FENCE_ATTRIBUTES.contains(word)) {
            output.extend(block.iter().copied());
            continue;
        }
        for (index, line) in block.iter().enumerate() {
            let code = strip_comment_prefix(line).unwrap_or_default().trim();
            let code = match index {
                0 => &format!("test {attributes}{{"),
                _ if index == length + 1 => "}",
                // A line that starts with `#` is compiled and not shown.
                _ => code.strip_prefix("# ").unwrap_or(if code == "#" { "" } else { code }),
            };
            let content = line.trim_end();
            output.extend([&" ".repeat(content.len() - code.len()), code, &line[content.len()..]]);
        }
    }
}
