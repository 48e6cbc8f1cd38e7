//! When a run's `--warmup auto` may end. An experiment's rounds are too short for this rule, and
//! have their own.

use super::steadiness::mean;
use crate::record::{Interval, Warning, WarningCode};
use crate::time::Nanos;

/// Whether a warm-up with these intervals so far has settled: throughput is level, and backends
/// have all but stopped faulting memory in, or do so at a constant rate.
pub fn is_warm(warmup: &[Interval]) -> bool {
    /// A fault takes a microsecond or so, and no transaction less than ten.
    const FAULTS_PER_TRANSACTION: f64 = 0.02;
    const FAULTS_PER_S: f64 = 100.0;
    const TOLERANCE: f64 = 0.02;
    let halves = |span: usize, figure: fn(&Interval) -> f64| {
        let (earlier, later) = warmup[warmup.len().checked_sub(2 * span)?..].split_at(span);
        Some([earlier, later].map(|half| mean(half.iter().map(figure))))
    };
    let faults = |interval: &Interval| interval.backend_faults_per_s.unwrap_or(0.0);
    let (Some([before, tps]), Some([_, faulting])) = (halves(2, Interval::tps), halves(2, faults))
    else {
        return false;
    };
    let is_level = tps > 0.0 && (tps - before).abs() <= (TOLERANCE * tps).max(2.0 * tps.sqrt());
    let few_faults = faulting <= (FAULTS_PER_TRANSACTION * tps).max(FAULTS_PER_S);
    let constant_faults =
        halves(4, faults).is_some_and(|[earlier, later]| later >= (1.0 - TOLERANCE) * earlier);
    is_level && (few_faults || constant_faults)
}

pub fn warmup_capped(cap: Nanos) -> Warning {
    let text = format!(
        "throughput or page faults had not settled when --warmup auto reached its cap of {} s; \
         give a longer --warmup SECS",
        cap.as_secs_f64()
    );
    Warning::new(WarningCode::WarmupCapped, text)
}
