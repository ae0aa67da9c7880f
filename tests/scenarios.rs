//! Runs each file under `tests/cases` as a pull request. `tests/cases/README.md` describes the format.

mod support;
#[path = "support/worker.rs"]
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use support::{CommandOutput, Files, Repo, TODAY};

const HEADERS: [&str; 12] =
    ["why", "expect", "allows", "warns", "notices", "waived", "updated", "silent", "at", "shows", "args", "encode"];
/// These cases need pytest to be installed, so they run only with `--ignored`.
const PYTEST_CASES: &str = "regression/pytest/";
const NULL_PATH: &str = "/dev/null";

struct Case {
    header: BTreeMap<String, String>,
    base: Files,
    head: Files,
}

/// The hashes of the revisions that were compared with themselves. Many cases share a base.
static SELF_COMPARED_REVISIONS: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// As in `src/main.rs`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == worker::WORKER_FLAG) {
        return worker::serve_requests();
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let (arguments, common) = (Arguments::from_args(), support::read_files_recursively(&root.join("common")));
    let parse_case = |(path, bytes): (String, Vec<u8>)| {
        let name = path.strip_suffix(".case")?.to_owned();
        let is_selected = !arguments.is_filtered_out(&create_trial(&name, || Ok(())));
        is_selected.then(|| (name, Case::parse(&bytes, &common)))
    };
    let cases = Vec::from_iter(support::read_files_recursively(&root).into_iter().filter_map(parse_case));

    // One repository has the commits of all cases, because starting git costs more than checking a case.
    let shared_repo = Arc::new(Repo::new());
    let changes = cases.iter().flat_map(|(_, case)| case).map(|case| [&case.base, &case.head]);
    let mut commit_ids = shared_repo.import_changes(changes).into_iter();
    let trials = cases.into_iter().map(|(name, case)| {
        let (repo, ids) = (shared_repo.clone(), case.is_ok().then(|| commit_ids.next()).flatten());
        create_trial(&name, move || case?.run(&repo, &ids.ok_or("the commits were not imported")?))
    });
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}

fn create_trial(name: &str, run: impl FnOnce() -> Result<(), Failed> + Send + 'static) -> Trial {
    Trial::test(name, run).with_ignored_flag(name.starts_with(PYTEST_CASES))
}

impl Case {
    fn parse(bytes: &[u8], common: &Files) -> Result<Self, Failed> {
        let mut sections = str::from_utf8(bytes)?.split("\n=== ");
        let mut case = Self { header: BTreeMap::new(), base: common.clone(), head: common.clone() };
        for line in sections.next().unwrap_or_default().lines().filter(|line| !line.is_empty()) {
            let field = line.split_once(": ").filter(|(key, _)| HEADERS.contains(key));
            let (key, value) = field.ok_or(format!("unknown header: {line}"))?;
            case.header.insert(key.to_owned(), value.to_owned());
        }
        if case.get_header("why").is_empty() || case.get_header("expect").is_empty() {
            return Err("a case needs `why` and `expect`".into());
        }
        sections.try_for_each(|section| case.add_file(section))?;

        let (crlf, bom) = (case.get_header("encode").contains("crlf"), case.get_header("encode").contains("bom"));
        for bytes in case.head.values_mut() {
            let text = str::from_utf8(bytes)?.replace('\n', if crlf { "\r\n" } else { "\n" });
            *bytes = [if bom { "\u{FEFF}" } else { "" }, &text].concat().into_bytes();
        }
        Ok(case)
    }

    fn add_file(&mut self, section: &str) -> Result<(), Failed> {
        let mut lines = section.trim_end_matches('\n').split('\n');
        let names = lines.next().unwrap_or_default();
        let lines: Vec<_> = lines.collect();
        if let Some(line) = lines.iter().find(|line| !line.is_empty() && !line.starts_with([' ', '+', '-'])) {
            return Err(format!("this line lacks its ' ', '+' or '-' prefix: {line}").into());
        }
        let (old, new) = names.split_once(" -> ").unwrap_or((names, names));
        let unedited = self.base.get(old).cloned().unwrap_or_default();
        self.head.remove(old);
        for (files, name, other_side) in [(&mut self.base, old, '+'), (&mut self.head, new, '-')] {
            let revision_lines = lines.iter().filter(|line| !line.starts_with(other_side));
            let text: String = revision_lines.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"]).collect();
            if name != NULL_PATH {
                files.insert(name.to_owned(), if lines.is_empty() { unedited.clone() } else { text.into_bytes() });
            }
        }
        Ok(())
    }

    fn get_header(&self, key: &str) -> &str {
        self.header.get(key).map_or("", String::as_str)
    }

    fn get_header_list(&self, key: &str) -> BTreeSet<String> {
        let items = self.get_header(key).split(',').map(str::trim);
        items.filter(|item| !["", "pass", "error"].contains(item)).map(String::from).collect()
    }

    /// Checks the case, whose commits in `shared_repo` are `commit_ids`.
    fn run(&self, shared_repo: &Repo, commit_ids: &[String; 2]) -> Result<(), Failed> {
        // Only an argument can name a branch, or a file in the working tree.
        let own_repo = (!self.get_header("args").is_empty()).then(|| Repo::with_change(&self.base, &self.head));
        let (repo, [base, head]) = match &own_repo {
            Some(repo) => (repo, ["main", "HEAD"]),
            None => (shared_repo, commit_ids.each_ref().map(String::as_str)),
        };
        let check = |arguments: &str, format: &str| {
            let defaults = [("--base", base), ("--head", head), ("--today", TODAY), ("--format", format)];
            let unset = defaults.iter().filter(|(flag, _)| !arguments.contains(flag));
            worker::run_specgate(
                &repo.resolve_path(""),
                &unset.fold(format!("check {arguments}"), |line, (flag, value)| format!("{line} {flag} {value}")),
            )
        };
        let output = check(self.get_header("args"), "json");
        if let Err(error) = self.verify_output(&output).and_then(|()| self.verify_changes(&output)) {
            let report = check(self.get_header("args"), "text");
            return Err(format!("{}\n{error}\n\n{}{}", self.get_header("why"), report.stdout, report.stderr).into());
        }
        for (side, files) in [(base, &self.base), (head, &self.head)] {
            if !SELF_COMPARED_REVISIONS.lock()?.insert(BuildHasherDefault::<DefaultHasher>::new().hash_one(files)) {
                continue;
            }
            // A revision may be invalid on its own, for example when the change fixes the policy.
            let run = check(&format!("--base {side} --head {side} --no-examples"), "json");
            if run.exit_code != 2 && parse_findings(&run).iter().any(|finding| finding["rule"] == "co-edit") {
                return Err(format!("{side} differs from itself:\n{}", run.stdout).into());
            }
        }
        Ok(())
    }

    /// Checks that no change of a claim has equal values, and that each is on a line that the diff touches.
    fn verify_changes(&self, run: &CommandOutput) -> Result<(), String> {
        let findings = if run.exit_code == 2 { Vec::new() } else { parse_findings(run) };
        let co_edits = findings.iter().filter(|finding| finding["rule"] == "co-edit");
        for change in co_edits.filter_map(|finding| finding["changes"].as_array()).flatten() {
            let texts = [&self.base, &self.head].map(|files| {
                files.get(get_string(&change["path"])).map(|it| String::from_utf8_lossy(it)).unwrap_or_default()
            });
            let [old, new] = texts.each_ref().map(|it| Vec::from_iter(it.trim_start_matches('\u{FEFF}').lines()));
            let index = change["line"].as_u64().unwrap_or(1).saturating_sub(1) as usize;
            let is_touched = capture_diff_slices(Algorithm::Myers, &old, &new).iter().any(|edit| {
                let lines = if change["side"] == "base" { edit.old_range() } else { edit.new_range() };
                edit.tag() != DiffTag::Equal && lines.contains(&index)
            });
            if change["before"] == change["after"] || !is_touched {
                return Err(format!("this change has equal values or lies outside the diff: {change}"));
            }
        }
        Ok(())
    }

    fn verify_output(&self, run: &CommandOutput) -> Result<(), String> {
        let violations = self.get_header_list("expect");
        let code = if self.get_header("expect") == "error" { 2 } else { i32::from(!violations.is_empty()) };
        if run.exit_code != code || run.stderr.contains("panicked") {
            return Err(format!("exit {}, expected {code}", run.exit_code));
        }
        let findings = if code == 2 { Vec::new() } else { parse_findings(run) };
        let names_with_status = |status: &str| {
            findings.iter().filter(|it| it["status"] == status).map(format_finding).collect::<BTreeSet<_>>()
        };
        if &names_with_status("violation") - &self.get_header_list("allows") != violations {
            return Err(format!("violations {:?}, expected {violations:?}", names_with_status("violation")));
        }
        let changes = findings.iter().filter_map(|finding| finding["changes"].as_array()).flatten();
        let format_change = |it: &Value| {
            format!("{}: {} -> {}", get_string(&it["kind"]), get_string(&it["before"]), get_string(&it["after"]))
        };
        let formatted_changes: Vec<_> = changes.clone().map(format_change).collect();
        if !self.get_header("shows").is_empty()
            && formatted_changes.iter().all(|it| it.trim_end() != self.get_header("shows"))
        {
            return Err(format!("shows: found {formatted_changes:?}"));
        }
        let locations = changes.map(|change| format!("{}:{}", get_string(&change["path"]), change["line"])).collect();
        for (key, actual) in [
            ("warns", names_with_status("warning")),
            ("notices", names_with_status("notice")),
            ("waived", names_with_status("waived")),
            ("updated", names_with_status("spec-updated")),
            ("at", locations),
        ] {
            if !self.get_header_list(key).is_subset(&actual) {
                return Err(format!("{key}: found {actual:?}, expected {:?}", self.get_header_list(key)));
            }
        }
        if self.get_header("silent") == "yes" && !findings.is_empty() {
            return Err("expected no finding at all".into());
        }
        Ok(())
    }
}

fn parse_findings(run: &CommandOutput) -> Vec<Value> {
    run.parse_json()["findings"].as_array().cloned().unwrap_or_default()
}

fn format_finding(finding: &Value) -> String {
    format!("{} {}", get_string(&finding["rule"]), get_string(&finding["clause"])).trim_end().to_owned()
}

fn get_string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
