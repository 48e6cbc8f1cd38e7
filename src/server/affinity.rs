//! Keeping a server on a set of CPUs.

use std::{io, panic, thread};

use crate::sys::affinity::{THIS_THREAD, confine};

/// Runs `start` so that the threads and processes it starts may use only `cpus`. They inherit
/// that from a short-lived thread, so they are never elsewhere, and the caller is not moved.
pub fn start_on<T: Send>(
    cpus: Option<&[usize]>,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let Some(cpus) = cpus else { return start() };
    thread::scope(|scope| {
        let starter = thread::Builder::new().spawn_scoped(scope, || {
            confine(THIS_THREAD, cpus)
                .map_err(|error| io::Error::other(format!("cannot use CPUs {cpus:?}: {error}")))?;
            start()
        })?;
        starter.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
