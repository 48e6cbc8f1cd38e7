//! What an experiment is asked to do.

use std::num::NonZeroU32;

use crate::plan::{Length, RunPlan};
use crate::record::{Alternation, Point};
use crate::time::Nanos;

#[derive(Debug, Clone, PartialEq)]
pub enum Experiment {
    Sweep(SweepPlan),
    Compare(ComparePlan),
    Prove(ProvePlan),
}

#[derive(Debug, Clone, PartialEq)]
pub struct SweepPlan {
    pub run: RunPlan,
    pub grid: Grid,
    /// Whether the client count is to be found, from the grid's one value upwards.
    pub search_clients: bool,
    /// The same for the pipeline depth.
    pub search_depth: bool,
    /// The run's options, quoted for a shell, without those that the grid holds.
    pub options: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ComparePlan {
    /// At least two, of which the first is the baseline.
    pub sides: Vec<SidePlan>,
    pub grid: Grid,
    /// `None` leaves the choice to the workload.
    pub alternation: Option<Alternation>,
    pub precision: Precision,
    pub before_round: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProvePlan {
    pub run: RunPlan,
    pub precision: Precision,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Precision {
    /// At least two. `None` leaves the choice to the method.
    pub rounds: Option<u32>,
    pub margin: f64,
}

/// The values to combine: each list ascends, and only `rates` may be empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Grid {
    pub clients: Vec<u32>,
    pub pipelines: Vec<u32>,
    pub rates: Vec<f64>,
}

impl Grid {
    /// The rate changes fastest, then the clients. The last point is the largest.
    pub fn points(&self) -> Vec<Point> {
        let closed_loop = self.rates.is_empty().then_some(None);
        let rates = self.rates.iter().copied().map(Some).chain(closed_loop);
        let mut points = Vec::new();
        for &pipeline in &self.pipelines {
            for &clients in &self.clients {
                points.extend(rates.clone().map(|rate| Point { clients, pipeline, rate }));
            }
        }
        points
    }

    pub fn largest(&self) -> Point {
        let last = |values: &[u32]| values.last().copied().unwrap_or(1);
        let rate = self.rates.last().copied();
        Point { clients: last(&self.clients), pipeline: last(&self.pipelines), rate }
    }
}

/// One build of one variant.
#[derive(Debug, Clone, PartialEq)]
pub struct SidePlan {
    /// Empty outside a comparison.
    pub name: String,
    /// As they may be shown.
    pub options: String,
    pub run: RunPlan,
    pub own: OwnLoad,
}

/// What a variant sets in place of the point's values.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct OwnLoad {
    pub clients: Option<u32>,
    pub pipeline: Option<u32>,
    pub rate: Option<f64>,
}

impl SidePlan {
    pub fn lone(run: RunPlan) -> Self {
        Self { name: String::new(), options: String::new(), run, own: OwnLoad::default() }
    }

    pub fn at(&self, point: Point) -> RunPlan {
        let positive = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        let mut plan = self.run.clone();
        plan.load.clients = positive(self.own.clients.unwrap_or(point.clients));
        plan.load.pipeline = positive(self.own.pipeline.unwrap_or(point.pipeline));
        plan.load.rate = self.own.rate.or(point.rate);
        plan
    }
}

/// The measured time per point. Experiments refuse `-t`.
pub(super) fn measured_time(plan: &RunPlan) -> Nanos {
    match plan.length {
        Length::Time(time) => time,
        Length::Transactions(_) => Nanos::ZERO,
    }
}
