//! Tests that each revision runs its own code, regardless of the packages installed in the checkout.

use std::os::unix::fs::symlink;

use crate::{NODE_EXAMPLE, PYTHON_EXAMPLE, assert_example_broken, assert_output_changed, create_project, run_shell};

/// A build backend for an editable install that needs no download.
const BACKEND: &str = r#"
import os, zipfile

def build_editable(folder, *_, **__):
    name = "fees-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        wheel.writestr("fees.pth", os.path.abspath("lib"))
        wheel.writestr("fees-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: fees\nVersion: 1\n")
        wheel.writestr("fees-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("fees-1.dist-info/RECORD", "")
    return name
"#;

#[test]
fn an_editable_install_does_not_make_base_import_head_code() {
    let manifest = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    let repo = create_project(
        "",
        &[PYTHON_EXAMPLE],
        &[
            ("refunds.py", "from fees.rates import FEE\ndef refund(days): return FEE\n"),
            ("packages/fees/lib/fees/rates.py", "FEE = 1\n"),
            ("packages/fees/backend.py", BACKEND),
            ("packages/fees/pyproject.toml", manifest),
        ],
    );
    run_shell(&repo, "python3 -m venv --without-pip .venv");
    run_shell(
        &repo,
        "python3 -m pip --python .venv install -q --no-index --disable-pip-version-check -e packages/fees",
    );
    repo.write_file("packages/fees/lib/fees/rates.py", "FEE = 2\n");
    assert_output_changed(&repo, "1 -> 2");
}

const WORKSPACE: [(&str, &str); 4] = [
    ("package.json", r#"{ "private": true, "workspaces": ["packages/*"] }"#),
    ("packages/fees/package.json", r#"{ "name": "@acme/fees", "version": "1.0.0" }"#),
    ("packages/fees/index.js", "exports.fee = 1;\n"),
    ("refunds.mjs", "import { fee } from '@acme/fees';\nexport const refund = () => fee;\n"),
];
const INSTALL: &str = "npm install --offline --no-audit --no-fund --no-package-lock --no-update-notifier";

#[test]
fn a_workspace_symlink_does_not_make_base_import_head_code() {
    let repo = create_project("", &[NODE_EXAMPLE], &WORKSPACE);
    repo.run_git(&["mv", "packages/fees", "packages/moved"]);
    repo.write_file("packages/moved/index.js", "exports.fee = 2;\n");
    run_shell(&repo, INSTALL);
    assert_output_changed(&repo, "1 -> 2");
}

#[test]
fn base_reuses_head_dependencies_but_not_its_workspace_packages() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let settings = format!("node {{\nprepare \"{INSTALL} && echo >> {}\"\n}}", log.path().display());
    let repo = create_project(&settings, &[NODE_EXAMPLE], &WORKSPACE);
    repo.write_file("packages/fees/index.js", "exports.fee = 2;\n");
    assert_output_changed(&repo, "1 -> 2");
    assert_eq!(std::fs::read_to_string(&log).unwrap(), "\n");
}

#[test]
fn head_code_is_rejected_when_an_installed_package_imports_it() {
    let repo = create_project("", &[NODE_EXAMPLE], &WORKSPACE);
    run_shell(&repo, INSTALL);
    repo.write_file("node_modules/host/index.js", "exports.fee = require('@acme/fees').fee;\n");
    repo.replace_text("refunds.mjs", "@acme/fees", "host");
    repo.commit_all("Load the fees as a plug-in");
    repo.run_specgate("check --base main").assert_success();

    repo.write_file("packages/fees/index.js", "exports.fee = 2;\n");
    assert_example_broken(repo.run_specgate("check --base main"), "the checkout's packages/fees/index.js");
}

#[test]
fn symlinks_and_executables_are_materialized_as_in_git() {
    let python = "from linked.rates import FEE\ndef refund(days): return FEE\n";
    let script = "#!/bin/sh\ncat linked/rates.py\n";
    let files = [("refunds.py", python), ("fee", script), ("deep/real/rates.py", "FEE = 1\n")];
    let repo = create_project("", &[PYTHON_EXAMPLE, "run: [./fee]"], &files);
    symlink("deep/real", repo.resolve_path("linked")).unwrap();
    run_shell(&repo, "chmod +x fee");
    repo.commit_all("Link");
    repo.write_file("deep/real/rates.py", "FEE = 2\n");
    assert_output_changed(&repo, "1 -> 2");
}

#[test]
fn each_side_has_its_own_commit_of_a_submodule() {
    let repo = create_project(
        "",
        &[PYTHON_EXAMPLE],
        &[("refunds.py", "from fees.rates import FEE\ndef refund(days): return FEE\n")],
    );
    for fee in [1, 2] {
        repo.write_file("fees/rates.py", format!("FEE = {fee}\n"));
        run_shell(&repo, "cd fees && git init -q && git add . && git commit -qm fee && cd .. && git add fees");
        if fee == 1 {
            repo.commit_all("Add the submodule");
        }
    }
    assert_output_changed(&repo, "1 -> 2");
}
