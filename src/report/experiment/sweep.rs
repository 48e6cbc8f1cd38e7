use super::{closing, point_cells, point_data, server, span, tps, workload};
use crate::record::{ClientBound, Curve, Found, Point, Run, Sweep, SweepPoint};
use crate::report::table::{Block, Cell, Row, Table};
use crate::time::Nanos;

pub fn blocks(sweep: &Sweep) -> Vec<Block> {
    let mut blocks = Vec::new();
    if let Some(SweepPoint { run, .. }) = sweep.points.first() {
        let points: Vec<_> = sweep.points.iter().map(|it| Point::of_run(&it.run)).collect();
        let row = |point: &SweepPoint| row(&Point::of_run(&point.run), &points, &point.run);
        // A search goes back for a point that it skipped.
        let mut sorted: Vec<_> = sweep.points.iter().collect();
        sorted.sort_by_key(|it| (it.point.pipeline, it.point.clients));
        blocks.push(heading(run, " per point"));
        blocks.push(Block::Table(sorted.into_iter().map(row).collect()));
    }
    blocks.extend(sweep.curves.iter().filter_map(|curve| shape(curve, &sweep.points)));
    blocks.extend(sweep.found.iter().filter_map(|found| outcome(found, &sweep.points)).flatten());
    blocks.extend(closing(sweep.stopped.as_deref(), &sweep.warnings));
    blocks
}

pub fn lone_run(run: &Run) -> Vec<Block> {
    let point = Point::of_run(run);
    let table = Table::from_iter([row(&point, &[point], run)]);
    let mut blocks = vec![heading(run, ""), Block::Table(table)];
    blocks.extend(run.verdict.reasons.iter().cloned().map(Block::Paragraph));
    blocks.extend(closing(None, &run.warnings));
    blocks
}

fn heading(run: &Run, each: &str) -> Block {
    let (server, workload) = (server(run), workload(run));
    let length = span(Nanos::from_secs_f64(run.elapsed_s));
    Block::Paragraph(format!("Workload: {workload}, on {server}; {length}{each}."))
}

fn row(point: &Point, points: &[Point], run: &Run) -> Row {
    let latency = run.latency_ns.summary();
    let bound = if run.transactions.is_censored() { ">" } else { "" };
    let millis = |span: Option<Nanos>| {
        Cell::optional(span.map(|span| format!("{bound}{:.3}", span.as_millis_f64())))
    };
    let figures = vec![
        ("tps", Cell::figure(tps(run.tps))),
        ("p50 ms", millis(latency.p50)),
        ("p99 ms", millis(latency.p99)),
        ("p99.9 ms", millis(latency.p999)),
        ("client-bound", Cell::text(run.verdict.client_bound)),
    ];
    [point_cells(point, points), figures].concat()
}

pub fn data_row(run: &Run) -> Row {
    let latency = run.latency_ns.summary();
    let nanos = |span: Option<Nanos>| Cell::optional(span.map(|span| span.0));
    let figures = vec![
        ("tps", Cell::figure(run.tps)),
        ("p50_ns", nanos(latency.p50)),
        ("p90_ns", nanos(latency.p90)),
        ("p99_ns", nanos(latency.p99)),
        ("p999_ns", nanos(latency.p999)),
        ("max_ns", nanos(latency.max)),
        ("failed", Cell::figure(run.transactions.failed)),
        // Either makes the percentiles lower bounds.
        ("unanswered", Cell::figure(run.transactions.unanswered)),
        ("unsent", Cell::figure(run.transactions.unsent)),
        ("client_bound", Cell::text(run.verdict.client_bound)),
    ];
    [point_data(&Point::of_run(run)), figures].concat()
}

/// `None` for a single point, or for indexes that a damaged file has wrong.
fn shape(curve: &Curve, points: &[SweepPoint]) -> Option<Block> {
    let peak = points.get(curve.peak).filter(|_| curve.points.len() > 1)?;
    let mut lines = vec![format!("peak:     {} tps at {}", tps(peak.run.tps), peak.point)];
    let beside_peak = |SweepPoint { point, run }: &SweepPoint| {
        let share = 100.0 * run.tps / peak.run.tps.max(f64::MIN_POSITIVE);
        format!("{} tps at {point}, {share:.0}% of the peak", tps(run.tps))
    };
    lines.push(match curve.knee {
        Some(knee) => format!("knee:     {}", beside_peak(points.get(knee)?)),
        None => format!("knee:     none; tps still rises with {}", curve.axis.flag()),
    });
    if let Some(collapse) = curve.collapse {
        lines.push(format!("collapse: {}", beside_peak(points.get(collapse)?)));
    }
    Some(Block::Verbatim(lines))
}

fn outcome(found: &Found, points: &[SweepPoint]) -> Option<[Block; 2]> {
    let SweepPoint { point, run } = points.get(found.point)?;
    let finding = match (found.saturated, run.verdict.client_bound) {
        (false, _) => format!("The search ended at {point}, with tps still rising."),
        (true, ClientBound::Yes) => format!(
            "Throughput levels off at {point}, but the client is the limit there, so the server \
             may have more to give."
        ),
        (true, _) => format!("Throughput levels off at {point}."),
    };
    let finding = Block::Paragraph(finding + " To repeat that run:");
    Some([finding, Block::Verbatim(vec![found.command.clone()])])
}
