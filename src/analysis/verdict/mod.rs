//! Whether the client limited the throughput.
//!
//! The rules bound the client's *cost*: the share of the throughput of a client that cost nothing
//! which this run did not reach. Each bound holds on its own, so the lowest counts, and missing
//! evidence only ever removes a bound. `docs/verdict.md` explains them to users.

mod bounds;
mod loops;
mod sharing;
mod wording;

use self::bounds::Bounds;
pub use self::bounds::kept_schedule;
use self::loops::LoopDelay;
use self::sharing::Sharing;
use crate::record::{ClientBound, Run, Verdict};

/// The cost at which a client that cost nothing would gain 5%.
const NEGLIGIBLE: f64 = 0.05 / 1.05;
/// The share of its time from which a loop, or a set of CPUs, counts as saturated.
const SATURATED: f64 = 0.9;
/// The share of their time that connections wait for a saturated loop before it is the limit.
const SERVER_WAITS: f64 = 0.1;
const WINDOW_MIN_S: f64 = 0.5;

/// The answer, by its cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Finding {
    Thin(Gap),
    /// No: the schedule was kept.
    Rate,
    /// No, for a closed loop or a schedule that was not kept.
    Elsewhere,
    /// Yes.
    Saturated,
    /// Partly: a CPU of the client's machine does little but handle interrupts.
    Interrupts,
    /// Partly: the server could use the CPU time that the client takes.
    Competing,
    /// Partly: connections wait for the loops.
    InTheWay,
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
}

/// All that the rules derive from a record.
struct Evidence<'r> {
    run: &'r Run,
    delay: LoopDelay,
    sharing: Sharing,
    bounds: Bounds,
}

pub fn judge(run: &Run) -> Verdict {
    let sharing = Sharing::of(run);
    let delay = LoopDelay::of(run, &sharing);
    let evidence = Evidence { bounds: Bounds::of(run, &delay, &sharing), run, delay, sharing };
    let finding = evidence.finding();
    let client_bound = match finding {
        Finding::Thin(_) => ClientBound::Unknown,
        Finding::Rate | Finding::Elsewhere => ClientBound::No,
        Finding::Saturated => ClientBound::Yes,
        Finding::Interrupts | Finding::Competing | Finding::InTheWay => ClientBound::Partly,
    };
    let (reasons, advice) = wording::explain(&evidence, finding);
    let cost = (client_bound != ClientBound::Unknown).then(|| evidence.bounds.lowest());
    let limit = wording::limit(run, finding);
    Verdict { client_bound, reasons, limit, client_cost_at_most: cost, advice }
}

impl Evidence<'_> {
    fn finding(&self) -> Finding {
        let Self { run, delay, sharing, bounds } = self;
        if let Some(gap) = unusable(run) {
            return Finding::Thin(gap);
        }
        if bounds.lowest() < NEGLIGIBLE {
            return if bounds::kept_schedule(run) { Finding::Rate } else { Finding::Elsewhere };
        }
        // A server with a deep queue rides out short stalls, but not a quota's long ones.
        let held = if sharing.out_of_quota { delay.held } else { delay.queued };
        let server_waits = held.min(bounds.lowest()) >= SERVER_WAITS;
        if delay.saturated_time >= 0.5 && server_waits && !bounds::kept_schedule(run) {
            Finding::Saturated
        } else if bounds::interrupt_bound_cpu(run).is_some() {
            Finding::Interrupts
        } else if sharing.is_full && sharing.client_share >= NEGLIGIBLE {
            Finding::Competing
        } else if let Some(gap) = bounds.gap.filter(|_| delay.held < NEGLIGIBLE) {
            Finding::Thin(gap)
        } else {
            Finding::InTheWay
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

/// Whether any script may have the meta-command with this name. A mention inside SQL counts too,
/// which can only move the answer away from `no`.
fn uses_command(run: &Run, name: &str) -> bool {
    let command = format!("\\{name}");
    let lines = run.plan.scripts.iter().flat_map(|script| script.text.lines());
    let mut uncommented = lines.filter(|line| !line.trim_start().starts_with("--"));
    uncommented.any(|line| line.to_ascii_lowercase().contains(&command))
}
