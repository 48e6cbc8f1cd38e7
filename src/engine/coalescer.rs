//! Naps that let pipelined replies gather.
//!
//! PostgreSQL answers each Sync with a write of its own, and waking for each one costs a client
//! more than all else it does. Polling less often delays timestamps and refills, so the period
//! between polls is bounded twice: by a share of the median latency, and by backing off when
//! pipelines run dry.

use crate::time::Nanos;

/// The longest period, as a share of the recent median latency.
const LATENCY_SHARE: f64 = 0.05;
/// Naps shrink when more than this share of refills find nothing in flight.
const DRY_SHARE_MAX: f64 = 0.05;
/// A shorter sleep costs more than the wake-ups it saves.
const NAP_MIN: Nanos = Nanos::micros(20);
/// The bounds are revised after this many refills, and the median is taken over as many.
const ROUND: usize = 32;

#[derive(Debug)]
pub struct Coalescer {
    latencies: [Nanos; ROUND],
    refills: usize,
    /// The recent share of dry refills.
    dry_share: f64,
    /// The part of the latency bound in use, from 0 to 1.
    boldness: f64,
    period: Nanos,
    /// How much longer than asked a sleep has lately lasted.
    overshoot: Nanos,
}

impl Coalescer {
    pub fn new() -> Self {
        Self {
            latencies: [Nanos::ZERO; ROUND],
            refills: 0,
            dry_share: 0.0,
            boldness: 0.5,
            period: Nanos::ZERO,
            overshoot: Nanos::ZERO,
        }
    }

    /// `latency` is that of the connection's last transaction.
    pub fn handle_refill(&mut self, latency: Nanos, dry: bool) {
        self.dry_share += (f64::from(u8::from(dry)) - self.dry_share) / (2 * ROUND) as f64;
        self.latencies[self.refills] = latency;
        self.refills = (self.refills + 1) % ROUND;
        if self.refills == 0 {
            let step = if self.dry_share > DRY_SHARE_MAX { -0.04 } else { 0.02 };
            self.boldness = (self.boldness + step).clamp(0.0, 1.0);
            let median = *self.latencies.select_nth_unstable(ROUND / 2).1;
            self.period = median.scaled(LATENCY_SHARE * self.boldness);
            // Forget slowly, or one bad sleep would end all napping.
            self.overshoot = self.overshoot.scaled(0.95);
        }
    }

    /// How long to sleep before polling, when the last poll returned this long ago.
    pub fn poll_nap(&self, since_poll: Nanos) -> Option<Nanos> {
        Some(self.period - since_poll - self.overshoot).filter(|&nap| nap >= NAP_MIN)
    }

    pub fn handle_nap(&mut self, asked: Nanos, slept: Nanos) {
        self.overshoot = self.overshoot.scaled(0.875) + (slept - asked).scaled(0.125);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_refills(latency: Nanos, dry: bool) -> Coalescer {
        let mut coalescer = Coalescer::new();
        (0..10_000).for_each(|_| coalescer.handle_refill(latency, dry));
        coalescer
    }

    #[test]
    fn work_and_nap_last_a_twentieth_of_the_latency_at_most() {
        let coalescer = after_refills(Nanos::millis(10), false);
        assert_eq!(coalescer.poll_nap(Nanos::micros(100)), Some(Nanos::micros(400)));
        assert_eq!(coalescer.poll_nap(Nanos::micros(500)), None);
    }

    #[test]
    fn dry_pipelines_end_the_naps() {
        assert_eq!(after_refills(Nanos::millis(10), true).poll_nap(Nanos::ZERO), None);
    }

    #[test]
    fn a_coarse_timer_ends_the_naps() {
        let mut coalescer = after_refills(Nanos::millis(10), false);
        (0..20).for_each(|_| coalescer.handle_nap(Nanos::micros(500), Nanos::millis(4)));
        assert_eq!(coalescer.poll_nap(Nanos::ZERO), None);
    }
}
