//! Keeping a server on a set of CPUs.

use std::{io, panic, thread};

/// Runs `start` so that the threads and processes it starts may use only `cpus`. They inherit
/// that from a short-lived thread, so they are never elsewhere, and the caller is not moved.
pub fn start_on<T: Send>(
    cpus: Option<&[usize]>,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    let Some(cpus) = cpus else { return start() };
    thread::scope(|scope| {
        let starter = thread::Builder::new().spawn_scoped(scope, || {
            confine_thread(cpus)
                .map_err(|error| io::Error::other(format!("cannot use CPUs {cpus:?}: {error}")))?;
            start()
        })?;
        starter.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

#[cfg(target_os = "linux")]
fn confine_thread(cpus: &[usize]) -> io::Result<()> {
    use nix::sched::{CpuSet, sched_setaffinity};

    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
    let this_thread = nix::unistd::Pid::from_raw(0);
    Ok(sched_setaffinity(this_thread, &set)?)
}

#[cfg(not(target_os = "linux"))]
fn confine_thread(_: &[usize]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
