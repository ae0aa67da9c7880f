//! Models the `testing` package, and the functions whose meaning depends on the running test.

use super::deferred_calls::{DeferredCall, call_as_statement, run_deferred_calls};
use super::equivalents::record_environment_variable;
use super::{GoDialect, GoValue, call_external, create_logging_result, create_operation};
use crate::interpreter::{Args, Interpreter, LibraryCall, Value};
use crate::languages::go::syntax::builtins::Builtin;
use crate::syntax::Operator;
use crate::trace::GuardKind;
use crate::trace::term::{SourceRange, Term};

/// The result of `m.Run()`.
const EXIT_CODE: &str = "exit code";

pub fn create_reporter(range: &SourceRange) -> Value {
    Value::new_framework_value(GoValue::Reporter, "", Args::default(), range)
}

impl GoDialect {
    /// Calls `run` as a subtest, and then its cleanup functions.
    pub(super) fn run_subtest(
        &self,
        interpreter: &mut Interpreter,
        title: &Value,
        range: &SourceRange,
        run: impl FnOnce(&mut Interpreter),
    ) -> Value {
        let title = interpreter.reify_value(title);
        let index = self.state.borrow_mut().subtests.start_subtest(interpreter, title, range);
        run(interpreter);
        let cleanups = self.state.borrow_mut().subtests.take_cleanups(index);
        run_deferred_calls(interpreter, cleanups);
        self.state.borrow_mut().subtests.finish_subtest(interpreter, index);
        create_operation("subtest passed", Vec::new(), range).into()
    }

    pub(super) fn call_testing_method(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let LibraryCall { callee: reporter, args, range, .. } = *call;
        if let Some(main) = reporter.as_framework_value(GoValue::Main) {
            call_as_statement(
                interpreter,
                main.args.get_positional(0).filter(|_| call.name == "Run")?,
                Args::default(),
                range,
            );
            return Some(create_operation(EXIT_CODE, Vec::new(), range).into());
        }
        match (call.name, &args.positional[..]) {
            ("Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow", _) => interpreter.record_failure(range),
            ("Skip" | "Skipf" | "SkipNow", _) => self.state.borrow_mut().subtests.skip_subtest(interpreter, range),
            ("Log" | "Logf" | "Helper" | "Parallel" | "Attr", _) => {}
            ("Run", [title, body]) => {
                let run = |it: &mut Interpreter| {
                    call_as_statement(it, body, Args::from_positional([reporter.clone()]), range)
                };
                return Some(self.run_subtest(interpreter, title, range, run));
            }
            ("Cleanup", [function]) => {
                let cleanup = DeferredCall::new(interpreter, function, Args::default(), range);
                self.state.borrow_mut().subtests.add_cleanup(cleanup);
                return Some(interpreter.create_null(range));
            }
            ("Setenv" | "Chdir", _) => {
                let variable =
                    (call.name == "Setenv").then(|| record_environment_variable(interpreter, args, range)).flatten();
                let callee = Term::new_reference(format!("os#{}", call.name), range.clone());
                let patch = variable.map_or_else(|| call_external(interpreter, callee, args, range), Value::from);
                self.state.borrow_mut().subtests.scoped_patches.extend(patch.as_term().map(|term| term.time));
                return Some(patch);
            }
            ("Add", _) => {
                self.state.borrow_mut().fuzz_seeds.push(args.clone());
                return Some(interpreter.create_null(range));
            }
            ("Fuzz", [target]) => {
                let seeds = std::mem::take(&mut self.state.borrow_mut().fuzz_seeds);
                for (index, mut seed) in seeds.into_iter().enumerate() {
                    seed.positional.insert(0, reporter.clone());
                    self.run_subtest(interpreter, &Value::from_string(format!("seed#{index}"), range), range, |it| {
                        call_as_statement(it, target, seed, range)
                    });
                }
                return Some(interpreter.create_null(range));
            }
            ("Context", _) => {
                return Some(call_external(
                    interpreter,
                    Term::new_reference("context#Background", range.clone()),
                    args,
                    range,
                ));
            }
            (name, _) => {
                return Some(call_external(
                    interpreter,
                    Term::new_reference(format!("testing#T.{name}"), range.clone()),
                    args,
                    range,
                ));
            }
        }
        Some(create_logging_result(range))
    }

    pub(super) fn call_stateful_function(&self, interpreter: &mut Interpreter, call: &LibraryCall) -> Option<Value> {
        let LibraryCall { args, range, .. } = *call;
        match (call.name, &args.positional[..]) {
            ("recover", []) => return self.eval_recover(interpreter, range),
            ("new", [operand]) => {
                let is_value = operand.as_term().is_some_and(|it| it.as_qualified_name().is_none())
                    || super::structs::get_struct_class(interpreter, operand).is_some();
                let pointee = if is_value {
                    operand.clone()
                } else {
                    self.eval_builtin(interpreter, Builtin::Zero, args, range)?
                };
                let pointer = self.take_address(interpreter, &pointee, None, range);
                return Some(self.types.add_pointer(interpreter, &pointer));
            }
            ("runtime#Goexit", []) => self.state.borrow_mut().subtests.skip_subtest(interpreter, range),
            ("os#Exit" | "syscall#Exit", [code]) => self.exit_process(interpreter, code, range),
            ("testing/synctest#Test", [reporter, body]) => {
                interpreter.record_patch(call.callee.as_term()?.clone(), Vec::new(), range);
                call_as_statement(interpreter, body, Args::from_positional([reporter.clone()]), range);
            }
            ("go.uber.org/goleak#VerifyTestMain", [main, options @ ..]) => {
                for option in options {
                    interpreter.record_uninterpreted_argument("VerifyTestMain", "options", option);
                }
                drop(interpreter.call_method(main, &"Run".into(), Args::default(), range, range))
            }
            ("fmt#Print" | "fmt#Printf" | "fmt#Println", values) if self.state.borrow().output.is_some() => {
                let mut operands: Vec<_> = values.iter().map(|value| interpreter.reify_value(value)).collect();
                operands.extend(interpreter.get_active_guards().iter().cloned());
                self.state.borrow_mut().output.as_mut()?.2.push(create_operation(call.name, operands, range));
            }
            _ => return self.call_testify_function(interpreter, call),
        }
        Some(interpreter.create_null(range))
    }

    /// Evaluates `os.Exit(code)`. A code that may be zero skips the later assertions and discards the earlier failures.
    fn exit_process(&self, interpreter: &mut Interpreter, code: &Value, range: &SourceRange) {
        let code = interpreter.reify_value(code);
        let is_failure_kept =
            |code: &Term| code.as_int().is_some_and(|it| it % 256 != 0) || code.kind.get_spelling() == Some(EXIT_CODE);
        let is_kept = match code.match_operator(crate::trace::Intrinsic::Conditional) {
            Some([_, arms @ ..]) => arms.iter().all(is_failure_kept),
            _ => is_failure_kept(&code),
        };
        if !is_kept {
            let guards = Term::new_op(Operator::And, interpreter.get_active_guards().to_vec(), range.clone());
            interpreter
                .guard_assertions(0, &Term::new_op(GuardKind::ExceptionSuppressed, vec![code, guards], range.clone()));
            interpreter.skip_test(range);
        }
    }
}
