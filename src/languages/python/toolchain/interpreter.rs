//! A Python runner process and its chain of forks. The innermost fork handles the next request.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::examples::{ExecutionError, Failure, RunnerResponse, create_protocol_error};
use crate::execution::process::Deadline;
use crate::execution::runner::Runner;
use crate::util::locks::lock;

/// Idle interpreters, which have not entered a workspace and can therefore be used for any.
#[derive(Default)]
pub struct InterpreterPool(Mutex<Vec<Interpreter>>);

pub struct Interpreter {
    runner: Runner,
    /// The debug representation of the command, including its working directory and environment.
    command: String,
    depth: usize,
}

pub enum Reply {
    Ready(Ready),
    Outcome(RunnerResponse),
}

#[derive(Deserialize)]
pub struct Ready {
    /// Whether the process can be forked: it has no other thread and no additional readable file descriptor.
    pub forkable: bool,
    /// The libraries that the step imported.
    pub libraries: Vec<String>,
}

/// An operation that the runner is about to perform. The runner blocks until it is acknowledged.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Accessed(String),
    External(PathBuf),
    Writing(()),
    Spawning(()),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Event(Event),
    Ready(Ready),
    /// Sent by a process that continues to accept requests.
    Outcome(RunnerResponse),
    /// Sent by a process that is about to exit.
    Last(RunnerResponse),
    /// Sent by the parent of a fork, with the fork's exit status.
    Ended(i32),
}

impl InterpreterPool {
    pub fn acquire(&self, command: Command) -> Result<Interpreter, ExecutionError> {
        let command_key = format!("{command:?}");
        let idle = lock(&self.0).extract_if(.., |idle| idle.command == command_key).next();
        idle.map_or_else(|| Ok(Interpreter { runner: Runner::spawn(command)?, command: command_key, depth: 0 }), Ok)
    }

    pub fn release(&self, interpreter: Option<Interpreter>) {
        lock(&self.0).extend(interpreter);
    }
}

impl Interpreter {
    /// Returns the number of parent processes that are waiting for the active fork.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Executes `step`, in a new fork if `fork` is set. Returns the reply, and the interpreter if it can accept another
    /// request. Dropping the interpreter kills all its descendants.
    pub fn send_request(
        mut self,
        step: Value,
        fork: bool,
        timeout: Duration,
        on_event: &mut dyn FnMut(&Event) -> Result<(), ExecutionError>,
    ) -> (Result<Reply, ExecutionError>, Option<Self>) {
        self.depth += usize::from(fork);
        let (deadline, mut has_spawned) = (Deadline::from_timeout(timeout), false);
        let mut request = json!([step, fork]);
        loop {
            let message = self.runner.send(&request.take()).and_then(|()| self.runner.receive(deadline));
            return match message {
                Ok(Message::Event(event)) => {
                    has_spawned |= matches!(event, Event::Spawning(()));
                    let Err(error) = on_event(&event) else { continue };
                    (Err(error), None)
                }
                Ok(Message::Ready(ready)) => (Ok(Reply::Ready(ready)), Some(self)),
                Ok(Message::Outcome(response)) => (Ok(Reply::Outcome(response)), (!has_spawned).then_some(self)),
                Ok(Message::Last(response)) => {
                    let has_exited = !has_spawned && matches!(self.runner.receive(deadline), Ok(Message::Ended(_)));
                    (Ok(Reply::Outcome(response)), self.into_parent().filter(|_| has_exited))
                }
                Ok(Message::Ended(status)) if self.depth > 0 => {
                    let failure = Failure::Crashed(ExitStatus::from_raw(status).to_string());
                    (Err(failure.into()), self.into_parent().filter(|_| !has_spawned))
                }
                Ok(Message::Ended(_)) => (Err(create_protocol_error()), None),
                Err(error) => (Err(error.into()), None),
            };
        }
    }

    fn into_parent(mut self) -> Option<Self> {
        self.depth = self.depth.checked_sub(1)?;
        Some(self)
    }
}
