//! Scans source text for tags and imports without parsing. False positives are possible; false negatives are not.

use memchr::memmem::find_iter;

use crate::util::text::is_word_character;

pub fn may_contain_tag(text: &str) -> bool {
    ["spec", "Spec", "SPEC"].iter().flat_map(|keyword| find_iter(text.as_bytes(), keyword)).any(|offset| {
        let (before, after) = (text[..offset].trim_end(), &text[offset + 4..]);
        after.starts_with(':') || (before.ends_with(['[', '"', '\'', '`']) && !after.starts_with(is_word_character))
    })
}

pub fn scan_imports(text: &str) -> Vec<String> {
    // The last three are suffixes: of `mock` and `doMock`, `importActual`, and `unstable_mockModule`.
    let loaders = ["from", "import", "require", "ock", "Actual", "Module"];
    let ends =
        loaders.iter().flat_map(|keyword| find_iter(text.as_bytes(), keyword).map(|offset| offset + keyword.len()));
    let quoted = ends.filter_map(|end| {
        let rest = text[end..].trim_start();
        let rest = if rest.starts_with('<') {
            &rest[rest.bytes().take(200).position(|byte| byte == b'>')? + 1..]
        } else {
            rest
        };
        let rest = rest.trim_start_matches(|c: char| c == '(' || c.is_whitespace()).strip_prefix(['"', '\'', '`'])?;
        Some(rest[..rest.find(['"', '\'', '`', '\n'])?].to_owned())
    });
    quoted.collect()
}

/// Returns `text` without its `import type` statements, except for a line that also contains another string.
pub fn strip_type_imports(text: &str) -> String {
    let mut is_type_import = false;
    let is_executed = |line: &&str| {
        is_type_import |= line.strip_prefix("import type ").is_some_and(|rest| rest.starts_with(['{', '*']));
        let quote_count = line.matches(['"', '\'']).count();
        let is_executed = !is_type_import || quote_count > 2;
        is_type_import &= quote_count == 0;
        is_executed
    };
    text.split_inclusive('\n').filter(is_executed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn javascript_imports_are_found_in_every_form() {
        let text = "import 'a'; export * from \"b\"; require( 'c' ); await import(`d`); vi.importActual<T>('e')";
        let mut specifiers = scan_imports(text);
        specifiers.sort_unstable();
        assert_eq!(specifiers, ["a", "b", "c", "d", "e"]);
    }
}
