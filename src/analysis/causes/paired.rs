//! The figures that were measured alike for two variants, round by round.

use std::collections::BTreeMap;

use super::COUNTERS;
use crate::analysis::contrast::mean;
use crate::analysis::wait_events;
use crate::record::{MovedFigure, Round, Side, Waits};

/// One figure's value in each round, averaged over builds.
pub struct PairedFigure {
    /// As the newest of the servers has it.
    pub name: String,
    pub kind: Kind,
    pub baseline: Vec<f64>,
    pub variant: Vec<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// With the least change that could explain anything.
    Counter { least: f64 },
    /// The backends' CPU time, by the kernel's account.
    Cpu,
    /// The time in no wait event, which stands for that where the backends cannot be seen.
    Running,
    /// Waiting for a CPU.
    Queued,
    /// Waiting for the client.
    Client,
    /// Any other wait event.
    Wait,
}

impl PairedFigure {
    pub fn size(&self) -> f64 {
        mean(&self.baseline).max(mean(&self.variant))
    }

    pub fn difference(&self) -> f64 {
        mean(&self.variant) - mean(&self.baseline)
    }
}

impl Kind {
    fn of(name: &str) -> Self {
        let counter = COUNTERS.iter().find(|(counter, _)| *counter == name);
        match name.strip_prefix(MovedFigure::WAIT_PREFIX) {
            Some(Waits::RUNNING) => Self::Running,
            Some(Waits::QUEUED) => Self::Queued,
            Some(event) if Waits::type_of(event) == "Client" => Self::Client,
            Some(_) => Self::Wait,
            None if name == MovedFigure::BACKEND_CPU => Self::Cpu,
            None => Self::Counter { least: counter.map_or(0.0, |&(_, least)| least) },
        }
    }

    /// Whether it comes from the samples of wait events.
    pub fn is_wait(self) -> bool {
        !matches!(self, Self::Counter { .. } | Self::Cpu)
    }
}

/// One side's figures in one round.
type Figures = BTreeMap<String, f64>;

/// `sides` has the builds of the baseline, and those of the variant.
pub fn figures(sides: [&[&Side]; 2]) -> Vec<PairedFigure> {
    // Waits are sampled, so a hold-up of the observer can leave a turn with counters alone.
    let mut figures = of_kinds(sides, |kind| !kind.is_wait());
    figures.extend(of_kinds(sides, Kind::is_wait));
    figures
}

/// The figures of these kinds, over the rounds in which every side has any of them.
fn of_kinds(sides: [&[&Side]; 2], is_wanted: fn(Kind) -> bool) -> Vec<PairedFigure> {
    let is_wanted = |name: &&String| is_wanted(Kind::of(name));
    let mut all = sides.concat();
    all.sort_by_key(|side| side.run.server.major_version());
    let oldest = all.iter().find_map(|side| side.run.server.major_version()).unwrap_or(u32::MAX);
    let has_any = |round: &Round| round.per_transaction.keys().any(|name| is_wanted(&name));
    let is_observed =
        |&round: &usize| all.iter().all(|it| it.rounds.get(round).is_some_and(has_any));
    let rounds = Vec::from_iter((0..all[0].rounds.len()).filter(is_observed));
    let each =
        all.iter().flat_map(|side| rounds.iter().map(|&it| &side.rounds[it].per_transaction));
    let coverage = Coverage { each: each.collect(), oldest };

    // Each figure's names. A later one is from a newer server.
    let mut groups = BTreeMap::<String, Vec<&str>>::new();
    for name in coverage.each.iter().flat_map(|figures| figures.keys()).filter(is_wanted) {
        if let Some(identity) = identity(name, oldest) {
            let names = groups.entry(identity).or_default();
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
    }
    let pair = |(common, names): (String, Vec<&str>)| {
        let is_own_name = |name: &&&str| identity(name, u32::MAX).as_ref() == Some(&common);
        let name = *names.iter().rfind(is_own_name).unwrap_or(&names[0]);
        // A wait event that was not seen took no time.
        let value = |side: &Side, round: usize| -> f64 {
            names.iter().filter_map(|&name| side.rounds[round].per_transaction.get(name)).sum()
        };
        let [baseline, variant] = sides.map(|builds| {
            let over_builds = |&round: &usize| {
                mean(&Vec::from_iter(builds.iter().map(|side| value(side, round))))
            };
            rounds.iter().map(over_builds).collect()
        });
        let figure = PairedFigure { name: name.into(), kind: Kind::of(name), baseline, variant };
        coverage.is_known(name).then_some(figure)
    };
    groups.into_iter().filter_map(pair).collect()
}

/// What a figure is compared under, with a server of this version. `None` if that has no such thing.
fn identity(name: &str, version: u32) -> Option<String> {
    match name.strip_prefix(MovedFigure::WAIT_PREFIX) {
        Some(event) => wait_events::identity_in(event, version),
        None => Some(name.into()),
    }
}

/// What was measured, in each round of each side.
struct Coverage<'a> {
    each: Vec<&'a Figures>,
    /// The lowest major version among the servers.
    oldest: u32,
}

impl Coverage<'_> {
    /// Whether the figure was measured everywhere, and in one way.
    fn is_known(&self, name: &str) -> bool {
        // Only on a local server is the waiting for a CPU taken out of these.
        let is_divided_alike = || {
            [Kind::Running, Kind::Queued]
                .iter()
                .all(|&kind| self.is_even(|it| Kind::of(it) == kind))
        };
        match Kind::of(name) {
            Kind::Wait => true,
            Kind::Queued | Kind::Client => is_divided_alike(),
            // An older server seems to run where a newer one shows an event.
            Kind::Running => {
                let shows_more = self.count(|it| identity(it, self.oldest).is_none()) > 0;
                is_divided_alike() && !shows_more
            }
            // Before WAL records were counted, the bytes came from the WAL's position, with padding.
            _ if name == "wal_bytes" && !self.is_even(|it| it == "wal_records") => false,
            Kind::Counter { .. } | Kind::Cpu => self.count(|it| it == name) == self.each.len(),
        }
    }

    /// How many of the rounds have such a figure.
    fn count(&self, is_wanted: impl Fn(&str) -> bool) -> usize {
        self.each.iter().filter(|figures| figures.keys().any(|name| is_wanted(name))).count()
    }

    /// Whether all have it or none does.
    fn is_even(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        [0, self.each.len()].contains(&self.count(is_wanted))
    }
}
