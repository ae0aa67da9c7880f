//! Tests the commands on specs that have IDs of their own. The rules are tested in `tests/cases/formats`.

use crate::*;

const REQUIREMENT: &str = "Unused days are refunded.";

struct Sample {
    spec_path: &'static str,
    /// The text before `REQUIREMENT`.
    spec_prefix: &'static str,
    citation: &'static str,
    id: &'static str,
    owned_directory: &'static str,
}

const SAMPLES: [Sample; 3] = [
    Sample {
        spec_path: "openspec/specs/refunds/spec.md",
        spec_prefix: "## Requirements\n### Requirement: Partial refund\n",
        citation: "@spec openspec/specs/refunds/spec.md#requirement-partial-refund",
        id: "refunds/partial-refund",
        owned_directory: "/openspec/changes/",
    },
    Sample {
        spec_path: "specs/001-refunds/spec.md",
        spec_prefix: "- **FR-001**: ",
        citation: "FR-001",
        id: "001-refunds/FR-001",
        owned_directory: "/specs/",
    },
    Sample {
        spec_path: "api/.kiro/specs/refunds/requirements.md",
        spec_prefix: "### Requirement 2\n#### Acceptance Criteria\n1. ",
        citation: "Validates: Requirements 2.1",
        id: "refunds/2.1",
        owned_directory: "/api/.kiro/specs/",
    },
];

/// Creates a repository with `sample` and no policy.
fn create_repo(sample: &Sample) -> Repo {
    let repo = Repo::new();
    repo.write_file(sample.spec_path, format!("{}{REQUIREMENT}\n", sample.spec_prefix));
    repo.write_file(TEST_PATH, TEST.replace("@pytest.mark.spec(\"billing/4.2\")", &format!("# {}", sample.citation)));
    repo.commit_all("Start");
    repo.run_git(&["switch", "--quiet", "--create", "change"]);
    repo
}

#[test]
fn init_coverage_replay_and_waive_need_no_marker_or_tag() {
    for sample in &SAMPLES {
        let repo = create_repo(sample);
        assert_contains(&repo.run_specgate("init").assert_success(), &["Found 1 clause", sample.owned_directory]);
        let clauses = &repo.run_specgate("coverage --format json").parse_json()["clauses"];
        assert_eq!(format_rows(clauses, &["/id", "/tests/0/name"]), [format!("{} test_refund", sample.id)]);
        repo.merge_into_main();

        repo.replace_text(TEST_PATH, "== 20", "== 15");
        repo.commit_all("Drift");
        assert_eq!(repo.run_specgate("replay --format json").parse_json()["blocked"], 1);
        let report = repo.run_with_fixed_date("waive --all --reason Weeks --owner me --format json").parse_json();
        assert_eq!(report["path"], format!("{}/specgate.md", sample.spec_path.rsplit_once('/').unwrap().0));
        assert_eq!(repo.list_findings(), [format!("waived co-edit {}", sample.id)]);
    }
}

#[test]
fn sync_copies_the_clauses_of_a_format() {
    for sample in &SAMPLES {
        let (upstream, consumer) = (create_repo(sample), Repo::new());
        upstream.run_specgate("init").assert_success();
        upstream.commit_all("Adopt");
        let (area, _) = sample.id.split_once('/').unwrap();
        consumer.write_file("specgate.kdl", format!("area \"{area}\" {{ from \"acme/api\"; spec \"copy.md\"; }}\n"));
        consumer.write_file(TEST_PATH, TEST.replace("billing/4.2", sample.id));
        let sync = format!("sync {area} {}", upstream.resolve_path("").display());
        consumer.run_specgate(&sync).assert_success();
        assert_contains(&consumer.read_file("copy.md"), &[sample.id, REQUIREMENT]);

        upstream.replace_text(sample.spec_path, "days", "weeks");
        upstream.commit_all("Edit");
        assert_contains(&consumer.run_specgate(&format!("{sync} --check")).assert_exit_code(1), &["weeks"]);
    }
}
