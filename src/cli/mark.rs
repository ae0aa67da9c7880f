//! `specgate mark`.

use std::path::PathBuf;

use clap::Args;
use miette::Result;

use super::Outcome;
use super::flags::{Output, Settings};
use crate::commands::mark::{self, MarkRequest};
use crate::git;

/// Add a clause marker above each rule's heading in a spec
#[derive(Args)]
#[command(
    after_help = "Examples:\n  specgate mark specs/billing.md\n  specgate mark specs/billing.md 4.2 \"Late fees\""
)]
pub(super) struct Mark {
    /// A Markdown spec
    file: PathBuf,

    /// Mark only the headings with these section numbers or titles
    #[arg(value_name = "HEADING")]
    headings: Vec<String>,

    /// The first part of each ID [default: the policy's area for the file, or else the file's name]
    #[arg(long, value_name = "NAME", value_parser = parse_area)]
    area: Option<String>,

    #[command(flatten)]
    output: Output,
}

impl Mark {
    pub fn run(self) -> Result<Outcome> {
        let checkout = Settings::default().open_checkout()?;
        let path = checkout.repository.to_relative_path(&self.file)?;
        let path = path.ok_or_else(|| git::Error::OutsideWorktree(self.file.display().to_string()))?;
        let request = MarkRequest { path, headings: self.headings, area: self.area };
        self.output.print_report("mark.txt", &mark::add_markers(&checkout, &request)?)?;
        Ok(Outcome::Pass)
    }
}

fn parse_area(name: &str) -> Result<String, &'static str> {
    let is_valid = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if is_valid { Ok(name.to_owned()) } else { Err("use only letters, digits, `-`, `_`, `.` and `/`") }
}
