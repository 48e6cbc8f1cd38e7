//! Short runs before a point's rounds. They choose the placement, and show how long a transaction
//! and a round's overhead take. None of their figures goes into the result.

use super::executor::Visit;
use super::progress::ExperimentProgress;
use super::{Executor, ExperimentError, warm};
use crate::engine::Measurement;
use crate::plan::{Loops, PinBackends, Setting, Warmup};
use crate::record::{Counts, TriedPlacement};
use crate::testbed::Turn;
use crate::time::Nanos;

/// The length of each side's run is this share of `-T`, within limits.
const SAMPLE_SHARE: f64 = 0.01;
const SAMPLE_MIN: Nanos = Nanos::millis(20);
const SAMPLE_MAX: Nanos = Nanos::millis(100);

/// A later candidate must be this many times as fast as an earlier one. The first keeps each
/// exchange on one CPU, which a stall of any other then leaves alone.
const ADVANTAGE_MIN: f64 = 1.25;

#[derive(Debug, Default)]
pub struct Trial {
    /// The best of the candidates.
    pub placement: Option<Setting>,
    /// All the candidates, the best first.
    pub tried: Vec<TriedPlacement>,
    /// What restarting, connecting and warming up take in one round.
    pub overhead: Nanos,
    /// What the trial itself took.
    pub length: Nanos,
    /// A run of each side, under the best placement.
    pub samples: Vec<Measurement>,
    /// For each side, all that it did.
    pub counts: Vec<Counts>,
}

pub struct TrialPlan<'a> {
    /// Each with its number of clients. The first decides on the placement.
    pub sides: &'a [(usize, u32)],
    pub candidates: Vec<(Loops, PinBackends)>,
    pub warmup: Warmup,
    pub time: Nanos,
}

impl TrialPlan<'_> {
    pub fn run(
        self,
        executor: &mut impl Executor,
        visit: &Visit,
        progress: &ExperimentProgress,
    ) -> Result<Trial, ExperimentError> {
        let mut trial =
            Trial { counts: vec![Counts::default(); self.sides.len()], ..Trial::default() };
        let mut candidates = Vec::from_iter(self.candidates.iter().cloned().map(Some));
        candidates.resize(candidates.len().max(1), None);
        let (mut best, began) = (f64::INFINITY, executor.elapsed());
        for (number, candidate) in (1..).zip(candidates) {
            let placement =
                candidate.clone().map(|(loops, mode)| Setting::Placement(loops, Some(mode)));
            let visit = Visit { trial: Some(number), ..visit.with(placement.clone()) };
            let (overhead, samples) = self.sample(executor, &visit, &mut trial.counts, progress)?;
            // The first restart is slower than those to come, since it writes out the new tables.
            trial.overhead = if number == 1 { overhead } else { overhead.min(trial.overhead) };
            // In a closed loop the lowest latency is the highest tps, and under a rate it is all
            // that can differ.
            let latency = samples[0].latency.moments().mean().unwrap_or(f64::MAX);
            let tried = candidate.map(|(_, backends)| TriedPlacement {
                backends,
                loops: samples[0].loops.len() as u32,
                tps: samples[0].tps(),
            });
            if latency * ADVANTAGE_MIN < best || number == 1 {
                trial.tried.splice(..0, tried);
                (best, trial.placement, trial.samples) = (latency, placement, samples);
            } else {
                trial.tried.extend(tried);
            }
        }
        Ok(Trial { length: executor.elapsed() - began, ..trial })
    }

    /// Gives the time that all but the samples took, and the samples.
    fn sample(
        &self,
        executor: &mut impl Executor,
        visit: &Visit,
        counts: &mut [Counts],
        progress: &ExperimentProgress,
    ) -> Result<(Nanos, Vec<Measurement>), ExperimentError> {
        // The cost of a warm-up of a fixed length is known without waiting for it.
        let warmup = match self.warmup {
            Warmup::Fixed(length) => Warmup::Fixed(length.min(SAMPLE_MAX)),
            other => other,
        };
        let skipped = (self.warmup.longest() - warmup.longest()).scaled(self.sides.len() as f64);
        let began = executor.elapsed();
        executor.open(&Vec::from_iter(self.sides.iter().map(|&(side, _)| side)), visit)?;
        let warmed = warm::warm(executor, self.sides, warmup, false, progress)?;
        let ready = executor.elapsed();
        let turn = Turn::plain(self.time.scaled(SAMPLE_SHARE).clamp(SAMPLE_MIN, SAMPLE_MAX));
        let mut samples = Vec::new();
        for ((&(side, _), warmed), counts) in self.sides.iter().zip(warmed).zip(counts) {
            let sample = executor.drive(side, &turn, &mut [])?.load;
            counts.merge(&warmed.counts);
            counts.merge(&sample.all_counts());
            samples.push(sample);
        }
        let sampled = executor.elapsed();
        executor.close();
        Ok((ready - began + skipped + (executor.elapsed() - sampled), samples))
    }
}
