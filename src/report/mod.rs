//! Renders reports in human-readable and machine-readable formats. The message text is in `templates/`.

mod annotations;
mod environment;
mod escape;
mod excerpt;
mod sarif;
mod sections;
mod shared_changes;
mod template;
mod word_diff;

use std::sync::Arc;

use miette::{Diagnostic, NamedSource, SourceSpan};
use serde::Serialize;

pub use self::annotations::Annotation;
use self::environment::Markup;
pub use self::environment::truncate_middle;
pub use self::shared_changes::group_shared_changes;
use crate::gate::{Review, Verdict};
use crate::git::{self, Diff};
use crate::policy::Source;

/// Incremented when a field of a JSON report changes meaning or is removed.
const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Agent,
    Markdown,
    Sarif,
    Json,
}

/// The result of a check, as printed by `--format json` and passed to templates.
#[derive(Serialize)]
pub struct Report<'a> {
    /// The commits compared. `head` is None for the working tree.
    pub base: String,
    pub head: Option<String>,
    /// The base URL for links. Set only in a GitHub workflow.
    pub repository_url: Option<String>,
    /// False when the examples were turned off.
    pub ran_examples: bool,
    pub violations: usize,
    pub warnings: usize,
    #[serde(flatten)]
    pub verdict: &'a Verdict,
    #[serde(skip)]
    pub diff: &'a Diff,
}

/// The JSON report: `report`, preceded by one rendered note for each spec file that its owner must review.
#[derive(Serialize)]
struct JsonReport<'a> {
    #[serde(rename = "review_notes")]
    notes: Vec<String>,
    #[serde(flatten)]
    report: &'a Report<'a>,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error("cannot render the report")]
    Template(#[from] minijinja::Error),

    /// An error in a custom template.
    #[error("{message}")]
    InvalidTemplate {
        message: String,
        #[help]
        help: &'static str,
        #[source_code]
        template_source: Arc<NamedSource<String>>,
        #[label]
        span: SourceSpan,
    },

    #[error(transparent)]
    #[diagnostic(transparent)]
    Repo(#[from] git::Error),

    #[error("cannot write the report as JSON")]
    Json(#[from] serde_json::Error),
}

impl Report<'_> {
    /// Renders the report in `format`. A `custom` template replaces the built-in one, with the same escaping.
    pub fn render(&self, format: Format, custom: Option<&Source>) -> Result<String, Error> {
        match (format, custom) {
            (Format::Json, None) => render_json(&JsonReport { notes: self.render_review_notes()?, report: self }),
            (Format::Sarif, None) => sarif::render_sarif(self),
            _ => template::render_report(self, format, custom),
        }
    }

    fn render_review_notes(&self) -> Result<Vec<String>, Error> {
        self.verdict.reviews.iter().map(render_review_note).collect()
    }
}

fn render_review_note(review: &Review) -> Result<String, Error> {
    let context = minijinja::context! { review => minijinja::value::Serde(review) };
    Ok(environment::create_environment(Markup::Plain)?.get_template("review.txt")?.render(context)?.trim().to_owned())
}

/// Renders the job summary for a run that failed with `error`.
pub fn render_error_summary(error: &str) -> Result<String, Error> {
    Ok(environment::create_environment(Markup::Markdown)?
        .get_template("unjudged.md")?
        .render(minijinja::context! { error })?)
}

/// Renders the built-in `template` with ANSI colours. The output stream strips them if it is not a terminal.
pub fn render_text(template: &str, data: &impl Serialize) -> Result<String, Error> {
    let text = environment::create_environment(Markup::Terminal)?
        .get_template(template)?
        .render(minijinja::value::Serde(data))?;
    Ok(text.trim_end().to_owned() + "\n")
}

/// Renders a file for the repository with the `custom` template, or with `built_in` if there is none.
pub fn render_file(built_in: &str, data: &impl Serialize, custom: Option<&Source>) -> Result<String, Error> {
    let markup = if built_in.ends_with(".md") { Markup::Markdown } else { Markup::Plain };
    let render = |it: &minijinja::Template| Ok(it.render(minijinja::value::Serde(data))?.trim_end().to_owned() + "\n");
    template::with_template(built_in, markup, custom, render)
}

pub fn render_json(data: &impl Serialize) -> Result<String, Error> {
    #[derive(Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        data: T,
    }
    Ok(escape::to_escaped_json(&Versioned { schema: SCHEMA_VERSION, data })?)
}
