//! SARIF 2.1.0, with the fields that GitHub's code scanning requires.

use std::collections::{BTreeSet, HashMap};

use minijinja::context;
use minijinja::value::Serde;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::annotations::Annotation;
use super::environment::{self, Markup};
use super::shared_changes::FindingView;
use super::{Error, Report, escape};
use crate::finding::{Rule, Status};

const SCHEMA_URL: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// The maximum number of results that GitHub keeps per run.
const MAX_RESULTS: usize = 5000;

/// Waived findings and edited clauses are notifications, because code scanning would show results as open alerts.
const LEVELS: [(Status, &str); 3] =
    [(Status::Violation, "error"), (Status::Warning, "warning"), (Status::Notice, "note")];

pub(super) fn render_sarif(report: &Report) -> Result<String, Error> {
    let (mut results, mut rules) = (Vec::new(), BTreeSet::new());
    let mut occurrence_counts = HashMap::new();
    for (status, level) in LEVELS {
        let views = report.iter_findings(status).map(FindingView::new).collect();
        for annotation in report.annotate_findings(views, MAX_RESULTS - results.len(), &report.diff.head)? {
            let fingerprint = compute_fingerprint(&annotation);
            let occurrence = occurrence_counts.entry(fingerprint).and_modify(|count| *count += 1).or_insert(1);
            rules.insert(annotation.finding.rule);
            results.push(create_result(&annotation, level, &format!("{fingerprint:016x}:{occurrence}")));
        }
    }
    let rules = rules.into_iter().map(create_rule_descriptor).collect::<Result<Vec<_>, _>>()?;
    let driver = json!({ "name": "specgate", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules });
    let notifications = report.verdict.reviews.iter().zip(report.render_review_notes()?).map(|(review, note)| {
        json!({ "level": if review.owners.is_empty() { "warning" } else { "note" }, "message": create_message(&note) })
    });
    let invocation = json!({
        "executionSuccessful": true,
        "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
        "properties": { "base": report.base, "head": report.head },
    });
    let run = json!({ "invocations": [invocation], "tool": { "driver": driver }, "results": results });
    Ok(escape::to_escaped_json(&json!({ "$schema": SCHEMA_URL, "version": "2.1.0", "runs": [run] }))?)
}

/// Hashes an annotation without its line number, so that an alert persists across edits above it.
fn compute_fingerprint(Annotation { finding, change, location, .. }: &Annotation) -> u64 {
    let change = change.map(|change| (&change.test, &change.before));
    xxh3_64(json!([finding.rule, finding.clause, location.path, change]).to_string().as_bytes())
}

fn create_message(text: &str) -> Value {
    // In a message, brackets make a link and braces a placeholder.
    let text = text.trim_end().replace('[', "\\[").replace(']', "\\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn create_result(annotation: &Annotation, level: &str, fingerprint: &str) -> Value {
    let Annotation { finding, location, title, message, .. } = annotation;
    json!({
        "ruleId": finding.rule,
        "level": level,
        "message": create_message(&format!("{title}\n{message}")),
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": escape::encode_url_path(&location.path) },
            "region": { "startLine": location.line, "startColumn": 1, "endLine": location.line, "endColumn": 1 },
        } }],
        "partialFingerprints": { "primaryLocationLineHash": fingerprint },
    })
}

fn create_rule_descriptor(rule: Rule) -> Result<Value, Error> {
    let text = environment::create_environment(Markup::Plain)?
        .get_template("rule.txt")?
        .render(context! { rule => Serde(rule) })?;
    let text = text.trim();
    let summary = text.lines().next().unwrap_or_default();
    Ok(json!({
        "id": rule,
        "shortDescription": { "text": summary },
        "fullDescription": { "text": text },
        "help": { "text": text },
    }))
}
