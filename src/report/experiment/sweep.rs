use super::{client, closing, point_cells, point_data, point_extras, server, span, tps, workload};
use crate::analysis::curve::kept_up;
use crate::record::{Axis, ClientBound, Counts, Curve, Found, Point, Run, Sweep, SweepPoint};
use crate::report::require;
use crate::report::table::{Block, Cell, Row};
use crate::time::Nanos;

pub fn blocks(sweep: &Sweep) -> Vec<Block> {
    let each = if sweep.capacity.is_some() { " per step" } else { " per point" };
    let mut blocks = Vec::from_iter(sweep.points.first().map(|first| heading(&first.run, each)));
    if sweep.capacity.is_some() {
        blocks.extend(require::capacity_blocks(sweep));
    } else if !sweep.points.is_empty() {
        // A search goes back for a point that it skipped.
        let mut sorted: Vec<_> = sweep.points.iter().collect();
        sorted.sort_by_key(|it| (it.point.pipeline, it.point.clients));
        blocks.push(table(&Vec::from_iter(sorted.iter().map(|it| (load(it), &it.run)))));
        blocks.extend(sweep.curves.iter().filter_map(|curve| shape(curve, &sweep.points)));
        blocks
            .extend(sweep.found.iter().filter_map(|found| outcome(found, &sweep.points)).flatten());
    }
    blocks.extend(closing(sweep.stopped.as_deref(), &sweep.warnings));
    blocks.extend(require::blocks(&sweep.requirements));
    blocks
}

pub fn lone_run(run: &Run) -> Vec<Block> {
    let mut blocks = vec![heading(run, ""), table(&[(Point::of_run(run), run)])];
    blocks.extend(run.verdict.reasons.iter().cloned().map(Block::Paragraph));
    blocks.extend(closing(None, &run.warnings));
    blocks
}

fn heading(run: &Run, each: &str) -> Block {
    let (server, workload, client) = (server(run), workload(run), client(run));
    let length = span(Nanos::from_secs_f64(run.elapsed_s));
    Block::Paragraph(format!(
        "Workload: {workload}, on {server}; {length}{each}. Client: {client}."
    ))
}

/// As it ran, which may be at less depth than was asked for.
pub fn load(measured: &SweepPoint) -> Point {
    Point { each: measured.point.each, ..Point::of_run(&measured.run) }
}

/// Without the columns that no run has anything for.
fn table(runs: &[(Point, &Run)]) -> Block {
    let points: Vec<_> = runs.iter().map(|&(point, _)| point).collect();
    let row = |(point, run): &(Point, &Run)| [point_cells(point, &points), figures(run)].concat();
    let mut rows: Vec<Row> = runs.iter().map(row).collect();
    for name in ["delivered", "skipped", "late", "top wait"] {
        if rows.iter().flatten().all(|(column, cell)| *column != name || cell.as_str().is_empty()) {
            rows.iter_mut().for_each(|row| row.retain(|(column, _)| *column != name));
        }
    }
    Block::Table(rows.into_iter().collect())
}

/// The transactions that were due in the window.
fn scheduled(counts: &Counts) -> f64 {
    (counts.ended() as f64 + counts.unsent as f64).max(1.0)
}

/// Under `-R`, the share of the schedule that succeeded.
fn delivered(run: &Run) -> Option<f64> {
    run.plan.load.rate.map(|_| run.transactions.succeeded as f64 / scheduled(&run.transactions))
}

/// What the backends spent most of their time on, and its share.
fn top_wait(run: &Run) -> Option<(String, f64)> {
    run.observation.time_shares().into_iter().next()
}

fn figures(run: &Run) -> Row {
    let (counts, load) = (&run.transactions, &run.plan.load);
    let percent =
        |share: Option<f64>| Cell::optional(share.map(|it| format!("{:.1}%", 100.0 * it)));
    let over_limit = |count: u64| load.latency_limit.map(|_| count as f64 / scheduled(counts));
    let wait = top_wait(run).map(|(name, share)| format!("{:.0}% {name}", 100.0 * share));
    let latency = run.latency_ns.summary();
    let bound = if run.transactions.is_censored() { ">" } else { "" };
    let millis = |span: Option<Nanos>| {
        Cell::optional(span.map(|span| format!("{bound}{:.3}", span.as_millis_f64())))
    };
    vec![
        ("tps", Cell::figure(tps(run.tps))),
        ("delivered", percent(delivered(run))),
        ("skipped", percent(load.rate.and(over_limit(counts.skipped)))),
        ("late", percent(over_limit(counts.late))),
        ("p50 ms", millis(latency.p50)),
        ("p99 ms", millis(latency.p99)),
        ("p99.9 ms", millis(latency.p999)),
        ("client-bound", Cell::text(run.verdict.client_bound)),
        ("top wait", Cell::text(wait.unwrap_or_default())),
    ]
}

pub fn data_row(point: &Point, run: &Run) -> Row {
    let latency = run.latency_ns.summary();
    let (wait, wait_share) = top_wait(run).unzip();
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
        ("delivered", Cell::optional(delivered(run))),
        ("skipped", Cell::figure(run.transactions.skipped)),
        ("late", Cell::figure(run.transactions.late)),
        ("top_wait", wait.map_or(Cell::figure(""), Cell::text)),
        ("top_wait_share", Cell::optional(wait_share)),
        ("client", Cell::text(client(run))),
    ];
    [point_data(point), figures, point_extras(point)].concat()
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
        _ if curve.axis == Axis::Rate => schedule(curve, points)?,
        Some(knee) => format!("knee:     {}", beside_peak(points.get(knee)?)),
        None => format!("knee:     none; tps still rises with {}", curve.axis.flag()),
    });
    if let Some(collapse) = curve.collapse {
        let again =
            curve.collapse_again_tps.map(|it| format!("; {} tps when measured again", tps(it)));
        let again = again.unwrap_or_default();
        lines.push(format!("collapse: {}{again}", beside_peak(points.get(collapse)?)));
    }
    Some(Block::Verbatim(lines))
}

/// How far up a list of rates the server kept up.
fn schedule(curve: &Curve, points: &[SweepPoint]) -> Option<String> {
    let rates: Vec<_> =
        curve.points.iter().map(|&index| points.get(index)).collect::<Option<_>>()?;
    Some(match rates.iter().position(|it| !kept_up(&it.run)) {
        None => format!("schedule: kept at every rate, up to {}", rates.last()?.point),
        Some(0) => format!("schedule: not kept even at {}", rates[0].point),
        Some(first) => {
            let (kept, missed) = (rates[first - 1].point, rates[first].point.rate?);
            format!("schedule: kept up to {kept}, and not at -R {missed}")
        }
    })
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
