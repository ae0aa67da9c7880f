//! Adds a waiver under its clause, or renews or settles an existing waiver.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};

use super::code_owners::CodeOwners;
use super::line_editor::FileLines;
use super::{Checkout, Error, WriteResult};
use crate::spec::{Document, Waiver};
use crate::util::{text, yaml};

const DEFAULT_DAYS: u32 = 30;
/// The order in which fields are written after `clause`. Unlisted fields follow these.
const FIELD_ORDER: [&str; 4] = ["reason", "owner", "pr", "expires"];

type Fields = BTreeMap<String, String>;

pub struct WaiverRequest {
    pub clauses: BTreeSet<String>,
    /// The spec file on base of each clause that has no marker in the working tree.
    pub base_paths: BTreeMap<String, String>,
    /// The fields to set. Without a `reason`, they apply to all open waivers of the clauses.
    pub fields: Fields,
    /// The number of days from `today` to the expiry date, if `--days` is given.
    pub days: Option<u32>,
    pub today: NaiveDate,
}

/// Edits the file that contains a clause's waivers.
struct WaiverEditor<'a> {
    checkout: &'a Checkout,
    request: &'a WaiverRequest,
    path: &'a str,
    lines: FileLines,
}

/// Writes the waivers of `request`: at most one new block in each file.
pub fn write_waivers(checkout: &Checkout, request: &WaiverRequest) -> Result<Vec<WriteResult>, Error> {
    let fields = request.fields.iter().map(|(key, value)| (key.to_lowercase(), Waiver::normalize_value(key, value)));
    let fields: Fields = fields.filter(|(key, _)| key != "clause").collect();
    if let Some(value) = fields.get("settled").filter(|value| Waiver::is_placeholder(value)) {
        return Err(Error::Placeholder(value.clone()));
    }
    let mut ids_by_path: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for id in &request.clauses {
        ids_by_path.entry(find_waiver_path(checkout, request, id, &fields)?).or_default().insert(id.as_str());
    }
    ids_by_path.iter().map(|(path, ids)| write_file(checkout, request, path, ids, &fields)).collect()
}

/// Returns the file in which the waiver of clause `id` is written.
fn find_waiver_path<'a>(
    Checkout { policy, specs, .. }: &'a Checkout,
    request: &'a WaiverRequest,
    id: &str,
    fields: &Fields,
) -> Result<&'a str, Error> {
    let default_path =
        specs.get_clause(id).map(|it| policy.find_origin(id).map_or(it.get_waiver_path(), |it| it.waivers.as_str()));
    // A waiver is settled in its current file, even if its clause was moved or deleted.
    let is_to_settle = |waiver: &&Waiver| {
        fields.contains_key("settled") && waiver.iter_clauses().any(|it| it == id) && matches_fields(waiver, fields)
    };
    let to_settle = specs.iter_waivers().filter(is_to_settle).min_by_key(|waiver| waiver.is_settled());
    (to_settle.map(|waiver| waiver.location.path.as_str()))
        .or(default_path)
        .or(request.base_paths.get(id).map(String::as_str))
        .ok_or_else(|| Error::UnknownClause { id: id.into(), nearest: specs.suggest_clause_id(id).map(String::from) })
}

/// Updates the waivers in `path` that match `fields` and one of `ids`, and adds one waiver for the remaining `ids`.
fn write_file(
    checkout: &Checkout,
    request: &WaiverRequest,
    path: &str,
    ids: &BTreeSet<&str>,
    fields: &Fields,
) -> Result<WriteResult, Error> {
    let file = checkout.repository.lock_file(path)?;
    let mut editor =
        WaiverEditor { checkout, request, path, lines: FileLines::new(path, file.content().unwrap_or_default())? };
    let before = editor.parse_document();
    let (mut waiver_texts, mut remaining_ids) = (Vec::new(), ids.clone());
    let is_match = |it: &&Waiver| it.iter_clauses().any(|id| ids.contains(id)) && matches_fields(it, fields);
    // Iterate in reverse, so that an edit does not shift the lines of the remaining waivers.
    for waiver in before.waivers.iter().rev().filter(is_match) {
        let is_settling = fields.contains_key("settled") && !waiver.is_settled();
        if let Some(other) = waiver.iter_clauses().find(|id| is_settling && !ids.contains(id)) {
            return Err(Error::PartlySettled { path: path.into(), line: waiver.location.line, other: other.into() });
        }
        waiver_texts.insert(0, editor.update_waiver(waiver, fields.clone(), &before)?);
        for id in waiver.iter_clauses() {
            remaining_ids.remove(id);
        }
    }
    if let Some(id) = remaining_ids.first() {
        if !fields.contains_key("reason") {
            return Err(Error::NoOpenWaiver((*id).into()));
        }
        let first_clause = editor.parse_document().clauses.into_iter().find(|it| remaining_ids.contains(&*it.id));
        let end = first_clause.map_or(editor.lines.len(), |clause| clause.last_line as usize);
        waiver_texts.push(editor.add_waiver(end, &Vec::from_iter(remaining_ids), fields.clone(), &before)?);
    }
    super::write_if_changed(file, &editor.lines.to_bytes(), waiver_texts.join("\n"))
}

/// Returns `true` if the request applies to `waiver`: it has the requested `reason`, if any, and is either open or
/// already settled with the requested text.
fn matches_fields(waiver: &Waiver, requested_fields: &Fields) -> bool {
    let field_matches = |key: &str| waiver.get(key) == requested_fields.get(key).map(String::as_str);
    (field_matches("reason") || !requested_fields.contains_key("reason"))
        && (field_matches("settled") || !waiver.is_settled())
}

impl WaiverEditor<'_> {
    fn parse_document(&self) -> Document {
        Document::parse(self.path, &text::decode(&self.lines.to_bytes()))
    }

    fn add_waiver(
        &mut self,
        line_index: usize,
        ids: &[&str],
        mut fields: Fields,
        before: &Document,
    ) -> Result<String, Error> {
        if !fields.contains_key("owner") {
            let owners = CodeOwners::read(&self.checkout.tree)?;
            let owner = owners.find_owners(self.path).first().ok_or_else(|| Error::NoOwner(self.path.to_owned()))?;
            fields.insert("owner".into(), owner.clone());
        }
        if !fields.contains_key("pr") {
            let branch = self.checkout.repository.get_current_branch().ok_or(Error::NoBranch)?;
            fields.insert("pr".into(), Waiver::normalize_value("pr", &branch));
        }
        fields.insert("expires".into(), self.compute_expiry());

        let mut ordered: Vec<_> = fields.iter().collect();
        ordered.sort_by_key(|(key, _)| FIELD_ORDER.iter().position(|first| first == key).unwrap_or(usize::MAX));
        let body: String = ordered.iter().map(|(key, value)| format_field(key, value) + "\n").collect();
        let clause = match ids {
            [id] => format_field("clause", id),
            _ => format!(
                "clause:{}",
                ids.iter().map(|id| format!("\n  - {}", yaml::format_scalar(id))).collect::<String>()
            ),
        };
        self.lines.insert_block(line_index, &format!("~~~spec-waiver\n{clause}\n{body}~~~"));
        fields.insert("clause".into(), ids.join(", "));
        self.verify_edit(line_index, &fields, before)
    }

    fn update_waiver(
        &mut self,
        waiver: &Waiver,
        mut requested_fields: Fields,
        before: &Document,
    ) -> Result<String, Error> {
        let has_expired = waiver.count_days_left(self.request.today).is_some_and(|days| days < 0);
        if self.request.days.is_some()
            || waiver.expires().is_none()
            || has_expired && !requested_fields.contains_key("settled")
        {
            requested_fields.insert("expires".into(), self.compute_expiry());
        }
        let fence = waiver.location.line as usize - 1;
        let mut end = fence + 1 + waiver.line_count;
        // The prefix of every line of the block, when it is inside a list or a block quote.
        let prefix = self.lines.get_line(fence + 1);
        let prefix = &prefix[..prefix.len() - prefix.trim_start_matches([' ', '\t', '>']).len()];
        for (key, value) in requested_fields.iter().filter(|(key, value)| waiver.get(key) != Some(value)) {
            let line = |index| self.lines.get_line(index).strip_prefix(prefix).unwrap_or_default().to_lowercase();
            let defines_key = |&index: &usize| line(index).split_once(':').is_some_and(|it| it.0.trim_end() == key);
            let start = (fence + 1..end).find(defines_key).unwrap_or(end);
            let is_continuation = |&index: &usize| line(index).starts_with([' ', '-']);
            let replaced = start..(start + 1..end).find(|index| !is_continuation(index)).unwrap_or(end);
            end = end + 1 - replaced.len();
            self.lines.replace_lines(replaced, &format!("{prefix}{}", format_field(key, value)));
        }
        let mut fields = waiver.fields.clone();
        fields.extend(requested_fields);
        self.verify_edit(fence, &fields, before)
    }

    /// Reparses the file and verifies that the first waiver after `line_index` has `fields`, and that no clause differs
    /// from `before`. Returns the text of that waiver.
    fn verify_edit(&self, line_index: usize, fields: &Fields, before: &Document) -> Result<String, Error> {
        let after = self.parse_document();
        let get_clause_tokens =
            |it: &Document| it.clauses.iter().map(|it| (it.id.clone(), it.tokens.clone())).collect::<Vec<_>>();
        let unwritable = || Error::Unwritable { path: self.path.to_owned(), line: line_index + 1 };
        let waiver =
            after.waivers.iter().find(|waiver| waiver.location.line as usize > line_index).ok_or_else(unwritable)?;
        if let Some(error) = waiver.find_error(&self.checkout.policy.waivers, self.request.today) {
            return Err(Error::InvalidWaiver(error));
        }
        if waiver.fields != *fields || get_clause_tokens(&after) != get_clause_tokens(before) {
            return Err(unwritable());
        }
        let fence = waiver.location.line as usize - 1;
        Ok((fence..fence + waiver.line_count + 2).map(|index| self.lines.get_line(index) + "\n").collect())
    }

    fn compute_expiry(&self) -> String {
        let days = self.request.days.unwrap_or(DEFAULT_DAYS.min(self.checkout.policy.waivers.max_days));
        self.request.today.checked_add_days(Days::new(days.into())).unwrap_or(NaiveDate::MAX).to_string()
    }
}

fn format_field(key: &str, value: &str) -> String {
    format!("{}: {}", yaml::format_scalar(key), yaml::format_scalar(value))
}
