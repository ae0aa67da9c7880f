//! Data types for the findings that the gate reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

/// The result of applying one rule to a clause, waiver, tag or policy file.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub status: Status,
    /// The clause ID on base, or the cited ID if no such clause exists.
    pub clause: Option<String>,
    /// The primary location of a finding without `changes`.
    #[serde(rename = "place")]
    pub location: Option<Location>,
    /// The special case of `rule` that applies, if reports word it differently.
    pub cause: Option<Cause>,
    /// A description of this occurrence, if `rule` alone does not explain it.
    pub detail: Option<String>,
    pub changes: Vec<Change>,
    pub spec: Option<ClauseText>,
    /// The fields of the waiver that applies to the finding, or that the finding reports on.
    pub waiver: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    CoEdit,
    Behaviour,
    Regression,
    NotRun,
    ExampleBroken,
    NotChecked,
    WaiverInvalid,
    WaiverExpired,
    WaiverExpiring,
    WaiverDropped,
    UnknownClause,
    DuplicateClause,
    StrayTag,
    MissingSpec,
    CopyEdited,
    PolicyChanged,
    ClauseEdited,
    ExamplesRemoved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A result changed, and the clause's waiver was added already settled.
    AddedSettled,
    /// The waiver's `settled` value gives no reason, so the waiver is open.
    Placeholder,
    /// The waiver's `owner` is not a code owner of the spec.
    ForeignOwner,
    /// A waiver or an example has the wrong fence or indentation.
    Misplaced,
    /// A test was skipped under a condition that base already had.
    KnownSkip,
    /// The regression run has no verdict for a test.
    RegressionRun,
    /// A test cites the old number of a clause whose position changed.
    Shifted,
    /// A citation in a format's own syntax is ambiguous or names no clause.
    Unresolved,
}

/// The status of a finding. Reports list findings in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Violation,
    Warning,
    Waived,
    SpecUpdated,
    Notice,
}

/// A repository-relative path and a 1-based line number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    pub path: String,
    pub line: u32,
}

/// The head version of a clause, or the base version if head has no marker for it.
#[derive(Clone, Debug, Serialize)]
pub struct ClauseText {
    pub id: String,
    pub path: String,
    pub line: u32,
    pub side: Side,
    pub title: Option<String>,
    /// The Markdown source, excluding the heading, comments, waivers and examples.
    pub text: String,
    /// The text on base, if the change edits or deletes the clause.
    pub before: Option<String>,
    /// The owners of `path` according to CODEOWNERS on base.
    pub owners: Vec<String>,
}

impl Finding {
    pub fn new(rule: Rule, status: Status, clause: Option<&str>) -> Self {
        let clause = clause.map(String::from);
        Self {
            rule,
            status,
            clause,
            location: None,
            cause: None,
            detail: None,
            changes: Vec::new(),
            spec: None,
            waiver: None,
        }
    }

    pub fn with_location(self, location: Location) -> Self {
        Self { location: Some(location), ..self }
    }

    pub fn with_cause(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn with_detail(self, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }
}

impl Rule {
    /// Returns `true` if a waiver can excuse a violation of this rule.
    pub fn is_waivable(self) -> bool {
        matches!(self, Self::CoEdit | Self::Behaviour | Self::Regression | Self::NotRun)
    }

    /// Returns `true` if a finding of this rule with `changes` shows that the production code gives another result.
    pub fn is_changed_result(self, changes: &[Change]) -> bool {
        matches!(self, Self::Behaviour | Self::Regression)
            || changes.iter().any(|change| matches!(change.kind, ChangeKind::Expected | ChangeKind::Snapshot))
    }
}

impl Status {
    /// Returns `Violation` for an error that this change introduces (`is_new`), and `Warning` for an existing one.
    pub fn from_is_new(is_new: bool) -> Self {
        if is_new { Self::Violation } else { Self::Warning }
    }
}

/// One difference between base and head, located at the edit that caused it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub path: String,
    pub line: u32,
    /// The revision that `path` and `line` refer to. It is base if the code was removed.
    pub side: Side,
    pub before: Option<String>,
    pub after: Option<String>,
    /// The name of the first test that this difference affects.
    pub test: Option<String>,
    /// The number of affected tests.
    pub tests: usize,
    /// The consumer whose mapping cites the clause, for a test without a tag of its own.
    pub consumer: Option<String>,
    /// The text of `line`, if it says more than `before` and `after`.
    pub source_line: Option<String>,
    #[serde(skip)]
    pub context: ChangeContext,
}

/// The data with which reports show a change as part of a diff.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangeContext {
    /// The location of the first claim that the change affects, if that claim was evaluated.
    pub claim: Option<Arc<ClaimSpans>>,
    /// One claim of each of some other tests that the change affects.
    pub other_claims: Vec<Arc<ClaimSpans>>,
    /// Whether `before` or `after` describes an effect that the source text does not show.
    pub has_description: bool,
    pub is_in_production_code: bool,
}

/// The source lines of a claim's test and assertion.
#[derive(Debug, PartialEq, Eq)]
pub struct ClaimSpans {
    pub test_name: String,
    pub base_test: LineSpan,
    pub base_assertion: LineSpan,
    /// The head test that has the name of `base_test`, or is its renamed form.
    pub head_test: Option<LineSpan>,
    /// The head test that contains the assertion most similar to `base_assertion`.
    pub similar_test: Option<LineSpan>,
}

/// An inclusive range of 1-based line numbers in the file at `path`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LineSpan {
    pub path: String,
    pub first: u32,
    pub last: u32,
}

impl LineSpan {
    pub fn contains(&self, path: &str, line: u32) -> bool {
        self.path == path && (self.first..=self.last).contains(&line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Expected,
    Input,
    Comparison,
    Step,
    Removed,
    Disabled,
    Untagged,
    Snapshot,
    /// An edit of code that is compared by tokens, whose effect is unknown.
    Lines,
    /// The test invokes production code differently, or the assertion is stricter.
    Reshaped,
    /// A field of an example's output.
    Output,
    /// The result of a test in a real run.
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    Base,
    Head,
}
