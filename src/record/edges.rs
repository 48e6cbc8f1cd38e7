use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::time::Nanos;

/// The transactions that straddled the edges of a closed loop's window, in fractions of one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edges {
    /// What `tps` adds to the successes inside the window: the work done on those that ended
    /// after it, less the work done before it.
    pub credit: f64,
    /// By how much `credit` may be off, either way.
    pub doubt: f64,
}

impl Edges {
    pub fn tps(&self, successes: u64, window: Nanos) -> f64 {
        let work = (successes as f64 + self.credit).max(0.0);
        if window == Nanos::ZERO { 0.0 } else { work / window.as_secs_f64() }
    }

    /// The doubt as a share of all the work.
    pub fn doubt_share(&self, successes: u64) -> f64 {
        self.doubt / (successes as f64 + self.credit).max(f64::MIN_POSITIVE)
    }

    /// Of several windows, or of several clients' boxes.
    pub fn sum(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let add = |a: Self, b: Self| Self { credit: a.credit + b.credit, doubt: a.doubt + b.doubt };
        a.into_iter().chain(b).reduce(add)
    }
}
