//! The summary's closing lines: what was observed, and the verdict.

use std::fmt::{self, Display, Formatter};

use super::server_stats::ServerStatsLines;
use crate::record::{BackendLoad, ClientBound, Run, Software, Verdict, Waits};

/// Rarer wait events are in the result file only.
const EVENTS_SHOWN: usize = 5;
/// Beyond this cost, the gain that it allows is too large to mean anything. At 1 it has no bound.
const COST_SHOWN_MAX: f64 = 0.5;

pub struct Closing<'a>(pub &'a Run);

impl Display for Closing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let seen = &self.0.observation;
        match self.0.ending.rows_left {
            Some(0) => writeln!(f, "rows of \\next: all used, in {:.3} s", self.0.elapsed_s)?,
            Some(left) => writeln!(f, "rows of \\next: {left} were left when the run ended")?,
            None => {}
        }
        if let Some(backends) =
            seen.backends.as_ref().filter(|_| self.0.server.software == Software::Postgres)
        {
            write_backends(f, backends)?;
        }
        if let Some(placement) = seen.placement.as_ref().filter(|it| it.obstacle.is_none()) {
            writeln!(f, "backends pinned: {}", placement.asked)?;
        }
        if let Some(waits) = &seen.waits {
            write_waits(f, waits, &seen.time_shares())?;
        }
        ServerStatsLines(self.0).fmt(f)?;
        seen.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write_verdict(f, &self.0.verdict)
    }
}

fn write_backends(f: &mut Formatter<'_>, backends: &BackendLoad) -> fmt::Result {
    let total = backends.total();
    let amounts = [total.cpu.0, total.context_switches, total.page_faults];
    let [Some(cpu_ns), Some(switches), Some(faults)] =
        amounts.map(|it| backends.per_transaction(it))
    else {
        return Ok(());
    };
    write!(f, "backend per transaction: {:.3} us CPU", cpu_ns / 1e3)?;
    if let Some(waiting_ns) = total.run_queue.and_then(|time| backends.per_transaction(time.0)) {
        write!(f, ", {:.3} us waiting for a CPU", waiting_ns / 1e3)?;
    }
    writeln!(f, ", {switches:.2} context switches, {faults:.3} page faults")?;
    if let Some(cpu_ns) = backends.workers_cpu_ns.and_then(|time| backends.per_transaction(time.0))
    {
        writeln!(f, "parallel workers per transaction: {:.3} us CPU", cpu_ns / 1e3)?;
    }
    match backends.each.iter().filter_map(|backend| backend.page_table_bytes).max() {
        Some(bytes) => writeln!(f, "backend page tables: up to {} kB each", bytes / 1024),
        None => Ok(()),
    }
}

fn write_waits(f: &mut Formatter<'_>, waits: &Waits, shares: &[(String, f64)]) -> fmt::Result {
    let top = shares.iter().take(EVENTS_SHOWN).filter(|(_, share)| *share >= 0.005).map(
        |(name, share)| {
            let unclear = name == Waits::RUNNING && !waits.shows_client_waits;
            format!("{:.0}% {name}{}", 100.0 * share, if unclear { " or idle" } else { "" })
        },
    );
    let top = top.collect::<Vec<_>>().join(", ");
    writeln!(f, "backend wait events: {top} ({} samples)", waits.samples)
}

fn write_verdict(f: &mut Formatter<'_>, verdict: &Verdict) -> fmt::Result {
    writeln!(f, "client-bound: {}", verdict.client_bound)?;
    verdict.reasons.iter().try_for_each(|reason| writeln!(f, "  {reason}"))?;
    match verdict.client_cost_at_most {
        // That is only what `no` means, and no bound of this run's own.
        Some(Verdict::NEGLIGIBLE_COST..) if verdict.client_bound == ClientBound::No => writeln!(
            f,
            "  a faster client would gain little; `rawbench prove` measures how little"
        )?,
        Some(cost) if cost <= COST_SHOWN_MAX => {
            // A bound is not rounded down to nothing.
            let gain = (100.0 * cost / (1.0 - cost)).max(0.1);
            let digits = usize::from(gain < 10.0);
            writeln!(f, "  a client that cost nothing would gain {gain:.digits$}% in tps at most")?;
        }
        Some(_) => writeln!(
            f,
            "  this run cannot tell what a faster client would gain; `rawbench prove` measures it"
        )?,
        None => {}
    }
    verdict.advice.iter().try_for_each(|advice| writeln!(f, "  next: {advice}"))
}
