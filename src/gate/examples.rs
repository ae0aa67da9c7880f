//! Applies the rules for executable examples.

use super::waivers::Waivers;
use super::{CheckStatistics, Error, GateContext};
use crate::claims::list_example_runners;
use crate::examples::{self, ClauseExample, Example, ExampleDiagnostic};
use crate::finding::{Finding, Rule, Status};
use crate::spec::FencedBlock;

impl GateContext<'_> {
    /// Returns the examples on base that parse. The others were invalid before this change.
    pub(super) fn parse_base_examples(&self) -> Vec<ClauseExample> {
        let runners = list_example_runners(self.options.languages);
        let parse_example = |block: &FencedBlock| {
            let example = Example::parse(block, &self.policies.effective_policy.examples, &runners).ok()?;
            Some(ClauseExample { clause: block.clause.clone()?, example })
        };
        self.base.iter_examples().filter_map(parse_example).collect()
    }

    /// Runs the examples and appends their findings. Adds a detail to each `co-edit` finding whose clause's
    /// examples produce the same output on base and head.
    pub(super) fn run_examples(
        &self,
        base: &[ClauseExample],
        waivers: &Waivers,
        findings: &mut Vec<Finding>,
        statistics: &mut CheckStatistics,
    ) -> Result<(), Error> {
        let head = self.parse_head_examples(findings);
        let runners = list_example_runners(self.options.languages);
        let comparison =
            examples::compare_examples(&runners, self.diff, self.policies, [base, &head], self.options.progress)?;
        let replace_key_with_id = |diagnostic: ExampleDiagnostic| {
            let clause = diagnostic.clause.and_then(|key| Some(self.clause_matches.get(&key)?.id().to_owned()));
            ExampleDiagnostic { clause, ..diagnostic }
        };
        for (rule, status, diagnostics) in [
            (Rule::ExampleBroken, Status::Violation, comparison.broken),
            (Rule::ExampleBroken, Status::Warning, comparison.warnings),
            (Rule::NotChecked, Status::Warning, comparison.limitations),
        ] {
            let create_finding = |it: ExampleDiagnostic| {
                Finding::new(rule, status, it.clause.as_deref()).with_location(it.location).with_detail(it.detail)
            };
            findings.extend(diagnostics.into_iter().map(replace_key_with_id).map(create_finding));
        }
        for (key, changes) in comparison.changes {
            findings.extend(self.create_drift_finding(Rule::Behaviour, &key, changes, waivers));
        }
        statistics.examples = comparison.compared.values().sum();
        statistics.skipped_examples = comparison.skipped.into_iter().map(replace_key_with_id).collect();

        for (key, count) in comparison.compared {
            let clause = Some(key);
            let is_example_finding =
                |it: &Finding| it.clause == clause && matches!(it.rule, Rule::Behaviour | Rule::ExampleBroken);
            let outputs_match = !findings.iter().any(is_example_finding)
                && statistics.skipped_examples.iter().all(|it| it.clause != clause);
            let is_co_edit =
                |it: &&mut Finding| it.clause == clause && it.rule == Rule::CoEdit && it.status != Status::Notice;
            for finding in findings.iter_mut().filter(is_co_edit).filter(|_| outputs_match) {
                let examples = if count == 1 { "example gives".into() } else { format!("{count} examples give") };
                finding.detail = Some(format!("The clause's {examples} the same output on both sides."));
            }
        }
        Ok(())
    }

    /// Returns the runnable examples on head, and appends a finding to `findings` for each other example.
    fn parse_head_examples(&self, findings: &mut Vec<Finding>) -> Vec<ClauseExample> {
        let (runners, mut clause_examples) = (list_example_runners(self.options.languages), Vec::new());
        for block in self.head.iter_examples() {
            let key = block.clause.as_deref().map(|id| self.clause_matches.resolve_key(id));
            let id = key.and_then(|key| self.clause_matches.get(key)).map(|clause_match| clause_match.id());
            let is_in_sidecar = || self.head.get_document(&block.location.path).is_some_and(|it| it.is_from_format);
            match (key, Example::parse(block, &self.policies.effective_policy.examples, &runners)) {
                _ if id.is_none() && (key.is_some() || is_in_sidecar()) => {
                    let finding = Finding::new(Rule::ExampleBroken, Status::Violation, block.clause.as_deref());
                    let detail = "an example outside a clause needs `clause`, with the ID of an existing clause";
                    findings.push(finding.with_location(block.location.clone()).with_detail(detail));
                }
                (Some(key), Ok(example)) => clause_examples.push(ClauseExample { clause: key.to_owned(), example }),
                (Some(_), Err(error)) => {
                    let finding = Finding::new(Rule::ExampleBroken, Status::Violation, id);
                    findings.push(finding.with_location(error.get_location(block)).with_detail(error.message));
                }
                (None, _) => {
                    let finding =
                        Finding::new(Rule::NotChecked, Status::Warning, None).with_location(block.location.clone());
                    findings.push(
                        finding.with_detail("this example is outside every clause; move it under a clause's marker"),
                    );
                }
            }
        }
        clause_examples
    }
}
