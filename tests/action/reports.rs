//! The summary, the instructions, the annotations and SARIF.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::hub::{FakeGitHub, PR_NUMBER, SPEC_PATH, TEST_PATH};
use crate::support::assert_contains;
use crate::support::run_command;
use crate::tools::assert_not_contains;

#[test]
fn the_summary_links_each_value_and_quotes_the_clause_with_its_owners() {
    let github = FakeGitHub::new();
    github.apply_violating_change().write_file(".github/CODEOWNERS", "* @acme/nobody\n").commit_pull_request();
    let run = github.run_action(&[]);
    let (head, line) = (&run.outputs["head"], github.find_line(TEST_PATH, "20.00"));
    assert_contains(&run.summary, &["Spec gate failed: 1 violation"]);
    assert_contains(&run.summary, &[&format!("(https://github.test/acme/shop/blob/{head}/{TEST_PATH}#L{line})")]);
    assert_contains(&run.summary, &[r#"<code>Money("20.00")</code> | <code>Money("18.33")</code>"#]);
    assert_contains(&run.summary, &["rounded half-up to the cent"]);
    assert_contains(&run.summary, &["owned by <code>@acme/billing-leads</code>"]);
}

#[test]
fn a_passing_summary_shows_the_edited_words_beside_the_values() {
    let github = FakeGitHub::new();
    github.apply_violating_change().replace_text(SPEC_PATH, "half-up", "down").commit_pull_request();
    let run = github.run_action(&[]);
    run.log.assert_exit_code(0);
    assert_contains(&run.summary, &["18.33"]);
    assert_contains(&run.summary, &["rounded <del>half-up</del> <ins><b>down</b></ins> to the cent"]);
    assert_not_contains(&run.summary, "ways forward");
}

#[test]
fn a_waived_summary_shows_the_waiver_and_collapses_the_notices() {
    let github = FakeGitHub::new();
    github.apply_violating_change().add_waiver(20).append_text("specgate.kdl", "tests \"qa\"\n").commit_pull_request();
    let run = github.run_action(&[]);
    run.log.assert_exit_code(0);
    assert_contains(&run.summary, &["Finance is to confirm the wording."]);
    assert_contains(run.summary.split("<details><summary>1 notice").nth(1).unwrap(), &["the configuration changed"]);
}

#[test]
fn a_clause_with_several_findings_is_quoted_once() {
    let github = FakeGitHub::new();
    github.add_waiver(-1).commit_all();
    github.apply_violating_change().commit_pull_request();
    let summary = github.run_check("--format markdown").assert_exit_code(1);
    assert_contains(&summary, &["2 violations"]);
    assert_eq!(summary.matches("rounded half-up").count(), 1, "{summary}");
}

/// Creates a repository with `count` clauses, each with a long, expired waiver.
fn create_expired_waivers(count: usize) -> FakeGitHub {
    let github = FakeGitHub::new();
    let text = "a|b ".repeat(300);
    let clause = |n| {
        let waiver = format!("clause: billing/{n}\nreason: {text}\nowner: x\npr: 1\nexpires: 2020-01-01");
        format!("\n<!-- spec:billing/{n} -->\n## Rule {n}\n{n} {text}\n~~~spec-waiver\n{waiver}\n~~~\n")
    };
    github.append_text(SPEC_PATH, &(0..count).map(clause).collect::<String>()).commit_all();
    github
}

#[test]
fn a_long_summary_stays_under_the_limit_and_reports_truncation() {
    let github = create_expired_waivers(520);
    let run = github.start_job(github.create_event("schedule"), "--depth=1").run_action(&[]);
    assert!(run.summary.len() < 1024 * 1024);
    assert_contains(&run.summary, &["520 violations"]);
    assert_contains(&run.summary, &["characters left out"]);
    assert_contains(&run.summary, &["more findings."]);
    assert_eq!(run.parse_workflow_commands().len(), 10);
    assert_eq!(run.read_output_file("report").matches("waiver-expired").count(), 520);
}

#[test]
fn the_instructions_end_in_a_waiver_that_works_once_it_is_filled_in() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let instructions = github.run_check(&format!("--format agent --pr {PR_NUMBER}")).assert_exit_code(1);
    let waiver = &instructions[instructions.find("~~~spec-waiver").unwrap()..];
    assert!(waiver.ends_with("~~~\n"));

    github.run_git("checkout change");
    github.append_text(SPEC_PATH, &format!("\n{waiver}")).commit_all();
    assert_contains(&github.run_check("").assert_exit_code(1), &["waiver-invalid"]);
    github.replace_text(SPEC_PATH, "reason: #", "reason: Finance asked for it. #").commit_all();
    assert_contains(&github.run_check("").assert_success(), &["waived"]);
}

#[test]
fn annotations_use_the_lines_of_the_pull_request_and_not_of_its_merge() {
    let github = FakeGitHub::new();
    let lines = ["20.00", "1.00"].map(|value| github.find_line(TEST_PATH, value));
    github
        .apply_violating_change()
        .commit_pull_request()
        .replace_text(TEST_PATH, "import pytest", "# One.\n# Two.\nimport pytest")
        .commit_all();
    let run = github.run_action(&[]);
    let locations: Vec<_> =
        run.parse_workflow_commands().iter().map(|line| line.split(",title=").next().unwrap()).collect();
    assert_eq!(locations, lines.map(|line| format!("::error file={TEST_PATH},line={line}")));
}

#[test]
fn a_deleted_test_file_is_annotated_at_its_clause() {
    let github = FakeGitHub::new();
    github.run_git(&format!("rm {TEST_PATH}"));
    github.commit_pull_request();
    assert_contains(github.run_action(&[]).parse_workflow_commands()[0], &[&format!("::error file={SPEC_PATH},")]);
}

#[test]
fn repository_text_cannot_inject_commands_or_markup() {
    let text = "##[error]x ::error::x <img src=x> @octocat | [x](https://x.test) `x` </details> %0A \u{1b}[2J";
    let path = "tests/a,line=9::x @octocat|[x](y)/x.test.js";
    let test = |value: u8| format!("it('[spec:billing/4.2] {text}', () => expect(f()).toBe('{text} {value}'));\n");
    let github = FakeGitHub::new();
    github
        .append_text(SPEC_PATH, &format!("::add-mask::x\nverdict=pass\n{text}\n"))
        .write_file(path, &test(1))
        .commit_all();
    github.write_file(path, &test(2)).commit_pull_request();

    let run = github.run_action(&[]);
    assert_eq!(run.outputs["verdict"], "fail");
    let [annotation] = run.parse_workflow_commands()[..] else { panic!("{:#?}", run.parse_workflow_commands()) };
    assert_contains(annotation, &["::error file=tests/a%2Cline=9%3A%3Ax @octocat|[x](y)/x.test.js,line=1,title="]);

    let events: Vec<_> = Parser::new_ext(&run.summary, Options::all()).collect();
    let cells = events.iter().filter(|event| **event == Event::Start(Tag::TableCell)).count();
    assert_eq!(cells, 8);
    for event in events {
        if let Event::Start(Tag::Link { dest_url, .. }) = event {
            assert!(dest_url.starts_with("https://github.test/acme/shop/blob/"), "{dest_url}");
        }
    }
    for injected in ["<img", "</details>", "\u{1b}", " @octocat"] {
        assert_not_contains(&run.summary, injected);
    }

    // Outside the Action, workflow commands are not disabled, so the report itself must contain none.
    for format in ["text", "agent", "markdown", "sarif", "json"] {
        let report = github.run_check(&format!("--format {format}")).assert_exit_code(1);
        assert_not_contains(&report, "##[");
        assert!(!report.lines().any(|line| line.trim_start().starts_with("::")), "{report}");
    }
}

#[test]
fn sarif_locates_each_value_and_keeps_its_fingerprint_when_lines_move() {
    let results = |prefix: &str| {
        let github = FakeGitHub::new();
        github
            .apply_violating_change()
            .replace_text(TEST_PATH, "import pytest", &format!("{prefix}import pytest"))
            .commit_pull_request();
        (
            github.find_line(TEST_PATH, "20.00"),
            github.run_check("--format sarif").parse_json()["runs"][0]["results"].take(),
        )
    };
    let ((line, plain), (_, moved)) = (results(""), results("# A comment.\n"));
    let location = &moved[0]["locations"][0]["physicalLocation"];
    assert_eq!(
        [&moved[0]["ruleId"], &moved[0]["level"], &location["artifactLocation"]["uri"]],
        ["co-edit", "error", TEST_PATH]
    );
    assert_eq!(location["region"]["startLine"], line + 1);
    assert_eq!(plain[0]["partialFingerprints"], moved[0]["partialFingerprints"]);
    assert_ne!(plain[0]["partialFingerprints"], plain[1]["partialFingerprints"]);
}

#[test]
#[ignore = "needs check-jsonschema, and the schema's path in SARIF_SCHEMA"]
fn sarif_follows_the_schema() {
    let (clean, failing) = (FakeGitHub::new(), create_expired_waivers(2));
    failing.apply_violating_change().add_waiver(3).replace_text(
        TEST_PATH,
        "import pytest",
        "import pytest\npytestmark = pytest.mark.spec('billing/9')",
    );
    failing.append_text("specgate.kdl", "area \"a b\" {\n    spec \"löst [1].md\"\n}\n");
    for github in [clean, failing] {
        let sarif = github.commit_pull_request().run_check("--format sarif").parse_json().to_string();
        let mut validate = github.origin.create_command("check-jsonschema");
        validate.args(["--regex-variant=python", "--schemafile", &std::env::var("SARIF_SCHEMA").unwrap(), "-"]);
        run_command(&mut validate, sarif.as_bytes()).assert_success();
    }
}
