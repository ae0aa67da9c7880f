//! Runs the real action.yml under act, in a separate network namespace so that it has no network access.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::hub::{Event, FakeGitHub, TEST_PATH};
use crate::scripts::Project;
use crate::support::{assert_contains, create_command, run_command};
use crate::tools::{ROOT, SPECGATE, assert_not_contains, get_release_binary, write_file};

/// The first two steps are the complete setup. The third prints the outputs.
const WORKFLOW: &str = r#"
on: [pull_request, schedule]
permissions: { contents: read }
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: org/specgate@v1
        id: gate
        with: { INPUTS }
      - if: always()
        env:
          RESULT: verdict=${{ steps.gate.outputs.verdict }} violations=${{ steps.gate.outputs.violations }}
          REPORT: ${{ steps.gate.outputs.report }}
          INSTRUCTIONS: ${{ steps.gate.outputs.instructions }}
        run: echo "$RESULT"; wc "$REPORT" "$INSTRUCTIONS" >/dev/null && echo "Both files exist."
"#;

const MOCK_CACHE_ACTION: &str = r#"
inputs: { path: {}, key: {} }
runs: { using: composite, steps: [{ shell: bash, run: 'echo "cache ${{ inputs.key }}"' }] }
"#;

struct ActOutput {
    exit_code: i32,
    log: String,
    summary: String,
    annotations: Vec<Value>,
}

/// Runs the workflow on a checkout of depth 1, using the Action from a release of the binary under test.
fn run_act(github: &FakeGitHub, event: Event, inputs: &str) -> ActOutput {
    let release = Project::from_binary(&get_release_binary());
    let (action, home) = (release.resolve_path("source"), release.resolve_path("home"));
    fs::copy(Path::new(ROOT).join("action.yml"), action.join("action.yml")).unwrap();
    write_file(&home.join("workflow.yml"), &WORKFLOW.replace("INPUTS", inputs));
    write_file(&home.join("event.json"), &event.payload.to_string());
    let job = github.start_job(event, "--depth=1");

    let mut act = create_command("unshare", &job.checkout);
    act.args(["--net", "act", job.event.name, "--json", "--platform=ubuntu-latest=-self-hosted"]);
    act.args(["--no-cache-server", "--action-offline-mode", "--container-daemon-socket=-"]);
    act.args(["--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1", "--secret=GITHUB_TOKEN=unused"]);
    act.arg("--workflows").arg(home.join("workflow.yml")).arg("--eventpath").arg(home.join("event.json"));
    act.arg(format!("--local-repository=org/specgate@v1={}", action.display()));
    // A mock of the cache action that never has an entry.
    for name in ["restore", "save"] {
        write_file(&home.join(format!("cache/{name}/action.yml")), MOCK_CACHE_ACTION);
    }
    let manifest = fs::read_to_string(action.join("action.yml")).unwrap();
    let pin = manifest.split_once("actions/cache/restore@").unwrap().1.split(' ').next().unwrap();
    act.arg(format!("--local-repository=actions/cache@{pin}={}", home.join("cache").display()));
    act.arg(format!("--env=SPECGATE_RELEASES=file://{}", release.resolve_path("releases").display()));
    act.envs(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"].map(|name| (name, &home)));
    // Without `DOCKER_HOST`, act would look for the host's Docker socket.
    act.env("DOCKER_HOST", format!("unix://{}", home.join("no-docker.sock").display()));
    let outcome = run_command(act.env("ACT_DISABLE_VERSION_CHECK", "1"), b"");

    let records: Vec<Value> = outcome.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let join_field =
        |field: &str| records.iter().filter_map(|record| record[field].as_str()).collect::<Vec<_>>().join("\n");
    let is_annotation = |record: &&Value| record["command"] == "error" || record["command"] == "warning";
    ActOutput {
        exit_code: outcome.exit_code,
        log: join_field("msg") + &outcome.stderr,
        summary: join_field("content"),
        annotations: records.iter().filter(is_annotation).cloned().collect(),
    }
}

impl ActOutput {
    #[track_caller]
    fn assert_result(&self, code: i32, outputs: &str) {
        assert_eq!(self.exit_code, code, "{}", self.log);
        assert_contains(&self.log, &[outputs]);
        assert_contains(&self.log, &["\nBoth files exist."]);
    }
}

#[test]
#[ignore = "needs act, and root"]
fn the_refund_pull_request_fails_with_a_summary_and_annotations() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let act = run_act(&github, github.create_pull_request_event(), "");
    act.assert_result(1, "verdict=fail violations=1");
    assert_contains(&act.summary, &[r#"<code>Money("20.00")</code> | <code>Money("18.33")</code>"#]);
    assert_contains(&act.log, &["~~~spec-waiver"]);
    let first = &act.annotations[0];
    assert_eq!(first["command"], "error");
    assert_eq!(first["kvPairs"]["file"], TEST_PATH);
    assert_eq!(first["kvPairs"]["line"], github.find_line(TEST_PATH, "20.00").to_string());
}

#[test]
#[ignore = "needs act, and root"]
fn the_package_move_passes() {
    let github = FakeGitHub::new();
    github.move_package().commit_pull_request();
    let act = run_act(&github, github.create_pull_request_event(), "");
    act.assert_result(0, "verdict=pass violations=0");
    assert_eq!(act.annotations, [] as [Value; 0]);
}

#[test]
#[ignore = "needs act, and root"]
fn warn_mode_passes_with_a_given_binary() {
    let github = FakeGitHub::new();
    github.apply_violating_change().commit_pull_request();
    let act = run_act(
        &github,
        github.create_pull_request_event(),
        &format!("mode: warn, working-directory: tests, binary: '{SPECGATE}'"),
    );
    act.assert_result(0, "verdict=pass violations=0");
    assert_eq!(act.annotations[0]["command"], "warning");
    assert_not_contains(&act.log, "Main Install specgate");
}

#[test]
#[ignore = "needs act, and root"]
fn a_scheduled_run_fails_on_an_expired_waiver() {
    let github = FakeGitHub::new();
    github.add_waiver(-1).commit_all();
    let act = run_act(&github, github.create_event("schedule"), "");
    act.assert_result(1, "verdict=fail violations=1");
    assert_contains(&act.summary, &["expired"]);
}

#[test]
#[ignore = "needs act, and root"]
fn test_results_and_the_regression_run_both_report() {
    let github = crate::test_runs::create_regression("");
    let act = run_act(&github, github.create_pull_request_event(), "test-results: '*.xml'");
    act.assert_result(1, "verdict=fail violations=2");
    assert_contains(&act.summary, &["a tagged test has no passing result", "150 !== 0"]);
}
