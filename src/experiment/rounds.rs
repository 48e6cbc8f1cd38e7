//! Measuring several sides at one point, in rounds.

use super::executor::Visit;
use super::figures::{self, Total};
use super::method::{Demands, Division};
use super::order::TurnOrder;
use super::progress::ExperimentProgress;
use super::trial::{Trial, TrialPlan};
use super::{Executor, ExperimentError, SidePlan, placement, warm, warnings};
use crate::analysis::comparisons;
use crate::engine::turns::Lane;
use crate::engine::{ClientMode, Measurement};
use crate::plan::Warmup;
use crate::record::{Alternation, ComparePoint, Counts, Method, Point, Round, Side};
use crate::script::Rng;
use crate::sys::topology::Cpu;
use crate::testbed::{Observe, Outcome, Turn};
use crate::time::Nanos;

/// With fewer rounds, the interval for stopping early is infinitely wide.
const FIRST_STOP: u32 = 8;

#[derive(Debug)]
pub struct RoundSchedule<'p> {
    pub method: Method,
    pub demands: Demands,
    pub sides: &'p [SidePlan],
    /// For each side, which of the user's running servers it loads.
    pub instances: Vec<Option<u32>>,
    /// Those that may be pinned to.
    pub cpus: Vec<Cpu>,
}

/// The rounds of one point, while they run.
pub struct PointRounds<'s> {
    schedule: &'s RoundSchedule<'s>,
    point: Point,
    visit: Visit,
    trial: Trial,
    division: Division,
    /// Of starting and connecting, and of long turns.
    round_order: TurnOrder,
    slice_order: TurnOrder,
    sides: Vec<SideResults>,
}

#[derive(Default)]
struct SideResults {
    rounds: Vec<Round>,
    measured: Total,
    /// With short turns, the side's turns alone.
    observed: Total,
    /// What it did outside the turns that count.
    uncounted: Counts,
    /// Whether any round's warm-up ended before it had settled.
    was_cold: bool,
}

/// One side's part of a round, which counts only once every side has finished it.
struct SideRound {
    side: usize,
    figures: Round,
    measured: Outcome,
    observed: Option<Outcome>,
}

impl RoundSchedule<'_> {
    pub fn is_sliced(&self) -> bool {
        self.method.alternation == Alternation::Slices
    }

    pub fn warmup(&self) -> Warmup {
        self.sides[0].run.warmup
    }

    pub fn name(&self, side: usize) -> String {
        self.sides[side].name.clone().unwrap_or_default()
    }

    /// Each of these sides, with its number of clients at the point.
    pub fn with_clients(&self, sides: &[usize], point: Point) -> Vec<(usize, u32)> {
        sides.iter().map(|&side| (side, self.sides[side].load_at(point).clients)).collect()
    }

    /// Tries the point out, and settles how it is measured. `number` counts the points from 0.
    pub fn prepare(
        &self,
        executor: &mut impl Executor,
        point: Point,
        number: usize,
        progress: &mut ExperimentProgress,
    ) -> Result<PointRounds<'_>, ExperimentError> {
        let visit = Visit::to(&point, number);
        let all = self.with_clients(&Vec::from_iter(0..self.sides.len()), point);
        let clients = Vec::from_iter(all.iter().map(|&(_, clients)| clients));
        let candidates = placement::candidates(self.sides, &clients, &self.cpus);
        let sides = if self.is_sliced() { &all[..] } else { &all[..1] };
        let plan =
            TrialPlan { sides, candidates, warmup: self.warmup(), time: self.method.time_ns };
        let trial = match self.is_sliced() || !plan.candidates.is_empty() {
            true => plan.run(executor, &visit, progress)?,
            false => Trial::default(),
        };
        let division = match self.is_sliced() {
            true => Division::slices(&self.method, self.demands, &trial),
            false => Division::blocks(&self.method, self.demands),
        };
        if self.is_sliced() {
            let overhead = trial.overhead.scaled(division.rounds.into());
            progress.expect(division.time(self.demands.sides) + overhead);
        }
        let mut round_order = TurnOrder::new(Rng::seeded(self.method.seed ^ visit.seed_offset()));
        let mut sides = Vec::from_iter(all.iter().map(|_| SideResults::default()));
        for (side, counts) in sides.iter_mut().zip(&trial.counts) {
            side.uncounted = *counts;
        }
        Ok(PointRounds {
            schedule: self,
            point,
            visit: visit.with(trial.placement.clone()),
            trial,
            division,
            slice_order: round_order.fork(),
            round_order,
            sides,
        })
    }
}

impl PointRounds<'_> {
    /// For one more round.
    pub fn next_visit(&self) -> Visit {
        Visit { round: self.finished(), ..self.visit.clone() }
    }

    /// After an error, the point has the rounds that every side finished, if there are any.
    /// `is_settled` is asked of a point that could end early.
    pub fn measure(
        &mut self,
        executor: &mut impl Executor,
        is_settled: impl Fn(&ComparePoint) -> bool,
        progress: &mut ExperimentProgress,
    ) -> (Option<ComparePoint>, Result<(), ExperimentError>) {
        let planned = self.division.rounds;
        while self.finished() < planned {
            progress.round(self.finished(), planned);
            if let Err(error) = self.run_round(executor, progress) {
                return (self.write_up(executor, Finish::Incomplete), Err(error));
            }
            let done = self.finished();
            // Only whole pairs of rounds have a balanced order.
            let may_stop = (FIRST_STOP..planned).contains(&done) && done.is_multiple_of(2);
            if self.schedule.method.stop_early && may_stop {
                let early = self.write_up(executor, Finish::Early).filter(&is_settled);
                if early.is_some() {
                    return (early, Ok(()));
                }
            }
        }
        (self.write_up(executor, Finish::AsPlanned), Ok(()))
    }

    fn finished(&self) -> u32 {
        self.sides[0].rounds.len() as u32
    }

    fn run_round(
        &mut self,
        executor: &mut impl Executor,
        progress: &ExperimentProgress,
    ) -> Result<(), ExperimentError> {
        let order = self.round_order.draw(&Vec::from_iter(0..self.sides.len()));
        let mut parts = Vec::new();
        for sides in order.chunks(if self.schedule.is_sliced() { order.len() } else { 1 }) {
            executor.open(sides, &self.next_visit())?;
            let sides = self.schedule.with_clients(sides, self.point);
            let warmed = warm::warm(executor, &sides, self.schedule.warmup(), false, progress)?;
            for (&(side, _), warmed) in sides.iter().zip(warmed) {
                self.sides[side].uncounted.merge(&warmed.counts);
                self.sides[side].was_cold |= !warmed.is_settled;
            }
            parts.extend(match self.schedule.is_sliced() {
                true => self.take_short_turns(executor, &sides)?,
                false => vec![self.take_long_turn(executor, sides[0])?],
            });
            executor.close();
        }
        for SideRound { side, mut figures, measured, observed } in parts {
            if measured.load.breakdown.scripts.len() > 1 || !measured.groups.is_empty() {
                figures.parts = figures::of_parts(&executor.record(side, measured.clone()));
            }
            let results = &mut self.sides[side];
            results.rounds.push(figures);
            results.measured.add(measured);
            if let Some(observed) = observed {
                results.uncounted.merge(&observed.load.all_counts());
                results.observed.add(observed);
            }
        }
        Ok(())
    }

    fn take_long_turn(
        &self,
        executor: &mut impl Executor,
        (side, clients): (usize, u32),
    ) -> Result<SideRound, ExperimentError> {
        let observe = Some(Observe { counts_workers: true, ..Observe::default() });
        let turn = Turn { observe, is_last: true, ..Turn::measured(self.division.time_per_side) };
        let measured = executor.drive(side, &turn, &mut [])?;
        self.refuse_idleness(executor, side, &measured.load)?;
        Ok(SideRound {
            side,
            figures: figures::of_block(&measured, clients),
            measured,
            observed: None,
        })
    }

    fn take_short_turns(
        &mut self,
        executor: &mut impl Executor,
        sides: &[(usize, u32)],
    ) -> Result<Vec<SideRound>, ExperimentError> {
        let Division { time_per_side, slicing: Some(slicing), .. } = self.division else {
            return Ok(Vec::new());
        };
        let lanes = (0..sides.len()).map(|engine| Lane { engine, client: ClientMode::Normal });
        let rota = slicing.rota(lanes.collect(), time_per_side, &mut self.slice_order);
        let lanes = executor.take_turns(&rota)?;
        let rounds = figures::of_lanes(&lanes, figures::successes);
        let mut parts = Vec::new();
        for (side, (lane, figures)) in lanes.into_iter().zip(rounds).enumerate() {
            self.refuse_idleness(executor, side, &lane.total.load)?;
            parts.push(SideRound { side, figures, measured: lane.total, observed: None });
        }
        // Short turns are too short for the kernel's and the server's figures, and mix those of
        // the sides. So in some rounds each side also runs alone.
        if let Some(length) = self.division.observed_turn(self.finished()) {
            let observe =
                Some(Observe { closely: true, counts_workers: true, ..Observe::default() });
            let turn = Turn { observe, is_last: true, ..Turn::plain(length) };
            for &(side, clients) in sides {
                let observed = executor.drive(side, &turn, &mut [])?;
                let round = std::mem::take(&mut parts[side].figures);
                parts[side].figures = figures::with_observed(round, &observed, clients);
                parts[side].observed = Some(observed);
            }
        }
        Ok(parts)
    }

    fn refuse_idleness(
        &self,
        executor: &impl Executor,
        side: usize,
        load: &Measurement,
    ) -> Result<(), ExperimentError> {
        match load.tps() > 0.0 {
            true => Ok(()),
            false => Err(ExperimentError::idle(self.schedule.name(side), load, || {
                executor.diagnose(side)
            })),
        }
    }

    /// The point as the finished rounds have it, if there are any.
    fn write_up(&self, executor: &impl Executor, finish: Finish) -> Option<ComparePoint> {
        let side = |(index, results): (usize, &SideResults)| {
            let mut measured = results.measured.get()?;
            measured.load.warmup.merge(&results.uncounted);
            let mut run = match results.observed.get() {
                Some(observed) => figures::record_turns(executor, index, measured, observed),
                None => executor.record(index, measured),
            };
            run.warnings
                .extend(warnings::capped(self.schedule.warmup()).filter(|_| results.was_cold));
            let (variant, instance) = (self.schedule.name(index), self.schedule.instances[index]);
            let build = run.server.build.clone();
            let rounds = figures::with_workers(results.rounds.clone(), &run);
            Some(Side { variant, instance, build, rounds, run })
        };
        let mut point = ComparePoint {
            point: self.point,
            comparisons: Vec::new(),
            slice_ns: self.division.turn(),
            round_overhead_ns: Some(self.trial.overhead)
                .filter(|&it| it > Nanos::ZERO && self.schedule.is_sliced()),
            placements: self.trial.tried.clone(),
            incomplete: finish == Finish::Incomplete,
            stopped_early: finish == Finish::Early,
            sides: self.sides.iter().enumerate().map(side).collect::<Option<_>>()?,
        };
        point.comparisons = comparisons(&point, &self.schedule.method);
        Some(point)
    }

    pub fn planned(&self) -> Division {
        self.division
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Finish {
    AsPlanned,
    Early,
    Incomplete,
}
