//! `specgate coverage`.

use clap::{Args, ValueEnum};
use miette::Result;
use serde::Serialize;

use super::flags::Settings;
use super::{Outcome, output};
use crate::commands::coverage;
use crate::report;

/// List each clause with what protects it, unprotected ones first
#[derive(Args)]
#[command(after_help = "Example:\n  specgate coverage --min 80")]
pub(super) struct Coverage {
    /// Fail when a smaller percentage of the clauses is protected
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    min: u8,

    /// Show which tagged tests have a passing result in the JUnit XML files that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    test_results: Vec<String>,

    #[command(flatten)]
    settings: Settings,

    #[arg(long, value_enum, default_value_t)]
    format: CoverageFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum CoverageFormat {
    #[default]
    Text,
    Markdown,
    Json,
}

#[derive(Serialize)]
struct Report {
    min: u8,
    #[serde(flatten)]
    coverage: coverage::Coverage,
}

impl Coverage {
    pub fn run(self) -> Result<Outcome> {
        let reported = crate::test_runs::read_reports(&self.test_results)?;
        let coverage = coverage::measure_coverage(&self.settings.open_checkout()?, reported.as_ref())?;
        let report = Report { min: self.min, coverage };
        output::write_stdout(&match self.format {
            CoverageFormat::Text => report::render_text("coverage.txt", &report)?,
            CoverageFormat::Markdown => report::render_file("coverage.md", &report, None)?,
            CoverageFormat::Json => report::render_json(&report)?,
        })?;
        Ok(Outcome::from_success(report.coverage.percent >= self.min.into()))
    }
}
