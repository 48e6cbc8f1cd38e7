//! The load of `prove`: an ordinary window of each client, and then their slices.

use super::CEILING_TIME;
use super::handicap::Work;
use super::slices::{SliceSorter, SortedSide};
use super::slicing::Slicing;
use crate::engine::Measurement;
use crate::experiment::executor::{ClientMode, Turn};
use crate::experiment::order::TurnOrder;
use crate::experiment::plan::measured_time;
use crate::experiment::progress::ExperimentProgress;
use crate::experiment::{Executor, ExperimentError, ProvePlan, warm, warnings};
use crate::record::{Point, Side, Warning};
use crate::script::Rng;
use crate::time::Nanos;

pub const NAMES: [&str; 3] = ["the normal client", "the handicapped client", "the spinning client"];

pub struct Turns {
    pub work: Work,
    pub slicing: Slicing,
    /// In the order of [`NAMES`].
    pub sides: Vec<Side>,
    pub cold_start: Option<Warning>,
    /// What cut the slices short.
    pub error: Option<ExperimentError>,
}

impl Turns {
    pub fn take(
        executor: &mut impl Executor,
        plan: &ProvePlan,
        progress: &mut ExperimentProgress,
    ) -> Result<Self, ExperimentError> {
        let point = Point::of(&plan.run.load);
        progress.round(point, 0, 1);
        executor.begin_round(0)?;
        executor.open(&[0], point)?;
        let warmth =
            warm::warm(executor, &[0], point.clients, plan.run.warmup, progress)?.remove(0);

        // The normal client's window gives the verdict, and the work that the handicap repeats.
        let length =
            measured_time(&plan.run).scaled(0.15).clamp(Nanos::millis(200), Nanos::secs(5));
        let mut normal = executor.drive(0, Turn::measured(length))?;
        normal.warmup.merge(&warmth.counts);
        let work = Work::of(&normal);
        let mut modes = vec![ClientMode::Normal, ClientMode::Handicapped(work.handicap())];
        modes.extend(
            (executor.could_spin() && point.rate.is_none()).then_some(ClientMode::Spinning),
        );
        let slicing = Slicing::of(plan, &normal, modes.len());
        let judged = executor.record(0, normal.clone());

        let (mut orders, all) =
            (TurnOrder::new(Rng::seeded(plan.run.load.seed)), Vec::from_iter(0..modes.len()));
        let order: Vec<_> =
            (0..slicing.rounds * slicing.turns).flat_map(|_| orders.draw(&all)).collect();
        let shorter = Turn::measured(length.scaled(1.0 / 3.0).max(Nanos::millis(200)));
        let left = shorter.length.scaled((modes.len() - 1) as f64)
            + slicing.slice.scaled(order.len() as f64);
        progress
            .line(format_args!("expect about {:.0} s more", (left + CEILING_TIME).as_secs_f64()));

        let mut windows = vec![normal];
        for &mode in &modes[1..] {
            windows.push(executor.drive_as(mode, shorter)?);
        }
        let clients: Vec<_> = order.iter().map(|&side| modes[side]).collect();
        let mut sorter = SliceSorter::new(slicing, order, modes.len());
        let error = executor.switch(slicing.slice, &clients, &mut sorter).err();

        let side = |(name, (sorted, window)): (&str, (SortedSide, Measurement))| {
            let mut run = executor.record(0, completed(sorted.total.get(), window));
            (run.verdict, run.observation) = (judged.verdict.clone(), judged.observation.clone());
            run.warnings.clone_from(&judged.warnings);
            Side { variant: name.into(), rounds: sorted.rounds, run }
        };
        let sides =
            NAMES.into_iter().zip(sorter.sides.into_iter().zip(windows)).map(side).collect();
        let cold_start = warnings::capped(plan.run.warmup).filter(|_| !warmth.is_settled);
        Ok(Self { work, slicing, sides, cold_start, error })
    }
}

/// What the loops keep only for a whole window cannot be cut into slices.
fn completed(slices: Measurement, window: Measurement) -> Measurement {
    let Measurement { window_opened_since_epoch, warmup, rows, breakdown, .. } = window;
    Measurement { window_opened_since_epoch, warmup, rows, breakdown, ..slices }
}
