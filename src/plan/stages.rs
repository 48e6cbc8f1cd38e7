//! A rate that changes with time.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Nanos;

/// A span of the window in which the rate moves evenly from one value to another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RateStage {
    /// From the window's opening.
    pub start_ns: Nanos,
    pub length_ns: Nanos,
    pub from_tps: f64,
    pub to_tps: f64,
}

impl RateStage {
    pub fn end_ns(&self) -> Nanos {
        self.start_ns + self.length_ns
    }

    pub fn mean_tps(&self) -> f64 {
        self.from_tps.midpoint(self.to_tps)
    }

    /// `moment` counts from the window's opening, and lies in this stage.
    pub fn tps_at(&self, moment: Nanos) -> f64 {
        self.from_tps
            + (self.to_tps - self.from_tps) * (moment - self.start_ns).share_of(self.length_ns)
    }
}

/// Stages that follow each other from the window's opening to its end. Empty without stages.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stages(Arc<[RateStage]>);

impl Stages {
    /// From each stage's first rate, last rate and length.
    pub fn new(stages: impl IntoIterator<Item = (f64, f64, Nanos)>) -> Self {
        let mut end = Nanos::ZERO;
        let place = |(from_tps, to_tps, length_ns)| {
            let start_ns = end;
            end += length_ns;
            RateStage { start_ns, length_ns, from_tps, to_tps }
        };
        Self(stages.into_iter().map(place).collect())
    }

    pub fn length(&self) -> Nanos {
        self.last().map_or(Nanos::ZERO, RateStage::end_ns)
    }

    pub fn mean_tps(&self) -> f64 {
        self.iter().map(|stage| stage.mean_tps() * stage.length_ns.share_of(self.length())).sum()
    }

    /// Of the stage that holds `moment`, which counts from the window's opening.
    pub fn index_at(&self, moment: Nanos) -> usize {
        self.partition_point(|stage| stage.end_ns() <= moment)
    }
}

impl std::ops::Deref for Stages {
    type Target = [RateStage];

    fn deref(&self) -> &[RateStage] {
        &self.0
    }
}
