//! Groups the changes of a finding into sections: one for each edited test, and one for each edit that several tests
//! share. A section shows the lines of the diff, so it is accurate even where the matcher paired the wrong assertions.

mod groups;
mod line_diff;
mod listing;
mod notes;
mod sources;
mod usage;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use self::groups::{Group, Member, group_members};
use self::line_diff::{DiffLine, LineKind, find_line_index};
use self::listing::{Listing, Scope, Selection};
use self::notes::{Label, Note, create_notes};
use self::sources::SourceCache;
use self::usage::{EditedNames, may_read_usage};
use super::shared_changes::Edit;
use crate::finding::{Change, ChangeKind, ClaimSpans, LineSpan, Side};
use crate::git::{Diff, Error};

/// The maximum number of changes of one report that are grouped. Each further one is a section without a listing.
const MAX_GROUPED_CHANGES: usize = 1000;
const MAX_SEPARATE_TOKEN_EDITS: usize = 2;

#[derive(Serialize)]
pub struct Section<'a> {
    /// The first change, at the location of the section. It is shown by itself if there are no `listings`.
    #[serde(flatten)]
    change: Change,
    clauses: Vec<&'a str>,
    notes: Vec<Note>,
    /// Whether the values of `edits` show the whole edit, so that the `listings` are optional.
    pub is_quoted: bool,
    #[serde(skip)]
    pub edits: Vec<&'a Edit<'a>>,
    listings: Vec<Listing>,
    /// The first change of each other test that has the same notes and edited lines.
    duplicates: Vec<Change>,
}

impl<'a> Section<'a> {
    fn from_edit(edit: &'a Edit<'a>) -> Self {
        let (notes, listings, duplicates) = Default::default();
        Self {
            change: edit.change.clone(),
            clauses: edit.clauses.clone(),
            notes,
            is_quoted: true,
            edits: vec![edit],
            listings,
            duplicates,
        }
    }
}

/// Returns the indexes in `lines`, the diff of the test of `claim`, of the assertions that `group` affects.
fn list_assertion_indexes(group: &Group, claim: &ClaimSpans, lines: &[DiffLine]) -> BTreeSet<usize> {
    let claims = group.iter_members().map(|it| it.spans).chain([claim]);
    let assertions = claims.map(|it| &it.base_assertion).filter(|it| it.path == claim.base_test.path);
    let find_index = |number| find_line_index(lines, Side::Base, number);
    assertions.filter_map(|it| Some(find_index(it.first)?..=find_index(it.last)?)).flatten().collect()
}

/// Returns the edited line of `lines`, the diff of a test at `path`, that has the most significant of `members`.
fn find_main_line<'l>(members: &[Member], path: &str, lines: &'l [DiffLine]) -> Option<&'l DiffLine> {
    let located = members.iter().filter_map(|it| Some((it.edit.change, &lines[it.find_index(path, lines)?])));
    let main = located.filter(|(_, line)| line.is_edited()).min_by_key(|(it, _)| (it.kind, it.side == Side::Base));
    main.map(|(_, line)| line).or_else(|| lines.iter().find(|line| line.is_edited_code()))
}

/// Moves each section that repeats the edit of an earlier test to the `duplicates` of that test's section.
fn merge_duplicates(sections: Vec<Section>) -> Vec<Section> {
    let (mut unique, mut indexes) = (Vec::<Section>::new(), HashMap::new());
    for section in sections {
        let index = match &section.listings[..] {
            [listing] if listing.scope == Scope::Test => {
                let key = (section.notes.clone(), section.clauses.clone(), section.is_quoted, listing.list_edits());
                *indexes.entry(key).or_insert(unique.len())
            }
            _ => unique.len(),
        };
        match unique.get_mut(index) {
            Some(first) => {
                first.duplicates.push(section.change);
                first.edits.extend(section.edits);
            }
            None => unique.push(section),
        }
    }
    unique
}

pub struct SectionBuilder<'d> {
    sources: SourceCache<'d>,
    grouped_count: usize,
    /// The base tests whose diff a section of the current finding shows.
    listed_tests: HashSet<LineSpan>,
}

impl<'d> SectionBuilder<'d> {
    pub fn new(diff: &'d Diff) -> Self {
        Self { sources: SourceCache::new(diff), grouped_count: 0, listed_tests: HashSet::new() }
    }

    /// Returns the sections for the `edits` of one finding, ordered by their first label and then by location.
    pub fn build_sections<'a>(&mut self, edits: &'a [Edit<'a>]) -> Result<Vec<Section<'a>>, Error> {
        let (mut members, mut sections) = (Vec::new(), Vec::new());
        let mut token_edits = IndexMap::<_, Vec<_>>::new();
        for edit in edits {
            if edit.change.kind == ChangeKind::Lines {
                token_edits.entry((&edit.change.path, &edit.change.test)).or_default().push(edit);
                continue;
            }
            let member = edit.change.context.claim.as_deref().map(|spans| Member { edit, spans });
            let is_listed = |member: &Member| match edit.change.kind {
                ChangeKind::Snapshot => member.is_in_test(),
                kind => kind != ChangeKind::Untagged,
            };
            match member.filter(|it| self.grouped_count + members.len() < MAX_GROUPED_CHANGES && is_listed(it)) {
                Some(member) => members.push(member),
                None => sections.push(Section::from_edit(edit)),
            }
        }
        self.grouped_count += members.len();
        self.listed_tests.clear();
        for edits in token_edits.into_values() {
            sections.extend(self.create_token_sections(edits)?);
        }
        for group in group_members(members, &mut self.sources)? {
            match self.create_section(&group)? {
                Some(section) => sections.push(section),
                None => sections.extend(group.iter_members().map(|it| Section::from_edit(it.edit))),
            }
        }
        sections.sort_by_key(|it| it.notes.first().map_or(Label::Disabled, |note| note.label));
        Ok(merge_duplicates(sections))
    }

    /// Returns the sections for `edits`, which affect one test and lie in one file that is compared by tokens. More
    /// than a few are shown as one diff.
    fn create_token_sections<'a>(&mut self, edits: Vec<&'a Edit<'a>>) -> Result<Vec<Section<'a>>, Error> {
        if edits.len() <= MAX_SEPARATE_TOKEN_EDITS || self.grouped_count + edits.len() > MAX_GROUPED_CHANGES {
            return Ok(edits.into_iter().map(Section::from_edit).collect());
        }
        self.grouped_count += edits.len();
        let (first, lines) = (edits[0], self.sources.diff_file(&edits[0].change.path)?);
        let change_indexes =
            edits.iter().filter_map(|it| find_line_index(&lines, it.change.side, it.change.line)).collect();
        let selection = Selection {
            lines: &lines,
            scope: Scope::Tokens,
            is_cause: true,
            change_indexes,
            assertion_indexes: BTreeSet::new(),
        };
        let (listings, notes) = (
            vec![selection.create_listing(&first.change.path)],
            vec![Note { label: Label::Tokens, values: Vec::new() }],
        );
        Ok(vec![Section { notes, listings, is_quoted: false, edits, ..Section::from_edit(first) }])
    }

    /// Returns the listing of `cluster`, whose members lie outside their tests, and the notes on it.
    fn list_cluster(&mut self, cluster: &[Member]) -> Result<(Listing, Vec<Note>), Error> {
        let Change { path, context, .. } = cluster[0].edit.change;
        let lines = self.sources.diff_file(path)?;
        let change_indexes = cluster.iter().filter_map(|it| it.find_index(path, &lines)).collect();
        let scope = if context.is_in_production_code { Scope::Production } else { Scope::Support };
        let selection =
            Selection { lines: &lines, scope, is_cause: true, change_indexes, assertion_indexes: BTreeSet::new() };
        Ok((selection.create_listing(path), create_notes(cluster, path, &lines)))
    }

    /// Returns the listing of the code before `test`, in its file, that uses one of `names`.
    fn list_usage(&mut self, names: &EditedNames, test: &LineSpan) -> Result<Option<Listing>, Error> {
        let lines = self.sources.diff_file(&test.path)?;
        let Some(index) = names.find_earlier_use(&lines, test) else { return Ok(None) };
        let (change_indexes, assertion_indexes) = (Vec::new(), BTreeSet::from([index]));
        let selection =
            Selection { lines: &lines, scope: Scope::Usage, is_cause: false, change_indexes, assertion_indexes };
        Ok(Some(selection.create_listing(&test.path)))
    }

    /// Returns the section of `group`, or `None` if no edited line shows its changes.
    fn create_section<'a>(&mut self, group: &Group<'a>) -> Result<Option<Section<'a>>, Error> {
        let Some(first) = group.iter_members().next() else { return Ok(None) };
        let is_test_edit = !group.test_members.is_empty();
        let clusters: Vec<_> = group.clusters.iter().map(|it| self.list_cluster(it)).collect::<Result<_, _>>()?;
        let names =
            clusters.first().filter(|_| !is_test_edit).map(|it| EditedNames::new(&it.0, &first.spans.base_test.path));
        let claim = names.as_ref().map_or(Ok(first.spans), |it| it.select_claim(first, &mut self.sources))?;
        let base_test = &claim.base_test;
        let head_test = claim.head_test.as_ref().or_else(|| group.find_most_similar_test());
        let (path, lines) =
            (&head_test.unwrap_or(base_test).path, self.sources.diff_spans([Some(base_test), head_test])?);
        let mut assertion_indexes = list_assertion_indexes(group, claim, &lines);
        let is_expected =
            names.as_ref().is_none_or(|it| it.is_expected_by(assertion_indexes.iter().map(|&it| &lines[it])));
        let use_index = names.as_ref().and_then(|names| lines.iter().skip(1).position(|it| names.is_mentioned_by(it)));
        assertion_indexes.extend(use_index.map(|index| index + 1));
        let usage =
            names.filter(|_| use_index.is_none()).map(|it| self.list_usage(&it, base_test)).transpose()?.flatten();
        let is_example_relevant = usage.as_ref().is_none_or(|it| may_read_usage(it, &lines));
        let test_listing = Selection {
            lines: &lines,
            scope: Scope::Test,
            is_cause: is_test_edit,
            change_indexes: group.test_members.iter().filter_map(|it| it.find_index(path, &lines)).collect(),
            assertion_indexes,
        }
        .create_listing(path);

        let mut section = Section::from_edit(first.edit);
        let clauses = group.iter_members().flat_map(|it| it.edit.clauses.iter().copied());
        section.clauses = IndexSet::<_>::from_iter(clauses).into_iter().collect();
        if is_test_edit {
            let Some(line) = find_main_line(&group.test_members, path, &lines) else { return Ok(None) };
            let side = line.get_side();
            let path = if side == Side::Base { &base_test.path } else { path }.clone();
            section.change = Change { path, line: line.numbers[side as usize], side, ..section.change };
            section.notes = create_notes(&group.test_members, &test_listing.path, &lines);
        } else {
            section.change.tests = group.count_tests();
            section.change.test = Some(claim.test_name.clone());
        }
        if first.spans.head_test.is_none() {
            let label = if head_test.is_some() { Label::TestReplaced } else { Label::TestRemoved };
            section.notes.retain(|note| note.label == Label::Expected && !note.values.is_empty());
            section.notes.push(Note { label, values: Vec::new() });
        }
        for (listing, mut notes) in clusters {
            // The matcher takes every value that the expected operand is computed from for an expected value.
            if listing.scope == Scope::Support && !is_expected {
                notes.iter_mut().filter(|it| it.label == Label::Expected).for_each(|it| it.label = Label::Value);
            }
            if listing.list_edits().is_empty() {
                return Ok(None);
            }
            // The diff of the test already shows that it uses a new helper.
            if !is_test_edit || listing.lines.iter().any(|line| line.kind == LineKind::Removed) {
                section.listings.push(listing);
                section.notes.extend(notes);
            }
        }
        section.listings.extend(usage);
        section.notes.sort_by_key(|it| (it.label, it.values.is_empty()));
        let implies =
            |it: &Note, next: &Note| it.label == next.label || (it.label, next.label) == (Label::Input, Label::Setup);
        section.notes.dedup_by(|next, it| implies(it, next) && next.values.is_empty());
        section.edits = group.iter_members().map(|it| it.edit).collect();
        let is_quoted = |edit: &&Edit| section.notes.iter().any(|note| note.quotes_change(edit.change));
        section.is_quoted = section.edits.iter().all(is_quoted);
        let disables_tests = !is_test_edit && section.notes.iter().all(|note| note.label == Label::Disabled);
        let shows_test = is_example_relevant && !disables_tests && !test_listing.lines.is_empty();
        if shows_test && self.listed_tests.insert(base_test.clone()) {
            section.listings.insert(if is_test_edit { 0 } else { section.listings.len() }, test_listing);
        }
        Ok(Some(section))
    }
}
