//! Naps that let pipelined replies gather.
//!
//! PostgreSQL answers each Sync with a write of its own, and waking for each one costs a client
//! more than all else it does. Polling less often delays timestamps and refills, so a nap
//! is bounded twice: by a share of the median latency, and by backing off when
//! pipelines run dry.
//!
//! Where backends outnumber the server's CPUs, both bounds mislead. A backend that is refilled at
//! once keeps its CPU for a whole time slice while the others wait, which holds the median far
//! below the mean (0.2 ms against 7 ms, with 32 backends on one CPU). And a backend that runs dry
//! only hands the CPU to the next. So on that sign the loop tries naps sized by the mean for a
//! moment. If the backends then take turns, the median rises to the mean and bounds the naps again.

use crate::time::Nanos;

/// The longest nap, as a share of the recent median latency.
const LATENCY_SHARE: f64 = 0.05;
/// Naps shrink when more than this share of refills find nothing in flight.
const DRY_SHARE_MAX: f64 = 0.05;
/// A shorter sleep costs more than the wake-ups it saves.
const NAP_MIN: Nanos = Nanos::micros(20);
/// The nap is revised after this many latencies have been sampled.
const ROUND: usize = 128;
const TRIAL_ROUNDS: u32 = 3;
/// After a failed trial the next comes twice as late, so that naps beyond the bound soon
/// become too rare to show in a percentile.
const TRIAL_BACKOFF: u32 = 2;
/// No trial's nap is longer, however slow some transactions are.
const TRIAL_NAP_MAX: Nanos = Nanos::millis(1);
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
    samples: usize,
    depth: usize,
    /// Transactions since the last sample. One is taken per half pipeline.
    unsampled: usize,
    /// Both over about eight rounds.
    median_latency: Nanos,
    mean_latency: Nanos,
    /// The recent share of dry refills.
    dry_share: f64,
    /// The part of the latency bound in use, from 0 to 1.
    boldness: f64,
    regime: Regime,
    rounds_in_regime: u32,
    rounds_before_trial: u32,
    nap: Nanos,
    /// How much longer than asked a sleep has lately lasted.
    overshoot: Nanos,
}

impl Coalescer {
    const ROUNDS_BEFORE_FIRST_TRIAL: u32 = 4;

    pub fn new(depth: usize) -> Self {
        Self {
            latencies: [Nanos::ZERO; ROUND],
            samples: 0,
            depth,
            unsampled: 0,
            median_latency: Nanos::ZERO,
            mean_latency: Nanos::ZERO,
            dry_share: 0.0,
            boldness: 0.5,
            regime: Regime::Fed,
            rounds_in_regime: 0,
            rounds_before_trial: Self::ROUNDS_BEFORE_FIRST_TRIAL,
            nap: Nanos::ZERO,
            overshoot: Nanos::ZERO,
        }
    }

    /// A read has ended this many transactions, the last with this latency.
    pub fn handle_replies(&mut self, transactions: usize, latency: Nanos) {
        self.unsampled += transactions;
        while let Some(rest) = self.unsampled.checked_sub(self.depth.div_ceil(2)) {
            self.unsampled = rest;
            self.latencies[self.samples] = latency;
            self.samples = (self.samples + 1) % ROUND;
            if self.samples == 0 {
                self.revise();
            }
        }
    }

    /// A pipeline is refilled when it has fallen to this many transactions, if that is not half.
    /// A backend that is refilled in the middle of its turn would never end it.
    pub fn low_water(&self) -> Option<usize> {
        (self.regime != Regime::Fed).then_some(self.depth / 4)
    }

    pub fn handle_refill(&mut self, dry: bool) {
        self.dry_share += (f64::from(u8::from(dry)) - self.dry_share) / ROUND as f64;
    }

    fn revise(&mut self) {
        let median = *self.latencies.select_nth_unstable(ROUND / 2).1;
        let mean = self.latencies.iter().copied().sum::<Nanos>().scaled(1.0 / ROUND as f64);
        if self.mean_latency == Nanos::ZERO {
            (self.median_latency, self.mean_latency) = (median, mean);
        }
        self.median_latency = blend(self.median_latency, median);
        self.mean_latency = blend(self.mean_latency, mean);
        let step = if self.dry_share > DRY_SHARE_MAX { -0.1 } else { 0.05 };
        self.boldness = (self.boldness + step).clamp(0.0, 1.0);
        self.choose_regime(median);
        self.nap = match self.regime {
            Regime::Fed => median.min(self.median_latency).scaled(LATENCY_SHARE * self.boldness),
            Regime::Trial => self.mean_latency.scaled(LATENCY_SHARE).min(TRIAL_NAP_MAX),
            Regime::TakingTurns => self.median_latency.scaled(LATENCY_SHARE),
        };
        // Forget slowly, or one bad sleep would end all napping.
        self.overshoot = blend(self.overshoot, Nanos::ZERO);
    }

    fn choose_regime(&mut self, round_median: Nanos) {
        self.rounds_in_regime = self.rounds_in_regime.saturating_add(1);
        let rounds = self.rounds_in_regime;
        let lopsided = self.median_latency.scaled(3.0) < self.mean_latency;
        self.regime = match self.regime {
            Regime::Fed if lopsided && rounds >= self.rounds_before_trial => Regime::Trial,
            Regime::Trial if rounds >= TRIAL_ROUNDS => {
                // What was measured before the trial no longer holds.
                self.median_latency = round_median;
                Regime::TakingTurns
            }
            Regime::TakingTurns if lopsided => {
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

    /// How long to sleep before polling, when the last poll returned this long ago. Long work
    /// lets replies gather as well as a nap does.
    pub fn poll_nap(&self, since_poll: Nanos) -> Option<Nanos> {
        let nap = self.nap.min(self.nap.scaled(1.5) - since_poll);
        Some(nap - self.overshoot).filter(|&nap| nap >= NAP_MIN)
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

    fn refill(coalescer: &mut Coalescer, latency: Nanos, dry: bool) {
        coalescer.handle_replies(8, latency);
        coalescer.handle_refill(dry);
    }

    fn after_refills(latency: Nanos, dry: bool) -> Coalescer {
        let mut coalescer = Coalescer::new(16);
        (0..10_000).for_each(|_| refill(&mut coalescer, latency, dry));
        coalescer
    }

    #[test]
    fn a_nap_lasts_a_twentieth_of_the_latency_at_most() {
        let coalescer = after_refills(Nanos::millis(10), false);
        assert_eq!(coalescer.poll_nap(Nanos::micros(100)), Some(Nanos::micros(500)));
        assert_eq!(coalescer.poll_nap(Nanos::micros(750)), None);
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
        const REFILLS: u32 = 500_000;
        let (mut coalescer, mut napping) = (Coalescer::new(16), 0);
        for turn in 0..REFILLS {
            let nap = coalescer.poll_nap(Nanos::ZERO);
            napping += u32::from(nap.is_some());
            match (nap >= Some(evening_nap), turn % 20) {
                (true, _) => refill(&mut coalescer, Nanos::millis(7), true),
                (false, 0) => refill(&mut coalescer, Nanos::millis(140), false),
                (false, _) => refill(&mut coalescer, Nanos::micros(200), false),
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
        assert!(napping_share(Nanos::NEVER) < 0.01);
    }
}
