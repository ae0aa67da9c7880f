//! The inputs, outputs and reports of the Action's steps. They come from the environment, as action.yml sets it.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use miette::{GraphicalReportHandler, GraphicalTheme, Result};

use super::commits::Commits;
use super::{Event, runner};
use crate::finding::Status;
use crate::git::{Fetcher, Repository, Tree};
use crate::policy::Mode;
use crate::report::{self, Annotation, Format, Report};

/// The maximum number of annotations that GitHub displays per severity.
const MAX_ANNOTATIONS: usize = 10;

const SEVERITIES: [(Status, &str); 3] =
    [(Status::Violation, "error"), (Status::Warning, "warning"), (Status::Waived, "notice")];

/// The inputs of the check step.
pub struct CheckInputs {
    pub base: String,
    pub head: String,
    pub mode: Option<Mode>,
    pub runs_examples: bool,
    pub test_results: Vec<String>,
    pub policy: InputFile,
    pub template: InputFile,
}

/// A file that an input names. At most one field is set.
#[derive(Default)]
pub struct InputFile {
    /// The repository-relative path, if base has the file. The checkout's copy is untrusted, because the change may
    /// have edited it.
    pub path_on_base: Option<String>,
    pub path_on_disk: Option<PathBuf>,
}

/// Selects the commits of `event`, fetches what the checkout lacks, and sets them as step outputs.
pub fn fetch_commits(event: &Event) -> Result<()> {
    let fetcher = Fetcher::open(runner::get_optional_variable("GITHUB_SERVER_URL").zip(runner::get_input("token")))?;
    let Commits { base, head, tip } = Commits::fetch(&fetcher, event, runner::get_input("base").as_deref())?;
    Ok(runner::set_outputs(&[("base", &base), ("head", &head), ("tip", &tip)])?)
}

impl CheckInputs {
    pub fn read(event: &Event, repository: &Repository) -> Result<Self> {
        let base = runner::get_required_variable("INPUT_BASE")?;
        let head = runner::get_required_variable("INPUT_HEAD")?;
        let base_tree = repository.read_tree(repository.resolve_revision(&base)?)?;
        let examples = runner::parse_choice_input("examples", "`true` or `false`", |value| value.parse().ok())?;
        Ok(Self {
            base,
            head,
            mode: runner::parse_choice_input("mode", "`block` or `warn`", |value| Mode::from_str(value, true).ok())?,
            runs_examples: examples.unwrap_or(true) && event.may_run_code(),
            test_results: runner::get_input("test_results")
                .iter()
                .flat_map(|input| input.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from))
                .collect(),
            policy: InputFile::locate("policy", repository, &base_tree)?,
            template: InputFile::locate("template", repository, &base_tree)?,
        })
    }
}

impl InputFile {
    fn locate(input_name: &str, repository: &Repository, base: &Tree) -> Result<Self> {
        let Some(file) = runner::get_input(input_name).map(PathBuf::from) else { return Ok(Self::default()) };
        Ok(match repository.to_relative_path(&file)? {
            Some(path) if base.is_file(&path)? => Self { path_on_base: Some(path), path_on_disk: None },
            _ => Self { path_on_base: None, path_on_disk: Some(file) },
        })
    }
}

/// Writes the job `summary`, the report files and the step outputs. Returns the workflow commands for the annotations.
pub fn publish_report(repository: &Repository, report: &Report, summary: &str, instructions: &str) -> Result<String> {
    runner::add_summary(summary)?;
    if let Some(path) = runner::get_input("sarif") {
        runner::write_file(Path::new(&path), &report.render(Format::Sarif, None)?)?;
    }
    let directory = runner::create_temp_directory()?;
    let (report_path, instructions_path) = (directory.join("report.json"), directory.join("instructions.txt"));
    runner::write_file(&report_path, &report.render(Format::Json, None)?)?;
    runner::write_file(&instructions_path, instructions)?;

    let tip = repository.resolve_revision(&runner::get_required_variable("INPUT_TIP")?)?;
    let commands = format_annotations(report, &repository.read_tree(tip)?)?;
    runner::set_outputs(&[
        ("verdict", if report.verdict.is_passing() { "pass" } else { "fail" }),
        ("violations", &report.violations.to_string()),
        ("report", &report_path.to_string_lossy()),
        ("instructions", &instructions_path.to_string_lossy()),
    ])?;
    Ok(commands)
}

fn format_annotations(report: &Report, tip: &Tree) -> Result<String> {
    let mut commands = String::new();
    for (status, severity) in SEVERITIES {
        for Annotation { location, title, message, .. } in report.create_annotations(status, MAX_ANNOTATIONS, tip)? {
            let properties =
                [("file", location.path.as_str()), ("line", &location.line.to_string()), ("title", &title)];
            let message = if message.is_empty() { &title } else { &message };
            commands += &runner::format_workflow_command(severity, &properties, message);
        }
    }
    Ok(commands)
}

/// Renders `error` for the log.
pub fn format_error(error: &miette::Report) -> String {
    let mut text = String::new();
    let handler = GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor()).with_wrap_lines(false);
    let _ = handler.render_report(&mut text, error.as_ref());
    text
}

/// Writes the error `message` to the job summary. Returns the workflow command for its annotation.
pub fn publish_error(message: &str) -> Result<String> {
    runner::add_summary(&report::render_error_summary(message)?)?;
    Ok(runner::format_workflow_command("error", &[("title", "specgate could not judge this change")], message.trim()))
}
