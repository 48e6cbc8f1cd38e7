//! Wake-ups finer than the millisecond to which `epoll_wait` rounds its timeout.

use std::io;
use std::time::{Duration, Instant};

use mio::{Registry, Token};

/// Ends a [`mio::Poll::poll`] at a deadline. The poll may then report the timer's token, which
/// needs no handling.
#[derive(Debug)]
pub struct Timer {
    alarm: alarm::Alarm,
    armed_for: Option<Instant>,
}

impl Timer {
    pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
        Ok(Self { alarm: alarm::Alarm::new(registry, token)?, armed_for: None })
    }

    /// The timeout with which the next poll ends by `deadline`. An unchanged deadline costs no
    /// system call.
    pub fn timeout_until(&mut self, deadline: Option<Instant>) -> Option<Duration> {
        let Some(deadline) = deadline else {
            if self.armed_for.take().is_some_and(|pending| pending > Instant::now()) {
                self.alarm.cancel();
            }
            return None;
        };
        let remaining = deadline.saturating_duration_since(Instant::now());
        if remaining.is_zero() {
            return Some(Duration::ZERO);
        }
        if self.armed_for != Some(deadline) {
            self.armed_for = self.alarm.ring_in(remaining).then_some(deadline);
        }
        self.armed_for.is_none().then_some(remaining)
    }
}

#[cfg(all(target_os = "linux", not(mio_unsupported_force_poll_poll)))]
mod alarm {
    use std::os::fd::{AsFd, AsRawFd};

    use mio::Interest;
    use mio::unix::SourceFd;
    use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

    use super::{Duration, Registry, Token, io};

    /// Never read: epoll reports each expiry as a new edge, and setting it clears the count.
    #[derive(Debug)]
    pub struct Alarm(TimerFd);

    impl Alarm {
        pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let flags = TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC;
            let fd = TimerFd::new(ClockId::CLOCK_MONOTONIC, flags)?;
            registry.register(&mut SourceFd(&fd.as_fd().as_raw_fd()), token, Interest::READABLE)?;
            Ok(Self(fd))
        }

        /// Whether the alarm is now set.
        pub fn ring_in(&self, delay: Duration) -> bool {
            self.0.set(Expiration::OneShot(delay.into()), TimerSetTimeFlags::empty()).is_ok()
        }

        pub fn cancel(&self) {
            // Failing costs one needless wake-up.
            let _ = self.0.unset();
        }
    }
}

/// kqueue's own timeout is in nanoseconds; mio's poll(2) backend has no edges to rely on.
#[cfg(not(all(target_os = "linux", not(mio_unsupported_force_poll_poll))))]
mod alarm {
    use super::{Duration, Registry, Token, io};

    #[derive(Debug)]
    pub struct Alarm;

    impl Alarm {
        pub fn new(_: &Registry, _: Token) -> io::Result<Self> {
            Ok(Self)
        }

        pub fn ring_in(&self, _: Duration) -> bool {
            false
        }

        pub fn cancel(&self) {}
    }
}

#[cfg(test)]
mod tests {
    use mio::{Events, Poll};

    use super::*;

    #[test]
    fn each_deadline_ends_one_poll_and_never_early() {
        let mut poll = Poll::new().unwrap();
        let mut events = Events::with_capacity(1);
        let mut timer = Timer::new(poll.registry(), Token(0)).unwrap();
        let lost = Duration::from_secs(20);
        for _ in 0..5 {
            let deadline = Instant::now() + Duration::from_micros(300);
            timer.timeout_until(Some(deadline));
            let timeout = timer.timeout_until(Some(deadline));
            poll.poll(&mut events, timeout.or(Some(lost))).unwrap();
            assert!((deadline..deadline + lost / 2).contains(&Instant::now()));
            assert_eq!(timer.timeout_until(Some(deadline)), Some(Duration::ZERO));
        }
        assert_eq!(timer.timeout_until(None), None);
    }
}
