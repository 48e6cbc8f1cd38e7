//! What the host and the server do while the load runs. What cannot be seen becomes a note in the
//! record, and the run goes on.

mod backends;
mod counters;
mod during;
mod events;
mod history;
mod host;
mod isolation;
mod kernel;
mod machine;
mod process;
mod queries;
mod quota;
mod replicas;
mod sampler;
mod snapshot;
mod system;
mod view;
mod watch;
mod workers;

use std::time::Instant;

pub use self::backends::Backends;
use self::during::During;
use self::history::Extent;
pub use self::isolation::{has_own_cores, shares_all_cpus};
use self::kernel::KernelMonitor;
use self::sampler::Flushed;
use self::snapshot::ServerSnapshot;
use self::view::View;
use self::watch::Watches;
pub use self::watch::{WatchError, check_watches};
pub use self::workers::WorkerMonitor;
use crate::analysis;
use crate::engine::{EngineError, Measurement, Watcher};
use crate::record::Software;
use crate::record::{Counts, Distribution, Interval, Observation, Phase};
use crate::record::{ServerCounts, ServerKind, ServerStats, Warning, WarningCode, Watch};
use crate::testbed::{Group, Observe, Server};
use crate::time::Nanos;

const FLUSH_TIMEOUT: Nanos = Nanos::secs(30);

/// Follows one window of a group's load. The calls are [`start`](Self::start),
/// [`begin`](Self::begin), those of a [`Watcher`],
/// [`read_while_connected`](Self::read_while_connected) and [`finish`](Self::finish).
#[derive(Debug)]
pub struct Observer {
    observation: Observation,
    kernel: KernelMonitor,
    view: Option<View>,
    during: Option<During>,
    watches: Watches,
    has_begun: bool,
    warmup: Vec<Interval>,
    /// When the window opened and closed.
    window: (Instant, Instant),
    /// From after the drain.
    last_snapshot: Option<ServerSnapshot>,
}

#[derive(Debug, Clone, Default)]
pub struct Observed {
    pub observation: Observation,
    pub stats: Option<ServerStats>,
    /// The server's counts for all of the load, with its warm-up. `None` unless they are exact.
    pub whole_counts: Option<ServerCounts>,
    pub watches: Vec<Watch>,
}

impl Observed {
    /// Adds a later window of the same load. Only the totals of its statistics are kept.
    pub fn append(&mut self, later: &Self) {
        self.observation.merge(&later.observation);
        self.stats = self.stats.as_ref().zip(later.stats.as_ref()).map(|(a, b)| a.joined(b));
        self.whole_counts = None;
        for (ours, theirs) in self.watches.iter_mut().zip(&later.watches) {
            ours.append(theirs);
        }
    }
}

impl Observer {
    /// Opens its own connection, so it comes after the clients have theirs.
    pub fn start(group: &Group, server: &Server) -> Self {
        let (wants_view, is_null) =
            (group.observe_plan().server_view, group.server().software == Software::Null);
        let view = (wants_view && !is_null)
            .then(|| View::open(server.connector.clone(), group.backend_pids()));
        let backends = (group.backends().cloned())
            .or_else(|| Backends::children_of(view.as_ref()?.postmaster()?, group));
        if let Some((view, backends)) = view.as_ref().zip(backends.clone()) {
            view.follow(backends);
        }
        let is_local = backends.as_ref().and_then(Backends::of_postgres).is_some();
        let note = match (is_null, is_local) {
            (true, _) => {
                wants_view.then(|| "the null server has no wait events or statistics".into())
            }
            (false, true) => None,
            (false, false) => Some(format!("backends were not measured: {}", why_unseen(group))),
        };
        let machine = machine::describe();
        Self {
            observation: Observation {
                server_machine: (is_local || server.kind() != ServerKind::External)
                    .then(|| machine.clone()),
                client_machine: Some(machine),
                notes: note.into_iter().collect(),
                ..Observation::default()
            },
            kernel: KernelMonitor::new(group, backends),
            view,
            during: None,
            watches: Watches::default(),
            has_begun: false,
            warmup: Vec::new(),
            window: (Instant::now(), Instant::now()),
            last_snapshot: None,
        }
    }

    pub fn backends(&self) -> Option<&Backends> {
        self.kernel.backends()
    }

    /// Takes the first readings, unless it has done so. It fails only if a client's connection
    /// does, after which the group is fit only to be dropped.
    pub fn begin(
        &mut self,
        group: &mut Group,
        server: &Server,
        observe: &Observe,
    ) -> Result<(), EngineError> {
        if std::mem::replace(&mut self.has_begun, true) {
            return Ok(());
        }
        if let Some((line, env)) = group.observe_plan().during.as_ref().zip(observe.during.as_ref())
        {
            // A profiler must not be pointed at whatever has the backends' pids on this machine.
            let pids = self.backends().and_then(Backends::of_postgres).map(Backends::pids);
            if pids.is_none() {
                let text = "RAWBENCH_BACKEND_PIDS is empty, as no backend is known to be local";
                server.connector.caller().warn(Warning::new(WarningCode::NoBackendPids, text));
            }
            let (pids, length) = (pids.unwrap_or_default(), group.plan().length);
            self.during = Some(During::new(line, &server.connector, &pids, length, env));
        }
        if let Some((view, first)) = self.view.as_ref().zip(self.flushed_snapshot(group)?) {
            view.keep_history(first);
            view.sample_closely(observe.closely);
        }
        // A watch may read the server's statistics, which the backends have just brought up to date.
        if !observe.skips_watches {
            self.watches = Watches::begin(&group.observe_plan().watches, server);
        }
        Ok(())
    }

    /// Makes the backends report their counts, and reads everything. That takes a few milliseconds,
    /// or half a second before PostgreSQL 15.
    fn flushed_snapshot(&self, group: &mut Group) -> Result<Option<ServerSnapshot>, EngineError> {
        let Some(view) = &self.view else { return Ok(None) };
        let backends = match view.flush() {
            _ if group.plan().load.connect_per_transaction => Flushed::OnExit,
            Some(flush) if group.engine.unanswered_clients() == 0 => {
                std::thread::sleep(flush.idle);
                group.engine.execute_everywhere(flush.sql, FLUSH_TIMEOUT)?;
                Flushed::Yes { commits: group.plan().load.clients.get().into() }
            }
            _ => Flushed::No,
        };
        Ok(view.snapshot(backends))
    }

    /// Reads what needs the backends alive. If the clients are to stay, their backends are made to
    /// report their counts now. Returns whether they can stay; if not, the caller disconnects them.
    pub fn read_while_connected(&mut self, group: &mut Group, are_to_stay: bool) -> bool {
        self.watches.await_last_samples();
        let observation = &mut self.observation;
        (observation.host, observation.backends) = self.kernel.totals();
        if observation.backends.is_none() && self.kernel.backends().is_some() {
            observation.notes.push("backends were not measured: some ended early".into());
        }
        observation.during_failure = self.during.take().and_then(During::finish);
        are_to_stay && self.flushed_snapshot(group).map(|last| self.last_snapshot = last).is_ok()
    }

    /// `load` is what was measured in the window.
    pub fn finish(self, load: &Measurement) -> Observed {
        let Self { mut observation, view, window: (opened, closed), last_snapshot, .. } = self;
        let last = last_snapshot.or_else(|| view.as_ref()?.snapshot(Flushed::OnExit));
        let watches = self.watches.finish(load.all_counts().succeeded);
        let Some(view) = view else {
            return Observed { observation, watches, ..Observed::default() };
        };
        let mut findings = view.finish();
        let is_unread =
            findings.failure.is_none() && (last.is_none() || findings.history.is_none());
        if let Some((history, last)) = findings.history.as_mut().zip(last) {
            history.end(last);
        }
        let missing = match findings.waits {
            Some(_) => "wait events were not sampled to the end",
            None => "wait events were not sampled",
        };
        let unread = || queries::ViewError::Silent.note("the server's totals were not read");
        observation.notes.extend(findings.wait_notes);
        observation.notes.extend(findings.failure.map(|failure| failure.note(missing)));
        observation.notes.extend(findings.stats_notes.into_iter().chain(is_unread.then(unread)));
        (observation.server, observation.waits) = (findings.build, findings.waits);
        observation.observer_commits = findings.commits;
        observation.replication = findings.replicas.finish();
        if findings.history.as_ref().is_some_and(|history| history.is_broken()) {
            let note = "the server's totals are unknown: it was restarted, replaced or out of reach \
                        during the run";
            observation.notes.push(note.into());
        }
        let ended = |counts: &Counts| counts.succeeded + counts.failed;
        let (in_warmup, after_warmup) = (ended(&load.warmup), ended(&load.transactions));
        let history = findings.history.as_ref();
        Observed {
            observation,
            stats: history.map(|it| it.stats(Extent { in_warmup, after_warmup, opened, closed })),
            whole_counts: history.and_then(|it| it.whole_counts()),
            watches,
        }
    }
}

impl Watcher for Observer {
    fn on_phase(&mut self, phase: Phase, _since_epoch: Nanos) {
        if let Some(view) = &self.view {
            view.set_window_open(phase == Phase::Measure);
        }
        self.kernel.handle_phase(phase);
        match phase {
            Phase::Warmup => {}
            Phase::Measure => {
                self.window.0 = Instant::now();
                self.watches.handle_opened(self.window.0);
            }
            Phase::Drain => {
                self.window.1 = Instant::now();
                self.watches.handle_closed();
            }
        }
        match (phase, &mut self.during) {
            (Phase::Measure, Some(during)) => during.start(),
            (Phase::Drain, Some(during)) => during.interrupt(),
            _ => {}
        }
    }

    fn on_interval(&mut self, interval: &mut Interval, _latency: &Distribution) {
        self.kernel.handle_interval(interval);
        if interval.phase == Phase::Warmup {
            self.warmup.push(interval.clone());
        }
    }

    fn on_reconnect(&mut self, client: usize, backend_pid: i32) {
        if let Some(view) = &self.view {
            view.replace_backend(client, backend_pid);
        }
    }

    fn is_warm(&self) -> Option<bool> {
        Some(analysis::is_warm(&self.warmup))
    }
}

fn why_unseen(group: &Group) -> &'static str {
    match () {
        () if group.plan().load.connect_per_transaction => "with -C none lasts long enough",
        () if !group.server().maybe_local => "the server is on another machine",
        () if !cfg!(target_os = "linux") => "only Linux shows them",
        () => "they could not be proven to be processes of this machine",
    }
}
