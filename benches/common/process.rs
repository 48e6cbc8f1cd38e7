//! A child process whose use of the machine is read when it ends.

use std::process::Command;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub struct Measured(Pid);

#[derive(Debug, Clone, Copy)]
pub struct Ended {
    pub succeeded: bool,
    /// User and system time.
    pub cpu: Duration,
    pub peak_resident_mb: f64,
}

impl Measured {
    pub fn spawn(command: &mut Command) -> Self {
        Self(Pid::from_raw(command.spawn().unwrap().id() as i32))
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.0, signal).unwrap();
    }

    pub fn wait(&self) -> Ended {
        self.wait_with(0).unwrap()
    }

    /// Returns once all its threads have stopped, or with what it used if it has ended.
    pub fn stop(&self) -> Option<Ended> {
        self.signal(Signal::SIGSTOP);
        self.wait_with(libc::WUNTRACED)
    }

    fn wait_with(&self, options: i32) -> Option<Ended> {
        let mut status = 0;
        // SAFETY: all zeros is a valid rusage, and both pointers outlive the call.
        let (waited, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(self.0.as_raw(), &mut status, options, &mut usage), usage)
        };
        assert!(waited > 0);
        let span =
            |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        (!libc::WIFSTOPPED(status)).then(|| Ended {
            succeeded: status == 0,
            cpu: span(usage.ru_utime) + span(usage.ru_stime),
            peak_resident_mb: usage.ru_maxrss as f64 / 1024.0,
        })
    }
}
