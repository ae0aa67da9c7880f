//! Reads the base and head specs, and checks the specs and the policy themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Error, GateContext};
use crate::finding::{Cause, Finding, Location, Rule, Status};
use crate::git::{Diff, Tree};
use crate::policy::{Policies, Policy};
use crate::spec::{self, Clause, Document, FenceKind, Specs, Waiver};
use crate::util::paths::strip_directory_prefix;

/// Reads each revision with the spec patterns of both, so that changing an area's path cannot hide an edit.
pub(super) fn read_specs(diff: &Diff, policies: &Policies) -> Result<(Specs, Specs), Error> {
    let policies = [&policies.effective_policy, &policies.head];
    let base = Specs::read(&diff.base, &policies, &Specs::default())?;
    let head = Specs::read(&diff.head, &policies, &base)?;
    Ok((base, head))
}

/// Reads the changed Markdown files that are not specs. They may contain the text of an added or removed
/// clause.
pub(super) fn read_non_spec_documents(diff: &Diff, base: &Specs, head: &Specs) -> Result<(Specs, Specs), Error> {
    if base.iter_clauses().map(|clause| &clause.id).eq(head.iter_clauses().map(|clause| &clause.id)) {
        return Ok(Default::default());
    }
    let read = |tree: &Tree, specs: &Specs| {
        let paths = diff.paths.iter().map(|changed| &changed.path).filter(|path| spec::is_markdown(path));
        Specs::read_candidates(tree, paths.filter(|path| specs.get_document(path).is_none()).cloned().collect())
    };
    Ok((read(&diff.base, base)?, read(&diff.head, head)?))
}

impl GateContext<'_> {
    pub(super) fn check_specs(&self) -> Result<Vec<Finding>, Error> {
        let mut findings = self.check_duplicate_clauses()?;
        findings.extend(self.check_vendored_specs());
        findings.extend(self.check_misplaced_blocks());
        for (name, area) in &self.policies.head.areas {
            for pattern in area.specs.iter().filter(|pattern| self.head.get_document(pattern.as_str()).is_none()) {
                if pattern.find_files(&self.diff.head)?.is_empty() {
                    let finding =
                        Finding::new(Rule::MissingSpec, Status::Warning, None).with_location(area.location.clone());
                    findings
                        .push(finding.with_detail(format!("no file of the area {name} matches {}", pattern.as_str())));
                }
            }
        }
        for (format, location) in &self.policies.head.formats {
            let is_in_root = |document: &Arc<Document>| strip_directory_prefix(&format.root, &document.path).is_some();
            if !self.head.documents.iter().any(is_in_root) {
                let finding = Finding::new(Rule::MissingSpec, Status::Warning, None).with_location(location.clone());
                findings.push(finding.with_detail(format!(
                    "{} contains no {} spec",
                    format.root,
                    format.kind.get_name()
                )));
            }
        }
        let detail = match self.policies.is_initial {
            true => "base has none that can be read, so head's rules judged this change",
            false => "base's rules judged this change",
        };
        for path in &self.policies.edited_paths {
            let location = Location { path: path.clone(), line: 1 };
            findings.push(
                Finding::new(Rule::PolicyChanged, Status::Notice, None).with_location(location).with_detail(detail),
            );
        }
        Ok(findings)
    }

    fn check_misplaced_blocks(&self) -> impl Iterator<Item = Finding> {
        self.head.documents.iter().flat_map(|document| &document.misplaced_blocks).map(|(kind, block)| {
            let (rule, clause) = match kind {
                FenceKind::Waiver => {
                    let cited = Waiver::parse(block).iter_clauses().next().map(String::from);
                    (Rule::WaiverInvalid, cited.or_else(|| block.clause.clone()))
                }
                FenceKind::Example => (Rule::ExampleBroken, block.clause.clone()),
            };
            let finding = Finding::new(rule, Status::Warning, clause.as_deref()).with_cause(Cause::Misplaced);
            let detail = format!("open it with `~~~{}`, without indentation, and close it with `~~~`", kind.get_info());
            finding.with_location(block.location.clone()).with_detail(detail)
        })
    }

    fn check_duplicate_clauses(&self) -> Result<Vec<Finding>, Error> {
        let on_head = find_duplicate_ids(self.head, &self.diff.head, &self.policies.head)?;
        if on_head.is_empty() {
            return Ok(Vec::new());
        }
        let on_base = find_duplicate_ids(self.base, &self.diff.base, &self.policies.base)?;
        let mut findings = Vec::new();
        for (id, clauses) in on_head {
            let [first, .., last] = clauses[..] else { continue };
            let status = Status::from_is_new(clauses.len() > on_base.get(id).map_or(0, Vec::len));
            let finding = Finding::new(Rule::DuplicateClause, status, Some(id)).with_location(last.location.clone());
            findings.push(
                finding.with_detail(format!("it is first used at {}:{}", first.location.path, first.location.line)),
            );
        }
        Ok(findings)
    }
}

/// Groups the clauses that share an ID, considering only the files that `policy` lists.
fn find_duplicate_ids<'a>(
    specs: &'a Specs,
    tree: &Tree,
    policy: &Policy,
) -> Result<BTreeMap<&'a str, Vec<&'a Clause>>, Error> {
    let is_duplicate =
        |clause: &&Clause| specs.get_clause(&clause.id).is_some_and(|first| first.location != clause.location);
    let repeated: BTreeSet<_> = specs.iter_clauses().filter(is_duplicate).map(|clause| &clause.id).collect();
    let mut duplicates: BTreeMap<_, Vec<_>> = BTreeMap::new();
    if !repeated.is_empty() {
        let policy_specs = Specs::read(tree, &[policy], specs)?;
        for clause in specs
            .iter_clauses()
            .filter(|it| repeated.contains(&it.id) && policy_specs.get_document(&it.location.path).is_some())
        {
            duplicates.entry(clause.id.as_str()).or_default().push(clause);
        }
    }
    Ok(duplicates)
}
