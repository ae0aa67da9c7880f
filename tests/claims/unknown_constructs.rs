//! Replaces a literal inside a call or construct that no table knows, and asserts that the edit is a violation.
//!
//! The cases are the full product of the contexts, the expressions and the literals of each language.

use crate::{find_violations, languages};

/// `LITERAL` marks the edited literal, `VALUE` an expression that contains it, and `CLAUSE` the cited clause.
pub struct Templates {
    /// The paths and contents of files that every repository needs, such as a manifest.
    pub project_files: &'static [(&'static str, &'static str)],
    pub path: &'static str,
    pub header: &'static str,
    pub contexts: &'static [&'static str],
    pub expressions: &'static [&'static str],
    pub literals: &'static [[&'static str; 2]],
}

const PYTHON: Templates = Templates {
    project_files: &[],
    path: "tests/test_INDEX.py",
    header: "import csv, dataclasses, pytest, typing, unittest, zork\nfrom billing import refund\n\
             tag = pytest.mark.spec('CLAUSE')\n",
    contexts: &[
        "@tag\ndef test():\n    assert refund(VALUE) == 1",
        "@tag\ndef test():\n    zork.prepare(VALUE)\n    assert refund() == 1",
        "@tag\ndef test():\n    with zork.scope(VALUE):\n        assert refund() == 1",
        "@tag\n@zork.wrap(VALUE)\ndef test():\n    assert refund() == 1",
        "@tag\n@pytest.mark.zork(VALUE)\ndef test():\n    assert refund() == 1",
        "pytestmark = pytest.mark.zork(level=VALUE)\n@tag\ndef test():\n    assert refund() == 1",
        "@tag\n@pytest.mark.parametrize('a', [pytest.param(1, marks=pytest.mark.zork(VALUE))])\n\
         def test(a):\n    assert refund(a) == 1",
        "@pytest.fixture(autouse=True)\ndef setup():\n    zork.prepare(VALUE)\n@tag\ndef test():\n    assert refund() == 1",
        "@tag\ndef test():\n    assert refund() == list(csv.reader(['a'], zork=VALUE))",
        "@tag\ndef test():\n    with pytest.raises(ValueError, zork=VALUE):\n        refund()",
        "@dataclasses.dataclass\nclass A:\n    a: int = dataclasses.field(zork=VALUE)\n\
         @tag\ndef test():\n    assert refund() == A(1)",
        "@dataclasses.dataclass(zork=VALUE)\nclass A:\n    a: int\n@tag\ndef test():\n    assert refund() == A(1)",
        "class A(zork.Model):\n    a: typing.Annotated[int, zork.Bound(VALUE)]\n@tag\ndef test():\n    assert A(refund())",
        "class A(zork.Model, zork=VALUE):\n    pass\n@tag\ndef test():\n    assert A(refund())",
        "def hook(a: zork.Bound(VALUE)):\n    return a\n@tag\ndef test():\n    assert refund(hook) == 1",
        "def verify(a):\n    assert refund(a) == 2\nclass Test(unittest.TestCase):\n    @tag\n    def test(self):\n        \
         self.addCleanup(verify, VALUE)\n        assert refund() == 1",
        "@tag\ndef test():\n    if not zork.Flags.ON:\n        zork.prepare(VALUE)\n    assert refund() == 1",
    ],
    expressions: &["LITERAL", "zork.make(key=[LITERAL])", "(lambda: zork.make(LITERAL))", "{'key': (LITERAL,)}"],
    literals: &[["7", "8"], ["'eu'", "'us'"], ["True", "False"]],
};

const JAVASCRIPT: Templates = Templates {
    project_files: &[],
    path: "tests/INDEX.test.ts",
    header: "import { beforeEach, describe, expect, it } from 'vitest';\nimport { load } from 'js-yaml';\n\
             import zork from 'zork';\nimport { refund } from '../src/billing';\nconst title = '[spec:CLAUSE] refund';\n",
    contexts: &[
        "it(title, () => { expect(refund(VALUE)).toBe(1); });",
        "it(title, () => { zork.prepare(VALUE); expect(refund()).toBe(1); });",
        "it(title, () => { expect(refund()).toZork(VALUE); });",
        "it(title, () => { using scope = zork.enable(VALUE); expect(refund()).toBe(1); });",
        "beforeEach(() => { zork.prepare(VALUE); });\nit(title, () => { expect(refund()).toBe(1); });",
        "zork.aroundEach(VALUE);\nit(title, () => { expect(refund()).toBe(1); });",
        "it(title, { zork: VALUE }, () => { expect(refund()).toBe(1); });",
        "describe('a', { zork: VALUE }, () => { it(title, () => { expect(refund()).toBe(1); }); });",
        "it(title, () => { expect(refund()).toEqual(load('a: 1', { zork: VALUE })); });",
        "it(title, () => { expect(refund()).toEqual(structuredClone({ a: 1 }, VALUE)); });",
        "it.extend(zork.fixtures(VALUE))(title, () => { expect(refund()).toBe(1); });",
        "class A { @zork.bound(VALUE) a = 1; }\nit(title, () => { expect(refund(new A())).toBe(1); });",
        "class A { constructor(@zork.inject(VALUE) a) {} }\nit(title, () => { expect(refund(A)).toBe(1); });",
        "it(title, () => { if (!zork.Flags.ON) zork.prepare(VALUE); expect(refund()).toBe(1); });",
    ],
    expressions: &["LITERAL", "zork.make({ key: [LITERAL] })", "() => zork.make(LITERAL)", "zork.tag`${LITERAL}`"],
    literals: &[["7", "8"], ["'eu'", "'us'"], ["true", "false"]],
};

fn assert_edits_are_violations(templates: &Templates) {
    let mut revisions = [Vec::new(), Vec::new()];
    for context in templates.contexts {
        for expression in templates.expressions {
            for literals in templates.literals {
                for (files, literal) in revisions.iter_mut().zip(literals) {
                    let index = files.len().to_string();
                    let header = templates.header.replace("CLAUSE", &format!("rules/{index}"));
                    let body = context.replace("VALUE", &expression.replace("LITERAL", literal));
                    files.push((templates.path.replace("INDEX", &index), format!("{header}{body}\n")));
                }
            }
        }
    }
    let case_count = revisions[0].len();
    let project_files = templates.project_files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned()));
    let [base, head] = revisions.map(|files| Vec::from_iter(files.into_iter().chain(project_files.clone())));
    let violations = find_violations(&base, &head);
    let missed = head[..case_count].iter().enumerate().filter(|(index, _)| !violations.contains_key(index));
    let missed: Vec<_> = missed.map(|(_, (_, text))| text.split_once("rules/").unwrap().1).collect();
    assert!(missed.is_empty(), "{} edits passed:\n{}", missed.len(), missed.join("\n"));
}

#[test]
fn python_literal_edits_are_violations() {
    assert_edits_are_violations(&PYTHON);
}

#[test]
fn javascript_literal_edits_are_violations() {
    assert_edits_are_violations(&JAVASCRIPT);
}

#[test]
fn go_literal_edits_are_violations() {
    assert_edits_are_violations(&languages::go::UNKNOWN_CONSTRUCTS);
}

#[test]
fn java_literal_edits_are_violations() {
    assert_edits_are_violations(&languages::java::UNKNOWN_CONSTRUCTS);
}

#[test]
fn rust_literal_edits_are_violations() {
    assert_edits_are_violations(&languages::rust::UNKNOWN_CONSTRUCTS);
}
