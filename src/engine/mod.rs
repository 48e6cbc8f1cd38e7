//! The load engine: one event loop per thread, and the thread that controls them.
//!
//! Per transaction a loop takes no lock, allocates nothing, writes no memory that another thread
//! writes, and looks nothing up by name.

mod behaviour;
mod client;
mod controller;
mod driver;
pub mod log;
mod loop_threads;
mod measurement;
mod meter;
mod needs;
mod orders;
pub mod placement;
mod program;
mod reports;
mod seeds;
mod shell;
mod timeline;
pub mod turns;
mod worker;

use std::io;
use std::sync::Arc;

pub use self::behaviour::{Behaviour, ClientMode, Handicap, Waiting};
use self::controller::{Announcer, Controller};
pub use self::controller::{Collector, Joined, TimeSeries};
use self::log::LogFeed;
use self::loop_threads::LoopThreads;
pub use self::measurement::{Measurement, Pacing, Watcher, Window, is_warm};
pub use self::meter::handoff::Snapshot;
pub use self::needs::check_needs;
use self::orders::{Order, Report};
use self::program::Program;
pub use self::timeline::Timeline;
use crate::connect::Connector;
use crate::interrupt::Interrupted;
use crate::plan::{Layout, Load};
use crate::script::Workload;
use crate::sys::files::TooFewFiles;
use crate::time::Nanos;

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("only {connected} of {wanted} clients could connect: {cause}")]
    Refused { connected: usize, wanted: u32, cause: String },
    #[error(transparent)]
    Files(#[from] TooFewFiles),
    #[error(
        "this run needs about {needed_mb} MB, and may use {limit_mb} MB; give fewer clients or \
         loops, a lower --pipeline, or leave out -r"
    )]
    Memory { needed_mb: u64, limit_mb: u64 },
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("an event loop could not run: {0}; try fewer loops or clients")]
    System(#[from] io::Error),
    #[error("a query on the clients' connections, outside the load, failed: {0}")]
    SideQuery(String),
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
    threads: LoopThreads,
    facts: Vec<LoopFacts>,
    connecting: Nanos,
    unanswered: usize,
    /// Those of them that no run has accounted for yet.
    joining: usize,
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
    pub fn start(spec: Spec) -> Result<Self, EngineError> {
        let Spec { workload, load, layout, connector, logs } = spec;
        check_needs(&workload, &load, &layout)?;
        let facts = (0..layout.loops.len()).map(|index| LoopFacts {
            cpu: None,
            clients: placement::clients_of(index, layout.loops.len(), load.clients.get()).len()
                as u32,
            backend_pids: Vec::new(),
        });
        let facts = facts.collect();
        let program = Arc::new(Program::new(workload, load, &layout));
        let threads = LoopThreads::spawn(&program, &layout, &connector, logs)?;
        let mut engine = Self {
            program,
            connector,
            threads,
            facts,
            connecting: Nanos::ZERO,
            unanswered: 0,
            joining: 0,
        };
        engine.await_connections(&layout)?;
        Ok(engine)
    }

    fn await_connections(&mut self, layout: &Layout) -> Result<(), EngineError> {
        let mut announcer = Announcer::new(&self.program.load, self.connector.caller());
        let (mut waiting, mut refusal) = (self.facts.len(), None);
        while waiting > 0 {
            self.connector.caller().check_interrupt()?;
            match self.threads.next_report(Nanos::NEVER)? {
                Some(Report::Pinned(index)) => self.facts[index].cpu = layout.loops[index],
                Some(Report::Meter(index, meter)) => self.threads.keep_meter(index, *meter),
                Some(Report::Connected(index, connected)) => {
                    self.facts[index].backend_pids = connected.backend_pids;
                    self.unanswered += connected.unanswered;
                    self.joining += connected.unanswered;
                    refusal = refusal.or(connected.refusal);
                    waiting -= 1;
                }
                Some(Report::Say(message)) => announcer.say(message),
                // A loop that was ready has lost a connection while the others log in.
                Some(Report::Aborted(abort)) => refusal = refusal.or(Some(abort.text)),
                _ => {}
            }
        }
        self.connecting = self.threads.clock().now();
        refusal.map_or(Ok(()), |cause| {
            let connected = self.loops().map(|facts| facts.backend_pids.len()).sum();
            Err(EngineError::Refused { connected, wanted: self.program.load.clients.get(), cause })
        })
    }

    /// Runs `sql` on all connections at once, and ignores what it returns. After an error the
    /// engine is fit only to be dropped.
    pub fn execute_everywhere(&mut self, sql: &str, timeout: Nanos) -> Result<(), EngineError> {
        let (sql, clock): (Arc<str>, _) = (sql.into(), self.threads.clock());
        self.threads.broadcast(|| Order::SideQuery(sql.clone()));
        let (mut waiting, deadline) = (self.facts.len(), clock.now() + timeout);
        while waiting > 0 {
            self.connector.caller().check_interrupt()?;
            if clock.now() >= deadline {
                let cause = format!("no answer in {:.0} s", timeout.as_secs_f64());
                return Err(EngineError::SideQuery(cause));
            }
            match self.threads.next_report(deadline)? {
                Some(Report::SideQueryDone(Ok(()))) => waiting -= 1,
                Some(Report::SideQueryDone(Err(cause))) => {
                    return Err(EngineError::SideQuery(cause));
                }
                Some(Report::Aborted(abort)) => return Err(EngineError::SideQuery(abort.text)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Warms up, measures and drains. A signal closes the window early, and the measurement
    /// says so. After a faulty ending some clients are gone for good.
    pub fn run(
        &mut self,
        window: &Window,
        watchers: &mut [&mut dyn Watcher],
    ) -> Result<Measurement, EngineError> {
        Controller::measure(self, window, watchers)
    }

    /// For an engine that never runs: how many connections it has lost since the last call.
    pub fn take_lost_connections(&mut self) -> usize {
        let reports = std::iter::from_fn(|| self.threads.next_report(Nanos::ZERO).ok().flatten());
        reports.filter(|report| matches!(report, Report::Aborted(_))).count()
    }

    pub fn loops(&self) -> impl Iterator<Item = &LoopFacts> {
        self.facts.iter()
    }

    /// How long it took until every client was ready.
    pub fn connecting_time(&self) -> Nanos {
        self.connecting
    }

    /// The clients that had logged in but were not being served when the start stopped waiting.
    pub fn unanswered_clients(&self) -> usize {
        self.unanswered
    }
}
