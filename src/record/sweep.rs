//! The record of a sweep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Run, Warning};
use crate::plan::Load;

/// One run for each of several loads.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    /// The finished points, in the order in which they were measured.
    pub points: Vec<SweepPoint>,
    /// The points, grouped so that only one option changes within a group.
    pub curves: Vec<Curve>,
    /// What a search settled on; null when the points were listed.
    pub found: Option<Found>,
    /// Why the sweep ended early, if it did.
    pub stopped: Option<String>,
    pub warnings: Vec<Warning>,
}

/// The load at one point of an experiment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    pub clients: u32,
    pub pipeline: u32,
    /// Transactions scheduled per second; null for a closed loop.
    pub rate: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweepPoint {
    #[serde(flatten)]
    pub point: Point,
    pub run: Run,
}

/// An option that an experiment varies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    Clients,
    Pipeline,
    Rate,
}

/// Throughput along one axis. The numbers are indexes into the sweep's `points`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Curve {
    pub axis: Axis,
    /// From the lightest load to the heaviest.
    pub points: Vec<usize>,
    /// The highest tps.
    pub peak: usize,
    /// The lightest load that reaches 95% of the peak; null if only the heaviest does.
    pub knee: Option<usize>,
    /// The first point beyond the peak from which tps stays below 80% of it.
    pub collapse: Option<usize>,
}

/// The lightest load that a search found to give the full throughput.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    /// An index into the sweep's `points`.
    pub point: usize,
    /// False if the search ran out of room while tps still rose.
    pub saturated: bool,
    /// A shell command that runs this point again, without any password.
    pub command: String,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::Clients, Self::Pipeline, Self::Rate];

    pub fn flag(self) -> &'static str {
        match self {
            Self::Clients => "-c",
            Self::Pipeline => "--pipeline",
            Self::Rate => "-R",
        }
    }
}

impl Point {
    pub fn of(load: &Load) -> Self {
        Self { clients: load.clients.get(), pipeline: load.pipeline.get(), rate: load.rate }
    }

    /// The load that was run, at the depth that the scripts allowed.
    pub fn of_run(run: &Run) -> Self {
        Self {
            pipeline: run.plan.layout.depth.get(),
            clients: run.plan.load.clients.get(),
            rate: run.plan.load.rate,
        }
    }

    /// `None` is the rate of a closed loop.
    pub fn along(&self, axis: Axis) -> Option<f64> {
        match axis {
            Axis::Clients => Some(self.clients.into()),
            Axis::Pipeline => Some(self.pipeline.into()),
            Axis::Rate => self.rate,
        }
    }
}

/// As options, such as `-c 8 --pipeline 4`.
impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "-c {}", self.clients)?;
        if self.pipeline > 1 {
            write!(f, " --pipeline {}", self.pipeline)?;
        }
        self.rate.map_or(Ok(()), |rate| write!(f, " -R {rate}"))
    }
}
