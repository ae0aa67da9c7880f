use super::*;
use crate::project::tests::create_project;

pub fn create_owner(titles: &[&str], hints: &[Option<&str>]) -> SnapshotOwner {
    let titles: Vec<_> = titles.iter().map(|&title| title.to_owned()).collect();
    let assertions =
        hints.iter().map(|hint| SnapshotAssertion { hint: hint.map(String::from), is_inline: false }).collect();
    SnapshotOwner { title_templates: titles.clone(), titles, parameter_id: None, assertions }
}

/// Returns, for each of `owners`, the texts bound to its assertions followed by the unassigned ones.
pub fn collect_bound_texts(test_path: &str, files: &[(&str, &str)], owners: &[SnapshotOwner]) -> Vec<Vec<String>> {
    let text = |stored: Option<StoredSnapshot>| stored.and_then(|it| it.text).unwrap_or_default();
    let all = |bindings: SnapshotBindings| {
        bindings.by_assertion.into_iter().chain(bindings.unassigned.into_iter().map(Some)).map(text).collect()
    };
    bind_snapshots(&create_project(files).0, test_path, owners).into_iter().map(all).collect()
}

#[test]
fn a_golden_file_belongs_to_the_test_in_its_name() {
    let files = [
        ("tests/a/test_m.py", ""),
        ("tests/a/test_a.approved.txt", "ours"),
        ("tests/a/test_a_footer.approved.txt", "a neighbour's"),
        ("tests/b/test_n.py", ""),
        ("tests/b/__snapshots__/test_a.snap", "another folder's"),
        ("tests/snapshots/test_m/test_a/out.txt", "ours too"),
        ("e2e/a.spec.ts-snapshots/plans-shows-a-refund-1-chromium-linux.txt", "titled"),
        ("e2e/a.spec.ts-snapshots/plans-shows-a-refund-twice-1-chromium-linux.txt", "a neighbour's"),
    ];
    assert_eq!(
        collect_bound_texts("tests/a/test_m.py", &files, &[create_owner(&["test_a"], &[])]),
        [["ours", "ours too"]]
    );
    assert_eq!(
        collect_bound_texts("e2e/a.spec.ts", &files, &[create_owner(&["Plans", "[spec:a/1] shows a refund"], &[])]),
        [["titled"]]
    );
}
