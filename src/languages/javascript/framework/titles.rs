//! Substitutes a table row into a test title, and extracts the title's tags.

use crate::interpreter::{Interpreter, Value};
use crate::project::tags::notation::{find_title_tags, strip_title_tags};
use crate::syntax::Literal;
use crate::trace::term::{SourceRange, Term, TermKind};
use crate::trace::{Intrinsic, QualifiedName, Tag};

#[derive(Clone, Default)]
pub struct Title {
    /// `template` with the values of the table row substituted.
    pub formatted: String,
    /// The title as written, with placeholders such as `%s` and `$name`. A symbolic part is `%s`.
    pub template: String,
    pub tags: Vec<Tag>,
}

impl Title {
    pub fn new(interpreter: &mut Interpreter, title: &Value, row: Option<(usize, &[Value])>) -> Self {
        let range = interpreter.get_value_range(title);
        let template = match title {
            Value::Function(closure) => closure.function.name.as_deref().unwrap_or_default().to_owned(),
            _ => format_title_value(&interpreter.reify_value(title)).unwrap_or_else(|| "%s".into()),
        };
        let formatted = row.map_or_else(
            || template.clone(),
            |(index, cells)| format_title(interpreter, &template, index, cells, &range),
        );
        let create_tag =
            |id: &str| Tag { clause: id.into(), range: Some(find_tag_range(id, title, &range)), consumer: None };
        let tags = find_title_tags(&formatted).flat_map(|tag| tag.ids).map(create_tag).collect();
        Self { formatted, template, tags }
    }

    /// Returns `template` without tags and labels such as `@slow`, so that adding one does not rename the test.
    pub fn strip_tags(&self) -> String {
        let stripped = strip_title_tags(&self.template);
        let is_label = |token: &str| {
            token.strip_prefix('@').is_some_and(|rest| rest.starts_with(char::is_lowercase) && !rest.contains('/'))
        };
        stripped.split_whitespace().filter(|token| !is_label(token)).collect::<Vec<_>>().join(" ")
    }
}

/// Returns the range of the part of a concatenated `title` that contains the tag `id`, or else `title_range`.
fn find_tag_range(id: &str, title: &Value, title_range: &SourceRange) -> SourceRange {
    let mut parts = title.as_term().into_iter().flat_map(|term| term.provenance.iter().chain(&term.args));
    parts.find(|part| part.range.text().contains(id)).map_or(title_range, |part| &part.range).clone()
}

fn format_title_value(term: &Term) -> Option<String> {
    Some(match &term.kind {
        TermKind::Literal(Literal::String(text) | Literal::Other(_, text)) => text.to_string(),
        TermKind::Literal(Literal::Int(value)) => value.to_string(),
        TermKind::Literal(Literal::Float(value)) => value.to_string(),
        TermKind::Literal(Literal::Bool(value)) => value.to_string(),
        TermKind::Literal(Literal::Null) => "null".into(),
        TermKind::Literal(Literal::Undefined) => "undefined".into(),
        TermKind::Ref(name) => QualifiedName::from(name.trim_end_matches(".name")).get_last_segment().to_owned(),
        _ => term
            .match_operator(Intrinsic::Concatenation)?
            .iter()
            .map(|part| part.as_string().map_or("%s", |text| text.as_str()))
            .collect(),
    })
}

/// Substitutes `index` and `cells` for the placeholders in `template`. A placeholder with an unknown value is kept.
fn format_title(
    interpreter: &mut Interpreter,
    template: &str,
    index: usize,
    cells: &[Value],
    range: &SourceRange,
) -> String {
    let (mut formatted, mut rest, mut remaining_cells) = (String::new(), template, cells.iter());
    while let Some(offset) = rest.find(['%', '$']) {
        formatted.push_str(&rest[..offset]);
        let (sigil, after) = rest[offset..].split_at(1);
        let is_name = |it: char| crate::util::text::is_word_character(it) || it == '.';
        let name = after[..after.find(|it| !is_name(it)).unwrap_or(after.len())].trim_end_matches('.');
        let (length, value) = match (sigil, after.chars().next()) {
            ("%", Some('%')) => (1, Some("%".into())),
            (_, Some('#')) => (1, Some(index.to_string())),
            ("%", Some(kind @ ('s' | 'd' | 'i' | 'f' | 'j' | 'o' | 'p'))) => {
                let cell = remaining_cells.next().and_then(Value::as_term);
                let is_quoted = "jp".contains(kind) && cell.is_some_and(|it| it.as_string().is_some());
                (
                    1,
                    cell.filter(|it| it.as_qualified_name().is_none())
                        .and_then(format_title_value)
                        .map(|it| if is_quoted { format!("\"{it}\"") } else { it }),
                )
            }
            ("$", _) if !name.is_empty() => {
                let cell = cells.first().filter(|it| it.as_object().is_some()).cloned();
                let cell = cell.map(|row| {
                    name.split('.').fold(row, |value, key| interpreter.get_member(&value, &key.into(), range))
                });
                (
                    name.len(),
                    cell.filter(|it| !it.is_undefined() && it.as_qualified_name().is_none())
                        .and_then(|it| format_title_value(it.as_term()?)),
                )
            }
            _ => (0, None),
        };
        formatted.push_str(value.as_deref().unwrap_or(&rest[offset..=offset + length]));
        rest = &after[length..];
    }
    formatted + rest
}
