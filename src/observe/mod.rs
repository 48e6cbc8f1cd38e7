//! What the host and the server do while the load runs. Nothing here can fail a run: what cannot
//! be seen becomes a note in the record.

mod backends;
mod during;
mod host;
mod isolation;
mod machine;
mod process;
mod questions;
mod quota;
mod system;
mod view;

use std::time::Instant;

pub use self::backends::Backends;
use self::backends::PinError;
use self::during::During;
use self::host::{HostMonitor, HostReading};
use self::view::View;
use crate::analysis;
use crate::engine::Watcher;
use crate::plan::ObservePlan;
use crate::record::{
    Distribution, Interval, Observation, Phase, Placement, ServerKind, Usage, per_second,
};
use crate::record::{Warning, WarningCode};
use crate::run::{Runner, Server};
use crate::time::Nanos;

/// Of windows in quick succession, only so many are read as take this share of the time.
const READING_SHARE_MAX: f64 = 0.005;
/// Shorter intervals get no fault rate, for the same reason.
const FAULT_INTERVAL_MIN: Nanos = Nanos::millis(200);

/// Follows any number of [`Runner::measure`] calls, and adds up what happened in their windows. As
/// it completes each interval, it goes first among the watchers. [`finish`](Self::finish) it
/// while the runner is still connected.
#[derive(Debug)]
pub struct Observer {
    observation: Observation,
    host: HostMonitor,
    backends: Option<Backends>,
    view: Option<View>,
    during: Option<During>,
    opening: Option<Opening>,
    /// Whether the current or latest window is one that is read.
    reads_window: bool,
    next_reading: Instant,
    /// The transactions of the windows that were read.
    transactions: u64,
    /// Those of the null server say nothing.
    follows_faults: bool,
    last_faults: Option<(Instant, u64)>,
    warmup: Vec<Interval>,
}

/// The readings at a window's start.
#[derive(Debug)]
struct Opening {
    at: Instant,
    host: Option<HostReading>,
    backends: Option<Vec<Usage>>,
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
        let machine = machine::describe();
        Self {
            observation: Observation {
                server_machine: (proven.is_some() || server.kind() != ServerKind::External)
                    .then(|| machine.clone()),
                client_machine: Some(machine),
                notes: blind_spots(runner, proven.is_some()),
                placement,
                ..Observation::default()
            },
            host: HostMonitor::of(runner),
            during: plan
                .during
                .as_ref()
                .map(|cmd| During::new(cmd, local_pids, runner.plan().length)),
            backends: if runner.server().is_null() {
                Backends::of_null_server(runner)
            } else {
                proven
            },
            view,
            opening: None,
            reads_window: false,
            next_reading: Instant::now(),
            transactions: 0,
            follows_faults: !runner.server().is_null(),
            last_faults: None,
            warmup: Vec::new(),
        }
    }

    /// Whether a loop could spin without taking anything from the server.
    pub fn loops_have_own_cores(&self, runner: &Runner) -> bool {
        isolation::has_own_cores(runner, self.backends.as_ref(), self.host.quota.is_some())
    }

    pub fn backends(&self) -> Option<&Backends> {
        self.backends.as_ref()
    }

    pub fn finish(self) -> Observation {
        let mut observation = self.observation;
        match (&mut observation.backends, &self.backends) {
            (Some(load), Some(backends)) => {
                load.transactions = self.transactions;
                backends.describe(load, self.host.quota.as_ref());
            }
            (None, Some(_)) => {
                observation.notes.push("backends were not measured: some ended early".into());
            }
            (_, None) => {}
        }
        if let Some(findings) = self.view.map(View::finish) {
            let what = if findings.waits.is_some() { "sampled to the end" } else { "sampled" };
            observation.notes.extend(findings.obstacle.map(|obstacle| {
                let reason = obstacle.to_string();
                format!("wait events were not {what}: {}", reason.lines().next().unwrap_or(""))
            }));
            (observation.server, observation.waits) = (findings.build, findings.waits);
        }
        observation.during_failure = self.during.and_then(During::finish);
        observation
    }

    fn open_window(&mut self) {
        let at = Instant::now();
        self.reads_window = at >= self.next_reading;
        if self.reads_window {
            let backends = self.backends.as_ref().and_then(Backends::sample_each);
            let faults = backends.as_ref().map(|each| each.iter().map(|it| it.page_faults).sum());
            self.last_faults = self.last_faults.or(faults.map(|faults| (at, faults)));
            self.opening = Some(Opening { at, backends, host: self.host.read() });
            self.next_reading = at + (2 * at.elapsed()).div_f64(READING_SHARE_MAX);
        }
    }

    fn close_window(&mut self) {
        let Some(opening) = self.opening.take() else { return };
        let wall_ns = opening.at.elapsed().into();
        let before = self.backends.as_ref().zip(opening.backends);
        let mut backends = before.and_then(|(backends, before)| backends.load_since(&before));
        backends.iter_mut().for_each(|load| load.wall_ns = wall_ns);
        let host = opening.host.and_then(|before| self.host.load_since(&before, wall_ns));
        self.observation.merge(&Observation { host, backends, ..Observation::default() });
    }

    /// Since the last reading.
    fn fault_rate(&mut self) -> Option<f64> {
        let (now, faults) = (Instant::now(), self.backends.as_ref()?.page_faults()?);
        let (then, before) = self.last_faults.replace((now, faults))?;
        Some(per_second(faults.saturating_sub(before), (now - then).into()))
    }
}

impl Watcher for Observer {
    fn on_phase(&mut self, phase: Phase, _since_epoch: Nanos) {
        self.view.iter().for_each(|view| view.set_window_open(phase == Phase::Measure));
        match phase {
            Phase::Warmup => {
                self.warmup.clear();
                self.last_faults = None;
                if Instant::now() >= self.next_reading {
                    self.fault_rate();
                }
            }
            Phase::Measure => {
                self.open_window();
                self.during.iter_mut().for_each(During::start);
            }
            Phase::Drain => {
                self.close_window();
                self.during.iter_mut().for_each(During::interrupt);
            }
        }
    }

    fn on_interval(&mut self, interval: &mut Interval, _latency: &Distribution) {
        let is_long = interval.length_ns >= FAULT_INTERVAL_MIN;
        if self.follows_faults && interval.phase != Phase::Drain && is_long {
            interval.backend_faults_per_s = self.fault_rate();
        }
        match interval.phase {
            Phase::Warmup => self.warmup.push(interval.clone()),
            Phase::Measure if self.reads_window => {
                self.transactions += interval.transactions.succeeded + interval.transactions.failed;
            }
            _ => {}
        }
    }

    fn is_warm(&self) -> bool {
        analysis::is_warm(&self.warmup)
    }
}

fn blind_spots(runner: &Runner, has_backends: bool) -> Vec<String> {
    let reason = match () {
        () if has_backends || runner.server().is_null() => return Vec::new(),
        () if runner.plan().load.connect_per_transaction => "with -C none lasts long enough",
        () if !runner.server().maybe_local => "the server is on another machine",
        () if !cfg!(target_os = "linux") => "only Linux shows them",
        () => "they could not be proven to be processes of this machine",
    };
    vec![format!("backends were not measured: {reason}")]
}
