//! Tests on generated test suites: random rewrites, random edits, and code that exceeds the evaluation limits.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod generator;
mod languages;
mod large_inputs;
mod limits;
mod properties;
#[path = "../support/mod.rs"]
mod support;
mod unknown_constructs;

use std::collections::BTreeMap;

use support::{Files, Repo};

fn create_files_with_spec(clauses: usize, tests: &[(String, String)]) -> Files {
    let spec = (0..clauses).map(|n| format!("<!-- spec:rules/{n} -->\n## {n}\nRule {n} holds.\n\n")).collect();
    let common =
        [("specs/rules.md".to_owned(), spec), ("specs/index.json".into(), r#"{"rules": "specs/rules.md"}"#.into())];
    common.into_iter().chain(tests.iter().cloned()).map(|(path, text)| (path, text.into_bytes())).collect()
}

/// Returns the changes of each violated clause, by clause number. Test file `n` of each revision cites `rules/n`.
fn find_violations(base: &[(String, String)], head: &[(String, String)]) -> BTreeMap<usize, String> {
    let create_revision = |tests| create_files_with_spec(base.len(), tests);
    let report = Repo::with_commits(&create_revision(base), &create_revision(head))
        .run_specgate("check --base main --head change --format json")
        .parse_json();
    let violations = report["findings"].as_array().unwrap().iter().filter(|it| it["status"] == "violation");
    let number = |clause: &str| clause.trim_start_matches("rules/").parse().unwrap();
    violations.map(|it| (number(it["clause"].as_str().unwrap()), it["changes"].to_string())).collect()
}
