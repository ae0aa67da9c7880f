//! Converts findings to line annotations for GitHub and SARIF.

use std::collections::HashMap;
use std::time::Duration;

use minijinja::value::Serde;
use minijinja::{Value, context};

use super::environment::{self, Markup};
use super::shared_changes::{self, FindingView};
use super::{Error, Report};
use crate::finding::{Change, Finding, Location, Rule, Side, Status};
use crate::gate::Review;
use crate::git::{Diff, Tree};
use crate::policy::POLICY_PATH;
use crate::util::diff::{Algorithm, DiffOp, DiffTag, align_items};

/// After this timeout the line diff is approximate.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Annotation<'a> {
    pub finding: &'a Finding,
    pub change: Option<&'a Change>,
    pub location: Location,
    pub title: String,
    pub message: String,
}

impl Report<'_> {
    /// Returns at most `limit` annotations for the findings with `status`, located in `target_tree`. An edit that
    /// affects several clauses gets one annotation.
    ///
    /// Review requests come first. They belong to status `Waived`, or to `Warning` if the spec has no code owner.
    pub fn create_annotations(
        &self,
        status: Status,
        limit: usize,
        target_tree: &Tree,
    ) -> Result<Vec<Annotation<'_>>, Error> {
        let mut annotations = self.create_review_annotations(status, limit, target_tree)?;
        let views = shared_changes::group_shared_changes(self.iter_findings(status));
        annotations.extend(self.annotate_findings(views, limit - annotations.len(), target_tree)?);
        Ok(annotations)
    }

    pub(super) fn iter_findings(&self, status: Status) -> impl Iterator<Item = &Finding> {
        self.verdict.findings.iter().filter(move |finding| finding.status == status)
    }

    fn create_review_annotations(
        &self,
        status: Status,
        limit: usize,
        target_tree: &Tree,
    ) -> Result<Vec<Annotation<'_>>, Error> {
        let has_status = |it: &&Review| status == if it.owners.is_empty() { Status::Warning } else { Status::Waived };
        let mut line_mapper = LineMapper { diff: self.diff, target_tree, diff_cache: HashMap::new() };
        let mut annotations = Vec::new();
        for review in self.verdict.reviews.iter().filter(has_status).take(limit) {
            let mut findings = self.iter_findings(Status::SpecUpdated).chain(self.iter_findings(Status::Waived));
            let is_in_file = |finding: &&Finding| finding.spec.as_ref().is_some_and(|spec| spec.path == review.path);
            let Some(finding) = findings.find(is_in_file) else { continue };
            annotations.push(Annotation {
                finding,
                change: None,
                location: line_mapper.resolve_location(finding, None)?,
                title: "The spec's owner has to review this change".into(),
                message: super::render_review_note(review)?,
            });
        }
        Ok(annotations)
    }

    /// Returns at most `limit` annotations for `views`. Every finding gets one before any finding gets a second.
    pub(super) fn annotate_findings<'a>(
        &'a self,
        mut views: Vec<FindingView<'a>>,
        limit: usize,
        target_tree: &Tree,
    ) -> Result<Vec<Annotation<'a>>, Error> {
        views.retain(|view| !view.edits.is_empty() || view.shown_under.is_empty());
        let views: Vec<_> = views.iter().take(limit).map(|view| (view, Value::from(Serde(view.finding)))).collect();
        let mut slots: Vec<_> = (views.iter())
            .flat_map(|entry| (0..entry.0.edits.len().max(1)).map(move |edit_index| (edit_index, entry)))
            .collect();
        slots.sort_by_key(|&(edit_index, _)| edit_index);

        let environment = environment::create_environment(Markup::Plain)?;
        let template = environment.get_template("annotation.txt")?;
        let mut line_mapper = LineMapper { diff: self.diff, target_tree, diff_cache: HashMap::new() };
        let mut annotations = Vec::new();
        for (edit_index, (view, f)) in slots.into_iter().take(limit) {
            let edit = view.edits.get(edit_index);
            let (finding, change) = (view.finding, edit.map(|edit| edit.change));
            let text = template.render(context! { f => f.clone(), c => Serde(edit) })?;
            let (title, message) = text.split_once('\n').unwrap_or((&text, ""));
            let (title, message) = (title.to_owned(), message.trim().to_owned());
            annotations.push(Annotation {
                finding,
                change,
                location: line_mapper.resolve_location(finding, change)?,
                title,
                message,
            });
        }
        Ok(annotations)
    }
}

/// Maps line numbers from base or head to the tree that is annotated.
struct LineMapper<'a> {
    diff: &'a Diff,
    target_tree: &'a Tree,
    diff_cache: HashMap<(Side, &'a str), Vec<DiffOp>>,
}

impl<'a> LineMapper<'a> {
    /// Returns the location of `change` or `finding`, or that of the clause if the file is not in `target_tree`.
    fn resolve_location(&mut self, finding: &'a Finding, change: Option<&'a Change>) -> Result<Location, Error> {
        let side = if finding.rule == Rule::WaiverDropped { Side::Base } else { Side::Head };
        let candidates = [
            change.map(|change| (change.side, change.path.as_str(), change.line)),
            finding.location.as_ref().map(|location| (side, location.path.as_str(), location.line)),
            finding.spec.as_ref().map(|spec| (spec.side, spec.path.as_str(), spec.line)),
        ];
        for (side, path, line) in candidates.into_iter().flatten() {
            if self.target_tree.is_file(path)? {
                return Ok(Location { path: path.to_owned(), line: self.map_line(side, path, line)? });
            }
        }
        let (_, path, line) = candidates.into_iter().flatten().next().unwrap_or((side, POLICY_PATH, 1));
        Ok(Location { path: path.to_owned(), line: line.max(1) })
    }

    /// Maps `line` of `path` on `side` to `target_tree`. A deleted line maps to the line before the deletion.
    fn map_line(&mut self, side: Side, path: &'a str, line: u32) -> Result<u32, Error> {
        let source = if side == Side::Base { &self.diff.base } else { &self.diff.head };
        if !self.diff_cache.contains_key(&(side, path))
            && source.get_object_id(path)? != self.target_tree.get_object_id(path)?
        {
            let [old, new] =
                [source.read_text(path)?, self.target_tree.read_text(path)?].map(Option::unwrap_or_default);
            let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.lines()));
            self.diff_cache.insert((side, path), align_items(Algorithm::Myers, &old, &new, DIFF_TIMEOUT));
        }
        let index = line.saturating_sub(1) as usize;
        let mut edits = self.diff_cache.get(&(side, path)).into_iter().flatten().map(DiffOp::as_tag_tuple);
        let mapped_line = edits.find(|(_, old, _)| old.contains(&index)).map(|(tag, old, new)| match tag {
            DiffTag::Delete => new.start,
            _ => (new.start + index - old.start + 1).min(new.end),
        });
        Ok(mapped_line.and_then(|mapped_line| u32::try_from(mapped_line).ok()).unwrap_or(line).max(1))
    }
}
