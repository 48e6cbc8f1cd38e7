//! The ways in which a loop waits for replies, and where that time is counted.

use std::io;
use std::time::Duration;

use mio::{Events, Poll, Token};

use super::head_start::HeadStart;
use super::napper::Napper;
use crate::engine::behaviour::Waiting;
use crate::engine::worker::Worker;
use crate::record::Activity;
use crate::sys::timer::Timer;
use crate::time::{Clock, Nanos};

pub(super) const TIMER: Token = Token(usize::MAX - 2);

/// An empty poll takes well under a microsecond, and a timer interrupt a few. One that takes
/// longer was preempted, stopped or stolen from, and would have left a reply waiting.
const EMPTY_POLL_MAX: Nanos = Nanos::micros(25);

pub(super) struct Waiter {
    clock: Clock,
    timer: Timer,
    /// The deadline at which `timer` ends a poll, which saves asking it on every turn.
    armed_for: Option<Nanos>,
    napper: Napper,
    head_start: HeadStart,
}

impl Waiter {
    pub fn new(poll: &Poll, clock: Clock, depth: usize) -> io::Result<Self> {
        let timer = Timer::new(poll.registry(), TIMER)?;
        let (napper, head_start) = (Napper::new(depth), HeadStart::default());
        Ok(Self { clock, timer, armed_for: None, napper, head_start })
    }

    pub fn start_run(&mut self) {
        self.napper.forget();
    }

    #[inline]
    pub fn handle_ended(&mut self, transactions: u64, has_run_dry: bool) {
        self.napper.handle_ended(transactions, has_run_dry);
    }

    #[inline]
    pub fn handle_write(&mut self) {
        self.napper.handle_write();
    }

    /// Returns at an event or at the deadline, with the time. Between runs it always sleeps.
    #[inline]
    pub fn wait(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        waiting: Waiting,
        deadline: Nanos,
        worker: &mut Worker,
    ) -> io::Result<Nanos> {
        let mut now = self.clock.now();
        worker.activity().wakeups += 1;
        match waiting {
            // A poll that cannot sleep counts as work, not as waiting.
            _ if deadline <= now => {
                return poll_once(poll, events, Some(Duration::ZERO)).map(|_| self.clock.now());
            }
            Waiting::Spin if worker.is_running() => {
                let attempt = || poll_once(poll, events, Some(Duration::ZERO));
                return self.spin(now, deadline, worker.activity(), attempt);
            }
            Waiting::Batch { latency_share } if worker.may_nap() => {
                now = self.nap(latency_share, now, deadline, worker);
            }
            Waiting::Punctual if worker.is_running() => {
                return self.wait_punctually(poll, events, now, deadline, worker.activity());
            }
            _ => {}
        }
        self.sleep(poll, events, now, deadline, worker.activity())
    }

    /// Blocks until an event or the deadline, which must not have passed before the last poll ended.
    #[inline(always)]
    fn sleep(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        now: Nanos,
        deadline: Nanos,
        activity: &mut Activity,
    ) -> io::Result<Nanos> {
        // The deadline was still ahead, so a timer that is set for it has yet to be reported.
        let timeout = match self.armed_for == Some(deadline) {
            true => None,
            false => self.arm(deadline),
        };
        poll_once(poll, events, timeout)?;
        let woke = self.clock.now();
        activity.poll_ns.add_span(now, woke);
        self.napper.handle_poll(woke);
        Ok(woke)
    }

    #[inline(never)]
    fn wait_punctually(
        &mut self,
        poll: &mut Poll,
        events: &mut Events,
        mut now: Nanos,
        deadline: Nanos,
        activity: &mut Activity,
    ) -> io::Result<Nanos> {
        let wake_time = self.head_start.wake_time(deadline, now);
        if now < wake_time {
            now = self.sleep(poll, events, now, wake_time, activity)?;
            self.head_start.handle_wake(wake_time, now);
            if now < wake_time || now >= deadline || events.iter().any(|it| it.token() != TIMER) {
                return Ok(now);
            }
        }
        let attempt = || poll_once(poll, events, Some(Duration::ZERO));
        let end = self.spin(now, deadline, activity, attempt)?;
        self.head_start.handle_polling(now, end);
        Ok(end)
    }

    /// Returns the poll's own timeout, where it needs one.
    fn arm(&mut self, deadline: Nanos) -> Option<Duration> {
        let timeout = self.timer.timeout_until(self.clock.instant(deadline));
        self.armed_for = timeout.is_none().then_some(deadline);
        timeout
    }

    /// Repeats `attempt` from `before` on, until it finds something or the deadline has come.
    /// Returns the time afterwards.
    #[inline]
    pub fn spin(
        &self,
        mut before: Nanos,
        deadline: Nanos,
        activity: &mut Activity,
        mut attempt: impl FnMut() -> io::Result<bool>,
    ) -> io::Result<Nanos> {
        loop {
            let (has_found, now) = (attempt()?, self.clock.now());
            if !has_found && now - before <= EMPTY_POLL_MAX {
                activity.spin_ns += now - before;
            }
            if has_found || now >= deadline {
                return Ok(now);
            }
            before = now;
        }
    }

    /// Returns the time afterwards.
    fn nap(
        &mut self,
        latency_share: f64,
        now: Nanos,
        deadline: Nanos,
        worker: &mut Worker,
    ) -> Nanos {
        let nap = self.napper.poll_nap(latency_share, worker.in_flight(), now);
        let Some(nap) = nap.filter(|&nap| now + nap < deadline) else { return now };
        std::thread::sleep(nap.into());
        let after = self.clock.now();
        self.napper.handle_nap(nap, after - now);
        let activity = worker.activity();
        activity.naps += 1;
        activity.nap_ns += after - now;
        after
    }
}

/// Whether it found any event.
#[inline]
fn poll_once(poll: &mut Poll, events: &mut Events, timeout: Option<Duration>) -> io::Result<bool> {
    match poll.poll(events, timeout) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => events.clear(),
        result => result?,
    }
    Ok(!events.is_empty())
}
