//! Flags that several commands share.

use std::path::{Path, PathBuf};

use chrono::{NaiveDate, Utc};
use clap::{Args, ValueEnum};
use miette::{Context, IntoDiagnostic, Result, miette};
use serde::Serialize;

use super::output;
use crate::commands::Checkout;
use crate::git::Repository;
use crate::languages::LANGUAGES;
use crate::policy::{Mode, Source};
use crate::report;
use crate::util::text;
use crate::util::time;

const MODE_VARIABLE: &str = "SPEC_GATE_MODE";

#[derive(Args, Clone, Default)]
pub(super) struct Settings {
    /// A policy file to trust in place of specgate.kdl
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub(super) struct Clock {
    /// The date that waivers are judged on [default: today, in UTC]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_date)]
    pub today: Option<NaiveDate>,
}

/// For every report but a check's.
#[derive(Args)]
pub(super) struct Output {
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum OutputFormat {
    #[default]
    Text,
    Json,
}

impl Settings {
    pub fn read_policy_source(&self) -> Result<Option<Source>> {
        self.policy.as_deref().map(read_source).transpose()
    }

    pub fn open_checkout(&self) -> Result<Checkout> {
        Ok(Checkout::open(LANGUAGES, Repository::discover(".")?, self.read_policy_source()?.as_ref())?)
    }
}

impl Output {
    pub fn is_json(&self) -> bool {
        self.format == OutputFormat::Json
    }

    pub fn print_report(&self, template: &str, data: &impl Serialize) -> Result<()> {
        output::write_stdout(&if self.is_json() {
            report::render_json(data)?
        } else {
            report::render_text(template, data)?
        })
    }
}

impl Clock {
    pub fn get_today(&self) -> NaiveDate {
        self.today.unwrap_or_else(|| Utc::now().date_naive())
    }
}

/// Returns the mode that overrides the policy: `flag` if given, otherwise `SPEC_GATE_MODE`.
pub(super) fn resolve_mode(flag: Option<Mode>) -> Result<Option<Mode>> {
    let variable = std::env::var_os(MODE_VARIABLE).unwrap_or_default();
    match variable.to_string_lossy().trim() {
        value if flag.is_some() || value.is_empty() => Ok(flag),
        value => Mode::from_str(value, true)
            .map(Some)
            .map_err(|_| miette!(help = "set it to `warn` or `block`", "{MODE_VARIABLE} cannot be {value:?}")),
    }
}

pub(super) fn parse_date(text: &str) -> Result<NaiveDate, &'static str> {
    time::parse_date(text).ok_or("not a date written as YYYY-MM-DD")
}

pub(super) fn read_source(path: &Path) -> Result<Source> {
    let bytes = std::fs::read(path).into_diagnostic().wrap_err_with(|| format!("cannot read {}", path.display()))?;
    Ok(Source { name: path.display().to_string(), text: text::decode(&bytes) })
}
