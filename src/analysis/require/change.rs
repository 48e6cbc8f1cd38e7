//! A condition on the change from one variant to another.

use std::fmt::Display;

use super::amount::{judge_empty, judge_failures, judge_outage};
use super::probes::{judge_replica_lag, judge_watch, judge_watch_change};
use super::{
    Accepted, MISSING_MAX, Missing, applies, finding, judge_run, much_shed, samples_needed, unless,
};
use crate::analysis::Work;
use crate::analysis::change::{Change, RoundFigure};
use crate::analysis::comparison::{Pair, pairs};
use crate::analysis::parts::PartSides;
use crate::plan::{Condition, PartName, RequirePlan, RequiredFigure, Statistic};
use crate::record::Side;
use crate::record::{ClientBound, ComparePoint, Effort, Estimate, Method, Requirement};

/// Missing work below this part of [`MISSING_MAX`], or of a percentile's tail, is no more than the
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
        let subject =
            format!("for {} at {}", pair.variant[0].variant, point.load_of(pair.variant[0]));
        let applying = plan.conditions.iter().filter(|it| applies(it, &pair.variant[0].run));
        requirements.extend(applying.map(|condition| Requirement {
            subject: Some(subject.clone()),
            ..judge(condition, Accepted::by(plan), &pair)
        }));
    }
    requirements
}

fn judge(condition: &Condition, accepted: Accepted, pair: &Pair) -> Requirement {
    let Some(typed) = &condition.part else { return judge_whole(condition, accepted, pair) };
    let parts = PartSides::all(pair);
    let names = Vec::from_iter(parts.iter().map(|part| part.name.clone()));
    match PartName::find(&names, typed) {
        Some(place) => judge_whole(condition, accepted, &parts[place].pair(pair, pair.method)),
        // A value needs no baseline, as when the variant adds the group.
        None if !condition.is_change => judge_run(condition, accepted, &pair.variant[0].run),
        None => finding(condition, None, format!("not both variants have {typed}")),
    }
}

fn judge_whole(condition: &Condition, accepted: Accepted, pair: &Pair) -> Requirement {
    let work = pair.work();
    let sides = work.each_ref().map(|work| Missing::of(work, accepted));
    // The rounds that were not run could have failed.
    let unfinished = pair.point.incomplete.then(|| (None, "the comparison did not finish".into()));
    let of_variant = |found| unless(found, much_shed(sides[1]).or(unfinished.clone()));
    let runs = Vec::from_iter(pair.variant.iter().map(|side| &side.run));
    let found = match condition.figure {
        RequiredFigure::Tps => judge_change(condition, None, pair, &work, sides),
        RequiredFigure::Latency(statistic) => {
            judge_change(condition, Some(statistic), pair, &work, sides)
        }
        RequiredFigure::FailedShare | RequiredFigure::FailedCount => {
            unless(judge_failures(condition, &work[1], sides[1]), unfinished)
        }
        RequiredFigure::Outage => of_variant(judge_outage(condition, &work[1])),
        RequiredFigure::Empty => of_variant(judge_empty(condition, &work[1])),
        RequiredFigure::ReplicaLag => of_variant(judge_replica_lag(condition, &runs)),
        RequiredFigure::Watch(ref name) if condition.is_change => {
            of_variant(judge_watch_change(condition, name, pair))
        }
        RequiredFigure::Watch(ref name) => of_variant(judge_watch(condition, name, &runs)),
    };
    unless(found, emptiness(pair, 1, sides).map(|reason| (None, reason)))
}

/// `statistic` is `None` for tps. The arrays hold the baseline and then the variant.
fn judge_change(
    condition: &Condition,
    statistic: Option<Statistic>,
    pair: &Pair,
    work: &[Work; 2],
    sides: [Missing; 2],
) -> Requirement {
    let figure = statistic.map_or(RoundFigure::Tps, RoundFigure::Latency);
    let Some(Change { estimate: change, contrast, .. }) = pair.change(figure) else {
        return finding(condition, None, format!("too few rounds have a {}", condition.figure));
    };
    let luck = pair.instance_luck().unwrap_or(0.0);
    let mut met = condition.holds_between(change.low - luck, change.high + luck);
    let (mut evidence, mut to_settle) = (describe(&condition.figure, &change), None);
    if pair.point.incomplete {
        met = None;
        evidence += ", but the comparison did not finish";
    } else if let Some(reason) = emptiness(pair, 0, sides).or_else(|| emptiness(pair, 1, sides)) {
        met = None;
        evidence += &format!(", but {reason}");
    } else if let Some((instead, reason)) = objection(condition, statistic, met, pair, work, sides)
    {
        met = instead;
        evidence += &format!(", but {reason}");
    } else if met == Some(false) && is_client_bound(&pair.variant) {
        met = None;
        evidence += ", but the client was the limit; give it more CPUs";
    } else if met.is_none()
        && condition.holds_between(change.change - luck, change.change + luck).is_none()
    {
        evidence += &format!(
            ", and identical running servers can differ by {:.0}%; restart them with --before-round",
            100.0 * luck
        );
    } else if met.is_none() {
        to_settle = pair.effort(&contrast, (change.change.ln_1p() - condition.bound.ln_1p()).abs());
        evidence += &advice(to_settle, pair);
    }
    Requirement { change: Some(change), to_settle, ..finding(condition, met, evidence) }
}

/// What holds in place of the interval's answer, and why, if the figures cannot be trusted.
fn objection(
    condition: &Condition,
    statistic: Option<Statistic>,
    met: Option<bool>,
    pair: &Pair,
    work: &[Work; 2],
    sides: [Missing; 2],
) -> Option<(Option<bool>, String)> {
    // The weight of a side's missing work is 1 where it leaves the figure without a bound. Skipped
    // and unsent work is already absent from tps, so it has no weight there.
    let weight = |side: usize| {
        let share =
            if statistic.is_some() { sides[side].share() } else { sides[side].shed_share() };
        let weight = share / statistic.and_then(Statistic::tail).unwrap_or(MISSING_MAX);
        // Even a few failures may stand for much time, if the other side does not have them.
        let fails_more = sides[side].shed() > 0.0 && work[side].fails_more_than(&work[1 - side]);
        if fails_more { weight.max(MISSING_NEGLIGIBLE) } else { weight }
    };
    let reason = |side: usize| {
        let missing = sides[side];
        let what = if statistic.is_some() { missing.describe() } else { missing.describe_shed() };
        format!("for {}, {what}", name(pair, side))
    };
    let due = |side: usize| work[side].counts.succeeded + sides[side].counted();
    let (fewest, needed) = (due(0).min(due(1)), statistic.map_or(0, samples_needed));
    if fewest < needed {
        let reason = format!("{fewest} transactions leave fewer than ten beyond it");
        return Some((None, format!("{reason}; it takes {needed}")));
    }
    // Missing work makes its side look quicker than it was.
    let is_slower = met.map(|met| met != condition.asks_for_speed());
    match (weight(0) >= MISSING_NEGLIGIBLE, weight(1)) {
        (true, variant) if variant >= MISSING_NEGLIGIBLE => Some((None, reason(1))),
        (true, _) => (is_slower != Some(false)).then(|| (None, reason(0))),
        (false, _) if is_slower == Some(true) => None,
        (false, 1.0..) => Some((condition.asks_for_speed().then_some(false), reason(1))),
        (false, variant) => (variant >= MISSING_NEGLIGIBLE).then(|| (None, reason(1))),
    }
}

fn emptiness(pair: &Pair, side: usize, sides: [Missing; 2]) -> Option<String> {
    Some(format!("for {}, {}", name(pair, side), sides[side].emptiness()?))
}

fn name<'a>(pair: &Pair<'a>, side: usize) -> &'a str {
    &[&pair.baseline, &pair.variant][side][0].variant
}

fn is_client_bound(builds: &[&Side]) -> bool {
    builds.iter().any(|side| side.run.verdict.client_bound == ClientBound::Yes)
}

pub(super) fn describe(
    figure: &impl Display,
    &Estimate { change, low, high }: &Estimate,
) -> String {
    let [change, low, high] = [change, low, high].map(|fraction| match 100.0 * fraction {
        percent @ ..1e6 => format!("{percent:+.2}%"),
        _ => "+inf".into(),
    });
    format!("{figure} changed by {change} ({low} to {high})")
}

fn advice(effort: Option<Effort>, pair: &Pair) -> String {
    match effort.and_then(|it| it.options(pair.unit(), pair.method)) {
        Some(options) => format!("; {options} would probably settle it"),
        None => "; that is too near the bound for more time to settle it".into(),
    }
}
