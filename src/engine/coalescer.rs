//! Naps that let pipelined replies gather.
//!
//! PostgreSQL answers each Sync with a write of its own, and waking for each one costs a client
//! more than all else it does. Polling less often delays timestamps and refills, so the period
//! between polls is bounded twice: by a share of the median latency, and by backing off when
//! pipelines run dry.
//!
//! Where backends outnumber the server's CPUs, both bounds mislead. A backend that is refilled at
//! once keeps its CPU for a whole time slice while the others wait, which holds the median far
//! below the mean (0.2 ms against 7 ms, with 32 backends on one CPU). And a backend that runs dry
//! only hands the CPU to the next. So on that sign the loop tries naps sized by the mean for a
//! moment. If the backends then take turns, the median rises to the mean and bounds the naps again.

use crate::time::Nanos;

/// The longest period, as a share of the recent median latency.
const LATENCY_SHARE: f64 = 0.05;
/// Naps shrink when more than this share of refills find nothing in flight.
const DRY_SHARE_MAX: f64 = 0.05;
/// A shorter sleep costs more than the wake-ups it saves.
const NAP_MIN: Nanos = Nanos::micros(20);
/// The period is revised after this many refills, and the median is taken over as many.
const ROUND: usize = 32;
const TRIAL_ROUNDS: u32 = 3;
/// After a failed trial the next comes four times later, so that naps beyond the bound soon
/// become too rare to show in a percentile.
const TRIAL_BACKOFF: u32 = 4;
/// No trial's nap is longer, however slow some transactions are.
const TRIAL_PERIOD_MAX: Nanos = Nanos::millis(1);
/// A trial has succeeded when turns have been taken for this many rounds.
const PROVEN_ROUNDS: u32 = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Regime {
    /// Both bounds hold.
    Fed,
    Trial,
    /// Backends queue for a CPU and take turns on it. Only the latency bounds the naps.
    TakingTurns,
}

#[derive(Debug)]
pub struct Coalescer {
    latencies: [Nanos; ROUND],
    refills: usize,
    /// Over about eight rounds.
    mean_latency: Nanos,
    /// The recent share of dry refills.
    dry_share: f64,
    /// The part of the latency bound in use, from 0 to 1.
    boldness: f64,
    regime: Regime,
    rounds_in_regime: u32,
    rounds_before_trial: u32,
    period: Nanos,
    /// How much longer than asked a sleep has lately lasted.
    overshoot: Nanos,
}

impl Coalescer {
    const ROUNDS_BEFORE_FIRST_TRIAL: u32 = 4;

    pub fn new() -> Self {
        Self {
            latencies: [Nanos::ZERO; ROUND],
            refills: 0,
            mean_latency: Nanos::ZERO,
            dry_share: 0.0,
            boldness: 0.5,
            regime: Regime::Fed,
            rounds_in_regime: 0,
            rounds_before_trial: Self::ROUNDS_BEFORE_FIRST_TRIAL,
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
            self.revise();
        }
    }

    fn revise(&mut self) {
        let median = *self.latencies.select_nth_unstable(ROUND / 2).1;
        let mean = self.latencies.iter().copied().sum::<Nanos>().scaled(1.0 / ROUND as f64);
        self.mean_latency = blend(self.mean_latency, mean);
        let step = if self.dry_share > DRY_SHARE_MAX { -0.04 } else { 0.02 };
        self.boldness = (self.boldness + step).clamp(0.0, 1.0);
        self.choose_regime(median, mean);
        self.period = match self.regime {
            Regime::Fed => median.scaled(LATENCY_SHARE * self.boldness),
            Regime::Trial => self.mean_latency.scaled(LATENCY_SHARE).min(TRIAL_PERIOD_MAX),
            Regime::TakingTurns => median.min(self.mean_latency).scaled(LATENCY_SHARE),
        };
        // Forget slowly, or one bad sleep would end all napping.
        self.overshoot = self.overshoot.scaled(0.95);
    }

    fn choose_regime(&mut self, median: Nanos, round_mean: Nanos) {
        self.rounds_in_regime = self.rounds_in_regime.saturating_add(1);
        let (rounds, lopsided) = (self.rounds_in_regime, |mean| median.scaled(3.0) < mean);
        self.regime = match self.regime {
            Regime::Fed if rounds >= self.rounds_before_trial && lopsided(self.mean_latency) => {
                Regime::Trial
            }
            Regime::Trial if rounds >= TRIAL_ROUNDS => Regime::TakingTurns,
            Regime::TakingTurns if lopsided(round_mean) => {
                self.rounds_before_trial = match rounds >= PROVEN_ROUNDS {
                    true => Self::ROUNDS_BEFORE_FIRST_TRIAL,
                    false => self.rounds_before_trial.saturating_mul(TRIAL_BACKOFF),
                };
                Regime::Fed
            }
            _ => return,
        };
        self.rounds_in_regime = 0;
    }

    /// How long to sleep before polling, when the last poll returned this long ago.
    pub fn poll_nap(&self, since_poll: Nanos) -> Option<Nanos> {
        Some(self.period - since_poll - self.overshoot).filter(|&nap| nap >= NAP_MIN)
    }

    pub fn handle_nap(&mut self, asked: Nanos, slept: Nanos) {
        self.overshoot = blend(self.overshoot, slept - asked);
    }
}

/// A moving average that gives the latest value an eighth of the weight.
fn blend(average: Nanos, latest: Nanos) -> Nanos {
    average.scaled(0.875) + latest.scaled(0.125)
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

    /// The share of refills made while napping, when one in twenty is slow unless a nap of
    /// `evening_nap` makes them all alike.
    fn napping_share(evening_nap: Nanos) -> f64 {
        const REFILLS: u32 = 200_000;
        let (mut coalescer, mut napping) = (Coalescer::new(), 0);
        for refill in 0..REFILLS {
            let nap = coalescer.poll_nap(Nanos::ZERO);
            napping += u32::from(nap.is_some());
            match (nap >= Some(evening_nap), refill % 20) {
                (true, _) => coalescer.handle_refill(Nanos::millis(7), true),
                (false, 0) => coalescer.handle_refill(Nanos::millis(140), false),
                (false, _) => coalescer.handle_refill(Nanos::micros(200), false),
            }
        }
        f64::from(napping) / f64::from(REFILLS)
    }

    #[test]
    fn backends_that_queue_for_a_cpu_come_to_take_turns() {
        assert!(napping_share(Nanos::micros(250)) > 0.99);
    }

    #[test]
    fn a_workload_that_is_lopsided_by_nature_is_soon_left_alone() {
        assert!(napping_share(Nanos::NEVER) < 0.005);
    }
}
