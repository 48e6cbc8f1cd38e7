//! What an experiment is asked to do.

use std::num::NonZeroU32;

use crate::plan::{Length, RunPlan};
use crate::record::{Alternation, EachValues, Point};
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
    /// Whether the highest rate that meets the conditions is to be found.
    pub search_rate: bool,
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
    pub stop_early: bool,
    /// Those that all variants share, as they may be shown.
    pub options: String,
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

/// The values to combine: each list of numbers ascends, and only the last two may be empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Grid {
    pub clients: Vec<u32>,
    pub pipelines: Vec<u32>,
    pub idles: Vec<u32>,
    pub rates: Vec<f64>,
    pub each: Vec<EachValues>,
}

impl Grid {
    /// The rate changes fastest, then the clients, and the variables slowest.
    pub fn points(&self) -> Vec<Point> {
        fn or_none<T: Copy>(values: &[T]) -> Vec<Option<T>> {
            if values.is_empty() { vec![None] } else { values.iter().copied().map(Some).collect() }
        }
        let (rates, mut points) = (or_none(&self.rates), Vec::new());
        for each in or_none(&self.each) {
            for &idle in &self.idles {
                for &pipeline in &self.pipelines {
                    for &clients in &self.clients {
                        points.extend(rates.iter().map(|&rate| Point {
                            clients,
                            pipeline,
                            rate,
                            idle,
                            each,
                        }));
                    }
                }
            }
        }
        points
    }

    pub fn largest(&self) -> Point {
        *self.points().last().expect("a grid has a point")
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
    pub idle: Option<u32>,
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
        plan.load.idle = self.own.idle.unwrap_or(point.idle);
        plan.defines.extend(point.variables().map(|(name, value)| (name.into(), value.into())));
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
