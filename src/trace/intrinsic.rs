//! The operations that the interpreter introduces, which have no operator in source code.

use strum::{EnumString, IntoStaticStr};

/// A value, event or assertion that the engine models. Each variant lists its operands in parentheses.
///
/// Terms hash the spelling, and the order of record entries and operands depends on those hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum Intrinsic {
    /// `(items)`: an unknown number of items or arguments.
    #[strum(serialize = "*")]
    Spread,
    /// `(index)`: the key of a record entry that spreads a symbolic record.
    #[strum(serialize = "**")]
    SpreadKeys,
    /// `(key, value)`: an entry of a record.
    #[strum(serialize = ":")]
    Pair,
    /// `(collection, key)`.
    #[strum(serialize = "[]")]
    Index,
    /// The segments of a partly symbolic string.
    #[strum(serialize = "text")]
    Concatenation,
    /// `(condition, if_true, if_false)`.
    #[strum(serialize = "cond")]
    Conditional,
    /// `(value, default)`.
    #[strum(serialize = "default")]
    DefaultValue,
    /// `(collection, extracted..)`: the items that destructuring did not extract. Without operands, a rest parameter.
    #[strum(serialize = "rest")]
    Rest,
    /// `(spread, index, default?)`: the argument that a symbolic spread supplies.
    #[strum(serialize = "argument")]
    SpreadArgument,
    /// `(primitive)`: a wrapper object.
    #[strum(serialize = "boxed")]
    Boxed,
    /// `(collection)`.
    #[strum(serialize = "copy")]
    ShallowCopy,
    /// `(value, type)`.
    #[strum(serialize = "cast")]
    Cast,
    /// The length of a collection that test code defines.
    #[strum(serialize = "size")]
    TableSize,
    /// `(collection)`: the current item of a symbolic loop.
    #[strum(serialize = "item")]
    LoopItem,
    /// `(collection)`: the current index of a symbolic loop.
    #[strum(serialize = "position")]
    LoopIndex,
    /// `(record)`: the current key of a symbolic loop.
    #[strum(serialize = "key")]
    LoopKey,
    /// `(result, steps..)`: a callback.
    #[strum(serialize = "lambda")]
    Lambda,
    /// `(index, callback_depth)`: a symbolic argument of a callback.
    #[strum(serialize = "parameter")]
    Parameter,
    /// The parameter kinds of a callback, followed by `AsyncModifier` if it is async.
    #[strum(serialize = "signature")]
    Signature,
    #[strum(serialize = "required")]
    RequiredParameter,
    #[strum(serialize = "optional")]
    OptionalParameter,
    #[strum(serialize = "keyword")]
    KeywordParameter,
    #[strum(serialize = "keywords")]
    RestKeywordsParameter,
    #[strum(serialize = "async")]
    AsyncModifier,
    /// `(step, guards..)`: a conditional step of a callback.
    #[strum(serialize = "when")]
    GuardedStep,
    /// `(step)`: an awaited step of a callback.
    #[strum(serialize = "await")]
    Await,
    /// The digests of the steps of a callback that contains assertions.
    #[strum(serialize = "steps")]
    StepDigests,
    /// The placeholder of a callback that receives the error and the result of a call.
    #[strum(serialize = "calls back")]
    CompletionCallback,
    /// `(members, bases and decorators..)`.
    #[strum(serialize = "class")]
    Class,
    /// The digests of the direct base classes, in order.
    #[strum(serialize = "bases")]
    BaseClasses,
    /// `(fields, class)`.
    #[strum(serialize = "instance")]
    Instance,
    /// The instance on which production code calls a method.
    #[strum(serialize = "this")]
    Receiver,
    /// `(lambda)`.
    #[strum(serialize = "getter")]
    Getter,
    /// `(lambda)`: a method of a data factory that is called on the class.
    #[strum(serialize = "static")]
    StaticMethod,
    /// A module without exports.
    #[strum(serialize = "module")]
    Module,
    /// A function that a dialect implements.
    #[strum(serialize = "native")]
    NativeFunction,
    /// The placeholder for a cyclic reference to an enclosing value.
    #[strum(serialize = "cycle")]
    Cycle,
    /// `(items, result)`.
    #[strum(serialize = "returns")]
    GeneratorResult,
    /// `(arguments.., result?)`: the calls beyond the recursion limit.
    #[strum(serialize = "recursion")]
    Recursion,
    /// `(name, digest)`: a function that was evaluated once for all callers.
    #[strum(serialize = "summary")]
    Summary,
    /// `(call?)`: the error that `call` throws.
    #[strum(serialize = "error")]
    ThrownError,
    /// The result of a call that only prints, logs or waits.
    #[strum(serialize = "noise")]
    LoggingResult,
    /// `(pair)`: a data file passed by path.
    #[strum(serialize = "file")]
    FileContent,
    /// `(record)`: the files of a data directory passed by path.
    #[strum(serialize = "folder")]
    DirectoryContent,
    /// `(path, record)`: the edited files that a symbolic path may refer to.
    #[strum(serialize = "candidates")]
    CandidateFiles,
    /// `(record)`: the handlers of a fake server, by path.
    #[strum(serialize = "handlers")]
    RequestHandlers,
    /// `(value)`: test code that an example calls.
    #[strum(serialize = "adapter")]
    ExampleTarget,
    /// `(token_digest, referenced_values..)`.
    #[strum(serialize = "unread")]
    UnparsedCode,
    /// `(source_digest)`: code whose evaluation exhausted its fuel.
    #[strum(serialize = "too costly")]
    BudgetExceeded,
    /// `(reference_digest)`: the fixtures and the body of a test that was not evaluated.
    #[strum(serialize = "skipped body")]
    SkippedBody,
    /// Event `(target, replacement..)`.
    #[strum(serialize = "patch")]
    Patch,
    /// Event `(target, ..)`.
    #[strum(serialize = "spy")]
    Spy,
    /// Event `(module, ..)`.
    #[strum(serialize = "mock")]
    ModuleMock,
    /// Event `(manager)`.
    #[strum(serialize = "enter")]
    ContextEntry,
    /// Event `(resource)`: the end of a patch or a context.
    #[strum(serialize = "release")]
    Release,
    /// Event `(target, value)`.
    #[strum(serialize = "set")]
    Assignment,
    /// Event or symbolic collection `(collection, key, value)`.
    #[strum(serialize = "[]=")]
    ItemAssignment,
    /// Event or symbolic collection `(collection, item)`.
    #[strum(serialize = "append")]
    Append,
    /// Event or symbolic collection `(collection, items)`.
    #[strum(serialize = "extend")]
    Extend,
    /// Event `(collection)`.
    #[strum(serialize = "clear")]
    Clear,
    /// Event `(value)`: a write to a variable that an escaping callback reads.
    #[strum(serialize = "state")]
    CapturedVariableWrite,
    /// Event `(capture_name, call..)`.
    #[strum(serialize = "output")]
    CapturedOutput,
    /// Event `(class)`.
    #[strum(serialize = "define")]
    ClassDefinition,
    /// Event `(error)`.
    #[strum(serialize = "raise")]
    Raise,
    /// Event `(member)`.
    #[strum(serialize = "read")]
    DiscardedRead,
    /// Event `(awaited)`.
    #[strum(serialize = "wait")]
    SchedulerYield,
    /// Event: a `finally` block exits early.
    #[strum(serialize = "swallow")]
    SuppressedException,
    /// Event `(call)`: identical calls run concurrently.
    #[strum(serialize = "at once")]
    ConcurrentCalls,
    /// Event `(loop_guard)`: a symbolic loop always exits in its first iteration.
    #[strum(serialize = "once")]
    SingleIteration,
    /// The head side of a difference in the order of steps.
    #[strum(serialize = "in another order")]
    Reordered,
    /// Assertion `(call, class, message, ..)`.
    #[strum(serialize = "raises")]
    Raises,
    /// Assertion `(call, class, message, ..)`.
    #[strum(serialize = "warns")]
    Warns,
    /// Assertion `(call)`.
    #[strum(serialize = "runs")]
    DoesNotThrow,
    /// Assertion `(call)`: a call that asserts an unknown condition.
    #[strum(serialize = "asserts")]
    AssertionCall,
    /// Assertion `(call)`: an `AssertionCall` is awaited.
    #[strum(serialize = "is awaited")]
    AwaitedAssertion,
    /// Assertion `(comparison)`: the comparison is also true through the reflected operator method.
    #[strum(serialize = "both ways")]
    ReflectedComparison,
    /// Assertion `(subject, options..)`.
    #[strum(serialize = "snapshot")]
    Snapshot,
    /// Assertion `(loop_guard, condition)`.
    #[strum(serialize = "all")]
    ForAll,
    /// Assertion `(mock, expected_call)` on the last call.
    #[strum(serialize = "called-with")]
    LastCalledWith,
    /// Assertion `(mock, expected_call)` on any call.
    #[strum(serialize = "toHaveBeenCalledWith")]
    CalledWith,
}
