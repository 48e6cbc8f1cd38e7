//! Sorts the intervals of one switching load by the client that was at work in them.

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
    rate: Option<f64>,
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

#[derive(Default)]
pub struct SortedSide {
    pub rounds: Vec<Round>,
    pub total: Tally,
}

impl SliceSorter {
    pub fn new(
        slice: Nanos,
        order: Vec<usize>,
        rounds: u32,
        sides: usize,
        rate: Option<f64>,
    ) -> Self {
        Self {
            slice,
            slices_per_round: order.len() / rounds as usize,
            order,
            rate,
            opening: None,
            last_lag_ns: 0.0,
            current: (0..sides).map(|_| RoundSoFar::default()).collect(),
            sides: (0..sides).map(|_| SortedSide::default()).collect(),
        }
    }

    /// A round in which any side finished nothing compares nothing, and is left out.
    fn end_round(&mut self) {
        let finish = |so_far: &mut RoundSoFar| {
            let RoundSoFar { mut tally, lag_growth_ns } = std::mem::take(so_far);
            let mut round = tally.take();
            let mut figures = tally::round_figures(&round);
            if let Some(rate) = self.rate.filter(|_| figures.tps > 0.0) {
                // The number of arrivals is chance. How far the schedule advanced is not.
                let Counts { succeeded, .. } = round.transactions;
                let kept = 1.0 - lag_growth_ns / round.window.0 as f64;
                figures.tps = rate * kept * succeeded as f64 / round.transactions.ended() as f64;
            }
            tally::fold_series(&mut round);
            (figures, round)
        };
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
