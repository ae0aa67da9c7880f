//! `specgate check`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use miette::Result;

use super::check_result::CheckResult;
use super::flags::{self, Clock, Settings};
use super::{Outcome, output, templates};
use crate::commands::base_selection;
use crate::gate;
use crate::git::{Diff, Repository};
use crate::languages::LANGUAGES;
use crate::policy::{Mode, Policies};
use crate::report::Format;

/// Judge a change: fail if tests or examples changed while their clause did not
#[derive(Args)]
#[command(after_help = "Example:\n  specgate check --base origin/main")]
pub(super) struct Check {
    #[command(flatten)]
    change: Change,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Render the report with this minijinja template; the format sets how values are escaped
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
}

/// Which change to judge, and how.
#[derive(Args, Default)]
pub(super) struct Change {
    /// What the change will be merged into; the comparison starts at the merge base [default: the policy's `base`, else
    /// the nearer of the default branch and `develop`]
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,

    /// The change [default: the working tree, untracked files included]
    #[arg(long, value_name = "REV")]
    pub head: Option<String>,

    /// Override SPEC_GATE_MODE and the policy
    #[arg(long, value_enum, ignore_case = true)]
    pub mode: Option<Mode>,

    /// The pull request's number, for waivers that name it
    #[arg(long, value_name = "N")]
    pub pr: Option<u64>,

    /// Do not run the specs' examples
    #[arg(long)]
    pub no_examples: bool,

    /// Run base's tagged tests on the changed code [default: if the policy has a `regression` node]
    #[arg(long, overrides_with = "no_regression")]
    pub regression: bool,

    /// Do not run base's tests, whatever the policy says
    #[arg(long)]
    pub no_regression: bool,

    /// Require a passing result for each tagged test in the JUnit XML files that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub test_results: Vec<String>,

    #[command(flatten)]
    pub settings: Settings,

    #[command(flatten)]
    pub clock: Clock,

    /// Where both sides keep the policy, if not in specgate.kdl.
    #[arg(skip)]
    pub policy_path: Option<String>,

    /// Whether a stop hook runs the check, in which case examples run only if the policy enables them.
    #[arg(skip)]
    pub is_hook: bool,
}

impl Check {
    pub fn run(self) -> Result<Outcome> {
        let result = self.change.run_gate(&Repository::discover(".")?)?;
        output::write_stdout(&templates::render_report(&result, self.format, self.template.as_deref())?)?;
        Ok(Outcome::from_success(result.verdict.is_passing()))
    }
}

impl Change {
    pub fn run_gate(&self, repository: &Repository) -> Result<CheckResult> {
        let policy_override = self.settings.read_policy_source()?;
        let tip = repository.resolve_revision(self.head.as_deref().unwrap_or("HEAD"))?;
        let head = self.head.as_ref().map(|_| tip);
        let head_tree = head.map_or_else(|| repository.scan_working_tree(), |head| repository.read_tree(head))?;
        let base = match &self.base {
            Some(revision) => base_selection::resolve_base(repository, revision, tip)?,
            None => base_selection::select_default_base(repository, tip, &head_tree, policy_override.as_ref())?,
        };
        let diff = Diff::new(repository.read_tree(base)?, head_tree)?;

        let policies = match &self.policy_path {
            Some(path) => Policies::read_from_path(&diff.base, &diff.head, path)?,
            None => Policies::read(&diff.base, &diff.head, policy_override.as_ref())?,
        };
        let configured_regression = policies.effective_policy.regression.clone().filter(|_| !self.is_hook);
        let regression = configured_regression.or_else(|| self.regression.then(Default::default));
        let options = gate::Options {
            regression: regression.filter(|_| !self.no_regression),
            test_progress: Some(|done, total| output::print_progress(done, total, "test files")),
            test_results: crate::test_runs::read_reports(&self.test_results)?.map(Arc::new),
            languages: LANGUAGES,
            today: self.clock.get_today(),
            pr: self.pr,
            mode: flags::resolve_mode(self.mode)?,
            run_examples: !self.no_examples && (!self.is_hook || policies.effective_policy.hook_runs_examples),
            progress: Some(super::examples::print_progress),
            read_owners: Some(crate::commands::code_owners::read_owner_lookup),
            ..gate::Options::default()
        };
        let verdict = gate::check_diff(&diff, &policies, &options)?;
        let result = CheckResult { base, head, diff, policies, ran_examples: options.run_examples, verdict };
        // Freeing the parse cache would delay the report.
        rayon::spawn(move || drop(options.cache));
        Ok(result)
    }
}
