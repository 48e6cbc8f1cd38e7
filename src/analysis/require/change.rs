//! A condition on the change from one variant to another.

use super::{finding, judge_failures, missing, samples_needed};
use crate::analysis::comparison::{Pair, pairs};
use crate::plan::{Condition, RequirePlan, RequiredFigure, Statistic};
use crate::record::{ClientBound, ComparePoint, Counts, Effort, Estimate, Method, Requirement};
use crate::record::{Round, Side};

/// For the mean and the maximum, the share of missing work that leaves them without bound.
const MISSING_MAX: f64 = 0.01;
/// Missing work that is less than this part of that share, or of a percentile's tail, is the
/// queue that any turn may close on.
const MISSING_NEGLIGIBLE: f64 = 0.25;

/// Every condition for every variant but the first.
pub fn judge_comparison(
    plan: &RequirePlan,
    point: &ComparePoint,
    method: &Method,
) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    for pair in pairs(point, method) {
        let subject = format!("for {} at {}", pair.variant[0].variant, point.point);
        requirements.extend(plan.conditions.iter().map(|condition| Requirement {
            subject: Some(subject.clone()),
            ..judge(condition, &pair)
        }));
    }
    requirements
}

fn judge(condition: &Condition, pair: &Pair) -> Requirement {
    let statistic = match condition.figure {
        RequiredFigure::Tps => None,
        RequiredFigure::Latency(statistic) => Some(statistic),
        RequiredFigure::FailedShare | RequiredFigure::FailedCount => {
            let found = judge_failures(condition, &counts(&pair.variant));
            // The rounds that were not run could have failed.
            let met = found.met.filter(|&met| !met || !pair.point.incomplete);
            return Requirement { met, ..found };
        }
    };
    let figure = |round: &Round| statistic.map_or(Some(round.tps), |it| latency(it, round));
    let Some(change) = statistic.map_or_else(|| pair.tps(), |_| pair.estimate(figure)) else {
        return finding(condition, None, format!("too few rounds have a {}", condition.figure));
    };
    let mut met = condition.holds_between(change.low, change.high);
    let (mut evidence, mut to_settle) = (describe(condition.figure, &change), None);
    if pair.point.incomplete {
        met = None;
        evidence += ", but the comparison did not finish";
    } else if let Some((instead, reason)) =
        statistic.and_then(|it| objection(condition, it, met, pair))
    {
        met = instead;
        evidence += &format!(", but {reason}");
    } else if met == Some(false) && is_client_bound(&pair.variant) {
        met = None;
        evidence += ", but the client was the limit; give it more CPUs";
    } else if met.is_none() {
        to_settle = pair.effort(figure, (change.change.ln_1p() - condition.bound.ln_1p()).abs());
        evidence += &advice(to_settle, pair);
    }
    Requirement { change: Some(change), to_settle, ..finding(condition, met, evidence) }
}

fn latency(statistic: Statistic, round: &Round) -> Option<f64> {
    let summary = &round.latency_ns;
    let span = match statistic {
        Statistic::Mean => return summary.mean,
        Statistic::Max => summary.max,
        Statistic::Percentile(50.0) => summary.p50,
        Statistic::Percentile(90.0) => summary.p90,
        Statistic::Percentile(99.0) => summary.p99,
        Statistic::Percentile(99.9) => summary.p999,
        Statistic::Percentile(99.99) => summary.p9999,
        Statistic::Percentile(_) => None,
    };
    Some(span?.0 as f64)
}

/// What holds in place of the interval's answer, and why, if the latencies cannot be trusted.
fn objection(
    condition: &Condition,
    statistic: Statistic,
    met: Option<bool>,
    pair: &Pair,
) -> Option<(Option<bool>, String)> {
    let sides = [&pair.baseline, &pair.variant];
    let totals = sides.map(|builds| counts(builds));
    let due = totals.map(|counts| counts.succeeded + missing(&counts));
    let (fewest, needed) = (due[0].min(due[1]), samples_needed(statistic));
    if fewest < needed {
        let reason = format!("{fewest} transactions leave fewer than ten beyond it");
        return Some((None, format!("{reason}; it takes {needed}")));
    }
    let share = |side: usize| missing(&totals[side]) as f64 / due[side] as f64;
    let weight = |side| share(side) / statistic.tail().unwrap_or(MISSING_MAX);
    let reason = |side: usize| {
        let (percent, name) = (100.0 * share(side), &sides[side][0].variant);
        format!("{percent:.2}% of the work of {name} was skipped, unsent or unanswered")
    };
    // Missing work makes its side look quicker than it was.
    let is_slower = met.map(|met| met != condition.is_upper_bound());
    match (weight(0) >= MISSING_NEGLIGIBLE, weight(1)) {
        (true, variant) if variant >= MISSING_NEGLIGIBLE => Some((None, reason(1))),
        (true, _) => (is_slower != Some(false)).then(|| (None, reason(0))),
        (false, _) if is_slower == Some(true) => None,
        (false, 1.0..) => Some((Some(!condition.is_upper_bound()), reason(1))),
        (false, variant) => (variant >= MISSING_NEGLIGIBLE).then(|| (None, reason(1))),
    }
}

fn counts(builds: &[&Side]) -> Counts {
    let mut total = Counts::default();
    let rounds = builds.iter().flat_map(|side| &side.rounds);
    rounds.for_each(|round| total.merge(&round.transactions));
    total
}

fn is_client_bound(builds: &[&Side]) -> bool {
    builds.iter().any(|side| side.run.verdict.client_bound == ClientBound::Yes)
}

fn describe(figure: RequiredFigure, &Estimate { change, low, high }: &Estimate) -> String {
    let [change, low, high] = [change, low, high].map(|fraction| match 100.0 * fraction {
        percent @ ..1e6 => format!("{percent:+.2}%"),
        _ => "+inf".into(),
    });
    format!("{figure} changed by {change} ({low} to {high})")
}

fn advice(effort: Option<Effort>, pair: &Pair) -> String {
    let has_builds = pair.baseline.len() + pair.variant.len() > 2;
    match effort {
        Some(Effort { units, time_s }) if has_builds => {
            format!("; {units} builds of each side and -T {time_s} would probably settle it")
        }
        Some(Effort { units, time_s }) => {
            format!("; -T {time_s} --rounds {units} would probably settle it")
        }
        None => "; that is too near the bound for more time to settle it".into(),
    }
}
