//! Tests that an edited value is still flagged when an evaluation limit is exceeded. `VALUE` is its placeholder.

use crate::find_violations;

fn repeat_lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

/// Returns Python statements for a test body that consume about `percent` percent of the test's fuel in little time,
/// because a string method is charged by the length of its receiver. An unoptimized build needs several seconds
/// to consume it on ordinary expressions.
fn consume_fuel(percent: usize) -> String {
    format!("    padding = '{}'\n{}", "a".repeat(128_000), "    padding.startswith('a')\n".repeat(10 * percent))
}

fn assert_flagged(path: &str, text: &str) {
    let create_revision = |value| [(path.to_owned(), text.replace("VALUE", value))];
    assert!(find_violations(&create_revision("20"), &create_revision("18")).contains_key(&0));
}

fn assert_python_flagged(preamble: &str, decorators: &str, body: &str) {
    let header = "import pytest\nfrom shop import *\n";
    assert_flagged(
        "tests/test_a.py",
        &format!("{header}{preamble}\n@pytest.mark.spec('rules/0')\n{decorators}def test_a(**rest):\n{body}\n"),
    );
}

fn assert_javascript_flagged(preamble: &str, body: &str) {
    assert_flagged("tests/a.test.js", &format!("{preamble}\nit('[spec:rules/0] a', async () => {{\n{body}\n}});\n"));
}

/// The other tests must exhaust the fuel with their own code. The token fallback would flag this renamed local.
#[test]
fn consuming_most_of_the_fuel_does_not_exhaust_it() {
    let create_revision = |name| {
        let body = format!("{}    {name} = total()\n    assert {name} == 20\n", consume_fuel(95));
        [("tests/test_a.py".to_owned(), format!("import pytest\n@pytest.mark.spec('rules/0')\ndef test_a():\n{body}"))]
    };
    assert!(find_violations(&create_revision("a"), &create_revision("b")).is_empty());
}

#[test]
fn a_test_past_the_limit_is_compared_with_what_it_references() {
    let text = format!(
        "import pytest\nPRICE = 3000\ndef get_days():\n    return 10\ndef get_months():\n    return 12\n\
         def pytest_generate_tests(metafunc):\n    return 30\n\
         @pytest.mark.spec('rules/0')\ndef test_a():\n{}    assert total(PRICE, get_days()) == 20\n\
         def test_b():\n    assert total(get_months()) == 40\n",
        consume_fuel(110)
    );
    let is_flagged = |old: &str, new: &str| {
        let [before, after] = [text.clone(), text.replace(old, new)].map(|text| [("tests/test_a.py".to_owned(), text)]);
        !find_violations(&before, &after).is_empty()
    };
    assert!(!is_flagged("== 40", "== 41"));
    assert!(!is_flagged("return 12", "return 13"));
    assert!(!is_flagged("def test_b", "def test_c():\n    assert total(1) == 2\ndef test_b"));
    assert!(is_flagged("== 20", "== 21"));
    assert!(is_flagged("return 10", "return 11"));
    assert!(is_flagged("= 3000", "= 3300"));
    assert!(is_flagged("return 30", "return 31"));
    assert!(is_flagged("def test_b", "def test_a"));
}

#[test]
fn helpers_that_double_their_calls() {
    let helpers = repeat_lines(60, |n| format!("def f{}(x):\n    f{n}(x)\n    f{n}(x)\n", n + 1));
    assert_python_flagged(
        &format!("def f0(x):\n    step(x)\n{helpers}"),
        "",
        &(consume_fuel(95) + "    f60(1)\n    assert total() == VALUE"),
    );
}

#[test]
fn values_that_double_their_size() {
    for double in ["[x, x]", "x + x", "{'a': x, 'b': x}", "f'{x}{x}'", "g(x, x)", "[*x, *x]"] {
        assert_python_flagged(
            "",
            "",
            &format!(
                "{}    x = ['a', VALUE]\n{}    assert total(x) == 1",
                consume_fuel(95),
                repeat_lines(80, |_| format!("    x = {double}\n"))
            ),
        );
    }
}

#[test]
fn conditions_that_share_their_operands() {
    for double in ["x && x", "x || x", "p() ? (q() ? x : 1) : x"] {
        let statements = repeat_lines(60, |_| format!("x = {double};\n"));
        assert_javascript_flagged("", &format!("let x = seed();\n{statements}x;\nexpect(x).toBe(VALUE);"));
    }
}

#[test]
fn a_cartesian_product_of_parametrizations() {
    let tables = repeat_lines(8, |n| format!("@pytest.mark.parametrize('c{n}', list(range(30)))\n"));
    assert_python_flagged("", &tables, "    assert total() == VALUE");
}

#[test]
fn a_parametrization_too_large_to_evaluate_per_row() {
    let file = |rows: &[usize], expected: usize| {
        let body = consume_fuel(50) + &repeat_lines(1500, |n| format!("    assert total(days, {n}) == {expected}\n"));
        let decorators = format!("@pytest.mark.spec('rules/0')\n@pytest.mark.parametrize('days', {rows:?})");
        [("tests/test_a.py".to_owned(), format!("import pytest\n{decorators}\ndef test_a(days):\n{body}"))]
    };
    let rows: Vec<_> = (0..400).collect();
    assert!(find_violations(&file(&rows[1..], 20), &file(&rows, 20)).is_empty());
    assert!(find_violations(&file(&rows, 20), &file(&rows[1..], 20))[&0].contains("removed"));
    assert!(find_violations(&file(&rows, 20), &file(&rows, 18))[&0].contains("18"));
}

/// The nested loops get all of the fuel, so that one test builds a trace of the maximum size.
#[test]
fn huge_and_nested_ranges() {
    assert_python_flagged("", "", "    for n in range(10**12):\n        assert total(n) == VALUE");
    let loops = repeat_lines(12, |n| format!("{}for n{n} in range(100):\n", " ".repeat(n + 1)));
    assert_python_flagged("", "", &format!("{loops}{}assert total(n0, n11) == VALUE", " ".repeat(13)));
}

#[test]
fn infinite_loops_and_recursion() {
    assert_python_flagged(
        "def a(n):\n    return b(n + 1) + b(n)\ndef b(n):\n    return a(n)\n",
        "",
        &(consume_fuel(95) + "    assert total(a(0)) == VALUE"),
    );
    assert_javascript_flagged(
        "const loop = { self: null }; loop.self = loop;",
        "while (true) { step(loop); expect(total(loop)).toBe(VALUE); }",
    );
}

#[test]
fn many_exits_and_branches() {
    assert_python_flagged(
        "",
        "",
        &(repeat_lines(3000, |n| format!("    if done({n}):\n        return\n")) + "    assert total() == VALUE"),
    );
}

#[test]
fn a_list_of_ignored_files_under_many_conditions() {
    let entries = repeat_lines(60, |n| format!("if shop.lacks({n}):\n    collect_ignore.append('test_{n}.py')\n"));
    let create_revision = |value| {
        let test =
            format!("import pytest\n@pytest.mark.spec('rules/0')\ndef test_a():\n    assert total() == {value}\n");
        let conftest = format!("import shop\ncollect_ignore = []\n{entries}");
        [("tests/test_a.py".to_owned(), test), ("tests/conftest.py".to_owned(), conftest)]
    };
    assert!(find_violations(&create_revision(20), &create_revision(18))[&0].contains("18"));
}

#[test]
fn a_long_test_whose_first_step_changes() {
    // The matcher's work grows quadratically, and reaches its limit at about 1,500 steps.
    let steps = repeat_lines(1700, |n| format!("cart.add({n});\nexpect(cart.total()).toBe({n});\n"));
    assert_javascript_flagged("", &format!("const cart = new Cart(VALUE);\n{steps}"));
}

#[test]
fn deep_nesting() {
    let value = format!("{}VALUE{}", "[".repeat(3000), "]".repeat(3000));
    assert_javascript_flagged("", &format!("expect(total()).toEqual({value});"));
    assert_javascript_flagged(
        "",
        &format!("let x = f(VALUE);\n{}expect(x).toBe(1);", repeat_lines(5000, |_| "x = f(x);\n".into())),
    );
}

#[test]
fn conflict_markers() {
    assert_python_flagged(
        "",
        "",
        "<<<<<<< ours\n    assert total() == VALUE\n=======\n    assert total() == 3\n>>>>>>> theirs",
    );
    assert_javascript_flagged(
        "",
        "<<<<<<< ours\nexpect(total()).toBe(VALUE);\n=======\nexpect(total()).toBe(3);\n>>>>>>> theirs",
    );
}

#[test]
fn an_import_cycle() {
    let create_revision = |value: &str| {
        let test = "import pytest\nfrom tests.a import LIMIT\n@pytest.mark.spec('rules/0')\ndef test_a():\n    assert total() == LIMIT\n";
        let a = format!("import tests.b\nLIMIT = {value}\n");
        [("tests/test_a.py", test), ("tests/a.py", &a), ("tests/b.py", "import tests.a\n")]
            .map(|(path, text)| (path.to_owned(), text.to_owned()))
    };
    assert!(find_violations(&create_revision("20"), &create_revision("18")).contains_key(&0));
}

#[test]
fn files_read_after_fuel_exhaustion() {
    let helpers = repeat_lines(60, |n| format!("def f{}():\n    f{n}()\n    f{n}()\n", n + 1));
    let test = format!(
        "import pytest\ndef f0():\n    step()\n{helpers}@pytest.mark.spec('rules/0')\ndef test_a():\n{}    f60()\n    \
         from tests.limits import MOST\n    assert total() == (MOST, open('tests/total.txt').read())\n",
        consume_fuel(95)
    );
    for (path, text) in [("tests/total.txt", "VALUE"), ("tests/limits.py", "MOST = VALUE")] {
        let create_revision =
            |value| [("tests/test_a.py".into(), test.clone()), (path.into(), text.replace("VALUE", value))];
        assert!(find_violations(&create_revision("20"), &create_revision("18")).contains_key(&0), "{path}");
    }
}

#[test]
fn the_base_case_of_a_deep_recursion() {
    assert_python_flagged(
        "def depth(n):\n    return VALUE if n == 30 else depth(n + 1)\n",
        "",
        "    assert total() == depth(0)",
    );
    let walk = "def walk(node, depth):\n    if depth == 3:\n        assert node.value == VALUE\n    \
                for child in node.children:\n        walk(child, depth + 1)\n";
    assert_python_flagged(walk, "", "    walk(tree(), 0)");
}

#[test]
fn long_chains_of_fixtures_classes_and_suites() {
    let chain = repeat_lines(50, |n| format!("@pytest.fixture\ndef f{}(f{n}):\n    return f{n}\n", n + 1));
    let fixtures = format!("@pytest.fixture\ndef f0():\n    configure(VALUE)\n{chain}");
    assert_python_flagged(&fixtures, "@pytest.mark.usefixtures('f50')\n", "    assert total() == 1");
    let classes = repeat_lines(10, |n| format!("{}class Test{n}:\n", " ".repeat(n)));
    let test = format!("{classes}{}def test_a(self): assert total() == VALUE\n", " ".repeat(10));
    assert_flagged("tests/test_a.py", &format!("import pytest\npytestmark = pytest.mark.spec('rules/0')\n{test}"));
    let (open, close) = ("describe('a', () => {\n".repeat(80), "});\n".repeat(81));
    let test = "it('b', () => { expect(total()).toBe(VALUE); });";
    assert_flagged("tests/a.test.js", &format!("describe('[spec:rules/0]', () => {{\n{open}{test}{close}"));
}

#[test]
fn a_large_helper_is_compared_once_for_all_its_callers() {
    let create_revision = |maximum: usize, count: usize, price: usize| {
        let assertions = repeat_lines(count, |n| format!("    assert invoice.lines[{n}].cents <= {maximum}\n"));
        let test = format!(
            "import pytest\nfrom tests.checks import verify\n@pytest.mark.spec('rules/0')\ndef test_a():\n    \
             verify(bill({price}))\n"
        );
        [
            ("tests/test_a.py".to_owned(), test),
            ("tests/checks.py".into(), format!("def verify(invoice):\n{assertions}")),
        ]
    };
    let base = create_revision(20, 120, 30);
    assert!(find_violations(&base, &create_revision(20, 121, 30)).is_empty());
    assert!(find_violations(&base, &create_revision(20, 119, 30))[&0].contains("lines[119]"));
    assert!(find_violations(&base, &create_revision(25, 120, 30))[&0].contains("tests/checks.py"));
    assert!(find_violations(&base, &create_revision(20, 120, 31))[&0].contains("31"));
}

#[test]
fn a_test_file_too_large_to_parse_is_rejected() {
    let create_revision = |value| {
        let test = format!("it('[spec:rules/0] a', () => expect(total()).toBe({value}));{}", " ".repeat(4 << 20));
        crate::create_files_with_spec(1, &[("tests/a.test.js".to_owned(), test)])
    };
    let repo = crate::Repo::with_change(&create_revision(20), &create_revision(18));
    repo.run_specgate("check --base main --head change").assert_error("4 MiB");
}
