//! Getting new backends past their slow start.

use super::executor::Turn;
use super::tally::all_counts;
use super::{Executor, ExperimentError};
use crate::engine::Measurement;
use crate::plan::Warmup;
use crate::record::{BackendCost, Counts, Usage};
use crate::time::Nanos;

const FIRST_STEP: Nanos = Nanos::millis(25);
/// Roughly what a fault in shared memory costs, as it maps the neighbouring pages too.
const FAULT_NS: f64 = 5_000.0;
/// Faults that take less of the backends' CPU time than this cannot move a result.
const FAULT_SHARE_SETTLED: f64 = 0.002;
/// Waiting for that can take longer than the experiment. Once the patience is spent, this will do.
const FAULT_SHARE_BEARABLE: f64 = 0.01;
/// A backend plans a prepared statement anew for its first five executions.
const TRANSACTIONS_PER_CLIENT: u64 = 10;
/// After this long, faults that have stopped falling belong to the workload, and slow
/// transactions are not waited for.
const PATIENCE: Nanos = Nanos::millis(1500);
/// Backends that cannot be seen get at least this long, and then until tps stops rising.
const BLIND_MIN: Nanos = Nanos::millis(350);

/// One side's warm-up.
#[derive(Debug, Default)]
pub struct Warmth {
    /// The last step, which is the best guess at what is to come.
    pub last: Option<Measurement>,
    pub counts: Counts,
    cost: Option<BackendCost>,
    pub is_settled: bool,
}

/// Loads the sides in turn, in steps that double, and all of them for equally long.
pub fn warm(
    executor: &mut impl Executor,
    sides: &[usize],
    clients: u32,
    warmup: Warmup,
) -> Result<Vec<Warmth>, ExperimentError> {
    let mut all: Vec<_> = sides.iter().map(|_| Warmth::default()).collect();
    let (mut spent, mut step) = (Nanos::ZERO, FIRST_STEP);
    while spent < warmup.longest() {
        step = step.min(warmup.longest() - spent);
        spent += step;
        for (&side, warmth) in sides.iter().zip(&mut all) {
            let before = executor.usage(side);
            let measurement = executor.drive(side, Turn::warming(step))?;
            let cost = backend_cost(before, executor.usage(side), &measurement);
            warmth.take_in(measurement, cost, spent, clients);
        }
        if matches!(warmup, Warmup::Auto(_)) && all.iter().all(|warmth| warmth.is_settled) {
            break;
        }
        step += step;
    }
    Ok(all)
}

impl Warmth {
    fn take_in(
        &mut self,
        step: Measurement,
        cost: Option<BackendCost>,
        spent: Nanos,
        clients: u32,
    ) {
        self.counts.merge(&all_counts(&step));
        let is_late = spent >= PATIENCE;
        let is_steady = match (cost, self.cost) {
            (Some(cost), _) if fault_share(&cost) <= FAULT_SHARE_SETTLED => true,
            (Some(cost), Some(before)) => {
                let is_constant = cost.page_faults >= 0.9 * before.page_faults;
                is_late && (is_constant || fault_share(&cost) <= FAULT_SHARE_BEARABLE)
            }
            (Some(_), None) => false,
            (None, _) => {
                let before = self.last.as_ref().map_or(0.0, Measurement::tps);
                spent >= BLIND_MIN && step.tps() <= 1.03 * before
            }
        };
        let is_planned = self.counts.ended() >= TRANSACTIONS_PER_CLIENT * u64::from(clients);
        self.is_settled |= is_steady && (is_planned || is_late);
        (self.last, self.cost) = (Some(step), cost);
    }
}

/// Per transaction of `measurement`, which is all that ran between the two readings.
pub fn backend_cost(
    before: Option<Usage>,
    after: Option<Usage>,
    measurement: &Measurement,
) -> Option<BackendCost> {
    let (used, counts) = (after? - before?, all_counts(measurement));
    let transactions = (counts.succeeded + counts.failed) as f64;
    (transactions > 0.0).then(|| BackendCost {
        cpu_ns: used.cpu.0 as f64 / transactions,
        context_switches: used.context_switches as f64 / transactions,
        page_faults: used.page_faults as f64 / transactions,
    })
}

/// An estimate of the share of the backends' CPU time that went to page faults.
pub fn fault_share(cost: &BackendCost) -> f64 {
    cost.page_faults * FAULT_NS / cost.cpu_ns.max(1.0)
}
