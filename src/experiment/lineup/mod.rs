//! The executor that runs real load: an experiment's testbeds, and what they must have in common
//! for their results to be comparable.

mod hook;
mod limits;
mod sides;

use std::panic::resume_unwind;
use std::time::Instant;

use self::hook::BeforeRound;
use self::sides::Side;
pub use self::sides::resolve;
use super::executor::{LaneOutcome, Opened, Visit};
use super::{Executor, ExperimentError, SidePlan, placement};
use crate::analysis;
use crate::caller::Caller;
use crate::engine::turns::{self, Rota};
use crate::engine::{Measurement, Watcher};
use crate::plan::{Length, Overlay, RunPlan, Setting};
use crate::profile::{ProfileError, Target};
use crate::record::{Alternation, Point, Run};
use crate::sys::topology::allowed_cpus;
use crate::testbed::{Outcome, Site, Turn};
use crate::testbed::{Resolved, WaitChoices};
use crate::time::Nanos;

/// How the testbeds are handled between rounds. The default is for one that stays as it is.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// `None` outside a comparison, whose rounds restart the servers that rawbench started.
    pub alternation: Option<Alternation>,
    pub before_round: Option<String>,
    /// Whether the scripts may write.
    pub writes: bool,
}

pub struct Lineup {
    sides: Vec<Side>,
    rules: Rules,
    before_round: BeforeRound,
    /// Every side first shows that it can connect this many clients.
    largest: Point,
    /// The point and the round of the latest visit.
    latest: Option<(u32, u32)>,
    /// The ways of waiting that suited every side at the largest point.
    waiting: WaitChoices,
    began: Instant,
    caller: Caller,
}

impl Lineup {
    /// Creates the servers, all with the same sizing. `resolved` is from [`resolve`]. A set-up
    /// that one of the `retired` sites has run is not run again.
    pub fn new(
        plans: &[SidePlan],
        resolved: Vec<Resolved>,
        largest: Point,
        rules: Rules,
        retired: &[Site],
        caller: &Caller,
    ) -> Result<Self, ExperimentError> {
        let began = Instant::now();
        let sides = sides::create(plans, resolved, rules.alternation, retired, caller)?;
        let mut lineup = Self {
            sides,
            rules,
            before_round: BeforeRound::default(),
            largest,
            latest: None,
            waiting: WaitChoices::ALL,
            began,
            caller: caller.clone(),
        };
        // The command may be what starts the servers, so they cannot be tried before it has run.
        if lineup.rules.before_round.is_none() {
            lineup.survey(&Vec::from_iter(0..plans.len()))?;
        }
        Ok(lineup)
    }

    /// For a proof.
    pub fn of_one(plan: RunPlan, point: Point, caller: &Caller) -> Result<Self, ExperimentError> {
        let plans = [SidePlan::lone(plan)];
        Self::new(
            &plans,
            resolve(&plans, point, false, caller)?,
            point,
            Rules::default(),
            &[],
            caller,
        )
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.sides.iter().map(|side| &side.testbed.site)
    }

    fn are_connected_together(&self) -> bool {
        self.rules.alternation == Some(Alternation::Slices)
    }

    /// Has each new side make as many connections as it ever will. No setting tells how many fit:
    /// that also depends on other users, on limits per role, and on any pooler.
    fn survey(&mut self, sides: &[usize]) -> Result<(), ExperimentError> {
        let new = Vec::from_iter(sides.iter().copied().filter(|&it| !self.sides[it].is_surveyed()));
        for together in new.chunks(if self.are_connected_together() { usize::MAX } else { 1 }) {
            self.stop_servers(|side| !together.contains(&side))?;
            for (place, &side) in together.iter().enumerate() {
                self.sides[side].connect_largest(self.largest, place > 0)?;
            }
            for &side in together {
                let choices = self.sides[side].try_out(&self.caller)?;
                self.waiting = self.waiting.and(choices.of_cores());
            }
            self.close();
        }
        Ok(())
    }

    /// In a comparison, stops those of these sides' servers that rawbench started.
    fn stop_servers(&mut self, is_wanted: impl Fn(usize) -> bool) -> Result<(), ExperimentError> {
        let stops = |&(index, _): &(usize, _)| self.rules.alternation.is_some() && is_wanted(index);
        let mut stopping = Vec::from_iter(self.sides.iter_mut().enumerate().filter(stops));
        for (_, side) in &mut stopping {
            side.testbed.site.server().begin_pausing();
        }
        stopping.into_iter().try_for_each(|(_, side)| side.blamed(|it| it.testbed.site.stop()))
    }

    /// Servers of rawbench's own are prepared at the same time. On any other, the order may matter.
    fn connect(&mut self, sides: &[usize], visit: &Visit) -> Result<(), ExperimentError> {
        let writes = self.rules.writes;
        if sides.len() == 1 || !self.sites().all(|site| site.server().is_throwaway()) {
            return sides.iter().try_for_each(|&side| self.sides[side].connect(visit, writes));
        }
        std::thread::scope(|scope| {
            let chosen = self.sides.iter_mut().enumerate().filter(|(it, _)| sides.contains(it));
            let threads = Vec::from_iter(
                chosen.map(|(_, side)| scope.spawn(move || side.connect(visit, writes))),
            );
            threads.into_iter().try_for_each(|it| it.join().unwrap_or_else(|it| resume_unwind(it)))
        })
    }

    /// Stops the servers. Gives the sites whose set-up lasts beyond this lineup.
    pub fn retire(mut self) -> Result<Vec<Site>, ExperimentError> {
        self.close();
        let mut sites = Vec::from_iter(self.sides.into_iter().map(|side| side.testbed.site));
        sites.retain(|site| !site.server().is_throwaway());
        sites.iter_mut().try_for_each(Site::stop)?;
        Ok(sites)
    }

    /// With `--exclusive` the command runs before each side's turn, so that it can swap servers.
    fn run_hook(&mut self, sides: &[usize], visit: &Visit) -> Result<(), ExperimentError> {
        let Some(command) = self.rules.before_round.clone() else { return Ok(()) };
        let is_for_one = self.rules.alternation == Some(Alternation::Exclusive);
        if !is_for_one && self.latest == Some((visit.point, visit.round)) {
            return Ok(());
        }
        for side in &mut self.sides {
            side.testbed.site.forget_cache();
        }
        let side = &self.sides[if is_for_one { sides[0] } else { 0 }];
        let variant = side.plan.name.as_deref().filter(|_| is_for_one);
        let server = &side.testbed.site.server().connector;
        self.before_round.run(&command, visit.round, variant, server, &self.caller)?;
        self.survey(&if is_for_one { sides.into() } else { Vec::from_iter(0..self.sides.len()) })
    }

    /// For a comparison on local servers whose backends it may not pin.
    fn placement_of_loops(&self, overlay: &Overlay) -> Option<Setting> {
        // The command may swap servers, so the first turn would come before all have been seen.
        let may_swap =
            self.rules.alternation? == Alternation::Exclusive && self.rules.before_round.is_some();
        if may_swap || !self.sides.iter().all(|side| side.shares_all_cpus) {
            return None;
        }
        placement::of_loops_alone(self.sides.iter().map(|it| &it.plan), overlay, &allowed_cpus())
    }

    /// The ways of waiting that suit every side's load, so that `--wait auto` is no part of their
    /// difference.
    fn common_waiting(&self, overlay: &Overlay) -> Result<WaitChoices, ExperimentError> {
        // What the survey saw of the cores does not hold under another placement.
        let is_placed = overlay.settings().iter().any(|it| matches!(it, Setting::Placement(..)));
        let surveyed = if is_placed { WaitChoices::ALL } else { self.waiting };
        self.sides.iter().try_fold(surveyed, |all, side| Ok(all.and(side.wait_choices(overlay)?)))
    }

    /// Makes an error of load that a fault or a signal cut short.
    fn check(&self, side: usize, load: &Measurement) -> Result<(), ExperimentError> {
        self.caller.check_interrupt()?;
        Err(self.sides[side].plan.blame(match load.ending {
            ending if ending.drain_timed_out => ExperimentError::DrainTimedOut(self.diagnose(side)),
            ending if ending.is_faulty() => ExperimentError::Aborted(ending.aborted_clients),
            _ => return Ok(()),
        }))
    }
}

impl Executor for Lineup {
    fn open(&mut self, sides: &[usize], visit: &Visit) -> Result<Opened, ExperimentError> {
        // A trial restarts the servers too, since it times that.
        let is_new_round = self.latest != Some((visit.point, visit.round)) || visit.trial.is_some();
        self.stop_servers(|side| is_new_round || !sides.contains(&side))?;
        self.run_hook(sides, visit)?;
        self.latest = Some((visit.point, visit.round));
        for &side in sides {
            self.sides[side].testbed.site.server_mut().choose_layout(visit.round);
            self.sides[side].blamed(|it| it.testbed.site.server_mut().begin_resuming())?;
        }
        let visit = &visit.with(self.placement_of_loops(&visit.overlay));
        self.connect(sides, visit)?;
        let mut choices = self.common_waiting(&visit.overlay)?;
        for &side in sides {
            choices = choices.and(self.sides[side].testbed.place());
        }
        for &side in sides {
            self.sides[side].testbed.settle(choices);
            self.sides[side].blamed(|it| it.testbed.map_pages())?;
        }
        Ok(Opened { has_own_cores: sides.iter().all(|&it| self.sides[it].testbed.has_own_cores()) })
    }

    fn drive(
        &mut self,
        side: usize,
        turn: &Turn,
        watchers: &mut [&mut dyn Watcher],
    ) -> Result<Outcome, ExperimentError> {
        self.caller.check_interrupt()?;
        let outcome = self.sides[side].blamed(|it| it.testbed.drive(turn, watchers))?;
        self.check(side, &outcome.load).map(|()| outcome)
    }

    fn take_turns(&mut self, rota: &Rota) -> Result<Vec<LaneOutcome>, ExperimentError> {
        self.caller.check_interrupt()?;
        let usage = |sides: &[Side]| Vec::from_iter(sides.iter().map(|it| it.testbed.usage()));
        let freezes = self.rules.writes && self.sides.len() > 1;
        let before = usage(&self.sides);
        let entrants = self.sides.iter_mut().map(|side| side.testbed.entrant(freezes));
        let results = turns::take_turns(entrants.collect(), rota)?;
        let after = usage(&self.sides);
        let outcome = |(lane, result): (&turns::Lane, turns::LaneResult)| {
            let side = lane.engine;
            self.check(side, &result.total)?;
            // Lanes that share their backends cannot tell whose work it was.
            let before = before[side].filter(|_| rota.lanes.len() == self.sides.len());
            let total = Outcome::of(result.total, before, after[side]);
            Ok(LaneOutcome { total, turns: result.turns })
        };
        rota.lanes.iter().zip(results).map(outcome).collect()
    }

    fn profile(&self, side: usize) -> Result<Target, ProfileError> {
        self.sides[side].testbed.profile_target()
    }

    fn diagnose(&self, side: usize) -> Option<String> {
        self.sides[side].testbed.diagnose()
    }

    fn record(&self, side: usize, outcome: Outcome) -> Run {
        let length = Length::Time(outcome.load.window);
        let mut run = self.sides[side].testbed.record(outcome);
        run.plan.length = length;
        for group in &mut run.groups {
            group.run.plan.length = Length::Time(Nanos::from_secs_f64(group.run.elapsed_s));
        }
        run.plan.load.seed = self.sides[side].first_seed();
        analysis::assess(&mut run);
        run
    }

    fn close(&mut self) {
        for side in &mut self.sides {
            side.testbed.disconnect();
        }
    }

    fn elapsed(&self) -> Nanos {
        self.began.elapsed().into()
    }
}
