//! A condition on one run's figures.

use super::{finding, judge_failures, missing};
use crate::plan::{Condition, RequiredFigure, Statistic};
use crate::record::{ClientBound, Counts, Distribution, Requirement, Run};

/// With fewer samples beyond it, a percentile is a matter of chance.
const BEYOND_MIN: f64 = 10.0;

/// The transactions that it takes to judge this statistic.
pub fn samples_needed(statistic: Statistic) -> u64 {
    statistic.tail().map_or(1, |tail| (BEYOND_MIN / tail).round() as u64)
}

pub fn judge_run(condition: &Condition, run: &Run) -> Requirement {
    match condition.figure {
        RequiredFigure::Tps => judge_tps(condition, run),
        RequiredFigure::Latency(statistic) => judge_latency(condition, statistic, run),
        RequiredFigure::FailedShare | RequiredFigure::FailedCount => {
            judge_failures(condition, &run.transactions)
        }
    }
}

fn judge_tps(condition: &Condition, run: &Run) -> Requirement {
    let mut evidence = format!("tps was {:.1}", run.tps);
    let without_client = match (run.verdict.client_bound, run.verdict.client_cost_at_most) {
        (ClientBound::Yes, _) => f64::INFINITY,
        (ClientBound::Partly, Some(cost)) => run.tps / (1.0 - cost),
        _ => run.tps,
    };
    let met = match condition.holds(run.tps) {
        true => Some(true),
        false => condition.holds_between(run.tps, without_client),
    };
    if met.is_none() {
        evidence += ", but the client may have been the cause; give it more CPUs, or its own";
    }
    Requirement { value: Some(run.tps), ..finding(condition, met, evidence) }
}

fn judge_latency(condition: &Condition, statistic: Statistic, run: &Run) -> Requirement {
    let (figure, missing) = (condition.figure, missing(&run.transactions));
    let (due, needed) = (run.latency_ns.moments().count + missing, samples_needed(statistic));
    if due == 0 {
        return finding(condition, None, "no transaction succeeded".into());
    }
    let value = with_missing_work(statistic, run);
    let mut evidence = match (value.is_finite(), missing) {
        (true, 0) => format!("{figure} was {:.3} ms", value / 1e6),
        (true, _) => format!(
            "{figure} was {:.3} ms, counting {missing} skipped, unsent or unanswered",
            value / 1e6
        ),
        (false, _) => format!("{missing} of {due} transactions were skipped, unsent or unanswered"),
    };
    let met = if due < needed {
        evidence += &format!(
            ", but {due} transactions leave fewer than ten beyond {figure}; it takes {needed}"
        );
        None
    } else if !condition.holds(value) && is_clients_doing(condition, statistic, value, run) {
        evidence += ", but the client's own delay may have been the cause; give it more CPUs";
        None
    } else {
        Some(condition.holds(value))
    };
    Requirement { value: value.is_finite().then_some(value), ..finding(condition, met, evidence) }
}

/// In nanoseconds. Work that was not done counts as endlessly slow. Only for the mean and the
/// maximum are the unsent given a latency, since even a healthy run may close on a short queue.
fn with_missing_work(statistic: Statistic, run: &Run) -> f64 {
    let Counts { skipped, unanswered, unsent, .. } = run.transactions;
    let done = run.latency_ns.moments();
    let due = (done.count + missing(&run.transactions)) as f64;
    let longest_wait = unsent.saturating_sub(1) as f64 / due * run.elapsed_s * 1e9;
    let slowest = longest_wait.max(done.max().unwrap_or(0) as f64);
    match statistic {
        _ if done.count == 0 => f64::INFINITY,
        Statistic::Percentile(percent) => match percent / 100.0 * due / done.count as f64 {
            rank @ ..=1.0 => run.latency_ns.quantile(rank).map_or(0.0, |span| span.0 as f64),
            _ => f64::INFINITY,
        },
        _ if skipped + unanswered > 0 => f64::INFINITY,
        Statistic::Mean => (done.sum as f64 + unsent as f64 * slowest) / due,
        Statistic::Max => slowest,
    }
}

/// Whether a client that was never late might have met the condition.
fn is_clients_doing(condition: &Condition, statistic: Statistic, value: f64, run: &Run) -> bool {
    let of = |distribution: &Distribution| match statistic {
        Statistic::Mean => distribution.moments().mean(),
        Statistic::Percentile(percent) => Some(distribution.quantile(percent / 100.0)?.0 as f64),
        Statistic::Max => Some(distribution.moments().max()? as f64),
    };
    let without_lateness = run
        .breakdown
        .open_loop
        .as_ref()
        .and_then(|parts| Some((value - of(&parts.lag_loop_ns)?).max(of(&parts.service_ns)?)));
    let is_saturated = run.verdict.client_bound == ClientBound::Yes;
    condition.is_upper_bound()
        && (is_saturated || without_lateness.is_some_and(|value| condition.holds(value)))
}
