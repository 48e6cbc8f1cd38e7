//! The command of `--before-round`.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::caller::{Caller, Event};
use crate::experiment::ExperimentError;

const POLL_PERIOD: Duration = Duration::from_millis(5);

/// `round` counts from 0. `variant` is the one whose turn it is, if there is only one.
pub fn run(
    command: &str,
    round: u32,
    variant: Option<&str>,
    caller: &Caller,
) -> Result<(), ExperimentError> {
    let failed = |cause: io::Error| ExperimentError::BeforeRound(cause.to_string());
    caller.emit(Event::StatusEnded);
    let mut child = Command::new("/bin/sh")
        .args(["-c", command])
        .env("RAWBENCH_ROUND", (round + 1).to_string())
        .env("RAWBENCH_VARIANT", variant.unwrap_or_default())
        .stdin(Stdio::null())
        // Standard output is the report's alone.
        .stdout(io::stderr())
        .spawn()
        .map_err(failed)?;
    loop {
        let status = child.try_wait().map_err(failed)?;
        if let Err(signal) = caller.check_interrupt() {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(signal.into());
        }
        match status {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(ExperimentError::BeforeRound(status.to_string())),
            None => std::thread::sleep(POLL_PERIOD),
        }
    }
}
