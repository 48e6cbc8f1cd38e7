//! A server, its clients and what observes them. A run, a sweep, a search, a comparison and a proof
//! all make their load through a [`Testbed`], in these steps:
//!
//! 1. [`Resolved::new`] compiles the scripts and lays out the loops.
//! 2. [`Site::create`] finds the server, or makes one.
//! 3. [`Site::prepare`] starts it if need be and prepares the tables, [`Testbed::connect`] connects
//!    the clients, and [`Testbed::place`] and [`Testbed::settle`] settle where and how they run.
//! 4. [`Testbed::drive`] makes load, as often as wanted, and [`Testbed::record`] writes it up.
//! 5. [`Testbed::disconnect`] leads back to step 3, perhaps with another load.

mod background;
mod database;
mod diagnosis;
mod error;
mod group;
mod groups;
mod idle;
mod loops;
mod page_mapping;
mod resolve;
mod server;
mod site;
mod start;
mod survey;
mod turn;
mod waiting;
mod write_up;

pub use self::background::can_freeze;
use self::database::Database;
pub use self::error::SetupError;
pub use self::group::Group;
use self::groups::Whole;
pub use self::loops::{even_share, pin_apart_by_default, usable_cpus};
pub use self::resolve::Resolved;
pub use self::server::{Server, ServerSize};
pub use self::site::Site;
pub use self::start::Start;
pub use self::survey::Survey;
pub use self::turn::{GroupOutcome, Observe, Outcome, Turn};
pub use self::waiting::WaitChoices;
use self::write_up::WriteUp;
use crate::caller::Caller;
use crate::engine::log::LogFeed;
use crate::engine::turns::Entrant;
use crate::engine::{EngineError, Pacing, Watcher};
use crate::observe::{self, WorkerMonitor};
use crate::profile::{ProfileError, Profiler, Target};
use crate::record::{Profile, Run, Usage};
use crate::time::Nanos;

pub struct Testbed {
    /// With `--group`, what spans the groups. Its observer ends before the clients do.
    whole: Option<Whole>,
    /// Empty while the clients are disconnected. They come first, so that they close before the
    /// server stops.
    groups: Vec<Group>,
    pub site: Site,
    /// Of the latest connection, one for each group. They outlast the clients.
    write_ups: Vec<WriteUp>,
    profiler: Option<Profiler>,
}

impl Testbed {
    pub fn new(site: Site) -> Self {
        Self { whole: None, groups: Vec::new(), site, write_ups: Vec::new(), profiler: None }
    }

    /// Connects the clients of a plan that [`Site::resolve`] gave. `logs` is empty, or has a feed
    /// for each loop.
    pub fn connect(&mut self, resolved: &Resolved, logs: Vec<LogFeed>) -> Result<(), SetupError> {
        let mut logs = logs.into_iter();
        let connect = |(place, (load, site)): (usize, (&Resolved, &Site))| {
            let database = site.database().expect("the site has been prepared");
            let logs = logs.by_ref().take(load.layout.loops.len()).collect();
            let connected = Group::connect(load, site.server(), database, logs);
            match resolved.plan.groups.get(place) {
                Some(group) => connected.map_err(|error| error.in_group(&group.name)),
                None => connected,
            }
        };
        let each = resolved.loads().iter().zip(self.site.loads()).enumerate().map(connect);
        self.groups = each.collect::<Result<_, _>>()?;
        self.whole = Whole::of(&resolved.plan);
        Ok(())
    }

    /// Finds the backends and pins them if the plan says so. This may take a connection, so it
    /// comes after all clients have theirs. Gives the ways of waiting that would do no harm.
    pub fn place(&mut self) -> WaitChoices {
        let loops = Vec::from_iter(self.groups.iter().map(|it| it.plan().layout.loops.clone()));
        let place = |(place, (group, site)): (usize, (&mut Group, &Site))| {
            group.place(
                site.server(),
                &[loops[..place].concat(), loops[place + 1..].concat()].concat(),
            )
        };
        self.groups
            .iter_mut()
            .zip(self.site.loads())
            .enumerate()
            .map(place)
            .fold(WaitChoices::ALL, WaitChoices::and)
    }

    /// Whether nothing of the server can run on the loops' cores.
    pub fn has_own_cores(&self) -> bool {
        self.groups.iter().all(Group::has_own_cores)
    }

    /// Whether the server may run on every CPU that a loop could get.
    pub fn shares_all_cpus(&self) -> bool {
        self.groups.iter().all(observe::shares_all_cpus)
    }

    /// Settles how the loops wait. Load can be made from now on.
    pub fn settle(&mut self, choices: WaitChoices) {
        for group in &mut self.groups {
            group.choose_waiting(choices);
        }
        self.write_ups = self.groups.iter().map(Group::write_up).collect();
    }

    /// Has each new backend map the scripts' tables at once, which shortens its warm-up.
    pub fn map_pages(&mut self) -> Result<(), EngineError> {
        for (group, site) in self.groups.iter_mut().zip(self.site.loads()) {
            if let Some(sql) = site.page_mapping_query() {
                group.engine.execute_everywhere(sql, page_mapping::TIMEOUT)?;
            }
        }
        Ok(())
    }

    /// With `--profile`, tries perf out on the backends.
    pub fn check_profiler(&mut self, caller: &Caller) -> Result<(), ProfileError> {
        let plan = self.site.resolved().plan.profile.clone();
        self.profiler = Profiler::check(&plan, self.group(), caller)?;
        Ok(())
    }

    /// Starts the observer and takes its first readings, so that [`drive`](Self::drive) begins at
    /// once. That does the same by itself otherwise.
    pub fn begin_observing(&mut self, observe: &Observe) -> Result<(), EngineError> {
        let own = if self.whole.is_some() { &observe.of_one_group() } else { observe };
        for (group, site) in self.groups.iter_mut().zip(self.site.loads()) {
            group.begin_observing(site.server(), own)?;
        }
        let Some(whole) = &mut self.whole else { return Ok(()) };
        whole.begin_observing(&mut self.groups, self.site.loads(), observe)
    }

    /// Makes load for one turn. If that is observed and is the last or ends badly, the clients are
    /// disconnected, since backends report their final counts only as they exit.
    pub fn drive(
        &mut self,
        turn: &Turn,
        watchers: &mut [&mut dyn Watcher],
    ) -> Result<Outcome, EngineError> {
        if let Some(observe) = &turn.observe {
            self.begin_observing(observe)?;
        }
        let counts_workers = turn.observe.as_ref().is_some_and(|it| it.counts_workers);
        let mut workers = if counts_workers { self.worker_monitors() } else { Vec::new() };
        let mut read_workers =
            || workers.iter_mut().map(WorkerMonitor::read).sum::<Option<Nanos>>();
        let workers_before = read_workers().filter(|_| counts_workers);
        let before = Vec::from_iter(self.groups.iter().map(Group::usage));
        let caller = self.site.server().connector.caller();
        let (loads, joint) = match &mut self.whole {
            Some(whole) => {
                let (loads, joint) = whole.drive(&mut self.groups, turn, watchers, caller)?;
                (loads, Some(joint))
            }
            None => (vec![self.group().drive(turn, watchers)?], None),
        };
        let outcome = |((load, before), group): ((_, _), &Group)| Outcome {
            rate: if let Some(Pacing::Rate(rate)) = turn.pacing { Some(rate) } else { None },
            ..Outcome::of(load, before, group.usage())
        };
        let mut outcomes =
            Vec::from_iter(loads.into_iter().zip(before).zip(&self.groups).map(outcome));
        let workers_cpu = read_workers().zip(workers_before).map(|(after, before)| after - before);
        if turn.observe.is_some() {
            self.end_observing(&mut outcomes, turn.is_last);
        }
        let total = match self.whole.as_mut().zip(joint) {
            Some((whole, joint)) => whole.total(outcomes, joint, &self.write_ups),
            None => outcomes.swap_remove(0),
        };
        Ok(Outcome { workers_cpu, ..total })
    }

    /// One for each local server, since the workers that have ended cannot be told apart by group.
    fn worker_monitors(&self) -> Vec<WorkerMonitor> {
        let monitor = |group: &Group| WorkerMonitor::new(group.backends()?.of_postgres()?.pids());
        let mut monitors = Vec::from_iter(self.groups.iter().filter_map(monitor));
        monitors.sort_by_key(WorkerMonitor::postmaster_pid);
        monitors.dedup_by_key(|it| it.postmaster_pid());
        monitors
    }

    fn end_observing(&mut self, outcomes: &mut [Outcome], is_last: bool) {
        let is_sound = |it: &Outcome| !it.load.ending.is_faulty() && !it.load.ending.interrupted;
        let mut stays = !is_last && outcomes.iter().all(is_sound);
        let mut observers = Vec::from_iter(self.groups.iter_mut().map(Group::take_observer));
        for (observer, group) in observers.iter_mut().zip(&mut self.groups) {
            stays = observer.as_mut().is_some_and(|it| it.read_while_connected(group, stays));
        }
        if let Some(whole) = &mut self.whole {
            stays = whole.read_while_connected(&mut self.groups, stays);
        }
        if !stays {
            self.groups.clear();
        }
        for (observer, outcome) in observers.into_iter().zip(outcomes) {
            outcome.observed = observer.map(|it| it.finish(&outcome.load));
        }
    }

    /// For short turns. With `freezes`, the server's background work waits during others' turns.
    pub fn entrant(&mut self, freezes: bool) -> Entrant<'_> {
        let cluster = self.site.server().cluster().filter(|_| freezes);
        let postmaster = cluster.and_then(|cluster| cluster.postmaster_pid());
        let group = self.group();
        let background = postmaster.map(|pid| background::Background::of(pid, group));
        Entrant { behaviour: group.behaviour(), engine: &mut group.engine, background }
    }

    /// What the backends have used so far, if they can be seen.
    pub fn usage(&self) -> Option<Usage> {
        self.groups.iter().map(Group::usage).reduce(|all, one| Some(all? + one?))?
    }

    /// With `--profile`, samples the backends under more load.
    pub fn profile(&mut self) -> Result<Option<Profile>, ProfileError> {
        if self.profiler.is_none() {
            return Ok(None);
        }
        let target = self.profile_target()?;
        target.profile_run(|time| Ok(self.drive(&Turn::plain(time), &mut [])?)).map(Some)
    }

    /// The backends of all groups, once [`check_profiler`](Self::check_profiler) has found a way to
    /// sample them.
    pub fn profile_target(&self) -> Result<Target, ProfileError> {
        let pids = self.groups.iter().map(|group| Some(group.backends()?.pids()));
        match (self.profiler.clone(), pids.collect::<Option<Vec<_>>>()) {
            _ if self.groups.is_empty() => Err(ProfileError::Fault),
            (Some(profiler), Some(pids)) => Ok(Target { profiler, pids: pids.concat() }),
            _ => Err(ProfileError::NoBackends),
        }
    }

    /// The record of load that the latest clients made. It has no verdict yet.
    pub fn record(&self, outcome: Outcome) -> Run {
        match &self.whole {
            Some(whole) => whole.record(outcome, &self.write_ups),
            None => self.write_ups[0].record(outcome),
        }
    }

    /// Why transactions may not be ending: the server is gone, or another session holds a lock.
    pub fn diagnose(&self) -> Option<String> {
        self.site.loads().iter().find_map(|site| diagnosis::diagnose(&site.server().connector))
    }

    /// Returns when the backends have exited.
    pub fn disconnect(&mut self) {
        if let Some(whole) = &mut self.whole {
            whole.stop_observing();
        }
        self.groups.clear();
    }

    fn group(&mut self) -> &mut Group {
        self.groups.first_mut().expect("only connected clients make load")
    }
}
