//! What a run of the engine is given, and what it gives back.

use super::Behaviour;
use crate::plan::{Length, Load, Stages, Warmup};
use crate::record::{Activity, Breakdown, Counts, Distribution, Edges, Ending, Interval, Outage};
use crate::record::{Phase, RowCounts, Unserved, Warning};
use crate::time::Nanos;

/// When to measure.
#[derive(Debug, Clone, PartialEq)]
pub struct Window {
    pub warmup: Warmup,
    pub length: Length,
    /// The step of the time series. While the controlling thread is kept from running, a step
    /// spans several ticks.
    pub tick: Nanos,
    /// Whether the engine ends after this run, so that clients may disconnect as they finish.
    pub last: bool,
    /// In place of the load's own rate. Only an engine that was started with some rate measures
    /// latency from the schedule.
    pub pacing: Option<Pacing>,
    pub behaviour: Behaviour,
}

/// When transactions begin.
#[derive(Debug, Clone, PartialEq)]
pub enum Pacing {
    /// As replies make room.
    Closed,
    /// At random, this many a second.
    Rate(f64),
    Stages(Stages),
}

impl Pacing {
    pub(super) fn of(load: &Load) -> Self {
        match load.rate {
            None => Self::Closed,
            Some(rate) if load.stages.is_empty() => Self::Rate(rate),
            Some(_) => Self::Stages(load.stages.clone()),
        }
    }
}

impl Window {
    pub fn new(warmup: Warmup, length: Length) -> Self {
        Self {
            warmup,
            length,
            tick: Nanos::secs(1),
            last: false,
            pacing: None,
            behaviour: Behaviour::default(),
        }
    }
}

/// Follows a run from the thread that controls it. Time spent here never delays a loop.
pub trait Watcher {
    /// The phase has just begun. Every run has all three, though they may be empty.
    fn on_phase(&mut self, _phase: Phase, _since_epoch: Nanos) {}

    /// An interval is complete. A watcher may add to it for those after it, and for the record.
    fn on_interval(&mut self, _interval: &mut Interval, _latency: &Distribution) {}

    /// A client that had lost its connection has another backend. Clients count from 0 in each
    /// engine.
    fn on_reconnect(&mut self, _client: usize, _backend_pid: i32) {}

    /// Asked after each interval of an automatic warm-up; the first yes ends that. The last
    /// watcher that has an opinion decides.
    fn is_warm(&self) -> Option<bool> {
        None
    }

    /// Asked after each interval; the first yes closes the window. What is in flight drains.
    fn has_seen_enough(&self) -> bool {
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
    /// For a closed loop whose window closed on work in flight.
    pub edges: Option<Edges>,
    pub latency: Distribution,
    pub rows: RowCounts,
    pub breakdown: Breakdown,
    /// Inside the window.
    pub loops: Vec<Activity>,
    /// The CPU time of threads that served the loops, inside the window.
    pub other_cpu: Nanos,
    pub series: Vec<Interval>,
    pub outages: Vec<Outage>,
    pub unserved: Unserved,
    pub ending: Ending,
    /// About faults, which the caller has been told of already.
    pub warnings: Vec<Warning>,
}

impl Measurement {
    /// The work done inside the window, per second.
    pub fn tps(&self) -> f64 {
        self.edges.unwrap_or_default().tps(self.transactions.in_window(), self.window)
    }

    /// Everything that ended, whether in the warm-up, the window or the drain.
    pub fn all_counts(&self) -> Counts {
        let mut counts = self.warmup;
        counts.merge(&self.transactions);
        Counts { drained: 0, ..counts }
    }

    /// Adds a later window of the same load, as if no time had passed between the two.
    pub fn append(&mut self, later: Self) {
        let offset = self.window;
        self.window += later.window;
        self.until_drained += later.until_drained;
        self.transactions.merge(&later.transactions);
        self.edges = Edges::sum(self.edges, later.edges);
        self.warmup.merge(&later.warmup);
        self.latency.merge(&later.latency);
        self.rows.merge(&later.rows);
        self.unserved.append(&later.unserved);
        self.ending.in_outage = later.ending.in_outage;
        self.breakdown.merge(&later.breakdown);
        for (total, part) in self.loops.iter_mut().zip(&later.loops) {
            total.merge(part);
        }
        self.other_cpu += later.other_cpu;
        let step = |step: Interval| Interval { start_ns: offset + step.start_ns, ..step };
        self.series.extend(later.series.into_iter().map(step));
        let outage = |outage: Outage| Outage { start_ns: offset + outage.start_ns, ..outage };
        self.outages.extend(later.outages.into_iter().map(outage));
        for warning in later.warnings {
            if self.warnings.iter().all(|known| known.code != warning.code) {
                self.warnings.push(warning);
            }
        }
    }

    /// The client's CPU time per transaction, with `part` of each loop's.
    pub fn ns_per_transaction(&self, part: fn(&Activity) -> Nanos) -> Option<f64> {
        let cpu = self.other_cpu + self.loops.iter().map(part).sum();
        let transactions: u64 = self.loops.iter().map(|activity| activity.transactions).sum();
        (transactions > 0).then(|| cpu.0 as f64 / transactions as f64)
    }
}

/// Whether these watchers end an automatic warm-up.
pub fn is_warm(watchers: &[&mut dyn Watcher]) -> bool {
    watchers.iter().rev().find_map(|watcher| watcher.is_warm()).unwrap_or(false)
}
