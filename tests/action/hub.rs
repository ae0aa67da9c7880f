//! A fake GitHub: a remote with the README's billing example, its pull request and its events.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::job::{Job, JobResult};
use crate::support::{CommandOutput, Repo, read_files_recursively};
use crate::tools::{ROOT, run_git};

pub const SPEC_PATH: &str = "specs/billing.md";
pub const TEST_PATH: &str = "tests/test_refunds.py";
pub const PRODUCTION_PATH: &str = "billing/refunds.py";
pub const PR_NUMBER: u64 = 1842;

pub struct FakeGitHub {
    /// The remote repository. The tests commit in its working tree.
    pub origin: Repo,
    jobs_directory: TempDir,
}

pub struct Event {
    pub name: &'static str,
    pub sha: String,
    pub payload: Value,
}

impl FakeGitHub {
    pub fn new() -> Self {
        let github = Self { origin: Repo::new(), jobs_directory: TempDir::new().unwrap() };
        github.run_git("config uploadpack.allowFilter true");
        github.copy_example("base");
        // Without its example, the pull request has exactly one violation.
        github
            .write_file(SPEC_PATH, github.origin.read_file(SPEC_PATH).split("\n~~~spec-example").next().unwrap())
            .commit_all();
        github.write_file(".github/CODEOWNERS", "/specs/ @acme/billing-leads\n").commit_all();
        github
    }

    fn copy_example(&self, side: &str) -> &Self {
        for (path, bytes) in read_files_recursively(&Path::new(ROOT).join("examples/refund").join(side)) {
            self.origin.write_file(path, bytes);
        }
        self
    }

    pub fn run_git(&self, arguments: &str) -> String {
        run_git(&self.origin.resolve_path(""), arguments)
    }

    pub fn write_file(&self, path: &str, text: &str) -> &Self {
        self.origin.write_file(path, text);
        self
    }

    pub fn replace_text(&self, path: &str, old: &str, new: &str) -> &Self {
        self.origin.replace_text(path, old, new);
        self
    }

    pub fn append_text(&self, path: &str, text: &str) -> &Self {
        self.write_file(path, &(self.origin.read_file(path) + text))
    }

    /// Returns the number of the first line of `path` on `main` that contains `substring`.
    pub fn find_line(&self, path: &str, substring: &str) -> usize {
        self.origin.read_file(path).lines().position(|line| line.contains(substring)).unwrap() + 1
    }

    pub fn commit_all(&self) -> String {
        self.origin.commit_all("Change");
        self.run_git("rev-parse HEAD")
    }

    /// Applies the change of the refund example, which violates its clause.
    pub fn apply_violating_change(&self) -> &Self {
        self.copy_example("change")
    }

    pub fn move_package(&self) -> &Self {
        self.run_git("mv billing payments");
        self.replace_text(TEST_PATH, "from billing", "from payments").replace_text(
            "payments/refunds.py",
            "from billing",
            "from payments",
        )
    }

    /// Adds a waiver that expires `days` from today.
    pub fn add_waiver(&self, days: i64) -> &Self {
        let expires = chrono::Utc::now().date_naive() + chrono::Duration::days(days);
        let fields = "clause: billing/4.2\nreason: Finance is to confirm the wording.\nowner: \"@acme/billing-leads\"";
        self.append_text(SPEC_PATH, &format!("\n~~~spec-waiver\n{fields}\npr: {PR_NUMBER}\nexpires: {expires}\n~~~\n"))
    }

    /// Commits the working tree to the new branch `change`, and checks out `main` again.
    pub fn commit_pull_request(&self) -> &Self {
        self.run_git("checkout -b change");
        self.commit_all();
        self.run_git("checkout main");
        self
    }

    /// Creates the test merge commit and its event. As can happen on GitHub, the payload's base is older than the merge's.
    pub fn create_pull_request_event(&self) -> Event {
        self.run_git("checkout --detach main");
        self.run_git("merge --no-ff change --message Merge");
        self.run_git(&format!("update-ref refs/pull/{PR_NUMBER}/merge HEAD"));
        let sha = self.run_git("rev-parse HEAD");
        self.run_git("checkout main");
        let (base, head) = (self.run_git("merge-base main change"), self.run_git("rev-parse change"));
        let pull_request =
            json!({ "number": PR_NUMBER, "base": { "sha": base, "ref": "main" }, "head": { "sha": head } });
        Event { name: "pull_request", sha, payload: json!({ "number": PR_NUMBER, "pull_request": pull_request }) }
    }

    /// Creates the event `name` on the tip of `main`.
    pub fn create_event(&self, name: &'static str) -> Event {
        Event { name, sha: self.run_git("rev-parse main"), payload: json!({}) }
    }

    pub fn start_job(&self, event: Event, fetch_options: &str) -> Job {
        Job::start(
            TempDir::new_in(&self.jobs_directory).unwrap().keep(),
            &self.origin.resolve_path(""),
            event,
            fetch_options,
        )
    }

    /// Runs the Action with `inputs` on the pull request, after the default checkout.
    pub fn run_action(&self, inputs: &[(&str, &str)]) -> JobResult {
        self.start_job(self.create_pull_request_event(), "--depth=1").run_action(inputs)
    }

    /// Runs `specgate check` with `arguments` on the pull request.
    pub fn run_check(&self, arguments: &str) -> CommandOutput {
        self.origin.run_specgate(&format!("check --base=main --head=change {arguments}"))
    }
}
