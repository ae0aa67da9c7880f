//! Tests that large inputs get a precise verdict within a limited address space.

use crate::support::run_command;
use crate::{Repo, create_files_with_spec, find_violations};

const PYTHON_HEADER: &str = "import json, pytest\nfrom shop import total\n@pytest.mark.spec('rules/0')\n";

/// Returns 30,000 JSON objects with 120,000 values in total.
fn create_json_rows() -> Vec<String> {
    (0..30_000).map(|n| format!(r#"{{"days": {n}, "plan": "basic", "cents": {}}}"#, n * 3)).collect()
}

fn create_json_revision(test: &str, rows: &[String]) -> [(String, String); 2] {
    let document = format!("{{\"rows\": [\n{}\n]}}\n", rows.join(",\n"));
    [("tests/test_a.py".to_owned(), format!("{PYTHON_HEADER}{test}")), ("tests/rows.json".to_owned(), document)]
}

#[test]
fn a_large_json_file_is_compared_by_value() {
    let test = "def test_a():\n    assert total() == json.load(open('tests/rows.json'))\n";
    let compare_row = |base_row: &str, head_row: &str| {
        let [base, head] = [base_row, head_row].map(|row| {
            let mut rows = create_json_rows();
            rows[20_000] = row.to_owned();
            create_json_revision(test, &rows)
        });
        find_violations(&base, &head)
    };
    assert!(compare_row(r#"{"a": "x", "b": [1.5]}"#, r#"{ "b":[ 1.50 ], "a":"\u0078" }"#).is_empty());
    let changes = &compare_row(r#"{"a": 20}"#, r#"{"a": 20.0}"#)[&0];
    assert!(changes.contains("tests/rows.json") && changes.contains("20002"), "{changes}");
    assert!(compare_row(r#"{"a": 1, "a": 2}"#, r#"{"a": 2, "a": 1}"#).contains_key(&0));
    assert!(compare_row("[[1], 2]", "[[1, 2]]").contains_key(&0));
}

#[test]
fn large_yaml_toml_and_csv_files_are_compared_by_value() {
    // Each format has its loader, its header, and three spellings of a row, of which the last has another value.
    let formats = [
        (
            "yaml",
            "yaml.safe_load",
            "",
            ["- {a: N, b: [1, 2, 3, 4]}", "- {b: [1,2,3,4], a: N}", "- {a: N, b: [1, 2, 3]}"],
        ),
        ("toml", "tomllib.load", "", ["rN = {a = 1, b = [1, 2, 3, 4]}", "rN = {b=[1,2,3,4], a=1}", "rN = {a = 1}"]),
        ("csv", "csv.DictReader", "a,b,c,d,e,f,g\n", ["N,1,2,3,4,5,6", "N,\"1\",2,3,4,5,6", "N,1,2,3,4,56,"]),
    ];
    for (extension, loader, header, spellings) in formats {
        let path = format!("tests/rows.{extension}");
        let test = format!(
            "import csv, tomllib, yaml\n{PYTHON_HEADER}def test_a():\n    assert total() == {loader}(open('{path}'))\n"
        );
        let [base, reformatted, edited] = spellings.map(|spelling| {
            let format_row = |n: usize| if n == 9000 { spelling } else { spellings[0] }.replace('N', &n.to_string());
            let rows = Vec::from_iter((0..15_000).map(format_row)).join("\n");
            [("tests/test_a.py".to_owned(), test.clone()), (path.clone(), format!("{header}{rows}\n"))]
        });
        assert!(find_violations(&base, &reformatted).is_empty(), "{extension}");
        let changes = &find_violations(&base, &edited)[&0];
        assert!(changes.contains(&path) && changes.contains("9000"), "{changes}");
    }
}

#[test]
#[ignore = "needs 1 GiB of memory, and 40 s of CPU in an unoptimized build"]
fn a_row_added_to_a_table_of_100_000_rows_is_silent() {
    let create_revision = |row_count: usize| {
        let rows: String = (0..row_count).map(|n| format!("({n}, {}),\n", n * 3)).collect();
        let test = "def test_a(days, cents):\n    assert total(days) == cents\n";
        [(
            "tests/test_a.py".to_owned(),
            format!("{PYTHON_HEADER}@pytest.mark.parametrize('days, cents', [\n{rows}])\n{test}"),
        )]
    };
    assert!(find_violations(&create_revision(100_000), &create_revision(100_001)).is_empty());
}

#[test]
fn a_long_loop_in_shared_setup_does_not_exhaust_the_fuel_of_a_file() {
    // A string method is charged by the length of its receiver, so the unrolled loop consumes 1,000,000 units.
    let create_revision = |name: &str, row_count: usize| {
        let padding = "a".repeat(128_000);
        let steps = "        PADDING.startswith('a')\n".repeat(5);
        let fixture = format!(
            "import pytest\nimport shop\npytestmark = pytest.mark.spec('rules/0')\nPADDING = '{padding}'\n\
             @pytest.fixture\ndef cart():\n    cart = shop.Cart()\n    for n in range({row_count}):\n{steps}        \
             cart.add(n)\n    return cart\n"
        );
        let create_test = |n| format!("def test_{n}(cart):\n    {name} = cart.total({n})\n    assert {name} == 20\n");
        [("tests/test_a.py".to_owned(), fixture + &(0..8).map(create_test).collect::<String>())]
    };
    assert!(find_violations(&create_revision("a", 100), &create_revision("b", 100)).is_empty());
    assert!(find_violations(&create_revision("a", 100), &create_revision("a", 99)).contains_key(&0));
}

#[test]
#[cfg(target_os = "linux")]
fn sixteen_threads_fit_in_one_gigabyte_of_address_space() {
    let create_revision = |value: usize| {
        let test = format!("{PYTHON_HEADER}def test_a():\n    assert total() == {value}\n");
        create_files_with_spec(1, &[("tests/test_a.py".to_owned(), test)])
    };
    let repo = Repo::with_change(&create_revision(20), &create_revision(18));
    let script = r#"ulimit -v 976562 && exec "$0" check --base main --head change"#;
    let mut command = repo.create_command("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_specgate")]).env("RAYON_NUM_THREADS", "16");
    assert!(run_command(&mut command, b"").assert_exit_code(1).contains("rules/0"));
}
