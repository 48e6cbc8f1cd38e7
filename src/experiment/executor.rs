//! What a schedule asks of the world.

use super::ExperimentError;
use crate::engine::{Handicap, Measurement};
use crate::record::{Point, Run, Usage};
use crate::time::Nanos;

/// A round is `begin_round` and then, for all sides or for each in turn: `open`, any number of
/// calls to `drive`, perhaps `record`, and `close`. Sides are named by their index.
pub trait Executor {
    /// Rounds count from 0 at each point.
    fn begin_round(&mut self, round: u32) -> Result<(), ExperimentError>;

    /// Connects these sides, in this order, to servers that are ready.
    fn open(&mut self, sides: &[usize], point: Point) -> Result<(), ExperimentError>;

    /// A turn that a fault or a signal cuts short is an error.
    fn drive(&mut self, side: usize, turn: Turn) -> Result<Measurement, ExperimentError>;

    /// What the side's backends have used so far, if they can be seen.
    fn usage(&self, side: usize) -> Option<Usage>;

    /// Writes up all that the side has measured since the last such call.
    fn record(&mut self, side: usize, total: Measurement) -> Run;

    /// Disconnects every side, and waits for the backends to exit.
    fn close(&mut self) -> Result<(), ExperimentError>;
}

/// One side's load, from a standing start to the end of its drain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Turn {
    pub lead_in: Nanos,
    pub length: Nanos,
    pub handicap: Handicap,
    /// False for a step of a warm-up.
    pub counts: bool,
}

impl Turn {
    pub fn warming(length: Nanos) -> Self {
        Self { length, ..Self::default() }
    }

    /// The lead-in lets queues form and the CPUs' caches refill.
    pub fn measured(length: Nanos) -> Self {
        let longest = length.scaled(0.05).clamp(Nanos::millis(100), Nanos::secs(10));
        let lead_in = length.scaled(0.25).min(longest);
        Self { lead_in, length, handicap: Handicap::default(), counts: true }
    }
}
