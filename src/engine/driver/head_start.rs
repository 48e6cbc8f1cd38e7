//! How early a sleeping loop sets its timer, so that it keeps a schedule.
//!
//! A timer wakes a loop some tens of microseconds late, which under `-R` would count as lag and as
//! latency. So the loop asks to be woken earlier by about that much, and polls for the rest.

use crate::time::Nanos;

/// The head start grows by `STEP_UP` after a wake-up that was later than that, and otherwise
/// shrinks by `STEP_DOWN`. It settles where one in ten is later, and a long stall moves it no more
/// than a short one.
const STEP_UP: Nanos = Nanos(900);
const STEP_DOWN: Nanos = Nanos(100);
const HEAD_START_MAX: Nanos = Nanos::micros(200);
/// The server may need the CPU, so polling gets one part in this many of the time, at most.
const PARTS: u64 = 10;
/// Time for polling that goes unused is kept for this long, for arrivals that come close together.
const SAVED_MAX: Nanos = Nanos::millis(10);

#[derive(Debug, Default)]
pub(super) struct HeadStart {
    length: Nanos,
    /// The polling so far is its share of the time up to this moment.
    paid_until: Nanos,
}

impl HeadStart {
    /// When to stop sleeping and begin to poll.
    pub fn wake_time(&self, deadline: Nanos, now: Nanos) -> Nanos {
        let may_poll = self.paid_until <= now && deadline != Nanos::NEVER;
        if may_poll { deadline - self.length } else { deadline }
    }

    /// A sleep that was to end at `asked` ended at `woke`, perhaps early for a reply.
    pub fn handle_wake(&mut self, asked: Nanos, woke: Nanos) {
        if woke > asked + self.length {
            self.length = HEAD_START_MAX.min(self.length + STEP_UP);
        } else if woke >= asked {
            self.length = self.length - STEP_DOWN;
        }
    }

    pub fn handle_polling(&mut self, from: Nanos, to: Nanos) {
        // Anything beyond the head start was a stall, and took no CPU time.
        let polled = (to - from).min(self.length);
        self.paid_until = self.paid_until.max(from - SAVED_MAX) + Nanos(PARTS * polled.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean lag, and the share of the time spent polling, over the last half of 20,000 arrivals.
    fn keep_schedule(gap: Nanos, mut oversleep: impl FnMut() -> Nanos) -> (Nanos, f64) {
        let (mut head_start, mut now) = (HeadStart::default(), Nanos::ZERO);
        let (mut lag, mut polling) = (Nanos::ZERO, Nanos::ZERO);
        for arrival in 1..=20_000 {
            let due = Nanos(gap.0 * arrival);
            let wake_time = head_start.wake_time(due, now);
            if wake_time > now {
                now = wake_time + oversleep();
                head_start.handle_wake(wake_time, now);
            }
            head_start.handle_polling(now, due);
            if arrival > 10_000 {
                (lag, polling) = (lag + (now - due), polling + (due - now));
            }
            now = now.max(due);
        }
        (Nanos(lag.0 / 10_000), polling.share_of(Nanos(gap.0 * 10_000)))
    }

    #[test]
    fn a_late_timer_is_made_up_for() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (lag, polling) = keep_schedule(Nanos::micros(200), || Nanos(rng.u64(30_000..50_000)));
        assert!(lag < Nanos::micros(1) && polling < 0.05, "{lag:?} {polling}");
    }

    #[test]
    fn a_high_rate_does_not_turn_sleeping_into_spinning() {
        let (_, polling) = keep_schedule(Nanos::micros(20), || Nanos::micros(40));
        assert!(polling < 0.101, "{polling}");
    }

    #[test]
    fn rare_stalls_do_not_lengthen_the_head_start() {
        let mut sleeps = 0;
        let (_, polling) = keep_schedule(Nanos::millis(10), || {
            sleeps += 1;
            if sleeps % 50 == 0 { Nanos::millis(5) } else { Nanos::micros(10) }
        });
        assert!(polling < 1e-4, "{polling}");
    }
}
