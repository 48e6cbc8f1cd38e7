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
mod questions;
mod quota;
mod sampler;
mod snapshot;
mod system;
mod view;

use std::time::Instant;

pub use self::backends::Backends;
use self::backends::PinError;
use self::during::During;
use self::history::Extent;
use self::kernel::KernelMonitor;
use self::sampler::{Flushed, ViewFindings};
pub use self::snapshot::{ServerSnapshot, ServerWork};
use self::view::View;
use crate::analysis;
use crate::engine::{EngineError, Watcher};
use crate::plan::ObservePlan;
use crate::record::{Counts, Distribution, Interval, Observation, Phase, Placement, Run};
use crate::record::{ServerKind, Warning, WarningCode};
use crate::run::{Runner, Server};
use crate::time::Nanos;

const FLUSH_PATIENCE: Nanos = Nanos::secs(30);

/// Follows any number of [`Runner::measure`] calls, and adds up what happened in their windows. As
/// it completes each interval, it goes first among the watchers. [`finish`](Self::finish) it
/// while the runner is still connected.
///
/// A run of one window that wants the server's statistics as well calls
/// [`begin_run`](Self::begin_run) before it, and [`finish_run`](Self::finish_run) after.
#[derive(Debug)]
pub struct Observer {
    observation: Observation,
    kernel: KernelMonitor,
    view: Option<View>,
    during: Option<During>,
    /// Whether `--during` waits for a later window.
    holds_during: bool,
    warmup: Vec<Interval>,
    /// When the latest window opened and closed.
    window: (Instant, Instant),
    /// From after the run's drain.
    last_snapshot: Option<ServerSnapshot>,
}

impl Observer {
    /// Opens its connection after the clients have theirs, and pins the backends if asked.
    pub fn start(runner: &Runner, server: &Server, plan: &ObservePlan) -> Self {
        let pids = match runner.plan().load.connect_per_transaction {
            true => Vec::new(),
            false => runner.engine.loops().flat_map(|facts| facts.backend_pids.clone()).collect(),
        };
        let view = (plan.server_view && !runner.server().is_null())
            .then(|| View::open(server.connector.clone(), pids.clone()));
        let proven = Backends::find(runner, server)
            .or_else(|| Backends::children_of(view.as_ref()?.postmaster()?, runner));
        if let Some((view, backends)) = view.as_ref().zip(proven.clone()) {
            view.follow(backends);
        }
        let placement = plan.pin_backends.map(|asked| {
            let pinned = proven.as_ref().map_or(Err(PinError::NotLocal), |found| found.pin(asked));
            Placement { asked, obstacle: pinned.err().map(|obstacle| obstacle.to_string()) }
        });
        // A profiler must not be pointed at whatever has these pids here.
        let local_pids = if proven.is_some() { &pids[..] } else { &[] };
        if plan.during.is_some() && local_pids.is_empty() {
            let text = "RAWBENCH_BACKEND_PIDS is empty, as no backend is known to be local";
            server.connector.caller().warn(Warning::new(WarningCode::NoBackendPids, text));
        }
        let during = plan.during.as_ref().map(|line| {
            During::new(line, &server.connector, local_pids, runner.plan().length, &plan.during_env)
        });
        let machine = machine::describe();
        Self {
            observation: Observation {
                server_machine: (proven.is_some() || server.kind() != ServerKind::External)
                    .then(|| machine.clone()),
                client_machine: Some(machine),
                notes: blind_spot(runner, plan, proven.is_some()).into_iter().collect(),
                placement,
                ..Observation::default()
            },
            kernel: KernelMonitor::new(runner, proven),
            view,
            during,
            holds_during: false,
            warmup: Vec::new(),
            window: (Instant::now(), Instant::now()),
            last_snapshot: None,
        }
    }

    /// Whether a loop could spin without taking anything from the server.
    pub fn loops_have_own_cores(&self, runner: &Runner) -> bool {
        isolation::has_own_cores(runner, self.backends(), self.kernel.has_quota())
    }

    pub fn backends(&self) -> Option<&Backends> {
        self.kernel.backends()
    }

    /// `--during` runs over the first window in which it is not held.
    pub fn hold_during(&mut self, holds: bool) {
        self.holds_during = holds;
    }

    /// Ten times as often, which is for windows outside the measured time.
    pub fn sample_closely(&self, closely: bool) {
        self.view.iter().for_each(|view| view.sample_closely(closely));
    }

    /// Between windows: makes the runner's backends report their counts, and reads everything.
    /// That takes a few milliseconds, or half a second before PostgreSQL 15. It fails only if a client's
    /// connection does, after which the runner is fit only to be dropped.
    pub fn snapshot(&self, runner: &mut Runner) -> Result<ServerSnapshot, EngineError> {
        let usage = || self.backends().and_then(|it| Some((it.sample()?, it.pids().len())));
        let seen = self.flushed_snapshot(runner)?;
        Ok(seen.unwrap_or_else(|| ServerSnapshot { usage: usage(), ..ServerSnapshot::blank() }))
    }

    fn flushed_snapshot(&self, runner: &mut Runner) -> Result<Option<ServerSnapshot>, EngineError> {
        let Some(view) = &self.view else { return Ok(None) };
        let backends = match view.flush() {
            _ if runner.plan().load.connect_per_transaction => Flushed::OnExit,
            Some(flush) if runner.engine.unanswered_clients() == 0 => {
                std::thread::sleep(flush.idle);
                runner.engine.execute_everywhere(flush.sql, FLUSH_PATIENCE)?;
                Flushed::Yes { commits: runner.plan().load.clients.get().into() }
            }
            _ => Flushed::No,
        };
        Ok(view.snapshot(backends))
    }

    pub fn begin_run(&mut self, runner: &mut Runner) -> Result<(), EngineError> {
        if let Some((view, first)) = self.view.as_ref().zip(self.flushed_snapshot(runner)?) {
            view.keep_history(first);
        }
        Ok(())
    }

    /// Needed only if the runner is to make more load that is not the run's.
    pub fn end_run_early(&mut self, runner: &mut Runner) -> Result<(), EngineError> {
        self.last_snapshot = self.flushed_snapshot(runner)?;
        Ok(())
    }

    /// Disconnects the clients, whose backends report their last counts as they exit.
    pub fn finish_run(mut self, runner: Runner, run: &mut Run) {
        self.finish_with_clients();
        drop(runner);
        if let Some(view) = self.view.take() {
            let last = self.last_snapshot.take().or_else(|| view.snapshot(Flushed::OnExit));
            let mut findings = view.finish();
            let ended = |counts: &Counts| counts.succeeded + counts.failed;
            let (opened, closed) = self.window;
            let (in_warmup, after_warmup) = (ended(&run.warmup), ended(&run.transactions));
            let is_unread =
                findings.failure.is_none() && (last.is_none() || findings.history.is_none());
            run.server_stats = findings.history.take().map(|mut history| {
                last.into_iter().for_each(|last| history.end(last));
                history.stats(Extent { in_warmup, after_warmup, opened, closed })
            });
            let mut notes = std::mem::take(&mut findings.stats_notes);
            notes.extend(
                is_unread.then(|| {
                    questions::ViewError::Silent.note("the server's totals were not read")
                }),
            );
            self.take_in(findings);
            self.observation.notes.extend(notes);
        }
        run.observation = self.observation;
    }

    pub fn finish(mut self) -> Observation {
        self.finish_with_clients();
        if let Some(view) = self.view.take() {
            self.take_in(view.finish());
        }
        self.observation
    }

    /// What needs the backends alive.
    fn finish_with_clients(&mut self) {
        let observation = &mut self.observation;
        (observation.host, observation.backends) = self.kernel.totals();
        if observation.backends.is_none() && self.kernel.backends().is_some() {
            observation.notes.push("backends were not measured: some ended early".into());
        }
        observation.during_failure = self.during.take().and_then(During::finish);
    }

    fn take_in(&mut self, findings: ViewFindings) {
        let observation = &mut self.observation;
        let missing = match findings.waits {
            Some(_) => "wait events were not sampled to the end",
            None => "wait events were not sampled",
        };
        observation.notes.extend(findings.wait_notes);
        observation.notes.extend(findings.failure.map(|failure| failure.note(missing)));
        (observation.server, observation.waits) = (findings.build, findings.waits);
        observation.observer_commits = findings.commits;
    }
}

impl Watcher for Observer {
    fn on_phase(&mut self, phase: Phase, _since_epoch: Nanos) {
        self.view.iter().for_each(|view| view.set_window_open(phase == Phase::Measure));
        self.kernel.handle_phase(phase);
        let during = self.during.as_mut().filter(|_| !self.holds_during);
        match phase {
            Phase::Warmup => self.warmup.clear(),
            Phase::Measure => {
                self.window.0 = Instant::now();
                during.into_iter().for_each(During::start);
            }
            Phase::Drain => {
                self.window.1 = Instant::now();
                during.into_iter().for_each(During::interrupt);
            }
        }
    }

    fn on_interval(&mut self, interval: &mut Interval, _latency: &Distribution) {
        self.kernel.handle_interval(interval);
        if interval.phase == Phase::Warmup {
            self.warmup.push(interval.clone());
        }
    }

    fn is_warm(&self) -> bool {
        analysis::is_warm(&self.warmup)
    }
}

fn blind_spot(runner: &Runner, plan: &ObservePlan, has_backends: bool) -> Option<String> {
    let reason = match () {
        () if runner.server().is_null() => {
            let note = "the null server has no wait events or statistics";
            return plan.server_view.then(|| note.into());
        }
        () if has_backends => return None,
        () if runner.plan().load.connect_per_transaction => "with -C none lasts long enough",
        () if !runner.server().maybe_local => "the server is on another machine",
        () if !cfg!(target_os = "linux") => "only Linux shows them",
        () => "they could not be proven to be processes of this machine",
    };
    Some(format!("backends were not measured: {reason}"))
}
