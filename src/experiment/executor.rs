//! What a schedule asks of the world.

use std::collections::BTreeMap;

use super::ExperimentError;
use crate::engine::{Behaviour, Handicap, Measurement, Waiting, Watcher};
use crate::profile::Sampled;
use crate::record::{Point, Run, Usage};
use crate::time::Nanos;

/// A round is `begin_round` and then, for all sides or for each in turn: `open`, any number of
/// turns, and `close`. Sides are named by their index. A turn that a fault or a signal cuts short
/// is an error.
pub trait Executor {
    /// Rounds count from 0 at each point.
    fn begin_round(&mut self, round: u32) -> Result<(), ExperimentError>;

    /// Connects these sides, in this order, to servers that are ready.
    fn open(&mut self, sides: &[usize], point: Point) -> Result<(), ExperimentError>;

    fn drive(&mut self, side: usize, turn: Turn) -> Result<Measurement, ExperimentError>;

    /// Also gives what the server did per transaction meanwhile, as far as that can be seen.
    fn drive_and_count(
        &mut self,
        side: usize,
        turn: Turn,
    ) -> Result<(Measurement, BTreeMap<String, f64>), ExperimentError>;

    /// One turn of the first side at a rate of its own, or in a closed loop, written up by itself.
    fn step(
        &mut self,
        turn: Turn,
        rate: Option<f64>,
        watcher: &mut dyn Watcher,
    ) -> Result<Run, ExperimentError>;

    /// One turn of the first side, in which its client changes from slice to slice without a
    /// pause. The watcher gets an interval for each quarter of a slice.
    fn switch(
        &mut self,
        slice: Nanos,
        clients: &[ClientMode],
        watcher: &mut dyn Watcher,
    ) -> Result<(), ExperimentError>;

    /// An ordinary turn of the first side, with this client.
    fn drive_as(&mut self, client: ClientMode, turn: Turn) -> Result<Measurement, ExperimentError>;

    /// Whether the first side's loops sleep although they have their cores to themselves.
    fn could_spin(&self) -> bool;

    /// Gives the side more load for `--during` and `--profile`, outside the measured time.
    fn examine(
        &mut self,
        side: usize,
        length: Nanos,
        label: &str,
    ) -> Result<Option<Sampled>, ExperimentError>;

    /// What the side's backends have used so far, if they can be seen.
    fn usage(&self, side: usize) -> Option<Usage>;

    /// What the server says of why the side's transactions do not end.
    fn diagnose(&mut self, side: usize) -> Option<String>;

    /// Writes up what the side has measured at this point. It may have been closed.
    fn record(&mut self, side: usize, total: Measurement) -> Run;

    /// Disconnects every side, and waits for the backends to exit.
    fn close(&mut self) -> Result<(), ExperimentError>;
}

/// One side's load, from a standing start to the end of its drain.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Turn {
    pub lead_in: Nanos,
    pub length: Nanos,
    /// False outside the measured time.
    pub counts: bool,
}

impl Turn {
    pub fn warming(length: Nanos) -> Self {
        Self { length, ..Self::default() }
    }

    /// The lead-in lets queues form and the CPUs' caches refill.
    pub fn measured(length: Nanos) -> Self {
        let longest = length.scaled(0.05).clamp(Nanos::millis(100), Nanos::secs(10));
        Self { lead_in: length.scaled(0.25).min(longest), length, counts: true }
    }
}

/// How the client behaves in one slice of `prove`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientMode {
    Normal,
    Handicapped(Handicap),
    Spinning,
}

impl ClientMode {
    pub fn behaviour(self, normal: Behaviour) -> Behaviour {
        match self {
            Self::Normal => normal,
            Self::Handicapped(handicap) => Behaviour { handicap, ..normal },
            Self::Spinning => Behaviour { waiting: Waiting::Spin, ..normal },
        }
    }
}
