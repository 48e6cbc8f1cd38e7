//! `sweep`, `compare` and `prove`: schedules of engine runs.
//!
//! A schedule knows only the [`Executor`] trait. [`live::LiveExecutor`] implements it with servers and
//! engines, and the tests with known numbers.

mod capacity;
mod compare;
mod error;
mod executor;
mod handicap;
mod live;
mod method;
mod order;
mod plan;
mod progress;
mod prove;
mod rounds;
mod sweep;
mod tally;
#[cfg(test)]
mod tests;
mod warm;
mod warnings;

pub use self::error::ExperimentError;
use self::executor::Executor;
pub use self::plan::*;
use crate::caller::{Caller, Event};
use crate::record::Record;

/// An experiment that ends early has both: its finished points, and the reason.
#[derive(Debug)]
pub struct ExperimentOutcome {
    pub record: Option<Record>,
    pub error: Option<ExperimentError>,
}

pub fn run(experiment: &Experiment, caller: &Caller) -> ExperimentOutcome {
    let outcome = match experiment {
        Experiment::Sweep(plan) => sweep::run(plan, caller),
        Experiment::Compare(plan) => compare::run(plan, caller),
        Experiment::Prove(plan) => prove::run(plan, caller),
    };
    caller.emit(Event::StatusEnded);
    outcome.unwrap_or_else(|error| ExperimentOutcome { record: None, error: Some(error) })
}
