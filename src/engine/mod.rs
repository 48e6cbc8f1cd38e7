//! The load engine: one event loop per thread, and the thread that controls them.
//!
//! Per transaction a loop takes no lock, allocates nothing, writes no memory that another thread
//! writes, and looks nothing up by name.

mod announcer;
mod client;
mod coalescer;
mod collector;
mod control;
mod event_loop;
mod handoff;
pub mod log;
mod measurement;
mod meter;
mod orders;
mod pacer;
pub mod placement;
mod program;
mod reports;
mod seeds;
mod shell;
mod timeline;
mod warmup_query;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::Poll;

use self::announcer::Announcer;
use self::control::Control;
use self::event_loop::LoopSetup;
use self::log::LogFeed;
pub use self::measurement::{Handicap, Measurement, Watcher, Window};
use self::orders::{Order, Remote, Report};
use self::program::Program;
use self::seeds::Seeds;
use self::shell::ShellRunner;
use crate::caller::Caller;
use crate::connect::Connector;
use crate::interrupt::{CHECK_PERIOD, Interrupted};
use crate::plan::{Layout, Load};
use crate::script::{Automatic, Workload};
use crate::sys::files::{self, TooFewFiles};
use crate::sys::waker::Waker;
use crate::time::{Clock, Nanos};

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("only {connected} of {wanted} clients could connect: {cause}")]
    Refused { connected: usize, wanted: u32, cause: String },
    #[error(transparent)]
    Files(#[from] TooFewFiles),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("an event loop could not run: {0}; try fewer loops or clients")]
    System(#[from] io::Error),
    #[error("the query that warms new backends failed: {0}; --warmup 0 leaves it out")]
    WarmupQuery(String),
    #[error("an event loop ended unexpectedly; this is a bug in rawbench")]
    LoopDied,
}

/// What an engine is built from.
#[derive(Debug)]
pub struct Spec {
    pub workload: Arc<Workload>,
    pub load: Load,
    pub layout: Layout,
    pub connector: Connector,
    /// None, or one for each loop.
    pub logs: Vec<LogFeed>,
}

/// Connected clients, ready to make load. Between runs they are idle and stay connected;
/// dropping the engine disconnects them.
#[derive(Debug)]
pub struct Engine {
    program: Arc<Program>,
    connector: Connector,
    caller: Caller,
    clock: Clock,
    loops: Vec<LoopHandle>,
    reports: reports::Receiver,
    connecting: Nanos,
    unanswered: usize,
}

#[derive(Debug)]
struct LoopHandle {
    facts: LoopFacts,
    remote: Remote,
    snapshots: handoff::Receiver,
    thread: JoinHandle<()>,
}

#[derive(Debug, Clone)]
pub struct LoopFacts {
    /// The CPU that it is really pinned to.
    pub cpu: Option<usize>,
    pub clients: u32,
    /// As the server gave them at the first login. A pooler invents its own.
    pub backend_pids: Vec<i32>,
}

impl Engine {
    /// Starts the loops and returns when every client is ready.
    pub fn start(spec: Spec, caller: &Caller) -> Result<Self, EngineError> {
        /// A loop's poll, waker, timer, statistics and log; and what the process opens besides.
        const FILES_PER_LOOP: u64 = 5;
        const OTHER_FILES: u64 = 32;
        let Spec { workload, load, layout, connector, logs } = spec;
        let (loops, clients) = (layout.loops.len(), load.clients.get());
        files::raise_limit(u64::from(clients) + FILES_PER_LOOP * loops as u64 + OTHER_FILES)?;

        let program = Arc::new(Program::new(workload, load, &layout));
        let seeds = Seeds::derive(&program, loops);
        let shell = ShellRunner::start()?;
        let (reporter, reports) = reports::channel();
        let mut engine = Self {
            program,
            connector,
            caller: caller.clone(),
            clock: Clock::start(),
            loops: Vec::new(),
            reports,
            connecting: Nanos::ZERO,
            unanswered: 0,
        };
        let mut logs = logs.into_iter();
        for (index, &cpu) in layout.loops.iter().enumerate() {
            let ids = placement::clients_of(index, loops, clients);
            let poll = Poll::new()?;
            let (sender, orders) = mpsc::channel();
            let waker = Arc::new(Waker::new(poll.registry(), event_loop::WAKER)?);
            let remote = Remote { orders: sender, waker };
            let (snapshots_out, snapshots) = handoff::channel();
            let load = &engine.program.load;
            let setup = LoopSetup {
                index,
                loops,
                cpu,
                program: engine.program.clone(),
                connector: engine.connector.clone(),
                clock: engine.clock,
                automatic: Automatic {
                    scale: layout.scale.into(),
                    client_id: i64::from(load.rank) * i64::from(clients) + i64::from(ids.start),
                    random_seed: load.seed as i64,
                    default_seed: seeds.default_seed,
                },
                client_streams: seeds.clients[ids.start as usize..ids.end as usize].to_vec(),
                streams: seeds.loops[index],
                poll,
                orders,
                remote: remote.clone(),
                reports: reporter.clone(),
                snapshots: snapshots_out,
                shell: shell.clone(),
                log: logs.next(),
            };
            let thread = thread::Builder::new()
                .name(format!("loop {index}"))
                .spawn(|| event_loop::run(setup))?;
            let facts = LoopFacts { cpu, clients: ids.end - ids.start, backend_pids: Vec::new() };
            engine.loops.push(LoopHandle { facts, remote, snapshots, thread });
        }
        engine.await_connections()?;
        Ok(engine)
    }

    fn await_connections(&mut self) -> Result<(), EngineError> {
        let mut announcer = Announcer::new(&self.program.load, &self.caller);
        let (mut waiting, mut refusal) = (self.loops.len(), None);
        while waiting > 0 {
            self.caller.check_interrupt()?;
            match self.next_report(Nanos::NEVER)? {
                Some(Report::Connected(index, connected)) => {
                    let facts = &mut self.loops[index].facts;
                    facts.cpu = facts.cpu.filter(|_| connected.pinned);
                    facts.backend_pids = connected.backend_pids;
                    self.unanswered += connected.unanswered;
                    refusal = refusal.or(connected.refusal);
                    waiting -= 1;
                }
                Some(Report::Say(message)) => announcer.say(message),
                _ => {}
            }
        }
        self.connecting = self.clock.now();
        refusal.map_or(Ok(()), |cause| {
            let connected = self.loops().map(|facts| facts.backend_pids.len()).sum();
            Err(EngineError::Refused { connected, wanted: self.program.load.clients.get(), cause })
        })
    }

    /// Warms up, measures and drains. A signal closes the window early, and the measurement
    /// says so. After a faulty ending some clients are gone for good.
    pub fn run(
        &mut self,
        window: Window,
        watchers: &mut [&mut dyn Watcher],
    ) -> Result<Measurement, EngineError> {
        Control::start(self, window, watchers).run()
    }

    pub fn loops(&self) -> impl Iterator<Item = &LoopFacts> {
        self.loops.iter().map(|handle| &handle.facts)
    }

    /// How long it took until every client was ready.
    pub fn connecting_time(&self) -> Nanos {
        self.connecting
    }

    /// The clients that had logged in but were not being served when the start stopped waiting.
    pub fn unanswered_clients(&self) -> usize {
        self.unanswered
    }

    fn broadcast(&self, order: impl Fn() -> Order) {
        self.loops.iter().for_each(|handle| handle.remote.send(order()));
    }

    /// Waits a short while at most, and not beyond `deadline`.
    fn next_report(&self, deadline: Nanos) -> Result<Option<Report>, EngineError> {
        match self
            .reports
            .recv_timeout(CHECK_PERIOD.min(Duration::from(deadline - self.clock.now())))
        {
            Ok(Report::Broken(error)) => Err(error.into()),
            Ok(report) => Ok(Some(report)),
            Err(RecvTimeoutError::Timeout)
                if self.loops.iter().all(|handle| !handle.thread.is_finished()) =>
            {
                Ok(None)
            }
            Err(_) => Err(EngineError::LoopDied),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.broadcast(|| Order::Close);
        for handle in self.loops.drain(..) {
            let _ = handle.thread.join();
        }
    }
}
