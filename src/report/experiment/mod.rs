//! The reports of sweep, compare and prove, and any record as a table.

pub mod by_variant;
pub mod causes;
mod compare;
mod prove;
mod sweep;
mod wide;

use super::table::{Block, Cell, Row, Table};
use crate::record::{Estimate, Point, Record, Run, Warning};
use crate::time::Nanos;

/// The report for people, whatever its format.
pub fn blocks(record: &Record) -> Vec<Block> {
    match record {
        Record::Run(run) => sweep::lone_run(run),
        Record::Sweep(sweep) => sweep::blocks(sweep),
        Record::Compare(compare) => compare::blocks(compare),
        Record::Prove(prove) => prove::blocks(prove),
    }
}

/// The report for a mail. Only a comparison has a table of its own for that.
pub fn wide(record: &Record) -> Vec<Block> {
    match record {
        Record::Compare(compare) => compare::around(compare, wide::blocks(compare)),
        _ => blocks(record),
    }
}

/// The figures for programs: unrounded, and with the same columns whatever was varied.
pub fn data(record: &Record) -> Table {
    match record {
        Record::Run(run) => Table::from_iter([sweep::data_row(&Point::of_run(run), run)]),
        Record::Sweep(sweep) => {
            sweep.points.iter().map(|it| sweep::data_row(&sweep::load(it), &it.run)).collect()
        }
        Record::Compare(compare) => compare::data(compare),
        Record::Prove(prove) => Table::from_iter([prove::data_row(prove)]),
    }
}

fn point_data(point: &Point) -> Row {
    vec![
        ("clients", Cell::figure(point.clients)),
        ("pipeline", Cell::figure(point.pipeline)),
        ("rate", Cell::optional(point.rate)),
    ]
}

fn estimate_data(tps: &Estimate) -> Row {
    let figures = [("change", tps.change), ("low", tps.low), ("high", tps.high)];
    figures.map(|(name, fraction)| (name, Cell::figure(fraction))).into()
}

/// Without the columns in which all of `points` have the default.
fn point_cells(point: &Point, points: &[Point]) -> Row {
    let wanted = [
        true,
        points.iter().any(|point| point.pipeline > 1),
        points.iter().any(|point| point.rate.is_some()),
        points.iter().any(|point| point.idle > 0),
        points.iter().any(|point| point.each.is_some()),
    ];
    let cells = [point_data(point), point_extras(point)].concat();
    cells.into_iter().zip(wanted).filter(|cell| cell.1).map(|cell| cell.0).collect()
}

/// In CSV these come last, so that the older columns keep their places.
fn point_extras(point: &Point) -> Row {
    vec![("idle", Cell::figure(point.idle)), ("each", Cell::text(point.each.unwrap_or_default()))]
}

/// The scripts, and what else makes one tps comparable with another.
fn workload(run: &Run) -> String {
    let (scripts, layout) = (&run.plan.scripts, &run.plan.layout);
    let names: Vec<_> = scripts.iter().map(|script| script.name.as_str()).collect();
    format!("{}, scale {}, {} mode", names.join(" + "), layout.scale, layout.query_mode)
}

/// How the client ran, as the options that would ask for it.
fn client(run: &Run) -> String {
    let cpus: Option<Vec<_>> =
        run.client.loops.iter().map(|it| Some(it.cpu?.to_string())).collect();
    let mut options = vec![match cpus.filter(|cpus| !cpus.is_empty()) {
        Some(cpus) => format!("--cpus {}", cpus.join(",")),
        None => "unpinned loops".into(),
    }];
    options.extend(run.client.wait.map(|wait| format!("--wait {wait}")));
    let placement = run.observation.placement.iter().filter(|it| it.obstacle.is_none());
    options.extend(placement.map(|it| format!("--pin-backends {}", it.asked)));
    options.join(", ")
}

fn server(run: &Run) -> String {
    match run.server.is_null() {
        true => "the null server".into(),
        false => format!("PostgreSQL {}", run.server.version.split(' ').next().unwrap_or_default()),
    }
}

/// With as many decimals as tell two close results apart.
fn tps(tps: f64) -> String {
    format!("{tps:.*}", if tps < 1000.0 { 1 } else { 0 })
}

fn percent(fraction: f64) -> String {
    match 100.0 * fraction {
        percent if percent.abs() < 10.0 => format!("{percent:+.2}%"),
        percent if percent < 1e6 => format!("{percent:+.1}%"),
        _ => "+inf".into(),
    }
}

fn interval(estimate: &Estimate) -> String {
    format!("{} to {}", percent(estimate.low), percent(estimate.high))
}

/// A fraction that the user chose, such as `1%` or `0.25%`.
fn share(fraction: f64) -> String {
    format!("{}%", (fraction * 1e6).round() / 1e4)
}

fn span(span: Nanos) -> String {
    match span < Nanos::secs(1) {
        true => format!("{:.0} ms", span.as_millis_f64()),
        false => format!("{} s", (span.as_secs_f64() * 10.0).round() / 10.0),
    }
}

fn closing(stopped: Option<&str>, warnings: &[Warning]) -> Vec<Block> {
    let stopped = stopped.map(|reason| format!("Stopped early: {reason}."));
    let warnings = warnings.iter().map(|warning| format!("Warning: {}.", warning.text));
    warnings.chain(stopped).map(Block::Paragraph).collect()
}
