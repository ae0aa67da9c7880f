//! The repositories that the benchmark builds.

use super::languages::{GO, JAVA, KIRO, OPENSPEC, PYTHON, RUBY, RUST, SPEC_KIT, TYPESCRIPT};

/// A path with its new content, or `None` if the file is deleted.
pub type Change = (String, Option<String>);
pub type Commits = Vec<Vec<Change>>;

pub struct Workload {
    pub name: &'static str,
    pub size: usize,
    pub commits: fn(usize) -> Commits,
    /// An uncommitted edit, as `(path, old_text, new_text)`. If `None`, no working tree is checked out.
    pub edit: Option<(&'static str, &'static str, &'static str)>,
    pub command: &'static str,
    /// A substring that the command's output must contain.
    pub expected_output: &'static str,
    pub git_command: &'static str,
}

const FIRST_TEST: &str = "tests/part0/test_m0.py";
const VIOLATING_EDIT: (&str, &str, &str) = (FIRST_TEST, "1000", "1833");
const CHECK: Workload = Workload {
    name: "",
    size: 0,
    commits: |_| Vec::new(),
    edit: None,
    command: "check --base HEAD~1 --head HEAD",
    expected_output: "violation co-edit",
    git_command: "diff HEAD~1 HEAD",
};
const ONE_FILE: Workload = Workload { size: 500, ..CHECK };
const MANY_CLAUSES: Workload = Workload { size: 2000, ..CHECK };
const WORKING_TREE: Workload = Workload {
    size: 100_000,
    commits: |files| vec![generate_large_project(files)],
    edit: Some(VIOLATING_EDIT),
    git_command: "status",
    ..CHECK
};

pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "One value edited (files)",
        size: 100_000,
        commits: |n| create_edit_commits(generate_large_project(n), VIOLATING_EDIT),
        ..CHECK
    },
    Workload {
        name: "A root fixture edited (files)",
        size: 100_000,
        commits: |files| create_edit_commits(generate_large_project(files), ("tests/conftest.py", "3000", "3300")),
        ..CHECK
    },
    Workload {
        name: "A Python package moved (test files)",
        size: 1000,
        commits: generate_python_move,
        expected_output: "Passed",
        ..CHECK
    },
    Workload {
        name: "A TypeScript directory moved (test files)",
        size: 1000,
        commits: generate_typescript_move,
        expected_output: "Passed",
        ..CHECK
    },
    Workload {
        name: "One snapshot edited (entries in its file)",
        size: 10_000,
        commits: generate_snapshot_edit,
        ..CHECK
    },
    Workload {
        name: "One value edited (clauses)",
        commits: |n| create_edit_commits(generate_python_project(n, 1, n), VIOLATING_EDIT),
        ..MANY_CLAUSES
    },
    Workload { name: "One value edited, Python (tests in its file)", commits: |n| PYTHON.generate_edit(n), ..ONE_FILE },
    Workload {
        name: "One value edited, TypeScript (tests in its file)",
        commits: |n| TYPESCRIPT.generate_edit(n),
        ..ONE_FILE
    },
    Workload { name: "One value edited, Go (tests in its file)", commits: |n| GO.generate_edit(n), ..ONE_FILE },
    Workload { name: "One value edited, Java (tests in its file)", commits: |n| JAVA.generate_edit(n), ..ONE_FILE },
    Workload { name: "One value edited, Rust (tests in its file)", commits: |n| RUST.generate_edit(n), ..ONE_FILE },
    Workload { name: "One value edited, Ruby (tests in its file)", commits: |n| RUBY.generate_edit(n), ..ONE_FILE },
    Workload { name: "One value edited, OpenSpec (clauses)", commits: |n| OPENSPEC.generate_edit(n), ..MANY_CLAUSES },
    Workload { name: "One value edited, spec-kit (clauses)", commits: |n| SPEC_KIT.generate_edit(n), ..MANY_CLAUSES },
    Workload { name: "One value edited, Kiro (clauses)", commits: |n| KIRO.generate_edit(n), ..MANY_CLAUSES },
    Workload { name: "`check` on the working tree (files)", command: "check", ..WORKING_TREE },
    Workload { name: "`hook` (files)", command: "hook", expected_output: "1833", ..WORKING_TREE },
    Workload {
        name: "`coverage` (clauses and test files)",
        size: 2000,
        commits: |tests| vec![generate_python_project(tests, 1, tests)],
        command: "coverage",
        expected_output: "100",
        git_command: "grep -c mark.spec",
        ..WORKING_TREE
    },
    Workload {
        name: "`replay` (commits)",
        size: 2000,
        commits: generate_history,
        command: "replay",
        expected_output: "stopped",
        git_command: "log --patch",
        ..WORKING_TREE
    },
];

pub fn create_file(path: impl Into<String>, text: impl Into<String>) -> Change {
    (path.into(), Some(text.into()))
}

pub fn generate_specs(clauses: usize) -> Vec<Change> {
    let clause = |n| format!("<!-- spec:shop/{n} -->\n## Rule {n}\nCharge {n} is prorated by day.\n\n");
    vec![
        create_file("specgate.kdl", "area \"shop\" { spec \"specs/shop.md\"; }\n"),
        create_file("specs/shop.md", (0..clauses).map(clause).collect::<String>()),
    ]
}

/// Generates test file `n`: ten tests with three parameter sets each. The first three cite `clause`, if given.
fn generate_python_test(n: usize, clause: Option<usize>) -> String {
    let test = |index: usize| {
        let tag =
            clause.filter(|_| index < 3).map(|it| format!("@pytest.mark.spec(\"shop/{it}\")\n")).unwrap_or_default();
        let rows: String = (0..3).map(|row| format!("    ({}, {}),\n", n + index + row, 1000 + index * row)).collect();
        format!(
            "\n\n{tag}@pytest.mark.parametrize(\"days, cents\", [\n{rows}])\ndef test_charge_{n}_{index}(plan, days, cents):\n    \
             cart = Cart(plan)\n    cart.add(days, currency=\"USD\")\n    assert cart.total() == cents\n"
        )
    };
    format!("import pytest\n\nfrom shop.m{n} import Cart\n{}", (0..10).map(test).collect::<String>())
}

fn generate_python_project(tests: usize, tag_every: usize, clauses: usize) -> Vec<Change> {
    let mut files = generate_specs(clauses);
    files.push(create_file(
        "tests/conftest.py",
        "import pytest\n\n\n@pytest.fixture\ndef plan():\n    return {\"price\": 3000}\n",
    ));
    for n in 0..tests {
        files.push(create_file(
            format!("src/shop/m{n}.py"),
            format!("class Cart:\n    def total(self):\n        return {n}\n"),
        ));
        let clause = (n % tag_every == 0).then_some(n % clauses);
        files.push(create_file(format!("tests/part{}/test_m{n}.py", n / 50), generate_python_test(n, clause)));
    }
    files
}

/// Generates `file_count` files. One in twenty is a test file, and one test file in twenty has tags.
fn generate_large_project(file_count: usize) -> Vec<Change> {
    let other =
        |n: usize| create_file(format!("src/service{}/part{}/m{n}.py", n / 2000, n / 40), format!("LIMIT = {n}\n"));
    generate_python_project(file_count / 20, 20, 50).into_iter().chain((0..file_count * 9 / 10).map(other)).collect()
}

pub fn create_edit_commits(files: Vec<Change>, (path, old, new): (&str, &str, &str)) -> Commits {
    let text = files.iter().find(|(it, _)| it == path).and_then(|(_, text)| text.as_ref()).unwrap();
    let edit = vec![create_file(path, text.replacen(old, new, 1))];
    vec![files, edit]
}

/// Returns commits that move `src/shop` to `src/store` and replace `old` with `new` in the tests' imports.
fn create_move_commits(files: Vec<Change>, old: &str, new: &str) -> Commits {
    let mut changes = Vec::new();
    for (path, text) in &files {
        if path.starts_with("src/shop/") {
            changes.extend([(path.clone(), None), (path.replace("shop", "store"), text.clone())]);
        } else if path.starts_with("tests/") {
            changes.push((path.clone(), text.as_ref().map(|text| text.replace(old, new))));
        }
    }
    vec![files, changes]
}

fn generate_python_move(tests: usize) -> Commits {
    create_move_commits(generate_python_project(tests, 1, 50), "from shop", "from store")
}

fn generate_typescript_move(tests: usize) -> Commits {
    let mut files = generate_specs(50);
    for n in 0..tests {
        let test = |index: usize| {
            let tag = if index < 3 { format!("[spec:shop/{}] ", n % 50) } else { String::new() };
            format!(
                "  it.each([[{n}, 1000], [{index}, 2000]])('{tag}charges {index} for %i days', (days: number, cents: number) => {{\n    \
                 cart.add(days, {{ currency: 'USD' }});\n    expect(cart.total()).toEqual({{ cents, lines: {index} }});\n  }});\n\n"
            )
        };
        let text = format!(
            "import {{ beforeEach, describe, expect, it }} from 'vitest';\nimport {{ Cart }} from '../src/shop/m{n}';\n\n\
             describe('cart {n}', () => {{\n  let cart: Cart;\n  beforeEach(() => {{\n    cart = new Cart(3000);\n  }});\n\n{}}});\n",
            (0..10).map(test).collect::<String>()
        );
        files.push(create_file(format!("tests/m{n}.test.ts"), text));
        files.push(create_file(
            format!("src/shop/m{n}.ts"),
            format!("export class Cart {{\n  total() {{ return {n}; }}\n}}\n"),
        ));
    }
    create_move_commits(files, "src/shop", "src/store")
}

fn generate_snapshot_edit(entries: usize) -> Commits {
    const SNAPSHOT_PATH: &str = "tests/__snapshots__/receipts.test.ts.snap";
    let test =
        |n| format!("it('[spec:shop/0] receipt {n}', () => {{\n  expect(receipt({n})).toMatchSnapshot();\n}});\n");
    let entry =
        |n| format!("\nexports[`[spec:shop/0] receipt {n} 1`] = `\n{{\n{}}}\n`;\n", "  \"cents\": 1000,\n".repeat(20));
    let mut files = generate_specs(1);
    files.push(create_file("tests/receipts.test.ts", (0..entries).map(test).collect::<String>()));
    files.push(create_file(
        SNAPSHOT_PATH,
        format!("// Jest Snapshot v1\n{}", (0..entries).map(entry).collect::<String>()),
    ));
    create_edit_commits(files, (SNAPSHOT_PATH, "1000", "1833"))
}

/// Generates a history in which every tenth commit edits an expected value and the others edit production code.
fn generate_history(commits: usize) -> Commits {
    let commit = |index: usize| match (index % 10, index / 10 % 50) {
        (0, n) => create_file(
            format!("tests/part0/test_m{n}.py"),
            generate_python_test(n, Some(n)).replacen("1001", &index.to_string(), 1),
        ),
        (_, n) => create_file(
            format!("src/shop/m{n}.py"),
            format!("class Cart:\n    def total(self):\n        return {index}\n"),
        ),
    };
    std::iter::once(generate_python_project(50, 1, 50)).chain((1..commits).map(|index| vec![commit(index)])).collect()
}
