//! Reports the tests and examples that protect each clause, and the code owners of the gate's own files.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::code_owners::CodeOwners;
use super::gate_files::find_unowned_files;
use super::{Checkout, Error};
use crate::claims::{self, CitingTest};
use crate::finding::{Location, Side};
use crate::gate;
use crate::policy::{Mode, Policy};
use crate::test_runs::{ReportedResults, find_missing_results};
use crate::util::paths::iter_ancestors;

#[derive(Debug, Serialize)]
pub struct Coverage {
    /// Unprotected clauses first, then in spec order.
    pub clauses: Vec<ClauseCoverage>,
    pub protected: usize,
    /// Rounded down, so that 100 means every clause. Zero if there are no clauses.
    pub percent: usize,
    /// Tests that cite an ID which no clause has.
    pub unknown: Vec<CitingTest>,
    /// The spec, configuration and workflow files that have no owner in CODEOWNERS.
    pub unowned: Vec<String>,
    /// Sorted by name.
    pub areas: Vec<AreaCoverage>,
    pub next_step: NextStep,
}

#[derive(Debug, Serialize)]
pub struct AreaCoverage {
    pub name: String,
    pub clauses: usize,
    pub protected: usize,
    pub percent: usize,
}

/// The next setup step to recommend, in order of priority: mark clauses, correct or add a tag, add code owners, switch
/// to block mode, and enforce `--min`.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum NextStep {
    Mark,
    CorrectTag { path: String, line: u32 },
    Tag { clause: String },
    AddOwners,
    Block,
    EnforceMinimum,
}

#[derive(Debug, Serialize)]
pub struct ClauseCoverage {
    pub id: String,
    pub title: Option<String>,
    #[serde(flatten)]
    #[serde(rename = "place")]
    pub location: Location,
    /// Whether the clause has at least one claim or example.
    pub protected: bool,
    pub tests: Vec<CitingTest>,
    pub claims: usize,
    pub examples: usize,
    pub consumers: BTreeSet<String>,
    pub open_waivers: usize,
    pub owners: Vec<String>,
}

fn mark_passed_tests(checkout: &Checkout, reported: &ReportedResults, tests: &mut [CitingTest]) -> Result<(), Error> {
    let options = gate::create_comparison_options(checkout.languages, &checkout.policy, &checkout.specs)?;
    let project = claims::create_project(&checkout.tree, Side::Base, &options);
    let missing = find_missing_results(&project, checkout.languages, tests, reported);
    let missing: BTreeSet<_> = missing.iter().filter_map(|it| tests.element_offset(it.test)).collect();
    for (index, test) in tests.iter_mut().enumerate().filter(|(_, test)| test.claims > 0) {
        test.passed = Some(!missing.contains(&index));
    }
    Ok(())
}

pub fn measure_coverage(checkout: &Checkout, reported: Option<&ReportedResults>) -> Result<Coverage, Error> {
    let Checkout { tree, specs, .. } = checkout;
    let owners = CodeOwners::read(tree)?;
    let mut tests: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut citing_tests = checkout.list_citing_tests()?;
    if let Some(reported) = reported {
        mark_passed_tests(checkout, reported, &mut citing_tests)?;
    }
    for test in citing_tests {
        tests.entry(test.clause.clone()).or_default().push(test);
    }
    let examples = super::count_occurrences(specs.iter_examples().filter_map(|example| example.clause.as_deref()));
    let waivers =
        super::count_occurrences(specs.iter_waivers().filter(|it| !it.is_settled()).flat_map(|it| it.iter_clauses()));

    let (mut clauses, mut seen) = (Vec::new(), BTreeSet::new());
    for document in &specs.documents {
        let owners = owners.find_owners(&document.path);
        for clause in document.clauses.iter().filter(|clause| seen.insert(&clause.id)) {
            let tests = tests.remove(&clause.id).unwrap_or_default();
            let claims = tests.iter().map(|test| test.claims).sum();
            let examples = examples.get(clause.id.as_str()).copied().unwrap_or_default();
            clauses.push(ClauseCoverage {
                id: clause.id.clone(),
                title: clause.title.clone(),
                location: clause.location.clone(),
                protected: claims + examples > 0,
                consumers: tests.iter().filter_map(|test| test.consumer.clone()).collect(),
                tests,
                claims,
                examples,
                open_waivers: waivers.get(clause.id.as_str()).copied().unwrap_or_default(),
                owners: owners.to_vec(),
            });
        }
    }
    clauses.sort_by_key(|clause| clause.protected);
    let protected = clauses.iter().filter(|clause| clause.protected).count();
    let unknown: Vec<_> = tests.into_values().flatten().collect();
    let unowned = find_unowned_files(checkout, &owners)?;
    let next_step = match (clauses.first(), unknown.first()) {
        (None, _) => NextStep::Mark,
        (_, Some(test)) => NextStep::CorrectTag { path: test.path.clone(), line: test.line },
        (Some(clause), _) if !clause.protected => NextStep::Tag { clause: clause.id.clone() },
        _ if !unowned.is_empty() => NextStep::AddOwners,
        _ if checkout.policy.mode == Mode::Warn => NextStep::Block,
        _ => NextStep::EnforceMinimum,
    };
    let (percent, areas) = (compute_percent(protected, clauses.len()), group_by_area(&clauses, &checkout.policy));
    Ok(Coverage { clauses, protected, percent, unknown, unowned, areas, next_step })
}

fn compute_percent(protected_count: usize, clause_count: usize) -> usize {
    protected_count * 100 / clause_count.max(1)
}

/// Groups `clauses` by the longest prefix of their ID that is an area of `policy`, or else by the shortest prefix.
fn group_by_area(clauses: &[ClauseCoverage], policy: &Policy) -> Vec<AreaCoverage> {
    let mut counts: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
    for ClauseCoverage { id, protected, .. } in clauses {
        let name = iter_ancestors(id).skip(1).find(|it| policy.areas.contains_key(*it) || !it.contains('/'));
        let (clause_count, protected_count) = counts.entry(name.filter(|it| !it.is_empty()).unwrap_or(id)).or_default();
        *clause_count += 1;
        *protected_count += usize::from(*protected);
    }
    let create_area = |(name, (clauses, protected)): (&str, _)| AreaCoverage {
        name: name.to_owned(),
        clauses,
        protected,
        percent: compute_percent(protected, clauses),
    };
    counts.into_iter().map(create_area).collect()
}
