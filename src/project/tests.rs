use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::git::Repository;

/// Creates a project whose working tree contains `files`. It is valid until the returned `TempDir` is dropped.
pub fn create_project(files: &[(&str, &str)]) -> (Project, TempDir) {
    let directory = TempDir::new().unwrap();
    for (path, text) in files {
        std::fs::create_dir_all(directory.path().join(get_parent(path))).unwrap();
        std::fs::write(directory.path().join(path), text).unwrap();
    }
    // After `write-tree`, equal tree IDs imply equal content across repositories too.
    for args in [&["init"][..], &["add", "-A"], &["write-tree"]] {
        assert!(Command::new("git").args(args).current_dir(&directory).output().unwrap().status.success());
    }
    let tree = Repository::discover_ignoring_env(&directory).unwrap().scan_working_tree().unwrap();
    (
        Project::new(
            tree,
            crate::claims::list_frontends(crate::languages::LANGUAGES),
            ProjectOptions::default(),
            Arc::default(),
        ),
        directory,
    )
}

#[test]
fn test_side_is_classified_by_name_or_configuration() {
    let (project, _directory) = create_project(&[
        ("pytest.ini", "[pytest]\npython_files = check_*.py\n"),
        ("vitest.config.ts", "export default { test: { setupFiles: './src/boot' } }"),
        ("src/boot.ts", ""),
        ("lib/pytest.ini", "[pytest]\npython_files = *.py\n"),
    ]);
    for path in
        ["tests/a.json", "a/conftest.py", "src/a.spec.tsx", "src/test-utils.tsx", "src/boot.ts", "qa/check_a.py"]
    {
        assert!(project.is_test_side(path), "{path}");
    }
    for path in ["src/contest.py", "specs/a.md", "node_modules/a/test/a.js", "lib/a.py", "src/latest/a.ts"] {
        assert!(!project.is_test_side(path), "{path}");
    }
}
