//! Applies the rules to a change, and yields findings.

mod citations;
mod edits;
mod examples;
mod format_citations;
mod review;
mod scope;
mod specs;
mod test_runs;
mod vendored_specs;
mod waiver_scope;
mod waivers;

use std::cell::LazyCell;
use std::sync::Arc;

use chrono::NaiveDate;
use miette::Diagnostic;
use serde::Serialize;

pub use self::review::Review;
pub use self::scope::create_comparison_options;
use self::test_runs::TestCounts;
use self::waiver_scope::WaiverScope;
use self::waivers::Waivers;
use crate::claims;
use crate::examples::ExampleDiagnostic;
use crate::execution::ProgressCallback;
use crate::finding::{Cause, Change, ClauseText, Finding, Rule, Side, Status};
use crate::git::{self, Diff, Tree};
use crate::policy::{self, Mode, Policies, WaiverRules};
use crate::spec::{ClauseMatch, ClauseMatches, Specs, formats};
use crate::syntax;
use crate::test_runs::ReportedResults;

/// Returns the code owners of a path.
pub type OwnerLookup = Box<dyn Fn(&str) -> Vec<String>>;
/// Reads the code owners that a revision declares.
pub type OwnerReader = fn(&Tree) -> Result<OwnerLookup, git::Error>;

#[derive(Clone, Default)]
pub struct Options {
    pub languages: claims::Languages,
    pub today: NaiveDate,
    /// The number of the pull request being checked.
    pub pr: Option<u64>,
    /// Overrides the policy's modes.
    pub mode: Option<Mode>,
    /// Whether to run the specs' examples.
    pub run_examples: bool,
    pub progress: Option<ProgressCallback>,
    /// The settings of the regression run, if it is enabled.
    pub regression: Option<policy::Regression>,
    /// Reports the progress of the regression run, as `progress` does for examples.
    pub test_progress: Option<ProgressCallback>,
    /// The results that the project's own test job reported for head.
    pub test_results: Option<Arc<ReportedResults>>,
    /// Called on base, and only if a finding or a waiver needs the code owners.
    pub read_owners: Option<OwnerReader>,
    pub backfilled_tags: Arc<claims::BackfilledTags>,
    /// See [`claims::ComparisonOptions::cache`].
    pub cache: Arc<syntax::LoweringCache>,
}

/// The findings and statistics for one change.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The spec files whose code owners must review a clause edit or a waiver.
    pub reviews: Vec<Review>,
    /// Sorted with violations first.
    pub findings: Vec<Finding>,
    pub checked: CheckStatistics,
    pub waivers: WaiverRules,
    pub today: NaiveDate,
    pub pr: Option<u64>,
}

/// Counts of the checked items. Tests that the change cannot affect are not counted.
#[derive(Debug, Default, Serialize)]
pub struct CheckStatistics {
    pub files: usize,
    pub clauses: usize,
    pub tests: usize,
    pub claims: usize,
    pub waivers: usize,
    /// The number of examples compared between base and head.
    pub examples: usize,
    /// The examples that were skipped because they failed on base.
    pub skipped_examples: Vec<ExampleDiagnostic>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_results: Option<TestCounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regression: Option<TestCounts>,
}

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Repo(#[from] git::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Policy(#[from] policy::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    Examples(#[from] crate::examples::Error),

    #[error(transparent)]
    #[diagnostic(transparent)]
    TestRuns(#[from] crate::test_runs::Error),
}

impl Verdict {
    pub fn count_findings(&self, status: Status) -> usize {
        self.findings.iter().filter(|finding| finding.status == status).count()
    }

    pub fn is_passing(&self) -> bool {
        self.count_findings(Status::Violation) == 0
    }
}

/// The inputs shared by all rules.
struct GateContext<'a> {
    diff: &'a Diff,
    policies: &'a Policies,
    options: &'a Options,
    base: &'a Specs,
    head: &'a Specs,
    /// The clauses of both revisions by key: a clause's ID on base, or its ID on head if it is new.
    clause_matches: ClauseMatches<'a>,
}

/// Reads the base and head specs of `diff`, and applies all rules.
pub fn check_diff(diff: &Diff, policies: &Policies, options: &Options) -> Result<Verdict, Error> {
    let (base, head) = specs::read_specs(diff, policies)?;
    check_diff_with_specs(diff, &base, &head, policies, options)
}

/// Like [`check_diff`], but the caller supplies the `base` and `head` specs.
pub fn check_diff_with_specs(
    diff: &Diff,
    base: &Specs,
    head: &Specs,
    policies: &Policies,
    options: &Options,
) -> Result<Verdict, Error> {
    let non_spec_documents = specs::read_non_spec_documents(diff, base, head)?;
    let mut clause_matches = ClauseMatches::match_clauses(base, head, &non_spec_documents);
    clause_matches.mark_implemented(&formats::find_implemented_changes(diff, base)?);
    clause_matches.retain_changes(|clause_match| {
        vendored_specs::is_changed_by_owner(clause_match, &policies.effective_policy, head)
    });
    let context = GateContext { diff, policies, options, base, head, clause_matches };
    let waivers = Waivers::new(&context);

    let base_examples = context.parse_base_examples();
    let comparison_options = context.build_comparison_options(&base_examples)?;
    let mut comparison = claims::compare_revisions(diff, &comparison_options)?;
    let mut findings = context.compare_stale_citations(&mut comparison, &comparison_options)?;
    let test_results = (options.test_results.as_ref())
        .map(|it| context.check_test_results(it, &comparison_options, &mut comparison, &waivers, &mut findings))
        .transpose()?;
    for (key, changes) in std::mem::take(&mut comparison.clauses) {
        findings.extend(context.create_drift_finding(Rule::CoEdit, &key, changes.changed, &waivers));
        findings.extend(context.create_change_finding(Rule::CoEdit, Status::Notice, &key, changes.refactored));
    }
    findings.extend(context.check_citations(&comparison, &findings));
    findings.extend(waivers.collect_findings());
    findings.extend(context.check_specs()?);

    let mut statistics = CheckStatistics {
        files: diff.paths.len(),
        clauses: head.iter_clauses().count(),
        tests: comparison.test_count,
        claims: comparison.claim_count,
        waivers: head.iter_waivers().count(),
        test_results,
        ..CheckStatistics::default()
    };
    if options.run_examples {
        context.run_examples(&base_examples, &waivers, &mut findings, &mut statistics)?;
    }
    if let Some(settings) = &options.regression {
        statistics.regression =
            context.check_regression(settings, &comparison_options, &comparison.evidence, &waivers, &mut findings)?;
    }
    findings.extend(context.list_clause_edits(&findings));
    context.apply_code_owners(&waivers, &mut findings)?;
    context.finalize_findings(&mut findings);
    Ok(Verdict {
        reviews: review::list_reviews(&findings),
        findings,
        checked: statistics,
        waivers: policies.effective_policy.waivers.clone(),
        today: options.today,
        pr: options.pr,
    })
}

impl GateContext<'_> {
    /// Returns the finding for `changes` to the tests or examples of clause `key`. It is a violation unless the clause
    /// also changed or a waiver applies.
    fn create_drift_finding(&self, rule: Rule, key: &str, changes: Vec<Change>, waivers: &Waivers) -> Option<Finding> {
        let (status, cause, waiver) = match waivers.find_applicable_waiver(key) {
            _ if self.clause_matches.get(key)?.changed => (Status::SpecUpdated, None, None),
            Some((_, WaiverScope::UnchangedResults)) if rule.is_changed_result(&changes) => {
                (Status::Violation, Some(Cause::AddedSettled), None)
            }
            Some((waiver, _)) => (Status::Waived, waivers::find_placeholder(waiver), Some(waiver.fields.clone())),
            None => (Status::Violation, None, None),
        };
        Some(Finding { cause, waiver, ..self.create_change_finding(rule, status, key, changes)? })
    }

    /// Returns a finding that lists `changes`, or `None` if there are none or clause `key` exists in neither
    /// revision.
    fn create_change_finding(&self, rule: Rule, status: Status, key: &str, changes: Vec<Change>) -> Option<Finding> {
        let clause_match = self.clause_matches.get(key).filter(|_| !changes.is_empty())?;
        Some(Finding {
            changes,
            spec: create_clause_text(clause_match),
            ..Finding::new(rule, status, Some(clause_match.id()))
        })
    }

    /// Appends a finding for each waiver whose `owner` is not a code owner, and sets the owners of every clause.
    fn apply_code_owners(&self, waivers: &Waivers, findings: &mut Vec<Finding>) -> Result<(), Error> {
        let needs_owners = findings.iter().any(|it| it.spec.is_some()) || self.head.iter_waivers().next().is_some();
        let Some(read_owners) = self.options.read_owners.filter(|_| needs_owners) else { return Ok(()) };
        let find_owners = read_owners(&self.diff.base)?;
        findings.extend(waivers.check_owners(&find_owners));
        for spec in findings.iter_mut().filter_map(|finding| finding.spec.as_mut()) {
            spec.owners = find_owners(&spec.path);
        }
        Ok(())
    }

    /// Downgrades violations in warn mode, and sorts `findings`.
    fn finalize_findings(&self, findings: &mut [Finding]) {
        let (base_policy, effective_policy) = (&self.policies.base, &self.policies.effective_policy);
        let base_spec_globs = LazyCell::new(|| policy::build_glob_set(base_policy.iter_spec_patterns()));
        let is_in_base_policy = |id: &str| {
            self.base.get_clause(id).is_some_and(|clause| match &clause.format {
                Some(info) => base_policy.formats.keys().any(|format| format.kind == info.kind),
                None => base_spec_globs.as_ref().is_ok_and(|specs| specs.is_match(&clause.location.path)),
            })
        };
        // An area that head adds cannot relax the mode of a clause that base's policy already covers.
        let get_mode = |id: Option<&str>| match effective_policy.get_mode(id) {
            Mode::Warn if base_policy.get_mode(id) == Mode::Block && id.is_some_and(is_in_base_policy) => Mode::Block,
            mode => mode,
        };
        for finding in findings.iter_mut().filter(|finding| finding.status == Status::Violation) {
            if self.options.mode.unwrap_or_else(|| get_mode(finding.clause.as_deref())) == Mode::Warn {
                finding.status = Status::Warning;
            }
        }
        findings.sort_by(|a, b| {
            (a.status, a.rule, &a.clause, &a.location).cmp(&(b.status, b.rule, &b.clause, &b.location))
        });
    }
}

fn create_clause_text(clause_match: &ClauseMatch) -> Option<ClauseText> {
    let clause = clause_match.head.or(clause_match.base)?;
    let is_deleted = clause_match.head.is_none() && clause_match.changed;
    Some(ClauseText {
        id: clause.id.clone(),
        path: clause.location.path.clone(),
        line: clause.location.line,
        side: if clause_match.head.is_some() { Side::Head } else { Side::Base },
        title: clause.title.clone(),
        text: if is_deleted { String::new() } else { clause.get_display_text().to_owned() },
        before: clause_match.changed.then(|| clause_match.base.map_or("", |base| base.get_display_text()).to_owned()),
        owners: Vec::new(),
    })
}
