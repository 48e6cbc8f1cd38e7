//! What follows from the rounds of two variants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClientBound, Method};
use crate::plan::{LAYOUTS_MAX, ROUNDS_MAX};
use crate::time::Nanos;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub baseline: String,
    pub variant: String,
    /// The change in tps.
    #[serde(flatten)]
    pub tps: Estimate,
    pub conclusion: Conclusion,
    /// What would probably settle an inconclusive result.
    pub to_settle: Option<Effort>,
    /// The geometric mean over rounds and builds.
    pub baseline_tps: f64,
    pub variant_tps: f64,
    pub unit: Unit,
    pub p50: Option<Estimate>,
    pub p99: Option<Estimate>,
    /// Per transaction, on a local server. It includes parallel workers.
    pub backend_cpu: Option<Estimate>,
    /// Per transaction, on a local server.
    pub context_switches: Option<Estimate>,
    /// The least favourable verdict among the sides compared.
    pub client_bound: ClientBound,
    /// With `partly`: up to this share of a change in the server does not show in tps. It is 1
    /// where nothing bounds it.
    pub dilution: Option<f64>,
    /// Whether both sides kept the schedule of `--rate`. Then tps and `conclusion` say nothing of
    /// the server, and the latencies do.
    #[serde(default)]
    pub rate_bound: bool,
    /// `faster` is a lower latency.
    #[serde(default)]
    pub p50_conclusion: Option<Conclusion>,
    #[serde(default)]
    pub p99_conclusion: Option<Conclusion>,
    /// With `--connect`: the change in the time that connecting took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connect_p50: Option<Estimate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connect_p99: Option<Estimate>,
    /// The figures that moved: those that account for the time first, and mere effects last.
    #[serde(default)]
    pub causes: Vec<MovedFigure>,
    /// With `--watch`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watches: Vec<super::WatchDifference>,
    /// Present if one side failed more than the other. A conclusion that is not against that side
    /// is then `inconclusive`, since failing can be quicker than succeeding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unequal_failures: Option<FailedShares>,
    /// With slices: what the turns in which a side stalled did to the change in tps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stalls: Option<Stalls>,
    /// With slices: the share of the variance between rounds, 0 to 1, that arises inside each of
    /// them, and that longer rounds would reduce. The rest takes more rounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within_rounds: Option<f64>,
    /// Between two running servers: the change that identical ones can show. An interval must
    /// clear it for `faster` or `slower`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance_luck: Option<f64>,
    /// For each group and each script of a mix that both variants have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartComparison>,
}

/// The intervals of all parts of an experiment hold together with 95% confidence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartComparison {
    pub name: String,
    /// The change in its speed. Above zero is faster, whatever the `measure`.
    #[serde(flatten)]
    pub speed: Estimate,
    pub conclusion: Conclusion,
    pub measure: Speed,
    pub p50: Option<Estimate>,
    pub p99: Option<Estimate>,
}

/// What shows how fast a part of the load is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speed {
    Tps,
    /// One over the mean latency: for a script, whose tps follows from the weights of its mix.
    MeanLatency,
    /// One over the median latency: for a group whose tps is set by `--rate`.
    MedianLatency,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stalls {
    /// The share of the turns.
    pub share: f64,
    /// The change over all turns. The comparison's interval always holds it.
    pub change_with: f64,
    /// The change over the other turns.
    pub change_without: f64,
    /// Whether they hit one side more than chance explains. The comparison's change is then the
    /// one with them, and otherwise the one without.
    pub are_one_sided: bool,
}

/// The share of each side's work, 0 to 1, that failed, went unanswered or was not served.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedShares {
    pub baseline: f64,
    pub variant: f64,
}

/// A figure per transaction in which two variants differ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MovedFigure {
    /// `backend_cpu_ns`, `wait_ns:` and a wait event, or a column of PostgreSQL's statistics.
    pub figure: String,
    /// Each is a geometric mean over the rounds, shifted so that a round may have 0.
    pub baseline: f64,
    pub variant: f64,
    /// The interval of the difference. All of a comparison's hold together with 97.5% confidence.
    pub low: f64,
    pub high: f64,
    /// Whether it accounts for much of the difference in time, or is new work that does.
    #[serde(default)]
    pub is_cause: bool,
}

impl MovedFigure {
    pub const BACKEND_CPU: &str = "backend_cpu_ns";
    pub const WAIT_PREFIX: &str = "wait_ns:";
}

/// A change as a fraction of the baseline (0.03 is +3%), with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub change: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// The interval is above zero, and not within the margin.
    Faster,
    /// The interval is below zero, and not within the margin.
    Slower,
    /// The interval is within the margin.
    Same,
    Inconclusive,
}

/// What counts as one independent sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Round,
    /// All the rounds that ran one link order of the servers.
    Layout,
    Build,
}

/// The size of a new experiment that would be conclusive if the change and the scatter stayed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Effort {
    /// Rounds, layouts, or builds of each side: whichever is the unit.
    pub units: u32,
    /// The value for `-T`.
    pub time_s: u64,
}

impl Effort {
    /// Whether anybody would wait for it: it takes twenty times as long at most.
    pub fn is_practical(&self, method: &Method) -> bool {
        Nanos::secs(self.time_s) <= method.time_ns.scaled(20.0)
    }

    /// How many times as long it takes.
    pub fn factor(&self, method: &Method) -> f64 {
        self.time_s as f64 / method.time_ns.as_secs_f64()
    }

    /// How to ask for it; `None` unless it is practical and the options would be accepted.
    pub fn options(&self, unit: Unit, method: &Method) -> Option<String> {
        let Self { units, time_s } = *self;
        let options = match unit {
            Unit::Round => (units <= ROUNDS_MAX).then(|| format!("-T {time_s} --rounds {units}")),
            Unit::Layout => {
                let rounds = (self.factor(method) * f64::from(method.rounds)).ceil() as u32;
                let rounds = rounds.max(units).min(ROUNDS_MAX);
                (units <= LAYOUTS_MAX)
                    .then(|| format!("-T {time_s} --rounds {rounds} --layouts {units}"))
            }
            Unit::Build => Some(format!("{units} builds of each side and -T {time_s}")),
        };
        options.filter(|_| self.is_practical(method))
    }
}

impl std::fmt::Display for Conclusion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Same => "same",
            Self::Inconclusive => "inconclusive",
        })
    }
}
