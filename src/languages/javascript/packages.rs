//! The packages of test runners and assertion libraries.

use super::tool::Tool;

pub struct TestPackage {
    pub name: &'static str,
    /// The runner of a file that imports the package.
    pub runner: Option<Tool>,
    /// Whether each export is the same as the global of its name, as `expect` from `vitest` is.
    pub exports_globals: bool,
    /// Whether it is assumed not to be a workspace member, which avoids reading the workspace's manifests.
    pub is_always_external: bool,
}

/// If a file imports several runners, the first one in this list applies.
pub const TEST_PACKAGES: &[TestPackage] = &[
    TestPackage {
        name: "@playwright/test",
        runner: Some(Tool::Playwright),
        exports_globals: true,
        is_always_external: true,
    },
    TestPackage { name: "vitest", runner: Some(Tool::Vitest), exports_globals: true, is_always_external: true },
    TestPackage { name: "vite-plus/test", runner: Some(Tool::Vitest), exports_globals: true, is_always_external: true },
    TestPackage { name: "@jest/globals", runner: Some(Tool::Jest), exports_globals: true, is_always_external: true },
    TestPackage { name: "node:test", runner: Some(Tool::Node), exports_globals: false, is_always_external: true },
    TestPackage { name: "mocha", runner: None, exports_globals: true, is_always_external: true },
    TestPackage { name: "chai", runner: None, exports_globals: true, is_always_external: true },
    TestPackage { name: "assert", runner: None, exports_globals: false, is_always_external: true },
    TestPackage { name: "test", runner: None, exports_globals: true, is_always_external: false },
    TestPackage { name: "bun:test", runner: None, exports_globals: true, is_always_external: false },
    TestPackage { name: "playwright/test", runner: None, exports_globals: true, is_always_external: false },
    TestPackage { name: "expect", runner: None, exports_globals: true, is_always_external: false },
];

/// The exports of a runner's package that the interpreter models.
pub const RUNNER_EXPORTS: &[&str] = &[
    "describe",
    "suite",
    "test",
    "it",
    "expect",
    "assert",
    "vi",
    "vitest",
    "jest",
    "mock",
    "before",
    "after",
    "beforeAll",
    "afterAll",
    "beforeEach",
    "afterEach",
];

pub fn find_test_package(name: &str) -> Option<&'static TestPackage> {
    TEST_PACKAGES.iter().find(|package| package.name == name)
}
