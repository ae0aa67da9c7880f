//! Tests of the errors for malformed `spec-example` blocks.

use crate::create_project;

#[test]
fn a_parse_error_reports_its_cause_and_line() {
    let cases = [
        ("", 1, "expected a mapping"),
        ("call: a.b\narg: [1]\n", 2, "did you mean `args`?"),
        ("call: a.b\nexpect: 3\n", 2, "unknown key `expect`"),
        ("call: a.b\nrun: [a]\n", 1, "either `call` or `run`"),
        ("call: refund\n", 1, "`call` takes"),
        ("call: ../a.js#b\n", 1, "`call` takes"),
        ("call: a.b\nargs: 3\n", 2, "a mapping or a list"),
        ("call: a.b\nargs:\n  day: 2026-02-30\n", 3, "not a valid date"),
        ("call: a.b\nargs: [!decimal ten]\n", 2, "takes a number"),
        ("call: a.b\nargs: [!money 1]\n", 2, "not a supported tag"),
        ("call: a.b\nargs: [!call {call: a.js#b}]\n", 1, "in the language"),
        ("call: a.b\nnow: 11/03/2026\n", 2, "`now` takes"),
        ("call: a.b\ntimeout: 0\n", 2, "`timeout` takes"),
        ("call: a.b\nselect: []\n", 2, "`select` takes"),
        ("call: a.b\nselect: [lines.]\n", 2, "`select` takes"),
        ("run: sh a.sh\n", 1, "takes a list"),
        ("run: [a]\nargs: [!call {call: a.b}]\n", 1, "as JSON"),
    ];
    let repo = create_project("", &cases.map(|(text, ..)| text), &[]);
    let report = repo.run_specgate("examples --format json").parse_json();
    let mut fence_line = 4;
    for (index, (text, line_offset, cause)) in cases.into_iter().enumerate() {
        let example = &report["examples"][index];
        assert!(example["broken"].as_str().unwrap().contains(cause), "{text}: {example}");
        assert_eq!(example["line"], fence_line + line_offset, "{text}");
        fence_line += text.matches('\n').count() + 3;
    }
}
