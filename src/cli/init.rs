//! `specgate init`.

use clap::Args;
use miette::Result;
use serde::Serialize;

use super::flags::Output;
use super::{Outcome, instructions};
use crate::commands::code_owners;
use crate::commands::init::{self, DetectedLayout, PendingSetup};
use crate::commands::instructions::{AGENTS_PATH, ExistingSection, write_section};
use crate::commands::{Checkout, WriteResult, project_setup};
use crate::git::Repository;
use crate::languages::LANGUAGES;
use crate::policy::Mode;
use crate::report;

/// Write a first policy, a workflow and a section for AGENTS.md; nothing is overwritten
#[derive(Args)]
#[command(after_help = "Example:\n  specgate init --action acme/specgate@v1 --owner @acme/billing")]
pub(super) struct Init {
    /// Your copy of the specgate Action, for the workflow
    #[arg(long, value_name = "OWNER/REPO@REF")]
    action: Option<String>,

    /// The mode of a new policy
    #[arg(long, value_enum, ignore_case = true, default_value = "warn")]
    mode: Mode,

    /// Add CODEOWNERS lines that give the specs, the policy and the workflow to this user or team
    #[arg(long, value_name = "@OWNER", value_parser = parse_owner)]
    owner: Vec<String>,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    files: Vec<WriteResult>,
    action: Option<String>,
    #[serde(flatten)]
    layout: DetectedLayout,
    #[serde(flatten)]
    remaining: PendingSetup,
}

#[derive(Serialize)]
struct PolicyContext<'a> {
    mode: Mode,
    #[serde(flatten)]
    layout: &'a DetectedLayout,
}

impl Init {
    pub fn run(self) -> Result<Outcome> {
        let repository = Repository::discover(".")?;
        let tree = repository.scan_working_tree()?;
        let layout = init::detect_layout(LANGUAGES, &tree)?;
        let policy = report::render_file("init.kdl", &PolicyContext { mode: self.mode, layout: &layout }, None)?;
        let workflow = report::render_file(
            "init.yml",
            &minijinja::context! { action => self.action.clone(), install_steps => layout.install_steps.clone() },
            None,
        )?;
        let mut files =
            vec![init::create_policy(&repository, policy)?, init::create_workflow(&repository, &tree, workflow)?];

        let checkout = Checkout::open(LANGUAGES, repository, None)?;
        let section = instructions::render_instructions(&checkout, None)?;
        files.push(write_section(&checkout.repository, AGENTS_PATH, &section, ExistingSection::Keep)?);
        files.extend(project_setup::register_tag_syntaxes(&checkout)?);
        let mut remaining = init::find_pending_setup(&checkout)?;
        if !self.owner.is_empty() {
            files.push(project_setup::add_code_owners(&checkout, &mut remaining, &self.owner)?);
        }
        let report = Report { files, action: self.action, layout, remaining };
        self.output.print_report("init.txt", &report)?;
        Ok(Outcome::Pass)
    }
}

fn parse_owner(text: &str) -> Result<String, &'static str> {
    let is_valid = code_owners::is_owner(text) && !text.contains(|c: char| c.is_whitespace() || c == '#');
    if is_valid { Ok(text.to_owned()) } else { Err("expected `@user`, `@org/team` or an email address") }
}
