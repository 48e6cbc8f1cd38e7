//! What a reader of a run wants to know first: the end of its summary, and the top of its page.

use super::{Emphasis, Styled, units};
use crate::record::{ClientBound, Run};

/// The summary's last lines. They start with a space, unlike any line that a tool looks for.
pub fn block(run: &Run) -> Styled {
    let (emphasis, finding) = verdict(run.verdict.client_bound);
    let rows = [
        ("incomplete", Emphasis::Bad, incompleteness(run).map(Into::into)),
        ("throughput", Emphasis::Strong, Some(throughput(run))),
        ("latency", Emphasis::Strong, latency(run)),
        ("not counted", Emphasis::Mixed, losses(run)),
        ("limit", Emphasis::Strong, run.verdict.limit.clone()),
        ("verdict", emphasis, Some(finding.into())),
    ];
    let mut block = Styled::from("\n");
    for (name, emphasis, text) in rows {
        if let Some(text) = text {
            block.push(Emphasis::Normal, format_args!("  {name:<13}"));
            block.push(emphasis, format_args!("{text}\n"));
        }
    }
    block
}

pub fn verdict(client_bound: ClientBound) -> (Emphasis, &'static str) {
    match client_bound {
        ClientBound::No => (Emphasis::Good, "The client was not the limit"),
        ClientBound::Partly => (Emphasis::Mixed, "The client was part of the limit"),
        ClientBound::Yes => (Emphasis::Bad, "The client was the limit"),
        ClientBound::Unknown => {
            (Emphasis::Strong, "It is unknown whether the client was the limit")
        }
    }
}

pub fn incompleteness(run: &Run) -> Option<&'static str> {
    let causes = [
        (run.ending.aborted_clients > 0, "Some clients aborted"),
        (run.ending.drain_timed_out, "Replies were still missing when the wait for them ended"),
        (run.ending.interrupted, "A signal ended the run early"),
    ];
    causes.into_iter().find(|&(applies, _)| applies).map(|(_, cause)| cause)
}

/// The latency that this fraction of the transactions did not exceed.
pub fn percentile(run: &Run, fraction: f64) -> Option<String> {
    let bound = if run.transactions.is_censored() { ">" } else { "" };
    Some(format!("{bound}{}", units::span(run.latency_ns.quantile(fraction)?.0 as f64)))
}

/// The transactions that are not in tps, by what became of them.
pub fn uncounted(run: &Run) -> impl Iterator<Item = (&'static str, String)> {
    let counts = &run.transactions;
    let kinds = [
        ("failed", counts.failed),
        ("skipped", counts.skipped),
        ("unanswered", counts.unanswered),
        ("never sent", counts.unsent),
    ];
    let occurred = kinds.into_iter().filter(|&(_, count)| count > 0);
    occurred.map(|(kind, count)| (kind, units::grouped(count as f64)))
}

fn throughput(run: &Run) -> String {
    match (units::grouped(run.tps), run.plan.layout.depth.get()) {
        (tps, 1) => format!("{tps} tps"),
        (tps, depth) => format!("{tps} tps at pipeline depth {depth}"),
    }
}

fn latency(run: &Run) -> Option<String> {
    Some(format!("p50 {}, p99 {}", percentile(run, 0.5)?, percentile(run, 0.99)?))
}

fn losses(run: &Run) -> Option<String> {
    let kinds: Vec<_> = uncounted(run).map(|(kind, count)| format!("{count} {kind}")).collect();
    (!kinds.is_empty()).then(|| kinds.join(", "))
}
