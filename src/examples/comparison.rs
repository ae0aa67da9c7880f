//! Matches base examples with head examples, and compares their outputs.

use std::collections::BTreeSet;

use super::argument::Argument;
use super::classes::ClassIndex;
use super::example::{Example, Job};
use super::outcome::{Failure, Output, RunResult, get_stable_outcome};
use super::scheduler::ExecutionResults;
use super::value::{Difference, Strictness, create_excerpt};
use super::{ClauseExample, Comparison, Error, ExampleDiagnostic, Runners};
use crate::finding::{Change, ChangeKind, Side};
use crate::git::{Diff, Tree};

struct OutputComparator<'a> {
    runners: &'a Runners,
    diff: &'a Diff,
    results: &'a ExecutionResults,
    classes: ClassIndex<'a>,
    comparison: Comparison,
}

/// Compares the `results` of both revisions. `dropped` are the base examples that head deleted or edited.
pub fn compare_results(
    runners: &Runners,
    diff: &Diff,
    results: &ExecutionResults,
    base: &[ClauseExample],
    head: &[ClauseExample],
    dropped: &[&ClauseExample],
) -> Result<Comparison, Error> {
    let comparison = Comparison { limitations: results.limitations.clone(), ..Comparison::default() };
    let mut comparator = OutputComparator { runners, diff, results, classes: ClassIndex::new(diff), comparison };
    let is_new = |new: &ClauseExample| {
        !base.iter().any(|old| old.clause == new.clause && old.example.job.has_same_inputs(&new.example.job))
    };
    let (mut added, kept): (Vec<_>, Vec<_>) = head.iter().partition(|clause_example| is_new(clause_example));
    let mut successors = Vec::new();
    for clause_example in kept {
        comparator.compare_head_example(clause_example, ExampleOrigin::Base)?;
    }
    for old in dropped {
        successors.extend(comparator.compare_dropped_example(old, &added, head)?);
    }
    added.retain(|new| !successors.iter().any(|successor| std::ptr::eq(*successor, *new)));
    for clause_example in added {
        comparator.compare_head_example(clause_example, ExampleOrigin::Head)?;
    }
    Ok(comparator.comparison)
}

/// The first revision that has an example with the same inputs.
#[derive(PartialEq, Eq)]
enum ExampleOrigin {
    Base,
    Head,
}

impl OutputComparator<'_> {
    /// Compares the outputs of a head example on both revisions.
    fn compare_head_example(&mut self, clause_example: &ClauseExample, origin: ExampleOrigin) -> Result<(), Error> {
        let is_new = origin == ExampleOrigin::Head;
        let Example { job, filter, .. } = &clause_example.example;
        let after = match get_stable_outcome(&self.results.head[job], filter) {
            Ok(after) => after,
            Err(failure) => {
                self.comparison.broken.push(create_diagnostic(clause_example, failure));
                return Ok(());
            }
        };
        match get_stable_outcome(&self.results.base[job], filter) {
            Err(failure) if is_new && failure.is_target_mismatch() => {}
            Err(failure) => self.record_base_failure(clause_example, failure),
            Ok(before)
                if is_new
                    && !self.find_differences(job, &before, &after)?.is_empty()
                    && self.passes_new_option(job)? => {}
            Ok(before) => self.compare_outputs(clause_example, &before, &after)?,
        }
        Ok(())
    }

    fn find_differences(&self, job: &Job, before: &Output, after: &Output) -> Result<Vec<Difference>, Error> {
        let [old_classes, new_classes] = [before, after].map(|output| output.get_value().list_classes());
        let mut unshared_classes = BTreeSet::new();
        if let Some(runner) = self.runners.find_by_runtime(job.runtime_name).filter(|_| old_classes != new_classes) {
            let classes = old_classes.into_iter().chain(new_classes).collect();
            unshared_classes = self.classes.find_unshared_classes(runner, classes)?;
        }
        Ok(before.find_differences(after, Strictness::AcrossRevisions { unshared_classes: &unshared_classes }))
    }

    fn compare_outputs(
        &mut self,
        clause_example: &ClauseExample,
        before: &Output,
        after: &Output,
    ) -> Result<(), Error> {
        let Example { job, filter, raises, .. } = &clause_example.example;
        let differences = self.find_differences(job, before, after)?;
        if let Output::Raised { .. } = after {
            if differences.is_empty() && !raises {
                let detail =
                    format!("it {after} on both sides, so it protects little; correct it, or add `raises: true`");
                self.comparison.warnings.push(create_diagnostic(clause_example, detail));
            }
        } else if differences.is_empty() {
            let missing: Vec<_> = filter
                .select
                .iter()
                .filter(|path| !after.get_value().contains_path(path))
                .map(String::as_str)
                .collect();
            if !missing.is_empty() {
                let detail = format!("neither side's output has `{}`; correct `select`", missing.join("`, `"));
                if missing.len() == filter.select.len() {
                    self.comparison.broken.push(create_diagnostic(clause_example, detail));
                    return Ok(());
                }
                self.comparison.warnings.push(create_diagnostic(clause_example, detail));
            }
        }
        self.record_differences(clause_example, Side::Head, differences);
        Ok(())
    }

    /// Compares `old`, which only base has. Returns its successor in `added`, if any: the example that calls the renamed
    /// code, which then needs no separate comparison.
    fn compare_dropped_example<'c>(
        &mut self,
        old: &ClauseExample,
        added: &[&'c ClauseExample],
        head: &[ClauseExample],
    ) -> Result<Option<&'c ClauseExample>, Error> {
        let Example { job, filter, .. } = &old.example;
        let before = match get_stable_outcome(&self.results.base[job], filter) {
            Ok(before) => before,
            Err(failure) => {
                self.record_base_failure(old, failure);
                return Ok(None);
            }
        };
        let get_head_outcome = |job| get_stable_outcome(&self.results.head[job], filter);
        let is_broken = |new: &ClauseExample| {
            get_stable_outcome(&self.results.head[&new.example.job], &new.example.filter).is_err()
        };
        let is_successor = |new: &ClauseExample| new.clause == old.clause && has_same_values(job, &new.example.job);
        let after = get_head_outcome(job);
        let mut candidates = Vec::new();
        for &new in added.iter().filter(|new| is_successor(new)) {
            if after
                .as_ref()
                .map_or_else(|it| Ok(it.is_target_mismatch()), |_| self.has_obsolete_arguments(job, &new.example.job))?
            {
                let has_same_output = match get_head_outcome(&new.example.job) {
                    Ok(after) => self.find_differences(job, &before, &after)?.is_empty(),
                    Err(_) => false,
                };
                let has_same_name = new.example.job.call.get_function_name() == job.call.get_function_name();
                candidates.push(((!has_same_name, !has_same_output), new));
            }
        }
        let successor = candidates.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, new)| new);
        match (successor, successor.map_or(after, |new| get_head_outcome(&new.example.job))) {
            (Some(new), _) if is_broken(new) => return Ok(None),
            (Some(new), Ok(after)) => self.compare_outputs(new, &before, &after)?,
            (None, Ok(after)) => self.record_differences(old, Side::Base, self.find_differences(job, &before, &after)?),
            (_, Err(_)) if head.iter().any(|new| is_successor(new) && is_broken(new)) => {}
            (_, Err(failure)) => {
                let difference = Difference::new("", &before.to_string(), &format!("no output: {failure}"));
                self.record_differences(old, Side::Base, vec![difference]);
            }
        }
        Ok(successor)
    }

    fn record_base_failure(&mut self, clause_example: &ClauseExample, failure: Failure) {
        let diagnostics = match failure {
            Failure::WrongRevisionImport(_) => &mut self.comparison.broken,
            Failure::PrepareFailed(_) => &mut self.comparison.limitations,
            _ => &mut self.comparison.skipped,
        };
        let detail = format!("on base, {failure}");
        if !matches!(failure, Failure::PrepareFailed(_)) || !diagnostics.iter().any(|it| it.detail.ends_with(&detail)) {
            diagnostics.push(create_diagnostic(clause_example, detail));
        }
    }

    fn record_differences(&mut self, clause_example: &ClauseExample, side: Side, differences: Vec<Difference>) {
        *self.comparison.compared.entry(clause_example.clause.clone()).or_default() += 1;
        let (location, test) = (&clause_example.example.location, Some(clause_example.example.format_label()));
        for difference in differences {
            let (before, after) = (Some(difference.before), Some(difference.after));
            let changes = self.comparison.changes.entry(clause_example.clause.clone()).or_default();
            if !changes
                .iter()
                .any(|existing| (&existing.test, &existing.before, &existing.after) == (&test, &before, &after))
            {
                let (kind, path, line, test) = (ChangeKind::Output, location.path.clone(), location.line, test.clone());
                changes.push(Change {
                    kind,
                    path,
                    line,
                    side,
                    before,
                    after,
                    test,
                    tests: 1,
                    consumer: None,
                    source_line: None,
                    context: Default::default(),
                });
            }
        }
    }

    /// Returns `true` if `old` runs on head only because its language accepts any arguments, while `new` passes the
    /// arguments that head expects.
    fn has_obsolete_arguments(&self, old: &Job, new: &Job) -> Result<bool, Error> {
        let [base, head] = [&self.results.base, &self.results.head].map(|side| &side[old][0]);
        let count_arguments = |job: &Job| if let Argument::List(items) = &job.call.args { items.len() } else { 1 };
        if count_arguments(old) != count_arguments(new) && base.arity != head.arity {
            return Ok(true);
        }
        let runner = self.runners.find_by_runtime(old.runtime_name).filter(|it| it.ignores_unknown_arguments());
        let module = Vec::from_iter(runner.and(old.modules.first().cloned()));
        for (key, _) in old
            .call
            .args
            .iter_named_values()
            .filter(|(key, _)| new.call.args.iter_named_values().all(|(kept, _)| kept != *key))
        {
            // A module that only re-exports the function never contained `key`.
            let (before, after) = match contains_identifier(&self.diff.base, &module, key)? {
                true => (true, &module),
                false => (contains_identifier(&self.diff.base, &base.loaded_files, key)?, &head.loaded_files),
            };
            if before && !contains_identifier(&self.diff.head, after, key)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns `true` if `job` passes an option that head's code references and base's code ignores.
    fn passes_new_option(&self, job: &Job) -> Result<bool, Error> {
        let [base, head]: [&RunResult; 2] = [&self.results.base, &self.results.head].map(|side| &side[job][0]);
        for (key, _) in job.call.args.iter_named_values() {
            if contains_identifier(&self.diff.head, &head.loaded_files, key)?
                && !contains_identifier(&self.diff.base, &base.loaded_files, key)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns `true` if `old` and `new` pass the same scalars. Names and nesting may differ, but a name that both use
/// must keep its value.
fn has_same_values(old: &Job, new: &Job) -> bool {
    let get_values = |job: &'_ Job, name: &str| {
        let named = job.call.args.iter_named_values().filter(|(key, _)| *key == name);
        let mut values: Vec<_> = named.flat_map(|(_, value)| value.list_scalars()).cloned().collect();
        values.sort();
        values
    };
    let is_unchanged = |name| {
        new.call.args.iter_named_values().all(|(key, _)| key != name) || get_values(old, name) == get_values(new, name)
    };
    (old.now, old.call.args.list_scalars(), old.list_operands())
        == (new.now, new.call.args.list_scalars(), new.list_operands())
        && old.call.args.iter_named_values().all(|(name, _)| is_unchanged(name))
}

fn contains_identifier(tree: &Tree, files: &[String], identifier: &str) -> Result<bool, Error> {
    let is_identifier_character = |c: char| c.is_alphanumeric() || "_$".contains(c);
    for file in files {
        let text = tree.read_text(file)?.unwrap_or_default();
        let is_whole_identifier = |(offset, _)| {
            !text[..offset].ends_with(is_identifier_character)
                && !text[offset + identifier.len()..].starts_with(is_identifier_character)
        };
        if text.match_indices(identifier).any(is_whole_identifier) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn create_diagnostic(clause_example: &ClauseExample, detail: impl ToString) -> ExampleDiagnostic {
    let detail = format!("{}: {}", create_excerpt(&clause_example.example.job.call.target, 0), detail.to_string());
    ExampleDiagnostic {
        clause: Some(clause_example.clause.clone()),
        location: clause_example.example.location.clone(),
        detail,
    }
}
