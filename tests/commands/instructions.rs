use crate::*;

#[test]
fn writing_refreshes_only_its_own_section() {
    let repo = create_billing_repo();
    repo.run_specgate("instructions --write").assert_success();
    repo.write_file("AGENTS.md", format!("Before.\n{}After.", repo.read_file("AGENTS.md")));
    let old = repo.read_file("AGENTS.md");
    assert_contains(&old, &["- billing/4.2: 4.2 Refunds\n- billing/5.1"]);

    repo.replace_text(SPEC_PATH, "Late fees", "Penalties");
    repo.run_specgate("instructions --write").assert_success();
    assert_eq!(repo.read_file("AGENTS.md"), old.replace("Late fees", "Penalties"));
    assert_eq!(repo.run_specgate("instructions --write --format json").parse_json()["action"], "kept");

    repo.replace_text("AGENTS.md", "<!-- specgate:end -->", "");
    repo.run_specgate("instructions --write").assert_error("is missing one of its two marker comments");
}

#[test]
fn markers_in_a_code_block_are_text() {
    let repo = create_billing_repo();
    let text = "```\n<!-- specgate:start -->\nKeep this.\n<!-- specgate:end -->\n```\n";
    repo.write_file("AGENTS.md", text);
    repo.run_specgate("instructions --write").assert_success();
    let written = repo.read_file("AGENTS.md");
    assert!(written.starts_with(text) && written.contains("billing/4.2"), "{written}");
    assert_eq!(repo.run_specgate("instructions --write --format json").parse_json()["action"], "kept");
}

#[test]
fn a_heading_is_escaped() {
    let repo = create_billing_repo();
    repo.replace_text(SPEC_PATH, "Late fees", "`<!-- specgate:end -->`");
    assert!(!repo.run_specgate("instructions").assert_success().contains("<!--"));
}

#[test]
fn the_policy_or_a_flag_replaces_the_template() {
    let repo = create_billing_repo();
    repo.write_file("specgate.kdl", format!("{POLICY}templates {{ instructions \"rule.md\"; }}\n"));
    repo.write_file("rule.md", "{% extends 'instructions.md' %}{% block rule %}Ask first.\n{% endblock %}");
    assert!(
        repo.run_specgate("instructions")
            .assert_success()
            .starts_with("Ask first.\n\nspecs/billing.md holds 2 clauses")
    );
    repo.write_file("other.md", "{{ specs[0].clauses[1].text }}");
    assert_eq!(
        repo.run_specgate("instructions --template other.md").assert_success(),
        "A late invoice costs 5 more.\n"
    );
    repo.write_file("other.md", "\n{{ clause.id }}");
    repo.run_specgate("instructions --template other.md").assert_error("other.md:2");
}

#[test]
fn many_clauses_are_only_counted() {
    let repo = create_billing_repo();
    repo.write_file(
        SPEC_PATH,
        (0..2000).map(|n| format!("<!-- spec:billing/{n} -->\nRule {n}.\n")).collect::<String>(),
    );
    let text = repo.run_specgate("instructions").assert_success();
    assert!(text.len() < 2000 && text.contains("2000 clauses"), "{text}");
}
