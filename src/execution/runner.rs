//! A child process that exchanges JSON lines with specgate over a socket connected to its stdin.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::process::{Deadline, MAX_OUTPUT_BYTES, POLL_INTERVAL, Process, ProcessError};

/// The timeout for interpreter startup, which does not count towards an example's timeout.
pub const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Runner {
    process: Process,
    channel: BufReader<UnixStream>,
}

impl Runner {
    /// Spawns `command` and waits for the runner's handshake message.
    pub fn spawn(mut command: Command) -> Result<Self, ProcessError> {
        let (parent_socket, child_socket) = UnixStream::pair()?;
        parent_socket.set_read_timeout(Some(POLL_INTERVAL))?;
        parent_socket.set_write_timeout(Some(STARTUP_TIMEOUT))?;
        command.stdin(OwnedFd::from(child_socket)).stdout(Stdio::null());
        let program = command.get_program().to_string_lossy().into_owned();
        let mut runner = Self { process: Process::spawn(command)?, channel: BufReader::new(parent_socket) };
        match runner.receive::<String>(Deadline::from_timeout(STARTUP_TIMEOUT)) {
            Err(ProcessError::Crashed(cause)) => Err(ProcessError::SpawnFailed { program, cause }),
            other => other.map(|_| runner),
        }
    }

    pub fn send(&mut self, message: &impl Serialize) -> Result<(), ProcessError> {
        let line = serde_json::to_string(message).map_err(io::Error::from)? + "\n";
        // If the runner has exited, the next read reports the cause.
        let _ = self.channel.get_mut().write_all(line.as_bytes());
        Ok(())
    }

    /// Shuts down the write half of the socket, so that the runner reads EOF.
    pub fn close_stdin(&self) {
        let _ = self.channel.get_ref().shutdown(std::net::Shutdown::Write);
    }

    pub fn receive<T: DeserializeOwned>(&mut self, deadline: Deadline) -> Result<T, ProcessError> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            deadline.check_expiry()?;
            let remaining_bytes = MAX_OUTPUT_BYTES.checked_sub(line.len()).ok_or(ProcessError::OutputTooLarge)?;
            let is_timeout = |error: &io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
            match self.channel.by_ref().take(remaining_bytes as u64 + 1).read_until(b'\n', &mut line) {
                Ok(1..) => {}
                Err(error) if is_timeout(&error) && self.process.is_running()? => {}
                _ => return Err(ProcessError::Crashed(self.process.wait_for_exit(deadline)?.1)),
            }
        }
        serde_json::from_slice(&line)
            .map_err(|error| ProcessError::Crashed(format!("invalid JSON response from the runner: {error}")))
    }
}
