//! `rawbench compare`: variants against a baseline, at each point.

use std::collections::BTreeSet;

use super::live::{LiveExecutor, Rules};
use super::method::Division;
use super::plan::measured_time;
use super::progress::ExperimentProgress;
use super::rounds::RoundSchedule;
use super::warnings::{self, Warnings};
use super::{ComparePlan, Executor, ExperimentError, ExperimentOutcome, SidePlan, method};
use crate::analysis::comparisons;
use crate::caller::Caller;
use crate::plan::ServerPlan;
use crate::record::{Alternation, Compare, ComparePoint, Comparison, Method, Point, Record};
use crate::record::{Renewal, Variant, Warning, WarningCode};
use crate::time::Nanos;

const WRITING_BLOCK_MIN: Nanos = Nanos::secs(2);

pub fn run(plan: &ComparePlan, caller: &Caller) -> Result<ExperimentOutcome, ExperimentError> {
    let (points, largest) = (plan.grid.points(), plan.grid.largest());
    let resolved =
        LiveExecutor::resolve(&plan.sides, largest, plan.grid.pipelines.len() > 1, caller)?;
    let writes = resolved.iter().any(|side| !side.workload.is_read_only());
    let schedule = schedule(plan, writes);
    let expected = expected_time(plan, &schedule, &points);
    let mut progress =
        ExperimentProgress::announce(Some(points.len()), schedule.method.time_ns, expected, caller);

    let rules = Rules {
        alternation: schedule.method.alternation,
        restart: true,
        before_round: plan.before_round.clone(),
        client_sets: 1,
    };
    let mut executor = LiveExecutor::new(&plan.sides, &resolved, largest, rules, caller)?;
    let (mut compare, error) = measure(&mut executor, &schedule, &points, &mut progress);
    let variant = |(index, side): (usize, &SidePlan)| Variant {
        name: side.name.clone(),
        options: side.options.clone(),
        configure: executor.configure_flags(index),
    };
    compare.variants = plan.sides.iter().enumerate().map(variant).collect();
    compare.warnings.extend(warnings::configure_flags(&compare.variants));
    compare.warnings.extend(short_turns(&schedule.method, plan.sides.len()).filter(|_| writes));
    let record = (!compare.points.is_empty()).then(|| Record::Compare(compare.into()));
    Ok(ExperimentOutcome { record, error })
}

pub(super) fn schedule(plan: &ComparePlan, writes: bool) -> RoundSchedule {
    let ComparePlan { sides, grid, precision, .. } = plan;
    // Under a rate, latency comes from a queue, which every slice would empty.
    let is_paced = !grid.rates.is_empty() || sides.iter().any(|side| side.own.rate.is_some());
    let needs_long_turns = writes || is_paced;
    let suitable = if needs_long_turns { Alternation::Blocks } else { Alternation::Slices };
    let alternation = plan.alternation.unwrap_or(suitable);
    let renewal = match plan.before_round {
        _ if sides.iter().all(is_owned) => Renewal::Restart,
        Some(_) => Renewal::Command,
        None => Renewal::Reconnect,
    };
    let (first, names) = (&sides[0].run, sides.iter().map(|side| side.name.clone()));
    let time = measured_time(first);
    let per_side = Nanos(time.0 / sides.len() as u64);
    let variants = names.clone().collect::<BTreeSet<_>>().len();
    RoundSchedule {
        method: Method {
            alternation,
            renewal,
            rounds: precision.rounds.unwrap_or_else(|| {
                method::default_rounds(alternation, renewal, needs_long_turns, per_side)
            }),
            time_ns: time,
            margin: precision.margin,
            comparisons: (grid.points().len() * (variants - 1)) as u32,
            seed: first.load.seed,
        },
        names: names.collect(),
        warmup: first.warmup,
        may_cut_rounds: precision.rounds.is_none(),
        handicapped: false,
    }
}

fn is_owned(side: &SidePlan) -> bool {
    matches!(side.run.server, ServerPlan::Temp(_))
}

fn expected_time(plan: &ComparePlan, schedule: &RoundSchedule, points: &[Point]) -> Nanos {
    let one_side = |side: &SidePlan| {
        let each_round = |&point| method::preparation(&side.run, point, is_owned(side));
        let rounds = points.iter().map(each_round).sum::<Nanos>();
        method::creation(&side.run) + rounds.scaled(schedule.method.rounds.into())
    };
    schedule.time_under_load().scaled(points.len() as f64) + plan.sides.iter().map(one_side).sum()
}

/// The record lacks its variants. It has the points that were finished before any error.
pub(super) fn measure(
    executor: &mut impl Executor,
    schedule: &RoundSchedule,
    points: &[Point],
    progress: &mut ExperimentProgress,
) -> (Compare, Option<ExperimentError>) {
    let (mut finished, mut warnings) = (Vec::new(), Warnings::default());
    let outcome = points.iter().try_for_each(|&point| {
        let measured = schedule.measure(executor, point, progress)?;
        let (sides, slice_ns) = (measured.sides, measured.turn);
        let comparisons = comparisons(&sides, &schedule.method);
        progress.finish_point(point, comparisons.iter().map(brief).collect::<Vec<_>>().join("; "));
        for side in &sides {
            warnings.add_side(&format!("{} at {point}", side.variant), side);
        }
        finished.push(ComparePoint { point, comparisons, slice_ns, sides });
        Ok::<_, ExperimentError>(())
    });
    let error = outcome.err();
    let compare = Compare {
        method: schedule.method.clone(),
        variants: Vec::new(),
        points: finished,
        stopped: error.as_ref().map(ToString::to_string),
        warnings: warnings.finish().collect(),
    };
    (compare, error)
}

fn brief(Comparison { variant, tps, conclusion, .. }: &Comparison) -> String {
    format!("{variant} {:+.2}%, {conclusion}", 100.0 * tps.change)
}

/// For scripts that may write.
fn short_turns(method: &Method, sides: usize) -> Option<Warning> {
    if method.alternation == Alternation::Slices {
        let text = "the scripts may write; if they do, checkpoints and vacuum outlast a slice \
                    and are charged to the other side";
        return Some(Warning::new(WarningCode::SlicedWrites, text));
    }
    (Division::blocks(method, sides).turn < WRITING_BLOCK_MIN).then(|| {
        let text = "the scripts may write, and blocks this short miss the cost of checkpoints \
                    and vacuum; give a longer -T or fewer --rounds";
        Warning::new(WarningCode::ShortBlocks, text)
    })
}
