//! What the kernel counts of the host and of local backends, over windows and their intervals.

use std::time::Instant;

use super::backends::Backends;
use super::host::{HostMonitor, HostReading};
use crate::record::{BackendLoad, HostLoad, Interval, Observation, Phase, Usage, per_second};
use crate::run::Runner;
use crate::time::Nanos;

/// Of windows in quick succession, only so many are read as take this share of the time.
const READING_SHARE_MAX: f64 = 0.005;
/// Shorter intervals get no fault rate, for the same reason.
const FAULT_INTERVAL_MIN: Nanos = Nanos::millis(200);

#[derive(Debug)]
pub struct KernelMonitor {
    host: HostMonitor,
    backends: Option<Backends>,
    /// The sums of the windows that were read, in its `host` and `backends`.
    sums: Observation,
    opening: Option<Opening>,
    /// Whether the current or latest window is one that is read.
    reads_window: bool,
    next_reading: Instant,
    /// The transactions of the windows that were read.
    transactions: u64,
    /// Those of the null server say nothing.
    follows_faults: bool,
    last_faults: Option<(Instant, u64)>,
}

/// The readings at a window's start.
#[derive(Debug)]
struct Opening {
    at: Instant,
    host: Option<HostReading>,
    backends: Option<Vec<Usage>>,
}

impl KernelMonitor {
    pub fn new(runner: &Runner, backends: Option<Backends>) -> Self {
        let is_null = runner.server().is_null();
        Self {
            host: HostMonitor::of(runner),
            backends: if is_null { Backends::of_null_server(runner) } else { backends },
            sums: Observation::default(),
            opening: None,
            reads_window: false,
            next_reading: Instant::now(),
            transactions: 0,
            follows_faults: !is_null,
            last_faults: None,
        }
    }

    pub fn backends(&self) -> Option<&Backends> {
        self.backends.as_ref()
    }

    pub fn has_quota(&self) -> bool {
        self.host.quota.is_some()
    }

    pub fn handle_phase(&mut self, phase: Phase) {
        match phase {
            Phase::Warmup => {
                self.last_faults = None;
                if Instant::now() >= self.next_reading {
                    self.fault_rate();
                }
            }
            Phase::Measure => self.open_window(),
            Phase::Drain => self.close_window(),
        }
    }

    /// Adds the backends' page faults to it.
    pub fn handle_interval(&mut self, interval: &mut Interval) {
        let is_long = interval.length_ns >= FAULT_INTERVAL_MIN;
        if self.follows_faults && interval.phase != Phase::Drain && is_long {
            interval.backend_faults_per_s = self.fault_rate();
        }
        if interval.phase == Phase::Measure && self.reads_window {
            self.transactions += interval.transactions.succeeded + interval.transactions.failed;
        }
    }

    /// Needs the backends alive.
    pub fn totals(&self) -> (Option<HostLoad>, Option<BackendLoad>) {
        let described =
            self.sums.backends.clone().zip(self.backends()).map(|(mut load, backends)| {
                load.transactions = self.transactions;
                backends.describe(&mut load, self.host.quota.as_ref());
                load
            });
        (self.sums.host.clone(), described)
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
        self.sums.merge(&Observation { host, backends, ..Observation::default() });
    }

    /// Since the last reading.
    fn fault_rate(&mut self) -> Option<f64> {
        let (now, faults) = (Instant::now(), self.backends.as_ref()?.page_faults()?);
        let (then, before) = self.last_faults.replace((now, faults))?;
        Some(per_second(faults.saturating_sub(before), (now - then).into()))
    }
}
