//! Tests of import resolution, runner configuration and snapshot formats for Python.

use crate::project::runner_config::tests::{PYTHON_TEST_PATH, is_test_selected};
use crate::project::snapshots::SnapshotOwner;
use crate::project::snapshots::tests::{collect_bound_texts, create_owner};
use crate::project::tests::create_project;

#[test]
fn python_imports_follow_the_search_path() {
    let (project, _directory) = create_project(&[
        ("pytest.ini", "[pytest]\npythonpath = qa/lib\n"),
        ("qa/lib/builders.py", ""),
        ("src/billing/refunds.py", ""),
        ("tests/billing/__init__.py", ""),
        ("tests/billing/test_a.py", ""),
        ("tests/helpers.py", ""),
    ]);
    let resolve = |specifier| project.resolve_import("tests/billing/test_a.py", specifier);
    assert_eq!(resolve("billing").as_deref(), Some("src/billing"));
    assert_eq!(resolve("billing.refunds").as_deref(), Some("src/billing/refunds.py"));
    assert_eq!(resolve("builders").as_deref(), Some("qa/lib/builders.py"));
    assert_eq!(resolve(".").as_deref(), Some("tests/billing/__init__.py"));
    for specifier in ["helpers", "tests.helpers", "..helpers"] {
        assert_eq!(resolve(specifier).as_deref(), Some("tests/helpers.py"));
    }
    assert_eq!(resolve("json"), None);
    assert_eq!(project.get_dotted_name("src/billing/refunds.py"), "billing.refunds");
}

#[test]
fn pytest_options_deselect_a_test() {
    for option in [
        "addopts = --ignore tests/billing",
        "addopts = -ra\n  --ignore-glob='*refunds*'",
        "addopts = -m 'not (slow or db)'",
        "addopts = -k \"not Refund\"",
        "addopts = --deselect=tests/billing/test_refunds.py::test_refund",
        "addopts = --co",
        "addopts = -o testpaths=src",
        "norecursedirs = bill*",
        "testpaths = tests/access",
        "python_files = check_*.py",
    ] {
        assert!(!is_test_selected(PYTHON_TEST_PATH, &[("tox.ini", &format!("[pytest]\n{option}\n"))]), "{option}");
    }
    assert!(!is_test_selected(
        PYTHON_TEST_PATH,
        &[("pyproject.toml", "[tool.pytest.ini_options]\naddopts = ['-m', 'not slow']")]
    ));
}

#[test]
fn unrelated_pytest_options_keep_a_test_selected() {
    for option in [
        "addopts = --cov billing -n auto --ignore=tests/bill",
        "addopts = -m 'db or slow and not network'",
        "testpaths = tests/*/ docs",
        "norecursedirs = .* build",
        "python_files = tests.py test_*.py",
    ] {
        assert!(
            is_test_selected(PYTHON_TEST_PATH, &[("setup.cfg", &format!("[tool:pytest]\n{option}\n"))]),
            "{option}"
        );
    }
}

#[test]
fn syrupy_counts_named_snapshots_too() {
    let ambr = "# name: TestA.test_a[1]\n  1\n# ---\n# name: TestA.test_a[1].2\n  3\n# ---\n# name: TestA.test_ab\n  4\n# ---\n";
    let files = [("__snapshots__/test_m.ambr", ambr), ("__snapshots__/test_m/TestA.test_a[1][pdf].raw", "2")];
    let test = SnapshotOwner {
        parameter_id: Some("1".into()),
        ..create_owner(&["TestA", "test_a"], &[None, Some("pdf"), None])
    };
    assert_eq!(collect_bound_texts("test_m.py", &files, &[test]), [["1", "2", "3"]]);
}
