//! Runs the latest release of each supported runner. These tests download packages, so they need `--ignored`.

use crate::support::Repo;
use crate::{CHECK, NODE_SOURCE, assert_contains, create_project, run_shell};

const NPM_INSTALL: &str = "npm install --silent --no-audit --no-fund --no-package-lock --no-save";
const PIP_INSTALL: &str = "python3 -m venv .venv && .venv/bin/pip install -q";
const PYTHON_SOURCE: &str = "def refund(price, days):\n    return round(price * (30 - days) / 30)\n";

/// Asserts that `report_command` writes a `results.xml` in which all `test_count` tagged tests pass.
#[track_caller]
fn assert_results_match(repo: &Repo, report_command: &str, test_count: usize) {
    run_shell(repo, report_command);
    let report = repo.run_specgate("check --base main --no-regression --test-results results.xml").assert_success();
    assert_contains(&report, &format!("Test results: {test_count} of {test_count} tagged test"));
}

/// Asserts that base's tests pass on a refactor of `source_path`, that `failure_count` of them fail once it rounds
/// down, and that they fail for an API change once the function is renamed in it and in `test_path`.
#[track_caller]
fn assert_regression_run(repo: &Repo, [source_path, test_path]: [&str; 2], failure_count: usize) {
    let source = repo.read_file(source_path);
    repo.write_file("tests/notes.txt", "An edit of the test side.\n");
    repo.write_file(source_path, format!("\n{source}"));
    let report = repo.run_specgate(&format!("{CHECK} --format json")).parse_json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 0, "{report:#}");
    assert!(report["checked"]["regression"]["passed"].as_u64().unwrap() > 0, "{report:#}");

    repo.write_file(source_path, source.replace("Math.round(", "Math.floor(").replace("round(", "int("));
    let report = repo.run_specgate(&format!("{CHECK} --format json")).parse_json();
    let finding = &report["findings"][0];
    assert_eq!([&finding["rule"], &finding["status"]], ["regression", "violation"], "{report:#}");
    assert_eq!(finding["changes"].as_array().unwrap().len(), failure_count, "{report:#}");
    assert_contains(finding["detail"].as_str().unwrap(), "666");

    let rename = |text: &str| {
        text.replace("refund(", "prorate(").replace("refund ", "prorate ").replace("refund\n", "prorate\n")
    };
    repo.write_file(source_path, rename(&source));
    repo.write_file(test_path, rename(&repo.read_file(test_path)));
    assert_contains(&repo.run_specgate(CHECK).assert_success(), "notice regression billing/4.2");
}

const EXPECT_TESTS: &str = "
describe('[spec:billing/4.2] refunds', () => {
  describe('rounding', () => {
    it.each([{ days: 0, expected: 1000, plan: 'basic' }, { days: 10, expected: 667, plan: 'team' }])(
      'gives $expected for $plan',
      ({ days, expected }) => expect(refund(1000, days)).toBe(expected),
    );
  });
  it('is zero at the end', () => expect(refund(1000, 30)).toBe(0));
  it('matches the snapshot', () => expect(refund(1000, 10)).toMatchSnapshot());
});
";

#[test]
#[ignore = "downloads packages"]
fn vitest_with_snapshot_updates_enabled() {
    let tests = format!(
        "import {{ describe, expect, it }} from 'vitest';\nimport {{ refund }} from '../refunds';\n{EXPECT_TESTS}"
    );
    let repo = create_project(
        "",
        &[
            ("package.json", r#"{ "type": "module", "scripts": { "test": "vitest run --config unit.config.js" } }"#),
            ("unit.config.js", "export default { test: { update: true } };\n"),
            ("refunds.ts", NODE_SOURCE),
            ("tests/refunds.test.ts", &tests),
        ],
    );
    run_shell(&repo, &format!("{NPM_INSTALL} vitest@latest && npm test"));
    repo.commit_all("Add the snapshot");
    assert_results_match(&repo, "npm test -- --reporter=junit --outputFile=results.xml", 3);
    assert_regression_run(&repo, ["refunds.ts", "tests/refunds.test.ts"], 2);
}

#[test]
#[ignore = "downloads packages"]
fn jest_with_es_modules() {
    let repo = create_project(
        "",
        &[
            (
                "package.json",
                r#"{ "type": "module", "scripts": { "test": "NODE_OPTIONS=--experimental-vm-modules jest" } }"#,
            ),
            ("refunds.js", NODE_SOURCE),
            ("tests/refunds.test.js", &format!("import {{ refund }} from '../refunds.js';\n{EXPECT_TESTS}")),
        ],
    );
    run_shell(&repo, &format!("{NPM_INSTALL} jest@latest jest-junit@latest && npm test -- --ci=false"));
    repo.commit_all("Add the snapshot");
    assert_results_match(&repo, "JEST_JUNIT_OUTPUT_NAME=results.xml npm test -- --reporters=jest-junit", 3);
    assert_regression_run(&repo, ["refunds.js", "tests/refunds.test.js"], 2);
}

const ASSERT_TESTS: &str = "
import assert from 'node:assert/strict';
import { refund } from '../refunds.js';

describe('refunds', () => {
  describe('[spec:billing/4.2] rounding', () => {
    for (const [days, expected] of [[0, 1000], [10, 667]]) {
      it(`after ${days} days`, () => assert.equal(refund(1000, days), expected));
    }
  });
});
it('[spec:billing/4.2] is zero at the end', () => assert.equal(refund(1000, 30), 0));
";

fn create_assert_project(script: &str, imports: &str) -> Repo {
    let manifest = format!(r#"{{ "type": "module", "scripts": {{ "test": "{script}" }} }}"#);
    let tests = format!("{imports}{ASSERT_TESTS}");
    create_project("", &[("package.json", &manifest), ("refunds.js", NODE_SOURCE), ("tests/refunds.test.js", &tests)])
}

#[test]
#[ignore = "downloads packages"]
fn mocha_with_its_own_reporter() {
    let repo = create_assert_project("mocha tests", "");
    run_shell(&repo, &format!("{NPM_INSTALL} mocha@latest"));
    assert_results_match(&repo, "npm test -- --reporter xunit --reporter-option output=results.xml", 3);
    assert_regression_run(&repo, ["refunds.js", "tests/refunds.test.js"], 1);
}

#[test]
#[ignore = "downloads packages"]
fn mocha_junit_reporter_results() {
    let repo = create_assert_project("mocha tests", "");
    // mocha-junit-reporter 2.2 does not load in Mocha 12.
    run_shell(&repo, &format!("{NPM_INSTALL} mocha@11 mocha-junit-reporter@latest"));
    assert_results_match(&repo, "MOCHA_FILE=results.xml npm test -- --reporter mocha-junit-reporter", 3);
}

#[test]
fn node_test() {
    let repo = create_assert_project("node --test", "import { describe, it } from 'node:test';");
    assert_results_match(&repo, "node --test --test-reporter=junit > results.xml", 3);
    assert_regression_run(&repo, ["refunds.js", "tests/refunds.test.js"], 1);
}

#[test]
#[ignore = "downloads packages"]
fn playwright_results() {
    let imports = "import { test } from '@playwright/test';\nconst { describe } = test, it = test;";
    let repo = create_assert_project("playwright test", imports);
    run_shell(&repo, &format!("{NPM_INSTALL} @playwright/test@latest"));
    assert_results_match(&repo, "PLAYWRIGHT_JUNIT_OUTPUT_NAME=results.xml npm test -- --reporter=junit", 3);
}

const PYTEST_TESTS: &str = "
import pytest
from refunds import refund

@pytest.mark.spec('billing/4.2')
class TestRounding:
    @pytest.mark.parametrize(('days', 'expected'), [(0, 1000), (10, 667)])
    def test_amount(self, days, expected):
        assert refund(1000, days) == expected

@pytest.mark.spec('billing/4.2')
def test_snapshot(snapshot):
    assert refund(1000, 10) == snapshot
";

#[test]
#[ignore = "downloads packages"]
fn pytest_with_an_editable_install_xdist_and_snapshot_updates() {
    let manifest = "[project]\nname = 'refunds'\nversion = '1'\n\
        [tool.setuptools]\npackage-dir = { refunds = 'code/billing' }\npackages = ['refunds']\n\
        [tool.pytest.ini_options]\naddopts = '-x -n 1 --snapshot-update'\n";
    let paths = ["code/billing/__init__.py", "tests/test_refunds.py"];
    let repo = create_project("", &[("pyproject.toml", manifest), (paths[0], PYTHON_SOURCE), (paths[1], PYTEST_TESTS)]);
    run_shell(&repo, &format!("{PIP_INSTALL} pytest pytest-xdist syrupy -e . && .venv/bin/pytest -n 0"));
    repo.commit_all("Add the snapshot");
    assert_results_match(&repo, ".venv/bin/pytest --junitxml=results.xml", 2);
    assert_regression_run(&repo, paths, 2);
}

/// Creates a project in `backend` whose mapped test class extends `TestCase` of `module`.
fn create_test_case_project(module: &str, files: &[(&str, &str)]) -> Repo {
    let tests = format!(
        "from {module} import TestCase\nfrom refunds import refund\n\nclass RefundTest(TestCase):\n    \
        def test_rounding(self):\n        self.assertEqual(refund(1000, 10), 667)\n"
    );
    let repo =
        create_project("", &[files, &[(TEST_CASE_PATHS[0], PYTHON_SOURCE), (TEST_CASE_PATHS[1], &tests)]].concat());
    let mapping = "consumer \"shop\" {\ntests \"backend/tests/**\"\nclauses \"billing/4.2\"\n}\nregression {";
    repo.replace_text("specgate.kdl", "regression {", mapping);
    repo.commit_all("Map the tests");
    repo
}

const TEST_CASE_PATHS: [&str; 2] = ["backend/refunds.py", "backend/tests/test_refunds.py"];

#[test]
fn unittest_in_a_subdirectory() {
    let repo = create_test_case_project("unittest", &[("backend/pyproject.toml", "[project]\nname = 'shop'\n")]);
    assert_regression_run(&repo, TEST_CASE_PATHS, 1);
}

#[test]
#[ignore = "downloads packages"]
fn django_with_a_test_database() {
    let script = "import os\nfrom django.core import management\n\
        os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nmanagement.execute_from_command_line()\n";
    let settings = "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'shop.sqlite3'}}\n";
    let files = [("backend/manage.py", script), ("backend/settings.py", settings), ("backend/tests/__init__.py", "")];
    let repo = create_test_case_project("django.test", &files);
    run_shell(&repo, &format!("cd backend && {PIP_INSTALL} django"));
    assert_regression_run(&repo, TEST_CASE_PATHS, 1);
}
