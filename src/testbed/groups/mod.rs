//! Several groups in one window.

mod cpus;
mod driver;
mod member;
mod steps;
mod total;

pub use self::cpus::divide_loops;
use self::member::Member;
use self::steps::Joint;
use super::{Group, GroupOutcome, Observe, Outcome, Site, Turn, WriteUp};
use crate::caller::Caller;
use crate::engine::{EngineError, Measurement, Watcher};
use crate::observe::{Observed, Observer};
use crate::plan::{Length, RunPlan, Warmup};
use crate::record::{Axis, GroupRun, Run};

/// What spans the groups of a load: their window, the observer of their server, and their total.
pub struct Whole {
    members: Vec<Member>,
    /// The group whose server is observed.
    lead: usize,
    window: (Warmup, Length),
    /// Each group's own observer follows only that group's part of the window.
    observer: Option<Observer>,
}

impl Whole {
    /// `None` for a plan without groups.
    pub fn of(plan: &RunPlan) -> Option<Self> {
        (!plan.groups.is_empty()).then(|| Self {
            members: plan.groups.iter().map(|group| Member::of(group, plan)).collect(),
            lead: plan.lead_group(),
            window: (plan.warmup, plan.length),
            observer: None,
        })
    }

    /// It comes after the groups' own observers, which have had their backends report their counts.
    pub fn begin_observing(
        &mut self,
        groups: &mut [Group],
        sites: &[Site],
        observe: &Observe,
    ) -> Result<(), EngineError> {
        let (group, server) = (&mut groups[self.lead], sites[self.lead].server());
        self.observer
            .get_or_insert_with(|| Observer::start(group, server))
            .begin(group, server, observe)
    }

    pub fn drive(
        &mut self,
        groups: &mut [Group],
        turn: &Turn,
        watchers: &mut [&mut dyn Watcher],
        caller: &Caller,
    ) -> Result<(Vec<Measurement>, Joint), EngineError> {
        let mut all = Vec::from_iter(self.observer.as_mut().map(|it| it as &mut dyn Watcher));
        all.extend(watchers.iter_mut().map(|it| &mut **it as &mut dyn Watcher));
        driver::drive(groups, &self.members, turn, &mut all, caller)
    }

    /// See [`Observer::read_while_connected`].
    pub fn read_while_connected(&mut self, groups: &mut [Group], are_to_stay: bool) -> bool {
        let lead = &mut groups[self.lead];
        self.observer.as_mut().is_some_and(|it| it.read_while_connected(lead, are_to_stay))
    }

    pub fn stop_observing(&mut self) {
        self.observer = None;
    }

    pub fn total(
        &mut self,
        outcomes: Vec<Outcome>,
        joint: Joint,
        write_ups: &[WriteUp],
    ) -> Outcome {
        let observed = self.observer.take().map(|observer| {
            // What the server counted is divided only by the transactions that it ran.
            let endpoint = &write_ups[self.lead].server.endpoint;
            let its =
                outcomes.iter().zip(write_ups).filter(|(_, it)| it.server.endpoint == *endpoint);
            let its = Vec::from_iter(its.map(|(outcome, _)| &outcome.load));
            let mut observed =
                observer.finish(&total::measurement_of(&its, Vec::new(), joint.window));
            // These cover one group's backends, and are in that group's record.
            (observed.observation.waits, observed.observation.backends) = (None, None);
            for step in observed.stats.iter_mut().flat_map(|stats| &mut stats.timeline) {
                step.waits.clear();
            }
            observed
        });
        let loads = Vec::from_iter(outcomes.iter().map(|outcome| &outcome.load));
        let load = total::measurement_of(&loads, joint.series, joint.window);
        let usage =
            outcomes.iter().map(|it| it.usage).reduce(|all, one| Some(all? + one?)).flatten();
        let group = |((outcome, periods), member): ((Outcome, _), &Member)| {
            let observation = outcome.observed.map(|it| it.observation);
            let observed =
                observation.map(|observation| Observed { observation, ..Observed::default() });
            let rate = outcome.rate.filter(|_| !member.own.contains(&Axis::Rate));
            GroupOutcome { outcome: Outcome { observed, rate, ..outcome }, periods }
        };
        let groups =
            outcomes.into_iter().zip(joint.periods).zip(&self.members).map(group).collect();
        Outcome { load, usage, observed, groups, ..Outcome::default() }
    }

    pub fn record(&self, mut outcome: Outcome, write_ups: &[WriteUp]) -> Run {
        let group = |((group, write_up), member): ((GroupOutcome, &WriteUp), &Member)| GroupRun {
            name: member.name.clone(),
            from_ns: member.span.from,
            until_ns: member.span.until,
            own: member.own.clone(),
            periods: group.periods,
            run: write_up.record(group.outcome),
        };
        let groups =
            outcome.groups.drain(..).zip(write_ups).zip(&self.members).map(group).collect();
        Run { groups, ..total::write_up_of(write_ups, self.lead, self.window).record(outcome) }
    }
}
