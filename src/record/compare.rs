//! The record of `compare`: what was measured, round by round.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Comparison, Counts, Point, Requirement, Run, Summary, Warning};
use crate::plan::{Overlay, PinBackends};
use crate::time::Nanos;

/// Variants measured against the first of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compare {
    pub method: Method,
    /// In the order given. A name that repeats has several builds.
    pub variants: Vec<Variant>,
    /// With `--workload`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<super::NamedWorkload>,
    /// The finished points, and the finished rounds of one that was cut short.
    pub points: Vec<ComparePoint>,
    /// Why the comparison ended early, if it did.
    pub stopped: Option<String>,
    /// The options that all variants share, without any password.
    #[serde(default)]
    pub options: String,
    /// The conditions of `--require`, for each later variant at each point.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    pub warnings: Vec<Warning>,
}

/// How the sides took turns, and how the result was judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Method {
    pub alternation: Alternation,
    pub renewal: Renewal,
    /// Per point. Without `--rounds`, points may differ, and this is the most that any was to have.
    pub rounds: u32,
    /// The time per point that `-T` gave, for all sides together. Restarts may take part of it.
    pub time_ns: Nanos,
    /// A change within this fraction counts as none.
    pub margin: f64,
    /// How many comparisons were planned. Their intervals hold together with 95% confidence.
    pub comparisons: u32,
    /// Of the order of turns. A point's scripts have the seed in its run's plan, plus the round's
    /// number.
    pub seed: u64,
    /// Whether a point could end as soon as its answer was certain. A tenth of the 5% risk then
    /// goes to those early ends.
    #[serde(default)]
    pub stop_early: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Alternation {
    /// Every side is connected, and they take many short turns in a round.
    Slices,
    /// Each side has one long turn in a round.
    Blocks,
    /// Blocks, with one server running at a time.
    Exclusive,
}

/// What is new in each round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Renewal {
    /// The connections only, so what differs between two running servers is part of the change.
    Reconnect,
    /// The connections, after the command given with `--before-round`.
    Command,
    /// Every server is started anew.
    Restart,
    /// Nothing: the rounds are successive parts of one load, in which only the client changes.
    Nothing,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Variant {
    pub name: String,
    /// The options in which it differs, without any password.
    pub options: String,
    /// The flags that its server was configured with, where the server tells.
    pub configure: Option<String>,
    /// Those of its server's settings, defaults included, that could matter and that another
    /// variant's server has otherwise.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Its server's compiler and flags, as far as they could matter and another variant's lacks them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build_options: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComparePoint {
    /// A variant's own `-c`, `--pipeline` or `-R` is in its run's plan.
    #[serde(flatten)]
    pub point: Point,
    /// One for each name after the first.
    pub comparisons: Vec<Comparison>,
    /// The measured length of one turn, whether slice or block.
    pub slice_ns: Nanos,
    /// With slices: what restarting, connecting and warming up took in a trial round. The number of
    /// rounds follows from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round_overhead_ns: Option<Nanos>,
    /// Where rawbench chose how to pin the loops and the backends: what it tried, its choice first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub placements: Vec<TriedPlacement>,
    /// Whether a fault or a signal cut it short. Its comparisons then conclude nothing.
    #[serde(default)]
    pub incomplete: bool,
    /// Whether `--stop-early` ended it, with intervals that hold whenever one stops.
    #[serde(default)]
    pub stopped_early: bool,
    /// One for each of `variants`.
    pub sides: Vec<Side>,
}

impl ComparePoint {
    /// The load that one of its sides ran, with the variant's own options.
    pub fn load_of(&self, side: &Side) -> Point {
        self.point.as_run(&side.run)
    }

    /// The load as far as these sides share it. It is empty where each has its own `-c`.
    pub fn shared_load<'a>(&self, sides: impl IntoIterator<Item = &'a Side>) -> Overlay {
        Overlay::common(sides.into_iter().map(|side| self.load_of(side).overlay()))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TriedPlacement {
    pub backends: PinBackends,
    /// The number of pinned loops.
    pub loops: u32,
    /// The baseline's, in a short run.
    pub tps: f64,
}

/// What one build of one variant did at one point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Side {
    pub variant: String,
    /// Sides with one number loaded one running server. Absent where each round had a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<u32>,
    /// Where rawbench built its server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<super::Build>,
    pub rounds: Vec<Round>,
    /// All its turns together. With slices, the verdict, the observation and the server's
    /// statistics are those of further turns, in which it ran alone.
    pub run: Run,
}

impl Side {
    /// Of all the sides together. It exceeds the plan where slices had to be long.
    pub fn measured_time<'a>(sides: impl IntoIterator<Item = &'a Self>) -> Nanos {
        Nanos::from_secs_f64(sides.into_iter().map(|side| side.run.elapsed_s).sum())
    }
}

/// One side's figures in one round.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub tps: f64,
    /// The share by which `tps` may be off, where its turns held too few transactions for the
    /// scatter between rounds to show that.
    #[serde(default)]
    pub tps_doubt: f64,
    /// With slices: the figures without the turns in which any side stalled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steady: Option<Steady>,
    #[serde(default)]
    pub transactions: Counts,
    #[serde(default)]
    pub latency_ns: Summary,
    /// With `--connect`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connect_ns: Option<Summary>,
    /// What the server did per transaction, by the names of a comparison's `causes`. Not every
    /// round has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub per_transaction: BTreeMap<String, f64>,
    /// Each watch's change per transaction, by its name. Not every round has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub watches: BTreeMap<String, f64>,
    pub p50_ns: Option<Nanos>,
    pub p99_ns: Option<Nanos>,
    /// Null unless the backends are processes of this machine.
    pub backend: Option<BackendCost>,
    /// The CPU time of their parallel workers per transaction, if the side had any. In short turns,
    /// only the rounds with `per_transaction` have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers_cpu_ns: Option<f64>,
    /// The same for each group and each script of a mix, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, Round>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Steady {
    pub tps: f64,
    /// The mean latency.
    pub mean_ns: f64,
    /// In the first and the second half of the round.
    pub halves_tps: [f64; 2],
    /// All of the side's turns in the round, and those that were left out.
    pub turns: u32,
    pub stalled_turns: u32,
}

/// What one transaction cost the backends.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackendCost {
    pub cpu_ns: f64,
    pub context_switches: f64,
    pub page_faults: f64,
}
