//! How the measured time of `prove` is cut into slices, and how a slice's tps is read.

use crate::engine::Measurement;
use crate::experiment::ProvePlan;
use crate::experiment::method::ROUNDS_MIN;
use crate::experiment::plan::measured_time;
use crate::record::Counts;
use crate::time::Nanos;

const ROUNDS: u32 = 20;
/// Shorter slices cancel more noise. Neither length keeps step with the 100 ms period of a CPU quota.
const SLICE: Nanos = Nanos::millis(23);
/// For loops that are kept from their CPUs for more than this share of the time, in long stalls.
const STALLED_SLICE: Nanos = Nanos::millis(92);
const STALLED_MIN: f64 = 0.1;
/// The controlling thread takes four intervals from every loop in each slice.
const SLICE_PER_LOOP: Nanos = Nanos::millis(1);
/// So that the quarter which is left out holds what was in flight at the switch.
const SLICE_LATENCIES: f64 = 4.0;
/// Latencies are even if weighting each by its length raises their mean by this factor at most.
const EVEN_MAX: f64 = 1.5;

#[derive(Debug, Clone, Copy)]
pub struct Slicing {
    pub slice: Nanos,
    pub rounds: u32,
    /// Each side's slices in a round.
    pub turns: u32,
    pub gauge: Gauge,
}

/// What shows a slice's tps with the least error.
#[derive(Debug, Clone, Copy)]
pub enum Gauge {
    /// The transactions that ended in it.
    Count,
    /// The same, but over the time that this many clients took for just those transactions, so that
    /// a small count is not rounded. It errs more than `Count` where some wait far longer than others.
    Cycle { clients: u32 },
    /// The number of arrivals is chance. How far the schedule advanced is not.
    Schedule { rate: f64 },
}

impl Slicing {
    /// `ordinary` is a window of the normal client. Slow transactions can make the slices add up to
    /// more than the time that was asked for.
    pub fn of(plan: &ProvePlan, ordinary: &Measurement, sides: usize) -> Self {
        let on_the_wire =
            ordinary.breakdown.open_loop.as_ref().map_or(&ordinary.latency, |it| &it.service_ns);
        let moments = on_the_wire.moments();
        let mean = Nanos(moments.mean().unwrap_or(0.0) as u64);
        // The usual latency of a moment, not of a transaction, which shows stalls too.
        let weighted = Nanos(moments.sum_squares.checked_div(moments.sum).unwrap_or(0) as u64);
        let (usual, latency) = match ordinary.loops.iter().any(|it| it.stalled() > STALLED_MIN) {
            true => (STALLED_SLICE, mean.max(weighted.min(STALLED_SLICE))),
            false => (SLICE, mean),
        };
        let per_side = Nanos(measured_time(&plan.run).0 / sides as u64);
        // Two slices to a round balance its order.
        let fitting = Nanos(per_side.0 / u64::from(2 * plan.precision.rounds.unwrap_or(ROUNDS)));
        let wanted = usual.max(SLICE_PER_LOOP.scaled(ordinary.loops.len() as f64));
        let slice = fitting.clamp(SLICE, wanted).max(latency.scaled(SLICE_LATENCIES));
        let slice = Nanos(slice.0 & !3);
        let slices = (per_side.0 / slice.0).min(u32::MAX.into()) as u32;
        let rounds = plan.precision.rounds.unwrap_or(slices.clamp(ROUNDS_MIN, ROUNDS) & !1);

        let Counts { succeeded, unsent, .. } = ordinary.transactions;
        let is_even = weighted <= mean.scaled(EVEN_MAX);
        // A load that is this far behind its schedule never waits for an arrival.
        let rate = plan.run.load.rate.filter(|_| unsent < succeeded / 4);
        let gauge = match rate {
            Some(rate) => Gauge::Schedule { rate },
            None if is_even => Gauge::Cycle { clients: plan.run.load.clients.get() },
            None => Gauge::Count,
        };
        Self { slice, rounds, turns: ((slices + rounds / 2) / rounds).max(1), gauge }
    }
}
