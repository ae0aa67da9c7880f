//! `specgate instructions`.

use std::path::{Path, PathBuf};

use clap::Args;
use miette::Result;

use super::flags::{self, Output, Settings};
use super::{Outcome, output, templates};
use crate::commands::Checkout;
use crate::commands::instructions::{self, AGENTS_PATH};
use crate::report;

/// Print the standing rule for coding agents, with this repository's clauses
#[derive(Args)]
#[command(after_help = "Example:\n  specgate instructions --write")]
pub(super) struct Instructions {
    /// Keep them as a section of this file, named from the repository's root
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = AGENTS_PATH)]
    write: Option<String>,

    /// A minijinja template in place of the policy's or the built-in one
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    output: Output,
}

impl Instructions {
    pub fn run(self) -> Result<Outcome> {
        let checkout = self.settings.open_checkout()?;
        let text = render_instructions(&checkout, self.template.as_deref())?;
        match &self.write {
            Some(path) => {
                self.output.print_report(
                    "written.txt",
                    &instructions::write_section(
                        &checkout.repository,
                        path,
                        &text,
                        instructions::ExistingSection::Replace,
                    )?,
                )?;
            }
            None if self.output.is_json() => {
                output::write_stdout(&report::render_json(&instructions::build_context(&checkout))?)?
            }
            None => output::write_stdout(&text)?,
        }
        Ok(Outcome::Pass)
    }
}

pub(super) fn render_instructions(checkout: &Checkout, template: Option<&Path>) -> Result<String> {
    let custom = match (template, &checkout.policy.templates.instructions) {
        (Some(file), _) => Some(flags::read_source(file)?),
        (None, path) => path.as_ref().map(|path| templates::read_template(&checkout.tree, path)).transpose()?,
    };
    Ok(report::render_file("instructions.md", &instructions::build_context(checkout), custom.as_ref())?)
}
