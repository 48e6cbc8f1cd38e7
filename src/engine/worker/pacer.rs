//! The open loop's schedule: Poisson arrivals that wait for nobody.

use crate::engine::client::Schedule;
use crate::script::Rng;
use crate::time::Nanos;

/// A longer backlog is counted by its expected value. Going through it would take the loop's time
/// from the transactions that can still be sent.
const COUNTED_MAX: f64 = 1000.0;

/// One loop's arrivals. Only the next is held, so a backlog takes no memory.
#[derive(Debug)]
pub struct Pacer {
    rng: Rng,
    mean_gap_ns: f64,
    due: Nanos,
    /// What rounding `due` down left over, so that gaps below a nanosecond still add up.
    remainder_ns: f64,
    last_taken: Nanos,
    /// The share of the last arrival's lag in which every connection was busy.
    last_busy_share: f64,
}

impl Pacer {
    pub fn new(per_second: f64, rng: Rng) -> Self {
        Self {
            rng,
            mean_gap_ns: 1e9 / per_second,
            due: Nanos::NEVER,
            remainder_ns: 0.0,
            last_taken: Nanos::ZERO,
            last_busy_share: 0.0,
        }
    }

    pub fn start(&mut self, at: Nanos) {
        (self.due, self.last_taken) = (at, at);
        self.draw();
    }

    /// When the next transaction should start.
    pub fn due(&self) -> Nanos {
        self.due
    }

    fn draw(&mut self) {
        let gap = self.remainder_ns - (1.0 - self.rng.unit()).ln() * self.mean_gap_ns;
        self.remainder_ns = if gap.is_finite() { gap.fract() } else { 0.0 };
        self.due += Nanos(gap as u64);
    }

    /// Takes the next arrival for a connection that has had room since `free_since`.
    pub fn take(&mut self, free_since: Nanos, now: Nanos) -> Schedule {
        // While it queued behind the previous arrival, it was held up by whatever held that up.
        let queued = self.last_taken - self.due;
        let first_in_line = self.due.max(self.last_taken);
        let lag_busy = queued.scaled(self.last_busy_share) + (free_since - first_in_line);
        let schedule = Schedule { due: self.due, lag_busy };
        self.last_busy_share = lag_busy.share_of(now - self.due);
        self.last_taken = now;
        self.draw();
        schedule
    }

    /// Whether too many arrivals are due before `moment` to go through them one by one.
    pub fn is_swamped(&self, moment: Nanos) -> bool {
        (moment - self.due).0 as f64 / self.mean_gap_ns > COUNTED_MAX
    }

    /// Passes over the arrivals due before `moment`, and counts them.
    pub fn discard_until(&mut self, moment: Nanos) -> u64 {
        if self.is_swamped(moment) {
            let expected = (moment - self.due).0 as f64 / self.mean_gap_ns;
            self.due = moment;
            return expected as u64;
        }
        let mut count = 0;
        while self.due < moment {
            self.draw();
            count += 1;
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started(per_second: f64) -> Pacer {
        let mut pacer = Pacer::new(per_second, Rng::seeded(1));
        pacer.start(Nanos::ZERO);
        pacer
    }

    #[test]
    fn arrivals_keep_the_rate_at_any_scale() {
        for (rate, span) in
            [(10.0, Nanos::secs(5000)), (5e9, Nanos::micros(10)), (1e12, Nanos::secs(1))]
        {
            let mut pacer = started(rate);
            let steps = (1..=100).map(|step| pacer.discard_until(Nanos(span.0 / 100 * step)));
            let ratio = steps.sum::<u64>() as f64 / (rate * span.as_secs_f64());
            assert!((0.98..1.02).contains(&ratio), "{rate}: {ratio}");
        }
    }

    /// The busy share of the lag of a backlog that is cleared, one arrival a microsecond, after
    /// a second without any start.
    fn busy_share_after_stall(first_free_since: Nanos) -> f64 {
        let mut pacer = started(1000.0);
        let (mut now, mut free_since) = (Nanos::secs(1), first_free_since);
        let (mut lag, mut lag_busy) = (Nanos::ZERO, Nanos::ZERO);
        while pacer.due() < now {
            let schedule = pacer.take(free_since, now);
            lag += now - schedule.due;
            lag_busy += schedule.lag_busy;
            now += Nanos::micros(1);
            free_since = now;
        }
        lag_busy.share_of(lag)
    }

    #[test]
    fn a_backlog_is_charged_to_what_caused_it() {
        assert!(busy_share_after_stall(Nanos::secs(1)) > 0.99, "the server stalled");
        assert!(busy_share_after_stall(Nanos::ZERO) < 0.01, "the loop stalled");
    }
}
