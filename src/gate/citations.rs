//! Reports tags and consumer mappings that cite an unknown clause, and tags that belong to no test.

use std::collections::{BTreeMap, BTreeSet};

use super::GateContext;
use crate::claims::{Citation, Comparison};
use crate::finding::{Cause, Finding, Location, Rule, Status};
use crate::policy::Policy;
use crate::spec::Specs;

/// Limits the number of suggestions, because each one compares the ID with every clause ID.
const MAX_SUGGESTIONS: usize = 20;

impl GateContext<'_> {
    pub(super) fn check_citations(&self, comparison: &Comparison, existing_findings: &[Finding]) -> Vec<Finding> {
        let is_co_edit = |finding: &&Finding| finding.rule == Rule::CoEdit && finding.status == Status::Violation;
        let violated: BTreeSet<_> =
            existing_findings.iter().filter(is_co_edit).filter_map(|it| it.clause.as_deref()).collect();
        let on_base = find_unknown_citations(&comparison.base_citations, &self.policies.base, self.base);
        let on_head = find_unknown_citations(&comparison.head_citations, &self.policies.head, self.head);

        let (mut findings, shifted_ids) = (Vec::new(), self.list_shifted_ids());
        for (id, mut locations) in on_head.into_iter().filter(|(id, _)| !violated.contains(id)) {
            if shifted_ids.contains(id) {
                findings.extend(locations.into_iter().next().map(|it| self.create_stale_citation_finding(id, it)));
                continue;
            }
            let base_locations = on_base.get(id).map_or(&[][..], Vec::as_slice);
            let status = Status::from_is_new(locations.len() > base_locations.len());
            locations.sort_by_cached_key(|location| (base_locations.binary_search(location).is_ok(), location.clone()));
            let format_suggestion = || {
                let renumbered =
                    self.clause_matches.get(id).and_then(|clause_match| clause_match.head).map(|head| head.id.as_str());
                renumbered.or_else(|| self.head.suggest_clause_id(id)).map(|id| format!("did you mean {id}?"))
            };
            let detail = (findings.len() < MAX_SUGGESTIONS).then(format_suggestion).flatten();
            let location = locations.into_iter().next();
            findings.push(Finding { location, detail, ..Finding::new(Rule::UnknownClause, status, Some(id)) });
        }
        let create_warning = |rule, tag: &Citation| {
            Finding::new(rule, Status::Warning, Some(&tag.clause)).with_location(get_citation_location(tag))
        };
        findings.extend(comparison.stray_tags.iter().map(|tag| create_warning(Rule::StrayTag, tag)));
        let unresolved = comparison.unresolved_citations.iter();
        findings.extend(unresolved.map(|it| create_warning(Rule::UnknownClause, it).with_cause(Cause::Unresolved)));
        findings
    }
}

/// Maps each cited ID that is not in `specs` to the sorted locations that cite it.
fn find_unknown_citations<'a>(
    tags: &'a [Citation],
    policy: &'a Policy,
    specs: &Specs,
) -> BTreeMap<&'a str, Vec<Location>> {
    let mut unknown: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tag in tags.iter().filter(|tag| specs.get_clause(&tag.clause).is_none()) {
        unknown.entry(tag.clause.as_str()).or_default().push(get_citation_location(tag));
    }
    for consumer in &policy.consumers {
        for id in consumer.clauses.iter().filter(|id| specs.get_clause(id).is_none()) {
            unknown.entry(id.as_str()).or_default().push(consumer.location.clone());
        }
    }
    unknown.values_mut().for_each(|locations| locations.sort());
    unknown
}

fn get_citation_location(tag: &Citation) -> Location {
    Location { path: tag.path.clone(), line: tag.line }
}
