//! The path conditions that are not the condition of a branch.

use strum::{EnumString, IntoStaticStr};

/// The circumstance in which an event or an assertion executes. Each variant lists its operands in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum GuardKind {
    /// `(collection)`: in a loop over a symbolic collection.
    #[strum(serialize = "each")]
    ForEach,
    /// `(condition)`: in a loop with a symbolic condition.
    #[strum(serialize = "while")]
    While,
    /// `(loop_guard)`: after the first iteration of a symbolic loop.
    #[strum(serialize = "again")]
    LaterIteration,
    /// `(condition?)`: in a loop that may end before its last item.
    #[strum(serialize = "until")]
    EarlyExit,
    /// `(callback_depth)`: in a callback that production code may call.
    #[strum(serialize = "called")]
    CallbackInvoked,
    /// In a promise that the test does not await.
    #[strum(serialize = "not awaited")]
    Unawaited,
    /// In a callback that does not signal completion.
    #[strum(serialize = "not waited for")]
    UnawaitedCallback,
    /// `(classes..)`: in a block whose exceptions are caught.
    #[strum(serialize = "catching")]
    ExceptionSuppressed,
    /// `(classes, error)`: in an exception handler.
    #[strum(serialize = "caught")]
    ExceptionCaught,
    /// On a call that may be the source of the exception that the enclosing block expects.
    #[strum(serialize = "may raise")]
    MayRaiseExpectedException,
    /// In a handler whose assertions also accept the sentinel error: that of `fail()` in `try { f(); fail() } catch`.
    #[strum(serialize = "marker may pass")]
    SentinelErrorAccepted,
    /// `(module_name)`: the module can be imported.
    #[strum(serialize = "importable")]
    Importable,
    /// The runner may not collect the test.
    #[strum(serialize = "not collected")]
    NotCollected,
    /// The runner does not call the setup and teardown methods of the test's class.
    #[strum(serialize = "idle hooks")]
    UncalledHooks,
    /// The test is a generator, whose body the runner does not execute.
    #[strum(serialize = "generator")]
    GeneratorTest,
    /// `(conditions..)`: code that runs after a failure skips the test or replaces its result.
    #[strum(serialize = "outcome overridden")]
    OutcomeOverridden,
}
