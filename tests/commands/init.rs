use crate::*;

const WORKFLOW: &str = ".github/workflows/specgate.yml";

#[test]
fn sets_up_from_the_markers_and_changes_nothing_the_second_time() {
    let repo = Repo::new();
    repo.write_file("docs/the \"rules\".md", SPEC);
    repo.write_file("tests/fixtures/sample.md", "<!-- spec:sample/1 -->\nText.\n");
    repo.write_file("qa/test_flow.py", "");
    repo.write_file("AGENTS.md", "\u{FEFF}# Notes\r\nBe brief.");
    repo.commit_all("Start");

    let report = repo.run_specgate("init").assert_success();
    assert_contains(
        &report,
        &[
            "Created specgate.kdl",
            "Updated AGENTS.md",
            "/specgate.kdl @",
            "2 clauses",
            "replace `org`",
            "specgate tag billing/4.2",
        ],
    );
    let policy = repo.read_file("specgate.kdl");
    assert_contains(&policy, &["mode \"warn\"", "area \"billing\"", "tests \"qa\""]);
    assert!(!policy.contains("sample"));
    assert_contains(&repo.read_file(WORKFLOW), &["merge_group:", "schedule:"]);
    assert!(repo.read_file("AGENTS.md").starts_with("\u{FEFF}# Notes\r\nBe brief.\r\n\r\n<!-- specgate:start -->\r\n"));
    assert_eq!(repo.list_findings(), ["notice policy-changed"]);

    repo.commit_all("Set up");
    assert_eq!(format_rows(&repo.run_specgate("init --format json").parse_json()["files"], &["/action"]), ["kept"; 3]);
    assert_eq!(repo.run_git(&["status", "--porcelain"]), "");
}

#[test]
fn without_markers_it_uses_the_documents_in_a_specs_directory() {
    let repo = Repo::new();
    for path in ["README.md", "specs/README.md", "specs/Access Control.md", "docs/specs/billing/refunds.md"] {
        repo.write_file(path, "# Title\n");
    }
    let areas = serde_json::json!({ "access-control": ["specs/Access Control.md"], "billing": ["docs/specs/billing/refunds.md"] });
    assert_eq!(repo.run_specgate("init --format json").parse_json()["areas"], areas);
}

#[test]
fn an_empty_repository_gets_setup_instructions() {
    let repo = Repo::new();
    assert_contains(
        &repo.run_specgate("init --action acme/gate@v1").assert_success(),
        &["in specs/product.md", "spec:product/1.1"],
    );
    assert_contains(&repo.read_file(WORKFLOW), &["uses: \"acme/gate@v1\""]);
}

#[test]
fn an_index_and_a_workflow_are_kept() {
    let repo = Repo::new();
    repo.write_file("specs/index.json", r#"{ "billing": "specs/billing.md" }"#);
    repo.write_file(SPEC_PATH, SPEC);
    repo.write_file(".github/workflows/ci.yml", "# uses: acme/specgate@v1\n");
    assert_eq!(repo.run_specgate("init --format json").parse_json()["clauses"], 2);
    assert!(!repo.resolve_path(WORKFLOW).exists() && !repo.read_file("specgate.kdl").contains("area \""));
}

#[test]
fn a_symlink_is_followed_only_inside_the_repository() {
    let (repo, other) = (create_billing_repo(), Repo::new());
    other.write_file("notes.md", "Mine.\n");
    std::os::unix::fs::symlink(other.resolve_path("notes.md"), repo.resolve_path("AGENTS.md")).unwrap();
    repo.run_specgate("init").assert_error("outside the working tree");
    assert_eq!(other.read_file("notes.md"), "Mine.\n");

    std::fs::remove_file(repo.resolve_path("AGENTS.md")).unwrap();
    repo.write_file("CLAUDE.md", "Ours.\n");
    std::os::unix::fs::symlink("CLAUDE.md", repo.resolve_path("AGENTS.md")).unwrap();
    repo.run_specgate("init").assert_success();
    assert!(repo.resolve_path("AGENTS.md").is_symlink() && repo.read_file("CLAUDE.md").contains("billing/4.2"));
}

#[test]
fn the_pytest_marker_is_registered_once_in_the_configuration_that_pytest_reads() {
    let marker = "spec(*ids): the clauses that the test cites";
    for (path, before, after) in [
        ("pytest.ini", "[pytest]\r\naddopts = -q\r\n", "[pytest]\r\nmarkers =\r\n    M\r\naddopts = -q\r\n"),
        (
            "setup.cfg",
            "[tool:pytest]\nmarkers = slow\n  special\n",
            "[tool:pytest]\nmarkers = slow\n    M\n  special\n",
        ),
        ("pyproject.toml", "[tool.pytest.ini_options] # a\n", "[tool.pytest.ini_options] # a\nmarkers = [\"M\"]\n"),
        ("pyproject.toml", "[tool.pytest]\nmarkers = ['a']\n", "[tool.pytest]\nmarkers = [\"M\", 'a']\n"),
        ("pytest.toml", "[pytest]\nmarkers = [\n  'a',\n]\n", "[pytest]\nmarkers = [\n  \"M\",\n  'a',\n]\n"),
        ("pyproject.toml", "[project]\nname = 'a'\n", "[project]\nname = 'a'\n"),
    ] {
        let repo = create_billing_repo();
        repo.write_file(path, before);
        repo.merge_into_main();
        for _ in 0..2 {
            repo.run_specgate("init").assert_success();
            assert_eq!(repo.read_file(path), after.replace('M', marker));
        }
        assert_eq!(repo.list_findings(), [""; 0]);
    }
}

#[test]
fn an_owner_gets_only_the_files_that_have_none() {
    let repo = create_billing_repo();
    repo.replace_text("specgate.kdl", SPEC_PATH, "specs/*.md");
    repo.write_file("specs/access.md", "# Access\n");
    repo.write_file("CODEOWNERS", "/specs/billing.md @acme/billing\n");
    repo.run_specgate("init --owner acme").assert_error("@org/team");
    repo.run_specgate("init --owner @acme/leads").assert_success();
    let report = repo.run_specgate("coverage --format json").parse_json();
    assert_eq!(format_rows(&report["unowned"], &[""]), [""; 0]);
    assert_eq!(format_rows(&report["clauses"], &["/owners/0"]), ["@acme/billing"; 2]);
    let code_owners = repo.read_file("CODEOWNERS");
    assert_contains(&repo.run_specgate("init --owner @acme/other").assert_success(), &["Kept CODEOWNERS"]);
    assert_eq!(repo.read_file("CODEOWNERS"), code_owners);
}

#[test]
fn the_workflow_installs_the_dependencies_of_each_project() {
    let repo = Repo::new();
    for path in ["pyproject.toml", "uv.lock", "web/package.json", "web/pnpm-lock.yaml", "web/ui/package.json"] {
        repo.write_file(path, "");
    }
    repo.write_file("tests/fixtures/package-lock.json", "");
    repo.run_specgate("init").assert_success();
    assert_contains(&repo.read_file("specgate.kdl"), &["\nregression\n"]);
    let workflow = repo.read_file(WORKFLOW);
    assert_contains(
        &workflow,
        &["uv sync --frozen", "pnpm install --frozen-lockfile\"\n        working-directory: \"web\""],
    );
    assert_eq!(workflow.matches("- run:").count(), 2, "{workflow}");
}
