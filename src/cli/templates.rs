//! Chooses the template of a report: the user's file, the one that the policy names, or the built-in one.

use std::path::Path;

use miette::{Result, miette};

use super::check_result::CheckResult;
use super::flags;
use crate::git::Tree;
use crate::policy::Source;
use crate::report::Format;

/// Renders `result` in `format`. The template `file`, if given, is trusted and overrides the policy's template.
pub(super) fn render_report(result: &CheckResult, format: Format, file: Option<&Path>) -> Result<String> {
    if let Some(file) = file {
        return Ok(result.build_report().render(format, Some(&flags::read_source(file)?))?);
    }
    let paths = [&result.policies.base, &result.policies.head].map(|policy| match format {
        Format::Text => policy.templates.text.as_deref(),
        Format::Agent => policy.templates.agent.as_deref(),
        Format::Markdown => policy.templates.markdown.as_deref(),
        Format::Json | Format::Sarif => None,
    });
    render_tracked_template(result, format, paths)
}

/// Renders base's version of the template at path `base`, so that a change cannot control its own report.
///
/// The template at `head` is rendered too: a change that breaks a template fails, and one that fixes it gets the
/// built-in report.
pub(super) fn render_tracked_template(
    result: &CheckResult,
    format: Format,
    [base, head]: [Option<&str>; 2],
) -> Result<String> {
    let report = result.build_report();
    let render = |tree: &Tree, path: Option<&str>| -> Result<String> {
        let source = path.map(|path| read_template(tree, path)).transpose()?;
        Ok(report.render(format, source.as_ref())?)
    };
    let on_head = render(&result.diff.head, head)?;
    if base.or(head).is_none() {
        return Ok(on_head);
    }
    render(&result.diff.base, base).or_else(|_| render(&result.diff.base, None))
}

pub(super) fn read_template(tree: &Tree, path: &str) -> Result<Source> {
    let missing =
        || miette!(help = "add the file, or stop naming it", "the template {path:?} is not in the repository");
    Source::read(tree, path)?.ok_or_else(missing)
}
