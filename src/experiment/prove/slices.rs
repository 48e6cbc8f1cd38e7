//! Sorts the intervals of one switching load by the client that was at work in them.

use super::slicing::{Gauge, Slicing};
use crate::engine::{Measurement, Watcher};
use crate::experiment::tally::{self, Tally};
use crate::record::{Counts, Distribution, Interval, Phase, Round};
use crate::time::Nanos;

/// A slice's first quarter is left out: it holds what the client before it began.
const QUARTERS: u64 = 4;

pub struct SliceSorter {
    slice: Nanos,
    /// Whose each slice is.
    order: Vec<usize>,
    slices_per_round: usize,
    gauge: Gauge,
    opening: Option<Nanos>,
    last_lag_ns: f64,
    /// By side.
    current: Vec<RoundSoFar>,
    pub sides: Vec<SortedSide>,
}

#[derive(Default)]
struct RoundSoFar {
    tally: Tally,
    /// How much further the load fell behind its schedule.
    lag_growth_ns: f64,
}

impl RoundSoFar {
    fn finish(mut self, gauge: Gauge) -> (Round, Measurement) {
        let mut round = self.tally.take();
        let mut figures = tally::round_figures(&round);
        let succeeded = round.transactions.succeeded as f64;
        figures.tps = match gauge {
            _ if figures.tps == 0.0 => 0.0,
            Gauge::Count => figures.tps,
            Gauge::Cycle { clients } => {
                let cycles: Nanos = round.loops.iter().map(|activity| activity.cycle_ns).sum();
                f64::from(clients) * succeeded / cycles.max(Nanos(1)).as_secs_f64()
            }
            Gauge::Schedule { rate } => {
                let kept = 1.0 - self.lag_growth_ns / round.window.0 as f64;
                rate * kept * succeeded / round.transactions.ended() as f64
            }
        };
        tally::fold_series(&mut round);
        (figures, round)
    }
}

#[derive(Default)]
pub struct SortedSide {
    pub rounds: Vec<Round>,
    pub total: Tally,
}

impl SliceSorter {
    pub fn new(slicing: Slicing, order: Vec<usize>, sides: usize) -> Self {
        Self {
            slice: slicing.slice,
            slices_per_round: sides * slicing.turns as usize,
            order,
            gauge: slicing.gauge,
            opening: None,
            last_lag_ns: 0.0,
            current: (0..sides).map(|_| RoundSoFar::default()).collect(),
            sides: (0..sides).map(|_| SortedSide::default()).collect(),
        }
    }

    /// A round in which any side finished nothing compares nothing, and is left out.
    fn end_round(&mut self) {
        let finish = |so_far: &mut RoundSoFar| std::mem::take(so_far).finish(self.gauge);
        let ended: Vec<_> = self.current.iter_mut().map(finish).collect();
        if ended.iter().all(|(figures, _)| figures.tps > 0.0) {
            for (side, (figures, round)) in self.sides.iter_mut().zip(ended) {
                side.rounds.push(figures);
                side.total.add(round);
            }
        }
    }
}

impl Watcher for SliceSorter {
    fn on_interval(&mut self, interval: &mut Interval, latency: &Distribution) {
        let lag_before = self.last_lag_ns;
        self.last_lag_ns = interval.mean_lag_ns.unwrap_or(lag_before);
        if interval.phase != Phase::Measure {
            return;
        }
        let start = interval.start_ns - *self.opening.get_or_insert(interval.start_ns);
        let (slice, within) = ((start.0 / self.slice.0) as usize, Nanos(start.0 % self.slice.0));
        // While the controlling thread is late, an interval can run on into other slices.
        let is_inside =
            within.0 * QUARTERS >= self.slice.0 && within + interval.length_ns <= self.slice;
        if let Some(&side) = self.order.get(slice).filter(|_| is_inside) {
            let so_far = &mut self.current[side];
            so_far.lag_growth_ns += self.last_lag_ns - lag_before;
            so_far.tally.add(Measurement {
                window: interval.length_ns,
                until_drained: interval.length_ns,
                transactions: Counts {
                    begun: interval.transactions.ended(),
                    ..interval.transactions
                },
                latency: latency.clone(),
                loops: interval.loops.clone(),
                series: vec![interval.clone()],
                ..Measurement::default()
            });
        }
        let round_of = |moment: Nanos| moment.0 / self.slice.0 / self.slices_per_round as u64;
        if round_of(start + interval.length_ns) > round_of(start) {
            self.end_round();
        }
    }
}
