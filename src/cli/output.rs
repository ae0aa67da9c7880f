//! Writes to stdout and stderr. Both keep colors only on a terminal, and respect `NO_COLOR`.

use std::io::{ErrorKind, IsTerminal, Write};

use miette::{Context, IntoDiagnostic, Result};

const MAX_ERROR_CHARACTERS: usize = 4000;

/// Writes `text` to stdout. A broken pipe, as with `| head`, is ignored so that it does not change the verdict.
pub(super) fn write_stdout(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.into_diagnostic().wrap_err("cannot write the report"),
    }
}

/// Prints `error`, truncated because its source excerpt shows whole lines and a generated file may be a single line.
pub(super) fn print_error(error: &miette::Report) {
    write_stderr(&crate::report::truncate_middle(&format!("{error:?}"), MAX_ERROR_CHARACTERS));
}

/// Writes `text` to stderr. A write error is ignored, because it cannot be reported.
pub(super) fn write_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Shows `done` of `total` on the last line of a terminal, and clears the line when `done` reaches `total`.
pub(super) fn print_progress(done: usize, total: usize, noun: &str) {
    if std::io::stderr().is_terminal() {
        let line = format!("{done} of {total} {noun}");
        write_stderr(&format!("{}\r", if done < total { line } else { " ".repeat(line.len()) }));
    }
}
