//! Upper bounds on the client's cost, each from 0 to 1.

use super::loops::LoopDelay;
use super::server::{ServerEvidence, stolen_from_server, wilson};
use super::sharing::Sharing;
use super::span::JudgedSpan;
use super::{Gap, NEGLIGIBLE, waking};
use crate::plan::Wait;
use crate::record::{Activity, Run, Software, Waits};

/// A CPU that spends this much on interrupts delays packets before any loop can see them.
const INTERRUPTS_MAX: f64 = 0.8;

#[derive(Debug)]
pub struct Bounds {
    /// Under `-R`, no client could send more transactions than the schedule holds.
    schedule: Option<f64>,
    /// No client gets more from the server than the CPU time that its backends left unused,
    /// or spent on waking the loops.
    server_cpu: Option<f64>,
    /// No client saves a connection more than the time it waited for its loop, or for a CPU that
    /// a loop had.
    by_loops: Option<f64>,
    /// The same waiting time, taken from the server's wait events.
    by_waits: Option<f64>,
    /// What waking the loops cost the server. It is part of the three bounds above.
    pub waking: f64,
    /// What the loops' requests cost the server by interrupting it. No time is lost by that, so it
    /// is part of none of them.
    requests: f64,
    /// What a hypervisor took from the server while the loops spun. It needs CPU time of its own,
    /// as for the disk, and could have found that on the CPU of a loop that slept.
    stolen: f64,
    /// Whether the server's CPUs are full, of work that no other client would spare them.
    server_is_full: bool,
    /// The missing evidence that would have tightened the bound from the loops' delay.
    pub gap: Option<Gap>,
}

impl Bounds {
    pub fn of(
        run: &Run,
        span: JudgedSpan,
        delay: &LoopDelay,
        sharing: &Sharing,
        server: &ServerEvidence,
    ) -> Self {
        let (waits, waking) =
            (server.waits, (waking::cost(run, server) * span.intensity()).min(1.0));
        let leverage = waits.map(|waits| lock_leverage(run, waits));
        let crowding = crowding(run, sharing, leverage.unwrap_or(1.0)) * span.intensity();
        // A lock held over a round trip makes all who queue for it wait for one connection's
        // delays.
        let leverage = if may_hold_locks(run) { leverage } else { Some(1.0) };
        let held = leverage.map_or(1.0, |leverage| delay.held_at_most * leverage);
        let held = held.min(delay.any_held) - ridden_out(run, delay, waits);
        let has_shell = run.plan.uses_shell;
        let sees_all = !has_shell && interrupt_bound_cpu(run).is_none();
        let waited = waits.and_then(|waits| Some(client_waits_at_most(run, waits)? * leverage?));
        let besides = delay.unseen.map(|unseen| unseen + crowding + waking);
        let gaps = [
            (has_shell, Gap::Shell),
            (delay.unseen != Some(0.0), Gap::RunQueue),
            (leverage.is_none(), Gap::Locks),
        ];
        Self {
            schedule: span.missed_schedule().filter(|_| delay.saturated_time < 0.5),
            // The null server batches more as it falls behind, so its CPU is no fixed ceiling.
            server_cpu: server
                .cpu_share
                .filter(|_| run.server.software == Software::Postgres)
                .map(|it| 1.0 - it + waking),
            by_loops: besides.filter(|_| sees_all).map(|more| held + more),
            // Whatever stalls the loops may stall the sampler too, and so go unsampled.
            by_waits: waited.zip(besides).map(|(share, more)| share + delay.stalled + more),
            waking,
            requests: waking::cost_of_requests(run, server) * span.intensity(),
            stolen: if run.client.wait == Some(Wait::Spin) { stolen_from_server(run) } else { 0.0 },
            server_is_full: server.cpu_is_full() && waking + crowding < NEGLIGIBLE,
            gap: gaps.into_iter().find_map(|(applies, gap)| applies.then_some(gap)),
        }
    }

    /// The share of the time that was lost to the client, at most.
    pub fn lowest(&self) -> f64 {
        let all = [self.schedule, self.server_cpu, self.by_loops, self.by_waits];
        all.into_iter().flatten().fold(1.0, f64::min).max(0.0)
    }

    /// The share of the throughput that was lost to the client, at most; 1 if nothing bounds it.
    ///
    /// Lost time is lost throughput only if the server would take as long over a transaction with
    /// a faster client. That holds if its CPUs are full already, or if it would hardly be busier.
    /// A server that idles works faster once it is kept busy, by a factor that no run shows.
    /// Even a full one works a little faster if it is interrupted less often.
    pub fn derived(&self) -> f64 {
        let lowest = self.lowest();
        let keeps_its_pace =
            lowest < NEGLIGIBLE || self.server_is_full && self.server_cpu.is_some();
        let by_time = if keeps_its_pace { lowest + self.requests + self.stolen } else { 1.0 };
        by_time.min(self.schedule.unwrap_or(1.0))
    }
}

/// The part of the loops' stalls in which the server worked off a queue for a lock, and so lost
/// nothing. A lock lets transactions through one after another. If a loop wakes to several replies,
/// each but the first therefore stands for one transaction's time of work while the loop was away.
fn ridden_out(run: &Run, delay: &LoopDelay, waits: Option<&Waits>) -> f64 {
    let has_queue = waits.is_some_and(|waits| lock_queue(run, waits) >= 1.0);
    if !has_queue || may_hold_locks(run) || run.plan.layout.depth.get() > 1 {
        return 0.0;
    }
    let each = run.client.loops.iter().map(|figures| {
        let Activity { transactions, wakeups, .. } = figures.activity;
        let gathered = transactions.saturating_sub(wakeups) as f64 / transactions.max(1) as f64;
        // More than the loop's absence explains means that replies come in bursts, not in turn.
        if gathered <= delay.stalled + figures.busy { gathered } else { 0.0 }
    });
    each.fold(delay.stalled, f64::min)
}

/// The CPU, and the share of its time.
pub fn interrupt_bound_cpu(run: &Run) -> Option<(usize, f64)> {
    let host = run.observation.host.as_ref()?;
    let worst = host.cpus.iter().max_by_key(|load| load.interrupt_ns)?;
    let share = worst.interrupt_ns.share_of(host.wall_ns).min(1.0);
    (share >= INTERRUPTS_MAX).then_some((worst.cpu, share))
}

/// Whether transactions took several round trips each. Preparing statements takes a few as well.
pub fn may_hold_locks(run: &Run) -> bool {
    let awaits_each = run.plan.layout.depth.get() == 1 && run.server.software == Software::Postgres;
    awaits_each
        && run.client.loops.iter().any(|figures| {
            let extra = figures.activity.writes.saturating_sub(figures.activity.transactions);
            extra > 2 * u64::from(figures.clients)
        })
}

/// The mean number of backends that were queued for a lock.
pub fn lock_queue(run: &Run, waits: &Waits) -> f64 {
    waits.share_of_type("Lock") * f64::from(run.plan.load.clients.get())
}

/// How many times over a delay to a lock's holder can count. The holder is there for about √queue
/// of the time.
fn lock_leverage(run: &Run, waits: &Waits) -> f64 {
    let queue = lock_queue(run, waits);
    leverage(queue + queue.sqrt()).min(run.plan.load.clients.get().into())
}

/// In a closed queueing network, a station with a mean population of Q magnifies its part of the
/// cycle by (1 + Q)², until it alone sets the pace.
pub fn leverage(population: f64) -> f64 {
    (1.0 + population).powi(2)
}

/// What the server lost to loops that ran on its CPUs: no more than their share of those, than
/// the time in which they ran, or than the time in which backends waited for a CPU.
fn crowding(run: &Run, sharing: &Sharing, leverage: f64) -> f64 {
    let waiting =
        run.observation.backends.as_ref().and_then(|it| Some(it.queued_share()? * leverage));
    sharing.client_share.min(sharing.client).min(waiting.unwrap_or(1.0))
}

/// The sampled share of waits on the client, with room for the error of sampling.
fn client_waits_at_most(run: &Run, waits: &Waits) -> Option<f64> {
    let share = waits.client_share()?;
    match dry_share(run) {
        // Unlike samples, refills are all counted, and one that found work in flight shows that the
        // server was not waiting.
        Some(dry) => Some(share.max(dry)),
        None => Some(wilson(share, waits.samples).1),
    }
}

/// The worst loop's share of pipeline refills that found nothing left in flight.
pub fn dry_share(run: &Run) -> Option<f64> {
    let loops = run.client.loops.iter().map(|figures| &figures.activity);
    let refilled = loops.filter(|it| it.refills > 0 && run.plan.layout.depth.get() > 1);
    refilled.map(|it| it.dry_refills as f64 / it.refills as f64).reduce(f64::max)
}
