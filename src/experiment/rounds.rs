//! Measuring several sides at one point, in rounds.

use std::collections::BTreeMap;

use super::executor::Turn;
use super::method::Division;
use super::order::TurnOrder;
use super::progress::ExperimentProgress;
use super::tally::{self, Tally};
use super::warm::{self, Warmth};
use super::{Executor, ExperimentError, warnings};
use crate::analysis::comparisons;
use crate::engine::Measurement;
use crate::plan::Warmup;
use crate::record::{Alternation, ComparePoint, Method, Point, Round, Side, Warning, WarningCode};
use crate::script::Rng;
use crate::time::Nanos;

/// Without a warm-up, the length of a slice is still chosen from this much load.
const SAMPLE: Nanos = Nanos::millis(50);
/// Slices are too short for the server's counters, so in this many rounds each side gets one more
/// turn for them, of this length at most.
const COUNTED_ROUNDS: u32 = 12;
const COUNTED_TURN_MAX: Nanos = Nanos::millis(250);
/// With fewer transactions per client in a turn, the window's edges can err alike in every round.
const RESOLVING_TRANSACTIONS: u64 = 3;
/// No earlier interval is finite.
const FIRST_STOP: u32 = 8;
const EXAMINATION_MAX: Nanos = Nanos::secs(5);

#[derive(Debug)]
pub struct RoundSchedule {
    pub method: Method,
    /// One for each side.
    pub names: Vec<String>,
    pub warmup: Warmup,
    /// Whether the number of rounds is rawbench's own choice.
    pub may_cut_rounds: bool,
    /// Whether the server's counters are read.
    pub observes: bool,
    /// Whether each side gets a turn for `--during` or `--profile`.
    pub examines: bool,
}

impl RoundSchedule {
    /// After an error, the point has the rounds that every side finished, if there are any.
    /// `is_settled` is asked of a point that could end early.
    pub fn measure(
        &self,
        executor: &mut impl Executor,
        (number, point): (Option<usize>, Point),
        is_settled: impl Fn(&ComparePoint) -> bool,
        progress: &mut ExperimentProgress,
    ) -> (Option<ComparePoint>, Result<(), ExperimentError>) {
        let salt = u64::from(point.clients) << 32 | u64::from(point.pipeline);
        let mut order = TurnOrder::new(Rng::seeded(self.method.seed ^ salt));
        let in_blocks = self.method.alternation != Alternation::Slices;
        let mut rounds = PointRounds {
            schedule: self,
            point,
            division: in_blocks.then(|| Division::blocks(&self.method, self.names.len())),
            turn_order: order.fork(),
            sides: self.names.iter().map(|_| SideResults::default()).collect(),
            finished: 0,
        };
        while rounds.finished < rounds.planned() {
            if let Err(error) = rounds.run_round(executor, &mut order, progress) {
                let point = (rounds.finished > 0).then(|| rounds.write_up(executor, true, false));
                return (point, Err(error));
            }
            let done = rounds.finished;
            let may_stop = self.method.stop_early && done >= FIRST_STOP && done < rounds.planned();
            // Only whole pairs of rounds have a balanced order.
            if may_stop
                && done.is_multiple_of(2)
                && is_settled(&rounds.write_up(executor, false, true))
            {
                break;
            }
        }
        let mut measured = rounds.write_up(executor, false, rounds.finished < rounds.planned());
        let outcome = if self.examines {
            self.examine(executor, &mut measured, number, rounds.finished, progress)
        } else {
            Ok(())
        };
        (Some(measured), outcome)
    }

    /// One more round, outside the measured time. `number` tells the point from others.
    fn examine(
        &self,
        executor: &mut impl Executor,
        measured: &mut ComparePoint,
        number: Option<usize>,
        round: u32,
        progress: &ExperimentProgress,
    ) -> Result<(), ExperimentError> {
        let length = Nanos(self.method.time_ns.0 / self.names.len() as u64).min(EXAMINATION_MAX);
        let mut baseline = None;
        executor.begin_round(round)?;
        for (index, side) in measured.sides.iter_mut().enumerate() {
            let build = self.names[..=index].iter().filter(|name| **name == side.variant).count();
            let parts = [
                Some(side.variant.clone()),
                (build > 1).then(|| format!("build{build}")),
                number.map(|it| format!("point{}", it + 1)),
            ];
            executor.open(&[index], measured.point)?;
            warm::warm(executor, &[index], measured.point.clients, self.warmup, progress)?;
            match executor.examine(
                index,
                length,
                &Vec::from_iter(parts.into_iter().flatten()).join("."),
            ) {
                Ok(sampled) => {
                    side.run.profile = sampled.as_ref().map(|it| it.record(baseline.as_ref()));
                    baseline = if index == 0 { sampled } else { baseline };
                }
                Err(ExperimentError::Profile(error)) => {
                    let text = format!("there is no profile: {error}");
                    side.run.warnings.push(Warning::new(WarningCode::ProfileIncomplete, text));
                }
                Err(error) => return Err(error),
            }
            executor.close()?;
        }
        Ok(())
    }
}

/// The rounds of one point, while they run.
struct PointRounds<'s> {
    schedule: &'s RoundSchedule,
    point: Point,
    /// For slices, `None` until the first warm-up has shown the latency.
    division: Option<Division>,
    turn_order: TurnOrder,
    sides: Vec<SideResults>,
    finished: u32,
}

#[derive(Default)]
struct SideResults {
    /// The round under way, which counts only once every side has finished it.
    pending: Option<(Round, Measurement)>,
    total: Tally,
    rounds: Vec<Round>,
    /// Whether any round's warm-up ended before it had settled.
    was_cold: bool,
}

impl PointRounds<'_> {
    fn planned(&self) -> u32 {
        self.division.map_or(self.schedule.method.rounds, |division| division.rounds)
    }

    fn is_sliced(&self) -> bool {
        self.schedule.method.alternation == Alternation::Slices
    }

    fn run_round(
        &mut self,
        executor: &mut impl Executor,
        order: &mut TurnOrder,
        progress: &mut ExperimentProgress,
    ) -> Result<(), ExperimentError> {
        progress.round(self.point, self.finished, self.planned());
        executor.begin_round(self.finished)?;
        progress.restart_pace();
        let all = order.draw(&Vec::from_iter(0..self.sides.len()));
        for sides in all.chunks(if self.is_sliced() { all.len() } else { 1 }) {
            self.connect_and_measure(executor, sides, progress)?;
        }
        for side in &mut self.sides {
            let (figures, mut round) = side.pending.take().expect("every side has had its turns");
            tally::fold_series(&mut round);
            side.total.add(round);
            side.rounds.push(figures);
        }
        self.finished += 1;
        Ok(())
    }

    /// Connects these sides, warms them, and gives them their turns of one round.
    fn connect_and_measure(
        &mut self,
        executor: &mut impl Executor,
        sides: &[usize],
        progress: &mut ExperimentProgress,
    ) -> Result<(), ExperimentError> {
        executor.open(sides, self.point)?;
        let mut warmths =
            warm::warm(executor, sides, self.point.clients, self.schedule.warmup, progress)?;
        let division = match self.division {
            Some(division) => division,
            None => self.divide_into_slices(&samples(executor, sides, &mut warmths)?, progress),
        };
        let before: Vec<_> = sides.iter().map(|&side| executor.usage(side)).collect();
        let mut turns: BTreeMap<usize, (Tally, BTreeMap<_, _>)> = BTreeMap::new();
        for _ in 0..division.turns {
            let order = if sides.len() > 1 { self.turn_order.draw(sides) } else { sides.into() };
            for side in order {
                let (turn, (tally, counted)) =
                    (Turn::measured(division.turn), turns.entry(side).or_default());
                let measurement;
                (measurement, *counted) = match self.schedule.observes && !self.is_sliced() {
                    true => executor.drive_and_count(side, turn)?,
                    false => (executor.drive(side, turn)?, BTreeMap::new()),
                };
                tally.add(measurement);
            }
        }
        let after: Vec<_> = sides.iter().map(|&side| executor.usage(side)).collect();
        for (place, &side) in sides.iter().enumerate() {
            let (mut tally, mut per_transaction) = turns.remove(&side).unwrap_or_default();
            let mut round = tally.take();
            if round.tps() == 0.0 {
                let cause = cause_of_idleness(&round).or_else(|| executor.diagnose(side));
                return Err(ExperimentError::Idle {
                    name: self.schedule.names[side].clone(),
                    cause,
                });
            }
            if self.schedule.observes && self.is_sliced() && self.finished < COUNTED_ROUNDS {
                let length = division.turn.max(round.window.min(COUNTED_TURN_MAX));
                per_transaction = executor.drive_and_count(side, Turn::warming(length))?.1;
            }
            let (count, clients) = (round.transactions.in_window(), u64::from(self.point.clients));
            let is_coarse = count < RESOLVING_TRANSACTIONS * clients * u64::from(division.turns);
            let figures = Round {
                tps_doubt: round
                    .edges
                    .filter(|_| is_coarse)
                    .map_or(0.0, |it| it.doubt_share(count)),
                backend: warm::backend_cost(before[place], after[place], &round),
                per_transaction,
                ..tally::round_figures(&round)
            };
            round.warmup.merge(&warmths[place].counts);
            self.sides[side].was_cold |= !warmths[place].is_settled;
            self.sides[side].pending = Some((figures, round));
        }
        executor.close()
    }

    fn divide_into_slices(
        &mut self,
        samples: &[Measurement],
        progress: &mut ExperimentProgress,
    ) -> Division {
        let RoundSchedule { method, may_cut_rounds, .. } = self.schedule;
        let division = Division::slices(method, *may_cut_rounds, samples);
        let time = division.time(samples.len());
        if time > method.time_ns.scaled(1.2) {
            progress.line(format_args!(
                "transactions at {} are slow, so slices are long and it takes {:.0} s to \
                 measure; --method blocks keeps to -T",
                self.point,
                time.as_secs_f64()
            ));
        }
        *self.division.insert(division)
    }

    /// The point as the finished rounds have it.
    fn write_up(
        &self,
        executor: &mut impl Executor,
        incomplete: bool,
        stopped_early: bool,
    ) -> ComparePoint {
        let side = |(index, results): (usize, &SideResults)| {
            let total = results.total.get();
            let long_drains = warnings::long_drains(&total).filter(|_| self.is_sliced());
            let mut run = executor.record(index, total);
            run.warnings.extend(long_drains);
            run.warnings
                .extend(warnings::capped(self.schedule.warmup).filter(|_| results.was_cold));
            Side {
                variant: self.schedule.names[index].clone(),
                rounds: results.rounds.clone(),
                run,
            }
        };
        let mut point = ComparePoint {
            point: self.point,
            comparisons: Vec::new(),
            slice_ns: self.division.map_or(Nanos::ZERO, |division| division.turn),
            incomplete,
            stopped_early,
            sides: self.sides.iter().enumerate().map(side).collect(),
        };
        point.comparisons = comparisons(&point, &self.schedule.method);
        point
    }
}

fn cause_of_idleness(round: &Measurement) -> Option<String> {
    match round.breakdown.errors.iter().max_by_key(|error| error.count) {
        _ if !round.outages.is_empty() => {
            Some("the connections were lost; see the server's log".into())
        }
        error => error.map(|error| format!("they failed with: {}", error.message)),
    }
}

/// The last step of each side's warm-up, or a step made for the purpose.
fn samples(
    executor: &mut impl Executor,
    sides: &[usize],
    warmths: &mut [Warmth],
) -> Result<Vec<Measurement>, ExperimentError> {
    let sample = |(&side, warmth): (&usize, &mut Warmth)| match warmth.last.take() {
        Some(step) => Ok(step),
        None => executor
            .drive(side, Turn::warming(SAMPLE))
            .inspect(|step| warmth.counts.merge(&tally::all_counts(step))),
    };
    sides.iter().zip(warmths).map(sample).collect()
}
