//! Adds up what the loops send during one run. It knows no thread and no clock.

use super::collector::{Collector, Joined};
use super::series::TimeSeries;
use super::{edges, unserved};
use crate::engine::Measurement;
use crate::engine::meter::handoff::Snapshot;
use crate::engine::meter::{BreakdownMeter, ClientTally};
use crate::engine::orders::{CutOff, Finished};
use crate::engine::program::Program;
use crate::engine::timeline::Timeline;
use crate::record::{Distribution, Interval, Outage, Phase, Unserved, Warning, WarningCode};
use crate::time::Nanos;

/// Beside the clients that work, one that ends less than this share of their mean is starved.
const STARVED_SHARE: f64 = 0.02;
/// With a lower mean, chance alone can leave a client with nothing.
const STARVATION_MEAN_MIN: f64 = 100.0;
/// In less time, a busy server may not have got round to every pipelined backend.
const STARVATION_TIME_MIN: Nanos = Nanos::millis(900);

pub struct Totals<'p> {
    program: &'p Program,
    origin: Nanos,
    collector: Collector,
    /// Indexed by phase.
    phases: [Joined; 3],
    series: TimeSeries,
    clients: Vec<ClientTally>,
    running: usize,
    last_finish: Nanos,
    unserved: usize,
    cut_off: CutOff,
    asleep: usize,
    /// For each of the program's dealers.
    rows_held: Vec<u64>,
    measurement: Measurement,
}

impl<'p> Totals<'p> {
    /// Everything large is allocated here, since a failure after the window would lose the run.
    pub fn new(program: &'p Program, timeline: &Timeline, loops: usize) -> Self {
        Self {
            program,
            origin: timeline.start,
            collector: Collector::new(loops),
            phases: std::array::from_fn(|_| Joined::new(loops)),
            series: TimeSeries::new(timeline),
            clients: Vec::with_capacity(program.load.clients.get() as usize),
            running: loops,
            last_finish: timeline.start,
            unserved: 0,
            cut_off: CutOff::default(),
            asleep: 0,
            rows_held: vec![0; program.dealers.len()],
            measurement: Measurement {
                breakdown: BreakdownMeter::empty_total(program),
                ..Measurement::default()
            },
        }
    }

    /// When the last loop finished, once all have.
    pub fn finished_at(&self) -> Option<Nanos> {
        (self.running == 0).then_some(self.last_finish)
    }

    pub fn handle_snapshot(&mut self, index: usize, snapshot: &Snapshot) {
        self.collector.handle_snapshot(index, snapshot);
    }

    /// After the loop's last snapshot. Gives its meter back, empty.
    pub fn handle_finished(&mut self, index: usize, mut finished: Finished) -> BreakdownMeter {
        self.collector.handle_finished(index);
        self.running -= 1;
        self.last_finish = self.last_finish.max(finished.at);
        self.clients.extend(finished.clients);
        self.unserved += finished.unserved;
        if let Some(cut_off) = finished.cut_off {
            self.cut_off = CutOff { clients: self.cut_off.clients + cut_off.clients, ..cut_off };
            self.measurement.ending.in_outage = true;
        }
        self.asleep += finished.asleep;
        for (total, held) in self.rows_held.iter_mut().zip(finished.rows_held) {
            *total += held;
        }
        let measurement = &mut self.measurement;
        finished.breakdown.move_to(&mut measurement.breakdown);
        measurement.outages.extend(finished.outages);
        measurement.ending.drain_timed_out |= finished.timed_out;
        measurement.warmup.unsent += finished.warmup_unsent;
        finished.breakdown
    }

    /// Shows each interval that is complete to `watch`, which may add to it.
    pub fn drain_intervals(&mut self, mut watch: impl FnMut(&mut Interval, &Distribution)) {
        while let Some(joined) = self.collector.poll_interval() {
            let mut interval = joined.to_interval(self.origin);
            watch(&mut interval, &joined.latency);
            self.phases[joined.phase as usize].merge(&joined);
            self.series.push(joined, interval);
        }
    }

    /// About the clients that made no load, or far less than the others.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let clients = self.clients.len();
        let (starved, mean) = self.starved();
        let unserved = format!(
            "the run ended with {} of {clients} clients still waiting for their first answer, so \
             they made no load; a pooler, a lock or a frozen server held them up",
            self.unserved
        );
        let cut_off = format!(
            "the run ended during an outage, with {} of {clients} clients not connected; see the \
             server's log; the latest error was: {}",
            self.cut_off.clients, self.cut_off.latest_cause
        );
        let asleep = format!(
            "{} of {clients} clients were still in a \\sleep when the run ended, and their \
             transactions count as unanswered; a longer --drain-timeout waits for them",
            self.asleep
        );
        let starvation = format!(
            "{starved} of {clients} clients finished almost nothing while the others finished \
             {mean:.0} transactions each, so the load came from fewer clients than asked; a \
             pooler in transaction mode does that to a pipeline, as can a lock"
        );
        [
            (self.unserved, WarningCode::ClientsUnserved, unserved),
            (self.cut_off.clients, WarningCode::EndedInOutage, cut_off),
            (self.asleep, WarningCode::EndedAsleep, asleep),
            (starved.saturating_sub(self.unserved), WarningCode::ClientsStarved, starvation),
        ]
        .into_iter()
        .filter_map(|(count, code, text)| (count > 0).then(|| Warning::new(code, text)))
    }

    /// `joining` is the number of clients that began the run without a first answer.
    pub fn unserved(&self, joining: usize, timeline: &Timeline) -> Unserved {
        let silent = self.clients.iter().filter(|tally| !tally.has_any()).count();
        let waiting = match self.starved() {
            // This also finds clients whose first request was a transaction, as under --compat.
            (1.., _) => silent,
            // Under -C, any client may be setting up a new connection when the window closes.
            _ if self.program.load.connect_per_transaction => 0,
            _ => silent.min(self.unserved),
        };
        let window = timeline.window_start..timeline.window_end.min(self.last_finish);
        unserved::waits(&self.clients, waiting.max(joining), window)
    }

    /// The number of starved clients, and the others' mean.
    fn starved(&self) -> (usize, f64) {
        let ended = || self.clients.iter().map(|tally| tally.ended_in(Phase::Measure) as f64);
        // Weighted by the work, so that the starved do not lower it.
        let mean = ended().map(|count| count * count).sum::<f64>() / ended().sum::<f64>().max(1.0);
        let can_tell =
            mean >= STARVATION_MEAN_MIN && self.last_finish - self.origin >= STARVATION_TIME_MIN;
        let is_starved = |count: &f64| can_tell && *count < STARVED_SHARE * mean;
        (ended().filter(is_starved).count(), mean)
    }

    /// What only the controller knows is left for it to fill in.
    pub fn finish(self, timeline: &Timeline) -> Measurement {
        let [warmup, mut window, drain] = self.phases;
        let made_no_load = warmup.counts.begun + window.counts.begun + drain.counts.begun == 0;
        let loops = std::mem::take(&mut window.loops);
        window.merge(&drain);
        let (mut warmup, mut transactions) = (warmup.counts, window.counts);
        // What was in flight when the warm-up ended belongs to the window, where it ended.
        let carried = warmup.begun - warmup.ended();
        warmup.begun -= carried;
        transactions.begun += carried;
        warmup.unsent += self.measurement.warmup.unsent;

        let (mut measurement, mut series) = (self.measurement, self.series.finish());
        measurement.ending.drain_timed_out |= self.unserved == self.clients.len() && made_no_load;
        let dealers = self.program.dealers.iter().zip(&self.rows_held);
        measurement.ending.rows_left = dealers.map(|(it, held)| it.unclaimed() + held).min();
        measurement.outages = Outage::union(measurement.outages);
        Outage::mark(&measurement.outages, &mut series);
        let load = &self.program.load;
        let has_edges = load.rate.is_none()
            && !load.policies.tps_includes_drain
            && (timeline.window_start + Nanos(1)..=self.last_finish).contains(&timeline.window_end);
        Measurement {
            window: timeline.window_end.min(self.last_finish) - timeline.window_start,
            until_drained: self.last_finish - timeline.window_start,
            transactions,
            warmup,
            edges: has_edges.then(|| edges::estimate(&self.clients, timeline)),
            latency: window.latency,
            rows: window.rows,
            loops,
            series,
            ..measurement
        }
    }
}
