//! `rawbench prove`: the normal client against one that spends twice the CPU.

use super::executor::Turn;
use super::live::{LiveExecutor, Rules};
use super::plan::measured_time;
use super::progress::ExperimentProgress;
use super::rounds::RoundSchedule;
use super::warnings::Warnings;
use super::{Executor, ExperimentError, ExperimentOutcome, ProvePlan, SidePlan, method};
use crate::analysis::comparisons;
use crate::caller::Caller;
use crate::plan::{ObservePlan, RunPlan, ServerPlan};
use crate::record::{Alternation, Method, Point, Prove, Record, Renewal};
use crate::time::Nanos;

const NAMES: [&str; 2] = ["the normal client", "the handicapped client"];
const CEILING_TIME: Nanos = Nanos::secs(1);

pub fn run(plan: &ProvePlan, caller: &Caller) -> Result<ExperimentOutcome, ExperimentError> {
    let (point, schedule) = (Point::of(&plan.run.load), schedule(plan));
    let side = [SidePlan::lone(plan.run.clone())];
    let resolved = LiveExecutor::resolve(&side, point, false, caller)?;
    let rounds = method::preparation(&plan.run, point, false).scaled(schedule.method.rounds.into());
    let expected = method::creation(&plan.run) + rounds + schedule.time_under_load() + CEILING_TIME;
    let mut progress =
        ExperimentProgress::announce(Some(1), schedule.method.time_ns, expected, caller);

    // On the same connections, whatever sets one backend apart from another cancels. Under a
    // rate it matters more that both sides get the same arrivals, from streams of their own.
    let rules = Rules { client_sets: if point.rate.is_some() { 2 } else { 1 }, ..Rules::PLAIN };
    let mut executor = LiveExecutor::new(&side, &resolved, point, rules, caller)?;
    executor.add_twin();
    let mut prove = measure(&mut executor, &schedule, point, &mut progress)?;
    drop(executor);
    let scale = prove.normal.run.plan.layout.scale;
    prove.ceiling_tps = ceiling(&plan.run, scale, caller).ok().filter(|&tps| tps > 0.0);
    Ok(ExperimentOutcome { record: Some(Record::Prove(prove.into())), error: None })
}

/// Slices serve writing workloads too: on one server, background work falls on both sides alike.
pub(super) fn schedule(plan: &ProvePlan) -> RoundSchedule {
    let (alternation, renewal) = (Alternation::Slices, Renewal::Reconnect);
    let time = measured_time(&plan.run);
    let rounds = method::default_rounds(alternation, renewal, false, time.scaled(0.5));
    RoundSchedule {
        method: Method {
            alternation,
            renewal,
            rounds: plan.precision.rounds.unwrap_or(rounds),
            time_ns: time,
            margin: plan.precision.margin,
            comparisons: 1,
            seed: plan.run.load.seed,
        },
        names: NAMES.map(Into::into).into(),
        warmup: plan.run.warmup,
        may_cut_rounds: plan.precision.rounds.is_none(),
        handicapped: true,
    }
}

pub(super) fn measure(
    executor: &mut impl Executor,
    schedule: &RoundSchedule,
    point: Point,
    progress: &mut ExperimentProgress,
) -> Result<Prove, ExperimentError> {
    let measured = schedule.measure(executor, point, progress)?;
    let comparison = comparisons(&measured.sides, &schedule.method).pop();
    let (Some(comparison), Ok([normal, handicapped])) =
        (comparison, <[_; 2]>::try_from(measured.sides))
    else {
        unreachable!("both sides have finished at least two rounds, none of them idle")
    };
    let mut warnings = Warnings::default();
    warnings.add_side(&format!("at {point}"), &normal);
    Ok(Prove {
        tps: comparison.tps,
        conclusion: comparison.conclusion,
        to_settle: comparison.to_settle,
        ceiling_tps: None,
        handicap_ns: measured.handicap,
        method: schedule.method.clone(),
        slice_ns: measured.turn,
        normal,
        handicapped,
        warnings: warnings.finish().collect(),
    })
}

/// The tps of the same clients and scripts on the null server, in a closed loop.
fn ceiling(plan: &RunPlan, scale: u32, caller: &Caller) -> Result<f64, ExperimentError> {
    let point = Point { rate: None, ..Point::of(&plan.load) };
    let (server, observe) = (ServerPlan::Null, ObservePlan::default());
    let side = [SidePlan::lone(RunPlan { server, observe, scale: Some(scale), ..plan.clone() })];
    let resolved = LiveExecutor::resolve(&side, point, false, caller)?;
    let mut executor = LiveExecutor::new(&side, &resolved, point, Rules::PLAIN, caller)?;
    executor.begin_round(0)?;
    executor.open(&[0], point)?;
    Ok(executor.drive(0, Turn::measured(CEILING_TIME))?.tps())
}
