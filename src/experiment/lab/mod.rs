//! The executor that runs real load on real servers.

mod burst;
mod hook;
mod limits;
mod site;

use std::collections::BTreeMap;

use self::site::Site;
use super::executor::Stretch;
use super::{Executor, ExperimentError, SidePlan};
use crate::engine::{EngineError, Measurement, Watcher, Window};
use crate::interrupt::Interrupt;
use crate::observe::Observer;
use crate::plan::{Length, Warmup};
use crate::record::{Alternation, Observation, Point, Run, Usage};
use crate::run::{Resolved, Rig, Room, Server, SetupError};
use crate::time::Nanos;
use crate::{analysis, console};

#[derive(Debug, Clone)]
pub struct Rules {
    pub alternation: Alternation,
    /// Whether the servers that rawbench started are stopped after each sitting.
    pub restart: bool,
    pub before_round: Option<String>,
    /// How many sets of clients are connected to each server at once.
    pub crews: u32,
}

impl Rules {
    pub const PLAIN: Self =
        Self { alternation: Alternation::Slices, restart: false, before_round: None, crews: 1 };
}

pub struct Lab {
    /// By the side that owns them. They come first so that they close before the servers stop.
    crews: BTreeMap<usize, Crew>,
    sides: Vec<Side>,
    sites: Vec<Site>,
    rules: Rules,
    /// Every server is first tried with this many clients.
    largest: Point,
    /// The points that have been begun.
    points: u64,
    round: u32,
    interrupt: Interrupt,
}

struct Side {
    site: usize,
    /// The side whose connections it uses: nearly always itself.
    crew: usize,
    observation: Observation,
}

/// Connected clients.
struct Crew {
    observer: Option<Observer>,
    rig: Rig,
}

impl Lab {
    /// Compiles each side's scripts for the most that may be asked of it, and shows the warnings.
    pub fn resolve(
        plans: &[SidePlan],
        most: Point,
        varies_depth: bool,
    ) -> Result<Vec<Resolved>, ExperimentError> {
        let resolve = |plan: &SidePlan| {
            let resolved = Resolved::new(plan.at(most))?;
            for warning in &resolved.warnings {
                if varies_depth && warning.code == "depth_one" {
                    return Err(ExperimentError::FixedDepth(warning.text.clone()));
                }
                console::warning_once(&warning.text, &warning.text);
            }
            Ok(resolved)
        };
        plans.iter().map(|plan| resolve(plan).map_err(blame(plan))).collect()
    }

    /// Creates the servers, all with the same sizing. None of PostgreSQL's is running afterwards.
    pub fn new(
        plans: &[SidePlan],
        resolved: &[Resolved],
        largest: Point,
        rules: Rules,
        interrupt: &Interrupt,
    ) -> Result<Self, ExperimentError> {
        let room = resolved.iter().map(Room::of).fold(Room::default(), Room::union);
        let room = Room { clients: room.clients.saturating_mul(rules.crews), ..room };
        let site = |(plan, resolved): (&SidePlan, _)| {
            let server = Server::create(resolved, room, interrupt).map_err(blame(plan))?;
            Ok::<_, ExperimentError>(Site::new(plan.clone(), server))
        };
        let sites: Vec<_> = plans.iter().zip(resolved).map(site).collect::<Result<_, _>>()?;
        if rules.alternation == Alternation::Slices {
            limits::check_coexistence(sites.iter().map(|site| &site.server), room.clients)?;
        }
        let side = |index| Side { site: index, crew: index, observation: Observation::default() };
        let (crews, sides) = (BTreeMap::new(), (0..sites.len()).map(side).collect());
        Ok(Self {
            crews,
            sides,
            sites,
            rules,
            largest,
            points: 0,
            round: 0,
            interrupt: interrupt.clone(),
        })
    }

    /// Adds a side that puts the first one's load on the first one's server.
    pub fn add_twin(&mut self) {
        let crew = if self.rules.crews == 1 { 0 } else { self.sides.len() };
        self.sides.push(Side { site: 0, crew, observation: Observation::default() });
    }

    pub fn configure_flags(&self, side: usize) -> Option<String> {
        self.sites[self.sides[side].site].configure_flags.clone()
    }

    fn with_own_crews(&self, sides: impl IntoIterator<Item = usize>) -> Vec<usize> {
        sides.into_iter().filter(|&side| self.sides[side].crew == side).collect()
    }

    /// Has each side make as many connections as it ever will. No setting tells how many fit:
    /// that also depends on other users, on limits per role, and on any pooler.
    fn survey(&mut self, sides: &[usize]) -> Result<(), ExperimentError> {
        let (mut held, point) = (Vec::new(), self.largest);
        for &side in sides {
            let site = &mut self.sites[self.sides[side].site];
            let rig = site.resolve(point, 0).and_then(|it| site.connect(&it, &self.interrupt));
            let beside = if held.is_empty() { "" } else { " beside the other sides' connections" };
            let explain = |error| match error {
                SetupError::Engine(cause @ EngineError::Refused { .. }) => {
                    ExperimentError::Slots { point, beside, cause }
                }
                other => other.into(),
            };
            held.push(rig.map_err(explain).map_err(blame(&site.plan))?);
            if self.rules.alternation != Alternation::Slices {
                held.clear();
                self.close()?;
            }
        }
        drop(held);
        self.close()
    }

    fn run_hook(&mut self, side: Option<usize>) -> Result<(), ExperimentError> {
        let Some(command) = &self.rules.before_round else { return Ok(()) };
        self.sites.iter_mut().for_each(|site| site.is_cold = true);
        let variant = side.map(|side| self.sites[self.sides[side].site].plan.name.as_str());
        hook::run(command, self.round, variant, &self.interrupt)
    }

    /// Whether the command runs before each side's turn, so that it can swap the servers.
    fn hooks_each_side(&self) -> bool {
        self.rules.alternation == Alternation::Exclusive && self.rules.before_round.is_some()
    }

    /// With the same keys, a point would find what the one before it had just cached.
    fn point_seed_offset(&self) -> u64 {
        self.points.saturating_sub(1) << 32
    }

    fn connect(&mut self, side: usize, point: Point) -> Result<Rig, SetupError> {
        let seed_offset = self.point_seed_offset() + u64::from(self.round);
        let site = &mut self.sites[self.sides[side].site];
        let resolved = site.resolve(point, seed_offset)?;
        site.wake(&resolved)?;
        site.tidy(&resolved, self.rules.alternation != Alternation::Slices)?;
        let mut rig = site.connect(&resolved, &self.interrupt)?;
        site.burst(&mut rig)?;
        Ok(rig)
    }

    fn crew(&mut self, side: usize) -> &mut Crew {
        self.crews.get_mut(&self.sides[side].crew).expect("the schedule has opened the side")
    }

    fn end_observation(&mut self, side: usize) {
        if let Some(observer) = self.crews.get_mut(&side).and_then(|crew| crew.observer.take()) {
            self.sides[side].observation.merge(&observer.finish());
        }
    }
}

impl Executor for Lab {
    fn begin_round(&mut self, round: u32) -> Result<(), ExperimentError> {
        self.points += u64::from(round == 0);
        self.round = round;
        if self.hooks_each_side() {
            return Ok(());
        }
        self.run_hook(None)?;
        match self.sites.iter().all(Site::is_known) {
            true => Ok(()),
            false => self.survey(&self.with_own_crews(0..self.sides.len())),
        }
    }

    fn open(&mut self, sides: &[usize], point: Point) -> Result<(), ExperimentError> {
        let sides = self.with_own_crews(sides.iter().copied());
        for &side in &sides {
            let site = self.sides[side].site;
            if self.hooks_each_side() {
                self.run_hook(Some(side))?;
                if !self.sites[site].is_known() {
                    self.survey(&[side])?;
                }
            }
            let rig = self.connect(side, point).map_err(blame(&self.sites[site].plan))?;
            self.crews.insert(side, Crew { observer: None, rig });
        }
        // Observers connect last, so that none takes a client's slot.
        for side in sides {
            let (site, crew) = (&self.sites[self.sides[side].site], self.crews.get_mut(&side));
            if let Some(Crew { observer, rig }) = crew {
                *observer = Some(Observer::start(rig, &site.server, &site.plan.run.observe));
            }
        }
        Ok(())
    }

    fn drive(&mut self, side: usize, stretch: Stretch) -> Result<Measurement, ExperimentError> {
        self.interrupt.check()?;
        let lead_in = match stretch.lead_in {
            Nanos::ZERO => Warmup::None,
            length => Warmup::Fixed(length),
        };
        let window = Window::new(lead_in, Length::Time(stretch.length));
        let is_watched = stretch.counts && self.sides[side].crew == side;
        let Crew { observer, rig } = self.crew(side);
        let observer = observer.as_mut().filter(|_| is_watched);
        let mut watchers: Vec<_> = observer.map(|it| it as &mut dyn Watcher).into_iter().collect();
        let measurement =
            rig.measure(Window { handicap: stretch.handicap, ..window }, &mut watchers)?;
        self.interrupt.check()?;
        let fault = match measurement.ending {
            ending if !ending.is_faulty() => return Ok(measurement),
            ending if ending.drain_timed_out => ExperimentError::DrainTimedOut,
            ending => ExperimentError::Aborted(ending.aborted_clients),
        };
        Err(blame(&self.sites[self.sides[side].site].plan)(fault))
    }

    fn usage(&self, side: usize) -> Option<Usage> {
        self.crews.get(&self.sides[side].crew)?.observer.as_ref()?.backends()?.sample()
    }

    fn record(&mut self, side: usize, total: Measurement) -> Run {
        self.end_observation(side);
        let length = Length::Time(total.window);
        let mut run = self.crew(side).rig.record(total);
        run.observation = std::mem::take(&mut self.sides[side].observation);
        run.plan.length = length;
        let seed = self.sites[self.sides[side].site].plan.run.load.seed;
        run.plan.load.seed = seed.wrapping_add(self.point_seed_offset());
        analysis::assess(&mut run);
        run
    }

    fn close(&mut self) -> Result<(), ExperimentError> {
        (0..self.sides.len()).for_each(|side| self.end_observation(side));
        self.crews.clear();
        for site in self.sites.iter_mut().filter(|_| self.rules.restart) {
            site.rest().map_err(blame(&site.plan))?;
        }
        Ok(())
    }
}

/// Names the variant in an error.
fn blame<E: Into<ExperimentError>>(plan: &SidePlan) -> impl Fn(E) -> ExperimentError {
    |error| match plan.name.as_str() {
        "" => error.into(),
        name => ExperimentError::Variant { name: name.into(), cause: Box::new(error.into()) },
    }
}
