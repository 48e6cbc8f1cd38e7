//! What a server spends on waking loops that sleep, and on being woken by their requests.
//!
//! The backend that answers a sleeping loop wakes it, with its own CPU time. That is the mirror
//! image of what the loop does when it writes to a sleeping backend, so one waking costs the server
//! no more than a whole round trip costs the loop. The same goes for the interruption by a request.

use super::bounds::leverage;
use super::server::ServerEvidence;
use crate::plan::Wait;
use crate::record::{Activity, Run};

/// An upper bound on the share of the throughput that waking the loops cost.
pub fn cost(run: &Run, server: &ServerEvidence) -> f64 {
    let backends = run.observation.backends.as_ref();
    if run.client.wait == Some(Wait::Spin) || backends.is_none() && !run.server.maybe_local {
        return 0.0;
    }
    share_of_throughput(run, server, cpus_spent)
}

/// An upper bound on what a client could gain by gathering its requests, so that they interrupt the
/// server less often. With `--wait batch` that has been 2% of a server whose CPU was full.
pub fn cost_of_requests(run: &Run, server: &ServerEvidence) -> f64 {
    share_of_throughput(run, server, |activity| activity.work_ns().share_of(activity.wall_ns))
}

/// `spent` gives the CPUs that the server spent because of one loop.
fn share_of_throughput(run: &Run, server: &ServerEvidence, spent: fn(&Activity) -> f64) -> f64 {
    let spent: f64 = run.client.loops.iter().map(|figures| spent(&figures.activity)).sum();
    let Some(backends) = &run.observation.backends else {
        // The server has a CPU for each loop at least, unless the two share theirs anyway.
        return (spent / run.client.loops.len().max(1) as f64).min(1.0);
    };
    // Less work for the server is more throughput only as far as its CPUs set the pace.
    let pace = server.cpu_share.zip(backends.runnable_share()).map_or(1.0, |(used, runnable)| {
        let on_cpus = runnable * backends.each.len() as f64;
        used.max(runnable).min(runnable * leverage(on_cpus))
    });
    (spent / backends.cpus_used().max(f64::MIN_POSITIVE)).min(1.0) * pace
}

fn cpus_spent(activity: &Activity) -> f64 {
    // A nap ends by itself, and a sleep that a backend ended is followed by a read.
    let wakings = activity.wakeups.saturating_sub(activity.naps).min(activity.reads);
    let trips = activity.writes.max(wakings).max(1);
    activity.work_ns().share_of(activity.wall_ns) * wakings as f64 / trips as f64
}
