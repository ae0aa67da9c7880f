//! Escapes repository text for each report format.

use std::fmt::Write;

use crate::util::text::escape_control_characters;

/// Escapes `text` for a terminal or a workflow log. The GitHub Actions runner interprets `::` at the start of a
/// line, and `##[` anywhere, as a command.
pub fn escape_plain_text(text: &str) -> String {
    let escape_line =
        |line: &str| if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1) } else { line.into() };
    escape_control_characters(text).replace("##[", "##\\[").split_inclusive('\n').map(escape_line).collect()
}

/// Serializes `data` as JSON that is safe in a workflow log. No line starts with `::`, and `##[` can occur only
/// in a string, where it is escaped.
pub fn to_escaped_json(data: &impl serde::Serialize) -> serde_json::Result<String> {
    // serde_json leaves DEL as it is, and the output stream would drop it.
    Ok(serde_json::to_string_pretty(data)?.replace("##[", "##\\u005b").replace('\x7f', "\\u007f") + "\n")
}

/// Escapes `text` so that GitHub renders it literally in a paragraph, heading, table cell or HTML block.
///
/// Character references are used because backslash escapes have no effect inside an HTML block.
pub fn escape_markdown_prose(text: &str) -> String {
    escape_markdown(text, TextContext::Prose)
}

/// Wraps `text` in `<code>`, which is safe in the same contexts. A code span is not: `|` needs escaping only in
/// tables.
pub fn format_inline_code(text: &str) -> String {
    format!("<code>{}</code>", escape_markdown_code(text))
}

/// Escapes `text` for a `<code>` or `<pre>` element.
pub fn escape_markdown_code(text: &str) -> String {
    escape_markdown(text, TextContext::Code)
}

#[derive(PartialEq, Eq)]
enum TextContext {
    Prose,
    Code,
}

/// Escapes Markdown syntax. In prose it also breaks mentions, issue references, emoji and mathematics, which GitHub
/// detects in the rendered text.
fn escape_markdown(text: &str, context: TextContext) -> String {
    let is_prose = context == TextContext::Prose;
    let text = escape_control_characters(text);
    let mut escaped = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let (before, after) = (&text[..offset], &text[offset + character.len_utf8()..]);
        let starts_word = after.starts_with(char::is_alphanumeric);
        match character {
            '\n' => escaped.push_str("<br>"),
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '@' if is_prose => escaped.push_str("@&#8203;"),
            '#' | ':' if is_prose && starts_word => {
                escaped.extend([format_character_reference(character).as_str(), "&#8203;"])
            }
            '$' if is_prose => escaped.push_str("<span>$</span>"),
            // GitHub autolinks an email address even in code. An empty comment splits it without changing the text.
            '@' if !before.is_empty() => escaped.push_str("<!---->@"),
            _ if is_markup(before, character, after) => escaped.push_str(&format_character_reference(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn is_markup(before: &str, character: char, after: &str) -> bool {
    let ends_word = after.is_empty() || after.starts_with(char::is_whitespace);
    match character {
        '\\' | '`' | '*' | '[' | ']' | '|' | '~' => true,
        '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
        ':' => before.is_empty() || after.starts_with("//"),
        '.' if before.ends_with("www") => true,
        // The remaining characters are markup only at either end of the text, where a template may begin or end a
        // line, or open a link.
        '.' | ')' => ends_word && before.len() < 10 && before.bytes().all(|byte| byte.is_ascii_digit()),
        '-' | '+' | '=' | '(' | ' ' | '\t' => before.is_empty(),
        '#' => before.is_empty() || after.is_empty(),
        '!' => after.is_empty(),
        _ => false,
    }
}

fn format_character_reference(character: char) -> String {
    format!("&#{};", u32::from(character))
}

/// Percent-encodes `path` for use in a URL.
pub fn encode_url_path(path: &str) -> String {
    path.bytes().fold(String::new(), |mut url, byte| {
        if byte.is_ascii_alphanumeric() || b"/-._".contains(&byte) {
            url.push(char::from(byte));
        } else {
            let _ = write!(url, "%{byte:02X}");
        }
        url
    })
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    const PARTS: &[&str] = &[
        "a", "1", "é", " ", "\n", "    ", "*", "_", "`", "~", "|", "\\", "[", "]", "(", ")", "<b>", "&amp;", "#", "!",
        "-", "+", "=", ".", ":", "::", "##[", ">", "$", "@", "www", "https://",
    ];

    fn generate_samples() -> impl Iterator<Item = String> {
        let mut random = fastrand::Rng::with_seed(11);
        (0..3000).map(move |_| (0..random.usize(1..7)).map(|_| PARTS[random.usize(..PARTS.len())]).collect())
    }

    /// Returns the rendered text of `markdown` and its structural tags.
    fn parse_rendered_text(markdown: &str) -> (String, Vec<Tag<'_>>) {
        let (mut text, mut structure) = (String::new(), Vec::new());
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
            match event {
                Event::Text(part) => text += &part,
                Event::Start(tag) => structure.push(tag),
                _ => {}
            }
        }
        (text.replace(|c: char| c.is_whitespace() || c == '\u{200B}', ""), structure)
    }

    #[test]
    fn escaped_text_renders_literally() {
        for text in generate_samples().filter(|text| !text.trim().is_empty()) {
            for template in ["X", "> X", "### X", "| a | b |\n|-|-|\n| X | c |"] {
                let blank = template.replace('X', "x");
                let expected = (
                    parse_rendered_text(template).0.replace('X', &text.replace(char::is_whitespace, "")),
                    parse_rendered_text(&blank).1,
                );
                for escaped in [escape_markdown_prose(&text), format_inline_code(&text)] {
                    assert_eq!(
                        parse_rendered_text(&template.replace('X', &escaped)),
                        expected,
                        "{text:?} in {template:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn no_text_becomes_a_workflow_command() {
        for text in generate_samples() {
            for log in [escape_plain_text(&text), to_escaped_json(&text).unwrap()] {
                assert!(
                    !log.contains("##[") && !log.lines().any(|line| line.trim_start().starts_with("::")),
                    "{log:?}"
                );
            }
            assert_eq!(serde_json::from_str::<String>(&to_escaped_json(&text).unwrap()).unwrap(), text);
        }
    }
}
