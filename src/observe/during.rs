//! `--during`: a command, usually a profiler, that runs while the window is open.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::plan::Length;

/// After the briefest of windows, a command still gets this long before it is interrupted.
const LIFE_MIN: Duration = Duration::from_millis(500);
/// How long it may take to write its output once interrupted.
const END_PATIENCE: Duration = Duration::from_secs(30);
const POLL_PERIOD: Duration = Duration::from_millis(5);

/// Dropping it kills a command that still runs.
#[derive(Debug)]
pub struct During {
    command: Command,
    state: HookState,
}

#[derive(Debug)]
enum HookState {
    Unstarted,
    Running { child: Child, since: Instant },
    Interrupted { child: Child },
    Ended { failure: Option<String> },
}

impl During {
    pub fn new(command_line: &str, backend_pids: &[i32], length: Length) -> Self {
        let pids: Vec<_> = backend_pids.iter().map(i32::to_string).collect();
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(command_line).env("RAWBENCH_BACKEND_PIDS", pids.join(","));
        if let Length::Time(length) = length {
            command.env("RAWBENCH_SECONDS", length.as_secs_f64().to_string());
        }
        // Standard output is the result's. In a group of its own, all its parts can be signalled.
        command.stdin(Stdio::null()).stdout(io::stderr()).process_group(0);
        Self { command, state: HookState::Unstarted }
    }

    /// Only the first call counts.
    pub fn start(&mut self) {
        if let HookState::Unstarted = self.state {
            self.state = match self.command.spawn() {
                Ok(child) => HookState::Running { child, since: Instant::now() },
                Err(error) => {
                    HookState::Ended { failure: Some(format!("could not start: {error}")) }
                }
            };
        }
    }

    /// Sends SIGINT, on which profilers write their output, unless it has only just begun.
    pub fn interrupt(&mut self) {
        self.state = match std::mem::replace(&mut self.state, HookState::Unstarted) {
            HookState::Running { mut child, since } => match child.try_wait() {
                Ok(Some(status)) => HookState::Ended { failure: failure(status) },
                _ if since.elapsed() < LIFE_MIN => HookState::Running { child, since },
                _ => {
                    signal(&child, Signal::SIGINT);
                    HookState::Interrupted { child }
                }
            },
            other => other,
        };
    }

    /// Waits for it to end, and says how it failed. Its status after SIGINT means nothing.
    pub fn finish(mut self) -> Option<String> {
        let deadline = Instant::now() + END_PATIENCE;
        while Instant::now() < deadline {
            self.interrupt();
            match &mut self.state {
                HookState::Unstarted => return None,
                HookState::Ended { failure } => return failure.take(),
                HookState::Running { .. } => {}
                HookState::Interrupted { child } => {
                    if !matches!(child.try_wait(), Ok(None)) {
                        return None;
                    }
                }
            }
            thread::sleep(POLL_PERIOD);
        }
        Some(format!("was killed, as it still ran {END_PATIENCE:?} after SIGINT"))
    }
}

impl Drop for During {
    fn drop(&mut self) {
        if let HookState::Running { child, .. } | HookState::Interrupted { child } = &mut self.state
            && let Ok(None) = child.try_wait()
        {
            signal(child, Signal::SIGKILL);
        }
    }
}

fn failure(status: ExitStatus) -> Option<String> {
    (!status.success()).then(|| format!("ended early with {status}"))
}

fn signal(leader: &Child, signal: Signal) {
    let _ = killpg(Pid::from_raw(leader.id() as i32), signal);
}
