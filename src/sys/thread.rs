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
        Some(Schedstat::parse(str::from_utf8(&text[..len]).ok()?)?.run_queue)
    }
}

/// The contents of a `schedstat` file.
#[derive(Debug, Clone, Copy)]
pub struct Schedstat {
    pub cpu: Nanos,
    pub run_queue: Nanos,
    /// How often it was given a CPU.
    pub turns: u64,
}

impl Schedstat {
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split_ascii_whitespace().map(|field| field.parse().ok());
        let (cpu, run_queue, turns) = (fields.next()??, fields.next()??, fields.next()??);
        // A kernel that keeps no such statistics prints zeros.
        (turns > 0).then_some(Self { cpu: Nanos(cpu), run_queue: Nanos(run_queue), turns })
    }
}

/// Asks that the calling thread's sleeps end on time. Linux lets them run 50 µs over by default.
pub fn tighten_timer_slack() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_timerslack(1);
}
