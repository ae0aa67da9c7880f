//! Child processes with a timeout. Each runs in its own process group, which never outlives specgate.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::util::signals::check_signals;

pub const MAX_OUTPUT_MIB: usize = 32;
pub(super) const MAX_OUTPUT_BYTES: usize = MAX_OUTPUT_MIB << 20;
const STDERR_TAIL_BYTES: usize = 1000;
/// The maximum delay before a signal is detected.
pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The timeout for reading the remaining output of an exited process. It expires only if a descendant has left the
/// process group.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
/// Kills its own process group when stdin reaches EOF.
const WATCHDOG_SCRIPT: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    #[error("`{program}` cannot be started: {cause}")]
    SpawnFailed { program: String, cause: String },

    #[error("the process exceeded its timeout of {} s", .0.as_secs_f64())]
    Timeout(Duration),

    #[error("the process exited abnormally: {0}")]
    Crashed(String),

    #[error("the process wrote more than {MAX_OUTPUT_MIB} MiB to stdout")]
    OutputTooLarge,

    /// An error of specgate's own I/O, or a pending termination signal. It aborts the check.
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Process {
    child: Child,
    group: ProcessGroup,
    stderr_tail: Receiver<Vec<u8>>,
}

/// A process group that is killed on drop. Its leader is a watchdog that reads a pipe from specgate, so the group is
/// also killed if specgate receives SIGKILL.
struct ProcessGroup {
    watchdog: Child,
}

pub struct ProcessOutput {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// The exit status, followed by the tail of stderr.
    pub exit_summary: String,
}

#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn from_timeout(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    pub(super) fn check_expiry(self) -> Result<(), ProcessError> {
        check_signals()?;
        if self.start.elapsed() > self.timeout { Err(ProcessError::Timeout(self.timeout)) } else { Ok(()) }
    }
}

impl ProcessGroup {
    fn new() -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG_SCRIPT]).env_clear().process_group(0);
        Ok(Self { watchdog: command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()? })
    }

    fn get_id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }

    fn kill_members(&self) {
        // Every member may have exited already.
        let _ = kill_process_group(self.get_id(), Signal::KILL);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill_members();
        let _ = self.watchdog.wait();
    }
}

impl Process {
    pub(super) fn spawn(mut command: Command) -> Result<Self, ProcessError> {
        check_signals()?;
        let group = ProcessGroup::new()?;
        let child = command.process_group(group.get_id().as_raw_pid()).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|cause| ProcessError::SpawnFailed {
            program: command.get_program().to_string_lossy().into(),
            cause: cause.to_string(),
        })?;
        let stderr_tail = read_in_background(child.stderr.take(), |mut stderr| {
            let (mut tail, mut chunk) = (Vec::new(), [0; 8192]);
            while let Ok(count @ 1..) = stderr.read(&mut chunk) {
                tail.extend(&chunk[..count]);
                tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
            }
            tail
        });
        Ok(Self { child, group, stderr_tail })
    }

    /// Runs `command` until it exits or `timeout` expires. Its stdout is closed once it exceeds `MAX_OUTPUT_BYTES`.
    pub fn run_to_completion(mut command: Command, timeout: Duration) -> Result<ProcessOutput, ProcessError> {
        command.stdout(Stdio::piped());
        let mut process = Self::spawn(command)?;
        let stdout = read_in_background(process.child.stdout.take(), |stdout| {
            let mut bytes = Vec::new();
            let _ = stdout.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes);
            bytes
        });
        let (status, exit_summary) = process.wait_for_exit(Deadline::from_timeout(timeout))?;
        let stdout = stdout
            .recv_timeout(DRAIN_TIMEOUT)
            .map_err(|_| ProcessError::Crashed("a child process keeps its stdout open".into()))?;
        if stdout.len() > MAX_OUTPUT_BYTES {
            return Err(ProcessError::OutputTooLarge);
        }
        Ok(ProcessOutput { status, stdout, exit_summary })
    }

    pub(super) fn is_running(&mut self) -> io::Result<bool> {
        Ok(self.child.try_wait()?.is_none())
    }

    /// Waits for the process and kills its descendants. Returns its exit status and exit summary.
    pub(super) fn wait_for_exit(&mut self, deadline: Deadline) -> Result<(ExitStatus, String), ProcessError> {
        loop {
            if let Some(status) = self.child.try_wait()? {
                self.group.kill_members();
                let stderr_tail =
                    crate::util::text::decode(&self.stderr_tail.recv_timeout(DRAIN_TIMEOUT).unwrap_or_default());
                return Ok((status, format!("{status}\n{}", stderr_tail.trim()).trim_end().to_owned()));
            }
            deadline.check_expiry()?;
            thread::sleep((deadline.start.elapsed() / 16).clamp(Duration::from_micros(500), POLL_INTERVAL));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.group.kill_members();
        // The child can leave the group with `setsid` or `setpgid`, and then leads a group of its own.
        if self.is_running().unwrap_or_default() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = self.child.wait();
    }
}

fn read_in_background<S: Send + 'static>(stream: Option<S>, read: fn(S) -> Vec<u8>) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(stream.map(read).unwrap_or_default()));
    receiver
}
