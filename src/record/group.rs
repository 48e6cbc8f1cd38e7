//! The figures of the groups of a run, and of its parts in general.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Axis, Counts, Distribution, Run, ScriptShare};
use crate::plan::PartName;
use crate::time::Nanos;

/// What one `--group` did. Its window is the part of the run's in which it worked. What the server
/// counted is in the run's own record, since the server does not tell the groups apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GroupRun {
    pub name: String,
    /// As `--from` and `--until` gave them, counted from the opening of the run's window.
    pub from_ns: Nanos,
    pub until_ns: Option<Nanos>,
    /// The options that it has of its own, which an experiment therefore does not vary.
    pub own: Vec<Axis>,
    /// Its figures before, during and after each other group that works only part of the time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Period>,
    #[serde(flatten)]
    pub run: Run,
}

/// A group's figures in one stretch of the window.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Period {
    pub when: When,
    /// The other group. Its time lasts until its last transaction has ended.
    pub group: String,
    pub length_ns: Nanos,
    /// What ended in it.
    pub transactions: Counts,
    pub latency_ns: Distribution,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum When {
    Before,
    During,
    After,
}

impl std::fmt::Display for When {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Period {
    pub fn tps(&self) -> f64 {
        super::per_second(self.transactions.succeeded, self.length_ns)
    }

    /// Adds its counts to the same period among `all`. `length` makes one length of the two.
    pub fn add_to(&self, all: &mut Vec<Self>, length: fn(Nanos, Nanos) -> Nanos) {
        match all.iter_mut().find(|known| (known.when, &known.group) == (self.when, &self.group)) {
            Some(known) => {
                known.length_ns = length(known.length_ns, self.length_ns);
                known.transactions.merge(&self.transactions);
                known.latency_ns.merge(&self.latency_ns);
            }
            None => all.push(self.clone()),
        }
    }
}

impl GroupRun {
    pub fn is_part_time(&self) -> bool {
        self.from_ns > Nanos::ZERO || self.until_ns.is_some()
    }
}

impl Run {
    /// The runs in which an experiment sets this option: the groups without one of their own, or
    /// the run itself if it has no groups.
    pub fn varied_along(&self, axis: Axis) -> impl Iterator<Item = &Run> {
        let groups = self.groups.iter().filter(move |group| !group.own.contains(&axis));
        groups.map(|group| &group.run).chain(self.groups.is_empty().then_some(self))
    }

    /// The runs of its groups, or itself if it has none.
    pub fn loads(&self) -> impl Iterator<Item = &Run> {
        self.groups.iter().map(|group| &group.run).chain(self.groups.is_empty().then_some(self))
    }

    /// Each group, and each script of a mix.
    pub fn parts_of_load(&self) -> Vec<LoadPart<'_>> {
        let mut parts = if self.groups.is_empty() { self.script_parts(None) } else { Vec::new() };
        for GroupRun { name, run, .. } in &self.groups {
            parts.push(LoadPart { name: PartName::of_group(name), load: run, script: None });
            parts.extend(run.script_parts(Some(name)));
        }
        parts
    }

    pub fn part_names(&self) -> Vec<PartName> {
        self.parts_of_load().into_iter().map(|part| part.name).collect()
    }

    /// The part that a user means by this name.
    pub fn part_of_load(&self, typed: &str) -> Option<Run> {
        Some(self.parts_of_load()[PartName::find(&self.part_names(), typed)?].to_run())
    }

    /// The scripts share the work across the window's edges as they share the rest.
    pub fn tps_of(&self, share: &ScriptShare) -> f64 {
        let counted = |counts: &Counts| counts.in_tps(self.plan.load.policies());
        self.tps * counted(&share.transactions) as f64 / counted(&self.transactions).max(1) as f64
    }

    fn script_parts(&self, group: Option<&str>) -> Vec<LoadPart<'_>> {
        let names = PartName::of_scripts(group, self.plan.scripts.iter().map(|it| &*it.name));
        let shares = self.breakdown.scripts.iter().filter_map(|script| script.share.as_ref());
        let part = |(name, share)| LoadPart { name, load: self, script: Some(share) };
        names.into_iter().zip(shares).map(part).collect()
    }
}

/// A group of a run, or one script of a mix.
pub struct LoadPart<'a> {
    pub name: PartName,
    load: &'a Run,
    script: Option<&'a ScriptShare>,
}

impl LoadPart<'_> {
    /// A script's run has the outages, rows and verdict of its mix, which are not kept by script.
    pub fn to_run(&self) -> Run {
        let mut run = self.load.clone();
        let Some(share) = self.script else { return run };
        // Work that never got as far as choosing a script is missing from each, by its share.
        let part = share.transactions.ended() as f64 / run.transactions.ended().max(1) as f64;
        let unsent = (part * run.transactions.unsent as f64).ceil() as u64;
        run.breakdown.scripts.clear();
        Run {
            tps: self.load.tps_of(share),
            transactions: Counts { unsent, ..share.transactions },
            latency_ns: share.latency_ns.clone(),
            ..run
        }
    }
}
