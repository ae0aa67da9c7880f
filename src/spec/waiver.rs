//! Parses and validates `spec-waiver` blocks.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use unicode_normalization::UnicodeNormalization;

use super::{FencedBlock, tokenizer};
use crate::finding::Location;
use crate::policy::WaiverRules;
use crate::util::time;
use crate::util::yaml::{self, Node, Value};

/// Bounds the findings of one waiver, each of which repeats its fields.
const MAX_CLAUSES: usize = 1000;
/// The tokenized values of `settled` that give no reason.
const PLACEHOLDERS: [&str; 18] = [
    "true",
    "yes",
    "false",
    "no",
    "none",
    "n / a",
    "na",
    "open",
    "later",
    "soon",
    "unknown",
    "unsettled",
    "not settled",
    "in progress",
    "wip",
    "x",
    "xxx",
    "placeholder",
];
/// The tokenized prefixes of a `settled` value that postpone the reason.
const PLACEHOLDER_PREFIXES: [&str; 8] = ["tbd", "tba", "tbc", "todo", "to do", "to be", "fixme", "not yet"];

#[derive(Clone, Debug)]
pub struct Waiver {
    pub location: Location,
    /// The number of lines between the fences.
    pub line_count: usize,
    /// The non-empty fields, normalized so that rewrapping or quoting a value is not an edit.
    pub fields: BTreeMap<String, String>,
    syntax_error: Option<WaiverError>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum WaiverError {
    #[error("it is not a YAML mapping ({0}); {1}")]
    Syntax(String, String),
    #[error("it has no value for `{}`{}", .0.join("`, `"), format_pr_hint(.0))]
    Missing(Vec<String>),
    #[error("`expires` is `{0}`, which is not a date written as YYYY-MM-DD")]
    NotADate(String),
    #[error("it expires in {days} days, and the limit is {limit}")]
    TooLong { days: i64, limit: u32 },
    #[error("`clause` lists more than {MAX_CLAUSES} IDs; split it into several waivers")]
    TooManyClauses,
    #[error("no clause has this ID{}", .nearest.as_ref().map(|id| format!("; did you mean {id}?")).unwrap_or_default())]
    UnknownClause { nearest: Option<String> },
    #[error("it belongs in {0}, where the clause's owners will see it")]
    Misplaced(String),
}

impl Waiver {
    pub fn parse(block: &FencedBlock) -> Self {
        let (fields, syntax_error) = match parse_fields(&block.text) {
            Ok(fields) => (fields, None),
            // Parse each line separately to recover the clause ID and the expiry date.
            Err(error) => {
                let parsed_fields = block.text.lines().filter_map(|line| parse_fields(line).ok()).flatten().collect();
                (parsed_fields, Some(WaiverError::Syntax(error, suggest_syntax_fix(&block.text))))
            }
        };
        Self { location: block.location.clone(), line_count: block.text.lines().count(), fields, syntax_error }
    }

    /// Normalizes the `value` of field `key` to the form stored in [`Self::fields`].
    pub fn normalize_value(key: &str, value: &str) -> String {
        let value = if key == "pr" { value.trim_start_matches('#') } else { value };
        let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
        // A clause ID must match its marker exactly, so it is not Unicode-normalized.
        if key == "clause" { value } else { value.nfc().collect() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str)
    }

    /// Yields the IDs in the `clause` field, which is one ID or a list.
    pub fn iter_clauses(&self) -> impl Iterator<Item = &str> {
        self.split_clause_field().take(MAX_CLAUSES)
    }

    fn split_clause_field(&self) -> impl Iterator<Item = &str> {
        self.get("clause").unwrap_or_default().split(',').map(str::trim).filter(|id| !id.is_empty())
    }

    /// Returns one copy of the waiver for each of its clauses, or a single copy if it names none.
    pub fn split_by_clause(&self) -> Vec<Self> {
        let with_clause = |id: &str| {
            let mut waiver = self.clone();
            waiver.fields.insert("clause".into(), id.into());
            waiver
        };
        if self.get("clause").is_some() { self.iter_clauses().map(with_clause).collect() } else { vec![self.clone()] }
    }

    /// Returns the tokens of field `key`, so that punctuation and letter case do not distinguish two values.
    pub fn tokenize_field(&self, key: &str) -> String {
        tokenizer::tokenize(self.get(key).unwrap_or_default())
    }

    /// Returns `true` if `value`, given for `settled`, does not say why the clause holds.
    pub fn is_placeholder(value: &str) -> bool {
        let is_bracketed =
            [('<', '>'), ('[', ']'), ('{', '}')].iter().any(|it| value.starts_with(it.0) && value.ends_with(it.1));
        let tokens = tokenizer::tokenize(value);
        let has_prefix = |prefix: &str| tokens.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(' '));
        // "Pending invoices were counted twice" is a reason.
        let is_pending = has_prefix("pending") && tokens.split_whitespace().count() <= 4;
        is_bracketed
            || is_pending
            || !value.contains(char::is_alphanumeric)
            || PLACEHOLDERS.contains(&tokens.trim_end())
            || PLACEHOLDER_PREFIXES.into_iter().any(has_prefix)
    }

    pub fn expires(&self) -> Option<NaiveDate> {
        time::parse_date(self.get("expires")?)
    }

    pub fn is_settled(&self) -> bool {
        self.get("settled").is_some_and(|value| !Self::is_placeholder(value))
    }

    /// Returns the number of days from `today` to the expiry date (zero on the last day), or `None` if settled.
    pub fn count_days_left(&self, today: NaiveDate) -> Option<i64> {
        self.expires().filter(|_| !self.is_settled()).map(|expires| (expires - today).num_days())
    }

    pub fn references_pr(&self, number: u64) -> bool {
        self.get("pr").and_then(|pr| pr.parse().ok()) == Some(number)
    }

    /// Returns the first error in the waiver's syntax or fields. Its location is not validated.
    pub fn find_error(&self, rules: &WaiverRules, today: NaiveDate) -> Option<WaiverError> {
        if self.syntax_error.is_some() {
            return self.syntax_error.clone();
        }
        let missing: Vec<_> = rules.required.iter().filter(|key| self.get(key).is_none()).cloned().collect();
        if !missing.is_empty() {
            return Some(WaiverError::Missing(missing));
        }
        if self.split_clause_field().nth(MAX_CLAUSES).is_some() {
            return Some(WaiverError::TooManyClauses);
        }
        let Some(expires) = self.expires() else {
            return self.get("expires").map(|it| WaiverError::NotADate(it.into()));
        };
        let days = (expires - today).num_days();
        (days > rules.max_days.into()).then_some(WaiverError::TooLong { days, limit: rules.max_days })
    }
}

fn parse_fields(source: &str) -> Result<BTreeMap<String, String>, String> {
    let node = yaml::parse_with_alias_budget(source, 4 * source.len()).map_err(|error| error.message)?;
    let Value::Map(pairs) = &node.value else { return Err("no `key: value` lines".into()) };
    let parse_field = |(key, value): &(Node, Node)| {
        let key = flatten_node(key).to_lowercase();
        let value = Waiver::normalize_value(&key, &flatten_node(value));
        (!value.trim_matches([',', ' ']).is_empty()).then_some((key, value))
    };
    Ok(pairs.iter().filter_map(parse_field).collect())
}

fn flatten_node(node: &Node) -> String {
    let parts: Vec<String> = match &node.value {
        Value::Scalar { .. } => return node.as_text().unwrap_or_default().trim().to_owned(),
        Value::List(items) => items.iter().map(flatten_node).filter(|item| !item.is_empty()).collect(),
        Value::Map(pairs) => {
            pairs.iter().map(|(key, value)| format!("{}: {}", flatten_node(key), flatten_node(value))).collect()
        }
    };
    parts.join(", ")
}

fn suggest_syntax_fix(source: &str) -> String {
    let values = || source.lines().filter_map(|line| Some(line.split_once(':')?.1));
    let mut first_characters = values().chain(source.lines()).filter_map(|text| text.chars().next());
    let needs_quotes = |value: &str| {
        !value.starts_with(['"', '\'']) && (value.starts_with('@') || value.contains(": ") || value.ends_with(':'))
    };
    if let Some(space) = first_characters.find(|c| c.is_whitespace() && !c.is_ascii()) {
        format!("U+{:04X} is not an ASCII space; replace it with one", u32::from(space))
    } else if values().map(str::trim).any(needs_quotes) {
        "put quotes around a value that starts with @ or contains a colon".into()
    } else {
        "write each field once, as `key: \"value\"` on a line of its own".into()
    }
}

fn format_pr_hint(missing: &[String]) -> &'static str {
    if missing.iter().any(|key| key == "pr") { " (an unquoted # starts a comment: write `pr: 1842`)" } else { "" }
}
