//! The template environment: built-in templates, filters and functions.

use chrono::Days;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, Value};

use super::{escape, excerpt, word_diff};
use crate::util::time;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

const TEMPLATES: &[(&str, &str)] = embedded![
    "agent.txt",
    "annotation.txt",
    "check.md",
    "check.txt",
    "coverage.md",
    "coverage.txt",
    "examples.txt",
    "findings.txt",
    "hook-install.txt",
    "init.kdl",
    "init.txt",
    "init.yml",
    "instructions.md",
    "mark.txt",
    "next-step.txt",
    "parts.md",
    "replay.txt",
    "review.txt",
    "rule.txt",
    "sync.txt",
    "tag.txt",
    "unjudged.md",
    "waive.txt",
    "waivers.txt",
    "written.txt",
];

const COLOURS: [(&str, u8); 6] = [("reset", 0), ("bold", 1), ("dim", 2), ("red", 31), ("green", 32), ("yellow", 33)];

/// The output format of a report, which determines how values are escaped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Markup {
    /// Plain text with colours.
    Terminal,
    Plain,
    Markdown,
}

/// Creates the template environment for `markup`. Templates are compiled on first use.
pub(super) fn create_environment(markup: Markup) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_loader(|name| Ok(TEMPLATES.iter().find(|it| it.0 == name).map(|it| it.1.to_owned())));
    environment.set_auto_escape_callback(|_| AutoEscape::Custom("report".into()));
    let escape = if markup == Markup::Markdown { escape::escape_markdown_prose } else { escape::escape_plain_text };
    environment.set_formatter(move |out, _, value| {
        let text = value.to_string();
        Ok(out.write_str(&if value.is_safe() { text } else { escape(&text) })?)
    });
    for (name, code) in COLOURS {
        let colour = if markup == Markup::Terminal { format!("\x1b[{code}m") } else { String::new() };
        environment.add_global(name, Value::from_safe_string(colour));
    }
    environment.add_filter("count_of", format_count);
    environment.add_filter("shell_word", |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned());
    // Rust's escapes are also KDL's, and for any printable text YAML's.
    environment.add_filter("quoted", |text: &str| Value::from_safe_string(format!("{text:?}")));
    environment.add_filter("clip", truncate_middle);
    environment.add_filter("code", |text: String| Value::from_safe_string(escape::format_inline_code(&text)));
    environment.add_filter("preformatted", |text: &str| Value::from_safe_string(escape::escape_markdown_code(text)));
    environment.add_filter("url_path", |path: &str| Value::from_safe_string(escape::encode_url_path(path)));
    environment.add_filter("add_days", |date: &str, days: u64| {
        time::parse_date(date)?.checked_add_days(Days::new(days)).map(|date| date.to_string())
    });
    environment.add_function("word_diff", |before: &str, after: &str| {
        Value::from(Serde(word_diff::diff_words(before, after)))
    });
    environment.add_function("excerpts", |before: Option<&str>, after: Option<&str>, limit: usize| {
        Value::from(Serde(excerpt::shorten_around_difference(before, after, limit)))
    });
    Ok(environment)
}

/// Shortens `text` to about `limit` characters by replacing its middle with the number of omitted characters.
pub fn truncate_middle(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let (kept_count, omitted_count) = (limit / 2, length - limit / 2 * 2);
    let (start, end): (String, String) =
        (text.chars().take(kept_count).collect(), text.chars().skip(kept_count + omitted_count).collect());
    format!("{start} … ({omitted_count} characters left out) … {end}")
}

/// Formats `count` with the singular or plural of `noun`: `1 test`, `2 tests`.
fn format_count(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
