use crate::*;

const PLAIN_SPEC: &str =
    "---\ntitle: Billing\n---\n# Billing\nIntroduction.\n\n## 4. Refunds\n\n### 4.2 Partial refunds
Unused days are refunded.\n\n#### Examples\nTen days.\n\n```\n## Not a heading\n```\n\n> ## Quoted\n> Text.
\nLate fees\n---------\nFive more.\n\n## Late fees\nTen more.\n";

fn list_marked_ids(repo: &Repo, arguments: &str) -> Vec<String> {
    format_rows(&repo.run_specgate(&format!("mark {arguments} --format json")).parse_json()["clauses"], &["/id"])
}

#[test]
fn each_rule_gets_one_marker_and_no_other_byte_changes() {
    for (prefix, line_ending) in [("", "\n"), ("\u{FEFF}", "\r\n")] {
        let (repo, original) = (create_billing_repo(), format!("{prefix}{}", PLAIN_SPEC.replace('\n', line_ending)));
        repo.write_file(SPEC_PATH, &original);
        let ids = list_marked_ids(&repo, SPEC_PATH);
        assert_eq!(ids, ["billing/4.2", "billing/late-fees", "billing/late-fees-2"]);
        let marked = repo.read_file(SPEC_PATH);
        let remove_marker = |text: String, id| text.replace(&format!("<!-- spec:{id} -->{line_ending}"), "");
        assert_eq!(ids.iter().fold(marked.clone(), remove_marker), original);
        assert_contains(&repo.run_specgate("coverage").assert_success(), &["1 of 3 clauses protected"]);

        assert_contains(&repo.run_specgate(&format!("mark {SPEC_PATH}")).assert_success(), &["Kept specs/billing.md"]);
        assert_eq!(repo.read_file(SPEC_PATH), marked);
    }
}

#[test]
fn a_marker_on_the_first_line_follows_the_byte_order_mark() {
    let repo = create_billing_repo();
    repo.write_file(SPEC_PATH, "\u{FEFF}# Refunds\nText.");
    assert_contains(&repo.run_specgate("mark specs/billing.md").assert_success(), &["<!-- spec:billing/refunds -->"]);
    assert_eq!(repo.read_file(SPEC_PATH), "\u{FEFF}<!-- spec:billing/refunds -->\n# Refunds\nText.");
}

#[test]
fn headings_are_selected_by_number_or_title() {
    let repo = create_billing_repo();
    repo.write_file(SPEC_PATH, PLAIN_SPEC);
    repo.run_specgate("mark specs/billing.md 4 Missing").assert_error("no heading \"Missing\"");
    assert_eq!(list_marked_ids(&repo, "specs/billing.md 4"), ["billing/4"]);
    // Without a selection, an existing clause is never split.
    assert_eq!(list_marked_ids(&repo, SPEC_PATH), ["billing/late-fees", "billing/late-fees-2"]);
    assert_eq!(list_marked_ids(&repo, "specs/billing.md 'partial refunds' 4"), ["billing/4.2"]);
}

#[test]
fn a_spec_that_the_policy_omits_becomes_an_area() {
    let repo = Repo::new();
    repo.write_file("docs/Billing Rules.md", PLAIN_SPEC);
    repo.write_file("docs/more.md", PLAIN_SPEC);
    repo.commit_all("Start");
    repo.run_specgate("init").assert_success();
    assert_eq!(list_marked_ids(&repo, "'docs/Billing Rules.md' 4.2"), ["billing-rules/4.2"]);
    assert_eq!(repo.list_findings(), ["notice policy-changed"]);
    repo.run_specgate("mark docs/more.md --area billing-rules").assert_error("does not list docs/more.md");
    repo.run_specgate("mark docs/missing.md").assert_error("not an existing Markdown file");
    assert_eq!(repo.read_file("docs/more.md"), PLAIN_SPEC);
}
