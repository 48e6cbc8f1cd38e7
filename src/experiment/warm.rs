//! Getting new backends past their slow start.

use super::executor::Turn;
use super::progress::ExperimentProgress;
use super::tally::all_counts;
use super::{Executor, ExperimentError};
use crate::analysis::{WarmupSpan, has_settled};
use crate::engine::Measurement;
use crate::plan::Warmup;
use crate::record::{BackendCost, Counts, Usage};
use crate::time::Nanos;

const FIRST_STEP: Nanos = Nanos::millis(25);
/// Where only tps tells, a step that fails by chance should not cost twice as much again.
const BLIND_STEP_MAX: Nanos = Nanos::millis(400);
/// A backend plans a prepared statement anew for its first five executions.
const TRANSACTIONS_PER_CLIENT: u64 = 10;
/// After this long, slow transactions are not waited for.
const PATIENCE: Nanos = Nanos::millis(1500);

/// One side's warm-up.
#[derive(Debug, Default)]
pub struct Warmth {
    /// The last step, which is the best guess at what is to come.
    pub last: Option<Measurement>,
    pub counts: Counts,
    span: WarmupSpan,
    pub is_settled: bool,
}

/// Loads the sides in turn, in steps that double, and all of them for equally long.
pub fn warm(
    executor: &mut impl Executor,
    sides: &[usize],
    clients: u32,
    warmup: Warmup,
    progress: &ExperimentProgress,
) -> Result<Vec<Warmth>, ExperimentError> {
    let mut all: Vec<_> = sides.iter().map(|_| Warmth::default()).collect();
    let (mut spent, mut step) = (Nanos::ZERO, FIRST_STEP);
    while spent < warmup.longest() {
        step = step.min(warmup.longest() - spent);
        spent += step;
        for (&side, warmth) in sides.iter().zip(&mut all) {
            let before = executor.usage(side);
            let measurement = executor.drive(side, Turn::warming(step))?;
            let used = executor.usage(side).zip(before).map(|(after, before)| after - before);
            warmth.take_in(measurement, used, spent, clients);
        }
        if matches!(warmup, Warmup::Auto(_)) && all.iter().all(|warmth| warmth.is_settled) {
            break;
        }
        progress.warming(spent);
        step += step;
        if all.iter().all(|warmth| warmth.span.faults.is_none())
            && matches!(warmup, Warmup::Auto(_))
        {
            step = step.min(BLIND_STEP_MAX);
        }
    }
    Ok(all)
}

impl Warmth {
    fn take_in(&mut self, step: Measurement, used: Option<Usage>, spent: Nanos, clients: u32) {
        let counts = all_counts(&step);
        self.counts.merge(&counts);
        let span = WarmupSpan {
            seconds: step.until_drained.as_secs_f64(),
            transactions: (counts.succeeded + counts.failed) as f64,
            faults: used.map(|used| used.page_faults as f64),
            cpu_s: used.map(|used| used.cpu.as_secs_f64()),
        };
        let is_planned = self.counts.ended() >= TRANSACTIONS_PER_CLIENT * u64::from(clients);
        self.is_settled |=
            has_settled(&self.span, &span, spent) && (is_planned || spent >= PATIENCE);
        (self.last, self.span) = (Some(step), span);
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
