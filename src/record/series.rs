use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Activity, Counts, Summary};
use crate::time::Nanos;

/// The parts of a run, in order.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Warmup,
    /// The window.
    Measure,
    /// After the window, while the last replies come in.
    Drain,
}

/// One step of the time series. Transactions belong to the step in which they ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub phase: Phase,
    /// Since the load began, warm-up included.
    pub start_ns: Nanos,
    pub length_ns: Nanos,
    pub transactions: Counts,
    pub latency_ns: Summary,
    /// With `--rate`.
    pub mean_lag_ns: Option<f64>,
    /// For how much of the step some client had lost its connection, under `--reconnect`.
    pub outage_ns: Nanos,
    /// The page faults of a local server's backends.
    #[serde(default)]
    pub backend_faults_per_s: Option<f64>,
    /// Each loop; or, where there are more than four, the four that fared worst in this step.
    pub loops: Vec<Activity>,
    /// Which loops those are, unless they are all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loop_indexes: Vec<usize>,
}

impl Interval {
    /// Each with its index among the run's loops.
    pub fn kept_loops(&self) -> impl Iterator<Item = (usize, &Activity)> {
        let index = |place| self.loop_indexes.get(place).copied().unwrap_or(place);
        self.loops.iter().enumerate().map(move |(place, activity)| (index(place), activity))
    }

    /// The verdict judges each step by its worst loop, in each of these ways.
    pub fn keep_worst_loops(&mut self) {
        const BURDENS: [fn(&Activity) -> f64; 4] = [
            Activity::busy,
            |it| it.work_ns().share_of(it.wall_ns),
            |it| (it.run_queue_ns.unwrap_or_default() + it.tick_delay_ns).share_of(it.wall_ns),
            |it| it.turnaround_ns.share_of(it.wall_ns),
        ];
        if self.loops.len() <= BURDENS.len() {
            return;
        }
        let mut rest: Vec<_> = self.kept_loops().collect();
        let mut worst = BURDENS.map(|burden| {
            let by_burden =
                |&a: &usize, &b: &usize| burden(rest[a].1).total_cmp(&burden(rest[b].1));
            let (index, activity) =
                rest.swap_remove((0..rest.len()).max_by(by_burden).unwrap_or(0));
            (index, *activity)
        });
        worst.sort_by_key(|&(index, _)| index);
        (self.loop_indexes, self.loops) = worst.into_iter().unzip();
    }

    pub fn end_ns(&self) -> Nanos {
        self.start_ns + self.length_ns
    }

    pub fn tps(&self) -> f64 {
        super::per_second(self.transactions.succeeded, self.length_ns)
    }
}

/// A span in which at least one client had lost its connection, under `--reconnect`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Outage {
    /// Since the load began, warm-up included.
    pub start_ns: Nanos,
    pub length_ns: Nanos,
}

impl Outage {
    pub fn end_ns(&self) -> Nanos {
        self.start_ns + self.length_ns
    }

    /// Sorts the outages and joins those that overlap.
    pub fn union(mut outages: Vec<Self>) -> Vec<Self> {
        outages.sort();
        outages.dedup_by(|later, earlier| {
            let overlaps = later.start_ns <= earlier.end_ns();
            if overlaps {
                earlier.length_ns = earlier.end_ns().max(later.end_ns()) - earlier.start_ns;
            }
            overlaps
        });
        outages
    }

    /// Notes in each step how much of it these outages cover.
    pub fn mark(outages: &[Self], series: &mut [Interval]) {
        for interval in series {
            interval.outage_ns = outages.iter().map(|outage| outage.overlap(interval)).sum();
        }
    }

    fn overlap(&self, interval: &Interval) -> Nanos {
        self.end_ns().min(interval.end_ns()) - self.start_ns.max(interval.start_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_outages_become_one() {
        let outage = |start, length| Outage { start_ns: Nanos(start), length_ns: Nanos(length) };
        let joined = Outage::union(vec![outage(20, 1), outage(3, 2), outage(0, 10), outage(9, 3)]);
        assert_eq!(joined, [outage(0, 12), outage(20, 1)]);
    }
}
