use crate::record::{Capacity, CapacityStep, Run, Sweep};
use crate::report::table::{Block, Cell, Row};
use crate::time::Nanos;

/// The steps, the answer, its limit, and the command that repeats it.
pub fn capacity_blocks(sweep: &Sweep) -> Vec<Block> {
    let Some(capacity) = &sweep.capacity else { return Vec::new() };
    let mut blocks = Vec::new();
    // The closed loop is the point before the first step.
    let closed = capacity.steps.first().map_or(sweep.points.len(), |step| step.point);
    if let Some(peak) = closed.checked_sub(1).and_then(|index| sweep.points.get(index)) {
        let (tps, point) = (capacity.peak_tps, peak.point);
        blocks.push(Block::Paragraph(format!("A closed loop at {point} peaks at {tps:.0} tps.")));
    }
    if !capacity.steps.is_empty() {
        let row = |step: &CapacityStep| Some(row(step, &sweep.points.get(step.point)?.run));
        blocks.push(Block::Table(capacity.steps.iter().filter_map(row).collect()));
    }
    blocks.push(Block::Paragraph(answer(capacity, sweep.stopped.is_some())));
    blocks.extend(capacity.limit.iter().map(|limit| Block::Paragraph(format!("Limit: {limit}."))));
    if let Some(command) = &capacity.command {
        blocks.push(Block::Paragraph("To repeat that run:".into()));
        blocks.push(Block::Verbatim(vec![command.clone()]));
    }
    blocks
}

fn row(step: &CapacityStep, run: &Run) -> Row {
    let latency = run.latency_ns.summary();
    let millis =
        |span: Option<Nanos>| Cell::optional(span.map(|it| format!("{:.3}", it.as_millis_f64())));
    vec![
        ("rate", Cell::figure(step.rate)),
        ("tps", Cell::figure(format!("{:.0}", run.tps))),
        ("p50 ms", millis(latency.p50)),
        ("p99 ms", millis(latency.p99)),
        ("result", Cell::text(step.failure.as_deref().unwrap_or("passed"))),
    ]
}

fn answer(capacity: &Capacity, was_stopped: bool) -> String {
    match (capacity.rate, capacity.failing_rate) {
        (Some(rate), Some(failing)) => format!(
            "Capacity: {rate} tps, {:.0}% of the peak. It passed twice, and {failing} tps \
             ({:+.1}%) failed twice.",
            100.0 * rate / capacity.peak_tps,
            100.0 * (failing / rate - 1.0),
        ),
        (Some(rate), None) => {
            format!("Capacity: at least {rate} tps; no higher rate failed twice.")
        }
        _ if was_stopped => "Capacity: unknown, as the search did not finish.".into(),
        (None, Some(failing)) => format!("No rate passes, down to {failing} tps."),
        (None, None) => "Capacity: unknown.".into(),
    }
}
