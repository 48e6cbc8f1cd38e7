//! Measuring several sides at one point, in rounds.

use super::executor::Turn;
use super::handicap::Work;
use super::method::Division;
use super::order::TurnOrder;
use super::progress::ExperimentProgress;
use super::tally::{self, Tally};
use super::warm::{self, Warmth};
use super::{Executor, ExperimentError, warnings};
use crate::engine::{Handicap, Measurement};
use crate::plan::Warmup;
use crate::record::{Alternation, Method, Point, Round, Side};
use crate::script::Rng;
use crate::time::Nanos;

/// Without a warm-up, the length of a slice is still chosen from this much load.
const SAMPLE: Nanos = Nanos::millis(50);

#[derive(Debug)]
pub struct RoundSchedule {
    pub method: Method,
    /// One for each side.
    pub names: Vec<String>,
    pub warmup: Warmup,
    /// Whether the number of rounds is rawbench's own choice.
    pub may_cut_rounds: bool,
    /// Whether every side but the first wastes as much CPU as the first uses.
    pub handicapped: bool,
}

#[derive(Debug)]
pub struct Measured {
    pub sides: Vec<Side>,
    pub turn: Nanos,
    /// Per transaction, by the end.
    pub handicap: Nanos,
}

impl RoundSchedule {
    pub fn measure(
        &self,
        executor: &mut impl Executor,
        point: Point,
        progress: &mut ExperimentProgress,
    ) -> Result<Measured, ExperimentError> {
        let all: Vec<_> = (0..self.names.len()).collect();
        let salt = u64::from(point.clients) << 32 | u64::from(point.pipeline);
        let mut order = TurnOrder::new(Rng::seeded(self.method.seed ^ salt));
        let in_blocks = self.method.alternation != Alternation::Slices;
        let mut series = Series {
            schedule: self,
            point,
            division: in_blocks.then(|| Division::blocks(&self.method, all.len())),
            turn_order: order.fork(),
            accounts: all.iter().map(|_| SideResults::default()).collect(),
            normal_work: Work::default(),
        };
        let mut round = 0;
        while round < series.rounds() {
            progress.round(point, round, series.rounds());
            executor.begin_round(round)?;
            for sides in order.draw(&all).chunks(if in_blocks { 1 } else { all.len() }) {
                series.connect_and_measure(executor, sides, progress)?;
            }
            round += 1;
        }
        Ok(series.finish())
    }

    /// With the lead-ins and the switching, but without any preparation.
    pub fn time_under_load(&self) -> Nanos {
        let is_sliced = self.method.alternation == Alternation::Slices;
        self.method.time_ns.scaled(if is_sliced { 1.3 } else { 1.07 })
    }
}

/// The rounds of one point, while they run.
struct Series<'s> {
    schedule: &'s RoundSchedule,
    point: Point,
    /// For slices, `None` until the first warm-up has shown the latency.
    division: Option<Division>,
    turn_order: TurnOrder,
    accounts: Vec<SideResults>,
    /// Of the first side.
    normal_work: Work,
}

#[derive(Default)]
struct SideResults {
    round: Tally,
    total: Tally,
    rounds: Vec<Round>,
    /// Whether any round's warm-up ended before it had settled.
    was_cold: bool,
    side: Option<Side>,
}

impl Series<'_> {
    fn rounds(&self) -> u32 {
        self.division.map_or(self.schedule.method.rounds, |division| division.rounds)
    }

    /// Connects these sides, warms them, and gives them their turns of one round.
    fn connect_and_measure(
        &mut self,
        executor: &mut impl Executor,
        sides: &[usize],
        progress: &mut ExperimentProgress,
    ) -> Result<(), ExperimentError> {
        executor.open(sides, self.point)?;
        let mut warmths = warm::warm(executor, sides, self.point.clients, self.schedule.warmup)?;
        let division = match self.division {
            Some(division) => division,
            None => {
                let samples = samples(executor, sides, &mut warmths)?;
                self.normal_work.add(&samples[0]);
                let RoundSchedule { method, may_cut_rounds, .. } = self.schedule;
                let division = Division::slices(method, *may_cut_rounds, &samples);
                let time = division.time(sides.len());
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
        };

        let before: Vec<_> = sides.iter().map(|&side| executor.usage(side)).collect();
        for _ in 0..division.turns {
            let order = if sides.len() > 1 { self.turn_order.draw(sides) } else { sides.into() };
            for side in order {
                let turn = Turn { handicap: self.handicap(side), ..Turn::measured(division.turn) };
                let measurement = executor.drive(side, turn)?;
                if side == 0 {
                    self.normal_work.add(&measurement);
                }
                self.accounts[side].round.add(measurement);
            }
        }
        for ((&side, before), warmth) in sides.iter().zip(before).zip(warmths) {
            let mut round = self.accounts[side].round.take();
            // Sides that differ by a handicap may share their backends.
            let after = executor.usage(side).filter(|_| !self.schedule.handicapped);
            let figures = Round {
                tps: round.tps(),
                p50_ns: round.latency.quantile(0.5),
                p99_ns: round.latency.quantile(0.99),
                backend: warm::backend_cost(before, after, &round),
            };
            round.warmup.merge(&warmth.counts);
            self.accounts[side].was_cold |= !warmth.is_settled;
            self.end_round(executor, side, figures, round)?;
        }
        executor.close()
    }

    fn handicap(&self, side: usize) -> Handicap {
        match side > 0 && self.schedule.handicapped {
            true => self.normal_work.handicap(),
            false => Handicap::default(),
        }
    }

    fn end_round(
        &mut self,
        executor: &mut impl Executor,
        side: usize,
        figures: Round,
        mut round: Measurement,
    ) -> Result<(), ExperimentError> {
        let (variant, rounds) = (self.schedule.names[side].clone(), self.rounds());
        if figures.tps == 0.0 {
            return Err(ExperimentError::Idle(variant));
        }
        let account = &mut self.accounts[side];
        tally::fold_series(&mut round);
        account.total.add(round);
        account.rounds.push(figures);
        if account.rounds.len() == rounds as usize {
            let total = account.total.take();
            let is_sliced = self.schedule.method.alternation == Alternation::Slices;
            let long_drains = warnings::long_drains(&total).filter(|_| is_sliced);
            let mut run = executor.record(side, total);
            run.warnings.extend(long_drains);
            run.warnings
                .extend(warnings::capped(self.schedule.warmup).filter(|_| account.was_cold));
            account.side = Some(Side { variant, rounds: account.rounds.clone(), run });
        }
        Ok(())
    }

    fn finish(self) -> Measured {
        Measured {
            sides: self.accounts.into_iter().filter_map(|account| account.side).collect(),
            turn: self.division.map_or(Nanos::ZERO, |division| division.turn),
            handicap: self.normal_work.per_transaction(),
        }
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
