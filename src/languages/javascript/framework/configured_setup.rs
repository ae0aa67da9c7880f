//! Applies setup that affects a test file through the runner configuration, without appearing in the file.

use std::sync::Arc;

use super::builtins::load_module_exports;
use crate::interpreter::Interpreter;
use crate::interpreter::request::{BodyFilter, CollectionRequest};
use crate::languages::javascript::implicit_mocks::ImplicitMocks;
use crate::languages::javascript::runner_config::JavaScriptOptions;
use crate::project::runner_config::{RunnerConfig, Setting};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{EventKind, Test};
use crate::util::memo::Memo;

/// Applies the edited mocks and stubs that the test file at `path` loads through the imports of production code.
pub fn apply_implicit_mocks(interpreter: &mut Interpreter, runner_config: &RunnerConfig, path: &str) {
    for (specifier, file) in ImplicitMocks::find_edited_mocks(interpreter.project, runner_config, path) {
        let exports = load_exports(interpreter, &file);
        let range = exports.range.extend_to_line_end();
        interpreter.record_patch(Term::new_string(specifier, range.clone()), vec![exports], &range);
    }
}

/// Returns a term for each snapshot serializer and resolver in `runner_config`.
pub fn load_snapshot_options(interpreter: &mut Interpreter, runner_config: &RunnerConfig) -> Vec<Term> {
    let to_term = |(setting, file): &(Setting, Option<String>)| match file {
        Some(file) => load_exports(interpreter, file),
        None => Term::new_string(&setting.canonical_form, SourceRange::new(&setting.source, 0, setting.span)),
    };
    JavaScriptOptions::from_config(runner_config).snapshot_options.iter().map(to_term).collect()
}

fn load_exports(interpreter: &mut Interpreter, path: &str) -> Term {
    let exports = load_module_exports(interpreter, path);
    interpreter.reify_value(&exports)
}

/// Returns digests of the steps of Playwright's setup projects. They run in another process, so they share no
/// object with the test. `collect_all_tests` evaluates one setup file.
pub fn get_setup_project_steps(
    request: &CollectionRequest,
    collect_all_tests: fn(&CollectionRequest) -> Vec<Test>,
) -> Arc<[Term]> {
    let runner_config = &request.project.runner_configs.get_for_test(request.path);
    let files = JavaScriptOptions::from_config(runner_config).list_dependency_setup_files(request.project);
    request.project.extensions.get_or_default::<SetupProjectCache>().steps.get_or_compute(&files.join("\0"), || {
        let tests = files.iter().flat_map(|path| {
            collect_all_tests(&CollectionRequest {
                path,
                uses_symbolic_rows: false.into(),
                body_filter: BodyFilter::All,
                ..*request
            })
        });
        let steps = tests.flat_map(|test| test.trace.events).filter(|it| !it.is_setup && it.kind != EventKind::Call);
        steps.map(|step| Term::new_digest(step.term.hash, step.term.range.clone())).collect()
    })
}

#[derive(Default)]
struct SetupProjectCache {
    /// The steps of each list of setup files, which run in a separate process before all tests.
    steps: Memo<Arc<[Term]>>,
}
