//! Tests with unusual, oversized or corrupt input files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use crate::*;

#[test]
fn a_spec_in_utf16_is_read_and_never_written() {
    let repo = create_billing_repo();
    repo.run_specgate("waive billing/4.2 --reason Weeks --today 2020-01-01").assert_success();
    let text = format!("\u{FEFF}{}", repo.read_file(SPEC_PATH));
    repo.write_file(SPEC_PATH, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(repo.list_findings(), ["violation waiver-expired billing/4.2"]);
    repo.run_with_fixed_date("waive billing/4.2 --settled Reverted").assert_error("UTF-16");
}

#[test]
fn an_edit_of_a_byte_that_is_not_utf8_is_an_edit() {
    let repo = create_billing_repo();
    let write = |path, text: &str, byte| {
        repo.write_file(path, text.bytes().map(|it| if it == b'?' { byte } else { it }).collect::<Vec<_>>())
    };
    let (test, spec) = (TEST.replace("20", "'caf?' # ?"), SPEC.replace("Unused days", "?20"));
    write(TEST_PATH, &test, 0xE9);
    write(SPEC_PATH, &spec, 0xA3);
    repo.merge_into_main();
    write(TEST_PATH, &test.replace("# ?", "# ??"), 0xE9);
    assert_eq!(repo.list_findings(), [""; 0]);
    write(TEST_PATH, &test, 0xE8);
    assert_eq!(repo.list_findings(), ["violation co-edit billing/4.2"]);
    write(SPEC_PATH, &spec, 0x80);
    assert_eq!(repo.list_findings(), ["spec-updated co-edit billing/4.2"]);
}

#[test]
fn a_test_whose_name_is_not_utf8_is_checked() {
    let repo = create_billing_repo();
    let (start, end) = TEST.split_once("test_refund").unwrap();
    let write = |end: &str| repo.write_file(TEST_PATH, [start.as_bytes(), b"test_\xF2\xE5", end.as_bytes()].concat());
    write(end);
    repo.merge_into_main();
    write(&format!("{end}# Why.\n"));
    assert_eq!(repo.list_findings(), [""; 0]);
    write(&end.replace("20", "18"));
    assert_eq!(repo.list_findings(), ["violation co-edit billing/4.2"]);
}

#[test]
fn unicode_normalisation_edits_neither_a_clause_nor_a_waiver() {
    let repo = create_billing_repo();
    repo.replace_text(SPEC_PATH, "Unused days", "Café days");
    repo.run_with_fixed_date("waive billing/4.2 --reason Café").assert_success();
    repo.merge_into_main();
    repo.replace_text(SPEC_PATH, "é", "e\u{301}");
    repo.replace_text(TEST_PATH, "== 20", "== 18");
    assert_eq!(repo.list_findings(), ["violation co-edit billing/4.2"]);
}

#[test]
fn an_oversized_spec_is_rejected_and_another_document_is_not() {
    let (repo, large) = (create_billing_repo(), " ".repeat(9 << 20));
    repo.write_file("CHANGELOG.md", &large);
    repo.replace_text(SPEC_PATH, "spec:billing/5.1", "spec:billing/5.2");
    repo.run_with_fixed_date("check").assert_success();
    repo.write_file(SPEC_PATH, &large);
    repo.run_with_fixed_date("check").assert_error("limit of 8 MiB");
}

#[test]
fn an_index_error_has_a_short_message() {
    let repo = create_billing_repo();
    repo.write_file("specgate.kdl", "");
    repo.write_file("specs/index.json", r#"{ "billing": "specs/billing.md", "billing": "specs/more.md" }"#);
    repo.run_with_fixed_date("check").assert_error("`billing` is given twice");
    repo.write_file("specs/index.json", format!("{{\"a\":{}", "[".repeat(100_000)));
    let run = repo.run_with_fixed_date("check");
    assert!(run.stderr.len() < 10_000);
    run.assert_error("recursion limit");
}

#[test]
fn a_waiver_with_excessive_alias_expansion_is_invalid() {
    let repo = create_billing_repo();
    let rows = |item: &str| [item; 50].join(",");
    let block = format!("clause: billing/4.2\na: &a [{}]\nb: &b [{}]\nc: [{}]", rows("x"), rows("*a"), rows("*b"));
    repo.write_file(SPEC_PATH, format!("{SPEC}~~~spec-waiver\n{block}\n~~~\n"));
    assert_contains(
        &repo.run_with_fixed_date("check").assert_exit_code(1),
        &["waiver-invalid billing/4.2", "aliases expand"],
    );
}

#[test]
fn a_spec_outside_the_repository_is_never_read() {
    let (repo, other) = (create_billing_repo(), create_billing_repo());
    let name = other.resolve_path("").components().next_back().unwrap().as_os_str().to_str().unwrap().to_owned();
    for target in [other.resolve_path(SPEC_PATH), format!("../../{name}/{SPEC_PATH}").into(), "billing.md".into()] {
        std::fs::remove_file(repo.resolve_path(SPEC_PATH)).unwrap();
        std::os::unix::fs::symlink(target, repo.resolve_path(SPEC_PATH)).unwrap();
        let report = repo.run_with_fixed_date("check --format json").parse_json();
        assert_eq!(report["checked"]["clauses"], 0);
        assert_contains(&report.to_string(), &["missing-spec"]);
    }
    repo.run_git(&["rm", "-r", "--force", "--quiet", "specs"]);
    repo.run_git(&["update-index", "--add", "--cacheinfo", "160000", &other.run_git(&["rev-parse", "HEAD"]), "specs"]);
    assert_contains(&repo.list_findings().join("\n"), &["warning missing-spec"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_that_is_not_utf8_is_read_like_any_other() {
    let repo = create_billing_repo();
    repo.replace_text("specgate.kdl", SPEC_PATH, "specs/*.md");
    repo.write_file(OsStr::from_bytes(b"specs/\xFF.md"), b"<!-- spec:billing/5.1 -->\nCaf\xE9.\n");
    assert_contains(&repo.run_with_fixed_date("check").assert_exit_code(1), &["duplicate-clause", "specs/\\xFF.md"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_that_is_not_utf8_is_written_and_linked_to_like_any_other() {
    let (repo, path) = (create_billing_repo(), OsStr::from_bytes(b"specs/a \xE8/\xE9.md"));
    repo.replace_text("specgate.kdl", SPEC_PATH, "specs/*/*.md");
    repo.write_file(path, SPEC);
    repo.run_with_fixed_date("waive billing/4.2 --reason Weeks").assert_success();
    assert_contains(&std::fs::read_to_string(repo.resolve_path(path)).unwrap(), &["Unused days", "reason: Weeks"]);
    std::os::unix::fs::symlink(path, repo.resolve_path("link.md")).unwrap();
    repo.write_file("specgate.kdl", POLICY.replace(SPEC_PATH, "link.md"));
    assert_eq!(repo.run_specgate("coverage --format json").parse_json()["protected"], 1);
}

#[test]
fn a_corrupt_or_missing_object_never_passes() {
    for path in [SPEC_PATH, "specs", "specgate.kdl"] {
        let repo = create_billing_repo();
        let get_object_path = |path| {
            let id = repo.run_git(&["rev-parse", &format!("HEAD:{path}")]);
            repo.resolve_path(format!(".git/objects/{}/{}", &id[..2], &id[2..]))
        };
        let object = get_object_path(path);
        let bytes = std::fs::read(&object).unwrap();
        std::fs::remove_file(&object).unwrap();
        repo.run_with_fixed_date("check --mode warn").assert_error("is missing");
        repo.write_file(&object, &bytes[..bytes.len() / 2]);
        repo.run_with_fixed_date("check --mode warn").assert_error("git fsck");
        repo.write_file(
            object,
            std::fs::read(get_object_path(if path == "specs" { "tests" } else { "CODEOWNERS" })).unwrap(),
        );
        repo.run_with_fixed_date("check --mode warn").assert_error("does not match its hash");
    }
}

#[test]
fn a_replaced_object_is_not_corrupt() {
    let repo = create_billing_repo();
    repo.commit_all("Second");
    repo.merge_into_main();
    repo.run_git(&["replace", "--graft", "HEAD", "HEAD~2"]);
    for use_replace_refs in ["true", "false"] {
        repo.run_git(&["config", "core.useReplaceRefs", use_replace_refs]);
        repo.run_with_fixed_date("check").assert_success();
    }
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    let repo = create_billing_repo();
    repo.replace_text(SPEC_PATH, "spec:billing/5.1", "spec:billing/4.2");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = repo.create_specgate_command().arg("check").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}
