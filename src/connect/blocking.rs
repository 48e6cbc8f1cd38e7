//! Waits that the user can interrupt.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;
use std::{io, thread};

use mio::{Events, Poll, Registry};

use super::ConnectError;
use crate::caller::Caller;
use crate::interrupt::CHECK_PERIOD;

/// Runs a call that cannot be interrupted on a thread, which is abandoned if the user gives up.
pub(super) fn call<T: Send + 'static>(
    caller: &Caller,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ConnectError> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    loop {
        match receiver.recv_timeout(CHECK_PERIOD) {
            Ok(value) => return Ok(value),
            Err(RecvTimeoutError::Timeout) => caller.check_interrupt()?,
            Err(lost) => return Err(io::Error::other(lost).into()),
        }
    }
}

/// A private poll, for callers that try all their sockets after each wait.
pub(super) struct BlockingPoll {
    poll: Poll,
    events: Events,
}

impl BlockingPoll {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self { poll: Poll::new()?, events: Events::with_capacity(64) })
    }

    pub(super) fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    /// Returns at an event, at `until`, or when it is time to look at the interrupt.
    pub(super) fn wait(&mut self, until: Option<Instant>) -> io::Result<()> {
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        let timeout = left.map_or(CHECK_PERIOD, |left| left.min(CHECK_PERIOD));
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            result => result,
        }
    }
}
