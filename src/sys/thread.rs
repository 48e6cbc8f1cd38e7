//! The calling thread's clocks and timer precision.

use std::fs::File;
use std::os::unix::fs::FileExt;

use nix::time::{ClockId, clock_gettime};

use crate::time::Nanos;

/// The CPU time that the calling thread has used, in the program and in the kernel.
pub fn cpu_time() -> Nanos {
    // Every supported platform has this clock, so the call does not fail.
    clock_gettime(ClockId::from_raw(libc::CLOCK_THREAD_CPUTIME_ID))
        .map_or(Nanos::ZERO, |time| std::time::Duration::from(time).into())
}

/// The time that a thread has spent runnable but waiting for a CPU. Only Linux tells.
#[derive(Debug)]
pub struct RunQueueClock(Option<File>);

impl RunQueueClock {
    pub fn of_this_thread() -> Self {
        Self(File::open("/proc/thread-self/schedstat").ok())
    }

    pub fn read(&self) -> Option<Nanos> {
        let mut text = [0; 80];
        let len = self.0.as_ref()?.read_at(&mut text, 0).ok()?;
        let mut fields = str::from_utf8(&text[..len]).ok()?.split_ascii_whitespace();
        let (waiting, timeslices) = (fields.nth(1)?, fields.next()?);
        // A kernel that keeps no such statistics prints zeros.
        (timeslices != "0").then(|| waiting.parse().ok().map(Nanos))?
    }
}

/// Asks that the calling thread's sleeps end on time. Linux lets them run 50 µs over by default.
pub fn tighten_timer_slack() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_timerslack(1);
}
