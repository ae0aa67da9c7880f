use crate::project::tests::create_project;

pub const PYTHON_TEST_PATH: &str = "tests/billing/test_refunds.py";
pub const JAVASCRIPT_TEST_PATH: &str = "tests/billing/refunds.test.ts";

/// Returns `true` if a test in `path` named `test_refund` and marked `slow` runs under the configuration in `files`.
pub fn is_test_selected(path: &str, files: &[(&str, &str)]) -> bool {
    let (project, _directory) = create_project(files);
    let config = project.runner_configs.get_for_test(path);
    let deselected = config.find_deselection(&super::TestIdentity {
        path: path.into(),
        titles: vec!["test_refund".into()],
        markers: vec!["slow".into()],
        ..Default::default()
    });
    config.find_exclusion(path).or(config.find_omission(path)).or(deselected).is_none()
}

pub fn collect_global_settings(path: &str, files: &[(&str, &str)]) -> Vec<String> {
    create_project(files)
        .0
        .runner_configs
        .get_for_test(path)
        .global_settings
        .iter()
        .map(|setting| setting.canonical_form.clone())
        .collect()
}

#[test]
fn equivalent_global_settings_have_the_same_canonical_form() {
    let settings = collect_global_settings(
        JAVASCRIPT_TEST_PATH,
        &[("package.json", r#"{"scripts": {"test": "cross-env CI=1 TZ=UTC jest"}}"#)],
    );
    assert_eq!(settings, ["environment TZ=UTC"]);
    assert_eq!(
        settings,
        collect_global_settings(
            JAVASCRIPT_TEST_PATH,
            &[("vitest.config.ts", "export default { test: { env: { TZ: 'UTC' } } }")]
        )
    );
    assert_eq!(settings, collect_global_settings(PYTHON_TEST_PATH, &[("pytest.ini", "[pytest]\nenv =\n  TZ=UTC\n")]));
}
