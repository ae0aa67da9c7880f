//! Discovers the tests of a file, and runs each after the initialization of its package.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use super::deferred_calls::call_as_statement;
use super::names::{NameResolver, create_variable};
use super::testing::create_reporter;
use super::{GoDialect, GoValue, create_operation};
use crate::interpreter::request::CollectionRequest;
use crate::interpreter::{Args, Interpreter, TEST_START_TIME, Value};
use crate::languages::go::packages::{SourceFile, TEST_SUFFIX, is_ignored_name};
use crate::languages::go::syntax::outline::{Declaration, DeclarationKind, TestKind};
use crate::project::runner_config::filter::TestIdentity;
use crate::project::tags::notation::{find_tags, find_title_tags, strip_title_tags};
use crate::syntax::tokens::Lexer;
use crate::syntax::{Name, Operator, Span};
use crate::trace::tag_scan::{find_comment_tags, scan_tags};
use crate::trace::term::{SourceRange, Term};
use crate::trace::{GuardKind, SkipReason, Tag, Test, Trace};
use crate::util::paths::get_parent;

pub fn collect_tests(request: &CollectionRequest) -> Vec<Test> {
    let project = request.project;
    let Some(file) = SourceFile::load_cached(project, request.path).filter(|_| request.path.ends_with(TEST_SUFFIX))
    else {
        return Vec::new();
    };
    let dialect = Rc::new(GoDialect { names: NameResolver::new(file.clone()), ..GoDialect::default() });
    let (mut interpreter, owner) = (Interpreter::new(project, dialect.clone()), dialect.clone());
    let file_range = SourceRange::from_source(&file.module.source);
    let resolver = Rc::new(move |it: &mut Interpreter, _, variable: &Name| owner.eval_declaration(it, variable));
    dialect.declarations.set(Some(interpreter.allocate_lazy_scope(None, resolver, file_range)));
    let is_test = |it: &Declaration| {
        it.kind == DeclarationKind::Function && it.get_test_kind().is_some_and(|kind| kind != TestKind::Benchmark)
    };
    let has_tag = |file: &SourceFile, it: &Declaration| !find_tags(file.get_text(it)).is_empty();
    let built_files = dialect.names.list_built_files(project);
    // A tag in a helper, a table or a suite's method may cover a part of any test.
    let has_shared_tag = file.declarations.iter().any(|it| !is_test(it) && has_tag(&file, it))
        || built_files.iter().any(|it| it.has_shared_tag());
    let has_suite_method =
        file.declarations.iter().any(|it| !is_test(it) && it.get_test_kind() == Some(TestKind::Test));
    let collector = Collector { request, dialect, setup: PackageSetup::new(&built_files, get_parent(request.path)) };
    let mut tests = Vec::new();
    let runner_files =
        built_files.iter().filter(|it| has_suite_method && it.imports_suite() && !Arc::ptr_eq(it, &file));
    for candidate in runner_files.chain([&file]) {
        for (index, declaration) in candidate.declarations.iter().enumerate().filter(|(_, it)| is_test(it)) {
            let range = get_declaration_range(candidate, declaration);
            let is_selected = || request.select_test(&declaration.name, &declaration.name, &range, &mut Vec::new());
            let may_have_selected_subtest =
                || request.selected_names.is_some() && candidate.get_text(declaration).contains("Run(");
            let is_needed = match Arc::ptr_eq(candidate, &file) {
                true => {
                    has_shared_tag || has_tag(candidate, declaration) || is_selected() || may_have_selected_subtest()
                }
                false => candidate.get_text(declaration).contains("Run("),
            };
            if is_needed {
                tests.extend(collector.collect_function(&mut interpreter, candidate, index, &range));
            }
        }
    }
    tests
}

/// Returns the range of the function `declaration`, without the comments around it.
fn get_declaration_range(file: &SourceFile, declaration: &Declaration) -> SourceRange {
    let text = file.get_text(declaration);
    let start = Lexer::new(text, file.module.language.get_lexer_rules()).next().map_or(0, |token| token.start);
    let span = Span { start: start as u32, end: text.trim_end().len() as u32 };
    SourceRange::new(&file.module.source, file.module.chunks()[declaration.chunk_index].offset, span)
}

/// Returns the known text of the subtest name `title`.
fn get_title_text(title: &Term) -> String {
    let first_string =
        || title.find_term(|it| it.as_string().is_some_and(|text| text.contains("spec"))).and_then(Term::as_string);
    title.as_string().or_else(first_string).map_or_else(|| title.range.text().to_owned(), ToString::to_string)
}

struct Collector<'a> {
    request: &'a CollectionRequest<'a>,
    dialect: Rc<GoDialect>,
    setup: PackageSetup,
}

/// The declarations that run before each test, by the names that `create_variable` gives them.
struct PackageSetup {
    /// `var _ = call()`.
    discarded: Vec<Name>,
    /// `var name = call()`, including those in `discarded`.
    initialized: Vec<Name>,
    /// The `init` functions.
    initializers: Vec<Name>,
    /// `TestMain`.
    main: Vec<Name>,
}

impl PackageSetup {
    fn new(built_files: &[Arc<SourceFile>], test_directory: &str) -> Self {
        let list_variables = |is_match: &dyn Fn(&SourceFile, &Declaration) -> bool| {
            let declarations =
                built_files.iter().flat_map(|file| file.declarations.iter().enumerate().map(move |it| (file, it)));
            let matches = declarations.filter(|(file, (_, it))| is_match(file, it));
            Vec::from_iter(matches.map(|(file, (index, _))| create_variable(file, index)))
        };
        let is_function = |it: &Declaration, name| it.kind == DeclarationKind::Function && it.name == name;
        Self {
            discarded: list_variables(&|_, it| it.kind == DeclarationKind::CallResult && it.name == "_"),
            initialized: list_variables(&|_, it| it.kind == DeclarationKind::CallResult),
            initializers: list_variables(&|_, it| is_function(it, "init")),
            main: list_variables(&|file, it| {
                is_function(it, "TestMain") && get_parent(file.get_path()) == test_directory
            }),
        }
    }
}

impl Collector<'_> {
    fn collect_function(
        &self,
        interpreter: &mut Interpreter,
        file: &SourceFile,
        index: usize,
        range: &SourceRange,
    ) -> Vec<Test> {
        let (declaration, project) = (&file.declarations[index], self.request.project);
        self.dialect.state.take();
        self.dialect.state.borrow_mut().subtests.test_tags = find_comment_tags(project, range);
        let result = interpreter.run_isolated_test(range, |interpreter| {
            self.dialect.run_subtest(interpreter, &Value::from_string(declaration.name.clone(), range), range, |it| {
                self.run_test(it, file, index, range)
            });
        });
        let tree = self.dialect.state.take().subtests;
        // If the fuel was exhausted, one assertion stands for the test and its subtests.
        let is_opaque = result
            .trace
            .assertions
            .iter()
            .any(|it| it.time < TEST_START_TIME || it.term.is_op(crate::trace::Intrinsic::UnparsedCode));
        let mut tests: Vec<(Test, bool)> = Vec::new();
        for (subtest, (trace, skip_reason)) in tree.subtests.iter().zip(tree.split_trace(result.trace)) {
            let parent = subtest.parent.map(|index| &tests[index]);
            let mut test = Test::new(String::new(), subtest.range.clone(), trace, skip_reason);
            if let Some((parent, _)) = parent {
                (test.name, test.titles, test.tags) = (parent.name.clone(), parent.titles.clone(), parent.tags.clone());
                test.title_templates.clone_from(&parent.title_templates);
            }
            test.tags
                .extend(subtest.tags.iter().cloned().chain(self.request.find_enclosing_tags(&subtest.suite_range, [])));
            if let Some(title) = &subtest.title {
                let text = get_title_text(title);
                test.tags.extend(self.find_title_tags(&text, title));
                test.titles.push(text.replace(' ', "_"));
                test.title_templates.push(if title.as_string().is_some() {
                    text.replace(' ', "_")
                } else {
                    "%s".into()
                });
                test.name = [test.name, strip_title_tags(&text)]
                    .into_iter()
                    .filter(|it| !it.is_empty())
                    .collect::<Vec<_>>()
                    .join(" > ");
            }
            test.tags.extend((is_opaque && parent.is_none()).then(|| scan_tags(project, range)).into_iter().flatten());
            let (name, short_name) = (test.name.clone(), test.get_short_name().to_owned());
            let is_selected = self.request.select_test(&name, &short_name, &subtest.range, &mut test.tags)
                || parent.is_some_and(|(_, it)| *it);
            let mut seen = rustc_hash::FxHashSet::default();
            test.tags.retain(|tag| {
                seen.insert((tag.clause.clone(), tag.range.as_ref().map(|it| it.start), tag.consumer.clone()))
            });
            if test.trace.assertions.is_empty() {
                test.skip_reason = test.skip_reason.or(result.skip_reason.clone());
            }
            tests.push((test, is_selected));
        }
        let parents: rustc_hash::FxHashSet<_> = tree.subtests.iter().filter_map(|it| it.parent).collect();
        let is_in_requested_file =
            |index| tree.iter_ancestors(index).any(|it| tree.subtests[it].range.source.path == self.request.path);
        let is_reported = |(index, (test, is_selected)): &(usize, (Test, bool))| {
            *is_selected
                && is_in_requested_file(*index)
                && !(parents.contains(index) && test.trace.assertions.is_empty())
        };
        let mut tests: Vec<_> = tests.into_iter().enumerate().filter(is_reported).map(|(_, (test, _))| test).collect();
        tests.iter_mut().for_each(|test| self.apply_build_constraint(test, file));
        tests
    }

    /// Returns the tags in `text`, the value of the subtest name `title`.
    fn find_title_tags(&self, text: &str, title: &Term) -> Vec<Tag> {
        let create_tag = |id: &str| {
            let sources = std::iter::once(title).chain(&title.provenance).chain(&title.args);
            let written =
                sources.flat_map(|it| scan_tags(self.request.project, &it.range)).find(|tag| tag.clause == id);
            written.unwrap_or_else(|| Tag { clause: id.into(), range: Some(title.range.clone()), consumer: None })
        };
        find_title_tags(text).flat_map(|tag| tag.ids).map(create_tag).collect()
    }

    /// Adds a `NotCollected` guard to `test` if its own file, or the `file` of its top-level function, is not built.
    fn apply_build_constraint(&self, test: &mut Test, file: &SourceFile) {
        let project = self.request.project;
        if self.request.path.split('/').any(is_ignored_name) {
            test.skip_reason = Some(SkipReason::with_explanation(test.range.clone(), "the go tool ignores this path"));
            test.trace = Trace::default();
        }
        let own_file =
            SourceFile::load_cached(project, self.request.path).filter(|it| it.get_path() != file.get_path());
        for constraint in own_file.as_deref().into_iter().chain([file]).filter_map(|it| it.constraint.as_ref()) {
            test.markers.extend(constraint.list_markers());
            let identity = TestIdentity {
                titles: test.titles.iter().take(1).cloned().collect(),
                ..test.to_identity(self.request.path)
            };
            let is_built = constraint.find_required_tags().is_some_and(|tags| {
                match project.find_test_runs(self.request.path).is_empty() {
                    true => tags.is_empty(),
                    false => project.is_selected_by_command(&identity),
                }
            });
            if !is_built {
                let expression = Term::new_string(constraint.expression.join(" "), constraint.range.clone());
                let guard = Term::new_op(GuardKind::NotCollected, vec![expression], constraint.range.clone());
                test.trace.assertions.iter_mut().for_each(|assertion| assertion.add_guard(&guard));
                test.trace.events.iter_mut().for_each(|event| event.add_guard(&guard));
            }
        }
    }

    /// Initializes the variables of the package, calls its `init` functions, and runs a test through `TestMain`.
    fn run_test(&self, interpreter: &mut Interpreter, file: &SourceFile, index: usize, range: &SourceRange) {
        let PackageSetup { discarded, initialized, initializers, main } = &self.setup;
        let mut read_variables = |variables: &[Name]| {
            Vec::from_iter(variables.iter().map(|it| self.dialect.read_variable(interpreter, it, range)))
        };
        let discarded = read_variables(discarded);
        read_variables(initialized);
        let initializers = read_variables(initializers);
        let main = read_variables(main).pop();
        discarded
            .iter()
            .filter(|it| !it.as_term().is_some_and(|call| call.args.iter().any(|it| super::is_nil(&it.clone().into()))))
            .for_each(|it| interpreter.discard_result(it, 0));
        initializers.iter().for_each(|initializer| call_as_statement(interpreter, initializer, Args::default(), range));
        let (dialect, variable, test_range) = (self.dialect.clone(), create_variable(file, index), range.clone());
        let (kind, has_run) = (file.declarations[index].get_test_kind(), Rc::new(Cell::new(false)));
        let run_flag = has_run.clone();
        let test = Value::from_native(move |interpreter, _, _| {
            run_flag.set(true);
            interpreter.is_setup = false;
            let function = dialect.read_variable(interpreter, &variable, &test_range);
            call_as_statement(
                interpreter,
                &function,
                Args::from_positional([create_reporter(&test_range)]),
                &test_range,
            );
            let output = dialect.state.borrow_mut().output.take();
            if let Some((expected, keyword, prints)) = output {
                let (actual, range) =
                    (create_operation(keyword.trim_end_matches(':'), prints, &test_range), expected.range.clone());
                interpreter
                    .record_assertion(&Term::new_op(Operator::Equal, vec![actual, expected], range.clone()), &range);
            } else if kind == Some(TestKind::Example) && function.as_function().is_some() {
                interpreter.take_assertions(0);
                interpreter.disable_test(SkipReason::with_explanation(
                    test_range.clone(),
                    "an example without an output comment does not run",
                ));
            }
            interpreter.is_setup = true;
            interpreter.create_null(&test_range)
        });
        let Some(main) = main else { return call_as_statement(interpreter, &test, Args::default(), range) };
        let runner = Value::new_framework_value(GoValue::Main, "", Args::from_positional([test.clone()]), range);
        call_as_statement(interpreter, &main, Args::from_positional([runner]), range);
        if !has_run.get() {
            // A library may call `m.Run`, so the test depends on all that `TestMain` does.
            let main_range = interpreter.get_value_range(&main);
            let body = interpreter.reify_value(&main);
            let guard = Term::new_op(GuardKind::NotCollected, vec![body], main_range);
            interpreter.run_with_guard(&guard, |it| call_as_statement(it, &test, Args::default(), range));
        }
    }
}
