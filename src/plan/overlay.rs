//! Changes to a plan: what sets an experiment's points and variants apart.

use std::fmt;
use std::mem::discriminant;
use std::num::NonZeroU32;

use super::{Loops, PinBackends, Pinning, RunPlan};
use crate::record::WorkloadName;

/// One value that takes the place of a plan's own.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    Clients(NonZeroU32),
    Pipeline(NonZeroU32),
    /// `None` is a closed loop.
    Rate(Option<f64>),
    Idle(u32),
    /// A script's variable, and its value.
    Variable(String, String),
    /// Only names the point. Each workload has a plan of its own.
    Workload(WorkloadName),
    /// Without the second part, the backends stay where the kernel puts them.
    Placement(Loops, Option<PinBackends>),
    /// What is added to the seed: `shared` alike for all sides, and `own` for one side's clients.
    /// `:default_seed` has only the first, so that all sides hash and permute keys alike.
    SeedOffset {
        shared: u64,
        own: u64,
    },
}

impl Setting {
    fn apply(&self, plan: &mut RunPlan) {
        for group in &mut plan.groups {
            if !group.own.0.iter().any(|own| own.competes_with(self)) {
                self.apply(&mut group.run);
            }
        }
        match self.clone() {
            Self::Workload(_) => {}
            Self::Clients(clients) => plan.load.clients = clients,
            Self::Pipeline(depth) => plan.load.pipeline = depth,
            Self::Rate(rate) => plan.load.rate = rate,
            Self::Idle(idle) => plan.load.idle = idle,
            Self::Variable(name, value) => plan.defines.push((name, value)),
            Self::Placement(loops, backends) => {
                plan.loops = loops;
                plan.observe.pinning = backends.map_or(plan.observe.pinning, Pinning::Fixed);
            }
            Self::SeedOffset { shared, own } => {
                let seed = plan.load.seed.wrapping_add(shared);
                (plan.load.seed, plan.load.shared_seed) = (seed.wrapping_add(own), Some(seed));
            }
        }
    }

    /// Whether the two set the same thing, whatever their values.
    pub fn competes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Variable(ours, _), Self::Variable(theirs, _)) => ours == theirs,
            _ => discriminant(self) == discriminant(other),
        }
    }

    /// As an option, unless it is the default or no option says it.
    pub fn option(&self) -> Option<String> {
        Some(match self {
            Self::Workload(name) => name.to_string(),
            Self::Clients(clients) => format!("-c {clients}"),
            Self::Pipeline(depth) if depth.get() > 1 => format!("--pipeline {depth}"),
            Self::Rate(Some(rate)) => format!("-R {rate}"),
            Self::Idle(idle @ 1..) => format!("--idle {idle}"),
            Self::Variable(name, value) => format!("-D {name}={value}"),
            _ => return None,
        })
    }
}

/// Settings of which none competes with another. It displays as options: `-c 8 --pipeline 4`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Overlay(Vec<Setting>);

impl Overlay {
    pub fn apply(&self, plan: &mut RunPlan) {
        for setting in &self.0 {
            setting.apply(plan);
        }
    }

    /// With these settings in the place of any that compete with them.
    pub fn with(mut self, settings: impl IntoIterator<Item = Setting>) -> Self {
        for setting in settings {
            match self.0.iter_mut().find(|known| known.competes_with(&setting)) {
                Some(known) => *known = setting,
                None => self.0.push(setting),
            }
        }
        self
    }

    /// The settings that all of these have, with the same values.
    pub fn common(all: impl IntoIterator<Item = Self>) -> Self {
        let intersect = |mut common: Self, other: Self| {
            common.0.retain(|setting| other.0.contains(setting));
            common
        };
        all.into_iter().reduce(intersect).unwrap_or_default()
    }

    pub fn settings(&self) -> &[Setting] {
        &self.0
    }
}

impl FromIterator<Setting> for Overlay {
    fn from_iter<I: IntoIterator<Item = Setting>>(settings: I) -> Self {
        Self::default().with(settings)
    }
}

impl fmt::Display for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().filter_map(Setting::option)).join(" "))
    }
}
