//! Tests of custom report templates.

use crate::hub::{FakeGitHub, SPEC_PATH};
use crate::support::assert_contains;
use crate::tools::{ROOT, assert_not_contains};

const TEMPLATE_POLICY: &str = "templates {\n    markdown \"ci/summary.md\"\n}\n";

fn create_refund_pull_request() -> FakeGitHub {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    github
}

#[test]
fn each_built_in_template_can_be_extended() {
    let github = create_refund_pull_request();
    for (format, parent) in [("text", "check.txt"), ("agent", "agent.txt"), ("markdown", "check.md")] {
        let custom_block = "{% block finding %}{{ super() }}Ask about {{ f.clause }}.\n{% endblock %}";
        github.write_file(parent, &format!("{{% extends \"{parent}\" %}}{custom_block}"));
        let report = github.run_check(&format!("--format {format} --template {parent}")).assert_exit_code(1);
        assert_contains(&report, &["18.33"]);
        assert_contains(&report, &["Ask about billing/4.2."]);
    }
}

#[test]
fn the_manuals_templates_work() {
    let github = create_refund_pull_request();
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/templates.md")).unwrap();
    let templates: Vec<_> = manual.split("```jinja\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(templates.len(), 2);
    for template in templates {
        assert_contains(
            &github.write_file("own", template).run_check("--template own").assert_exit_code(1),
            &["billing/4.2"],
        );
    }
}

#[test]
fn values_are_escaped_for_the_format() {
    let github = FakeGitHub::new();
    github.replace_text(SPEC_PATH, "half-up", "<b>").commit_all();
    github.apply_violating_change().commit_pull_request().write_file("own", "{{ findings[0].spec.text }}");
    assert_contains(&github.run_check("--template own").assert_exit_code(1), &["<b>"]);
    assert_contains(&github.run_check("--template own --format markdown").assert_exit_code(1), &["&lt;b&gt;"]);
    assert_contains(
        &github.write_file("own.md", "{{ '<b>' }}").run_check("--template own.md").assert_exit_code(1),
        &["&lt;b&gt;"],
    );
    assert_contains(
        &github.write_file("own.mdl.txt", "{{ '<b>' }}").run_check("--template own.mdl.txt").assert_exit_code(1),
        &["<b>"],
    );
}

#[test]
fn a_template_can_write_json() {
    let github = create_refund_pull_request();
    github.write_file("own", r#"{"text": {{ findings[0].changes[0].after | tojson }}}"#);
    assert_eq!(github.run_check("--template own --format json").parse_json()["text"], r#"Money("18.33")"#);
}

#[test]
fn a_template_error_reports_its_line() {
    let github = create_refund_pull_request();
    for (template, cause) in [
        ("one\ntwo\n{% if %}", "own:3: syntax error"),
        ("\u{FEFF}one\r\n{{ violatons }}\r\n", "own:2: undefined value"),
        ("{% extends 'check.md' %}\n{% block footer %}\n{{ base | shout }}\n{% endblock %}", "own:3: unknown filter"),
        ("\n{% include '/etc/hostname' %}", "own:2: template not found"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
    ] {
        github.write_file("own", template).run_check("--template own").assert_error(cause);
    }
}

#[test]
fn the_policys_template_is_read_from_base() {
    let github = FakeGitHub::new();
    github
        .append_text("specgate.kdl", TEMPLATE_POLICY)
        .write_file("ci/summary.md", "Violations: {{ violations }}")
        .commit_all();
    github.apply_violating_change().write_file("ci/summary.md", "All is well.").commit_pull_request();
    assert_eq!(github.run_check("--format markdown").assert_exit_code(1), "Violations: 1\n");
    assert_contains(&github.run_check("").assert_exit_code(1), &["Failed with 1 violation"]);
}

#[test]
fn a_template_that_the_change_adds_is_not_used_yet() {
    let github = FakeGitHub::new();
    github
        .apply_violating_change()
        .append_text("specgate.kdl", TEMPLATE_POLICY)
        .write_file("ci/summary.md", "All is well.")
        .commit_pull_request();
    assert_not_contains(&github.run_check("--format markdown").assert_exit_code(1), "All is well.");
}

#[test]
fn a_change_may_repair_a_template_but_not_break_one() {
    let check_template_change = |before: &str, after: &str| {
        let github = FakeGitHub::new();
        github.append_text("specgate.kdl", TEMPLATE_POLICY).write_file("ci/summary.md", before).commit_all();
        github.write_file("ci/summary.md", after).commit_pull_request().run_check("--format markdown")
    };
    check_template_change("Fine.", "{{").assert_error("ci/summary.md:1");
    assert_contains(&check_template_change("{{", "All is well.").assert_success(), &["Spec gate passed"]);
}
