//! Whether the client limited the throughput.
//!
//! The rules bound the client's *cost*: the share of the throughput of a client that cost nothing
//! which this run did not reach. Each bound holds on its own, so the lowest counts, and missing
//! evidence only ever removes a bound. Evidence that contradicts itself rules out `no`.
//! A bound is published only where its premise holds: see `Bounds::derived`.
//! `docs/verdict.md` explains them to users.

mod bounds;
mod interrupts;
mod lateness;
mod limit;
mod loops;
mod server;
mod sharing;
mod span;
mod waits;
mod waking;
mod wording;

use self::bounds::Bounds;
use self::lateness::Lateness;
use self::limit::Limit;
use self::loops::LoopDelay;
pub use self::server::server_cpu_is_full;
use self::server::{Conflict, ServerEvidence};
use self::sharing::Sharing;
use self::span::JudgedSpan;
pub use self::span::kept_schedule;
use self::waits::WaitKind;
use crate::record::{ClientBound, Run, Verdict};

const NEGLIGIBLE: f64 = Verdict::NEGLIGIBLE_COST;
/// The share of its time from which a loop, or a set of CPUs, counts as saturated.
const SATURATED: f64 = 0.9;
/// The share of their time that connections wait for a saturated loop before it is the limit.
const SERVER_WAITS: f64 = 0.1;
const WINDOW_MIN_S: f64 = 0.5;

/// The answer, by its cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Finding {
    /// Unknown: the evidence is not enough.
    Unknown(Gap),
    /// No: the schedule was kept.
    Rate,
    /// No, for a closed loop or a schedule that was not kept.
    Elsewhere,
    /// Yes: a loop is saturated, and the server waits for it.
    Saturated,
    /// Partly: a CPU of the client's machine does little but handle interrupts.
    Interrupts,
    /// Partly: the server could use the CPU time that the client takes.
    Competing,
    /// Partly: under `-R`, the loops' lateness is a good part of the latency.
    Late,
    /// Partly: the server spends its time on waking the loops.
    Waking,
    /// Partly: connections wait for the loops.
    LoopDelay,
}

/// What the evidence lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Gap {
    TooShort,
    NoTransactions,
    Faults,
    Shell,
    Locks,
    RunQueue,
    Conflict(Conflict),
}

/// All that the rules derive from a record.
struct Evidence<'r> {
    run: &'r Run,
    span: JudgedSpan<'r>,
    delay: LoopDelay,
    sharing: Sharing,
    server: ServerEvidence<'r>,
    bounds: Bounds,
    lateness: Option<Lateness>,
}

/// If the rate has stages, each is judged and the worst verdict is returned.
pub fn judge(run: &Run) -> Verdict {
    let each = JudgedSpan::all_of(run).into_iter().map(|span| {
        let evidence = Evidence::of(run, span);
        (verdict_on(&evidence), span.missed_schedule().unwrap_or(0.0))
    });
    let all: Vec<_> = each.collect();
    let cost = all.iter().filter_map(|(it, _)| it.client_cost_at_most).reduce(f64::max);
    let worst = all.into_iter().max_by(|(a, a_missed), (b, b_missed)| {
        a.client_bound.severity().cmp(&b.client_bound.severity()).then(a_missed.total_cmp(b_missed))
    });
    let worst = worst.map(|(verdict, _)| verdict).unwrap_or_default();
    Verdict { client_cost_at_most: worst.client_cost_at_most.and(cost), ..worst }
}

/// Whether something inside the server was seen to limit the run, so that more clients would not
/// raise its throughput.
pub fn is_limited_by_server(run: &Run) -> bool {
    let mut spans = JudgedSpan::all_of(run).into_iter();
    spans.any(|span| {
        let limit = Limit::of(&Evidence::of(run, span));
        limit.is_in_server() && !matches!(limit, Limit::Backends { .. })
    })
}

/// Whether a parallel worker of its backends was seen, or a backend that waited for one.
pub fn has_parallel_workers(run: &Run) -> bool {
    let mut events = run.observation.waits.iter().flat_map(|waits| &waits.events);
    run.observation.backends.as_ref().is_some_and(|it| it.workers_cpu_ns.is_some())
        || events.any(|event| WaitKind::of(&event.name) == WaitKind::ParallelWorkers)
}

fn verdict_on(evidence: &Evidence) -> Verdict {
    let finding = evidence.finding();
    let client_bound = match finding {
        Finding::Unknown(_) => ClientBound::Unknown,
        Finding::Rate | Finding::Elsewhere => ClientBound::No,
        Finding::Saturated => ClientBound::Yes,
        Finding::Interrupts
        | Finding::Competing
        | Finding::Late
        | Finding::Waking
        | Finding::LoopDelay => ClientBound::Partly,
    };
    let cost = match client_bound {
        ClientBound::Unknown => None,
        ClientBound::No => Some(evidence.bounds.derived().min(NEGLIGIBLE)),
        ClientBound::Partly | ClientBound::Yes => Some(evidence.bounds.derived()),
    };
    Verdict { client_bound, client_cost_at_most: cost, ..wording::explain(evidence, finding) }
}

impl<'r> Evidence<'r> {
    fn of(run: &'r Run, span: JudgedSpan<'r>) -> Self {
        let (sharing, server) = (Sharing::of(run), ServerEvidence::of(run));
        let delay = LoopDelay::of(run, span, &sharing);
        let bounds = Bounds::of(run, span, &delay, &sharing, &server);
        Self { run, span, delay, sharing, server, bounds, lateness: Lateness::of(run) }
    }

    fn kept_schedule(&self) -> bool {
        self.span.missed_schedule().is_some_and(|missed| missed < NEGLIGIBLE)
    }

    /// A server with CPU time to spare, or a queue behind a lock, is slowed by round trips instead.
    fn is_mostly_waking(&self) -> bool {
        let has_spare_cpu = self.server.cpu_share.is_some() && !self.server.cpu_is_full();
        self.bounds.waking >= self.bounds.lowest() / 2.0
            && !has_spare_cpu
            && !self.queues_on_client()
    }

    /// Whether backends queue for locks that may be held over round trips.
    fn queues_on_client(&self) -> bool {
        let is_queue = |waits| bounds::lock_queue(self.run, waits) >= 1.0;
        bounds::may_hold_locks(self.run) && self.server.waits.is_some_and(is_queue)
    }

    fn finding(&self) -> Finding {
        let Self { run, delay, sharing, server, bounds, lateness, .. } = self;
        if let Some(gap) = unusable(run) {
            return Finding::Unknown(gap);
        }
        let kept_schedule = self.kept_schedule();
        // A server with a deep queue rides out short stalls, but not a quota's long ones.
        let held = if sharing.out_of_quota || server.idles() { delay.held } else { delay.queued };
        let server_waits = held.min(bounds.lowest()) >= SERVER_WAITS;
        if delay.saturated_time >= 0.5 && server_waits && !kept_schedule {
            Finding::Saturated
        } else if lateness.is_some_and(|lateness| lateness.matters()) {
            Finding::Late
        } else if bounds.lowest() < NEGLIGIBLE {
            match server.conflict {
                Some(conflict) => Finding::Unknown(Gap::Conflict(conflict)),
                None if kept_schedule => Finding::Rate,
                None => Finding::Elsewhere,
            }
        } else if bounds::interrupt_bound_cpu(run).is_some() {
            Finding::Interrupts
        } else if sharing.is_full && sharing.client_share >= NEGLIGIBLE {
            Finding::Competing
        } else if self.is_mostly_waking() {
            Finding::Waking
        } else if let Some(gap) = bounds.gap.filter(|_| delay.held < NEGLIGIBLE) {
            Finding::Unknown(gap)
        } else {
            Finding::LoopDelay
        }
    }
}

fn unusable(run: &Run) -> Option<Gap> {
    let lost_clients = run.breakdown.connections.lost > 0 || !run.outages.is_empty();
    if run.ending.is_faulty() || lost_clients {
        Some(Gap::Faults)
    } else if run.elapsed_s < WINDOW_MIN_S {
        Some(Gap::TooShort)
    } else if run.client.loops.iter().all(|figures| figures.activity.transactions == 0) {
        Some(Gap::NoTransactions)
    } else {
        None
    }
}
