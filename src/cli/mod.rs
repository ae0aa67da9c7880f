//! The command line. Each command reads its flags, calls the library and prints a report.

mod action;
mod check;
mod check_result;
mod completions;
mod coverage;
mod examples;
mod flags;
mod hook;
mod init;
mod instructions;
mod mark;
mod output;
mod replay;
mod sync;
mod tag;
mod templates;
mod waive;
mod waivers;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Parser, Subcommand};
use miette::{IntoDiagnostic, Result, miette};

use crate::util::stack::THREAD_STACK_BYTES;

#[derive(Parser)]
#[command(version, about, after_help = "Exit codes: 0 no violation, 1 a violation, 2 could not judge.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Check),
    Examples(examples::Examples),
    Init(init::Init),
    Mark(mark::Mark),
    Tag(tag::Tag),
    Coverage(coverage::Coverage),
    Replay(replay::Replay),
    Waive(waive::Waive),
    Waivers(waivers::Waivers),
    Instructions(instructions::Instructions),
    Hook(hook::Hook),
    Sync(sync::Sync),
    Completions(completions::Completions),
    Action(action::Action),
}

/// The result of a command that did not return an error.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Pass,
    Fail,
    /// The command could not reach a verdict, and has already reported the cause.
    Error,
}

impl Outcome {
    fn from_success(is_success: bool) -> Self {
        if is_success { Self::Pass } else { Self::Fail }
    }
}

impl Command {
    fn run(self) -> Result<Outcome> {
        match self {
            Self::Check(command) => command.run(),
            Self::Examples(command) => command.run(),
            Self::Init(command) => command.run(),
            Self::Mark(command) => command.run(),
            Self::Tag(command) => command.run(),
            Self::Coverage(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Waive(command) => command.run(),
            Self::Waivers(command) => command.run(),
            Self::Instructions(command) => command.run(),
            Self::Hook(command) => command.run(),
            Self::Sync(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Action(command) => command.run(),
        }
    }
}

/// Runs the command line `arguments`, whose first element is the program name.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    // Agents interpret exit code 2 from a stop hook as an instruction to continue.
    let is_stop_hook =
        arguments.get(1).is_some_and(|it| it == "hook") && arguments.get(2).is_none_or(|it| it != "install");
    let error_code = if is_stop_hook { 1 } else { 2 };
    if cfg!(panic = "abort") {
        exit_on_panic(error_code);
    }
    let result = match Cli::try_parse_from(arguments) {
        Ok(cli) => run_with_large_stacks(|| cli.command.run()),
        Err(error) => {
            // A write error, such as a broken pipe, cannot be reported.
            let _ = error.print();
            Ok(if error.use_stderr() { Outcome::Error } else { Outcome::Pass })
        }
    };
    match result.inspect_err(output::print_error).unwrap_or(Outcome::Error) {
        Outcome::Pass => ExitCode::SUCCESS,
        Outcome::Fail => ExitCode::from(1),
        Outcome::Error => ExitCode::from(error_code),
    }
}

/// Makes a panic on any thread end the process with `exit_code` instead of SIGABRT.
#[expect(clippy::exit, reason = "a release build does not unwind, so the panic cannot return to `run`")]
fn exit_on_panic(exit_code: u8) {
    std::panic::set_hook(Box::new(move |panic| {
        output::print_error(&create_panic_error().wrap_err(panic.to_string()));
        std::process::exit(exit_code.into())
    }));
}

fn create_panic_error() -> miette::Report {
    miette!(help = "this is a bug; please report it", "specgate stopped without a verdict")
}

fn run_with_large_stacks(task: impl FnOnce() -> Result<Outcome> + Send + 'static) -> Result<Outcome> {
    // A process may call `run` repeatedly, but can build the global pool only once.
    static HAS_THREAD_POOL: AtomicBool = AtomicBool::new(false);
    if !HAS_THREAD_POOL.swap(true, Ordering::Relaxed) {
        rayon::ThreadPoolBuilder::new().stack_size(THREAD_STACK_BYTES).build_global().into_diagnostic()?;
    }
    let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(task).into_diagnostic()?;
    thread.join().map_err(|_| create_panic_error())?
}
