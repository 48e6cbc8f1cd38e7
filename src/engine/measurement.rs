//! What a run of the engine is given, and what it gives back.

use crate::plan::{Length, Warmup};
use crate::record::{Activity, Breakdown, Counts, Distribution, Ending, Interval, Outage};
use crate::record::{Phase, RowCounts, Warning};
use crate::time::Nanos;

/// When to measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub warmup: Warmup,
    pub length: Length,
    /// The step of the time series. It should be above [`crate::interrupt::CHECK_PERIOD`], or
    /// some steps will span several ticks.
    pub tick: Nanos,
    /// Whether the engine ends after this run, so that clients may disconnect as they finish.
    pub last: bool,
    pub handicap: Handicap,
}

/// CPU time that the loops waste between replies and the next requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Handicap {
    /// After the reply that ends a transaction.
    pub per_transaction: Nanos,
    /// Before each write, so also while a transaction holds locks.
    pub per_write: Nanos,
}

impl Window {
    pub fn new(warmup: Warmup, length: Length) -> Self {
        Self { warmup, length, tick: Nanos::secs(1), last: false, handicap: Handicap::default() }
    }
}

/// Follows a run from the thread that controls it. Time spent here never delays a loop.
pub trait Watcher {
    /// The phase has just begun. Every run has all three, though they may be empty.
    fn on_phase(&mut self, _phase: Phase, _since_epoch: Nanos) {}

    /// An interval is complete. A watcher may add to it for those after it, and for the record.
    fn on_interval(&mut self, _interval: &mut Interval, _latency: &Distribution) {}

    /// Asked after each interval of an automatic warm-up; the first yes ends that.
    fn is_warm(&self) -> bool {
        false
    }
}

/// The figures of one run, merged over the loops.
#[derive(Debug, Clone, Default)]
pub struct Measurement {
    pub window_opened_since_epoch: Nanos,
    /// How long the window was open. It closes early if every client has finished.
    pub window: Nanos,
    /// From the window's opening to the end of the drain.
    pub until_drained: Nanos,
    /// What ended after the warm-up.
    pub transactions: Counts,
    pub warmup: Counts,
    pub latency: Distribution,
    pub rows: RowCounts,
    pub breakdown: Breakdown,
    /// Inside the window.
    pub loops: Vec<Activity>,
    /// The CPU time of threads that served the loops, inside the window.
    pub other_cpu: Nanos,
    pub series: Vec<Interval>,
    pub outages: Vec<Outage>,
    pub ending: Ending,
    /// About faults, which the caller has been told of already.
    pub warnings: Vec<Warning>,
}

impl Measurement {
    /// The successes inside the window, per second.
    pub fn tps(&self) -> f64 {
        crate::record::per_second(self.transactions.in_window(), self.window)
    }

    pub fn cpu_ns_per_transaction(&self) -> Option<f64> {
        let cpu = self.other_cpu + self.loops.iter().map(|activity| activity.cpu_ns).sum();
        let transactions: u64 = self.loops.iter().map(|activity| activity.transactions).sum();
        (transactions > 0).then(|| cpu.0 as f64 / transactions as f64)
    }
}
