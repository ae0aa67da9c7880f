//! Dispatches the functions and methods of testify, and runs its suites.

use super::assertions::eval_assertion;
use super::deferred_calls::call_as_statement;
use super::structs::{flatten_embedded_fields, get_struct_class};
use super::testing::create_reporter;
use super::{GoDialect, GoValue};
use crate::interpreter::{Args, Interpreter, LibraryCall, Value};
use crate::syntax::Name;
use crate::trace::term::{SourceRange, Term};

impl GoDialect {
    pub(super) fn call_testify_function(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let (package, name) = call.name.split_once("testify/")?.1.split_once('#')?;
        // An assertion on any other object does not fail the test.
        call.args.get_positional(0)?.as_framework_value(GoValue::Reporter)?;
        match (package, name) {
            ("assert" | "require", "New") => {
                Some(Value::new_framework_value(GoValue::Assertions, "", Args::default(), call.range))
            }
            ("assert" | "require", _) => {
                Some(eval_assertion(interpreter, name, &call.args.clone().without_first(1), call.range))
            }
            ("suite", "Run") => self.run_suite(interpreter, call.args.get_positional(1)?, call.range),
            _ => None,
        }
    }

    pub(super) fn call_testify_method(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        Some(match (call.name, &call.args.positional[..]) {
            ("T", []) => create_reporter(call.range),
            ("Assert" | "Require", []) => {
                Value::new_framework_value(GoValue::Assertions, "", Args::default(), call.range)
            }
            ("Run", [title, body]) => {
                let suite = self.state.borrow().suite.clone();
                let call_hook = |it: &mut Interpreter, name| {
                    suite.iter().for_each(|suite| call_hook(it, suite, name, Args::default(), call.range))
                };
                self.run_subtest(interpreter, title, call.range, |it| {
                    call_hook(it, "SetupSubTest");
                    call_as_statement(it, body, Args::default(), call.range);
                    call_hook(it, "TearDownSubTest");
                })
            }
            // It redirects the failures of the suite.
            ("SetT", _) => interpreter
                .record_patch(Term::new_reference("testify#SetT", call.range.clone()), Vec::new(), call.range)
                .into(),
            (name, _) => eval_assertion(interpreter, name, call.args, call.range),
        })
    }

    /// Runs each test method of `suite` as a subtest.
    fn run_suite(&self, interpreter: &mut Interpreter, suite: &Value, range: &SourceRange) -> Option<Value> {
        let class_range = interpreter.heap.get_slot(get_struct_class(interpreter, suite)?).range.clone();
        let names: std::collections::BTreeSet<_> =
            list_method_names(interpreter, suite).filter(|name| name.starts_with("Test")).collect();
        self.state.borrow_mut().suite = Some(suite.clone());
        call_hook(interpreter, suite, "SetupSuite", Args::default(), range);
        for name in names {
            let method = interpreter.get_member(suite, &name, range);
            let (title, method_range) = (Value::from_string(name, range), interpreter.get_value_range(&method));
            self.run_subtest(interpreter, &title, &method_range, |it| {
                self.state.borrow_mut().subtests.mark_suite_method(&class_range, range);
                let names = Args::from_positional([Value::from_string("suite", range), title.clone()]);
                call_hook(it, suite, "SetupTest", Args::default(), range);
                call_hook(it, suite, "BeforeTest", names.clone(), range);
                call_as_statement(it, &method, Args::default(), range);
                call_hook(it, suite, "AfterTest", names, range);
                call_hook(it, suite, "TearDownTest", Args::default(), range);
            });
        }
        call_hook(interpreter, suite, "TearDownSuite", Args::default(), range);
        Some(interpreter.create_null(range))
    }
}

fn list_method_names(interpreter: &Interpreter, suite: &Value) -> impl Iterator<Item = Name> {
    let classes =
        flatten_embedded_fields(interpreter, suite).into_iter().filter_map(|it| get_struct_class(interpreter, &it));
    classes
        .flat_map(|class| interpreter.heap.list_bindings(class))
        .filter(|(_, it)| it.as_object().is_none())
        .map(|(name, _)| name)
}

fn call_hook(interpreter: &mut Interpreter, suite: &Value, name: &str, args: Args, range: &SourceRange) {
    if list_method_names(interpreter, suite).any(|method| method == name) {
        let (hook, was_setup) =
            (interpreter.get_member(suite, &name.into(), range), std::mem::replace(&mut interpreter.is_setup, true));
        call_as_statement(interpreter, &hook, args, range);
        interpreter.is_setup = was_setup;
    }
}
