//! Renders a check report with a built-in or custom template.

use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{ErrorKind, Template, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::environment::{self, Markup};
use super::sections::SectionBuilder;
use super::{Error, Format, Report, shared_changes};
use crate::policy::Source;
use crate::util::text::escape_control_characters;

/// GitHub drops a job summary above 1 MiB.
const MAX_MARKDOWN_BYTES: usize = 1_000_000;

const TRUNCATION_NOTICE: &str =
    "**This report is truncated, because it exceeds the size limit.** The JSON report is complete.\n\n";

/// The instruction budget that stops a custom template after a few seconds.
const FUEL: u64 = 50_000_000;

/// Limits for a Markdown template: the number of findings, changes per finding, and characters per text.
#[derive(Clone, Copy, Serialize)]
struct ReportLimits {
    findings: usize,
    changes: usize,
    characters: usize,
}

/// Tried in order until the report is within `MAX_MARKDOWN_BYTES`.
const REPORT_LIMITS: [ReportLimits; 4] = [
    ReportLimits { findings: 500, changes: 100, characters: 4000 },
    ReportLimits { findings: 500, changes: 10, characters: 1000 },
    ReportLimits { findings: 100, changes: 5, characters: 300 },
    ReportLimits { findings: 10, changes: 5, characters: 100 },
];

pub(super) fn render_report(report: &Report, format: Format, custom: Option<&Source>) -> Result<String, Error> {
    let (built_in, markup) = match format {
        Format::Markdown => ("check.md", Markup::Markdown),
        Format::Text if custom.is_some_and(is_markdown) => ("check.md", Markup::Markdown),
        Format::Text => ("check.txt", Markup::Terminal),
        Format::Agent | Format::Json | Format::Sarif => ("agent.txt", Markup::Plain),
    };
    let mut builder = SectionBuilder::new(report.diff);
    let mut findings = Vec::new();
    for view in shared_changes::group_shared_changes(&report.verdict.findings) {
        let sections = builder.build_sections(&view.edits)?;
        let quoted_edits = Vec::from_iter(sections.iter().filter(|it| it.is_quoted).flat_map(|it| &it.edits));
        findings.push(
            context! { sections => Serde(&sections), quoted_edits => Serde(quoted_edits), ..Value::from(Serde(&view)) },
        );
    }
    let data = context! { findings, ..Value::from(Serde(report)) };
    with_template(built_in, markup, custom, |template| render_within_size_limit(template, markup, &data))
}

/// Calls `render` with the `custom` template, or with `built_in` if there is none.
pub(super) fn with_template(
    built_in: &str,
    markup: Markup,
    custom: Option<&Source>,
    render: impl FnOnce(&Template) -> Result<String, minijinja::Error>,
) -> Result<String, Error> {
    let mut environment = environment::create_environment(markup)?;
    let Some(source) = custom else { return Ok(render(&environment.get_template(built_in)?)?) };

    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(true);
    // The prefix lets a file share its name with the built-in template that it extends.
    let name = format!("./{}", source.name);
    (environment.add_template_owned(name.clone(), source.text.clone()))
        .and_then(|()| render(&environment.get_template(&name)?))
        .map_err(|error| create_template_error(source, &name, &error))
}

/// Returns `true` if the template `source` is named like `summary.md` or `summary.md.j2`, or extends `check.md`.
fn is_markdown(source: &Source) -> bool {
    source.name.split('.').skip(1).any(|extension| extension.eq_ignore_ascii_case("md"))
        || source
            .text
            .split("extends")
            .skip(1)
            .any(|rest| rest.trim_start().get(1..).is_some_and(|it| it.starts_with("check.md")))
}

fn render_within_size_limit(template: &Template, markup: Markup, data: &Value) -> Result<String, minijinja::Error> {
    let mut text = String::new();
    for limits in REPORT_LIMITS {
        text = template.render(context! { room => Serde(limits), ..data.clone() })?;
        if !text.ends_with('\n') {
            text.push('\n');
        }
        if markup != Markup::Markdown || text.len() <= MAX_MARKDOWN_BYTES {
            return Ok(text);
        }
    }
    // The notice comes first, because the truncation can occur inside a collapsed section.
    Ok(format!("{TRUNCATION_NOTICE}{}\n", &text[..text.floor_char_boundary(MAX_MARKDOWN_BYTES)]))
}

/// Converts `error` to a diagnostic at its innermost span in the custom template `source`, even if the error
/// chain passes through built-in templates.
fn create_template_error(source: &Source, name: &str, error: &minijinja::Error) -> Error {
    let causes: Vec<_> =
        std::iter::successors(Some(error), |&error| std::error::Error::source(error)?.downcast_ref()).collect();
    let root_cause = causes.last().unwrap_or(&error);
    let custom_error = causes.iter().rfind(|error| error.name() == Some(name));
    let line = custom_error.and_then(|error| error.line()).unwrap_or(1);
    let line_offset = || source.text.split_inclusive('\n').take(line - 1).map(str::len).sum::<usize>();
    let span = custom_error.and_then(|error| error.range()).unwrap_or_else(|| line_offset()..line_offset());
    let detail = root_cause.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    Error::InvalidTemplate {
        message: escape_control_characters(&format!("{}:{line}: {}{detail}", source.name, root_cause.kind()))
            .into_owned(),
        help: match root_cause.kind() {
            ErrorKind::TemplateNotFound => {
                "a template can extend `check.txt`, `check.md`, `agent.txt` or `instructions.md`"
            }
            ErrorKind::UndefinedError => "the same command with `--format json` shows the data that a template gets",
            ErrorKind::OutOfFuel => "the template exceeds the instruction limit; reduce its loops",
            _ => "correct the template, which is in minijinja's syntax",
        },
        template_source: Arc::new(source.to_named_source()),
        span: span.into(),
    }
}
