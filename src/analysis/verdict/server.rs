//! What is known of the server's side, once its sources have been checked against each other.

use super::SATURATED;
use crate::record::{BackendLoad, Run, Waits};

/// With fewer samples than this, wait events are not used as evidence.
const SAMPLES_MIN: u64 = 10;
/// Two sources contradict each other when their shares of the time lie this far apart.
const DISAGREEMENT_MAX: f64 = 0.25;
/// A server idles if it has nothing to do for this share of the time. A single other process on a
/// loop's CPU leaves it idle for a little under half.
const IDLING: f64 = 1.0 / 3.0;

/// Less idle time than this, in CPUs, is no room for another backend.
const SPARE_CPUS_MIN: f64 = 0.5;

/// A source that another contradicts is left out.
#[derive(Debug)]
pub struct ServerEvidence<'r> {
    /// What a local server's backends used of the CPU time that they could have had.
    pub cpu_share: Option<f64>,
    pub waits: Option<&'r Waits>,
    pub conflict: Option<Conflict>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    /// The backends used more CPU time than their CPUs or their quota hold.
    OverCapacity,
    /// Wait events show backends at work that the kernel shows asleep.
    WorkWithoutCpu,
    /// Wait events show no waiting for a client whose own clocks show that it was waited for.
    UnseenClientWaits,
}

impl<'r> ServerEvidence<'r> {
    pub fn of(run: &'r Run) -> Self {
        let backends = run.observation.backends.as_ref();
        let cpu_share =
            backends.and_then(|it| Some(it.cpus_used_with_workers() / cpu_capacity(run, it)?));
        let is_over = cpu_share.is_some_and(|share| share > 1.0 + DISAGREEMENT_MAX);
        let waits = run.observation.waits.as_ref().filter(|waits| waits.samples >= SAMPLES_MIN);
        let against_waits = waits.and_then(|waits| contradiction_of(waits, run));
        Self {
            cpu_share: cpu_share.filter(|_| !is_over).map(|share| share.min(1.0)),
            waits: waits.filter(|_| against_waits.is_none()),
            conflict: against_waits.or(is_over.then_some(Conflict::OverCapacity)),
        }
    }

    pub fn cpu_is_full(&self) -> bool {
        self.cpu_share.is_some_and(|share| share >= SATURATED)
    }

    /// Whether it was seen to have nothing to do for much of the time.
    pub fn idles(&self) -> bool {
        let awaits_client = self.waits.and_then(Waits::client_share);
        let idle = awaits_client.or(self.cpu_share.map(|share| 1.0 - share));
        idle.is_some_and(|share| share >= IDLING)
    }
}

/// Whether a local server's backends used all the CPU time that they could get.
pub fn server_cpu_is_full(run: &Run) -> bool {
    ServerEvidence::of(run).cpu_is_full()
}

/// The share of a local server's CPUs that a hypervisor was seen to take.
pub fn stolen_from_server(run: &Run) -> f64 {
    let seen = run.observation.host.as_ref().zip(run.observation.backends.as_ref());
    seen.and_then(|(host, backends)| host.share(&backends.cpus, |it| it.steal_ns)).unwrap_or(0.0)
}

/// The result is in CPUs: 1 is one CPU all the time.
fn cpu_capacity(run: &Run, backends: &BackendLoad) -> Option<f64> {
    // A backend can use one CPU, unless it has parallel workers.
    let processes =
        if backends.workers_cpu_ns.is_some() { usize::MAX } else { backends.each.len() };
    let cpus = backends.cpus.len().min(processes) as f64 * (1.0 - stolen_from_server(run));
    Some(cpus.min(backends.cpu_quota.unwrap_or(f64::INFINITY))).filter(|&cpus| cpus > 0.0)
}

/// The CPUs' worth of idle time that further backends could use, if each has a CPU to itself.
pub fn spare_cpus(run: &Run) -> Option<f64> {
    let (host, backends) = run.observation.host.as_ref().zip(run.observation.backends.as_ref())?;
    let cpus = backends.cpus.len();
    let idle = host.share(&backends.cpus, |load| load.idle_ns)? * cpus as f64;
    let allowed = backends.cpu_quota.unwrap_or(f64::INFINITY) - backends.cpus_used_with_workers();
    Some(idle.min(allowed)).filter(|&spare| backends.each.len() < cpus && spare >= SPARE_CPUS_MIN)
}

fn contradiction_of(waits: &Waits, run: &Run) -> Option<Conflict> {
    let awaiting_client = waits.client_share()?;
    let runnable = run.observation.backends.as_ref().and_then(BackendLoad::runnable_share);
    let running = wilson(waits.share_of_type(Waits::RUNNING), waits.samples).0;
    if runnable.is_some_and(|runnable| running - runnable > 2.0 * DISAGREEMENT_MAX) {
        return Some(Conflict::WorkWithoutCpu);
    }
    let unseen = idle_on_client(run) - wilson(awaiting_client, waits.samples).1;
    (unseen > DISAGREEMENT_MAX).then_some(Conflict::UnseenClientWaits)
}

/// A lower bound on the share of their time in which connections had nothing in flight: from a
/// loop's waking with a reply until its next write there.
fn idle_on_client(run: &Run) -> f64 {
    if run.plan.layout.depth.get() > 1 {
        return 0.0;
    }
    let loops = run.client.loops.iter().map(|figures| &figures.activity);
    let idle: f64 = loops.map(|it| it.turnaround_ns.share_of(it.wall_ns)).sum();
    idle / f64::from(run.plan.load.clients.get())
}

/// Wilson's interval at two standard errors. The backends seen at one moment may all wait for the
/// same cause, so a moment counts as one trial.
pub fn wilson(share: f64, moments: u64) -> (f64, f64) {
    let trials = moments as f64;
    let spread = 2.0 * (trials * share * (1.0 - share) + 1.0).max(0.0).sqrt();
    let centre = trials * share + 2.0;
    ((centre - spread) / (trials + 4.0), (centre + spread) / (trials + 4.0))
}
