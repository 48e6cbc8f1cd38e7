//! What a testbed is asked to do in one turn, and what comes of it.

use crate::engine::{Measurement, Pacing};
use crate::observe::Observed;
use crate::plan::{Length, Warmup};
use crate::record::{Period, Usage};
use crate::time::Nanos;

/// One stretch of load, from a standing start to the end of its drain.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub warmup: Warmup,
    pub length: Length,
    /// The step of the time series.
    pub tick: Nanos,
    /// In place of the plan's rate.
    pub pacing: Option<Pacing>,
    pub observe: Option<Observe>,
    /// Whether the clients have no more to do afterwards.
    pub is_last: bool,
}

/// How the host and the server are watched during a turn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Observe {
    /// Whether wait events are sampled ten times as often. That costs the server more, so it is
    /// for turns whose tps is not the result.
    pub closely: bool,
    /// If the command of `--during` is to run, the variables that it gets besides the usual ones.
    pub during: Option<Vec<(String, String)>>,
    pub skips_watches: bool,
    /// Whether [`Outcome::workers_cpu`] is wanted.
    pub counts_workers: bool,
}

impl Observe {
    /// Without what is done once for a whole load.
    pub fn of_one_group(&self) -> Self {
        Self { during: None, skips_watches: true, ..self.clone() }
    }

    /// With the command of `--during`, as an experiment runs it. `round` counts from 0.
    pub fn with_during(variant: Option<&str>, round: u32) -> Self {
        let variables = [
            ("RAWBENCH_VARIANT", variant.unwrap_or_default().to_owned()),
            ("RAWBENCH_ROUND", (round + 1).to_string()),
        ];
        Self {
            during: Some(variables.map(|(name, it)| (name.into(), it)).into()),
            ..Self::default()
        }
    }
}

impl Turn {
    pub fn new(warmup: Warmup, length: Length) -> Self {
        Self { warmup, length, tick: Nanos::secs(1), pacing: None, observe: None, is_last: false }
    }

    /// Load that nothing observes.
    pub fn plain(length: Nanos) -> Self {
        Self::new(Warmup::None, Length::Time(length))
    }

    /// It is observed, after a lead-in that lets queues form and the CPUs' caches refill.
    pub fn measured(length: Nanos) -> Self {
        let longest = length.scaled(0.05).clamp(Nanos::millis(100), Nanos::secs(10));
        let warmup = Warmup::Fixed(length.scaled(0.25).min(longest));
        Self { warmup, observe: Some(Observe::default()), ..Self::plain(length) }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub load: Measurement,
    /// What local backends used for all of the load, with its warm-up and drain.
    pub usage: Option<Usage>,
    /// The CPU time of the server's processes that began and ended in that span, for one turn. It
    /// is that of parallel workers only if the load is known to have some.
    pub workers_cpu: Option<Nanos>,
    pub observed: Option<Observed>,
    /// The turn's own rate, where it took the place of the plan's.
    pub rate: Option<f64>,
    /// With groups, the other fields are the total of these.
    pub groups: Vec<GroupOutcome>,
}

#[derive(Debug, Clone, Default)]
pub struct GroupOutcome {
    pub outcome: Outcome,
    pub periods: Vec<Period>,
}

impl Outcome {
    /// From what the backends had used `before` and `after` the load.
    pub fn of(load: Measurement, before: Option<Usage>, after: Option<Usage>) -> Self {
        Self {
            load,
            usage: after.zip(before).map(|(after, before)| after - before),
            ..Self::default()
        }
    }

    /// Adds a later turn of the same load.
    pub fn append(&mut self, later: Self) {
        if let Some((ours, theirs)) = self.observed.as_mut().zip(later.observed) {
            ours.append(&theirs);
        }
        self.usage = self.usage.zip(later.usage).map(|(ours, theirs)| ours + theirs);
        self.load.append(later.load);
        for (ours, theirs) in self.groups.iter_mut().zip(later.groups) {
            ours.outcome.append(theirs.outcome);
            for period in theirs.periods {
                period.add_to(&mut ours.periods, |earlier, later| earlier + later);
            }
        }
    }
}
