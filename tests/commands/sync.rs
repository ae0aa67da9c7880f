use crate::*;

const VENDORED_PATH: &str = "specs/upstream/billing.md";
const AREA: &str = "area \"billing\" {\n    from \"acme/billing\"\n    spec \"specs/upstream/billing.md\"\n}\n";
const MAPPING: &str = "consumer \"email\" { tests \"email/**\"; clauses \"billing/4.2\"; }\n";

/// An upstream repository, and a consumer repository that has vendored billing/4.2.
struct RepositoryPair {
    owner: Repo,
    consumer: Repo,
}

impl RepositoryPair {
    fn new() -> Self {
        let (owner, consumer) = (create_billing_repo(), create_billing_repo());
        owner.replace_text(SPEC_PATH, "refunded.\n", "refunded.\n\n~~~spec-example\ncall: billing.refund\n~~~\n");
        owner.run_with_fixed_date("waive billing/4.2 --reason Theirs").assert_success();
        owner.commit_all("Add an example and a waiver");
        consumer.run_git(&["rm", "--quiet", SPEC_PATH]);
        consumer.write_file("specgate.kdl", format!("{AREA}{MAPPING}"));
        let pair = Self { owner, consumer };
        pair.run_sync("").assert_success();
        pair.consumer.merge_into_main();
        pair
    }

    fn run_sync(&self, flags: &str) -> CommandOutput {
        self.consumer.run_specgate(&format!("sync billing {:?} {flags}", self.owner.resolve_path("")))
    }

    fn edit_upstream(&self, old: &str, new: &str) {
        self.owner.replace_text(SPEC_PATH, old, new);
        self.owner.commit_all("Edit");
    }

    fn list_differences(&self) -> Vec<String> {
        format_rows(&self.run_sync("--check --format json").parse_json()["differences"], &["/clause", "/kind", "/now"])
    }
}

#[test]
fn the_vendored_spec_contains_the_cited_clauses_and_their_commit() {
    let pair = RepositoryPair::new();
    let copy = pair.consumer.read_file(VENDORED_PATH);
    assert_contains(&copy, &[&pair.owner.run_git(&["rev-parse", "HEAD"]), "Unused days are refunded."]);
    assert!(!copy.contains("~~~") && !copy.contains("5.1"), "{copy}");

    pair.edit_upstream("5 more", "6 more");
    pair.owner.replace_text(SPEC_PATH, "days", "uncommitted");
    pair.run_sync("--check").assert_success();
    pair.run_sync("").assert_success();
    assert_eq!(pair.consumer.read_file(VENDORED_PATH), copy);
}

#[test]
fn a_manual_edit_fails_until_the_next_sync() {
    let pair = RepositoryPair::new();
    pair.consumer.write_file(
        VENDORED_PATH,
        pair.consumer.read_file(VENDORED_PATH).replace("Unused days", "*Unused*\ndays").replace('\n', "\r\n"),
    );
    assert_eq!(pair.consumer.list_findings(), [""; 0]);
    pair.consumer.replace_text(VENDORED_PATH, "days", "weeks");
    assert_eq!(pair.consumer.list_findings(), ["violation copy-edited"]);
    assert_contains(&pair.run_sync("--check").assert_exit_code(1), &["edited by hand"]);
    pair.run_sync("").assert_success();
    assert_eq!(pair.consumer.list_findings(), [""; 0]);
}

#[test]
fn a_waiver_is_stored_in_a_separate_file_and_resolved_by_a_sync() {
    let pair = RepositoryPair::new();
    let (waivers, copy) = ("specs/upstream/billing.waivers.md", pair.consumer.read_file(VENDORED_PATH));
    assert_contains(&pair.consumer.run_with_fixed_date("waive billing/4.2 --reason Ours").assert_success(), &[waivers]);
    assert_eq!(pair.consumer.list_findings(), [""; 0]);
    pair.consumer.merge_into_main();

    pair.consumer.write_file(VENDORED_PATH, format!("{copy}\n{}", pair.consumer.read_file(waivers)));
    assert_eq!(pair.consumer.list_findings(), ["violation waiver-invalid billing/4.2"]);
    pair.run_sync("").assert_error("a sync would erase");
    pair.consumer.write_file(VENDORED_PATH, copy);
    pair.consumer.write_file(waivers, "");
    assert_eq!(pair.consumer.list_findings(), ["violation waiver-dropped billing/4.2"]);
    pair.edit_upstream("days", "weeks");
    pair.run_sync("").assert_success();
    assert_eq!(pair.consumer.list_findings(), ["spec-updated clause-edited billing/4.2"]);
}

#[test]
fn a_renumbered_clause_is_tracked() {
    let pair = RepositoryPair::new();
    pair.edit_upstream("spec:billing/4.2", "spec:billing/4.3");
    assert_eq!(pair.list_differences(), ["billing/4.2 renumbered billing/4.3"]);
    pair.run_sync("").assert_success();
    assert_eq!(pair.run_sync("--format json").parse_json()["written"]["action"], "kept");
    assert_contains(&pair.consumer.read_file(VENDORED_PATH), &["spec:billing/4.3"]);
}

#[test]
fn the_wrong_area_checkout_or_file_is_rejected() {
    let pair = RepositoryPair::new();
    pair.consumer.run_specgate("sync access .").assert_error("no area \"access\"");
    pair.consumer.run_specgate("sync billing .").assert_error("a checkout of acme/billing");
    pair.consumer.write_file(VENDORED_PATH, "Our notes.\n");
    pair.run_sync("").assert_error("did not write");
}

#[test]
fn a_sync_counts_as_a_clause_edit_and_a_manual_edit_does_not() {
    let pair = RepositoryPair::new();
    pair.consumer.replace_text(TEST_PATH, "== 20", "== 14");
    pair.consumer.replace_text(VENDORED_PATH, "days", "weeks");
    assert_eq!(pair.consumer.list_findings(), ["violation co-edit billing/4.2", "violation copy-edited"]);
    pair.consumer.run_git(&["restore", VENDORED_PATH]);

    pair.edit_upstream("days", "weeks");
    assert_contains(
        &pair.run_sync("--check").assert_exit_code(1),
        &["+ Unused weeks", "tests/test_refunds.py:", "test_refund"],
    );
    pair.run_sync("").assert_success();
    assert_eq!(pair.consumer.list_findings(), ["spec-updated co-edit billing/4.2"]);
}

#[test]
fn removing_a_vendored_clause_counts_as_an_edit_only_if_upstream_deleted_it() {
    for (is_deleted, status) in [(false, "violation"), (true, "spec-updated")] {
        let pair = RepositoryPair::new();
        pair.consumer.write_file("specgate.kdl", AREA);
        pair.consumer.run_git(&["rm", "--quiet", TEST_PATH]);
        if is_deleted {
            pair.edit_upstream("<!-- spec:billing/4.2 -->\n## 4.2 Refunds\nUnused days are refunded.\n", "");
        } else {
            pair.consumer.run_git(&["rm", "--quiet", VENDORED_PATH]);
        }
        pair.run_sync("").assert_success();
        pair.run_sync("").assert_success();
        assert_eq!(pair.consumer.list_findings(), [&format!("{status} co-edit billing/4.2"), "notice policy-changed"]);
    }
}
