//! A fake runner: it creates a checkout as actions/checkout does, and runs the Action's steps in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::hub::Event;
use crate::support::{CommandOutput, assert_contains, create_command, run_command};
use crate::tools::{SPECGATE, read_step_outputs, run_git, write_file};

pub struct Job {
    directory: PathBuf,
    pub checkout: PathBuf,
    pub event: Event,
    pub server: String,
}

pub struct JobResult {
    pub log: CommandOutput,
    pub summary: String,
    /// The outputs of both steps.
    pub outputs: BTreeMap<String, String>,
}

impl Job {
    /// Fetches the commit of `event` with `fetch_options`, and checks it out.
    pub fn start(directory: PathBuf, origin: &Path, event: Event, fetch_options: &str) -> Self {
        let checkout = directory.join("checkout");
        run_git(&directory, "init checkout");
        run_git(&checkout, &format!("remote add origin file://{}", origin.display()));
        run_git(&checkout, &format!("fetch --no-auto-gc {fetch_options} origin +{}:refs/remotes/fetched", event.sha));
        run_git(&checkout, &format!("checkout {}", event.sha));
        Self { directory, checkout, event, server: "https://github.test".to_owned() }
    }

    /// Runs the two steps of action.yml that invoke the binary, with `inputs`.
    pub fn run_action(&self, inputs: &[(&str, &str)]) -> JobResult {
        let [payload, output, summary] = ["event.json", "output", "summary.md"].map(|name| self.directory.join(name));
        write_file(&payload, &self.event.payload.to_string());
        write_file(&output, "");
        write_file(&summary, "");
        let step = |name: &str| {
            let mut step = create_command(SPECGATE, &self.checkout);
            step.args(["action", name]).envs([
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_EVENT_NAME", self.event.name),
                ("GITHUB_SHA", &self.event.sha),
                ("GITHUB_SERVER_URL", &self.server),
                ("GITHUB_REPOSITORY", "acme/shop"),
            ]);
            step.envs([("GITHUB_EVENT_PATH", &payload), ("GITHUB_OUTPUT", &output), ("GITHUB_STEP_SUMMARY", &summary)]);
            step.env("RUNNER_TEMP", &self.directory).env("no_proxy", "127.0.0.1");
            let fetched = read_step_outputs(&output);
            let fetched = fetched.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            for (name, value) in inputs.iter().copied().chain(fetched) {
                step.env(format!("INPUT_{}", name.to_uppercase()), value);
            }
            run_command(&mut step, b"")
        };
        let fetch = step("fetch");
        let log = if fetch.exit_code == 0 { step("check") } else { fetch };
        JobResult { log, summary: fs::read_to_string(summary).unwrap(), outputs: read_step_outputs(&output) }
    }

    pub fn run_git(&self, arguments: &str) -> String {
        run_git(&self.checkout, arguments)
    }
}

impl JobResult {
    /// Returns the workflow commands that a runner would process, following its rules for parsing and `stop-commands`.
    pub fn parse_workflow_commands(&self) -> Vec<&str> {
        let mut resume: Option<String> = None;
        let lines = [&self.log.stdout, &self.log.stderr].map(|log| log.split(['\n', '\r']).map(str::trim_start));
        let is_processed = |line: &&str| {
            if resume.is_some() {
                resume.take_if(|resume| resume == line);
                return false;
            }
            resume = line.strip_prefix("::stop-commands::").map(|token| format!("::{token}::"));
            resume.is_none() && (line.starts_with("::") || line.contains("##["))
        };
        lines.into_iter().flatten().filter(is_processed).collect()
    }

    /// Asserts that the exit code is `code` and that the log contains `substring`.
    #[track_caller]
    pub fn assert_exit_and_log(&self, code: i32, substring: &str) {
        assert_contains(&self.log.assert_exit_code(code), &[substring]);
    }

    /// Reads the file whose path is the value of the step output `output`.
    pub fn read_output_file(&self, output: &str) -> String {
        fs::read_to_string(Path::new(&self.outputs[output])).unwrap()
    }
}
