//! The executor that runs real load on real servers.

mod burst;
mod hook;
mod limits;
mod side_server;

use std::collections::BTreeMap;

use self::side_server::SideServer;
use super::executor::Turn;
use super::{Executor, ExperimentError, SidePlan};
use crate::analysis;
use crate::caller::Caller;
use crate::engine::{EngineError, Measurement, Watcher};
use crate::observe::Observer;
use crate::plan::{Length, ObservePlan, Warmup};
use crate::record::{Alternation, Observation, Point, Run, Usage, WarningCode};
use crate::run::{Leeway, Resolved, Room, Runner, Server, SetupError};
use crate::time::Nanos;

#[derive(Debug, Clone)]
pub struct Rules {
    pub alternation: Alternation,
    /// Whether the servers that rawbench started are stopped whenever their clients disconnect.
    pub restart: bool,
    pub before_round: Option<String>,
    /// How many sets of clients are connected to each server at once.
    pub client_sets: u32,
}

impl Rules {
    pub const PLAIN: Self = Self {
        alternation: Alternation::Slices,
        restart: false,
        before_round: None,
        client_sets: 1,
    };
}

pub struct LiveExecutor {
    /// By the side that owns them. They come first so that they close before the servers stop.
    client_sets: BTreeMap<usize, ClientSet>,
    sides: Vec<LiveSide>,
    servers: Vec<SideServer>,
    rules: Rules,
    /// Every server is first tried with this many clients.
    largest: Point,
    /// The points that have been begun.
    points: u64,
    round: u32,
    /// Whether every side surveyed so far left the loops their cores. All wait in the same way.
    has_own_cores: bool,
    caller: Caller,
}

struct LiveSide {
    server: usize,
    /// The side whose connections it uses: nearly always itself.
    client_set: usize,
    observation: Observation,
}

/// Connected clients.
struct ClientSet {
    observer: Option<Observer>,
    runner: Runner,
}

impl LiveExecutor {
    /// Compiles each side's scripts for the most that may be asked of it, and shows the warnings.
    pub fn resolve(
        plans: &[SidePlan],
        most: Point,
        varies_depth: bool,
        caller: &Caller,
    ) -> Result<Vec<Resolved>, ExperimentError> {
        let resolve = |plan: &SidePlan| {
            let resolved = Resolved::new(plan.at(most))?;
            for warning in &resolved.warnings {
                if varies_depth && warning.code == WarningCode::DepthOne {
                    return Err(ExperimentError::FixedDepth(warning.text.clone()));
                }
                caller.warn(warning.clone());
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
        caller: &Caller,
    ) -> Result<Self, ExperimentError> {
        let room = resolved.iter().map(Room::of).fold(Room::default(), Room::union);
        let room = Room { clients: room.clients.saturating_mul(rules.client_sets), ..room };
        let server = |(plan, resolved): (&SidePlan, _)| {
            let server = Server::create(resolved, room, caller).map_err(blame(plan))?;
            Ok::<_, ExperimentError>(SideServer::new(plan.clone(), server))
        };
        let servers: Vec<_> = plans.iter().zip(resolved).map(server).collect::<Result<_, _>>()?;
        if rules.alternation == Alternation::Slices {
            limits::check_coexistence(servers.iter().map(|server| &server.server), room.clients)?;
        }
        let side = |index| LiveSide {
            server: index,
            client_set: index,
            observation: Observation::default(),
        };
        let (client_sets, sides) = (BTreeMap::new(), (0..servers.len()).map(side).collect());
        Ok(Self {
            client_sets,
            sides,
            servers,
            rules,
            largest,
            points: 0,
            round: 0,
            has_own_cores: true,
            caller: caller.clone(),
        })
    }

    /// Adds a side that puts the first one's load on the first one's server.
    pub fn add_twin(&mut self) {
        let client_set = if self.rules.client_sets == 1 { 0 } else { self.sides.len() };
        self.sides.push(LiveSide { server: 0, client_set, observation: Observation::default() });
    }

    pub fn configure_flags(&self, side: usize) -> Option<String> {
        self.servers[self.sides[side].server].configure_flags.clone()
    }

    fn with_own_clients(&self, sides: impl IntoIterator<Item = usize>) -> Vec<usize> {
        sides.into_iter().filter(|&side| self.sides[side].client_set == side).collect()
    }

    /// Has each side make as many connections as it ever will. No setting tells how many fit:
    /// that also depends on other users, on limits per role, and on any pooler.
    fn survey(&mut self, sides: &[usize]) -> Result<(), ExperimentError> {
        let (mut held, point) = (Vec::new(), self.largest);
        for &side in sides {
            let server = &mut self.servers[self.sides[side].server];
            let runner = server.resolve(point, 0).and_then(|it| server.connect(&it));
            let beside = if held.is_empty() { "" } else { " beside the other sides' connections" };
            let explain = |error| match error {
                SetupError::Engine(cause @ EngineError::Refused { .. }) => {
                    ExperimentError::Slots { point, beside, cause }
                }
                other => other.into(),
            };
            let runner = runner.map_err(explain).map_err(blame(&server.plan))?;
            let plan = ObservePlan { during: None, ..server.plan.run.observe.clone() };
            let observer = Observer::start(&runner, &server.server, &plan);
            self.has_own_cores &=
                server.plan.run.load.wait.is_some() || observer.loops_have_own_cores(&runner);
            observer.finish();
            held.push(runner);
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
        self.servers.iter_mut().for_each(|server| server.is_cold = true);
        let variant = side.map(|side| self.servers[self.sides[side].server].plan.name.as_str());
        hook::run(command, self.round, variant, &self.caller)
    }

    /// Whether the command runs before each side's turn, so that it can swap the servers.
    fn hooks_each_side(&self) -> bool {
        self.rules.alternation == Alternation::Exclusive && self.rules.before_round.is_some()
    }

    /// With the same keys, a point would find what the one before it had just cached.
    fn point_seed_offset(&self) -> u64 {
        self.points.saturating_sub(1) << 32
    }

    /// What suits every side, so that `--wait auto` is no part of their difference.
    fn leeway(&self, point: Point) -> Result<Leeway, SetupError> {
        self.servers.iter().try_fold(Leeway::FULL, |all, server| {
            let Resolved { plan, layout, .. } = server.resolve(point, 0)?;
            Ok(all.and(Leeway::of(&plan.load, &layout, self.has_own_cores)))
        })
    }

    fn connect(&mut self, side: usize, point: Point) -> Result<Runner, SetupError> {
        let leeway = self.leeway(point)?;
        let seed_offset = self.point_seed_offset() + u64::from(self.round);
        let server = &mut self.servers[self.sides[side].server];
        let resolved = server.resolve(point, seed_offset)?;
        server.wake(&resolved)?;
        server.tidy(&resolved, self.rules.alternation != Alternation::Slices)?;
        let mut runner = server.connect(&resolved)?;
        runner.choose_waiting(leeway);
        server.burst(&mut runner)?;
        Ok(runner)
    }

    fn client_set(&mut self, side: usize) -> &mut ClientSet {
        self.client_sets
            .get_mut(&self.sides[side].client_set)
            .expect("the schedule has opened the side")
    }

    fn end_observation(&mut self, side: usize) {
        if let Some(observer) =
            self.client_sets.get_mut(&side).and_then(|client_set| client_set.observer.take())
        {
            self.sides[side].observation.merge(&observer.finish());
        }
    }
}

impl Executor for LiveExecutor {
    fn begin_round(&mut self, round: u32) -> Result<(), ExperimentError> {
        self.points += u64::from(round == 0);
        self.round = round;
        if self.hooks_each_side() {
            return Ok(());
        }
        self.run_hook(None)?;
        match self.servers.iter().all(SideServer::is_known) {
            true => Ok(()),
            false => self.survey(&self.with_own_clients(0..self.sides.len())),
        }
    }

    fn open(&mut self, sides: &[usize], point: Point) -> Result<(), ExperimentError> {
        let sides = self.with_own_clients(sides.iter().copied());
        for &side in &sides {
            let server = self.sides[side].server;
            if self.hooks_each_side() {
                self.run_hook(Some(side))?;
                if !self.servers[server].is_known() {
                    self.survey(&[side])?;
                }
            }
            let runner = self.connect(side, point).map_err(blame(&self.servers[server].plan))?;
            self.client_sets.insert(side, ClientSet { observer: None, runner });
        }
        // Observers connect last, so that none takes a client's slot.
        for side in sides {
            let (server, client_set) =
                (&self.servers[self.sides[side].server], self.client_sets.get_mut(&side));
            if let Some(ClientSet { observer, runner }) = client_set {
                *observer = Some(Observer::start(runner, &server.server, &server.plan.run.observe));
            }
        }
        Ok(())
    }

    fn drive(&mut self, side: usize, turn: Turn) -> Result<Measurement, ExperimentError> {
        self.caller.check_interrupt()?;
        let lead_in = match turn.lead_in {
            Nanos::ZERO => Warmup::None,
            length => Warmup::Fixed(length),
        };
        let is_watched = turn.counts && self.sides[side].client_set == side;
        let ClientSet { observer, runner } = self.client_set(side);
        let observer = observer.as_mut().filter(|_| is_watched);
        let mut watchers: Vec<_> = observer.map(|it| it as &mut dyn Watcher).into_iter().collect();
        let mut window = runner.window(lead_in, Length::Time(turn.length));
        window.behaviour.handicap = turn.handicap;
        let measurement = runner.measure(window, &mut watchers)?;
        self.caller.check_interrupt()?;
        let fault = match measurement.ending {
            ending if !ending.is_faulty() => return Ok(measurement),
            ending if ending.drain_timed_out => ExperimentError::DrainTimedOut,
            ending => ExperimentError::Aborted(ending.aborted_clients),
        };
        Err(blame(&self.servers[self.sides[side].server].plan)(fault))
    }

    fn usage(&self, side: usize) -> Option<Usage> {
        self.client_sets.get(&self.sides[side].client_set)?.observer.as_ref()?.backends()?.sample()
    }

    fn record(&mut self, side: usize, total: Measurement) -> Run {
        self.end_observation(side);
        let length = Length::Time(total.window);
        let mut run = self.client_set(side).runner.record(total);
        run.observation = std::mem::take(&mut self.sides[side].observation);
        run.plan.length = length;
        let seed = self.servers[self.sides[side].server].plan.run.load.seed;
        run.plan.load.seed = seed.wrapping_add(self.point_seed_offset());
        analysis::assess(&mut run);
        run
    }

    fn close(&mut self) -> Result<(), ExperimentError> {
        (0..self.sides.len()).for_each(|side| self.end_observation(side));
        self.client_sets.clear();
        for server in self.servers.iter_mut().filter(|_| self.rules.restart) {
            server.rest().map_err(blame(&server.plan))?;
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
