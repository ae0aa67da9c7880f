//! Tests of import resolution, runner configuration and snapshot formats for JavaScript.

use crate::project::runner_config::tests::{JAVASCRIPT_TEST_PATH, collect_global_settings, is_test_selected};
use crate::project::snapshots::SnapshotOwner;
use crate::project::snapshots::tests::{collect_bound_texts, create_owner};
use crate::project::tests::create_project;

#[test]
fn javascript_imports_resolve_through_every_mapping_kind() {
    let vite = "import path from 'node:path';
        export default defineConfig(() => ({ test: {}, resolve: { alias: { '~': path.resolve(__dirname, './src') } } }))";
    let (project, _directory) = create_project(&[
        ("package.json", r##"{"workspaces": ["packages/*"], "imports": {"#lib/*": "./src/*.js"}}"##),
        ("tsconfig.json", r#"{"extends": "./config/base"}"#),
        ("config/base.json", r#"{"compilerOptions": {"paths": {"@/*": ["../src/*"]}}} // shared"#),
        ("vite.config.ts", vite),
        ("packages/kit/package.json", r#"{"name": "@acme/kit", "main": "dist/index.js"}"#),
        ("packages/kit/src/index.ts", ""),
        ("src/plans.ts", ""),
        ("src/money/index.js", ""),
    ]);
    let resolve = |specifier| project.resolve_import("tests/a.test.ts", specifier);
    for specifier in ["../src/plans", "../src/plans.js", "@/plans", "~/plans", "#lib/plans"] {
        assert_eq!(resolve(specifier).as_deref(), Some("src/plans.ts"), "{specifier}");
    }
    assert_eq!(resolve("../src/money").as_deref(), Some("src/money/index.js"));
    assert_eq!(resolve("@acme/kit").as_deref(), Some("packages/kit/src/index.ts"));
    assert_eq!(resolve("lodash"), None);
    assert_eq!(resolve("../../outside"), None);
}

#[test]
fn javascript_options_deselect_a_test() {
    for file in [
        (
            "jest.config.js",
            "const skip = ['<rootDir>/tests/billing']; module.exports = { testPathIgnorePatterns: [...skip] }",
        ),
        ("jest.config.json", r#"{"testMatch": ["**/?(*.)+(spec|test).[jt]s?(x)", "!**/billing/**"]}"#),
        ("package.json", r#"{"jest": {"roots": ["src"]}}"#),
        ("package.json", r#"{"scripts": {"test": "npm run unit -- -t '^(?!.*refund)'", "unit": "jest"}}"#),
        ("package.json", r#"{"scripts": {"test": "vitest run tests/access", "test:watch": "vitest"}}"#),
        (
            "vite.config.ts",
            "export default mergeConfig(base, defineConfig({ test: { include: ['src/**/*.{ts,js}'] } }))",
        ),
        ("vitest.config.ts", "export default { test: { projects: [{ test: { exclude: ['**/billing'] } }] } }"),
        (".mocharc.yml", "spec: tests/**/*.ts\ngrep: refund\ninvert: true"),
    ] {
        assert!(!is_test_selected(JAVASCRIPT_TEST_PATH, &[file]), "{file:?}");
    }
}

#[test]
fn unrelated_javascript_options_keep_a_test_selected() {
    for file in [
        ("jest.config.js", "module.exports = { testMatch: ['**/?(*.)+(spec|test).[jt]s?(x)'] }"),
        ("package.json", r#"{"scripts": {"test": "tsc && vitest run --reporter dot"}}"#),
        ("package.json", r#"{"scripts": {"test": "jest tests/unit", "test:billing": "jest tests/billing"}}"#),
        (
            "vitest.config.ts",
            "export default { test: { exclude: [...defaults.exclude], coverage: { exclude: ['tests'] } } }",
        ),
        ("vitest.workspace.json", r#"["tests/*"]"#),
        ("playwright.config.ts", "export default defineConfig({ testDir: './e2e' })"),
    ] {
        assert!(is_test_selected(JAVASCRIPT_TEST_PATH, &[file]), "{file:?}");
    }
}

#[test]
fn directory_ignored_by_one_runner_can_be_collected_by_another() {
    let jest = ("jest.config.js", "module.exports = { testPathIgnorePatterns: ['/billing/'] }");
    assert!(is_test_selected(
        JAVASCRIPT_TEST_PATH,
        &[jest, ("playwright.config.ts", "export default { testDir: 'tests/billing' }")]
    ));
    assert!(is_test_selected(
        JAVASCRIPT_TEST_PATH,
        &[jest, (JAVASCRIPT_TEST_PATH, "import { test } from 'node:test';")]
    ));
    assert!(!is_test_selected(JAVASCRIPT_TEST_PATH, &[jest, ("playwright.config.ts", "export default {}")]));
}

#[test]
fn unsupported_pattern_is_recorded_as_a_global_setting() {
    let config = ("jest.config.json", r#"{"testPathIgnorePatterns": ["(?<!unit)/billing"]}"#);
    assert_eq!(collect_global_settings(JAVASCRIPT_TEST_PATH, &[config]), ["pattern (?<!unit)/billing"]);
}

#[test]
fn jest_and_vitest_keys_match_the_same_assertions() {
    let mut test = create_owner(&["plans", "refund"], &[None, None, Some("late")]);
    test.assertions[0].is_inline = true;
    for snap in [
        "// Jest\n\nexports[`plans refund 2`] = `\na\\`\n`;\n\nexports[`plans refund: late 1`] = `b`;\n",
        "exports[`plans > refund 2`] = `\r\na\\`\r\n`;\r\nexports[`plans > refund > late 1`] = `b`;",
    ] {
        assert_eq!(
            collect_bound_texts("a.test.ts", &[("__snapshots__/a.test.ts.snap", snap)], &[test.clone()]),
            [["", "a`", "b"]]
        );
    }
}

#[test]
fn parameter_sets_match_regardless_of_value_formatting() {
    let snap = "exports[`after +0 1`] = `a`;\nexports[`after 'x' 1`] = `b`;\nexports[`after [Function f] 1`] = `c`;";
    let rows = ["after 0", "after x", "after %s"]
        .map(|it| SnapshotOwner { title_templates: vec!["after %s".into()], ..create_owner(&[it], &[None]) });
    assert_eq!(
        collect_bound_texts("a.test.ts", &[("__snapshots__/a.test.ts.snap", snap)], &rows),
        [&["a"][..], &["b"], &["", "c"]]
    );
}

#[test]
fn line_break_in_title_matches_escaped_or_literal() {
    for snap in ["exports[`a\\\\nb 1`] = `1`;", "exports[`a\nb 1`] = `1`;"] {
        assert_eq!(
            collect_bound_texts(
                "a.test.js",
                &[("__snapshots__/a.test.js.snap", snap)],
                &[create_owner(&["a\nb"], &[None])]
            ),
            [["1"]]
        );
    }
}

#[test]
fn code_in_a_snap_file_is_part_of_every_entry() {
    for code in ["exports['t 1'] = '2';", "exports[`u 1`] = `${exports['t 1'] = '2'}`;"] {
        let snap = format!("exports[`t 1`] = `1`;\n{code}");
        let actual = collect_bound_texts(
            "a.test.js",
            &[("__snapshots__/a.test.js.snap", &snap)],
            &[create_owner(&["t"], &[None])],
        );
        assert_eq!(actual, [[format!("1\n{code}")]]);
    }
}
